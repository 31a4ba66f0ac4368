//! Immix marks objects and the lines that they lie in, and allocates into the lines that are left. In the same
//! pass it copies objects out of chosen blocks, for as long as it has room.
//!
//! With *sticky* marks an object stays old once it has survived. A young collection then traces only the lines
//! that threads have filled since the last one, from the roots and from the old slots that the barrier has logged.

mod collector;
mod policy;
mod trace;

use molt_gc_api::CollectorFactory;

/// `--gc immix`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "immix",
    summary: "mark-region, on all cores: moves objects only where that pays",
    spellings: &[],
    options: policy::ALL,
    create: collector::create,
};
