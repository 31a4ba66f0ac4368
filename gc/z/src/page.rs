//! Pages, which are runs of granules, and allocation in them.
//!
//! | Page | Granules | Holds objects of up to | Relocated |
//! |---|---|---|---|
//! | small | 1 | 1/8 granule, or whatever fits a thread's buffer | yes |
//! | medium | 16 | 2 granules | yes |
//! | large | as needed | one object of any size | no |

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Allocation, Mutator, Object};
use molt_gc_kit::Region;
use molt_gc_kit::concurrent::{Dated, Lane, Purpose, Record};

use crate::collector::Z;
use crate::forwarding::Forwarding;

const MEDIUM_GRANULES: usize = 16;

pub type Granule = Region<Dated<GranuleRecord>>;

/// The size of a granule in a heap of at most `max` bytes.
pub fn granule_size(max: usize) -> usize {
    (max / 1024).next_power_of_two().clamp(32 << 10, 1 << 20)
}

#[derive(Default)]
pub struct GranuleRecord {
    kind: AtomicU8,
    /// How many granules the page has, if this is its first; else zero.
    page_length: AtomicUsize,
    /// The pins on objects that start here.
    pub pins: AtomicU32,
    /// Where the objects went that were here, in the last relocation and in the next.
    pub forwardings: [AtomicPtr<Forwarding>; 2],
}

impl Record for GranuleRecord {}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    Small,
    Medium,
    Large,
}

impl PageKind {
    pub fn name(self) -> &'static str {
        ["Small Page", "Medium Page", "Large Page"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub granules: &'a [Granule],
}

impl Page<'_> {
    pub fn kind(self) -> PageKind {
        [PageKind::Small, PageKind::Medium, PageKind::Large][usize::from(self.granules[0].kind.load(Relaxed))]
    }

    pub fn memory(self) -> Range<usize> {
        self.granules[0].start()..self.granules[self.granules.len() - 1].end()
    }

    /// What the last marking found live, if it covered the page.
    pub fn live(self) -> usize {
        self.granules.iter().map(|granule| granule.live()).sum()
    }
}

/// The pages that are being filled. Survivors are kept apart from new objects, most of which soon die.
#[derive(Default)]
pub struct Lanes {
    pub new: Lane,
    pub survivors: Lane,
    pub medium: Lane,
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

    /// Claims a small or medium page.
    pub fn claim_page(&self, kind: PageKind, purpose: Purpose) -> Option<&[Granule]> {
        self.claim(kind, if kind == PageKind::Small { 1 } else { MEDIUM_GRANULES }, purpose)
    }

    fn claim(&self, kind: PageKind, length: usize, purpose: Purpose) -> Option<&[Granule]> {
        let granules = self.core.arena.claim(length, purpose)?;
        granules[0].kind.store(kind as u8, Relaxed);
        granules[0].page_length.store(length, Relaxed);
        Some(granules)
    }

    /// # Safety
    /// Nothing in the page is live.
    pub unsafe fn free_page(&self, page: Page<'_>) {
        page.granules[0].page_length.store(0, Relaxed);
        // SAFETY: the caller's promise.
        page.granules.iter().for_each(|granule| unsafe { self.core.arena.release(granule) });
    }

    pub fn allocate_in_page(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        let (arena, granule) = (&self.core.arena, self.core.arena.regions.size());
        let claim = |kind| move || self.claim_page(kind, Purpose::Allocation);
        // SAFETY: the mutator is the calling thread's, and the memory that is taken or claimed is its own.
        unsafe {
            if request.size <= granule / 8 {
                return self.lanes.new.allocate(arena, (mutator, request), claim(PageKind::Small));
            }
            // A heap without room for a whole medium page may still have room for the object.
            if request.size <= MEDIUM_GRANULES * granule / 8
                && let Some(memory) =
                    self.lanes.medium.take(arena, (request.size, request.size), claim(PageKind::Medium))
            {
                arena.zero(memory.clone());
                return Some(request.place(memory.start));
            }
            let page = self.claim(PageKind::Large, request.size.div_ceil(granule), Purpose::Allocation)?;
            Some(arena.place_alone(page, request, (&*self.core.delegate, mutator)))
        }
    }
}
