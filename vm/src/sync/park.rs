//! Parking, sleeping and interrupting an OS thread. Virtual threads do these in Java.

use std::time::Duration;

use super::signals::has_passed;
use super::{Signals, deadline_after, virtual_thread};
use crate::exception::{Result, Throwable};
use crate::heap::Obj;
use crate::java_thread::Status;
use crate::known::KnownField;
use crate::thread::Thread;

static INTERRUPTED: KnownField = KnownField::new("java/lang/Thread", "interrupted");

pub(super) fn is_interrupted(java_thread: Option<Obj<'_>>) -> bool {
    java_thread.is_some_and(|thread| thread.get_volatile(&INTERRUPTED))
}

pub(super) fn throw_if_interrupted(t: &mut Thread, message: Option<&str>) -> Result<()> {
    let Some(thread) = t.java_thread().filter(|&thread| is_interrupted(Some(thread))) else { return Ok(()) };
    // A virtual thread clears its flag in Java, together with its carrier's.
    if !virtual_thread::is_virtual(thread) {
        thread.set_volatile(&INTERRUPTED, false);
    }
    Err(t.throw_new(Throwable::InterruptedException, message, None))
}

/// `Unsafe.park`, which blocks the carrier even under a virtual thread.
pub fn park(t: &mut Thread, timeout: Option<Duration>) {
    let permit = &t.carrier().signals.permit;
    if permit.try_take() || is_interrupted(t.carrier().java_thread.get(t)) {
        return;
    }
    timeout.map_or(Status::Parked, |_| Status::ParkedTimed).show(t);
    t.blocking(|| permit.take(timeout.and_then(deadline_after)));
    Status::Runnable.show(t);
}

pub fn unpark(java_thread: Obj<'_>) {
    if let Some(signals) = Signals::of(java_thread) {
        signals.permit.give();
    }
}

pub fn sleep(t: &mut Thread, duration: Duration) -> Result<()> {
    let (wakeup, deadline) = (&t.carrier().signals.wakeup, deadline_after(duration));
    Status::Sleeping.show(t);
    while !is_interrupted(t.java_thread()) && !has_passed(deadline) {
        t.blocking(|| wakeup.take(deadline));
    }
    Status::Runnable.show(t);
    throw_if_interrupted(t, Some("sleep interrupted"))
}

/// Wakes a thread whose `interrupted` field has just been set.
pub fn interrupt(java_thread: Obj<'_>) {
    if let Some(signals) = Signals::of(java_thread) {
        signals.permit.give();
        signals.wakeup.give();
    }
}
