//! [`Collector`] across the boundary: from a Rust plugin into a table, and from a table into the VM.

use std::ffi::c_void;

use super::bridge::read_sized;
use super::{Callback, CollectorTable, FastPathLists};
use crate::fast_path::{Op, Program};
use crate::{
    Access, Allocation, Capabilities, Cause, Collector, Encoding, FastPaths, GlobalSlot, HeapDescription,
    HeapSlot, Layout, List, Mutator, Object, PlainSlot, SpaceUsage, Usage,
};

bridge! {
    CollectorTable, Exported, collector_methods;
    fn start(self: &Self);
    fn shut_down(self: &Self);
    fn attach(self: &Self, mutator: &Mutator);
    fn detach(self: &Self, mutator: &Mutator);
    fn allocate(self: &Self, mutator: &Mutator, request: Allocation) -> Object;
    fn collect(self: &Self, mutator: &Mutator, cause: Cause);
    [unsafe] fn load(self: &Self, mutator: &Mutator, holder: Object, slot: HeapSlot, access: Access) -> Object;
    [unsafe] fn store(self: &Self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object);
    [unsafe] fn initialise(self: &Self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object);
    [unsafe] fn clear_referent(self: &Self, mutator: &Mutator, holder: Object, slot: HeapSlot);
    [unsafe] fn compare_exchange(
        self: &Self, mutator: &Mutator, holder: Object, slot: HeapSlot, expected: Object, value: Object
    ) -> Object;
    [unsafe] fn swap(self: &Self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object) -> Object;
    [unsafe] fn copy_elements(
        self: &Self, mutator: &Mutator, source: Object, from: HeapSlot, target: Object, to: HeapSlot, count: usize
    );
    [unsafe] fn clone_fields(self: &Self, mutator: &Mutator, layout: &Layout, source: Object, target: Object);
    [unsafe] fn load_global(self: &Self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object;
    [unsafe] fn store_global(self: &Self, mutator: &Mutator, slot: GlobalSlot, value: Object, access: Access);
    [unsafe] fn release_global(self: &Self, slot: GlobalSlot, access: Access);
    [unsafe] fn barrier_call(self: &Self, mutator: &Mutator, routine: u8, first: u64, second: u64) -> u64;
    [unsafe] fn pin(self: &Self, mutator: &Mutator, object: Object) -> bool;
    [unsafe] fn unpin(self: &Self, mutator: &Mutator, object: Object);
    [unsafe] fn mount_continuation(self: &Self, mutator: &Mutator, owner: Object);
    [unsafe] fn unmount_continuation(self: &Self, mutator: &Mutator, owner: Object);
    fn repair_thread(self: &Self, mutator: &Mutator);
    [unsafe] fn register_code(self: &Self, mutator: &Mutator, constants: &[PlainSlot] as List<'_, PlainSlot>);
    [unsafe] fn unregister_code(self: &Self, constants: &[PlainSlot] as List<'_, PlainSlot>);
    [unsafe] fn repair_code(self: &Self, mutator: &Mutator, constants: &[PlainSlot] as List<'_, PlainSlot>) -> bool;
}

/// A Rust plugin's collector, with all that its table points to.
struct Exported {
    collector: Box<dyn Collector>,
    paths: FastPaths,
    table: CollectorTable,
}

impl std::ops::Deref for Exported {
    type Target = dyn Collector;

    fn deref(&self) -> &Self::Target {
        &*self.collector
    }
}

/// Gives `collector` away, until the table's `destroy`.
pub(super) fn export(collector: Box<dyn Collector>) -> *const CollectorTable {
    let paths = collector.fast_paths();
    let state = Box::into_raw(Box::new(Exported { collector, paths, table: CollectorTable::default() }));
    // SAFETY: the box is freed only by `destroy`, which ends the table too.
    unsafe {
        let paths = &(*state).paths;
        (*state).table = CollectorTable {
            encoding: (*state).encoding(),
            capabilities: (*state).capabilities(),
            fast_paths: FastPathLists {
                allocate: List::new(&paths.allocate.0),
                load: List::new(&paths.load.0),
                load_weak: List::new(&paths.load_weak.0),
                store: List::new(&paths.store.0),
                compare_exchange: List::new(&paths.compare_exchange.0),
            },
            destroy: Some(destroy),
            each_space: Some(each_space),
            describe_heap: Some(describe_heap),
            ..CollectorTable::forwarding(state)
        };
        &raw const (*state).table
    }
}

unsafe extern "C" fn destroy(state: *mut c_void) {
    // SAFETY: `export` made the box, and this is the table's last use.
    drop(unsafe { Box::from_raw(state.cast::<Exported>()) });
}

unsafe extern "C" fn each_space(state: *mut c_void, visit: Callback<SpaceUsage<'_>>) {
    // SAFETY: the state is the table's own, and the callback is used only during this call.
    unsafe { (*state.cast::<Exported>()).each_space(&mut |space| visit.run(&space)) }
}

unsafe extern "C" fn describe_heap(state: *mut c_void, visit: Callback<HeapDescription<'_>>) {
    // SAFETY: as above. The cast drops a lifetime that C cannot express: the description is only lent.
    unsafe {
        (*state.cast::<Exported>()).describe_heap(&mut |heap| visit.run(&*std::ptr::from_ref(heap).cast()))
    }
}

/// A plugin's collector, as the VM sees it.
pub(super) struct ForeignCollector {
    table: CollectorTable,
    paths: FastPaths,
}

// SAFETY: the table stands for a `Collector`, which any thread may call.
unsafe impl Send for ForeignCollector {}
// SAFETY: as above.
unsafe impl Sync for ForeignCollector {}

impl ForeignCollector {
    /// # Safety
    /// The table is what a plugin's `create` returned.
    pub unsafe fn new(table: *const CollectorTable) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let table = unsafe { read_sized(table) };
        let mut collector = Self { table, paths: FastPaths::calls() };
        let table = &collector.table;
        let required = [
            ("allocate", table.allocate.is_some()),
            ("collect", table.collect.is_some()),
            ("each_space", table.each_space.is_some()),
            ("describe_heap", table.describe_heap.is_some()),
        ];
        if let Some((entry, _)) = required.iter().find(|(_, is_present)| !is_present) {
            return Err(format!("its table has no `{entry}`"));
        }
        if !table.encoding.is_valid() {
            return Err(format!("no slot can have its {:?}", table.encoding));
        }
        let lists = &table.fast_paths;
        collector.paths = FastPaths {
            allocate: program("allocate", lists.allocate)?,
            load: program("load", lists.load)?,
            load_weak: program("load_weak", lists.load_weak)?,
            store: program("store", lists.store)?,
            compare_exchange: program("compare_exchange", lists.compare_exchange)?,
        };
        collector.paths.validate().map_err(|fault| fault.to_string())?;
        Ok(collector)
    }

    fn lacking(&self, _entry: &str) -> Defaults<'_> {
        Defaults(self)
    }
}

fn program(path: &str, ops: List<'_, Op>) -> Result<Program, String> {
    // SAFETY: the list has that many instructions' worth of bytes.
    match ops.pointers().position(|op| !unsafe { Op::has_valid_tags(op) }) {
        Some(index) => Err(format!("its {path} fast path is malformed: instruction {index} is unknown")),
        None if ops.is_empty() => Ok(Program(vec![Op::Slow])),
        None => Ok(Program(ops.to_vec())),
    }
}

impl Drop for ForeignCollector {
    fn drop(&mut self) {
        // SAFETY: this is the table's last use.
        self.table.destroy.inspect(|destroy| unsafe { destroy(self.table.state) });
    }
}

#[deny(clippy::missing_trait_methods)]
impl Collector for ForeignCollector {
    collector_methods!();

    fn encoding(&self) -> Encoding {
        self.table.encoding
    }

    fn capabilities(&self) -> Capabilities {
        self.table.capabilities
    }

    fn fast_paths(&self) -> FastPaths {
        self.paths.clone()
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        let entry = self.table.each_space.expect("`new` checked it");
        // SAFETY: the entry has this method's contract.
        Callback::lend(|&space| visit(space), |visit| unsafe { entry(self.table.state, visit) });
    }

    fn usage(&self) -> Usage {
        Defaults(self).usage()
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        let entry = self.table.describe_heap.expect("`new` checked it");
        // SAFETY: the entry has this method's contract.
        Callback::lend(|heap| visit(heap), |visit| unsafe { entry(self.table.state, visit) });
    }
}

/// The trait's own defaults, for null entries. They are built on the accesses that the plugin does have.
struct Defaults<'a>(&'a ForeignCollector);

impl Collector for Defaults<'_> {
    fn encoding(&self) -> Encoding {
        self.0.encoding()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        self.0.allocate(mutator, request)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        self.0.collect(mutator, cause);
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        self.0.each_space(visit);
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        self.0.describe_heap(visit);
    }

    unsafe fn load(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            match self.0.table.load {
                Some(_) => self.0.load(mutator, holder, slot, access),
                None => slot.read(self.encoding()),
            }
        }
    }

    unsafe fn store(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            match self.0.table.store {
                Some(_) => self.0.store(mutator, holder, slot, value),
                None => slot.write(self.encoding(), value),
            }
        }
    }

    unsafe fn compare_exchange(
        &self,
        mutator: &Mutator,
        holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            match self.0.table.compare_exchange {
                Some(_) => self.0.compare_exchange(mutator, holder, slot, expected, value),
                None => slot.compare_exchange(self.encoding(), expected, value),
            }
        }
    }
}
