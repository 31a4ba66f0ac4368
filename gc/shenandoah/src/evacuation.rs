//! Copying the collection set, updating the references to it, and freeing it.
//!
//! Whoever needs an object first copies it, and the first to swap its header for the copy's address wins. If
//! there is no room, or the region is pinned, a bit in the header makes the object *stay* instead. So a
//! barrier neither fails nor waits, and the only cost is that the region is not freed by this cycle.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use molt_gc_api::{Header, HeapSlot, Kind, Mutator, Object};
use molt_gc_kit::concurrent::{HEADER_BIT, Purpose, Repairs, Run};
use molt_gc_kit::{Slots, prefetch, with_slots};

use crate::collector::Shenandoah;
use crate::pacer::Work;
use crate::region::{Change, Region, State};

const STAYS: u64 = HEADER_BIT;
/// Where a test can hold a worker between copying an object and installing the copy.
const COPIED: &str = "object copied";

/// The current address of an object of the collection set, if its fate is decided.
#[inline(always)]
fn destination(object: Object, header: Header) -> Option<Object> {
    header.forwardee().or((header.0 & STAYS != 0).then_some(object))
}

impl Shenandoah {
    /// The current address of a live object of the collection set, which is copied if need be.
    ///
    /// # Safety
    /// Evacuation has begun, and no other thread is using `copier`.
    #[inline(always)]
    pub unsafe fn evacuate(&self, copier: &Mutator, object: Object, copied: impl FnOnce()) -> Object {
        // SAFETY: the region is not freed until no reference to it is left, and no thread writes an object
        // before its fate is decided.
        unsafe {
            let header = Header(object.header_word().load(Acquire));
            destination(object, header).unwrap_or_else(|| self.copy(copier, object, header, copied))
        }
    }

    unsafe fn copy(&self, copier: &Mutator, object: Object, header: Header, copied: impl FnOnce()) -> Object {
        let arena = &self.core.arena;
        // SAFETY: as in `evacuate`.
        unsafe {
            let decide = |fate: Header| {
                let found = object.header_word().compare_exchange(header.0, fate.0, AcqRel, Acquire);
                destination(object, found.map_or_else(Header, |_| fate))
                    .expect("a header changes only with its fate")
            };
            let install = |copy| {
                copied();
                decide(Header::forwarding_to(copy))
            };
            let (region, size) = (
                arena.regions.containing(object.address()),
                self.core.classes.layout(header).size_of(object),
            );
            let refill = || self.claim_regular(Purpose::Moving);
            let copy = || self.survivors.copy((arena, Some(copier)), (object, size), refill, install);
            (!region.is_pinned()).then(copy).flatten().unwrap_or_else(|| {
                region.has_stayers.store(true, Relaxed);
                decide(Header(header.0 | STAYS))
            })
        }
    }

    /// The part of a cycle that follows the choice of a collection set.
    pub fn collect_set(&self, run: &Run<'_, Self>, set: &[&Region]) {
        let (cycle, arena) = (&run.cycle, &self.core.arena);
        let live: usize = set.iter().map(|region| region.live()).sum();
        cycle.count("evacuated_regions", set.len() as u64);
        cycle.count("evacuated_bytes", live as u64);
        self.pacer.begin(&self.core, Work::Known(live), arena.free().saturating_sub(live) / 3);
        run.breakpoint("set selected");
        run.pause("Init Evacuation", || {
            self.has_forwarded.store(true, Relaxed);
            run.begin_moving();
        });
        run.breakpoint("moving started");
        cycle.phase("Evacuate Roots", || run.move_roots());
        run.breakpoint("roots moved");
        cycle.phase("Evacuate", || {
            run.for_each("Evacuation", set, |copier, region| self.evacuate_region(copier, region))
        });
        run.breakpoint("objects moved");
        run.verify("After Evacuation");

        // All that is allocated from now on refers only to current copies.
        let flip = run.pause("Init Update Refs", || run.flip());
        run.breakpoint("update started");
        cycle.phase("Update References", || {
            self.update_references(run, flip, set.len() * arena.regions.size())
        });
        run.breakpoint("references updated");
        run.pause("Final Update Refs", || {
            self.has_forwarded.store(false, Relaxed);
            run.flip();
        });
        cycle.phase("Cleanup", || {
            let retained = set.iter().filter(|region| !self.clean_up(region)).count();
            cycle.count("retained_regions", retained as u64);
        });
        run.verify("After Updating References");
    }

    fn evacuate_region(&self, copier: &Mutator, region: &Region) {
        let delegate = &self.core.delegate;
        let is_watched = delegate.wants_breakpoint(COPIED);
        for object in self.core.arena.marked_objects(region) {
            prefetch(object.address() + 512);
            // SAFETY: the object is live and in the collection set.
            unsafe { self.evacuate(copier, object, || _ = is_watched.then(|| delegate.breakpoint(COPIED))) };
        }
        self.pacer.report(region.live());
    }

    fn update_references(&self, run: &Run<'_, Self>, flip: u64, reclaimable: usize) {
        let arena = &self.core.arena;
        let has_objects = |region: &&Region| match region.state() {
            State::HumongousContinuation => false,
            State::CollectionSet | State::PinnedCollectionSet => region.has_stayers.load(Relaxed),
            _ => true,
        };
        let regions: Vec<_> =
            arena.regions.all().iter().filter(|region| region.predates(flip)).filter(has_objects).collect();
        let cost =
            |region: &Region| if arena.is_marked_over(region) { region.live() } else { region.used().len() };
        let work = Work::Known(regions.iter().map(|region| cost(region)).sum());
        // The next cycle needs room too, and has only what this one leaves.
        self.pacer.begin(&self.core, work, (arena.free() * 4 / 5).min((arena.free() + reclaimable) / 3));
        // Their buffers are in the regions to be walked.
        run.repair_threads();
        Repairs::heal_globals(self, &Mutator::default());
        run.for_each("Update References", &regions, |copier, region| {
            // SAFETY: every live object has its fate, and the region takes no more objects.
            with_slots!(arena.regions.encoding(), S => unsafe { self.update_region::<S>(copier, region) });
            self.pacer.report(cost(region));
        });
    }

    unsafe fn update_region<S: Slots>(&self, copier: &Mutator, region: &Region) {
        // SAFETY: marked objects are live, and a region that marking did not cover is walkable.
        unsafe {
            if self.core.arena.is_marked_over(region) {
                for object in self.core.arena.marked_objects(region) {
                    prefetch(object.address() + 1024);
                    if object.header().forwardee().is_none() {
                        self.update_object::<S>(copier, object);
                    }
                }
            } else {
                let (mut address, top) = (region.start(), region.top());
                while address < top {
                    prefetch(address + 1024);
                    address += self.update_object::<S>(copier, Object::from_address(address));
                }
            }
        }
    }

    /// Returns the object's size.
    #[inline(always)]
    unsafe fn update_object<S: Slots>(&self, copier: &Mutator, object: Object) -> usize {
        // SAFETY: the caller passes a sound object, whose slots refer to live ones.
        unsafe {
            let layout = self.core.classes.layout_of(object);
            let update = |slot: HeapSlot| {
                let target = slot.read(S::ENCODING);
                if self.collection_set.get_unchecked(target.address())
                    && let Some(copy) = target.header().forwardee()
                {
                    // A thread that has written the slot meanwhile wrote a current address.
                    slot.compare_exchange(S::ENCODING, target, copy);
                }
            };
            layout.each_slot(object, update);
            layout.referent(object).map(update);
            if layout.kind == Kind::Continuation {
                Repairs::heal_stack(self, copier, object);
            }
            layout.size_of(object)
        }
    }

    /// Takes a region out of the collection set, and returns whether that freed it.
    fn clean_up(&self, region: &Region) -> bool {
        self.collection_set.set(region.start(), false);
        // SAFETY: no reference to an abandoned copy is left, and nothing else is reading the marks.
        unsafe {
            if !region.has_stayers.swap(false, Relaxed) {
                self.free(region);
                return true;
            }
            for object in self.core.arena.marked_objects(region) {
                match object.header().forwardee() {
                    Some(_) => self.core.arena.marks().clear(object.address()),
                    None => _ = object.header_word().fetch_and(!STAYS, Relaxed),
                }
            }
        }
        region.apply(Change::Retain);
        false
    }
}
