//! Placing survivors, with no other worker to reckon with.

use std::ops::Range;

use molt_gc_api::{Header, Object};
use molt_gc_kit::generational::{Copier, Heap};
use molt_gc_kit::{AgeTable, ObjectStarts, age, copy_object, older, prefetch};

pub struct BumpCopier<'a> {
    starts: &'a ObjectStarts,
    /// Objects of this age are promoted.
    threshold: usize,
    /// The free part of the survivor space that is being filled.
    pub survivor: Range<usize>,
    pub old_top: usize,
    pub ages: AgeTable,
}

impl<'a> BumpCopier<'a> {
    pub fn new(heap: &'a Heap, threshold: usize) -> Self {
        let (survivor, old_top) = (heap.survivor_roles().1.free(), heap.old.used().end);
        Self { starts: &heap.starts, threshold, survivor, old_top, ages: AgeTable::default() }
    }
}

impl Copier for BumpCopier<'_> {
    #[inline(always)]
    unsafe fn copy(&mut self, object: Object, mut header: Header, size: usize) -> Option<Object> {
        // SAFETY: the old generation's reservation has room for all that the young one holds, and
        // each space has slack for `copy_object`.
        unsafe {
            let address;
            if age(header) < self.threshold && self.survivor.start + size <= self.survivor.end {
                address = self.survivor.start;
                self.survivor.start += size;
                self.ages[age(header)] += size;
                header = older(header);
            } else {
                address = self.old_top;
                self.old_top += size;
                self.starts.record(address..address + size);
            }
            let copy = Object::from_address(address);
            prefetch(address + 512);
            copy_object(object, copy, size);
            copy.set_header(header);
            object.set_header(Header::forwarding_to(copy));
            Some(copy)
        }
    }
}
