//! The slots of references that outlive any one thread. They lie outside the heap, and the collector encodes them.

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use molt_gc_api::{Access, GlobalSlot, RootMode, RootVisitor};
use parking_lot::Mutex;

use super::{Obj, heap};
use crate::model::Global;
use crate::thread::Thread;

#[repr(C, align(2048))]
pub struct Chunk {
    pub cells: [AtomicU64; Self::SLOTS],
    /// How many more young collections must find every object here tenured before they pass the chunk by.
    visits_due: AtomicU8,
    /// Whether its pool's list of young chunks has it. The pool's lock guards this.
    is_listed: AtomicBool,
    pool: PoolName,
    /// The number under which it was [reserved whole](Pool::reserve_chunk), or `u32::MAX`.
    lease: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum PoolName {
    Strong,
    Jni,
    Weak,
    Class,
}

/// The slot, for a write. Young collections will visit it again.
pub(crate) fn slot_to_write(global: Global) -> GlobalSlot {
    // SAFETY: chunks are aligned to their size, and never freed.
    let chunk = unsafe { &*((global.address() & !(align_of::<Chunk>() - 1)) as *const Chunk) };
    if chunk.visits_due.load(Relaxed) != Chunk::VISITS {
        let young = &mut *heap().globals.pool(chunk.pool).young.lock();
        chunk.visits_due.store(Chunk::VISITS, Relaxed);
        young.extend((!chunk.is_listed.swap(true, Relaxed)).then_some(chunk));
    }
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
    /// A visit beside running threads can miss a write that is under way. The next collection's cannot.
    const VISITS: u8 = 2;

    pub(crate) fn lease(&self) -> Option<u32> {
        Some(self.lease).filter(|&lease| lease != u32::MAX)
    }

    /// Runs a collector's `work` on the chunk, and returns its cost.
    pub fn process<V: RootVisitor + ?Sized>(
        &self,
        mode: RootMode,
        visitor: &mut V,
        work: impl FnOnce(&mut V),
    ) -> usize {
        work(visitor);
        if mode == RootMode::Young {
            let encoding = heap().encoding;
            // SAFETY: the cells are global slots.
            let mut objects = self.cells.iter().map(|cell| unsafe { GlobalSlot::new(cell).read(encoding) });
            let due = self.visits_due.load(Relaxed);
            let is_young = objects.any(|object| !object.is_null() && !visitor.is_tenured(object));
            let next = if is_young { Self::VISITS } else { due.saturating_sub(1) };
            let _written_meanwhile = self.visits_due.compare_exchange(due, next, Relaxed, Relaxed);
        }
        Self::SLOTS
    }
}

/// Slots of one strength, in chunks that a collector's workers can claim. A free slot is null.
pub struct Pool {
    name: PoolName,
    access: Access,
    state: Mutex<PoolState>,
    /// Every chunk that may be young, so that a young collection need not look at the others.
    young: Mutex<Vec<&'static Chunk>>,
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
    pub(crate) fn new(name: PoolName, access: Access) -> Self {
        Self { name, access, young: Mutex::default(), state: Mutex::default(), directory: Default::default() }
    }

    /// A slot that holds null.
    pub fn reserve(&self) -> Global {
        let mut state = self.state.lock();
        state.free.pop().unwrap_or_else(|| {
            let mut slots = self.add_chunk(&mut state, u32::MAX);
            let first = slots.next().expect("a chunk has slots");
            state.free.extend(slots.rev());
            first
        })
    }

    /// All the slots of a new chunk, for good.
    pub(crate) fn reserve_chunk(&self, lease: u32) -> impl Iterator<Item = Global> + use<> {
        self.add_chunk(&mut self.state.lock(), lease)
    }

    fn add_chunk(
        &self,
        state: &mut PoolState,
        lease: u32,
    ) -> impl DoubleEndedIterator<Item = Global> + use<> {
        let cells = [const { AtomicU64::new(0) }; Chunk::SLOTS];
        let (visits_due, is_listed) = Default::default();
        let chunk: &'static _ =
            Box::leak(Box::new(Chunk { cells, visits_due, is_listed, pool: self.name, lease }));
        state.chunks.push(chunk);
        self.directory[0].store(state.chunks.as_ptr() as usize, Relaxed);
        self.directory[1].store(state.chunks.len(), Relaxed);
        // SAFETY: the chunk is never freed.
        chunk.cells.iter().map(|cell| unsafe { Global::from_address(cell.as_ptr() as usize) })
    }

    pub fn insert(&self, object: Obj<'_>) -> Global {
        let global = self.reserve();
        self.fill(global, object);
        global
    }

    pub(crate) fn fill(&self, global: Global, object: Obj<'_>) {
        store(object.thread(), global, Some(object), self.access);
    }

    /// Frees a slot of this pool. The caller is a running thread or a collector's step, never a safe thread.
    pub fn release(&self, global: Global) {
        self.clear(global);
        self.state.lock().free.push(global);
    }

    /// As [`Pool::release`], but the caller keeps the slot for another object.
    pub(crate) fn clear(&self, global: Global) {
        // SAFETY: the slot is this pool's.
        unsafe { heap().collector.release_global(global.slot(), self.access) };
    }

    pub(crate) fn directory(&self) -> usize {
        self.directory.as_ptr() as usize
    }

    /// The chunks that a trace in this mode must visit. A slot that is written afterwards needs a barrier.
    pub fn chunks(&self, mode: RootMode) -> Vec<&'static Chunk> {
        if mode != RootMode::Young {
            return self.state.lock().chunks.clone();
        }
        let young = &mut *self.young.lock();
        young.iter().for_each(|chunk| chunk.is_listed.store(chunk.visits_due.load(Relaxed) != 0, Relaxed));
        young.retain(|chunk| chunk.is_listed.load(Relaxed));
        young.clone()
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
    fn pool(&self, name: PoolName) -> &Pool {
        [&self.strong, &self.jni, &self.weak, &self.class][name as usize]
    }

    pub(crate) fn new() -> Self {
        Self {
            strong: Pool::new(PoolName::Strong, Access::STRONG),
            jni: Pool::new(PoolName::Jni, Access::STRONG),
            weak: Pool::new(PoolName::Weak, Access::PHANTOM),
            class: Pool::new(PoolName::Class, Access::PHANTOM),
        }
    }
}
