//! Cards: a record of which 512-byte pieces of the heap have been written, and a way to find the
//! objects in one.

use std::ops::Range;

use molt_gc_api::fast_path::CardMark;
use molt_gc_api::{ConfigError, HeapSlot, Object};

use crate::SideTable;

const SHIFT: u32 = 9;
const CARD: usize = 1 << SHIFT;
/// Clean is zero, so that the table needs no initialisation.
const CLEAN: u8 = 0;
const DIRTY: u8 = 1;
/// How many cards the search for a dirty one tests at once.
const STRIDE: usize = 64;
/// The most cards in a run, so that what is found in one is still in the cache when it is followed.
const LONGEST_RUN: usize = 4;

/// A byte for each card.
///
/// # Safety of the `unsafe` methods
/// Addresses lie in the heap that the table was made for. Cards are read and cleaned only while the
/// world is stopped.
#[derive(Debug)]
pub struct CardTable {
    cards: SideTable<u8, SHIFT>,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl CardTable {
    /// The bytes of heap that a card covers.
    pub const CARD: usize = CARD;

    /// Clean cards for `heap`.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self { cards: SideTable::new(heap)? })
    }

    /// The store barrier that dirties these cards.
    #[inline(always)]
    pub fn barrier(&self) -> CardMark {
        CardMark { base: self.cards.entry(0) as usize, shift: SHIFT as u8, dirty: DIRTY }
    }

    /// Dirties the card of `address`.
    #[inline(always)]
    pub unsafe fn dirty(&self, address: usize) {
        // SAFETY: the type's contract.
        unsafe { self.barrier().mark(HeapSlot::from_address(address)) }
    }

    /// Dirties every card that covers any part of `range`.
    #[inline]
    pub unsafe fn dirty_range(&self, range: Range<usize>) {
        // SAFETY: the type's contract; threads that race here all write the same value.
        unsafe { self.cards.fill(range, DIRTY) }
    }

    /// Cleans every card that covers any part of `range`.
    pub unsafe fn clean_range(&self, range: Range<usize>) {
        // SAFETY: the type's contract.
        unsafe { self.cards.fill(range, CLEAN) }
    }

    /// Whether the card of `address` is dirty.
    #[inline]
    pub unsafe fn is_dirty(&self, address: usize) -> bool {
        // SAFETY: the type's contract.
        unsafe { self.cards.get(address) != CLEAN }
    }

    /// Cleans the first run of dirty cards in `range`, which starts on a card, and returns the part
    /// of the range that they cover.
    #[inline]
    pub unsafe fn take_dirty(&self, range: Range<usize>) -> Option<Range<usize>> {
        let mut start = range.start;
        // SAFETY: every card that is touched covers part of the range.
        unsafe {
            while start + STRIDE * CARD <= range.end {
                let cards = self.cards.entry(start).cast::<[u64; STRIDE / 8]>().read_unaligned();
                if cards.iter().fold(0, |any, eight| any | eight) != 0 {
                    start += cards.iter().take_while(|&&eight| eight == 0).count() * 8 * CARD;
                    break;
                }
                start += STRIDE * CARD;
            }
            while start < range.end && !self.is_dirty(start) {
                start += CARD;
            }
            let mut end = start;
            while end < range.end.min(start + LONGEST_RUN * CARD) && self.is_dirty(end) {
                self.cards.set(end, CLEAN);
                end += CARD;
            }
            (start < end).then(|| start..end.min(range.end))
        }
    }
}

/// For each card, how many words before its first byte the object that covers that byte starts.
#[derive(Debug)]
pub struct ObjectStarts {
    distances: SideTable<u32, SHIFT>,
}

impl ObjectStarts {
    /// An empty table for `heap`.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self { distances: SideTable::new(heap)? })
    }

    /// Notes that one object or filler occupies `extent`.
    ///
    /// # Safety
    /// The extent is in the table's heap, and is the caller's.
    #[inline(always)]
    pub unsafe fn record(&self, extent: Range<usize>) {
        let mut card = (extent.start + CARD - 1) & !(CARD - 1);
        while card < extent.end {
            // SAFETY: only one object covers a card's first byte.
            unsafe { self.distances.set(card, ((card - extent.start) / 8) as u32) };
            card += CARD;
        }
    }

    /// The object that covers `card`, the first byte of a card.
    ///
    /// # Safety
    /// That object has been recorded.
    #[inline]
    pub unsafe fn covering(&self, card: usize) -> Object {
        // SAFETY: the caller's promise.
        Object::from_address(card - unsafe { self.distances.get(card) } as usize * 8)
    }
}
