//! All continuation stacks, and keeping down the memory that they take.
//!
//! A stack in place takes at least a page and its share of a page table. So only the first few stay in place, and more
//! of those that keep running. Any other is [moved](super::moved) as it parks, if that is possible and quick. When many
//! are in place all the same, each newcomer has a few of the longest idle put away: moved, or else [packed](super::packed).
//!
//! Stacks are outside the heap, where abandoned ones put no pressure on the collector; so their growth is
//! itself a cause for collection.

use std::collections::VecDeque;

use molt_gc_api::Cause;
use parking_lot::Mutex;

use super::memory::{BATCH, IS_SCARCE, Memory, PAGE};
use super::moved::Moved;
use super::packed::Packed;
use super::stack::{Claim, Frames, Held, Mounted, Stack, Ticket};
use crate::engine::StackVisitor;
use crate::heap::{Local, heap};
use crate::model::Global;
use crate::runtime::{Result, collect, throw_out_of_memory, vm};
use crate::thread::Thread;

/// With more stacks than this in place, one that parks is moved at once.
const RESIDENT_LIMIT: usize = 1024;
/// The same for one that has come back this many times, and so is likely to again.
const BUSY_LIMIT: usize = 64 << 10;
const BUSY_RETURNS: u8 = 2;
/// The same for any, where address space is scarce.
const SCARCE_LIMIT: usize = 64;
/// Deeper frames than this are moved only once they have proved idle.
const QUICKLY_MOVED: usize = 8 << 10;
/// A continuation's first parking puts others away if this many are in place.
const STARTING_LIMIT: usize = 16 << 10;
/// One that has been put away does so only beyond this, or a large set that is all in use would never stay in place.
const RESUMING_LIMIT: usize = 128 << 10;
const FIRST_COLLECTION: usize = 128 << 20;

static POOL: Mutex<Pool> = Mutex::new(Pool {
    batches: Vec::new(),
    free: Vec::new(),
    candidates: VecDeque::new(),
    in_place: 0,
    packed: 0,
    moved_bytes: 0,
    next_collection: FIRST_COLLECTION,
});

struct Pool {
    /// Every stack. The owners of one batch share a chunk of weak handles.
    batches: Vec<&'static [Stack]>,
    free: Vec<&'static Stack>,
    /// The stacks that have parked in place, oldest first, among tickets that have run out.
    candidates: VecDeque<Ticket>,
    in_place: usize,
    packed: usize,
    moved_bytes: usize,
    /// In [`Pool::bytes`].
    next_collection: usize,
}

impl Pool {
    fn with_memory(&self) -> usize {
        self.in_place + self.packed
    }

    fn bytes(&self) -> usize {
        self.with_memory() * PAGE + self.moved_bytes
    }

    /// Counts frames in, with a sign of one, or out, with minus one.
    fn count(&mut self, frames: &Frames, sign: isize) {
        let (total, amount) = match frames {
            Frames::Gone => return,
            Frames::InPlace(_) => (&mut self.in_place, 1),
            Frames::Packed(..) => (&mut self.packed, 1),
            Frames::Moved(moved) => (&mut self.moved_bytes, moved.bytes()),
        };
        *total = total.strict_add_signed(sign * amount as isize);
    }

    /// Gives back the frames that the stack had.
    fn replace(&mut self, stack: &mut Held, frames: Frames) -> Frames {
        self.count(&stack.contents().frames, -1);
        self.count(&frames, 1);
        std::mem::replace(&mut stack.contents().frames, frames)
    }

    fn take_free(&mut self) -> &'static Stack {
        if self.free.is_empty() {
            let owners = heap().globals.weak.reserve_chunk(self.batches.len() as u32);
            let batch = &*owners.map(Stack::new).collect::<Vec<_>>().leak();
            self.batches.push(batch);
            self.free.extend(batch.iter().rev());
        }
        self.free.pop().expect("a batch has stacks")
    }

    /// Notes a stack that is in place, and picks others to put away if there are more than `limit`.
    fn add_candidate(&mut self, stack: &mut Held, limit: usize) -> Vec<Ticket> {
        if self.candidates.len() > 2 * self.in_place + BATCH {
            self.candidates.retain(|ticket| ticket.is_current());
        }
        let due = if self.in_place > limit { BATCH.min(self.candidates.len()) } else { 0 };
        stack.contents().is_listed = true;
        self.candidates.push_back(stack.ticket());
        self.candidates.drain(..due).collect()
    }
}

/// The scheduler would swallow an error, and whoever joins a virtual thread would wait for ever.
fn exit_for_lack_of_address_space() -> ! {
    let count = POOL.lock().with_memory();
    vm().fatal(format_args!(
        "no address space for another virtual thread's stack, with {count} in use: \
         lower -Xss or -Xmx, or raise ulimit -v and -d"
    ))
}

/// A stack for a new continuation. May collect, but not once it has the stack.
pub(super) fn acquire(t: &mut Thread, owner: Local, is_virtual_thread: bool) -> Result<Mounted> {
    let memory = Memory::take().or_else(|| {
        collect(t, Cause::LastResort);
        Memory::take().or_else(|| is_virtual_thread.then(|| exit_for_lack_of_address_space()))
    });
    let memory =
        memory.ok_or_else(|| throw_out_of_memory(t, "no address space for a continuation's stack"))?;
    let mut pool = POOL.lock();
    if pool.bytes() >= pool.next_collection {
        pool.next_collection = usize::MAX;
        drop(pool);
        collect(t, Cause::StackGrowth);
        pool = POOL.lock();
        pool.next_collection = FIRST_COLLECTION.max(4 * pool.bytes());
    }
    let mut stack = pool.take_free().occupy();
    pool.replace(&mut stack, Frames::InPlace(memory));
    drop(pool);
    heap().globals.weak.fill(stack.stack.owner, owner.get(t));
    Ok(stack)
}

#[inline]
pub(super) fn resume(ticket: Ticket) -> Mounted {
    let mut stack = ticket.mount();
    let contents = stack.contents();
    (contents.recently_run, contents.is_tenured) = (true, false);
    if !matches!(contents.frames, Frames::InPlace(_)) {
        bring_back(&mut stack);
    }
    stack
}

#[inline(never)]
fn bring_back(stack: &mut Held) {
    stack.contents().returns = stack.contents().returns.saturating_add(1);
    let mut pool = POOL.lock();
    let away = pool.replace(stack, Frames::Gone);
    pool.in_place += 1;
    drop(pool);
    // SAFETY: the memory is this stack's alone.
    stack.contents().frames = Frames::InPlace(unsafe {
        match away {
            Frames::Packed(memory, packed) => {
                packed.restore();
                memory
            }
            Frames::Moved(moved) => {
                let memory = Memory::take().unwrap_or_else(|| exit_for_lack_of_address_space());
                moved.restore(memory.context());
                memory
            }
            Frames::Gone | Frames::InPlace(_) => unreachable!("only frames that are away are brought back"),
        }
    });
}

/// Takes back the stack of a continuation that has yielded.
#[inline]
pub(super) fn park(mut stack: Mounted) {
    if stack.contents().is_listed { stack.park() } else { park_newcomer(stack) }
}

#[inline(never)]
fn park_newcomer(mut stack: Mounted) {
    let returns = stack.contents().returns;
    let room = match returns {
        _ if *IS_SCARCE => SCARCE_LIMIT,
        ..BUSY_RETURNS => RESIDENT_LIMIT,
        _ => BUSY_LIMIT,
    };
    if POOL.lock().in_place > room && try_move(&mut stack, QUICKLY_MOVED) {
        return stack.park();
    }
    let limit = if returns == 0 { STARTING_LIMIT } else { RESUMING_LIMIT };
    let due = POOL.lock().add_candidate(&mut stack, limit);
    stack.park();
    put_away(due);
}

/// The stack is in place, and is not running.
fn try_move(stack: &mut Held, most_bytes: usize) -> bool {
    // SAFETY: a held stack is its holder's alone.
    let Some(moved) = (unsafe { Moved::new(stack.context(), most_bytes) }) else { return false };
    let left = POOL.lock().replace(stack, Frames::Moved(moved));
    dispose_of(left);
    true
}

/// Puts away the candidates that have been idle, and gives the others another turn. No other thread has
/// their tickets, so no two threads wait for each other's claims.
fn put_away(candidates: Vec<Ticket>) {
    let (mut packed, mut busy) = (Vec::new(), Vec::new());
    for ticket in candidates {
        let idle = ticket.claim().take_if(|stack| !std::mem::take(&mut stack.contents().recently_run));
        let Some(mut stack) = idle else {
            busy.extend(Some(ticket).filter(|ticket| ticket.is_current()));
            continue;
        };
        stack.contents().is_listed = false;
        if !try_move(&mut stack, usize::MAX) {
            // SAFETY: a claimed stack is not running.
            let frames = Box::new(unsafe { Packed::new(stack.context()) });
            let Frames::InPlace(memory) = POOL.lock().replace(&mut stack, Frames::Gone) else {
                unreachable!()
            };
            packed.push((stack, memory, frames));
        }
    }
    if !(packed.is_empty() && busy.is_empty()) {
        // SAFETY: each one's frames have been copied, and it stays claimed.
        unsafe { Memory::discard(packed.iter().map(|(_, memory, _)| memory)) };
        let mut pool = POOL.lock();
        pool.candidates.extend(busy);
        for (mut stack, memory, frames) in packed {
            pool.replace(&mut stack, Frames::Packed(memory, frames));
        }
    }
}

/// Frees frames that will not run where they are.
fn dispose_of(frames: Frames) {
    match frames {
        Frames::Gone | Frames::Moved(_) => {}
        // SAFETY: the frames owned the memory, and nothing else refers to it.
        Frames::InPlace(memory) => unsafe { memory.free() },
        Frames::Packed(memory, packed) => {
            drop(packed.into_context());
            memory.free_cold();
        }
    }
}

/// Takes back the stack of a continuation that has finished, or can never run again.
pub(super) fn release(mut stack: Held) {
    heap().globals.weak.clear(stack.stack.owner);
    let mut pool = POOL.lock();
    let frames = pool.replace(&mut stack, Frames::Gone);
    pool.free.push(stack.vacate());
    drop(pool);
    dispose_of(frames);
}

fn in_batch(batch: usize) -> impl Iterator<Item = &'static Stack> {
    let stacks = POOL.lock().batches[batch];
    stacks.iter().filter(|stack| stack.is_in_use())
}

/// Frees the stacks in one batch whose owners have died. This comes after their weak handles are cleared, and
/// before the classes and code that those stacks ran are freed.
pub(crate) fn release_abandoned(batch: usize) {
    let is_abandoned = |stack: &Stack| stack.owner.is_cleared();
    let claims =
        in_batch(batch).filter(|stack| is_abandoned(stack)).filter_map(|stack| stack.ticket().claim());
    // A stack may have been starting, and have got its owner since.
    claims.filter(|claim| is_abandoned(claim.stack)).for_each(|claim| release(claim.into_held()));
}

/// Lends `work` a context for walking a claimed stack.
pub(super) fn with_context<R>(stack: &mut Claim, work: impl FnOnce(&Thread) -> R) -> R {
    match &mut stack.contents().frames {
        Frames::Moved(moved) => return work(&moved.context()),
        Frames::Packed(..) => {
            bring_back(stack);
            // It puts away no others, since waiting for a second claim could deadlock.
            POOL.lock().add_candidate(stack, usize::MAX);
        }
        Frames::Gone | Frames::InPlace(_) => {}
    }
    work(stack.context())
}

/// What can be seen of a parked stack.
pub(crate) enum Parked<'a> {
    Frames(&'a Thread),
    Roots(&'a mut dyn FnMut(&mut dyn StackVisitor)),
}

/// Visits each parked stack with the handle of its owner. Only the first `with_frames` show their frames.
pub(crate) fn each_parked(with_frames: usize, mut visit: impl FnMut(Global, Parked<'_>)) {
    let batches = POOL.lock().batches.len();
    let owned = (0..batches).flat_map(in_batch).filter(|stack| !stack.owner.is_cleared());
    for (count, mut stack) in owned.filter_map(|stack| stack.ticket().claim()).enumerate() {
        let owner = stack.stack.owner;
        if count < with_frames {
            with_context(&mut stack, |context| visit(owner, Parked::Frames(context)));
        } else {
            visit(owner, Parked::Roots(&mut |visitor| stack.visit_roots(visitor)));
        }
    }
}
