//! Thread-local allocation buffers. The first lies in the first three thread words, and the functions here use it.
//!
//! A buffer is small on purpose. It is zeroed when it is taken, and is still in the cache when the
//! thread fills it with objects; one compare-and-swap per buffer is noise beside that.

use std::ops::Range;

use molt_gc_api::fast_path::{AllocationShape, Bump};
use molt_gc_api::{Allocation, Mutator, Object};

use crate::{Space, fill};

/// The first thread word that buffers leave to the collector.
pub const FIRST_FREE_WORD: u8 = Buffer::FIRST.next_word();

/// Buffers start small and double, so that a crowd of idle threads holds little.
const SMALLEST: usize = 1 << 10;
const LARGEST: usize = 32 << 10;

/// The fast path that allocates from a buffer.
pub const SHAPE: AllocationShape = Buffer::FIRST.shape();

/// One of a thread's buffers, in three thread words: its top, its limit and its last size.
///
/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's or is stopped, and only this type writes those words.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    top: u8,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl Buffer {
    /// The one that [`SHAPE`] allocates from.
    pub const FIRST: Self = Self::at(0);

    /// The buffer whose words start at `word`.
    pub const fn at(word: u8) -> Self {
        Self { top: word }
    }

    /// The first word after its own.
    pub const fn next_word(self) -> u8 {
        self.top + 3
    }

    /// The fast path that allocates from it.
    pub const fn shape(self) -> AllocationShape {
        AllocationShape::Bump(Bump { top: self.top, limit: self.top + 1, header_bits: None })
    }

    /// The bytes that are left in it.
    #[inline]
    pub fn room(self, mutator: &Mutator) -> usize {
        mutator.word(self.top + 1) - mutator.word(self.top)
    }

    /// Allocates, if there is room.
    #[inline]
    pub unsafe fn try_allocate(self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        // SAFETY: the words delimit a zeroed buffer, or are both zero.
        unsafe { self.shape().try_allocate(mutator, request) }
    }

    /// Refills the buffer from `claim(needed, wanted)`, and allocates. See [`allocate_with`].
    #[inline]
    pub unsafe fn refill(
        self,
        mutator: &Mutator,
        request: Allocation,
        boundary: usize,
        claim: impl FnOnce(usize, usize) -> Option<Range<usize>>,
    ) -> Option<Object> {
        let [top, limit, last_size] = [0, 1, 2].map(|word| self.top + word);
        let size = (mutator.word(last_size) * 2).clamp(SMALLEST, LARGEST);
        let fresh = claim(request.size, size.max(request.size))?;
        // A thread that allocates alone gets adjoining buffers, and wastes nothing between them.
        if fresh.start != mutator.word(limit) || fresh.start & (boundary - 1) == 0 {
            // SAFETY: the type's contract.
            unsafe { self.retire(mutator) };
            mutator.set_word(top, fresh.start);
        }
        mutator.set_word(limit, fresh.end);
        mutator.set_word(last_size, size);
        // SAFETY: the type's contract.
        unsafe { self.try_allocate(mutator, request) }
    }

    /// Gives the buffer up, and leaves its memory walkable.
    pub unsafe fn retire(self, mutator: &Mutator) {
        // SAFETY: the rest of the buffer holds no object.
        unsafe { fill(mutator.word(self.top)..mutator.word(self.top + 1)) };
        (self.top..self.next_word()).for_each(|word| mutator.set_word(word, 0));
    }
}

/// Allocates from the thread's buffer, from a new buffer, or straight from `space`.
///
/// # Safety
/// `mutator` is the calling thread's, and only this module writes the words that it uses.
#[inline]
pub unsafe fn allocate(mutator: &Mutator, space: &Space, request: Allocation) -> Option<Object> {
    // SAFETY: the caller's promise, and a space's claims are zeroed.
    unsafe { allocate_with(mutator, request, 1 << 63, |needed, wanted| space.claim(needed, wanted)) }
}

/// As [`allocate`], with memory from `claim(needed, wanted)`. No object crosses a multiple of
/// `boundary`, a power of two, unless one claim does.
///
/// # Safety
/// As for [`allocate`]. `claim` gives away zeroed heap memory of at least `needed` bytes, and of no
/// more than `wanted`.
#[inline]
pub unsafe fn allocate_with(
    mutator: &Mutator,
    request: Allocation,
    boundary: usize,
    claim: impl FnOnce(usize, usize) -> Option<Range<usize>>,
) -> Option<Object> {
    // SAFETY: the words delimit a zeroed buffer, or are both zero.
    unsafe {
        if let Some(object) = SHAPE.try_allocate(mutator, request) {
            return Some(object);
        }
        if request.size > LARGEST / 4 {
            return claim(request.size, request.size).map(|memory| request.place(memory.start));
        }
        Buffer::FIRST.refill(mutator, request, boundary, claim)
    }
}

/// Gives up the thread's buffer, and leaves its space walkable.
///
/// # Safety
/// The thread is the caller or is stopped, and only this module writes the words that it uses.
pub unsafe fn retire(mutator: &Mutator) {
    // SAFETY: the caller's promise.
    unsafe { Buffer::FIRST.retire(mutator) }
}
