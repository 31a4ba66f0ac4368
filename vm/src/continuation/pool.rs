//! All continuation stacks: reserving and reusing them, and keeping down the memory that they take.
//!
//! A stack in place takes at least a page and its share of a page table. So when many are, each
//! newcomer has a few of the longest idle packed away. Stacks are outside the heap, where abandoned ones
//! put no pressure on the collector; so their growing number is itself a cause for collection.

use std::collections::VecDeque;
use std::ops::Range;

use molt_gc_api::Cause;
use parking_lot::Mutex;

use super::stack::{Held, Mounted, Stack, Ticket, stride};
use crate::engine::StackVisitor;
use crate::heap::{Local, heap};
use crate::model::Global;
use crate::runtime::{Result, collect, throw_out_of_memory, vm};
use crate::thread::{Reservation, StackOwner, Thread};

/// How many stacks are reserved at once, unless `ulimit` makes address space scarce.
const STACKS_PER_BLOCK: usize = 1024;
/// Stacks give up their pages this many at a time, since neighbours can share one system call.
const BATCH: usize = 256;
/// How many stacks a collector looks at in one step.
const SWEEP_BATCH: usize = 64;
/// How many free stacks keep their pages.
const WARM_LIMIT: usize = 2048;
/// Starting a continuation packs others if this many are in place.
const STARTING_LIMIT: usize = 16 << 10;
/// Resuming one does so only beyond this, or a large set that is all in use would never stay in place.
const RESUMING_LIMIT: usize = 128 << 10;
const FIRST_COLLECTION: usize = 32 << 10;

static POOL: Mutex<Pool> = Mutex::new(Pool {
    batches: Vec::new(),
    cold: Vec::new(),
    warm: VecDeque::new(),
    candidates: VecDeque::new(),
    in_use: 0,
    packed: 0,
    next_collection: FIRST_COLLECTION,
});

struct Pool {
    /// Every stack, in the batches that are swept.
    batches: Vec<&'static [Stack]>,
    /// Free, without pages.
    cold: Vec<&'static Stack>,
    /// Free, with pages; the most recently used last.
    warm: VecDeque<&'static Stack>,
    /// The stacks that are in place, oldest first, among tickets that have run out.
    candidates: VecDeque<Ticket>,
    in_use: usize,
    packed: usize,
    next_collection: usize,
}

impl Pool {
    fn take_free(&mut self) -> Option<&'static Stack> {
        if self.warm.is_empty() && self.cold.is_empty() {
            let share_of = |room: usize| (room / 64 / stride()).clamp(1, STACKS_PER_BLOCK);
            let count = molt_host::room().map_or(STACKS_PER_BLOCK, share_of);
            let start = Reservation::new(count * stride()).ok()?.keep_for_ever();
            let block = (0..count).map(|index| Stack::new(start + index * stride()));
            let block = &*block.collect::<Vec<_>>().leak();
            self.batches.extend(block.chunks(SWEEP_BATCH));
            self.cold.extend(block.iter().rev());
        }
        self.in_use += 1;
        self.warm.pop_back().or_else(|| self.cold.pop())
    }

    /// Notes a stack that is now in place, and picks others to pack if there are more than `limit`.
    fn add_candidate(&mut self, ticket: Ticket, limit: usize) -> Vec<Ticket> {
        let in_place = self.in_use - self.packed;
        if self.candidates.len() > 2 * in_place + BATCH {
            self.candidates.retain(|ticket| ticket.is_current());
        }
        let due = if in_place > limit { BATCH.min(self.candidates.len()) } else { 0 };
        self.candidates.push_back(ticket);
        self.candidates.drain(..due).collect()
    }
}

/// A stack for a new continuation. May collect, but not once it has the stack.
pub(super) fn acquire(t: &mut Thread, owner: Local, kind: StackOwner) -> Result<Mounted> {
    let mut pool = POOL.lock();
    if pool.in_use >= pool.next_collection {
        pool.next_collection = usize::MAX;
        drop(pool);
        collect(t, Cause::StackGrowth);
        pool = POOL.lock();
        pool.next_collection = FIRST_COLLECTION.max(4 * pool.in_use);
    }
    let mut free = pool.take_free();
    drop(pool);
    if free.is_none() {
        collect(t, Cause::LastResort);
        free = POOL.lock().take_free();
    }
    if free.is_none() && kind.is_virtual_thread {
        // The scheduler would swallow an error, and whoever joins the thread would wait for ever.
        let count = POOL.lock().in_use;
        vm().fatal(format_args!(
            "no address space for another virtual thread's stack, with {count} in use: \
             lower -Xss or -Xmx, or raise ulimit -v and -d"
        ));
    }
    let free = free.ok_or_else(|| throw_out_of_memory(t, "no address space for a continuation's stack"))?;
    let stack = free.occupy(heap().globals.weak.insert(owner.get(t)), kind);
    let due = POOL.lock().add_candidate(stack.ticket(), STARTING_LIMIT);
    pack(due);
    Ok(stack)
}

#[inline]
pub(super) fn resume(ticket: Ticket) -> Mounted {
    let mut stack = ticket.mount();
    stack.contents().recently_run = true;
    if stack.unpack() {
        pack(note_unpacked(ticket, RESUMING_LIMIT));
    }
    stack
}

/// Puts a claimed stack in place. It packs no others, since waiting for a second claim could deadlock.
pub(super) fn unpack(stack: &mut Held) {
    if stack.unpack() {
        note_unpacked(stack.ticket(), usize::MAX);
    }
}

fn note_unpacked(ticket: Ticket, limit: usize) -> Vec<Ticket> {
    let mut pool = POOL.lock();
    pool.packed -= 1;
    pool.add_candidate(ticket, limit)
}

/// Packs the candidates that have been idle, and gives the others another turn. No other thread has
/// their tickets, so no two threads wait for each other's claims.
fn pack(candidates: Vec<Ticket>) {
    if candidates.is_empty() {
        return;
    }
    let (mut idle, mut busy) = (Vec::with_capacity(BATCH), Vec::new());
    for ticket in candidates {
        let mut claim = ticket.claim();
        match claim.take_if(|stack| !std::mem::take(&mut stack.contents().recently_run)) {
            Some(stack) => idle.push(stack),
            None => busy.extend(Some(ticket).filter(|ticket| ticket.is_current())),
        }
    }
    idle.iter_mut().for_each(|stack| stack.pack());
    discard_pages(idle.iter().map(|held| held.stack));
    let mut pool = POOL.lock();
    pool.packed += idle.len();
    pool.candidates.extend(busy);
}

fn discard_pages(stacks: impl Iterator<Item = &'static Stack>) {
    let mut ranges: Vec<Range<usize>> = stacks.map(Stack::memory).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    for run in ranges.chunk_by(|lower, upper| lower.end == upper.start) {
        // SAFETY: the callers hold these stacks, which are free or packed.
        unsafe { Reservation::discard(run[0].start..run[run.len() - 1].end) };
    }
}

/// Takes back the stack of a continuation that has finished.
pub(super) fn release(stack: Mounted) {
    add_free(stack.vacate(), false);
}

fn add_free(stack: &'static Stack, was_packed: bool) {
    let mut pool = POOL.lock();
    pool.in_use -= 1;
    if was_packed {
        pool.packed -= 1;
        return pool.cold.push(stack);
    }
    pool.warm.push_back(stack);
    if pool.warm.len() > WARM_LIMIT {
        let cooling: Vec<_> = pool.warm.drain(..BATCH).collect();
        drop(pool);
        discard_pages(cooling.iter().copied());
        POOL.lock().cold.extend(cooling);
    }
}

/// How many batches of stacks there are, for [`release_abandoned`].
pub fn batches() -> usize {
    POOL.lock().batches.len()
}

fn parked_in(batch: usize) -> impl Iterator<Item = super::stack::Claim> {
    let stacks = POOL.lock().batches[batch];
    stacks.iter().filter(|stack| stack.is_in_use()).filter_map(|stack| stack.ticket().claim())
}

/// Frees the stacks in one batch whose owners have died. This comes after weak handles are cleared, and
/// before the classes and code that those stacks ran are freed.
pub fn release_abandoned(batch: usize) {
    for mut stack in parked_in(batch) {
        if stack.contents().owner.is_some_and(|owner| owner.is_cleared()) {
            let was_packed = stack.contents().packed.is_some();
            add_free(stack.vacate(), was_packed);
        }
    }
}

/// What can be seen of a parked stack.
pub(crate) enum Parked<'a> {
    InPlace(&'a Thread),
    /// Only its roots.
    Packed(&'a mut dyn FnMut(&mut dyn StackVisitor)),
}

/// Visits each parked stack with the handle of its owner. The first `in_place` are unpacked for that.
pub(crate) fn each_parked(in_place: usize, mut visit: impl FnMut(Global, Parked<'_>)) {
    for (count, mut stack) in (0..batches()).flat_map(parked_in).enumerate() {
        let Some(owner) = stack.contents().owner.filter(|owner| !owner.is_cleared()) else { continue };
        if count < in_place {
            unpack(&mut stack);
            visit(owner, Parked::InPlace(stack.context()));
        } else {
            visit(owner, Parked::Packed(&mut |visitor| stack.visit_roots(visitor)));
        }
    }
}
