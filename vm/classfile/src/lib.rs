//! Class files: parsing, format checks, verification and bytecode analysis.
