//! Runs the young collection, and feeds the length of each pause to the sizing policy.

use molt_gc_api::{BeanName, BeanRole, Cause, HotSpotNames, Nanos, Options, PoolName, PoolRole};
use molt_gc_kit::generational::{Policy, Scavenge, Sizes, Sizing};
use molt_gc_kit::{Cycle, Slots};

use crate::adaptive::Adaptive;
use crate::copier::{BufferedCopier, Destinations, Tally};
use crate::options::ADAPTIVE;

pub struct Parallel {
    sizing: Sizing,
    is_adaptive: bool,
    adaptive: Adaptive,
    full_started: Nanos,
}

impl Parallel {
    pub fn new(sizing: Sizing, options: &Options) -> Self {
        Self {
            sizing,
            is_adaptive: options.get(&ADAPTIVE) != 0,
            adaptive: Adaptive::new(sizing, options),
            full_started: 0,
        }
    }
}

impl Policy for Parallel {
    const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::new(
        &[
            PoolName::new("Eden", "PS Eden Space", PoolRole::Eden),
            PoolName::new("Survivor 0", "PS Survivor Space", PoolRole::Survivor),
            PoolName::new("Survivor 1", "PS Survivor Space", PoolRole::Survivor),
            PoolName::new("Old", "PS Old Gen", PoolRole::Old),
        ],
        &[
            BeanName::new("Young", "PS Scavenge", BeanRole::Young),
            BeanName::new("Full", "PS MarkSweep", BeanRole::Full),
        ],
    );

    unsafe fn collect_young<S: Slots>(&mut self, scavenge: &Scavenge<'_>) -> Sizes {
        let Scavenge { heap, cycle, gang, .. } = *scavenge;
        let (started, threshold) = (cycle.delegate().now(), self.adaptive.threshold());
        let destinations = &Destinations::new(heap, gang.size());
        let copiers = (0..gang.size()).map(|_| BufferedCopier::new(heap, destinations, threshold)).collect();
        let mut tally = Tally::default();
        // SAFETY: the trait's contract, and retiring a copier fills its gaps.
        unsafe {
            scavenge.run::<S, _>(copiers).into_iter().for_each(|copier| copier.retire(&mut tally));
            scavenge.finish(destinations.survivor.top(), destinations.old.top());
        }
        cycle.count("tenuring_threshold", threshold as u64);
        cycle.count("survivor_overflow_bytes", tally.overflow.iter().sum::<usize>() as u64);
        let pause = started..cycle.delegate().now();
        // A collection that did not wait for eden to fill says nothing about its size.
        if !self.is_adaptive || cycle.cause() != Cause::AllocationFailure {
            return heap.sizes();
        }
        self.adaptive.after_young(heap.sizes(), heap.survivor_roles().0.used().len(), &pause, &tally)
    }

    fn before_full(&mut self, cycle: &Cycle<'_>) {
        self.full_started = cycle.delegate().now();
    }

    fn after_full(&mut self, cycle: &Cycle<'_>, current: Sizes, needed: usize) -> Sizes {
        let pause = self.full_started..cycle.delegate().now();
        if !self.is_adaptive {
            return self.sizing.fit(current, needed, cycle.cause());
        }
        let current = match cycle.cause() {
            Cause::Explicit => self.adaptive.give_back(current, needed, 2),
            // The old generation has not filled for a long time.
            Cause::Heuristic => self.adaptive.give_back(current, needed, usize::MAX),
            _ => current,
        };
        self.adaptive.after_full(
            current,
            needed,
            (cycle.cause() == Cause::AllocationFailure).then_some(&pause),
        )
    }
}
