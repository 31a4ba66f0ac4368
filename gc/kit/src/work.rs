//! The work lists of a trace.

use std::ops::Range;

use molt_gc_api::{ARRAY_BASE, ConfigError, Encoding, HeapSlot, Object};

use crate::Bitmap;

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

/// A stack of objects of bounded size. What does not fit is noted in a bitmap, and found again when
/// the stack is empty, so marking never fails for lack of memory.
#[derive(Debug)]
pub struct MarkStack {
    objects: Vec<Object>,
    limit: usize,
    spilled: Bitmap,
    /// Bounds the set bits of `spilled`.
    spilled_range: Option<Range<usize>>,
    overflows: u64,
}

impl MarkStack {
    /// A stack for objects of `heap` that holds at most `limit` of them, and at least one.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>, limit: usize) -> Result<Self, ConfigError> {
        let spilled = Bitmap::new(heap)?;
        Ok(Self { objects: Vec::new(), limit: limit.max(1), spilled, spilled_range: None, overflows: 0 })
    }

    /// Adds an object.
    ///
    /// # Safety
    /// It is in the stack's heap.
    #[inline(always)]
    pub unsafe fn push(&mut self, object: Object) {
        if self.objects.len() < self.limit {
            self.objects.push(object);
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.spill(object.address()) }
        }
    }

    /// Removes an object.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Object> {
        self.objects.pop().or_else(|| self.spilled_range.take().and_then(|range| self.recover(range)))
    }

    /// How many pushes have found the stack full since this was last asked.
    pub fn take_overflows(&mut self) -> u64 {
        std::mem::take(&mut self.overflows)
    }

    #[cold]
    unsafe fn spill(&mut self, address: usize) {
        // SAFETY: the address is in the heap.
        unsafe { self.spilled.set(address) };
        let range = self.spilled_range.take().unwrap_or(address..address);
        self.spilled_range = Some(range.start.min(address)..range.end.max(address + 8));
        self.overflows += 1;
    }

    /// Half fills the stack from the bitmap, which leaves room for what those objects refer to.
    #[cold]
    fn recover(&mut self, mut range: Range<usize>) -> Option<Object> {
        while self.objects.len() < self.limit.div_ceil(2) {
            // SAFETY: the range spans addresses that were pushed.
            unsafe {
                range.start = self.spilled.find(true, range.clone());
                if range.is_empty() {
                    return self.objects.pop();
                }
                self.spilled.clear(range.start);
            }
            self.objects.push(Object::from_address(range.start));
        }
        self.spilled_range = Some(range);
        self.objects.pop()
    }
}
