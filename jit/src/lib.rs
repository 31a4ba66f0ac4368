//! Molt's compiler: bytecode to MIR to Cranelift.
//!
//! The [driver](Jit) decides what to compile. `build` and `opt` make its graph, `lower` turns that into
//! Cranelift's IR, and `emit` into code in the VM's cache. That code calls back into `runtime`.

mod budget;
mod build;
mod driver;
mod emit;
mod failure;
mod lower;
mod mir;
mod opt;
mod report;
mod runtime;
mod target;
mod x64;

pub use driver::Jit;
pub use failure::contains_panics;
