//! G1's decisions: the size of eden, the kind of the next pause, and the old regions in it.

mod candidates;
mod sizing;
mod trigger;

use molt_gc_api::{Nanos, Options};
use molt_gc_kit::{AgeTable, Costs, PauseSample, tenuring_threshold};

pub use candidates::{Candidate, Candidates};
pub use sizing::Sizing;

use crate::heap::Heap;
use crate::options::{
    HEAP_WASTE, LIVE_THRESHOLD, MAX_OLD, MAX_TENURING, MIXED_COUNT, OPTIONAL, PAUSE_GOAL, PENDING_CARDS_TIME,
    SURVIVOR_RATIO, TARGET_SURVIVOR,
};
use crate::pause::PauseKind;
use crate::region::Use;
use trigger::Trigger;

/// The share of the remaining time that one optional round may plan to use.
const ROUND_SHARE: f64 = 0.75;

pub struct Policy {
    pub sizing: Sizing,
    costs: Costs,
    pub trigger: Trigger,
    /// In nanoseconds, as are all times here.
    goal: f64,
    /// Objects of this age are promoted.
    pub tenuring_threshold: usize,
    /// The regions that eden was last given, and whether the heap's size kept it from having more.
    eden: (usize, bool),
    /// Whether eden was sized to leave time and room for old regions.
    is_prepared: bool,
    last_pause_end: Nanos,
    options: Options,
}

/// The old regions of a mixed pause.
#[derive(Debug, Default)]
pub struct OldChoice {
    pub mandatory: Vec<Candidate>,
    /// Best first.
    pub optional: Vec<Candidate>,
}

impl Policy {
    pub fn new(sizing: Sizing, options: &Options) -> Self {
        Self {
            sizing,
            costs: Costs::default(),
            trigger: Trigger::new(options),
            goal: options.get(&PAUSE_GOAL) as f64 * 1e6,
            tenuring_threshold: options.get(&MAX_TENURING) as usize,
            eden: (0, false),
            is_prepared: false,
            last_pause_end: 0,
            options: options.clone(),
        }
    }

    /// The largest eden whose evacuation should fit the pause goal and the free regions, beside the
    /// old regions that the pause must take too.
    pub fn size_eden(&mut self, heap: &Heap, candidates: &Candidates) -> usize {
        let (size, survivors) = (heap.regions.size(), heap.bytes_in(Use::Survivor));
        let (old_time, old_bytes) = self.quota_cost(heap, candidates);
        let [least, wish, most] = self.sizing.eden_bounds(survivors.div_ceil(size));
        let (free, reserve) = self.sizing.room(heap.regions.in_use() - heap.holding(Use::Eden).count());
        let fits_time = |eden: usize| self.costs.young(eden * size, survivors) + old_time <= self.goal;
        let fits_room = |eden: usize| {
            eden + reserve.max(regions_for(heap, self.costs.surviving(eden * size, survivors) + old_bytes))
                <= free
        };
        let by_time = largest(wish, fits_time).max(least);
        let regions = largest(by_time, fits_room).max(1);
        self.eden = (regions, regions < by_time || by_time == most);
        self.is_prepared = old_time > 0.0;
        regions
    }

    /// The time and the bytes that the next mixed pause must spend on old regions.
    fn quota_cost(&self, heap: &Heap, candidates: &Candidates) -> (f64, usize) {
        let quota = candidates.movable(heap).take(candidates.quota());
        quota.fold((0.0, 0), |(time, bytes), it| (time + it.cost(heap, &self.costs), bytes + it.live_bytes))
    }

    /// How long the young regions, as they are now, should take to evacuate.
    pub fn young_time(&self, heap: &Heap) -> f64 {
        self.costs.young(heap.bytes_in(Use::Eden), heap.bytes_in(Use::Survivor))
    }

    /// Chooses the pause that a full eden calls for, while no concurrent cycle runs.
    pub fn choose_pause(&self, heap: &Heap, candidates: &Candidates, now: Nanos) -> PauseKind {
        if candidates.movable(heap).next().is_none() {
            let is_due = self.trigger.is_due(&self.sizing, self.eden.0) || self.sizing.is_recheck_due(now);
            return if is_due { PauseKind::ConcurrentStart { thorough: false } } else { PauseKind::Normal };
        }
        let has_time = self.young_time(heap) + self.quota_cost(heap, candidates).0 <= self.goal;
        if self.is_prepared || has_time { PauseKind::Mixed } else { PauseKind::PrepareMixed }
    }

    /// Takes the quota, and then what surely fits the goal and the free regions. What may fit is optional.
    pub fn choose_old(&self, heap: &Heap, candidates: &Candidates) -> OldChoice {
        let spare = self.goal - self.young_time(heap);
        let sure = spare * (1.0 - self.options.get(&OPTIONAL) as f64 / 100.0);
        let mut bytes = self.costs.surviving(heap.bytes_in(Use::Eden), heap.bytes_in(Use::Survivor));
        let (mut choice, mut time) = (OldChoice::default(), 0.0);
        let most = self.sizing.percent(&MAX_OLD).max(candidates.quota());
        for (place, candidate) in candidates.movable(heap).take(most).enumerate() {
            time += candidate.cost(heap, &self.costs);
            bytes += candidate.live_bytes;
            let (is_owed, has_room) =
                (place < candidates.quota(), regions_for(heap, bytes) <= heap.regions.free());
            if place == 0 || has_room && (is_owed || time <= sure) {
                choice.mandatory.push(candidate);
            } else if is_owed || time <= spare {
                choice.optional.push(candidate);
            }
        }
        choice
    }

    /// How many of the first `optional` regions fit another round, `elapsed` into the pause.
    pub fn round_length(&self, heap: &Heap, optional: &[Candidate], elapsed: Nanos) -> usize {
        let (mut time, mut bytes) = (0.0, 0);
        let fits = |candidate: &&Candidate| {
            time += candidate.cost(heap, &self.costs);
            bytes += candidate.live_bytes;
            time <= ROUND_SHARE * (self.goal - elapsed as f64)
                && regions_for(heap, bytes) <= heap.regions.free()
        };
        optional.iter().take_while(fits).count()
    }

    /// The most regions that a pause may fill with survivors.
    pub fn survivor_regions(&self) -> usize {
        let usual = self.eden.0.div_ceil(self.options.get(&SURVIVOR_RATIO) as usize);
        // A sample is enough to tell when survivors begin to die again.
        if self.costs.is_aging_futile() { usual.div_ceil(8) } else { usual }
    }

    /// How many regions the next pause should fill.
    pub fn expected_copies(&self, heap: &Heap) -> usize {
        let size = heap.regions.size();
        self.costs.surviving(self.eden.0 * size, heap.bytes_in(Use::Survivor)) / size
    }

    /// How many dirty cards a pause has time for.
    pub fn pending_card_limit(&self) -> usize {
        (self.goal * self.options.get(&PENDING_CARDS_TIME) as f64 / 100.0 / self.costs.work(1, 0)) as usize
    }

    /// Whether a region with so many live bytes should become a candidate.
    pub fn is_worth_evacuating(&self, heap: &Heap, live_bytes: usize) -> bool {
        live_bytes * 100 < heap.regions.size() * self.options.get(&LIVE_THRESHOLD) as usize
    }

    /// Learns from a pause that ends `now`, having evacuated so many `old_regions`.
    pub fn after_young(
        &mut self,
        heap: &Heap,
        pause: &PauseSample,
        ages: &AgeTable,
        old_regions: usize,
        now: Nanos,
    ) {
        let interval = (now - std::mem::replace(&mut self.last_pause_end, now)).max(1) as f64;
        self.costs.learn(pause);
        self.sizing.after_young(pause.time, interval, self.eden.1, heap.regions.in_use());
        self.trigger.after_young(occupancy(heap), old_regions, interval);
        let target =
            self.survivor_regions() * heap.regions.size() / 100 * self.options.get(&TARGET_SURVIVOR) as usize;
        self.tenuring_threshold =
            tenuring_threshold(ages, target).min(self.options.get(&MAX_TENURING) as usize);
    }

    /// Follows Remark, which found so many live bytes and freed the regions that had none.
    pub fn after_marking(&mut self, heap: &Heap, live_bytes: usize, candidates: &mut Candidates) {
        self.sizing.fit(live_bytes.div_ceil(heap.regions.size()), false);
        self.trigger.set_occupancy(occupancy(heap));
        candidates.sort_and_prune(heap, &self.costs, self.sizing.percent(&HEAP_WASTE) * heap.regions.size());
    }

    /// Follows Cleanup, when the candidates' remembered sets show what each will cost.
    pub fn after_rebuilding(&mut self, heap: &Heap, candidates: &mut Candidates, now: Nanos) {
        self.sizing.recheck.note(self.trigger.end_cycle(now));
        candidates.sort_and_prune(heap, &self.costs, 0);
        candidates.spread_over(self.options.get(&MIXED_COUNT) as usize);
    }

    pub fn after_full(&mut self, heap: &Heap, now: Nanos) {
        self.last_pause_end = now;
        self.sizing.fit(heap.regions.in_use(), true);
        self.trigger.set_occupancy(occupancy(heap));
        self.trigger.begin_cycle(now);
    }
}

fn occupancy(heap: &Heap) -> usize {
    heap.regions.claimed().filter(|region| region.purpose().is_old()).count()
}

/// The regions that copies of so many bytes need, with their waste and some margin for error.
fn regions_for(heap: &Heap, bytes: usize) -> usize {
    (bytes + bytes / 8).div_ceil(heap.regions.size()) + 1
}

/// The largest number up to `most` that `fits`, or zero. What fits also fits when smaller.
fn largest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let bits = (0..usize::BITS - most.leading_zeros()).rev().map(|bit| 1 << bit);
    bits.fold(0, |found, bit| if found + bit <= most && fits(found + bit) { found + bit } else { found })
}
