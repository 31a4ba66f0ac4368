//! How many regions the heap and eden may use, as far as throughput and footprint decide it.

use molt_gc_api::{ConfigError, HeapConfig, Nanos, OptionSpec, Options};
use molt_gc_kit::{Average, HeapLimits, Recheck};

use crate::heap::Heap;
use crate::options::{MAX_FREE, MAX_YOUNG, MIN_FREE, MIN_YOUNG, RESERVE, TIME_RATIO};

/// Eden grows within the heap while pauses take more than this share of the time. A program whose
/// objects die young thus keeps a small eden, which stays in the cache.
const NEGLIGIBLE_OVERHEAD: f64 = 0.01;
/// Touching a new byte costs about this many nanoseconds, so eden grows by no more than pauses have cost.
const TOUCH_TIME: f64 = 0.4;

/// All sizes are in regions.
#[derive(Debug)]
pub struct Sizing {
    /// What the policy plans to fit in. Evacuation and humongous objects may go beyond, up to `max`.
    capacity: usize,
    initial: usize,
    /// Throughput alone takes the capacity no further.
    soft_max: usize,
    max: usize,
    /// `-Xmn`.
    fixed_young: Option<usize>,
    /// How large throughput asks eden to be. It may grow by fractions.
    eden_wish: f64,
    region_size: usize,
    pub recheck: Recheck,
    overhead: Average,
    /// Of the latest pause. The mean is slow to forget a burst.
    last_overhead: f64,
    overhead_goal: f64,
    options: Options,
}

impl Sizing {
    pub fn new(
        heap: &Heap,
        limits: HeapLimits,
        config: &HeapConfig,
        options: &Options,
    ) -> Result<Self, ConfigError> {
        if options.get(&MIN_FREE) > options.get(&MAX_FREE)
            || options.get(&MIN_YOUNG) > options.get(&MAX_YOUNG)
        {
            return Err(ConfigError("min-free must not exceed max-free, nor min-young max-young".to_owned()));
        }
        let (max, regions) = (heap.regions.count(), |bytes: usize| bytes.div_ceil(heap.regions.size()));
        let fixed_young = config.young_bytes.map(|bytes| regions(bytes).clamp(1, max - 1));
        let initial = regions(limits.initial).max(2 * fixed_young.unwrap_or(2)).min(max);
        Ok(Self {
            capacity: initial,
            initial,
            soft_max: regions(limits.soft_max(options)),
            max,
            fixed_young,
            eden_wish: initial as f64 / 16.0,
            region_size: heap.regions.size(),
            recheck: Recheck::new(initial * heap.regions.size()),
            overhead: Average::default(),
            last_overhead: 0.0,
            overhead_goal: 1.0 / (1 + options.get(&TIME_RATIO)) as f64,
            options: options.clone(),
        })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Whether marking should run to see if the heap can shrink.
    pub fn is_recheck_due(&self, now: Nanos) -> bool {
        self.recheck.is_due(now, self.capacity * self.region_size)
    }

    /// The share of the capacity that an option gives.
    pub fn percent(&self, option: &OptionSpec) -> usize {
        self.capacity * self.options.get(option) as usize / 100
    }

    /// The least, the wished and the most regions for eden beside so many survivors, if there is room.
    pub fn eden_bounds(&self, survivors: usize) -> [usize; 3] {
        let beside = |young: usize| young.saturating_sub(survivors).max(1);
        if let Some(young) = self.fixed_young {
            return [beside(young); 3];
        }
        let least = self.percent(&MIN_YOUNG).max(1);
        let most = beside(self.percent(&MAX_YOUNG)).max(least);
        [least, (self.eden_wish as usize).clamp(least, most), most]
    }

    /// How many regions eden and its survivors may take, with `in_use` taken already, and how many
    /// eden must leave free in any case.
    pub fn room(&self, in_use: usize) -> (usize, usize) {
        let beyond = self.max - self.capacity;
        (self.max - in_use, self.percent(&RESERVE).max(beyond))
    }

    /// Follows a young pause that ended `interval` after the one before. `is_cramped` says that it
    /// was the heap's size that last limited eden.
    pub fn after_young(&mut self, pause: f64, interval: f64, is_cramped: bool, in_use: usize) {
        self.last_overhead = pause / interval;
        self.overhead.add(self.last_overhead);
        let is_noticeable = self.last_overhead > NEGLIGIBLE_OVERHEAD.min(self.overhead_goal);
        if self.last_overhead > NEGLIGIBLE_OVERHEAD {
            let growth = pause / TOUCH_TIME / self.region_size as f64;
            self.eden_wish = (self.eden_wish + growth).min(self.capacity as f64);
        }
        if is_cramped && is_noticeable && self.overhead.mean() > self.overhead_goal {
            self.grow_to(self.soft_max.min(self.capacity + self.capacity.div_ceil(2)));
        }
        let spare = self.options.get(&RESERVE) + self.options.get(&MIN_YOUNG);
        self.grow_to(Self::leaving_free(in_use + 1, spare.min(75)));
    }

    /// Follows marking or a full collection, which found so many regions' worth of live objects.
    pub fn fit(&mut self, live: usize, is_full: bool) {
        let most = Self::leaving_free(live, self.options.get(&MAX_FREE));
        let overhead = self.overhead.mean().min(self.last_overhead);
        // Pauses come more often in a smaller heap, and must stay well within the goal or it would grow again.
        let for_throughput = (self.capacity as f64 * overhead * 4.0 / self.overhead_goal) as usize;
        let most = if is_full { most } else { most.max(for_throughput) };
        if is_full || most <= self.capacity / 2 {
            self.capacity = self.capacity.min(most).max(self.initial);
        }
        self.grow_to(Self::leaving_free(live + 1, self.options.get(&MIN_FREE)));
    }

    fn grow_to(&mut self, regions: usize) {
        self.capacity = regions.clamp(self.capacity, self.max);
    }

    /// The capacity of which `used` leaves this percentage free.
    fn leaving_free(used: usize, percent: u64) -> usize {
        (used * 100).checked_div(100 - percent as usize).unwrap_or(usize::MAX)
    }
}
