//! What G1 knows of each region.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use molt_gc_kit::remembered::CardSet;
use parking_lot::Mutex;

pub type Region = molt_gc_kit::Region<Record>;

/// What a region holds.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Nothing: it is free, or is being zeroed for a humongous object.
    Vacant,
    Eden,
    Survivor,
    Old,
    /// The start of one object of half a region or more, which is born old and never evacuated.
    Humongous,
    /// More of the humongous object that starts below.
    Continued,
}

impl Use {
    pub fn is_young(self) -> bool {
        matches!(self, Self::Eden | Self::Survivor)
    }

    pub fn is_old(self) -> bool {
        matches!(self, Self::Old | Self::Humongous | Self::Continued)
    }
}

#[derive(Debug, Default)]
pub struct Record {
    purpose: AtomicU8,
    /// How many JNI critical sections hold an object here in place.
    pub pins: AtomicUsize,
    /// While marking runs, the top when it began: only the objects below need marks. Else zero.
    pub snapshot_top: AtomicUsize,
    /// From Remark to Cleanup, the address below which unmarked objects must not be read. Else zero.
    pub marked_below: AtomicUsize,
    /// Empty unless the region is old and [tracked](Role::Tracked).
    pub remembered: Mutex<CardSet>,
}

impl Record {
    #[inline]
    pub fn purpose(&self) -> Use {
        // SAFETY: only a `Use` is ever stored, and zero is one.
        unsafe { std::mem::transmute(self.purpose.load(Acquire)) }
    }

    pub fn set_purpose(&self, purpose: Use) {
        self.purpose.store(purpose as u8, Release);
    }

    pub fn is_pinned(&self) -> bool {
        self.pins.load(Relaxed) != 0
    }
}

/// What a reference into a region calls for. The roles from `Reclaimable` on exist only in a pause.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Nothing. Null has this role too.
    Untracked,
    /// An old region with a remembered set.
    Tracked,
    /// A young region. They all share one remembered set.
    Young,
    /// A humongous array that the pause frees, unless it meets a reference to it.
    Reclaimable,
    /// A tracked region that a later round of the pause may condemn.
    Optional,
    /// Being evacuated, to a survivor region or an old one by age.
    CondemnedYoung,
    /// Being evacuated to an old region.
    CondemnedOld,
    /// Being traced as if evacuated, but its objects must stay.
    CondemnedPinned,
}

impl Role {
    #[inline(always)]
    pub fn is_condemned(self) -> bool {
        self >= Self::CondemnedYoung
    }
}
