//! The frames of another thread, taken while it alone is stopped.

use std::ops::ControlFlow::{Break, Continue};
use std::ptr;

use molt_gc_api::Object;

use crate::engine::physical_frames;
use crate::heap::{Local, Mirrored, Obj};
use crate::model::{MethodRef, MethodTraits};
use crate::runtime::backtrace::DEEPEST;
use crate::runtime::known::KnownField;
use crate::runtime::sync::{self, signals_of};
use crate::runtime::{vm, walk};
use crate::thread::{Signals, Thread};

pub(super) static CARRIER: KnownField = KnownField::new("java/lang/VirtualThread", "carrierThread");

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
    with_innermost(t, java_thread, |t, innermost| {
        let Some(innermost) = innermost else { return Some(work(t, None)) };
        let is_virtual = sync::is_virtual(java_thread.get(t));
        let context = match innermost.contexts().find(|context| context.owner.is_virtual_thread.get()) {
            Some(base) if !is_virtual => base.owner.enclosing()?,
            None if is_virtual => return None,
            _ => innermost,
        };
        Some(work(t, Some(context)))
    })?
}

/// As [`inspect`], but a carrier's context is that of the virtual thread that it runs.
pub(super) fn with_innermost<R>(
    t: &mut Thread,
    java_thread: Local,
    work: impl FnOnce(&Thread, Option<&Thread>) -> R,
) -> Option<R> {
    let wanted = signals(java_thread.get(t))?;
    if ptr::eq(t.carrier().signals, wanted) {
        return Some(work(t, Some(t)));
    }
    let Some(carrier) = vm().threads.carriers().into_iter().find(|carrier| ptr::eq(carrier.signals, wanted))
    else {
        return Some(work(t, None));
    };
    vm().threads.inspect(t, &carrier, |t, innermost| {
        let is_still_there = signals(java_thread.get(t)).is_some_and(|now| ptr::eq(now, wanted));
        is_still_there.then(|| work(t, Some(innermost)))
    })?
}

/// Each entry into a monitor, newest first, with the index among [`visible_frames`] of the one that made it.
pub(super) fn lock_depths(innermost: &Thread) -> Vec<(Object, Option<usize>)> {
    let mut locks = Vec::new();
    if innermost.contexts_of_java_thread().all(|context| context.lock_stack.newest().is_null()) {
        return locks;
    }
    let mut visible = 0;
    for context in innermost.contexts_of_java_thread() {
        let mut depths = Vec::new();
        for frame in physical_frames(context) {
            frame.each_with_lock_count(&mut |frame, count| {
                let is_visible = !frame.method.traits.contains(MethodTraits::HIDDEN);
                depths
                    .extend(std::iter::repeat_n((is_visible && visible < DEEPEST).then_some(visible), count));
                visible += usize::from(is_visible);
            });
        }
        // They are paired from the oldest, since the newest frame may not have its monitor yet.
        let first = locks.len();
        let records = context.lock_stack.records();
        locks.extend(records.map(|(object, has_frame)| (object, has_frame.then(|| depths.pop()?).flatten())));
        locks[first..].reverse();
    }
    locks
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
