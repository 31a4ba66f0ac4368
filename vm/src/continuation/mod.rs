//! Continuations, which also carry virtual threads.
//!
//! Each runs on a stack of its own, with its own [`Thread`] context. Running or yielding one copies a few
//! words and swaps stack pointers, however deep it is, unless so many are parked that the [pool] puts it away.
//! While it is mounted, its frames are roots of the carrier. While it is parked, they are traced from the
//! `StackChunk` in the continuation's `tail` field, which owns the stack.
//!
//! The class library keeps track of scopes and nesting: the VM only ever yields the innermost.

mod memory;
mod moved;
mod packed;
mod pool;
mod stack;

use std::ops::ControlFlow;
use std::ptr;
use std::time::{Duration, Instant};

use molt_gc_api::Object;

use crate::engine::Batches;
use crate::engine::interp::call_from_compiled;
use crate::heap::{Local, Obj, Root, heap};
use crate::runtime::known::{KnownClass, KnownField, KnownMethod};
use crate::runtime::{
    JavaFrame, Result, Throwable, Thrown, catch, new_object, suspend, throw, throw_stack_overflow, walk_own,
};
use crate::thread::{Pinned, Thread, prepare_stack};
use stack::{Mounted, Ticket};

pub(crate) use pool::{Parked, each_parked, release_abandoned};

const CONTINUATION: &str = "jdk/internal/vm/Continuation";
static TAIL: KnownField = KnownField::new(CONTINUATION, "tail");
static ENTER: KnownMethod = KnownMethod::new(CONTINUATION, "enter", "(Ljdk/internal/vm/Continuation;Z)V");

const STACK_CHUNK: &str = "jdk/internal/vm/StackChunk";
static OWNER: KnownClass = KnownClass::new(STACK_CHUNK);
static TICKET: KnownField<i64> = KnownField::new(STACK_CHUNK, "stack");
/// The class library's assertions take a chunk to be empty when this is zero.
static HAS_FRAMES: KnownField<i32> = KnownField::new(STACK_CHUNK, "sp");

/// Nested continuations do not fill any one stack, so endless nesting is an overflow of its own.
const DEEPEST_NESTING: u32 = 4096;
const LONGEST_WAIT_FOR_HEAP: Duration = Duration::from_secs(10);

/// `Continuation.enterSpecial`: runs a continuation until it yields or ends.
#[inline(always)]
pub fn run(t: &mut Thread, continuation: Local, is_virtual_thread: bool) -> Result<()> {
    if t.owner.nesting.get() >= DEEPEST_NESTING {
        return Err(throw_stack_overflow(t));
    }
    let stack = match continuation.get(t).get_ref(&TAIL) {
        Some(owner) => {
            // SAFETY: the object is the current copy of a stack's owner.
            unsafe { heap().collector.mount_continuation(t.mutator(), owner.raw()) };
            owner.set(&HAS_FRAMES, 0);
            pool::resume(ticket(owner.raw()))
        }
        None => start(t, continuation, is_virtual_thread)?,
    };
    let context = stack.context();
    context.owner.is_virtual_thread.set(is_virtual_thread);
    // SAFETY: a mounted stack is its holder's alone.
    unsafe { t.run_context(context) };

    let owner = continuation.get(t).get_ref(&TAIL).expect("a continuation keeps its tail while it runs");
    if context.owner.finished.get() {
        t.pending.set(t, context.pending.get(context));
        pool::release(stack.into_held());
        return Thrown::check(t);
    }
    debug_assert_eq!(context.watermark.guard.get(), 0, "a parked stack has no watermark");
    owner.set(&HAS_FRAMES, 1);
    pool::park(stack);
    // SAFETY: as above.
    unsafe { heap().collector.unmount_continuation(t.mutator(), owner.raw()) };
    Ok(())
}

/// The scheduler swallows an error in starting a virtual thread, and whoever joins the thread then waits for
/// ever. So it first waits a while for whatever has filled the heap to let go.
fn new_owner(t: &mut Thread, is_virtual_thread: bool) -> Result<Local> {
    let (class, mut first_failure) = (OWNER.load(t)?, None);
    loop {
        let owner = new_object(t, class);
        if owner.is_ok() || !is_virtual_thread {
            return owner;
        }
        if first_failure.get_or_insert_with(Instant::now).elapsed() > LONGEST_WAIT_FOR_HEAP {
            crate::say!("molt: warning: a virtual thread could not start in a full heap, and will never run");
            return owner;
        }
        t.pending.set(t, None);
        t.blocking(|| std::thread::sleep(LONGEST_WAIT_FOR_HEAP / 100));
    }
}

/// Gives a continuation a stack, which begins in [`first_frame`].
#[inline(never)]
fn start(t: &mut Thread, continuation: Local, is_virtual_thread: bool) -> Result<Mounted> {
    let owner = new_owner(t, is_virtual_thread)?;
    let stack = pool::acquire(t, owner, is_virtual_thread)?;
    owner.get(t).set(&TICKET, stack.ticket().0 as i64);
    continuation.get(t).set_ref(&TAIL, Some(owner.get(t)));

    let context = stack.context();
    // The slot is free until something is thrown, and no safepoint comes before it is read.
    context.pending.set(t, Some(continuation.get(t)));
    let address = ptr::from_ref(context).cast_mut();
    // SAFETY: native frames grow down from the context, and this stack has none yet.
    context.owner.stack_pointer.set(unsafe { prepare_stack(address as usize, first_frame, address) });
    Ok(stack)
}

extern "C" fn first_frame(t: &mut Thread) -> ! {
    let continuation = catch(t, Thrown::already_pending(t));
    let _left_pending = ENTER.get(t).and_then(|enter| {
        let arguments = [continuation.get(t).address() as u64, false.into()];
        // SAFETY: they are `enter`'s, whose class is initialised. No `runtime::call` would let the frames move.
        unsafe { call_from_compiled(t, enter, arguments.into_iter()) }
    });
    finish(t)
}

extern "C" fn finish(t: &mut Thread) -> ! {
    t.owner.finished.set(true);
    suspend(t);
    unreachable!("a finished continuation is never run again")
}

/// `Continuation.doYield`: returns when the continuation is run again, or at once if it is pinned.
#[inline]
pub fn try_yield(t: &mut Thread) -> Option<Pinned> {
    let pinned = t.owner.pinned();
    if pinned.is_none() {
        t.owner.has_yielded.set(true);
        suspend(t);
        t.owner.has_yielded.set(false);
    }
    pinned
}

/// What keeps the innermost `count` mounted continuations from yielding together, if anything.
pub fn pinned(t: &Thread, count: usize) -> Option<Pinned> {
    t.contexts().take(count).find_map(|context| context.owner.pinned())
}

/// `Continuation.pin`, which does nothing outside a continuation.
pub fn pin(t: &mut Thread) -> Result<()> {
    count_critical_section(t, 1, "pin overflow")
}

pub fn unpin(t: &mut Thread) -> Result<()> {
    count_critical_section(t, -1, "not pinned")
}

fn count_critical_section(t: &mut Thread, change: i32, complaint: &str) -> Result<()> {
    if t.owner.enclosing().is_some() {
        let count = t.owner.critical_sections.get().checked_add_signed(change);
        let count = count.ok_or_else(|| throw(t, Throwable::IllegalStateException, complaint))?;
        t.owner.critical_sections.set(count);
    }
    Ok(())
}

#[inline]
fn ticket(owner: Object) -> Ticket {
    // SAFETY: callers pass a whole `StackChunk`, whose field holds zero or a ticket.
    unsafe { ((owner.address() + TICKET.offset()) as *const Ticket).read() }
}

/// Visits the roots of the stack that `owner` holds, if it is parked. It cannot mount meanwhile.
///
/// # Safety
/// `owner` must be a whole copy of a `StackChunk`.
pub(crate) unsafe fn visit_parked(owner: Object, batches: &mut Batches<'_>) {
    if let Some(mut stack) = ticket(owner).claim() {
        let were_tenured = stack.contents().is_tenured;
        stack.contents().is_tenured =
            batches.unless_tenured(were_tenured, |batches| stack.visit_roots(batches));
    }
}

/// Visits the activations of a continuation, newest first, if it is parked. `visit` must not reach a
/// safepoint.
pub fn walk_parked(continuation: Obj<'_>, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) {
    if let Some(mut stack) = continuation.get_ref(&TAIL).and_then(|owner| ticket(owner.raw()).claim()) {
        let _stopped_early = pool::with_context(&mut stack, |context| walk_own(context, visit));
    }
}

/// Lends `work` the context of a parked continuation, whose roots hold current addresses meanwhile.
///
/// # Safety
/// No other thread may run the continuation until this returns, and `work` must not reach a safepoint.
pub(crate) unsafe fn with_parked<R>(continuation: Obj<'_>, work: impl FnOnce(&Thread) -> R) -> Option<R> {
    let (owner, mutator) = (continuation.get_ref(&TAIL)?.raw(), continuation.thread().mutator());
    // SAFETY: to the collector, this thread runs the continuation and it yields at once.
    unsafe { heap().collector.mount_continuation(mutator, owner) };
    let result = ticket(owner).claim().map(|mut stack| pool::with_context(&mut stack, work));
    // SAFETY: as above.
    unsafe { heap().collector.unmount_continuation(mutator, owner) };
    result
}
