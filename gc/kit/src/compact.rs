//! A full collection that slides every live object to the bottom of the heap, on one thread.
//!
//! Marking sets a bit for every live word. A table then gives each block of the bitmap the new
//! address of its first live word, so an object's new address is that plus a count of bits. No
//! header is disturbed and no object is read to plan its move, so a single pass over the heap both
//! updates references and moves objects.
//!
//! The oldest objects gather at the bottom and rarely die. That *dense prefix* stays where it is,
//! with fillers in a few of its gaps, and the parts of it that refer only into it are not read again.

use std::marker::PhantomData;
use std::ops::Range;

use molt_gc_api::{
    ClassTable, ConfigError, Delegate, GlobalSlot, Kind, Object, PlainSlot, RootKind, RootMode, RootVisitor,
    Step,
};

use crate::marker::Marker;
use crate::{
    Bitmap, Cycle, Drain, MarkStack, ObjectStarts, SideTable, Slots, fill, prefetch, update_global,
    update_plain,
};

/// For each 16 KB chunk, the highest address that an object starting in it refers to.
pub(crate) type Reach = SideTable<usize, 14>;

/// The largest gap that one filler is asked to cover.
const LARGEST_GAP: usize = 1 << 30;

/// What to collect.
pub struct Compaction<'a> {
    /// The layouts of the objects.
    pub classes: ClassTable,
    /// The ranges that hold objects, ascending, each starting on a huge page. The survivors end up
    /// at the start of the first, which has room reserved for all of them.
    pub ranges: &'a [Range<usize>],
    /// The starts of the objects in the first range. They are kept up to date.
    pub starts: &'a ObjectStarts,
    /// See [`TraceSpec::free_bytes`](molt_gc_api::TraceSpec::free_bytes).
    pub free_bytes: usize,
    /// How many dead bytes may stay in the dense prefix, given how many are live.
    pub dead_allowance: &'a dyn Fn(usize) -> usize,
}

/// The side tables of the collection, which take memory only where they have been used.
#[derive(Debug)]
pub struct MarkCompact {
    live: Bitmap,
    destinations: SideTable<usize, 9>,
    reach: Reach,
    stack: MarkStack,
}

impl MarkCompact {
    /// Tables for `heap`, with a mark stack of at most `stack_limit` objects.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>, stack_limit: usize) -> Result<Self, ConfigError> {
        Ok(Self {
            live: Bitmap::new(heap)?,
            destinations: SideTable::new(heap)?,
            reach: SideTable::new(heap)?,
            stack: MarkStack::new(heap, stack_limit)?,
        })
    }

    /// Collects, unloading classes if the VM wants that, and returns the end of the survivors.
    ///
    /// # Safety
    /// The world is stopped, nothing is pinned, and the ranges hold every object of the heap.
    pub unsafe fn collect<S: Slots>(&mut self, cycle: &Cycle<'_>, job: &Compaction<'_>) -> usize {
        let (delegate, live, reach) = (cycle.delegate(), &self.live, &self.reach);
        let mode = if delegate.wants_unloading(cycle.cause()) { RootMode::Unloading } else { RootMode::All };
        let top = cycle.trace(mode, job.free_bytes, |trace| {
            let mut marker = Marker::<S> {
                delegate,
                trace,
                mode,
                classes: job.classes,
                live,
                reach,
                stack: &mut self.stack,
                slices: Vec::new(),
                live_bytes: 0,
                slots: PhantomData,
            };
            cycle.phase("Mark", || {
                cycle.walk_roots(&RootKind::STRONG, mode, &mut marker);
                cycle.phase("Trace", || marker.drain());
                cycle.run_steps(trace, &Step::AFTER_MARKING, &mut marker);
            });
            let destinations = &self.destinations;
            let mut slider =
                Slider::<S> { delegate, job, live, destinations, dense_end: 0, slots: PhantomData };
            // SAFETY: marking is complete, and each stage leaves what the next one needs.
            unsafe {
                cycle.phase("Plan", || slider.plan((job.dead_allowance)(marker.live_bytes)));
                cycle.phase("Update Roots", || cycle.walk_roots(&RootKind::ALL, RootMode::All, &mut slider));
                cycle.phase("Update Dense Prefix", || slider.update_prefix(reach));
            }
            // SAFETY: as above.
            let top = cycle.phase("Compact", || unsafe { slider.slide() });
            cycle.run_steps(trace, &[Step::FreeClasses], &mut marker);
            cycle.count("live_bytes", marker.live_bytes as u64);
            cycle.count("dense_prefix_bytes", (slider.dense_end - job.ranges[0].start) as u64);
            top
        });
        cycle.count("mark_stack_overflows", self.stack.take_overflows());
        for range in job.ranges {
            // SAFETY: the range is in the heap.
            unsafe {
                live.clear_blocks(range.clone());
                reach.fill(range.clone(), 0);
            }
        }
        top
    }
}

/// The stages that follow marking. They touch only the job's ranges, which the tables cover.
struct Slider<'a, S> {
    delegate: &'a dyn Delegate,
    job: &'a Compaction<'a>,
    live: &'a Bitmap,
    destinations: &'a SideTable<usize, 9>,
    /// Nothing below this moves.
    dense_end: usize,
    slots: PhantomData<S>,
}

impl<S: Slots> Slider<'_, S> {
    /// Chooses the dense prefix, and gives every block its destination.
    unsafe fn plan(&mut self, mut dead_allowance: usize) {
        let Range { start, end } = self.job.ranges[0];
        // SAFETY: see the type. Nothing refers to a gap.
        unsafe {
            self.dense_end = start;
            loop {
                self.dense_end = self.live.find(false, self.dense_end..end);
                let gap = self.dense_end..self.live.find(true, self.dense_end..end);
                if gap.end == end || gap.len() > dead_allowance.min(LARGEST_GAP) {
                    break;
                }
                dead_allowance -= gap.len();
                fill(gap.clone());
                self.job.starts.record(gap.clone());
                self.live.set_range(gap);
            }
            let mut next = start;
            for block in self.job.ranges.iter().flat_map(|range| range.clone().step_by(Bitmap::BLOCK)) {
                self.destinations.set(block, next);
                next += self.live.block(block).count_ones() as usize * 8;
            }
        }
    }

    #[inline(always)]
    unsafe fn forward(&self, object: Object) -> Object {
        let address = object.address();
        if address < self.dense_end {
            return object;
        }
        // SAFETY: see the type.
        Object::from_address(unsafe { self.destinations.get(address) + self.live.bytes_set_before(address) })
    }

    /// Updates the references of a live object or filler, and returns its size.
    #[inline(always)]
    unsafe fn update(&mut self, object: Object) -> usize {
        // SAFETY: the object has not moved yet, and its class is loaded.
        unsafe {
            let layout = self.job.classes.layout_of(object);
            let update_slot = |slot| {
                let target = S::read(slot);
                if target.address() >= self.dense_end {
                    S::write(slot, self.forward(target));
                }
            };
            layout.each_slot(object, update_slot);
            if let Some(referent) = layout.referent(object) {
                update_slot(referent);
            } else if layout.kind == Kind::Continuation {
                self.delegate.scan_continuation(object, RootMode::All, self);
            }
            layout.size_of(object)
        }
    }

    unsafe fn update_prefix(&mut self, reach: &Reach) {
        for chunk in (self.job.ranges[0].start..self.dense_end).step_by(Reach::GRANULE) {
            // SAFETY: see the type. The prefix is live objects and fillers, end to end.
            unsafe {
                if reach.get(chunk) < self.dense_end {
                    continue;
                }
                let first = self.job.starts.covering(chunk);
                let mut address = first.address();
                if address < chunk {
                    address += self.job.classes.size_of(first);
                }
                while address < self.dense_end.min(chunk + Reach::GRANULE) {
                    address += self.update(Object::from_address(address));
                }
            }
        }
    }

    /// Updates and moves all that lies above the prefix, and returns the new top.
    unsafe fn slide(&mut self) -> usize {
        let mut top = self.dense_end;
        for range in self.job.ranges {
            let mut address = range.start.max(self.dense_end);
            while address < range.end {
                // SAFETY: see the type. Objects move down, over memory that has been dealt with.
                unsafe {
                    let start = self.live.find(true, address..range.end);
                    // A run of live objects moves in one copy, of a size that stays in the cache.
                    let run_end = self.live.find(false, start..range.end.min(start + Reach::GRANULE));
                    address = start;
                    while address < run_end {
                        prefetch(address + 512);
                        let size = self.update(Object::from_address(address));
                        let destination = top + (address - start);
                        self.job.starts.record(destination..destination + size);
                        address += size;
                    }
                    (start as *const u8).copy_to(top as *mut u8, address - start);
                    top += address - start;
                }
            }
        }
        top
    }
}

impl<S: Slots> RootVisitor for Slider<'_, S> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract; after the steps, every root is live.
        unsafe { update_plain(slots, |object| self.forward(object)) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: as above.
        unsafe { update_global(slots, |object| self.forward(object)) }
    }
}
