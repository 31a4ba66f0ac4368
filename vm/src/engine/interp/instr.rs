//! Decoded code: the interpreter's own instruction set.

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use molt_classfile::Bci;

use super::profile::TypeProfile;
use crate::model::{Annex, Method};

/// Operands `a` and `b` are source slots and `c` is the destination, unless a comment says otherwise.
/// An `Imm` form takes its second operand from `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[rustfmt::skip]
pub(super) enum Op {
    Nop,
    /// Not linked yet: resolves the bytecode and becomes another operation.
    Resolve,
    /// Returns from the loop to Rust.
    Leave,
    Move,
    /// Also moves `b` to the slot `x`.
    MovePair,
    Const,
    /// `x` is a global slot.
    ConstRef,
    /// Rearranges the slots from `a`; `x` indexes [`SHUFFLES`].
    Shuffle,

    IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor, INeg,
    IAddImm, IMulImm, IAndImm, IShlImm, IShrImm, IUshrImm,
    LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor, LNeg, LCmp,
    FAdd, FSub, FMul, FDiv, FRem, FNeg,
    DAdd, DSub, DMul, DDiv, DRem, DNeg,
    /// `x` is the result for NaN.
    FCmp, DCmp,
    I2L, I2F, I2D, I2B, I2C, I2S, L2F, L2D, F2I, F2L, F2D, D2I, D2L, D2F,

    /// A branch goes `c` instructions on and counts in `x`. These compare with the constant `b`.
    IfEqImm, IfNeImm, IfLtImm, IfGeImm, IfGtImm, IfLeImm,
    IfEq, IfNe, IfLt, IfGe, IfGt, IfLe, IfSame, IfNotSame, IfNull, IfNotNull,
    /// `a` and `b` are the halves of the distance.
    Goto, GotoBack,
    /// `x` is a [`SwitchTable`].
    Switch,

    LoadByte, LoadChar, LoadShort, Load32, Load64, LoadRef,
    /// Array stores take their value from `c`.
    StoreByte, Store16, Store32, Store64,
    /// `x` is a [`Site`].
    StoreRef,
    ArrayLength,

    /// `x` is the field's offset.
    GetByte, GetChar, GetShort, Get32, Get64, GetRef, PutBoolean, Put8, Put16, Put32, Put64, PutRef,
    /// `x` is the field's address.
    GetStaticBoolean, GetStatic32, GetStatic64,
    /// `x` is the field. The last two serve any field, and put the value in `b`.
    GetStaticRef, GetAny, PutAny,

    /// `x` is the class to allocate.
    New, NewArray,
    /// The `b` lengths start at `a`.
    NewMultiArray,
    /// `x` is a [`Site`].
    CheckCast, InstanceOf,
    MonitorEnter, MonitorExit, Throw,

    /// A call's `b` argument slots start at `a`. `x` is the method.
    InvokeStatic, InvokeDirect,
    InvokeObjectInit,
    /// `x` is a [`Site`].
    InvokeVirtual, InvokeInterface, InvokeAdapted,
    Return, ReturnBoolean, ReturnVoid,
    /// `x` is the letter of the result's type.
    ReturnNarrow,
}

pub(super) const SHUFFLES: [molt_classfile::StackOp; 6] = {
    use molt_classfile::StackOp::*;
    [DupX1, DupX2, Dup2, Dup2X1, Dup2X2, Swap]
};

#[repr(C)]
pub(super) struct Instr {
    op: AtomicU8,
    pub has_thrown: AtomicBool,
    pub a: u16,
    pub b: u16,
    pub c: u16,
    x: AtomicU64,
}

impl Instr {
    pub const fn new(op: Op, a: u16, b: u16, c: u16, x: u64) -> Self {
        Self {
            op: AtomicU8::new(op as u8),
            has_thrown: AtomicBool::new(false),
            a,
            b,
            c,
            x: AtomicU64::new(x),
        }
    }

    #[inline(always)]
    pub fn op(&self) -> Op {
        // SAFETY: only values of `Op` are ever stored.
        unsafe { std::mem::transmute(self.op.load(Acquire)) }
    }

    #[inline(always)]
    pub fn x(&self) -> u64 {
        self.x.load(Relaxed)
    }

    /// Threads that race to do this write the same thing.
    pub fn rewrite(&self, op: Op, x: u64) {
        self.x.store(x, Relaxed);
        self.op.store(op as u8, Release);
    }

    /// A branch's counts: taken, and not taken.
    #[inline(always)]
    pub fn counts(&self) -> &[AtomicU32; 2] {
        // SAFETY: once it runs, a branch's `x` is only accessed as these two halves.
        unsafe { &*self.x.as_ptr().cast() }
    }

    /// # Safety
    /// The operation must be one whose `x` is a site.
    #[inline(always)]
    pub unsafe fn site(&self) -> &Site {
        // SAFETY: the site lives as long as the code.
        unsafe { &*(self.x() as *const Site) }
    }
}

/// What a call or a type test was linked to, and the classes it has met.
#[derive(Default)]
pub(super) struct Site {
    /// The method or the class.
    pub target: AtomicUsize,
    /// The vtable index, the interface or the appendix.
    pub detail: AtomicUsize,
    pub types: TypeProfile,
}

pub(super) struct Case {
    pub target: Bci,
    pub distance: i32,
    pub count: AtomicU32,
}

pub(super) struct SwitchTable {
    /// The first key, if they are consecutive; otherwise `keys` lists them.
    pub low: Option<i32>,
    pub keys: Box<[i32]>,
    /// One for each key, then the default.
    pub cases: Box<[Case]>,
}

impl SwitchTable {
    #[inline]
    pub fn select(&self, key: i32) -> &Case {
        let default = self.cases.len() - 1;
        let index = match self.low {
            Some(low) => (key.wrapping_sub(low) as u32 as usize).min(default),
            None => self.keys.binary_search(&key).unwrap_or(default),
        };
        &self.cases[index]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The first bytecode that the instruction stands for. The frame is in the state before that one.
    pub state: Bci,
    /// The bytecode that does the work, and may throw.
    pub bci: Bci,
}

pub(super) struct Decoded {
    pub instrs: Box<[Instr]>,
    pub positions: Box<[Position]>,
    pub max_locals: u16,
    /// Locals, header and operand stack.
    pub frame_slots: u16,
    /// What the instructions point to.
    pub _sites: Box<[Site]>,
    pub _switches: Box<[SwitchTable]>,
}

impl Decoded {
    pub fn index_of(&self, pc: *const Instr) -> Option<usize> {
        let index = (pc as usize).wrapping_sub(self.instrs.as_ptr() as usize) / size_of::<Instr>();
        (index < self.instrs.len()).then_some(index)
    }

    /// Where to continue at a jump target or, in exact code, at any bytecode.
    pub fn entry(&self, bci: Bci) -> &Instr {
        &self.instrs[self.positions.partition_point(|position| position.state < bci)]
    }

    /// The instruction that does the work of the bytecode at `bci`.
    pub fn working(&self, bci: Bci) -> Option<&Instr> {
        let index = self.positions.partition_point(|position| position.bci <= bci).checked_sub(1)?;
        (self.positions[index].bci == bci).then(|| &self.instrs[index])
    }
}

/// The decoding that a method runs in.
pub(super) struct Fused(pub Decoded);
/// One instruction for each bytecode, so that a deoptimised frame can continue anywhere.
pub(super) struct Exact(pub Decoded);

// SAFETY: the engine's three annexes have a place each.
unsafe impl Annex for Fused {
    const PLACE: usize = 0;
}

// SAFETY: as above.
unsafe impl Annex for Exact {
    const PLACE: usize = 1;
}

#[inline(always)]
pub(super) fn fused(method: &Method) -> Option<&Decoded> {
    method.annex().map(|Fused(code)| code)
}

pub(super) fn exact(method: &Method) -> Option<&Decoded> {
    method.annex().map(|Exact(code)| code)
}

#[inline]
pub(super) fn decodings(method: &Method) -> impl Iterator<Item = &Decoded> {
    fused(method).into_iter().chain(exact(method))
}
