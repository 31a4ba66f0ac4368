//! Parts that collectors are built from.
//!
//! | Need | Parts |
//! |---|---|
//! | Memory | [`HeapLimits`], [`Reservation`], [`Space`], [`Regions`], [`Filling`], [`LineSpace`], [`LargeSpace`], [`LineHeap`], [`gaps`], [`cells`], [`buffer`] |
//! | Side metadata | [`SideTable`], [`SideBits`], [`RegionTable`], [`Bitmap`], [`CardTable`], [`ObjectStarts`] |
//! | Running a cycle | [`Cycle`], [`Drain`], [`PinGate`], [`lock_safely`], [`OverheadLimit`], [`Recheck`] |
//! | Generations | [`generational`], [`age`], [`tenuring_threshold`], [`copy_object`], [`Tenurer`] |
//! | Logging barriers, and counting | [`ThreadLog`], [`FieldLog`], [`ChangedRoots`] |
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
pub mod cells;
mod changed_roots;
mod compact;
pub mod concurrent;
mod costs;
mod cycle;
mod daemon;
mod edge;
mod evacuator;
mod exclusion;
mod field_log;
mod gang;
pub mod gaps;
pub mod generational;
mod large;
mod limits;
mod lines;
mod machine;
mod marker;
mod memory;
mod options;
mod overhead;
mod queue;
mod recheck;
mod regions;
pub mod remembered;
mod side_bits;
mod slots;
mod snapshot;
mod space;
mod tenurer;
mod tenuring;
mod thread_log;
mod tracing;
mod worker_log;

pub use average::Average;
pub use bitmap::Bitmap;
pub use cards::{CardTable, ObjectStarts};
pub use changed_roots::ChangedRoots;
pub use compact::{Area, Compaction, Liveness, MarkCompact};
pub use costs::{Costs, PauseSample, Survival};
pub use cycle::{Cycle, OpenPause};
pub use daemon::{Daemon, Gate, spawn};
pub use edge::Edge;
pub use evacuator::{Evacuated, Evacuator, Placement};
pub use exclusion::{PinGate, lock_safely};
pub use field_log::FieldLog;
pub use gang::{Claimable, Gang};
pub use large::LargeSpace;
pub use limits::HeapLimits;
pub use lines::{Allowance, Block, CopyBuffer, Line, LineHeap, LineSpace, Role};
pub use machine::{HUGE_PAGE, count_ones, prefetch, thread_cpu_time};
pub use marker::{MarkContext, Marker, Marks, ScanTask};
pub use memory::{RegionTable, Reservation, SideTable, poison, populate};
pub use overhead::OverheadLimit;
pub use queue::WorkQueue;
pub use recheck::Recheck;
pub use regions::{Filling, Region, Regions};
pub use side_bits::SideBits;
pub use slots::{Narrow, Shifted, Slots, Wide, reading, update_global, update_plain, updating};
pub use snapshot::Snapshot;
pub use space::{Space, copy_object, fill};
pub use tenurer::{Supply, Tenurer, Uncopied};
pub use tenuring::{AgeTable, MAX_AGE, age, older, tenuring_threshold};
pub use thread_log::{PairLog, ThreadLog};
pub use tracing::{Drain, RootWalks};
pub use worker_log::{PhaseTimes, WorkerLog};
