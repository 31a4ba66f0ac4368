//! The contract between Molt and a garbage collector.
//!
//! There are two directions. The VM calls a [`Collector`] for every allocation and every access to
//! a reference. A collector calls the [`Delegate`] for all that needs knowledge of Java: threads,
//! roots, reference objects, weak tables and class unloading.
//!
//! Speed comes from data, not from generics. A class publishes its [`Layout`], so tracing makes no
//! call per field, and a collector publishes its [`FastPaths`], so the JIT inlines its barriers
//! without knowing whose they are. That data is `repr(C)`, handles are opaque, and slots cross in
//! batches.

#![warn(missing_docs)]

mod abi;
mod collector;
mod delegate;
mod event;
mod factory;
pub mod fast_path;
mod heap_description;
mod layout;
mod mutator;
mod names;
mod object;
pub mod plugin;
mod slot;
mod trace;

pub use abi::{List, Text};
pub use collector::{Access, Allocation, Capabilities, Collector};
pub use delegate::Delegate;
pub use event::{Cause, Event, Nanos, SpaceUsage, Stall, Usage, WorkItem};
pub use factory::{CollectorFactory, ConfigError, HeapConfig, OptionKind, OptionSpec, Options, parse_size};
pub use fast_path::FastPaths;
pub use heap_description::{
    HeaderField, HeapDescription, LineTable, MarkDescription, Move, Moves, RegionDescription, Walk,
};
pub use layout::{ClassTable, Kind, Layout};
pub use mutator::Mutator;
pub use names::{BeanName, BeanRole, HotSpotNames, PoolName, PoolRole};
pub use object::{
    ARRAY_BASE, ARRAY_LENGTH_OFFSET, HEADER_BYTES, Header, LockState, OBJECT_ALIGNMENT, Object,
};
pub use slot::{Encoding, GlobalSlot, HeapSlot, PlainSlot};
pub use trace::{
    Budget, Fate, Progress, RootKind, RootMode, RootVisitor, RootWalk, Step, Trace, TraceSpec, Tracer,
};
