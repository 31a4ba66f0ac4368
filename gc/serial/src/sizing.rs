//! How large the heap is, and how it is divided.

use molt_gc_api::{Cause, ConfigError, HeapConfig, Options};
use molt_gc_kit::HeapLimits;

use crate::options::{DEAD_RATIO, MAX_FREE, MIN_FREE, NEW_RATIO, SURVIVOR_RATIO};

/// Young spaces are multiples of this.
const GRAIN: usize = 4096;

/// The capacities of the spaces, in bytes. There are two survivor spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub old: usize,
    pub eden: usize,
    pub survivor: usize,
}

impl Sizes {
    pub fn total(self) -> usize {
        self.old + self.eden + 2 * self.survivor
    }
}

#[derive(Debug)]
pub struct Sizing {
    limits: HeapLimits,
    fixed_young: Option<usize>,
    new_ratio: usize,
    survivor_ratio: usize,
    min_free: usize,
    max_free: usize,
    dead_ratio: usize,
}

impl Sizing {
    pub fn new(config: &HeapConfig, options: &Options) -> Result<Self, ConfigError> {
        let limits = HeapLimits::new(config)?;
        if config.young_bytes.is_some_and(|young| young >= limits.max) {
            return Err(ConfigError(
                "the young generation (-Xmn) must be smaller than the heap (-Xmx)".to_owned(),
            ));
        }
        let [new_ratio, survivor_ratio, min_free, max_free, dead_ratio] =
            [NEW_RATIO, SURVIVOR_RATIO, MIN_FREE, MAX_FREE, DEAD_RATIO]
                .map(|spec| options.get(&spec) as usize);
        Ok(Self {
            limits,
            fixed_young: config.young_bytes,
            new_ratio,
            survivor_ratio,
            min_free,
            max_free,
            dead_ratio,
        })
    }

    pub fn max_heap(&self) -> usize {
        self.limits.max
    }

    pub fn initial(&self) -> Sizes {
        let room_for_young = self.fixed_young.map_or(0, |young| young + young / 2);
        self.divide(self.limits.initial.max(room_for_young).min(self.limits.max), 0)
    }

    /// The division of the maximum heap. No young space is ever larger.
    pub fn largest(&self) -> Sizes {
        self.divide(self.limits.max, 0)
    }

    /// The sizes after a full collection, when the old generation must hold `needed` bytes.
    pub fn after_full(&self, current: Sizes, needed: usize, cause: Cause) -> Sizes {
        // Only a program that asks gets memory back at once: a dip in live data is often brief.
        let floor = if cause == Cause::Explicit { 0 } else { current.total() / 4 * 3 };
        let shrunk = current.total().min(self.total_with_free(needed, self.max_free).max(floor));
        let total = shrunk.max(self.total_with_free(needed, self.min_free)).max(self.initial().total());
        self.divide(total.min(self.limits.max).next_multiple_of(GRAIN), needed)
    }

    /// How much dead space compaction may leave. The allowance vanishes as the heap fills, and for
    /// a collection that is asked to free all it can.
    pub fn dead_allowance(&self, needed: usize, cause: Cause) -> usize {
        match cause {
            Cause::Explicit | Cause::LastResort => 0,
            _ => needed.min(self.limits.max.saturating_sub(needed) / 2) / 100 * self.dead_ratio,
        }
    }

    /// The size of a heap whose old generation has `percent` free when it holds `needed` bytes.
    fn total_with_free(&self, needed: usize, percent: usize) -> usize {
        let old = (needed * 100).checked_div(100 - percent).unwrap_or(self.limits.max);
        old + self.fixed_young.unwrap_or(old.div_ceil(self.new_ratio))
    }

    /// Once the old generation's share is nearly all needed, the young one gives way, so that live
    /// data can fill the whole heap.
    fn divide(&self, total: usize, needed: usize) -> Sizes {
        let share = self.fixed_young.unwrap_or(total / (self.new_ratio + 1));
        let spare = total.saturating_sub(needed);
        let young = share.min(spare - (spare / 3).min(needed));
        let survivor = young / (self.survivor_ratio + 2) / GRAIN * GRAIN;
        let eden = (young - 2 * (young / (self.survivor_ratio + 2))) / GRAIN * GRAIN;
        Sizes { old: total - eden - 2 * survivor, eden, survivor }
    }
}
