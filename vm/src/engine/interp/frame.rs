//! Interpreter frames: locals, a header, then the operand stack.
//!
//! A callee's locals start at its arguments on the caller's stack, so from then on those slots are the
//! callee's to describe. A long or a double is wholly in the first of its two slots.

use std::ptr;

use molt_classfile::{Bci, Kind};

use super::instr::{Decoded, Instr, Op, Position, decodings};
use crate::engine::{StackVisitor, watermark};
use crate::model::MethodRef;
use crate::runtime::{Result, throw_stack_overflow};
use crate::thread::Thread;

pub(super) const HEADER_SLOTS: u16 = (size_of::<Frame>() / 8) as u16;
/// An entry frame has one local.
pub(super) const ENTRY_SLOTS: u16 = 1 + HEADER_SLOTS;

/// The code of an entry frame: a call whose result goes to its one local, and the way out of the loop.
static ENTRY: [Instr; 2] = [Instr::new(Op::Nop, 0, 0, 0, 0), Instr::new(Op::Leave, 0, 0, 0, 0)];
static REPLACED: Instr = Instr::new(Op::Nop, 0, 0, 0, 0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Bytecode,
    Native,
    /// Compiled code has taken over, and only the frame's monitor still matters.
    Replaced,
    /// Marks a call from Rust.
    Entry {
        exit_fp: usize,
    },
}

#[repr(C)]
pub struct Frame {
    pub(crate) caller: *mut Frame,
    pub(crate) locals: *mut u64,
    /// Current whenever the frame is not the one executing. Null in a native frame.
    pub(super) pc: *const Instr,
    pub(super) method: MethodRef,
    /// The object that a synchronized method has locked, or an entry frame's saved `exit_fp`.
    pub(crate) extra: usize,
}

impl Frame {
    pub fn role(&self) -> Role {
        match self.pc {
            pc if pc.is_null() => Role::Native,
            pc if ptr::eq(pc, &ENTRY[0]) => Role::Entry { exit_fp: self.extra },
            pc if ptr::eq(pc, &REPLACED) => Role::Replaced,
            _ => Role::Bytecode,
        }
    }

    pub(super) fn mark_replaced(&mut self) {
        self.pc = &REPLACED;
    }

    /// The code that a bytecode frame runs, and where it is in it.
    pub(super) fn code(&self) -> (&Decoded, Position) {
        let mut variants = decodings(&self.method);
        let found = variants.find_map(|code| Some((code, code.positions[code.index_of(self.pc)?])));
        found.expect("a frame's pc is in its method")
    }

    /// The method and bytecode index that a stack trace shows.
    pub(crate) fn position(&self) -> Option<(MethodRef, u16)> {
        match self.role() {
            Role::Bytecode => Some((self.method, self.code().1.bci as u16)),
            Role::Native => Some((self.method, 0)),
            Role::Replaced | Role::Entry { .. } => None,
        }
    }

    pub(super) fn bci(&self) -> Bci {
        self.code().1.bci
    }

    pub(super) fn stack_base(&self) -> *mut u64 {
        ptr::from_ref(self).cast_mut().wrapping_add(1).cast()
    }

    /// The first slot that the frame does not use.
    pub(crate) fn end(&self) -> *mut u64 {
        match self.role() {
            Role::Bytecode => self
                .locals
                .wrapping_add(decodings(&self.method).next().map_or(0, |code| code.frame_slots.into())),
            _ => self.stack_base(),
        }
    }

    /// # Safety
    /// The frame's thread is not running, and the next newer frame's slots start at `end`.
    pub(crate) unsafe fn visit_roots(frame: *mut Frame, end: *mut u64, visitor: &mut dyn StackVisitor) {
        // SAFETY: the caller passes a frame of a stopped thread.
        let (header, lock) = unsafe { (&*frame, &raw mut (*frame).extra) };
        visitor.class(header.method.class);
        match header.role() {
            Role::Bytecode => {
                let (code, position) = header.code();
                for index in header.method.flow().slots(position.state).references() {
                    let skipped = if index < code.max_locals.into() { 0 } else { HEADER_SLOTS.into() };
                    let slot = header.locals.wrapping_add(index + skipped);
                    if slot < end {
                        visitor.slot(slot.cast());
                    }
                }
            }
            Role::Native => {
                let mut slot = header.locals;
                for kind in header.method.argument_kinds() {
                    if kind == Kind::Reference {
                        visitor.slot(slot.cast());
                    }
                    slot = slot.wrapping_add(kind.slots().into());
                }
            }
            Role::Replaced | Role::Entry { .. } => {}
        }
        visitor.slot(lock.cast());
    }
}

/// Null if the thread has none.
#[inline(always)]
pub(crate) fn newest_frame(t: &Thread) -> *mut Frame {
    t.frame.get().cast()
}

#[inline(always)]
pub(super) fn set_newest_frame(t: &Thread, frame: *mut Frame) {
    t.frame.set(frame.cast());
}

/// Whether the newest frame guards older ones, so that the watermark must be lowered before it is left.
#[inline(always)]
pub(super) fn is_at_watermark(t: &Thread) -> bool {
    newest_frame(t) as usize == t.watermark.guard.get()
}

/// # Safety
/// The thread must have a frame.
#[inline(always)]
pub(super) unsafe fn pop_frame(t: &Thread) {
    if is_at_watermark(t) {
        watermark::lower(t);
    }
    // SAFETY: as the caller promises.
    set_newest_frame(t, unsafe { top_frame(t) }.caller);
}

/// # Safety
/// The thread must have a frame, and the reference must not be held across a safepoint.
#[inline(always)]
pub(super) unsafe fn top_frame<'a>(t: &Thread) -> &'a mut Frame {
    // SAFETY: as the caller promises.
    unsafe { &mut *newest_frame(t) }
}

/// # Safety
/// `locals` must be the top of the used area, with room for `count` slots and a header.
#[inline(always)]
pub(super) unsafe fn push_frame(
    t: &Thread,
    method: MethodRef,
    locals: *mut u64,
    count: u16,
    pc: *const Instr,
) {
    // SAFETY: the caller checked the room.
    unsafe {
        let frame = locals.add(count.into()).cast::<Frame>();
        frame.write(Frame { caller: newest_frame(t), locals, pc, method, extra: 0 });
        set_newest_frame(t, frame);
    }
}

#[inline(always)]
pub(super) fn has_room(t: &Thread, from: *mut u64, slots: u16) -> bool {
    from.wrapping_add(slots.into()) <= t.slots_limit
}

/// The end of the area that interpreter frames use.
#[inline]
pub(crate) fn first_free_slot(t: &Thread) -> *mut u64 {
    // SAFETY: the newest frame is valid for as long as its stack is in place.
    unsafe { newest_frame(t).as_ref() }.map_or(t.slots_base, Frame::end)
}

/// Runs `call` under an entry frame. It gets the first free slot, with `slots` of room after it.
/// `reserve` slots beyond the limit may be used.
#[inline(always)]
pub(super) fn with_entry_frame(
    t: &mut Thread,
    method: MethodRef,
    slots: usize,
    reserve: usize,
    call: impl FnOnce(&mut Thread, *mut u64) -> Result<u64>,
) -> Result<u64> {
    let (caller, exit_fp) = (newest_frame(t), t.exit_fp.get());
    let result_slot = first_free_slot(t);
    let free = result_slot.wrapping_add(ENTRY_SLOTS.into());
    if free.wrapping_add(slots) > t.slots_limit.wrapping_add(reserve) {
        return Err(throw_stack_overflow(t));
    }
    // SAFETY: the room was just checked.
    unsafe {
        push_frame(t, method, result_slot, 1, ENTRY.as_ptr());
        top_frame(t).extra = exit_fp;
    }
    t.exit_fp.set(0);
    let result = call(t, free);
    set_newest_frame(t, caller);
    t.exit_fp.set(exit_fp);
    result
}
