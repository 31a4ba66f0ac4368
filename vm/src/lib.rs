//! Molt's runtime: classes, threads, the interpreter and the collector's delegate.
//!
//! It reaches the collector through [`molt_gc_api::Collector`], the JIT through [`code::Compiler`] and the
//! class library through [`native::ClassLibrary`], and names no implementation of any of them.

pub mod backtrace;
pub mod boxing;
pub mod code;
pub mod continuation;
pub mod delegate;
pub mod dump;
pub mod exception;
pub mod heap;
pub mod interp;
pub mod java_thread;
pub mod known;
pub mod link;
pub mod math;
pub mod model;
pub mod native;
mod options;
mod stderr;
pub mod sync;
pub mod thread;
mod value;
mod vm;
pub mod walk;

pub use exception::{Result, Throwable, Thrown};
pub use heap::{Global, Local, Obj};
pub use model::{ClassRef, FieldRef, MethodRef};
pub use options::{Execution, Options, UnloadPolicy};
pub use thread::Thread;
pub use value::Value;
pub use vm::{CollectorChoice, Vm, class_table_address, vm};
