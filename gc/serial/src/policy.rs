//! When Serial promotes, and how large it makes the heap.

use molt_gc_api::{BeanName, BeanRole, Cause, HotSpotNames, Options, PoolName, PoolRole};
use molt_gc_kit::generational::options::{MAX_FREE, MAX_TENURING, MIN_FREE, TARGET_SURVIVOR};
use molt_gc_kit::generational::{Policy, Scavenge, Sizes, Sizing};
use molt_gc_kit::{Cycle, Slots, tenuring_threshold};

use crate::copier::BumpCopier;

pub struct Serial {
    sizing: Sizing,
    /// Objects of this age are promoted.
    threshold: usize,
    max_threshold: usize,
    target_survivor: usize,
    min_free: usize,
    max_free: usize,
}

impl Serial {
    pub fn new(sizing: Sizing, options: &Options) -> Self {
        let [max_threshold, target_survivor, min_free, max_free] =
            [MAX_TENURING, TARGET_SURVIVOR, MIN_FREE, MAX_FREE].map(|spec| options.get(&spec) as usize);
        Self { sizing, threshold: max_threshold, max_threshold, target_survivor, min_free, max_free }
    }
}

impl Policy for Serial {
    const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::new(
        &[
            PoolName::new("Eden", "Eden Space", PoolRole::Eden),
            PoolName::new("Survivor 0", "Survivor Space", PoolRole::Survivor),
            PoolName::new("Survivor 1", "Survivor Space", PoolRole::Survivor),
            PoolName::new("Old", "Tenured Gen", PoolRole::Old),
        ],
        &[
            BeanName::new("Young", "Copy", BeanRole::Young),
            BeanName::new("Full", "MarkSweepCompact", BeanRole::Full),
        ],
    );

    unsafe fn collect_young<S: Slots>(&mut self, scavenge: &Scavenge<'_>) -> Sizes {
        let sizes = scavenge.heap.sizes();
        scavenge.cycle.count("tenuring_threshold", self.threshold as u64);
        // SAFETY: the trait's contract, and the copier leaves no gaps.
        let ages = unsafe {
            let copier = scavenge.run::<S, _>(vec![BumpCopier::new(scavenge.heap, self.threshold)]).remove(0);
            scavenge.finish(copier.survivor.start, copier.old_top);
            copier.ages
        };
        let target = sizes.survivor / 100 * self.target_survivor;
        self.threshold = tenuring_threshold(&ages, target).min(self.max_threshold);
        sizes
    }

    fn after_full(&mut self, cycle: &Cycle<'_>, current: Sizes, needed: usize) -> Sizes {
        let with_free = |percent| self.sizing.total_with_free(needed, percent);
        // Only a program that asks gets memory back at once: a dip in live data is often brief.
        let floor = if cycle.cause() == Cause::Explicit { 0 } else { current.total() / 4 * 3 };
        let shrunk = current.total().min(with_free(self.max_free).max(floor));
        self.sizing.divide(shrunk.max(with_free(self.min_free)), needed)
    }
}
