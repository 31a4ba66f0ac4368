//! A thread's own free cells: for each size class a span, and within it a zeroed run.

use std::ops::Range;

use molt_gc_api::Mutator;
use molt_gc_api::fast_path::{AllocationShape, SizeClasses};

use crate::heap::Heap;
use crate::size_class::{LARGEST_EXACT, REGION, SizeClass};

const CACHE_WORD: u8 = 0;
/// The first thread word that the cache leaves to others.
pub const FIRST_FREE_WORD: u8 = 1;

pub const SHAPE: AllocationShape =
    AllocationShape::SizeClasses(SizeClasses { table: CACHE_WORD, largest: LARGEST_EXACT as u16 });

/// Spans start small and double, so that a crowd of idle threads holds little.
const SMALLEST_SPAN: usize = 512;

/// The next free address of a run, and its end.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Run {
    top: usize,
    limit: usize,
}

#[repr(C)]
pub struct Cache {
    /// First, as the table that the fast path reads.
    runs: [Run; SizeClass::COUNT],
    span_ends: [usize; SizeClass::COUNT],
    span_sizes: [u16; SizeClass::COUNT],
    /// A bit for each class that has a span.
    held: u64,
}

impl Cache {
    pub fn attach(mutator: &Mutator) {
        let cache = Self { runs: [Run::default(); _], span_ends: [0; _], span_sizes: [0; _], held: 0 };
        mutator.set_word(CACHE_WORD, Box::into_raw(Box::new(cache)) as usize);
    }

    /// # Safety
    /// The mutator is attached, and is the calling thread's or is stopped. The result is dropped
    /// before the next safepoint.
    #[inline]
    pub unsafe fn of<'a>(mutator: &Mutator) -> &'a mut Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *(mutator.word(CACHE_WORD) as *mut Self) }
    }

    /// # Safety
    /// The mutator is the calling thread's, and allocates no more.
    pub unsafe fn detach(mutator: &Mutator, heap: &Heap) {
        // SAFETY: `attach` made the box.
        unsafe { Box::from_raw(Self::of(mutator)) }.retire(heap);
    }

    /// Takes a zeroed cell from the class's run.
    #[inline]
    pub fn take(&mut self, class: SizeClass) -> Option<usize> {
        let run = &mut self.runs[class.index()];
        let next = run.top + class.cell();
        (next <= run.limit).then(|| std::mem::replace(&mut run.top, next))
    }

    /// Makes the next gap in the class's span its run, and returns whether there was one.
    #[inline]
    pub fn next_run(&mut self, heap: &Heap, class: SizeClass, marked: bool) -> bool {
        let (run, end) = (&mut self.runs[class.index()], self.span_ends[class.index()]);
        let Range { start: top, end: limit } = heap.first_gap(class, run.limit..end).unwrap_or(end..end);
        *run = Run { top, limit };
        if top == limit {
            return false;
        }
        // SAFETY: the cells are free, and are in this thread's span.
        unsafe {
            (top as *mut u8).write_bytes(0, limit - top);
            if marked {
                heap.marks.mark_cells(top..limit, class.cell());
            }
        }
        true
    }

    /// Replaces a span that is used up, and returns whether the heap had another.
    pub fn next_span(&mut self, heap: &Heap, class: SizeClass) -> bool {
        let index = class.index();
        let size = (2 * usize::from(self.span_sizes[index])).clamp(SMALLEST_SPAN, REGION);
        let Some(span) = heap.take_span(class, size) else { return false };
        self.runs[index] = Run { top: span.start, limit: span.start };
        (self.span_ends[index], self.span_sizes[index]) = (span.end, size as u16);
        self.held |= 1 << index;
        true
    }

    /// Gives all spans back.
    pub fn retire(&mut self, heap: &Heap) {
        while let Some(class) = SizeClass::from_index(self.held.trailing_zeros() as usize) {
            self.held &= self.held - 1;
            let Run { top, limit } = std::mem::take(&mut self.runs[class.index()]);
            // SAFETY: the run is in the heap. Its cells stayed empty, and so lose any marks.
            unsafe { heap.marks.bits.disclaim(top..limit) };
            heap.return_span(class, top..std::mem::take(&mut self.span_ends[class.index()]));
            self.span_sizes[class.index()] /= 4;
        }
    }
}
