//! Giving up on a program that does little but collect.

use std::ops::Range;

use molt_gc_api::{Cause, Nanos, Options};

use crate::options::{FREE_LIMIT, OVERHEAD_LIMIT, TIME_LIMIT};

/// How many full collections in a row must be futile.
const PATIENCE: u32 = 5;

#[derive(Default)]
pub struct OverheadLimit {
    is_enabled: bool,
    time_percent: u64,
    /// A full collection that leaves more than this live has freed too little.
    most_live: usize,
    futile_in_a_row: u32,
    /// The end of the last full collection, and the time spent in pauses since.
    since: Nanos,
    paused: Nanos,
    is_exceeded: bool,
}

impl OverheadLimit {
    pub fn new(options: &Options, max_heap: usize) -> Self {
        Self {
            is_enabled: options.get(&OVERHEAD_LIMIT) != 0,
            time_percent: options.get(&TIME_LIMIT),
            most_live: max_heap - max_heap / 100 * options.get(&FREE_LIMIT) as usize,
            ..Self::default()
        }
    }

    pub fn note_young(&mut self, pause: &Range<Nanos>) {
        self.paused += pause.end - pause.start;
    }

    pub fn note_full(&mut self, pause: &Range<Nanos>, cause: Cause, live: usize) {
        let paused = std::mem::take(&mut self.paused) + (pause.end - pause.start);
        let elapsed = pause.end - std::mem::replace(&mut self.since, pause.end);
        let is_futile = live > self.most_live && paused * 100 >= elapsed * self.time_percent;
        self.futile_in_a_row = match cause {
            _ if !is_futile => 0,
            Cause::AllocationFailure | Cause::LastResort => self.futile_in_a_row + 1,
            _ => self.futile_in_a_row,
        };
        self.is_exceeded = self.is_enabled && self.futile_in_a_row >= PATIENCE;
        // Soft references are gone and the error is next. Its handler gets a fresh start.
        if self.is_exceeded && cause == Cause::LastResort {
            self.futile_in_a_row = 0;
        }
    }

    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded
    }
}
