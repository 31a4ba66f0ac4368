//! The memory that a continuation runs in: reserving it, reusing it and giving up its pages.
//!
//! ```text
//!  low                                                                        high
//!  | reserve |  <- native frames | Thread | interpreter frames ->                |
//!                      '---- one page while it is shallow ----'
//! ```

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::runtime::vm;
use crate::thread::{NATIVE_RESERVE, Reservation, SMALLEST_STACK, StackBounds, Thread, native_room};

pub(super) const PAGE: usize = 4096;
/// Stacks give up their pages this many at a time, since neighbours can share one system call.
pub(super) const BATCH: usize = 256;
/// How much of the first page is for native frames.
const NATIVE_SHARE: usize = 2816;
/// A larger `-Xss` does not apply, so that millions of stacks fit in the address space.
const LARGEST_STACK: usize = 16 << 20;
/// How many stacks are reserved at once, unless `ulimit` makes address space scarce.
const STACKS_PER_BLOCK: usize = 1024;
/// How many free stacks keep their pages.
const WARM_LIMIT: usize = 2048;

/// Whether `ulimit` limits address space.
pub(super) static IS_SCARCE: LazyLock<bool> = LazyLock::new(|| molt_host::room().is_some());

/// Where address space is scarce, more stacks are worth more than deeper ones.
static STACK_SIZE: LazyLock<usize> = LazyLock::new(|| {
    let size = vm().options.stack_size.clamp(SMALLEST_STACK, LARGEST_STACK);
    (if *IS_SCARCE { size / 2 } else { size }).next_multiple_of(PAGE)
});

static FREE: Mutex<Free> = Mutex::new(Free { cold: Vec::new(), warm: VecDeque::new() });

thread_local! {
    /// What this OS thread freed last, which is in its processor's cache. Whatever uses it is never inlined, or the
    /// compiler might keep its address across a yield.
    static SPARE: Spare = const { Spare(Cell::new(None)) };
}

struct Spare(Cell<Option<Memory>>);

impl Drop for Spare {
    fn drop(&mut self) {
        FREE.lock().warm.extend(self.0.take());
    }
}

struct Free {
    /// Without pages.
    cold: Vec<Memory>,
    /// With pages; the most recently used last.
    warm: VecDeque<Memory>,
}

/// The distance between stacks: an odd number of pages, which spreads them over the TLB's sets.
fn stride() -> usize {
    (NATIVE_RESERVE + native_room(*STACK_SIZE) + *STACK_SIZE).next_multiple_of(2 * PAGE) + PAGE
}

fn native_bytes() -> usize {
    NATIVE_RESERVE + native_room(*STACK_SIZE) + NATIVE_SHARE
}

/// Sole use of one stack's addresses, which are never unmapped.
pub(super) struct Memory {
    context: usize,
}

impl Memory {
    /// Free memory with a new context in it. `None` if there is no address space.
    #[inline(never)]
    pub fn take() -> Option<Self> {
        let memory = SPARE.try_with(|spare| spare.0.take()).ok().flatten().or_else(Self::take_shared)?;
        let (start, context) = (memory.start(), memory.context());
        let slots = context.wrapping_add(1).cast()..(start + stride()) as *mut u64;
        // SAFETY: nothing else uses free memory.
        unsafe { context.write(Thread::new(StackBounds { native_limit: start + NATIVE_RESERVE, slots })) };
        Some(memory)
    }

    fn take_shared() -> Option<Self> {
        let mut free = FREE.lock();
        if free.warm.is_empty() && free.cold.is_empty() {
            let share_of = |room: usize| (room / 64 / stride()).clamp(1, STACKS_PER_BLOCK);
            let count = molt_host::room().map_or(STACKS_PER_BLOCK, share_of);
            let first = Reservation::new(count * stride()).ok()?.keep_for_ever() + native_bytes();
            free.cold.extend((0..count).rev().map(|index| Self { context: first + index * stride() }));
        }
        free.warm.pop_back().or_else(|| free.cold.pop())
    }

    fn start(&self) -> usize {
        self.context - native_bytes()
    }

    #[inline]
    pub fn context(&self) -> *mut Thread {
        self.context as *mut Thread
    }

    /// Drops the context too.
    ///
    /// # Safety
    /// The context must be in place, and nothing may use it or its frames again.
    #[inline(never)]
    pub unsafe fn free(self) {
        // SAFETY: as the caller promises.
        unsafe { self.context().drop_in_place() };
        let mut surplus = Some(self);
        let _unless_exiting = SPARE.try_with(|spare| surplus = spare.0.replace(surplus.take()));
        let Some(surplus) = surplus else { return };
        let mut free = FREE.lock();
        free.warm.push_back(surplus);
        if free.warm.len() > WARM_LIMIT {
            let cooling: Vec<_> = free.warm.drain(..BATCH).collect();
            drop(free);
            // SAFETY: the memory is free.
            unsafe { Self::discard(cooling.iter()) };
            FREE.lock().cold.extend(cooling);
        }
    }

    /// For memory whose context is elsewhere, and whose pages have been discarded.
    pub fn free_cold(self) {
        FREE.lock().cold.push(self);
    }

    /// # Safety
    /// What the pages hold must not be needed.
    pub unsafe fn discard<'a>(stacks: impl Iterator<Item = &'a Self>) {
        let mut starts: Vec<_> = stacks.map(Self::start).collect();
        starts.sort_unstable();
        for run in starts.chunk_by(|lower, upper| lower + stride() == *upper) {
            // SAFETY: as the caller promises.
            unsafe { Reservation::discard(run[0]..run[run.len() - 1] + stride()) };
        }
    }
}
