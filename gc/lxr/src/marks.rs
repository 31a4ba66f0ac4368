//! The trace's side of the kit's marker. Marking an object clears its white bits, so one that is young, was promoted
//! after the snapshot or has been freed since it was queued needs no other test.

use std::marker::PhantomData;

use molt_gc_api::{Encoding, GlobalSlot, HeapSlot, Object, PlainSlot};
use molt_gc_kit::{Edge, Marks, Slots};

use crate::counts::{self, SCANNED};
use crate::evacuation::Candidates;
use crate::heap::Heap;

/// It is used inside the gate or in a pause, which is the reason for each `unsafe` block.
pub struct Whites<'a, S> {
    pub heap: &'a Heap,
    pub candidates: Option<&'a Candidates>,
    pub is_shared: bool,
    pub marked_bytes: usize,
    pub slots: PhantomData<fn() -> S>,
}

impl<S: Slots> Marks for Whites<'_, S> {
    #[inline(always)]
    fn encoding(&self) -> Encoding {
        S::ENCODING
    }

    #[inline(always)]
    unsafe fn is_live(&self, object: Object) -> bool {
        // SAFETY: see the type.
        unsafe { !self.heap.white.is_set(object.address()) }
    }

    #[inline(always)]
    fn mark_address(&self, object: Object) -> Option<usize> {
        Some(self.heap.white.location(object.address()))
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        // SAFETY: see the type.
        let is_first =
            unsafe { self.heap.white.release_range(self.heap.footprint(object, size), self.is_shared) };
        self.marked_bytes += if is_first { size } else { 0 };
        is_first
    }

    #[inline(always)]
    unsafe fn read(&mut self, _: Object, slot: HeapSlot) -> Object {
        // SAFETY: see the type.
        unsafe {
            let target = S::read(slot);
            self.candidates.inspect(|candidates| candidates.note(self.heap, Edge::Slot(slot), target));
            target
        }
    }

    unsafe fn read_plain(&mut self, slot: PlainSlot) -> Object {
        // SAFETY: see the type.
        unsafe {
            let target = slot.read();
            self.candidates
                .inspect(|candidates| candidates.note(self.heap, Edge::Stack(Object::NULL), target));
            target
        }
    }

    /// The steps write only slots that hold null, and pass no barrier.
    unsafe fn write(&mut self, _: Object, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            counts::stick(value);
            slot.write(S::ENCODING, value);
        }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: see the type.
        unsafe {
            counts::stick(value);
            slot.replace(S::ENCODING, value)
        }
    }

    unsafe fn note_hidden_edges(&mut self, holder: Object) {
        // SAFETY: see the type.
        unsafe { counts::set(holder, SCANNED) }
    }
}
