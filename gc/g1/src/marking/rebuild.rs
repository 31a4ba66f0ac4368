//! From Remark to Cleanup: fillers replace the dead objects, so that the marks are needed no longer,
//! and the live ones are read for references to the candidates.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_kit::{Cycle, fill};
use parking_lot::Mutex;

use super::Stage;
use crate::collector::G1;
use crate::heap::Heap;
use crate::refinement::Recorder;

/// How much of a region is dealt with before a pause gets its chance.
const STEP: usize = 32 << 10;

impl G1 {
    /// Returns whether the cycle reached the end of Cleanup.
    pub(super) fn rebuild(&self, cycle: &Cycle<'_>) -> bool {
        let (heap, has_candidates) = (&self.heap, !self.state.lock().candidates.is_empty());
        // What becomes old from now on is remembered by the pause that promotes it.
        let old = heap.regions.claimed().rev().filter(|region| region.purpose().is_old());
        let unclaimed = Mutex::new(
            Some(self.gate.enter()).map_or(Vec::new(), |_inside| old.map(|it| it.used()).collect()),
        );
        let mut workers: Vec<_> =
            (0..self.marking.gang.size()).map(|_| (Recorder::new(self), 0..0)).collect();
        let name = "Concurrent Rebuild Remembered Sets and Scrub Regions";
        self.concurrently(cycle, name, &mut workers, |(recorder, rest): &mut (_, Range<usize>)| {
            if Range::is_empty(rest) {
                return unclaimed.lock().pop().map(|range| *rest = range).is_some();
            }
            let step = rest.start..rest.end.min(rest.start + STEP);
            rest.start = step.end;
            // SAFETY: the step is part of a region, starts on a card, and is this worker's.
            unsafe {
                if has_candidates {
                    recorder.scan(step.clone());
                    recorder.flush();
                }
                heap.scrub(step);
            }
            true
        });
        self.unless_abandoned(cycle, "Cleanup", |state| {
            heap.regions.claimed().for_each(|region| region.marked_below.store(0, Relaxed));
            state.policy.after_rebuilding(heap, &mut state.candidates, self.delegate.now());
            state.stage = Stage::Clearing;
        })
    }
}

impl Heap {
    /// Covers the dead objects in `range` with fillers. Nobody reads unmarked memory meanwhile.
    ///
    /// # Safety
    /// The range is aligned and lies in one region, which has been claimed at some time.
    unsafe fn scrub(&self, range: Range<usize>) {
        // SAFETY: marks cover whole objects, so each run of clear bits is dead.
        unsafe {
            let end = range.end.min(self.regions.containing(range.start).marked_below.load(Relaxed));
            let mut address = range.start;
            while address < end {
                let start = self.marks.find(false, address..end);
                address = self.marks.find(true, start..end);
                fill(start..address);
                self.starts.record(start..address);
            }
        }
    }
}
