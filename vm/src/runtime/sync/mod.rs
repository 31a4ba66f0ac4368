//! Monitors and parking.
//!
//! The two lock bits of an object's header are its lock, and the owner records it on its
//! [`LockStack`]. A thread that has to queue inflates the monitor into a side table, which holds only
//! the queues, and only for as long as someone is in them.
//!
//! ```text
//!             enter               another thread queues
//! Unlocked <---------> Locked ---------------------------> Inflated
//!     ^       exit                                            |
//!     +-------------------------------------------------------+
//!                     exit, which wakes an heir
//! ```
//!
//! The lock is not handed over: the heir competes for it, and inflates it again if others still
//! queue. Until then, a thread that keeps taking and leaving the monitor stays on the fast path.

mod park;
mod status;
mod table;
mod virtual_thread;
mod waiter;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use molt_gc_api::{Header, LockState};

use super::{Result, Throwable, Thrown, throw};
use crate::heap::{Local, Obj};
use crate::thread::{LockStack, Thread};
use waiter::Waiter;

pub use park::{interrupt, park, sleep, unpark};
pub use status::Status;
pub(crate) use status::{HOLDER, join_signals, signals_of, thread_with};
pub(crate) use table::{Monitors, inflated_monitors};
pub use virtual_thread::take_unblocked;
pub(crate) use virtual_thread::{Unblocked, has_run, is_virtual, while_suspended};

/// A contender looks this often before it sleeps, at doubling intervals: a few microseconds in all.
const SPIN_ROUNDS: u32 = 8;

/// Changes the lock state, unless it is not `from`.
#[inline]
fn transition(object: Obj<'_>, from: LockState, to: LockState) -> bool {
    let changed = |bits| (Header(bits).lock_state() == from).then(|| Header(bits).with_lock_state(to).0);
    // SAFETY: the object cannot move while it borrows its thread.
    unsafe { object.raw().header_word() }.fetch_update(Ordering::AcqRel, Ordering::Relaxed, changed).is_ok()
}

/// The lock stacks of the Java thread: its own, and those of the continuations that it is running.
fn lock_stacks(t: &Thread) -> impl Iterator<Item = &LockStack> {
    t.contexts_of_java_thread().map(|context| &context.lock_stack)
}

/// Takes an uncontended monitor with no safepoint; otherwise `enter` must be called.
#[inline]
pub fn try_enter(t: &Thread, object: Obj<'_>) -> bool {
    if transition(object, LockState::Unlocked, LockState::Locked) {
        t.lock_stack.push(object.raw());
        return true;
    }
    lock_stacks(t).any(|stack| stack.reenter(object.raw()))
}

/// May block, or unmount a virtual thread.
pub fn enter(t: &mut Thread, object: Local) {
    if try_enter(t, object.get(t)) {
        return;
    }
    let take = |object| transition(object, LockState::Unlocked, LockState::Locked);
    if !spin_until(|| take(object.get(t))) {
        Waiter::during(t, object, |t, waiter| contend(t, object, waiter));
    }
    t.lock_stack.push(object.get(t).raw());
}

/// As [`enter`], on behalf of JNI or the VM: thread dumps will show the monitor in no frame.
pub fn enter_outside_frames(t: &mut Thread, object: Local) {
    enter(t, object);
    t.lock_stack.disown(object.get(t).raw());
}

fn spin_until(done: impl Fn() -> bool) -> bool {
    (0..SPIN_ROUNDS).any(|round| {
        (0..1 << round).for_each(|_| std::hint::spin_loop());
        done()
    })
}

/// Takes the lock, queueing as often as need be.
fn contend(t: &mut Thread, object: Local, waiter: &Arc<Waiter>) {
    while !table::take_or_queue(t, object.get(t), waiter) {
        await_turn(t, object, waiter);
    }
}

fn await_turn(t: &mut Thread, object: Local, waiter: &Waiter) {
    waiter.block(t);
    spin_until(|| object.get(t).header().lock_state() == LockState::Unlocked);
}

/// Never reaches a safepoint. False if the thread does not own the monitor.
#[inline]
pub fn exit(t: &Thread, object: Obj<'_>) -> bool {
    let Some(was_outermost) = lock_stacks(t).find_map(|stack| stack.leave(object.raw())) else {
        return false;
    };
    if was_outermost {
        unlock(t, object);
    }
    true
}

#[inline]
fn unlock(t: &Thread, object: Obj<'_>) {
    if !transition(object, LockState::Locked, LockState::Unlocked) {
        table::unlock(t, object);
    }
}

/// Releases what JNI code left locked when its thread ends.
pub(crate) fn exit_all(t: &Thread) {
    // SAFETY: a lock stack holds current addresses.
    while let Some(object) = unsafe { Obj::adopt(t, t.lock_stack.newest()) } {
        exit(t, object);
    }
}

pub fn holds(t: &Thread, object: Obj<'_>) -> bool {
    object.header().lock_state() != LockState::Unlocked
        && lock_stacks(t).any(|stack| stack.contains(object.raw()))
}

#[cold]
pub fn throw_not_owner(t: &mut Thread) -> Thrown {
    throw(t, Throwable::IllegalMonitorStateException, "current thread is not owner")
}

fn require_owner(t: &mut Thread, object: Local) -> Result<()> {
    if holds(t, object.get(t)) { Ok(()) } else { Err(throw_not_owner(t)) }
}

/// Zero milliseconds waits for ever.
pub fn wait(t: &mut Thread, object: Local, millis: i64) -> Result<()> {
    require_owner(t, object)?;
    park::throw_if_interrupted(t, None)?;
    let timeout = (millis > 0).then(|| Duration::from_millis(millis as u64));
    // The monitor stays on the lock stack, which keeps its entries and which no other thread consults.
    let notified = Waiter::during(t, object, |t, waiter| {
        waiter.announce_wait(t, timeout);
        table::join_wait_set(t, object.get(t), waiter);
        unlock(t, object.get(t));
        waiter.wait(t, timeout.and_then(deadline_after));
        let notified = !table::leave_wait_set(t, object.get(t), waiter);
        if notified {
            await_turn(t, object, waiter);
        }
        contend(t, object, waiter);
        notified
    });
    // A thread that was notified returns normally, or the notification would be lost.
    if notified { Ok(()) } else { park::throw_if_interrupted(t, None) }
}

pub fn notify(t: &mut Thread, object: Local, all: bool) -> Result<()> {
    require_owner(t, object)?;
    // The table is keyed by identity hash, so an object without one has never been waited on.
    if object.get(t).header().hash() != 0 {
        table::notify(t, object.get(t), if all { usize::MAX } else { 1 });
    }
    Ok(())
}

/// `None` if the time is too far off to tell from never.
fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}
