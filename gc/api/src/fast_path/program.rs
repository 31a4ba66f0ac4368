//! The instructions of a fast path, and the rules that a program must keep.

use std::fmt;

use crate::{Encoding, Mutator};

/// One of a program's 64-bit registers.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

impl Register {
    /// How many registers a program may use.
    pub const COUNT: usize = 64;
}

/// The size of a memory access. Loads extend with zeros, and stores truncate.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Width {
    U8 = 1,
    U16 = 2,
    U32 = 4,
    U64 = 8,
}

impl Width {
    /// The width of a heap slot.
    pub const fn of_slot(encoding: Encoding) -> Self {
        if encoding.is_narrow() { Self::U32 } else { Self::U64 }
    }
}

/// Wrapping, unsigned arithmetic. Shift counts are taken modulo 64.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum BinaryOp {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

/// An unsigned comparison of a left operand with a right one.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Condition {
    Equal,
    NotEqual,
    Above,
    AtMost,
}

/// What an atomic update does with the value in memory and its operand.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum AtomicOp {
    Swap,
    Add,
    And,
    Or,
    Xor,
}

/// How an access is ordered with the thread's others, as in C and Rust.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// It is indivisible, and orders nothing.
    Relaxed,
    /// Its read acquires, and its write releases.
    AcquireRelease,
    /// It also takes its place in one order of all such accesses.
    Sequential,
}

/// One instruction. `to` receives the result.
#[repr(C, u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Op {
    /// `to = value`.
    Constant { to: Register, value: u64 },
    /// Reads a thread word. Words can change at a safepoint or a call.
    ReadWord { to: Register, word: u8 },
    /// Writes a thread word.
    WriteWord { word: u8, value: Register },
    /// `to = *address`. It acquires, but compiled code may reuse an earlier load, as for a Java field.
    Load { to: Register, width: Width, address: Register },
    /// `*address = value`. It releases.
    Store { width: Width, address: Register, value: Register },
    /// Atomically stores `value` if memory holds `expected`; `to` is what it held. It is sequential.
    CompareExchange { to: Register, width: Width, address: Register, expected: Register, value: Register },
    /// Orders earlier stores before later loads.
    Fence,
    /// `to = left op right`.
    Binary { to: Register, op: BinaryOp, left: Register, right: Register },
    /// Jumps forward to the instruction numbered `target` if the condition holds. Paths that end in
    /// `Slow` or pass through `Call` are taken to be rare.
    Branch { condition: Condition, left: Register, right: Register, target: u16 },
    /// Calls [`Collector::barrier_call`](crate::Collector::barrier_call), which never reaches a safepoint.
    Call { to: Register, routine: u8, first: Register, second: Register },
    /// Ends the program with a result.
    Return { value: Register },
    /// Ends the program by having the collector do the whole access, from the original inputs.
    Slow,
    /// As `Load`, in this order, and always from memory.
    OrderedLoad { to: Register, width: Width, order: Order, address: Register },
    /// As `Store`, in this order.
    OrderedStore { width: Width, order: Order, address: Register, value: Register },
    /// As `CompareExchange`, in this order.
    OrderedExchange {
        to: Register,
        width: Width,
        order: Order,
        address: Register,
        expected: Register,
        value: Register,
    },
    /// Atomically `*address = *address op value`; `to` is what it held.
    Atomic { to: Register, width: Width, order: Order, op: AtomicOp, address: Register, value: Register },
}

impl Op {
    /// The register that the instruction writes.
    pub const fn output(self) -> Option<Register> {
        match self {
            Self::Constant { to, .. }
            | Self::ReadWord { to, .. }
            | Self::Load { to, .. }
            | Self::CompareExchange { to, .. }
            | Self::Binary { to, .. }
            | Self::OrderedLoad { to, .. }
            | Self::OrderedExchange { to, .. }
            | Self::Atomic { to, .. }
            | Self::Call { to, .. } => Some(to),
            _ => None,
        }
    }

    /// Whether an instruction that C wrote names a known operation, width, order, operator and condition.
    ///
    /// # Safety
    /// `op` points to the bytes of an instruction.
    pub(crate) unsafe fn has_valid_tags(op: *const Self) -> bool {
        // SAFETY: the tag comes first, and the variants that are asked about have that many fields.
        let (tag, field) =
            unsafe { (*op.cast::<u8>(), |index: usize| *op.cast::<u8>().add(align_of::<Self>() + index)) };
        let is = |known: Self| tag == known.tag();
        let is_width = |width: u8| width.is_power_of_two() && width <= Width::U64 as u8;
        let (any, width, order) = (Register(0), Width::U8, Order::Relaxed);
        let is_ordered = |at: usize| is_width(field(at)) && field(at + 1) <= Order::Sequential as u8;
        if is(Self::Load { to: any, width, address: any })
            || is(Self::CompareExchange { to: any, width, address: any, expected: any, value: any })
        {
            is_width(field(1))
        } else if is(Self::Store { width, address: any, value: any }) {
            is_width(field(0))
        } else if is(Self::Binary { to: any, op: BinaryOp::Add, left: any, right: any }) {
            field(1) <= BinaryOp::ShiftRight as u8
        } else if is(Self::Branch { condition: Condition::Equal, left: any, right: any, target: 0 }) {
            field(0) <= Condition::AtMost as u8
        } else if is(Self::OrderedLoad { to: any, width, order, address: any })
            || is(Self::OrderedExchange { to: any, width, order, address: any, expected: any, value: any })
        {
            is_ordered(1)
        } else if is(Self::OrderedStore { width, order, address: any, value: any }) {
            is_ordered(0)
        } else if is(Self::Atomic { to: any, width, order, op: AtomicOp::Add, address: any, value: any }) {
            is_ordered(1) && field(3) <= AtomicOp::Xor as u8
        } else {
            tag <= Self::Slow.tag()
        }
    }

    fn tag(self) -> u8 {
        // SAFETY: a `repr(C, u8)` enum starts with its tag.
        unsafe { *(&raw const self).cast() }
    }

    /// The registers that the instruction reads.
    pub fn inputs(self) -> Vec<Register> {
        match self {
            Self::Constant { .. } | Self::ReadWord { .. } | Self::Fence | Self::Slow => vec![],
            Self::WriteWord { value, .. } | Self::Return { value } => vec![value],
            Self::Load { address, .. } | Self::OrderedLoad { address, .. } => vec![address],
            Self::Store { address, value, .. }
            | Self::OrderedStore { address, value, .. }
            | Self::Atomic { address, value, .. } => vec![address, value],
            Self::CompareExchange { address, expected, value, .. }
            | Self::OrderedExchange { address, expected, value, .. } => vec![address, expected, value],
            Self::Binary { left, right, .. } | Self::Branch { left, right, .. } => vec![left, right],
            Self::Call { first, second, .. } => vec![first, second],
        }
    }
}

/// A fast path. In a valid one, each register is written by one instruction, which comes before
/// every use on every path: the program is already in SSA form, and needs no block parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program(pub Vec<Op>);

/// Why a program was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidProgram {
    path: &'static str,
    index: usize,
    fault: &'static str,
}

impl fmt::Display for InvalidProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the collector's {} fast path is malformed: instruction {} {}",
            self.path, self.index, self.fault
        )
    }
}

impl std::error::Error for InvalidProgram {}

impl Program {
    /// Whether both do the same up to their first `Return`, whatever follows a branch beyond it.
    pub(super) fn starts_like(&self, other: &Self) -> bool {
        self.common_path().eq(other.common_path())
    }

    fn common_path(&self) -> impl Iterator<Item = Op> {
        let first_return = self.0.iter().position(|op| matches!(op, Op::Return { .. }));
        let end = first_return.map_or(self.0.len(), |index| index + 1);
        self.0[..end].iter().map(move |&op| match op {
            Op::Branch { condition, left, right, target } => {
                Op::Branch { condition, left, right, target: target.min(end as u16) }
            }
            _ => op,
        })
    }

    /// Checks a program that takes this many inputs. `path` names it.
    ///
    /// # Errors
    /// Its first fault.
    pub fn validate(&self, path: &'static str, inputs: u32) -> Result<(), InvalidProgram> {
        let bit = |register: Register| 1u64.checked_shl(register.0.into()).unwrap_or(0);
        let mut written = 1u64.unbounded_shl(inputs).wrapping_sub(1);
        // For each instruction that can be reached, the registers that are set on every path to it.
        let mut defined = vec![None; self.0.len() + 1];
        defined[0] = Some(written);
        for (index, &op) in self.0.iter().enumerate() {
            let require =
                |holds: bool, fault| if holds { Ok(()) } else { Err(InvalidProgram { path, index, fault }) };
            require(defined[index].is_some(), "cannot be reached")?;
            let mut known = defined[index].unwrap_or(0);
            require(
                op.inputs().into_iter().all(|input| known & bit(input) != 0),
                "reads a register that is not set",
            )?;
            if let Some(to) = op.output() {
                require(bit(to) & !written != 0, "writes a register that is taken or does not exist")?;
                written |= bit(to);
                known |= bit(to);
            }
            let mut flow_to = |next: usize| defined[next] = Some(defined[next].unwrap_or(known) & known);
            match op {
                Op::Return { .. } | Op::Slow => continue,
                Op::ReadWord { word, .. } | Op::WriteWord { word, .. } => {
                    require(usize::from(word) < Mutator::WORDS, "names a thread word that does not exist")?;
                }
                Op::Branch { target, .. } => {
                    require((index + 1..self.0.len()).contains(&target.into()), "does not branch forward")?;
                    flow_to(target.into());
                }
                _ => {}
            }
            flow_to(index + 1);
        }
        match defined[self.0.len()] {
            Some(_) => Err(InvalidProgram {
                path,
                index: self.0.len(),
                fault: "is missing: a path runs off the end",
            }),
            None => Ok(()),
        }
    }
}
