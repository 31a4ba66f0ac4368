//! Named numbers and texts, laid out as the jvmstat tools and `sun.management.counter` read them.
//!
//! A prologue of four words comes first. Then each entry has a header, its name, and its value.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;

const WORDS: usize = 8 << 10;
const PROLOGUE_WORDS: usize = 4;
const HEADER_BYTES: usize = 20;
/// The magic number, little-endian order, version 2.0, and "ready to be read".
const FORMAT: [u8; 8] = [0xca, 0xfe, 0xc0, 0xc0, 1, 2, 0, 1];

/// The numbers by which the format says how a counter changes and what it measures.
#[derive(Clone, Copy)]
pub struct Nature {
    pub variability: u8,
    pub units: u8,
}

impl Nature {
    pub const NUMBER: Self = Self { variability: 3, units: 1 };
    pub const TEXT: Self = Self { variability: 3, units: 5 };
}

pub struct Counters {
    words: LazyLock<Box<[AtomicU64]>>,
    /// How many entries there are, and how many words they take.
    taken: Mutex<(u64, usize)>,
}

impl Default for Counters {
    fn default() -> Self {
        let words = || {
            // SAFETY: all zeros is a valid atomic. Unlike a loop, this leaves unused pages untouched.
            let words: Box<[AtomicU64]> = unsafe { Box::new_zeroed_slice(WORDS).assume_init() };
            words[0].store(u64::from_le_bytes(FORMAT), Relaxed);
            describe(&words, (0, 0));
            words
        };
        Self { words: LazyLock::new(words), taken: Mutex::default() }
    }
}

/// Brings the prologue up to date: the bytes in use, where the entries start, and their number.
fn describe(words: &[AtomicU64], (entries, taken): (u64, usize)) {
    words[1].store(8 * (PROLOGUE_WORDS + taken) as u64, Release);
    words[3].store((8 * PROLOGUE_WORDS as u64) | (entries << 32), Release);
}

impl Counters {
    pub fn all(&self) -> &[AtomicU64] {
        &self.words
    }

    /// The prologue and the entries so far.
    pub fn in_use(&self) -> &[AtomicU64] {
        &self.words[..self.words[1].load(Acquire) as usize / 8]
    }

    pub fn add_number(&self, name: &str, nature: Nature, value: i64) -> &AtomicU64 {
        &self.add(name, nature, None, &value.to_le_bytes())[0]
    }

    /// Adds an array of `length` bytes, which starts with `value`.
    pub fn add_bytes(&self, name: &str, nature: Nature, length: u32, value: &[u8]) -> &[AtomicU64] {
        self.add(name, nature, Some(length), value)
    }

    /// Returns the words of the value. Once the buffer is full they lie outside it, where no tool sees them.
    fn add(&self, name: &str, nature: Nature, length: Option<u32>, value: &[u8]) -> &[AtomicU64] {
        let value_offset = (HEADER_BYTES + name.len() + 1).next_multiple_of(8);
        let size = value_offset + length.map_or(8, |length| length as usize).next_multiple_of(8);
        let (letter, is_supported) = (if length.is_some() { b'B' } else { b'J' }, name.starts_with("java."));
        let sort = u32::from_le_bytes([letter, is_supported.into(), nature.units, nature.variability]);
        let header = [size as u32, HEADER_BYTES as u32, length.unwrap_or(0), sort, value_offset as u32];
        let mut bytes: Vec<_> = header.into_iter().flat_map(u32::to_le_bytes).chain(name.bytes()).collect();
        bytes.resize(value_offset, 0);
        bytes.extend(value);

        let taken = &mut *self.taken.lock();
        let Some(entry) = self.words[PROLOGUE_WORDS + taken.1..].get(..size / 8) else {
            let apart = Box::leak((0..size / 8).map(|_| AtomicU64::new(0)).collect::<Box<_>>());
            store_bytes(apart, &bytes);
            return &apart[value_offset / 8..];
        };
        store_bytes(entry, &bytes);
        *taken = (taken.0 + 1, taken.1 + entry.len());
        describe(&self.words, *taken);
        &entry[value_offset / 8..]
    }
}

/// Cuts `bytes` short, or pads it with zeros. The first word is written last: a reader that finds an entry's
/// size then finds the rest.
pub fn store_bytes(words: &[AtomicU64], bytes: &[u8]) {
    for (index, word) in words.iter().enumerate().rev() {
        let part = std::array::from_fn(|offset| bytes.get(8 * index + offset).copied().unwrap_or(0));
        word.store(u64::from_le_bytes(part), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_does_not_fit_still_works_and_is_not_listed() {
        let counters = Counters::default();
        counters.add_number("first", Nature::NUMBER, 1);
        let used = counters.in_use().len();
        let long = counters.add_bytes("long", Nature::TEXT, 1 << 20, b"abc");
        assert_eq!((long.len(), long[0].load(Relaxed)), (1 << 17, 0x63_62_61));
        assert_eq!(counters.in_use().len(), used);
        assert_eq!(counters.add_number("last", Nature::NUMBER, 7).load(Relaxed), 7);
        assert_eq!(counters.all()[3].load(Relaxed) >> 32, 2);
    }
}
