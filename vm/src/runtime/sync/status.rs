//! What a platform `java.lang.Thread` shows of the OS thread that runs it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::heap::{Obj, Root, heap};
use crate::runtime::known::KnownField;
use crate::runtime::vm;
use crate::thread::{Delay, Signals, Thread};

pub(crate) static HOLDER: KnownField = KnownField::new("java/lang/Thread", "holder");
static STATUS: KnownField<i32> = KnownField::new("java/lang/Thread$FieldHolder", "threadStatus");
/// Holds the address of a live platform thread's [`Signals`].
static SIGNALS: KnownField<usize> = KnownField::new("java/lang/Thread", "eetop");

/// The values from which `Thread.getState` is worked out.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    New = 0,
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
}

impl Status {
    pub(crate) fn of(java_thread: Obj<'_>) -> Self {
        use Status::*;
        let bits = java_thread.get_ref(&HOLDER).map_or(0, |holder| holder.get(&STATUS));
        let known = [Terminated, Runnable, Sleeping, Waiting, WaitingTimed, Parked, ParkedTimed, Blocked];
        known.into_iter().find(|&status| status as i32 == bits).unwrap_or(New)
    }

    pub(crate) fn delay(self) -> Option<Delay> {
        match self {
            Self::New | Self::Terminated | Self::Runnable => None,
            Self::Blocked => Some(Delay::Blocked),
            _ => Some(Delay::Waiting),
        }
    }

    /// Shows this as the state of the calling carrier.
    pub(crate) fn show(self, t: &Thread) {
        let signals = t.carrier().signals;
        match self.delay() {
            None => {}
            Some(Delay::Blocked) => _ = signals.times_blocked.fetch_add(1, Relaxed),
            Some(Delay::Waiting) => _ = signals.times_waited.fetch_add(1, Relaxed),
        }
        self.show_for(t.carrier().java_thread.get(t));
        self.time_for(signals);
    }

    pub(super) fn time_for(self, signals: &Signals) {
        if vm().threads.signals.times_delays.load(SeqCst) {
            signals.delays.lock().switch(self.delay());
        }
    }

    pub(crate) fn show_for(self, java_thread: Option<Obj<'_>>) {
        if let Some(holder) = java_thread.and_then(|thread| thread.get_ref(&HOLDER)) {
            holder.set_volatile(&STATUS, self as i32);
        }
    }
}

/// `None` for a virtual thread, and for one that is not alive.
pub(crate) fn signals_of(java_thread: Obj<'_>) -> Option<&'static Signals> {
    // SAFETY: only `join_signals` writes the field.
    unsafe { (java_thread.get_volatile(&SIGNALS) as *const Signals).as_ref() }
}

pub(crate) fn thread_with<'t>(t: &'t Thread, signals: &Signals) -> Option<Obj<'t>> {
    signals.java_thread.get()?.get(t)
}

/// Ties the two together or parts them, which is what makes `Thread.isAlive` true or false.
pub(crate) fn join_signals(java_thread: Obj<'_>, signals: &'static Signals, is_alive: bool) {
    let root = signals.java_thread.get_or_init(|| heap().globals.strong.reserve());
    root.set(java_thread.thread(), is_alive.then_some(java_thread));
    java_thread.set_volatile(&SIGNALS, if is_alive { std::ptr::from_ref(signals) as usize } else { 0 });
}
