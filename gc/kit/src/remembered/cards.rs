//! Cards that have more states than clean and dirty.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use molt_gc_api::ConfigError;
use molt_gc_api::fast_path::Guard;

use crate::{SideTable, prefetch};

pub(super) const SHIFT: u32 = 9;
/// The most adjoining dirty cards that are walked as one range.
const LONGEST_RUN: u32 = 4;

/// A 512-byte piece of the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Card(pub(super) usize);

impl Card {
    /// Its size.
    pub const BYTES: usize = 1 << SHIFT;

    /// The card that covers `address`.
    #[inline(always)]
    pub fn of(address: usize) -> Self {
        Self(address >> SHIFT)
    }

    /// The cards that cover any part of `range`.
    pub fn covering(range: Range<usize>) -> impl Iterator<Item = Self> {
        (range.start >> SHIFT..range.end.div_ceil(Self::BYTES)).map(Self)
    }

    /// The addresses that it covers.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.0 << SHIFT..(self.0 + 1) << SHIFT
    }
}

/// The order matters: a store calls the collector if its card is at most the thread's barrier level.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CardState {
    /// Old, and all that it refers to is remembered.
    Clean,
    /// Old, and queued.
    Dirty,
    /// Old, and already walked by this pause.
    Scanned,
    /// Young, and has survived a pause.
    Survivor,
    /// Young, and new since the last pause.
    Eden,
}

/// The state of each card of a heap. It panics if it is given another card.
#[derive(Debug)]
pub struct Cards {
    states: SideTable<u8, SHIFT>,
    heap: Range<usize>,
}

impl Cards {
    /// Clean cards for `heap`.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self { states: SideTable::new(heap)?, heap: heap.clone() })
    }

    /// The test that a slot's card is at most the thread word `level`.
    pub fn guard(&self, level: u8) -> Guard {
        Guard::Card { base: self.states.entry(0) as usize, shift: SHIFT as u8, word: level }
    }

    #[inline(always)]
    fn cell(&self, card: Card) -> &AtomicU8 {
        assert!(self.heap.contains(&card.range().start), "a card outside the heap");
        // SAFETY: the table covers the heap.
        unsafe { AtomicU8::from_ptr(self.states.entry(card.range().start)) }
    }

    /// The state of a card.
    #[inline(always)]
    pub fn get(&self, card: Card) -> CardState {
        // SAFETY: the table holds only states.
        unsafe { std::mem::transmute(self.cell(card).load(Relaxed)) }
    }

    /// Changes a card that is in state `from`, and returns whether it was. Racing callers may all win.
    #[inline(always)]
    pub fn change(&self, card: Card, from: CardState, to: CardState) -> bool {
        (self.get(card) == from).then(|| self.cell(card).store(to as u8, Relaxed)).is_some()
    }

    /// Sets the cards of a range.
    ///
    /// # Safety
    /// It is in the heap, and no other thread is using its cards.
    pub unsafe fn fill(&self, range: Range<usize>, state: CardState) {
        // SAFETY: the caller's promise.
        unsafe { self.states.fill(range, state as u8) }
    }

    /// Starts to bring a card's state into the cache.
    #[inline(always)]
    pub fn prefetch(&self, card: Card) {
        prefetch(self.states.entry(card.range().start) as usize);
    }

    /// Makes the dirty cards of `range` scanned, and visits what each short run of them covers of it.
    ///
    /// # Safety
    /// The range starts on a multiple of 64 cards. Up to the next one after its end, all are old.
    #[inline]
    pub unsafe fn take_dirty(&self, range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
        const LOW_BITS: u64 = u64::MAX / 0xff;
        /// Multiplying by this gathers the low bit of each byte in the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        for first in range.clone().step_by(64 * Card::BYTES) {
            let words = self.states.entry(first).cast::<u64>();
            // SAFETY: the caller's promise. Of the old states, only `Dirty` is odd.
            let eight = |index: usize| unsafe { words.add(index).read_volatile() } & LOW_BITS;
            let mut dirty =
                (0..8).fold(0, |bits, index| bits | eight(index).wrapping_mul(GATHER) >> 56 << (8 * index));
            while dirty != 0 {
                let start = dirty.trailing_zeros();
                let end = start + (dirty >> start).trailing_ones().min(LONGEST_RUN);
                dirty &= u64::MAX << (end - 1) << 1;
                let [start, end] = [start, end].map(|card| first + card as usize * Card::BYTES);
                Card::covering(start..end)
                    .for_each(|card| self.cell(card).store(CardState::Scanned as u8, Relaxed));
                visit(start..end.min(range.end));
            }
        }
    }
}
