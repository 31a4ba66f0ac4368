//! Interpreter frames: locals, a header, then the operand stack.
//!
//! A callee's locals start at its arguments on the caller's stack, so from then on those slots are the
//! callee's to describe. A long or a double is wholly in the first of its two slots.

use std::ptr;

use molt_classfile::{Bci, Kind};

use super::instr::{Decoded, Instr, Op, Position};
use crate::exception::Result;
use crate::model::MethodRef;
use crate::thread::Thread;
use crate::walk::StackVisitor;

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
    pub(super) extra: usize,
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
        let mut variants = self.method.interpreted.variants();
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
    fn end(&self) -> *mut u64 {
        match self.role() {
            Role::Bytecode => self.locals.wrapping_add(self.method.interpreted.frame_slots().into()),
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

impl Thread {
    /// # Safety
    /// The thread must have a frame, and the reference must not be held across a safepoint.
    #[inline(always)]
    pub(super) unsafe fn top<'a>(&self) -> &'a mut Frame {
        // SAFETY: as the caller promises.
        unsafe { &mut *self.frame.get() }
    }

    /// # Safety
    /// `locals` must be the top of the used area, with room for `count` slots and a header.
    #[inline(always)]
    pub(super) unsafe fn push_frame(
        &self,
        method: MethodRef,
        locals: *mut u64,
        count: u16,
        pc: *const Instr,
    ) {
        // SAFETY: the caller checked the room.
        unsafe {
            let frame = locals.add(count.into()).cast::<Frame>();
            frame.write(Frame { caller: self.frame.get(), locals, pc, method, extra: 0 });
            self.frame.set(frame);
        }
    }

    #[inline(always)]
    pub(super) fn has_room(&self, from: *mut u64, slots: u16) -> bool {
        from.wrapping_add(slots.into()) <= self.slots_limit
    }

    /// The end of the area that interpreter frames use.
    #[inline]
    pub(crate) fn first_free_slot(&self) -> *mut u64 {
        // SAFETY: the newest frame is valid for as long as its stack is in place.
        unsafe { self.frame.get().as_ref() }.map_or(self.slots_base, Frame::end)
    }

    /// Runs `call` under an entry frame. It gets the first free slot, with `slots` of room after it.
    /// `reserve` slots beyond the limit may be used.
    #[inline(always)]
    pub(super) fn with_entry_frame(
        &mut self,
        method: MethodRef,
        slots: usize,
        reserve: usize,
        call: impl FnOnce(&mut Thread, *mut u64) -> Result<u64>,
    ) -> Result<u64> {
        let (caller, exit_fp) = (self.frame.get(), self.exit_fp.get());
        let result_slot = self.first_free_slot();
        let free = result_slot.wrapping_add(ENTRY_SLOTS.into());
        if free.wrapping_add(slots) > self.slots_limit.wrapping_add(reserve) {
            return Err(self.throw_stack_overflow());
        }
        // SAFETY: the room was just checked.
        unsafe {
            self.push_frame(method, result_slot, 1, ENTRY.as_ptr());
            self.top().extra = exit_fp;
        }
        self.exit_fp.set(0);
        let result = call(self, free);
        self.frame.set(caller);
        self.exit_fp.set(exit_fp);
        result
    }
}
