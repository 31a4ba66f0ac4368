//! Where a pause's copies go: regions that the workers share, and a buffer in them for each worker.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use molt_gc_kit::{Space, fill};
use parking_lot::Mutex;

use crate::allocation::Filling;
use crate::heap::Heap;

const BUFFER: usize = 32 << 10;

/// The survivor regions, or the old ones.
pub struct Destination<'a> {
    heap: &'a Heap,
    filling: Mutex<&'a mut Filling>,
    is_old: bool,
    /// Set when not even a small object fits, so that workers stop asking.
    is_full: AtomicBool,
    /// How many more bytes the pause may take, here and elsewhere.
    allowance: &'a AtomicUsize,
}

impl<'a> Destination<'a> {
    pub fn new(heap: &'a Heap, filling: &'a mut Filling, is_old: bool, allowance: &'a AtomicUsize) -> Self {
        Self { heap, filling: Mutex::new(filling), is_old, is_full: false.into(), allowance }
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    fn buffer_size(&self) -> usize {
        BUFFER.min(self.heap.regions.size() / 8)
    }

    fn take(&self, needed: usize, wanted: usize) -> Option<Range<usize>> {
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(wanted)).ok()?;
        self.filling.lock().take(self.heap, needed, wanted)
    }

    /// Covers memory that has gone unused with a filler.
    ///
    /// # Safety
    /// It came from this destination, and is the caller's.
    pub unsafe fn discard(&self, memory: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe {
            fill(memory.clone());
            if self.is_old {
                self.heap.starts.record(memory);
            }
        }
    }
}

/// One worker's room in a destination. It ends in [`Space::SLACK`], which copying may scribble on.
#[derive(Default)]
pub struct Buffer {
    top: usize,
    end: usize,
}

impl Buffer {
    #[inline(always)]
    pub fn allocate(&mut self, size: usize) -> Option<usize> {
        let address = self.top;
        (address + size + Space::SLACK <= self.end).then(|| {
            self.top = address + size;
            address
        })
    }

    /// Finds room for an object that did not fit: in a new buffer, or with no slack outside any.
    #[inline]
    pub fn allocate_afresh(&mut self, destination: &Destination<'_>, size: usize) -> Option<usize> {
        let wanted = destination.buffer_size();
        if destination.is_full() {
            return None;
        } else if size > wanted / 8 {
            return destination.take(size, size).map(|memory| memory.start);
        }
        let Some(memory) = destination.take(size + Space::SLACK, wanted) else {
            destination.is_full.store(true, Relaxed);
            return None;
        };
        // Adjoining buffers waste nothing between them, but no object may cross into the next region.
        if memory.start != self.end || memory.start.is_multiple_of(destination.heap.regions.size()) {
            self.retire(destination);
            self.top = memory.start;
        }
        self.end = memory.end;
        self.allocate(size)
    }

    /// Takes back the latest allocation, which another worker has made needless.
    pub fn undo(&mut self, destination: &Destination<'_>, memory: Range<usize>) {
        if memory.end == self.top && !self.top.is_multiple_of(destination.heap.regions.size()) {
            self.top = memory.start;
        } else {
            // SAFETY: the memory was allocated by this worker, and holds nothing.
            unsafe { destination.discard(memory) }
        }
    }

    fn retire(&mut self, destination: &Destination<'_>) {
        // SAFETY: the rest of the buffer holds nothing.
        unsafe { destination.discard(self.top..self.end) };
        *self = Self::default();
    }

    /// Gives back what is left, when no worker allocates any more.
    pub fn finish(&mut self, destination: &Destination<'_>) {
        if self.top < self.end {
            // SAFETY: the buffer is in a claimed region.
            let region = unsafe { destination.heap.regions.containing(self.top) };
            if region.top() == self.end {
                region.set_top(self.top);
                self.end = self.top;
            }
        }
        self.retire(destination);
    }
}
