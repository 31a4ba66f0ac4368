//! Continuations, which also carry virtual threads.
//!
//! Each has a stack of its own, with its own [`Thread`] context, at an address that never changes.
//! Running or yielding one copies a few words and swaps stack pointers, however deep it is. While it is
//! mounted, its frames are roots of the carrier. While it is parked, they are traced from the
//! `StackChunk` in the continuation's `tail` field, which owns the stack.
//!
//! The class library keeps track of scopes and nesting: the VM only ever yields the innermost.

mod packed;
mod pool;
mod stack;
mod switch;

use std::cell::Cell;
use std::iter::successors;
use std::ops::ControlFlow;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use molt_gc_api::Object;

pub(crate) use pool::{Parked, each_parked};
pub use pool::{batches, release_abandoned};

use crate::exception::{Result, Throwable, Thrown};
use crate::heap::{Local, Obj, Offset};
use crate::known::{KnownClass, KnownField, KnownMethod};
use crate::thread::Thread;
use crate::vm;
use crate::walk::{JavaFrame, StackVisitor};
use stack::{Mounted, Ticket};

const CONTINUATION: &str = "jdk/internal/vm/Continuation";
static TAIL: KnownField = KnownField::new(CONTINUATION, "tail");
static ENTER: KnownMethod = KnownMethod::new(CONTINUATION, "enter", "(Ljdk/internal/vm/Continuation;Z)V");

const STACK_CHUNK: &str = "jdk/internal/vm/StackChunk";
static OWNER: KnownClass = KnownClass::new(STACK_CHUNK);
static TICKET: KnownField = KnownField::new(STACK_CHUNK, "stack");
/// The class library's assertions take a chunk to be empty when this is zero.
static HAS_FRAMES: KnownField = KnownField::new(STACK_CHUNK, "sp");

/// Nested continuations do not fill any one stack, so endless nesting is an overflow of its own.
const DEEPEST_NESTING: u32 = 4096;
const LONGEST_WAIT_FOR_HEAP: Duration = Duration::from_secs(10);

/// Why a continuation cannot yield, numbered as the class library expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    NativeFrame = 3,
}

/// Whose stack a context runs: a platform thread's or a continuation's.
#[derive(Default)]
pub struct StackOwner {
    /// Null unless this is a mounted continuation.
    enclosing: Cell<*const Thread>,
    /// Where the stack goes on from, while it is parked or runs another.
    stack_pointer: Cell<usize>,
    nesting: Cell<u32>,
    critical_sections: Cell<u32>,
    native_frames: Cell<u32>,
    is_virtual_thread: bool,
    finished: Cell<bool>,
}

impl StackOwner {
    /// The context that entered this mounted continuation.
    #[inline]
    pub fn enclosing(&self) -> Option<&Thread> {
        // SAFETY: that context waits in `mount` for as long as the pointer is set.
        unsafe { self.enclosing.get().as_ref() }
    }

    /// As `enclosing`, but `None` at the base of a virtual thread.
    #[inline]
    pub fn enclosing_in_same_thread(&self) -> Option<&Thread> {
        self.enclosing().filter(|_| !self.is_virtual_thread)
    }

    pub fn is_virtual_thread(&self) -> bool {
        self.is_virtual_thread
    }

    pub fn pinned(&self) -> Option<Pinned> {
        match (self.critical_sections.get(), self.native_frames.get()) {
            (0, 0) => None,
            (0, _) => Some(Pinned::NativeFrame),
            _ => Some(Pinned::CriticalSection),
        }
    }

    pub(crate) fn can_unmount_virtual_thread(&self) -> bool {
        self.is_virtual_thread && self.pinned().is_none()
    }
}

impl Thread {
    /// Runs `work` with yielding refused, as a class initialiser or C code requires.
    #[inline]
    pub fn pinned<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        self.owner.native_frames.update(|count| count + 1);
        let result = work(self);
        self.owner.native_frames.update(|count| count - 1);
        result
    }

    /// This context and those that enclose it, down to the carrier's own.
    pub fn contexts(&self) -> impl Iterator<Item = &Thread> {
        successors(Some(self), |context| context.owner.enclosing())
    }

    /// As [`Thread::contexts`], but not from a virtual thread into its carrier.
    #[inline]
    pub fn contexts_of_java_thread(&self) -> impl Iterator<Item = &Thread> {
        successors(Some(self), |context| context.owner.enclosing_in_same_thread())
    }

    /// Takes over what belongs to the carrier from the context that ran until now.
    #[inline]
    fn take_carrier(&self, previous: &Thread) {
        self.mutator().copy_from(previous.mutator());
        self.code_epoch.store(previous.code_epoch.load(Relaxed), Relaxed);
        self.scoped_value_cache.set(previous.scoped_value_cache.get(previous));
        previous.scoped_value_cache.set(None);
        previous.carrier().mount(self);
    }
}

/// `Continuation.enterSpecial`: runs a continuation until it yields or ends.
#[inline(always)]
pub fn run(t: &mut Thread, continuation: Local, is_virtual_thread: bool) -> Result<()> {
    if t.owner.nesting.get() >= DEEPEST_NESTING {
        return Err(t.throw_stack_overflow());
    }
    let stack = match continuation.get(t).get_ref(&TAIL) {
        Some(owner) => {
            // SAFETY: the object is the current copy of a stack's owner.
            unsafe { vm().heap.collector.mount_continuation(t.mutator(), owner.raw()) };
            owner.set(&HAS_FRAMES, 0);
            pool::resume(ticket(owner.raw()))
        }
        None => start(t, continuation, is_virtual_thread)?,
    };
    let context = stack.context();
    mount(t, context);

    let owner = continuation.get(t).get_ref(&TAIL).expect("a continuation keeps its tail while it runs");
    if context.owner.finished.get() {
        t.pending.set(context.pending.get(context));
        pool::release(stack);
        return if t.pending.get(t).is_some() { Err(Thrown::already_pending(t)) } else { Ok(()) };
    }
    owner.set(&HAS_FRAMES, 1);
    stack.park();
    // SAFETY: as above.
    unsafe { vm().heap.collector.unmount_continuation(t.mutator(), owner.raw()) };
    Ok(())
}

/// The scheduler swallows an error in starting a virtual thread, and whoever joins the thread then waits for
/// ever. So it first waits a while for whatever has filled the heap to let go.
fn new_owner(t: &mut Thread, is_virtual_thread: bool) -> Result<Local> {
    let (class, mut first_failure) = (OWNER.load(t)?, None);
    loop {
        let owner = t.new_object(class);
        if owner.is_ok() || !is_virtual_thread {
            return owner;
        }
        if first_failure.get_or_insert_with(Instant::now).elapsed() > LONGEST_WAIT_FOR_HEAP {
            crate::say!("molt: warning: a virtual thread could not start in a full heap, and will never run");
            return owner;
        }
        t.pending.set(None);
        t.blocking(|| std::thread::sleep(LONGEST_WAIT_FOR_HEAP / 100));
    }
}

/// Gives a continuation a stack, which begins in [`first_frame`].
#[inline(never)]
fn start(t: &mut Thread, continuation: Local, is_virtual_thread: bool) -> Result<Mounted> {
    let owner = new_owner(t, is_virtual_thread)?;
    let stack = pool::acquire(t, owner, StackOwner { is_virtual_thread, ..StackOwner::default() })?;
    owner.get(t).set(&TICKET, stack.ticket().0 as i64);
    continuation.get(t).set_ref(&TAIL, Some(owner.get(t)));

    let context = stack.context();
    // The slot is free until something is thrown, and no safepoint comes before it is read.
    context.pending.set(Some(continuation.get(t)));
    let address = ptr::from_ref(context).cast_mut();
    // SAFETY: native frames grow down from the context, and this stack has none yet.
    context.owner.stack_pointer.set(unsafe { switch::prepare(address as usize, first_frame, address) });
    Ok(stack)
}

extern "C" fn first_frame(t: &mut Thread) -> ! {
    let continuation = t.catch(Thrown::already_pending(t));
    let _left_pending = ENTER.get(t).and_then(|enter| t.call(enter, &[continuation.into(), false.into()]));
    t.owner.finished.set(true);
    suspend(t);
    unreachable!("a finished continuation is never run again")
}

#[inline]
fn mount(t: &mut Thread, context: &Thread) {
    context.owner.enclosing.set(t);
    context.owner.nesting.set(t.owner.nesting.get() + 1);
    context.current_thread.set(t.java_thread());
    context.take_carrier(t);
    // SAFETY: the caller has the stack to itself, and the pointer was saved when it last stopped.
    unsafe { switch::switch(t.owner.stack_pointer.as_ptr(), context.owner.stack_pointer.get()) };
    t.take_carrier(context);
    context.current_thread.set(None);
    context.owner.enclosing.set(ptr::null());
}

/// Parks the running continuation, which is not pinned, until it is run again.
#[inline]
pub(crate) fn suspend(t: &mut Thread) {
    let enclosing = t.owner.enclosing().expect("only a continuation can be suspended");
    // SAFETY: the enclosing context saved its pointer when it switched to this one.
    unsafe { switch::switch(t.owner.stack_pointer.as_ptr(), enclosing.owner.stack_pointer.get()) };
}

/// `Continuation.doYield`: returns when the continuation is run again, or at once if it is pinned.
#[inline]
pub fn try_yield(t: &mut Thread) -> Option<Pinned> {
    let pinned = t.owner.pinned();
    if pinned.is_none() {
        suspend(t);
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
        let count = count.ok_or_else(|| t.throw(Throwable::IllegalStateException, complaint))?;
        t.owner.critical_sections.set(count);
    }
    Ok(())
}

#[inline]
fn ticket(owner: Object) -> Ticket {
    // SAFETY: callers pass a whole `StackChunk`, whose field holds zero or a ticket.
    unsafe { ((owner.address() + (&TICKET).bytes()) as *const Ticket).read() }
}

/// Visits the roots of the stack that `owner` holds, if it is parked. It cannot mount meanwhile.
///
/// # Safety
/// `owner` must be a whole copy of a `StackChunk`.
pub unsafe fn visit_parked(owner: Object, visitor: &mut dyn StackVisitor) {
    if let Some(mut stack) = ticket(owner).claim() {
        stack.visit_roots(visitor);
        visitor.flush();
    }
}

/// Visits the activations of a continuation, newest first, if it is parked. `visit` must not reach a
/// safepoint.
pub fn walk_parked(continuation: Obj<'_>, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) {
    if let Some(mut stack) = continuation.get_ref(&TAIL).and_then(|owner| ticket(owner.raw()).claim()) {
        pool::unpack(&mut stack);
        let _stopped_early = stack.context().walk_own(visit);
    }
}
