//! The store barrier.
//!
//! Its fast path is one comparison, of the slot's card with a thread word. A store is plain unless
//! the card is clean or, while marking runs, lies outside eden. The objects of eden are newer than
//! the snapshot, so marking loses nothing when one of their slots is overwritten.
//!
//! There is no fence, and the card is tested before the store. That is sound because whoever cleans
//! a card waits for every thread to reach a safepoint before reading what the card covers.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::fast_path::{LoadShape, Shapes, StoreShape};
use molt_gc_api::{Access, HeapSlot, Mutator, Object};
use molt_gc_kit::buffer;
use molt_gc_kit::remembered::{Card, CardState};

use crate::collector::G1;

/// The thread word that holds the highest state of a card whose stores call the collector.
pub const LEVEL_WORD: u8 = buffer::FIRST_FREE_WORD;
pub const SNAPSHOT_WORD: u8 = LEVEL_WORD + 1;
pub const CARD_BUFFER_WORD: u8 = LEVEL_WORD + 2;

/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's, and slots and objects are in the heap.
impl G1 {
    pub fn shapes(&self) -> Shapes {
        let store = StoreShape::Guarded(self.heap.cards.guard(LEVEL_WORD));
        let load_weak = LoadShape::Guarded(self.snapshot.guard());
        Shapes { load_weak, ..Shapes::with_plain_loads(buffer::SHAPE, store) }
    }

    /// Turns the snapshot half of the barrier on or off. The world is stopped.
    pub fn set_marking(&self, is_marking: bool) {
        self.is_marking.store(is_marking, Relaxed);
        self.delegate.each_mutator(&mut |mutator| self.set_level(mutator));
    }

    pub fn set_level(&self, mutator: &Mutator) {
        let level = if self.is_marking.load(Relaxed) { CardState::Survivor } else { CardState::Clean };
        mutator.set_word(LEVEL_WORD, level as usize);
    }

    /// Whether marking runs, and may not have seen what the object at `address` refers to.
    #[inline]
    pub fn is_in_snapshot(&self, mutator: &Mutator, address: usize) -> bool {
        mutator.word(LEVEL_WORD) != 0 && self.heap.cards.get(Card::of(address)) != CardState::Eden
    }

    /// Shows null or an object to the marker, if marking runs.
    #[inline]
    pub unsafe fn keep_alive(&self, mutator: &Mutator, object: Object) -> Object {
        if mutator.word(LEVEL_WORD) != 0 {
            // SAFETY: see the block.
            unsafe { self.snapshot.record(mutator, object, |object| self.heap.is_live(object)) };
        }
        object
    }

    /// Follows a load of `object`. A weak one can make it strongly reachable, though the snapshot does not reach it.
    #[inline]
    pub unsafe fn after_load(&self, mutator: &Mutator, object: Object, access: Access) -> Object {
        let revives = access != Access::STRONG && !access.contains(Access::PEEK);
        // SAFETY: see the block.
        if revives { unsafe { self.keep_alive(mutator, object) } } else { object }
    }

    /// Follows a store to `slot`, which held `old`.
    #[inline]
    pub unsafe fn after_store(&self, mutator: &Mutator, slot: HeapSlot, old: Object) {
        // SAFETY: see the block.
        unsafe {
            if self.is_in_snapshot(mutator, slot.address()) {
                self.keep_alive(mutator, old);
            }
            // Even for null or a neighbour, or else every such store to this card would come here.
            self.dirty(mutator, Card::of(slot.address()));
        }
    }

    /// Dirties and queues a card, if it is clean.
    #[inline]
    pub unsafe fn dirty(&self, mutator: &Mutator, card: Card) {
        let was_clean = self.heap.cards.change(card, CardState::Clean, CardState::Dirty);
        // SAFETY: see the block.
        if was_clean && unsafe { self.dirty_cards.push(mutator, card) } {
            self.refine_if_due();
        }
    }

    /// Dirties the clean cards of a range that lies in one object.
    #[inline]
    pub unsafe fn dirty_range(&self, mutator: &Mutator, range: Range<usize>) {
        if !range.is_empty() && self.heap.cards.get(Card::of(range.start)) < CardState::Survivor {
            // SAFETY: see the block.
            Card::covering(range).for_each(|card| unsafe { self.dirty(mutator, card) });
        }
    }
}
