//! What HotSpot calls a collector's spaces and cycles. Programs and tools recognise them by that.

use crate::{List, Text};

/// What a space is for.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolRole {
    /// New objects, all of which the next collection removes.
    Eden,
    /// Objects that have survived a few collections.
    Survivor,
    /// Long-lived objects, or all objects of a heap without generations.
    Old,
}

/// The memory pool that a space is part of.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PoolName {
    /// The name that [`Collector::each_space`](crate::Collector::each_space) reports.
    pub space: Text<'static>,
    /// Such as `G1 Old Gen`. Several spaces may share one.
    pub name: Text<'static>,
    /// It decides `jstat`'s column, and which thresholds the pool takes.
    pub role: PoolRole,
}

impl PoolName {
    /// Makes `space` part of the pool `name`.
    pub const fn new(space: &'static str, name: &'static str, role: PoolRole) -> Self {
        Self { space: Text::new(space), name: Text::new(name), role }
    }
}

/// What a collector's bean counts.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BeanRole {
    /// Cycles that leave most old objects alone, and the time of their pauses.
    Young,
    /// Cycles that cover the whole heap, and the time of their pauses.
    Full,
    /// Cycles that run beside the program, and their time from beginning to end.
    ConcurrentCycles,
    /// The pauses of such cycles, and their time.
    ConcurrentPauses,
}

/// A `GarbageCollectorMXBean`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct BeanName {
    /// It covers the cycles whose names, in [`Event::CycleBegin`](crate::Event::CycleBegin), start with this.
    pub cycles: Text<'static>,
    /// Such as `G1 Young Generation`.
    pub name: Text<'static>,
    /// It also decides `jstat`'s column.
    pub role: BeanRole,
}

impl BeanName {
    /// A bean called `name`, for the cycles whose names start with `cycles`.
    pub const fn new(cycles: &'static str, name: &'static str, role: BeanRole) -> Self {
        Self { cycles: Text::new(cycles), name: Text::new(name), role }
    }
}

/// A collector's pools and beans under `--hotspot-names`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct HotSpotNames {
    /// A space that is left out is an old pool of its own name.
    pub pools: List<'static, PoolName>,
    /// With none, one bean of the collector's name counts all cycles as full ones.
    pub beans: List<'static, BeanName>,
}

impl HotSpotNames {
    /// For a collector that is like none of HotSpot's.
    pub const NONE: Self = Self::new(&[], &[]);

    /// Declares these pools and beans.
    pub const fn new(pools: &'static [PoolName], beans: &'static [BeanName]) -> Self {
        Self { pools: List::new(pools), beans: List::new(beans) }
    }
}
