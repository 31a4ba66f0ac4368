//! A collector that never collects.
