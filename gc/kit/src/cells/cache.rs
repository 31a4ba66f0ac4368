//! A thread's own free cells: for each size class a span, and within it a zeroed run.

use std::ops::Range;

use molt_gc_api::Mutator;
use molt_gc_api::fast_path::{AllocationShape, SizeClasses};

use super::size_class::LARGEST_EXACT;
use super::{Heap, REGION, SizeClass};

const CACHE_WORD: u8 = 0;

/// Spans start small and double, so that a crowd of idle threads holds little.
const SMALLEST_SPAN: usize = 512;

/// What a new object must count as, for the cycle to keep it and to find it.
#[derive(Clone, Copy, PartialEq)]
pub enum Colour {
    /// Nothing.
    Plain,
    /// Marked, so that the coming sweep keeps it.
    Marked,
    /// One of the [survivors](Heap::survivors) of a sweep that has begun.
    Survivor,
}

/// The next free address of a run, and its end.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Run {
    top: usize,
    limit: usize,
}

/// The cells that one thread allocates from. It serves one heap for all its life.
#[repr(C)]
pub struct Cache {
    /// First, as the table that the fast path reads.
    runs: [Run; SizeClass::COUNT],
    span_ends: [usize; SizeClass::COUNT],
    span_sizes: [u16; SizeClass::COUNT],
    /// A bit for each class that has a span.
    held: u64,
    is_for_copies: bool,
}

impl Cache {
    /// The first thread word that it leaves to others.
    pub const FIRST_FREE_WORD: u8 = CACHE_WORD + 1;
    /// The fast path of a thread that has one.
    pub const SHAPE: AllocationShape =
        AllocationShape::SizeClasses(SizeClasses { table: CACHE_WORD, largest: LARGEST_EXACT as u16 });

    /// One of the collector's own, which fills the smallest gaps before it takes a new region.
    ///
    /// # Safety
    /// It is used with only one heap.
    pub unsafe fn for_copies() -> Self {
        Self::new(true)
    }

    fn new(is_for_copies: bool) -> Self {
        Self { runs: [Run::default(); _], span_ends: [0; _], span_sizes: [0; _], held: 0, is_for_copies }
    }

    /// Gives a thread its cache.
    pub fn attach(mutator: &Mutator) {
        let cache = Self::new(false);
        mutator.set_word(CACHE_WORD, Box::into_raw(Box::new(cache)) as usize);
    }

    /// A thread's cache.
    ///
    /// # Safety
    /// The mutator is attached, and is the calling thread's or is stopped. The result is dropped
    /// before the next safepoint, and is used only with the mutator's heap.
    #[inline]
    pub unsafe fn of<'a>(mutator: &Mutator) -> &'a mut Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *(mutator.word(CACHE_WORD) as *mut Self) }
    }

    /// Retires and frees a thread's cache.
    ///
    /// # Safety
    /// The mutator is the calling thread's, and allocates no more.
    pub unsafe fn detach(mutator: &Mutator, heap: &Heap) {
        // SAFETY: `attach` made the box.
        unsafe { Box::from_raw(Self::of(mutator)) }.retire(heap);
    }

    /// Takes a zeroed cell, from another span if need be.
    pub fn allocate(&mut self, heap: &Heap, class: SizeClass) -> Option<usize> {
        self.take(heap, class, Colour::Plain)
            .or_else(|| self.next_span(heap, class).then(|| self.allocate(heap, class))?)
    }

    /// Takes a zeroed cell from the class's span.
    #[inline]
    pub fn take(&mut self, heap: &Heap, class: SizeClass, colour: Colour) -> Option<usize> {
        self.bump(class).or_else(|| self.next_run(heap, class, colour).then(|| self.bump(class))?)
    }

    #[inline]
    fn bump(&mut self, class: SizeClass) -> Option<usize> {
        let run = &mut self.runs[class.index()];
        let next = run.top + class.cell();
        (next <= run.limit).then(|| std::mem::replace(&mut run.top, next))
    }

    /// Makes the next gap in the class's span its run, and returns whether there was one.
    #[inline]
    fn next_run(&mut self, heap: &Heap, class: SizeClass, colour: Colour) -> bool {
        let (run, end) = (&mut self.runs[class.index()], self.span_ends[class.index()]);
        let Range { start: top, end: limit } = heap.first_gap(class, run.limit..end).unwrap_or(end..end);
        *run = Run { top, limit };
        if top == limit {
            return false;
        }
        // SAFETY: the cells are free, and are in this thread's span.
        unsafe {
            (top as *mut u8).write_bytes(0, limit - top);
            match colour {
                Colour::Plain => {}
                Colour::Marked => heap.marks.mark_cells(top..limit, class.cell()),
                Colour::Survivor => heap.add_survivors(class, top..limit),
            }
        }
        true
    }

    /// Replaces a span that is used up, and returns whether the heap had another.
    pub fn next_span(&mut self, heap: &Heap, class: SizeClass) -> bool {
        let index = class.index();
        let size = (2 * usize::from(self.span_sizes[index])).clamp(SMALLEST_SPAN, REGION);
        let Some(span) = heap.take_span(class, size, self.is_for_copies) else { return false };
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
            [&heap.marks.bits, &heap.survivors]
                .into_iter()
                .for_each(|bits| unsafe { bits.disclaim(top..limit) });
            heap.return_span(class, top..std::mem::take(&mut self.span_ends[class.index()]));
            self.span_sizes[class.index()] /= 4;
        }
    }
}
