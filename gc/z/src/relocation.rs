//! Moving the objects of sparse pages, and ageing dense young pages where they are.
//!
//! Whoever needs an object first copies it, and the first to set its entry wins. A thread that finds no room
//! for a copy, or finds the object pinned, makes the object *stay*: its entry is its own address. So a
//! barrier neither fails nor waits for memory. A worker that finds no room slides the rest of the page
//! together, around any that stay, and the end of that page takes the next objects.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use molt_gc_api::{Kind, Layout, Mutator, Object};
use molt_gc_kit::concurrent::{Run, Scope};
use molt_gc_kit::{fill, prefetch};

use crate::ageing::OLD;
use crate::collector::Z;
use crate::colour::YOUNG;
use crate::forwarding::{Entry, Forwarding, Lag};
use crate::page::{Page, PageKind};
use crate::selection::Plan;

/// How many objects are on their way into the cache while one is copied.
const LOOKAHEAD: usize = 16;
/// How far beyond a copy memory is fetched for the next ones.
const COPY_LOOKAHEAD: usize = 512;
/// Where a test can hold a worker between copying an object and proposing the copy.
const COPIED: &str = "object copied";

impl Z {
    /// The part of a collection that follows marking.
    pub fn relocate(&self, run: &Run<'_, Self>, scope: Scope) {
        let cycle = &run.cycle;
        let Plan { tables, dense } = cycle.phase("Select Relocation Set", || {
            let plan = self.select(run, scope);
            let old: Vec<_> = plan.tables.iter().filter(|table| table.age == OLD).cloned().collect();
            self.moves_old.store(!old.is_empty(), Relaxed);
            self.install(Lag::Last, plan.tables.clone());
            (scope == Scope::Whole).then(|| self.install(Lag::LastOld, old));
            plan
        });
        run.breakpoint("set selected");
        run.pause("Relocate Start", || {
            run.begin_moving();
            self.is_relocating.store(true, Relaxed);
        });
        run.breakpoint("moving started");
        cycle.phase("Relocate Roots", || run.move_roots());
        run.breakpoint("roots moved");
        // This comes first so that slots are healed to the colour that they will keep.
        dense.iter().for_each(|&(page, age)| self.set_age(page.granules, age));
        cycle.phase("Relocate", || {
            // A worker's buffer takes copies of one age.
            let mut ages: Vec<_> = tables.iter().map(|table| table.next_age).collect();
            ages.sort_unstable();
            ages.dedup();
            for age in ages {
                let tables: Vec<_> = tables.iter().filter(|table| table.next_age == age).collect();
                // SAFETY: roots have been moved, and each table goes to one worker.
                run.for_each("Relocate", &tables, |copier, table| unsafe {
                    self.relocate_page(Some(copier), table)
                });
            }
        });
        self.is_relocating.store(false, Relaxed);
        run.tally(
            "pages_compacted_in_place",
            tables.iter().filter(|table| table.is_compacted.load(Relaxed)).count(),
        );
        if self.core.has_generations() {
            cycle.phase("Remember Promoted Objects", || self.remember_promoted(run, &tables, &dense));
        }
        run.breakpoint("objects moved");
    }

    /// Every object has moved.
    fn remember_promoted(&self, run: &Run<'_, Self>, tables: &[Arc<Forwarding>], dense: &[(Page<'_>, u8)]) {
        // Small objects were dealt with as they were copied.
        let is_left = |table: &Forwarding| table.kind != PageKind::Small || table.is_compacted.load(Relaxed);
        let promoted: Vec<_> =
            tables.iter().filter(|table| table.next_age == OLD && is_left(table)).collect();
        run.for_each("Remember", &promoted, |_, table| {
            let copies = table.objects().filter_map(|(_, entry)| entry.get());
            // SAFETY: each is a live object in an old page.
            copies.for_each(|copy| _ = unsafe { self.remember_object(copy, true) });
        });
        // SAFETY: each page goes to one worker.
        run.for_each("Remember", dense, |_, &(page, age)| unsafe { self.sweep(page, age) });
    }

    /// Fills the gaps between the marked objects of a page that stays, so that it needs its marks no more.
    unsafe fn sweep(&self, page: Page<'_>, age: u8) {
        let (marks, used) = (self.core.arena.marks(), page.used());
        // SAFETY: the marks are the page's, and nothing refers to an object without one.
        unsafe {
            if age == OLD || page.live() < used.len() {
                let mut end = used.start;
                for object in marks.set_addresses(used.clone()).map(Object::from_address) {
                    fill(end..object.address());
                    let size = if age == OLD {
                        self.remember_object(object, true)
                    } else {
                        self.core.classes.size_of(object)
                    };
                    end = object.address() + size;
                }
                fill(end..used.end);
            }
            marks.clear_blocks(used);
        }
    }

    /// Replaces the tables for one lag. Marking has just healed every slot that needed the present ones.
    fn install(&self, lag: Lag, tables: Vec<Arc<Forwarding>>) {
        let point = |table: &Forwarding, to: *const Forwarding| {
            let granules = self.core.arena.covering(table.memory.clone());
            granules
                .iter()
                .for_each(|granule| granule.forwardings[lag as usize].store(to.cast_mut(), Release));
        };
        let mut installed = self.tables[lag as usize].lock();
        installed.iter().for_each(|table| point(table, std::ptr::null()));
        tables.iter().for_each(|table| point(table, &**table));
        *installed = tables;
    }

    /// The table of the page that held `object` before the relocation that it has missed, if that was relocated.
    ///
    /// # Safety
    /// The object was in the heap then, and the result is not used after the next marking.
    #[inline(always)]
    pub unsafe fn table_of(&self, object: Object, lag: Lag) -> Option<&Forwarding> {
        // SAFETY: the caller's promise; tables are replaced only while they are not in use.
        unsafe {
            self.core.arena.regions.containing(object.address()).forwardings[lag as usize]
                .load(Acquire)
                .as_ref()
        }
    }

    /// The current address of an object that has missed a relocation. It moves the object if that is due.
    ///
    /// # Safety
    /// As for [`table_of`](Self::table_of), and no other thread is using `copier`.
    #[inline(always)]
    pub unsafe fn follow(&self, copier: &Mutator, object: Object, lag: Lag) -> Object {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(table) = self.table_of(object, lag) else { return object };
            table.entry(object).get().unwrap_or_else(|| self.relocate_for_thread(copier, table, object))
        }
    }

    /// The barrier's part: moves an object whose entry was not set, or else makes it stay.
    ///
    /// # Safety
    /// The entry is the object's, and no other thread is using `copier`.
    #[cold]
    unsafe fn relocate_for_thread(&self, copier: &Mutator, table: &Forwarding, object: Object) -> Object {
        let (_page_is_intact, entry) = (table.is_finished.read(), table.entry(object));
        // A thread's buffer takes copies of one age: that of the commonest.
        let copier = Some(copier).filter(|_| table.age == 0 || !self.core.has_generations());
        // SAFETY: the caller's promise, and the page cannot be finished meanwhile.
        let moved = entry.get().or_else(|| unsafe { self.copy(copier, table, (object, entry), || {}) });
        moved.unwrap_or_else(|| stay(table, object, entry))
    }

    /// The worker's part: moves all that threads have not, and frees or compacts the page.
    ///
    /// # Safety
    /// Roots have been moved, no other worker has this page, and no other thread is using `copier`.
    pub unsafe fn relocate_page(&self, copier: Option<&Mutator>, table: &Forwarding) {
        let (delegate, page) =
            (&self.core.delegate, Page { granules: self.core.arena.covering(table.memory.clone()) });
        let is_watched = delegate.wants_breakpoint(COPIED);
        let copied = || _ = is_watched.then(|| delegate.breakpoint(COPIED));
        // SAFETY: only this worker finishes the page, after which nothing refers to what has left it.
        unsafe {
            let mut ahead = table.objects().skip(LOOKAHEAD);
            let objects = table
                .objects()
                .inspect(|_| _ = ahead.next().inspect(|(object, _)| prefetch(object.address())));
            let mut unmoved = objects.filter(|(_, entry)| entry.get().is_none());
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
        copier: Option<&Mutator>,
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
            let (layout, is_small) = (self.core.classes.layout_of(object), table.kind == PageKind::Small);
            let size = layout.size_of(object);
            let publish = |copy: Object| {
                prefetch(copy.address() + COPY_LOOKAHEAD);
                let may_be_young = is_small && self.heal_copy((object, copy), layout, table);
                copied();
                let winner = entry.propose(copy);
                if may_be_young && winner == copy && table.next_age == OLD && self.core.has_generations() {
                    self.remember_object(copy, false);
                }
                winner
            };
            self.lanes.of(table.kind, table.next_age).copy(
                (arena, copier.filter(|_| is_small)),
                (object, size),
                || self.claim_page(table.kind, table.next_age, size),
                publish,
            )
        }
    }

    /// Heals those slots of a copy whose objects are not waiting to move. That needs no atomic update while no other
    /// thread can see it. Returns whether it may still refer to a young object.
    #[inline(always)]
    unsafe fn heal_copy(&self, (object, copy): (Object, Object), layout: &Layout, home: &Forwarding) -> bool {
        let (encoding, mut colours) = (self.encoding, 0);
        // SAFETY: the caller owns the copy, which is of a live object.
        unsafe {
            layout.each_slot(
                object,
                #[inline(always)]
                |slot| {
                    let bits = slot.bits(encoding);
                    let target = encoding.decode(bits);
                    let healed = match self.lag_of(bits) {
                        None => Some(bits),
                        Some(_) if target.is_null() => Some(0),
                        Some(Lag::Last) if home.memory.contains(&target.address()) => {
                            self.moved_bits(Some(home), target, encoding)
                        }
                        Some(lag) => self.moved_bits(self.table_of(target, lag), target, encoding),
                    };
                    let bits = healed.unwrap_or(bits);
                    copy.slot(slot.address() - object.address()).set_bits(encoding, bits);
                    colours |= bits;
                },
            );
        }
        colours & YOUNG != 0
            || !matches!(layout.kind, Kind::Instance | Kind::ReferenceArray | Kind::PrimitiveArray)
    }

    /// No thread is copying out of the page, and those that need an object of it wait.
    unsafe fn compact_in_place(&self, table: &Forwarding, page: Page<'_>) {
        let (arena, mut top) = (&self.core.arena, table.memory.start);
        // SAFETY: no marking is in progress.
        unsafe { self.clear_page(page) };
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
        self.set_age(page.granules, table.next_age);
        self.lanes.of(table.kind, table.next_age).offer(top..table.memory.end);
        table.is_compacted.store(true, Relaxed);
    }
}

fn stay(table: &Forwarding, object: Object, entry: &Entry) -> Object {
    table.has_stayers.store(true, Relaxed);
    entry.propose(object)
}
