//! How a history makes, recognises and reads its objects.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::{
    ARRAY_BASE, ARRAY_LENGTH_OFFSET, Access, Capabilities, HEADER_BYTES, HeapSlot, Layout, Object,
};

use super::{History, Outcome};
use crate::Class;
use crate::audit::require;
use crate::classes::PAYLOAD;
use crate::model::{Id, Node, WeakRoot};
use crate::realm::{self, REALM_SHIFT, STACK_SLOTS, STACKS};

/// Where an edge of an object is kept.
pub enum Place<'a> {
    Heap(HeapSlot),
    Stack(&'a AtomicU64),
}

impl<'a> History<'a> {
    pub(crate) fn layout(&self, id: Id) -> &'a Layout {
        self.thread.vm.delegate.classes.layout(self.model.nodes[id].class)
    }

    /// Which of this thread's objects is at the non-null address, if any.
    pub(crate) fn identify(&self, object: Object) -> Option<Id> {
        // SAFETY: even a stale address lies in the heap's reservation.
        let header = unsafe { object.header() };
        let id = (header.hash() as usize).checked_sub((self.number << REALM_SHIFT) + 1)?;
        (header.forwardee().is_none() && id < self.model.nodes.len()).then_some(id)
    }

    /// Checks that `place`, which held `object`, refers to what the model expects.
    pub(crate) fn expect(&self, expected: Option<Id>, object: Object, place: &str) -> Outcome<Option<Id>> {
        match expected {
            None => require!(object.is_null(), "{place} should be null, but holds {object:?}"),
            Some(id) => require!(
                !object.is_null() && self.identify(object) == expected,
                "{place} lost its object: it holds {object:?}, which is not object {id}"
            ),
        }
        Ok(expected)
    }

    /// Allocates an object that is not in the model, and checks that it is zeroed.
    pub(super) fn allocate_garbage(&mut self, class: Class, length: u32) -> Outcome<Object> {
        let mut object = self.thread.new_object(class, length);
        while object.is_null() {
            self.audit_if_collected()?;
            require!(self.shrink_hoard(), "an allocation failed although the heap has room");
            object = self.thread.new_object(class, length);
        }
        let layout = self.thread.vm.delegate.classes.layout(class);
        let start = if layout.kind.is_array() { ARRAY_LENGTH_OFFSET + 4 } else { HEADER_BYTES };
        // SAFETY: the object is new.
        unsafe {
            require!(object.header().class_index() == class.index(), "a new object has the wrong header");
            require!(
                !layout.kind.is_array() || object.array_length() == length,
                "a new array has the wrong length"
            );
            let body = bytes(object, start..layout.size_of(object));
            require!(body.iter().all(|&byte| byte == 0), "a new object is not zeroed");
        }
        self.audit_if_collected()?;
        Ok(object)
    }

    /// Allocates an object that nothing refers to yet.
    pub(super) fn allocate(&mut self, class: Class, length: u32) -> Outcome<(Id, Object)> {
        let object = self.allocate_garbage(class, length)?;
        let edges = match class {
            Class::References => length as usize,
            Class::Continuation => STACK_SLOTS,
            _ => class.fields().len(),
        };
        let (id, pattern) = (self.model.nodes.len(), self.random.u8(..));
        // SAFETY: the object is new.
        unsafe {
            let size = self.thread.vm.delegate.classes.table.size_of(object);
            self.model.nodes.push(Node {
                class,
                size,
                pattern,
                edges: vec![None; edges],
                referent: None,
                mirror: None,
            });
            self.live_bytes += size;
            object.set_header(object.header().with_hash(((self.number << REALM_SHIFT) + id + 1) as u32));
            bytes(object, self.data(id)).fill(pattern);
        }
        Ok((id, object))
    }

    /// The offsets that hold an object's pattern.
    fn data(&self, id: Id) -> std::ops::Range<usize> {
        match self.model.nodes[id].class {
            Class::Bytes => ARRAY_BASE..self.model.nodes[id].size,
            Class::Empty | Class::References | Class::Continuation | Class::Final => 0..0,
            _ => PAYLOAD..PAYLOAD + 8,
        }
    }

    pub(crate) fn is_intact(&self, id: Id, object: Object) -> bool {
        let node = &self.model.nodes[id];
        // SAFETY: the header is this object's, and each test guards the next.
        unsafe {
            object.header().class_index() == node.class.index()
                && self.layout(id).size_of(object) == node.size
                && bytes(object, self.data(id)).iter().all(|&byte| byte == node.pattern)
        }
    }

    pub(crate) fn place(&self, id: Id, object: Object, edge: usize) -> Place<'a> {
        match self.model.nodes[id].class {
            Class::References => Place::Heap(object.slot(ARRAY_BASE).step(edge, self.thread.gc().encoding())),
            Class::Continuation => Place::Stack(&self.thread.realm.stacks[stack_of(object)][edge]),
            class => Place::Heap(object.slot(class.fields()[edge] as usize)),
        }
    }

    pub(crate) fn load_edge(&self, id: Id, object: Object, edge: usize) -> Object {
        match self.place(id, object, edge) {
            Place::Heap(slot) => self.thread.load(object, slot, Access::STRONG),
            Place::Stack(cell) if self.thread.realm.mounted_stack() == Some(stack_of(object)) => {
                realm::read(cell)
            }
            Place::Stack(cell) => {
                // A collector that repairs code lazily does the same with stacks, as they mount. Any
                // other is not told, since a fresh card would hide one that it had lost.
                let gc = self.thread.gc();
                if gc.capabilities().contains(Capabilities::CODE_ENTRY_BARRIER) {
                    // SAFETY: see the type.
                    unsafe {
                        gc.mount_continuation(self.thread.mutator(), object);
                        gc.unmount_continuation(self.thread.mutator(), object);
                    }
                }
                realm::read(cell)
            }
        }
    }

    pub(crate) fn load_weak(&self, root: WeakRoot) -> Object {
        let realm = self.thread.realm;
        let cell = match root {
            WeakRoot::Handle(index) => &realm.weak_handles[index],
            WeakRoot::Mirror(index) => &realm.keepers[index],
            WeakRoot::StackOwner(index) => &realm.stack_owners[index],
            WeakRoot::Constant(index) => return self.thread.load_constant(index),
        };
        self.thread.load_global(cell, Access::PHANTOM)
    }

    /// Stores into an object that has seen no safepoint, in any of the ways that the collector allows.
    pub(super) fn initialise(&mut self, holder: Object, slot: HeapSlot, value: Object) {
        let may_be_plain = self.thread.gc().capabilities().contains(Capabilities::PLAIN_FRESH_STORES);
        match self.random.u32(..4) {
            2.. if may_be_plain => {
                self.thread.store_plainly((holder, slot), value, "a plain store, under PLAIN_FRESH_STORES");
            }
            // SAFETY: see the type.
            1.. if unsafe { slot.bits(self.thread.gc().encoding()) } == 0 => {
                self.thread.initialise(holder, slot, value)
            }
            _ => self.thread.store(holder, slot, value),
        }
    }
}

/// The number of a continuation's stack.
pub fn stack_of(owner: Object) -> usize {
    // SAFETY: the history passes only continuations.
    unsafe { crate::delegate::payload(owner) }.load(Relaxed) as usize % STACKS
}

unsafe fn bytes<'a>(object: Object, offsets: std::ops::Range<usize>) -> &'a mut [u8] {
    // SAFETY: the caller passes offsets within an object that only this thread uses.
    unsafe { std::slice::from_raw_parts_mut((object.address() + offsets.start) as *mut u8, offsets.len()) }
}
