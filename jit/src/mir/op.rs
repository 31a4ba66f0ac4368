//! The operations of MIR. Each variant's comment gives its arguments in brackets, then its result.

use std::hash::{Hash, Hasher};

use super::{Boxed, ClassRef, FieldRef, Lane, MethodRef, ObjectId, Reason, Reasons, VectorOp};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of a node that produces nothing.
    Void,
    /// An `int` or anything narrower. Truth values are 0 and 1.
    I32,
    /// A `long`, or a raw word such as a class pointer or an address outside the heap.
    I64,
    F32,
    F64,
    Ref,
    /// A frame state has one only as the elements of a virtual array.
    Vector(Lane),
}

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// Whether the type takes two slots of an interpreter frame.
    pub fn is_wide(self) -> bool {
        matches!(self, Type::I64 | Type::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant: an integer (sign-extended), the bits of a float, or with type `Ref`, null. In no block.
    Const(i64),
    /// A non-null constant from [`Graph::objects`](super::Graph::objects). In no block.
    Object(ObjectId),
    /// A class pointer, as an `I64`. In no block.
    Class(ClassRef),
    /// A method pointer, as an `I64`. In no block.
    Method(MethodRef),
    /// An object that was never allocated. In no block; only frame states mention it, and they describe it.
    Virtual,
    /// A parameter of its block.
    Param,
    /// `[]` the address of the running `Thread`.
    Thread,

    /// `[x]`
    Unary(UnaryOp),
    /// `[x, y]`
    Binary(BinaryOp),
    /// `[x, y, z]` x * y + z, rounded once.
    FusedMultiplyAdd,
    /// `[x, y]` a truth value. References are compared only by `Equal`.
    Compare(Condition),
    /// `[truth, if_true, if_false]`
    Select,
    Vector(VectorOp),
    /// `[bytes]` an object that holds them.
    Box(Boxed),
    /// `[non-null object of the class]` its bytes.
    Unbox(Boxed),

    /// `[base]` or `[base, index]` the value in memory.
    Load(Access),
    /// `[base, value]` or `[base, index, value]`
    Store {
        access: Access,
        precedent: Precedent,
    },
    /// `[base, index?, operand]`, or `[base, index?, expected, new]` to compare and exchange; the old value.
    Atomic(AtomicOp, Access),
    /// `[]` keeps memory accesses on their side. Only `Volatile` needs an instruction on x86-64.
    Fence(Order),

    /// `[non-null array]` its length.
    ArrayLength,
    /// `[non-null object]` its class pointer.
    ClassOf,
    /// `[object]` a truth value.
    InstanceOf(TypeTest),
    /// `[class pointer, class pointer]` whether the first is the second or a subtype of it.
    IsSubtype,

    /// `[]` a zeroed instance. The class needs no initialisation.
    New(ClassRef),
    /// `[array class pointer, length]` a zeroed array. The length is not negative, but may be too large.
    NewArray(MemoryKind),
    /// `[non-null object]` never throws.
    MonitorEnter,
    /// `[object that this code locked]` never throws.
    MonitorExit,
    /// `[arguments]` the result.
    Call(Callee),
    /// `[arguments]` the result.
    CallLeaf(&'static Leaf),
    /// `[]` the exception. The first node of the handler of a [`Terminator::Catch`](super::Terminator).
    CaughtException,

    /// `[truth]` deoptimises to the node's state unless the argument is `expect`. Guards often share a
    /// state, and should then share the code that writes it out.
    Guard {
        expect: bool,
        reason: Reason,
    },
    /// `[]` deoptimises to the node's state, for [`Reason::Invalidated`], if this code has been invalidated.
    CheckAssumptions,
    /// `[]` a safepoint poll. If it has a state, its slow path ends with a `CheckAssumptions`.
    Poll,
    /// `[reference]` a use that emits no code.
    KeepAlive,
    /// `[]` holds the state before a loop, for guards that are hoisted out of it. The optimiser removes it.
    /// It lists the sorts of guard that have failed here before.
    LoopEntry {
        failed: Reasons,
    },
}

impl Op {
    /// Whether the node is in no block.
    pub fn is_floating(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_) | Op::Class(_) | Op::Method(_) | Op::Virtual)
    }

    /// The access of a load or a store.
    pub fn access(self) -> Option<Access> {
        if let Op::Load(access) | Op::Store { access, .. } = self { Some(access) } else { None }
    }

    /// Whether the result depends on the arguments alone, and nothing else happens.
    pub fn is_pure(self) -> bool {
        match self {
            Op::Thread | Op::Unary(_) | Op::Binary(_) | Op::FusedMultiplyAdd | Op::Compare(_) => true,
            Op::Vector(_) | Op::Unbox(_) => true,
            Op::Select | Op::ArrayLength | Op::ClassOf | Op::InstanceOf(_) | Op::IsSubtype => true,
            Op::Load(access) => access.alias == Alias::Immutable,
            Op::CallLeaf(leaf) => leaf.effect == LeafEffect::Pure,
            _ => false,
        }
    }

    /// Whether the node can be dropped if its result is unused.
    pub fn is_removable(self) -> bool {
        match self {
            Op::Load(access) => access.order == Order::Plain,
            Op::CallLeaf(leaf) => leaf.effect != LeafEffect::Writes,
            Op::Param | Op::CaughtException => true,
            _ => self.is_pure() || self.is_floating(),
        }
    }

    /// Whether objects may move, and the stack be walked, while the node runs. Such a node has a site.
    pub fn may_safepoint(self) -> bool {
        self.may_throw() || matches!(self, Op::Call(_) | Op::MonitorEnter | Op::Poll)
    }

    pub fn may_throw(self) -> bool {
        match self {
            Op::Call(callee) => !matches!(callee, Callee::Runtime(Runtime::NewException(_))),
            Op::New(_) | Op::NewArray(_) | Op::Box(_) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    /// Rounds to the nearest integer, ties to even.
    Rint,
    /// The three counts have their argument's type.
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    /// Sign-extends the low 8 bits of an `I32`.
    ToByte,
    /// Sign-extends the low 16 bits of an `I32`.
    ToShort,
    /// Java's cast to the node's type: floats saturate and NaN becomes 0.
    Convert,
    /// The same bits in the node's type: between `I32` and `F32`, `I64` and `F64`, or any two vectors.
    Reinterpret,
}

/// Java's meaning throughout. Both arguments have the node's type, except that a shift's or rotation's
/// count is an `I32`, taken modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// An integer divisor is not zero, but `MIN / -1` can happen unless the divisor's range excludes it.
    Div,
    /// For integers only; otherwise as `Div`.
    Rem,
    UnsignedDiv,
    UnsignedRem,
    MulHigh,
    UnsignedMulHigh,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    UnsignedShr,
    RotateLeft,
    Min,
    Max,
}

impl BinaryOp {
    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHigh | UnsignedMulHigh | And | Or | Xor | Min | Max)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UnsignedShr | BinaryOp::RotateLeft)
    }

    pub fn is_division(self) -> bool {
        matches!(self, BinaryOp::Div | BinaryOp::Rem | BinaryOp::UnsignedDiv | BinaryOp::UnsignedRem)
    }
}

/// Each is false if an argument is NaN. Other relations swap the arguments or the branch's targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Equal,
    Less,
    /// For floats and vectors only.
    LessOrEqual,
    /// Unsigned less-than.
    Below,
}

/// How a value is held in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    /// A heap slot in the collector's encoding. Every access needs its barrier.
    Ref,
    /// A plain 64-bit address outside the heap, as in an interpreter frame. No barrier.
    PlainRef,
    /// A strong global slot, such as a class's mirror. It is only loaded, through the collector's barrier.
    GlobalRef,
    Vector(Lane),
}

impl MemoryKind {
    /// The logarithm of its size as an array's element, given that of a heap slot.
    pub fn shift(self, slot_shift: u8) -> u8 {
        match self {
            Self::I8 | Self::U8 => 0,
            Self::I16 | Self::U16 => 1,
            Self::I32 | Self::F32 => 2,
            Self::I64 | Self::F64 | Self::PlainRef | Self::GlobalRef => 3,
            Self::Ref => slot_shift,
            Self::Vector(_) => unreachable!("no array holds vectors"),
        }
    }

    pub fn value_type(self) -> Type {
        match self {
            Self::I8 | Self::U8 | Self::I16 | Self::U16 | Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::Ref | Self::PlainRef | Self::GlobalRef => Type::Ref,
            Self::Vector(lane) => Type::Vector(lane),
        }
    }
}

/// A memory access, at `base + offset + (index << shift)`. The base is a `Ref` or an `I64` address; a `Ref` is not
/// null, except in a primitive access to `Alias::Any`. The index is an `I64`, or an `I32` that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub kind: MemoryKind,
    pub alias: Alias,
    pub order: Order,
    /// It reads the `referent` of a `java.lang.ref.Reference` for `get`: a weak load that keeps it alive.
    pub is_weak: bool,
    pub offset: i32,
    pub shift: u8,
}

impl Access {
    /// A plain access with an unscaled index.
    pub const fn new(kind: MemoryKind, alias: Alias, offset: i32) -> Self {
        Access { kind, alias, order: Order::Plain, is_weak: false, offset, shift: 0 }
    }
}

/// Accesses of different classes never touch the same memory, but for the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alias {
    Field(FieldRef),
    /// A final field that only its constructor writes, so that no call changes it.
    TrustedField(FieldRef),
    /// The elements of arrays of one kind (`I8` for booleans too).
    Element(MemoryKind),
    /// Never written while the code can read it: class metadata, for one.
    Immutable,
    /// A word that the VM may change at any safepoint, or that another thread changes and then waits for one.
    UntilSafepoint,
    /// Reached through `Unsafe`, or written by the VM. A load of it is neither reused nor hoisted.
    Any,
    /// As `Any`, at an address outside the heap. The only Java variables there are primitive statics.
    OffHeap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Plain,
    Acquire,
    Release,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    CompareExchange,
    Swap,
    Add,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeTest {
    pub class: ClassRef,
    /// Subtypes fail, so the class index in the header decides.
    pub exact: bool,
    pub null: OnNull,
}

/// What a type test makes of null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnNull {
    Impossible,
    Fails,
    Passes,
}

/// What a call runs. A receiver is not null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// This very method, through its entry word. It needs no class initialisation.
    Direct(MethodRef),
    /// What the receiver's vtable selects for this resolved method of a class.
    Virtual(MethodRef),
    /// What the receiver's class selects for this resolved method of an interface. Throws if the receiver
    /// does not implement the interface, or if selection fails.
    Interface(MethodRef),
    /// The method whose pointer is the first argument; the rest are its own.
    Indirect,
    /// The C function whose address is the first argument. It leaves its results in the thread, as
    /// [`c_call`](molt_vm::engine::code::c_call) says.
    C {
        stack_words: u8,
        is_safe: bool,
    },
    Runtime(Runtime),
}

/// A service of the VM that may safepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    /// Returns the exception for a fault at the node's site, or the error that prevented making it.
    NewException(Fault),
    /// `[class pointer]` initialises the class, or returns at once if this thread is doing so.
    Initialize,
    /// `[array class pointer, int[] of lengths]` as `multianewarray`, which may find a length negative.
    NewMultiArray,
    /// `[object]` as `Object.<init>` does for a class whose instances are listed, as for finalization.
    RegisterFinalizer,
}

/// An exception that a bytecode raises by itself, with the arguments that its message needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// `[]`
    NullPointer,
    /// `[index, length]`
    IndexOutOfBounds,
    /// `[]`
    DivisionByZero,
    /// `[object, class pointer]`
    ClassCast,
    /// `[value]`
    ArrayStore,
    /// `[length]`
    NegativeArraySize,
}

/// An `extern "C"` Rust function that neither safepoints nor throws. Its signature is that of the node:
/// floats go in float registers, and references are plain addresses.
#[derive(Debug)]
pub struct Leaf {
    pub name: &'static str,
    pub address: fn() -> usize,
    pub effect: LeafEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeafEffect {
    Pure,
    Reads,
    /// May write the elements of any array, but no field.
    Writes,
}

impl PartialEq for Leaf {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Leaf {}

impl Hash for Leaf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// What the thread has done since its last safepoint that may spare a store of a reference its barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precedent {
    Unknown,
    /// It allocated the base, and this slot still holds its first null.
    Allocation,
    SameSlot,
    /// It stored into another slot of the base.
    SameHolder,
}
