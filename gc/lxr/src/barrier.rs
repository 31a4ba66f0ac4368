//! What threads do for the collector.
//!
//! The first write to an old slot after a pause logs the slot, whose new value the next pause increments, and its
//! old value, which is decremented after that. The old values are also the records of a trace's snapshot, and the
//! increments keep the remembered sets. A parked stack is logged as one slot with many values.
//!
//! The `unsafe` methods ask for the calling thread's mutator, and for objects and slots in the heap.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use molt_gc_api::fast_path::{LoadShape, Shapes, StoreShape};
use molt_gc_api::{Access, ConfigError, Encoding, FastPaths, HeapSlot, Mutator, Object, RootMode};
use molt_gc_kit::gaps::FIRST_FREE_WORD;
use molt_gc_kit::{Edge, FieldLog, Snapshot, ThreadLog, buffer, reading};

use crate::collector::Lxr;
use crate::counts::SCANNED;

const SLOTS_WORD: u8 = FIRST_FREE_WORD;
const OLD_VALUES_WORD: u8 = FIRST_FREE_WORD + 1;
/// Not zero while weak loads must call the collector.
const TRACING_WORD: u8 = FIRST_FREE_WORD + 2;
const SNAPSHOT_WORD: u8 = FIRST_FREE_WORD + 3;

/// How far a trace has come. It changes only in a pause or inside the gate.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Idle,
    /// Old objects are being made white, and so are those that are promoted.
    Preparing,
    /// The snapshot is taken. Decrements from before it are being applied, and later ones wait.
    Starting,
    /// Whatever a thread gets hold of can still be marked.
    Marking,
    /// No marks are made. Discovered references with white referents are as good as cleared, but finalizers
    /// may yet revive any object, so other weak paths still record.
    ClearingWeak,
    /// Every white object is dead, though weak paths may still lead to it.
    Condemning,
    /// Nothing leads to a white object.
    Sweeping,
}

impl Stage {
    /// Whether what a thread overwrites or revives must be shown to the markers.
    #[inline(always)]
    pub fn records(self) -> bool {
        (Self::Starting..Self::Condemning).contains(&self)
    }

    /// Whether a weak path may lead to an object that the snapshot does not reach.
    #[inline(always)]
    pub fn guards_weak_loads(self) -> bool {
        (Self::Starting..Self::Sweeping).contains(&self)
    }
}

pub struct Barrier {
    pub slots: FieldLog,
    pub old_values: ThreadLog,
    pub snapshot: Snapshot,
    /// How many logged slots call for a pause.
    pub most_logged: AtomicUsize,
    stage: AtomicU8,
}

impl Barrier {
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self {
            slots: FieldLog::new(heap, SLOTS_WORD)?,
            old_values: ThreadLog::new(OLD_VALUES_WORD),
            snapshot: Snapshot::new(TRACING_WORD, SNAPSHOT_WORD),
            most_logged: usize::MAX.into(),
            stage: (Stage::Idle as u8).into(),
        })
    }

    pub fn fast_paths(&self, encoding: Encoding) -> FastPaths {
        let load_weak = LoadShape::Guarded(self.snapshot.guard());
        let shapes = Shapes { load_weak, ..Shapes::with_plain_loads(buffer::SHAPE, StoreShape::Plain) };
        let [store, compare_exchange] =
            [false, true].map(|exchanges| self.slots.testing_program(encoding, exchanges));
        FastPaths { store, compare_exchange, ..FastPaths::from_shapes(shapes, encoding) }
    }

    #[inline(always)]
    pub fn stage(&self) -> Stage {
        use Stage::*;
        [Idle, Preparing, Starting, Marking, ClearingWeak, Condemning, Sweeping]
            [usize::from(self.stage.load(Acquire))]
    }

    pub fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, Release);
    }

    /// Tells a thread's fast paths of the stage.
    pub fn inform(&self, mutator: &Mutator) {
        mutator.set_word(TRACING_WORD, self.stage().guards_weak_loads().into());
    }

    pub fn is_log_long(&self) -> bool {
        self.slots.log.published() >= self.most_logged.load(Relaxed)
    }
}

impl Lxr {
    /// Comes before each write of a slot.
    #[inline(always)]
    pub unsafe fn log(&self, mutator: &Mutator, slot: HeapSlot) {
        let Barrier { slots, old_values, .. } = &self.barrier;
        // SAFETY: see the module.
        unsafe {
            if slots.is_exempt(slot.address()) {
                return;
            }
            let old = slot.read(self.heap.encoding);
            if slots.note(mutator, Edge::Slot(slot)) && !old.is_null() {
                old_values.push(mutator, old.address());
            }
        }
        self.watch_log();
    }

    /// Comes before a stack runs, and after it has parked. Its references are counted only if it `was_parked`.
    pub unsafe fn log_stack(&self, mutator: &Mutator, owner: Object, was_parked: bool) {
        // SAFETY: see the module.
        unsafe {
            if !self.barrier.slots.note(mutator, Edge::Stack(owner)) {
                return;
            }
            if was_parked {
                let log = |old: Object| {
                    _ = (!old.is_null()).then(|| self.barrier.old_values.push(mutator, old.address()))
                };
                self.delegate.scan_continuation(owner, RootMode::All, &mut reading(self.heap.encoding, log));
            }
            // This mode adds each frame's class and code, which is harmless if the trace does not unload.
            if was_parked && self.barrier.stage().records() {
                let record = &mut reading(self.heap.encoding, |root| self.record(mutator, root));
                self.delegate.scan_continuation(owner, RootMode::Unloading, record);
            }
        }
        self.watch_log();
    }

    /// A barrier cannot pause, and its thread may never allocate, so the collector's thread is told.
    #[inline(always)]
    fn watch_log(&self) {
        if self.barrier.is_log_long() && !self.is_pause_due.load(Relaxed) {
            self.is_pause_due.store(true, Relaxed);
            self.daemon.post(());
        }
    }

    /// Shows null or an object to the markers.
    #[inline]
    pub unsafe fn record(&self, mutator: &Mutator, object: Object) {
        // SAFETY: see the module.
        unsafe { self.barrier.snapshot.record(mutator, object, |object| !self.heap.is_white(object)) }
    }

    /// What a thread may make of the object that `read` gives, from `holder` or else from a root.
    #[inline]
    pub unsafe fn load_as(
        &self,
        mutator: &Mutator,
        (holder, access): (Option<Object>, Access),
        read: impl FnOnce() -> Object,
    ) -> Object {
        // The stage comes first: if the steps are over, the read sees what they cleared.
        let (stage, object) = (self.barrier.stage(), read());
        // SAFETY: see the module.
        unsafe {
            if !(access.intersects(Access::WEAK | Access::PHANTOM)
                && stage.guards_weak_loads()
                && self.heap.is_white(object))
            {
                return object;
            }
            let is_discovered = |it: Object| it.header().0 & SCANNED != 0 && !self.heap.is_white(it);
            let is_cleared = || access.contains(Access::WEAK) && holder.is_some_and(is_discovered);
            if stage == Stage::Condemning || stage == Stage::ClearingWeak && is_cleared() {
                return Object::NULL;
            }
            if !access.contains(Access::PEEK) {
                self.record(mutator, object);
            }
        }
        object
    }

    /// Shows the markers what a strong global slot held, since they walk those slots while threads run.
    pub unsafe fn record_root(&self, old: Object) {
        // SAFETY: see the module.
        if self.barrier.stage().records() && unsafe { self.heap.is_white(old) } {
            self.barrier.snapshot.publish(vec![old]);
        }
    }
}
