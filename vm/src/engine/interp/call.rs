//! Entering a method of any sort: from the loop, from Rust, or from compiled code.

use molt_classfile::{Kind, print_method};
use molt_gc_api::Object;

use super::decode::{Variant, decode};
use super::frame::{
    HEADER_SLOTS, has_room, pop_frame, push_frame, set_newest_frame, top_frame, with_entry_frame,
};
use super::instr::{Decoded, Exact, Fused, exact, fused};
use super::profile::bump;
use super::run::run;
use super::{CALLS_PER_REPORT, newest_frame, slow};
use crate::engine::{code, engines};
use crate::heap::{Mirrored, Obj, Value};
use crate::model::{Body, MethodRef, Polymorphic};
use crate::runtime::native::{Arguments, bind_native, bound_native};
use crate::runtime::resolve::member_name;
use crate::runtime::{
    self, Result, Throwable, check_stack, throw, throw_not_implemented, throw_null_pointer,
    throw_stack_overflow, vm,
};
use crate::thread::Thread;

pub(super) enum Callee {
    /// It has a frame, and is ready for the loop.
    Pushed,
    Returned(u64),
}

/// Calls a method of any sort with one word for each argument.
///
/// # Safety
/// The words must fit the method's descriptor. They are all read before the first safepoint.
#[inline(always)]
pub unsafe fn call_from_compiled(
    t: &mut Thread,
    method: MethodRef,
    mut arguments: impl Iterator<Item = u64>,
) -> Result<u64> {
    check_stack(t)?;
    with_entry_frame(t, method, method.argument_slots.into(), 0, |t, slots| {
        // SAFETY: the entry frame left room for the arguments, which the caller vouches for.
        unsafe {
            for_each_argument(method, slots, |slot| *slot = arguments.next().unwrap_or_default());
            // Each frame left out here is a return that a switch of stacks would mispredict, and bytes
            // that a parked continuation would hold.
            if matches!(method.body, Body::Native) && !method.is_compiled() {
                return call_native(t, method, slots);
            }
            match begin(t, method, slots)? {
                Callee::Returned(value) => Ok(value),
                Callee::Pushed => run(t),
            }
        }
    })
}

#[inline(always)]
fn for_each_argument(method: MethodRef, mut slot: *mut u64, mut visit: impl FnMut(*mut u64)) {
    for index in 0..method.argument_count {
        visit(slot);
        slot = slot.wrapping_add(1 + usize::from(method.is_wide_argument(index)));
    }
}

/// Starts a call. No reference map covers all of the arguments until the callee has a frame, so
/// before then the only safepoints are on the way to an exception.
///
/// # Safety
/// `arguments` must fit the method, and be the top of the newest frame's stack.
pub(super) unsafe fn begin(t: &mut Thread, mut method: MethodRef, arguments: *mut u64) -> Result<Callee> {
    // SAFETY: as the caller promises; a method handle's target takes the arguments that it is given.
    unsafe {
        while let Body::Polymorphic(kind) = method.body {
            method = polymorphic_target(t, method, kind, arguments)?;
        }
        method = method.current();
        // Compiled code polls by coming back here, where the arguments can get a frame.
        if method.is_compiled() && !t.should_stop() {
            return call_compiled(t, method, arguments).map(Callee::Returned);
        }
        let code = match (method.body, fused(&method)) {
            (_, Some(code)) => code,
            (Body::Native, _) => return call_native(t, method, arguments).map(Callee::Returned),
            (Body::Throws(error), _) => {
                let receiver =
                    Obj::adopt(t, *arguments.cast()).map_or(method.class, |receiver| receiver.class());
                return Err(slow::throw_for_call(t, error, receiver, method));
            }
            _ if method.class.superclass.is_none() && method.is_constructor() => {
                return construct_object(t, *arguments.cast()).map(|()| Callee::Returned(0));
            }
            _ => decoded(t, &method, Variant::Fused)?,
        };
        if !has_room(t, arguments, code.frame_slots) {
            return Err(throw_stack_overflow(t));
        }
        push_frame(t, method, arguments, code.max_locals, code.instrs.as_ptr());
        finish_entry(t, bump(&method.calls))
    }
}

/// The rest of a call whose frame was just pushed: the report to the compiler, a poll and the monitor.
///
/// # Safety
/// The newest frame must be at its first instruction.
pub(super) unsafe fn finish_entry(t: &mut Thread, calls: u32) -> Result<Callee> {
    // SAFETY: the frame holds the arguments. Those that compiled code reads are live, and so current.
    unsafe {
        let (method, locals) = (top_frame(t).method, top_frame(t).locals);
        if method.is_synchronized() {
            // The frame's map need not cover a receiver that the code does not use.
            let object = if method.is_static() {
                method.class.principal().mirror(t).address()
            } else {
                *locals as usize
            };
            top_frame(t).extra = object;
        }
        if let Some(compiler) = &engines().compiler
            && (calls == 1 || calls.is_multiple_of(CALLS_PER_REPORT))
        {
            compiler.method_called(t, method);
        }
        t.safepoint();
        if method.is_compiled() {
            let locked = std::mem::take(&mut top_frame(t).extra);
            if locked != 0 && !method.is_static() {
                *locals = locked as u64;
            }
            top_frame(t).mark_replaced();
            let result = call_compiled(t, method, locals);
            pop_frame(t);
            return result.map(Callee::Returned);
        }
        if method.is_synchronized() {
            slow::lock(t, Object::from_address(top_frame(t).extra));
        }
    }
    Ok(Callee::Pushed)
}

pub(super) fn decoded<'m>(t: &mut Thread, method: &'m MethodRef, variant: Variant) -> Result<&'m Decoded> {
    if let Some(code) = if variant == Variant::Fused { fused(method) } else { exact(method) } {
        return Ok(code);
    }
    let Some(code) = decode(method, variant) else {
        let message = format!("{method} has over {} locals and stack slots", u16::MAX - HEADER_SLOTS - 1);
        return Err(throw(t, Throwable::InternalError, message));
    };
    if variant != Variant::Fused {
        return Ok(&method.add_annex(|| Exact(code)).0);
    }
    let first = || {
        print_if_asked(*method);
        Fused(code)
    };
    Ok(&method.add_annex(first).0)
}

fn print_if_asked(method: MethodRef) {
    if let Some(wanted) = &vm().options.print_bytecode
        && method.matches(wanted)
        && let Some((file, info)) = method.source()
    {
        use std::io::Write;
        // A closed pipe loses the listing, as it does Java's own output.
        let _ = std::io::stdout().write_all(print_method(file, info).as_bytes());
    }
}

/// # Safety
/// As for [`begin`].
unsafe fn polymorphic_target(
    t: &mut Thread,
    method: MethodRef,
    kind: Polymorphic,
    arguments: *mut u64,
) -> Result<MethodRef> {
    // SAFETY: lambda forms pass a handle first to `invokeBasic`, and a member name last to `linkTo*`.
    let reference = |index: u16| unsafe { Obj::adopt(t, *arguments.add(index.into()).cast()) };
    let member = || reference(method.argument_slots - 1).map(member_name::member_target);
    let (declared, class) = match kind {
        Polymorphic::InvokeBasic => (reference(0).map(member_name::method_handle_target), None),
        Polymorphic::LinkToStatic => (member(), None),
        Polymorphic::LinkToSpecial => (reference(0).and(member()), None),
        Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => {
            (reference(0).and(member()), reference(0).map(|receiver| receiver.class()))
        }
    };
    match (declared, class) {
        (None, _) => Err(throw_null_pointer(t)),
        (Some(target), None) => Ok(target),
        (Some(declared), Some(class)) => {
            class.select(declared).ok_or_else(|| throw_not_implemented(t, class, declared.class))
        }
    }
}

/// # Safety
/// `arguments` must fit the method.
#[inline(always)]
pub(super) unsafe fn call_compiled(t: &mut Thread, method: MethodRef, arguments: *mut u64) -> Result<u64> {
    let entry = method.entry.load(std::sync::atomic::Ordering::Acquire);
    // SAFETY: the caller vouches for the slots, and no safepoint comes between reading the entry and its use.
    unsafe {
        if method.argument_count != method.argument_slots {
            return match method.argument_count {
                ..=8 => call_compiled_with_wide_arguments::<8>(t, entry, method, arguments),
                _ => call_compiled_with_wide_arguments::<256>(t, entry, method, arguments),
            };
        }
        code::enter(t, entry, method, std::slice::from_raw_parts(arguments, method.argument_count.into()))
    }
}

/// It allocates nothing, since a continuation that moves leaves this frame behind.
#[inline(never)]
unsafe fn call_compiled_with_wide_arguments<const MOST: usize>(
    t: &mut Thread,
    entry: usize,
    method: MethodRef,
    arguments: *mut u64,
) -> Result<u64> {
    let (mut words, mut count) = ([0; MOST], 0);
    // SAFETY: as in `call_compiled`.
    unsafe {
        for_each_argument(method, arguments, |slot| (words[count], count) = (*slot, count + 1));
        code::enter(t, entry, method, &words[..count])
    }
}

/// # Safety
/// As for [`begin`].
#[inline(always)]
unsafe fn call_native(t: &mut Thread, method: MethodRef, arguments: *mut u64) -> Result<u64> {
    check_stack(t)?;
    if !has_room(t, arguments, method.argument_slots + HEADER_SLOTS) {
        return Err(throw_stack_overflow(t));
    }
    let caller = newest_frame(t);
    // SAFETY: the room was just checked, and the frame outlives the native method's use of its arguments.
    let arguments = unsafe {
        push_frame(t, method, arguments, method.argument_slots, std::ptr::null());
        Arguments::new(method, arguments)
    };
    let result = t.scope(
        #[inline(always)]
        |t| {
            let value = match bound_native(&method) {
                Some(function) if !method.is_synchronized() => function(t, arguments),
                // SAFETY: the newest frame is the native one.
                _ => unsafe { bind_and_lock(t, method, arguments) },
            }?;
            debug_assert_eq!(matches!(value, Value::Ref(_)), method.result == Kind::Reference, "{method}");
            Ok(value.to_bits(t))
        },
    );
    set_newest_frame(t, caller);
    result
}

/// The first call of a native method, or any call of a synchronized one.
///
/// # Safety
/// The newest frame must be the method's.
#[inline(never)]
unsafe fn bind_and_lock(t: &mut Thread, method: MethodRef, arguments: Arguments) -> Result<Value> {
    let function = match bound_native(&method) {
        Some(function) => function,
        None => vm().library.bind(t, method).inspect(|&function| bind_native(&method, Some(function)))?,
    };
    if method.is_synchronized() {
        // SAFETY: as the caller promises.
        unsafe { slow::with_method_locked(t, |t| function(t, arguments)) }
    } else {
        function(t, arguments)
    }
}

/// `Object.<init>` has nothing to do but register a finalizer, so it gets no frame.
///
/// # Safety
/// `object` must be the receiver.
unsafe fn construct_object(t: &mut Thread, object: Object) -> Result<()> {
    t.scope(|t| {
        // SAFETY: no safepoint has passed since the caller read it.
        let listed = unsafe { Obj::adopt(t, object) }.filter(|object| !object.class().listing.is_empty());
        listed.map(Obj::local).map_or(Ok(()), |object| runtime::register(t, object))
    })
}
