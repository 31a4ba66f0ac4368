//! The vocabulary of a collection: root kinds, the steps that follow marking, and the callbacks
//! through which the delegate reaches the collector.

use crate::{Cause, GlobalSlot, HeapSlot, Object, PlainSlot};

/// How much work a resumable call may do. A unit is roughly one slot or table entry.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(pub u64);

impl Budget {
    /// Enough for any call to finish.
    pub const UNLIMITED: Self = Self(u64::MAX);

    /// Charges for work done.
    #[inline]
    pub fn spend(&mut self, units: usize) {
        self.0 = self.0.saturating_sub(units as u64);
    }

    /// Whether it is time to return.
    #[inline]
    pub fn is_spent(self) -> bool {
        self.0 == 0
    }
}

/// The answer of a resumable call.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Progress {
    /// Nothing is left to claim. The work is complete once every worker has returned.
    Done,
    /// The budget ran out: call again.
    More,
}

/// A family of roots.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootKind {
    /// Frames, local handles and lock stacks of all threads, with their mounted continuations.
    /// Walked only while the world is stopped.
    Threads,
    /// The VM's own strong handles, the list of pending references among them.
    VmHandles,
    /// JNI global references.
    JniHandles,
    /// The VM's handles to mirrors and loaders.
    Classes,
    /// The constants of compiled code.
    Code,
    /// All that [`Step::WeakTables`] sweeps. Never marked from; walked to update addresses.
    WeakTables,
}

impl RootKind {
    /// The kinds that marking starts from.
    pub const STRONG: [Self; 5] =
        [Self::Threads, Self::VmHandles, Self::JniHandles, Self::Classes, Self::Code];
    /// The kinds to walk when objects have moved after marking.
    pub const ALL: [Self; 6] =
        [Self::Threads, Self::VmHandles, Self::JniHandles, Self::Classes, Self::Code, Self::WeakTables];

    /// The name used in logs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Threads => "Thread Roots",
            Self::VmHandles => "VM Handle Roots",
            Self::JniHandles => "JNI Handle Roots",
            Self::Classes => "Class Roots",
            Self::Code => "Code Roots",
            Self::WeakTables => "Weak Table Roots",
        }
    }
}

/// Which slots count as roots.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootMode {
    /// Every slot, exactly once. All classes and code stay alive.
    All,
    /// As `All`, but the VM may skip a slot that has not changed since the visitor called its object
    /// [tenured](RootVisitor::is_tenured).
    Young,
    /// Classes that can unload, and the constants of compiled code, are left out. Instead each frame
    /// reports its class's keeper and its code's constants, so those slots may come many times.
    Unloading,
}

/// Receives roots in batches. A slot may hold null, and is valid only during the call.
pub trait RootVisitor {
    /// Visits slots of frames, local handles or lock stacks.
    ///
    /// # Safety
    /// Each slot exists, and holds null or an object.
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]);

    /// Visits constants of compiled code. Unlike a frame's slots, running threads may share them.
    ///
    /// # Safety
    /// As for [`visit_plain`](Self::visit_plain).
    unsafe fn visit_constants(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the caller's promise.
        unsafe { self.visit_plain(slots) }
    }

    /// Visits global slots.
    ///
    /// # Safety
    /// As for [`visit_plain`](Self::visit_plain).
    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]);

    /// Whether `object`, at its updated address, will never again be moved or freed by a trace in
    /// [`RootMode::Young`].
    fn is_tenured(&self, object: Object) -> bool {
        let _ = object;
        false
    }
}

/// What has become of the object in a weak slot.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The slot is null.
    Empty,
    /// The object is live, and the slot now holds its current address.
    Live,
    /// The object has not been reached. The slot is unchanged; the VM clears it by writing zero.
    Dead,
}

/// One worker's view of a trace whose marking is complete. Visiting a slot keeps its object alive.
///
/// # Safety of the `unsafe` methods
/// Each slot exists. A holder is a live object at its current address, with the slot inside it.
#[expect(clippy::missing_safety_doc, reason = "one contract, stated above, covers them all")]
pub trait Tracer: RootVisitor {
    /// The current address of the non-null `object` if it is live, else null.
    unsafe fn survivor(&mut self, object: Object) -> Object;

    /// Tests a weak global slot, and updates it if its object is live.
    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate;

    /// Tests a referent, and updates it if its object is live.
    unsafe fn refresh_field(&mut self, holder: Object, slot: HeapSlot) -> Fate;

    /// Keeps a referent alive. The collector traces onward from it before the next step.
    unsafe fn keep_field(&mut self, holder: Object, slot: HeapSlot);

    /// Stores a live object or null in a field, as when chaining the pending list.
    unsafe fn store_field(&mut self, holder: Object, slot: HeapSlot, value: Object);

    /// Stores a live object or null in a strong global slot, and returns what it held.
    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object;
}

/// What a trace covers.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TraceSpec {
    /// The cycle under which the delegate logs what it clears and unloads.
    pub cycle: u64,
    /// Why the cycle runs. [`Cause::LastResort`] clears every soft reference.
    pub cause: Cause,
    /// The mode in which the trace walks roots. Only [`RootMode::Unloading`] unloads classes.
    pub mode: RootMode,
    /// How many workers take part; they are numbered from zero.
    pub workers: u32,
    /// How much of the maximum heap was free after the last collection. Soft references may stay
    /// unused for longer when there is more.
    pub free_bytes: usize,
}

/// The delegate's handle to one determination of liveness. Two can be open at once, as when a young
/// collection interrupts concurrent marking.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trace(pub u64);

/// The delegate's handle to one pass over one kind of roots.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootWalk(pub u64);

/// The work that follows marking, in the order in which it must run.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Clears discovered soft references whose referents are dead.
    SoftReferences,
    /// Clears discovered weak references whose referents are dead.
    WeakReferences,
    /// Resurrects dead objects that have finalizers. The only step that keeps anything alive.
    FinalReferences,
    /// Clears discovered phantom references whose referents are still dead.
    PhantomReferences,
    /// Adds the references that the steps above retired to the pending list, and wakes its reader.
    EnqueueReferences,
    /// Sweeps weak handles, interned strings, monitors and object lists, and releases the stacks of
    /// dead continuations.
    WeakTables,
    /// Condemns dead loaders, hidden classes and code, and hides them from every lookup. It does
    /// nothing unless the trace is in [`RootMode::Unloading`].
    UnlinkClasses,
    /// Frees all that has been unlinked so far. A collector runs it once no heap walk can meet a dead
    /// object and every thread has been stopped since the unlinking. It does not use the tracer,
    /// and does nothing in [`RootMode::Young`].
    FreeClasses,
}

impl Step {
    /// The steps that run between marking and any compaction or sweeping.
    pub const AFTER_MARKING: [Self; 7] = [
        Self::SoftReferences,
        Self::WeakReferences,
        Self::FinalReferences,
        Self::PhantomReferences,
        Self::EnqueueReferences,
        Self::WeakTables,
        Self::UnlinkClasses,
    ];

    /// The name used in logs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::SoftReferences => "Soft References",
            Self::WeakReferences => "Weak References",
            Self::FinalReferences => "Final References",
            Self::PhantomReferences => "Phantom References",
            Self::EnqueueReferences => "Enqueue References",
            Self::WeakTables => "Weak Tables",
            Self::UnlinkClasses => "Unlink Classes",
            Self::FreeClasses => "Free Classes",
        }
    }
}
