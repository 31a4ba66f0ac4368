//! The work lists of a trace.

use std::ops::Range;

use molt_gc_api::{ARRAY_BASE, Encoding, HeapSlot, Object};

/// Elements of a reference array that are yet to be scanned. Taking a few at a time keeps a huge
/// array from flooding the work list.
#[derive(Clone, Debug)]
pub struct ArraySlice {
    /// The array.
    pub array: Object,
    /// The addresses of the elements.
    pub elements: Range<usize>,
}

impl ArraySlice {
    /// The most bytes of elements that are scanned at once.
    pub const STEP: usize = 512;

    /// All of `array`.
    ///
    /// # Safety
    /// It is a reference array in a heap with this encoding.
    #[inline(always)]
    pub unsafe fn whole(array: Object, encoding: Encoding) -> Self {
        let first = array.slot(ARRAY_BASE);
        // SAFETY: the caller's promise.
        let end = first.step(unsafe { array.array_length() } as usize, encoding);
        Self { array, elements: first.address()..end.address() }
    }

    /// Returns the first few slots, and leaves the rest on `later`.
    #[inline(always)]
    pub fn split(self, encoding: Encoding, later: &mut Vec<Self>) -> impl Iterator<Item = HeapSlot> + use<> {
        let Range { start, mut end } = self.elements;
        if end > start + Self::STEP {
            later.push(Self { elements: start + Self::STEP..end, ..self });
            end = start + Self::STEP;
        }
        let count = end.saturating_sub(start) >> encoding.slot_shift;
        (0..count).map(move |index| HeapSlot::from_address(start).step(index, encoding))
    }
}
