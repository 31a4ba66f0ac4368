//! Molt's compiler: bytecode to MIR to Cranelift.

pub mod mir;
