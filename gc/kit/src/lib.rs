//! Parts that collectors are built from.
//!
//! | Need | Parts |
//! |---|---|
//! | Memory | [`HeapLimits`], [`Reservation`], [`Space`], [`Regions`], [`buffer`] |
//! | Side metadata | [`SideTable`], [`Bitmap`], [`CardTable`], [`ObjectStarts`] |
//! | Running a cycle | [`Cycle`], [`Drain`], [`PinGate`], [`lock_safely`] |
//! | Tracing | [`Slots`], [`MarkStack`], [`ArraySlice`], [`MarkCompact`] |
//! | Marking while threads run | [`Snapshot`] |
//!
//! The kit has no statics, so several heaps can share a process.

#![warn(missing_docs)]

mod bitmap;
pub mod buffer;
mod cards;
mod compact;
mod cycle;
mod exclusion;
mod limits;
mod machine;
mod marker;
mod memory;
mod regions;
mod slots;
mod snapshot;
mod space;
mod work;

pub use bitmap::Bitmap;
pub use cards::{CardTable, ObjectStarts};
pub use compact::{Compaction, MarkCompact};
pub use cycle::{Cycle, Drain};
pub use exclusion::{PinGate, lock_safely};
pub use limits::HeapLimits;
pub use machine::{HUGE_PAGE, prefetch};
pub use memory::{Reservation, SideTable};
pub use regions::{Region, Regions};
pub use slots::{Narrow, Shifted, Slots, Wide, update_global, update_plain};
pub use snapshot::Snapshot;
pub use space::{Space, fill};
pub use work::{ArraySlice, MarkStack};
