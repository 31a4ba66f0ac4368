//! What the marker records: a bit for each object, and a stamp on those with hidden edges.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Encoding, Header, Nanos, Object};
use molt_gc_kit::{Bitmap, Marks, SideTable, Slots};

use crate::size_class::{REGION, REGION_SHIFT};

/// From this initial size, huge pages speed marking by more than they slow the start.
const LARGE_HEAP: usize = 512 << 20;

/// The mark bits, which are all clear between cycles.
///
/// # Safety of the `unsafe` methods
/// Addresses are in the heap.
pub struct MarkTable {
    pub bits: Bitmap,
    /// Whether a region may have marks. The sweep of one that has none reads no bitmap.
    touched: SideTable<u8, REGION_SHIFT>,
}

impl MarkTable {
    pub fn new(heap: &Range<usize>, initial_bytes: usize) -> Result<Self, ConfigError> {
        let bits = Bitmap::new(heap)?;
        if initial_bytes >= LARGE_HEAP {
            bits.prefer_huge_pages();
        }
        Ok(Self { bits, touched: SideTable::new(heap)? })
    }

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
    pub unsafe fn mark_cells(&self, run: Range<usize>, cell: usize) {
        // SAFETY: the type's contract.
        unsafe {
            self.touched(run.start).store(1, Relaxed);
            self.bits.claim_every(run, cell);
        }
    }

    /// Moves the marks of the region at `start` to `survivors`, and counts them. If the count is zero,
    /// `survivors` may be left as it was. The world is stopped.
    pub unsafe fn move_region(&self, start: usize, survivors: &Bitmap) -> usize {
        // SAFETY: the type's contract.
        unsafe {
            if self.touched(start).swap(0, Relaxed) == 0 {
                return 0;
            }
            self.bits.move_blocks(start..start + REGION, survivors)
        }
    }

    /// Clears the mark of the large object at `start`, and returns whether it had one.
    pub unsafe fn take_large(&self, start: usize) -> bool {
        // SAFETY: the type's contract.
        unsafe {
            let was_marked = self.touched(start).swap(0, Relaxed) != 0;
            self.bits.clear(start);
            was_marked
        }
    }
}

/// Says in a header that this cycle has seen the object's referent or stack. Each cycle stamps every
/// such object that lives, so two values are enough to tell it from the cycle before.
#[derive(Clone, Copy)]
pub struct Stamp(u64);

impl Stamp {
    pub fn of_cycle(cycle: u64) -> Self {
        Self((1 + cycle % 2) << Header::COLLECTOR_SHIFT)
    }

    /// # Safety
    /// The object is in the heap.
    #[inline]
    pub unsafe fn is_on(self, object: Object) -> bool {
        // SAFETY: the caller's promise.
        unsafe { object.header() }.0 & Header::COLLECTOR_MASK == self.0
    }

    /// # Safety
    /// The object is in the heap.
    #[inline]
    pub unsafe fn put_on(self, object: Object) {
        // SAFETY: the caller's promise.
        unsafe { object.header_word() }
            .update(Relaxed, Relaxed, |header| header & !Header::COLLECTOR_MASK | self.0);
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
        Some(self.table.bits.location(object.address()))
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        let (bits, address) = (&self.table.bits, object.address());
        // SAFETY: the trait's contract; mutators are stopped while workers mark.
        unsafe {
            if !(if self.is_shared { bits.claim(address) } else { bits.set(address) }) {
                return false;
            }
            let touched = self.table.touched(address);
            if touched.load(Relaxed) == 0 {
                touched.store(1, Relaxed);
            }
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
