//! One bit for each 8-byte word of the heap.

use std::ops::Range;

use molt_gc_api::ConfigError;

use crate::SideTable;

/// A bitmap for one thread at a time.
///
/// # Safety of the `unsafe` methods
/// Addresses are aligned and lie in the heap that the bitmap was made for, and no other thread is
/// using it.
#[derive(Debug)]
pub struct Bitmap {
    blocks: SideTable<u64, 9>,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl Bitmap {
    /// The bytes of heap whose bits make up one 64-bit block.
    pub const BLOCK: usize = 512;

    /// A clear bitmap for `heap`.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self { blocks: SideTable::new(heap)? })
    }

    /// The bits of the block that contains `address`.
    #[inline(always)]
    pub unsafe fn block(&self, address: usize) -> u64 {
        // SAFETY: the type's contract.
        unsafe { self.blocks.get(address) }
    }

    /// Whether the bit of `address` is set.
    #[inline(always)]
    pub unsafe fn is_set(&self, address: usize) -> bool {
        // SAFETY: the type's contract.
        unsafe { self.block(address) & bit(address) != 0 }
    }

    /// Sets the bit of `address`, and returns whether it was clear.
    #[inline(always)]
    pub unsafe fn set(&self, address: usize) -> bool {
        // SAFETY: the type's contract.
        unsafe {
            let was_clear = !self.is_set(address);
            if was_clear {
                *self.blocks.entry(address) |= bit(address);
            }
            was_clear
        }
    }

    /// Clears the bit of `address`.
    #[inline]
    pub unsafe fn clear(&self, address: usize) {
        // SAFETY: the type's contract.
        unsafe { *self.blocks.entry(address) &= !bit(address) }
    }

    /// Sets the bits of a range that is not empty.
    #[inline(always)]
    pub unsafe fn set_range(&self, range: Range<usize>) {
        let last = range.end - 8;
        let (head, tail) = (!(bit(range.start) - 1), bit(last) | (bit(last) - 1));
        // SAFETY: the type's contract.
        unsafe {
            if range.start ^ last < Self::BLOCK {
                *self.blocks.entry(range.start) |= head & tail;
            } else {
                *self.blocks.entry(range.start) |= head;
                self.blocks.fill((range.start | (Self::BLOCK - 1)) + 1..last & !(Self::BLOCK - 1), 0xff);
                *self.blocks.entry(last) |= tail;
            }
        }
    }

    /// Clears every block that covers any part of `range`.
    pub unsafe fn clear_blocks(&self, range: Range<usize>) {
        // SAFETY: the type's contract.
        unsafe { self.blocks.fill(range, 0) }
    }

    /// How many bytes of its block, below `address`, have their bits set.
    #[inline(always)]
    pub unsafe fn bytes_set_before(&self, address: usize) -> usize {
        // SAFETY: the type's contract.
        (unsafe { self.block(address) } & (bit(address) - 1)).count_ones() as usize * 8
    }

    /// The first address in `range` whose bit equals `value`, or else the end of the range.
    #[inline(always)]
    pub unsafe fn find(&self, value: bool, range: Range<usize>) -> usize {
        let invert = if value { 0 } else { u64::MAX };
        let mut address = range.start;
        while address < range.end {
            // SAFETY: the type's contract.
            let ahead = (unsafe { self.block(address) } ^ invert) >> (address / 8 % 64);
            if ahead != 0 {
                return range.end.min(address + ahead.trailing_zeros() as usize * 8);
            }
            address = (address | (Self::BLOCK - 1)) + 1;
        }
        range.end
    }
}

#[inline(always)]
fn bit(address: usize) -> u64 {
    1 << (address / 8 % 64)
}
