//! References that outlive any one thread: slots outside the heap, which the collector encodes.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

use molt_gc_api::fast_path::LoadShape;
use molt_gc_api::{Access, GlobalSlot, RootMode, RootVisitor};
use parking_lot::Mutex;

use super::Obj;
use crate::thread::Thread;
use crate::vm;

/// A slot from a [`Pool`], good until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Global(NonNull<AtomicU64>);

// SAFETY: the slot is atomic, and its memory is never freed.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    /// # Safety
    /// `address` must come from [`Global::address`], of a slot that has not been released.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Self {
        // SAFETY: such an address is not null.
        Self(unsafe { NonNull::new_unchecked(address as *mut AtomicU64) })
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn slot(self) -> GlobalSlot {
        GlobalSlot::from_address(self.address())
    }

    /// Reads a strong slot, or a slot of a class that is known to be reachable.
    #[inline]
    pub fn get(self, t: &Thread) -> Option<Obj<'_>> {
        let heap = t.heap();
        if heap.shapes.load != LoadShape::Plain {
            return self.load(t, Access::STRONG);
        }
        // SAFETY: a collector with no load barrier keeps the slot current.
        unsafe { t.adopt(self.slot().read(heap.encoding)) }
    }

    /// Whether a weak sweep has cleared the slot. It needs no thread, so a collector's step may ask.
    pub fn is_cleared(self) -> bool {
        // SAFETY: the slot has not been released.
        unsafe { self.0.as_ref() }.load(Acquire) == 0
    }

    /// Reads a weak slot, and keeps its object alive. `None` once the object is known to be dead.
    pub fn get_weak(self, t: &Thread) -> Option<Obj<'_>> {
        self.load(t, Access::PHANTOM)
    }

    /// Reads a weak slot for comparison only: the object must not be stored or returned.
    pub fn peek(self, t: &Thread) -> Option<Obj<'_>> {
        self.load(t, Access::PHANTOM | Access::PEEK)
    }

    fn load(self, t: &Thread, access: Access) -> Option<Obj<'_>> {
        // SAFETY: the slot has not been released, and the collector returns a current address.
        unsafe { t.adopt(t.heap().collector.load_global(t.mutator(), self.slot(), access)) }
    }

    /// Writes a strong slot, or a slot of a class that is known to be reachable.
    pub fn set(self, t: &Thread, value: Option<Obj<'_>>) {
        self.store(t, value, Access::STRONG);
    }

    pub fn set_weak(self, t: &Thread, value: Option<Obj<'_>>) {
        self.store(t, value, Access::PHANTOM);
    }

    /// The slot, for a write. Young collections will visit it again.
    pub(crate) fn slot_to_write(self) -> GlobalSlot {
        // SAFETY: chunks are aligned to their size, and never freed.
        unsafe { &*((self.address() & !(align_of::<Chunk>() - 1)) as *const Chunk) }
            .may_be_young
            .store(true, Relaxed);
        self.slot()
    }

    fn store(self, t: &Thread, value: Option<Obj<'_>>, access: Access) {
        // SAFETY: the slot has not been released, and the value is current.
        unsafe {
            t.heap().collector.store_global(
                t.mutator(),
                self.slot_to_write(),
                Obj::raw_or_null(value),
                access,
            )
        }
    }
}

#[repr(C, align(2048))]
pub struct Chunk {
    pub cells: [AtomicU64; Self::SLOTS],
    /// False while every object here is tenured, so that young collections can pass the chunk by.
    may_be_young: AtomicBool,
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
            let encoding = vm().heap.encoding;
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
            state.free.extend(chunk.cells[1..].iter().rev().map(|slot| Global(slot.into())));
            Global((&chunk.cells[0]).into())
        })
    }

    pub fn insert(&self, object: Obj<'_>) -> Global {
        let global = self.reserve();
        global.store(object.thread(), Some(object), self.access);
        global
    }

    /// Frees a slot of this pool. The caller is a running thread or a collector's step, never a safe thread.
    pub fn release(&self, global: Global) {
        // SAFETY: the caller gives up the slot.
        unsafe { vm().heap.collector.release_global(global.slot(), self.access) };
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
