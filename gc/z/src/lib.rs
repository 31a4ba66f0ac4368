//! Z relocates objects while threads run, and tells stale slots from current ones by their colour.
//!
//! ```text
//! Mark Start  mark and remap  Mark End  references  select  Relocate Start  relocate  remember
//!     ||-------------------------||------------------------------||-----------------------------
//! ```
//!
//! That is a young collection, or the whole of a cycle if there is one generation. A major cycle marks old
//! objects between young collections, and the last of those moves old objects too.
//!
//! Where objects went is recorded outside the heap, so a page is reused as soon as it is empty. The slots
//! that still point into it are healed by the first load, or else by the next marking. There is no full
//! collection: a page with nowhere to go is compacted in place, and a thread that finds no room waits.
//!
//! The invariant: a slot whose colour is good holds a current address, and so does every running thread.

mod ageing;
mod barrier;
mod collector;
mod colour;
mod forwarding;
mod options;
mod page;
mod relocation;
mod remembered;
mod selection;

use molt_gc_api::CollectorFactory;

/// `--gc z`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "z",
    summary: "concurrent and generational: relocates objects behind coloured pointers, and never collects in a pause",
    spellings: &["-XX:+UseZGC"],
    options: options::ALL,
    create: collector::create,
};
