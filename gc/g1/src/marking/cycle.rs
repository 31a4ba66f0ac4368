//! The concurrent cycle, on the thread that leads it. Each phase is also a breakpoint, just before it.
//!
//! A record of the snapshot is live, or else an old object that stays in place until the cycle ends.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Budget, Progress, Step};
use molt_gc_kit::{Cycle, Drain, MarkContext, Marker, Slots, with_slots};

use super::marks::RegionMarks;
use super::{Job, Stage};
use crate::collector::{G1, State};
use crate::policy::Candidate;
use crate::region::Use;

/// How much a marker does before a pause gets its chance.
const MARKING_STEP: Budget = Budget(2048);
/// How many bytes are given back before a pause gets its chance.
const UNCOMMIT_STEP: usize = 8 << 20;

type Worker<'a, S> = Marker<'a, RegionMarks<'a, S>>;

impl G1 {
    pub(super) fn serve_marking(&self) {
        while let Some(job) = self.marking.daemon.next() {
            let cycle = Cycle::resume(self, &*self.delegate, job.id, job.cause);
            let is_marked = with_slots!(self.heap.encoding(), S => self.mark::<S>(&cycle, &job));
            let is_complete = is_marked && self.rebuild(&cycle);
            cycle.phase("Concurrent Cleanup for Next Mark", || {
                // SAFETY: the ranges are in the heap, and nothing reads the marks in this stage.
                job.snapshot.iter().for_each(|range| unsafe { self.heap.marks.clear_blocks(range.clone()) });
            });
            self.uncommit(&cycle);
            cycle.count("abandoned", (!is_complete).into());
            let mut state = self.state.lock();
            state.stage = Stage::Idle;
            cycle.end();
            self.marking.ended.notify_all();
        }
    }

    /// Repeats `step` inside the gate on each concurrent worker, until it returns `false` there.
    pub(super) fn concurrently<W: Send>(
        &self,
        cycle: &Cycle<'_>,
        name: &str,
        workers: &mut [W],
        step: impl Fn(&mut W) -> bool + Sync,
    ) {
        self.delegate.breakpoint(name);
        cycle.parallel(name, &self.marking.gang, workers, |worker, _| {
            let is_abandoned = || self.marking.is_abandoned.load(Relaxed);
            while Some(self.gate.enter()).is_some_and(|_inside| !is_abandoned() && step(worker)) {}
        });
    }

    /// Runs `work` as a pause of the cycle, and returns `true`, unless the cycle has been abandoned.
    pub(super) fn unless_abandoned(
        &self,
        cycle: &Cycle<'_>,
        name: &str,
        work: impl FnOnce(&mut State),
    ) -> bool {
        self.delegate.breakpoint(name);
        let mut state = self.state.lock();
        let goes_on = !self.marking.is_abandoned.load(Relaxed);
        if goes_on {
            cycle.pause(None, name, || self.while_closed(&mut state, name, work));
        }
        goes_on
    }

    /// Marks, up to the end of Remark, frees dead classes, and ends the trace. Returns whether it got that far.
    fn mark<S: Slots>(&self, cycle: &Cycle<'_>, job: &Job) -> bool {
        let (delegate, concurrent) = (&*self.delegate, self.marking.gang.size());
        let context =
            MarkContext { delegate, trace: job.trace, mode: self.marking.mode(), classes: self.heap.classes };
        let mut workers =
            Marker::team(context, self.gang.size().max(concurrent), || RegionMarks::<S>::new(&self.heap));
        self.concurrently(cycle, "Concurrent Scan Root Regions", &mut vec![(); concurrent], |()| {
            self.scan_root_region_step()
        });
        workers[0].marks.is_shared = concurrent > 1;
        self.concurrently(cycle, "Concurrent Mark From Roots", &mut workers[..concurrent], |worker| {
            // SAFETY: see the module.
            unsafe {
                worker.mark_until(&self.snapshot, MARKING_STEP, || self.gate.is_closing()) == Progress::More
            }
        });
        workers[0].marks.is_shared = true;
        let is_marked =
            self.unless_abandoned(cycle, "Remark", |state| self.remark(state, cycle, job, &mut workers));
        Marker::count_overflows(cycle, &workers);
        if is_marked {
            // No walk reads an unmarked object any more, so its class can go, even if the cycle is abandoned.
            self.in_steps(cycle, "Concurrent Free Classes", || {
                delegate.run_step(job.trace, Step::FreeClasses, &mut workers[0], &mut { MARKING_STEP })
                    == Progress::More
            });
        }
        delegate.end_trace(job.trace);
        is_marked
    }

    /// Repeats `step` inside the gate on this thread, until it returns `false`.
    fn in_steps(&self, cycle: &Cycle<'_>, name: &str, mut step: impl FnMut() -> bool) {
        self.delegate.breakpoint(name);
        cycle.phase(name, || while Some(self.gate.enter()).is_some_and(|_inside| step()) {});
    }

    /// Gives the kernel the free regions' pages, if there are far more than the capacity.
    fn uncommit(&self, cycle: &Cycle<'_>) {
        let regions = &self.heap.regions;
        let kept = || self.capacity.load(Relaxed).max(regions.in_use());
        if regions.committed() > kept() + kept() / 4 {
            self.in_steps(cycle, "Concurrent Uncommit", || {
                let before = regions.committed();
                regions.uncommit_down_to(
                    kept().max(before.saturating_sub(UNCOMMIT_STEP.div_ceil(regions.size()))),
                );
                regions.committed() < before
            });
        }
    }

    fn remark<S: Slots>(
        &self,
        state: &mut State,
        cycle: &Cycle<'_>,
        job: &Job,
        workers: &mut [Worker<'_, S>],
    ) {
        let sharers = &mut workers[..self.gang.size()];
        cycle.parallel("Finalize Marking", &self.gang, sharers, |worker, log| {
            worker.enlist();
            // SAFETY: see the module.
            let _all_of_it =
                log.time("Trace", |_| unsafe { worker.advance_from(&self.snapshot, Budget::UNLIMITED) });
            worker.finish("Trace", log);
        });
        self.set_marking(false);
        cycle.phase("Weak Processing", || {
            cycle.share_steps(job.trace, &Step::AFTER_MARKING, &self.gang, sharers)
        });
        workers
            .iter_mut()
            .for_each(|worker| self.dirty_cards.publish(std::mem::take(&mut worker.marks.dirtied)));
        let marked_bytes = |index| workers.iter().filter_map(|worker| worker.marks.bytes.get(index)).sum();
        cycle.phase("Select Candidates", || self.judge_regions(state, cycle, marked_bytes));
        state.stage = Stage::Rebuilding;
    }

    /// Frees the old regions in which nothing lives, and makes candidates of those in which little does.
    fn judge_regions(&self, state: &mut State, cycle: &Cycle<'_>, marked_bytes: impl Fn(usize) -> usize) {
        let (heap, mut live_total, mut freed) = (&self.heap, 0, 0);
        state.old.open.clear();
        for region in
            heap.regions.claimed().filter(|region| matches!(region.purpose(), Use::Old | Use::Humongous))
        {
            let snapshot_top = region.snapshot_top.swap(0, Relaxed).max(region.start());
            let newer = heap.run_of(region).iter().map(|part| part.used().len()).sum::<usize>();
            let is_humongous = region.purpose() == Use::Humongous;
            let newer = if is_humongous && snapshot_top > region.start() {
                0
            } else {
                newer - (snapshot_top - region.start())
            };
            let live_bytes = marked_bytes(region.index()) + newer;
            live_total += live_bytes;
            if live_bytes == 0 {
                // SAFETY: nothing in it is live, and this is a pause.
                freed += unsafe { heap.free(region) };
            } else if !is_humongous {
                if live_bytes < region.used().len() {
                    region.marked_below.store(snapshot_top, Relaxed);
                }
                if state.policy.is_worth_evacuating(heap, live_bytes) {
                    state.candidates.add(heap, Candidate { index: region.index(), live_bytes });
                }
            }
        }
        state.policy.after_marking(heap, live_total, &mut state.candidates);
        self.widen_eden(state);
        cycle.count("live_bytes", live_total as u64);
        cycle.count("freed_regions", freed as u64);
        cycle.count("candidate_regions", state.candidates.len() as u64);
    }
}
