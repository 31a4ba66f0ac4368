//! The roots of one mock thread. Threads share the heap and the collector but no object, so each
//! can keep a model of its own.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{GlobalSlot, Mutator, Object, PlainSlot, RootKind, RootMode, RootVisitor};
use parking_lot::Mutex;

pub const LOCALS: usize = 16;
pub const HANDLES: usize = 8;
pub const UNLOADABLE_CLASSES: usize = 4;
pub const STACKS: usize = 8;
pub const STACK_SLOTS: usize = 3;

/// The high bits of an object's identity hash name its realm.
pub const REALM_SHIFT: u32 = 24;

#[derive(Default)]
pub struct Realm {
    pub mutator: Mutator,
    pub attached: AtomicBool,
    pub needs_repair: AtomicBool,
    pub code_is_armed: AtomicBool,
    pub locals: [AtomicU64; LOCALS],
    pub handles: [AtomicU64; HANDLES],
    pub weak_handles: [AtomicU64; HANDLES],
    /// Final references whose finalizers have not run.
    pub unfinalized: [AtomicU64; HANDLES],
    pub pending: AtomicU64,
    /// Held while the pending list or a constant changes, since the steps may be running meanwhile.
    pub updates: Mutex<()>,
    /// The mirrors of the classes that can unload.
    pub keepers: [AtomicU64; UNLOADABLE_CLASSES],
    /// The constants of compiled code.
    pub constants: [AtomicU64; HANDLES],
    pub stacks: [[AtomicU64; STACK_SLOTS]; STACKS],
    /// Weak handles to the owners of the stacks; a stack is free when its handle is null.
    pub stack_owners: [AtomicU64; STACKS],
    /// One more than the number of the mounted stack, or zero.
    pub mounted: AtomicUsize,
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

pub fn visit_plain(cells: &[AtomicU64], visitor: &mut dyn RootVisitor) {
    // SAFETY: a realm's cells hold null or objects.
    unsafe { visitor.visit_plain(&cells.iter().map(plain).collect::<Vec<_>>()) }
}

fn visit_global<'a>(cells: impl IntoIterator<Item = &'a AtomicU64>, visitor: &mut dyn RootVisitor) {
    // SAFETY: a realm's cells hold null or objects.
    unsafe { visitor.visit_global(&cells.into_iter().map(GlobalSlot::new).collect::<Vec<_>>()) }
}

impl Realm {
    pub fn mounted_stack(&self) -> Option<usize> {
        self.mounted.load(Relaxed).checked_sub(1)
    }

    pub fn weak_tables(&self) -> impl Iterator<Item = &AtomicU64> {
        self.weak_handles.iter().chain(&self.stack_owners)
    }

    pub fn visit(&self, kind: RootKind, mode: RootMode, visitor: &mut dyn RootVisitor) {
        match kind {
            RootKind::Threads => {
                visit_plain(&self.locals, visitor);
                if let Some(stack) = self.mounted_stack() {
                    visit_plain(&self.stacks[stack], visitor);
                }
            }
            RootKind::VmHandles => visit_global(self.unfinalized.iter().chain([&self.pending]), visitor),
            RootKind::JniHandles => visit_global(&self.handles, visitor),
            RootKind::Classes | RootKind::Code if mode == RootMode::Unloading => {}
            RootKind::Classes => visit_global(&self.keepers, visitor),
            // SAFETY: a realm's cells hold null or objects.
            RootKind::Code => unsafe { visitor.visit_constants(&self.constants.each_ref().map(plain)) },
            RootKind::WeakTables => visit_global(self.weak_tables(), visitor),
        }
    }
}
