//! Molt's runtime: classes, threads, the interpreter and the collector's delegate.
