//! Filling regions with new objects and with copies.

use std::ops::Range;

use molt_gc_api::{Allocation, Mutator, Object};
use parking_lot::Mutex;

use super::{Arena, COPY_LIMIT_WORD, COPY_TOP_WORD, Dated, Record};
use crate::{Region, buffer, fill};

const COPY_BUFFER_BYTES: usize = 16 << 10;

/// A run of regions that threads share, taking memory from the bottom up.
#[derive(Debug, Default)]
pub struct Lane {
    free: Mutex<Range<usize>>,
}

impl Lane {
    /// Takes `wanted` bytes, or all that is left if that is at least `needed`, and does not zero them. If
    /// there is too little, `refill` claims a new run.
    pub fn take<'a, R: Record>(
        &self,
        arena: &'a Arena<R>,
        (needed, wanted): (usize, usize),
        refill: impl FnOnce() -> Option<&'a [Region<Dated<R>>]>,
    ) -> Option<Range<usize>> {
        let mut free = self.free.lock();
        let source = match free.len() >= needed {
            true => std::mem::take(&mut *free),
            false => refill().map(|run| run[0].start()..run[run.len() - 1].end())?,
        };
        let taken = source.start..source.end.min(source.start + wanted);
        arena.set_tops(taken.clone(), taken.end);
        if source.end - taken.end > free.len() {
            *free = taken.end..source.end;
        }
        Some(taken)
    }

    /// Allocates through the thread's buffer, which this lane of single regions refills.
    ///
    /// # Safety
    /// `mutator` is the calling thread's, and the object fits in a region.
    #[inline]
    pub unsafe fn allocate<'a, R: Record>(
        &self,
        arena: &'a Arena<R>,
        (mutator, request): (&Mutator, Allocation),
        refill: impl FnOnce() -> Option<&'a [Region<Dated<R>>]>,
    ) -> Option<Object> {
        // SAFETY: the caller's promise, and what is taken is zeroed before it is used.
        unsafe {
            buffer::allocate_with(mutator, request, arena.regions.size(), |needed, wanted| {
                self.take(arena, (needed, wanted), refill).inspect(|memory| arena.zero(memory.clone()))
            })
        }
    }

    /// Copies the `size` bytes of `object`, and lets `publish` decide between that copy and any other, which
    /// it returns. `None` if there is no room. The copier's buffer must always be refilled from this lane.
    ///
    /// # Safety
    /// The object's memory stays in place during the call, and no other thread is using `copier`.
    #[inline]
    pub unsafe fn copy<'a, R: Record>(
        &self,
        (arena, copier): (&'a Arena<R>, Option<&Mutator>),
        (object, size): (Object, usize),
        refill: impl FnOnce() -> Option<&'a [Region<Dated<R>>]>,
        publish: impl FnOnce(Object) -> Object,
    ) -> Option<Object> {
        let buffer = copier.filter(|_| size <= COPY_BUFFER_BYTES / 8);
        let address = match buffer {
            Some(copier) if copier.word(COPY_TOP_WORD) + size <= copier.word(COPY_LIMIT_WORD) => {
                copier.word(COPY_TOP_WORD)
            }
            Some(copier) => {
                let fresh = self.take(arena, (size, COPY_BUFFER_BYTES), refill)?;
                // SAFETY: the caller's promise.
                unsafe { Self::retire_copies(copier) };
                copier.set_word(COPY_TOP_WORD, fresh.start);
                copier.set_word(COPY_LIMIT_WORD, fresh.end);
                fresh.start
            }
            None => self.take(arena, (size, size), refill)?.start,
        };
        // SAFETY: the memory at `address` is this thread's until it is published.
        unsafe {
            (object.address() as *const u64).copy_to_nonoverlapping(address as *mut u64, size / 8);
            let winner = publish(Object::from_address(address));
            match (buffer, winner.address() == address) {
                (Some(copier), true) => copier.set_word(COPY_TOP_WORD, address + size),
                (None, false) => fill(address..address + size),
                _ => {}
            }
            Some(winner)
        }
    }

    /// Gives up a buffer for copies, and leaves its region walkable.
    ///
    /// # Safety
    /// No other thread is using `copier`.
    pub unsafe fn retire_copies(copier: &Mutator) {
        // SAFETY: the rest of the buffer holds no object.
        unsafe { fill(copier.word(COPY_TOP_WORD)..copier.word(COPY_LIMIT_WORD)) };
        copier.set_word(COPY_TOP_WORD, 0);
        copier.set_word(COPY_LIMIT_WORD, 0);
    }

    /// Continues in `free`, the end of a renewed run, if that is more than the lane has.
    pub fn offer(&self, free: Range<usize>) {
        let mut own = self.free.lock();
        if free.len() > own.len() {
            *own = free;
        }
    }

    /// Leaves the rest of the run unused.
    pub fn retire(&self) {
        *self.free.lock() = 0..0;
    }
}
