//! `Unsafe`'s blocks of memory: allocating, filling and copying them, and closing a shared arena.
//!
//! A block is native memory or part of a primitive array, and the Java caller vouches for its bounds.

use std::ffi::c_void;
use std::ops::ControlFlow::{Break, Continue};

use molt_vm::engine::code::mapped;
use molt_vm::model::MethodTraits;
use molt_vm::runtime::walk_own;
use molt_vm::{Local, Result, Thread, vm};

use super::Unused;
use super::raw_access::address;

natives! {
    "jdk/internal/misc/Unsafe" {
        "allocateMemory0" => |t: &mut Thread, _: Unused, bytes| reallocate(t, Unused, 0, bytes),
        "reallocateMemory0" => reallocate,
        "freeMemory0" => free,
        "setMemory0" => fill,
        "copyMemory0" => copy,
        "copySwapMemory0" => copy_swapping,
        "getLoadAverage0" => load_average,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "closeScope0" => wait_for_scoped_accesses,
    }
}

/// About ten microseconds of work, and a multiple of every element size.
pub(super) const SLICE_BYTES: usize = 128 << 10;

fn reallocate(_: &mut Thread, _: Unused, block: i64, bytes: i64) -> i64 {
    // SAFETY: the block is null or came from this function.
    unsafe { libc::realloc(block as *mut c_void, bytes as usize) as i64 }
}

fn free(_: &mut Thread, _: Unused, block: i64) {
    // SAFETY: the block came from `reallocate`.
    unsafe { libc::free(block as *mut c_void) }
}

/// Gives `work` the start and length of each slice of `bytes`. Arrays may move between two slices.
fn in_slices(
    t: &mut Thread,
    bytes: i64,
    from_the_end: bool,
    work: impl Fn(&Thread, i64, usize),
) -> Result<()> {
    let mut left = bytes;
    while left > 0 {
        let length = left.min(SLICE_BYTES as i64);
        let start = if from_the_end { left - length } else { bytes - left };
        // SAFETY: the work of each caller only moves bytes.
        unsafe { mapped::attempt(|| work(t, start, length as usize)) }.or_else(|bad| bad.throw(t))?;
        left -= length;
        t.safepoint();
    }
    Ok(())
}

fn fill(t: &mut Thread, _: Unused, base: Option<Local>, offset: i64, bytes: i64, value: i8) -> Result<()> {
    in_slices(t, bytes, false, |t, start, length| {
        // SAFETY: the slice is within the caller's block.
        unsafe { address::<u8>(t, base, offset + start).write_bytes(value as u8, length) }
    })
}

fn copy(
    t: &mut Thread,
    _: Unused,
    source: Option<Local>,
    from: i64,
    target: Option<Local>,
    to: i64,
    bytes: i64,
) -> Result<()> {
    copy_swapping(t, Unused, source, from, target, to, bytes, 1)
}

/// Copies, and reverses the bytes of each element.
#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn copy_swapping(
    t: &mut Thread,
    _: Unused,
    source: Option<Local>,
    from: i64,
    target: Option<Local>,
    to: i64,
    bytes: i64,
    element_size: i64,
) -> Result<()> {
    let is_upwards = address::<u8>(t, target, to) > address(t, source, from);
    in_slices(t, bytes, is_upwards, |t, start, length| {
        let target = address::<u8>(t, target, to + start);
        // SAFETY: both slices are within the caller's blocks.
        let copied = unsafe {
            target.copy_from(address(t, source, from + start), length);
            std::slice::from_raw_parts_mut(target, length)
        };
        match element_size {
            2 => reverse_each::<2>(copied),
            4 => reverse_each::<4>(copied),
            8 => reverse_each::<8>(copied),
            _ => {}
        }
    })
}

fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
    bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
}

fn load_average(t: &mut Thread, _: Unused, averages: Local, count: i32) -> i32 {
    let mut found = [0.0; 3];
    // SAFETY: the library asks for at most three values.
    let count = unsafe { libc::getloadavg(found.as_mut_ptr(), count.min(3)) };
    averages.get(t).write_elements(0, &found[..count.max(0) as usize]);
    count
}

/// The arena is already marked as closed, so only an access that is past its check can still touch
/// the memory: compiled code makes the check anew each time. Waits until each thread has been seen outside such an access.
fn wait_for_scoped_accesses(t: &mut Thread) {
    let is_accessing = |_: &Thread, other: &Thread| {
        let mut check = |frame: molt_vm::runtime::JavaFrame| {
            if frame.method.traits.contains(MethodTraits::SCOPED) { Break(()) } else { Continue(()) }
        };
        walk_own(other, &mut check).is_break()
    };
    for carrier in vm().threads.carriers() {
        while !std::ptr::eq(&*carrier, t.carrier())
            && vm().threads.inspect(t, &carrier, is_accessing) == Some(true)
        {
            t.blocking(std::thread::yield_now);
        }
    }
}
