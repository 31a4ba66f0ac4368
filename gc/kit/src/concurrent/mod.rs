//! The frame of a collector that marks and moves objects while threads run.
//!
//! Such a collector implements [`Mover`]: its barriers, its allocator, and how it moves objects. The frame
//! supplies the rest of [`Collector`](molt_gc_api::Collector): a thread that runs cycles, the trigger,
//! allocation stalls, snapshot marking, reference processing, unloading, and the repair of roots.
//!
//! A pause only changes a few words, which is a *flip*. No root is visited in it. Each thread repairs its
//! own roots before it runs again, unless the collector's handshake reaches it first; a continuation is
//! repaired as it mounts, and compiled code as it is entered. So threads only ever hold an object's
//! current address.
//!
//! A collector that also implements [`Generational`] gets minor and major cycles.

mod arena;
mod collector;
mod director;
mod generations;
mod lane;
mod liveness;
mod marking;
mod marks;
mod repair;
mod run;
mod stacks;
mod trigger;

use std::sync::Arc;

use molt_gc_api::fast_path::Program;
use molt_gc_api::{
    Allocation, Capabilities, ClassTable, Delegate, Encoding, FastPaths, HeapConfig, HeapDescription,
    HeapSlot, HotSpotNames, Moves, Mutator, Object, OptionKind, OptionSpec, Options,
};
use parking_lot::Mutex;

pub use arena::{Arena, Dated, Purpose, Record};
pub use collector::Concurrent;
pub use director::{Director, Pressure};
pub use generations::{Generational, Scope};
pub use lane::Lane;
pub use liveness::Liveness;
pub use marks::Healer;
pub use repair::Repairs;
pub use run::Run;
pub use stacks::HEADER_BIT;

use crate::{Gang, HeapLimits, OverheadLimit, buffer};
use director::Request;
use trigger::Trigger;

/// The flip up to which the thread's roots are repaired.
const REPAIRED_WORD: u8 = buffer::FIRST_FREE_WORD;
const COPY_TOP_WORD: u8 = REPAIRED_WORD + 1;
const COPY_LIMIT_WORD: u8 = REPAIRED_WORD + 2;
const SNAPSHOT_CURSOR_WORD: u8 = REPAIRED_WORD + 3;
/// The state word of the [snapshot](Liveness::snapshot), which [`Mover::set_barriers`] sets.
pub const SNAPSHOT_STATE_WORD: u8 = REPAIRED_WORD + 4;
/// The first thread word that the frame leaves to the collector.
pub const FIRST_FREE_WORD: u8 = REPAIRED_WORD + 5;
/// A heap with generations takes the last word too.
const YOUNG_CURSOR_WORD: u8 = Mutator::WORDS as u8 - 1;

/// What a collector lets its user choose about the frame.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many workers run beside threads that are not waiting; zero for a quarter of a pause's.
    pub workers: usize,
    /// How many times faster than of late a cycle expects allocation to be.
    pub spike_tolerance: f64,
    /// For how many milliseconds a region must be spare before the kernel gets it back.
    pub uncommit_delay: u64,
    /// Starts each cycle as soon as the last has ended.
    pub is_continuous: bool,
}

impl Settings {
    /// The option for [`workers`](Self::workers), which a collector lists among its own.
    pub const WORKERS: OptionSpec = OptionSpec {
        name: "concurrent-workers",
        kind: OptionKind::Integer(0, 1024),
        default: "0",
        help: "workers that run beside Java while no allocation waits; 0 is a quarter of all workers",
        spellings: &["-XX:ConcGCThreads"],
    };
}

/// The frame's state.
pub struct Core<R> {
    /// The VM.
    pub delegate: Arc<dyn Delegate>,
    /// The layouts of the objects.
    pub classes: ClassTable,
    /// The regions and their marks.
    pub arena: Arena<R>,
    /// What threads must know about the marking of the old generation, or of the only one.
    pub liveness: Liveness,
    /// The same for the young generation.
    pub young: Liveness,
    /// What is yet to be done to roots.
    pub repairs: Repairs,
    /// Requests for cycles, and the threads that wait for them.
    pub director: Director,
    /// The workers.
    pub gang: Gang,
    /// The user's choices.
    pub settings: Settings,
    trigger: Trigger,
    verifies: bool,
    /// Held by the collector's thread unless it is waiting, so that a description sees the heap at rest.
    busy: Mutex<()>,
}

impl<R: Record> Core<R> {
    /// A frame around `arena`.
    pub fn new(
        arena: Arena<R>,
        (config, limits): (&HeapConfig, HeapLimits),
        settings: Settings,
        classes: ClassTable,
        delegate: Arc<dyn Delegate>,
    ) -> Self {
        let gang = Gang::for_pauses(config);
        arena.regions.set_poisoning(config.verify);
        Self {
            delegate,
            classes,
            liveness: Liveness::default(),
            young: Liveness::recording_at(YOUNG_CURSOR_WORD),
            repairs: Repairs::default(),
            director: Director::default(),
            trigger: Trigger::new(limits.initial, arena.allocatable(), settings.spike_tolerance),
            settings: Settings {
                workers: if settings.workers == 0 { gang.size() / 4 } else { settings.workers }
                    .clamp(1, gang.size()),
                ..settings
            },
            gang,
            arena,
            verifies: config.verify,
            busy: Mutex::new(()),
        }
    }

    /// Applies [`HeapLimits::SOFT_MAX`], [`HeapLimits::PRE_TOUCH`] and the options of [`OverheadLimit`].
    #[must_use]
    pub fn heeding(mut self, limits: HeapLimits, options: &Options) -> Self {
        self.trigger.aim_below(limits.soft_max(options));
        self.arena.regions.pre_touch(limits.to_pre_touch(options));
        *self.director.overhead.get_mut() = OverheadLimit::new(options, limits.max);
        self
    }

    /// For a collector that is [`Generational`].
    #[must_use]
    pub fn with_generations(mut self) -> Self {
        self.trigger.has_generations = true;
        self
    }

    /// Whether there is a young generation.
    #[inline(always)]
    pub fn has_generations(&self) -> bool {
        self.trigger.has_generations
    }

    fn is_cycle_due(&self) -> bool {
        self.trigger.is_due(self.delegate.now(), self.arena.allocated(), self.arena.used())
    }

    fn name_of(&self, request: Request) -> &'static str {
        match (self.has_generations(), request.is_major) {
            (false, _) => "Concurrent",
            (true, false) => "Minor",
            (true, true) => "Major",
        }
    }
}

/// Why a thread's fast paths are [flushed](Mover::flush).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// A store has come to the collector, perhaps for want of room.
    Store,
    /// The thread is catching up with a flip, or a marking is trying to end.
    Phase,
    /// The thread is leaving.
    Detach,
}

/// What is particular to one collector that moves objects while threads run.
///
/// An access takes the slot's encoding, so that one method serves heap slots and global slots.
///
/// # Safety of the `unsafe` methods
/// As for [`Collector`](molt_gc_api::Collector). A `copier` is any mutator that no other thread is using,
/// attached or not: copies are made in its [buffer](Lane::copy).
#[expect(clippy::missing_safety_doc, reason = "one contract, stated above, covers them all")]
pub trait Mover: Send + Sync + Sized + 'static {
    /// What it keeps for each region.
    type Record: Record;

    /// Its name in thread lists and heap summaries.
    const NAME: &'static str;
    /// What HotSpot would call it. Its one space is [`NAME`](Self::NAME), and its cycles are `Concurrent`.
    const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::NONE;
    /// What it allows the VM to leave out.
    const CAPABILITIES: Capabilities = Capabilities::empty();
    /// Whether a cycle finishes in a pause once allocation has failed. If not, only allocators wait.
    const DEGENERATES: bool;

    /// [`HOTSPOT_NAMES`](Self::HOTSPOT_NAMES), unless they depend on options. With generations, the spaces are
    /// `Young` and `Old`, and the cycles `Minor` and `Major`.
    fn hotspot_names(&self) -> HotSpotNames {
        Self::HOTSPOT_NAMES
    }

    /// The frame.
    fn core(&self) -> &Core<Self::Record>;

    /// How slots are encoded.
    fn encoding(&self) -> Encoding;

    /// The inline barriers.
    fn fast_paths(&self) -> FastPaths;

    /// Serves [`Collector::initialising_path`](molt_gc_api::Collector::initialising_path).
    fn initialising_path(&self) -> Option<Program> {
        None
    }

    /// Sets the thread words that the barriers test, to suit the present phase.
    fn set_barriers(&self, mutator: &Mutator);

    /// There has been a flip, and the world is still stopped. Every [`Lane`] must be retired.
    fn flipped(&self, flips: u64);

    /// Allocates without collecting. This may be a safepoint, before the object exists.
    fn try_allocate(&self, mutator: &Mutator, request: Allocation) -> Option<Object>;

    /// Runs one cycle.
    fn run_cycle(&self, run: &Run<'_, Self>);

    /// The current address of an object whose address dates from before objects last began to move.
    /// It moves the object if that is due.
    unsafe fn forward(&self, copier: &Mutator, object: Object) -> Object;

    /// As [`forward`](Self::forward), for an address that dates from before old objects last began to move.
    unsafe fn forward_old(&self, copier: &Mutator, object: Object) -> Object {
        // SAFETY: the trait's contract, and with one generation all objects are old.
        unsafe { self.forward(copier, object) }
    }

    /// The current address of the object that a slot with these bits refers to.
    unsafe fn resolve(&self, copier: &Mutator, bits: u64, encoding: Encoding) -> Object;

    /// Updates a slot that held `bits`, which resolved to `object`, unless it has changed since.
    unsafe fn heal(&self, slot: HeapSlot, encoding: Encoding, bits: u64, object: Object);

    /// The bits that a store of `object` writes now.
    fn bits_of(&self, object: Object, encoding: Encoding) -> u64;

    /// Copies `count` elements at once if no barrier is needed now, and returns whether it did.
    unsafe fn copy_plainly(&self, from: HeapSlot, to: HeapSlot, count: usize) -> bool;

    /// As [`copy_plainly`](Self::copy_plainly), for a collector that can run its barriers over whole ranges.
    unsafe fn copy_in_bulk(&self, mutator: &Mutator, from: HeapSlot, to: HeapSlot, count: usize) -> bool {
        let _ = mutator;
        // SAFETY: the trait's contract.
        unsafe { self.copy_plainly(from, to, count) }
    }

    /// A slot in the heap has just been written, other than by a fast path or in bulk.
    #[inline(always)]
    unsafe fn remember(&self, slot: HeapSlot) {
        let _ = slot;
    }

    /// Finishes what the thread's fast paths have put off, if the `occasion` calls for that. The thread is the
    /// caller or is stopped.
    #[inline(always)]
    unsafe fn flush(&self, mutator: &Mutator, occasion: Flush) {
        let _ = (mutator, occasion);
    }

    /// The stack of `owner` has just been parked.
    unsafe fn remember_stack(&self, owner: Object) {
        let _ = owner;
    }

    /// Keeps `object` where it is until [`unpin`](Self::unpin).
    unsafe fn pin(&self, object: Object);

    /// Ends a pin.
    unsafe fn unpin(&self, object: Object);

    /// Lends the heap's description. The world is stopped, threads are repaired, and no worker runs.
    fn describe(&self, visit: &mut dyn FnMut(&HeapDescription<'_>));

    /// Serves [`Collector::describe_moves`](molt_gc_api::Collector::describe_moves).
    fn describe_moves(&self, visit: &mut dyn FnMut(&Moves<'_>)) {
        let _ = visit;
    }

    /// Prepares for a description in mid-cycle, under the same conditions.
    fn settle(&self) {}
}
