//! The phases that follow a sweep which has left many cells unused.
//!
//! The world is stopped wherever there is a pacer, and nothing that has outlived the sweep is freed before the last
//! phase; that is the reason for each `unsafe` block that gives no other.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    Budget, Cause, GlobalSlot, Header, HeapSlot, Kind, Object, PlainSlot, Progress, RootKind, RootMode,
    RootVisitor,
};
use molt_gc_kit::cells::{Cache, REGION, SizeClass, Span};
use molt_gc_kit::{Edge, Slots, prefetch};
use parking_lot::Mutex;

use super::{GLOBAL, LISTED, State};
use crate::barrier::{Barrier, Stage};
use crate::collector::Shared;
use crate::cycle::Cycle;

/// Correcting this many slots takes about a tenth of the usual beat.
const MOST_INCOMING: usize = 4096;
/// In units of a [`Budget`]: freeing a region, a parked stack, and a change of lists.
const FREE_COST: usize = 128;
const STACK_COST: usize = 256;
const LIST_COST: usize = 16;

impl<S: Slots> Cycle<'_, S> {
    /// Returns how many objects have moved, and how many regions that has freed.
    pub fn defragment(&mut self, cause: Cause) -> [u64; 2] {
        let shared @ Shared { heap, defrag, .. } = self.shared;
        let is_starved = shared.awaited_size.lock().is_some_and(|size| !heap.has_room_for(size));
        let mut quotas = defrag.eagerness.quotas(heap, cause, is_starved);
        if !quotas.is_empty() {
            self.phase("Choose Regions", |cycle| cycle.alone(|budget| withhold(shared, &mut quotas, budget)));
        }
        let (mut moved, mut freed) = (0, 0);
        if !defrag.withheld.lock().is_empty() {
            self.phase("Remember Slots", Self::remember_slots);
            self.phase("Move Objects", |cycle| moved = cycle.move_objects());
            self.phase("Forward Roots", Self::forward_roots);
            self.phase("Free Regions", |cycle| freed = cycle.free_regions());
            shared.verify("After Defragmenting");
        }
        [moved, freed]
    }

    fn remember_slots(&mut self) {
        let shared @ Shared { delegate, heap, defrag, .. } = self.shared;
        // Every object is now a survivor or large, and the barrier sees to those that follow.
        shared.retire_caches();
        shared.change_stage(Stage::Remembering);
        defrag
            .most_incoming
            .store(if self.pacer.is_synchronous() { usize::MAX } else { MOST_INCOMING }, Relaxed);
        for kind in [RootKind::VmHandles, RootKind::JniHandles, RootKind::Classes, RootKind::WeakTables] {
            let walk = delegate.begin_roots(kind, RootMode::All);
            self.share(|_, budget| delegate.walk_roots(walk, &mut Globals(shared), budget));
            delegate.end_roots(walk);
        }
        let (regions, next) = (heap.regions(), AtomicUsize::new(0));
        self.share(|_, _| {
            let Some(region) = regions.get(next.fetch_add(1, Relaxed)) else { return Progress::Done };
            let whole = region.start()..region.end();
            // SAFETY: see the module.
            unsafe {
                heap.survivors.set_addresses(whole.clone()).for_each(|at| _ = shared.scan::<S>(at, &whole))
            };
            Progress::More
        });
        // The start of a large object, and the first address of it that is yet to be scanned.
        let (cursor, end) = (Mutex::new((0, 0)), heap.large.reach());
        self.share(|_, _| {
            let cursor = &mut *cursor.lock();
            let Some(object) = heap.large.first_from(cursor.0).filter(|it| it.start < end) else {
                return Progress::Done;
            };
            let from = cursor.1.max(object.start);
            // SAFETY: see the module.
            let has_more = unsafe { shared.scan::<S>(object.start, &(from..from + REGION)) };
            let to = if has_more { object.end.min(from + REGION) } else { object.end };
            *cursor = (if to == object.end { to } else { object.start }, to);
            Progress::More
        });
    }

    fn move_objects(&mut self) -> u64 {
        let shared @ Shared { delegate, heap, defrag, .. } = self.shared;
        let (count, mut passed, mut moved) = (defrag.withheld.lock().len(), 0, 0);
        // SAFETY: there is one heap.
        let mut copies = unsafe { Cache::for_copies() };
        while passed < count {
            self.pacer.checkpoint("More Moving");
            // No thread's scan may span two batches of moves.
            self.alone(|budget| delegate.scan_older_frames(&mut shared.forwarder(), budget));
            let (deadline, one_only, before) =
                (self.pacer.deadline(), delegate.wants_breakpoint("More Moving"), moved);
            self.timed(|_| {
                for span in &defrag.withheld.lock()[passed..] {
                    // SAFETY: see the module.
                    moved += unsafe { shared.evacuate::<S>(span, &mut copies) };
                    passed += 1;
                    if one_only || deadline.has_passed() {
                        break;
                    }
                }
            });
            copies.retire(heap);
            if moved > before {
                defrag.has_moved.store(true, Relaxed);
                delegate.each_mutator(&mut |mutator| Barrier::set_stale(mutator, true));
                delegate.arm_thread_repair();
                delegate.arm_code_barriers();
            }
        }
        shared.change_stage(Stage::Idle);
        moved
    }

    fn forward_roots(&mut self) {
        let shared @ Shared { delegate, defrag, .. } = self.shared;
        self.each_thread(Barrier::is_stale, |_, mutator| shared.forward_thread(mutator));
        self.alone(|budget| delegate.scan_older_frames(&mut shared.forwarder(), budget));
        let walk = delegate.begin_roots(RootKind::Code, RootMode::All);
        self.alone(|budget| delegate.walk_roots(walk, &mut shared.forwarder(), budget));
        delegate.end_roots(walk);
        // SAFETY: see the module.
        self.drain(&defrag.stacks, STACK_COST, |owner| unsafe {
            let owner = shared.forward(owner);
            owner.header_word().fetch_and(!LISTED, Relaxed);
            shared.forward_stack(owner);
        });
    }

    fn free_regions(&mut self) -> u64 {
        let (Shared { heap, defrag, .. }, mut freed) = (self.shared, 0);
        // SAFETY: nothing refers to an old copy any more.
        self.drain(&defrag.withheld, FREE_COST, |span| unsafe {
            let (region, mut is_live) = (heap.region_at(span.start).expect("a region"), false);
            for cell in heap.survivors.set_addresses(span.clone()) {
                match Object::from_address(cell).header().forwardee() {
                    Some(_) => heap.survivors.clear(cell),
                    None => is_live = true,
                }
            }
            *region.incoming.lock() = Vec::new();
            defrag.states.set(span.start, State::Staying);
            heap.take_back(region, is_live);
            freed += u64::from(!is_live);
        });
        defrag.has_moved.store(false, Relaxed);
        freed
    }

    fn drain<T>(&mut self, list: &Mutex<Vec<T>>, cost: usize, mut work: impl FnMut(T)) {
        self.alone(|budget| {
            while !budget.is_spent() {
                let Some(item) = list.lock().pop() else { return Progress::Done };
                work(item);
                budget.spend(cost);
            }
            Progress::More
        });
    }
}

/// Takes the emptiest regions of each class out of use, up to its quota.
fn withhold(shared: &Shared, quotas: &mut Vec<(SizeClass, usize)>, budget: &mut Budget) -> Progress {
    while !budget.is_spent() {
        let Some((class, quota)) = quotas.pop() else { return Progress::Done };
        if let Some(span) = shared.heap.withhold(class) {
            shared.defrag.states.set(span.start, State::Due);
            shared.defrag.withheld.lock().push(span);
            quotas.extend((quota > 1).then_some((class, quota - 1)));
        }
        budget.spend(LIST_COST);
    }
    Progress::More
}

/// # Safety of the methods
/// See the module.
impl Shared {
    /// Remembers the slots within `range` of the object at `address`, or corrects them if it is too late for that.
    /// Returns whether the object is of a kind that has slots.
    #[inline]
    unsafe fn scan<S: Slots>(&self, address: usize, range: &Range<usize>) -> bool {
        let object = Object::from_address(address);
        // SAFETY: see the block.
        unsafe {
            let layout = self.classes.layout_of(object);
            Edge::each_within(range, (object, layout), S::ENCODING, |edge| match edge {
                Edge::Stack(owner) => self.list_stack(owner),
                Edge::Slot(slot) => match self.defrag.states.get_unchecked(S::read(slot).address()) {
                    State::Staying => {}
                    State::Due => self.add_incoming(slot.address(), S::read(slot)),
                    State::Left => S::write(slot, self.forward(S::read(slot))),
                },
            });
            layout.kind != Kind::PrimitiveArray
        }
    }

    /// Copies the survivors of a withheld region for as long as there is room, and returns how many.
    unsafe fn evacuate<S: Slots>(&self, span: &Span, copies: &mut Cache) -> u64 {
        let Shared { heap, defrag, .. } = self;
        let region = heap.region_at(span.start).expect("a region");
        let is_due = defrag.states.get(span.start) == State::Due && region.pins.load(Relaxed) == 0;
        defrag.states.set(span.start, if is_due { State::Left } else { State::Staying });
        let Some(class) = region.class().filter(|_| is_due) else { return 0 };
        let incoming = std::mem::take(&mut *region.incoming.lock());
        incoming.iter().copied().take(64).for_each(prefetch);
        // SAFETY: see the block. A slot of an old copy may be among the incoming, and is still memory to write.
        unsafe {
            let survivors = || heap.survivors.set_addresses(span.clone()).map(Object::from_address);
            let copy = |old: Object| {
                let cell = copies.allocate(heap, class)?;
                (old.address() as *const u8).copy_to_nonoverlapping(cell as *mut u8, class.cell());
                old.set_header(Header::forwarding_to(Object::from_address(cell)));
                Some(())
            };
            let count = survivors().map_while(copy).count();
            for new in survivors().take(count).map(|old| self.forward(old).address()) {
                self.scan::<S>(new, &(new..new + class.cell()));
            }
            for address in incoming {
                let encoding = if address & GLOBAL == 0 { S::ENCODING } else { S::ENCODING.of_globals() };
                let slot = HeapSlot::from_address(address & !GLOBAL);
                slot.write(encoding, self.forward(slot.read(encoding)));
            }
            count as u64
        }
    }
}

/// Remembers global slots, which the VM never frees.
struct Globals<'a>(&'a Shared);

impl RootVisitor for Globals<'_> {
    unsafe fn visit_plain(&mut self, _: &[PlainSlot]) {
        unreachable!("handles are global slots");
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        for slot in slots {
            // SAFETY: the trait's contract.
            unsafe { self.0.remember(slot.address() | GLOBAL, slot.read(self.0.heap.encoding())) }
        }
    }
}
