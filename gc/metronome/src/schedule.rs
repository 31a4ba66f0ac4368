//! When the next quantum may start, so that the mutators get their share of every window.

use std::collections::VecDeque;
use std::ops::Range;

use molt_gc_api::{ConfigError, Nanos, Options};

use crate::options::{BEAT, UTILISATION, WINDOW};

const USUAL_WINDOW: u64 = 10;

pub struct Schedule {
    beat: Nanos,
    window: Nanos,
    /// The mutators' share, in percent.
    target: u64,
    /// The pauses that reach into the latest window, oldest first.
    pauses: VecDeque<Range<Nanos>>,
}

impl Schedule {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let (beat, target) = (options.get(&BEAT), options.get(&UTILISATION));
        let fewest_beats = 100u64.div_ceil(100 - target);
        let beats =
            Some(options.get(&WINDOW)).filter(|&beats| beats > 0).unwrap_or(fewest_beats.max(USUAL_WINDOW));
        if beats < fewest_beats {
            return Err(ConfigError(format!(
                "a window of {beats} beats has no room for a quantum at {target}% utilisation: \
                 give --gc-opt window={fewest_beats} or more"
            )));
        }
        Ok(Self { beat, window: beat * beats, target, pauses: VecDeque::new() })
    }

    /// How long after a quantum's start its work stops. The rest of the beat is for the piece in hand, and
    /// for waking the threads.
    pub fn working_time(&self) -> Nanos {
        self.beat - self.beat / 6
    }

    /// What a pause costs threads beyond its length, as they wake.
    fn waking_time(&self) -> Nanos {
        self.beat / 10
    }

    /// How long the threads that have stopped may be kept waiting for one that has not.
    pub fn patience(&self) -> Nanos {
        self.beat / 3
    }

    /// The longest that a quantum may take and still count as on time.
    pub fn tolerated(&self) -> Nanos {
        self.beat + self.beat / 5
    }

    pub fn target_permille(&self) -> u64 {
        self.target * 10
    }

    /// Notes a pause, and returns the mutators' share of the window that ends with it, in thousandths.
    /// No window has a lower share than the lowest of these.
    pub fn record(&mut self, pause: Range<Nanos>) -> u64 {
        // A pause may begin while threads are still waking from the last.
        let start = self.pauses.back().map_or(pause.start, |last| last.end.max(pause.start));
        let pause = start..start.max(pause.end + self.waking_time());
        let opening = pause.end.saturating_sub(self.window);
        self.pauses.push_back(pause);
        while self.pauses.pop_front_if(|oldest| oldest.end < opening).is_some() {}
        let paused: Nanos = self.pauses.iter().map(|pause| pause.end - pause.start.max(opening)).sum();
        (self.window - paused) * 1000 / self.window
    }

    /// The earliest start of the next quantum. Quanta are spread evenly, and after one has overrun, the
    /// next waits until the window that it will end has room for it.
    pub fn next_start(&self) -> Nanos {
        let Some(last) = self.pauses.back() else { return 0 };
        let evenly = last.end + (last.end - last.start).min(self.beat) * self.target / (100 - self.target);
        let mut room = (self.window * (100 - self.target) / 100).saturating_sub(self.beat);
        for pause in self.pauses.iter().rev() {
            match room.checked_sub(pause.end - pause.start) {
                Some(left) => room = left,
                // The window must open late enough to hold only `room` of this pause.
                None => return evenly.max(pause.end - room + self.window - self.beat),
            }
        }
        evenly
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(settings: &[(&str, &str)]) -> Result<Schedule, ConfigError> {
        let mut options = Options::new(crate::options::ALL);
        settings.iter().try_for_each(|(name, value)| options.set(name, value))?;
        Schedule::new(&options)
    }

    #[test]
    fn a_quantum_that_is_on_time_never_breaks_the_target() {
        let mut random = fastrand::Rng::with_seed(1);
        for (window, target) in
            [("0", "70"), ("20", "70"), ("5", "70"), ("100", "95"), ("3", "10"), ("50", "50")]
        {
            let mut schedule = schedule(&[("window", window), ("utilisation", target)]).unwrap();
            for _ in 0..2000 {
                let on_time = schedule.beat - schedule.waking_time();
                let longest = if random.u32(..20) == 0 { 10 * schedule.beat } else { on_time };
                let (start, length) = (schedule.next_start(), random.u64(schedule.working_time()..longest));
                let share = schedule.record(start..start + length);
                assert!(length > on_time || share >= schedule.target_permille(), "{window} {target}");
            }
        }
    }

    #[test]
    fn the_collector_gets_nearly_all_that_the_target_leaves() {
        let mut schedule = schedule(&[]).unwrap();
        let length = schedule.working_time();
        for _ in 0..1000 {
            let start = schedule.next_start();
            schedule.record(start..start + length);
        }
        assert!(
            (275..=300).contains(&(1000 * (length + schedule.waking_time()) * 1000 / schedule.next_start()))
        );
    }

    #[test]
    fn pauses_back_to_back_leave_nothing() {
        let mut schedule = schedule(&[]).unwrap();
        let beat = schedule.beat;
        assert_eq!((0..30).map(|turn| schedule.record(turn * beat..(turn + 1) * beat)).last(), Some(0));
    }

    #[test]
    fn a_window_must_have_room_for_a_quantum() {
        assert!(schedule(&[("utilisation", "99"), ("window", "20")]).err().unwrap().0.contains("window=100"));
        assert!(schedule(&[("utilisation", "99")]).is_ok());
    }
}
