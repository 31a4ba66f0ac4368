//! Thread-local allocation buffers, in the first three thread words.
//!
//! A buffer is small on purpose. It is zeroed when it is taken, and is still in the cache when the
//! thread fills it with objects; one compare-and-swap per buffer is noise beside that.

use std::ops::Range;

use molt_gc_api::fast_path::{AllocationShape, Bump};
use molt_gc_api::{Allocation, Mutator, Object};

use crate::{Space, fill};

const TOP: u8 = 0;
const LIMIT: u8 = 1;
const SIZE: u8 = 2;
/// The first thread word that buffers leave to the collector.
pub const FIRST_FREE_WORD: u8 = 3;

/// Buffers start small and double, so that a crowd of idle threads holds little.
const SMALLEST: usize = 1 << 10;
const LARGEST: usize = 32 << 10;

/// The fast path that allocates from a buffer.
pub const SHAPE: AllocationShape = AllocationShape::Bump(Bump { top: TOP, limit: LIMIT, header_bits: None });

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
        let size = (mutator.word(SIZE) * 2).clamp(SMALLEST, LARGEST);
        let fresh = claim(request.size, size.max(request.size))?;
        // A thread that allocates alone gets adjoining buffers, and wastes nothing between them.
        if fresh.start != mutator.word(LIMIT) || fresh.start & (boundary - 1) == 0 {
            retire(mutator);
            mutator.set_word(TOP, fresh.start);
        }
        mutator.set_word(LIMIT, fresh.end);
        mutator.set_word(SIZE, size);
        SHAPE.try_allocate(mutator, request)
    }
}

/// Gives up the thread's buffer, and leaves its space walkable.
///
/// # Safety
/// The thread is the caller or is stopped, and only this module writes the words that it uses.
pub unsafe fn retire(mutator: &Mutator) {
    // SAFETY: the rest of the buffer holds no object.
    unsafe { fill(mutator.word(TOP)..mutator.word(LIMIT)) };
    for word in [TOP, LIMIT, SIZE] {
        mutator.set_word(word, 0);
    }
}
