//! One cycle, from its first quantum to its last.
//!
//! Each phase begins with a breakpoint of the same name. The world is stopped wherever there is a pacer;
//! that is the reason for each `unsafe` block that gives no other.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use molt_gc_api::{Budget, Mutator, Nanos, Progress, RootKind, RootMode, Step, Trace};
use molt_gc_kit::{MarkContext, Marker, Slots};

use crate::alarm::Crew;
use crate::barrier::{Barrier, Stage};
use crate::cache::Cache;
use crate::collector::Shared;
use crate::forecast::Forecast;
use crate::marks::{Stamp, WorkerMarks};
use crate::pacer::{Deadline, Pacer};
use crate::schedule::Schedule;

/// The work between two looks at the clock: some microseconds.
const PIECE: Budget = Budget(512);

type Worker<'a, S> = Marker<'a, WorkerMarks<'a, S>>;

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

struct Cycle<'a, S> {
    shared: &'a Shared,
    crew: &'a Crew,
    pacer: Pacer<'a>,
    forecast: Forecast,
    trace: Trace,
    mode: RootMode,
    workers: Vec<Worker<'a, S>>,
    phases: Vec<PhaseRecord>,
}

/// Runs and reports a cycle, and returns how many bytes it found live.
pub fn run<S: Slots>(
    shared: &Shared,
    crew: &Crew,
    schedule: &mut Schedule,
    log: &molt_gc_kit::Cycle<'_>,
    context: MarkContext<'_>,
    forecast: Forecast,
) -> usize {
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
    cycle.finish(log)
}

impl<'a, S: Slots> Cycle<'a, S> {
    fn mark(&mut self) {
        let Shared { delegate, barrier, .. } = self.shared;
        delegate.each_mutator(&mut |mutator| barrier.reset(mutator));
        delegate.arm_code_barriers();
        // Threads come first: once all are scanned, no barrier is needed for what they put in a root.
        self.phase(RootKind::Threads.name(), Self::scan_threads);
        barrier.set_stage(Stage::Marking);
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
        let Shared { delegate, heap, barrier, .. } = self.shared;
        self.pacer.checkpoint("Before Sweep");
        barrier.set_stage(Stage::Idle);
        delegate.each_mutator(&mut |mutator| barrier.reset(mutator));
        // What has been recorded since marking ended is marked already.
        self.shared.flush_records();
        while barrier.snapshot.take().is_some() {}
        self.shared.retire_caches();
        heap.begin_sweep();
        self.shared.verify("After Marking");
        // SAFETY: marking is complete, and no weak path leads to an unmarked object.
        self.phase("Sweep", |cycle| cycle.alone(|budget| unsafe { heap.sweep(budget) }));
        self.shared.verify("After Sweep");
    }

    fn scan_threads(&mut self) {
        let (Shared { delegate, heap, .. }, mode) = (self.shared, self.mode);
        loop {
            let (deadline, worker) = (self.pacer.deadline(), &mut self.workers[0]);
            let (mut scanned, mut left) = (0, 0);
            let one_only = delegate.wants_breakpoint("Next Thread");
            let start = delegate.now();
            delegate.each_mutator(&mut |mutator: &Mutator| match Barrier::is_unscanned(mutator) {
                false => {}
                true if left > 0 || scanned > 0 && (one_only || deadline.has_passed()) => left += 1,
                true => {
                    delegate.scan_mutator(mutator, mode, worker);
                    // SAFETY: see the module. Its runs were unmarked, and from now on must be marked.
                    unsafe { Cache::of(mutator) }.retire(heap);
                    Barrier::set_scanned(mutator);
                    scanned += 1;
                }
            });
            worker.marks.busy += delegate.now() - start;
            if left == 0 {
                return;
            }
            self.pacer.checkpoint("Next Thread");
        }
    }

    /// Marks until, within one quantum, neither the workers nor the threads have anything left.
    fn trace_to_completion(&mut self) {
        let snapshot = &self.shared.barrier.snapshot;
        loop {
            let is_behind = self.forecast.is_behind(self.shared.heap.usage(), marked_bytes(&self.workers));
            // SAFETY: threads record objects of the heap, and none ever moves.
            self.each_worker(is_behind, |marker, deadline| unsafe {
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

    /// Has the workers do pieces of `work`, in as many quanta as it takes.
    fn share(&mut self, work: impl Fn(&mut Worker<'a, S>, &mut Budget) -> Progress + Sync) {
        // Most steps have little to do, and are not worth waking the others for.
        let (clock, first) = (&self.shared.delegate, &mut self.workers[0]);
        let (start, progress) = (clock.now(), work(first, &mut { PIECE }));
        first.marks.busy += clock.now() - start;
        if progress == Progress::Done {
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
    fn alone(&mut self, mut work: impl FnMut(&mut Budget) -> Progress) {
        loop {
            let start = self.shared.delegate.now();
            let progress = until(self.pacer.deadline(), &mut work);
            self.workers[0].marks.busy += self.shared.delegate.now() - start;
            if progress == Progress::Done {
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

    fn phase(&mut self, name: &'static str, work: impl FnOnce(&mut Self)) {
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
    fn finish(mut self, log: &molt_gc_kit::Cycle<'_>) -> usize {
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
        marked_bytes(&self.workers)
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
