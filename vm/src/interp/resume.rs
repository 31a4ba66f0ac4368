//! Finishing in the interpreter what compiled code began.

use molt_gc_api::Object;

use super::RESERVED_SLOTS;
use super::call::decoded;
use super::decode::Variant;
use super::run::{Start, run};
use super::unwind::unwind;
use crate::exception::{Result, Thrown};
use crate::model::MethodRef;
use crate::thread::Thread;

/// One activation of a deoptimised frame. Slots that are dead may hold anything.
pub struct ResumedFrame<'a> {
    pub method: MethodRef,
    pub bci: u16,
    pub locals: &'a [u64],
    /// Of a frame that is in a call, the slots below the arguments.
    pub stack: &'a [u64],
    /// The monitor that a synchronized method releases when it ends, or null.
    pub lock: Object,
}

/// What the innermost activation does first.
#[derive(Clone, Copy, Debug)]
pub enum Resumption {
    /// Executes the bytecode at its index.
    Execute,
    /// Continues after the call at its index, which returned this.
    Return(u64),
    /// Throws the pending exception at its index.
    Throw,
}

/// Runs the activations, given outermost first, to the outermost one's end.
///
/// # Safety
/// Each must be in a state that its bytecode allows. They are all copied before the first safepoint.
pub unsafe fn resume(t: &mut Thread, frames: &[ResumedFrame<'_>], how: Resumption) -> Result<u64> {
    let codes =
        frames.iter().map(|frame| decoded(t, &frame.method, Variant::Exact)).collect::<Result<Vec<_>>>()?;
    let slots = codes.iter().map(|code| usize::from(code.frame_slots)).sum();
    t.with_entry_frame(frames[0].method, slots, RESERVED_SLOTS, |t, mut locals| {
        // SAFETY: the entry frame left room for every frame, and the caller vouches for their contents.
        unsafe {
            for (frame, code) in frames.iter().zip(codes) {
                let instr = code.entry(frame.bci.into());
                locals.copy_from_nonoverlapping(frame.locals.as_ptr(), frame.locals.len());
                t.push_frame(frame.method, locals, code.max_locals, instr);
                t.top().stack_base().copy_from_nonoverlapping(frame.stack.as_ptr(), frame.stack.len());
                t.top().extra = frame.lock.address();
                locals = t.top().stack_base().add(frame.stack.len());
            }
            match how {
                Resumption::Execute => {}
                Resumption::Return(value) => {
                    let frame = t.top();
                    *frame.locals.add((*frame.pc).c.into()) = value;
                    frame.pc = frame.pc.add(1);
                }
                Resumption::Throw => unwind(t, Thrown::already_pending(t))?,
            }
            run(t, Start::Execute)
        }
    })
}
