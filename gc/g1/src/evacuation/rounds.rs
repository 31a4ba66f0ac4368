//! The rounds of a pause.
//!
//! The first evacuates the young regions and the mandatory old ones. While time and room remain,
//! further rounds take optional regions. The references into those that earlier rounds met were
//! saved, so no card is scanned twice.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use molt_gc_api::{Nanos, RootKind, Step};
use molt_gc_kit::remembered::{Card, CardSet, Constants};
use molt_gc_kit::{Claimable, Drain, Edge, PhaseTimes, RootWalks, Slots, WorkerLog};

use super::Pause;
use super::copier::Worker;
use super::heap_roots::{self, DIRTY_CARDS, OBJECT_COPY, REMEMBERED_SETS, SCANNED_CARDS, Sources};
use crate::policy::Policy;

/// The roots other than code, whose constants are found by region.
const ROOTS: [RootKind; 4] =
    [RootKind::Threads, RootKind::VmHandles, RootKind::JniHandles, RootKind::Classes];

/// The work of one round.
pub struct Round<'a> {
    roots: Option<RootWalks<'a>>,
    dirty: Option<Claimable<Range<usize>>>,
    remembered: Vec<Claimable<Card>>,
    constants: Constants<'a>,
}

impl<'a> Pause<'a> {
    /// Gathers the cards that are roots of the first round.
    pub(super) fn merge_heap_roots(&mut self, sources: &Sources<'_>) -> Round<'a> {
        let (g1, set, young) =
            (self.g1, &self.set, std::mem::take(&mut *self.g1.heap.young_remembered.lock()));
        self.sample.young_cards = g1.dirty_cards.listed() + young.count();
        self.cycle.count("refined_cards", std::mem::take(&mut g1.refinement.held.lock().refined) as u64);
        let regions = [&set.young[..], &set.old, &set.reclaimable].concat();
        let round = self.merge("Merge Heap Roots", &young, regions, true, |log| {
            if log.worker() == 0 {
                log.time("Hot Card Cache", |log| {
                    let held = &mut *g1.refinement.held.lock();
                    sources.merge(held.cleaned.drain(..));
                    log.count("Hot Card Cache", "Dirty Cards", sources.merge(held.hot.cards().drain(..)));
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
        Round { dirty: Some(sources.chunks()), ..round }
    }

    /// Prepares a round for `regions`. The workers list the cards of `young` and of those regions' own
    /// remembered sets, and then do `more`. The sets start afresh: what is still true is found again.
    fn merge(
        &self,
        name: &str,
        young: &CardSet,
        regions: Vec<usize>,
        needs_roots: bool,
        more: impl Fn(&mut WorkerLog) + Sync,
    ) -> Round<'a> {
        let (g1, heap, workers) = (self.g1, &self.g1.heap, self.workers);
        let regions = regions.iter().map(|&index| heap.region(index));
        let old = Claimable::new(regions.clone().filter(|region| region.purpose().is_old()).collect());
        let mut lists = vec![Vec::new(); workers];
        self.cycle.parallel(name, &g1.gang, &mut lists, |lists, log| {
            log.time("Remembered Sets", |log| {
                lists.push(young.cards(heap.granularity, log.worker(), workers));
                while let Some(region) = old.claim() {
                    lists.push(std::mem::take(&mut *region.remembered.lock()).cards(heap.granularity, 0, 1));
                }
                log.count("Remembered Sets", "Merged Cards", lists.iter().map(|it| it.len() as u64).sum());
            });
            more(log);
        });
        Round {
            roots: needs_roots.then(|| RootWalks::new(&*g1.delegate, &ROOTS, self.mode)),
            dirty: None,
            remembered: lists.into_iter().flatten().map(Claimable::new).collect(),
            constants: g1.code_roots.take(regions.map(|region| region.start())),
        }
    }

    /// Runs all rounds, and the steps that follow them.
    pub(super) fn copy<S: Slots>(
        &mut self,
        copiers: &mut [Worker<'_, S>],
        first: Round<'_>,
        policy: &Policy,
    ) {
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
            let round = self.prepare_optional_round(copiers, &regions);
            self.run_round("Evacuate Optional Collection Set", copiers, round, Some(&regions));
            rounds += 1;
        }
        cycle.phase("Weak Processing", || {
            cycle.share_steps(evacuation.trace, &Step::AFTER_MARKING, &self.g1.gang, copiers)
        });
        cycle.count("optional_rounds", rounds);
        self.retire(copiers);
    }

    /// Takes the workers' results.
    fn retire<S: Slots>(&mut self, copiers: &mut [Worker<'_, S>]) {
        let (cycle, heap, evacuation) = (self.cycle, &self.g1.heap, copiers[0].placement.evacuation);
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
        self.merge("Merge Optional Heap Roots", &CardSet::default(), regions.to_vec(), needs_roots, |_| {})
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
            if let Some(regions) = optional {
                heap_roots::queue_optional_references(copier, regions, log);
            }
            log.time("Code Root Scan", |log| {
                // SAFETY: this is a pause, and constants refer to objects.
                let count = unsafe { round.constants.update(|constant| copier.evacuate_root(constant)) };
                log.count("Code Root Scan", "Scanned Constants", count as u64);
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
}
