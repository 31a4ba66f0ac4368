//! What a collector reports: one stream of events, from which every log is written.

use std::ops::Add;

use crate::{List, Text};

/// Nanoseconds: a duration, or a time on the clock of [`Delegate::now`](crate::Delegate::now).
pub type Nanos = u64;

/// Why a cycle runs.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An allocation found no room.
    AllocationFailure,
    /// The program called `System.gc()`.
    Explicit,
    /// An `OutOfMemoryError` of heap, metadata or stack memory is next: clear all soft references.
    LastResort,
    /// Class metadata has grown.
    MetadataGrowth,
    /// Compiled code has grown.
    CodeGrowth,
    /// The stacks of continuations have grown.
    StackGrowth,
    /// A weak table has grown.
    TableGrowth,
    /// `--gc-stress` asked.
    Stress,
    /// The collector's own heuristics chose the moment.
    Heuristic,
}

impl Cause {
    /// Whether the cycle must cover the whole heap.
    pub const fn demands_full_collection(self) -> bool {
        !matches!(self, Self::AllocationFailure | Self::Stress | Self::Heuristic)
    }

    /// Whether the cycle must be complete when the request returns.
    pub const fn is_awaited(self) -> bool {
        matches!(self, Self::Explicit | Self::LastResort)
    }

    /// The name used in logs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::AllocationFailure => "Allocation Failure",
            Self::Explicit => "System.gc()",
            Self::LastResort => "Last Resort",
            Self::MetadataGrowth => "Metadata GC Threshold",
            Self::CodeGrowth => "CodeCache GC Threshold",
            Self::StackGrowth => "Stack Memory Threshold",
            Self::TableGrowth => "Weak Table Threshold",
            Self::Stress => "Stress",
            Self::Heuristic => "Heuristic",
        }
    }
}

/// Why the collector holds up one thread while the others run.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stall {
    /// Its allocation waits for a cycle to make room.
    Allocation,
    /// It is slowed down, or made to help, so that a cycle can keep up.
    Pacing,
    /// It repairs its own roots. The VM reports these itself.
    Repair,
}

impl Stall {
    /// The name used in logs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Allocation => "Allocation",
            Self::Pacing => "Pacing",
            Self::Repair => "Repair",
        }
    }
}

/// The bytes of a space, or of the whole heap.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Taken by objects, dead or alive, and by threads' allocation buffers.
    pub used: usize,
    /// Available without growing.
    pub committed: usize,
    /// The most that it can grow to.
    pub max: usize,
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            used: self.used + other.used,
            committed: self.committed + other.committed,
            max: self.max + other.max,
        }
    }
}

/// A named part of the heap.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SpaceUsage<'a> {
    /// The name, such as `Eden`.
    pub name: Text<'a>,
    /// Its size.
    pub usage: Usage,
}

/// Something that the workers of a phase count, such as scanned cards.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct WorkItem<'a> {
    /// What is counted.
    pub name: Text<'a>,
    /// The count, by worker.
    pub counts: List<'a, u64>,
}

/// One entry of the stream. `cycle` numbers collections from zero; cycles may overlap.
#[repr(C, u8)]
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Event<'a> {
    /// A cycle, such as `Young` or `Full`, begins with the heap's spaces in this state.
    CycleBegin { cycle: u64, name: Text<'a>, cause: Cause, spaces: List<'a, SpaceUsage<'a>> },
    /// A phase has ended. A phase at `depth` 1 is part of the next one reported at depth 0, and so
    /// on. `worker_times` and `items` are empty unless workers shared the phase.
    Phase {
        cycle: u64,
        name: Text<'a>,
        depth: u32,
        concurrent: bool,
        start: Nanos,
        duration: Nanos,
        worker_times: List<'a, Nanos>,
        items: List<'a, WorkItem<'a>>,
    },
    /// A figure of the cycle, such as `promoted_bytes`.
    Counter { cycle: u64, name: Text<'a>, value: u64 },
    /// A pause has ended. `duration` runs from the request to stop, so it includes
    /// `time_to_safepoint`. `before` and `after` are the whole heap.
    Pause {
        cycle: u64,
        name: Text<'a>,
        cause: Cause,
        start: Nanos,
        duration: Nanos,
        time_to_safepoint: Nanos,
        before: Usage,
        after: Usage,
    },
    /// A cycle has ended, with the heap's spaces in this state. It is the cycle's last event.
    CycleEnd { cycle: u64, spaces: List<'a, SpaceUsage<'a>> },
}
