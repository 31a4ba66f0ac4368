//! LXR (Zhao, Blackburn and McKinley, 2022) reclaims by counting references in brief, regular pauses.
//!
//! | Garbage | Is found by | In |
//! |---|---|---|
//! | Young | Getting no increment by its first pause | `increments` |
//! | Old | Losing its last reference, after the pause | `decrements` |
//! | Cyclic, stuck, or weakly held | A concurrent trace from a snapshot | `trace` |
//!
//! An object's count is the number of references to it, as of the last pause, in the slots of old objects, in
//! parked stacks and in threads' roots, plus the decrements that are pending. A global slot or a constant of
//! compiled code instead makes the count *stick*, so that a pause needs only those roots that have changed.

mod allocation;
mod barrier;
mod collector;
mod compaction;
mod counts;
mod decrements;
mod evacuation;
mod heap;
mod increments;
mod marks;
mod options;
mod pause;
mod policy;
mod trace;
mod verify;

use molt_gc_api::CollectorFactory;

/// `--gc lxr`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "lxr",
    summary: "reference counting: short pauses in a small heap, with no load barrier",
    spellings: &[],
    options: options::ALL,
    create: collector::create,
};
