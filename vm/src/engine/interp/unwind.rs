//! Finding the handler for an exception.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::{Bci, Handler};

use super::frame::{pop_frame, top_frame};
use super::{Role, slow};
use crate::heap::Root;
use crate::model::MethodRef;
use crate::runtime::{Result, Thrown, catch, resolve, sync};
use crate::thread::Thread;

/// Pops frames until one catches the pending exception, and leaves that one at its handler. Fails at
/// the entry frame.
///
/// # Safety
/// The newest frame's `pc` must be saved.
#[cold]
pub(super) unsafe fn unwind(t: &mut Thread, mut thrown: Thrown) -> Result<()> {
    // SAFETY: there is always an entry frame below, and a handler expects one reference on the stack.
    unsafe {
        loop {
            match top_frame(t).role() {
                Role::Entry { .. } => return Err(thrown),
                Role::Bytecode => {
                    let frame = top_frame(t);
                    let ((code, position), stack) = (frame.code(), frame.stack_base());
                    (*frame.pc).has_thrown.store(true, Relaxed);
                    // A callee may have left anything in its arguments, which this frame's map covers again.
                    stack.write_bytes(
                        0,
                        frame.locals.add(code.frame_slots.into()).offset_from_unsigned(stack),
                    );
                    if let Some(handler) = find_handler(t, frame.method, position.bci) {
                        *stack = t.pending.get(t).map_or(0, |exception| exception.address() as u64);
                        t.pending.set(t, None);
                        top_frame(t).pc = code.entry(handler);
                        return Ok(());
                    }
                }
                Role::Native | Role::Replaced => {}
            }
            if !slow::unlock(t) {
                t.pending.set(t, None);
                thrown = sync::throw_not_owner(t);
            }
            pop_frame(t);
        }
    }
}

fn find_handler(t: &mut Thread, method: MethodRef, bci: Bci) -> Option<Bci> {
    let mut handlers = method.code()?.handlers().filter(|handler| handler.covers(bci));
    handlers.find(|handler| catches(t, method, handler)).map(|handler| handler.target)
}

/// An error in loading the handler's class replaces the exception, and the search goes on.
fn catches(t: &mut Thread, method: MethodRef, handler: &Handler) -> bool {
    let Some(index) = handler.catch_type else { return true };
    let class = resolve::resolved_class(method.class, index).or_else(|| {
        t.scope(|t| {
            let exception = catch(t, Thrown::already_pending(t));
            let class = resolve::resolve_class(t, method.class, index).ok()?;
            t.pending.set(t, Some(exception.get(t)));
            Some(class)
        })
    });
    class.zip(t.pending.get(t)).is_some_and(|(class, exception)| exception.is_instance_of(class))
}
