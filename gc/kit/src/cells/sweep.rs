//! Freeing what is unmarked, and telling the rest from it meanwhile.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Budget, Header, HeapDescription, Object, Progress, RegionDescription, Walk};

use super::{GRANULE, Heap, REGION, Record, SizeClass, Span, Spans};
use crate::{Region, poison};

/// What sweeping a region of cells, or a large object, costs in units of a [`Budget`].
const SWEEP_COST: usize = 16;

impl Heap {
    /// Forgets all free cells, which the sweep finds again.
    ///
    /// # Safety
    /// The world is stopped, every cache is retired, and no region is withheld.
    pub unsafe fn begin_sweep(&self) {
        let lists = &mut *self.lists.lock();
        lists.classes.iter_mut().for_each(Spans::begin_sweep);
        self.listed.store(0, Relaxed);
        lists.sweep = lists.sweep.wrapping_add(1);
        lists.unswept = 0..self.regions.all().len();
        self.large_unswept.store(0, Relaxed);
    }

    /// Frees what is unmarked, and clears the marks. It reads no object.
    ///
    /// # Safety
    /// The world is stopped, and all that was live when the sweep began is marked.
    pub unsafe fn sweep(&self, budget: &mut Budget) -> Progress {
        let lists = &mut *self.lists.lock();
        while !budget.is_spent() {
            budget.spend(1);
            // SAFETY: the caller's promise.
            unsafe {
                if let Some(region) = lists.unswept.next().map(|index| &self.regions.all()[index]) {
                    let is_due = region.swept.swap(lists.sweep, Relaxed) != lists.sweep;
                    let Some(class) = region.class().filter(|_| is_due) else { continue };
                    let is_live = self.marks.move_region(region.start(), &self.survivors) > 0;
                    self.settle(&mut lists.classes[class.index()], region, is_live);
                } else if let Some(object) = self.large.first_from(self.large_unswept.load(Relaxed)) {
                    self.large_unswept.store(object.end, Relaxed);
                    if !self.marks.bits.release_range(object.start..object.start + 8, false) {
                        self.large.free(object.start);
                        self.claimed.fetch_sub(object.len().next_multiple_of(GRANULE), Relaxed);
                    }
                } else {
                    self.large_unswept.store(usize::MAX, Relaxed);
                    return Progress::Done;
                }
            }
            budget.spend(SWEEP_COST);
        }
        Progress::More
    }

    /// Takes back a whole region, with its survivors if any `is_live`.
    ///
    /// # Safety
    /// The world is stopped, no list or thread has a span of the region, and nothing else in it is live.
    pub unsafe fn take_back(&self, region: &Region<Record>, is_live: bool) {
        let class = region.class().expect("a region of cells");
        // SAFETY: the caller's promise.
        unsafe { self.settle(&mut self.lists.lock().classes[class.index()], region, is_live) }
    }

    unsafe fn settle(&self, spans: &mut Spans, region: &Region<Record>, is_live: bool) {
        let had_survivors = region.has_survivors.swap(is_live, Relaxed);
        // SAFETY: as for `take_back`.
        unsafe {
            let Some(class) = region.class().filter(|_| is_live) else {
                had_survivors.then(|| self.survivors.clear_blocks(region.start()..region.end()));
                region.class.store(0, Relaxed);
                self.claimed.fetch_sub(REGION, Relaxed);
                return self.regions.release(region);
            };
            let span = class.cells_from(region.start());
            if self.regions.poisons() {
                let free = span.clone().step_by(class.cell()).filter(|&cell| !self.survivors.is_set(cell));
                free.for_each(|cell| poison(cell..cell + class.cell()));
            }
            self.change_spans(spans, |spans| spans.add_region(span.clone(), self.free_bytes(class, span)));
        }
    }

    /// Erases the header of every free or dead cell, and describes what is left.
    ///
    /// # Safety
    /// The world is stopped, and no thread holds a span. Only survivors live in the regions that are `withheld`.
    pub unsafe fn describe(
        &self,
        withheld: &[Span],
        forwarding: bool,
        visit: impl FnOnce(&HeapDescription<'_>),
    ) {
        let lists = self.lists.lock();
        let erase = |span: &Span, is_live: &dyn Fn(usize) -> bool| {
            let cell =
                self.region_at(span.start).and_then(|region| region.class()).map_or(REGION, SizeClass::cell);
            let free = span.clone().step_by(cell).filter(|&cell| !is_live(cell));
            // SAFETY: nothing live is in the cell.
            free.for_each(|cell| unsafe { Object::from_address(cell).set_header(Header(0)) });
        };
        for span in lists.classes.iter().flat_map(Spans::iter).chain(withheld) {
            // SAFETY: the span is in the heap.
            erase(span, &|cell| unsafe { self.survivors.is_set(cell) });
        }
        // SAFETY: the address is in the heap.
        let is_marked = |address| unsafe { self.marks.bits.is_set(address) };
        let mut regions = self.regions.describe(|region| {
            let class = region.class()?;
            let cells = class.cells_from(region.start());
            if region.swept.load(Relaxed) != lists.sweep {
                erase(&cells, &is_marked);
            }
            let whole = RegionDescription::contiguous("Small", cells.start, cells.end, region.end());
            Some(RegionDescription { walk: Walk::Cells(class.cell()), ..whole })
        });
        let unswept = self.large_unswept.load(Relaxed);
        regions.extend(self.large.describe().filter(|large| large.start < unswept || is_marked(large.start)));
        drop(lists);
        visit(&HeapDescription { forwarding, ..HeapDescription::new(self.encoding(), &regions) });
    }
}
