//! What the kit knows of the processor.

use molt_gc_api::Nanos;

/// The size of a transparent huge page. Spaces are aligned to it, and shrink by it.
pub const HUGE_PAGE: usize = 2 << 20;

pub(crate) const CACHE_LINE: usize = 64;

/// Starts to bring `address` into the cache. Any address will do.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8) }
}

/// Writes the byte at `address` without changing it, even if another thread is writing it too.
///
/// # Safety
/// The address is mapped and writable.
#[inline]
pub(crate) unsafe fn touch(address: usize) {
    // SAFETY: the caller's promise. In Rust the compiler would turn this into a read.
    unsafe { std::arch::asm!("lock or byte ptr [{0}], 0", in(reg) address, options(nostack)) }
}

/// How many bits are set. The compiler's baseline lacks this instruction, which every x86-64
/// processor since 2008 has.
#[inline(always)]
pub fn count_ones(mut bits: u64) -> usize {
    // SAFETY: the instruction touches only its register and the flags.
    unsafe { std::arch::asm!("popcnt {0}, {0}", inout(reg) bits, options(pure, nomem, nostack)) };
    bits as usize
}

/// The processor time that the calling thread has used.
pub fn thread_cpu_time() -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos
}

/// From now on the calling thread wakes without taking the core of a running one. A refusal does no harm.
pub(crate) fn stop_preempting() {
    // SAFETY: the call only reads the parameters.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &libc::sched_param { sched_priority: 0 }) };
}
