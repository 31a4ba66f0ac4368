//! Object addresses and the header word.
//!
//! ```text
//!  63           42 41                 11 10        2 1  0
//! +---------------+---------------------+-----------+----+
//! |  class index  |    identity hash    | collector |lock|
//! +---------------+---------------------+-----------+----+
//! ```
//!
//! Fields follow the header. An array has a 32-bit length at offset 8 and its elements at 16,
//! whatever their type. Mutators change a header only by compare-and-swap, on the current copy.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::HeapSlot;

/// Objects start at, and their sizes are, multiples of this.
pub const OBJECT_ALIGNMENT: usize = 8;
/// The size of the header, and of the smallest object.
pub const HEADER_BYTES: usize = 8;
/// Where an array keeps its `u32` length.
pub const ARRAY_LENGTH_OFFSET: usize = 8;
/// Where an array's elements begin.
pub const ARRAY_BASE: usize = 16;

/// The plain address of an object, or null. It goes stale at the next safepoint.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object(usize);

impl Object {
    /// The null reference.
    pub const NULL: Self = Self(0);

    /// The object at `address`; zero is null.
    #[inline]
    pub const fn from_address(address: usize) -> Self {
        Self(address)
    }

    /// The address of the header.
    #[inline]
    pub const fn address(self) -> usize {
        self.0
    }

    /// Whether this is the null reference.
    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The heap slot `offset` bytes into the object.
    #[inline]
    pub const fn slot(self, offset: usize) -> HeapSlot {
        HeapSlot::from_address(self.0 + offset)
    }

    /// The header word, for atomic updates.
    ///
    /// # Safety
    /// The object is in the heap, and stays at this address while the result is used.
    #[inline]
    pub unsafe fn header_word<'a>(self) -> &'a AtomicU64 {
        // SAFETY: every object starts with an aligned header.
        unsafe { AtomicU64::from_ptr(self.0 as *mut u64) }
    }

    /// Reads the header.
    ///
    /// # Safety
    /// The object is in the heap.
    #[inline]
    pub unsafe fn header(self) -> Header {
        // SAFETY: the caller's promise.
        Header(unsafe { self.header_word() }.load(Relaxed))
    }

    /// Overwrites the header.
    ///
    /// # Safety
    /// The address is in the heap, and no other thread is updating this header.
    #[inline]
    pub unsafe fn set_header(self, header: Header) {
        // SAFETY: the caller's promise.
        unsafe { self.header_word() }.store(header.0, Relaxed);
    }

    /// Reads an array's length.
    ///
    /// # Safety
    /// The object is an array in the heap.
    #[inline]
    pub unsafe fn array_length(self) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { ((self.0 + ARRAY_LENGTH_OFFSET) as *const u32).read() }
    }

    /// Writes a new array's length.
    ///
    /// # Safety
    /// The object is an array that no other thread can see yet.
    #[inline]
    pub unsafe fn set_array_length(self, length: u32) {
        // SAFETY: the caller's promise.
        unsafe { ((self.0 + ARRAY_LENGTH_OFFSET) as *mut u32).write(length) }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The two low bits of a header.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockState {
    /// No thread holds the object's monitor.
    Unlocked = 0,
    /// The object is on its owner's lock stack.
    Locked = 1,
    /// The monitor is in the VM's side table.
    Inflated = 2,
    /// This copy is abandoned, and the rest of the header is the address of the new one.
    Forwarded = 3,
}

/// The value of a header word.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u64);

impl Header {
    /// The bits of the [`LockState`].
    pub const LOCK_MASK: u64 = 0b11;
    /// The lowest of the collector's nine bits.
    pub const COLLECTOR_SHIFT: u32 = 2;
    /// The collector's bits. The VM preserves them and never reads them.
    pub const COLLECTOR_MASK: u64 = 0x1ff << Self::COLLECTOR_SHIFT;
    /// The lowest of the identity hash's 31 bits.
    pub const HASH_SHIFT: u32 = 11;
    /// The bits of the identity hash.
    pub const HASH_MASK: u64 = (i32::MAX as u64) << Self::HASH_SHIFT;
    /// The lowest of the class index's 22 bits.
    pub const CLASS_SHIFT: u32 = 42;

    /// The header of a new object: unlocked, with no hash.
    #[inline]
    pub const fn new(class_index: u32) -> Self {
        Self((class_index as u64) << Self::CLASS_SHIFT)
    }

    /// The header of an abandoned copy whose object now lives at `copy`.
    #[inline]
    pub const fn forwarding_to(copy: Object) -> Self {
        Self(copy.0 as u64 | LockState::Forwarded as u64)
    }

    /// Where the object went, if this copy is abandoned. No other part of such a header has meaning.
    #[inline]
    pub const fn forwardee(self) -> Option<Object> {
        match self.lock_state() {
            LockState::Forwarded => Some(Object((self.0 & !Self::LOCK_MASK) as usize)),
            _ => None,
        }
    }

    /// The object's index in the [`ClassTable`](crate::ClassTable).
    #[inline]
    pub const fn class_index(self) -> u32 {
        (self.0 >> Self::CLASS_SHIFT) as u32
    }

    /// The identity hash; zero if none has been asked for.
    #[inline]
    pub const fn hash(self) -> u32 {
        ((self.0 & Self::HASH_MASK) >> Self::HASH_SHIFT) as u32
    }

    /// This header with the low 31 bits of `hash` as its identity hash.
    #[inline]
    pub const fn with_hash(self, hash: u32) -> Self {
        Self(self.0 & !Self::HASH_MASK | (hash as u64) << Self::HASH_SHIFT & Self::HASH_MASK)
    }

    /// The lock state.
    #[inline]
    pub const fn lock_state(self) -> LockState {
        match self.0 & Self::LOCK_MASK {
            0 => LockState::Unlocked,
            1 => LockState::Locked,
            2 => LockState::Inflated,
            _ => LockState::Forwarded,
        }
    }

    /// This header in another lock state.
    #[inline]
    pub const fn with_lock_state(self, state: LockState) -> Self {
        Self(self.0 & !Self::LOCK_MASK | state as u64)
    }
}
