//! Metronome is a real-time collector: it marks and sweeps in short pauses, called quanta, that are
//! scheduled by the clock. Objects never move.
//!
//! ```text
//!  mutators  ======  ======  ======  ======  ======  ======  ======  ======
//!  quanta          ##      ##      ##      ##      ##      ##      ##
//!              threads, roots | mark | references, tables, unlink | sweep
//! ```
//!
//! A cycle is straight-line code on the alarm thread (`cycle`). Every loop in it watches a deadline,
//! and at the deadline the `pacer` lets the mutators run for as long as the `schedule` says.
//!
//! Marking keeps all that was reachable when the cycle began, and all that is allocated during it.
//! `barrier` has the invariant, and `heap` the size classes.

mod alarm;
mod allocate;
mod barrier;
mod cache;
mod collector;
mod control;
mod cycle;
mod forecast;
mod heap;
mod marks;
mod options;
mod pacer;
mod schedule;
mod size_class;
mod trigger;

use molt_gc_api::CollectorFactory;

/// `--gc metronome`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "metronome",
    summary: "real-time: marks and sweeps in one-millisecond pauses, scheduled by the clock",
    spellings: &["-Xgcpolicy:metronome"],
    options: options::ALL,
    create: collector::create,
};
