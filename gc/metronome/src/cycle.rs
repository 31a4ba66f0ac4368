//! One cycle, from its first quantum to its last.
//!
//! Each phase begins with a breakpoint of the same name. The world is stopped wherever there is a pacer;
//! that is the reason for each `unsafe` block that gives no other.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use molt_gc_api::{Budget, Mutator, Nanos, Progress, RootKind, RootMode, Step, Trace};
use molt_gc_kit::cells::Cache;
use molt_gc_kit::{MarkContext, Marker, ScanTask, Slots};

use crate::alarm::Crew;
use crate::barrier::{Barrier, Stage};
use crate::collector::Shared;
use crate::forecast::{Forecast, Outcome};
use crate::marks::{Stamp, WorkerMarks};
use crate::pacer::{Deadline, Pacer};
use crate::schedule::Schedule;

/// The work between two looks at the clock: some microseconds.
const PIECE: Budget = Budget(512);
/// Roots beyond this many wait among the threads' records.
const LONGEST_BACKLOG: usize = 1 << 14;

pub type Worker<'a, S> = Marker<'a, WorkerMarks<'a, S>>;

/// What the workers count, as it is named in a phase and in the cycle's totals.
const COUNTS: [(&str, &str); 3] = [
    ("Marked Objects", "marked_objects"),
    ("Marked Bytes", "marked_bytes"),
    ("Arrays Split", "arrays_split"),
];

fn counts<S>(worker: &Worker<'_, S>) -> [u64; COUNTS.len()] {
    [worker.marks.objects, worker.marks.bytes, worker.arrays_split]
}

fn marked_bytes<S>(workers: &[Worker<'_, S>]) -> usize {
    workers.iter().map(|worker| worker.marks.bytes as usize).sum()
}

struct PhaseRecord {
    name: &'static str,
    start: Nanos,
    times: Vec<Nanos>,
    /// Each of [`COUNTS`], by worker.
    counts: [(&'static str, Vec<u64>); COUNTS.len()],
}

pub struct Cycle<'a, S> {
    pub shared: &'a Shared,
    crew: &'a Crew,
    pub pacer: Pacer<'a>,
    forecast: Forecast,
    trace: Trace,
    mode: RootMode,
    workers: Vec<Worker<'a, S>>,
    phases: Vec<PhaseRecord>,
}

/// Runs and reports a cycle.
pub fn run<S: Slots>(
    shared: &Shared,
    crew: &Crew,
    schedule: &mut Schedule,
    log: &molt_gc_kit::Cycle<'_>,
    context: MarkContext<'_>,
    forecast: Forecast,
) -> Outcome {
    let (Shared { heap, barrier, .. }, MarkContext { trace, mode, .. }) = (shared, context);
    let marks = || WorkerMarks::<S>::new(&heap.marks, Stamp::of_cycle(log.id()));
    let workers = Marker::team(context, crew.gang.size(), marks);
    let phases = Vec::with_capacity(16);

    let pacer = Pacer::begin(shared, schedule, log);
    let mut cycle = Cycle { shared, crew, pacer, forecast, trace, mode, workers, phases };
    shared.verify("Before Marking");
    barrier.begin_cycle(log.id());
    cycle.mark();
    cycle.clear_weak_paths();
    cycle.sweep();
    let [moved, freed] = cycle.defragment(log.cause());
    barrier.set_stage(Stage::Idle);
    let outcome = cycle.finish(log);
    log.count("moved_objects", moved);
    log.count("emptied_regions", freed);
    outcome
}

impl<'a, S: Slots> Cycle<'a, S> {
    fn mark(&mut self) {
        let Shared { delegate, barrier, .. } = self.shared;
        self.shared.change_stage(Stage::ScanningThreads);
        delegate.arm_code_barriers();
        // Threads come first: once all are scanned, no barrier is needed for what they put in a root.
        self.phase(RootKind::Threads.name(), Self::scan_threads);
        barrier.set_stage(Stage::Marking);
        self.phase("Older Frames", |cycle| {
            cycle.share(|marker, budget| delegate.scan_older_frames(marker, budget))
        });
        for kind in RootKind::STRONG.into_iter().filter(|&kind| kind != RootKind::Threads) {
            self.phase(kind.name(), |cycle| {
                let walk = delegate.begin_roots(kind, cycle.mode);
                cycle.share(|marker, budget| delegate.walk_roots(walk, marker, budget));
                delegate.end_roots(walk);
            });
        }
        self.phase("Mark", Self::trace_to_completion);
    }

    fn clear_weak_paths(&mut self) {
        let (Shared { delegate, barrier, .. }, trace) = (self.shared, self.trace);
        barrier.set_stage(Stage::ClearingWeak);
        for step in Step::AFTER_MARKING {
            self.phase(step.name(), |cycle| {
                cycle.share(|marker, budget| delegate.run_step(trace, step, marker, budget))
            });
            if step == Step::FinalReferences {
                barrier.set_stage(Stage::Marking);
                self.phase("Mark Revived", Self::trace_to_completion);
                barrier.set_stage(Stage::Condemning);
            }
        }
    }

    fn sweep(&mut self) {
        let Shared { heap, barrier, .. } = self.shared;
        self.pacer.checkpoint("Before Sweep");
        self.note_progress();
        self.shared.change_stage(Stage::Sweeping);
        // What has been recorded since marking ended is marked already.
        self.shared.flush_records();
        while barrier.snapshot.take().is_some() {}
        self.shared.retire_caches();
        // SAFETY: see the module; caches have just been retired.
        unsafe { heap.begin_sweep() };
        self.shared.verify("After Marking");
        // SAFETY: marking is complete, and no weak path leads to an unmarked object.
        self.phase("Sweep", |cycle| cycle.alone(|budget| unsafe { heap.sweep(budget) }));
        self.shared.verify("After Sweep");
    }

    fn scan_threads(&mut self) {
        let (Shared { delegate, heap, .. }, mode) = (self.shared, self.mode);
        self.each_thread(Barrier::is_unscanned, |worker, mutator| {
            delegate.scan_newest_frames(mutator, mode, worker);
            // SAFETY: see the module. Its runs were unmarked, and from now on must be marked.
            unsafe { Cache::of(mutator) }.retire(heap);
            Barrier::set_scanned(mutator);
        });
    }

    /// Visits threads, in as many quanta as it takes, until none `is_due`.
    pub fn each_thread(
        &mut self,
        is_due: fn(&Mutator) -> bool,
        visit: impl Fn(&mut Worker<'a, S>, &Mutator),
    ) {
        let delegate = &self.shared.delegate;
        loop {
            let (deadline, one_only) = (self.pacer.deadline(), delegate.wants_breakpoint("Next Thread"));
            let (mut visited, mut left) = (0, 0);
            self.timed(|worker| {
                delegate.each_mutator(&mut |mutator: &Mutator| match is_due(mutator) {
                    false => {}
                    true if left > 0 || visited > 0 && (one_only || deadline.has_passed()) => left += 1,
                    true => {
                        visit(worker, mutator);
                        visited += 1;
                    }
                })
            });
            if left == 0 {
                return;
            }
            self.pacer.checkpoint("Next Thread");
        }
    }

    /// Has the first worker do `work`.
    pub fn timed<R>(&mut self, work: impl FnOnce(&mut Worker<'a, S>) -> R) -> R {
        let (clock, first) = (&self.shared.delegate, &mut self.workers[0]);
        let (start, result) = (clock.now(), work(first));
        first.marks.busy += clock.now() - start;
        result
    }

    /// Marks until, within one quantum, neither the workers nor the threads have anything left.
    fn trace_to_completion(&mut self) {
        let snapshot = &self.shared.barrier.snapshot;
        loop {
            self.note_progress();
            // SAFETY: threads record objects of the heap, and none ever moves.
            self.each_worker(self.forecast.is_behind(), |marker, deadline| unsafe {
                marker.mark_until(snapshot, PIECE, || deadline.has_passed())
            });
            if !snapshot.is_empty() || self.workers.iter().any(|worker| !worker.queue.is_empty()) {
                self.pacer.checkpoint("More Marking");
                continue;
            }
            self.shared.flush_records();
            if snapshot.is_empty() {
                return;
            }
        }
    }

    fn note_progress(&mut self) {
        if !self.pacer.is_synchronous() {
            self.forecast.note(self.shared.heap.usage(), marked_bytes(&self.workers));
        }
    }

    /// Has the workers do pieces of `work`, in as many quanta as it takes.
    pub fn share(&mut self, work: impl Fn(&mut Worker<'a, S>, &mut Budget) -> Progress + Sync) {
        let snapshot = &self.shared.barrier.snapshot;
        let work = |worker: &mut Worker<'a, S>, budget: &mut Budget| {
            let progress = work(worker, budget);
            // Nothing is scanned meanwhile, so each task is a whole object. A full stack would double in one step.
            if worker.queue.backlog() > LONGEST_BACKLOG {
                let tasks = std::iter::from_fn(|| worker.queue.pop()).take(2 * PIECE.0 as usize);
                snapshot.publish(tasks.map(ScanTask::object).collect());
            }
            progress
        };
        // Most steps have little to do, and are not worth waking the others for.
        if self.timed(|first| work(first, &mut { PIECE })) == Progress::Done {
            return;
        }
        loop {
            self.pacer.checkpoint("More Work");
            if self.each_worker(false, |marker, deadline| until(deadline, |budget| work(marker, budget))) {
                return;
            }
        }
    }

    /// As [`share`](Self::share), for work that only one can do at a time.
    pub fn alone(&mut self, mut work: impl FnMut(&mut Budget) -> Progress) {
        loop {
            let deadline = self.pacer.deadline();
            if self.timed(|_| until(deadline, &mut work)) == Progress::Done {
                return;
            }
            self.pacer.next_quantum();
        }
    }

    /// Runs `work` on the workers of this quantum, and returns whether each of them is done.
    fn each_worker(
        &mut self,
        is_hurried: bool,
        work: impl Fn(&mut Worker<'a, S>, Deadline<'_>) -> Progress + Sync,
    ) -> bool {
        let (clock, deadline) = (&*self.shared.delegate, self.pacer.deadline());
        let count =
            if is_hurried || self.pacer.is_synchronous() { self.workers.len() } else { self.crew.in_quanta };
        let is_done = AtomicBool::new(true);
        self.crew.gang.run_each(&mut self.workers[..count], |_, worker| {
            let start = clock.now();
            worker.marks.is_shared = count > 1;
            is_done.fetch_and(work(worker, deadline) == Progress::Done, Relaxed);
            worker.queue.withdraw();
            worker.marks.busy += clock.now() - start;
        });
        is_done.into_inner()
    }

    pub fn phase(&mut self, name: &'static str, work: impl FnOnce(&mut Self)) {
        self.pacer.checkpoint(name);
        let start = self.shared.delegate.now();
        let before: Vec<_> = self.workers.iter().map(counts).collect();
        work(self);
        let gained = |item| {
            self.workers.iter().zip(&before).map(move |(worker, before)| counts(worker)[item] - before[item])
        };
        let counts = std::array::from_fn(|item: usize| (COUNTS[item].0, gained(item).collect()));
        let times = self.workers.iter_mut().map(|worker| std::mem::take(&mut worker.marks.busy)).collect();
        self.phases.push(PhaseRecord { name, start, times, counts });
    }

    /// Ends the last quantum, and only then reports and frees metadata.
    fn finish(mut self, log: &molt_gc_kit::Cycle<'_>) -> Outcome {
        self.pacer.finish();
        for phase in self.phases {
            let counted: Vec<_> = phase
                .counts
                .into_iter()
                .filter(|(_, counts)| counts.iter().any(|&count| count > 0))
                .collect();
            log.report_paused_work(phase.name, phase.start, &phase.times, &counted);
        }
        for (item, (_, name)) in COUNTS.into_iter().enumerate() {
            log.count(name, self.workers.iter().map(|worker| counts(worker)[item]).sum());
        }
        Marker::count_overflows(log, &self.workers);
        // Beside the mutators, since one call of `free` can take the C library milliseconds.
        self.shared.delegate.breakpoint(Step::FreeClasses.name());
        log.run_steps(self.trace, &[Step::FreeClasses], &mut self.workers[0]);
        self.forecast.outcome(marked_bytes(&self.workers))
    }
}

/// Does pieces of `work`, at least one, until it is done or the deadline has passed.
fn until(deadline: Deadline<'_>, mut work: impl FnMut(&mut Budget) -> Progress) -> Progress {
    while work(&mut { PIECE }) == Progress::More {
        if deadline.has_passed() {
            return Progress::More;
        }
    }
    Progress::Done
}
