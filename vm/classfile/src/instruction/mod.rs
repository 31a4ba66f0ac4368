//! Bytecode in a normal form. The 202 opcodes fold into a few dozen instructions: short and wide forms
//! disappear, types become operands, and branch targets are absolute.

mod decode;

pub use decode::DecodeError;

use crate::Kind;
use crate::reader::u32_at;

/// The opcodes that matter beyond decoding.
pub(crate) mod opcode {
    pub const ACONST_NULL: u8 = 1;
    pub const LDC2_W: u8 = 20;
    pub const GOTO: u8 = 167;
    pub const TABLESWITCH: u8 = 170;
    pub const GOTO_W: u8 = 200;
}

/// A bytecode index: the offset of an instruction in its method.
pub type Bci = u32;

/// A decoded instruction. An unnamed `u16` is a local for loads and stores, and otherwise a pool index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    NullConst,
    IntConst(i32),
    LongConst(i64),
    FloatConst(f32),
    DoubleConst(f64),
    /// `ldc`, `ldc_w` and `ldc2_w`.
    LoadConstant(u16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment {
        local: u16,
        by: i32,
    },
    /// `Kind::Byte` serves boolean arrays too.
    ArrayLoad(Kind),
    ArrayStore(Kind),
    Stack(StackOp),
    /// A binary operation. The right operand of a shift is an int.
    Arithmetic(ArithmeticOp, Kind),
    Negate(Kind),
    Convert {
        from: Kind,
        to: Kind,
    },
    /// Pushes -1, 0 or 1; `unordered` is the result if either operand is NaN.
    Compare {
        kind: Kind,
        unordered: i8,
    },
    If {
        cond: Condition,
        operands: Comparands,
        target: Bci,
    },
    Goto(Bci),
    /// Only the verifier meets `Jsr` and `Ret`: `ClassFile::code` has subroutines inlined.
    Jsr(Bci),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Kind),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    NewPrimitiveArray(Kind),
    /// The index is that of the element class.
    NewReferenceArray(u16),
    /// `class` is the array class itself.
    NewMultiArray {
        class: u16,
        dimensions: u8,
    },
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArithmeticOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

/// What a conditional branch compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparands {
    IntAndZero,
    Ints,
    ReferenceAndNull,
    References,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

/// A rearrangement of the top stack slots, whatever they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

/// A `tableswitch` or `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch<'a> {
    pub default: Bci,
    /// The first key of a `tableswitch`, whose keys are consecutive.
    pub low: Option<i32>,
    origin: Bci,
    table: &'a [u8],
}

impl ArithmeticOp {
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr)
    }
}

impl Comparands {
    /// The kind of the values popped, and how many there are.
    pub fn popped(self) -> (Kind, u16) {
        match self {
            Self::IntAndZero => (Kind::Int, 1),
            Self::Ints => (Kind::Int, 2),
            Self::ReferenceAndNull => (Kind::Reference, 1),
            Self::References => (Kind::Reference, 2),
        }
    }
}

impl InvokeKind {
    pub fn has_receiver(self) -> bool {
        !matches!(self, Self::Static | Self::Dynamic)
    }
}

impl StackOp {
    /// How many slots are taken, and which of them (0 is the deepest) are put back.
    #[inline]
    pub fn shape(self) -> (usize, &'static [usize]) {
        match self {
            Self::Pop => (1, &[]),
            Self::Pop2 => (2, &[]),
            Self::Dup => (1, &[0, 0]),
            Self::DupX1 => (2, &[1, 0, 1]),
            Self::DupX2 => (3, &[2, 0, 1, 2]),
            Self::Dup2 => (2, &[0, 1, 0, 1]),
            Self::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            Self::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            Self::Swap => (2, &[1, 0]),
        }
    }

    /// Rearranges a model of the stack that has one element for each slot.
    pub fn apply<T: Clone>(self, stack: &mut Vec<T>) {
        let (taken, results) = self.shape();
        let base = stack.len() - taken;
        for &slot in results {
            stack.push(stack[base + slot].clone());
        }
        stack.drain(base..base + taken);
    }
}

impl<'a> Switch<'a> {
    /// Each key with its target. In verified code the keys ascend.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, Bci)> + Clone + use<'a> {
        let row_size = if self.low.is_some() { 4 } else { 8 };
        self.table.chunks_exact(row_size).enumerate().map(move |(position, row)| {
            let key = self.low.map_or(u32_at(row, 0) as i32, |low| low + position as i32);
            (key, self.origin.wrapping_add(u32_at(row, row_size - 4)))
        })
    }
}

impl Instruction<'_> {
    /// Whether execution can go straight on to the next instruction.
    #[inline]
    pub fn falls_through(&self) -> bool {
        !matches!(
            self,
            Self::Goto(_) | Self::Jsr(_) | Self::Ret(_) | Self::Switch(_) | Self::Return(_) | Self::Throw
        )
    }

    /// Everywhere the instruction can branch to, perhaps with repeats.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = Bci> {
        let (first, switch) = match *self {
            Self::If { target, .. } | Self::Goto(target) | Self::Jsr(target) => (Some(target), None),
            Self::Switch(switch) => (Some(switch.default), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(Switch::cases).map(|(_, target)| target))
    }
}

/// Each instruction of some bytecode with its index, up to the end or to the first that is ill formed.
#[derive(Clone)]
pub struct Instructions<'a> {
    bytecode: &'a [u8],
    next: Bci,
}

impl<'a> Instructions<'a> {
    pub fn new(bytecode: &'a [u8]) -> Self {
        Instructions { bytecode, next: 0 }
    }

    /// The index that follows the instruction last returned.
    pub fn next_bci(&self) -> Bci {
        self.next
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = (Bci, Instruction<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (instruction, next) = Instruction::decode(self.bytecode, self.next).ok()?;
        Some((std::mem::replace(&mut self.next, next), instruction))
    }
}
