//! A heap cut into equal, aligned regions.
//!
//! ```text
//!               claim                 release
//! uncommitted ---------> in use <-------------> free, committed
//!      ^                             claim            |
//!      +----------------------------------------------+ uncommit
//! ```
//!
//! Claims take the lowest free addresses, and a region's record is made when it is first claimed, so
//! a large maximum heap costs nothing until it is used.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use molt_gc_api::{ConfigError, Encoding, RegionDescription};
use parking_lot::Mutex;

use crate::{HUGE_PAGE, Reservation, memory};

/// How many regions a [`Filling`] keeps open, so that one large object does not waste the rest of a region.
const OPEN_REGIONS: usize = 3;

/// One region, which fills from the bottom, with the collector's own record `R` of it.
#[derive(Debug)]
pub struct Region<R> {
    index: usize,
    start: usize,
    end: usize,
    top: AtomicUsize,
    in_use: AtomicBool,
    /// Whether it has been used since the kernel last zeroed it.
    stale: AtomicBool,
    record: R,
}

impl<R> Deref for Region<R> {
    type Target = R;

    #[inline(always)]
    fn deref(&self) -> &R {
        &self.record
    }
}

impl<R> Region<R> {
    /// Its place in the table.
    #[inline(always)]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its first address.
    #[inline(always)]
    pub fn start(&self) -> usize {
        self.start
    }

    /// The address that follows it.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.end
    }

    /// The end of the part that is allocated.
    #[inline(always)]
    pub fn top(&self) -> usize {
        self.top.load(Acquire)
    }

    /// The part that is allocated.
    #[inline(always)]
    pub fn used(&self) -> Range<usize> {
        self.start..self.top()
    }

    /// Whether it is claimed.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.in_use.load(Acquire)
    }

    /// Declares how much is allocated.
    #[inline]
    pub fn set_top(&self, top: usize) {
        assert!((self.start..=self.end).contains(&top), "a region's top lies within it");
        if self.top.swap(top, Release) > top {
            self.stale.store(true, Relaxed);
        }
    }

    /// Takes `wanted` bytes, or all that is left if that is at least `needed`. Any thread may call
    /// this. The memory is not zeroed.
    #[inline]
    pub fn take(&self, needed: usize, wanted: usize) -> Option<Range<usize>> {
        let advance = |top: usize| (top + needed <= self.end).then(|| self.end.min(top + wanted));
        let start = self.top.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..self.end.min(start + wanted))
    }

    /// Zeroes `range`, unless the region is fresh from the kernel.
    ///
    /// # Safety
    /// The range is in the region, is the caller's, and has not been written since the claim.
    #[inline]
    pub unsafe fn zero(&self, range: Range<usize>) {
        if self.stale.load(Relaxed) {
            // SAFETY: the caller's promise.
            unsafe { (range.start as *mut u8).write_bytes(0, range.len()) }
        }
    }

    /// Its entry in a heap description, as sound objects that lie end to end.
    pub fn describe(&self, name: &'static str) -> RegionDescription<'static> {
        RegionDescription::contiguous(name, self.start, self.top(), self.end)
    }
}

/// The regions of a heap. All methods may be called by any thread.
#[derive(Debug)]
pub struct Regions<R> {
    heap: Range<usize>,
    shift: u32,
    encoding: Encoding,
    /// Room for every region's record. The first `known` are initialised.
    records: Reservation,
    known: AtomicUsize,
    in_use: AtomicUsize,
    committed: AtomicUsize,
    /// No region below this index is free. Its lock guards all changes of state.
    lowest_free: Mutex<usize>,
    poisons: AtomicBool,
    _memory: Reservation,
    record: PhantomData<Region<R>>,
}

impl<R: Default> Regions<R> {
    /// Reserves `count` regions of `size` bytes, a power of two and at least a page. The encoding is
    /// chosen as by [`Reservation::for_heap`].
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(size: usize, count: usize, wide_slots: bool) -> Result<Self, ConfigError> {
        assert!(size.is_power_of_two() && size >= 4096, "a region is a power of two of pages");
        // A spare huge page at the end lets a collector read a little past its last object.
        let bytes = (size * count).next_multiple_of(HUGE_PAGE) + size.max(HUGE_PAGE);
        let (memory, encoding) = Reservation::for_heap(bytes, wide_slots)?;
        let start = memory.range().start.next_multiple_of(size);
        Ok(Self {
            heap: start..start + size * count,
            shift: size.trailing_zeros(),
            encoding,
            records: Reservation::new(count.max(1) * size_of::<Region<R>>())?,
            known: 0.into(),
            in_use: 0.into(),
            committed: 0.into(),
            lowest_free: Mutex::new(0),
            poisons: false.into(),
            _memory: memory,
            record: PhantomData,
        })
    }

    /// Claims the lowest free region. It is empty, and its record is as its last user left it.
    pub fn claim(&self) -> Option<&Region<R>> {
        self.claim_run(1).map(|run| &run[0])
    }

    /// Claims the lowest `count` free regions that adjoin.
    pub fn claim_run(&self, count: usize) -> Option<&[Region<R>]> {
        let mut lowest_free = self.lowest_free.lock();
        let known = self.all();
        *lowest_free += known[*lowest_free..].iter().take_while(|region| region.is_in_use()).count();
        let mut first = *lowest_free;
        while let Some(obstacle) = known[first..].iter().take(count).rposition(Region::is_in_use) {
            first += obstacle + 1;
        }
        let run = first..first.checked_add(count).filter(|&end| end <= self.count())?;
        (known.len()..run.end).for_each(|index| self.make_record(index));
        let run = &self.all()[run];
        let fresh = run.iter().filter(|region| !region.stale.load(Relaxed)).count();
        run.iter().for_each(|region| region.in_use.store(true, Release));
        self.committed.fetch_add(fresh, Relaxed);
        self.in_use.fetch_add(count, Relaxed);
        Some(run)
    }

    fn make_record(&self, index: usize) {
        let start = self.heap.start + (index << self.shift);
        let (end, top, record) = (start + self.size(), start.into(), R::default());
        let region = Region { index, start, end, top, in_use: false.into(), stale: false.into(), record };
        // SAFETY: there is room for it, the lock is held, and no other thread looks past `known`.
        unsafe { self.first_record().add(index).write(region) };
        self.known.store(index + 1, Release);
    }
}

impl<R> Regions<R> {
    /// The addresses of all regions.
    #[inline]
    pub fn heap(&self) -> Range<usize> {
        self.heap.clone()
    }

    /// The narrowest encoding that reaches the whole heap.
    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// Log2 of a region's size.
    #[inline(always)]
    pub fn shift(&self) -> u32 {
        self.shift
    }

    /// A region's size in bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        1 << self.shift
    }

    /// How many regions there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.heap.len() >> self.shift
    }

    /// How many are claimed.
    pub fn in_use(&self) -> usize {
        self.in_use.load(Relaxed)
    }

    /// How many are not claimed.
    pub fn free(&self) -> usize {
        self.count() - self.in_use()
    }

    /// How many are claimed, or are free and still have their pages.
    pub fn committed(&self) -> usize {
        self.committed.load(Relaxed)
    }

    /// Every region that has ever been claimed, by index.
    #[inline]
    pub fn all(&self) -> &[Region<R>] {
        // SAFETY: that many records are initialised, and they never move.
        unsafe { std::slice::from_raw_parts(self.first_record(), self.known.load(Acquire)) }
    }

    /// The claimed regions, in address order.
    pub fn claimed(&self) -> impl DoubleEndedIterator<Item = &Region<R>> {
        self.all().iter().filter(|region| region.is_in_use())
    }

    /// The index of the region that contains `address`, which is in the heap.
    #[inline(always)]
    pub fn index_of(&self, address: usize) -> usize {
        (address - self.heap.start) >> self.shift
    }

    /// The region that contains `address`.
    ///
    /// # Safety
    /// That region is claimed, or once was.
    #[inline(always)]
    pub unsafe fn containing(&self, address: usize) -> &Region<R> {
        // SAFETY: a region's record is made when it is first claimed.
        unsafe { &*self.first_record().add(self.index_of(address)) }
    }

    /// Makes it [poison](crate::poison) the regions that are released, as it should if the heap is verified.
    pub fn set_poisoning(&self, poisons: bool) {
        self.poisons.store(poisons, Relaxed);
    }

    /// Whether it does.
    pub fn poisons(&self) -> bool {
        self.poisons.load(Relaxed)
    }

    /// Lowers or raises a region's top, as compaction has.
    ///
    /// # Safety
    /// Nothing above `top` is live.
    pub unsafe fn truncate(&self, region: &Region<R>, top: usize) {
        if self.poisons() {
            // SAFETY: the caller's promise, and a region whose top falls is stale.
            unsafe { memory::poison(top..region.top()) };
        }
        region.set_top(top);
    }

    /// Makes a claimed region empty and free. It keeps its pages.
    ///
    /// # Safety
    /// Nothing in it is live.
    pub unsafe fn release(&self, region: &Region<R>) {
        if self.poisons() {
            // SAFETY: the caller's promise, and the region becomes stale.
            unsafe { memory::poison(region.start..region.end) };
        }
        let mut lowest_free = self.lowest_free.lock();
        assert!(region.in_use.swap(false, Release), "region {} is released twice", region.index);
        region.top.store(region.start, Release);
        region.stale.store(true, Relaxed);
        *lowest_free = region.index.min(*lowest_free);
        self.in_use.fetch_sub(1, Relaxed);
    }

    /// Has the kernel supply the pages of the lowest `bytes`, which are the first to be claimed.
    pub fn pre_touch(&self, bytes: usize) {
        // SAFETY: the range is in the heap.
        unsafe { memory::populate(self.heap.start..self.heap.start + bytes.min(self.heap.len())) }
    }

    /// Gives the kernel the pages of free regions, highest first, until at most `keep` regions are
    /// committed. Claims wait for only one region at a time.
    pub fn uncommit_down_to(&self, keep: usize) {
        self.uncommit_noting(keep, |_| {});
    }

    /// As [`uncommit_down_to`](Self::uncommit_down_to), and shows each region to `note` before it can be claimed.
    pub fn uncommit_noting(&self, keep: usize, note: impl Fn(&Region<R>)) {
        for region in self.all().iter().rev().take_while(|_| self.committed() > keep) {
            let _states = self.lowest_free.lock();
            if !region.is_in_use() && region.stale.swap(false, Relaxed) {
                // SAFETY: the region is whole pages, and is free.
                unsafe { memory::release(region.start..region.end) };
                self.committed.fetch_sub(1, Relaxed);
                note(region);
            }
        }
    }

    /// The entries of a heap description: what `describe` makes of each claimed region. An object that
    /// spans regions is described once, by the first, with its `top` and `end` beyond that region.
    pub fn describe(
        &self,
        describe: impl FnMut(&Region<R>) -> Option<RegionDescription<'static>>,
    ) -> Vec<RegionDescription<'static>> {
        self.claimed().filter_map(describe).collect()
    }

    #[inline(always)]
    fn first_record(&self) -> *mut Region<R> {
        self.records.range().start as *mut Region<R>
    }
}

impl<R> Drop for Regions<R> {
    fn drop(&mut self) {
        // SAFETY: that many records are initialised, and nothing borrows them any more.
        unsafe {
            std::ptr::slice_from_raw_parts_mut(self.first_record(), *self.known.get_mut()).drop_in_place()
        }
    }
}

/// The regions of one kind that are being filled.
#[derive(Debug)]
pub struct Filling {
    /// The indices of those that have room left.
    pub open: Vec<usize>,
    /// How many more regions it may claim.
    pub allowance: usize,
}

impl Filling {
    /// None is open yet.
    pub fn new(allowance: usize) -> Self {
        Self { open: Vec::new(), allowance }
    }

    /// As [`Region::take`], from an open region or else a new one from `claim`.
    pub fn take<'a, R>(
        &mut self,
        regions: &'a Regions<R>,
        (needed, wanted): (usize, usize),
        claim: impl FnOnce() -> Option<&'a Region<R>>,
    ) -> Option<Range<usize>> {
        self.open.iter().find_map(|&index| regions.all()[index].take(needed, wanted)).or_else(|| {
            let (allowance, region) = (self.allowance.checked_sub(1)?, claim()?);
            self.allowance = allowance;
            self.open.sort_by_key(|&index| regions.all()[index].used().len());
            self.open.truncate(OPEN_REGIONS - 1);
            self.open.push(region.index());
            region.take(needed, wanted)
        })
    }
}
