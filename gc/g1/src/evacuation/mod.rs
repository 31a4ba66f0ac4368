//! A young or mixed pause: choose the collection set, gather its roots, copy in rounds, and reclaim.

mod collection_set;
mod copier;
mod destination;
mod heap_roots;
mod reclaim;
mod rounds;

use std::sync::atomic::{AtomicBool, AtomicUsize};

use molt_gc_api::{Delegate, Nanos, RootMode, Trace};
use molt_gc_kit::remembered::Card;
use molt_gc_kit::{AgeTable, Bitmap, Cycle, Filling, PauseSample, Survival, with_slots};

use crate::collector::{G1, State};
use crate::heap::Heap;
use crate::options::{EAGER_RECLAIM, EVACUATION_LIMIT};
use crate::pause::PauseKind;
use crate::policy::OldChoice;
use crate::region::Use;
use collection_set::CollectionSet;
use copier::Copier;
use destination::Destination;
use heap_roots::Sources;

/// Unless the user has set their number, a pause has one worker for each this many nanoseconds that
/// it is predicted to take: a lone worker needs no atomic updates, and wakes nobody.
const TIME_PER_WORKER: f64 = 300_000.0;

/// What the workers of a pause share.
pub struct Evacuation<'a> {
    heap: &'a Heap,
    delegate: &'a dyn Delegate,
    trace: Trace,
    sources: &'a Sources<'a>,
    survivors: Destination<'a>,
    old: Destination<'a>,
    retained: &'a Bitmap,
    /// For each region, whether it has a retained object.
    has_retained: Vec<AtomicBool>,
    /// Whether the roots must be walked again in an optional round.
    roots_reach_optional: AtomicBool,
}

/// A pause in progress, on the thread that leads it.
struct Pause<'a> {
    g1: &'a G1,
    cycle: &'a Cycle<'a>,
    start: Nanos,
    mode: RootMode,
    workers: usize,
    set: CollectionSet,
    sample: PauseSample,
    ages: AgeTable,
    /// For each worker, the cards that must be dirty afterwards.
    logged: Vec<Vec<Card>>,
    /// The condemned regions that have retained objects.
    failed: Vec<usize>,
}

impl G1 {
    /// # Safety
    /// The world is stopped, the gate is closed and buffers are retired.
    pub unsafe fn evacuate(&self, state: &mut State, cycle: &Cycle<'_>, kind: PauseKind) {
        let (heap, start, sources) = (&self.heap, self.delegate.now(), &Sources::new(&self.heap));
        let mut pause = cycle.phase("Pre Evacuate Collection Set", || {
            self.finish_root_regions(cycle);
            cycle.phase("Choose Collection Set", || Pause::new(self, cycle, state, sources, kind, start))
        });
        let round = pause.merge_heap_roots(sources);
        let is_thorough = kind == PauseKind::ConcurrentStart { thorough: true };
        let threshold = if is_thorough { 0 } else { state.policy.tenuring_threshold };
        cycle.count("tenuring_threshold", threshold as u64);
        cycle.trace(pause.mode, pause.workers, self.free_bytes(), |trace| {
            let limit = self.options.get(&EVACUATION_LIMIT) as usize;
            let allowance = &AtomicUsize::new(if limit == 0 { usize::MAX } else { limit });
            let survivors = &mut Filling::new(state.policy.survivor_regions());
            let evacuation = &Evacuation {
                heap,
                delegate: &*self.delegate,
                trace,
                sources,
                survivors: Destination { heap, purpose: Use::Survivor, filling: survivors.into(), allowance },
                old: Destination { heap, purpose: Use::Old, filling: (&mut state.old).into(), allowance },
                retained: &state.retained,
                has_retained: heap.regions.all().iter().map(|_| false.into()).collect(),
                roots_reach_optional: false.into(),
            };
            with_slots!(heap.encoding(), S => {
                pause.copy(&mut Copier::<S>::team(evacuation, pause.workers, threshold), round, &state.policy);
            });
        });
        // SAFETY: every live object of the condemned regions has been copied or retained.
        cycle.phase("Post Evacuate Collection Set", || unsafe { pause.reclaim(state, sources) });
        let now = self.delegate.now();
        pause.sample.time = (now - start) as f64;
        state.policy.after_young(heap, &pause.sample, &pause.ages, pause.set.old.len(), now);
    }
}

impl<'a> Pause<'a> {
    fn new(
        g1: &'a G1,
        cycle: &'a Cycle<'a>,
        state: &State,
        sources: &Sources<'_>,
        kind: PauseKind,
        start: Nanos,
    ) -> Self {
        let (heap, policy, is_mixed) = (&g1.heap, &state.policy, kind == PauseKind::Mixed);
        let old = if is_mixed { policy.choose_old(heap, &state.candidates) } else { OldChoice::default() };
        let workers = match g1.config.workers {
            None if !is_mixed => g1.gang.size().min(1 + (policy.young_time(heap) / TIME_PER_WORKER) as usize),
            _ => g1.gang.size(),
        };
        let held = |purpose| Survival { before: heap.bytes_in(purpose), after: 0 };
        Self {
            g1,
            cycle,
            start,
            mode: if is_mixed { RootMode::All } else { RootMode::Young },
            workers,
            sample: PauseSample {
                eden: held(Use::Eden),
                survivors: held(Use::Survivor),
                ..PauseSample::default()
            },
            set: CollectionSet::new(heap, sources, old, g1.options.get(&EAGER_RECLAIM) != 0),
            ages: AgeTable::default(),
            logged: Vec::new(),
            failed: Vec::new(),
        }
    }
}
