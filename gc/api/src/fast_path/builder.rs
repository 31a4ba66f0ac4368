//! Writes programs without counting registers or instructions.

use super::{AtomicOp, BinaryOp, Condition, EXPECTED, Op, Order, Program, Register, SLOT, VALUE, Width};
use crate::Encoding;

/// A branch whose target is yet to be [bound](Builder::bind).
#[must_use]
#[derive(Debug)]
pub struct Label(usize);

/// A table beside the heap, with an entry of `1 << bits_shift` bits for every `1 << granule_shift` bytes.
/// The lowest bits of a byte are the entry of the lowest address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SideField {
    /// Where the entry of address zero would be.
    pub base: usize,
    /// Log2 of the bytes that an entry covers.
    pub granule_shift: u8,
    /// Log2 of the bits in an entry, up to 3.
    pub bits_shift: u8,
}

/// Where a program has found an entry of a [`SideField`], and what it read there.
#[derive(Clone, Copy, Debug)]
pub struct SideEntry {
    /// The address of the entry's byte.
    pub address: Register,
    /// All of that byte.
    pub byte: Register,
    /// The entry's lowest bit in it.
    pub position: Register,
    /// The entry's value.
    pub value: Register,
}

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

    /// Updates memory at `address` atomically, and gives what it held.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        width: Width,
        order: Order,
        address: Register,
        value: Register,
    ) -> Register {
        self.compute(|to| Op::Atomic { to, width, order, op, address, value })
    }

    /// Those of `mask`'s bits that are set in the header of `object`, which is not null.
    pub fn header_bits(&mut self, object: Register, mask: u64) -> Register {
        let header = self.load(Width::U64, object);
        self.binary_constant(BinaryOp::And, header, mask)
    }

    /// Reads the entry that covers the heap address in `covered`.
    pub fn side_entry(&mut self, field: SideField, covered: Register) -> SideEntry {
        let SideField { base, granule_shift, bits_shift } = field;
        let offset =
            self.binary_constant(BinaryOp::ShiftRight, covered, (granule_shift + 3 - bits_shift).into());
        let address = self.binary_constant(BinaryOp::Add, offset, base as u64);
        let byte = self.load(Width::U8, address);
        if bits_shift == 3 {
            return SideEntry { address, byte, position: self.constant(0), value: byte };
        }
        let index = self.realign(covered, granule_shift, bits_shift);
        let position = self.binary_constant(BinaryOp::And, index, 7);
        let shifted = self.binary(BinaryOp::ShiftRight, byte, position);
        let value = self.binary_constant(BinaryOp::And, shifted, (1 << (1 << bits_shift)) - 1);
        SideEntry { address, byte, position, value }
    }

    /// Branches to the returned label if `value` is zero.
    pub fn if_zero(&mut self, value: Register) -> Label {
        let zero = self.constant(0);
        self.branch(Condition::Equal, value, zero)
    }

    /// Branches to the returned label unless `value` is zero.
    pub fn unless_zero(&mut self, value: Register) -> Label {
        let zero = self.constant(0);
        self.branch(Condition::NotEqual, value, zero)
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

    /// The plain store of a store path or, if it `exchanges`, the plain compare-and-exchange of that path. Gives
    /// the path's result.
    pub fn write_slot(&mut self, encoding: Encoding, exchanges: bool) -> Register {
        let (width, value) = (Width::of_slot(encoding), self.encode(encoding, VALUE));
        if !exchanges {
            self.store(width, SLOT, value);
            return VALUE;
        }
        let expected = self.encode(encoding, EXPECTED);
        let found = self.compute(|to| Op::CompareExchange { to, width, address: SLOT, expected, value });
        self.decode(encoding, found)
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
