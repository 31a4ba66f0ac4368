//! Whether marking will end before the program has used up the room that it can spare.

use molt_gc_api::Usage;

pub struct Forecast {
    used_before: usize,
    /// How much there is to mark, by the last cycle's count.
    expected: usize,
    /// How much the program may allocate while that is marked.
    room: usize,
}

impl Forecast {
    pub fn new(heap: Usage, last_live: Option<usize>) -> Self {
        let expected = last_live.unwrap_or(heap.used);
        // What is allocated during a cycle survives it, so the next needs as much room again.
        let room = (heap.max - heap.used).min(heap.max.saturating_sub(last_live.unwrap_or(0)) / 2);
        Self { used_before: heap.used, expected, room: room / 4 * 3 }
    }

    pub fn is_behind(&self, heap: Usage, marked: usize) -> bool {
        let progress = marked as f64 / self.expected.max(1) as f64;
        // The program gets a head start, so that one early burst does not count.
        heap.used.saturating_sub(self.used_before) as f64 > self.room as f64 * (progress + 0.05).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marking_must_keep_ahead_of_allocation() {
        let heap = |used| Usage { used, committed: 1000, max: 1000 };
        let forecast = Forecast::new(heap(500), Some(200));
        let verdicts = [(510, 0), (550, 0), (650, 100), (700, 100), (790, 200), (810, 400)];
        let verdicts = verdicts.map(|(used, marked)| forecast.is_behind(heap(used), marked));
        assert_eq!(verdicts, [false, true, false, true, false, true]);
    }
}
