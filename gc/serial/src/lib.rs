//! Serial is a generational collector that stops the world and works on one thread.
//!
//! Objects are born in eden. A *young* collection copies the live ones to a survivor space, where
//! they age, and then to the old generation. A *full* collection slides every live object to the
//! bottom of the old generation, unloads classes and resizes the heap.
//!
//! The one barrier dirties a card after each store. Its invariant: between collections, every slot
//! or stack of an old object that refers to a young one lies on a dirty card.

mod collector;
mod heap;
mod options;
mod scavenge;
mod sizing;
mod tenuring;

use molt_gc_api::CollectorFactory;

/// `--gc serial`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "serial",
    summary: "generational, on one thread: copies the young objects and compacts the old",
    spellings: &["-XX:+UseSerialGC"],
    options: options::ALL,
    create: collector::create,
};
