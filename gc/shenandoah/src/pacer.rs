//! Slows allocation down to the pace of a cycle that would otherwise run out of room.
//!
//! Each phase may spend a share of the memory that is free when it begins, and earns it as its work gets done.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use molt_gc_api::{Mutator, Stall};
use molt_gc_kit::concurrent::{Core, Pressure};
use parking_lot::Mutex;

use crate::region::RegionRecord;

const NAP: Duration = Duration::from_micros(200);
/// The part of its allowance that a phase has before it has done anything.
const ADVANCE: f64 = 0.1;

/// The work of a phase, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// Marking finds about as much as last time, and at most all that is in use.
    Marking { expected: usize, most: usize },
    /// Workers [report](Pacer::report) their way through this much.
    Known(usize),
}

impl Work {
    fn progress(self, done: usize) -> f64 {
        let share = |total: usize| (done as f64 / total.max(1) as f64).min(1.0);
        match self {
            Self::Marking { expected, most } => 0.8 * share(expected) + 0.2 * share(most),
            Self::Known(total) => share(total),
        }
    }
}

#[derive(Clone, Copy)]
struct Quota {
    work: Work,
    /// How much had been allocated when the phase began, and how much more may be by its end.
    allocated: usize,
    allowance: usize,
}

pub struct Pacer {
    max_delay: Duration,
    quota: Mutex<Option<Quota>>,
    reported: AtomicUsize,
    delayed_nanos: AtomicU64,
}

impl Pacer {
    pub fn new(max_delay: Duration) -> Self {
        Self { max_delay, quota: Mutex::default(), reported: 0.into(), delayed_nanos: 0.into() }
    }

    pub fn begin(&self, core: &Core<RegionRecord>, work: Work, allowance: usize) {
        self.reported.store(0, Relaxed);
        *self.quota.lock() = Some(Quota { work, allocated: core.arena.allocated(), allowance });
    }

    pub fn report(&self, bytes: usize) {
        self.reported.fetch_add(bytes, Relaxed);
    }

    /// Ends the cycle, and returns for how many nanoseconds it held threads back.
    pub fn end(&self) -> u64 {
        *self.quota.lock() = None;
        self.delayed_nanos.swap(0, Relaxed)
    }

    fn is_ahead(&self, core: &Core<RegionRecord>, bytes: usize) -> bool {
        let Some(Quota { work, allocated, allowance }) = *self.quota.lock() else { return false };
        let done = match work {
            Work::Marking { .. } => core.liveness.marked_bytes(),
            Work::Known(_) => self.reported.load(Relaxed),
        };
        let earned = allowance as f64 * (ADVANCE + (1.0 - ADVANCE) * work.progress(done));
        core.arena.allocated() + bytes > allocated + earned as usize
            && core.director.pressure() != Pressure::Starving
    }

    /// Holds the calling thread back until the cycle has earned `bytes` more. This is a safepoint.
    pub fn pace(&self, core: &Core<RegionRecord>, mutator: &Mutator, bytes: usize) {
        if self.max_delay.is_zero() || !self.is_ahead(core, bytes) {
            return;
        }
        core.director.note_pacing();
        let (start, since) = (Instant::now(), core.delegate.now());
        core.delegate.block(mutator, &mut || {
            while self.is_ahead(core, bytes) && start.elapsed() < self.max_delay {
                std::thread::sleep(NAP);
            }
        });
        core.delegate.report_stall(Stall::Pacing, since);
        self.delayed_nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    }
}
