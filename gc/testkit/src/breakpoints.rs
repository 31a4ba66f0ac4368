//! Holds a concurrent cycle at a named point, so that a race can be staged step by step.

use std::collections::BTreeSet;
use std::time::Duration;

use molt_gc_api::{Cause, Delegate};
use parking_lot::{Condvar, Mutex};

use crate::MockThread;

/// How long a test waits for the collector before it concludes that the point will never come.
const PATIENCE: Duration = Duration::from_secs(60);

/// How long it waits for a cycle that the collector is free not to run.
const HINT_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Breakpoints {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    wanted: Option<String>,
    is_held: bool,
    /// Counts the requests, each of which releases the hold before it.
    request: u64,
    open_cycles: usize,
    ended_cycles: usize,
    /// Every point that the collector has mentioned.
    names: BTreeSet<String>,
}

impl Breakpoints {
    pub fn is_wanted(&self, name: &str) -> bool {
        let mut state = self.state.lock();
        if !state.names.contains(name) {
            state.names.insert(name.into());
        }
        state.wanted.as_deref() == Some(name)
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.state.lock().names.clone()
    }

    pub fn arrive(&self, name: &str) {
        self.is_wanted(name);
        let mut state = self.state.lock();
        if state.wanted.as_deref() == Some(name) {
            let request = state.request;
            state.is_held = true;
            self.changed.notify_all();
            self.changed.wait_while(&mut state, |state| state.request == request);
        }
    }

    pub fn note_cycle(&self, change: isize) {
        let mut state = self.state.lock();
        state.open_cycles = state.open_cycles.strict_add_signed(change);
        state.ended_cycles += usize::from(change < 0);
        self.changed.notify_all();
    }

    /// Releases any hold and asks for the next. Returns whether a cycle is in progress.
    pub fn want(&self, name: Option<&str>) -> bool {
        let mut state = self.state.lock();
        (state.wanted, state.is_held) = (name.map(str::to_owned), false);
        state.request += 1;
        self.changed.notify_all();
        state.open_cycles > 0
    }

    fn wait_until(&self, patience: Duration, is_reached: impl Fn(&State) -> bool) -> bool {
        !self.changed.wait_while_for(&mut self.state.lock(), |state| !is_reached(state), patience).timed_out()
    }
}

impl MockThread<'_> {
    /// Lets the collector run until it next comes to the [breakpoint](Delegate::breakpoint) `name`, and
    /// holds it there. If no cycle is in progress, this asks for one with [`Cause::Heuristic`].
    ///
    /// # Panics
    /// If the collector does not come to such a point.
    pub fn run_to(&self, name: &str) {
        let is_held = self.run_until(name, PATIENCE, |state| state.is_held);
        assert!(is_held, "the collector never came to the breakpoint '{name}'");
    }

    /// As [`run_to`](Self::run_to), but it also returns if the cycles end without coming to the point.
    pub(crate) fn run_to_or_past(&self, name: &str) {
        let ended = self.vm.delegate.breakpoints.state.lock().ended_cycles;
        let is_over = |state: &State| state.is_held || state.ended_cycles > ended && state.open_cycles == 0;
        self.run_until(name, HINT_PATIENCE, is_over);
    }

    fn run_until(&self, name: &str, patience: Duration, is_reached: impl Fn(&State) -> bool) -> bool {
        let breakpoints = &self.vm.delegate.breakpoints;
        if !breakpoints.want(Some(name)) {
            self.collect(Cause::Heuristic);
        }
        self.blocked(|| breakpoints.wait_until(patience, is_reached))
    }

    /// Releases the collector, and waits until no cycle is in progress.
    ///
    /// # Panics
    /// If a cycle does not end.
    pub fn finish_cycles(&self) {
        let breakpoints = &self.vm.delegate.breakpoints;
        breakpoints.want(None);
        let is_idle = self.blocked(|| breakpoints.wait_until(PATIENCE, |state| state.open_cycles == 0));
        assert!(is_idle, "a cycle never ended");
    }

    /// Runs `wait`, which may drive another mock thread, with this one counted as stopped.
    pub fn blocked<R>(&self, wait: impl FnOnce() -> R) -> R {
        let (mut wait, mut result) = (Some(wait), None);
        self.vm.delegate.block(self.mutator(), &mut || result = wait.take().map(|wait| wait()));
        result.expect("the delegate runs what it is given")
    }
}
