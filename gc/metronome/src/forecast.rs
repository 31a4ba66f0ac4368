//! Whether marking will end before the program has used up the room that it can spare.

use molt_gc_api::Usage;

/// What one cycle tells the next.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub live: usize,
    /// How much the program allocates while all that is marked in quanta, if that is known.
    pub needed: Option<usize>,
}

pub struct Forecast {
    used_before: usize,
    /// How much there is to mark, by the last cycle's count.
    expected: usize,
    /// How much the program may allocate while that is marked.
    room: usize,
    /// Whether it allocates so fast that cycles take much of its time.
    is_pressed: bool,
    last_needed: Option<usize>,
    /// What had been allocated and marked by the latest quantum.
    progress: (usize, usize),
}

impl Forecast {
    pub fn new(heap: Usage, last: Option<Outcome>) -> Self {
        let (expected, last_needed) = (last.map_or(heap.used, |it| it.live), last.and_then(|it| it.needed));
        let spare = heap.max.saturating_sub(last.map_or(0, |it| it.live));
        // What is allocated during a cycle survives it, so the next needs as much room again.
        let room = (heap.max - heap.used).min(spare / 2) / 4 * 3;
        let is_pressed = last_needed.is_some_and(|needed| needed > spare / 8);
        Self { used_before: heap.used, expected, room, is_pressed, last_needed, progress: (0, 0) }
    }

    /// Notes how far a quantum finds things.
    pub fn note(&mut self, heap: Usage, marked: usize) {
        self.progress = (heap.used.saturating_sub(self.used_before), marked);
    }

    pub fn is_behind(&self) -> bool {
        let (allocated, marked) = self.progress;
        let share = marked as f64 / self.expected.max(1) as f64;
        // The program gets a head start, so that one early burst does not count.
        self.is_pressed || allocated as f64 > self.room as f64 * (share + 0.05).min(1.0)
    }

    pub fn outcome(&self, live: usize) -> Outcome {
        let (allocated, marked) = self.progress;
        let needed = (marked > 0).then(|| (allocated as f64 * live as f64 / marked as f64) as usize);
        // A part of a cycle is a poor sample, so it lowers the figure only slowly.
        let least = self.last_needed.filter(|_| marked < live).map(|last| last - last / 16);
        Outcome { live, needed: needed.max(least).or(self.last_needed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(needed: usize, (used, marked): (usize, usize)) -> Forecast {
        let heap = |used| Usage { used, committed: 1000, max: 1000 };
        let mut forecast = Forecast::new(heap(500), Some(Outcome { live: 200, needed: Some(needed) }));
        forecast.note(heap(used), marked);
        forecast
    }

    #[test]
    fn marking_must_keep_ahead_of_allocation() {
        let verdicts = [(510, 0), (550, 0), (650, 100), (700, 100), (790, 200), (810, 400)];
        assert_eq!(verdicts.map(|it| after(100, it).is_behind()), [false, true, false, true, false, true]);
        assert!(after(101, (500, 0)).is_behind());
    }

    #[test]
    fn a_cycle_that_is_cut_short_shows_what_a_whole_one_needs() {
        assert_eq!(
            [(600, 50), (510, 50), (510, 200)].map(|it| after(160, it).outcome(200).needed),
            [400, 150, 10].map(Some)
        );
    }
}
