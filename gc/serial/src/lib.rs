//! A single-threaded generational collector.
