//! Regions, and the free cells in them.
//!
//! A region is free, or cut into cells of one size class, or part of one large object. Nothing is
//! threaded through free cells. The sweep instead keeps a region's marks as its *survivors*, and lists
//! the region as a [`Span`]; a thread that takes the span allocates in the gaps between survivors.
//!
//! There is more address space than the heap may use, so a large array finds adjoining regions even
//! when those that are free lie scattered among small objects.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    Budget, ConfigError, Encoding, Header, HeapConfig, HeapDescription, Object, Progress, RegionDescription,
    Usage, Walk,
};
use molt_gc_kit::{Bitmap, HUGE_PAGE, HeapLimits, Region, Regions, poison, populate};
use parking_lot::Mutex;

use crate::marks::MarkTable;
use crate::size_class::{REGION, SizeClass};

/// Compressed slots reach a little further than this.
const COMPRESSIBLE: usize = 31 << 30;
/// A region with less than this free is slow to allocate in, and is used only when no other is left.
const SCRAP_BYTES: usize = REGION / 8;
/// What sweeping a region that has survivors costs, in units of a [`Budget`].
const SWEEP_COST: usize = 16;

/// Some cells of one region. Those that are not survivors are free.
pub type Span = Range<usize>;

#[derive(Default)]
struct Record {
    /// The index of its size class, or else zero.
    class: AtomicU8,
    /// Whether it has any bit in the bitmap of survivors.
    has_survivors: AtomicBool,
    /// How many regions its large object takes, if one starts here and has its header.
    extent: AtomicU32,
    /// The latest sweep that has no more business with it.
    swept: AtomicU32,
}

impl Record {
    fn class(&self) -> Option<SizeClass> {
        SizeClass::from_index(self.class.load(Relaxed).into())
    }
}

struct Lists {
    spans: [Vec<Span>; SizeClass::COUNT],
    scraps: [Vec<Span>; SizeClass::COUNT],
    /// The number of the latest sweep, and the regions that it has yet to pass.
    sweep: u32,
    unswept: Range<usize>,
}

/// Every address that reaches its tables is in a claimed region; that is the reason for each `unsafe`
/// block that gives no other.
pub struct Heap {
    regions: Regions<Record>,
    pub marks: MarkTable,
    survivors: Bitmap,
    pub limits: HeapLimits,
    lists: Mutex<Lists>,
    /// The free bytes in `spans`.
    listed_bytes: AtomicUsize,
    /// The address up to which the kernel has been asked for pages.
    populated: AtomicUsize,
}

/// Regions that are set aside for a large object, which the sweep leaves alone.
pub struct LargeClaim<'a>(&'a [Region<Record>]);

impl LargeClaim<'_> {
    pub fn start(&self) -> usize {
        self.0[0].start()
    }

    pub fn zero(&self, size: usize) {
        for region in self.0 {
            // SAFETY: the regions have just been claimed.
            unsafe { region.zero(region.start()..region.end().min(self.start() + size)) }
        }
    }
}

impl Heap {
    pub fn new(mut limits: HeapLimits, config: &HeapConfig) -> Result<Self, ConfigError> {
        limits.max = limits.max.next_multiple_of(REGION);
        let roomy = limits.max + limits.max.max(1 << 30);
        let reserved = if limits.max < COMPRESSIBLE { roomy.min(COMPRESSIBLE) } else { roomy };
        let regions = Regions::new(REGION, limits.affordable(reserved) / REGION, config.wide_slots)?;
        regions.set_poisoning(config.verify);
        let (marks, survivors) =
            (MarkTable::new(&regions.heap(), limits.initial)?, Bitmap::new(&regions.heap())?);
        let populated = regions.heap().start.into();
        let lists = Lists {
            spans: [const { Vec::new() }; _],
            scraps: [const { Vec::new() }; _],
            sweep: 0,
            unswept: 0..0,
        };
        Ok(Self {
            regions,
            marks,
            survivors,
            limits,
            lists: Mutex::new(lists),
            listed_bytes: 0.into(),
            populated,
        })
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.regions.encoding()
    }

    pub fn pre_touch(&self, options: &molt_gc_api::Options) {
        self.regions.pre_touch(self.limits.to_pre_touch(options));
    }

    /// The bytes of all regions that are not free.
    pub fn claimed(&self) -> usize {
        self.regions.in_use() * REGION
    }

    pub fn usage(&self) -> Usage {
        let committed = (self.regions.committed() * REGION).clamp(self.limits.initial, self.limits.max);
        let used = self.claimed().saturating_sub(self.listed_bytes.load(Relaxed)).min(committed);
        Usage { used, committed, max: self.limits.max }
    }

    /// Takes a span of about `wanted` bytes at most.
    pub fn take_span(&self, class: SizeClass, wanted: usize) -> Option<Span> {
        let lists = &mut *self.lists.lock();
        let listed = lists.spans[class.index()].pop().inspect(|span| {
            self.listed_bytes.fetch_sub(self.free_bytes(class, span), Relaxed);
        });
        let span =
            listed.or_else(|| self.cut_region(lists, class)).or_else(|| lists.scraps[class.index()].pop())?;
        let end = span.end.min(span.start + wanted.next_multiple_of(class.cell()));
        self.list(lists, class, end..span.end);
        Some(span.start..end)
    }

    /// Takes back the unused end of a span.
    pub fn return_span(&self, class: SizeClass, span: Span) {
        self.list(&mut self.lists.lock(), class, span);
    }

    fn list(&self, lists: &mut Lists, class: SizeClass, span: Span) {
        if !span.is_empty() {
            self.listed_bytes.fetch_add(self.free_bytes(class, &span), Relaxed);
            lists.spans[class.index()].push(span);
        }
    }

    fn free_bytes(&self, class: SizeClass, span: &Span) -> usize {
        // SAFETY: see the type.
        span.len() - unsafe { self.survivors.bytes_set(span.clone()) } / 8 * class.cell()
    }

    fn cut_region(&self, lists: &Lists, class: SizeClass) -> Option<Span> {
        let region = &self.claim(lists, 1)?[0];
        region.class.store(class.index() as u8, Relaxed);
        region.swept.store(lists.sweep, Relaxed);
        Some(region.start()..region.start() + class.capacity())
    }

    /// The lock on the lists keeps two threads from passing the limit together.
    fn claim(&self, _locked: &Lists, count: usize) -> Option<&[Region<Record>]> {
        (self.claimed() + count * REGION <= self.limits.max).then(|| self.regions.claim_run(count))?
    }

    /// If memory has been claimed for the first time, returns the slow task of having the kernel supply
    /// its pages, and those of its bitmaps.
    #[inline]
    pub fn page_faults_due(&self) -> Option<impl Fn()> {
        let end = self.regions.all().last()?.end().next_multiple_of(HUGE_PAGE).min(self.regions.heap().end);
        let start = (self.populated.load(Relaxed) < end).then(|| self.populated.fetch_max(end, Relaxed))?;
        // SAFETY: the range is in the heap.
        Some(move || unsafe {
            populate(start..end);
            self.marks.bits.populate(start..end);
            self.survivors.populate(start..end);
        })
    }

    /// The first free cells that adjoin in `span`.
    #[inline]
    pub fn first_gap(&self, class: SizeClass, span: Span) -> Option<Range<usize>> {
        // SAFETY: see the type.
        unsafe {
            let mut start = span.start;
            while start < span.end && self.survivors.is_set(start) {
                start += class.cell();
            }
            (start < span.end).then(|| start..self.survivors.find(true, start..span.end))
        }
    }

    pub fn claim_large(&self, size: usize) -> Option<LargeClaim<'_>> {
        self.claim(&self.lists.lock(), size.div_ceil(REGION)).map(LargeClaim)
    }

    /// Declares that the claim now holds an object.
    pub fn commit_large(&self, claim: LargeClaim<'_>) {
        claim.0[0].swept.store(self.lists.lock().sweep, Relaxed);
        claim.0[0].extent.store(claim.0.len() as u32, Relaxed);
    }

    /// Forgets all spans, which the sweep finds again. No thread holds one.
    pub fn begin_sweep(&self) {
        let lists = &mut *self.lists.lock();
        lists.spans.iter_mut().chain(&mut lists.scraps).for_each(Vec::clear);
        self.listed_bytes.store(0, Relaxed);
        lists.sweep = lists.sweep.wrapping_add(1);
        lists.unswept = 0..self.regions.all().len();
    }

    /// Frees what is unmarked, and clears the marks. It reads no object.
    ///
    /// # Safety
    /// The world is stopped, and all that was live when the sweep began is marked.
    pub unsafe fn sweep(&self, budget: &mut Budget) -> Progress {
        let lists = &mut *self.lists.lock();
        while !budget.is_spent() {
            let Some(index) = lists.unswept.next() else { return Progress::Done };
            let region = &self.regions.all()[index];
            budget.spend(1);
            if region.swept.swap(lists.sweep, Relaxed) == lists.sweep {
                continue;
            }
            // SAFETY: the caller's promise.
            budget.spend(unsafe {
                match region.class() {
                    Some(class) => self.sweep_cells(lists, region, class),
                    None => self.sweep_large(region),
                }
            });
        }
        Progress::More
    }

    unsafe fn sweep_cells(&self, lists: &mut Lists, region: &Region<Record>, class: SizeClass) -> usize {
        let (whole, span) = (region.start()..region.end(), region.start()..region.start() + class.capacity());
        // SAFETY: see the type; a region with no marks is dead.
        unsafe {
            let has_survivors = self.marks.move_region(region.start(), &self.survivors) > 0;
            let had_survivors = region.has_survivors.swap(has_survivors, Relaxed);
            if !has_survivors {
                if had_survivors {
                    self.survivors.clear_blocks(whole);
                }
                region.class.store(0, Relaxed);
                self.regions.release(region);
                return SWEEP_COST / 2;
            }
            if self.regions.poisons() {
                let free = span.clone().step_by(class.cell()).filter(|&cell| !self.survivors.is_set(cell));
                free.for_each(|cell| poison(cell..cell + class.cell()));
            }
        }
        match self.free_bytes(class, &span) {
            0 => {}
            1..SCRAP_BYTES => lists.scraps[class.index()].push(span),
            _ => self.list(lists, class, span),
        }
        SWEEP_COST
    }

    unsafe fn sweep_large(&self, first: &Region<Record>) -> usize {
        let extent = first.extent.load(Relaxed) as usize;
        // SAFETY: see the type; an unmarked object is dead.
        unsafe {
            if extent == 0 || self.marks.take_large(first.start()) {
                return 0;
            }
            first.extent.store(0, Relaxed);
            self.regions.all()[first.index()..][..extent]
                .iter()
                .for_each(|region| self.regions.release(region));
        }
        extent
    }

    /// Gives free regions' pages back to the kernel, until the heap has `bytes` of them.
    pub fn uncommit_down_to(&self, bytes: usize) {
        self.regions.uncommit_down_to(bytes.max(self.limits.initial) / REGION);
    }

    /// Whether large objects have spread over so much spare address space that the limit means little.
    pub fn is_overcommitted(&self) -> bool {
        self.regions.committed() * REGION > self.limits.max + self.limits.max / 8
    }

    /// Erases the header of every free or dead cell, and describes what is left.
    ///
    /// # Safety
    /// The world is stopped, and no thread holds a span.
    pub unsafe fn describe(&self, visit: impl FnOnce(&HeapDescription<'_>)) {
        let lists = self.lists.lock();
        let erase = |class: SizeClass, span: Span, is_live: &dyn Fn(usize) -> bool| {
            let free = span.step_by(class.cell()).filter(|&cell| !is_live(cell));
            // SAFETY: nothing live is in the cell.
            free.for_each(|cell| unsafe { Object::from_address(cell).set_header(Header(0)) });
        };
        for class in (0..SizeClass::COUNT).filter_map(SizeClass::from_index) {
            for span in lists.spans[class.index()].iter().chain(&lists.scraps[class.index()]) {
                // SAFETY: see the type.
                erase(class, span.clone(), &|cell| unsafe { self.survivors.is_set(cell) });
            }
        }
        let regions = self.regions.describe(|region| {
            let (start, extent) = (region.start(), region.extent.load(Relaxed) as usize * REGION);
            let is_swept = region.swept.load(Relaxed) == lists.sweep;
            // SAFETY: see the type.
            let is_live = |cell| is_swept || unsafe { self.marks.is_marked(Object::from_address(cell)) };
            let (name, cell, top) = match region.class() {
                Some(class) => {
                    erase(class, start..start + class.capacity(), &is_live);
                    ("Small", class.cell(), start + class.capacity())
                }
                None if extent != 0 && is_live(start) => ("Large", extent, start + extent),
                None => return None,
            };
            let whole = RegionDescription::contiguous(name, start, top, top.next_multiple_of(REGION));
            Some(RegionDescription { walk: Walk::Cells(cell), ..whole })
        });
        drop(lists);
        visit(&HeapDescription::new(self.encoding(), &regions));
    }
}
