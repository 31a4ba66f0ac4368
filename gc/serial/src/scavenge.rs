//! The young collection.
//!
//! It copies depth first, from a stack of slots that still refer to young objects: an object's
//! fields are examined while its copy is in the cache, their targets are prefetched, and children
//! land beside their parents.
//!
//! Promotion may run past the old generation's capacity into the addresses reserved behind it. So
//! copying never stops half way, and a failed promotion is simply followed by a full collection.

use std::marker::PhantomData;
use std::ops::Range;

use molt_gc_api::{
    ClassTable, Delegate, Fate, GlobalSlot, Header, HeapSlot, Kind, Layout, Object, PlainSlot, RootKind,
    RootMode, RootVisitor, Step, Trace, Tracer,
};
use molt_gc_kit::{ArraySlice, Cycle, Drain, Slots, prefetch, update_global, update_plain};

use crate::heap::Heap;
use crate::tenuring::{AgeTable, Tenuring, age, older};

/// How many slots the card scan gathers before copying, so that their prefetches overlap.
const CARD_BATCH: usize = 32;

/// Empties eden and the occupied survivor space, and returns how many bytes it promoted.
///
/// # Safety
/// The world is stopped, buffers are retired, and nothing is pinned.
pub unsafe fn collect<S: Slots>(
    heap: &Heap,
    cycle: &Cycle<'_>,
    tenuring: &mut Tenuring,
    free_bytes: usize,
) -> usize {
    let (from, to) = heap.survivor_roles();
    let (old, eden) = (heap.old.used(), heap.eden.reserved());
    let (old_top, to_top, ages) = cycle.trace(RootMode::Young, 1, free_bytes, |trace| {
        let mut scavenger = Scavenger::<S> {
            heap,
            delegate: cycle.delegate(),
            trace,
            classes: heap.classes,
            young_start: heap.young_start(),
            condemned: eden.start.min(from.reserved().start)..eden.end.max(from.reserved().end),
            to: to.free(),
            old_top: old.end,
            threshold: tenuring.threshold,
            ages: AgeTable::default(),
            pending: Vec::new(),
            slices: Vec::new(),
            stacks: Vec::new(),
            left_young_root: false,
            slots: PhantomData,
        };
        // SAFETY: the old generation is recorded objects, end to end.
        let dirty_bytes = cycle.phase("Scan Cards", || unsafe { scavenger.scan_cards(old.clone()) });
        cycle.count("dirty_card_bytes", dirty_bytes as u64);
        cycle.phase("Roots", || cycle.walk_roots(&RootKind::STRONG, RootMode::Young, &mut scavenger));
        cycle.phase("Copy", || scavenger.drain());
        cycle.phase("Weak Processing", || cycle.run_steps(trace, &Step::AFTER_MARKING, &mut scavenger));
        (scavenger.old_top, scavenger.to.start, scavenger.ages)
    });
    // SAFETY: every live young object has been copied to just below one of the new tops.
    unsafe {
        heap.old.set_top(old_top);
        to.set_top(to_top);
        from.clear();
        heap.eden.clear();
    }
    cycle.count("tenuring_threshold", tenuring.threshold as u64);
    cycle.count("survived_bytes", to.used().len() as u64);
    cycle.count("promoted_bytes", (old_top - old.end) as u64);
    tenuring.adapt(&ages, to.capacity());
    old_top - old.end
}

/// The world is stopped, and every object and slot that it meets is in `heap`; that is the reason
/// for each `unsafe` block that gives no other.
struct Scavenger<'a, S> {
    heap: &'a Heap,
    delegate: &'a dyn Delegate,
    trace: Trace,
    classes: ClassTable,
    young_start: usize,
    /// Eden and the survivor space that is being emptied.
    condemned: Range<usize>,
    /// The free part of the survivor space that is being filled.
    to: Range<usize>,
    old_top: usize,
    threshold: usize,
    ages: AgeTable,
    /// Slots of surviving objects that refer to young ones. A slot may be here twice.
    pending: Vec<HeapSlot>,
    slices: Vec<ArraySlice>,
    /// Surviving continuations whose stacks are yet to be scanned.
    stacks: Vec<Object>,
    /// Whether a root has been left referring to a young object.
    left_young_root: bool,
    slots: PhantomData<S>,
}

impl<S: Slots> Scavenger<'_, S> {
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
        // SAFETY: see the type. An object with no destination is condemned, and still whole.
        unsafe { self.destination(object).unwrap_or_else(|| self.copy(object)) }
    }

    #[inline(always)]
    unsafe fn copy(&mut self, object: Object) -> Object {
        // SAFETY: the old generation's reservation has room for all that the young one holds, and
        // each space has slack for `copy_object`.
        unsafe {
            let mut header = object.header();
            let layout = self.classes.layout(header);
            let size = layout.size_of(object);
            let address;
            if age(header) < self.threshold && self.to.start + size <= self.to.end {
                address = self.to.start;
                self.to.start += size;
                self.ages[age(header)] += size;
                header = older(header);
            } else {
                address = self.old_top;
                self.old_top += size;
                self.heap.starts.record(address..address + size);
            }
            let copy = Object::from_address(address);
            prefetch(address + 512);
            copy_object(object.address(), address, size);
            copy.set_header(header);
            object.set_header(Header::forwarding_to(copy));
            match layout.kind {
                Kind::PrimitiveArray => {}
                Kind::ReferenceArray => self.scan_slice(ArraySlice::whole(copy, S::ENCODING)),
                kind => {
                    self.scan_fields(copy, layout);
                    if kind != Kind::Instance {
                        self.scan_hidden_edges(copy, layout, true);
                    }
                }
            }
            copy
        }
    }

    #[inline(always)]
    unsafe fn scan_slot(&mut self, slot: HeapSlot) {
        // SAFETY: see the type.
        let target = unsafe { S::read(slot) }.address();
        if self.is_young(target) {
            prefetch(target);
            self.pending.push(slot);
        }
    }

    #[inline(always)]
    unsafe fn scan_fields(&mut self, object: Object, layout: &Layout) {
        for &offset in layout.references() {
            // SAFETY: the object has this layout.
            unsafe { self.scan_slot(object.slot(offset as usize)) };
        }
    }

    #[inline(always)]
    unsafe fn scan_slice(&mut self, slice: ArraySlice) {
        for slot in slice.split(S::ENCODING, &mut self.slices) {
            // SAFETY: the slot is the array's.
            unsafe { self.scan_slot(slot) };
        }
    }

    /// Scans a referent or a stack. An object found through a card may be dead, and a dead reference
    /// must not be enqueued, so only one that `is_reached` is offered for discovery.
    #[inline(never)]
    unsafe fn scan_hidden_edges(&mut self, object: Object, layout: &Layout, is_reached: bool) {
        let Some(slot) = layout.referent(object) else { return self.stacks.push(object) };
        // SAFETY: the object is a reference, at its final address.
        unsafe {
            let may_die = is_reached && self.destination(S::read(slot)).is_none();
            if !(may_die && self.delegate.discover(self.trace, 0, object)) {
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

    /// Copies all that the dirty cards of `old` keep alive, and returns how many bytes they covered.
    unsafe fn scan_cards(&mut self, old: Range<usize>) -> usize {
        let (mut scanned_to, mut dirty_bytes) = (old.start, 0);
        // SAFETY: the range is recorded objects, end to end.
        unsafe {
            while let Some(run) = self.heap.cards.take_dirty(scanned_to..old.end) {
                let mut address = self.heap.starts.covering(run.start).address();
                while address < run.end {
                    address += self.scan_within(Object::from_address(address), &run);
                    if self.pending.len() >= CARD_BATCH {
                        self.drain();
                    }
                }
                dirty_bytes += run.len();
                scanned_to = run.end;
            }
            // Objects promoted meanwhile may share the last card, which has been cleaned without them.
            if self.old_top > old.end {
                self.heap.cards.dirty(old.end);
            }
        }
        dirty_bytes
    }

    /// Scans an old instance, or the part of an old array that lies in `run`. Returns its size.
    #[inline(always)]
    unsafe fn scan_within(&mut self, object: Object, run: &Range<usize>) -> usize {
        // SAFETY: the object is old, so its header is intact.
        unsafe {
            let layout = self.classes.layout_of(object);
            if layout.kind == Kind::ReferenceArray {
                let all = ArraySlice::whole(object, S::ENCODING).elements;
                self.scan_slice(ArraySlice {
                    array: object,
                    elements: all.start.max(run.start)..all.end.min(run.end),
                });
            } else {
                self.scan_fields(object, layout);
                if !matches!(layout.kind, Kind::Instance | Kind::PrimitiveArray) {
                    self.scan_hidden_edges(object, layout, false);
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

/// Copies in 32-byte pieces, and so may read and write a little beyond the object.
#[inline(always)]
unsafe fn copy_object(from: usize, to: usize, size: usize) {
    const PIECE: usize = 32;
    // SAFETY: the spaces are distinct, and each ends in `Space::SLACK`.
    let copy = |offset: usize, bytes| unsafe {
        ((from + offset) as *const u8).copy_to_nonoverlapping((to + offset) as *mut u8, bytes);
    };
    copy(0, PIECE);
    if size > PIECE {
        if size <= 3 * PIECE { copy(PIECE, 2 * PIECE) } else { copy(PIECE, size - PIECE) }
    }
}

impl<S: Slots> Drain for Scavenger<'_, S> {
    #[inline(never)]
    fn drain(&mut self) {
        // SAFETY: the work lists hold slots and objects at their final addresses.
        unsafe {
            loop {
                while let Some(slot) = self.pending.pop() {
                    let copy = self.evacuate(S::read(slot));
                    self.write(slot, copy);
                }
                if let Some(slice) = self.slices.pop() {
                    self.scan_slice(slice);
                } else if let Some(owner) = self.stacks.pop() {
                    self.scan_stack(owner);
                } else {
                    return;
                }
            }
        }
    }
}

impl<S: Slots> RootVisitor for Scavenger<'_, S> {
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

impl<S: Slots> Tracer for Scavenger<'_, S> {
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
