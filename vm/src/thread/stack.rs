//! The two areas of a Java stack: native frames, which grow down, and interpreter frames, which grow up.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::{io, ptr};

/// Native stack kept below the limit, for the runtime, a collection and the JDK's C code.
pub const NATIVE_RESERVE: usize = 128 << 10;

/// The reserve of a thread that C code gave a small stack: what HotSpot promises to a native method.
const SMALLEST_RESERVE: usize = 80 << 10;

/// The smallest stack on which the class library can start a thread.
pub const SMALLEST_STACK: usize = 128 << 10;

/// Under a limit on address space, stacks leave this much for `malloc`, whose failure cannot be survived.
const SPARE_ROOM: usize = 32 << 20;

/// The room for native frames, beside `stack_size` bytes for the interpreter's. A call between
/// compiled and interpreted code takes several Rust frames, and a recursion that is warming up is full of them.
pub fn native_room(stack_size: usize) -> usize {
    2 * stack_size
}

pub struct StackBounds {
    /// The lowest stack pointer at which Java code may be entered.
    pub native_limit: usize,
    /// The area for interpreter frames.
    pub slots: Range<*mut u64>,
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// Address space for stacks, which takes memory only for the pages that are touched.
pub(crate) struct Reservation(Range<usize>);

impl Reservation {
    pub fn new(bytes: usize) -> io::Result<Self> {
        Self::leaving(bytes, 0)
    }

    /// Fails unless `ulimit` leaves room for `more` bytes besides.
    pub fn leaving(bytes: usize, more: usize) -> io::Result<Self> {
        if molt_host::room().is_some_and(|room| room.saturating_sub(more) < bytes.saturating_add(SPARE_ROOM))
        {
            return Err(io::Error::from_raw_os_error(libc::ENOMEM));
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE) };
        Ok(Self(start as usize..start as usize + bytes))
    }

    /// Returns the first address.
    pub fn keep_for_ever(self) -> usize {
        ManuallyDrop::new(self).0.start
    }

    /// Gives pages back to the system. They stay mapped, and read as zero.
    ///
    /// # Safety
    /// The pages must be in a reservation, and their contents must not be needed.
    pub unsafe fn discard(pages: Range<usize>) {
        // SAFETY: as the caller promises.
        unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) };
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and its thread has no frames left.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}

impl StackBounds {
    /// The bounds of the calling OS thread's stack, with `slots` for its interpreter frames.
    pub(super) fn of_os_thread(slots: &Reservation) -> Self {
        let native = native_stack();
        Self {
            native_limit: native.start + (native.len() / 2).clamp(SMALLEST_RESERVE, NATIVE_RESERVE),
            slots: slots.0.start as *mut u64..slots.0.end as *mut u64,
        }
    }
}

/// Whether the calling OS thread, which C code made, has the stack to throw a `StackOverflowError`.
pub(super) fn has_smallest_reserve() -> bool {
    stack_pointer().saturating_sub(native_stack().start) > SMALLEST_RESERVE
}

fn native_stack() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut lowest, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read only after the first call filled them in.
    unsafe {
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0);
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    lowest as usize..lowest as usize + size
}
