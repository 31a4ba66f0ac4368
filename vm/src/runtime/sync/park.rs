//! Parking, sleeping and interrupting an OS thread. Virtual threads do these in Java.

use std::time::Duration;

use super::{Status, deadline_after, signals_of, virtual_thread};
use crate::heap::{Obj, Root, current_thread};
use crate::runtime::known::KnownField;
use crate::runtime::{Result, Throwable, throw_new};
use crate::thread::{Thread, has_passed};

static INTERRUPTED: KnownField<bool> = KnownField::new("java/lang/Thread", "interrupted");

pub(super) fn is_interrupted(java_thread: Option<Obj<'_>>) -> bool {
    java_thread.is_some_and(|thread| thread.get_volatile(&INTERRUPTED))
}

pub(super) fn throw_if_interrupted(t: &mut Thread, message: Option<&str>) -> Result<()> {
    let Some(thread) = current_thread(t).filter(|&thread| is_interrupted(Some(thread))) else {
        return Ok(());
    };
    // A virtual thread clears its flag in Java, together with its carrier's.
    if !virtual_thread::is_virtual(thread) {
        thread.set_volatile(&INTERRUPTED, false);
    }
    Err(throw_new(t, Throwable::InterruptedException, message, None))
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
    if let Some(signals) = signals_of(java_thread) {
        signals.permit.give();
    }
}

pub fn sleep(t: &mut Thread, duration: Duration) -> Result<()> {
    let (wakeup, deadline) = (&t.carrier().signals.wakeup, deadline_after(duration));
    Status::Sleeping.show(t);
    while !is_interrupted(current_thread(t)) && !has_passed(deadline) {
        t.blocking(|| wakeup.take(deadline));
    }
    Status::Runnable.show(t);
    throw_if_interrupted(t, Some("sleep interrupted"))
}

/// Wakes a thread whose `interrupted` field has just been set.
pub fn interrupt(java_thread: Obj<'_>) {
    if let Some(signals) = signals_of(java_thread) {
        signals.permit.give();
        signals.wakeup.give();
    }
}
