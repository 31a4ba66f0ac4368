//! When a cycle should start.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::Options;
use molt_gc_kit::cells::Heap;

use crate::forecast::Outcome;
use crate::options::{HEADROOM, TRIGGER};

/// Unless a trigger is given, the heap grows to this many times its live data between cycles.
const GROWTH: usize = 3;
const LOWEST_TRIGGER: usize = 32 << 20;

pub struct Trigger {
    /// The user's choice, if not zero.
    fixed: usize,
    headroom: usize,
    soft_max: usize,
    used: AtomicUsize,
    /// Free cells serve only their own size, so running low on regions starts a cycle too.
    claimed: AtomicUsize,
}

impl Trigger {
    pub fn new(options: &Options, heap: &Heap) -> Self {
        let (fixed, headroom) = (options.get(&TRIGGER) as usize, options.get(&HEADROOM) as usize);
        let soft_max = heap.limits.soft_max(options);
        let trigger = Self { fixed, headroom, soft_max, used: 0.into(), claimed: 0.into() };
        trigger.set(heap, Outcome { live: 0, needed: None });
        trigger
    }

    #[inline]
    pub fn is_reached(&self, heap: &Heap) -> bool {
        heap.usage().used >= self.used.load(Relaxed) || heap.claimed() >= self.claimed.load(Relaxed)
    }

    /// Holds back further requests until the next [`set`](Self::set).
    pub fn disarm(&self) {
        self.used.store(usize::MAX, Relaxed);
        self.claimed.store(usize::MAX, Relaxed);
    }

    /// Follows a sweep, and returns the use at which the next cycle starts.
    pub fn set(&self, heap: &Heap, outcome: Outcome) -> usize {
        let limits = heap.limits;
        let chosen = match self.fixed {
            0 => (GROWTH * outcome.live)
                .max(LOWEST_TRIGGER)
                .max(latest_start(limits.initial, outcome))
                .min(latest_start(self.soft_max, outcome)),
            fixed => fixed,
        };
        let used = chosen.max(heap.usage().used.saturating_add(self.headroom));
        let half_the_rest = (limits.max - heap.claimed()) / 2;
        self.used.store(used, Relaxed);
        self.claimed
            .store(used.max(heap.claimed().saturating_add(half_the_rest.max(self.headroom))), Relaxed);
        used
    }
}

/// The highest use of a heap of `max` bytes at which a cycle should start.
fn latest_start(max: usize, Outcome { live, needed }: Outcome) -> usize {
    let room = max.saturating_sub(live);
    match needed {
        None => max / 2,
        // No start is early enough, and an early one only keeps more garbage, so that long pauses come more often.
        Some(needed) if needed > room / 3 * 2 => max - room / 8,
        Some(needed) => (max - max / 8).saturating_sub(2 * needed).clamp(max / 2, max / 4 * 3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_starts_as_late_as_is_safe() {
        let starts =
            [0, 100, 400, 401].map(|needed| latest_start(800, Outcome { live: 200, needed: Some(needed) }));
        assert_eq!(starts, [600, 500, 400, 725]);
    }
}
