//! A mock thread: the accesses that a VM makes, each by one of the routes that a VM has.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::fast_path::{Outcome, Program};
use molt_gc_api::{
    Access, Allocation, Capabilities, Cause, Collector, GlobalSlot, Header, HeapSlot, Mutator, Object,
};

use crate::realm::{self, Realm};
use crate::{Class, MockVm};

/// How an access reaches the collector. They must all agree.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Route {
    Call,
    Program,
    Shape,
}

impl Route {
    pub const ALL: &[Self] = &[Self::Call, Self::Program, Self::Shape];
}

/// A thread attached to a [`MockVm`]. It holds objects in numbered locals, which are roots.
///
/// The methods that take or return addresses are for the history, which uses them only between
/// safepoints and only on objects that it has audited.
pub struct MockThread<'a> {
    pub(crate) vm: &'a MockVm,
    pub(crate) realm: &'a Realm,
    accesses: Cell<usize>,
    is_bare: Cell<bool>,
}

impl<'a> MockThread<'a> {
    pub(crate) fn attach(vm: &'a MockVm, number: usize) -> Self {
        let realm = &vm.delegate.realms[number];
        vm.delegate.world.enter();
        assert!(!realm.attached.swap(true, Relaxed), "mock thread {number} is already attached");
        realm.mutator().copy_from(&Mutator::default());
        vm.collector().attach(realm.mutator());
        Self { vm, realm, accesses: Cell::new(0), is_bare: Cell::new(false) }
    }

    /// The address in a local.
    pub fn local(&self, local: usize) -> Object {
        realm::read(self.realm.local(local, self.vm.collector()))
    }

    /// Nulls a local.
    pub fn clear(&self, local: usize) {
        self.set_local(local, Object::NULL);
    }

    /// Allocates into a local, and returns whether there was room. An instance ignores `length`.
    pub fn allocate(&self, local: usize, class: Class, length: u32) -> bool {
        let object = self.new_object(class, length);
        self.set_local(local, object);
        !object.is_null()
    }

    /// Keeps up to `most` arrays of 10,000 bytes alive from local 0, by way of local 1. Returns how
    /// many there was room for.
    pub fn hoard(&self, most: u32) -> usize {
        assert!(self.allocate(0, Class::References, most));
        let allocated = (0..most).take_while(|_| self.allocate(1, Class::Bytes, 10_000 - 16));
        allocated.inspect(|&index| self.set_element(0, index, 1)).count()
    }

    /// Runs `accesses` with the collector's barriers taken out, to show that a test can fail.
    pub fn without_barriers(&self, accesses: impl FnOnce()) {
        self.is_bare.set(true);
        accesses();
        self.is_bare.set(false);
    }

    /// Asks for a collection.
    pub fn collect(&self, cause: Cause) {
        self.gc().collect(self.mutator(), cause);
    }

    /// Pins the object in a local and runs `native` as native code, during which other threads may
    /// collect. Returns whether the collector granted the pin.
    pub fn pinned(&self, local: usize, native: impl FnOnce()) -> bool {
        let object = self.local(local);
        // SAFETY: the local keeps the object alive.
        unsafe {
            if object.is_null() || !self.gc().pin(self.mutator(), object) {
                return false;
            }
            self.blocked(native);
            assert_eq!(self.local(local), object, "a pinned object moved");
            self.gc().unpin(self.mutator(), object);
        }
        true
    }

    pub(crate) fn poll(&self) {
        self.blocked(|| {});
    }

    pub(crate) fn gc(&self) -> &'a dyn Collector {
        if self.is_bare.get() { &*self.vm.bare } else { self.vm.collector() }
    }

    pub(crate) fn mutator(&self) -> &'a Mutator {
        self.realm.mutator()
    }

    pub(crate) fn set_local(&self, local: usize, object: Object) {
        realm::write(self.realm.local(local, self.vm.collector()), object);
    }

    fn route(&self) -> Route {
        if self.is_bare.get() {
            return Route::Call;
        }
        self.vm.routes[self.accesses.replace(self.accesses.get() + 1) % self.vm.routes.len()]
    }

    fn evaluate(&self, program: &Program, inputs: &[usize]) -> Option<Object> {
        let inputs: Vec<_> = inputs.iter().map(|&input| input as u64).collect();
        // SAFETY: the program has been validated, and the inputs are those of the access.
        match unsafe { program.evaluate(self.gc(), self.mutator(), &inputs) } {
            Outcome::Returned(result) => Some(Object::from_address(result as usize)),
            Outcome::Slow => None,
        }
    }

    pub(crate) fn new_object(&self, class: Class, length: u32) -> Object {
        let layout = self.vm.delegate.classes.layout(class);
        let (size, length) = if layout.kind.is_array() {
            (layout.array_size(length), length)
        } else {
            (layout.size as usize, 0)
        };
        let request = Allocation { header: Header::new(class.index()), size, length };
        // SAFETY: the shape is this collector's, and a fast path's array lacks only its length.
        let fast = unsafe {
            match self.route() {
                Route::Call => None,
                Route::Shape => self.vm.shapes.allocate.try_allocate(self.mutator(), request),
                Route::Program => self
                    .evaluate(&self.vm.fast_paths.allocate, &[request.header.0 as usize, size])
                    .inspect(|array| {
                        if layout.kind.is_array() {
                            array.set_array_length(length)
                        }
                    }),
            }
        };
        fast.unwrap_or_else(|| self.gc().allocate(self.mutator(), request))
    }

    pub(crate) fn load(&self, holder: Object, slot: HeapSlot, access: Access) -> Object {
        let (paths, shapes) = (&self.vm.fast_paths, self.vm.shapes);
        let (program, shape) = match access {
            Access::STRONG => (&paths.load, shapes.load),
            _ => (&paths.load_weak, shapes.load_weak),
        };
        // SAFETY: see the type.
        unsafe {
            let fast = match self.route() {
                _ if access.intersects(Access::PHANTOM | Access::PEEK) => None,
                Route::Call => None,
                Route::Program => self.evaluate(program, &[holder.address(), slot.address()]),
                Route::Shape => shape.try_load(self.gc().encoding(), self.mutator(), slot),
            };
            let slowly = || self.gc().load(self.mutator(), holder, slot, access);
            // A weak load may find its object dead a moment later.
            if let (Some(fast), Access::STRONG, true) = (fast, access, self.vm.routes.len() == 1) {
                let slow = slowly();
                assert!(
                    fast == slow,
                    "the load fast path gave {fast:?}, where Collector::load gives {slow:?}"
                );
            }
            fast.unwrap_or_else(slowly)
        }
    }

    pub(crate) fn store(&self, holder: Object, slot: HeapSlot, value: Object) {
        let inputs = [holder.address(), slot.address(), value.address()];
        // SAFETY: see the type.
        unsafe {
            let is_done = match self.route() {
                Route::Call => false,
                Route::Program => self.evaluate(&self.vm.fast_paths.store, &inputs).is_some(),
                Route::Shape => {
                    self.vm.shapes.store.try_store(self.gc().encoding(), self.mutator(), slot, value)
                }
            };
            if !is_done {
                self.gc().store(self.mutator(), holder, slot, value);
            }
            self.wrote(
                (holder, slot),
                value,
                if is_done { "the store fast path" } else { "Collector::store" },
            );
        }
    }

    /// The first store into a slot of an object that has seen no safepoint.
    pub(crate) fn initialise(&self, holder: Object, slot: HeapSlot, value: Object) {
        let inputs = [holder.address(), slot.address(), value.address()];
        let path = self.vm.initialising_path.as_ref().filter(|_| !matches!(self.route(), Route::Call));
        if path.and_then(|path| self.evaluate(path, &inputs)).is_some() {
            return self.wrote((holder, slot), value, "the initialising fast path");
        }
        // SAFETY: see the type.
        unsafe { self.gc().initialise(self.mutator(), holder, slot, value) };
        self.wrote((holder, slot), value, "Collector::initialise");
    }

    /// A store with no barrier, which `excuse` allows.
    pub(crate) fn store_plainly(
        &self,
        (holder, slot): (Object, HeapSlot),
        value: Object,
        excuse: &'static str,
    ) {
        // SAFETY: see the type.
        unsafe { slot.write(self.gc().encoding(), value) };
        self.wrote((holder, slot), value, excuse);
    }

    /// Checks that an operation has left `value` in the slot, as every route must, and remembers that it did.
    pub(crate) fn wrote(&self, (holder, slot): (Object, HeapSlot), value: Object, operation: &'static str) {
        // SAFETY: see the type.
        unsafe {
            let found = slot.read(self.gc().encoding());
            assert!(
                found == value,
                "{operation} was given {value:?}, but left a slot that decodes to {found:?}"
            );
            self.realm.writers.note(holder, slot, 1, operation);
        }
    }

    pub(crate) fn compare_exchange(
        &self,
        holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        let inputs = [holder.address(), slot.address(), value.address(), expected.address()];
        let fast = match self.route() {
            Route::Program => self.evaluate(&self.vm.fast_paths.compare_exchange, &inputs),
            Route::Call | Route::Shape => None,
        };
        // SAFETY: see the type.
        let found = fast.unwrap_or_else(|| unsafe {
            self.gc().compare_exchange(self.mutator(), holder, slot, expected, value)
        });
        if found == expected && found != value {
            let operation = fast.map_or("Collector::compare_exchange", |_| "the compare_exchange fast path");
            self.wrote((holder, slot), value, operation);
        }
        found
    }

    /// Each end is an array and its first slot to copy.
    pub(crate) fn copy_elements(&self, from: (Object, HeapSlot), to: (Object, HeapSlot), count: usize) {
        // SAFETY: see the type.
        unsafe {
            self.gc().copy_elements(self.mutator(), from.0, from.1, to.0, to.1, count);
            let bytes = count * self.gc().encoding().slot_bytes();
            self.realm.writers.note(to.0, to.1, bytes, "Collector::copy_elements");
        }
    }

    pub(crate) fn load_global(&self, cell: &AtomicU64, access: Access) -> Object {
        // SAFETY: the cell is one of the realm's global slots.
        unsafe { self.gc().load_global(self.mutator(), GlobalSlot::new(cell), access) }
    }

    pub(crate) fn store_global(&self, cell: &AtomicU64, value: Object, access: Access) {
        self.realm.handles_are_old.store(false, Relaxed);
        // SAFETY: the cell is one of the realm's global slots.
        unsafe { self.gc().store_global(self.mutator(), GlobalSlot::new(cell), value, access) }
    }

    pub(crate) fn release_global(&self, cell: &AtomicU64, access: Access) {
        // SAFETY: the cell is one of the realm's global slots.
        unsafe { self.gc().release_global(GlobalSlot::new(cell), access) }
    }

    /// Enters the code that owns a constant, and reads it. Code that may not run has none.
    pub(crate) fn load_constant(&self, index: usize) -> Object {
        let cell = &self.realm.constants[index];
        let must_pass = self.realm.code_is_armed[index].swap(false, Relaxed)
            && self.gc().capabilities().contains(Capabilities::CODE_ENTRY_BARRIER)
            && !realm::read(cell).is_null();
        // SAFETY: the cell is the constant of a method of its own.
        if must_pass && !unsafe { self.gc().repair_code(self.mutator(), &[realm::plain(cell)]) } {
            let _updates = self.realm.updates.lock();
            realm::condemn(self.gc(), cell);
        }
        realm::read(cell)
    }

    /// The VM never drops code behind a marker's back: its constants are roots until a step frees it.
    pub(crate) fn can_replace_constant(&self, index: usize) -> bool {
        realm::read(&self.realm.constants[index]).is_null() || self.vm.delegate.traces.lock().is_empty()
    }

    pub(crate) fn replace_constant(&self, index: usize, value: Object) {
        let (cell, _updates) = (&self.realm.constants[index], self.realm.updates.lock());
        realm::condemn(self.gc(), cell);
        realm::write(cell, value);
        self.realm.code_is_armed[index].store(false, Relaxed);
        let constant = (!value.is_null()).then(|| realm::plain(cell));
        // SAFETY: the cell is the constant of a method of its own.
        unsafe { self.gc().register_code(self.mutator(), constant.as_slice()) }
    }
}

impl Drop for MockThread<'_> {
    fn drop(&mut self) {
        // A panic inside a pause would leave the other threads waiting for ever.
        if std::thread::panicking() && self.vm.delegate.realms.len() > 1 {
            std::process::abort();
        }
        if !std::thread::panicking() {
            (0..realm::LOCALS).for_each(|local| self.clear(local));
            self.gc().detach(self.mutator());
            self.realm.attached.store(false, Relaxed);
            self.vm.delegate.world.leave();
        }
    }
}
