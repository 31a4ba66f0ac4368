//! A thread in a monitor's queues, and the two ways in which it can sleep there.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use super::park::is_interrupted;
use super::{Status, thread_with, virtual_thread};
use crate::heap::{Local, current_thread, heap};
use crate::model::Global;
use crate::runtime::suspend;
use crate::thread::{Signals, Thread, has_passed};

/// Changed only with the monitor's part of the table locked.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Place {
    Outside,
    WaitSet,
    EntryQueue,
}

#[derive(Clone, Copy)]
pub(super) enum Sleeper {
    /// A platform thread, or a virtual thread that is pinned to its carrier.
    Carrier(&'static Signals),
    /// A virtual thread that unmounts.
    Virtual(Global),
}

/// Not kept on the thread's stack, which may be packed away while it sleeps.
pub(super) struct Waiter {
    pub sleeper: Sleeper,
    place: AtomicU8,
}

impl Waiter {
    /// Lends a waiter for the current thread to `work`, which must leave it outside all queues.
    pub fn during<R>(t: &mut Thread, monitor: Local, work: impl FnOnce(&mut Thread, &Arc<Self>) -> R) -> R {
        let sleeper = match current_thread(t).filter(|_| t.owner.can_unmount_virtual_thread()) {
            Some(thread) => Sleeper::Virtual(heap().globals.strong.insert(thread)),
            None => Sleeper::Carrier(t.carrier().signals),
        };
        t.awaited_monitor.set(monitor.to_index());
        let result = work(t, &Arc::new(Self { sleeper, place: AtomicU8::new(Place::Outside as u8) }));
        t.awaited_monitor.set(0);
        match sleeper {
            Sleeper::Carrier(_) => Status::Runnable.show(t),
            Sleeper::Virtual(thread) => heap().globals.strong.release(thread),
        }
        result
    }

    pub fn is_in(&self, place: Place) -> bool {
        self.place.load(Ordering::Acquire) == place as u8
    }

    pub fn move_to(&self, place: Place) {
        self.place.store(place as u8, Ordering::Release);
    }

    /// Sleeps for as long as this is in the entry queue.
    pub fn block(&self, t: &mut Thread) {
        while self.is_in(Place::EntryQueue) {
            match self.sleeper {
                Sleeper::Carrier(signals) => {
                    Status::Blocked.show(t);
                    t.blocking(|| signals.wakeup.take(None));
                }
                Sleeper::Virtual(thread) => {
                    virtual_thread::announce_block(t, thread);
                    suspend(t);
                }
            }
        }
    }

    /// Sets the thread's state. This comes before joining the wait set, where a notifier changes it.
    pub fn announce_wait(&self, t: &Thread, timeout: Option<Duration>) {
        match self.sleeper {
            Sleeper::Carrier(_) => timeout.map_or(Status::Waiting, |_| Status::WaitingTimed).show(t),
            Sleeper::Virtual(thread) => virtual_thread::announce_wait(t, thread, timeout),
        }
    }

    /// Sleeps until an interrupt, the deadline, or its turn to enter after a notification.
    pub fn wait(&self, t: &mut Thread, deadline: Option<Instant>) {
        match self.sleeper {
            Sleeper::Carrier(signals) => {
                while self.is_in(Place::WaitSet)
                    && !is_interrupted(current_thread(t))
                    && !has_passed(deadline)
                {
                    t.blocking(|| signals.wakeup.take(deadline));
                }
            }
            // The class library watches for the interrupt and the time.
            Sleeper::Virtual(_) => suspend(t),
        }
    }

    /// Shows, on the notifier's thread, that this one now waits to enter.
    pub fn announce_notified(&self, t: &Thread) {
        match self.sleeper {
            Sleeper::Carrier(signals) => {
                Status::Blocked.show_for(thread_with(t, signals));
                Status::Blocked.time_for(signals);
            }
            Sleeper::Virtual(thread) => virtual_thread::announce_notified(t, thread),
        }
    }
}
