//! An OS thread that is attached to the VM, and the one word by which others stop it.
//!
//! The word holds a `SAFE` bit, set while the thread keeps off the heap, and a count of those who
//! want it to stay so. A safepoint and a handshake are the same thing: raise the count, ask the
//! thread to poll, and wait for `SAFE`. A thread cannot leave the safe state until the count is zero.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use std::time::Duration;

use molt_gc_api::fast_path::AllocationShape;
use molt_gc_api::{Collector, Delegate, Mutator, Nanos, Stall};
use parking_lot::Mutex;

use super::allocation::AllocationMeter;
use super::{PlainSlot, STOP, Signals, Thread, futex};
use crate::clock;

const SAFE: u32 = 1;
/// The collector must repair the thread's roots before it runs again.
const NEEDS_REPAIR: u32 = 2;
/// The thread sleeps until the count is zero.
const SLEEPING: u32 = 4;
const ONE_SUSPENSION: u32 = 8;

/// A running thread reaches a poll, and a concurrent collector ends a pause, sooner than a sleeper would wake.
/// A sleeper may also wake to find its core taken.
const SPIN: Nanos = 25_000;
/// After a longer stop a thread sleeps at once, since that kind of pause has a use for its core.
const BRIEF_STOP: Nanos = 200_000;

thread_local! {
    static CURRENT: Cell<*const Carrier> = const { Cell::new(ptr::null()) };
}

pub struct Carrier {
    state: AtomicU32,
    mounted: AtomicPtr<Thread>,
    /// Held during a handshake, so that only one requester touches the thread.
    handshake: Mutex<()>,
    /// How long the thread last waited to be released.
    last_stop: AtomicU64,
    /// `Thread.currentCarrierThread()`.
    pub java_thread: PlainSlot,
    pub(crate) signals: &'static Signals,
    pub(crate) allocation: AllocationMeter,
    collector: &'static dyn Collector,
    delegate: &'static dyn Delegate,
}

// SAFETY: other threads touch the plain slot and the meter only while the carrier is suspended.
unsafe impl Sync for Carrier {}

impl Carrier {
    /// For the stub by which compiled code calls C, which has the usual paths of [`Carrier::enter_safe`] and
    /// [`Carrier::leave_safe`] in it.
    pub(crate) const STATE: usize = std::mem::offset_of!(Self, state);
    pub(crate) const SAFE: u32 = SAFE;
    pub(crate) const ONE_SUSPENSION: u32 = ONE_SUSPENSION;

    /// A carrier in the safe state.
    pub(super) fn new(
        signals: &'static Signals,
        collector: &'static dyn Collector,
        delegate: &'static dyn Delegate,
        shape: AllocationShape,
    ) -> Self {
        Self {
            state: AtomicU32::new(SAFE),
            mounted: AtomicPtr::default(),
            handshake: Mutex::new(()),
            last_stop: AtomicU64::new(0),
            java_thread: PlainSlot::default(),
            signals,
            allocation: AllocationMeter::new(shape),
            collector,
            delegate,
        }
    }

    /// Never inlined, because the compiler would reuse a thread-local's address across a yield.
    #[inline(never)]
    pub(crate) fn current<'a>() -> Option<&'a Carrier> {
        // SAFETY: the pointer is cleared before the calling thread's carrier is freed.
        unsafe { CURRENT.get().as_ref() }
    }

    pub(super) fn set_current(carrier: Option<&Carrier>) {
        CURRENT.set(carrier.map_or(ptr::null(), ptr::from_ref));
    }

    /// The innermost context: a mounted continuation's, or else the platform thread's own.
    pub fn mounted(&self) -> NonNull<Thread> {
        NonNull::new(self.mounted.load(SeqCst)).expect("an attached carrier runs a context")
    }

    /// Makes `thread` the context that this carrier runs. A requester may still write to the poll
    /// word of the one before, which must therefore stay mapped until the next safepoint.
    #[inline]
    pub(crate) fn mount(&self, thread: &Thread) {
        thread.carrier.set(self);
        self.mounted.swap(ptr::from_ref(thread).cast_mut(), SeqCst);
        if self.state.load(SeqCst) >= ONE_SUSPENSION {
            thread.poll.store(STOP, Relaxed);
        }
    }

    pub fn is_safe(&self) -> bool {
        self.state.load(SeqCst) & SAFE != 0
    }

    #[inline]
    pub(crate) fn enter_safe(&self) {
        if self.state.fetch_add(SAFE, SeqCst) >= ONE_SUSPENSION {
            self.wake_requesters();
        }
    }

    pub(crate) extern "C" fn wake_requesters(&self) {
        futex::wake_all(&self.state);
    }

    #[inline]
    pub(crate) fn leave_safe(&self, thread: &Thread) {
        if self.state.compare_exchange(SAFE, 0, SeqCst, Relaxed).is_err() {
            self.wait_for_release(thread);
        }
    }

    #[cold]
    fn wait_for_release(&self, thread: &Thread) {
        let start = clock::now();
        if self.last_stop.load(Relaxed) < BRIEF_STOP {
            spin_until(|| self.state.load(Relaxed) < ONE_SUSPENSION);
        }
        loop {
            let state = self.state.load(SeqCst);
            if state >= ONE_SUSPENSION {
                if self.state.compare_exchange(state, state | SLEEPING, SeqCst, Relaxed).is_ok() {
                    futex::wait(&self.state, state | SLEEPING, None);
                }
            } else if self.state.compare_exchange(state, 0, SeqCst, Relaxed).is_ok() {
                self.last_stop.store(clock::now() - start, Relaxed);
                if state & NEEDS_REPAIR != 0 {
                    self.repairing(thread, |mutator| self.collector.repair_thread(mutator));
                }
                return;
            }
        }
    }

    /// Logs the time that the calling thread spends on its own roots.
    pub(crate) fn repairing(&self, thread: &Thread, repair: impl FnOnce(&Mutator)) {
        let start = self.delegate.now();
        thread.lend_mutator(repair);
        self.delegate.report_stall(Stall::Repair, start);
    }

    /// Asks the thread to stop. [`Carrier::resume`] must follow, and the carrier must stay attached.
    pub(crate) fn request_stop(&self) {
        if self.state.fetch_add(ONE_SUSPENSION, SeqCst) & SAFE == 0 {
            // SAFETY: a context stays mapped for as long as a requester may have read its address.
            unsafe { self.mounted().as_ref() }.poll.store(STOP, SeqCst);
        }
    }

    pub(crate) fn wait_until_stopped(&self) {
        while !self.wait_for_stop(None) {}
    }

    /// Returns whether the thread has stopped. May give up before the timeout.
    pub(crate) fn wait_for_stop(&self, timeout: Option<Duration>) -> bool {
        spin_until(|| self.is_safe());
        let state = self.state.load(SeqCst);
        if state & SAFE == 0 {
            futex::wait(&self.state, state, timeout);
        }
        self.is_safe()
    }

    pub(crate) fn resume(&self) {
        let state = self.state.fetch_sub(ONE_SUSPENSION, SeqCst) - ONE_SUSPENSION;
        if state < ONE_SUSPENSION && state & SLEEPING != 0 {
            futex::wake_all(&self.state);
        }
    }

    /// Runs `work` on the calling thread while this one is stopped.
    pub(super) fn handshake<R>(&self, work: impl FnOnce() -> R) -> R {
        let _alone = self.handshake.lock();
        self.request_stop();
        self.wait_until_stopped();
        let result = work();
        self.resume();
        result
    }

    /// Makes a stopped thread call the collector before it resumes.
    pub(crate) fn request_repair(&self) {
        self.state.fetch_or(NEEDS_REPAIR, SeqCst);
    }

    /// Makes a stopped thread's repair for it, if that is still due.
    pub(super) fn repair_if_due(&self, stopped: &Thread) {
        if self.state.fetch_and(!NEEDS_REPAIR, SeqCst) & NEEDS_REPAIR != 0 {
            stopped.lend_mutator(|mutator| self.collector.repair_thread(mutator));
        }
    }
}

/// Gives up after [`SPIN`].
fn spin_until(is_over: impl Fn() -> bool) {
    let mut deadline = None;
    while !is_over() && clock::now() < *deadline.get_or_insert_with(|| clock::now() + SPIN) {
        std::hint::spin_loop();
    }
}
