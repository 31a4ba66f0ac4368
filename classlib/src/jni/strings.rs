//! Strings, as UTF-16 and as modified UTF-8. C always gets a copy.

use std::ffi::c_void;
use std::{ptr, slice};

use molt_classfile::Utf8;
use molt_vm::runtime::{JavaString, new_string_from, new_string_utf16, throw, throw_plain};
use molt_vm::{Local, Obj, Result, Thread, Throwable};

use super::arrays::{copy_for_c, region};
use super::env::{CText, Env, Plain, serve};
use super::references::Ref;

fn length_of(string: Obj<'_>) -> usize {
    let (bytes, is_wide) = string.string_bytes();
    bytes.len() >> usize::from(is_wide)
}

/// Takes time by the length of the region, not of the string.
fn units_in_region(t: &mut Thread, string: Ref, start: i32, count: i32) -> Result<Vec<u16>> {
    let string = string.require(t)?;
    let Some(region) = region(start, count, length_of(string.get(t))) else {
        return Err(throw_plain(t, Throwable::StringIndexOutOfBoundsException));
    };
    Ok(match string.get(t).string_bytes() {
        (bytes, true) => bytes.as_chunks().0[region].iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
        (bytes, false) => bytes[region].iter().map(|&byte| byte.into()).collect(),
    })
}

/// # Safety
/// `buffer` must have room for `text` and a zero after it.
unsafe fn write_terminated<T: Copy + Default>(text: &[T], buffer: *mut T) {
    // SAFETY: the caller vouches for the room.
    unsafe {
        ptr::copy_nonoverlapping(text.as_ptr(), buffer, text.len());
        buffer.add(text.len()).write(T::default());
    }
}

fn terminated_copy<T: Copy + Default>(
    t: &mut Thread,
    text: &[T],
    is_copy: Option<&mut bool>,
) -> Result<Plain<*mut T>> {
    let copy = copy_for_c(t, size_of_val(text) + size_of::<T>(), is_copy)?.cast();
    // SAFETY: the copy was made with that room.
    unsafe { write_terminated(text, copy) };
    Ok(Plain(copy))
}

pub unsafe extern "C" fn new_string(_: Env, units: *const u16, length: i32) -> Ref {
    let units = match length {
        // SAFETY: C passes that many units.
        1.. => unsafe { slice::from_raw_parts(units, length as usize) },
        _ => &[],
    };
    serve(|t| match length {
        ..0 => Err(throw(t, Throwable::NegativeArraySizeException, length)),
        _ => new_string_utf16(t, units),
    })
}

/// Malformed text gives what it gives on HotSpot: a character for each byte that could start one.
pub fn string_from_c(t: &mut Thread, text: &Utf8) -> Result<Local> {
    if text.as_bytes().is_ascii() {
        return new_string_from(t, text);
    }
    let mut units = text.to_utf16();
    units.truncate(text.as_bytes().iter().filter(|byte| !(0x80..0xc0).contains(*byte)).count());
    new_string_utf16(t, &units)
}

pub extern "C" fn new_string_utf(_: Env, text: CText) -> Ref {
    serve(|t| text.get().map(|text| string_from_c(t, text)).transpose())
}

pub extern "C" fn get_string_length(_: Env, string: Ref) -> i32 {
    serve(|t| Ok(Plain(length_of(string.require(t)?.get(t)) as i32)))
}

pub extern "C" fn get_string_utf_length_as_long(_: Env, string: Ref) -> i64 {
    serve(|t| Ok(Plain(string.require(t)?.get(t).to_utf8().len() as i64)))
}

pub extern "C" fn get_string_utf_length(env: Env, string: Ref) -> i32 {
    get_string_utf_length_as_long(env, string).min((i32::MAX - 1).into()) as i32
}

pub extern "C" fn get_string_chars(_: Env, string: Ref, is_copy: Option<&mut bool>) -> *mut u16 {
    serve(|t| {
        let units = string.require(t)?.get(t).to_utf16();
        terminated_copy(t, &units, is_copy)
    })
}

pub extern "C" fn get_string_utf_chars(_: Env, string: Ref, is_copy: Option<&mut bool>) -> *mut u8 {
    serve(|t| {
        let text = string.require(t)?.get(t).to_utf8();
        terminated_copy(t, text.as_bytes(), is_copy)
    })
}

pub unsafe extern "C" fn release_string_copy(_: Env, _: Ref, copy: *mut c_void) {
    // SAFETY: C passes what one of the two functions above gave it.
    unsafe { libc::free(copy) };
}

pub unsafe extern "C" fn get_string_region(_: Env, string: Ref, start: i32, count: i32, buffer: *mut u16) {
    serve(|t| {
        let units = units_in_region(t, string, start, count)?;
        // SAFETY: C passes a buffer of the region's size.
        unsafe { ptr::copy_nonoverlapping(units.as_ptr(), buffer, units.len()) };
        Ok(())
    })
}

pub unsafe extern "C" fn get_string_utf_region(_: Env, string: Ref, start: i32, count: i32, buffer: *mut u8) {
    serve(|t| {
        let text = Utf8::from_utf16(&units_in_region(t, string, start, count)?);
        if !buffer.is_null() {
            // SAFETY: C passes a buffer with room for the terminator, as HotSpot writes one.
            unsafe { write_terminated(text.as_bytes(), buffer) };
        }
        Ok(())
    })
}
