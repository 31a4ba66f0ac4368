//! The two areas of a Java stack: native frames, which grow down, and interpreter frames, which grow up.

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

/// Native stack kept below the limit, for the runtime, a collection and the JDK's C code.
pub const NATIVE_RESERVE: usize = 128 << 10;

pub struct StackBounds {
    /// The lowest stack pointer at which Java code may be entered.
    pub native_limit: usize,
    /// The area for interpreter frames.
    pub slots: Range<*mut u64>,
}

#[inline(always)]
pub fn pointer() -> usize {
    let pointer;
    // SAFETY: only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// A platform thread's area for interpreter frames.
pub(super) struct SlotArea {
    start: *mut u64,
    bytes: usize,
}

impl SlotArea {
    pub fn reserve(bytes: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start: start.cast(), bytes })
    }

    /// The bounds of the calling OS thread's stack, with this area.
    pub fn bounds(&self) -> StackBounds {
        StackBounds {
            native_limit: lowest_native_address() + NATIVE_RESERVE,
            slots: self.start..self.start.wrapping_byte_add(self.bytes),
        }
    }
}

impl Drop for SlotArea {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and its thread has no frames left.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}

fn lowest_native_address() -> usize {
    let mut attributes = MaybeUninit::uninit();
    let (mut lowest, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read only after the first call filled them in.
    unsafe {
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0);
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    lowest as usize
}
