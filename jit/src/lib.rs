//! Molt's compiler: bytecode to MIR to Cranelift.

pub mod build;
pub mod mir;
pub mod opt;
