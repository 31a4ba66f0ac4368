//! What the loop does rarely, kept out of it so that its registers stay free.

use molt_gc_api::Object;

use super::frame::{is_at_watermark, top_frame};
use super::instr::{Instr, SHUFFLES};
use super::{ITERATIONS_PER_REPORT, Role};
use crate::engine::{code, engines, watermark};
use crate::heap::{Local, Mirrored, Obj, field_bits, set_field_bits};
use crate::model::{ClassRef, FieldRef, MethodRef, Unselectable};
use crate::runtime::{Result, Throwable, Thrown, new_array, resolve, sync, throw, throw_null_pointer};
use crate::thread::Thread;

#[cold]
pub fn throw_out_of_bounds(t: &mut Thread, index: i32, length: i32) -> Thrown {
    let message = format_args!("Index {index} out of bounds for length {length}");
    throw(t, Throwable::ArrayIndexOutOfBoundsException, message)
}

#[cold]
pub fn throw_array_store(t: &mut Thread, value: ClassRef) -> Thrown {
    throw(t, Throwable::ArrayStoreException, value)
}

#[cold]
pub fn throw_failed_cast(t: &mut Thread, from: ClassRef, to: ClassRef) -> Thrown {
    let message = resolve::describe_failed_cast(t, from, to);
    throw(t, Throwable::ClassCastException, message)
}

#[cold]
pub(super) fn throw_for_call(
    t: &mut Thread,
    why: Unselectable,
    receiver: ClassRef,
    method: MethodRef,
) -> Thrown {
    let error = match why {
        Unselectable::Abstract => Throwable::AbstractMethodError,
        Unselectable::NotPublic => Throwable::IllegalAccessError,
        Unselectable::ConflictingDefaults => Throwable::IncompatibleClassChangeError,
    };
    throw(t, error, resolve::describe_failed_selection(receiver, method))
}

/// `multianewarray`.
pub fn new_multi_array(t: &mut Thread, class: ClassRef, lengths: &[i32]) -> Result<Local> {
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(throw(t, Throwable::NegativeArraySizeException, negative));
    }
    let array = new_array(t, class, lengths[0])?;
    if let (inner @ [_, ..], Some(component)) = (&lengths[1..], class.component()) {
        for index in 0..lengths[0] as usize {
            t.scope(|t| {
                t.safepoint();
                let row = new_multi_array(t, component, inner)?;
                array.get(t).set_element(index, Some(row.get(t)));
                Ok(())
            })?;
        }
    }
    Ok(array)
}

// Each function from here on requires that `instr`, if it takes one, is where the newest frame is, and
// that the frame's `pc` is saved.

pub(super) unsafe fn new_arrays(t: &mut Thread, instr: &Instr) -> Result<u64> {
    // SAFETY: the instruction names its class and its lengths.
    let (class, lengths) = unsafe {
        let lengths = std::slice::from_raw_parts(top_frame(t).locals.add(instr.a.into()), instr.b.into());
        (
            ClassRef::from_address(instr.x() as usize),
            lengths.iter().map(|&length| length as i32).collect::<Vec<_>>(),
        )
    };
    t.scope(|t| Ok(new_multi_array(t, class, &lengths)?.get(t).address() as u64))
}

#[inline(never)]
pub(super) unsafe fn shuffle(slots: *mut u64, shuffle: usize) {
    let (taken, results) = SHUFFLES[shuffle].shape();
    let mut before = [0; 4];
    // SAFETY: the frame's stack has room for both the operands and the results.
    unsafe {
        (0..taken).for_each(|index| before[index] = *slots.add(index));
        results.iter().enumerate().for_each(|(index, &source)| *slots.add(index) = before[source]);
    }
}

/// The instance that a field instruction uses, or `Err` if it is null.
unsafe fn holder<'t>(
    t: &'t Thread,
    field: FieldRef,
    instr: &Instr,
) -> std::result::Result<Option<Obj<'t>>, ()> {
    if field.is_static() {
        return Ok(None);
    }
    // SAFETY: the first operand is the instance.
    unsafe { Obj::adopt(t, *top_frame(t).locals.add(instr.a.into()).cast()) }.map(Some).ok_or(())
}

#[inline(never)]
pub(super) unsafe fn get_field(t: &mut Thread, field: FieldRef, instr: &Instr) -> Result<u64> {
    // SAFETY: as the caller promises.
    let bits = unsafe { holder(t, field, instr) }.map(|holder| field_bits(t, holder, field));
    bits.map_err(|()| throw_null_pointer(t))
}

#[inline(never)]
pub(super) unsafe fn put_field(t: &mut Thread, field: FieldRef, instr: &Instr) -> Result<()> {
    // SAFETY: the second operand is a value of the field's type.
    let stored = unsafe {
        holder(t, field, instr)
            .map(|holder| set_field_bits(t, holder, field, *top_frame(t).locals.add(instr.b.into())))
    };
    stored.map_err(|()| throw_null_pointer(t))
}

/// Enters a monitor, waiting if need be.
#[inline(never)]
pub(super) unsafe fn lock(t: &mut Thread, object: Object) {
    // SAFETY: the caller read the non-null reference since the last safepoint.
    let object = unsafe { Obj::adopt(t, object).unwrap_unchecked() };
    if !sync::try_enter(t, object) {
        let (mark, object) = (t.handle_mark(), object.local());
        sync::enter(t, object);
        t.release_handles(mark);
    }
}

/// Releases the newest frame's monitor, if it has one. False if the thread no longer owned it.
pub(super) unsafe fn unlock(t: &Thread) -> bool {
    // SAFETY: the collector keeps a frame's monitor current.
    let locked = unsafe { Obj::adopt(t, Object::from_address(std::mem::take(&mut top_frame(t).extra))) };
    locked.is_none_or(|object| sync::exit(t, object))
}

/// Releases the newest frame's monitor, and moves the watermark past it.
#[inline(never)]
pub(super) unsafe fn prepare_to_return(t: &mut Thread, value: u64) -> Result<u64> {
    // SAFETY: as the caller promises.
    if !unsafe { unlock(t) } {
        return Err(sync::throw_not_owner(t));
    }
    if is_at_watermark(t) {
        watermark::lower(t);
    }
    Ok(value)
}

/// Runs a synchronized native method.
pub(super) unsafe fn with_method_locked<R>(
    t: &mut Thread,
    body: impl FnOnce(&mut Thread) -> Result<R>,
) -> Result<R> {
    // SAFETY: a native frame's map covers its receiver.
    unsafe {
        let method = top_frame(t).method;
        let object =
            if method.is_static() { method.class.mirror(t).address() } else { *top_frame(t).locals as usize };
        top_frame(t).extra = object;
        lock(t, Object::from_address(object));
        let result = body(t);
        if unlock(t) { result } else { Err(sync::throw_not_owner(t)) }
    }
}

/// Polls after a backward branch that has been taken `count` times, and now and then offers the loop to
/// the compiler. Returns the method's result if compiled code finished it. Otherwise the newest frame goes
/// on, which may be one that the code has left behind.
#[cold]
pub(super) unsafe fn loop_back(t: &mut Thread, count: u32) -> Result<Option<u64>> {
    t.safepoint();
    let Some(compiler) = engines().compiler.as_ref().filter(|_| count.is_multiple_of(ITERATIONS_PER_REPORT))
    else {
        return Ok(None);
    };
    // SAFETY: the frame is at the loop's head, which is where the compiled code starts.
    unsafe {
        let (method, bci, locals) = (top_frame(t).method, top_frame(t).code().1.state, top_frame(t).locals);
        if method.flow().stack_depth(bci) != Some(0) {
            return Ok(None);
        }
        let Some(entry) = compiler.loop_iterated(t, method, bci as u16) else { return Ok(None) };
        top_frame(t).mark_replaced();
        let result = code::enter(t, entry, method, &[locals as u64])?;
        Ok((top_frame(t).role() == Role::Replaced).then_some(result))
    }
}
