//! Survives an access to a mapped file that has been cut short, which the system answers with `SIGBUS`.
//!
//! Rust code makes such accesses within [`attempt`], which the fault abandons. Compiled code skips the
//! instruction, finds [`Thread::met_bad_mapping`] set, and leaves the access to the interpreter.

use std::cell::Cell;

use super::{cache, x64};
use crate::runtime::{Result, Throwable, throw};
use crate::thread::Thread;

thread_local! {
    /// The stack pointer at which an [`attempt`] is abandoned, or zero.
    static RECOVERY: Cell<usize> = const { Cell::new(0) };
}

/// An access that was abandoned.
pub struct BadMapping;

impl BadMapping {
    pub fn throw<T>(self, t: &mut Thread) -> Result<T> {
        Err(throw(t, Throwable::InternalError, "a fault occurred in an unsafe memory access operation"))
    }
}

/// Runs an access to memory that may be a mapped file.
///
/// # Safety
/// `access` may be abandoned anywhere, so it must hold no lock, drop nothing and reach no safepoint.
#[inline(never)]
pub unsafe fn attempt<R>(access: impl Fn() -> R) -> std::result::Result<R, BadMapping> {
    let mut result = None;
    // SAFETY: as the caller promises; the word is this thread's, and is cleared before the frame goes.
    unsafe { x64::call_abandonably(&mut || result = Some(access()), RECOVERY.with(Cell::as_ptr)) };
    RECOVERY.set(0);
    result.ok_or(BadMapping)
}

/// Makes the interrupted code go on, if it was prepared for the fault.
///
/// # Safety
/// The caller must be the handler of a `SIGBUS` for an address with nothing behind it, and this its context.
pub unsafe fn recover(context: &mut libc::ucontext_t) -> bool {
    if RECOVERY.get() != 0 {
        x64::abandon_call(context, RECOVERY.get());
        return true;
    }
    // SAFETY: code that is running is not freed, and its thread is the caller's.
    unsafe {
        let Some(thread) = cache::owner_of(x64::program_counter(context)).and(Thread::current()) else {
            return false;
        };
        thread.as_ref().met_bad_mapping.set(true);
        x64::skip_memory_access(context);
    }
    true
}
