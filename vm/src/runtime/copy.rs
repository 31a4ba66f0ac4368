//! `System.arraycopy` and `Object.clone`. Long copies go in slices, with a poll after each.

use super::{Result, Throwable, Thrown, new_array, new_object, register, throw};
use crate::heap::{Local, heap};
use crate::model::ClassRef;
use crate::thread::Thread;

/// About ten microseconds of copying.
const SLICE_BYTES: usize = 128 << 10;
/// A reference may need a barrier, so fewer bytes of those.
const SLICE_REFERENCES: usize = 4096;

/// `System.arraycopy`, with all of its checks.
pub fn copy_array(
    t: &mut Thread,
    source: Local,
    from: i32,
    target: Local,
    to: i32,
    count: i32,
) -> Result<()> {
    let (source_class, target_class) = (source.get(t).class(), target.get(t).class());
    if source_class.element_kind() != target_class.element_kind() || !source_class.is_array() {
        return Err(throw_mismatch(t, source_class, target_class));
    }
    let fits =
        |array: Local, start: i32| start >= 0 && start as usize + count as usize <= array.get(t).length();
    if count < 0 || !fits(source, from) || !fits(target, to) {
        return Err(throw_copy_bounds(t, source, from, target, to, count));
    }
    let (from, to, count) = (from as usize, to as usize, count as usize);
    match target_class.element_class {
        Some(wanted) if !source_class.is_subtype_of(target_class) => {
            copy_checking_each(t, source, from, target, to, count, wanted)
        }
        _ => {
            // SAFETY: types and bounds were just checked.
            unsafe { copy_in_slices(t, source, from, target, to, count) };
            Ok(())
        }
    }
}

/// # Safety
/// As for [`Obj::copy_elements`].
unsafe fn copy_in_slices(t: &mut Thread, source: Local, from: usize, target: Local, to: usize, count: usize) {
    let class = source.get(t).class();
    let slice = class.element_class.map_or(SLICE_BYTES >> class.layout.element_shift, |_| SLICE_REFERENCES);
    let mut left = count;
    loop {
        let step = left.min(slice);
        // From the end when copying upwards, in case the ranges overlap.
        let offset = if to > from { left - step } else { count - left };
        // SAFETY: the slice is within the caller's ranges.
        unsafe { source.get(t).copy_elements(from + offset, target.get(t), to + offset, step) };
        left -= step;
        if left == 0 {
            return;
        }
        t.safepoint();
    }
}

fn copy_checking_each(
    t: &mut Thread,
    source: Local,
    from: usize,
    target: Local,
    to: usize,
    count: usize,
    wanted: ClassRef,
) -> Result<()> {
    for index in 0..count {
        let value = source.get(t).element(from + index);
        if value.is_some_and(|value| !value.is_instance_of(wanted)) {
            let given = source.get(t).class().element_class.unwrap_or(wanted);
            let message = if wanted.is_subtype_of(given) {
                format!(
                    "element type mismatch: can not cast one of the elements of {given}[] to the type of the \
                     destination array, {wanted}"
                )
            } else {
                format!("type mismatch: can not copy {given}[] into {wanted}[]")
            };
            return Err(throw(t, Throwable::ArrayStoreException, format!("arraycopy: {message}")));
        }
        target.get(t).set_element(to + index, value);
        t.safepoint();
    }
    Ok(())
}

#[cold]
fn throw_mismatch(t: &mut Thread, source: ClassRef, target: ClassRef) -> Thrown {
    let message = match (source.is_array(), target.is_array()) {
        (false, _) => format!("source type {source} is not an array"),
        (_, false) => format!("destination type {target} is not an array"),
        _ => {
            format!("type mismatch: can not copy {}[] into {}[]", element_name(source), element_name(target))
        }
    };
    throw(t, Throwable::ArrayStoreException, format!("arraycopy: {message}"))
}

#[cold]
fn throw_copy_bounds(t: &mut Thread, source: Local, from: i32, target: Local, to: i32, count: i32) -> Thrown {
    let outside = |what: &str, index: i64, array: Local| {
        let array = array.get(t);
        format!("{what} index {index} out of bounds for {}[{}]", element_name(array.class()), array.length())
    };
    let end = |start: i32| i64::from(start) + i64::from(count);
    let message = match () {
        _ if from < 0 => outside("source", from.into(), source),
        _ if to < 0 => outside("destination", to.into(), target),
        _ if count < 0 => format!("length {count} is negative"),
        _ if end(from) > source.get(t).length() as i64 => outside("last source", end(from), source),
        _ => outside("last destination", end(to), target),
    };
    throw(t, Throwable::ArrayIndexOutOfBoundsException, format!("arraycopy: {message}"))
}

/// A shallow copy. The caller has checked that the class is `Cloneable`.
pub fn clone_object(t: &mut Thread, original: Local) -> Result<Local> {
    let class = original.get(t).class();
    if class.is_array() {
        let length = original.get(t).length();
        let copy = new_array(t, class, length as i32)?;
        // SAFETY: the arrays have the same class and length.
        unsafe { copy_in_slices(t, original, 0, copy, 0, length) };
        return Ok(copy);
    }
    let copy = new_object(t, class)?;
    let (source, target) = (original.get(t).raw(), copy.get(t).raw());
    // SAFETY: the objects have the same class, and the copy is new.
    unsafe { heap().collector.clone_fields(t.mutator(), &class.layout, source, target) };
    if !class.listing.is_empty() {
        register(t, copy)?;
    }
    Ok(copy)
}

fn element_name(array: ClassRef) -> &'static str {
    array.element_kind().filter(|_| array.element_class.is_none()).map_or("object array", |kind| kind.name())
}
