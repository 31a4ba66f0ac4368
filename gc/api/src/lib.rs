//! The contract between Molt and a garbage collector.
