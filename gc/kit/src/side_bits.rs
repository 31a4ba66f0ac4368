//! Small entries beside the heap that threads update at the same time.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering, Ordering::Relaxed};

use molt_gc_api::ConfigError;
use molt_gc_api::fast_path::SideField;

use crate::Reservation;

/// An entry of 1, 2, 4 or 8 `BITS` for every `1 << SHIFT` bytes of heap, at first zero.
///
/// # Safety of the `unsafe` methods
/// Addresses lie in the heap that the table was made for.
#[derive(Debug)]
pub struct SideBits<const BITS: u32, const SHIFT: u32> {
    /// Where the entry of address zero would be.
    base: usize,
    memory: Reservation,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl<const BITS: u32, const SHIFT: u32> SideBits<BITS, SHIFT> {
    /// The greatest value of an entry.
    pub const MAX: u8 = {
        assert!(matches!(BITS, 1 | 2 | 4 | 8), "an entry has 1, 2, 4 or 8 bits");
        u8::MAX >> (8 - BITS)
    };
    /// Log2 of the bytes of heap that a byte covers.
    const BYTE_SHIFT: u32 = SHIFT + 3 - BITS.ilog2();

    /// A table for `heap`, its end included.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        let memory = Reservation::new((heap.len() >> Self::BYTE_SHIFT) + 2)?;
        Ok(Self { base: memory.range().start.wrapping_sub(heap.start >> Self::BYTE_SHIFT), memory })
    }

    /// Asks for huge pages, which suit a large table that is read at random.
    pub fn prefer_huge_pages(&self) {
        self.memory.prefer_huge_pages();
    }

    /// The table, for [`Builder::side_entry`](molt_gc_api::fast_path::Builder::side_entry).
    pub fn field(&self) -> SideField {
        SideField { base: self.base, granule_shift: SHIFT as u8, bits_shift: BITS.ilog2() as u8 }
    }

    /// The byte of an entry, and the entry's lowest bit in it.
    #[inline(always)]
    unsafe fn place(&self, address: usize) -> (&AtomicU8, u32) {
        // SAFETY: the type's contract.
        let byte =
            unsafe { AtomicU8::from_ptr(self.base.wrapping_add(address >> Self::BYTE_SHIFT) as *mut u8) };
        (byte, ((address >> SHIFT) * BITS as usize % 8) as u32)
    }

    /// Reads the entry that covers `address`.
    #[inline(always)]
    pub unsafe fn get(&self, address: usize, order: Ordering) -> u8 {
        // SAFETY: the type's contract.
        let (byte, position) = unsafe { self.place(address) };
        byte.load(order) >> position & Self::MAX
    }

    /// Replaces the entry with what `change` makes of it, atomically, unless that is `None`. Returns what it was.
    #[inline]
    pub unsafe fn update(
        &self,
        address: usize,
        order: Ordering,
        mut change: impl FnMut(u8) -> Option<u8>,
    ) -> u8 {
        // SAFETY: the type's contract.
        let (byte, position) = unsafe { self.place(address) };
        let reading = match order {
            Ordering::AcqRel => Ordering::Acquire,
            Ordering::Release => Relaxed,
            order => order,
        };
        let replace = |old: u8| {
            Some(
                old & !(Self::MAX << position)
                    | (change(old >> position & Self::MAX)? & Self::MAX) << position,
            )
        };
        let (Ok(old) | Err(old)) = byte.fetch_update(order, reading, replace);
        old >> position & Self::MAX
    }

    /// Writes the entry atomically, and returns what it was.
    #[inline]
    pub unsafe fn swap(&self, address: usize, value: u8, order: Ordering) -> u8 {
        // SAFETY: the type's contract.
        unsafe { self.update(address, order, |old| (old != value).then_some(value)) }
    }

    /// Writes the entry and all that share its byte, with one relaxed store.
    #[inline(always)]
    pub unsafe fn set_with_neighbours(&self, address: usize, value: u8) {
        // SAFETY: the type's contract.
        unsafe { self.place(address) }.0.store((value & Self::MAX) * (u8::MAX / Self::MAX), Relaxed);
    }

    /// Writes the entries that cover any part of `range`, which no other thread is using. Their neighbours may
    /// be in use.
    #[inline]
    pub unsafe fn fill(&self, range: Range<usize>, value: u8) {
        let span = 1 << Self::BYTE_SHIFT;
        let first_whole = range.start.next_multiple_of(span).min(range.end);
        let whole = first_whole..(range.end / span * span).max(first_whole);
        // SAFETY: the type's contract, and the whole bytes are the caller's.
        unsafe {
            for part in
                [range.start..whole.start, whole.end..range.end].into_iter().filter(|part| !part.is_empty())
            {
                (part.start >> SHIFT..=(part.end - 1) >> SHIFT)
                    .for_each(|entry| _ = self.swap(entry << SHIFT, value, Relaxed));
            }
            self.place(whole.start)
                .0
                .as_ptr()
                .write_bytes((value & Self::MAX) * (u8::MAX / Self::MAX), whole.len() / span);
        }
    }
}
