//! What mutators do for a cycle that runs between their steps.
//!
//! The invariant: a thread whose stack has been scanned holds only objects that will be marked. Four
//! barriers keep it.
//!
//! - A store records the reference that it overwrites, which a scanned thread may have just read.
//! - An unscanned thread also records the reference that it stores, since it may drop it from its
//!   stack before the scan. This *double barrier* is why stacks can be scanned in different quanta.
//! - A thread that returns to frames behind its watermark records what they refer to.
//! - A weak load records its result, or answers null if it is too late for that.
//!
//! An unscanned thread allocates unmarked objects, and a scanned one marked. Either way, a store into
//! an object that no other thread can see needs none of them.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use molt_gc_api::fast_path::{Builder, Condition, Program};
use molt_gc_api::{Access, Encoding, HeapSlot, Mutator, Object, RootMode};
use molt_gc_kit::cells::{Cache, Colour};
use molt_gc_kit::{Snapshot, reading};

use crate::collector::Shared;
use crate::marks::Stamp;

const STATE_WORD: u8 = Cache::FIRST_FREE_WORD;
const CURSOR_WORD: u8 = Cache::FIRST_FREE_WORD + 1;
/// Not zero if objects have moved since the thread's roots were last corrected.
const STALE_WORD: u8 = Cache::FIRST_FREE_WORD + 2;
/// The state of a thread that has the double barrier.
const UNSCANNED: usize = Snapshot::RECORDING + 1;
/// The state of a thread whose stores [are remembered](crate::defrag), and not recorded.
const REMEMBERING: usize = UNSCANNED + 1;

/// How far a cycle has come, as mutators see it. It changes only while the world is stopped.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// There is nothing for them to do.
    Idle,
    /// Some threads have yet to be scanned.
    ScanningThreads,
    /// Whatever a thread gets hold of can still be marked.
    Marking,
    /// Discovered soft and weak references with unmarked referents are as good as cleared. Finalizers
    /// may yet revive any object, so other weak paths still record.
    ClearingWeak,
    /// Every unmarked object is dead, though weak paths may still lead to it.
    Condemning,
    /// Marking is over. New objects count as survivors, in case a walk of the heap follows.
    Sweeping,
    /// Some regions are due to be emptied.
    Remembering,
}

pub struct Barrier {
    pub snapshot: Snapshot,
    stage: AtomicU8,
    cycle: AtomicU64,
}

impl Barrier {
    pub fn new() -> Self {
        Self {
            snapshot: Snapshot::new(STATE_WORD, CURSOR_WORD),
            stage: (Stage::Idle as u8).into(),
            cycle: 0.into(),
        }
    }

    #[inline]
    pub fn stage(&self) -> Stage {
        use Stage::*;
        [Idle, ScanningThreads, Marking, ClearingWeak, Condemning, Sweeping, Remembering]
            [usize::from(self.stage.load(Relaxed))]
    }

    /// Whether marks are being made or read, other than by the sweep.
    #[inline]
    pub fn is_tracing(&self) -> bool {
        !matches!(self.stage(), Stage::Idle | Stage::Sweeping | Stage::Remembering)
    }

    pub fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, Relaxed);
    }

    pub fn begin_cycle(&self, cycle: u64) {
        self.cycle.store(cycle, Relaxed);
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::of_cycle(self.cycle.load(Relaxed))
    }

    /// Gives a thread the barrier that a new one would need now.
    pub fn reset(&self, mutator: &Mutator) {
        let state = match self.stage() {
            Stage::Idle | Stage::Sweeping => Snapshot::OFF,
            Stage::Remembering => REMEMBERING,
            Stage::ScanningThreads => UNSCANNED,
            Stage::Marking | Stage::ClearingWeak | Stage::Condemning => Snapshot::RECORDING,
        };
        mutator.set_word(STATE_WORD, state);
    }

    /// The fast path of a store into a new object.
    pub fn initialising_program(encoding: Encoding) -> Program {
        let mut code = Builder::default();
        let (state, remembering) = (code.word(STATE_WORD), code.constant(REMEMBERING as u64));
        let slow = code.branch(Condition::Equal, state, remembering);
        let value = code.write_slot(encoding, false);
        code.finish(value, [slow])
    }

    #[inline]
    pub fn is_recording(mutator: &Mutator) -> bool {
        matches!(mutator.word(STATE_WORD), Snapshot::RECORDING | UNSCANNED)
    }

    #[inline]
    pub fn is_remembering(mutator: &Mutator) -> bool {
        mutator.word(STATE_WORD) == REMEMBERING
    }

    pub fn is_stale(mutator: &Mutator) -> bool {
        mutator.word(STALE_WORD) != 0
    }

    pub fn set_stale(mutator: &Mutator, is_stale: bool) {
        mutator.set_word(STALE_WORD, is_stale.into());
    }

    #[inline]
    pub fn is_unscanned(mutator: &Mutator) -> bool {
        mutator.word(STATE_WORD) == UNSCANNED
    }

    pub fn set_scanned(mutator: &Mutator) {
        mutator.set_word(STATE_WORD, Snapshot::RECORDING);
    }

    #[inline]
    pub fn colour(&self, mutator: &Mutator) -> Colour {
        match self.stage() {
            Stage::Sweeping => Colour::Survivor,
            _ if mutator.word(STATE_WORD) == Snapshot::RECORDING => Colour::Marked,
            _ => Colour::Plain,
        }
    }
}

/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's or is stopped, and objects are null or in the heap.
impl Shared {
    #[inline]
    pub unsafe fn record(&self, mutator: &Mutator, object: Object) {
        // SAFETY: see the block.
        unsafe { self.barrier.snapshot.record(mutator, object, |object| self.heap.marks.is_marked(object)) }
    }

    pub unsafe fn record_elements(&self, mutator: &Mutator, first: HeapSlot, count: usize) {
        // SAFETY: see the block, and the caller passes slots of one array.
        unsafe {
            self.barrier.snapshot.record_range(mutator, (first, count), self.heap.encoding(), |object| {
                self.heap.marks.is_marked(object)
            })
        }
    }

    /// Enters a stage that changes every thread's barrier. The world is stopped.
    pub fn change_stage(&self, stage: Stage) {
        self.barrier.set_stage(stage);
        self.delegate.each_mutator(&mut |mutator| self.barrier.reset(mutator));
    }

    /// Hands every thread's records to the markers. The world is stopped.
    pub fn flush_records(&self) {
        // SAFETY: the world is stopped whenever mutators are enumerated, and records are of the heap.
        self.delegate.each_mutator(&mut |mutator| unsafe {
            self.barrier.snapshot.flush(mutator, |object| self.heap.marks.is_marked(object))
        });
    }

    /// Comes before `new` replaces what `old` reads.
    #[inline]
    pub unsafe fn before_store(&self, mutator: &Mutator, old: impl FnOnce() -> Object, new: Object) {
        // SAFETY: see the block.
        unsafe {
            if Barrier::is_recording(mutator) {
                self.record(mutator, old());
            }
            if Barrier::is_unscanned(mutator) {
                self.record(mutator, new);
            }
        }
    }

    /// What a thread may make of `object`, which it has read from `holder` or else from a root.
    #[inline]
    pub unsafe fn after_load(
        &self,
        mutator: &Mutator,
        holder: Option<Object>,
        object: Object,
        access: Access,
    ) -> Object {
        let stage = self.barrier.stage();
        // SAFETY: see the block.
        unsafe {
            if !self.barrier.is_tracing()
                || !access.intersects(Access::WEAK | Access::PHANTOM)
                || object.is_null()
                || self.heap.marks.is_marked(object)
            {
                return object;
            }
            // The marker has seen this reference and left its referent unmarked, so it was discovered.
            let is_discovered =
                || access.contains(Access::WEAK) && holder.is_some_and(|it| self.barrier.stamp().is_on(it));
            if stage == Stage::Condemning || stage == Stage::ClearingWeak && is_discovered() {
                return Object::NULL;
            }
            if !access.contains(Access::PEEK) {
                self.record(mutator, object);
            }
        }
        object
    }

    /// Records all that the parked stack of `owner` refers to.
    pub unsafe fn record_stack(&self, mutator: &Mutator, owner: Object) {
        // This mode adds each frame's class and code, which is harmless if the cycle does not unload.
        let mode = RootMode::Unloading;
        // SAFETY: see the block.
        unsafe {
            let record = &mut reading(self.heap.encoding(), |root| self.record(mutator, root));
            self.delegate.scan_continuation(owner, mode, record);
            self.barrier.stamp().put_on(owner);
        }
    }
}
