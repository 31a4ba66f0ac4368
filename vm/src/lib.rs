//! Molt's virtual machine, in layers. Each module uses only those that are listed before it here.
//!
//! | Layer | Knows | Reaches up through |
//! |---|---|---|
//! | [`model`] | Classes, members, loaders and modules, as data | |
//! | [`thread`] | OS threads, stacks, safepoints, handshakes | |
//! | [`heap`] | Objects, handles and typed access, through [`molt_gc_api::Collector`] | |
//! | [`runtime`] | Java's meaning: loading, linking, exceptions, monitors | `Engine`, `Watcher`, [`runtime::native::ClassLibrary`] |
//! | [`engine`] | The interpreter, the code cache, and their frames | [`engine::code::Compiler`] |
//! | [`continuation`], [`java_thread`] | Stacks that park, and `java.lang.Thread` | |
//! | [`redefine`] | Giving a loaded class new code | |
//! | [`delegate`] | Roots, references and unloading, for the collector | `Observer` |
//! | [`observe`] | Logs, statistics, verification, dumps | [`observe::dump::Dumper`] |
//!
//! [`create`] puts them together.

mod assemble;
pub mod clock;
pub mod continuation;
pub mod delegate;
pub mod engine;
pub mod heap;
pub mod java_thread;
pub mod model;
pub mod observe;
pub mod options;
pub mod redefine;
pub mod runtime;
mod stderr;
pub mod thread;

pub use assemble::{CollectorChoice, create};
pub use heap::{Local, Obj, Value};
pub use model::{ClassRef, FieldRef, Global, MethodRef};
pub use options::{Execution, Options, UnloadPolicy};
pub use runtime::{Result, Throwable, Thrown, Vm, vm};
pub use thread::Thread;
