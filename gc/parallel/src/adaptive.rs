//! Sizing by goals.
//!
//! After a collection, the generation that it covered changes size for the first goal that is missed.
//! If its pauses are too long, it shrinks. If collections take too much of the time, it grows by its
//! part of the blame. With both goals met, it shrinks a little, to save memory.
//!
//! The survivor spaces follow what survives. Promotion comes sooner while young collections cost
//! more than full ones, and later while they cost less. If most survivors survive again, copying them
//! twice gains nothing: the spaces shrink to a sample, and the rest is promoted at once.

use std::ops::Range;

use molt_gc_api::{Nanos, Options};
use molt_gc_kit::Average;
use molt_gc_kit::generational::options::MAX_TENURING;
use molt_gc_kit::generational::{Sizes, Sizing};

use crate::copier::Tally;
use crate::options::{MAX_PAUSE, TIME_RATIO};

const SMALLEST_EDEN: usize = 256 << 10;
const SMALLEST_SURVIVOR: usize = 64 << 10;
const SHRINK_FOR_PAUSES: f64 = 0.75;
const SHRINK_FOR_FOOTPRINT: f64 = 0.95;
/// A cost must exceed another by this factor to count as greater.
const TOLERANCE: f64 = 1.1;
/// Aging becomes futile when the share of first-time survivors that survives again rises past this
/// range, and stops being so when it falls below it.
const FUTILE_AGING: Range<f64> = 0.4..0.6;
/// Then a survivor space is at most one part in this many of eden.
const SAMPLE: usize = 32;

/// The recent pauses of one sort.
#[derive(Default)]
struct Pauses {
    length: Average,
    /// From the end of one to the end of the next.
    interval: Average,
    last_end: Nanos,
}

impl Pauses {
    fn add(&mut self, pause: &Range<Nanos>) {
        self.length.add((pause.end - pause.start) as f64);
        self.interval.add((pause.end - std::mem::replace(&mut self.last_end, pause.end)) as f64);
    }

    /// Their share of the time, which fades once the next is overdue.
    fn cost(&self, now: Nanos) -> f64 {
        self.length.mean() / self.interval.mean().max((now - self.last_end) as f64).max(1.0)
    }
}

pub struct Adaptive {
    sizing: Sizing,
    pause_goal: f64,
    cost_goal: f64,
    young: Pauses,
    full: Pauses,
    /// The bytes that are below the threshold when they are copied.
    survivors: Average,
    /// The bytes that the last collection moved from eden to the survivor space.
    newcomers: usize,
    /// The share of newcomers that survives again.
    persistence: Average,
    is_aging_futile: bool,
    threshold: usize,
    max_threshold: usize,
    /// What the last full collection left in the old generation, and how much more it is to hold.
    old_needed: usize,
    old_room: usize,
}

impl Adaptive {
    pub fn new(sizing: Sizing, options: &Options) -> Self {
        let max_threshold = options.get(&MAX_TENURING) as usize;
        Self {
            sizing,
            pause_goal: match options.get(&MAX_PAUSE) {
                0 => f64::INFINITY,
                millis => millis as f64 * 1e6,
            },
            cost_goal: 1.0 / (1.0 + options.get(&TIME_RATIO) as f64),
            young: Pauses::default(),
            full: Pauses::default(),
            survivors: Average::default(),
            newcomers: 0,
            persistence: Average::default(),
            is_aging_futile: false,
            threshold: max_threshold,
            max_threshold,
            old_needed: 0,
            old_room: sizing.initial().old,
        }
    }

    /// Objects of this age are promoted.
    pub fn threshold(&self) -> usize {
        self.threshold
    }

    /// The survivor space now holds `occupied` bytes.
    pub fn after_young(
        &mut self,
        current: Sizes,
        occupied: usize,
        pause: &Range<Nanos>,
        tally: &Tally,
    ) -> Sizes {
        let now = pause.end;
        self.young.add(pause);
        self.survivors.add(tally.copied[..self.threshold].iter().sum::<usize>() as f64);
        if self.newcomers > 0 {
            self.persistence.add((tally.copied[1] as f64 / self.newcomers as f64).min(1.0));
        }
        self.newcomers = tally.copied[0] - tally.overflow[0];
        let (young_cost, full_cost) = (self.young.cost(now), self.full.cost(now));
        if tally.overflow.iter().any(|&bytes| bytes > 0) || young_cost > full_cost * TOLERANCE {
            self.threshold = self.threshold.div_ceil(2);
        } else if full_cost > young_cost * TOLERANCE {
            self.threshold = self.max_threshold.min(self.threshold + 1);
        }
        let eden = (current.eden as f64 * self.growth(&self.young, now)) as usize;
        let survivor = (self.survivors.padded(2.0) * TOLERANCE) as usize;
        let bound = if self.is_aging_futile { FUTILE_AGING.start } else { FUTILE_AGING.end };
        self.is_aging_futile = self.persistence.mean() > bound;
        self.fit(
            eden,
            if self.is_aging_futile { survivor.min(current.eden / SAMPLE) } else { survivor },
            occupied,
        )
    }

    /// `pause` is given if the collection came because the old generation was full.
    pub fn after_full(&mut self, current: Sizes, needed: usize, pause: Option<&Range<Nanos>>) -> Sizes {
        if let Some(pause) = pause {
            self.full.add(pause);
            self.old_room = (self.old_room as f64 * self.growth(&self.full, pause.end)) as usize;
        }
        // Less room than this would not make pauses shorter, only more frequent.
        self.old_room = self.old_room.max(needed / 2).max(current.eden / 4).min(self.sizing.max_heap());
        (self.old_needed, self.newcomers) = (needed, 0);
        self.fit(current.eden, current.survivor, 0)
    }

    /// Divides the room in both generations, but not below their shares of a [roomy](Sizing::roomy) heap.
    pub fn give_back(&mut self, current: Sizes, needed: usize, divisor: usize) -> Sizes {
        let roomy = self.sizing.roomy(needed);
        let cut = |bytes: usize, least: usize| bytes.min(least.max(bytes / divisor));
        self.old_room = cut(self.old_room, roomy.old.saturating_sub(needed));
        Sizes {
            eden: cut(current.eden, roomy.eden),
            survivor: cut(current.survivor, roomy.survivor),
            ..current
        }
    }

    /// The factor by which the generation that has these pauses should change.
    fn growth(&self, pauses: &Pauses, now: Nanos) -> f64 {
        let cost = self.young.cost(now) + self.full.cost(now);
        let length = pauses.length.padded(1.0);
        if length > self.pause_goal {
            SHRINK_FOR_PAUSES
        } else if cost > self.cost_goal {
            (1.0 + pauses.cost(now) / cost).min(self.pause_goal / length)
        } else {
            SHRINK_FOR_FOOTPRINT
        }
    }

    /// The sizes nearest to those wanted that the heap's limits allow.
    fn fit(&self, eden: usize, survivor: usize, occupied: usize) -> Sizes {
        let (initial, largest) = (self.sizing.initial(), self.sizing.largest(self.old_needed));
        let whole_grains = |bytes| bytes / Sizes::GRAIN * Sizes::GRAIN;
        let survivor = whole_grains(survivor.max(SMALLEST_SURVIVOR).min(largest.young() / 4));
        let survivor = survivor.max(occupied.next_multiple_of(Sizes::GRAIN));
        let most_eden = largest.young() - 2 * survivor;
        let least_eden = if self.sizing.is_young_fixed() {
            most_eden
        } else if self.pause_goal.is_finite() {
            SMALLEST_EDEN
        } else {
            // Memory that the heap must have anyway is better spent here than left idle.
            initial.young().saturating_sub(2 * survivor).max(SMALLEST_EDEN)
        };
        let eden = whole_grains(eden.max(least_eden).min(most_eden));
        let young = eden + 2 * survivor;
        let old = (self.old_needed + self.old_room).max(initial.total().saturating_sub(young));
        Sizes { old: old.next_multiple_of(Sizes::GRAIN).min(largest.total() - young), eden, survivor }
    }
}

#[cfg(test)]
mod tests {
    use molt_gc_api::HeapConfig;

    use super::*;

    const MB: usize = 1 << 20;
    const MS: Nanos = 1_000_000;

    /// A program that allocates a megabyte a millisecond, and whose young pauses take `pause(eden)`.
    /// So many bytes survive for a first and a second time. Returns the sizes that it settles on.
    fn simulate(settings: &[(&str, &str)], survived: [usize; 2], pause: impl Fn(usize) -> Nanos) -> Sizes {
        let mut options = Options::new(crate::options::ALL);
        settings.iter().for_each(|(name, value)| options.set(name, value).unwrap());
        let config =
            HeapConfig { initial_bytes: Some(30 * MB), max_bytes: Some(3000 * MB), ..HeapConfig::default() };
        let sizing = Sizing::new(&config, &options).unwrap();
        let (mut adaptive, mut sizes, mut now) = (Adaptive::new(sizing, &options), sizing.initial(), 0);
        let mut tally = Tally::default();
        tally.copied[..2].copy_from_slice(&survived);
        for _ in 0..100 {
            let start = now + sizes.eden as Nanos * MS / MB as Nanos;
            now = start + pause(sizes.eden);
            sizes = adaptive.after_young(sizes, survived[0].min(sizes.survivor / 2), &(start..now), &tally);
            assert!((30 * MB..=3000 * MB).contains(&sizes.total()), "{sizes:?}");
        }
        sizes
    }

    #[test]
    fn eden_grows_until_the_throughput_goal_is_met_and_no_further() {
        let eden = |ratio| simulate(&[("time-ratio", ratio)], [MB, 0], |_| MS).eden / MB;
        assert!((70..300).contains(&eden("99")), "{}", eden("99"));
        assert!((14..60).contains(&eden("19")), "{}", eden("19"));
    }

    #[test]
    fn the_pause_goal_comes_before_the_throughput_goal() {
        let eden = |goal| {
            simulate(&[("max-pause", goal)], [MB, 0], |eden| eden as Nanos * MS / MB as Nanos).eden / MB
        };
        assert!(eden("0") > 900);
        assert!((20..=55).contains(&eden("50")), "{}", eden("50"));
        assert!(eden("4") <= 4);
    }

    #[test]
    fn survivor_spaces_follow_what_survives_unless_it_survives_again() {
        for survived in [MB, 40 * MB] {
            assert!((survived..2 * survived).contains(&simulate(&[], [survived, 0], |_| MS).survivor));
        }
        assert!(simulate(&[], [40 * MB; 2], |_| MS).survivor < 10 * MB);
    }
}
