//! A whole heap: a line space and a large-object space under one budget, with marks and pins.

use std::ops::Range;

use molt_gc_api::{
    Allocation, ClassTable, ConfigError, Encoding, HeapConfig, HeapDescription, Kind, Mutator, Object,
};
use parking_lot::Mutex;

use super::{Allowance, Line, LineSpace};
use crate::{
    Area, Bitmap, Compaction, Cycle, FieldLog, Gang, HeapLimits, LargeSpace, MarkCompact, Reservation, Slots,
};

/// Large objects use the same marks as small ones, and the state of their first line.
#[derive(Debug)]
pub struct LineHeap {
    /// The small objects.
    pub lines: LineSpace,
    /// The others.
    pub large: LargeSpace,
    /// Of the old objects that were not copied.
    pub marks: Bitmap,
    /// There is none unless marks are sticky.
    pub barrier: Option<FieldLog>,
    /// Each object, as often as it is pinned.
    pub pinned: Mutex<Vec<Object>>,
    /// How slots are encoded.
    pub encoding: Encoding,
    /// The layouts of the objects.
    pub classes: ClassTable,
    compactor: Mutex<MarkCompact>,
    memory: Reservation,
}

impl LineHeap {
    /// Reserves the heap.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(
        limits: HeapLimits,
        config: &HeapConfig,
        is_sticky: bool,
        classes: ClassTable,
    ) -> Result<Self, ConfigError> {
        let (memory, encoding, middle) = LargeSpace::reserve_heap(limits, config)?;
        let all = memory.range();
        // SAFETY: each space gets its own part of the new reservation, which is kept beside them.
        let (lines, large) = unsafe {
            (
                LineSpace::new(all.start..middle, &all, config.verify)?,
                LargeSpace::new(middle..all.end, config.verify),
            )
        };
        let (marks, barrier) = (
            Bitmap::new(&all)?,
            is_sticky.then(|| FieldLog::new(&all, LineSpace::FIRST_FREE_WORD)).transpose()?,
        );
        let compactor = MarkCompact::new(&all)?.into();
        Ok(Self {
            compactor,
            lines,
            large,
            marks,
            barrier,
            pinned: Mutex::default(),
            encoding,
            classes,
            memory,
        })
    }

    /// The bytes that threads cannot be given.
    pub fn used(&self) -> usize {
        self.lines.used() + self.large.used()
    }

    /// Allocates, unless the two spaces together would then exceed the allowance. `prepare` has a large object zeroed.
    ///
    /// # Safety
    /// `mutator` is the calling thread's.
    pub unsafe fn allocate(
        &self,
        (mutator, request): (&Mutator, Allocation),
        both: Allowance,
        prepare: impl FnOnce(&mut dyn FnMut()),
    ) -> Option<Object> {
        let [claimed, used] = [both.claimed, both.used].map(|bytes| bytes.saturating_sub(self.large.used()));
        // SAFETY: the caller's promise, and what is claimed is zeroed and this thread's.
        unsafe {
            if request.size <= LineSpace::LARGEST {
                return self.lines.allocate(mutator, request, Allowance { claimed, used }, |run| {
                    self.set_young(run, true)
                });
            }
            let fits =
                self.lines.claimed() + request.size <= claimed && self.lines.used() + request.size <= used;
            let memory = fits.then(|| self.large.claim(request.size, prepare))??;
            let object = request.place(memory.start);
            self.set_large_young(memory, true);
            Some(object)
        }
    }

    unsafe fn set_young(&self, memory: Range<usize>, is_young: bool) {
        // SAFETY: the callers pass memory that no other thread is using.
        self.barrier.iter().for_each(|barrier| unsafe { barrier.set_young(memory.clone(), is_young) });
    }

    unsafe fn set_large_young(&self, object: Range<usize>, is_young: bool) {
        // SAFETY: the callers pass a live object that no other thread is using.
        unsafe {
            self.lines
                .set_lines(object.start..object.start + 1, if is_young { Line::Young } else { Line::Marked });
            if self.classes.layout_of(Object::from_address(object.start)).kind != Kind::PrimitiveArray {
                self.set_young(object, is_young);
            }
        }
    }

    /// Gives up a thread's buffers, and hands over its log.
    ///
    /// # Safety
    /// The thread is the caller or is stopped.
    pub unsafe fn retire(&self, mutator: &Mutator) {
        // SAFETY: the caller's promise.
        unsafe {
            LineSpace::retire(mutator);
            self.barrier.iter().for_each(|barrier| barrier.log.flush(mutator));
        }
    }

    /// Clears the marks and the log, for a trace of the whole heap.
    ///
    /// # Safety
    /// The world is stopped, all threads are retired, and such a trace follows.
    pub unsafe fn forget_old(&self) {
        self.barrier.iter().for_each(|barrier| drop(barrier.log.take()));
        // SAFETY: the caller's promise.
        unsafe {
            self.marks.clear_blocks(self.lines.extent());
            self.large.objects().iter().for_each(|object| self.marks.clear(object.start));
        }
    }

    /// Frees what a trace has not reached, and makes the rest old. See [`LineSpace::sweep`].
    ///
    /// # Safety
    /// The world is stopped, and the trace is complete.
    pub unsafe fn sweep(&self, was_full: bool, tallies: &[Vec<u32>]) {
        // SAFETY: the caller's promise.
        unsafe {
            self.lines.sweep(was_full, tallies, |block| self.set_young(block, false));
            self.sweep_large();
        }
    }

    unsafe fn sweep_large(&self) {
        // SAFETY: marking is complete.
        unsafe {
            self.large.sweep(|object| {
                let is_live = self.marks.is_set(object.start);
                (is_live && self.lines.line(object.start).is_young())
                    .then(|| self.set_large_young(object, false));
                is_live
            });
        }
    }

    /// A whole collection that slides the small objects together, which needs no free block. For `free_bytes`,
    /// see [`Compaction`].
    ///
    /// # Safety
    /// The world is stopped, and all threads are retired.
    pub unsafe fn compact<S: Slots>(&self, cycle: &Cycle<'_>, gang: &Gang, free_bytes: usize) {
        let mut areas = self.lines.areas(self.pin_test());
        let (blocks, large) = (areas.len(), self.large.objects().into_iter());
        areas.extend(large.map(|used| Area { limit: used.end, used, is_fixed: true }));
        let (classes, areas) = (self.classes, &|_: &_| areas.clone());
        let job = Compaction { classes, gang, areas, starts: None, free_bytes, dead_allowance: &|_| 0 };
        // SAFETY: the caller's promise, and pinned objects are in fixed areas.
        unsafe {
            self.forget_old();
            let used = self.compactor.lock().collect::<S>(cycle, &job);
            self.lines.compacted(&used[..blocks]);
            self.set_young(self.lines.extent(), false);
            for survivor in used[blocks..].iter().filter(|object| !object.is_empty()) {
                self.marks.set(survivor.start);
                self.lines.set_lines(survivor.start..survivor.start + 1, Line::Reached);
            }
            self.sweep_large();
        }
    }

    /// Gives free pages back to the kernel, if the two spaces have touched far more than `capacity` between them.
    ///
    /// # Safety
    /// The world is stopped, and a collection has just ended.
    pub unsafe fn shrink_to(&self, capacity: usize) {
        if self.lines.resident() + self.large.resident() > capacity / 4 * 5 {
            // SAFETY: the caller's promise.
            unsafe { self.lines.release_beyond(capacity.saturating_sub(self.large.used())) };
            self.large.release_free();
        }
    }

    /// Whether a block has a pinned object.
    pub fn pin_test(&self) -> impl Fn(&Range<usize>) -> bool + use<> {
        let pinned = self.pinned.lock().clone();
        move |block| pinned.iter().any(|object| block.contains(&object.address()))
    }

    /// Lends the heap's description. The world is stopped, and all threads are retired.
    pub fn describe(&self, visit: impl FnOnce(&HeapDescription<'_>)) {
        let regions: Vec<_> = self.lines.describe().into_iter().chain(self.large.describe()).collect();
        let marks = self.marks.describe(self.memory.range().start);
        visit(&HeapDescription { marks, ..HeapDescription::new(self.encoding, &regions) });
    }
}
