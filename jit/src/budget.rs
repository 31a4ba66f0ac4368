//! What makes compilation settle.
//!
//! A guess that fails is not made again at its bytecode, but a large method has hundreds of places to guess.
//! So each entry to a method, its start or a loop, is charged for every piece of code that it loses, whatever
//! the cause, and guesses less the more it has lost.

use molt_vm::MethodRef;
use molt_vm::engine::code::{Loss, compilations};

use crate::mir::Reason;

/// The losses of one sort after which that sort of guess is no longer made.
const PER_SORT: usize = 4;
/// Leaving out untaken branches gains the most, and programs reach new branches all through their warm-up.
const FOR_PRUNING: usize = 6;
/// The losses after which code is compiled in full at once, and is not given up at its first exit.
const SETTLING: usize = 4;
/// The losses after which nothing is guessed.
const ALL: usize = 10;
/// This many exits cost about as much as the longest compilation.
const MOST_PATIENCE: u32 = 1 << 16;

pub struct Budget {
    losses: Vec<Loss>,
}

impl Budget {
    pub fn of(method: MethodRef, osr_bci: Option<u16>) -> Self {
        Self { losses: compilations(&method).losses(osr_bci) }
    }

    /// Whether code may make a guess that could lose it in this way.
    pub fn may_risk(&self, loss: Loss) -> bool {
        let limit = if loss == Reason::Unreached.into() { FOR_PRUNING } else { PER_SORT };
        !self.is_spent() && self.losses.iter().filter(|&&other| other == loss).count() < limit
    }

    pub fn is_settling(&self) -> bool {
        self.losses.len() >= SETTLING
    }

    pub fn is_spent(&self) -> bool {
        self.losses.len() >= ALL
    }

    /// How many exits code takes before it is given up. Each teaches the next compilation something, which
    /// is all that limits the exits at sites that are not linked yet: those are no guess.
    pub fn patience(&self) -> u32 {
        let Some(beyond) = self.losses.len().checked_sub(SETTLING) else { return 0 };
        4u32.saturating_pow(beyond as u32 + 3).min(MOST_PATIENCE)
    }
}

impl From<Reason> for Loss {
    fn from(reason: Reason) -> Loss {
        Loss::Trap(reason as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_sort_of_loss_ends_only_that_guess() {
        let budget = Budget { losses: vec![Reason::Fault.into(); PER_SORT] };
        assert!(!budget.may_risk(Reason::Fault.into()));
        assert!(budget.may_risk(Reason::ClassCheck.into()) && budget.may_risk(Loss::Assumption));
    }

    #[test]
    fn losses_of_every_sort_together_end_all_guesses() {
        let sorts = [Loss::Assumption, Loss::Unloading, Reason::Fault.into(), Reason::Unresolved.into()];
        let budget = Budget { losses: sorts.into_iter().cycle().take(ALL).collect() };
        assert!(!budget.may_risk(Reason::Overlap.into()));
    }

    #[test]
    fn patience_grows_from_nothing_to_its_limit() {
        let after = |count| Budget { losses: vec![Reason::Unresolved.into(); count] }.patience();
        assert_eq!([0, 3, 4, 5, 9, 1000].map(after), [0, 0, 64, 256, 65_536, 65_536]);
    }
}
