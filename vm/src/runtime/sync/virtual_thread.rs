//! The VM's half of `VirtualThread`'s state machine, by which a thread unmounts at a monitor.
//!
//! The VM says why the thread is about to yield, and the class library finishes the transition on the
//! carrier. To wake a thread, the VM chains it onto a list that the library's unblocker thread takes.

use std::time::Duration;

use super::Status;
use crate::heap::{Local, Obj, Root, heap};
use crate::model::Global;
use crate::runtime::known::{KnownClass, KnownField, KnownMethod};
use crate::runtime::{Result, vm};
use crate::thread::{Signals, Thread};

const NAME: &str = "java/lang/VirtualThread";
static CLASS: KnownClass = KnownClass::new(NAME);
static STATE: KnownField<i32> = KnownField::new(NAME, "state");
static TIMEOUT: KnownField<i64> = KnownField::new(NAME, "timeout");
static NOTIFIED: KnownField<bool> = KnownField::new(NAME, "notified");
static ON_LIST: KnownField<bool> = KnownField::new(NAME, "onWaitingList");
static NEXT: KnownField = KnownField::new(NAME, "next");

static TRY_STACK_TRACE: KnownMethod =
    KnownMethod::new(NAME, "tryGetStackTrace", "()[Ljava/lang/StackTraceElement;");

const STARTED: i32 = 1;
const PARKED: i32 = 4;
const TIMED_PARKED: i32 = 7;
const UNPARKED: i32 = 9;
const YIELDED: i32 = 11;
const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const UNBLOCKED: i32 = 14;
const WAITING: i32 = 15;
const WAIT: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAIT: i32 = 18;
/// Added to an unmounted state, to keep the thread from being mounted.
const SUSPENDED: i32 = 1 << 8;

pub(crate) struct Unblocked {
    first: Global,
    /// The unblocker thread, while it sleeps.
    taker: Option<&'static Signals>,
}

impl Default for Unblocked {
    fn default() -> Self {
        Self { first: heap().globals.strong.reserve(), taker: None }
    }
}

pub(crate) fn is_virtual(java_thread: Obj<'_>) -> bool {
    CLASS.if_loaded() == Some(java_thread.class())
}

pub(crate) fn has_run(virtual_thread: Obj<'_>) -> bool {
    virtual_thread.get_volatile::<i32>(&STATE) > STARTED
}

fn object(t: &Thread, thread: Global) -> Obj<'_> {
    thread.get(t).expect("a strong handle keeps its object")
}

pub(super) fn announce_block(t: &Thread, thread: Global) {
    object(t, thread).set_volatile(&STATE, BLOCKING);
}

pub(super) fn announce_wait(t: &Thread, thread: Global, timeout: Option<Duration>) {
    let thread = object(t, thread);
    thread.set_volatile(&NOTIFIED, false);
    thread.set(&TIMEOUT, timeout.unwrap_or_default().as_millis() as i64);
    thread.set_volatile(&STATE, if timeout.is_some() { TIMED_WAITING } else { WAITING });
}

pub(super) fn announce_notified(t: &Thread, thread: Global) {
    let thread = object(t, thread);
    // A thread that is still unmounting sees the flag, and makes the same transition itself.
    thread.set_volatile(&NOTIFIED, true);
    let state = thread.get_volatile(&STATE);
    if state == WAIT || state == TIMED_WAIT {
        thread.compare_exchange_int(&STATE, state, BLOCKED);
    }
}

pub(super) fn unblock(t: &Thread, thread: Global) {
    let thread = object(t, thread);
    let mut list = vm().objects.unblocked.lock();
    if !thread.get_volatile(&ON_LIST) {
        thread.set_volatile(&ON_LIST, true);
        thread.set_ref(&NEXT, list.first.get(t));
        list.first.set(t, Some(thread));
    }
    if let Some(taker) = list.taker.take() {
        taker.wakeup.give();
    }
}

/// Runs `work` while a virtual thread cannot be mounted. `None` unless it has run, and is unmounted now.
pub(crate) fn while_suspended<R>(
    t: &mut Thread,
    thread: Local,
    work: impl FnOnce(&Thread, Status) -> Option<R>,
) -> Result<Option<R>> {
    let state = thread.get(t).get_volatile(&STATE);
    let status = match state {
        PARKED => Status::Parked,
        TIMED_PARKED => Status::ParkedTimed,
        BLOCKED => Status::Blocked,
        WAIT => Status::Waiting,
        TIMED_WAIT => Status::WaitingTimed,
        UNPARKED | UNBLOCKED | YIELDED => Status::Runnable,
        _ => return Ok(None),
    };
    if thread.get(t).compare_exchange_int(&STATE, state, state | SUSPENDED) != state {
        return Ok(None);
    }
    let result = work(t, status);
    thread.get(t).set_volatile(&STATE, state);
    // This suspends the thread too, and then makes up for any wake-up that a suspension has turned away.
    TRY_STACK_TRACE.call(t, &[thread.into()])?;
    Ok(result)
}

/// Waits until there are virtual threads to unblock, and returns the first of their chain.
pub fn take_unblocked(t: &mut Thread) -> Local {
    let signals = t.carrier().signals;
    loop {
        let mut list = vm().objects.unblocked.lock();
        if let Some(first) = list.first.get(t) {
            list.first.set(t, None);
            return first.local();
        }
        list.taker = Some(signals);
        drop(list);
        t.blocking(|| signals.wakeup.take(None));
    }
}
