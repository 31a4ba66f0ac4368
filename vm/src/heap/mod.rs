//! The Java heap as the runtime uses it. Every reference that is read or written goes through the
//! collector's fast path: inline where that has a known shape, and otherwise as a stub. Only then is it called.

mod array;
mod fields;
mod handle;
mod object;
mod place;
mod pool;
mod root;
mod stub;
mod value;
mod x64;

use std::sync::OnceLock;
use std::time::Duration;

use molt_gc_api::fast_path::{AllocationShape, Op, Program, Shapes};
use molt_gc_api::{Capabilities, ClassTable, Collector, ConfigError, Encoding, FastPaths};
use parking_lot::RwLock;

use crate::options::Options;
use pool::Globals;
use stub::Stubs;

pub use array::Primitive;
pub(crate) use fields::{field_bits, set_field_bits};
pub use fields::{get_field, narrow, set_field};
pub use handle::{Local, release_handle, reuse_handle};
pub use object::Obj;
pub use place::{FieldType, Place, Ref, TypedField, Unchecked};
pub(crate) use pool::slot_to_write;
pub use pool::{Chunk, Pool};
pub use root::{Mirrored, Root, WeakRoot, current_thread, loader_object};
pub use value::Value;

/// Bounds the wait for a collection that is itself waiting, as for a JNI critical section that never ends.
const LONGEST_WAIT_TO_CLOSE: Duration = Duration::from_secs(1);

static HEAP: OnceLock<Heap> = OnceLock::new();

pub struct Heap {
    pub encoding: Encoding,
    pub shapes: Shapes,
    pub classes: ClassTable,
    pub capabilities: Capabilities,
    /// What compiled code inlines. A slow allocation must go through the runtime, which counts it for `--gc-stress`.
    pub fast_paths: FastPaths,
    pub initialising_path: Option<Program>,
    pub(crate) stubs: Stubs,
    pub collector: Box<dyn Collector>,
    pub globals: Globals,
    /// Shared during each call that may collect, and taken for good when the collector is shut down.
    open: RwLock<()>,
}

/// # Panics
/// Before the VM is [created](crate::create).
#[inline(always)]
pub fn heap() -> &'static Heap {
    HEAP.get().expect("the heap has been made")
}

impl Heap {
    pub(crate) fn install(
        collector: Box<dyn Collector>,
        classes: ClassTable,
        options: &Options,
    ) -> Result<&'static Self, ConfigError> {
        let mut fast_paths =
            if options.ignore_fast_paths { FastPaths::calls() } else { collector.fast_paths() };
        fast_paths.validate().map_err(|fault| ConfigError(fault.to_string()))?;
        let chosen = |own| if options.ignore_fast_paths { Program(vec![Op::Slow]) } else { own };
        let initialising_path = collector.initialising_path().map(chosen);
        let checked = initialising_path.iter().try_for_each(|path| path.validate("initialise", 3));
        checked.map_err(|fault| ConfigError(fault.to_string()))?;
        if options.gc_stress.is_some() {
            fast_paths.allocate = AllocationShape::Call.program();
        }
        let (encoding, capabilities) = (collector.encoding(), collector.capabilities());
        let (shapes, globals, open) = (fast_paths.shapes(encoding), Globals::new(), RwLock::default());
        let stubs = Stubs::new(&fast_paths, shapes, encoding)
            .map_err(|error| ConfigError(format!("cannot make room for the fast paths: {error}")))?;
        Ok(HEAP.get_or_init(|| Self {
            encoding,
            shapes,
            classes,
            capabilities,
            fast_paths,
            initialising_path,
            stubs,
            collector,
            globals,
            open,
        }))
    }

    /// Makes a call that may collect, unless the collector is being shut down.
    pub(crate) fn while_open<R>(&self, call: impl FnOnce(&dyn Collector) -> R) -> Option<R> {
        self.open.try_read().map(|_open| call(&*self.collector))
    }

    /// Shuts the collector down, once no call that may collect is under way. The caller is safe.
    pub(crate) fn close(&self) {
        if let Some(closed) = self.open.try_write_for(LONGEST_WAIT_TO_CLOSE) {
            std::mem::forget(closed);
            self.collector.shut_down();
        }
    }
}
