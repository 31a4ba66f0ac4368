//! The frames of another thread, taken while it alone is stopped.

use std::ops::ControlFlow::{Break, Continue};
use std::ptr;

use crate::heap::{Local, Mirrored, Obj};
use crate::model::{MethodRef, MethodTraits};
use crate::runtime::backtrace::DEEPEST;
use crate::runtime::known::KnownField;
use crate::runtime::sync::{self, signals_of};
use crate::runtime::{vm, walk};
use crate::thread::{Signals, Thread};

static CARRIER: KnownField = KnownField::new("java/lang/VirtualThread", "carrierThread");

/// The signals of the OS thread that runs a platform thread, or a mounted virtual thread.
fn signals(java_thread: Obj<'_>) -> Option<&'static Signals> {
    signals_of(if sync::is_virtual(java_thread) { java_thread.get_ref(&CARRIER)? } else { java_thread })
}

/// A thread's visible frames, newest first, or `None` if it is not alive or not mounted. Handles in the
/// current scope keep their classes loaded.
pub fn frames(t: &mut Thread, java_thread: Local) -> Option<Vec<(MethodRef, u16)>> {
    inspect(t, java_thread, |t, context| {
        context.map(|context| visible_frames(t, context)).unwrap_or_default()
    })
}

/// Stops a thread that is alive and mounted, and gives `work` its innermost context. It has none if it
/// has been started, but has not attached yet.
pub(super) fn inspect<R>(
    t: &mut Thread,
    java_thread: Local,
    work: impl FnOnce(&Thread, Option<&Thread>) -> R,
) -> Option<R> {
    let wanted = signals(java_thread.get(t))?;
    let Some(carrier) = vm().threads.carriers().into_iter().find(|carrier| ptr::eq(carrier.signals, wanted))
    else {
        return Some(work(t, None));
    };
    vm().threads.inspect(t, &carrier, |t, innermost| {
        let thread = java_thread.get(t);
        signals(thread).filter(|&now| ptr::eq(now, wanted))?;
        let virtual_base = innermost.contexts().find(|context| context.owner.is_virtual_thread);
        let context = match virtual_base {
            Some(base) if !sync::is_virtual(thread) => base.owner.enclosing()?,
            None if sync::is_virtual(thread) => return None,
            _ => innermost,
        };
        Some(work(t, Some(context)))
    })?
}

pub(super) fn visible_frames(t: &Thread, context: &Thread) -> Vec<(MethodRef, u16)> {
    let mut frames = Vec::new();
    walk(context, &mut |frame| {
        if !frame.method.traits.contains(MethodTraits::HIDDEN) {
            frame.method.class.mirror(t).local();
            frames.push((frame.method, frame.bci));
        }
        if frames.len() < DEEPEST { Continue(()) } else { Break(()) }
    });
    frames
}
