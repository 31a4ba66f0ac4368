//! What the marker records: a bit for each object, and a stamp on those with hidden edges.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Encoding, Header, Nanos, Object};
use molt_gc_kit::cells::MarkTable;
use molt_gc_kit::{Marks, Slots};

/// Says in a header that this cycle has seen the object's referent or stack. Each cycle stamps every
/// such object that lives, so two values are enough to tell it from the cycle before.
#[derive(Clone, Copy)]
pub struct Stamp(u64);

impl Stamp {
    const MASK: u64 = 3 << Header::COLLECTOR_SHIFT;

    pub fn of_cycle(cycle: u64) -> Self {
        Self((1 + cycle % 2) << Header::COLLECTOR_SHIFT)
    }

    /// # Safety
    /// The object is in the heap.
    #[inline]
    pub unsafe fn is_on(self, object: Object) -> bool {
        // SAFETY: the caller's promise.
        unsafe { object.header() }.0 & Self::MASK == self.0
    }

    /// # Safety
    /// The object is in the heap.
    #[inline]
    pub unsafe fn put_on(self, object: Object) {
        // SAFETY: the caller's promise.
        unsafe { object.header_word() }.update(Relaxed, Relaxed, |header| header & !Self::MASK | self.0);
    }
}

/// One worker's access to the marks, and what it has marked.
pub struct WorkerMarks<'a, S> {
    table: &'a MarkTable,
    stamp: Stamp,
    /// Whether other workers mark at the same time.
    pub is_shared: bool,
    pub objects: u64,
    pub bytes: u64,
    /// The time that the worker has spent in this phase.
    pub busy: Nanos,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S> WorkerMarks<'a, S> {
    pub fn new(table: &'a MarkTable, stamp: Stamp) -> Self {
        Self { table, stamp, is_shared: false, objects: 0, bytes: 0, busy: 0, slots: PhantomData }
    }
}

impl<S: Slots> Marks for WorkerMarks<'_, S> {
    #[inline(always)]
    fn encoding(&self) -> Encoding {
        S::ENCODING
    }

    #[inline(always)]
    unsafe fn is_live(&self, object: Object) -> bool {
        // SAFETY: the trait's contract.
        unsafe { self.table.is_marked(object) }
    }

    #[inline(always)]
    fn mark_address(&self, object: Object) -> Option<usize> {
        Some(self.table.location(object))
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        // SAFETY: the trait's contract; mutators are stopped while workers mark.
        if !unsafe { self.table.mark(object, self.is_shared) } {
            return false;
        }
        self.objects += 1;
        self.bytes += size as u64;
        true
    }

    #[inline(always)]
    unsafe fn note_hidden_edges(&mut self, holder: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.stamp.put_on(holder) }
    }
}
