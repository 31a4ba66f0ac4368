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

/// The state of the latest marking.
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
        Self {
            snapshot: Snapshot::new(SNAPSHOT_STATE_WORD, SNAPSHOT_CURSOR_WORD),
            stage: (Stage::Idle as u8).into(),
            marked_bytes: 0.into(),
            waiting: Mutex::new(()),
            decided: Condvar::new(),
        }
    }
}

impl Liveness {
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

impl<R: Record> Core<R> {
    /// Has the marking in progress keep `object`, which is null or at its current address.
    #[inline]
    pub(super) unsafe fn keep_alive(&self, mutator: &Mutator, object: Object) {
        // SAFETY: the caller passes its own mutator, and a snapshot holds only objects.
        unsafe { self.liveness.snapshot.record(mutator, object, |object| self.arena.is_live(object)) }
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
            // The stage is read first: the slot may be cleared, and the stage end, just after the slot is read.
            let (stage, object) = (self.liveness.stage(), read());
            if stage == Stage::Idle || object.is_null() {
                return Some(object);
            }
            if stage == Stage::Marking {
                if !access.contains(Access::PEEK) {
                    // SAFETY: the caller passes its own mutator.
                    unsafe { self.keep_alive(mutator, object) };
                }
                return Some(object);
            }
            // SAFETY: no region is freed until every thread has passed a handshake.
            let is_live = unsafe { self.arena.is_live(object) };
            fence(Acquire);
            match (stage, access.contains(Access::PHANTOM)) {
                // The mark may be a finalizer's, and what the object refers to may not be marked yet.
                _ if self.liveness.stage() != stage => {}
                (Stage::Clearing, true) if !is_live => self.liveness.wait_for_finalizers(),
                (Stage::Resurrecting, true) => self.liveness.wait_for_finalizers(),
                _ => return is_live.then_some(object),
            }
        }
    }
}
