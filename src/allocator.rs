//! The C library's allocator, set up for a VM.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

/// Call it before another thread starts.
pub fn tune() {
    // Fast bins put off work that a compilation or a pause then meets all at once.
    let no_fast_bins = (libc::M_MXFAST, 0);
    let arenas = match molt_host::room() {
        // Each takes 64 MB of address space.
        Some(room) => (libc::M_ARENA_MAX, (room >> 30).clamp(1, 64) as i32),
        // A thread's arena otherwise grows a page at a time, with a system call for each. It grows in
        // pieces of 64 MB, and would free none of them with a pad of that size.
        None => (libc::M_TOP_PAD, 60 << 20),
    };
    for (setting, value) in [no_fast_bins, arenas] {
        // SAFETY: no other thread is allocating yet.
        unsafe { libc::mallopt(setting, value) };
    }
}

/// Rust aborts when memory runs out, which looks like a crash. This says what happened, and exits.
struct Explaining;

#[global_allocator]
static ALLOCATOR: Explaining = Explaining;

// SAFETY: each method passes its caller's promises on to the system's allocator.
unsafe impl GlobalAlloc for Explaining {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[inline]
fn granted(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() { give_up(bytes) } else { memory }
}

/// Allocates nothing and takes no lock.
#[cold]
fn give_up(bytes: usize) -> ! {
    let mut line = std::io::Cursor::new([0; 160]);
    let advice = "lower -Xmx, or raise ulimit -v and -d";
    let _always_fits = writeln!(line, "molt: out of native memory, for {bytes} bytes: {advice}");
    // SAFETY: the line has that many bytes.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::_exit(1)
    }
}
