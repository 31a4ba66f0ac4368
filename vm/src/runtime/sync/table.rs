//! The queues of inflated monitors, found by identity hash.
//!
//! A monitor is here only while a thread queues on it, and that thread keeps its object alive. So the
//! table refers to objects weakly, yet never has a dead entry to sweep. No safepoint is reached with a
//! part of it locked.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use molt_gc_api::LockState::{Inflated, Locked, Unlocked};
use parking_lot::Mutex;

use super::waiter::{Place, Sleeper, Waiter};
use super::{transition, virtual_thread};
use crate::heap::{Obj, WeakRoot, heap};
use crate::model::Global;
use crate::runtime::vm;
use crate::thread::Thread;

const PARTS: usize = 64;

pub(crate) struct Monitors([Mutex<HashTable<Monitor>>; PARTS]);

impl Default for Monitors {
    fn default() -> Self {
        Self([const { Mutex::new(HashTable::new()) }; _])
    }
}

struct Monitor {
    object: Global,
    hash: u64,
    queues: Queues,
}

type Queue = VecDeque<Arc<Waiter>>;

/// Threads that want to enter queue apart by how they sleep, and an exit wakes one of each sort: an
/// unmounted heir may find no carrier free, precisely because the carriers are in the other queue.
#[derive(Default)]
struct Queues {
    wait_set: Queue,
    carriers: Queue,
    unmounted: Queue,
}

impl Queues {
    fn has_entrants(&self) -> bool {
        !(self.carriers.is_empty() && self.unmounted.is_empty())
    }

    fn add_entrant(&mut self, waiter: Arc<Waiter>) {
        waiter.move_to(Place::EntryQueue);
        match waiter.sleeper {
            Sleeper::Carrier(_) => self.carriers.push_back(waiter),
            Sleeper::Virtual(_) => self.unmounted.push_back(waiter),
        }
    }
}

pub(crate) fn inflated_monitors() -> usize {
    vm().objects.monitors.0.iter().map(|part| part.lock().len()).sum()
}

/// Lends out an object's queues, adding or removing its entry as they come to be used or unused.
fn with_queues<R>(t: &Thread, object: Obj<'_>, work: impl FnOnce(&mut Queues) -> R) -> R {
    let identity = object.identity_hash() as u64;
    // The hash table uses the highest bits as well as the lowest.
    let hash = identity.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    let mut part = vm().objects.monitors.0[identity as usize % PARTS].lock();
    let is_unused = |queues: &Queues| queues.wait_set.is_empty() && !queues.has_entrants();
    let is_its = |monitor: &Monitor| monitor.hash == hash && monitor.object.peek(t) == Some(object);
    match part.entry(hash, is_its, |monitor| monitor.hash) {
        Entry::Occupied(mut entry) => {
            let result = work(&mut entry.get_mut().queues);
            if is_unused(&entry.get().queues) {
                heap().globals.weak.release(entry.remove().0.object);
            }
            result
        }
        Entry::Vacant(entry) => {
            let mut queues = Queues::default();
            let result = work(&mut queues);
            if !is_unused(&queues) {
                entry.insert(Monitor { object: heap().globals.weak.insert(object), hash, queues });
            }
            result
        }
    }
}

/// Takes the lock, or else joins the entry queue and makes sure that the owner's exit will see it.
pub(super) fn take_or_queue(t: &Thread, object: Obj<'_>, waiter: &Arc<Waiter>) -> bool {
    with_queues(t, object, |queues| {
        loop {
            if transition(object, Unlocked, if queues.has_entrants() { Inflated } else { Locked }) {
                return true;
            }
            if object.header().lock_state() == Inflated || transition(object, Locked, Inflated) {
                queues.add_entrant(waiter.clone());
                return false;
            }
        }
    })
}

/// Releases an inflated lock and wakes its heirs.
#[cold]
pub(super) fn unlock(t: &Thread, object: Obj<'_>) {
    let mut carrier = None;
    with_queues(t, object, |queues| {
        transition(object, Inflated, Unlocked);
        for heir in [queues.carriers.pop_front(), queues.unmounted.pop_front()].into_iter().flatten() {
            heir.move_to(Place::Outside);
            match heir.sleeper {
                Sleeper::Carrier(signals) => carrier = Some(signals),
                // The heir releases this handle only after it has locked the table.
                Sleeper::Virtual(thread) => virtual_thread::unblock(t, thread),
            }
        }
    });
    if let Some(signals) = carrier {
        signals.wakeup.give();
    }
}

pub(super) fn join_wait_set(t: &Thread, object: Obj<'_>, waiter: &Arc<Waiter>) {
    with_queues(t, object, |queues| {
        waiter.move_to(Place::WaitSet);
        queues.wait_set.push_back(waiter.clone());
    });
}

/// False if a notification has already taken the waiter out.
pub(super) fn leave_wait_set(t: &Thread, object: Obj<'_>, waiter: &Arc<Waiter>) -> bool {
    waiter.is_in(Place::WaitSet)
        && with_queues(t, object, |queues| {
            let position = queues.wait_set.iter().position(|other| Arc::ptr_eq(other, waiter));
            let removed = position.and_then(|position| queues.wait_set.remove(position));
            removed.inspect(|waiter| waiter.move_to(Place::Outside)).is_some()
        })
}

/// Moves up to `count` threads from the wait set to the entry queue. The caller owns the lock.
pub(crate) fn notify(t: &Thread, object: Obj<'_>, count: usize) {
    with_queues(t, object, |queues| {
        for _ in 0..count {
            let Some(waiter) = queues.wait_set.pop_front() else { break };
            waiter.announce_notified(t);
            queues.add_entrant(waiter);
            transition(object, Locked, Inflated);
        }
    });
}
