//! How one thread wakes an OS thread.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use std::time::Instant;

use parking_lot::Mutex;

use super::{Delays, futex};
use crate::model::Global;

/// The part of an OS thread that others may use without stopping it. These are reused and never
/// freed, so waking a thread that has just ended is at worst a spurious wake-up of another.
#[derive(Default)]
pub(crate) struct Signals {
    /// For `Unsafe.park`.
    pub permit: Permit,
    /// For monitors and sleep, which must not use up that permit.
    pub wakeup: Permit,
    /// Holds the `java.lang.Thread`, for as long as it is alive.
    pub java_thread: OnceLock<Global>,
    /// The kernel's id of the thread; zero until it has attached.
    pub os_id: AtomicI32,
    pub times_blocked: AtomicU64,
    pub times_waited: AtomicU64,
    /// Kept up only while [`SignalsPool::times_delays`] is set.
    pub delays: Mutex<Delays>,
}

/// Every [`Signals`] that was ever made.
#[derive(Default)]
pub(crate) struct SignalsPool {
    pub all: Mutex<Vec<&'static Signals>>,
    unused: Mutex<Vec<&'static Signals>>,
    pub times_delays: AtomicBool,
}

impl SignalsPool {
    pub fn lease(&self) -> &'static Signals {
        let unused = self.unused.lock().pop();
        unused.inspect(|signals| _ = signals.permit.try_take()).unwrap_or_else(|| {
            let signals = Box::leak(Box::default());
            self.all.lock().push(signals);
            signals
        })
    }

    pub fn give_back(&self, signals: &'static Signals) {
        signals.os_id.store(0, SeqCst);
        signals.times_blocked.store(0, SeqCst);
        signals.times_waited.store(0, SeqCst);
        *signals.delays.lock() = Delays::default();
        self.unused.lock().push(signals);
    }
}

const ABSENT: u32 = 0;
const GIVEN: u32 = 1;
const AWAITED: u32 = 2;

/// A binary semaphore that one thread waits on.
#[derive(Default)]
pub(crate) struct Permit(AtomicU32);

impl Permit {
    pub fn give(&self) {
        if self.0.swap(GIVEN, SeqCst) == AWAITED {
            futex::wake_all(&self.0);
        }
    }

    pub fn try_take(&self) -> bool {
        self.0.swap(ABSENT, SeqCst) == GIVEN
    }

    /// Waits for the permit or the deadline.
    pub fn take(&self, deadline: Option<Instant>) {
        if self.0.compare_exchange(ABSENT, AWAITED, SeqCst, SeqCst).is_ok() {
            while self.0.load(SeqCst) == AWAITED && !has_passed(deadline) {
                let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                futex::wait(&self.0, AWAITED, timeout);
            }
        }
        self.try_take();
    }
}

pub(crate) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}
