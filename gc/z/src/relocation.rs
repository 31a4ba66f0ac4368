//! Choosing sparse pages, and moving their objects out.
//!
//! Whoever needs an object first copies it, and the first to set its entry wins. A thread that finds no room
//! for a copy, or finds the object pinned, makes the object *stay*: its entry is its own address. So a
//! barrier neither fails nor waits for memory. A worker that finds no room slides the rest of the page
//! together, around any that stay, and the end of that page takes the next objects.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use molt_gc_api::{Mutator, Object};
use molt_gc_kit::concurrent::{Lane, Purpose, Run};
use molt_gc_kit::fill;

use crate::collector::Z;
use crate::forwarding::{Entry, Forwarding};
use crate::page::{Page, PageKind};

/// The fragmentation limit once an ordinary cycle has failed to make room, in percent.
const THOROUGH_LIMIT: usize = 2;
/// Relocating anything makes every slot stale, so it must free one part in this many of what empty pages do.
const WORTHWHILE_SHARE: usize = 8;
/// Where a test can hold a worker between copying an object and proposing the copy.
const COPIED: &str = "object copied";

/// Which of a granule's two tables the barriers use after this many flips.
#[inline(always)]
pub fn side(flips: u64) -> usize {
    (flips / 2 % 2) as usize
}

impl Z {
    /// Frees the pages that marking found empty, and makes tables for the sparse ones, sparsest first. The
    /// barriers see them from the next flip on.
    pub fn select(&self, run: &Run<'_, Self>) {
        let arena = &self.core.arena;
        let limit = if run.is_thorough() {
            THOROUGH_LIMIT.min(self.fragmentation_limit)
        } else {
            self.fragmentation_limit
        };
        let (empty, mut sparse): (Vec<_>, Vec<_>) =
            self.pages(|first| arena.is_marked_over(first)).partition(|page| page.live() == 0);
        run.cycle.count("empty_pages", empty.len() as u64);
        let freed: usize = empty.iter().map(|page| page.memory().len()).sum();
        // SAFETY: marking covered these pages, and found nothing in them.
        empty.into_iter().for_each(|page| unsafe { self.free_page(page) });
        self.core.director.announce_room();

        let garbage_permille = |page: &Page<'_>| 1000 - page.live() * 1000 / page.memory().len();
        sparse.retain(|page| {
            page.kind() != PageKind::Large
                && (garbage_permille(page) > 10 * limit || self.core.settings.is_continuous)
        });
        let scattered: usize = sparse.iter().map(|page| page.memory().len() - page.live()).sum();
        if scattered < freed / WORTHWHILE_SHARE && !run.is_thorough() && !self.core.settings.is_continuous {
            sparse.clear();
        }
        sparse.sort_by_cached_key(|page| std::cmp::Reverse(garbage_permille(page)));
        run.cycle.count("relocated_pages", sparse.len() as u64);
        run.cycle.count("relocated_bytes", sparse.iter().map(|page| page.live() as u64).sum());
        let tables = sparse.into_iter().map(|page| Arc::new(Forwarding::new(page, arena.marks())));
        self.install(side(arena.flips() + 1), tables.collect());
    }

    /// Replaces the tables of one side, which no barrier is using.
    pub fn install(&self, side: usize, tables: Vec<Arc<Forwarding>>) {
        let point = |table: &Forwarding, to: *const Forwarding| {
            let granules = self.core.arena.covering(table.memory.clone());
            granules.iter().for_each(|granule| granule.forwardings[side].store(to.cast_mut(), Release));
        };
        let mut installed = self.tables[side].lock();
        installed.iter().for_each(|table| point(table, std::ptr::null()));
        tables.iter().for_each(|table| point(table, &**table));
        *installed = tables;
    }

    /// The tables of the last relocation.
    pub fn current_tables(&self) -> Vec<Arc<Forwarding>> {
        self.tables[side(self.core.arena.flips())].lock().clone()
    }

    /// The table of the page that held `object` when the last relocation began, if that was relocated.
    ///
    /// # Safety
    /// The object was in the heap then, and the result is not used after the next Relocate Start.
    #[inline(always)]
    pub unsafe fn table_of(&self, object: Object, side: usize) -> Option<&Forwarding> {
        // SAFETY: the caller's promise; a side's tables are replaced only while it is not in use.
        unsafe {
            self.core.arena.regions.containing(object.address()).forwardings[side].load(Acquire).as_ref()
        }
    }

    /// The barrier's part: moves an object whose entry was not set, or else makes it stay.
    ///
    /// # Safety
    /// The entry is the object's, and no other thread is using `copier`.
    #[cold]
    pub unsafe fn relocate_for_thread(&self, copier: &Mutator, table: &Forwarding, object: Object) -> Object {
        let (_page_is_intact, entry) = (table.is_finished.read(), table.entry(object));
        // SAFETY: the caller's promise, and the page cannot be finished meanwhile.
        let moved = entry.get().or_else(|| unsafe { self.copy(copier, table, (object, entry), || {}) });
        moved.unwrap_or_else(|| stay(table, object, entry))
    }

    /// The worker's part: moves all that threads have not, and frees or compacts the page.
    ///
    /// # Safety
    /// Roots have been moved, no other worker has this page, and no other thread is using `copier`.
    pub unsafe fn relocate_page(&self, copier: &Mutator, table: &Forwarding) {
        let (delegate, page) =
            (&self.core.delegate, Page { granules: self.core.arena.covering(table.memory.clone()) });
        let is_watched = delegate.wants_breakpoint(COPIED);
        let copied = || _ = is_watched.then(|| delegate.breakpoint(COPIED));
        // SAFETY: only this worker finishes the page, after which nothing refers to what has left it.
        unsafe {
            let mut unmoved = table.objects().filter(|(_, entry)| entry.get().is_none());
            let had_room = unmoved.all(|object| self.copy(copier, table, object, copied).is_some());
            let mut is_finished = table.is_finished.write();
            if std::mem::replace(&mut *is_finished, true) {
                return;
            }
            if had_room && !table.has_stayers.load(Relaxed) {
                self.free_page(page);
            } else {
                self.compact_in_place(table, page);
            }
        }
        self.core.director.announce_room();
    }

    /// Sets the entry of an object, unless there is no room for a copy.
    #[inline(always)]
    unsafe fn copy(
        &self,
        copier: &Mutator,
        table: &Forwarding,
        (object, entry): (Object, &Entry),
        copied: impl FnOnce(),
    ) -> Option<Object> {
        let arena = &self.core.arena;
        // SAFETY: the page is intact, and no thread writes an object before its entry is set.
        unsafe {
            if arena.regions.containing(object.address()).pins.load(Relaxed) != 0 {
                return Some(stay(table, object, entry));
            }
            let copier = Some(copier).filter(|_| table.kind == PageKind::Small);
            self.lane_for(table.kind).copy(
                (arena, copier),
                (object, self.core.classes.size_of(object)),
                || self.claim_page(table.kind, Purpose::Moving),
                |copy| {
                    copied();
                    entry.propose(copy)
                },
            )
        }
    }

    fn lane_for(&self, kind: PageKind) -> &Lane {
        if kind == PageKind::Small { &self.lanes.survivors } else { &self.lanes.medium }
    }

    /// No thread is copying out of the page, and those that need an object of it wait.
    unsafe fn compact_in_place(&self, table: &Forwarding, page: Page<'_>) {
        let (arena, mut top) = (&self.core.arena, table.memory.start);
        for (object, entry) in
            table.objects().filter(|&(object, entry)| entry.get().is_none_or(|to| to == object))
        {
            // SAFETY: the object is whole, and all between `top` and it is dead or has moved.
            unsafe {
                let size = self.core.classes.size_of(object);
                if entry.get().is_some() {
                    fill(top..object.address());
                    top = object.address();
                } else {
                    (object.address() as *const u8).copy_to(top as *mut u8, size);
                    entry.propose(Object::from_address(top));
                }
                top += size;
            }
        }
        arena.set_tops(page.memory(), top);
        page.granules.iter().for_each(|granule| arena.renew(granule));
        self.lane_for(table.kind).offer(top..table.memory.end);
        self.compacted_in_place.fetch_add(1, Relaxed);
    }
}

fn stay(table: &Forwarding, object: Object, entry: &Entry) -> Object {
    table.has_stayers.store(true, Relaxed);
    entry.propose(object)
}
