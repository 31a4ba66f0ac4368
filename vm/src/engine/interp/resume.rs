//! Finishing in the interpreter what compiled code began, or what the loop was doing on another stack.

use molt_gc_api::Object;

use super::call::decoded;
use super::decode::Variant;
use super::frame::{ENTRY_SLOTS, push_frame, set_newest_frame, top_frame, with_entry_frame};
use super::instr::exact;
use super::run::{finish_call, run};
use super::unwind::unwind;
use super::{Role, first_free_slot, slow};
use crate::model::MethodRef;
use crate::runtime::{Result, Thrown, throw_stack_overflow};
use crate::thread::{RESERVED_SLOTS, Thread};

/// One activation of a deoptimised frame. Slots that are dead may hold anything.
pub struct ResumedFrame {
    pub method: MethodRef,
    pub bci: u16,
    pub locals: Vec<u64>,
    /// Of a frame that is in a call, the slots below the arguments.
    pub stack: Vec<u64>,
    /// The monitor that a synchronized method releases when it ends, or null.
    pub lock: Object,
}

/// The activations of one deoptimised frame.
pub struct Resumption {
    /// Outermost first.
    pub frames: Vec<ResumedFrame>,
    /// Whether the innermost throws the pending exception, and does not execute its bytecode.
    pub throws: bool,
}

impl Resumption {
    /// Runs the activations to the outermost one's end. The caller owns no memory meanwhile, as it may never be returned to.
    ///
    /// # Safety
    /// Each must be in a state that its bytecode allows, and [`make_room_to_resume`] must have succeeded. They
    /// are all copied before the first safepoint.
    pub unsafe fn run(self, t: &mut Thread) -> Result<u64> {
        // SAFETY: as the caller promises.
        with_entry_frame(t, self.frames[0].method, 0, RESERVED_SLOTS, |t, locals| unsafe {
            if let Err(thrown) = self.push(t, locals, Object::NULL) {
                unwind(t, thrown)?;
            }
            run(t)
        })
    }

    /// Puts the activations in place of the frame that on-stack replacement took over. The interpreter goes
    /// on with them when the compiled code returns, so a loop can leave and enter its code without end.
    ///
    /// # Safety
    /// As for [`Resumption::run`]. The newest frame must be the replaced one.
    pub unsafe fn restore(self, t: &mut Thread) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            let (locals, lock) = (top_frame(t).locals, Object::from_address(top_frame(t).extra));
            // A watermark may stay: the outermost activation takes this frame's place.
            set_newest_frame(t, top_frame(t).caller);
            self.push(t, locals, lock)
        }
    }

    /// `lock` is the outermost method's monitor, if its activation does not have that.
    unsafe fn push(self, t: &Thread, mut locals: *mut u64, mut lock: Object) -> Result<()> {
        for frame in self.frames {
            let code = exact(&frame.method).expect("it was decoded to find its size");
            // SAFETY: the room was checked, and the caller vouches for the contents.
            unsafe {
                locals.copy_from_nonoverlapping(frame.locals.as_ptr(), frame.locals.len());
                push_frame(t, frame.method, locals, code.max_locals, code.entry(frame.bci.into()));
                top_frame(t).stack_base().copy_from_nonoverlapping(frame.stack.as_ptr(), frame.stack.len());
                top_frame(t).extra = frame.lock.address() | std::mem::take(&mut lock).address();
                locals = top_frame(t).stack_base().add(frame.stack.len());
            }
        }
        if self.throws { Err(Thrown::already_pending(t)) } else { Ok(()) }
    }
}

/// Does what the loop would have when a call returned, and all the rest up to the end of the newest entry frame.
/// `was_replaced` is whether the newest frame had been replaced by the code that has returned.
///
/// # Safety
/// The newest frame must have been waiting for that call, and the entry frame must have been made for compiled code.
pub(in crate::engine) unsafe fn resume_after_call(
    t: &mut Thread,
    result: u64,
    was_replaced: bool,
) -> Result<u64> {
    // SAFETY: as the caller promises.
    unsafe {
        let has_returned = Thrown::check(t).and_then(|()| match top_frame(t).role() {
            Role::Replaced => slow::prepare_to_return(t, result).map(|_| {
                set_newest_frame(t, top_frame(t).caller);
                true
            }),
            // Otherwise deoptimisation has put the frame back.
            _ => Ok(!was_replaced),
        });
        let outcome = match has_returned {
            Ok(true) if matches!(top_frame(t).role(), Role::Entry { .. }) => Ok(result),
            Ok(true) => {
                finish_call(t, result);
                run(t)
            }
            Ok(false) => run(t),
            Err(thrown) => unwind(t, thrown).and_then(|()| run(t)),
        };
        set_newest_frame(t, top_frame(t).caller);
        outcome
    }
}

/// Readies the methods of a [`Resumption`], and throws `StackOverflowError` if their frames do not fit.
pub fn make_room_to_resume(t: &mut Thread, methods: impl Iterator<Item = MethodRef>) -> Result<()> {
    let mut slots = usize::from(ENTRY_SLOTS);
    for method in methods {
        slots += usize::from(decoded(t, &method, Variant::Exact)?.frame_slots);
    }
    let fits = first_free_slot(t).wrapping_add(slots) <= t.slots_limit.wrapping_add(RESERVED_SLOTS);
    if fits { Ok(()) } else { Err(throw_stack_overflow(t)) }
}
