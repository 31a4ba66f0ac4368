//! `StackWalker`. A walk lists the frames once, and the library fetches them in batches while they are
//! still on the stack, which keeps their classes loaded.

use std::ops::ControlFlow::Continue;
use std::sync::atomic::Ordering;

use molt_vm::heap::Mirrored;
use molt_vm::model::MethodTraits;
use molt_vm::runtime::known::{KnownField, KnownMethod};
use molt_vm::runtime::resolve::member_name;
use molt_vm::runtime::{self, JavaFrame, intern_utf8, require, throw};
use molt_vm::{Local, MethodRef, Obj, Result, Thread, Throwable, Value, continuation};

use super::unsupported::refuse;
use super::{Unused, stack_trace};
use crate::library::{Frames, library};

natives! {
    "java/lang/StackStreamFactory" {
        "checkStackWalkModes" => |_: &mut Thread| true,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => walk,
        "fetchStackFrames" => fetch,
        "setContinuation" => continue_in,
    }
    "java/lang/StackFrameInfo" {
        "expandStackFrameInfo" => expand,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElement" => describe,
    }
}

// The bits of a walk's mode.
const CLASS_ONLY: i32 = 0x2;
const SHOW_HIDDEN: i32 = 0x20;
const LIVE_FRAMES: i32 = 0x100;

// The bits of `ClassFrameInfo.flags` beside the method's modifiers.
const CALLER_SENSITIVE: i32 = 0x0010_0000;
const HIDDEN: i32 = 0x0040_0000;
const RETAINS_CLASS: i32 = 0x0800_0000;

const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

static CONSUME: KnownMethod = KnownMethod::new(WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;");
static TARGET: KnownField = KnownField::new("java/lang/ClassFrameInfo", "classOrMemberName");
static FLAGS: KnownField<i32> = KnownField::new("java/lang/ClassFrameInfo", "flags");
static NAME: KnownField = KnownField::new("java/lang/StackFrameInfo", "name");
static TYPE: KnownField = KnownField::new("java/lang/StackFrameInfo", "type");
static BCI: KnownField<i32> = KnownField::new("java/lang/StackFrameInfo", "bci");

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn walk(
    t: &mut Thread,
    this: Local,
    mode: i32,
    skip: i32,
    _scope: Unused,
    parked: Option<Local>,
    size: i32,
    start: i32,
    buffer: Local,
) -> Result<Value> {
    if mode & LIVE_FRAMES != 0 {
        return refuse(t, "LiveStackFrame");
    }
    let is_walking = |(method, _): &(MethodRef, u16)| {
        method.class.name.starts_with("java/lang/StackStreamFactory")
            || *method.class.name == *"java/lang/StackWalker"
    };
    let frames = list_frames(t, parked).into_iter().skip_while(is_walking).skip(skip as usize).collect();
    let anchor = library().state.last_anchor.fetch_add(1, Ordering::Relaxed) + 1;
    library().state.walks.lock().insert(anchor, frames);
    let result = fetch(t, Unused, mode, anchor, 0, size, start, buffer).and_then(|count| {
        CONSUME.call(
            t,
            &[this.into(), anchor.into(), skip.into(), count.into(), start.into(), (start + count).into()],
        )
    });
    library().state.walks.lock().remove(&anchor);
    result
}

fn list_frames(t: &Thread, parked: Option<Local>) -> Frames {
    let mut frames = Frames::new();
    let mut add = |frame: JavaFrame| {
        frames.push_back((frame.method, frame.bci));
        Continue(())
    };
    match parked {
        Some(parked) => continuation::walk_parked(parked.get(t), &mut add),
        None => runtime::walk(t, &mut add),
    }
    frames
}

fn continue_in(t: &mut Thread, _: Unused, anchor: i64, _buffer: Unused, parked: Local) {
    let frames = list_frames(t, Some(parked));
    library().state.walks.lock().entry(anchor).and_modify(|remaining| *remaining = frames);
}

/// Fills `buffer[start..size]` as far as frames remain, and returns how many there were.
#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn fetch(
    t: &mut Thread,
    _: Unused,
    mode: i32,
    anchor: i64,
    _last: i32,
    size: i32,
    start: i32,
    buffer: Local,
) -> Result<i32> {
    let is_shown = |(method, _): &(MethodRef, u16)| {
        mode & SHOW_HIDDEN != 0 || !method.traits.contains(MethodTraits::HIDDEN)
    };
    let batch: Option<Vec<_>> = library().state.walks.lock().get_mut(&anchor).map(|frames| {
        std::iter::from_fn(|| frames.pop_front()).filter(is_shown).take((size - start) as usize).collect()
    });
    let batch = batch.ok_or_else(|| throw(t, Throwable::InternalError, "the stack walk has ended"))?;
    for (index, &(method, bci)) in (start as usize..).zip(&batch) {
        let info = buffer.get(t).element(index).map(Obj::local);
        let info = require(t, info)?;
        let target = if mode & CLASS_ONLY == 0 {
            info.get(t).set(&BCI, i32::from(bci));
            member_name::resolved_method_name(t, method)?
        } else {
            method.class.principal().mirror(t).local()
        };
        let flag = |traits, bit| if method.traits.contains(traits) { bit } else { 0 };
        let info = info.get(t);
        let flags = (info.get::<i32>(&FLAGS) & RETAINS_CLASS)
            | i32::from(method.flags.bits())
            | flag(MethodTraits::CALLER_SENSITIVE, CALLER_SENSITIVE)
            | flag(MethodTraits::HIDDEN, HIDDEN);
        info.set(&FLAGS, flags);
        info.set_ref(&TARGET, Some(target.get(t)));
    }
    Ok(batch.len() as i32)
}

fn method_of(info: Obj<'_>) -> MethodRef {
    member_name::method_of_resolved_name(info.get_ref(&TARGET).expect("the frame was filled in"))
}

fn expand(t: &mut Thread, info: Local) -> Result<()> {
    let method = method_of(info.get(t));
    for (field, text) in [(&NAME, method.name()), (&TYPE, method.descriptor())] {
        if info.get(t).get_ref(field).is_none() {
            let text = intern_utf8(t, text)?;
            info.get(t).set_ref(field, Some(text.get(t)));
        }
    }
    Ok(())
}

fn describe(t: &mut Thread, element: Local, info: Local) -> Result<()> {
    let (method, bci) = (method_of(info.get(t)), info.get(t).get::<i32>(&BCI));
    stack_trace::describe(t, element, method, bci as u16)
}
