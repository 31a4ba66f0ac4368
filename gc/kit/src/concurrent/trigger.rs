//! When to start a cycle: just soon enough that it ends before the heap is full. With generations, that is
//! the rule for young collections, and a cycle is major if the old generation is crowding them out.

use std::ops::Range;

use molt_gc_api::Nanos;
use parking_lot::Mutex;

use super::Scope;

/// The shortest time over which a rate of allocation is measured.
const WINDOW: Nanos = 10_000_000;
/// The share of the heap that should still be free when a cycle ends.
const MARGIN: f64 = 0.05;
/// How full the heap gets before the first cycle, and how much fuller before each of the next, while their
/// length is still being learnt.
const WARM_UP: f64 = 0.25;
/// A young collection waits until new objects fill this share of the room that survivors leave,
const LEAST_OF_ROOM: f64 = 0.25;
/// and this share of the heap.
const LEAST_OF_HEAP: f64 = 1.0 / 64.0;
/// With one generation, a cycle waits until this share of what the last left free is used. Sooner, it would
/// mark as much to free little.
const LEAST_OF_FREE: f64 = 1.0 / 3.0;
/// The share of the room left by a major cycle that survivors should have taken when the next one ends.
const PROMOTION_SHARE: f64 = 0.5;
/// After this many nanoseconds for each byte kept, and a second, a major cycle costs little: about 2% of a core.
const IDLE_TIME_PER_BYTE: f64 = 25.0;
const IDLE_TIME: f64 = 1e9;

pub(super) struct Trigger {
    pub has_generations: bool,
    initial: f64,
    max: f64,
    spike_tolerance: f64,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// When the present window began, and how much had been allocated by then.
    window: (Nanos, usize),
    /// In bytes per nanosecond.
    rate: f64,
    cycles: u64,
    cycle_time: f64,
    live: f64,
    /// What was in use when the last cycle ended, if there is one generation.
    left: Option<f64>,
    young: YoungCollection,
    /// How fast what young collections keep has grown, in bytes per nanosecond.
    growth: f64,
    /// When the last major cycle ran, and what it kept.
    major: (Range<Nanos>, f64),
}

/// The last young collection.
#[derive(Default)]
struct YoungCollection {
    ended: Nanos,
    /// How much had been allocated when it began.
    allocated: usize,
    /// How much of that it kept, with the old generation.
    kept: f64,
}

impl History {
    /// How much is allocated during a cycle.
    fn needed(&self) -> f64 {
        self.rate * self.cycle_time
    }
}

/// Follows a rise at once, and a fall slowly.
fn cautious(estimate: f64, sample: f64) -> f64 {
    sample.max(0.8 * estimate + 0.2 * sample)
}

impl Trigger {
    pub fn new(initial: usize, max: usize, spike_tolerance: f64) -> Self {
        let (initial, max) = (initial as f64, max as f64);
        Self { has_generations: false, initial, max, spike_tolerance, history: Mutex::default() }
    }

    /// Plans for cycles to end before this much is used, where that is less than the heap.
    pub fn aim_below(&mut self, bytes: usize) {
        self.max = self.max.min(bytes as f64);
    }

    /// Notes that `allocated` bytes have been claimed so far, of which `used` still are.
    pub fn is_due(&self, now: Nanos, allocated: usize, used: usize) -> bool {
        let history = &mut *self.history.lock();
        let (new, room) = (allocated.saturating_sub(history.young.allocated), self.max - history.young.kept);
        let limit = self.comfortable_for(history) - history.young.kept;
        let least = (LEAST_OF_ROOM * room).max(LEAST_OF_HEAP * self.max).min(limit);
        used >= self.threshold(history, now, allocated) && (!self.has_generations || new as f64 >= least)
    }

    /// The usage at which a cycle is due.
    fn threshold(&self, history: &mut History, now: Nanos, allocated: usize) -> usize {
        let (since, earlier) = history.window;
        if now >= since + WINDOW {
            let rate = allocated.saturating_sub(earlier) as f64 / (now - since) as f64;
            (history.window, history.rate) = ((now, allocated), cautious(history.rate, rate));
        }
        let warming_up = (history.cycles + 1) as f64 * WARM_UP * self.max;
        let full = (1.0 - MARGIN) * self.max;
        let last_moment = full - self.spike_tolerance * history.needed();
        let worthwhile = history.left.map_or(0.0, |left| left + LEAST_OF_FREE * (full - left));
        self.comfortable_for(history).min(warming_up).min(last_moment.max(worthwhile)) as usize
    }

    /// A heap that may grow does so only as far as keeps cycles from following each other closely.
    fn comfortable_for(&self, history: &History) -> f64 {
        let young_room =
            if self.has_generations { history.major.1.max(self.initial / 4.0) } else { history.live };
        self.initial.max(history.live + young_room + history.needed())
    }

    /// The most that will be used before the next cycle.
    pub fn comfortable(&self) -> usize {
        self.comfortable_for(&self.history.lock()) as usize
    }

    pub fn note_cycle(&self, duration: Nanos, live: usize) {
        let history = &mut *self.history.lock();
        history.cycles += 1;
        history.cycle_time = cautious(history.cycle_time, duration as f64);
        history.live = live as f64;
    }

    pub fn note_usage_after_cycle(&self, used: usize) {
        self.history.lock().left = (!self.has_generations).then_some(used as f64);
    }

    pub fn note_young_collection(&self, time: Range<Nanos>, scope: Scope, (allocated, kept): (usize, usize)) {
        let mut history = self.history.lock();
        let usual_time = history.cycle_time as Nanos;
        if scope == Scope::Young {
            let growth = (kept as f64 - history.young.kept) / (time.end - history.young.ended + 1) as f64;
            history.growth = 0.7 * history.growth + 0.3 * growth.max(0.0);
        }
        history.young = YoungCollection { ended: time.end, allocated, kept: kept as f64 };
        drop(history);
        self.note_cycle(if scope == Scope::Young { time.end - time.start } else { usual_time }, kept);
    }

    pub fn note_major_cycle(&self, time: Range<Nanos>) {
        let history = &mut *self.history.lock();
        history.major = (time, history.young.kept);
    }

    pub fn wants_major_cycle(&self, now: Nanos) -> bool {
        let History { young, growth, major: (time, base), .. } = &*self.history.lock();
        let (room, grown) = (self.initial.max(3.0 * base).min(self.max) - base, young.kept - base);
        let is_crowding = grown + growth * (time.end - time.start) as f64 >= PROMOTION_SHARE * room;
        let is_cheap = (now - time.end) as f64 >= IDLE_TIME + IDLE_TIME_PER_BYTE * young.kept;
        is_crowding && grown >= LEAST_OF_ROOM * PROMOTION_SHARE * room || is_cheap
    }

    /// What the last cycle found live.
    pub fn live(&self) -> usize {
        self.history.lock().live as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;
    const SECOND: Nanos = 1_000_000_000;

    fn threshold(initial: usize, megabytes_per_second: usize, cycle_time: Nanos) -> usize {
        let trigger = Trigger::new(initial * MB, 1000 * MB, 2.0);
        (0..3).for_each(|_| trigger.note_cycle(cycle_time, 50 * MB));
        (trigger.threshold(&mut trigger.history.lock(), SECOND, megabytes_per_second * MB) + MB / 2) / MB
    }

    #[test]
    fn faster_allocation_and_longer_cycles_bring_the_start_forward() {
        assert_eq!(threshold(1000, 100, SECOND / 10), 930);
        assert_eq!(threshold(1000, 1000, SECOND / 10), 750);
        assert_eq!(threshold(1000, 1000, SECOND / 4), 450);
        assert_eq!(threshold(1000, 1000, SECOND), 0);
    }

    #[test]
    fn a_cycle_that_cannot_end_in_time_waits_for_a_third_of_the_free_memory() {
        let trigger = Trigger::new(1000 * MB, 1000 * MB, 2.0);
        (0..3).for_each(|_| trigger.note_cycle(SECOND, 50 * MB));
        trigger.note_usage_after_cycle(350 * MB);
        let is_due = |used| trigger.is_due(SECOND, 1000 * MB, used * MB);
        assert_eq!([is_due(549), is_due(551)], [false, true]);
    }

    #[test]
    fn a_small_heap_grows_with_live_data_and_allocation() {
        assert_eq!(threshold(10, 100, SECOND / 10), 110);
        assert_eq!(threshold(10, 1000, SECOND / 10), 200);
    }

    #[test]
    fn a_cycle_is_major_once_survivors_crowd_the_heap_or_after_a_long_time() {
        let is_major = |kept: usize, now: Nanos| {
            let trigger = Trigger::new(1000 * MB, 1000 * MB, 2.0);
            trigger.note_young_collection(0..1, Scope::Whole, (0, 200 * MB));
            trigger.note_major_cycle(0..1);
            trigger.note_young_collection(1..SECOND, Scope::Young, (0, kept * MB));
            trigger.wants_major_cycle(now * SECOND)
        };
        assert_eq!([is_major(590, 2), is_major(610, 2)], [false, true]);
        assert_eq!([is_major(200, 6), is_major(200, 7)], [false, true]);
    }
}
