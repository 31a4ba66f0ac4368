//! The collector's share of a thread.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A thread that uses the heap, as a collector sees it: sixteen words for allocation buffers,
/// barrier flags and pointers to anything larger. They start as zero.
///
/// The VM embeds this in its own thread record. The words belong to the OS thread and are copied to
/// another record when a continuation mounts, so a collector never keeps their address. Another
/// thread touches them only while their owner is stopped.
#[repr(C)]
#[derive(Debug, Default)]
pub struct Mutator {
    words: [AtomicUsize; 16],
}

impl Mutator {
    /// How many words there are. Word `i` lies at byte offset `8 * i`.
    pub const WORDS: usize = 16;

    /// Reads a word.
    #[inline]
    pub fn word(&self, index: u8) -> usize {
        self.words[index as usize % Self::WORDS].load(Relaxed)
    }

    /// Writes a word.
    #[inline]
    pub fn set_word(&self, index: u8, value: usize) {
        self.words[index as usize % Self::WORDS].store(value, Relaxed);
    }

    /// Takes over all the words of `other`, as the VM does around a continuation.
    #[inline]
    pub fn copy_from(&self, other: &Self) {
        for (to, from) in self.words.iter().zip(&other.words) {
            to.store(from.load(Relaxed), Relaxed);
        }
    }
}
