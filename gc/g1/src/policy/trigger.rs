//! When marking starts.

use std::ops::Range;

use molt_gc_api::{Nanos, Options};
use molt_gc_kit::Average;

use super::sizing::Sizing;
use crate::options::{ADAPTIVE_OCCUPANCY, INITIATING_OCCUPANCY, RESERVE};

/// Occupancy is the number of old and humongous regions after a pause.
#[derive(Debug, Default)]
pub struct Trigger {
    is_adaptive: bool,
    occupancy: usize,
    /// The lowest occupancy since marking last began.
    floor: usize,
    /// How much occupancy grows from one pause to the next, and in a nanosecond.
    growth_per_pause: Average,
    growth_rate: Average,
    /// From the start of marking to Cleanup.
    cycle_time: Average,
    cycle_start: Nanos,
}

impl Trigger {
    pub fn new(options: &Options) -> Self {
        Self { is_adaptive: options.get(&ADAPTIVE_OCCUPANCY) != 0, ..Self::default() }
    }

    /// Follows a pause that came `interval` after the last, and evacuated so many old regions.
    pub fn after_young(&mut self, occupancy: usize, evacuated: usize, interval: f64) {
        if evacuated == 0 {
            let growth = occupancy.saturating_sub(self.occupancy) as f64;
            self.growth_per_pause.add(growth);
            self.growth_rate.add(growth / interval);
        }
        self.set_occupancy(occupancy);
    }

    pub fn set_occupancy(&mut self, occupancy: usize) {
        (self.occupancy, self.floor) = (occupancy, self.floor.min(occupancy));
    }

    /// Marking begins, or a full collection has left only live objects.
    pub fn begin_cycle(&mut self, now: Nanos) {
        (self.cycle_start, self.floor) = (now, self.occupancy);
    }

    /// Returns when the cycle ran.
    pub fn end_cycle(&mut self, now: Nanos) -> Range<Nanos> {
        self.cycle_time.add((now - self.cycle_start) as f64);
        self.cycle_start..now
    }

    /// Whether the pause that is about to run should start marking, with an eden of this size.
    pub fn is_due(&self, sizing: &Sizing, eden: usize) -> bool {
        let limit = sizing.capacity() - sizing.percent(&RESERVE);
        let threshold = if self.is_adaptive && !self.cycle_time.is_empty() {
            let growth = self.growth_rate.padded(1.0) * self.cycle_time.padded(1.0);
            limit.saturating_sub(growth as usize + eden.min(limit / 3))
        } else {
            sizing.percent(&INITIATING_OCCUPANCY)
        };
        // Marking again is futile until there has been time for more garbage to become old.
        let worthwhile = self.floor + limit.saturating_sub(self.floor) / 8;
        self.occupancy + self.growth_per_pause.mean() as usize > threshold.max(worthwhile)
    }
}
