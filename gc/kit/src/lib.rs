//! Parts that collectors are built from.
//!
//! | Need | Parts |
//! |---|---|
//! | Memory | [`HeapLimits`], [`Reservation`], [`Space`], [`Regions`], [`Filling`], [`buffer`] |
//! | Side metadata | [`SideTable`], [`RegionTable`], [`Bitmap`], [`CardTable`], [`ObjectStarts`] |
//! | Running a cycle | [`Cycle`], [`Drain`], [`PinGate`], [`lock_safely`] |
//! | Generations | [`generational`], [`age`], [`tenuring_threshold`], [`copy_object`], [`Tenurer`] |
//! | Evacuating some regions | [`remembered`], [`Costs`], [`Average`] |
//! | Sharing work | [`Gang`], [`WorkQueue`], [`Claimable`], [`RootWalks`], [`WorkerLog`] |
//! | Tracing | [`Slots`], [`Marker`], [`Evacuator`], [`Edge`], [`MarkCompact`], [`reading`], [`updating`] |
//! | Marking while threads run | [`Snapshot`], [`Marker::mark_until`], [`Daemon`], [`Gate`] |
//! | Moving while threads run | [`concurrent`] |
//!
//! The kit has no statics, so several heaps can share a process.

#![warn(missing_docs)]

mod average;
mod bitmap;
pub mod buffer;
mod cards;
mod compact;
pub mod concurrent;
mod costs;
mod cycle;
mod daemon;
mod edge;
mod evacuator;
mod exclusion;
mod gang;
pub mod generational;
mod limits;
mod machine;
mod marker;
mod memory;
mod options;
mod queue;
mod regions;
pub mod remembered;
mod slots;
mod snapshot;
mod space;
mod tenurer;
mod tenuring;
mod tracing;
mod worker_log;

pub use average::Average;
pub use bitmap::Bitmap;
pub use cards::{CardTable, ObjectStarts};
pub use compact::{Area, Compaction, Liveness, MarkCompact};
pub use costs::{Costs, PauseSample, Survival};
pub use cycle::{Cycle, OpenPause};
pub use daemon::{Daemon, Gate, spawn};
pub use edge::Edge;
pub use evacuator::{Evacuated, Evacuator, Placement};
pub use exclusion::{PinGate, lock_safely};
pub use gang::{Claimable, Gang};
pub use limits::HeapLimits;
pub use machine::{HUGE_PAGE, count_ones, prefetch, thread_cpu_time};
pub use marker::{MarkContext, Marker, Marks, ScanTask};
pub use memory::{RegionTable, Reservation, SideTable, populate};
pub use queue::WorkQueue;
pub use regions::{Filling, Region, Regions};
pub use slots::{Narrow, Shifted, Slots, Wide, reading, update_global, update_plain, updating};
pub use snapshot::Snapshot;
pub use space::{Space, copy_object, fill};
pub use tenurer::{Supply, Tenurer, Uncopied};
pub use tenuring::{AgeTable, MAX_AGE, age, older, tenuring_threshold};
pub use tracing::{Drain, RootWalks};
pub use worker_log::{PhaseTimes, WorkerLog};
