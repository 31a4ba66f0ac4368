//! Work cut into numbered pieces that any worker may claim.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use molt_gc_api::{Budget, Progress, RootMode};

use crate::heap::{Chunk, Pool};

#[derive(Default)]
pub(super) struct Claims {
    /// Fixed by the first worker to arrive.
    total: OnceLock<usize>,
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

/// Why a worker stops before the end of a stage.
pub(super) enum Interruption {
    BudgetSpent,
    /// Other workers are finishing the last pieces, and the last of them goes on to the next stage.
    OthersBusy,
}

pub(super) type Stage = Result<(), Interruption>;

pub(super) fn progress(stages: Stage) -> Progress {
    match stages {
        Err(Interruption::BudgetSpent) => Progress::More,
        Ok(()) | Err(Interruption::OthersBusy) => Progress::Done,
    }
}

impl Claims {
    /// Does pieces, each of which returns its cost. `Ok` means that every piece is finished.
    pub fn run(
        &self,
        budget: &mut Budget,
        total: impl FnOnce() -> usize,
        mut piece: impl FnMut(usize) -> usize,
    ) -> Stage {
        let total = *self.total.get_or_init(total);
        while self.claimed.load(Relaxed) < total {
            if budget.is_spent() {
                return Err(Interruption::BudgetSpent);
            }
            let index = self.claimed.fetch_add(1, Relaxed);
            if index < total {
                budget.spend(piece(index).max(1));
                self.finished.fetch_add(1, SeqCst);
            }
        }
        if self.finished.load(SeqCst) == total { Ok(()) } else { Err(Interruption::OthersBusy) }
    }
}

/// The chunks of a pool that a trace visits, as the first worker to come finds them.
#[derive(Default)]
pub(super) struct ChunkClaims {
    chunks: OnceLock<Vec<&'static Chunk>>,
    claims: Claims,
}

impl ChunkClaims {
    pub fn run(
        &self,
        (pool, mode): (&Pool, RootMode),
        budget: &mut Budget,
        mut visit: impl FnMut(&Chunk) -> usize,
    ) -> Stage {
        let chunks = self.chunks.get_or_init(|| pool.chunks(mode));
        self.claims.run(budget, || chunks.len(), |index| visit(chunks[index]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_resumes_where_it_stopped() {
        let (claims, mut done) = (Claims::default(), Vec::new());
        let mut step = |units| {
            let piece = |index| {
                done.push(index);
                10
            };
            progress(claims.run(&mut Budget(units), || 5, piece))
        };
        assert_eq!(
            [step(15), step(0), step(100), step(0)],
            [Progress::More, Progress::More, Progress::Done, Progress::Done]
        );
        assert_eq!(done, [0, 1, 2, 3, 4]);
    }

    #[test]
    fn the_next_stage_starts_only_when_every_piece_is_finished() {
        let (first, second) = (Claims::default(), Claims::default());
        let (firsts, seconds) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            let mut budget = Budget::UNLIMITED;
            first.run(&mut budget, || 1000, |_| firsts.fetch_add(1, SeqCst))?;
            assert_eq!(firsts.load(SeqCst), 1000);
            second.run(&mut budget, || 1000, |_| seconds.fetch_add(1, SeqCst))
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        assert_eq!(seconds.load(SeqCst), 1000);
    }
}
