//! The slots of references that outlive any one thread. They lie outside the heap, and the collector encodes them.

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use molt_gc_api::{Access, GlobalSlot, RootMode, RootVisitor};
use parking_lot::Mutex;

use super::{Obj, heap};
use crate::model::Global;
use crate::thread::Thread;

#[repr(C, align(2048))]
pub struct Chunk {
    pub cells: [AtomicU64; Self::SLOTS],
    /// False while every object here is tenured, so that young collections can pass the chunk by.
    may_be_young: AtomicBool,
}

/// The slot, for a write. Young collections will visit it again.
pub(crate) fn slot_to_write(global: Global) -> GlobalSlot {
    // SAFETY: chunks are aligned to their size, and never freed.
    unsafe { &*((global.address() & !(align_of::<Chunk>() - 1)) as *const Chunk) }
        .may_be_young
        .store(true, Relaxed);
    global.slot()
}

pub(super) fn store(t: &Thread, global: Global, value: Option<Obj<'_>>, access: Access) {
    // SAFETY: the slot is a pool's, and the value is current.
    unsafe {
        heap().collector.store_global(t.mutator(), slot_to_write(global), Obj::raw_or_null(value), access)
    }
}

impl Chunk {
    pub const SLOTS: usize = 255;

    /// Runs a collector's `work` on the chunk, unless the trace is young and the chunk is not. Returns its cost.
    pub fn process<V: RootVisitor + ?Sized>(
        &self,
        mode: RootMode,
        visitor: &mut V,
        work: impl FnOnce(&mut V),
    ) -> usize {
        if mode == RootMode::Young && !self.may_be_young.load(Relaxed) {
            return 1;
        }
        work(visitor);
        if mode == RootMode::Young {
            let encoding = heap().encoding;
            // SAFETY: the cells are global slots.
            let mut objects = self.cells.iter().map(|cell| unsafe { GlobalSlot::new(cell).read(encoding) });
            self.may_be_young
                .store(objects.any(|object| !object.is_null() && !visitor.is_tenured(object)), Relaxed);
        }
        Self::SLOTS
    }
}

/// Slots of one strength, in chunks that a collector's workers can claim. A free slot is null.
pub struct Pool {
    access: Access,
    state: Mutex<PoolState>,
    /// The address and the length of the list of chunks, for an inspector.
    directory: [AtomicUsize; 2],
}

#[derive(Default)]
struct PoolState {
    /// Never freed, so that a concurrent scan can hold one.
    chunks: Vec<&'static Chunk>,
    free: Vec<Global>,
}

impl Pool {
    pub(crate) fn new(access: Access) -> Self {
        Self { access, state: Mutex::default(), directory: Default::default() }
    }

    /// A slot that holds null.
    pub fn reserve(&self) -> Global {
        let mut state = self.state.lock();
        state.free.pop().unwrap_or_else(|| {
            let cells = [const { AtomicU64::new(0) }; Chunk::SLOTS];
            let chunk: &'static _ =
                Box::leak(Box::new(Chunk { cells, may_be_young: AtomicBool::new(false) }));
            state.chunks.push(chunk);
            self.directory[0].store(state.chunks.as_ptr() as usize, Relaxed);
            self.directory[1].store(state.chunks.len(), Relaxed);
            // SAFETY: the chunk is never freed.
            let mut slots =
                chunk.cells.iter().map(|cell| unsafe { Global::from_address(cell.as_ptr() as usize) });
            let first = slots.next().expect("a chunk has slots");
            state.free.extend(slots.rev());
            first
        })
    }

    pub fn insert(&self, object: Obj<'_>) -> Global {
        let global = self.reserve();
        store(object.thread(), global, Some(object), self.access);
        global
    }

    /// Frees a slot of this pool. The caller is a running thread or a collector's step, never a safe thread.
    pub fn release(&self, global: Global) {
        // SAFETY: the caller gives up the slot.
        unsafe { heap().collector.release_global(global.slot(), self.access) };
        self.state.lock().free.push(global);
    }

    pub(crate) fn directory(&self) -> usize {
        self.directory.as_ptr() as usize
    }

    pub fn chunk_count(&self) -> usize {
        self.state.lock().chunks.len()
    }

    pub fn chunk(&self, index: usize) -> &'static Chunk {
        self.state.lock().chunks[index]
    }

    pub fn used(&self) -> usize {
        let state = self.state.lock();
        state.chunks.len() * Chunk::SLOTS - state.free.len()
    }
}

pub struct Globals {
    /// Always roots.
    pub strong: Pool,
    /// JNI global references, which are always roots too.
    pub jni: Pool,
    /// Cleared when their object is beyond resurrection.
    pub weak: Pool,
    /// Held by classes that can be unloaded: roots, except in a collection that unloads.
    pub class: Pool,
}

impl Globals {
    pub(crate) fn new() -> Self {
        Self {
            strong: Pool::new(Access::STRONG),
            jni: Pool::new(Access::STRONG),
            weak: Pool::new(Access::PHANTOM),
            class: Pool::new(Access::PHANTOM),
        }
    }
}
