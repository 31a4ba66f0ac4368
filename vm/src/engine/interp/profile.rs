//! What the interpreter counts for the compiler. Threads race on the counts, which are only hints.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Bci;

use super::instr::{Instr, Op, SwitchTable, decodings};
use crate::model::MethodRef;

/// Adds one, and returns the sum. After four billion it starts again at two billion, never at zero.
#[inline(always)]
pub(super) fn bump(count: &AtomicU32) -> u32 {
    let sum = count.load(Relaxed).checked_add(1).unwrap_or(1 << 31);
    count.store(sum, Relaxed);
    sum
}

/// The first two classes met at a site, by index, and how often.
#[derive(Default)]
pub(super) struct TypeProfile {
    classes: [[AtomicU32; 2]; 2],
    others: AtomicU32,
    pub nulls: AtomicU32,
}

impl TypeProfile {
    #[inline(always)]
    pub fn record(&self, class: u32) {
        for [index, count] in &self.classes {
            let known = index.load(Relaxed);
            if known == class || known == 0 {
                index.store(class, Relaxed);
                bump(count);
                return;
            }
        }
        bump(&self.others);
    }
}

/// A class index may be stale: its class may have been unloaded, and the index given to another.
#[derive(Clone, Copy, Debug, Default)]
pub struct TypeCounts {
    /// Class index and count; the count is zero where unused.
    pub classes: [(u32, u32); 2],
    pub others: u32,
    pub nulls: u32,
}

impl TypeCounts {
    fn add(&mut self, class: u32, count: u32) {
        let total = match self.classes.iter_mut().find(|entry| entry.0 == class || entry.1 == 0) {
            Some(entry) => {
                entry.0 = class;
                &mut entry.1
            }
            None => &mut self.others,
        };
        *total = total.saturating_add(count);
    }
}

#[derive(Clone, Copy)]
pub struct Profile(MethodRef);

impl Profile {
    /// `None` if the method was never interpreted.
    pub fn of(method: MethodRef) -> Option<Self> {
        decodings(&method).next().map(|_| Self(method))
    }

    fn at(&self, bci: Bci) -> impl Iterator<Item = &Instr> {
        decodings(&self.0).filter_map(move |code| code.working(bci))
    }

    pub fn calls(&self) -> u32 {
        self.0.calls.load(Relaxed)
    }

    /// How often backward branches were taken.
    pub fn iterations(&self) -> u32 {
        let instrs = decodings(&self.0).flat_map(|code| &code.instrs);
        let backward = instrs.filter(|i| i.op() == Op::GotoBack || is_conditional(i.op()) && i.c as i16 <= 0);
        backward.map(|i| i.counts()[0].load(Relaxed)).fold(0, u32::saturating_add)
    }

    /// How often a conditional branch or a backward `goto` was taken, and how often not.
    pub fn branch(&self, bci: Bci) -> (u32, u32) {
        let counted = self.at(bci).filter(|i| i.op() == Op::GotoBack || is_conditional(i.op()));
        counted.map(Instr::counts).fold((0, 0), |sum: (u32, u32), [taken, not_taken]| {
            (sum.0.saturating_add(taken.load(Relaxed)), sum.1.saturating_add(not_taken.load(Relaxed)))
        })
    }

    /// How often the switch at `bci` went to `target`.
    pub fn switch_count(&self, bci: Bci, target: Bci) -> u32 {
        // SAFETY: a switch points to its table, which lives as long as the code.
        let tables =
            self.at(bci).filter(|i| i.op() == Op::Switch).map(|i| unsafe { &*(i.x() as *const SwitchTable) });
        let cases = tables.flat_map(|table| &table.cases).filter(|case| case.target == target);
        cases.map(|case| case.count.load(Relaxed)).fold(0, u32::saturating_add)
    }

    /// The receivers of a call, the operands of a type test, or the arrays that `aastore` wrote to.
    pub fn types(&self, bci: Bci) -> TypeCounts {
        use Op::*;
        let mut sum = TypeCounts::default();
        for instr in self.at(bci) {
            if matches!(instr.op(), InvokeVirtual | InvokeInterface | CheckCast | InstanceOf | StoreRef) {
                // SAFETY: these operations have a site.
                let types = unsafe { &instr.site().types };
                types
                    .classes
                    .iter()
                    .for_each(|[index, count]| sum.add(index.load(Relaxed), count.load(Relaxed)));
                sum.others = sum.others.saturating_add(types.others.load(Relaxed));
                sum.nulls = sum.nulls.saturating_add(types.nulls.load(Relaxed));
            }
        }
        sum
    }

    /// Whether an exception was thrown at `bci`, or passed through a call there.
    pub fn has_thrown(&self, bci: Bci) -> bool {
        self.at(bci).any(|instr| instr.has_thrown.load(Relaxed))
    }
}

fn is_conditional(op: Op) -> bool {
    (Op::IfEqImm as u8..=Op::IfNotNull as u8).contains(&(op as u8))
}
