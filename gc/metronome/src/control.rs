//! How mutators ask the alarm thread for cycles, and wait for them.

use std::time::Duration;

use molt_gc_api::Cause;
use parking_lot::{Condvar, Mutex, MutexGuard};

#[derive(Default)]
pub struct Control {
    state: Mutex<State>,
    /// Wakes the alarm thread.
    asked: Condvar,
    /// Wakes the mutators.
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    /// Why the next cycle should run.
    wanted: Option<Cause>,
    begun: u64,
    ended: u64,
    /// While a thread waits: why, and how many cycles must have ended before it goes on.
    awaited: Option<(Cause, u64)>,
    quanta: u64,
    /// Quanta up to this count come without a gap.
    quanta_awaited: u64,
    is_closed: bool,
}

impl State {
    fn want(&mut self, cause: Cause) {
        let thoroughness = |cause: &Cause| {
            (*cause == Cause::LastResort, cause.is_awaited(), cause.demands_full_collection())
        };
        self.wanted = self.wanted.into_iter().chain([cause]).max_by_key(thoroughness);
    }
}

/// The mutators' side. A thread that calls a method which waits must be blocked.
impl Control {
    /// Asks for a cycle, after any that is running.
    pub fn request(&self, cause: Cause) {
        self.state.lock().want(cause);
        self.asked.notify_one();
    }

    /// Has the cycle that is running, if any, finished in one pause. Returns whether there was one.
    pub fn finish_cycle(&self, cause: Cause) -> bool {
        let mut state = self.state.lock();
        let (count, is_running) = (state.begun, state.begun > state.ended);
        self.await_cycles(&mut state, cause, count);
        is_running
    }

    /// Has a new cycle run in one pause.
    pub fn run_cycle(&self, cause: Cause) {
        let mut state = self.state.lock();
        state.want(cause);
        let count = state.begun + 1;
        self.await_cycles(&mut state, cause, count);
    }

    fn await_cycles(&self, state: &mut MutexGuard<'_, State>, cause: Cause, count: u64) {
        if state.ended < count && state.awaited.is_none_or(|(_, awaited)| awaited < count) {
            state.awaited = Some((cause, count));
            self.asked.notify_one();
        }
        self.progressed.wait_while(state, |state| state.ended < count);
    }

    /// Has one quantum run at once, of a new cycle if need be.
    pub fn run_quantum(&self, cause: Cause) {
        let mut state = self.state.lock();
        if state.begun == state.ended {
            state.want(cause);
        }
        let (quanta, ended) = (state.quanta, state.ended);
        state.quanta_awaited = quanta + 1;
        self.asked.notify_one();
        self.progressed.wait_while(&mut state, |state| (state.quanta, state.ended) == (quanta, ended));
    }

    /// Has the alarm thread end after its cycle.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.asked.notify_one();
    }
}

/// The alarm thread's side.
impl Control {
    /// Waits for a request, and begins its cycle. Returns the cycle's number and cause.
    pub fn begin_cycle(&self) -> Option<(u64, Cause)> {
        let mut state = self.state.lock();
        self.asked.wait_while(&mut state, |state| state.wanted.is_none() && !state.is_closed);
        let cause = state.wanted.take().filter(|_| !state.is_closed)?;
        state.begun += 1;
        Some((state.ended, cause))
    }

    pub fn is_wanted(&self) -> bool {
        self.state.lock().wanted.is_some()
    }

    pub fn end_cycle(&self) {
        let state = &mut *self.state.lock();
        state.ended += 1;
        state.awaited.take_if(|&mut (_, count)| count <= state.ended);
        self.progressed.notify_all();
    }

    /// Lets the mutators run for `gap`, unless one is waiting. Returns why the rest of the cycle must
    /// run in one pause, if it must.
    pub fn rest(&self, gap: Duration) -> Option<Cause> {
        let mut state = self.state.lock();
        let is_unhurried =
            |state: &mut State| state.awaited.is_none() && state.quanta >= state.quanta_awaited;
        self.asked.wait_while_for(&mut state, is_unhurried, gap);
        state.awaited.map(|(cause, _)| cause)
    }

    pub fn end_quantum(&self) {
        self.state.lock().quanta += 1;
        self.progressed.notify_all();
    }
}
