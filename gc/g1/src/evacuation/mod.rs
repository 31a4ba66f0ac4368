//! A young or mixed pause.
//!
//! The first round evacuates the young regions and the mandatory old ones. While time and room
//! remain, further rounds take optional regions. The references into those that earlier rounds met
//! were saved, so no card is scanned twice.

mod collection_set;
mod copier;
mod destination;
mod heap_roots;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use hashbrown::HashSet;
use molt_gc_api::{Delegate, Nanos, Object, RootKind, RootMode, Step, Trace};
use molt_gc_kit::{AgeTable, Bitmap, Cycle, Drain, Edge, PhaseTimes, RootWalks, Slots, with_slots};
use parking_lot::Mutex;

use crate::allocation::Filling;
use crate::cards::{Card, CardState};
use crate::collector::{G1, State};
use crate::heap::Heap;
use crate::marking::Stage;
use crate::options::{EAGER_RECLAIM, EVACUATION_LIMIT};
use crate::pause::Young;
use crate::policy::{Candidate, OldChoice, PauseSample, Policy, Survival};
use crate::region::{Role, Use};
use collection_set::{CollectionSet, restore, take_remembered_sets};
use copier::{Copier, Worker};
use destination::Destination;
use heap_roots::{Claimable, DIRTY_CARDS, OBJECT_COPY, REMEMBERED_SETS, SCANNED_CARDS, Sources};

/// The roots other than code, whose constants are found by region.
const ROOTS: [RootKind; 4] =
    [RootKind::Threads, RootKind::VmHandles, RootKind::JniHandles, RootKind::Classes];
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

impl Evacuation<'_> {
    /// # Safety
    /// The object is in a condemned region.
    unsafe fn note_retained(&self, object: Object) {
        // SAFETY: the caller's promise.
        unsafe { self.retained.claim(object.address()) };
        self.has_retained[self.heap.regions.index_of(object.address())].store(true, Relaxed);
    }
}

/// The work of one round.
struct Round<'a> {
    roots: Option<RootWalks<'a>>,
    dirty: Option<Claimable<std::ops::Range<usize>>>,
    remembered: Vec<Claimable<Card>>,
    /// The regions whose code roots are yet to be claimed.
    code: Mutex<Option<Vec<usize>>>,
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
    pub unsafe fn evacuate(&self, state: &mut State, cycle: &Cycle<'_>, kind: Young) {
        let (heap, start, sources) = (&self.heap, self.delegate.now(), &Sources::new(&self.heap));
        let mut pause = cycle.phase("Pre Evacuate Collection Set", || {
            self.finish_root_regions(cycle);
            cycle.phase("Choose Collection Set", || Pause::new(self, cycle, state, sources, kind, start))
        });
        let round = pause.merge_heap_roots(sources);
        let is_thorough = kind == Young::ConcurrentStart { thorough: true };
        let threshold = if is_thorough { 0 } else { state.policy.tenuring_threshold };
        cycle.count("tenuring_threshold", threshold as u64);
        cycle.trace(pause.mode, pause.workers, self.free_bytes(), |trace| {
            let limit = self.options.get(&EVACUATION_LIMIT) as usize;
            let allowance = &AtomicUsize::new(if limit == 0 { usize::MAX } else { limit });
            let survivors = &mut Filling::new(Use::Survivor, state.policy.survivor_regions());
            let evacuation = &Evacuation {
                heap,
                delegate: &*self.delegate,
                trace,
                sources,
                survivors: Destination::new(heap, survivors, false, allowance),
                old: Destination::new(heap, &mut state.old, true, allowance),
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
        kind: Young,
        start: Nanos,
    ) -> Self {
        let (heap, policy, is_mixed) = (&g1.heap, &state.policy, kind == Young::Mixed);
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

    /// Gathers the cards that are roots of the first round.
    fn merge_heap_roots(&mut self, sources: &Sources<'_>) -> Round<'a> {
        let (g1, heap, set) = (self.g1, &self.g1.heap, &self.set);
        let young = std::mem::take(&mut *heap.young_remembered.lock());
        self.sample.young_cards = g1.dirty_cards.len() + young.len();
        self.cycle.count("refined_cards", std::mem::take(&mut g1.refinement.held.lock().refined) as u64);
        let (tracked, remembered) = (&[&set.old[..], &set.reclaimable].concat(), Mutex::new(Vec::new()));
        self.cycle.parallel("Merge Heap Roots", &g1.gang, &mut vec![(); self.workers], |(), log| {
            if log.worker() == 0 {
                log.time("Remembered Sets", |log| {
                    let mut sets = remembered.lock();
                    sets.push(Claimable::new(young.cards(heap.granularity)));
                    sets.extend(take_remembered_sets(heap, tracked));
                    log.count(
                        "Remembered Sets",
                        "Merged Cards",
                        sets.iter().map(|set| set.items.len() as u64).sum(),
                    );
                });
                log.time("Hot Card Cache", |log| {
                    let held = &mut *g1.refinement.held.lock();
                    sources.merge(held.cleaned.drain(..));
                    log.count("Hot Card Cache", "Dirty Cards", sources.merge(held.hot.drain(..)));
                });
            }
            log.time("Log Buffers", |log| {
                let (mut buffers, mut dirty) = (0, 0);
                while let Some(buffer) = g1.dirty_cards.take() {
                    (buffers, dirty) = (buffers + 1, dirty + sources.merge(buffer));
                }
                log.count("Log Buffers", "Processed Buffers", buffers);
                log.count("Log Buffers", "Dirty Cards", dirty);
            });
        });
        Round {
            roots: Some(RootWalks::new(&*g1.delegate, &ROOTS, self.mode)),
            dirty: Some(sources.chunks()),
            remembered: remembered.into_inner(),
            code: Mutex::new(Some([&set.young[..], tracked].concat())),
        }
    }

    /// Runs all rounds, and the steps that follow them.
    fn copy<S: Slots>(&mut self, copiers: &mut [Worker<'_, S>], first: Round<'_>, policy: &Policy) {
        let (cycle, heap, evacuation, mut rounds) =
            (self.cycle, &self.g1.heap, copiers[0].placement.evacuation, 0);
        self.run_round("Evacuate Collection Set", copiers, first, None);
        loop {
            let length = policy.round_length(heap, &self.set.optional, self.g1.delegate.now() - self.start);
            if length == 0 {
                break;
            }
            let regions: Vec<_> =
                self.set.optional.drain(..length).map(|candidate| candidate.index).collect();
            let round =
                cycle.phase("Merge Optional Heap Roots", || self.prepare_optional_round(copiers, &regions));
            self.run_round("Evacuate Optional Collection Set", copiers, round, Some(&regions));
            rounds += 1;
        }
        cycle.phase("Weak Processing", || {
            cycle.share_steps(evacuation.trace, &Step::AFTER_MARKING, &self.g1.gang, copiers)
        });
        let mut promoted = [0; 3];
        for Worker { placement: copier, .. } in copiers {
            copier.retire();
            self.logged.push(std::mem::take(&mut copier.logged));
            self.ages.iter_mut().zip(copier.tally.survived).for_each(|(total, bytes)| *total += bytes);
            promoted.iter_mut().zip(copier.tally.promoted).for_each(|(total, bytes)| *total += bytes);
        }
        let ([from_eden, from_survivors, from_old], survived) = (promoted, self.ages.iter().sum::<usize>());
        self.sample.eden.after = self.ages[0] + from_eden;
        self.sample.survivors.after = survived - self.ages[0] + from_survivors;
        self.sample.copied_bytes = survived + from_eden + from_survivors + from_old;
        let has_retained = |&index: &usize| evacuation.has_retained[index].load(Relaxed);
        self.failed = self.set.condemned(heap).map(|region| region.index()).filter(has_retained).collect();
        cycle.count("survived_bytes", survived as u64);
        cycle.count("promoted_bytes", (from_eden + from_survivors) as u64);
        cycle.count("evacuated_old_bytes", from_old as u64);
        cycle.count("optional_rounds", rounds);
    }

    fn prepare_optional_round<S: Slots>(
        &mut self,
        copiers: &mut [Worker<'_, S>],
        regions: &[usize],
    ) -> Round<'a> {
        let (heap, evacuation) = (&self.g1.heap, copiers[0].placement.evacuation);
        let condemned: HashSet<_> = regions.iter().collect();
        for Worker { placement: copier, .. } in copiers {
            copier.flush();
            // A reference from one of these regions is met again, in its holder's copy, if that lives.
            let stays = |edge: &Edge| !condemned.contains(&heap.regions.index_of(edge.address()));
            copier.optional_references.values_mut().for_each(|edges| edges.retain(stays));
        }
        regions.iter().for_each(|&index| self.set.condemn(heap, evacuation.sources, index));
        let needs_roots = evacuation.roots_reach_optional.swap(false, Relaxed);
        Round {
            roots: needs_roots.then(|| RootWalks::new(&*self.g1.delegate, &ROOTS, self.mode)),
            dirty: None,
            remembered: take_remembered_sets(heap, regions).collect(),
            code: Mutex::new(Some(regions.to_vec())),
        }
    }

    fn run_round<S: Slots>(
        &mut self,
        name: &str,
        copiers: &mut [Worker<'_, S>],
        round: Round<'_>,
        optional: Option<&[usize]>,
    ) {
        let (g1, start) = (self.g1, self.g1.delegate.now());
        let times = self.cycle.parallel(name, &g1.gang, copiers, |copier, log| {
            copier.enlist();
            round.roots.iter().for_each(|roots| roots.visit(copier, log));
            round.dirty.iter().for_each(|chunks| heap_roots::scan_dirty_cards(copier, chunks, log));
            heap_roots::scan_remembered_sets(copier, &round.remembered, log);
            optional
                .into_iter()
                .for_each(|regions| heap_roots::queue_optional_references(copier, regions, log));
            log.time("Code Root Scan", |log| {
                let regions = round.code.lock().take();
                // SAFETY: this is a pause, and listed constants exist.
                let update = |regions: Vec<_>| unsafe {
                    g1.code_roots.update(&g1.heap, &regions, |it| copier.evacuate_root(it))
                };
                log.count("Code Root Scan", "Scanned Constants", regions.map_or(0, update) as u64);
            });
            copier.finish(OBJECT_COPY, log);
        });
        self.learn_from(&times, g1.delegate.now() - start);
    }

    /// Splits the length of a round between cards and copying, as the workers' time was split.
    fn learn_from(&mut self, times: &PhaseTimes, length: Nanos) {
        let spent = |part| times.times(part).iter().sum::<Nanos>() as f64;
        let busy = times.totals().iter().sum::<Nanos>() as f64 - spent("Termination");
        let scale = length as f64 / busy.max(1.0);
        self.sample.copy_time += scale * spent(OBJECT_COPY);
        for part in [DIRTY_CARDS, REMEMBERED_SETS] {
            self.sample.scan_time += scale * spent(part);
            self.sample.scanned_cards += times.counts(part, SCANNED_CARDS).iter().sum::<u64>() as usize;
        }
    }

    /// Frees the regions that have been emptied, and returns the others and the cards to their usual state.
    unsafe fn reclaim(&mut self, state: &mut State, sources: &Sources<'_>) {
        let (g1, cycle, heap, set) = (self.g1, self.cycle, &self.g1.heap, &self.set);
        state.candidates.remove_condemned(heap);
        set.optional.iter().for_each(|candidate| heap.set_role(heap.region(candidate.index), Role::Tracked));
        // SAFETY: the regions are in the heap, and no worker is running.
        cycle.phase("Clear Card Table", || {
            sources.touched().for_each(|region| unsafe { heap.cards.fill(region.used(), CardState::Clean) })
        });
        if !self.failed.is_empty() {
            let (failed, mut restored) =
                (Claimable::new(self.failed.clone()), vec![Vec::new(); self.workers]);
            cycle.parallel("Restore Retained Regions", &g1.gang, &mut restored, |restored, _| {
                while let Some(&index) = failed.claim() {
                    // SAFETY: the evacuation is complete, and the region is this worker's.
                    restored.push(Candidate {
                        index,
                        live_bytes: unsafe { restore(heap, &state.retained, heap.region(index)) },
                    });
                }
            });
            // Every reference to a retained object has been logged, so a new remembered set will be complete.
            let is_worthy = |it: &Candidate| {
                state.stage == Stage::Idle && state.policy.is_worth_evacuating(heap, it.live_bytes)
            };
            restored
                .concat()
                .into_iter()
                .filter(is_worthy)
                .for_each(|candidate| state.candidates.add(heap, candidate));
        }
        cycle.phase("Free Collection Set", || {
            // SAFETY: a region that is still condemned holds only dead objects and abandoned copies.
            set.condemned(heap)
                .filter(|region| heap.role(region).is_condemned())
                .for_each(|region| _ = unsafe { heap.free(region) });
        });
        let unreached = set
            .reclaimable
            .iter()
            .map(|&index| heap.region(index))
            .filter(|region| heap.role(region) == Role::Reclaimable);
        // SAFETY: no reference to these objects was found.
        let reclaimed: usize = cycle.phase("Eagerly Reclaim Humongous Objects", || {
            unreached.map(|region| unsafe { heap.free(region) }).sum()
        });
        cycle.parallel("Redirty Logged Cards", &g1.gang, &mut self.logged, |cards, log| {
            // SAFETY: logged cards are in regions that have been claimed.
            cards.retain(|&card| unsafe {
                !heap.old_part(card.start()..card.end()).is_empty()
                    && heap.cards.change(card, CardState::Clean, CardState::Dirty)
            });
            log.count("Redirty Cards", "Redirtied Cards", cards.len() as u64);
            cards.chunks(1024).for_each(|buffer| g1.dirty_cards.publish(buffer.to_vec()));
        });
        cycle.count("young_regions", set.young.len() as u64);
        cycle.count("old_regions", set.old.len() as u64);
        cycle.count("retained_regions", self.failed.len() as u64);
        cycle.count("reclaimed_humongous_regions", reclaimed as u64);
        cycle.count("coarsenings", heap.coarsenings.swap(0, Relaxed));
    }
}
