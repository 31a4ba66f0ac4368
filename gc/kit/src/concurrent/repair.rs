//! Bringing the plain addresses in threads, parked stacks and compiled code up to date after a flip.
//!
//! A plain address does not say whether it is stale, so each thread and each parked stack records the
//! flip up to which it is repaired. Constants have no such record. They are all updated before any memory
//! is reused, and until then forwarding an address twice does no harm.
//!
//! A thread repairs only its newest frames at once. The rest wait behind a watermark, and are all repaired
//! before the next flip, so they are always one flip behind.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use molt_gc_api::{
    Access, Budget, Encoding, GlobalSlot, Header, HeapSlot, Mutator, Object, PlainSlot, Progress, RootKind,
    RootMode, RootVisitor,
};
use parking_lot::Mutex;

use super::{Lane, Mover, REPAIRED_WORD, Run};
use crate::{RootWalks, WorkerLog, buffer};

/// A continuation's *stamp* is in its header: the flip of its last repair, modulo this, plus one. Each
/// marking stamps every live one, so none falls far behind.
const STAMPS: u64 = 0xff;
/// The stamp of a stack that is new or mounted, and so is its thread's to repair.
const RUNNING: u64 = 0;
/// The one bit of a header that the frame leaves to the collector.
pub const HEADER_BIT: u64 = (STAMPS + 1) << Header::COLLECTOR_SHIFT;
/// How much of the older frames is repaired before what they hold is handed to marking.
const STRIDE: Budget = Budget(4096);

/// What is yet to be done to roots.
#[derive(Default)]
pub struct Repairs {
    /// The flip at which objects last began to move.
    moved_at: AtomicU64,
    constants_are_stale: AtomicBool,
    /// Whether the latest marking unloads classes.
    pub(super) is_unloading: AtomicBool,
    /// One of these is held while a parked stack is repaired.
    stack_locks: [Mutex<()>; 32],
}

/// Repairs the slots that it is shown.
struct Repairer<'a, M> {
    mover: &'a M,
    copier: &'a Mutator,
    forwards_frames: bool,
    forwards_constants: bool,
    /// The objects that marking has yet to see, if these roots are part of its snapshot.
    unmarked: Option<Vec<Object>>,
}

impl<'a, M: Mover> Repairer<'a, M> {
    /// For roots that were up to date at `flip`.
    fn new(mover: &'a M, copier: &'a Mutator, flip: u64) -> Self {
        let core = mover.core();
        let forwards_frames = flip < core.repairs.moved_at.load(Relaxed);
        let forwards_constants = forwards_frames && core.repairs.constants_are_stale.load(Acquire);
        let is_in_snapshot = flip < core.arena.latest_marks().began.load(Relaxed);
        let unmarked = (is_in_snapshot && core.liveness.guards_referents()).then(Vec::new);
        Self { mover, copier, forwards_frames, forwards_constants, unmarked }
    }

    /// As [`new`](Self::new), unless they still are.
    fn since(mover: &'a M, copier: &'a Mutator, flip: u64) -> Option<Self> {
        Some(Self::new(mover, copier, flip)).filter(|it| it.forwards_frames || it.unmarked.is_some())
    }

    fn behind_watermarks(mover: &'a M, copier: &'a Mutator) -> Self {
        Self::new(mover, copier, mover.core().arena.flips().saturating_sub(1))
    }

    fn run(mut self, scan: impl FnOnce(RootMode, &mut dyn RootVisitor)) {
        let core = self.mover.core();
        // Only this mode reports the constants of the code that frames will return into.
        let unloading =
            self.forwards_constants || self.unmarked.is_some() && core.repairs.is_unloading.load(Relaxed);
        scan(if unloading { RootMode::Unloading } else { RootMode::All }, &mut self);
        core.liveness.snapshot.publish(self.unmarked.unwrap_or_default());
    }

    unsafe fn keep(&mut self, object: Object) {
        // SAFETY: the caller passes null or a current address.
        let is_unmarked = || !object.is_null() && !unsafe { self.mover.core().arena.is_live(object) };
        self.unmarked.iter_mut().filter(|_| is_unmarked()).for_each(|unmarked| unmarked.push(object));
    }

    unsafe fn visit(&mut self, slots: &[PlainSlot], forwards: bool) {
        for &slot in slots {
            // SAFETY: the slot exists, and its address is stale only if it `forwards`.
            unsafe {
                self.keep(if forwards { forward_plain(self.mover, self.copier, slot) } else { slot.read() })
            }
        }
    }
}

impl<M: Mover> RootVisitor for Repairer<'_, M> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { self.visit(slots, self.forwards_frames) }
    }

    unsafe fn visit_constants(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { self.visit(slots, self.forwards_constants) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        for slot in slots {
            // SAFETY: the trait's contract.
            unsafe {
                self.keep(load(
                    self.mover,
                    self.copier,
                    slot.as_heap_slot(),
                    self.mover.encoding().of_globals(),
                ))
            }
        }
    }
}

/// The load barrier: gives the current address, and leaves it in the slot.
#[inline(always)]
pub(super) unsafe fn load<M: Mover>(
    mover: &M,
    copier: &Mutator,
    slot: HeapSlot,
    encoding: Encoding,
) -> Object {
    // SAFETY: the caller passes a slot of this encoding.
    unsafe {
        let bits = slot.bits(encoding);
        let object = mover.resolve(copier, bits, encoding);
        mover.heal(slot, encoding, bits, object);
        object
    }
}

unsafe fn forward_plain<M: Mover>(mover: &M, copier: &Mutator, slot: PlainSlot) -> Object {
    // SAFETY: the caller passes a slot whose address may be forwarded.
    unsafe {
        let old = slot.read();
        let new = if old.is_null() { old } else { mover.forward(copier, old) };
        if new != old {
            HeapSlot::from_address(slot.address()).compare_exchange(Encoding::WIDE, old, new);
        }
        new
    }
}

/// Gives up the buffers of a thread that is the caller or is stopped.
pub(super) unsafe fn retire_buffers(mutator: &Mutator) {
    // SAFETY: the caller's promise.
    unsafe {
        buffer::retire(mutator);
        Lane::retire_copies(mutator);
    }
}

/// Catches up with the flips, for a thread that is the caller or is stopped. [`repair_older_frames`] must follow.
pub(super) unsafe fn repair_thread<M: Mover>(mover: &M, mutator: &Mutator) {
    let (core, repaired) = (mover.core(), mutator.word(REPAIRED_WORD) as u64);
    if repaired != core.arena.flips() {
        // SAFETY: the caller's promise.
        unsafe { retire_buffers(mutator) };
        if let Some(repairer) = Repairer::since(mover, mutator, repaired) {
            repairer.run(|mode, visitor| core.delegate.scan_newest_frames(mutator, mode, visitor));
        }
        mutator.set_word(REPAIRED_WORD, core.arena.flips() as usize);
    }
    mover.set_barriers(mutator);
}

/// Repairs the frames that the calling thread is about to return to.
pub(super) fn repair_frames<M: Mover>(
    mover: &M,
    mutator: &Mutator,
    scan: &mut dyn FnMut(&mut dyn RootVisitor),
) {
    Repairer::behind_watermarks(mover, mutator).run(|_, visitor| scan(visitor));
}

/// Repairs all that [`repair_thread`] has left behind watermarks. The threads may be running.
pub(super) fn repair_older_frames<M: Mover>(mover: &M) {
    let (copier, mut progress) = (Mutator::default(), Progress::More);
    while progress == Progress::More {
        Repairer::behind_watermarks(mover, &copier)
            .run(|_, visitor| progress = mover.core().delegate.scan_older_frames(visitor, &mut { STRIDE }));
    }
    // SAFETY: the copier is this function's own.
    unsafe { Lane::retire_copies(&copier) };
}

/// The code entry barrier. Returns whether all constants are alive.
pub(super) unsafe fn repair_code<M: Mover>(mover: &M, mutator: &Mutator, constants: &[PlainSlot]) -> bool {
    let (core, are_stale) = (mover.core(), mover.core().repairs.constants_are_stale.load(Acquire));
    // SAFETY: the slots are the constants of code, and `mutator` is the calling thread's.
    constants.iter().all(|&slot| unsafe {
        let read = || if are_stale { forward_plain(mover, mutator, slot) } else { slot.read() };
        core.load_weakly(mutator, Access::PHANTOM, read).is_some()
    })
}

/// Stamps `owner` as parked and up to date, or else as running.
pub(super) unsafe fn stamp(owner: Object, parked_at: Option<u64>) {
    let stamp = parked_at.map_or(RUNNING, |flip| flip % STAMPS + 1) << Header::COLLECTOR_SHIFT;
    // SAFETY: the caller passes a current address.
    let header = unsafe { owner.header_word() };
    header.update(AcqRel, Acquire, |bits| bits & !(STAMPS << Header::COLLECTOR_SHIFT) | stamp);
}

impl Repairs {
    /// Catches up with the flips, for the stack of a live continuation.
    ///
    /// # Safety
    /// The owner is at its current address, and no other thread is using `copier`.
    pub unsafe fn heal_stack<M: Mover>(mover: &M, copier: &Mutator, owner: Object) {
        let (core, now) = (mover.core(), mover.core().arena.flips());
        let repairer = || {
            // SAFETY: the caller's promise.
            let stamp = unsafe { owner.header_word() }.load(Acquire) >> Header::COLLECTOR_SHIFT & STAMPS;
            let age = (now % STAMPS + 1 + STAMPS - stamp) % STAMPS;
            Repairer::since(mover, copier, if stamp == RUNNING { now } else { now - age })
        };
        if repairer().is_none() {
            return;
        }
        let locks = &core.repairs.stack_locks;
        let _alone = locks[(owner.address() >> 6) % locks.len()].lock();
        if let Some(repairer) = repairer() {
            // SAFETY: the caller's promise.
            unsafe {
                repairer.run(|mode, visitor| core.delegate.scan_continuation(owner, mode, visitor));
                stamp(owner, Some(now));
            }
        }
    }

    /// Updates every global slot. None may refer to an object that is known to be dead.
    pub fn heal_globals<M: Mover>(mover: &M, copier: &Mutator) {
        let kinds = [RootKind::VmHandles, RootKind::JniHandles, RootKind::Classes, RootKind::WeakTables];
        Self::walk(mover, copier, &kinds);
    }

    /// Updates the constants of all code, if they are stale.
    pub fn heal_constants<M: Mover>(mover: &M, copier: &Mutator) {
        let are_stale = &mover.core().repairs.constants_are_stale;
        if are_stale.load(Acquire) {
            Self::walk(mover, copier, &[RootKind::Code]);
            are_stale.store(false, SeqCst);
        }
    }

    fn walk<M: Mover>(mover: &M, copier: &Mutator, kinds: &[RootKind]) {
        let mut repairer =
            Repairer { mover, copier, forwards_frames: false, forwards_constants: true, unmarked: None };
        RootWalks::new(&*mover.core().delegate, kinds, RootMode::All)
            .visit(&mut repairer, &mut WorkerLog::default());
    }
}

impl<M: Mover> Run<'_, M> {
    /// Flips, and from then on has roots [forwarded](Mover::forward). The world is stopped.
    pub fn begin_moving(&self) {
        let repairs = &self.core().repairs;
        repairs.moved_at.store(self.flip(), Relaxed);
        repairs.constants_are_stale.store(true, Relaxed);
        self.core().delegate.arm_code_barriers();
    }

    /// Forwards the roots of all threads and the constants of all code. No memory that objects are leaving
    /// may be overwritten until this returns.
    pub fn move_roots(&self) {
        let copier = Mutator::default();
        self.cycle.phase(RootKind::Code.name(), || Repairs::heal_constants(self.mover, &copier));
        // SAFETY: the copier is this function's own.
        unsafe { Lane::retire_copies(&copier) };
        self.cycle.phase(RootKind::Threads.name(), || self.repair_threads());
    }
}
