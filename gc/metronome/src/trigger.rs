//! When a cycle should start.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::Options;

use crate::heap::Heap;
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
        trigger.set(heap, 0);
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
    pub fn set(&self, heap: &Heap, live: usize) -> usize {
        let limits = heap.limits;
        let chosen = match self.fixed {
            0 => (GROWTH * live).max(LOWEST_TRIGGER).max(limits.initial / 2).min(self.soft_max / 2),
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
