//! The delegate's root walks and steps as phases of a cycle, for one worker or many.

use molt_gc_api::{
    Budget, Delegate, Progress, RootKind, RootMode, RootVisitor, RootWalk, Step, Trace, TraceSpec, Tracer,
};

use crate::{Cycle, Gang, WorkerLog};

/// How much of a step the leader does alone before it wakes the gang.
const SOLO_BUDGET: Budget = Budget(2048);

/// A tracer with a work list. The defaults suit one that works alone; one with a
/// [`WorkQueue`](crate::WorkQueue) passes `enlist` and `steal` on to it.
pub trait Drain: Tracer {
    /// Traces until this worker's list is empty.
    fn drain(&mut self);

    /// Announces that this worker is about to find work, and will [`finish`](Self::finish).
    fn enlist(&mut self) {}

    /// Waits for work from another worker, and returns `false` if none is left.
    fn steal(&mut self) -> bool {
        false
    }

    /// Drains and steals until the trace is complete. The draining is logged as `part`.
    fn finish(&mut self, part: &'static str, log: &mut WorkerLog) {
        let mut attempts = 1;
        log.time(part, |log| {
            self.drain();
            while log.time("Termination", |_| self.steal()) {
                attempts += 1;
                self.drain();
            }
        });
        log.count("Termination", "Termination Attempts", attempts);
    }
}

/// Open passes over some kinds of roots, which any number of workers share.
pub struct RootWalks<'a> {
    delegate: &'a dyn Delegate,
    walks: Vec<(RootKind, RootWalk)>,
}

impl<'a> RootWalks<'a> {
    /// Opens a pass over each kind.
    pub fn new(delegate: &'a dyn Delegate, kinds: &[RootKind], mode: RootMode) -> Self {
        Self { delegate, walks: kinds.iter().map(|&kind| (kind, delegate.begin_roots(kind, mode))).collect() }
    }

    /// Visits the roots that no other worker has claimed, and logs each kind as a part.
    pub fn visit(&self, visitor: &mut dyn RootVisitor, log: &mut WorkerLog) {
        for &(kind, walk) in &self.walks {
            log.time(kind.name(), |_| {
                to_completion(|budget| self.delegate.walk_roots(walk, visitor, budget))
            });
        }
    }
}

impl Drop for RootWalks<'_> {
    fn drop(&mut self) {
        self.walks.iter().for_each(|&(_, walk)| self.delegate.end_roots(walk));
    }
}

impl Cycle<'_> {
    /// Runs `work` within a trace. See [`TraceSpec`].
    pub fn trace<R>(
        &self,
        mode: RootMode,
        workers: usize,
        free_bytes: usize,
        work: impl FnOnce(Trace) -> R,
    ) -> R {
        let trace = self.begin_trace(mode, workers, free_bytes);
        let result = work(trace);
        self.delegate().end_trace(trace);
        result
    }

    /// Begins a trace that the caller must [end](Delegate::end_trace).
    pub fn begin_trace(&self, mode: RootMode, workers: usize, free_bytes: usize) -> Trace {
        let spec =
            TraceSpec { cycle: self.id(), cause: self.cause(), mode, workers: workers as u32, free_bytes };
        self.delegate().begin_trace(&spec)
    }

    /// The mode of a trace over the whole heap, which unloads classes if the VM wants that.
    pub fn full_mode(&self) -> RootMode {
        if self.delegate().wants_unloading(self.cause()) { RootMode::Unloading } else { RootMode::All }
    }

    /// Visits all the roots of the given kinds on this thread, each kind as a phase.
    pub fn walk_roots(&self, kinds: &[RootKind], mode: RootMode, visitor: &mut dyn RootVisitor) {
        for &(kind, walk) in &RootWalks::new(self.delegate(), kinds, mode).walks {
            self.phase(kind.name(), || {
                to_completion(|budget| self.delegate().walk_roots(walk, visitor, budget))
            });
        }
    }

    /// Runs the given steps in order on this thread, each as a phase, and traces what they keep alive.
    pub fn run_steps(&self, trace: Trace, steps: &[Step], tracer: &mut impl Drain) {
        for &step in steps {
            self.phase(step.name(), || {
                to_completion(|budget| self.delegate().run_step(trace, step, tracer, budget));
                tracer.drain();
            });
        }
    }

    /// As [`run_steps`](Self::run_steps), but all `tracers` share each step that turns out to be long.
    pub fn share_steps<T: Drain + Send>(&self, trace: Trace, steps: &[Step], gang: &Gang, tracers: &mut [T]) {
        let delegate = self.delegate();
        for &step in steps {
            let run = |tracer: &mut T, budget: &mut Budget| delegate.run_step(trace, step, tracer, budget);
            self.phase(step.name(), || {
                if run(&mut tracers[0], &mut { SOLO_BUDGET }) == Progress::Done {
                    return tracers[0].drain();
                }
                self.parallel("Process", gang, tracers, |tracer, _| {
                    to_completion(|budget| run(tracer, budget))
                });
                // Tracing starts only now, or it could revive a referent that the step has yet to test.
                if step == Step::FinalReferences {
                    self.parallel("Keep Alive", gang, tracers, |tracer, log| {
                        tracer.enlist();
                        tracer.finish("Trace", log);
                    });
                }
            });
        }
    }
}

fn to_completion(mut work: impl FnMut(&mut Budget) -> Progress) {
    while work(&mut { Budget::UNLIMITED }) == Progress::More {}
}
