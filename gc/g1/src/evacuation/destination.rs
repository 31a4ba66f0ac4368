//! Where a pause's copies go: regions that the workers share.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_kit::{Filling, Supply};
use parking_lot::Mutex;

use crate::heap::Heap;
use crate::region::Use;

const BUFFER: usize = 32 << 10;

/// The survivor regions, or the old ones.
pub struct Destination<'a> {
    pub heap: &'a Heap,
    pub purpose: Use,
    pub filling: Mutex<&'a mut Filling>,
    /// How many more bytes the pause may take, here and elsewhere.
    pub allowance: &'a AtomicUsize,
}

// SAFETY: a filling takes from above the tops of claimed regions.
unsafe impl Supply for Destination<'_> {
    fn buffer_size(&self) -> usize {
        BUFFER.min(self.heap.regions.size() / 8)
    }

    fn take(&self, needed: usize, wanted: usize) -> Option<Range<usize>> {
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(wanted)).ok()?;
        self.filling.lock().take(&self.heap.regions, (needed, wanted), || self.heap.claim(self.purpose))
    }

    fn take_back(&self, rest: Range<usize>) -> bool {
        let region = self.heap.region_at(rest.start);
        (region.top() == rest.end).then(|| region.set_top(rest.start)).is_some()
    }

    fn is_boundary(&self, address: usize) -> bool {
        address.is_multiple_of(self.heap.regions.size())
    }
}
