//! What a live platform thread has used: processor time, heap, and time in which it could not run.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::all;
use super::trace::with_innermost;
use crate::heap::{Local, Obj};
use crate::runtime::sync::{Status, signals_of};
use crate::runtime::vm;
use crate::thread::{Delays, Thread};

/// The kernel's id of a live platform thread.
pub fn os_id(java_thread: Obj<'_>) -> Option<i32> {
    signals_of(java_thread).map(|signals| signals.os_id.load(Relaxed))
}

/// The processor time that a live platform thread has used, in all or outside the kernel.
pub fn cpu_time(java_thread: Obj<'_>, user_only: bool) -> Option<Duration> {
    // Linux names a thread's clock by the complement of its id, above three bits for the sort of clock.
    let (user, scheduled) = (0b101, 0b110);
    let clock = match os_id(java_thread)? {
        0 => return Some(Duration::ZERO),
        id => !id << 3 | if user_only { user } else { scheduled },
    };
    crate::clock::read(clock).map(Duration::from_nanos)
}

/// It includes what the virtual threads that the thread has carried allocated on it.
pub fn allocated_bytes(t: &mut Thread, java_thread: Local) -> Option<u64> {
    with_innermost(t, java_thread, |_, context| context.map_or(0, Thread::allocated_bytes))
}

pub fn are_delays_timed() -> bool {
    vm().threads.signals.times_delays.load(SeqCst)
}

/// Starts from zero, or stops, the timing of how long threads are blocked and how long they wait.
pub fn time_delays(t: &Thread, is_wanted: bool) {
    vm().threads.signals.times_delays.store(is_wanted, SeqCst);
    for thread in all(t).into_iter().map(|thread| thread.get(t)) {
        if let Some(mut delays) = signals_of(thread).map(|signals| signals.delays.lock()) {
            *delays = Delays::default();
            delays.switch(Status::of(thread).delay());
        }
    }
}
