//! Where one worker of a pause puts its copies.

use std::ops::Range;

use molt_gc_api::Object;

use super::{BlockKind, GapHeap};
use crate::{Space, copy_object, prefetch};

/// An object above this size that does not fit the current gap goes to free lines, rather than pass many gaps by.
const LARGEST_SKIPPER: usize = 512;
/// One up to this size goes to a gap that has been passed by, if there is any, rather than spoil a longer one.
const LARGEST_SCRAP: usize = 56;
const SHORTEST_SCRAP: usize = 24;
const MOST_SCRAPS: usize = 1024;

/// It lives only in a pause, and its copies are live once it is dropped. That is the reason for each `unsafe` block.
#[derive(Debug)]
pub struct Copies<'a> {
    heap: &'a GapHeap,
    sources: &'static [BlockKind],
    main: Cursor,
    overflow: Cursor,
    scrap: Gap,
    scraps: Vec<Range<usize>>,
}

/// What came of an attempt to copy.
#[derive(Debug)]
pub enum Copied {
    /// The copy is kept.
    To(Object),
    /// It was made, and withdrawn.
    Unwanted,
    /// None was made.
    NoRoom,
}

#[derive(Debug, Default)]
struct Gap {
    /// Where the copies begin that are not yet in the live bitmap.
    start: usize,
    free: Range<usize>,
}

/// It goes through the gaps of one block after another.
#[derive(Debug, Default)]
struct Cursor {
    gap: Gap,
    block: Option<usize>,
    is_exhausted: bool,
}

impl<'a> Copies<'a> {
    /// It takes blocks of the kinds in `sources`, best first.
    ///
    /// # Safety
    /// It lives in a pause, which then [sweeps](GapHeap::sweep_filled).
    pub unsafe fn new(heap: &'a GapHeap, sources: &'static [BlockKind]) -> Self {
        let (main, overflow, scrap, scraps) = Default::default();
        Self { heap, sources, main, overflow, scrap, scraps }
    }

    /// Copies an object that is not large, if there is room, and keeps the copy if it `is_wanted`.
    ///
    /// # Safety
    /// The object has this size.
    #[inline(always)]
    pub unsafe fn copy(
        &mut self,
        (object, size): (Object, usize),
        is_wanted: impl FnOnce(Object) -> bool,
    ) -> Copied {
        let fits = self.main.gap.fits(size) && (size > LARGEST_SCRAP || self.scraps.is_empty());
        let Some(Gap { free, .. }) = (if fits { Some(&mut self.main.gap) } else { self.find(size) }) else {
            return Copied::NoRoom;
        };
        let copy = Object::from_address(free.start);
        // SAFETY: the caller's promise, and the gap is this worker's.
        unsafe {
            if free.start + size + Space::SLACK <= free.end {
                copy_object(object, copy, size);
            } else {
                (object.address() as *const u8).copy_to_nonoverlapping(free.start as *mut u8, size);
            }
        }
        if !is_wanted(copy) {
            return Copied::Unwanted;
        }
        free.start += size;
        Copied::To(copy)
    }

    #[inline(never)]
    fn find(&mut self, size: usize) -> Option<&mut Gap> {
        let Self { heap, sources, main, overflow, scrap, scraps } = self;
        while size <= LARGEST_SCRAP
            && !scrap.fits(size)
            && let Some(next) = scraps.pop()
        {
            scrap.replace(heap, next);
        }
        match size {
            ..=LARGEST_SCRAP if scrap.fits(size) => Some(scrap),
            ..=LARGEST_SKIPPER => main.advance(heap, size, sources, scraps),
            _ => overflow.advance(heap, size, &[BlockKind::Free, BlockKind::Roomy], scraps),
        }
    }
}

impl Gap {
    #[inline(always)]
    fn fits(&self, size: usize) -> bool {
        self.free.start + size <= self.free.end
    }

    /// Makes its copies live, and returns what was left of it.
    fn replace(&mut self, heap: &GapHeap, next: Range<usize>) -> Range<usize> {
        if self.start < self.free.start {
            // SAFETY: see `Copies`. No other worker uses this block.
            unsafe { heap.live.claim_range(self.start..self.free.start, false) };
        }
        std::mem::replace(self, Self { start: next.start, free: next }).free
    }
}

impl Cursor {
    /// Goes on to a gap of at least `size` bytes, if it is not in one, and adds those that it passes to `scraps`.
    fn advance(
        &mut self,
        heap: &GapHeap,
        size: usize,
        sources: &[BlockKind],
        scraps: &mut Vec<Range<usize>>,
    ) -> Option<&mut Gap> {
        while !self.gap.fits(size) && !self.is_exhausted {
            // SAFETY: see `Copies`.
            let next = self.block.and_then(|index| unsafe {
                heap.live.runs(false, self.gap.free.end..heap.block(index).end).next()
            });
            let next = next.unwrap_or_else(|| self.change_block(heap, size, sources));
            prefetch(next.start);
            let passed = self.gap.replace(heap, next);
            if passed.len() >= SHORTEST_SCRAP && scraps.len() < MOST_SCRAPS {
                scraps.push(passed);
            }
        }
        (!self.is_exhausted).then_some(&mut self.gap)
    }

    /// Returns the empty range at the start of the new block.
    fn change_block(&mut self, heap: &GapHeap, size: usize, sources: &[BlockKind]) -> Range<usize> {
        // The pause gives it back at its end, or it might be taken again for the same object.
        heap.filled.lock().extend(self.block);
        self.block =
            heap.take(sources, if size > LARGEST_SKIPPER { size } else { 0 }).map(|(index, _)| index);
        self.is_exhausted = self.block.is_none();
        let start = self.block.map_or(0, |index| heap.block(index).start);
        start..start
    }
}

impl Drop for Copies<'_> {
    fn drop(&mut self) {
        for gap in [&mut self.main.gap, &mut self.overflow.gap, &mut self.scrap] {
            gap.replace(self.heap, 0..0);
        }
        self.heap.filled.lock().extend([self.main.block, self.overflow.block].into_iter().flatten());
    }
}
