//! Finding out that a burst of live data has ended, in a program that then makes only young garbage.

use std::ops::Range;

use molt_gc_api::Nanos;

/// The first wait is this many times as long as a collection, and at least two seconds.
const PATIENCE: u64 = 32;
const LEAST_COST: Nanos = 2_000_000_000 / PATIENCE;

/// Says when a heap that has grown is due for a collection of all of it, though it has room.
///
/// Each wait that runs out makes the next twice as long, so the rechecks of a heap that stays as it is take an
/// ever smaller share of the time. A collection that comes sooner starts them over.
#[derive(Clone, Copy, Debug)]
pub struct Recheck {
    initial: usize,
    patience: u64,
    due_at: Nanos,
}

impl Recheck {
    /// For a heap that never shrinks below `initial` bytes.
    pub fn new(initial: usize) -> Self {
        Self { initial, patience: PATIENCE, due_at: PATIENCE * LEAST_COST }
    }

    /// Whether it is time, while the collector `holds` so many bytes that only such a collection could give back.
    pub fn is_due(&self, now: Nanos, holds: usize) -> bool {
        holds > self.initial && now >= self.due_at
    }

    /// Follows each collection of the whole heap, whatever its cause.
    pub fn note(&mut self, Range { start, end }: Range<Nanos>) {
        self.patience = if start >= self.due_at { self.patience.saturating_mul(2) } else { PATIENCE };
        self.due_at = end.saturating_add(self.patience.saturating_mul((end - start).max(LEAST_COST)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    #[test]
    fn rechecks_grow_rare_until_the_heap_fills_again() {
        let mut recheck = Recheck::new(100);
        assert!(!recheck.is_due(Nanos::MAX, 100));
        let mut collect = |&second: &u64| {
            let is_due = recheck.is_due(second * SECOND, 101) || second == 500;
            is_due.then(|| recheck.note(second * SECOND..(second + 1) * SECOND)).is_some()
        };
        assert_eq!((0..600).filter(&mut collect).collect::<Vec<_>>(), [2, 67, 196, 453, 500, 533, 598]);
    }
}
