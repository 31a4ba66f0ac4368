//! What marking leaves behind for the plan.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Encoding, Object};

use crate::{Bitmap, Marks, SideTable, Slots};

const PAGE_SHIFT: u32 = 12;
/// The objects that start in one page move together.
pub(super) const PAGE: usize = 1 << PAGE_SHIFT;

/// The outcome of a full collection's marking.
#[derive(Debug)]
pub struct Liveness {
    /// A bit for every live word.
    pub(super) words: Bitmap,
    /// For each page, the end of the live object that runs into it from below, or zero.
    overhangs: SideTable<usize, PAGE_SHIFT>,
    /// For each page, the highest address that an object starting in it refers to.
    pub(super) reach: SideTable<usize, PAGE_SHIFT>,
}

impl Liveness {
    pub(super) fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self { words: Bitmap::new(heap)?, overhangs: SideTable::new(heap)?, reach: SideTable::new(heap)? })
    }

    pub(super) unsafe fn clear(&self, range: Range<usize>) {
        // SAFETY: the range is in the heap.
        unsafe {
            self.words.clear_blocks(range.clone());
            self.overhangs.fill(range.clone(), 0);
            self.reach.fill(range, 0);
        }
    }

    /// How many bytes of `range` belong to live objects.
    ///
    /// # Safety
    /// The range is aligned, and in the heap.
    #[inline]
    pub unsafe fn bytes_in(&self, range: Range<usize>) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.words.bytes_set(range) }
    }

    /// The lowest address from the start of `page` on that is not inside an earlier object.
    #[inline]
    pub(super) unsafe fn boundary(&self, page: usize) -> usize {
        // SAFETY: the page is in the heap.
        unsafe { self.overhangs.get(page) }.max(page)
    }

    /// Marks the object or filler at `extent`, and returns whether it was unmarked.
    #[inline(always)]
    pub(super) unsafe fn mark(&self, extent: Range<usize>, is_shared: bool) -> bool {
        // SAFETY: the extent is in the heap, and only the worker that marks it notes its overhangs.
        unsafe {
            let is_first = self.words.claim_range(extent.clone(), is_shared);
            let mut page = (extent.start | (PAGE - 1)) + 1;
            while page < extent.end && is_first {
                self.overhangs.set(page, extent.end);
                page += PAGE;
            }
            is_first
        }
    }
}

pub(super) struct LiveMarks<'a, S> {
    liveness: &'a Liveness,
    /// Whether other workers are marking too.
    is_shared: bool,
    /// How much this worker has marked.
    pub bytes: usize,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S> LiveMarks<'a, S> {
    pub fn new(liveness: &'a Liveness, workers: usize) -> Self {
        Self { liveness, is_shared: workers > 1, bytes: 0, slots: PhantomData }
    }
}

impl<S: Slots> Marks for LiveMarks<'_, S> {
    #[inline(always)]
    fn encoding(&self) -> Encoding {
        S::ENCODING
    }

    #[inline(always)]
    unsafe fn is_live(&self, object: Object) -> bool {
        // SAFETY: the trait's contract.
        unsafe { self.liveness.words.is_set(object.address()) }
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        // SAFETY: the trait's contract.
        let is_first =
            unsafe { self.liveness.mark(object.address()..object.address() + size, self.is_shared) };
        if is_first {
            self.bytes += size;
        }
        is_first
    }

    #[inline(always)]
    unsafe fn note_reach(&mut self, holder: Object, highest: usize) {
        // SAFETY: the trait's contract.
        let reach = unsafe { AtomicUsize::from_ptr(self.liveness.reach.entry(holder.address())) };
        if highest > reach.load(Relaxed) {
            // Rounding up makes this update rare.
            reach.fetch_max(highest | (PAGE - 1), Relaxed);
        }
    }
}
