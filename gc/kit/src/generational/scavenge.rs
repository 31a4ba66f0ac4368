//! The young collection's trace.
//!
//! It copies depth first, from a queue of slots that still refer to young objects: an object's
//! fields are examined while its copy is in the cache, their targets are prefetched, and children
//! land beside their parents.
//!
//! Promotion may run past the old generation's capacity into the addresses reserved behind it. So
//! copying never stops half way, and a failed promotion is simply followed by a full collection.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    ARRAY_BASE, ClassTable, Delegate, Fate, GlobalSlot, HeapSlot, Kind, Layout, Object, PlainSlot, RootKind,
    RootMode, RootVisitor, Step, Trace, Tracer,
};

use super::{Copier, Heap};
use crate::machine::CACHE_LINE;
use crate::{
    CardTable, Cycle, Drain, Gang, RootWalks, Slots, WorkQueue, WorkerLog, prefetch, update_global,
    update_plain,
};

/// How much of the old generation a worker claims the cards of at once.
const STRIPE: usize = 256 << 10;
/// How many slots the card scan gathers before copying, so that their prefetches overlap.
const CARD_BATCH: usize = 32;
/// How many elements are scanned at once, so that a huge array does not flood the queue.
const ELEMENT_BATCH: usize = 128;

/// A young collection that is about to run.
pub struct Scavenge<'a> {
    /// The heap.
    pub heap: &'a Heap,
    /// The cycle.
    pub cycle: &'a Cycle<'a>,
    /// The workers.
    pub gang: &'a Gang,
    pub(super) free_bytes: usize,
}

impl Scavenge<'_> {
    /// Copies every live young object, with a worker for each of `copiers`, and hands those back.
    ///
    /// # Safety
    /// As for [`Policy::collect_young`](super::Policy::collect_young). The copiers place objects only
    /// in the empty survivor space and above the old generation's top.
    pub unsafe fn run<S: Slots, C: Copier>(&self, copiers: Vec<C>) -> Vec<C> {
        let Self { heap, cycle, gang, free_bytes } = *self;
        let (from, eden, old) = (heap.survivor_roles().0.reserved(), heap.eden.reserved(), heap.old.used());
        cycle.trace(RootMode::Young, copiers.len(), free_bytes, |trace| {
            let scavenger = |(queue, copier)| Scavenger::<S, C> {
                heap,
                delegate: cycle.delegate(),
                trace,
                classes: heap.classes,
                young_start: heap.young_start(),
                condemned: eden.start.min(from.start)..eden.end.max(from.end),
                copier,
                queue,
                stacks: Vec::new(),
                left_young_root: false,
                slots: PhantomData,
            };
            let mut scavengers: Vec<_> =
                WorkQueue::team(copiers.len()).into_iter().zip(copiers).map(scavenger).collect();
            let roots = RootWalks::new(cycle.delegate(), &RootKind::STRONG, RootMode::Young);
            let next_stripe = AtomicUsize::new(old.start);
            let times = cycle.parallel("Scavenge", gang, &mut scavengers, move |scavenger, log| {
                scavenger.enlist();
                // SAFETY: the old generation is recorded objects, end to end.
                log.time("Scan Cards", |log| unsafe { scavenger.scan_stripes(&next_stripe, old.end, log) });
                roots.visit(scavenger, log);
                scavenger.finish("Object Copy", log);
            });
            cycle.count("dirty_cards", times.counts("Scan Cards", "Dirty Cards").iter().sum());
            cycle.phase("Weak Processing", || {
                cycle.share_steps(trace, &Step::AFTER_MARKING, gang, &mut scavengers)
            });
            scavengers.into_iter().map(|scavenger| scavenger.copier).collect()
        })
    }

    /// Frees the spaces that were emptied.
    ///
    /// # Safety
    /// [`run`](Self::run) has returned, and copies and fillers lie end to end up to the two new tops.
    pub unsafe fn finish(&self, survivor_top: usize, old_top: usize) {
        let (heap, (from, to)) = (self.heap, self.heap.survivor_roles());
        let promoted = heap.old.used().end..old_top;
        // SAFETY: the caller's promise.
        unsafe {
            // The first promoted objects may share a card that was cleaned without them.
            if !promoted.is_empty() {
                heap.cards.dirty(promoted.start);
            }
            heap.old.set_top(old_top);
            to.set_top(survivor_top);
            from.clear();
            heap.eden.clear();
        }
        self.cycle.count("survived_bytes", to.used().len() as u64);
        self.cycle.count("promoted_bytes", promoted.len() as u64);
        self.cycle.count("promotion_overflow_bytes", heap.overflow() as u64);
    }
}

/// The address of a slot that refers to a young object. Or, with a count above the address, so many
/// elements of an array that are yet to be scanned.
#[derive(Clone, Copy)]
struct Task(usize);

impl Task {
    const COUNT_SHIFT: u32 = 47;
    const MOST_ELEMENTS: usize = 1 << 14;
}

/// The world is stopped, and every object and slot that it meets is in `heap`; that is the reason
/// for each `unsafe` block that gives no other.
///
/// A slot may be queued twice, even by two workers, who then write the same address to it.
struct Scavenger<'a, S, C> {
    heap: &'a Heap,
    delegate: &'a dyn Delegate,
    trace: Trace,
    classes: ClassTable,
    young_start: usize,
    /// Eden and the survivor space that is being emptied.
    condemned: Range<usize>,
    copier: C,
    queue: WorkQueue<Task>,
    /// Surviving continuations whose stacks are yet to be scanned.
    stacks: Vec<Object>,
    /// Whether a root has been left referring to a young object.
    left_young_root: bool,
    slots: PhantomData<fn() -> S>,
}

impl<S: Slots, C: Copier> Scavenger<'_, S, C> {
    #[inline(always)]
    fn is_young(&self, address: usize) -> bool {
        address >= self.young_start
    }

    /// Where `object` is to be found after the collection, if that is known yet.
    #[inline(always)]
    unsafe fn destination(&self, object: Object) -> Option<Object> {
        if self.condemned.contains(&object.address()) {
            // SAFETY: see the type.
            unsafe { object.header() }.forwardee()
        } else {
            Some(object)
        }
    }

    /// Keeps `object` alive, and returns its new address.
    #[inline(always)]
    unsafe fn evacuate(&mut self, object: Object) -> Object {
        if !self.condemned.contains(&object.address()) {
            return object;
        }
        // SAFETY: see the type. Forwarding leaves an array's length alone.
        unsafe {
            loop {
                let header = object.header();
                if let Some(copy) = header.forwardee() {
                    return copy;
                }
                let layout = self.classes.layout(header);
                if let Some(copy) = self.copier.copy(object, header, layout.size_of(object)) {
                    self.scan_copy(copy, layout);
                    return copy;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scan_copy(&mut self, copy: Object, layout: &Layout) {
        // SAFETY: the copy is whole, and has this layout.
        unsafe {
            match layout.kind {
                Kind::Instance => self.scan_fields(copy, layout),
                Kind::PrimitiveArray => {}
                Kind::ReferenceArray => {
                    self.scan_elements(copy.slot(ARRAY_BASE), copy.array_length() as usize)
                }
                _ => self.scan_special_copy(copy, layout),
            }
        }
    }

    #[inline(always)]
    unsafe fn scan_slot(&mut self, slot: HeapSlot) {
        // SAFETY: see the type.
        let target = unsafe { S::read(slot) }.address();
        if self.is_young(target) {
            prefetch(target);
            prefetch(target + CACHE_LINE);
            self.queue.push(Task(slot.address()));
        }
    }

    /// Queues backwards, so that the first field's object is copied first.
    #[inline(always)]
    unsafe fn scan_fields(&mut self, object: Object, layout: &Layout) {
        for &offset in layout.references().iter().rev() {
            // SAFETY: the object has this layout.
            unsafe { self.scan_slot(object.slot(offset as usize)) };
        }
    }

    /// Scans the first few of `count` elements, and queues the rest.
    #[inline(always)]
    unsafe fn scan_elements(&mut self, first: HeapSlot, mut count: usize) {
        while count > ELEMENT_BATCH {
            let rest = (count - ELEMENT_BATCH).min(Task::MOST_ELEMENTS);
            count -= rest;
            self.queue.push(Task(first.step(count, S::ENCODING).address() | rest << Task::COUNT_SHIFT));
        }
        // SAFETY: the slots are an array's.
        (0..count).rev().for_each(|index| unsafe { self.scan_slot(first.step(index, S::ENCODING)) });
    }

    /// Scans a reference object or a continuation.
    #[inline(never)]
    unsafe fn scan_special_copy(&mut self, copy: Object, layout: &Layout) {
        // SAFETY: the object has this layout, and is at its final address.
        unsafe {
            self.scan_fields(copy, layout);
            let Some(slot) = layout.referent(copy) else { return self.stacks.push(copy) };
            let may_die = self.destination(S::read(slot)).is_none();
            if !(may_die && self.delegate.discover(self.trace, self.queue.number() as u32, copy)) {
                self.scan_slot(slot);
            }
        }
    }

    /// Writes a slot, and keeps the barrier's invariant.
    #[inline(always)]
    unsafe fn write(&self, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            S::write(slot, value);
            if !self.is_young(slot.address()) && self.is_young(value.address()) {
                self.heap.cards.dirty(slot.address());
            }
        }
    }

    /// Claims stripes below `top`, and copies what their dirty cards keep alive. A card is cleaned
    /// before it is read, so one that another worker dirties meanwhile is dirtied again by this one.
    unsafe fn scan_stripes(&mut self, next: &AtomicUsize, top: usize, log: &mut WorkerLog) {
        let (mut stripes, mut cards) = (0, 0);
        loop {
            let start = next.fetch_add(STRIPE, Relaxed);
            let mut rest = start..top.min(start + STRIPE);
            if rest.is_empty() {
                break;
            }
            stripes += 1;
            // SAFETY: the stripe is this worker's, and is recorded objects, end to end.
            unsafe {
                let mut next_run = self.take_run(&mut rest);
                while let Some((mut address, run)) = next_run {
                    next_run = self.take_run(&mut rest);
                    while address < run.end {
                        prefetch(run.end.min(address + CardTable::CARD));
                        address += self.scan_within(Object::from_address(address), &run);
                        if self.queue.backlog() >= CARD_BATCH {
                            self.drain();
                        }
                    }
                    cards += run.len().div_ceil(CardTable::CARD);
                }
            }
        }
        log.count("Scan Cards", "Claimed Stripes", stripes);
        log.count("Scan Cards", "Dirty Cards", cards as u64);
    }

    /// Takes the first run of dirty cards off `rest`, with the address of its first object, and starts
    /// to fetch them.
    #[inline(always)]
    unsafe fn take_run(&self, rest: &mut Range<usize>) -> Option<(usize, Range<usize>)> {
        // SAFETY: the range is this worker's, and is recorded objects, end to end.
        unsafe {
            let run = self.heap.cards.take_dirty(rest.clone());
            rest.start = run.as_ref().map_or(rest.end, |run| run.end);
            let run = run?;
            let first = self.heap.starts.covering(run.start).address();
            prefetch(first);
            (0..CardTable::CARD).step_by(CACHE_LINE).for_each(|offset| prefetch(run.start + offset));
            Some((first, run))
        }
    }

    /// Scans an old instance, or the part of an old array that lies in `run`. Returns its size.
    #[inline(always)]
    unsafe fn scan_within(&mut self, object: Object, run: &Range<usize>) -> usize {
        // SAFETY: the object is old, so its header is intact.
        unsafe {
            let layout = self.classes.layout_of(object);
            if layout.kind == Kind::ReferenceArray {
                let first = object.slot(ARRAY_BASE);
                let end = first.step(object.array_length() as usize, S::ENCODING).address();
                let part = first.address().max(run.start)..end.min(run.end);
                self.scan_elements(HeapSlot::from_address(part.start), part.len() >> S::ENCODING.slot_shift);
            } else {
                self.scan_fields(object, layout);
                // The object may be dead, and a dead reference must not be enqueued: so no discovery.
                if let Some(referent) = layout.referent(object) {
                    self.scan_slot(referent);
                } else if layout.kind == Kind::Continuation && object.address() >= run.start {
                    self.stacks.push(object);
                }
            }
            layout.size_of(object)
        }
    }

    /// A stack has no cards of its own: its owner's first card stands for all of it.
    unsafe fn scan_stack(&mut self, owner: Object) {
        self.left_young_root = false;
        // SAFETY: the owner is a continuation, at its final address.
        unsafe {
            self.delegate.scan_continuation(owner, RootMode::Young, self);
            if self.left_young_root {
                self.heap.cards.dirty(owner.address());
            }
        }
    }

    unsafe fn evacuate_root(&mut self, object: Object) -> Object {
        // SAFETY: see the type.
        let copy = unsafe { self.evacuate(object) };
        self.left_young_root |= self.is_young(copy.address());
        copy
    }

    /// The fate of the object in a weak slot, which `update` rewrites if it is live.
    #[inline]
    unsafe fn refresh(&self, object: Object, update: impl FnOnce(Object)) -> Fate {
        // SAFETY: see the type.
        match unsafe { self.destination(object) } {
            None => Fate::Dead,
            Some(Object::NULL) => Fate::Empty,
            Some(current) => {
                update(current);
                Fate::Live
            }
        }
    }
}

impl<S: Slots, C: Copier> Drain for Scavenger<'_, S, C> {
    #[inline(never)]
    fn drain(&mut self) {
        // SAFETY: the work lists hold slots and objects at their final addresses.
        unsafe {
            loop {
                while let Some(Task(bits)) = self.queue.pop() {
                    let count = bits >> Task::COUNT_SHIFT;
                    if count == 0 {
                        let slot = HeapSlot::from_address(bits);
                        let copy = self.evacuate(S::read(slot));
                        self.write(slot, copy);
                    } else {
                        self.scan_elements(HeapSlot::from_address(bits % (1 << Task::COUNT_SHIFT)), count);
                    }
                }
                let Some(owner) = self.stacks.pop() else { return };
                self.scan_stack(owner);
            }
        }
    }

    fn enlist(&mut self) {
        self.queue.enlist();
    }

    fn steal(&mut self) -> bool {
        self.queue.steal(|| false)
    }
}

impl<S: Slots, C: Copier> RootVisitor for Scavenger<'_, S, C> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_plain(slots, |object| self.evacuate_root(object)) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_global(slots, |object| self.evacuate_root(object)) }
    }

    fn is_tenured(&self, object: Object) -> bool {
        !self.is_young(object.address())
    }
}

impl<S: Slots, C: Copier> Tracer for Scavenger<'_, S, C> {
    unsafe fn survivor(&mut self, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.destination(object) }.unwrap_or(Object::NULL)
    }

    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { self.refresh(slot.read(S::ENCODING), |current| slot.write(S::ENCODING, current)) }
    }

    unsafe fn refresh_field(&mut self, _holder: Object, slot: HeapSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { self.refresh(S::read(slot), |current| self.write(slot, current)) }
    }

    unsafe fn keep_field(&mut self, _holder: Object, slot: HeapSlot) {
        // SAFETY: the trait's contract.
        unsafe { self.scan_slot(slot) }
    }

    unsafe fn store_field(&mut self, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.write(slot, value) }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.replace(S::ENCODING, value) }
    }
}
