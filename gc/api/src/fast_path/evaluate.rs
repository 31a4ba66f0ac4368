//! The reference meaning of a program. Tests use it to hold a collector's fast paths to its methods.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use super::{AtomicOp, BinaryOp, Condition, Op, Program, Register, Width};
use crate::{Collector, Mutator};

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It did the access, with this result.
    Returned(u64),
    /// The collector must do the access.
    Slow,
}

/// Evaluates `$body` with `$cell` as the atomic of the given width at `$address`.
macro_rules! with_cell {
    ($width:expr, $address:expr, |$cell:ident| $body:expr) => {
        with_cell!($width, $address, $cell, $body, U8 AtomicU8, U16 AtomicU16, U32 AtomicU32, U64 AtomicU64)
    };
    ($width:expr, $address:expr, $cell:ident, $body:expr, $($variant:ident $atomic:ident),*) => {
        match $width {
            $(Width::$variant => {
                // SAFETY: the caller of `evaluate` vouches for the addresses that the program computes.
                let $cell = unsafe { $atomic::from_ptr($address as *mut _) };
                $body
            })*
        }
    };
}

impl Program {
    /// Runs the program.
    ///
    /// # Safety
    /// The program is a valid fast path of `collector`, and `inputs` meet the contract of the method
    /// that it stands for.
    pub unsafe fn evaluate(&self, collector: &dyn Collector, mutator: &Mutator, inputs: &[u64]) -> Outcome {
        let mut registers = [0; Register::COUNT];
        registers[..inputs.len()].copy_from_slice(inputs);
        let mut next = 0;
        loop {
            let op = self.0[next];
            next += 1;
            let get = |register: Register| registers[usize::from(register.0)];
            let mut result = 0;
            match op {
                Op::Constant { value, .. } => result = value,
                Op::ReadWord { word, .. } => result = mutator.word(word) as u64,
                Op::WriteWord { word, value } => mutator.set_word(word, get(value) as usize),
                Op::Load { width, address, .. } => {
                    result = with_cell!(width, get(address), |cell| cell.load(Acquire) as _)
                }
                Op::Store { width, address, value } => {
                    with_cell!(width, get(address), |cell| cell.store(get(value) as _, Release));
                }
                Op::CompareExchange { width, address, expected, value, .. }
                | Op::OrderedExchange { width, address, expected, value, .. } => {
                    result = with_cell!(width, get(address), |cell| {
                        let exchanged =
                            cell.compare_exchange(get(expected) as _, get(value) as _, SeqCst, SeqCst);
                        exchanged.unwrap_or_else(|found| found) as _
                    });
                }
                // The strongest order is one way to give any.
                Op::OrderedLoad { width, address, .. } => {
                    result = with_cell!(width, get(address), |cell| cell.load(SeqCst) as _)
                }
                Op::OrderedStore { width, address, value, .. } => {
                    with_cell!(width, get(address), |cell| cell.store(get(value) as _, SeqCst));
                }
                Op::Atomic { width, op, address, value, .. } => {
                    result = with_cell!(width, get(address), |cell| {
                        cell.update(SeqCst, SeqCst, |old| op.apply(old as _, get(value)) as _) as _
                    });
                }
                Op::Fence => fence(SeqCst),
                Op::Binary { op, left, right, .. } => result = op.apply(get(left), get(right)),
                Op::Branch { condition, left, right, target } => {
                    if condition.holds(get(left), get(right)) {
                        next = target.into();
                    }
                }
                Op::Call { routine, first, second, .. } => {
                    // SAFETY: the collector's own program makes this call.
                    result = unsafe { collector.barrier_call(mutator, routine, get(first), get(second)) };
                }
                Op::Return { value } => return Outcome::Returned(get(value)),
                Op::Slow => return Outcome::Slow,
            }
            if let Some(to) = op.output() {
                registers[usize::from(to.0)] = result;
            }
        }
    }
}

impl AtomicOp {
    fn apply(self, old: u64, operand: u64) -> u64 {
        match self {
            Self::Swap => operand,
            Self::Add => old.wrapping_add(operand),
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
        }
    }
}

impl BinaryOp {
    fn apply(self, left: u64, right: u64) -> u64 {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => left.wrapping_shr(right as u32),
        }
    }
}

impl Condition {
    fn holds(self, left: u64, right: u64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Above => left > right,
            Self::AtMost => left <= right,
        }
    }
}
