//! How many bytes an OS thread has allocated, found with no help from the fast path or the collector.
//!
//! The fast path's shape says where its buffers are. Their room shrinks by just what the thread allocates,
//! except while the collector has the thread's words. So it is noted on each side of such a call.

use std::cell::Cell;

use molt_gc_api::fast_path::AllocationShape;
use molt_gc_api::{Mutator, OBJECT_ALIGNMENT};

/// Used only by its thread, or while that is stopped.
pub(crate) struct AllocationMeter {
    shape: AllocationShape,
    counted: Cell<u64>,
    /// The room that the collector last left, or `None` while it has the words.
    room: Cell<Option<usize>>,
}

impl AllocationMeter {
    pub(super) fn new(shape: AllocationShape) -> Self {
        Self { shape, counted: Cell::new(0), room: Cell::new(Some(0)) }
    }

    pub fn read(&self, mutator: &Mutator) -> u64 {
        let used = self.room.get().map_or(0, |left| left.saturating_sub(self.room_of(mutator)));
        self.counted.get() + used as u64
    }

    /// Gives the words to the collector, and returns whether it was without them.
    pub(super) fn hand_over(&self, mutator: &Mutator) -> bool {
        self.counted.set(self.read(mutator));
        self.room.take().is_some()
    }

    /// The figure of a thread that has left.
    pub(super) fn counted(&self) -> u64 {
        self.counted.get()
    }

    /// Counts an object that the collector made.
    pub fn add(&self, bytes: usize) {
        self.counted.update(|counted| counted + bytes as u64);
    }

    /// Makes a call in which the collector may replace the thread's buffers. Such calls may nest.
    pub fn lend<R>(&self, mutator: &Mutator, call: impl FnOnce() -> R) -> R {
        let is_outermost = self.hand_over(mutator);
        let result = call();
        self.room.set(is_outermost.then(|| self.room_of(mutator)));
        result
    }

    fn room_of(&self, mutator: &Mutator) -> usize {
        match self.shape {
            AllocationShape::Bump(bump) => mutator.word(bump.limit).saturating_sub(mutator.word(bump.top)),
            AllocationShape::SizeClasses(classes) if mutator.word(classes.table) != 0 => {
                let table = mutator.word(classes.table) as *const [usize; 2];
                // SAFETY: the table has a run for each size, and its thread is the caller or is stopped.
                let runs =
                    (1..=usize::from(classes.largest) / OBJECT_ALIGNMENT).map(|at| unsafe { *table.add(at) });
                runs.map(|[top, limit]| limit.saturating_sub(top)).sum()
            }
            _ => 0,
        }
    }
}
