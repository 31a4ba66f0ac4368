//! Where one worker puts its copies.

use std::ops::Range;

use super::{BLOCK, LineSpace, Role};
use crate::Space;

/// It fills free blocks, which become [targets](Role::Target), and then perhaps holes. It lives only during a
/// trace, with the world stopped, and retires when it is dropped.
#[derive(Debug)]
pub struct CopyBuffer<'a> {
    space: &'a LineSpace,
    /// `None` once there is no more room to be had.
    most_claimed: Option<usize>,
    fills_holes: bool,
    start: usize,
    free: Range<usize>,
    /// The bytes of its copies in the memory that it has retired.
    retired: usize,
}

impl<'a> CopyBuffer<'a> {
    /// It takes blocks while no more than `most_claimed` bytes of them are then in use.
    ///
    /// # Safety
    /// The world is stopped for as long as it lives, and the space is swept afterwards. It `fills_holes` only in
    /// a trace that is not full, since a full one tells a copy by its block.
    pub unsafe fn new(space: &'a LineSpace, most_claimed: usize, fills_holes: bool) -> Self {
        Self { space, most_claimed: Some(most_claimed), fills_holes, start: 0, free: 0..0, retired: 0 }
    }

    /// Where a copy of `size` bytes can go, if there is room. [`Space::SLACK`] more may be overwritten.
    #[inline(always)]
    pub fn peek(&mut self, size: usize) -> Option<usize> {
        if self.free.start + size <= self.free.end { Some(self.free.start) } else { self.refill(size) }
    }

    /// Keeps the copy that was made where [`peek`](Self::peek) last said.
    ///
    /// # Safety
    /// It is a whole object of that size.
    #[inline(always)]
    pub unsafe fn keep(&mut self, size: usize) {
        self.free.start += size;
    }

    /// The bytes of its copies.
    pub fn copied(&self) -> usize {
        self.retired + self.free.start - self.start
    }

    #[cold]
    fn refill(&mut self, size: usize) -> Option<usize> {
        let most_claimed = self.most_claimed.take()?;
        let mut supply = self.space.supply.lock();
        // SAFETY: the block is free, and is now this worker's alone.
        let block =
            supply.take_block(most_claimed).inspect(|&it| unsafe { self.space.roles.set(it, Role::Target) });
        let hole = || self.fills_holes.then(|| supply.take_hole(size + Space::SLACK))?;
        let room = block.map(|block| block..block + BLOCK).or_else(hole)?;
        drop(supply);
        self.retire();
        (self.most_claimed, self.start, self.free) =
            (Some(most_claimed), room.start, room.start..room.end - Space::SLACK);
        (size <= self.free.len()).then_some(room.start)
    }

    fn retire(&mut self) {
        let used = self.start..self.free.start;
        if !used.is_empty() {
            self.retired += used.len();
            // SAFETY: the copies lie end to end.
            unsafe { self.space.solidify(used.clone()) };
            let mut supply = self.space.supply.lock();
            let block = supply.block_at(used.start);
            (block.live, block.has_copies) = (block.live + used.len() as u32, true);
        }
    }
}

impl Drop for CopyBuffer<'_> {
    fn drop(&mut self) {
        self.retire();
    }
}
