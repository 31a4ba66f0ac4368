//! The concurrent cycle, as the pauses around it see it.
//!
//! Only old objects are marked, and none of them moves until the cycle ends. The survivors of the
//! pause that starts it are *root regions*: all that they refer to is marked, before they next move.

mod cycle;
mod marks;
mod rebuild;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use molt_gc_api::{Cause, Object, Options, RootKind, RootMode, Trace};
use molt_gc_kit::{Cycle, Daemon, Gang, RootWalks, reading};
use parking_lot::{Condvar, Mutex};

use crate::collector::{G1, State};
use crate::options::CONCURRENT_WORKERS;
use crate::region::Use;

/// How much of a root region is scanned before a pause gets its chance.
const ROOT_REGION_STEP: usize = 32 << 10;

/// How far the concurrent cycle has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// There is none, and any candidates can be evacuated.
    Idle,
    /// Until Remark.
    Marking,
    /// Until Cleanup. The candidates' remembered sets are incomplete.
    Rebuilding,
    /// The marks are being cleared for the next cycle.
    Clearing,
}

pub struct Marking {
    pub daemon: Daemon<Job>,
    gang: Gang,
    /// What is left to scan of the root regions.
    root_regions: Mutex<Vec<Range<usize>>>,
    unloads_classes: AtomicBool,
    is_abandoned: AtomicBool,
    /// Signals [`Stage::Idle`].
    pub ended: Condvar,
}

/// A cycle that a pause has begun.
pub struct Job {
    id: u64,
    cause: Cause,
    trace: Trace,
    /// What the old regions held, by region, which is where marks may be set.
    snapshot: Vec<Range<usize>>,
}

impl Marking {
    pub fn new(pause_workers: usize, options: &Options) -> Self {
        let workers = match options.get(&CONCURRENT_WORKERS) as usize {
            0 => (pause_workers + 2) / 4,
            workers => workers,
        };
        Self {
            daemon: Daemon::new("G1 Main Marker"),
            gang: Gang::new("G1 Conc", workers),
            root_regions: Mutex::default(),
            unloads_classes: false.into(),
            is_abandoned: false.into(),
            ended: Condvar::new(),
        }
    }

    fn mode(&self) -> RootMode {
        if self.unloads_classes.load(Relaxed) { RootMode::Unloading } else { RootMode::All }
    }
}

impl G1 {
    /// Takes the snapshot, at the end of a young pause.
    pub fn start_marking(&self, state: &mut State, pause: &Cycle<'_>, mode: RootMode) {
        let (heap, marking, delegate, this) = (&self.heap, &self.marking, &*self.delegate, self.clone());
        // Without the thread, old regions are left to full collections.
        if !marking.daemon.start(move || this.serve_marking()) {
            return;
        }
        let (id, cause) = (state.next_cycle(), pause.cause());
        let cycle = Cycle::begin(self, delegate, (id, "Concurrent Mark Cycle", cause));
        let trace = cycle.begin_trace(mode, self.gang.size().max(marking.gang.size()), self.free_bytes());
        (state.stage, state.owed_cycle) = (Stage::Marking, None);
        state.candidates.clear(heap);
        state.policy.trigger.begin_cycle(delegate.now());
        marking.is_abandoned.store(false, Relaxed);
        marking.unloads_classes.store(mode == RootMode::Unloading, Relaxed);
        let old =
            heap.regions.claimed().filter(|region| matches!(region.purpose(), Use::Old | Use::Humongous));
        let snapshot = old
            .inspect(|region| region.snapshot_top.store(region.top(), Relaxed))
            .map(|region| region.used());
        let job = Job { id, cause, trace, snapshot: snapshot.collect() };
        *marking.root_regions.lock() = heap.holding(Use::Survivor).map(|region| region.used()).collect();
        let roots = RootWalks::new(delegate, &RootKind::STRONG, mode);
        pause.parallel("Mark Roots", &self.gang, &mut vec![(); self.gang.size()], |(), log| {
            // SAFETY: roots hold objects or null.
            roots.visit(&mut reading(heap.encoding(), unsafe { self.gatherer() }), log);
        });
        self.set_marking(true);
        if mode == RootMode::Unloading {
            delegate.arm_code_barriers();
        }
        marking.daemon.post(job);
    }

    /// Scans a little of a root region, and returns whether there was any. The caller is inside the
    /// gate, or has closed it.
    fn scan_root_region_step(&self) -> bool {
        let Some(range) = self.marking.root_regions.lock().pop() else { return false };
        let step = range.start..range.end.min(range.start + ROOT_REGION_STEP);
        // SAFETY: a survivor region is walkable, and no pause moves it while any part is listed.
        let rest = unsafe { self.gather_from(step, self.marking.mode()) }..range.end;
        if !rest.is_empty() {
            self.marking.root_regions.lock().push(rest);
        }
        true
    }

    /// Scans what is left of the root regions, in a pause that is about to move them.
    pub fn finish_root_regions(&self, pause: &Cycle<'_>) {
        if !self.marking.root_regions.lock().is_empty() {
            let scan = |_| while self.scan_root_region_step() {};
            pause.phase("Root Region Scan Waiting", || self.gang.run(self.gang.size(), &scan));
        }
    }

    /// Shows the marker a stack that is about to run, and so to change with no barrier.
    ///
    /// # Safety
    /// `owner` is a parked continuation, and marking runs.
    pub unsafe fn snapshot_stack(&self, owner: Object) {
        // SAFETY: the caller's promise.
        unsafe {
            let gather = &mut reading(self.heap.encoding(), self.gatherer());
            self.delegate.scan_continuation(owner, self.marking.mode(), gather);
        }
    }

    /// Makes the concurrent cycle give up, in a pause that is about to move old objects.
    pub fn abandon_marking(&self, state: &mut State) {
        if matches!(state.stage, Stage::Marking | Stage::Rebuilding) {
            state.stage = Stage::Clearing;
            self.marking.is_abandoned.store(true, Relaxed);
            self.marking.root_regions.lock().clear();
            self.set_marking(false);
            while self.snapshot.take().is_some() {}
        }
    }
}
