//! The collector's own thread. It applies decrements after each pause, and leads the traces.
//!
//! Decrements come first even during a trace, since they give the most memory for their cost. The two take turns
//! and never run at once. Each concurrent phase is also a breakpoint, just before it.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Budget, Cause, Mutator, Progress, RootKind, RootMode, Step, Trace};
use molt_gc_kit::{Cycle, MarkContext, Marker, Slots, reading, with_slots};

use crate::barrier::Stage;
use crate::collector::{Lxr, State};
use crate::decrements::Reaper;
use crate::evacuation::{Candidates, Evacuation};
use crate::marks::Whites;
use crate::pause::Purpose;

/// How much is marked, or done of a step, before a pause gets its chance.
const STRIDE: Budget = Budget(2048);
/// How much a pause may mark in the hope of finishing.
const LAST_MARKS: Budget = Budget(50_000);
/// The blocks that are whitened or swept in one stride.
const BLOCK_STRIDE: usize = 64;

/// A trace that has been asked for.
#[derive(Clone, Copy)]
pub struct Job {
    id: u64,
    cause: Cause,
}

impl Lxr {
    /// Starts a trace, unless one is running.
    pub fn request_trace(&self, state: &mut State, cause: Cause) {
        if state.trace.is_none() {
            let id = self.cycles.fetch_add(1, Relaxed);
            Cycle::begin(self, &*self.delegate, (id, "Trace", cause));
            state.trace = Some(Job { id, cause });
            self.daemon.post(());
        } else if cause.demands_full_collection() && !cause.is_awaited() {
            state.owed_trace = Some(cause);
        }
    }

    /// Starts a trace if the policy wants one. What counting can free `is_freed` already, or may be yet to come.
    pub fn consider_trace(&self, state: &mut State, is_freed: bool) {
        if state.trace.is_none() && state.waiting_to_compact == 0 {
            let is_due = || {
                state
                    .policy
                    .wants_trace(&self.heap, is_freed, self.delegate.now())
                    .then_some(Cause::Heuristic)
            };
            state
                .owed_trace
                .take()
                .or_else(is_due)
                .into_iter()
                .for_each(|cause| self.request_trace(state, cause));
        }
    }

    /// Returns when the running trace has ended, or else a new one. For an awaited cause, that began after the call.
    pub fn await_trace(&self, mutator: &Mutator, cause: Cause) {
        let mut state = self.lock_state(mutator);
        let wanted = state.traces_ended + 1 + u64::from(cause.is_awaited() && state.trace.is_some());
        while state.traces_ended < wanted {
            self.request_trace(&mut state, cause);
            self.delegate.block(mutator, &mut || self.trace_ended.wait(&mut state));
        }
    }

    pub fn serve(&self) {
        with_slots!(self.heap.encoding, S => {
            let mut leader = Leader::<S> { lxr: self, reapers: (0..self.gang.size()).map(|_| Reaper::new(self)).collect() };
            while self.daemon.next().is_some() {
                leader.attend();
            }
        });
    }
}

struct Leader<'a, S> {
    lxr: &'a Lxr,
    reapers: Vec<Reaper<'a, S>>,
}

/// Each `unsafe` block is inside the gate or in a pause.
impl<'a, S: Slots> Leader<'a, S> {
    fn attend(&mut self) {
        let lxr = self.lxr;
        self.pause_if_due();
        if lxr.state.lock().trace.is_none() && lxr.backlog.lock().is_busy {
            let cycle = Cycle::begin(
                lxr,
                &*lxr.delegate,
                (lxr.cycles.fetch_add(1, Relaxed), "Reclaim", Cause::Heuristic),
            );
            cycle.phase("Concurrent Decrements", || self.work(|_| Progress::Done));
            self.report_decrements(&cycle);
            lxr.consider_trace(&mut lxr.state.lock(), true);
            cycle.end();
            lxr.heap.shrink();
        }
        while let Some(job) = { lxr.state.lock().trace } {
            let (cycle, start) = (Cycle::resume(lxr, &*lxr.delegate, job.id, job.cause), lxr.delegate.now());
            self.trace(&cycle);
            self.report_decrements(&cycle);
            lxr.state.lock().policy.note_trace(lxr, lxr.delegate.now() - start);
            lxr.heap.shrink();
            let state = &mut *lxr.state.lock();
            (state.trace, state.traces_ended) = (None, state.traces_ended + 1);
            cycle.end();
            lxr.trace_ended.notify_all();
            state.owed_trace.is_some().then(|| lxr.consider_trace(state, true));
        }
    }

    fn report_decrements(&mut self, cycle: &Cycle<'_>) {
        let [decrements, freed] = self.reapers.iter_mut().fold([0; 2], |[decrements, freed], reaper| {
            [
                decrements + std::mem::take(&mut reaper.decrements),
                freed + std::mem::take(&mut reaper.freed_bytes),
            ]
        });
        cycle.count("decrements", decrements as u64);
        cycle.count("reclaimed_counted_bytes", freed as u64);
    }

    fn pause_if_due(&self) {
        let lxr = self.lxr;
        if lxr.is_pause_due.load(Relaxed) {
            let state = &mut *lxr.state.lock();
            lxr.is_pause_due.store(false, Relaxed);
            lxr.barrier.is_log_long().then(|| lxr.pause(None, state, Purpose::Count, Cause::Heuristic));
        }
    }

    /// Repeats `step` inside the gate until it is done, and between times applies every decrement that comes.
    /// A step is told how many workers it may use, and ends soon when that is no longer right.
    fn work(&mut self, mut step: impl FnMut(usize) -> Progress) {
        let lxr = self.lxr;
        loop {
            self.pause_if_due();
            let (_inside, workers) = (lxr.gate.enter(), lxr.concurrent_workers());
            if !lxr.backlog.lock().is_busy {
                match step(workers) {
                    Progress::Done => return,
                    Progress::More => continue,
                }
            }
            let is_interrupted = || lxr.interrupts(workers);
            lxr.gang.run_each(&mut self.reapers[..workers], |_, reaper| {
                reaper.decrement(workers > 1, is_interrupted)
            });
            let is_drained =
                Some(lxr.backlog.lock()).is_some_and(|it| it.batches.is_empty() && it.arrays.is_empty());
            if is_drained && self.reapers.iter_mut().all(|reaper| reaper.sweep(is_interrupted)) {
                lxr.backlog.note_done();
            }
        }
    }

    fn phase(&mut self, cycle: &Cycle<'_>, name: &str, step: impl FnMut(usize) -> Progress) {
        self.lxr.delegate.breakpoint(name);
        cycle.phase(name, || self.work(step));
    }

    /// Runs `visit` for each of `items`, a few in each step.
    fn phase_over<T>(
        &mut self,
        cycle: &Cycle<'_>,
        name: &str,
        items: impl Iterator<Item = T>,
        mut visit: impl FnMut(T),
    ) {
        let mut items = items.peekable();
        self.phase(cycle, name, |_| {
            items.by_ref().take(BLOCK_STRIDE).for_each(&mut visit);
            if items.peek().is_some() { Progress::More } else { Progress::Done }
        });
    }

    /// Runs `work` as a pause of the trace.
    fn pause<R>(&self, cycle: &Cycle<'_>, name: &str, work: impl FnOnce(&mut State) -> R) -> R {
        let lxr = self.lxr;
        lxr.delegate.breakpoint(name);
        let state = &mut *lxr.state.lock();
        cycle.pause(None, name, || (lxr.gate.close(), work(state)).1)
    }

    fn trace(&mut self, cycle: &Cycle<'_>) {
        let (lxr, heap, mode) = (self.lxr, &self.lxr.heap, cycle.full_mode());
        let candidates = self.prepare(cycle);
        // SAFETY: see the block.
        let trace = self.pause(cycle, "Snapshot", |state| unsafe {
            lxr.count_and_free(cycle, state, Purpose::Count);
            *lxr.evacuation.lock() =
                candidates.clone().map(|candidates| Evacuation { candidates, done: None });
            lxr.barrier.set_stage(Stage::Starting);
            lxr.delegate.each_mutator(&mut |mutator| lxr.barrier.inform(mutator));
            lxr.delegate.arm_code_barriers();
            let trace = cycle.begin_trace(mode, lxr.gang.size(), state.policy.free_after_trace);
            let gather = lxr.barrier.snapshot.gatherer(|object| !heap.is_white(object));
            cycle.walk_roots(&[RootKind::Threads], mode, &mut reading(S::ENCODING, gather));
            trace
        });
        let context = MarkContext { delegate: &*lxr.delegate, trace, mode, classes: heap.classes };
        let whites = || Whites::<S> {
            heap,
            candidates: candidates.as_deref(),
            is_shared: false,
            marked_bytes: 0,
            slots: PhantomData,
        };
        let mut markers = Marker::team(context, lxr.gang.size(), whites);
        self.phase(cycle, "Concurrent Decrements", |_| {
            lxr.barrier.set_stage(Stage::Marking);
            lxr.backlog.resume_postponed();
            Progress::Done
        });
        self.mark_roots(cycle, mode, &mut markers[0]);
        self.mark(cycle, ["Concurrent Mark", "Final Mark"], &mut markers, Stage::ClearingWeak);
        self.clear_weak_paths(cycle, trace, &mut markers);
        cycle.count("marked_bytes", markers.iter().map(|marker| marker.marks.marked_bytes as u64).sum());
        Marker::count_overflows(cycle, &markers);
        self.sweep(cycle);
        // No decrement can meet a dead class's instance now, and no walk.
        lxr.delegate.handshake(None, &mut |mutator| lxr.barrier.inform(mutator));
        self.step(cycle, trace, Step::FreeClasses, &mut markers[0]);
        lxr.delegate.end_trace(trace);
    }

    /// Chooses what to evacuate, and makes every old object white.
    fn prepare(&mut self, cycle: &Cycle<'_>) -> Option<std::sync::Arc<Candidates>> {
        let (lxr, heap) = (self.lxr, &self.lxr.heap);
        // SAFETY: see the block.
        self.work(|_| unsafe {
            lxr.abandon_evacuation();
            lxr.barrier.set_stage(Stage::Preparing);
            Progress::Done
        });
        // SAFETY: see the block.
        self.phase_over(cycle, "Concurrent Prepare", heap.pieces(), |memory| unsafe { heap.whiten(memory) });
        let sparse = lxr.budget.blocks_to_evacuate(heap);
        let _inside = lxr.gate.enter();
        // SAFETY: see the block.
        unsafe { Candidates::withhold(heap, sparse) }
    }

    fn mark_roots(&mut self, cycle: &Cycle<'_>, mode: RootMode, marker: &mut Marker<'_, Whites<'_, S>>) {
        let delegate = cycle.delegate();
        let mut walks: Vec<_> =
            RootKind::STRONG[1..].iter().map(|&kind| delegate.begin_roots(kind, mode)).collect();
        self.phase(cycle, "Concurrent Mark Roots", |_| {
            let is_done =
                |&mut walk: &mut _| delegate.walk_roots(walk, marker, &mut { STRIDE }) == Progress::Done;
            walks.pop_if(is_done).inspect(|&walk| delegate.end_roots(walk));
            if walks.is_empty() { Progress::Done } else { Progress::More }
        });
    }

    /// Marks until a pause finds that nothing is left, and then goes on to the `next` stage.
    fn mark(
        &mut self,
        cycle: &Cycle<'_>,
        [phase, pause]: [&str; 2],
        markers: &mut [Marker<'_, Whites<'_, S>>],
        next: Stage,
    ) {
        let (lxr, snapshot) = (self.lxr, &self.lxr.barrier.snapshot);
        loop {
            self.phase(cycle, phase, |workers| {
                let is_left = std::sync::atomic::AtomicBool::new(false);
                lxr.gang.run_each(&mut markers[..workers], |_, marker| {
                    marker.marks.is_shared = workers > 1;
                    // SAFETY: see the block.
                    let progress = unsafe { marker.mark_until(snapshot, STRIDE, || lxr.interrupts(workers)) };
                    is_left.fetch_or(progress == Progress::More, Relaxed);
                });
                if is_left.into_inner() || markers.iter().any(|it| !it.queue.is_empty()) {
                    Progress::More
                } else {
                    Progress::Done
                }
            });
            // SAFETY: see the block.
            let is_complete = self.pause(cycle, pause, |state| unsafe {
                lxr.delegate.each_mutator(&mut |mutator| {
                    lxr.barrier.old_values.flush(mutator);
                    snapshot.flush(mutator, |object| !lxr.heap.is_white(object));
                });
                lxr.take_old_values(state);
                let is_complete = markers[0].advance_from(snapshot, LAST_MARKS) == Progress::Done;
                is_complete.then(|| lxr.barrier.set_stage(next)).is_some()
            });
            if is_complete {
                return;
            }
        }
    }

    fn step(&mut self, cycle: &Cycle<'_>, trace: Trace, step: Step, marker: &mut Marker<'_, Whites<'_, S>>) {
        self.phase(cycle, step.name(), |_| cycle.delegate().run_step(trace, step, marker, &mut { STRIDE }));
    }

    fn clear_weak_paths(
        &mut self,
        cycle: &Cycle<'_>,
        trace: Trace,
        markers: &mut [Marker<'_, Whites<'_, S>>],
    ) {
        let lxr = self.lxr;
        for step in Step::AFTER_MARKING {
            self.step(cycle, trace, step, &mut markers[0]);
            if step == Step::FinalReferences {
                self.work(|_| (lxr.barrier.set_stage(Stage::Marking), Progress::Done).1);
                // A thread that saw the stage before may still be relying on the marks not to change.
                lxr.delegate.handshake(None, &mut |_| {});
                self.mark(
                    cycle,
                    ["Concurrent Mark Revived", "Final Mark Revived"],
                    markers,
                    Stage::Condemning,
                );
            }
        }
        // Likewise, one may have read a dead object from a weak path, and is about to find it white.
        lxr.delegate.handshake(None, &mut |_| {});
    }

    fn sweep(&mut self, cycle: &Cycle<'_>) {
        let (lxr, heap, mut freed) = (self.lxr, &self.lxr.heap, 0);
        self.work(|_| {
            lxr.barrier.set_stage(Stage::Sweeping);
            lxr.backlog.resume_postponed();
            Progress::Done
        });
        self.phase_over(cycle, "Concurrent Sweep", heap.pieces(), |it| {
            // SAFETY: see the block, and white objects are dead.
            freed += unsafe { heap.sweep(it, &heap.white) }
        });
        self.work(|_| {
            lxr.barrier.set_stage(Stage::Idle);
            lxr.has_traced.store(true, Relaxed);
            lxr.evacuation.lock().iter_mut().for_each(|evacuation| evacuation.done = Some(0));
            Progress::Done
        });
        cycle.count("reclaimed_traced_bytes", freed as u64);
    }
}
