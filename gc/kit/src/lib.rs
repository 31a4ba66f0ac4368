//! Parts that collectors are built from.
//!
//! | Need | Parts |
//! |---|---|
//! | Memory | [`HeapLimits`], [`Reservation`], [`Space`], [`Regions`], [`buffer`] |
//! | Side metadata | [`SideTable`], [`Bitmap`], [`CardTable`], [`ObjectStarts`] |
//! | Running a cycle | [`Cycle`], [`Drain`], [`PinGate`], [`lock_safely`] |
//! | Sharing work | [`Gang`], [`WorkQueue`], [`RootWalks`], [`WorkerLog`] |
//! | Tracing | [`Slots`], [`Marker`], [`MarkStack`], [`ArraySlice`], [`MarkCompact`] |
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
mod gang;
mod limits;
mod machine;
mod marker;
mod memory;
mod queue;
mod regions;
mod slots;
mod snapshot;
mod space;
mod tracing;
mod work;
mod worker_log;

pub use bitmap::Bitmap;
pub use cards::{CardTable, ObjectStarts};
pub use compact::{Area, Compaction, Liveness, MarkCompact};
pub use cycle::Cycle;
pub use exclusion::{PinGate, lock_safely};
pub use gang::Gang;
pub use limits::HeapLimits;
pub use machine::{HUGE_PAGE, prefetch};
pub use marker::{MarkContext, Marker, Marks, ScanTask};
pub use memory::{Reservation, SideTable};
pub use queue::WorkQueue;
pub use regions::{Region, Regions};
pub use slots::{Narrow, Shifted, Slots, Wide, update_global, update_plain};
pub use snapshot::Snapshot;
pub use space::{Space, fill};
pub use tracing::{Drain, RootWalks};
pub use work::{ArraySlice, MarkStack};
pub use worker_log::{PhaseTimes, WorkerLog};
