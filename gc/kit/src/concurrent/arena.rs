//! Regions that know when they were claimed, and the marks of the last two markings.
//!
//! Each flip retires every buffer and lane, so a region holds only objects from one side of it. All that
//! lies in a region claimed since marking began is live without being marked.
//!
//! A region is old unless it has been [made young](Arena::make_young). To a marking of one generation, all
//! of the other is live.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    Allocation, ConfigError, Delegate, MarkDescription, Mutator, Object, RegionDescription, Usage,
};
use parking_lot::{Mutex, MutexGuard};

use crate::{Bitmap, HUGE_PAGE, HeapLimits, Region, Regions, populate};

/// The birth of a region that is free, is of the other generation, or whose object is still being zeroed.
const UNBORN: u64 = u64::MAX;

/// What a collector keeps for each region.
pub trait Record: Default + Send + Sync {
    /// The kernel has taken back the free region's pages.
    fn uncommitted(&self) {}
}

/// A collector's record of a region, with the frame's.
#[derive(Debug)]
pub struct Dated<R> {
    born: AtomicU64,
    born_young: AtomicU64,
    live: AtomicUsize,
    record: R,
}

impl<R: Default> Default for Dated<R> {
    fn default() -> Self {
        Self { born: UNBORN.into(), born_young: UNBORN.into(), live: 0.into(), record: R::default() }
    }
}

impl<R> Deref for Dated<R> {
    type Target = R;

    #[inline(always)]
    fn deref(&self) -> &R {
        &self.record
    }
}

impl<R> Dated<R> {
    /// Whether it is old, and has been since before this flip.
    #[inline(always)]
    pub fn predates(&self, flip: u64) -> bool {
        self.born.load(Relaxed) < flip
    }

    /// Whether it is young, and has been since before this flip.
    #[inline(always)]
    pub(super) fn predates_young(&self, flip: u64) -> bool {
        self.born_young.load(Relaxed) < flip
    }

    /// Whether it is young.
    #[inline(always)]
    pub fn is_young(&self) -> bool {
        self.predates_young(UNBORN)
    }

    /// The bytes of the marked objects that start in it, if it [is marked over](Arena::is_marked_over).
    pub fn live(&self) -> usize {
        self.live.load(Relaxed)
    }
}

/// What a claim is for. Only moving objects may use up the reserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// New objects.
    Allocation,
    /// Copies.
    Moving,
}

/// The marks of one marking.
pub(super) struct MarkSet {
    pub bits: Bitmap,
    /// The flip with which it began.
    pub began: AtomicU64,
    /// The regions in which it set a bit.
    dirty: Mutex<Vec<Range<usize>>>,
}

/// The heap. It has more addresses than it may use, so that long runs of regions stay free.
pub struct Arena<R> {
    /// The regions.
    pub regions: Regions<Dated<R>>,
    /// These three count regions.
    capacity: usize,
    reserve: usize,
    initial: usize,
    /// How many regions of the reserve copies have taken. The next regions to be freed make that good.
    borrowed: AtomicUsize,
    /// The most that have been in use since spare ones were last given back. Its lock orders claims.
    peak: Mutex<usize>,
    allocated: AtomicUsize,
    /// The kernel has been made to supply the pages below this.
    populated: AtomicUsize,
    populating: Mutex<()>,
    flips: AtomicU64,
    /// While one set is being marked, the other still says which objects are sound.
    marks: [MarkSet; 2],
    latest: AtomicUsize,
    complete: AtomicUsize,
    /// The flips with which the latest young marking began, and the last complete one. Young regions keep
    /// their marks in the complete set, which has no other use for those bits.
    pub(super) young_began: AtomicU64,
    young_marked: AtomicU64,
    young_regions: AtomicUsize,
}

impl<R: Record> Arena<R> {
    /// A heap of regions of `size` bytes, in `span` bytes of addresses, that keeps `reserve` bytes for copies.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(
        limits: HeapLimits,
        size: usize,
        span: usize,
        reserve: usize,
        wide_slots: bool,
    ) -> Result<Self, ConfigError> {
        let capacity = limits.max.div_ceil(size);
        let regions = Regions::new(size, capacity.max(limits.affordable(span) / size), wide_slots)?;
        let marks =
            || Ok(MarkSet { bits: Bitmap::new(&regions.heap())?, began: 0.into(), dirty: Mutex::default() });
        Ok(Self {
            marks: [marks()?, marks()?],
            populated: regions.heap().start.into(),
            populating: Mutex::new(()),
            regions,
            capacity,
            reserve: reserve.div_ceil(size),
            initial: limits.initial.div_ceil(size),
            borrowed: 0.into(),
            peak: Mutex::new(0),
            allocated: 0.into(),
            flips: 0.into(),
            latest: 0.into(),
            complete: 0.into(),
            young_began: 0.into(),
            young_marked: 0.into(),
            young_regions: 0.into(),
        })
    }

    /// Claims `count` regions that adjoin.
    pub fn claim(&self, count: usize, purpose: Purpose) -> Option<&[Region<Dated<R>>]> {
        let mut peak = self.peak.lock();
        let withheld = if purpose == Purpose::Moving { 0 } else { self.withheld() };
        if self.regions.in_use() + count + withheld > self.capacity {
            return None;
        }
        let run = self.regions.claim_run(count)?;
        run.iter().for_each(|region| self.renew(region));
        *peak = self.regions.in_use().max(*peak);
        match purpose {
            Purpose::Allocation => self.allocated.fetch_add(count * self.regions.size(), Relaxed),
            Purpose::Moving => {
                self.borrowed.update(Relaxed, Relaxed, |borrowed| self.reserve.min(borrowed + count))
            }
        };
        drop(peak);
        if self.regions.committed() > self.capacity {
            self.uncommit_down_to(self.capacity);
        }
        Some(run)
    }

    /// The longest run, up to `wanted`, that is free among the addresses that a full heap needs. A claim beyond them
    /// gets new pages from the kernel, and has to give it others.
    pub fn longest_hole(&self, wanted: usize) -> usize {
        let (known, mut length, mut longest) = (self.regions.all(), 0, 0);
        for index in 0..self.capacity {
            length = if known.get(index).is_some_and(Region::is_in_use) { 0 } else { length + 1 };
            longest = length.max(longest);
            if longest >= wanted {
                break;
            }
        }
        longest
    }

    /// Lets new objects use this share of the reserve. The next regions to be freed make it good.
    pub fn lend_reserve(&self, percent: usize) {
        let _claims = self.peak.lock();
        self.borrowed.fetch_max(self.reserve * percent / 100, Relaxed);
    }

    fn withheld(&self) -> usize {
        self.reserve - self.borrowed.load(Relaxed)
    }

    /// Frees a region.
    ///
    /// # Safety
    /// Nothing in it is live.
    pub unsafe fn release(&self, region: &Region<Dated<R>>) {
        self.date(region, UNBORN, UNBORN);
        let _claims = self.peak.lock();
        self.borrowed.update(Relaxed, Relaxed, |borrowed| borrowed.saturating_sub(1));
        // SAFETY: the caller's promise.
        unsafe { self.regions.release(region) }
    }

    /// Makes the object of `request` in a newly claimed run of its own. No pause waits for the zeroing,
    /// which is a safepoint; meanwhile the run is empty and newer than any flip.
    ///
    /// # Safety
    /// The run is the caller's and is large enough, and `mutator` is the calling thread's.
    pub unsafe fn place_alone(
        &self,
        run: &[Region<Dated<R>>],
        request: Allocation,
        (delegate, mutator): (&dyn Delegate, &Mutator),
    ) -> Object {
        let memory = run[0].start()..run[0].start() + request.size;
        run.iter().for_each(|region| self.date(region, UNBORN, UNBORN));
        // SAFETY: the caller's promise.
        let object = unsafe {
            delegate.block(mutator, &mut || self.zero(memory.clone()));
            request.place(memory.start)
        };
        self.set_tops(memory.clone(), memory.end);
        run.iter().for_each(|region| self.renew(region));
        object
    }

    /// Declares that all objects in the region are sound and old, as if it had just been claimed.
    pub fn renew(&self, region: &Region<Dated<R>>) {
        self.date(region, self.flips(), UNBORN);
    }

    /// Declares that all objects in the region are sound and young. None of them may have a mark.
    pub fn make_young(&self, region: &Region<Dated<R>>) {
        self.date(region, UNBORN, self.flips());
    }

    fn date(&self, region: &Region<Dated<R>>, born: u64, born_young: u64) {
        region.born.store(born, Relaxed);
        match (region.born_young.swap(born_young, Relaxed) != UNBORN, born_young != UNBORN) {
            (false, true) => _ = self.young_regions.fetch_add(1, Relaxed),
            (true, false) => _ = self.young_regions.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    /// The regions that overlap `memory`, which is claimed and not empty.
    pub fn covering(&self, memory: Range<usize>) -> &[Region<Dated<R>>] {
        &self.regions.all()[self.regions.index_of(memory.start)..=self.regions.index_of(memory.end - 1)]
    }

    /// Declares the regions that overlap `memory` allocated up to `top`, and no further.
    pub fn set_tops(&self, memory: Range<usize>, top: usize) {
        self.covering(memory)
            .iter()
            .for_each(|region| region.set_top(top.clamp(region.start(), region.end())));
    }

    /// Zeroes memory from a claim.
    ///
    /// # Safety
    /// It is the caller's, and has not been written since its regions were claimed or their tops lowered.
    pub unsafe fn zero(&self, memory: Range<usize>) {
        for region in self.covering(memory.clone()) {
            // SAFETY: the caller's promise.
            unsafe { region.zero(memory.start.max(region.start())..memory.end.min(region.end())) }
        }
    }

    /// How many flips there have been.
    #[inline]
    pub fn flips(&self) -> u64 {
        self.flips.load(Relaxed)
    }

    pub(super) fn flip(&self) -> u64 {
        self.flips.fetch_add(1, Relaxed) + 1
    }

    /// The bytes of the regions in use.
    pub fn used(&self) -> usize {
        self.regions.in_use() * self.regions.size()
    }

    /// The bytes of the young ones.
    pub fn young_bytes(&self) -> usize {
        self.young_regions.load(Relaxed) * self.regions.size()
    }

    /// The bytes that new objects may fill.
    pub fn allocatable(&self) -> usize {
        self.capacity.saturating_sub(self.reserve) * self.regions.size()
    }

    /// The bytes that new objects may yet claim.
    pub fn free(&self) -> usize {
        self.capacity.saturating_sub(self.regions.in_use() + self.withheld()) * self.regions.size()
    }

    /// The bytes that new objects have claimed since the start.
    pub fn allocated(&self) -> usize {
        self.allocated.load(Relaxed)
    }

    /// The heap's size.
    pub fn usage(&self) -> Usage {
        let (used, size) = (self.used(), self.regions.size());
        let committed = self.regions.committed().clamp(self.initial, self.capacity) * size;
        Usage { used, committed: committed.max(used), max: self.capacity * size }
    }

    /// The end of the next region that has never been used, if that is yet to be populated.
    pub(super) fn unpopulated_ahead(&self) -> Option<usize> {
        let next = self.regions.all().last().map_or(self.regions.heap().start, Region::end);
        Some(self.regions.heap().end.min(next + self.regions.size()))
            .filter(|&end| end > self.populated.load(Relaxed))
    }

    /// The next address of the heap's initial size that is yet to be populated.
    pub(super) fn unpopulated_initial(&self) -> Option<usize> {
        let initial_end = self.regions.heap().start + self.initial * self.regions.size();
        Some(self.populated.load(Relaxed) + 1).filter(|&next| next <= initial_end)
    }

    /// Returns once the kernel has supplied the pages below `address`, which can take milliseconds.
    pub(super) fn populate_below(&self, address: usize) {
        let alone = self.populating.lock();
        let (start, end) =
            (self.populated.load(Relaxed), address.next_multiple_of(HUGE_PAGE).min(self.regions.heap().end));
        if start < end {
            // SAFETY: the range is in the heap.
            unsafe { populate(start..end) };
            self.populated.store(end, Relaxed);
        }
        MutexGuard::unlock_fair(alone);
    }

    /// Gives the kernel the regions that have been spare since this was last called.
    pub(super) fn uncommit_spare(&self) {
        let peak = std::mem::replace(&mut *self.peak.lock(), self.regions.in_use());
        self.uncommit_down_to(peak.max(self.initial));
    }

    /// Gives the kernel the free regions beyond this many bytes of heap.
    pub(super) fn shrink_to(&self, bytes: usize) {
        self.uncommit_down_to(self.initial.max(bytes / self.regions.size()));
    }

    fn uncommit_down_to(&self, keep: usize) {
        self.regions.uncommit_noting(keep, |region| region.uncommitted());
    }

    #[inline(always)]
    pub(super) fn latest_marks(&self) -> &MarkSet {
        &self.marks[self.latest.load(Relaxed) % 2]
    }

    /// The marks of each generation's last complete marking.
    pub fn marks(&self) -> &Bitmap {
        &self.marks[self.complete.load(Relaxed)].bits
    }

    /// Whether its generation's last complete marking decided what lives in the region. If not, everything does.
    pub fn is_marked_over(&self, region: &Region<Dated<R>>) -> bool {
        region.predates(self.marks[self.complete.load(Relaxed)].began.load(Relaxed))
            || region.predates_young(self.young_marked.load(Relaxed))
    }

    /// Whether `object` is young.
    ///
    /// # Safety
    /// The object is in a claimed region.
    #[inline(always)]
    pub unsafe fn is_young(&self, object: Object) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.regions.containing(object.address()) }.is_young()
    }

    /// As [`is_live`](Self::is_live), of the latest young marking.
    #[inline(always)]
    pub(super) unsafe fn is_live_young(&self, object: Object) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            !self.regions.containing(object.address()).predates_young(self.young_began.load(Relaxed))
                || self.marks().is_set(object.address())
        }
    }

    /// Whether the latest marking of old regions has found `object` live so far.
    ///
    /// # Safety
    /// The object is in a claimed region.
    #[inline(always)]
    pub unsafe fn is_live(&self, object: Object) -> bool {
        let (marks, address) = (self.latest_marks(), object.address());
        // SAFETY: the caller's promise.
        unsafe {
            marks.bits.is_set(address)
                || !self.regions.containing(address).predates(marks.began.load(Relaxed))
        }
    }

    /// Starts a marking with the present flip. The world is stopped.
    pub(super) fn begin_marking(&self) {
        self.latest.store(1 - self.complete.load(Relaxed), Relaxed);
        self.latest_marks().began.store(self.flips(), Relaxed);
    }

    /// Adopts the latest marks, with the live bytes of each region, and clears the older for the next marking.
    pub(super) fn end_marking(&self, live: impl Fn(usize) -> usize) {
        let mut dirty = self.latest_marks().dirty.lock();
        for region in self.regions.all() {
            region.live.store(live(region.index()), Relaxed);
            if region.live() != 0 {
                dirty.push(region.start()..region.end());
            }
        }
        let older = &self.marks[self.complete.swap(self.latest.load(Relaxed), Relaxed)];
        // SAFETY: no thread reads the older marks any more.
        older.dirty.lock().drain(..).for_each(|region| unsafe { older.bits.clear_blocks(region) });
    }

    /// Adopts the young marks, with the live bytes of each region.
    pub(super) fn end_young_marking(&self, live: impl Fn(usize) -> usize) {
        let young = self.regions.all().iter().filter(|region| region.is_young());
        young.for_each(|region| region.live.store(live(region.index()), Relaxed));
        self.young_marked.store(self.young_began.load(Relaxed), Relaxed);
    }

    /// The objects of a region that the last complete marking marked.
    pub fn marked_objects(&self, region: &Region<Dated<R>>) -> impl Iterator<Item = Object> {
        // SAFETY: the region is in the heap.
        unsafe { self.marks().set_addresses(region.used()) }.map(Object::from_address)
    }

    /// The entry in a heap description of `run`, whose objects may straddle its regions.
    pub fn describe(&self, name: &'static str, run: &[Region<Dated<R>>]) -> RegionDescription<'static> {
        let last_used = run.iter().rfind(|region| !region.used().is_empty()).unwrap_or(&run[0]);
        let (start, top) = (run[0].start(), last_used.top());
        RegionDescription {
            marked_below: if self.is_marked_over(&run[0]) { top } else { start },
            ..RegionDescription::contiguous(name, start, top, run[run.len() - 1].end())
        }
    }

    /// The marks that those entries refer to.
    pub fn describe_marks(&self) -> MarkDescription {
        self.marks().describe(self.regions.heap().start)
    }
}
