//! Molt's compiler: bytecode to MIR to Cranelift.
