//! What the machine, its container and its resource limits allow this process. The VM and the
//! collectors size themselves by the same answers. Each is read afresh, as a plugin links its own copy.

mod cgroup;
mod limits;

pub use cgroup::{memory_limit, processor_quota};
pub use limits::{allow_most_files, room};

/// How many threads can run at once: the affinity mask's count, or the container's quota if that is lower.
pub fn processors() -> usize {
    affinity().min(processor_quota().unwrap_or(usize::MAX))
}

/// How many processors the process may run on.
pub fn affinity() -> usize {
    // Wide enough for the most processors that Linux supports.
    let mut mask = [0u64; 8192 / 64];
    // SAFETY: the call writes at most the given size. A failure leaves the mask empty.
    unsafe { libc::sched_getaffinity(libc::getpid(), size_of_val(&mask), mask.as_mut_ptr().cast()) };
    mask.iter().map(|word| word.count_ones() as usize).sum::<usize>().max(1)
}

/// The machine's memory in bytes, or the container's limit if that is lower.
pub fn memory() -> usize {
    memory_limit().unwrap_or_else(physical_memory)
}

/// Has the C library give the kernel the pages that it holds free. It may take milliseconds.
pub fn return_free_memory() {
    // SAFETY: the call takes the allocator's locks, and touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` only reads.
    page_size() * unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize
}

fn page_size() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
