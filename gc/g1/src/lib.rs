//! G1 cuts the heap into equal regions, and evacuates as many at a time as fit a pause goal.
//!
//! ```text
//! Young (Normal)* -> Young (Concurrent Start) -> marking -> Remark -> rebuilding -> Cleanup
//!        ^                                                                            |
//!        +------------------------ Young (Mixed)* <-----------------------------------+
//! ```
//!
//! Every young pause evacuates all of eden and the survivors, and young pauses go on during the
//! concurrent phases. Marking finds the old regions that hold the most garbage, rebuilding gives
//! them remembered sets, and mixed pauses then evacuate them a few at a time. If no region is left
//! to allocate in, a full collection compacts the heap.
//!
//! The store barrier keeps two invariants:
//!
//! - A slot or stack of an old object that refers into another region, which is young or has a
//!   remembered set, lies on a card that is queued as dirty or is in that set.
//! - While marking runs, whatever a store overwrites outside eden is shown to the marker.

mod allocation;
mod barrier;
mod collector;
mod evacuation;
mod full;
mod heap;
mod marking;
mod options;
mod pause;
mod policy;
mod pretouch;
mod refinement;
mod region;
mod verify;

use molt_gc_api::CollectorFactory;

/// `--gc g1`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "g1",
    summary: "generational, in regions: marks concurrently, and fits its pauses to a goal",
    spellings: &["-XX:+UseG1GC"],
    options: options::ALL,
    create: collector::create,
};
