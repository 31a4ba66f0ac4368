//! Pointers to metadata.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;

/// A pointer to metadata that its unit of unloading owns.
///
/// It stays valid while the unit is reachable: from a frame of one of its methods, an instance, a
/// mirror, or a class that resolved it. Whoever keeps one across a safepoint keeps one of those too.
#[repr(transparent)]
pub struct Meta<T>(NonNull<T>);

impl<T> Meta<T> {
    /// # Safety
    /// `metadata` must stay at its address until its unit is unloaded.
    pub unsafe fn new(metadata: &T) -> Self {
        Self(NonNull::from(metadata))
    }

    /// # Safety
    /// `address` must come from [`Meta::address`], of metadata that is still loaded.
    pub unsafe fn from_address(address: usize) -> Self {
        // SAFETY: the caller passes the address of a `Meta`, which is never null.
        Self(unsafe { NonNull::new_unchecked(address as *mut T) })
    }

    /// Leaves the box to the unit that records the pointer.
    pub(crate) fn from_box(metadata: Box<T>) -> Self {
        Self(NonNull::from(Box::leak(metadata)))
    }

    /// # Safety
    /// The pointer must come from [`Meta::from_box`], and no copy of it may be used again.
    pub(crate) unsafe fn into_box(self) -> Box<T> {
        // SAFETY: the caller is the box's last holder.
        unsafe { Box::from_raw(self.0.as_ptr()) }
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }
}

impl<T> Deref for Meta<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the holder keeps the unit reachable, as the type requires.
        unsafe { self.0.as_ref() }
    }
}

// SAFETY: metadata changes only through atomics and locks once it is published.
unsafe impl<T> Send for Meta<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Meta<T> {}

impl<T> Clone for Meta<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Meta<T> {}

impl<T> PartialEq for Meta<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Meta<T> {}

impl<T> Hash for Meta<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T: fmt::Display> fmt::Display for Meta<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Display> fmt::Debug for Meta<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
