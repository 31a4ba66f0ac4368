//! What the kit knows of the processor.

/// The size of a transparent huge page. Spaces are aligned to it, and shrink by it.
pub const HUGE_PAGE: usize = 2 << 20;

/// Starts to bring `address` into the cache. Any address will do.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8) }
}
