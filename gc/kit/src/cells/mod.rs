//! A heap that is marked and swept a little at a time: regions of cells, and large objects, under one limit.
//!
//! A region is free, or cut into cells of one size class. Nothing is threaded through free cells. The sweep
//! instead keeps a region's marks as its *survivors*, and lists the region as a [`Span`]; a thread that takes
//! the span allocates in the gaps between survivors.
//!
//! Large objects have more address space than the heap may use, so they fit however the rest is scattered.
//!
//! Every address that reaches a table is in the heap; that is the reason for each `unsafe` block here that
//! gives no other.

mod cache;
mod marks;
mod size_class;
mod spans;
mod sweep;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Encoding, HeapConfig, Options, Usage};
use parking_lot::Mutex;

use crate::{Bitmap, HUGE_PAGE, HeapLimits, LargeSpace, Region, Regions, populate};
pub use cache::{Cache, Colour};
pub use marks::MarkTable;
pub use size_class::{REGION, REGION_SHIFT, SizeClass};
pub use spans::{Span, Spans};

/// Compressed slots reach a little further than this.
const COMPRESSIBLE: usize = 31 << 30;
/// A large object takes a multiple of this.
const GRANULE: usize = 256;
/// How much is given back to the kernel between two looks at whether to go on.
const RELEASE_STEP: usize = 4 << 20;

/// What is known of a region.
#[derive(Default)]
pub struct Record {
    /// The index of its size class, or else zero.
    class: AtomicU8,
    /// Whether it may have any bit in the bitmap of survivors.
    has_survivors: AtomicBool,
    /// The latest sweep that has no more business with it.
    swept: AtomicU32,
    /// How often its objects are pinned, for a collector that empties regions.
    pub pins: AtomicU32,
    /// The slots that refer to it, while such a collector means to empty it.
    pub incoming: Mutex<Vec<usize>>,
}

impl Record {
    /// The size of its cells, unless it is free.
    pub fn class(&self) -> Option<SizeClass> {
        SizeClass::from_index(self.class.load(Relaxed).into())
    }
}

struct Lists {
    classes: [Spans; SizeClass::COUNT],
    /// The number of the latest sweep, and the regions that it has yet to pass.
    sweep: u32,
    unswept: Range<usize>,
}

/// The heap. Any thread may call its safe methods.
pub struct Heap {
    regions: Regions<Record>,
    /// The objects that are too large for a cell, above all regions. Only [`claim_large`](Self::claim_large) adds to them.
    pub large: LargeSpace,
    /// What the cycle has found live.
    pub marks: MarkTable,
    /// The small objects that the latest sweep kept, and those [made since](Colour::Survivor) that count as such.
    pub survivors: Bitmap,
    /// The maximum is a whole number of regions.
    pub limits: HeapLimits,
    lists: Mutex<Lists>,
    /// The sweep has yet to pass the large objects from this address on.
    large_unswept: AtomicUsize,
    /// The bytes of regions and large objects, and those of them that are free cells outside scraps.
    claimed: AtomicUsize,
    listed: AtomicUsize,
    /// The addresses up to which the kernel has been asked for pages, of regions and of large objects.
    populated: [AtomicUsize; 2],
}

impl Heap {
    /// Reserves the heap, and touches as much of it as the options ask.
    ///
    /// # Errors
    /// If the sizes are out of range, or the process is out of address space.
    pub fn new(config: &HeapConfig, options: &Options) -> Result<Self, ConfigError> {
        let mut limits = HeapLimits::new(config)?;
        limits.max = limits.max.next_multiple_of(REGION);
        let part = limits.max.next_multiple_of(HUGE_PAGE);
        let roomy = part + (2 * part).max(1 << 30);
        let reserved = if 2 * part < COMPRESSIBLE { roomy.min(COMPRESSIBLE) } else { roomy };
        // The lowest regions are claimed first, so the limit keeps them below the boundary.
        let regions =
            Regions::new(REGION, limits.affordable(reserved).max(2 * part) / REGION, config.wide_slots)?;
        regions.set_poisoning(config.verify);
        regions.pre_touch(limits.to_pre_touch(options));
        let all = regions.heap();
        let boundary = all.start + part;
        Ok(Self {
            // SAFETY: no region is ever claimed there, and the regions last as long.
            large: unsafe { LargeSpace::with_granule(boundary..all.end, GRANULE, config.verify) },
            regions,
            marks: MarkTable::new(&all, limits.initial)?,
            survivors: Bitmap::new(&all)?,
            limits,
            lists: Mutex::new(Lists {
                classes: std::array::from_fn(|_| Spans::default()),
                sweep: 0,
                unswept: 0..0,
            }),
            large_unswept: usize::MAX.into(),
            claimed: 0.into(),
            listed: 0.into(),
            populated: [all.start.into(), boundary.into()],
        })
    }

    /// The addresses that objects can have.
    pub fn range(&self) -> Range<usize> {
        self.regions.heap()
    }

    /// Every region that has ever been used.
    pub fn regions(&self) -> &[Region<Record>] {
        self.regions.all()
    }

    /// How slots are encoded.
    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.regions.encoding()
    }

    /// The bytes of large objects, and of the regions that are not free.
    pub fn claimed(&self) -> usize {
        self.claimed.load(Relaxed)
    }

    fn resident(&self) -> usize {
        self.regions.committed() * REGION + self.large.resident()
    }

    /// Free cells count as used if their region is nearly full, or is withheld. It never blocks.
    pub fn usage(&self) -> Usage {
        let committed = self.resident().clamp(self.limits.initial, self.limits.max);
        let used = self.claimed().saturating_sub(self.listed.load(Relaxed)).min(committed);
        Usage { used, committed, max: self.limits.max }
    }

    /// The free bytes that the program has use for.
    pub fn room(&self) -> usize {
        let lists = self.lists.lock();
        let cells: usize = lists.classes.iter().filter(|spans| spans.is_in_demand()).map(Spans::free).sum();
        self.limits.max - self.claimed() + cells
    }

    /// Whether an object of `size` bytes would fit.
    pub fn has_room_for(&self, size: usize) -> bool {
        let class = SizeClass::of(size);
        self.claimed() + class.map_or(size.next_multiple_of(GRANULE), |_| REGION) <= self.limits.max
            || class.is_some_and(|class| self.spare(class, Spans::free_with_scraps) > 0)
    }

    /// The region of a small object.
    pub fn region_at(&self, address: usize) -> Option<&Region<Record>> {
        self.regions.all().get(self.regions.index_of(address))
    }

    /// Measures the free cells of a class.
    pub fn spare(&self, class: SizeClass, measure: fn(&Spans) -> usize) -> usize {
        self.with_spans(class, |spans| measure(spans))
    }

    /// Takes one of the class's emptiest regions out of use, until it is [taken back](Self::take_back). That must
    /// come before the next sweep.
    pub fn withhold(&self, class: SizeClass) -> Option<Span> {
        self.with_spans(class, Spans::take_region)
    }

    fn with_spans<R>(&self, class: SizeClass, change: impl FnOnce(&mut Spans) -> R) -> R {
        self.change_spans(&mut self.lists.lock().classes[class.index()], change)
    }

    fn change_spans<R>(&self, spans: &mut Spans, change: impl FnOnce(&mut Spans) -> R) -> R {
        let (before, result) = (spans.free(), change(spans));
        // Only the holder of the lists writes it.
        self.listed.store(self.listed.load(Relaxed) + spans.free() - before, Relaxed);
        result
    }

    /// Takes a span of about `wanted` bytes at most. One that is `for_copies` is a scrap rather than a new region.
    fn take_span(&self, class: SizeClass, wanted: usize, for_copies: bool) -> Option<Span> {
        let Lists { classes, sweep, .. } = &mut *self.lists.lock();
        self.change_spans(&mut classes[class.index()], |spans| {
            let span = spans.take().or_else(|| for_copies.then(|| spans.take_scrap())?);
            let span = span.or_else(|| self.cut_region(class, *sweep)).or_else(|| spans.take_scrap())?;
            let end = span.end.min(span.start + wanted.next_multiple_of(class.cell()));
            spans.add_remnant(end..span.end, self.free_bytes(class, end..span.end));
            spans.taken += if for_copies { 0 } else { self.free_bytes(class, span.start..end) };
            Some(span.start..end)
        })
    }

    /// Takes back the unused end of a span.
    fn return_span(&self, class: SizeClass, span: Span) {
        let free = self.free_bytes(class, span.clone());
        self.with_spans(class, |spans| {
            spans.taken = spans.taken.saturating_sub(free);
            spans.add_remnant(span, free);
        });
    }

    fn free_bytes(&self, class: SizeClass, span: Span) -> usize {
        // SAFETY: see the module.
        span.len() - unsafe { self.survivors.bytes_set(span) } / 8 * class.cell()
    }

    fn cut_region(&self, class: SizeClass, sweep: u32) -> Option<Span> {
        let region = self.charge(REGION, || self.regions.claim())?;
        region.class.store(class.index() as u8, Relaxed);
        region.swept.store(sweep, Relaxed);
        Some(class.cells_from(region.start()))
    }

    /// Makes a claim of `bytes`, if the limit allows.
    fn charge<R>(&self, bytes: usize, claim: impl FnOnce() -> Option<R>) -> Option<R> {
        let add = |claimed: usize| claimed.checked_add(bytes).filter(|&sum| sum <= self.limits.max);
        self.claimed.fetch_update(Relaxed, Relaxed, add).ok()?;
        claim().or_else(|| (self.claimed.fetch_sub(bytes, Relaxed), None).1)
    }

    /// Takes memory for a large object, if the limit allows. It is marked if `is_marked` says so once it is zeroed,
    /// or if a sweep has yet to pass it.
    ///
    /// # Safety
    /// As for [`LargeSpace::claim`].
    pub unsafe fn claim_large(
        &self,
        size: usize,
        prepare: impl FnOnce(&mut dyn FnMut()),
        is_marked: impl FnOnce() -> bool,
    ) -> Option<usize> {
        // SAFETY: the caller's promise, and see the module.
        unsafe {
            let start =
                self.charge(size.next_multiple_of(GRANULE), || self.large.claim(size, prepare))?.start;
            if is_marked() || start >= self.large_unswept.load(Relaxed) {
                self.marks.bits.claim(start);
            }
            Some(start)
        }
    }

    /// If memory has been claimed for the first time, for a large object or else a region, returns the slow task
    /// of having the kernel supply its pages, and those of its bitmaps.
    #[inline]
    pub fn page_faults_due(&self, is_large: bool) -> Option<impl Fn()> {
        let end = if is_large { self.large.reach() } else { self.regions.all().last()?.end() };
        let end = end.next_multiple_of(HUGE_PAGE).min(self.regions.heap().end);
        let populated = &self.populated[usize::from(is_large)];
        let start = (populated.load(Relaxed) < end).then(|| populated.fetch_max(end, Relaxed))?;
        // SAFETY: see the module.
        Some(move || unsafe {
            populate(start..end);
            self.marks.bits.populate(start..end);
            (!is_large).then(|| self.survivors.populate(start..end));
        })
    }

    /// The first free cells that adjoin in `span`.
    #[inline]
    fn first_gap(&self, class: SizeClass, span: Span) -> Option<Range<usize>> {
        // SAFETY: see the module.
        unsafe {
            let mut start = span.start;
            while start < span.end && self.survivors.is_set(start) {
                start += class.cell();
            }
            (start < span.end).then(|| start..self.survivors.find(true, start..span.end))
        }
    }

    /// Counts the cells of a thread's `run` as survivors, ahead of the objects that will fill them.
    fn add_survivors(&self, class: SizeClass, run: Range<usize>) {
        self.region_at(run.start).expect("a run is in a region").has_survivors.store(true, Relaxed);
        // SAFETY: see the module.
        unsafe { self.survivors.claim_every(run, class.cell()) };
    }

    /// Gives free pages back to the kernel until the heap has `bytes` of them, or `is_interrupted`.
    pub fn shrink_to(&self, bytes: usize, is_interrupted: impl Fn() -> bool) {
        let excess = || self.resident().saturating_sub(bytes.max(self.limits.initial));
        let goes_on = || excess() > 0 && !is_interrupted();
        while goes_on() && self.regions.committed() > self.regions.in_use() {
            let count = excess().min(RELEASE_STEP).div_ceil(REGION);
            self.regions.uncommit_down_to(self.regions.committed().saturating_sub(count));
        }
        self.large.release_while(goes_on);
    }
}
