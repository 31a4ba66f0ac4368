//! The loop's place in the newest frame, and typed access to its instruction's operands.
//!
//! The accessors check nothing in a release build. They rest on three invariants:
//!
//! 1. Decoding keeps each slot operand inside its frame and each branch inside its code, and no code runs
//!    off its end. Debug builds assert this.
//! 2. Verification gives each slot the type that its instruction reads, and the frame's map lets the
//!    collector keep every reference in a slot current.
//! 3. Quickening fills `x` as [`Op`](crate::engine::interp::instr::Op) describes before it publishes the operation, and what
//!    `x` points to lives as long as the code, which a frame keeps loaded.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::Object;

use crate::engine::interp::Role;
use crate::engine::interp::frame::{HEADER_SLOTS, top_frame};
use crate::engine::interp::instr::{Decoded, Instr, Site, SwitchTable};
use crate::heap::{Obj, Root, Unchecked};
use crate::model::{ClassRef, FieldRef, Global, MethodRef};
use crate::thread::Thread;

/// A value as it lies in a slot. One that is narrower than an `int` is widened to that.
pub(super) trait Slot: Copy {
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! slots {
    ($($($type:ty),*: $from:expr, $to:expr;)*) => {$($(
        impl Slot for $type {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self { $from(bits) }
            #[inline(always)]
            fn bits(self) -> u64 { $to(self) }
        }
    )*)*};
}

slots! {
    i8, u8, i16, u16, i32: |bits| bits as Self, |value: Self| u64::from(value as u32);
    i64, usize: |bits| bits as Self, |value| value as u64;
    u32: |bits| bits as Self, u64::from;
    u64: u64::from, u64::from;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: f64::from_bits, f64::to_bits;
}

pub(super) struct Cursor<'c> {
    pc: *const Instr,
    locals: *mut u64,
    /// The bounds to assert, in a debug build.
    checked: Option<&'c Decoded>,
}

impl<'c> Cursor<'c> {
    /// # Safety
    /// The newest frame of `t` must be a bytecode or an entry frame, in the state that its saved `pc` expects.
    /// The cursor is for that thread, and only while that frame is the newest. Its holder must use the
    /// operands of each instruction, and move on from it, only as its operation describes.
    #[inline(always)]
    pub unsafe fn at_top(t: &Thread) -> Self {
        // SAFETY: there is a frame.
        let frame = unsafe { top_frame(t) };
        let is_checked = cfg!(debug_assertions) && frame.role() == Role::Bytecode;
        Cursor { pc: frame.pc, locals: frame.locals, checked: is_checked.then(|| frame.code().0) }
    }

    /// Must come before anything that may reach a safepoint or throw.
    #[inline(always)]
    pub fn save(&self, t: &Thread) {
        // SAFETY: the cursor's frame is the newest.
        unsafe { top_frame(t).pc = self.pc }
    }

    #[inline(always)]
    pub fn instr(&self) -> &'c Instr {
        debug_assert!(self.checked.is_none_or(|code| code.index_of(self.pc).is_some()), "pc left its code");
        // SAFETY: invariant 1.
        unsafe { &*self.pc }
    }

    #[inline(always)]
    pub fn jump(&mut self, distance: isize) {
        self.pc = self.pc.wrapping_offset(distance);
    }

    /// Where a run of slots starts. An empty run may start at the frame's end.
    #[inline(always)]
    pub fn slots_from(&self, first: u16) -> *mut u64 {
        self.locals.wrapping_add(first.into())
    }

    #[inline(always)]
    fn slot(&self, index: u16) -> *mut u64 {
        let holds = |code: &Decoded| {
            index < code.max_locals || (code.max_locals + HEADER_SLOTS..code.frame_slots).contains(&index)
        };
        debug_assert!(self.checked.is_none_or(holds), "slot {index} is neither a local nor on the stack");
        self.slots_from(index)
    }

    #[inline(always)]
    pub fn get<T: Slot>(&self, slot: u16) -> T {
        // SAFETY: invariant 1.
        T::from_bits(unsafe { *self.slot(slot) })
    }

    #[inline(always)]
    pub fn object<'t>(&self, t: &'t Thread, slot: u16) -> Option<Obj<'t>> {
        // SAFETY: invariant 2, and the borrow of `t` ends before the next safepoint.
        unsafe { Obj::adopt(t, *self.slot(slot).cast::<Object>()) }
    }

    #[inline(always)]
    pub fn set(&self, slot: u16, value: impl Slot) {
        // SAFETY: invariant 1.
        unsafe { *self.slot(slot) = value.bits() }
    }

    /// Ends the instruction with its result.
    #[inline(always)]
    pub fn finish(&mut self, value: impl Slot) {
        self.set(self.instr().c, value);
        self.jump(1);
    }

    #[inline(always)]
    pub fn unary<A: Slot, R: Slot>(&mut self, operation: impl FnOnce(A) -> R) {
        self.finish(operation(self.get(self.instr().a)));
    }

    #[inline(always)]
    pub fn binary<A: Slot, B: Slot, R: Slot>(&mut self, operation: impl FnOnce(A, B) -> R) {
        self.finish(operation(self.get(self.instr().a), self.get(self.instr().b)));
    }

    #[inline(always)]
    pub fn immediate<A: Slot, B: Slot>(&mut self, operation: impl FnOnce(A, B) -> A) {
        self.finish(operation(self.get(self.instr().a), B::from_bits(self.instr().x())));
    }

    /// A value that `x` points to.
    #[inline(always)]
    pub fn load_static<T: Slot>(&self) -> T {
        // SAFETY: invariant 3.
        unsafe { (self.instr().x() as *const T).read_volatile() }
    }

    #[inline(always)]
    pub fn load_static_reference<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        let field = self.field();
        // SAFETY: invariant 3, and a class that has a static reference has an object to hold it.
        unsafe { field.class.statics.get(t).unwrap_unchecked().get_ref(Unchecked::at(field.offset())) }
    }

    /// The length of an array operand.
    #[inline(always)]
    pub fn length_of(&self, array: Obj<'_>) -> usize {
        debug_assert!(array.class().is_array());
        // SAFETY: invariant 2.
        unsafe { array.raw().array_length() as usize }
    }
}

/// Defines an accessor for each meaning of `x`.
macro_rules! linked_operands {
    ($($name:ident: $type:ty = |$instr:ident| $read:expr;)*) => {
        impl<'c> Cursor<'c> {$(
            #[inline(always)]
            pub fn $name(&self) -> $type {
                let $instr = self.instr();
                // SAFETY: invariant 3.
                unsafe { $read }
            }
        )*}
    };
}

linked_operands! {
    class: ClassRef = |i| ClassRef::from_address(i.x() as usize);
    field: FieldRef = |i| FieldRef::from_address(i.x() as usize);
    method: MethodRef = |i| MethodRef::from_address(i.x() as usize);
    place: Unchecked = |i| Unchecked::at(i.x() as usize);
    constant: Global = |i| Global::from_address(i.x() as usize);
    switch: &'c SwitchTable = |i| &*(i.x() as *const SwitchTable);
    site: &'c Site = |i| i.site();
    site_class: ClassRef = |i| ClassRef::from_address(i.site().target.load(Relaxed));
    site_method: MethodRef = |i| MethodRef::from_address(i.site().target.load(Relaxed));
    site_interface: ClassRef = |i| ClassRef::from_address(i.site().detail.load(Relaxed));
    site_appendix: Option<Global> = |i| match i.site().detail.load(Relaxed) {
        0 => None,
        address => Some(Global::from_address(address)),
    };
}
