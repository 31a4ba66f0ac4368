//! Pages, which are runs of granules, and allocation in them.
//!
//! | Page | Granules | Holds objects of up to | Relocated |
//! |---|---|---|---|
//! | small | 1 | 1/8 granule, or whatever fits a thread's buffer | yes |
//! | medium | 16, or fewer to fit a hole | 2 granules | yes |
//! | large | as needed | one object of any size | no |

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Allocation, Mutator, Object};
use molt_gc_kit::Region;
use molt_gc_kit::concurrent::{Dated, Lane, Purpose, Record};

use crate::ageing::OLD;
use crate::collector::Z;
use crate::forwarding::Forwarding;
use crate::remembered::Summary;

const MEDIUM_GRANULES: usize = 16;

pub type Granule = Region<Dated<GranuleRecord>>;

/// The size of a granule in a heap of at most `max` bytes.
pub fn granule_size(max: usize) -> usize {
    (max / 1024).next_power_of_two().clamp(32 << 10, 1 << 20)
}

#[derive(Default)]
pub struct GranuleRecord {
    kind: AtomicU8,
    age: AtomicU8,
    /// How many granules the page has, if this is its first; else zero.
    page_length: AtomicUsize,
    /// The pins on objects that start here.
    pub pins: AtomicU32,
    /// Where the objects went that were here, for each [`Lag`](crate::forwarding::Lag).
    pub forwardings: [AtomicPtr<Forwarding>; 2],
    pub remembers: Summary,
}

impl Record for GranuleRecord {}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    Small,
    Medium,
    Large,
}

#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub granules: &'a [Granule],
}

impl Page<'_> {
    pub fn kind(self) -> PageKind {
        [PageKind::Small, PageKind::Medium, PageKind::Large][usize::from(self.granules[0].kind.load(Relaxed))]
    }

    pub fn name(self) -> &'static str {
        let names = match self.age() != OLD {
            true => ["Young Small Page", "Young Medium Page", "Young Large Page"],
            false => ["Small Page", "Medium Page", "Large Page"],
        };
        names[self.kind() as usize]
    }

    pub fn memory(self) -> Range<usize> {
        self.granules[0].start()..self.granules[self.granules.len() - 1].end()
    }

    pub fn age(self) -> u8 {
        self.granules[0].age.load(Relaxed)
    }

    pub fn used(self) -> Range<usize> {
        let last = self.granules.iter().rfind(|granule| !granule.used().is_empty());
        self.granules[0].start()..last.unwrap_or(&self.granules[0]).top()
    }

    /// What the last marking found live, if it covered the page.
    pub fn live(self) -> usize {
        self.granules.iter().map(|granule| granule.live()).sum()
    }
}

/// The pages that are being filled, by age. Those of age zero take new objects.
#[derive(Default)]
pub struct Lanes {
    small: [Lane; OLD as usize + 1],
    new_medium: Lane,
    old_medium: Lane,
}

impl Lanes {
    pub fn of(&self, kind: PageKind, age: u8) -> &Lane {
        match (kind, age) {
            (PageKind::Small, _) => &self.small[usize::from(age)],
            (_, OLD) => &self.old_medium,
            _ => &self.new_medium,
        }
    }

    pub fn retire(&self, ages: Range<u8>) {
        ages.for_each(|age| {
            [PageKind::Small, PageKind::Medium].into_iter().for_each(|kind| self.of(kind, age).retire())
        });
    }
}

impl Z {
    /// The pages whose first granules `accept`s. It must reject those that another thread may be claiming.
    pub fn pages(&self, accept: impl Fn(&Granule) -> bool) -> impl Iterator<Item = Page<'_>> {
        let all = self.core.arena.regions.all();
        all.iter().filter(move |first| accept(first)).filter_map(|first| {
            let granules = &all[first.index()..][..first.page_length.load(Relaxed)];
            (!granules.is_empty()).then_some(Page { granules })
        })
    }

    /// Claims a small or medium page that can hold `size` bytes. One of age zero is for new objects.
    pub fn claim_page(&self, kind: PageKind, age: u8, size: usize) -> Option<&[Granule]> {
        let (arena, needed) = (&self.core.arena, size.div_ceil(self.core.arena.regions.size()));
        let wanted =
            if kind == PageKind::Small { 1 } else { arena.longest_hole(MEDIUM_GRANULES).max(needed) };
        let page = self.claim(kind, wanted, age).or_else(|| self.claim(kind, needed, age))?;
        self.set_age(page, age);
        Some(page)
    }

    fn claim(&self, kind: PageKind, length: usize, age: u8) -> Option<&[Granule]> {
        let granules =
            self.core.arena.claim(length, if age == 0 { Purpose::Allocation } else { Purpose::Moving })?;
        granules[0].kind.store(kind as u8, Relaxed);
        granules[0].page_length.store(length, Relaxed);
        self.set_exempt(granules, age != OLD);
        Some(granules)
    }

    /// Declares that all objects of a page, none of which is marked, are sound and of this age.
    pub fn set_age(&self, granules: &[Granule], age: u8) {
        let (arena, age) = (&self.core.arena, if self.core.has_generations() { age } else { OLD });
        granules[0].age.store(age, Relaxed);
        granules
            .iter()
            .for_each(|granule| if age == OLD { arena.renew(granule) } else { arena.make_young(granule) });
    }

    /// With one generation, every page is exempt.
    pub fn set_exempt(&self, granules: &[Granule], is_exempt: bool) {
        let is_exempt = is_exempt || !self.core.has_generations();
        granules.iter().for_each(|granule| self.remembered.exempt.set(granule.start(), is_exempt));
    }

    /// Drops what is kept beside the heap about the page's objects.
    ///
    /// # Safety
    /// No marking is in progress.
    pub unsafe fn clear_page(&self, page: Page<'_>) {
        self.forget(page.granules);
        if page.live() != 0 {
            // SAFETY: the caller's promise.
            unsafe { self.core.arena.marks().clear_blocks(page.memory()) };
        }
    }

    /// # Safety
    /// Nothing in the page is live, and no marking is in progress.
    pub unsafe fn free_page(&self, page: Page<'_>) {
        page.granules[0].page_length.store(0, Relaxed);
        // SAFETY: the caller's promise.
        unsafe {
            self.clear_page(page);
            page.granules.iter().for_each(|granule| self.core.arena.release(granule));
        }
    }

    pub fn allocate_in_page(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        let (arena, granule) = (&self.core.arena, self.core.arena.regions.size());
        let claim = |kind| move || self.claim_page(kind, 0, request.size);
        // SAFETY: the mutator is the calling thread's, and the memory that is taken or claimed is its own.
        unsafe {
            if request.size <= granule / 8 {
                return self.lanes.small[0].allocate(arena, (mutator, request), claim(PageKind::Small));
            }
            if request.size <= MEDIUM_GRANULES * granule / 8 {
                let sizes = (request.size, request.size);
                let memory = self.lanes.new_medium.take(arena, sizes, claim(PageKind::Medium))?;
                arena.zero(memory.clone());
                return Some(request.place(memory.start));
            }
            let page = self.claim(PageKind::Large, request.size.div_ceil(granule), 0)?;
            let object = arena.place_alone(page, request, (&*self.core.delegate, mutator));
            self.set_age(page, 0);
            Some(object)
        }
    }
}
