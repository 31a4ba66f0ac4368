//! The three sorts of place that hold a reference. In each, all-zero bits read as null.
//!
//! The methods here touch raw bits and run no barrier. The VM uses them only where the collector's
//! fast paths say that the access is plain.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::Object;

/// How the collector stores addresses in heap slots and global slots.
///
/// A heap slot holds `address >> address_shift << colour_bits`, and a global slot holds
/// `address << colour_bits`. The colour bits are the collector's.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// Log2 of a heap slot's size: 2 or 3.
    pub slot_shift: u8,
    /// How many of an address's low zero bits a heap slot drops: 0 or 3.
    pub address_shift: u8,
    /// How many bits lie below the address.
    pub colour_bits: u8,
}

impl Default for Encoding {
    fn default() -> Self {
        Self::WIDE
    }
}

impl Encoding {
    /// 32-bit addresses, for a heap below 4 GB.
    pub const NARROW: Self = Self { slot_shift: 2, address_shift: 0, colour_bits: 0 };
    /// 32-bit word numbers, for a heap below 32 GB.
    pub const SHIFTED: Self = Self { slot_shift: 2, address_shift: 3, colour_bits: 0 };
    /// 64-bit addresses.
    pub const WIDE: Self = Self { slot_shift: 3, address_shift: 0, colour_bits: 0 };

    pub(crate) const fn is_valid(self) -> bool {
        matches!(
            (self.slot_shift, self.address_shift, self.colour_bits),
            (2, 0, 0) | (2, 3, 0..=8) | (3, 0 | 3, 0..=16)
        )
    }

    /// The size of a heap slot: 4 or 8.
    #[inline]
    pub const fn slot_bytes(self) -> usize {
        1 << self.slot_shift
    }

    /// Whether heap slots are 32 bits wide.
    #[inline]
    pub const fn is_narrow(self) -> bool {
        self.slot_shift == 2
    }

    /// The bits of an uncoloured heap slot that refers to `object`.
    #[inline]
    pub const fn encode(self, object: Object) -> u64 {
        object.address() as u64 >> self.address_shift << self.colour_bits
    }

    /// The address in a heap slot's bits.
    #[inline]
    pub const fn decode(self, bits: u64) -> Object {
        Object::from_address((bits >> self.colour_bits << self.address_shift) as usize)
    }

    /// The encoding of global slots, which are always 64 bits wide.
    #[inline]
    pub const fn of_globals(self) -> Self {
        Self { colour_bits: self.colour_bits, ..Self::WIDE }
    }
}

/// What every sort of slot has.
macro_rules! address_methods {
    () => {
        /// The slot at `address`.
        #[inline]
        pub const fn from_address(address: usize) -> Self {
            Self(address)
        }

        /// The slot's own address.
        #[inline]
        pub const fn address(self) -> usize {
            self.0
        }
    };
}

/// Evaluates `$body` with `$cell` as the atomic of the slot's width.
macro_rules! with_cell {
    ($slot:expr, $encoding:expr, |$cell:ident| $body:expr) => {
        // SAFETY: the caller promises that the slot exists, and a slot is aligned to its width.
        unsafe {
            if $encoding.is_narrow() {
                let $cell = AtomicU32::from_ptr($slot.0 as *mut u32);
                $body
            } else {
                let $cell = AtomicU64::from_ptr($slot.0 as *mut u64);
                $body
            }
        }
    };
}

/// A reference field or array element, in the collector's [`Encoding`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeapSlot(usize);

impl HeapSlot {
    /// Nulls the slot atomically, and returns what it held.
    ///
    /// # Safety
    /// The slot exists.
    #[inline]
    pub unsafe fn take(self, encoding: Encoding) -> Object {
        encoding.decode(with_cell!(self, encoding, |cell| cell.swap(0, SeqCst) as _))
    }

    address_methods!();

    /// The slot `count` elements further along an array.
    #[inline]
    pub const fn step(self, count: usize, encoding: Encoding) -> Self {
        Self(self.0 + (count << encoding.slot_shift))
    }

    /// Reads the slot's bits.
    ///
    /// # Safety
    /// The slot is in an object of a heap that uses `encoding`.
    #[inline]
    pub unsafe fn bits(self, encoding: Encoding) -> u64 {
        with_cell!(self, encoding, |cell| cell.load(Acquire) as _)
    }

    /// Writes the slot's bits.
    ///
    /// # Safety
    /// As for [`bits`](Self::bits).
    #[inline]
    pub unsafe fn set_bits(self, encoding: Encoding, bits: u64) {
        with_cell!(self, encoding, |cell| cell.store(bits as _, Release))
    }

    /// Reads and decodes the slot.
    ///
    /// # Safety
    /// As for [`bits`](Self::bits).
    #[inline]
    pub unsafe fn read(self, encoding: Encoding) -> Object {
        // SAFETY: the caller's promise.
        encoding.decode(unsafe { self.bits(encoding) })
    }

    /// Encodes and writes `value`.
    ///
    /// # Safety
    /// As for [`bits`](Self::bits).
    #[inline]
    pub unsafe fn write(self, encoding: Encoding, value: Object) {
        // SAFETY: the caller's promise.
        unsafe { self.set_bits(encoding, encoding.encode(value)) }
    }

    /// Copies the bits of `count` slots to `to`; the ranges may overlap.
    ///
    /// # Safety
    /// As for [`bits`](Self::bits), of every slot in both ranges.
    #[inline]
    pub unsafe fn copy_to(self, to: Self, count: usize, encoding: Encoding) {
        // SAFETY: the caller's promise. Between aligned ranges `memmove` writes whole slots at a
        // time, so a racing thread never reads half a reference.
        unsafe { (self.0 as *const u8).copy_to(to.0 as *mut u8, count << encoding.slot_shift) }
    }

    /// Writes `value` if the slot holds `expected`, and returns what it held.
    ///
    /// # Safety
    /// As for [`bits`](Self::bits).
    #[inline]
    pub unsafe fn compare_exchange(self, encoding: Encoding, expected: Object, value: Object) -> Object {
        // SAFETY: the caller's promise.
        encoding.decode(unsafe {
            self.exchange_bits(encoding, encoding.encode(expected), encoding.encode(value))
        })
    }

    /// Writes `value` if the slot's bits are `expected`, and returns what they were.
    ///
    /// # Safety
    /// As for [`bits`](Self::bits).
    #[inline]
    pub unsafe fn exchange_bits(self, encoding: Encoding, expected: u64, value: u64) -> u64 {
        with_cell!(self, encoding, |cell| {
            let (Ok(bits) | Err(bits)) = cell.compare_exchange(expected as _, value as _, SeqCst, SeqCst);
            bits as _
        })
    }
}

/// A 64-bit cell outside the heap that any thread may access, through the collector: a global
/// handle, a class's hold on its mirror, an entry of a weak table.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalSlot(usize);

impl GlobalSlot {
    /// The slot that `cell` is.
    #[inline]
    pub fn new(cell: &AtomicU64) -> Self {
        Self(cell.as_ptr() as usize)
    }

    address_methods!();

    /// The same cell, for use with [`Encoding::of_globals`].
    #[inline]
    pub const fn as_heap_slot(self) -> HeapSlot {
        HeapSlot(self.0)
    }

    /// Reads and decodes the slot.
    ///
    /// # Safety
    /// The slot has not been freed, and belongs to a heap that uses `encoding`.
    #[inline]
    pub unsafe fn read(self, encoding: Encoding) -> Object {
        // SAFETY: a global slot is a wide slot that lies outside the heap.
        unsafe { HeapSlot(self.0).read(encoding.of_globals()) }
    }

    /// Encodes and writes `value`.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline]
    pub unsafe fn write(self, encoding: Encoding, value: Object) {
        // SAFETY: as in `read`.
        unsafe { HeapSlot(self.0).write(encoding.of_globals(), value) }
    }

    /// Writes `value` atomically, and returns what the slot held.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline]
    pub unsafe fn replace(self, encoding: Encoding, value: Object) -> Object {
        let encoding = encoding.of_globals();
        // SAFETY: a global slot is an aligned 64-bit cell.
        encoding
            .decode(unsafe { AtomicU64::from_ptr(self.0 as *mut u64) }.swap(encoding.encode(value), SeqCst))
    }
}

/// A 64-bit plain address that the VM uses without a barrier: in a frame, a local handle, a lock
/// stack or a compiled method's constants.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlainSlot(usize);

impl PlainSlot {
    /// The slot that `cell` points to.
    #[inline]
    pub fn new(cell: *mut Object) -> Self {
        Self(cell as usize)
    }

    address_methods!();

    /// Reads the slot.
    ///
    /// # Safety
    /// The slot's frame, handle or code still exists.
    #[inline]
    pub unsafe fn read(self) -> Object {
        // SAFETY: a plain slot is an uncoloured wide slot that lies outside the heap.
        unsafe { HeapSlot(self.0).read(Encoding::WIDE) }
    }

    /// Writes the slot.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline]
    pub unsafe fn write(self, value: Object) {
        // SAFETY: as in `read`.
        unsafe { HeapSlot(self.0).write(Encoding::WIDE, value) }
    }
}
