//! Single steps for staged scenarios. Each names its objects by the locals that hold them, and a
//! thread has one of each other sort of root.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{ARRAY_BASE, Access, Delegate, HeapSlot, Object};

use crate::delegate::payload;
use crate::realm::{self, REALM_SHIFT};
use crate::{Class, MockThread, verify};

/// The identity hash of the object that a scenario follows.
const TRACKED: u32 = 0x5eed;

impl MockThread<'_> {
    /// Allocates the object that [`holds_tracked`](Self::holds_tracked) looks for.
    pub fn allocate_tracked(&self, local: usize) {
        assert!(self.allocate(local, Class::Pair, 0));
        self.set_hash(local, TRACKED);
    }

    /// Whether the local refers to the tracked object, and the collector still counts that as one.
    pub fn holds_tracked(&self, local: usize) -> bool {
        let (vm, mut objects) = (self.vm, Ok(Vec::new()));
        vm.delegate.stop_world(Some(self.mutator()));
        // SAFETY: the world is stopped.
        vm.collector().describe_heap(&mut |heap| objects = unsafe { verify::objects(&vm.delegate, heap) });
        vm.delegate.resume_at_once(self.mutator());
        let object = self.local(local);
        // SAFETY: the header is that of an object in the heap.
        objects.expect("a walkable heap").contains(&object) && unsafe { object.header() }.hash() == TRACKED
    }

    /// Reads the primitive field of an instance.
    pub fn payload(&self, local: usize) -> u64 {
        // SAFETY: scenarios pass only instances that have one.
        unsafe { payload(self.object(local)) }.load(Relaxed)
    }

    /// Writes the primitive field of an instance.
    pub fn set_payload(&self, local: usize, value: u64) {
        // SAFETY: scenarios pass only instances that have one.
        unsafe { payload(self.object(local)) }.store(value, Relaxed);
    }

    /// Copies a local of `other`, as if the two threads had met in the heap.
    pub fn receive(&self, local: usize, other: &MockThread<'_>, theirs: usize) {
        self.set_local(local, other.local(theirs));
    }

    /// Loads an element of the reference array in local `array`.
    pub fn get_element(&self, local: usize, array: usize, index: u32) {
        self.set_local(local, self.load(self.local(array), self.element(array, index), Access::STRONG));
    }

    /// Stores into an element of the reference array in local `array`.
    pub fn set_element(&self, array: usize, index: u32, value: usize) {
        self.store(self.local(array), self.element(array, index), self.local(value));
    }

    /// As [`set_element`](Self::set_element), by compare-and-exchange.
    pub fn exchange_element(&self, array: usize, index: u32, expected: usize, value: usize) {
        let (slot, expected) = (self.element(array, index), self.local(expected));
        assert_eq!(self.compare_exchange(self.local(array), slot, expected, self.local(value)), expected);
    }

    /// Copies the first element of one array to another, in bulk.
    pub fn copy_first_element(&self, source: usize, target: usize) {
        let first_of = |array| (self.local(array), self.element(array, 0));
        self.copy_elements(first_of(source), first_of(target), 1);
    }

    /// Allocates a reference of `class` to the object in local `referent`.
    pub fn allocate_reference(&self, local: usize, class: Class, referent: usize) {
        assert!(self.allocate(local, class, 0));
        self.adopt(local);
        self.store(self.local(local), self.referent(local), self.local(referent));
    }

    /// `Reference.get`.
    pub fn get_referent(&self, local: usize, reference: usize) {
        self.set_local(local, self.load(self.local(reference), self.referent(reference), Access::WEAK));
    }

    /// Reads the thread's handle of this strength, which is strong or [`Access::PHANTOM`].
    pub fn get_handle(&self, local: usize, access: Access) {
        self.set_local(local, self.load_global(self.handle(access), access));
    }

    /// Writes the thread's handle of this strength.
    pub fn set_handle(&self, access: Access, value: usize) {
        self.store_global(self.handle(access), self.local(value), access);
    }

    /// Frees the thread's strong handle.
    pub fn release_handle(&self) {
        self.release_global(self.handle(Access::STRONG), Access::STRONG);
    }

    /// Installs compiled code whose constant is the object in local `value`.
    pub fn compile(&self, value: usize) {
        self.replace_constant(0, self.local(value));
    }

    /// Enters that code and reads its constant; null if the collector does not let it run.
    pub fn enter_code(&self, local: usize) {
        self.set_local(local, self.load_constant(0));
    }

    /// Makes the new [`Class::Continuation`] in local `owner` the owner of the thread's parked stack.
    pub fn own_stack(&self, owner: usize) {
        self.adopt(owner);
        // SAFETY: the local holds a continuation, which has just been given its hash.
        unsafe { self.realm.give_stack(0, self.local(owner)) };
    }

    /// Mounts the stack of `owner`, swaps one of its slots with a local, and unmounts it.
    pub fn swap_with_stack(&self, owner: usize, local: usize) {
        let cell = &self.realm.stacks[0][0];
        // SAFETY: the local holds the stack's owner.
        unsafe {
            self.gc().mount_continuation(self.mutator(), self.local(owner));
            let parked = realm::read(cell);
            realm::write(cell, self.local(local));
            self.set_local(local, parked);
            self.gc().unmount_continuation(self.mutator(), self.local(owner));
        }
    }

    /// Tells the mock which thread an object belongs to.
    fn adopt(&self, local: usize) {
        let number =
            self.vm.delegate.realms.iter().take_while(|&realm| !std::ptr::eq(realm, self.realm)).count();
        self.set_hash(local, (number as u32) << REALM_SHIFT);
    }

    fn set_hash(&self, local: usize, hash: u32) {
        let object = self.object(local);
        // SAFETY: the object is new, so nothing else writes its header.
        unsafe { object.set_header(object.header().with_hash(hash)) }
    }

    fn handle(&self, access: Access) -> &std::sync::atomic::AtomicU64 {
        if access == Access::STRONG { &self.realm.handles[0] } else { &self.realm.weak_handles[0] }
    }

    fn element(&self, array: usize, index: u32) -> HeapSlot {
        let array = self.object(array);
        // SAFETY: only an array's length is read.
        assert!(unsafe {
            array.header().class_index() == Class::References.index() && index < array.array_length()
        });
        array.slot(ARRAY_BASE).step(index as usize, self.gc().encoding())
    }

    fn referent(&self, reference: usize) -> HeapSlot {
        let reference = self.object(reference);
        // SAFETY: a local holds an object.
        unsafe { self.vm.delegate.classes.table.layout_of(reference) }
            .referent(reference)
            .expect("a reference")
    }

    fn object(&self, local: usize) -> Object {
        Some(self.local(local)).filter(|object| !object.is_null()).expect("a local that is not null")
    }
}
