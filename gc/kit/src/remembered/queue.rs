//! Where dirty cards wait.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Mutator};
use parking_lot::Mutex;

use super::cards::{Card, SHIFT};
use crate::SideTable;

const HOT_CARDS: usize = 4096;

/// Dirty cards, in a buffer for each thread and then in a shared list of buffers.
///
/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's or is stopped, and only this type writes the word that it uses.
#[derive(Debug)]
pub struct CardQueue {
    /// The thread word that holds zero or a `Box<Vec<Card>>`.
    word: u8,
    buffer_size: usize,
    buffers: Mutex<Vec<Vec<Card>>>,
    len: AtomicUsize,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl CardQueue {
    /// A queue that uses this thread word, for buffers of so many cards.
    pub fn new(word: u8, buffer_size: usize) -> Self {
        Self { word, buffer_size, buffers: Mutex::default(), len: 0.into() }
    }

    /// Adds a card, and returns whether that filled the thread's buffer and so lengthened the list.
    #[inline]
    pub unsafe fn push(&self, mutator: &Mutator, card: Card) -> bool {
        if mutator.word(self.word) == 0 {
            mutator.set_word(self.word, Box::into_raw(Box::<Vec<Card>>::default()) as usize);
        }
        // SAFETY: the type's contract.
        let buffer = unsafe { &mut *(mutator.word(self.word) as *mut Vec<Card>) };
        buffer.push(card);
        let is_full = buffer.len() == self.buffer_size;
        if is_full {
            self.publish(std::mem::replace(buffer, Vec::with_capacity(self.buffer_size)));
        }
        is_full
    }

    /// Moves the thread's buffer to the list.
    pub unsafe fn flush(&self, mutator: &Mutator) {
        let buffer = mutator.word(self.word) as *mut Vec<Card>;
        mutator.set_word(self.word, 0);
        if !buffer.is_null() {
            // SAFETY: the type's contract.
            self.publish(*unsafe { Box::from_raw(buffer) });
        }
    }

    /// Adds a buffer to the list.
    pub fn publish(&self, buffer: Vec<Card>) {
        if !buffer.is_empty() {
            self.len.fetch_add(buffer.len(), Relaxed);
            self.buffers.lock().push(buffer);
        }
    }

    /// Takes a buffer from the list.
    pub fn take(&self) -> Option<Vec<Card>> {
        self.buffers.lock().pop().inspect(|buffer| _ = self.len.fetch_sub(buffer.len(), Relaxed))
    }

    /// How many cards the list holds.
    pub fn listed(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// A copy of the cards in the list.
    pub fn cards(&self) -> Vec<Card> {
        self.buffers.lock().concat()
    }
}

/// A cache for the cards that keep coming back to be refined. They stay dirty in it, so that stores to them
/// stay plain until the next pause.
pub struct HotCards {
    /// Oldest first.
    cards: VecDeque<Card>,
    /// How often each card has been refined since it last left the cache.
    heat: SideTable<u8, SHIFT>,
    limit: u8,
}

impl HotCards {
    /// A cache for the cards of `heap` that have been refined `limit` times.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>, limit: u8) -> Result<Self, ConfigError> {
        Ok(Self { cards: VecDeque::new(), heat: SideTable::new(heap)?, limit })
    }

    /// Returns the card to refine now: this one, or the one that it pushes out of the cache.
    ///
    /// # Safety
    /// The card is in the heap.
    pub unsafe fn admit(&mut self, card: Card) -> Option<Card> {
        // SAFETY: the caller's promise.
        let heat = unsafe { &mut *self.heat.entry(card.range().start) };
        if *heat < self.limit {
            *heat += 1;
            return Some(card);
        }
        *heat /= 2;
        self.cards.push_back(card);
        if self.cards.len() > HOT_CARDS { self.cards.pop_front() } else { None }
    }

    /// The cards in the cache, which a pause takes.
    pub fn cards(&mut self) -> &mut VecDeque<Card> {
        &mut self.cards
    }
}
