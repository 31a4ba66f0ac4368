//! What looks at the whole heap. The world is stopped, and buffers are retired.

use std::ops::Range;

use hashbrown::HashSet;
use molt_gc_api::{HeapDescription, RegionDescription};

use super::blocks::runs_of;
use super::{BlockKind, GapHeap, LINE, Young};
use crate::{Area, Bitmap, Claimable, Compaction, Cycle, Gang, Slots};

impl GapHeap {
    fn in_use(&self) -> Vec<bool> {
        self.blocks.lock().all().iter().map(|block| block.kind != BlockKind::Free).collect()
    }

    /// Lends the description of the young objects, and of the live ones but for those that are `dead`.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn describe(&self, dead: Option<&Bitmap>, visit: impl FnOnce(&HeapDescription<'_>)) {
        let (in_use, young, mut regions, mut next) = (self.in_use(), self.young.lock(), Vec::new(), 0);
        // SAFETY: each live run is whole objects, and so is each that a thread has had.
        unsafe {
            let mark = |run| self.each_object(run, |object, _| _ = self.starts.set(object.address()));
            let unless_dead =
                |bits: &Bitmap, line| bits.block(line) & !dead.map_or(0, |dead| dead.block(line));
            for run in in_use.chunk_by(bool::eq) {
                let indices = next..next + run.len();
                next = indices.end;
                let (start, end) = (self.block(indices.start).start, self.block(indices.end).start);
                if run[0] {
                    self.starts.clear_blocks(start..end);
                    indices.flat_map(|index| self.live.runs(true, self.block(index))).for_each(mark);
                    (start..end)
                        .step_by(LINE)
                        .for_each(|line| self.starts.set_block(line, unless_dead(&self.starts, line)));
                    let region = RegionDescription::contiguous("Blocks", start, end, end);
                    regions.push(RegionDescription { marked_below: end, ..region });
                }
            }
            young
                .blocks
                .iter()
                .flat_map(|&(index, lines)| runs_of(self.block(index).start, lines))
                .for_each(mark);
            let young_large: HashSet<_> = young.large.iter().map(|object| object.start).collect();
            let counts = |start| young_large.contains(&start) || unless_dead(&self.live, start) != 0;
            regions.extend(self.large.describe().filter(|region| counts(region.start)));
        }
        drop(young);
        let marks = self.starts.describe(self.range().start);
        visit(&HeapDescription { marks, ..HeapDescription::new(self.encoding, &regions) });
    }

    /// A whole collection that slides the objects of the blocks together. For `free_bytes`, see [`Compaction`].
    /// Every survivor is then live. Returns their runs.
    ///
    /// # Safety
    /// See the module, and no block is withheld.
    pub unsafe fn compact<S: Slots>(
        &self,
        cycle: &Cycle<'_>,
        gang: &Gang,
        free_bytes: usize,
    ) -> Vec<Range<usize>> {
        let (pinned, in_use, large) = (self.pinned.lock().clone(), self.in_use(), self.large.objects());
        let area = |(index, &is_in_use): (usize, &bool)| {
            let Range { start, end } = self.block(index);
            let is_fixed = pinned.iter().any(|object| (start..end).contains(&object.address()));
            Area { used: start..if is_in_use { end } else { start }, limit: end, is_fixed }
        };
        let fixed = large.iter().map(|used| Area { used: used.clone(), limit: used.end, is_fixed: true });
        let areas: Vec<_> = in_use.iter().enumerate().map(area).chain(fixed).collect();
        let (classes, areas) = (self.classes, &|_: &_| areas.clone());
        let job = Compaction { classes, gang, areas, starts: None, free_bytes, dead_allowance: &|_| 0 };
        let mut compactor = self.compactor.lock();
        *self.young.lock() = Young::default();
        // SAFETY: the caller's promise, and pinned objects are in fixed areas. A run has its bits to itself.
        unsafe {
            let mut runs = compactor.collect::<S>(cycle, &job);
            self.live.clear_blocks(self.range().start..self.block(in_use.len()).start);
            for (object, left) in large.into_iter().zip(&runs[in_use.len()..]) {
                self.live.clear(object.start);
                left.is_empty().then(|| self.large.free(object.start));
            }
            let unmarked = Claimable::new(runs.clone());
            cycle.parallel("Find Gaps", gang, &mut vec![(); gang.size()], |(), _| {
                while let Some(run) = unmarked.claim() {
                    self.each_object(run.clone(), |object, size| {
                        _ = self.live.claim_range(self.footprint(object, size), false)
                    });
                }
            });
            let has_changed = |&index: &usize| in_use[index] || !runs[index].is_empty();
            (0..in_use.len()).filter(has_changed).for_each(|index| self.give_back(index));
            let large = runs.split_off(in_use.len()).into_iter().filter(|object| !object.is_empty());
            runs.into_iter().flat_map(|run| self.live.runs(true, run)).chain(large).collect()
        }
    }
}
