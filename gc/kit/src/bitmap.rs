//! One bit for each 8-byte word of the heap.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::{ConfigError, MarkDescription};

use crate::SideTable;
use crate::machine::count_ones;

/// A bitmap that threads can read and `claim` bits in at the same time.
///
/// # Safety of the `unsafe` methods
/// Addresses are aligned and lie in the heap that the bitmap was made for. The methods that
/// write without being atomic have the blocks that they touch to themselves.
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

    /// Its entry in a heap description, given the start of the heap that it was made for.
    pub fn describe(&self, heap_start: usize) -> MarkDescription {
        MarkDescription { heap_start, words: self.blocks.entry(heap_start) as usize }
    }

    /// Has the kernel supply the pages of the bits for `range`.
    pub unsafe fn populate(&self, range: Range<usize>) {
        // SAFETY: the type's contract.
        unsafe { self.blocks.populate(range) }
    }

    /// Asks for huge pages.
    pub fn prefer_huge_pages(&self) {
        self.blocks.prefer_huge_pages();
    }

    /// Where the bit of `address` is kept.
    #[inline(always)]
    pub fn location(&self, address: usize) -> usize {
        self.blocks.entry(address) as usize
    }

    /// The bits of the block that contains `address`.
    #[inline(always)]
    pub unsafe fn block(&self, address: usize) -> u64 {
        // SAFETY: the type's contract.
        unsafe { self.cell(address) }.load(Relaxed)
    }

    #[inline(always)]
    unsafe fn cell(&self, address: usize) -> &AtomicU64 {
        // SAFETY: the type's contract.
        unsafe { AtomicU64::from_ptr(self.blocks.entry(address)) }
    }

    /// Sets the bit of `address` atomically, and returns whether it was clear.
    #[inline(always)]
    pub unsafe fn claim(&self, address: usize) -> bool {
        // SAFETY: the type's contract.
        unsafe {
            !self.is_set(address) && self.cell(address).fetch_or(bit(address), Relaxed) & bit(address) == 0
        }
    }

    /// Sets the bits of a range that is not empty, and returns whether the first was clear. If it was
    /// not, the same range has been claimed before. The update is atomic if the bitmap `is_shared`.
    #[inline(always)]
    pub unsafe fn claim_range(&self, range: Range<usize>, is_shared: bool) -> bool {
        let (first, last) = (range.start, range.end - 8);
        let (head, tail) = (!(bit(first) - 1), bit(last) | (bit(last) - 1));
        let is_one_block = first ^ last < Self::BLOCK;
        // SAFETY: the type's contract; the blocks between the ends belong to this range alone.
        unsafe {
            let add = |address: usize, bits: u64| {
                let cell = self.cell(address);
                if is_shared {
                    return cell.fetch_or(bits, Relaxed);
                }
                let before = cell.load(Relaxed);
                cell.store(before | bits, Relaxed);
                before
            };
            let was_clear = add(first, if is_one_block { head & tail } else { head }) & bit(first) == 0;
            if was_clear && !is_one_block {
                self.blocks.fill((first | (Self::BLOCK - 1)) + 1..last & !(Self::BLOCK - 1), 0xff);
                add(last, tail);
            }
            was_clear
        }
    }

    /// The reverse of [`claim_range`](Self::claim_range): clears the bits, and returns whether the first was set.
    #[inline(always)]
    pub unsafe fn release_range(&self, range: Range<usize>, is_shared: bool) -> bool {
        let (first, last) = (range.start, range.end - 8);
        let (head, tail) = (!(bit(first) - 1), bit(last) | (bit(last) - 1));
        let is_one_block = first ^ last < Self::BLOCK;
        // SAFETY: the type's contract; the blocks between the ends belong to this range alone.
        unsafe {
            let remove = |address: usize, bits: u64| {
                let cell = self.cell(address);
                if is_shared {
                    return cell.fetch_and(!bits, Relaxed);
                }
                let before = cell.load(Relaxed);
                cell.store(before & !bits, Relaxed);
                before
            };
            let was_set = remove(first, if is_one_block { head & tail } else { head }) & bit(first) != 0;
            if was_set && !is_one_block {
                self.blocks.fill((first | (Self::BLOCK - 1)) + 1..last & !(Self::BLOCK - 1), 0);
                remove(last, tail);
            }
            was_set
        }
    }

    /// Replaces the bits of the block that contains `address`.
    #[inline(always)]
    pub unsafe fn set_block(&self, address: usize, bits: u64) {
        // SAFETY: the type's contract.
        unsafe { self.cell(address) }.store(bits, Relaxed);
    }

    /// Atomically sets the bit of every `stride` bytes of `range`, from its start.
    #[inline]
    pub unsafe fn claim_every(&self, range: Range<usize>, stride: usize) {
        let (mut pattern, mut width) = (1u64, stride / 8);
        while width < 64 {
            pattern |= pattern << width;
            width *= 2;
        }
        let mut address = range.start;
        while address < range.end {
            let bits = pattern << (address / 8 % 64) & bits_before(range.end, address);
            // SAFETY: the type's contract.
            unsafe { self.cell(address) }.fetch_or(bits, Relaxed);
            address = (address & !(Self::BLOCK - 1)) + 8 * bits.ilog2() as usize + stride;
        }
    }

    /// Atomically clears the bits of `range`.
    pub unsafe fn disclaim(&self, range: Range<usize>) {
        let mut address = range.start;
        while address < range.end {
            let bits = !(bit(address) - 1) & bits_before(range.end, address);
            // SAFETY: the type's contract.
            unsafe { self.cell(address) }.fetch_and(!bits, Relaxed);
            address = (address | (Self::BLOCK - 1)) + 1;
        }
    }

    /// Moves the whole blocks of `range` to `target`, leaving them clear, and counts their set bits.
    #[inline]
    pub unsafe fn move_blocks(&self, range: Range<usize>, target: &Self) -> usize {
        // SAFETY: the type's contract, for both bitmaps.
        let move_block = |block| unsafe {
            let bits = self.blocks.entry(block).replace(0);
            target.blocks.set(block, bits);
            count_ones(bits)
        };
        range.step_by(Self::BLOCK).map(move_block).sum()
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

    /// Clears every block that covers any part of `range`.
    pub unsafe fn clear_blocks(&self, range: Range<usize>) {
        // SAFETY: the type's contract.
        unsafe { self.blocks.fill(range, 0) }
    }

    /// How many bytes of its block, below `address`, have their bits set.
    #[inline(always)]
    pub unsafe fn bytes_set_before(&self, address: usize) -> usize {
        // SAFETY: the type's contract.
        count_ones(unsafe { self.block(address) } & (bit(address) - 1)) * 8
    }

    /// How many bytes of the block that contains `address` have their bits set.
    #[inline(always)]
    pub unsafe fn bytes_set_in_block(&self, address: usize) -> usize {
        // SAFETY: the type's contract.
        count_ones(unsafe { self.block(address) }) * 8
    }

    /// How many bytes of `range` have their bits set.
    #[inline]
    pub unsafe fn bytes_set(&self, range: Range<usize>) -> usize {
        let blocks = (range.start & !(Self::BLOCK - 1)..range.end & !(Self::BLOCK - 1)).step_by(Self::BLOCK);
        // SAFETY: the type's contract; the table covers the heap's end too.
        unsafe {
            let whole: usize = blocks.map(|block| self.bytes_set_in_block(block)).sum();
            whole + self.bytes_set_before(range.end) - self.bytes_set_before(range.start)
        }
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

    /// The runs of `range` whose bits equal `value`. Each is sought when the one before has been dealt with.
    pub unsafe fn runs(&self, value: bool, mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: the type's contract.
        std::iter::from_fn(move || unsafe {
            let start = self.find(value, range.clone());
            range.start = self.find(!value, start..range.end);
            (start < range.end).then_some(start..range.start)
        })
    }

    /// The addresses whose bits are set, in the blocks that start within `range`.
    #[inline(always)]
    pub unsafe fn set_addresses(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        // SAFETY: the type's contract.
        range.step_by(Self::BLOCK).flat_map(|block| Self::addresses_in(block, unsafe { self.block(block) }))
    }

    /// The addresses that these bits stand for, in the block that starts at `block`.
    #[inline(always)]
    pub fn addresses_in(block: usize, mut bits: u64) -> impl Iterator<Item = usize> + use<> {
        std::iter::from_fn(move || {
            let word = std::num::NonZero::new(bits)?.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(block + word * 8)
        })
    }
}

/// The bits below `end` of the block that contains `address`, which is itself below `end`.
#[inline(always)]
fn bits_before(end: usize, address: usize) -> u64 {
    if end ^ address < Bitmap::BLOCK { bit(end) - 1 } else { u64::MAX }
}

#[inline(always)]
fn bit(address: usize) -> u64 {
    1 << (address / 8 % 64)
}
