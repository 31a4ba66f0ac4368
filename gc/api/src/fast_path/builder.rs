//! Writes programs without counting registers or instructions.

use super::{BinaryOp, Condition, EXPECTED, Op, Program, Register, Width};
use crate::Encoding;

/// A branch whose target is yet to be [bound](Builder::bind).
#[must_use]
#[derive(Debug)]
pub struct Label(usize);

/// Appends instructions. Each method that computes something returns a new register.
#[derive(Debug, Default)]
pub struct Builder {
    ops: Vec<Op>,
    temporaries: u8,
}

impl Builder {
    /// Appends an instruction that has no result.
    pub fn emit(&mut self, op: Op) {
        self.ops.push(op);
    }

    /// Appends the instruction that `op` makes for a new register.
    pub fn compute(&mut self, op: impl FnOnce(Register) -> Op) -> Register {
        self.temporaries = self.temporaries.saturating_add(1);
        let to = Register(EXPECTED.0.saturating_add(self.temporaries));
        self.emit(op(to));
        to
    }

    /// A constant.
    pub fn constant(&mut self, value: u64) -> Register {
        self.compute(|to| Op::Constant { to, value })
    }

    /// The value of a thread word.
    pub fn word(&mut self, word: u8) -> Register {
        self.compute(|to| Op::ReadWord { to, word })
    }

    /// The value in memory at `address`.
    pub fn load(&mut self, width: Width, address: Register) -> Register {
        self.compute(|to| Op::Load { to, width, address })
    }

    /// Writes memory at `address`.
    pub fn store(&mut self, width: Width, address: Register, value: Register) {
        self.emit(Op::Store { width, address, value });
    }

    /// `left op right`.
    pub fn binary(&mut self, op: BinaryOp, left: Register, right: Register) -> Register {
        self.compute(|to| Op::Binary { to, op, left, right })
    }

    /// `left op right`, for a constant `right`.
    pub fn binary_constant(&mut self, op: BinaryOp, left: Register, right: u64) -> Register {
        let right = self.constant(right);
        self.binary(op, left, right)
    }

    /// The bits of an uncoloured heap slot that refers to `object`.
    pub fn encode(&mut self, encoding: Encoding, object: Register) -> Register {
        self.realign(object, encoding.address_shift, encoding.colour_bits)
    }

    /// The address in a heap slot's bits.
    pub fn decode(&mut self, encoding: Encoding, bits: Register) -> Register {
        self.realign(bits, encoding.colour_bits, encoding.address_shift)
    }

    fn realign(&mut self, value: Register, right: u8, left: u8) -> Register {
        let shifts = [(BinaryOp::ShiftRight, right), (BinaryOp::ShiftLeft, left)];
        let needed = shifts.into_iter().filter(|&(_, count)| count != 0);
        needed.fold(value, |value, (op, count)| self.binary_constant(op, value, count.into()))
    }

    /// Branches to the returned label if the condition holds.
    pub fn branch(&mut self, condition: Condition, left: Register, right: Register) -> Label {
        self.emit(Op::Branch { condition, left, right, target: 0 });
        Label(self.ops.len() - 1)
    }

    /// Makes the next instruction the target of `label`.
    pub fn bind(&mut self, label: Label) {
        let here = self.ops.len() as u16;
        if let Op::Branch { target, .. } = &mut self.ops[label.0] {
            *target = here;
        }
    }

    /// Returns `value`, and ends the program with a slow call at which `slow` labels arrive.
    pub fn finish(mut self, value: Register, slow: impl IntoIterator<Item = Label>) -> Program {
        self.emit(Op::Return { value });
        if slow.into_iter().map(|label| self.bind(label)).count() > 0 {
            self.emit(Op::Slow);
        }
        Program(self.ops)
    }
}
