//! The card table, and the queue of the cards that are dirty.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

use molt_gc_api::fast_path::Guard;
use molt_gc_api::{ConfigError, Mutator};
use molt_gc_kit::{SideTable, prefetch};
use parking_lot::Mutex;

const SHIFT: u32 = 9;

/// A byte for each card.
pub type ByCard = SideTable<u8, SHIFT>;

/// A 512-byte piece of the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Card(usize);

impl Card {
    pub const BYTES: usize = 1 << SHIFT;

    #[inline(always)]
    pub fn of(address: usize) -> Self {
        Self(address >> SHIFT)
    }

    pub fn numbered(number: usize) -> Self {
        Self(number)
    }

    /// The cards that cover any part of `range`.
    pub fn covering(range: Range<usize>) -> impl Iterator<Item = Self> {
        (range.start >> SHIFT..range.end.div_ceil(Self::BYTES)).map(Self)
    }

    #[inline(always)]
    pub fn number(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.0 << SHIFT
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start() + Self::BYTES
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
    Survivor,
    Eden,
}

/// # Safety of the `unsafe` methods
/// Cards and addresses lie in the heap that the table was made for.
#[derive(Debug)]
pub struct Cards(ByCard);

impl Cards {
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        ByCard::new(heap).map(Self)
    }

    /// The test that a slot's card is at most the thread word `level`.
    pub fn guard(&self, level: u8) -> Guard {
        Guard::Card { base: self.0.entry(0) as usize, shift: SHIFT as u8, word: level }
    }

    #[inline(always)]
    pub unsafe fn get(&self, card: Card) -> CardState {
        // SAFETY: the type's contract; the table holds only states.
        unsafe { std::mem::transmute(AtomicU8::from_ptr(self.0.entry(card.start())).load(Relaxed)) }
    }

    #[inline(always)]
    pub unsafe fn set(&self, card: Card, state: CardState) {
        // SAFETY: the type's contract.
        unsafe { AtomicU8::from_ptr(self.0.entry(card.start())) }.store(state as u8, Relaxed);
    }

    /// Changes a card that is in state `from`, and returns whether it was. Racing callers may all win.
    #[inline(always)]
    pub unsafe fn change(&self, card: Card, from: CardState, to: CardState) -> bool {
        // SAFETY: the type's contract.
        unsafe {
            let changes = self.get(card) == from;
            if changes {
                self.set(card, to);
            }
            changes
        }
    }

    /// Sets the cards of a range that no other thread is using.
    pub unsafe fn fill(&self, range: Range<usize>, state: CardState) {
        // SAFETY: the type's contract.
        unsafe { self.0.fill(range, state as u8) }
    }

    #[inline(always)]
    pub fn prefetch(&self, card: Card) {
        prefetch(self.0.entry(card.start()) as usize);
    }

    /// Which of the 64 old cards from `first` are dirty, as bits. They become scanned.
    #[inline]
    pub unsafe fn take_dirty(&self, first: Card) -> u64 {
        const LOW_BITS: u64 = u64::MAX / 0xff;
        /// Multiplying by this gathers the low bit of each byte in the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let words = self.0.entry(first.start()).cast::<u64>();
        // SAFETY: the type's contract. Of the old states, only `Dirty` is odd.
        let eight = |index: usize| unsafe { words.add(index).read_volatile() } & LOW_BITS;
        let dirty =
            (0..8).fold(0, |bits, index| bits | eight(index).wrapping_mul(GATHER) >> 56 << (8 * index));
        let mut rest = dirty;
        while rest != 0 {
            // SAFETY: the type's contract.
            unsafe { self.set(Card(first.0 + rest.trailing_zeros() as usize), CardState::Scanned) };
            rest &= rest - 1;
        }
        dirty
    }
}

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

impl CardQueue {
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

    pub fn publish(&self, buffer: Vec<Card>) {
        if !buffer.is_empty() {
            self.len.fetch_add(buffer.len(), Relaxed);
            self.buffers.lock().push(buffer);
        }
    }

    pub fn take(&self) -> Option<Vec<Card>> {
        self.buffers.lock().pop().inspect(|buffer| _ = self.len.fetch_sub(buffer.len(), Relaxed))
    }

    /// How many cards the list holds.
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub fn cards(&self) -> Vec<Card> {
        self.buffers.lock().concat()
    }
}
