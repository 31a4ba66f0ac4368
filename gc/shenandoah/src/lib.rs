//! Shenandoah evacuates regions while threads run, and then updates every reference to what moved.
//!
//! ```text
//! Init Mark  mark  Final Mark  references  Init Evacuation  evacuate  Init Update Refs  update  Final Update Refs
//!     ||---------------||-----------------------||-------------------------||---------------------------||
//! ```
//!
//! An abandoned copy's header holds the address of the new one, so the *collection set* is freed only when
//! the update has ended. A cycle ends after marking if wholly dead regions hold most of the garbage.
//!
//! The invariant: a thread never holds an object that is yet to be copied, or the abandoned copy of one. The
//! load barrier looks each address up in a table of the collection set, copies the object if no one has, and
//! heals the slot. During marking, a store also records what it overwrites.
//!
//! If allocation outruns a cycle, threads are paced; if one finds no room, the cycle finishes in a
//! *degenerated* pause; and if that is not enough, a full collection compacts the heap.

mod collection_set;
mod collector;
mod evacuation;
mod full;
mod options;
mod pacer;
mod region;

use molt_gc_api::CollectorFactory;

/// `--gc shenandoah`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "shenandoah",
    summary: "concurrent: evacuates regions behind a load barrier, and then updates references",
    spellings: &["-XX:+UseShenandoahGC"],
    options: options::ALL,
    create: collector::create,
};
