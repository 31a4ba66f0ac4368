//! The spaces, and allocation in them.
//!
//! ```text
//! | old ...........................| survivor 0 | eden | survivor 1 |
//! ```
//!
//! One comparison tells young from old. Eden lies between the survivor spaces, so what a young
//! collection empties is one range too. The old generation has addresses for the whole maximum heap,
//! which lets it borrow the young generation's share, and gives promotion somewhere to overflow.

use std::ops::Range;

use molt_gc_api::{
    Allocation, ClassTable, ConfigError, Encoding, HeapConfig, HeapDescription, HeapSlot, Kind, Mutator,
    Object,
};

use super::{Sizes, Sizing};
use crate::{CardTable, ObjectStarts, Reservation, Space, buffer};

/// The spaces, with their side tables.
pub struct Heap {
    /// The old generation.
    pub old: Space,
    /// Where objects are born.
    pub eden: Space,
    /// At least one is empty between collections.
    survivors: [Space; 2],
    pub(super) cards: CardTable,
    /// The starts of old objects.
    pub starts: ObjectStarts,
    pub(super) classes: ClassTable,
    pub(super) encoding: Encoding,
    reservation: Reservation,
}

impl Heap {
    /// The most that a copier may claim ahead of need. The gaps that it leaves besides may come to a
    /// quarter of what it copies.
    pub const LARGEST_BUFFER: usize = 32 << 10;

    pub(super) fn new(
        sizing: &Sizing,
        workers: usize,
        config: &HeapConfig,
        classes: ClassTable,
    ) -> Result<Self, ConfigError> {
        let (initial, young) = (sizing.initial(), sizing.largest_young() + 2 * Sizes::GRAIN);
        // Workers' buffers leave gaps among the objects that they promote.
        let [old, survivor, eden] =
            [sizing.max_heap() + young / 4 + workers * Self::LARGEST_BUFFER, young / 3, young]
                .map(Space::footprint);
        let (reservation, encoding) = Reservation::for_heap(old + eden + 2 * survivor, config.wide_slots)?;
        let mut next = reservation.range().start;
        let mut space = |name, footprint, capacity| {
            next += footprint;
            // SAFETY: each space gets its own part of the new reservation, which is kept beside them.
            let space =
                unsafe { Space::new(name, next - footprint..next, capacity) }.poisoning(config.verify);
            space.pre_touch(sizing.to_pre_touch);
            space
        };
        let old = space("Old", old, initial.old);
        let first_survivor = space("Survivor 0", survivor, initial.survivor);
        let eden = space("Eden", eden, initial.eden);
        let survivors = [first_survivor, space("Survivor 1", survivor, initial.survivor)];
        let (cards, starts) = (CardTable::new(&reservation.range())?, ObjectStarts::new(&old.reserved())?);
        Ok(Self { old, eden, survivors, cards, starts, classes, encoding, reservation })
    }

    pub(super) fn reserved(&self) -> Range<usize> {
        self.reservation.range()
    }

    /// Every young object is at or above this, and every old one, and null, below it.
    #[inline(always)]
    pub(super) fn young_start(&self) -> usize {
        self.old.reserved().end
    }

    /// The spaces, in address order.
    pub(super) fn spaces(&self) -> [&Space; 4] {
        [&self.old, &self.survivors[0], &self.eden, &self.survivors[1]]
    }

    /// The survivor space that may hold objects, and the one that is empty.
    pub fn survivor_roles(&self) -> (&Space, &Space) {
        let [first, second] = &self.survivors;
        if second.used().is_empty() { (first, second) } else { (second, first) }
    }

    /// How far promotion has run past the old generation's capacity.
    pub(super) fn overflow(&self) -> usize {
        self.old.used().len().saturating_sub(self.old.capacity())
    }

    /// The capacities of the spaces.
    pub fn sizes(&self) -> Sizes {
        Sizes { old: self.old.capacity(), eden: self.eden.capacity(), survivor: self.survivors[0].capacity() }
    }

    /// # Safety
    /// The world is stopped.
    pub(super) unsafe fn resize(&self, sizes: Sizes) {
        for (space, bytes) in
            self.spaces().into_iter().zip([sizes.old, sizes.survivor, sizes.eden, sizes.survivor])
        {
            // SAFETY: the caller's promise.
            unsafe { space.resize(bytes) };
        }
    }

    /// Whether an object is too large to be worth copying, and is born old.
    #[inline]
    pub(super) fn is_large(&self, size: usize) -> bool {
        size > self.eden.capacity() / 2
    }

    /// Allocates without collecting, for the thread that owns `mutator`.
    #[inline]
    pub(super) fn allocate(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        if self.is_large(request.size) {
            return self.allocate_old(request);
        }
        // SAFETY: the mutator is the calling thread's, and nothing else touches the buffer's words.
        unsafe { buffer::allocate(mutator, &self.eden, request) }
    }

    pub(super) fn allocate_old(&self, request: Allocation) -> Option<Object> {
        let object = self.old.allocate(request)?;
        let extent = object.address()..object.address() + request.size;
        // SAFETY: the object is new, and this thread's.
        unsafe {
            self.starts.record(extent.clone());
            // Compiled code leaves out the barrier on its first stores into a new object.
            if self.classes.layout(request.header).kind != Kind::PrimitiveArray {
                self.cards.dirty_range(extent);
            }
        }
        Some(object)
    }

    /// Lends the description. The world is stopped, and buffers are retired.
    pub(super) fn describe(&self, visit: impl FnOnce(&HeapDescription<'_>)) {
        visit(&HeapDescription::new(self.encoding, &self.spaces().map(Space::describe)));
    }

    /// Checks the barrier's invariant, which the VM's verifier cannot know.
    ///
    /// # Safety
    /// The world is stopped, and the heap has passed the VM's verifier.
    pub(super) unsafe fn verify_cards(&self, phase: &str) {
        let mut address = self.old.used().start;
        while address < self.old.used().end {
            let holder = Object::from_address(address);
            // SAFETY: the old generation is sound objects, end to end.
            unsafe {
                let layout = self.classes.layout_of(holder);
                let check = |slot: HeapSlot| {
                    let target = slot.read(self.encoding);
                    assert!(
                        target.address() < self.young_start() || self.cards.is_dirty(slot.address()),
                        "{phase}: a store skipped its barrier: offset {} of old object {holder:?} (class index {}) \
                         refers to young object {target:?}, but its card is clean",
                        slot.address() - address,
                        holder.header().class_index(),
                    );
                };
                layout.each_slot(holder, check);
                layout.referent(holder).into_iter().for_each(check);
                address += layout.size_of(holder);
            }
        }
    }
}
