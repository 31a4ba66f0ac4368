//! Deciding where every object goes, from the marks alone.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::liveness::PAGE;
use super::{Area, Compaction, MarkCompact};
use crate::{Bitmap, fill};

/// The largest gap that one filler is asked to cover.
const LARGEST_FILLER: usize = 1 << 30;
/// Roughly how much a worker claims at once: it is updated and then moved while still in the cache.
const STRETCH: usize = 128 << 10;

/// Consecutive objects that one worker updates, and that stay consecutive.
pub(super) struct Stretch {
    /// It starts and ends between objects.
    pub source: Range<usize>,
    /// Where its live objects go, unless they are fixed or in the dense prefix.
    pub target: Option<Range<usize>>,
    /// Whether others may overwrite the source.
    pub is_vacated: AtomicBool,
}

/// It touches only the areas, which the tables cover; that is the reason for each `unsafe` block.
pub(super) struct Plan<'a> {
    pub tables: &'a MarkCompact,
    pub job: &'a Compaction<'a>,
    areas: Vec<Area>,
    /// The area that is receiving objects.
    filling: usize,
    /// Nothing below its end moves.
    pub dense_prefix: Range<usize>,
    /// In address order, which is also the order in which they are claimed.
    pub stretches: Vec<Stretch>,
    pub claimed: AtomicUsize,
    /// What each area holds afterwards.
    pub used: Vec<Range<usize>>,
}

impl<'a> Plan<'a> {
    /// # Safety
    /// Marking is complete, and found `live_bytes`.
    pub unsafe fn new(tables: &'a MarkCompact, job: &'a Compaction<'a>, live_bytes: usize) -> Self {
        let areas = (job.areas)(&tables.liveness);
        let used = areas.iter().map(|area| area.used.start..area.used.start).collect();
        // Null lies below the prefix even if that is empty, and so is never forwarded.
        let bottom = areas.first().map_or(PAGE, |area| area.used.start);
        let (dense_prefix, stretches) = (bottom..bottom, Vec::new());
        let mut plan =
            Self { tables, job, areas, filling: 0, dense_prefix, stretches, claimed: 0.into(), used };
        for (index, area) in plan.areas.clone().into_iter().enumerate() {
            // SAFETY: the areas are in the heap, and ascend.
            unsafe {
                if area.is_fixed {
                    let kept = plan.keep(index, usize::MAX);
                    kept.step_by(Bitmap::BLOCK).for_each(|block| tables.destinations.set(block, block));
                } else if index == 0 {
                    plan.dense_prefix = plan.keep(index, (job.dead_allowance)(live_bytes));
                    plan.slide(plan.dense_prefix.end..area.used.end);
                } else {
                    plan.slide(area.used);
                }
            }
        }
        plan
    }

    /// Leaves the bottom of an area in place, for as long as its gaps are within the allowance.
    unsafe fn keep(&mut self, index: usize, mut dead_allowance: usize) -> Range<usize> {
        let (liveness, Range { start, end }) = (&self.tables.liveness, self.areas[index].used.clone());
        let mut top = start;
        // SAFETY: see the type. Nothing refers to a gap.
        unsafe {
            loop {
                top = liveness.words.find(false, top..end);
                let next = liveness.words.find(true, top..end);
                if next == end || next - top > dead_allowance {
                    break;
                }
                let filler = top..next.min(top + LARGEST_FILLER);
                dead_allowance -= filler.len();
                fill(filler.clone());
                self.job.starts.inspect(|starts| starts.record(filler.clone()));
                liveness.mark(filler, false);
            }
            let mut address = start;
            while address < top {
                let source = address..self.boundary_after(address + STRETCH, top);
                address = source.end;
                self.stretches.push(Stretch { source, target: None, is_vacated: true.into() });
            }
        }
        self.used[index].end = top;
        start..top
    }

    /// Gives a destination to each object in `range`, a page's worth at a time.
    unsafe fn slide(&mut self, range: Range<usize>) {
        let (words, mut address) = (&self.tables.liveness.words, range.start);
        // SAFETY: see the type.
        unsafe {
            loop {
                let first = words.find(true, address..range.end);
                if first == range.end {
                    return;
                }
                address = self.boundary_after(first, range.end);
                let target = self.make_room(words.bytes_set(first..address));
                let mut next = target.start.wrapping_sub(words.bytes_set_before(first));
                for block in
                    (first & !(Bitmap::BLOCK - 1)..address.min(page_end(first))).step_by(Bitmap::BLOCK)
                {
                    self.tables.destinations.set(block, next);
                    next = next.wrapping_add(words.bytes_set_in_block(block));
                }
                self.add(first..address, target);
            }
        }
    }

    /// The end of the objects that start in the page of `address`, or `end` if that is lower.
    unsafe fn boundary_after(&self, address: usize, end: usize) -> usize {
        let page = page_end(address);
        // SAFETY: see the type.
        if page < end { unsafe { self.tables.liveness.boundary(page) } } else { end }
    }

    /// At worst the room is in the area that the objects come from, so nothing ever moves up.
    fn make_room(&mut self, bytes: usize) -> Range<usize> {
        loop {
            let (area, used) = (&self.areas[self.filling], &mut self.used[self.filling]);
            if !area.is_fixed && used.end + bytes <= area.limit {
                used.end += bytes;
                return used.end - bytes..used.end;
            }
            self.filling += 1;
        }
    }

    fn add(&mut self, source: Range<usize>, target: Range<usize>) {
        match self.stretches.last_mut() {
            Some(Stretch { source: last, target: Some(last_target), .. })
                if last_target.end == target.start && source.end - last.start <= STRETCH =>
            {
                (last.end, last_target.end) = (source.end, target.end);
            }
            _ => self.stretches.push(Stretch { source, target: Some(target), is_vacated: false.into() }),
        }
    }
}

fn page_end(address: usize) -> usize {
    (address | (PAGE - 1)) + 1
}
