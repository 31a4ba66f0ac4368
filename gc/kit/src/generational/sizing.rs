//! The bounds on the heap's size, and how the options divide it.

use molt_gc_api::{Cause, ConfigError, HeapConfig, Options};

use super::options::{DEAD_RATIO, MAX_FREE, MIN_FREE, NEW_RATIO, SURVIVOR_RATIO};
use crate::{HeapLimits, OverheadLimit};

/// Live data take the heap past its soft maximum only to keep this percentage of the old generation free.
const FREE_PAST_SOFT_MAX: usize = 30;

/// The capacities of the spaces, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// Of the old generation.
    pub old: usize,
    /// Of eden.
    pub eden: usize,
    /// Of each of the two survivor spaces.
    pub survivor: usize,
}

impl Sizes {
    /// Young spaces are multiples of this.
    pub const GRAIN: usize = 4096;

    /// Of the young generation.
    pub fn young(self) -> usize {
        self.eden + 2 * self.survivor
    }

    /// Of the heap.
    pub fn total(self) -> usize {
        self.old + self.young()
    }
}

/// What the command line says about sizes.
#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    limits: HeapLimits,
    soft_max: usize,
    /// How much of each space to make resident at the start.
    pub(super) to_pre_touch: usize,
    pub(super) overhead: OverheadLimit,
    fixed_young: Option<usize>,
    new_ratio: usize,
    survivor_ratio: usize,
    dead_ratio: usize,
    /// The percentages of the old generation that should be free after a full collection.
    min_free: usize,
    max_free: usize,
}

impl Sizing {
    /// Reads the configuration, and the options of [`options`](super::options).
    ///
    /// # Errors
    /// If the sizes are out of range, or contradict each other.
    pub fn new(config: &HeapConfig, options: &Options) -> Result<Self, ConfigError> {
        let mut limits = HeapLimits::new(config)?;
        if let Some(young) = config.young_bytes {
            if young >= limits.max {
                let fault = "the young generation (-Xmn) must be smaller than the heap (-Xmx)";
                return Err(ConfigError(fault.to_owned()));
            }
            limits.initial = limits.initial.max(young + young / 2).min(limits.max);
        }
        let [new_ratio, survivor_ratio, dead_ratio] =
            [NEW_RATIO, SURVIVOR_RATIO, DEAD_RATIO].map(|spec| options.get(&spec) as usize);
        let [min_free, max_free] = [MIN_FREE, MAX_FREE].map(|spec| {
            options.find(&spec).unwrap_or_else(|| Options::new(super::options::ALL).get(&spec)) as usize
        });
        let (soft_max, to_pre_touch) = (limits.soft_max(options), limits.to_pre_touch(options));
        Ok(Self {
            limits,
            soft_max,
            to_pre_touch,
            overhead: OverheadLimit::new(options, limits.max),
            fixed_young: config.young_bytes,
            new_ratio,
            survivor_ratio,
            dead_ratio,
            min_free,
            max_free,
        })
    }

    /// The most that all spaces may come to.
    pub fn max_heap(&self) -> usize {
        self.limits.max
    }

    /// Whether `-Xmn` has fixed the young generation's size.
    pub fn is_young_fixed(&self) -> bool {
        self.fixed_young.is_some()
    }

    /// The sizes at the start. The heap is never smaller.
    pub fn initial(&self) -> Sizes {
        self.divide(self.limits.initial, 0)
    }

    /// The division of the largest heap that `needed` old bytes justify.
    pub fn largest(&self, needed: usize) -> Sizes {
        self.divide(self.limits.max, needed)
    }

    /// No young generation is larger.
    pub(super) fn largest_young(&self) -> usize {
        Self { soft_max: self.limits.max, ..*self }.largest(0).young()
    }

    /// The size of a heap whose old generation has `percent` free when it holds `needed` bytes.
    pub fn total_with_free(&self, needed: usize, percent: usize) -> usize {
        let old = (needed * 100).checked_div(100 - percent).unwrap_or(self.limits.max);
        old + self.fixed_young.unwrap_or(old.div_ceil(self.new_ratio))
    }

    /// The sizes beyond which a heap that holds `needed` old bytes has more free than `max-free` allows.
    pub fn roomy(&self, needed: usize) -> Sizes {
        self.divide(self.total_with_free(needed, self.max_free), needed)
    }

    /// The sizes after a full collection that keep the ratios, and between `min-free` and `max-free` free.
    pub fn fit(&self, current: Sizes, needed: usize, cause: Cause) -> Sizes {
        // A dip in live data is often brief, while the old generation keeps filling.
        let is_calm = matches!(cause, Cause::Explicit | Cause::Heuristic);
        let floor = if is_calm { 0 } else { current.total() / 4 * 3 };
        let shrunk = current.total().min(self.total_with_free(needed, self.max_free).max(floor));
        self.divide(shrunk.max(self.total_with_free(needed, self.min_free)), needed)
    }

    /// Divides `total`, brought within the limits, by the ratios. Once the old generation's share is
    /// nearly all `needed`, the young one gives way, so that live data can fill the whole heap.
    pub fn divide(&self, total: usize, needed: usize) -> Sizes {
        const GRAIN: usize = Sizes::GRAIN;
        let justified = self.soft_max.max(self.total_with_free(needed, FREE_PAST_SOFT_MAX));
        let total = total.min(justified).clamp(self.limits.initial, self.limits.max).next_multiple_of(GRAIN);
        let share = self.fixed_young.unwrap_or(total / (self.new_ratio + 1));
        let spare = total.saturating_sub(needed);
        let young = share.min(spare - (spare / 3).min(needed));
        let survivor = young / (self.survivor_ratio + 2) / GRAIN * GRAIN;
        let eden = (young - 2 * (young / (self.survivor_ratio + 2))) / GRAIN * GRAIN;
        Sizes { old: total - eden - 2 * survivor, eden, survivor }
    }

    /// How much dead space compaction may leave. The allowance vanishes as the heap fills, and for
    /// a collection that is asked to free all it can.
    pub(super) fn dead_allowance(&self, needed: usize, cause: Cause) -> usize {
        match cause {
            Cause::Explicit | Cause::LastResort => 0,
            _ => needed.min(self.limits.max.saturating_sub(needed) / 2) / 100 * self.dead_ratio,
        }
    }
}
