//! When to start a cycle: just soon enough that it ends before the heap is full.

use molt_gc_api::Nanos;
use parking_lot::Mutex;

/// The shortest time over which a rate of allocation is measured.
const WINDOW: Nanos = 10_000_000;
/// The share of the heap that should still be free when a cycle ends.
const MARGIN: f64 = 0.05;
/// How full the heap gets before the first cycle, and how much fuller before each of the next, while their
/// length is still being learnt.
const WARM_UP: f64 = 0.25;

pub(super) struct Trigger {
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
}

/// Follows a rise at once, and a fall slowly.
fn cautious(estimate: f64, sample: f64) -> f64 {
    sample.max(0.8 * estimate + 0.2 * sample)
}

impl Trigger {
    pub fn new(initial: usize, max: usize, spike_tolerance: f64) -> Self {
        Self { initial: initial as f64, max: max as f64, spike_tolerance, history: Mutex::default() }
    }

    /// Plans for cycles to end before this much is used, where that is less than the heap.
    pub fn aim_below(&mut self, bytes: usize) {
        self.max = self.max.min(bytes as f64);
    }

    /// Notes that `allocated` bytes have been claimed so far, and returns the usage at which a cycle is due.
    pub fn threshold(&self, now: Nanos, allocated: usize) -> usize {
        let history = &mut *self.history.lock();
        let (since, earlier) = history.window;
        if now >= since + WINDOW {
            let rate = allocated.saturating_sub(earlier) as f64 / (now - since) as f64;
            (history.window, history.rate) = ((now, allocated), cautious(history.rate, rate));
        }
        let needed = history.rate * history.cycle_time;
        // A heap that may grow does so only as far as keeps cycles from following each other closely.
        let comfortable = self.initial.max(2.0 * history.live + needed);
        let warming_up = (history.cycles + 1) as f64 * WARM_UP * self.max;
        comfortable.min(warming_up).min((1.0 - MARGIN) * self.max - self.spike_tolerance * needed) as usize
    }

    pub fn note_cycle(&self, duration: Nanos, live: usize) {
        let history = &mut *self.history.lock();
        history.cycles += 1;
        history.cycle_time = cautious(history.cycle_time, duration as f64);
        history.live = live as f64;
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
        (trigger.threshold(SECOND, megabytes_per_second * MB) + MB / 2) / MB
    }

    #[test]
    fn faster_allocation_and_longer_cycles_bring_the_start_forward() {
        assert_eq!(threshold(1000, 100, SECOND / 10), 930);
        assert_eq!(threshold(1000, 1000, SECOND / 10), 750);
        assert_eq!(threshold(1000, 1000, SECOND / 4), 450);
        assert_eq!(threshold(1000, 1000, SECOND), 0);
    }

    #[test]
    fn a_small_heap_grows_with_live_data_and_allocation() {
        assert_eq!(threshold(10, 100, SECOND / 10), 110);
        assert_eq!(threshold(10, 1000, SECOND / 10), 200);
    }
}
