//! Molt's compiler: bytecode to MIR to Cranelift.
//!
//! The [driver](Jit) decides what to compile. [`build`] and [`opt`] make its graph, `lower` turns that into
//! Cranelift's IR, and `emit` into code in the VM's cache. That code calls back into `runtime`.

pub mod budget;
mod build;
mod driver;
mod emit;
mod lower;
pub mod mir;
pub mod opt;
mod runtime;
mod target;
mod x64;

pub use driver::{Jit, contains_panics};
