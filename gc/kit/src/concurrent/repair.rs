//! Bringing the plain addresses in threads, parked stacks and compiled code up to date after a flip.
//!
//! A plain address does not say whether it is stale, so each thread and each parked stack records the
//! flip up to which it is repaired. Constants have no such record. They are all updated before any memory
//! is reused, and until then forwarding an address twice does no harm.
//!
//! A thread repairs only its newest frames at once. The rest wait behind a watermark, and are all repaired
//! before the next flip, so they are always one flip behind.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use molt_gc_api::{
    Access, Budget, Encoding, GlobalSlot, HeapSlot, Mutator, Object, PlainSlot, Progress, RootKind, RootMode,
    RootVisitor,
};
use parking_lot::Mutex;

use super::liveness::{Found, Generation};
use super::{Core, Flush, Lane, Liveness, Mover, REPAIRED_WORD, Run};
use crate::{RootWalks, WorkerLog, buffer};

/// How much of the older frames is repaired before what they hold is handed to marking.
const STRIDE: Budget = Budget(4096);

/// What is yet to be done to roots.
#[derive(Default)]
pub struct Repairs {
    /// The flip at which objects last began to move.
    moved_at: AtomicU64,
    /// The [old flips](Self::old_flips) at which old objects last began to be marked, and to move.
    old_marked_at: AtomicU64,
    pub(super) old_moved_at: AtomicU64,
    constants_are_stale: AtomicBool,
    /// Whether the latest old marking unloads classes.
    is_unloading: AtomicBool,
    /// One of these is held while a parked stack is repaired.
    pub(super) stack_locks: [Mutex<()>; 32],
}

/// The addresses that a root may have missed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lag {
    None,
    LastMove,
    LastOldMove,
}

/// Repairs the slots that it is shown.
pub(super) struct Repairer<'a, M> {
    mover: &'a M,
    copier: &'a Mutator,
    frames: Lag,
    constants: Lag,
    /// The objects that marking has yet to see, if these roots are part of its snapshot.
    unmarked: Option<Found>,
    has_met_young: bool,
}

impl<'a, M: Mover> Repairer<'a, M> {
    /// For roots that were up to date at `flip`.
    pub fn new(mover: &'a M, copier: &'a Mutator, flip: u64) -> Self {
        let core = mover.core();
        let has_moved = flip < core.repairs.moved_at.load(Relaxed);
        let is_in = |liveness: &Liveness, began: &AtomicU64| {
            flip < began.load(Relaxed) && liveness.guards_referents()
        };
        let is_in_snapshot = is_in(&core.liveness, &core.arena.latest_marks().began)
            || is_in(&core.young, &core.arena.young_began);
        Self {
            mover,
            copier,
            frames: if has_moved { Lag::LastMove } else { Lag::None },
            constants: if has_moved { core.repairs.lag_of_constants() } else { Lag::None },
            unmarked: is_in_snapshot.then(Found::default),
            has_met_young: false,
        }
    }

    /// For frames that hold only old objects, and were up to date at `old_flip`.
    pub fn tenured(mover: &'a M, copier: &'a Mutator, old_flip: u64, marks: bool) -> Self {
        let Core { repairs, liveness, .. } = mover.core();
        let is_in_snapshot = old_flip < repairs.old_marked_at.load(Relaxed) && liveness.guards_referents();
        Self {
            mover,
            copier,
            frames: if old_flip < repairs.old_moved_at.load(Relaxed) { Lag::LastOldMove } else { Lag::None },
            constants: repairs.lag_of_constants(),
            unmarked: (marks && is_in_snapshot).then(Found::default),
            has_met_young: false,
        }
    }

    fn behind_watermarks(mover: &'a M, copier: &'a Mutator) -> Self {
        Self::new(mover, copier, mover.core().arena.flips().saturating_sub(1))
    }

    pub fn has_work(&self) -> bool {
        self.frames != Lag::None || self.constants != Lag::None || self.unmarked.is_some()
    }

    /// Returns whether a frame holds a young object.
    pub fn run(mut self, scan: impl FnOnce(RootMode, &mut dyn RootVisitor)) -> bool {
        let core = self.mover.core();
        let is_unloading = core.liveness.guards_referents() && core.repairs.is_unloading.load(Relaxed);
        // Only this mode reports the constants of the code that frames will return into.
        let unloading = self.constants != Lag::None || self.unmarked.is_some() && is_unloading;
        scan(if unloading { RootMode::Unloading } else { RootMode::All }, &mut self);
        self.unmarked.iter_mut().for_each(|unmarked| unmarked.publish(core));
        self.has_met_young
    }

    unsafe fn keep(&mut self, object: Object) {
        // SAFETY: the caller passes null or a current address.
        self.unmarked.iter_mut().for_each(|unmarked| unsafe { unmarked.add(self.mover.core(), object) });
    }

    unsafe fn visit(&mut self, slot: PlainSlot, lag: Lag) -> Object {
        // SAFETY: the slot exists, and has missed no more than that.
        unsafe {
            let object = forward_plain(self.mover, self.copier, slot, lag);
            self.keep(object);
            object
        }
    }
}

impl<M: Mover> RootVisitor for Repairer<'_, M> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        for &slot in slots {
            // SAFETY: the trait's contract.
            unsafe {
                let object = self.visit(slot, self.frames);
                self.has_met_young |= self.mover.core().generation_of(object) == Generation::Young;
            }
        }
    }

    unsafe fn visit_constants(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        slots.iter().for_each(|&slot| _ = unsafe { self.visit(slot, self.constants) });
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

unsafe fn forward_plain<M: Mover>(mover: &M, copier: &Mutator, slot: PlainSlot, lag: Lag) -> Object {
    // SAFETY: the caller passes a slot whose address may be forwarded so.
    unsafe {
        let old = slot.read();
        let new = match lag {
            Lag::LastMove if !old.is_null() => mover.forward(copier, old),
            Lag::LastOldMove if !old.is_null() => mover.forward_old(copier, old),
            _ => old,
        };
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
        unsafe {
            retire_buffers(mutator);
            mover.flush(mutator, Flush::Phase);
        }
        let repairer = Repairer::new(mover, mutator, repaired);
        if repairer.has_work() {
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
    let (core, lag) = (mover.core(), mover.core().repairs.lag_of_constants());
    // SAFETY: the slots are the constants of code, and `mutator` is the calling thread's.
    constants.iter().all(|&slot| unsafe {
        core.load_weakly(mutator, Access::PHANTOM, || forward_plain(mover, mutator, slot, lag)).is_some()
    })
}

impl Repairs {
    /// The world is stopped.
    pub(super) fn begin_old_marking(&self, mode: RootMode) {
        self.old_marked_at.store(self.old_flips() + 1, Relaxed);
        self.is_unloading.store(mode == RootMode::Unloading, Relaxed);
    }

    /// How many flips have concerned the old generation.
    pub(super) fn old_flips(&self) -> u64 {
        self.old_marked_at.load(Relaxed).max(self.old_moved_at.load(Relaxed))
    }

    fn lag_of_constants(&self) -> Lag {
        if self.constants_are_stale.load(Acquire) { Lag::LastMove } else { Lag::None }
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
        let mut repairer = Repairer { constants: Lag::LastMove, ..Repairer::new(mover, copier, u64::MAX) };
        RootWalks::new(&*mover.core().delegate, kinds, RootMode::All)
            .visit(&mut repairer, &mut WorkerLog::default());
    }
}

impl<M: Mover> Run<'_, M> {
    /// Flips, and from then on has roots [forwarded](Mover::forward). The world is stopped.
    pub fn begin_moving(&self) {
        let repairs = &self.core().repairs;
        repairs.moved_at.store(self.flip(), Relaxed);
        if !self.is_young.get() {
            repairs.old_moved_at.store(repairs.old_flips() + 1, Relaxed);
        }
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
