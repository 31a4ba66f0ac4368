//! [`Collector`] across the boundary: from a Rust plugin into a table, and from a table into the VM.

use std::ffi::c_void;

use super::bridge::read_sized;
use super::tracer::ForeignTracer;
use super::{Callback, CollectorTable, FastPathLists, VisitorTable};
use crate::fast_path::{Op, Program};
use crate::{
    Access, Allocation, Capabilities, Cause, Collector, Encoding, FastPaths, GlobalSlot, HeaderField,
    HeapDescription, HeapSlot, HotSpotNames, Layout, List, Moves, Mutator, Object, PlainSlot, RootVisitor,
    SpaceUsage, Usage,
};

bridge! {
    self.table: CollectorTable, Box<dyn Collector>;
    basic_methods {
        fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object = required();
        fn collect(&self, mutator: &Mutator, cause: Cause) = required();
        fn each_space<'a>(
            &'a self, visit: &mut dyn FnMut(SpaceUsage<'a>) as CopyingCallback<SpaceUsage<'_>>
        ) = required();
        fn describe_heap(
            &self, visit: &mut dyn FnMut(&HeapDescription<'_>) as Callback<HeapDescription<'_>>
        ) = required();
        [unsafe] fn load(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, access: Access)
            -> Object = slot.read(self.encoding());
        [unsafe] fn store(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object)
            = slot.write(self.encoding(), value);
        [unsafe] fn compare_exchange(
            &self, mutator: &Mutator, holder: Object, slot: HeapSlot, expected: Object, value: Object
        ) -> Object = slot.compare_exchange(self.encoding(), expected, value);
    }
    defaulted_methods {
        fn start(&self);
        fn shut_down(&self);
        fn attach(&self, mutator: &Mutator);
        fn detach(&self, mutator: &Mutator);
        [unsafe] fn initialise(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object);
        [unsafe] fn clear_referent(&self, mutator: &Mutator, holder: Object, slot: HeapSlot);
        [unsafe] fn swap(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object) -> Object;
        [unsafe] fn copy_elements(
            &self, mutator: &Mutator, source: Object, from: HeapSlot, target: Object, to: HeapSlot,
            count: usize
        );
        [unsafe] fn clone_fields(&self, mutator: &Mutator, layout: &Layout, source: Object, target: Object);
        [unsafe] fn load_global(&self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object;
        [unsafe] fn store_global(&self, mutator: &Mutator, slot: GlobalSlot, value: Object, access: Access);
        [unsafe] fn release_global(&self, slot: GlobalSlot, access: Access);
        [unsafe] fn barrier_call(&self, mutator: &Mutator, routine: u8, first: u64, second: u64) -> u64;
        [unsafe] fn pin(&self, mutator: &Mutator, object: Object) -> bool;
        [unsafe] fn unpin(&self, mutator: &Mutator, object: Object);
        [unsafe] fn mount_continuation(&self, mutator: &Mutator, owner: Object);
        [unsafe] fn unmount_continuation(&self, mutator: &Mutator, owner: Object);
        fn describe_moves(&self, visit: &mut dyn FnMut(&Moves<'_>) as Callback<Moves<'_>>);
        fn repair_thread(&self, mutator: &Mutator);
        fn repair_frames(
            &self, mutator: &Mutator, scan: &mut dyn FnMut(&mut dyn RootVisitor) as VisitorCallback
        );
        [unsafe] fn register_code(&self, mutator: &Mutator, constants: &[PlainSlot] as List<PlainSlot>);
        [unsafe] fn unregister_code(&self, constants: &[PlainSlot] as List<PlainSlot>);
        [unsafe] fn repair_code(&self, mutator: &Mutator, constants: &[PlainSlot] as List<PlainSlot>) -> bool;
    }
}

/// A Rust plugin's collector, with all that its table points to.
#[repr(C)]
struct Exported {
    /// It comes first, so the table's state points both to it and to the whole.
    collector: Box<dyn Collector>,
    paths: FastPaths,
    initialising: Option<Program>,
    table: CollectorTable,
}

/// Gives `collector` away, until the table's `destroy`.
pub(super) fn export(collector: Box<dyn Collector>) -> *const CollectorTable {
    let (paths, initialising) = (collector.fast_paths(), collector.initialising_path());
    let state = Box::into_raw(Box::new(Exported {
        collector,
        paths,
        initialising,
        table: CollectorTable::default(),
    }));
    // SAFETY: the box is freed only by `destroy`, which ends the table too.
    unsafe {
        let (collector, paths) = (&(*state).collector, &(*state).paths);
        (*state).table = CollectorTable {
            encoding: collector.encoding(),
            capabilities: collector.capabilities(),
            fast_paths: FastPathLists {
                allocate: List::new(&paths.allocate.0),
                load: List::new(&paths.load.0),
                load_weak: List::new(&paths.load_weak.0),
                store: List::new(&paths.store.0),
                compare_exchange: List::new(&paths.compare_exchange.0),
            },
            destroy: Some(destroy),
            initialising_path: (*state).initialising.as_ref().map_or(List::default(), |it| List::new(&it.0)),
            hotspot_names: collector.hotspot_names(),
            header_fields: List::new(collector.header_fields()),
            ..CollectorTable::forwarding(state.cast())
        };
        &raw const (*state).table
    }
}

unsafe extern "C" fn destroy(state: *mut c_void) {
    // SAFETY: `export` made the box, and this is the table's last use.
    drop(unsafe { Box::from_raw(state.cast::<Exported>()) });
}

/// A plugin's collector, as the VM sees it.
pub(super) struct ForeignCollector {
    table: CollectorTable,
    paths: FastPaths,
    initialising: Option<Program>,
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
        let mut collector = Self { table, paths: FastPaths::calls(), initialising: None };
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
        if !table.initialising_path.is_empty() {
            let path = collector.initialising.insert(program("initialise", table.initialising_path)?);
            path.validate("initialise", 3).map_err(|fault| fault.to_string())?;
        }
        Ok(collector)
    }

    fn lacking(&self, _table: &str, _entry: &str) -> Defaults<'_> {
        Defaults { table: &self.table }
    }
}

fn required() -> ! {
    unreachable!("`ForeignCollector::new` refuses a table that lacks this entry")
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
    basic_methods!();
    defaulted_methods!();

    fn encoding(&self) -> Encoding {
        self.table.encoding
    }

    fn capabilities(&self) -> Capabilities {
        self.table.capabilities
    }

    fn fast_paths(&self) -> FastPaths {
        self.paths.clone()
    }

    fn initialising_path(&self) -> Option<Program> {
        self.initialising.clone()
    }

    fn header_fields(&self) -> &[HeaderField] {
        &self.table.header_fields
    }

    fn hotspot_names(&self) -> HotSpotNames {
        self.table.hotspot_names
    }

    fn usage(&self) -> Usage {
        Defaults { table: &self.table }.usage()
    }
}

/// The trait's own defaults, for null entries. They are built on the basic methods that the plugin does have.
struct Defaults<'a> {
    table: &'a CollectorTable,
}

// SAFETY: as for `ForeignCollector`.
unsafe impl Send for Defaults<'_> {}
// SAFETY: as above.
unsafe impl Sync for Defaults<'_> {}

impl Collector for Defaults<'_> {
    basic_methods!();

    fn encoding(&self) -> Encoding {
        self.table.encoding
    }

    fn capabilities(&self) -> Capabilities {
        self.table.capabilities
    }
}
