//! Arrays. The array's own class gives the element size, so one function serves every primitive type.

use std::ops::Range;
use std::{ptr, slice};

use molt_classfile::Kind;
use molt_vm::engine::interp::throw_out_of_bounds;
use molt_vm::heap::heap;
use molt_vm::runtime::{self, link, load, throw, throw_out_of_memory};
use molt_vm::{Local, Obj, Result, Thread, Throwable};

use super::env::{Env, Plain, serve};
use super::references::Ref;

/// The modes of `Release<Type>ArrayElements`, besides 0: copy back and free.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

/// `start..start + count`, if that lies within `length`.
pub fn region(start: i32, count: i32, length: usize) -> Option<Range<usize>> {
    let start = usize::try_from(start).ok()?;
    Some(start..start + usize::try_from(count).ok()?).filter(|region| region.end <= length)
}

/// Memory that C keeps until it calls the matching `Release` function, which frees it.
pub fn copy_for_c(t: &mut Thread, bytes: usize, is_copy: Option<&mut bool>) -> Result<*mut u8> {
    // SAFETY: any size may be asked for.
    let memory = unsafe { libc::malloc(bytes.max(1)) };
    if memory.is_null() {
        return Err(throw_out_of_memory(t, "no native memory for a JNI copy"));
    }
    report_copy(is_copy, true);
    Ok(memory.cast())
}

fn report_copy(is_copy: Option<&mut bool>, copied: bool) {
    if let Some(is_copy) = is_copy {
        *is_copy = copied;
    }
}

/// Where some elements of a primitive array lie, and their size in bytes.
fn bytes_of(array: Obj<'_>, elements: Range<usize>) -> (*mut u8, usize) {
    let shift = array.class().layout.element_shift;
    (array.element_address(elements.start << shift), elements.len() << shift)
}

fn all_bytes(array: Obj<'_>) -> (*mut u8, usize) {
    bytes_of(array, 0..array.length())
}

fn check_region(t: &mut Thread, array: Ref, start: i32, count: i32) -> Result<(Local, Range<usize>)> {
    let array = array.require(t)?;
    let length = array.get(t).length();
    let region = region(start, count, length).ok_or_else(|| {
        let end = i64::from(start) + i64::from(count);
        let message = match count {
            ..0 => format!("Length {count} is negative"),
            _ => format!("Array region {start}..{end} out of bounds for length {length}"),
        };
        throw(t, Throwable::ArrayIndexOutOfBoundsException, message)
    })?;
    Ok((array, region))
}

fn check_index(t: &mut Thread, array: Ref, index: i32) -> Result<(Local, usize)> {
    let array = array.require(t)?;
    let length = array.get(t).length();
    let region = region(index, 1, length).ok_or_else(|| throw_out_of_bounds(t, index, length as i32))?;
    Ok((array, region.start))
}

pub extern "C" fn get_array_length(_: Env, array: Ref) -> i32 {
    serve(|t| Ok(Plain(array.require(t)?.get(t).length() as i32)))
}

pub extern "C" fn new_array<const LETTER: u8>(_: Env, length: i32) -> Ref {
    let element = const { Kind::from_letter(LETTER).expect("the letter of a primitive type") };
    serve(|t| runtime::new_array(t, load::primitive_array_class(element), length))
}

pub extern "C" fn new_object_array(_: Env, length: i32, component: Ref, initial: Ref) -> Ref {
    serve(|t| {
        let component = component.class(t)?;
        let class = load::array_of(t, component)?;
        link::initialize(t, component.innermost())?;
        let array = runtime::new_array(t, class, length)?;
        if let Some(initial) = initial.local(t) {
            (0..length as usize).try_for_each(|index| store(t, array, index, Some(initial)))?;
        }
        Ok(array)
    })
}

pub extern "C" fn get_object_array_element(_: Env, array: Ref, index: i32) -> Ref {
    serve(|t| {
        let (array, index) = check_index(t, array, index)?;
        Ok(array.get(t).element(index).map(Obj::local))
    })
}

pub extern "C" fn set_object_array_element(_: Env, array: Ref, index: i32, value: Ref) {
    serve(|t| {
        let (array, index) = check_index(t, array, index)?;
        store(t, array, index, value.local(t))
    })
}

fn store(t: &mut Thread, array: Local, index: usize, value: Option<Local>) -> Result<()> {
    let component = array.get(t).class().element_class;
    if let Some(class) = value.map(|value| value.get(t).class())
        && !component.is_some_and(|component| class.is_subtype_of(component))
    {
        let target = array.get(t).class();
        let (element, deeper) = (target.innermost(), "[]".repeat(target.name.array_dimensions() - 1));
        let message = format!("type mismatch: can not store {class} to {element}[{index}]{deeper}");
        return Err(throw(t, Throwable::ArrayStoreException, message));
    }
    array.get(t).set_element(index, value.map(|value| value.get(t)));
    Ok(())
}

pub unsafe extern "C" fn get_array_region(_: Env, array: Ref, start: i32, count: i32, buffer: *mut u8) {
    serve(|t| {
        let (array, region) = check_region(t, array, start, count)?;
        let (elements, bytes) = bytes_of(array.get(t), region);
        // SAFETY: the region is in the array, and C passes a buffer of its size.
        unsafe { ptr::copy(elements, buffer, bytes) };
        Ok(())
    })
}

pub unsafe extern "C" fn set_array_region(_: Env, array: Ref, start: i32, count: i32, buffer: *const u8) {
    serve(|t| {
        let (array, region) = check_region(t, array, start, count)?;
        let (elements, bytes) = bytes_of(array.get(t), region);
        // SAFETY: the region is in the array, and C passes a buffer of its size.
        unsafe { ptr::copy(buffer, elements, bytes) };
        Ok(())
    })
}

/// Native memory with `copies` of the elements, end to end.
fn copy_out(
    t: &mut Thread,
    array: Local,
    copies: usize,
    is_copy: Option<&mut bool>,
) -> Result<Plain<*mut u8>> {
    let copy = copy_for_c(t, copies * all_bytes(array.get(t)).1, is_copy)?;
    let (elements, bytes) = all_bytes(array.get(t));
    // SAFETY: the memory is new, and has room for each copy. All come from one reading of the array.
    unsafe {
        ptr::copy_nonoverlapping(elements, copy, bytes);
        (1..copies).for_each(|number| ptr::copy_nonoverlapping(copy, copy.add(number * bytes), bytes));
    }
    Ok(Plain(copy))
}

/// Writes back only the elements that C changed. Code that expects a pinned array would otherwise undo
/// what other threads wrote to the rest of it.
///
/// # Safety
/// `copy` must hold two copies of this array from [`copy_out`].
unsafe fn write_changes(array: Obj<'_>, copy: *mut u8) {
    let (elements, bytes) = all_bytes(array);
    let size = bytes_of(array, 0..1).1;
    // SAFETY: `copy_out` made both halves.
    let (changed, original) = unsafe { slice::from_raw_parts_mut(copy, 2 * bytes) }.split_at_mut(bytes);
    if changed != original {
        for (index, (new, old)) in changed.chunks(size).zip(original.chunks_mut(size)).enumerate() {
            if new != old {
                old.copy_from_slice(new);
                // SAFETY: the array has as many elements as the copy.
                unsafe { ptr::copy_nonoverlapping(new.as_ptr(), elements.add(index * size), size) };
            }
        }
    }
}

/// Does with a copy what `mode` asks.
///
/// # Safety
/// `copy` must come from [`copy_out`], and not have been freed.
unsafe fn release_copy(copy: *mut u8, mode: i32, write_back: impl FnOnce()) {
    if mode != ABORT {
        write_back();
    }
    if mode != COMMIT {
        // SAFETY: the copy came from `malloc`.
        unsafe { libc::free(copy.cast()) };
    }
}

pub extern "C" fn get_array_elements(_: Env, array: Ref, is_copy: Option<&mut bool>) -> *mut u8 {
    serve(|t| {
        let array = array.require(t)?;
        if array.get(t).length() == 0 {
            report_copy(is_copy, false);
            return Ok(Plain(ptr::dangling_mut::<u64>().cast()));
        }
        copy_out(t, array, 1, is_copy)
    })
}

pub unsafe extern "C" fn release_array_elements(_: Env, array: Ref, copy: *mut u8, mode: i32) {
    serve(|t| {
        let (elements, bytes) = all_bytes(array.require(t)?.get(t));
        if bytes > 0 {
            // SAFETY: C passes what `get_array_elements` gave it, which is a copy of that size.
            unsafe { release_copy(copy, mode, || ptr::copy_nonoverlapping(copy, elements, bytes)) };
        }
        Ok(())
    })
}

/// Gives the elements themselves if the collector can pin the array, and otherwise a copy.
pub extern "C" fn get_array_critical(_: Env, array: Ref, is_copy: Option<&mut bool>) -> *mut u8 {
    serve(|t| {
        let array = array.require(t)?;
        // SAFETY: the address is current, and C's reference keeps the array alive until it is released.
        if !unsafe { heap().collector.pin(t.mutator(), array.get(t).raw()) } {
            // The second copy tells later what C changed.
            return copy_out(t, array, 2, is_copy);
        }
        report_copy(is_copy, false);
        Ok(Plain(all_bytes(array.get(t)).0))
    })
}

pub unsafe extern "C" fn release_array_critical(_: Env, array: Ref, elements: *mut u8, mode: i32) {
    serve(|t| {
        let array = array.require(t)?.get(t);
        // SAFETY: C passes what `get_array_critical` gave it, which is in the array only if that was pinned.
        unsafe {
            if elements == all_bytes(array).0 {
                heap().collector.unpin(t.mutator(), array.raw());
            } else {
                release_copy(elements, mode, || write_changes(array, elements));
            }
        }
        Ok(())
    })
}
