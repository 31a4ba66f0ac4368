//! The roots of one mock thread. Threads share the heap and the collector but no object, so each
//! can keep a model of its own.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    Collector, Encoding, GlobalSlot, Mutator, Object, PlainSlot, RootKind, RootMode, RootVisitor,
};
use parking_lot::Mutex;

use crate::writers::Writers;

pub const LOCALS: usize = 20;
/// The locals are frames of this many, newest first.
pub const FRAME_SLOTS: usize = 2;
pub const HANDLES: usize = 8;
pub const UNLOADABLE_CLASSES: usize = 4;
pub const STACKS: usize = 8;
pub const STACK_SLOTS: usize = 3;

/// The high bits of an object's identity hash name its realm.
pub const REALM_SHIFT: u32 = 24;

#[derive(Default)]
pub struct Realm {
    /// The thread's own record, and that of the stack which it has mounted.
    pub mutators: [Mutator; 2],
    pub attached: AtomicBool,
    pub needs_repair: AtomicBool,
    pub locals: [AtomicU64; LOCALS],
    /// How many of them, from the last, lie behind the watermark.
    pub unscanned: Mutex<usize>,
    pub handles: [AtomicU64; HANDLES],
    /// Whether the collector has called all their objects tenured, since one was last written.
    pub handles_are_old: AtomicBool,
    pub weak_handles: [AtomicU64; HANDLES],
    /// Final references whose finalizers have not run.
    pub unfinalized: [AtomicU64; HANDLES],
    pub pending: AtomicU64,
    /// Held while the pending list or a constant changes, since the steps may be running meanwhile.
    pub updates: Mutex<()>,
    /// The mirrors of the classes that can unload.
    pub keepers: [AtomicU64; UNLOADABLE_CLASSES],
    /// The one of those classes whose method is running.
    pub running_class: Mutex<Option<usize>>,
    /// The constants of compiled code: one to a method, which is registered while that is not null.
    pub constants: [AtomicU64; HANDLES],
    /// The methods that must pass their entry barrier.
    pub code_is_armed: [AtomicBool; HANDLES],
    pub stacks: [[AtomicU64; STACK_SLOTS]; STACKS],
    /// Whether the collector has called all their objects tenured, since they were last mounted.
    pub stacks_are_old: [AtomicBool; STACKS],
    /// Weak handles to the owners of the stacks; a stack is free when its handle is null.
    pub stack_owners: [AtomicU64; STACKS],
    /// The identity hashes of their owners. An earlier owner, dead but not yet swept, has no stack.
    pub stack_owner_hashes: [AtomicU32; STACKS],
    pub writers: Writers,
    /// One more than the number of the mounted stack, or zero.
    mounted: AtomicUsize,
}

pub fn plain(cell: &AtomicU64) -> PlainSlot {
    PlainSlot::from_address(cell.as_ptr() as usize)
}

pub fn read(cell: &AtomicU64) -> Object {
    Object::from_address(cell.load(Relaxed) as usize)
}

pub fn write(cell: &AtomicU64, value: Object) {
    cell.store(value.address() as u64, Relaxed);
}

/// Drops the method that has this constant, if there is one. The caller holds [`Realm::updates`].
pub fn condemn(collector: &dyn Collector, constant: &AtomicU64) {
    if !read(constant).is_null() {
        // SAFETY: a method is registered while it has a constant.
        unsafe { collector.unregister_code(&[plain(constant)]) };
        write(constant, Object::NULL);
    }
}

pub fn visit_plain(cells: &[AtomicU64], visitor: &mut dyn RootVisitor) {
    // SAFETY: a realm's cells hold null or objects.
    unsafe { visitor.visit_plain(&cells.iter().map(plain).collect::<Vec<_>>()) }
}

fn visit_global<'a>(cells: impl IntoIterator<Item = &'a AtomicU64>, visitor: &mut dyn RootVisitor) {
    // SAFETY: a realm's cells hold null or objects.
    unsafe { visitor.visit_global(&cells.into_iter().map(GlobalSlot::new).collect::<Vec<_>>()) }
}

impl Realm {
    pub fn mutator(&self) -> &Mutator {
        &self.mutators[usize::from(self.mounted_stack().is_some())]
    }

    /// Mounts a stack or unmounts it, which moves the collector's words to the other record.
    pub fn switch_to(&self, stack: Option<usize>) {
        stack.inspect(|&stack| self.stacks_are_old[stack].store(false, Relaxed));
        let before = self.mutator();
        self.mounted.store(stack.map_or(0, |stack| stack + 1), Relaxed);
        self.mutator().copy_from(before);
        before.copy_from(&Mutator::default());
    }

    /// Makes `owner` the owner of a stack.
    ///
    /// # Safety
    /// It is a continuation that has its identity hash.
    pub unsafe fn give_stack(&self, stack: usize, owner: Object) {
        // SAFETY: the caller's promise; a continuation's payload is the number of its stack.
        unsafe {
            self.stack_owner_hashes[stack].store(owner.header().hash(), Relaxed);
            crate::delegate::payload(owner).store(stack as u64, Relaxed);
        }
    }

    pub fn mounted_stack(&self) -> Option<usize> {
        self.mounted.load(Relaxed).checked_sub(1)
    }

    pub fn weak_tables(&self) -> impl Iterator<Item = &AtomicU64> {
        self.weak_handles.iter().chain(&self.stack_owners)
    }

    /// Visits the thread's roots, but only so many of its locals.
    pub fn visit_thread(&self, locals: usize, mode: RootMode, visitor: &mut dyn RootVisitor) {
        visit_plain(&self.locals[..locals], visitor);
        if let Some(stack) = self.mounted_stack() {
            visit_plain(&self.stacks[stack], visitor);
        }
        if let (RootMode::Unloading, Some(class)) = (mode, *self.running_class.lock()) {
            // Each of two frames reports it.
            visit_global([&self.keepers[class]; 2], visitor);
        }
    }

    /// Visits the next frame behind the watermark, given the lock on [`Realm::unscanned`].
    pub fn visit_older_frame(&self, unscanned: &mut usize, visitor: &mut dyn RootVisitor) {
        visit_plain(&self.locals[LOCALS - *unscanned..][..FRAME_SLOTS.min(*unscanned)], visitor);
        *unscanned = unscanned.saturating_sub(FRAME_SLOTS);
    }

    /// A local, for its own thread to use, once the watermark has passed it.
    pub fn local(&self, local: usize, collector: &dyn Collector) -> &AtomicU64 {
        let unscanned = &mut *self.unscanned.lock();
        while local >= LOCALS - *unscanned {
            let before = *unscanned;
            collector
                .repair_frames(self.mutator(), &mut |visitor| self.visit_older_frame(unscanned, visitor));
            assert!(
                *unscanned < before,
                "the collector set a watermark, and its `repair_frames` visits nothing"
            );
        }
        &self.locals[local]
    }

    pub fn visit(&self, kind: RootKind, mode: RootMode, encoding: Encoding, visitor: &mut dyn RootVisitor) {
        match kind {
            RootKind::Threads => self.visit_thread(LOCALS, mode, visitor),
            RootKind::VmHandles => visit_global(self.unfinalized.iter().chain([&self.pending]), visitor),
            RootKind::JniHandles if mode == RootMode::Young => {
                if !self.handles_are_old.load(Relaxed) {
                    visit_global(&self.handles, visitor);
                    // SAFETY: the cells are global slots.
                    let objects =
                        self.handles.each_ref().map(|it| unsafe { GlobalSlot::new(it).read(encoding) });
                    let are_old = objects.into_iter().all(|it| it.is_null() || visitor.is_tenured(it));
                    self.handles_are_old.store(are_old, Relaxed);
                }
            }
            RootKind::JniHandles => visit_global(&self.handles, visitor),
            RootKind::Classes | RootKind::Code if mode == RootMode::Unloading => {}
            RootKind::Classes => visit_global(&self.keepers, visitor),
            // SAFETY: a realm's cells hold null or objects.
            RootKind::Code => unsafe { visitor.visit_constants(&self.constants.each_ref().map(plain)) },
            RootKind::WeakTables => visit_global(self.weak_tables(), visitor),
        }
    }
}
