//! When Serial promotes, and how large it makes the heap.

use molt_gc_api::{BeanName, BeanRole, HotSpotNames, Options, PoolName, PoolRole};
use molt_gc_kit::generational::options::{MAX_TENURING, TARGET_SURVIVOR};
use molt_gc_kit::generational::{Policy, Scavenge, Sizes, Sizing};
use molt_gc_kit::{Cycle, Slots, tenuring_threshold};

use crate::copier::BumpCopier;

pub struct Serial {
    sizing: Sizing,
    /// Objects of this age are promoted.
    threshold: usize,
    max_threshold: usize,
    target_survivor: usize,
}

impl Serial {
    pub fn new(sizing: Sizing, options: &Options) -> Self {
        let [max_threshold, target_survivor] =
            [MAX_TENURING, TARGET_SURVIVOR].map(|spec| options.get(&spec) as usize);
        Self { sizing, threshold: max_threshold, max_threshold, target_survivor }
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
        self.sizing.fit(current, needed, cycle.cause())
    }
}
