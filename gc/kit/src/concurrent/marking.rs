//! Marking beside the threads, and the steps that follow it.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Budget, Mutator, Nanos, Progress, RootKind, RootMode, Step, Trace};

use super::liveness::{Generation, Stage};
use super::marks::WorkerMarks;
use super::{Flush, Healer, Liveness, Mover, Run};
use crate::{MarkContext, Marker, RootWalks, WorkerLog};

/// How much a worker marks between looks at the world outside.
const STRIDE: Budget = Budget(4096);
/// How much the last pause may mark before it gives up and lets threads run again: about 0.1 ms.
const LAST_PAUSE: Budget = Budget(4096);
/// How many handshakes may find more to mark before the last pause is tried anyway.
const FLUSHES: usize = 4;

impl<M: Mover> Run<'_, M> {
    /// Finds what is live in a heap of one generation, processes references and weak tables, and unloads
    /// classes. The two pauses have the given names, and `healer` is called after the first. Afterwards
    /// [`Dated::live`](super::Dated::live) and the arena's marks hold the result, and no slot that a thread can
    /// reach refers to a dead object.
    pub fn mark<H: Healer>(&self, (first_pause, last_pause): (&str, &str), healer: impl FnOnce() -> H) {
        let (core, mode) = (self.core(), self.cycle.full_mode());
        self.cycle.trace(mode, core.gang.size(), self.free_bytes(), |trace| {
            self.pause(first_pause, || {
                self.flip();
                self.begin_old_marking(mode);
            });
            let mut marking = Marking::<M, H, false>::new(self, (trace, mode), healer());
            self.breakpoint("marking started");
            self.cycle.phase("Mark Roots", || {
                self.repair_threads();
                marking.visit_roots(mode);
            });
            marking.complete(("Mark", last_pause));
            marking.conclude();
        });
        self.note_live_bytes(core.liveness.marked_bytes());
        self.verify("After Marking");
    }

    /// The world is stopped, and has just flipped.
    pub(super) fn begin_old_marking(&self, mode: RootMode) {
        let core = self.core();
        core.arena.begin_marking();
        core.liveness.begin();
        core.repairs.begin_old_marking(mode);
        if mode == RootMode::Unloading {
            core.delegate.arm_code_barriers();
        }
    }
}

/// One generation's marking, from the end of its first pause. Its snapshot holds current addresses, and none of
/// its objects moves meanwhile; that is the reason for each `unsafe` block.
pub(super) struct Marking<'r, 'a, M: Mover, H, const YOUNG: bool> {
    run: &'r Run<'a, M>,
    trace: Trace,
    liveness: &'a Liveness,
    pub workers: Vec<Marker<'a, WorkerMarks<'a, M, H, YOUNG>>>,
}

impl<'r, 'a, M: Mover, H: Healer, const YOUNG: bool> Marking<'r, 'a, M, H, YOUNG> {
    const GENERATION: Generation = WorkerMarks::<M, H, YOUNG>::GENERATION;

    pub fn new(run: &'r Run<'a, M>, (trace, mode): (Trace, RootMode), healer: H) -> Self {
        let core = run.core();
        let context = MarkContext { delegate: &*core.delegate, trace, mode, classes: core.classes };
        let workers = Marker::team(context, core.gang.size(), || WorkerMarks::new(run.mover, healer));
        Self { run, trace, liveness: core.liveness_of(Self::GENERATION), workers }
    }

    /// Queues the strong roots, other than those of threads.
    pub fn visit_roots(&mut self, mode: RootMode) {
        RootWalks::new(&*self.run.core().delegate, &RootKind::STRONG[1..], mode)
            .visit(&mut self.workers[0], &mut WorkerLog::default());
    }

    /// Marks all that the roots reach, and processes references. Minor cycles may interrupt an old marking.
    pub fn complete(&mut self, (phase, last_pause): (&str, &str)) {
        let (run, core, liveness) = (self.run, self.run.core(), self.liveness);
        // SAFETY: the thread is stopped, and a snapshot holds only objects.
        let flush = &mut |mutator: &Mutator| unsafe {
            run.mover.flush(mutator, Flush::Phase);
            liveness.snapshot.flush(mutator, |object| core.is_live(Self::GENERATION, object));
        };
        run.breakpoint("roots marked");
        let mut turn_ends = if YOUNG || !core.has_generations() { Nanos::MAX } else { 0 };
        while liveness.is_marking() {
            if run.cycle.phase(phase, || self.drain(flush, turn_ends)) == Progress::More {
                turn_ends = run.run_minor_cycle();
                continue;
            }
            run.breakpoint("marking drained");
            run.pause(last_pause, || {
                core.delegate.each_mutator(flush);
                // SAFETY: see the type.
                if unsafe { self.workers[0].advance_from(&liveness.snapshot, LAST_PAUSE) } == Progress::Done {
                    liveness.enter(Stage::Clearing);
                    core.delegate.each_mutator(&mut |mutator| run.mover.set_barriers(mutator));
                }
            });
        }
        run.cycle.phase("Process References", || self.process_references());
        Marker::count_overflows(&run.cycle, &self.workers);
        run.breakpoint("marking ended");
    }

    /// Marks until threads have little more to add, or until a minor cycle is due after `turn_ends`.
    fn drain(&mut self, flush: &mut impl FnMut(&Mutator), turn_ends: Nanos) -> Progress {
        let (run, core) = (self.run, self.run.core());
        let gives_way = || {
            turn_ends != Nanos::MAX
                && core.delegate.now() >= turn_ends
                && (core.settings.is_continuous || core.is_cycle_due())
        };
        for _ in 0..FLUSHES {
            loop {
                run.checkpoint("Mark");
                if gives_way() {
                    return Progress::More;
                }
                let is_interrupted = run.interruption();
                if self.trace(|| is_interrupted() || gives_way()) == Progress::Done {
                    break;
                }
            }
            run.handshake(&mut *flush);
            if self.liveness.snapshot.is_empty() {
                break;
            }
        }
        Progress::Done
    }

    /// Marks on as many workers as the cycle may use.
    fn trace(&mut self, is_interrupted: impl Fn() -> bool + Sync) -> Progress {
        let (count, snapshot) = (self.run.workers(), &self.liveness.snapshot);
        self.workers.iter_mut().for_each(|worker| worker.marks.is_shared = count > 1);
        self.run.core().gang.run_each(&mut self.workers[..count], |_, worker| {
            // SAFETY: see the type.
            let _ = unsafe { worker.mark_until(snapshot, STRIDE, &is_interrupted) };
        });
        if self.workers.iter().all(|worker| worker.queue.is_empty()) {
            Progress::Done
        } else {
            Progress::More
        }
    }

    /// Threads may be waiting for the end of this, so it has no checkpoint.
    fn process_references(&mut self) {
        let (cycle, liveness, worker) = (&self.run.cycle, self.liveness, &mut self.workers[0]);
        cycle.run_steps(self.trace, &[Step::SoftReferences, Step::WeakReferences], worker);
        liveness.enter(Stage::Resurrecting);
        cycle.run_steps(self.trace, &[Step::FinalReferences], worker);
        // SAFETY: see the type.
        let _all_of_it = unsafe { worker.advance_from(&liveness.snapshot, Budget::UNLIMITED) };
        liveness.enter(Stage::Sweeping);
    }

    /// Sweeps weak roots, unloads classes, and hands the result to the arena.
    pub fn conclude(mut self) {
        let (cycle, arena) = (&self.run.cycle, &self.run.core().arena);
        cycle.phase("Sweep Weak Roots", || {
            cycle.run_steps(self.trace, &Step::AFTER_MARKING[3..], &mut self.workers[0]);
            // Afterwards no thread is in the middle of a weak load, or about to enter condemned code.
            self.run.repair_threads();
            self.liveness.enter(Stage::Idle);
            let live = |index| self.workers.iter().filter_map(|worker| worker.marks.live.get(index)).sum();
            if YOUNG {
                return arena.end_young_marking(live);
            }
            arena.end_marking(live);
            cycle.run_steps(self.trace, &[Step::FreeClasses], &mut self.workers[0]);
        });
        let counter = if YOUNG { "young_live_bytes" } else { "live_bytes" };
        cycle.count(counter, self.liveness.marked_bytes.load(Relaxed) as u64);
    }
}
