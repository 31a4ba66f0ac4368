//! The Java heap as the runtime uses it. Every reference that is read or written goes through the
//! collector: inline where its fast path has a known shape, and otherwise by a call.

mod allocate;
mod copy;
mod fields;
mod global;
mod handle;
mod object;
mod string;

use std::sync::atomic::AtomicU64;

use molt_gc_api::fast_path::{AllocationShape, Shapes};
use molt_gc_api::{Capabilities, ClassTable, Collector, ConfigError, Encoding, FastPaths};

pub use fields::narrow;
pub use global::{Chunk, Global, Globals, Pool};
pub use handle::{Local, PlainSlot};
pub use object::{Obj, Offset, Primitive};

use crate::Options;

pub struct Heap {
    pub encoding: Encoding,
    pub shapes: Shapes,
    pub classes: ClassTable,
    pub capabilities: Capabilities,
    /// What compiled code inlines. A slow allocation must go through [`Thread`](crate::Thread), which
    /// counts it for `--gc-stress`.
    pub fast_paths: FastPaths,
    pub collector: Box<dyn Collector>,
    allocations: AtomicU64,
}

impl Heap {
    pub(crate) fn new(
        collector: Box<dyn Collector>,
        classes: ClassTable,
        options: &Options,
    ) -> Result<Self, ConfigError> {
        let mut fast_paths =
            if options.ignore_fast_paths { FastPaths::calls() } else { collector.fast_paths() };
        fast_paths.validate().map_err(|fault| ConfigError(fault.to_string()))?;
        if options.gc_stress.is_some() {
            fast_paths.allocate = AllocationShape::Call.program();
        }
        let encoding = collector.encoding();
        Ok(Self {
            encoding,
            shapes: fast_paths.shapes(encoding),
            classes,
            capabilities: collector.capabilities(),
            fast_paths,
            collector,
            allocations: AtomicU64::new(0),
        })
    }
}
