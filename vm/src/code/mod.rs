//! Compiled code as the VM sees it.
#![allow(unused_variables)]

use molt_gc_api::Object;

use crate::exception::Result;
use crate::model::MethodRef;
use crate::thread::Thread;

/// The JIT. The interpreter reports heat; the compiler decides what to do about it.
pub trait Compiler: Send + Sync {
    /// Called at a method's first interpreted call, and at every `interp::CALLS_PER_REPORT` after.
    fn method_called(&self, t: &mut Thread, method: MethodRef);
    /// Called each time a backward branch to `bci`, with an empty operand stack, has been taken
    /// `interp::ITERATIONS_PER_REPORT` more times. Returns the entry of code to continue in. That code
    /// takes the method and a pointer to the frame's locals, which it reads before any safepoint. It
    /// leaves a synchronized method's own monitor to the interpreter.
    fn loop_iterated(&self, t: &mut Thread, method: MethodRef, bci: u16) -> Option<usize>;
}

/// The compiler's state for one method.
#[derive(Default)]
pub struct Compilations {}

impl Compilations {
    pub fn compile_count(&self) -> u32 {
        0
    }
    pub fn graph_size(&self) -> u32 {
        0
    }
    pub fn has_trapped(&self, bci: u16, reason: u8) -> bool {
        false
    }
}

/// The stub by which compiled code calls a method that is not compiled.
pub fn interpreter_entry() -> usize {
    0
}

/// Calls compiled code with one word for each argument. `Thread::exit_fp` is zero.
///
/// # Safety
/// `entry` must be current code for `method`, and the arguments must fit it.
pub unsafe fn enter(t: &mut Thread, entry: usize, method: MethodRef, arguments: &[u64]) -> Result<u64> {
    todo!()
}

#[derive(Clone, Copy)]
pub struct CompiledFrame {}

pub struct Code {}

impl Code {
    pub fn constants(&self) -> &[molt_gc_api::PlainSlot] {
        &[]
    }
    pub fn condemn(&self) {}
    pub fn note_active(&self) {}
}

pub fn capacity() -> usize {
    0
}
pub fn visit(range: std::ops::Range<usize>, visit: impl FnMut(&Code)) {}
pub fn begin_cycle() {}
pub fn arm_entry_barriers() {}
/// Frees condemned code that no frame was seen in, and returns its size.
///
/// # Safety
/// The trace must have seen every live stack.
pub unsafe fn sweep(range: std::ops::Range<usize>) -> usize {
    0
}

impl CompiledFrame {
    pub fn code(&self) -> &Code {
        &Code {}
    }
    /// The frame's methods and positions, innermost first.
    pub fn activations(&self) -> impl Iterator<Item = (MethodRef, u16)> {
        std::iter::empty()
    }
    pub fn visit_slots(&self, visit: &mut dyn FnMut(*mut Object)) {}
}

/// The run of compiled frames that recorded `exit_fp`, newest first.
///
/// # Safety
/// Those frames must still be on their stack.
pub unsafe fn frames_from(exit_fp: usize) -> impl Iterator<Item = CompiledFrame> {
    std::iter::empty()
}

/// Invalidates the code that rests on assumptions about these subjects.
pub fn assumptions_broken(t: &mut Thread, subjects: &[usize]) {}
