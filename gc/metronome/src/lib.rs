//! Metronome is a real-time collector: it marks and sweeps in short pauses, called quanta, that are
//! scheduled by the clock.
//!
//! ```text
//!  mutators  ======  ======  ======  ======  ======  ======  ======  ======
//!  quanta          ##      ##      ##      ##      ##      ##      ##
//!              threads, roots | mark | references, tables, unlink | sweep | defragment
//! ```
//!
//! A cycle is straight-line code on the alarm thread (`cycle`). Every loop in it watches a deadline,
//! and at the deadline the `pacer` lets the mutators run for as long as the `schedule` says.
//!
//! Marking keeps all that was reachable when the cycle began, and all that is allocated during it.
//! `barrier` has the invariant, and the kit's `cells` the heap. Objects move only to empty sparse regions: see `defrag`.

mod alarm;
mod allocate;
mod barrier;
mod collector;
mod control;
mod cycle;
mod defrag;
mod forecast;
mod marks;
mod options;
mod pacer;
mod schedule;
mod trigger;

use molt_gc_api::CollectorFactory;

/// `--gc metronome`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "metronome",
    summary: "real-time: marks, sweeps and defragments in one-millisecond pauses, scheduled by the clock",
    spellings: &["-Xgcpolicy:metronome"],
    options: options::ALL,
    create: collector::create,
};
