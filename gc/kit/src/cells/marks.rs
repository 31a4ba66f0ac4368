//! The marks of a heap of cells.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Object};

use super::{REGION, REGION_SHIFT};
use crate::{Bitmap, SideTable};

/// From this initial size, huge pages speed marking by more than they slow the start.
const LARGE_HEAP: usize = 512 << 20;

/// The mark bits, which are all clear between cycles.
///
/// # Safety of the `unsafe` methods
/// Addresses are in the heap.
pub struct MarkTable {
    pub(super) bits: Bitmap,
    /// Whether a region may have marks. The sweep of one that has none reads no bitmap.
    touched: SideTable<u8, REGION_SHIFT>,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl MarkTable {
    pub(super) fn new(heap: &Range<usize>, initial_bytes: usize) -> Result<Self, ConfigError> {
        let bits = Bitmap::new(heap)?;
        if initial_bytes >= LARGE_HEAP {
            bits.prefer_huge_pages();
        }
        Ok(Self { bits, touched: SideTable::new(heap)? })
    }

    /// Where the mark of `object` is kept.
    #[inline(always)]
    pub fn location(&self, object: Object) -> usize {
        self.bits.location(object.address())
    }

    /// Marks `object`, and returns whether it was unmarked. Unless the table `is_shared`, no other thread is marking.
    #[inline(always)]
    pub unsafe fn mark(&self, object: Object, is_shared: bool) -> bool {
        let address = object.address();
        // SAFETY: the type's contract.
        unsafe {
            let is_new = if is_shared { self.bits.claim(address) } else { self.bits.set(address) };
            if is_new && self.touched(address).load(Relaxed) == 0 {
                self.touched(address).store(1, Relaxed);
            }
            is_new
        }
    }

    /// Whether `object` is marked.
    #[inline(always)]
    pub unsafe fn is_marked(&self, object: Object) -> bool {
        // SAFETY: the type's contract.
        unsafe { self.bits.is_set(object.address()) }
    }

    #[inline(always)]
    unsafe fn touched(&self, address: usize) -> &AtomicU8 {
        // SAFETY: the type's contract.
        unsafe { AtomicU8::from_ptr(self.touched.entry(address)) }
    }

    /// Marks the cells of `run` ahead of the objects that will fill them.
    pub(super) unsafe fn mark_cells(&self, run: Range<usize>, cell: usize) {
        // SAFETY: the type's contract.
        unsafe {
            self.touched(run.start).store(1, Relaxed);
            self.bits.claim_every(run, cell);
        }
    }

    /// Moves the marks of the region at `start` to `survivors`, and counts them. If the count is zero,
    /// `survivors` may be left as it was. The world is stopped.
    pub(super) unsafe fn move_region(&self, start: usize, survivors: &Bitmap) -> usize {
        // SAFETY: the type's contract.
        unsafe {
            if self.touched(start).swap(0, Relaxed) == 0 {
                return 0;
            }
            self.bits.move_blocks(start..start + REGION, survivors)
        }
    }
}
