//! What threads must know about a marking: to record what they overwrite, and which weak slots are dead.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize, fence};

use molt_gc_api::{Access, Mutator, Object};
use parking_lot::{Condvar, Mutex};

use super::{Core, Record, SNAPSHOT_CURSOR_WORD, SNAPSHOT_STATE_WORD};
use crate::Snapshot;

/// The stages of a marking, in order. Only the first two begin in a pause.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Whatever a weak load gives is kept alive.
    Marking,
    /// What is unmarked is dead to soft and weak references, but a finalizer may yet bring it back.
    Clearing,
    /// Those references are cleared, and the objects that finalizers reach are being marked.
    Resurrecting,
    /// What is unmarked is dead, but some slots still refer to it.
    Sweeping,
    /// No slot that a thread can reach refers to a dead object.
    Idle,
}

/// What a marking covers. In a heap of one generation, everything is old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generation {
    Young,
    Old,
}

/// The state of a generation's latest marking.
pub struct Liveness {
    /// The references that threads have overwritten.
    pub snapshot: Snapshot,
    stage: AtomicU8,
    /// How much the marking has found so far.
    pub(super) marked_bytes: AtomicUsize,
    waiting: Mutex<()>,
    decided: Condvar,
}

impl Default for Liveness {
    fn default() -> Self {
        Self::recording_at(SNAPSHOT_CURSOR_WORD)
    }
}

impl Liveness {
    pub(super) fn recording_at(cursor_word: u8) -> Self {
        Self {
            snapshot: Snapshot::new(SNAPSHOT_STATE_WORD, cursor_word),
            stage: (Stage::Idle as u8).into(),
            marked_bytes: 0.into(),
            waiting: Mutex::new(()),
            decided: Condvar::new(),
        }
    }

    /// Whether a store must record what it overwrites.
    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.stage.load(Relaxed) == Stage::Marking as u8
    }

    /// Whether `Reference.get` must call the collector.
    pub fn guards_referents(&self) -> bool {
        self.stage.load(Relaxed) < Stage::Sweeping as u8
    }

    /// How much the latest marking has found live so far.
    pub fn marked_bytes(&self) -> usize {
        self.marked_bytes.load(Relaxed)
    }

    #[inline]
    fn stage(&self) -> Stage {
        use Stage::*;
        [Marking, Clearing, Resurrecting, Sweeping, Idle][usize::from(self.stage.load(Acquire))]
    }

    pub(super) fn begin(&self) {
        self.marked_bytes.store(0, Relaxed);
        self.enter(Stage::Marking);
    }

    pub(super) fn enter(&self, stage: Stage) {
        let _waiting = self.waiting.lock();
        self.stage.store(stage as u8, SeqCst);
        self.decided.notify_all();
    }

    /// The collector reaches no pause, handshake or breakpoint in these stages, so the wait is no safepoint.
    #[cold]
    fn wait_for_finalizers(&self) {
        let is_undecided = |_: &mut ()| matches!(self.stage(), Stage::Clearing | Stage::Resurrecting);
        self.decided.wait_while(&mut self.waiting.lock(), is_undecided);
    }
}

/// # Safety of the `unsafe` methods
/// An object is null or at its current address, and a mutator is the calling thread's.
impl<R: Record> Core<R> {
    /// Whether a store must record what it overwrites, for either generation.
    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.liveness.is_marking() || self.young.is_marking()
    }

    /// Whether `Reference.get` must call the collector, for either generation.
    pub fn guards_referents(&self) -> bool {
        self.liveness.guards_referents() || self.young.guards_referents()
    }

    /// The marking that covers new objects. Every marking's roots are visited during one of these.
    #[inline(always)]
    pub fn newest(&self) -> &Liveness {
        if self.has_generations() { &self.young } else { &self.liveness }
    }

    #[inline(always)]
    pub(super) fn liveness_of(&self, generation: Generation) -> &Liveness {
        if generation == Generation::Young { &self.young } else { &self.liveness }
    }

    #[inline(always)]
    pub(super) unsafe fn generation_of(&self, object: Object) -> Generation {
        // SAFETY: see the block.
        let is_young = self.has_generations() && !object.is_null() && unsafe { self.arena.is_young(object) };
        if is_young { Generation::Young } else { Generation::Old }
    }

    /// Whether the latest marking of `generation` has found `object`, which is not null, live so far.
    #[inline(always)]
    pub(super) unsafe fn is_live(&self, generation: Generation, object: Object) -> bool {
        // SAFETY: see the block.
        unsafe {
            match generation {
                Generation::Young => self.arena.is_live_young(object),
                Generation::Old => self.arena.is_live(object),
            }
        }
    }

    /// Has the marking of the object's generation keep it, if one is in progress.
    ///
    /// # Safety
    /// See the block.
    #[inline]
    pub unsafe fn keep_alive(&self, mutator: &Mutator, object: Object) {
        // SAFETY: see the block, and a snapshot holds only objects.
        unsafe {
            let generation = self.generation_of(object);
            let liveness = self.liveness_of(generation);
            if liveness.is_marking() {
                liveness.snapshot.record(mutator, object, |object| self.is_live(generation, object));
            }
        }
    }

    /// Loads a weak slot, of which `read` gives the object's current address. `None` if the object is dead.
    #[inline]
    pub(super) unsafe fn load_weakly(
        &self,
        mutator: &Mutator,
        access: Access,
        mut read: impl FnMut() -> Object,
    ) -> Option<Object> {
        loop {
            // The stages are read first: the slot may be cleared, and a stage end, just after the slot is read.
            let (stages, object) = ([self.young.stage(), self.liveness.stage()], read());
            if stages == [Stage::Idle; 2] || object.is_null() {
                return Some(object);
            }
            // SAFETY: no region is freed until every thread has passed a handshake.
            let generation = unsafe { self.generation_of(object) };
            let (stage, liveness) = (stages[generation as usize], self.liveness_of(generation));
            if matches!(stage, Stage::Idle | Stage::Marking) {
                if !access.contains(Access::PEEK) {
                    // SAFETY: see the block.
                    unsafe { self.keep_alive(mutator, object) };
                }
                return Some(object);
            }
            // SAFETY: as above.
            let is_live = unsafe { self.is_live(generation, object) };
            fence(Acquire);
            match (stage, access.contains(Access::PHANTOM)) {
                // The mark may be a finalizer's, and what the object refers to may not be marked yet.
                _ if liveness.stage() != stage => {}
                (Stage::Clearing, true) if !is_live => liveness.wait_for_finalizers(),
                (Stage::Resurrecting, true) => liveness.wait_for_finalizers(),
                _ => return is_live.then_some(object),
            }
        }
    }
}

/// Objects on their way to the markers, from a caller that has no buffer for them.
#[derive(Default)]
pub(super) struct Found([Vec<Object>; 2]);

impl Found {
    /// Takes `object`, which is null or at its current address, if a marking may yet need to hear of it.
    #[inline]
    pub unsafe fn add<R: Record>(&mut self, core: &Core<R>, object: Object) {
        // SAFETY: the caller's promise.
        unsafe {
            let generation = core.generation_of(object);
            let is_open = !object.is_null() && core.liveness_of(generation).guards_referents();
            let found = &mut self.0[generation as usize];
            if is_open && found.last() != Some(&object) && !core.is_live(generation, object) {
                found.push(object);
            }
        }
    }

    pub fn publish<R>(&mut self, core: &Core<R>) {
        let [young, old] = std::mem::take(&mut self.0);
        core.young.snapshot.publish(young);
        core.liveness.snapshot.publish(old);
    }
}
