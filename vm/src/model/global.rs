//! How metadata refers to an object. Only the heap can follow the reference.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use molt_gc_api::GlobalSlot;

/// A slot outside the heap, from one of the heap's pools, good until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Global(NonNull<AtomicU64>);

// SAFETY: the slot is atomic, and its memory is never freed.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    /// # Safety
    /// `address` must come from [`Global::address`], of a slot that has not been released.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Self {
        // SAFETY: such an address is not null.
        Self(unsafe { NonNull::new_unchecked(address as *mut AtomicU64) })
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn slot(self) -> GlobalSlot {
        GlobalSlot::from_address(self.address())
    }

    /// Whether a weak sweep has cleared the slot. It needs no thread, so a collector's step may ask.
    pub fn is_cleared(self) -> bool {
        // SAFETY: the slot has not been released.
        unsafe { self.0.as_ref() }.load(Acquire) == 0
    }
}
