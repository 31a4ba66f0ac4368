//! Allocation. A thread takes a whole block, and goes through its holes with no lock.

use std::ops::Range;

use molt_gc_api::{Allocation, Kind, Mutator, Object};

use super::blocks::runs_of;
use super::{BLOCK, BlockKind, GapHeap, LINE, Room};
use crate::buffer::Buffer;
use crate::{LineSpace, fill};

/// A buffer, and the rest of the block that it lies in.
#[derive(Clone, Copy)]
struct Lane {
    buffer: Buffer,
    /// Two thread words: the block's address, plus one unless it is zeroed; and its lines that are left.
    words: u8,
}

const OVERFLOW_BUFFER: Buffer = Buffer::at(Buffer::FIRST.next_word());
const MAIN: Lane = Lane { buffer: Buffer::FIRST, words: OVERFLOW_BUFFER.next_word() };
/// For an object that does not fit the main buffer, and might not fit the holes that follow.
const OVERFLOW: Lane = Lane { buffer: OVERFLOW_BUFFER, words: MAIN.words + 2 };
/// The first thread word that the heap leaves to the collector. [`buffer::SHAPE`](crate::buffer::SHAPE) is its fast path.
pub const FIRST_FREE_WORD: u8 = OVERFLOW.words + 2;

impl Lane {
    /// Takes the block's next hole of at least `needed` bytes, and fills those that it passes.
    ///
    /// # Safety
    /// The thread is the caller, or is stopped.
    unsafe fn next_hole(self, mutator: &Mutator, needed: usize) -> Option<Range<usize>> {
        let block = mutator.word(self.words) & !1;
        for hole in runs_of(block, mutator.word(self.words + 1) as u64) {
            let later = usize::MAX.unbounded_shl(((hole.end - block) / LINE) as u32);
            mutator.set_word(self.words + 1, mutator.word(self.words + 1) & later);
            if hole.len() >= needed {
                return Some(hole);
            }
            // SAFETY: the lines are this thread's, and hold no object.
            unsafe { fill(hole) };
        }
        None
    }
}

/// Gives up a thread's blocks, and leaves them walkable.
///
/// # Safety
/// The thread is the caller, or is stopped.
pub unsafe fn retire(mutator: &Mutator) {
    for lane in [MAIN, OVERFLOW] {
        // SAFETY: the caller's promise.
        unsafe {
            lane.buffer.retire(mutator);
            lane.next_hole(mutator, usize::MAX);
        }
    }
}

impl GapHeap {
    /// Allocates a young object. It takes more memory only if the collector `allows` that, given the room, the
    /// [young bytes](Self::young_bytes) and the size, and shows `taken` any of it that may come to hold references.
    /// `prepare` has a large object zeroed, as in [`LargeSpace::claim`](crate::LargeSpace::claim).
    ///
    /// # Safety
    /// `mutator` is the calling thread's.
    #[inline]
    pub unsafe fn allocate(
        &self,
        (mutator, request): (&Mutator, Allocation),
        allows: impl Fn(Room, usize, usize) -> bool,
        taken: impl FnOnce(Range<usize>),
        prepare: impl FnOnce(&mut dyn FnMut()),
    ) -> Option<Object> {
        let lane = if request.size > LINE { OVERFLOW } else { MAIN };
        // SAFETY: the caller's promise. What is taken is this thread's alone, and is zeroed before it is used.
        unsafe {
            if request.size > LineSpace::LARGEST {
                let (young, room) = (self.young.lock(), self.room());
                (request.size <= room.unclaimed && allows(room, young.bytes, request.size)).then_some(())?;
                // The lock is held until the pages count as claimed.
                let memory = self.large.claim(request.size, |zero| (drop(young), prepare(zero)).1)?;
                (self.classes.layout(request.header).kind != Kind::PrimitiveArray)
                    .then(|| taken(memory.clone()));
                let young = &mut *self.young.lock();
                young.bytes += request.size;
                young.large.push(memory.clone());
                return Some(request.place(memory.start));
            }
            let claim = |needed, _| {
                let hole = lane.next_hole(mutator, needed).or_else(|| {
                    self.take_block(mutator, lane, needed, allows)?;
                    lane.next_hole(mutator, needed)
                })?;
                (hole.start as *mut u8).write_bytes(0, hole.len() * (mutator.word(lane.words) & 1));
                taken(hole.clone());
                Some(hole)
            };
            let fitting =
                [MAIN, lane].into_iter().find_map(|lane| lane.buffer.try_allocate(mutator, request));
            fitting.or_else(|| lane.buffer.refill(mutator, request, BLOCK, claim))
        }
    }

    fn take_block(
        &self,
        mutator: &Mutator,
        lane: Lane,
        needed: usize,
        allows: impl Fn(Room, usize, usize) -> bool,
    ) -> Option<()> {
        let young = &mut *self.young.lock();
        allows(self.room(), young.bytes, needed).then_some(())?;
        let (index, block) = self.take(&[BlockKind::Free, BlockKind::Roomy], needed)?;
        young.blocks.push((index, block.survey.free_lines));
        young.bytes += block.survey.line_room();
        mutator.set_word(lane.words, self.block(index).start + usize::from(block.is_resident));
        mutator.set_word(lane.words + 1, block.survey.free_lines as usize);
        Some(())
    }
}
