//! One collection: its events, its timing, and the order of its steps.

use std::cell::Cell;

use molt_gc_api::{
    Budget, Cause, Collector, Delegate, Event, List, Mutator, Progress, RootKind, RootMode, RootVisitor,
    SpaceUsage, Step, Trace, TraceSpec, Tracer,
};

/// A tracer with a work list.
pub trait Drain: Tracer {
    /// Traces until everything reachable from what has been visited is live.
    fn drain(&mut self);
}

/// A collection in progress, on the thread that leads it.
pub struct Cycle<'a> {
    delegate: &'a dyn Delegate,
    id: u64,
    cause: Cause,
    depth: Cell<u32>,
}

impl<'a> Cycle<'a> {
    /// Stops the world, runs `collect` as the whole of cycle `id`, resumes the world and reports.
    pub fn in_pause<R>(
        collector: &dyn Collector,
        delegate: &'a dyn Delegate,
        requester: Option<&Mutator>,
        (id, name, cause): (u64, &str, Cause),
        collect: impl FnOnce(&Self) -> R,
    ) -> R {
        let start = delegate.now();
        delegate.stop_world(requester);
        let time_to_safepoint = delegate.now() - start;
        let (cycle, name, before) = (id, name.into(), collector.usage());
        with_spaces(collector, |spaces| delegate.report(&Event::CycleBegin { cycle, name, cause, spaces }));
        let result = collect(&Self { delegate, id, cause, depth: Cell::new(0) });
        let (duration, after) = (delegate.now() - start, collector.usage());
        delegate.report(&Event::Pause {
            cycle,
            name,
            cause,
            start,
            duration,
            time_to_safepoint,
            before,
            after,
        });
        with_spaces(collector, |spaces| delegate.report(&Event::CycleEnd { cycle, spaces }));
        delegate.resume_world(requester);
        result
    }

    /// The VM.
    pub fn delegate(&self) -> &'a dyn Delegate {
        self.delegate
    }

    /// Why the cycle runs.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// Times and reports `work`. Phases nest.
    pub fn phase<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        let (start, depth) = (self.delegate.now(), self.depth.get());
        self.depth.set(depth + 1);
        let result = work();
        self.depth.set(depth);
        self.delegate.report(&Event::Phase {
            cycle: self.id,
            name: name.into(),
            depth,
            concurrent: false,
            start,
            duration: self.delegate.now() - start,
            worker_times: List::new(&[]),
            items: List::new(&[]),
        });
        result
    }

    /// Reports a figure.
    pub fn count(&self, name: &str, value: u64) {
        self.delegate.report(&Event::Counter { cycle: self.id, name: name.into(), value });
    }

    /// Runs `work` within a trace by one worker. See [`TraceSpec::free_bytes`].
    pub fn trace<R>(&self, mode: RootMode, free_bytes: usize, work: impl FnOnce(Trace) -> R) -> R {
        let spec = TraceSpec { cycle: self.id, cause: self.cause, mode, workers: 1, free_bytes };
        let trace = self.delegate.begin_trace(&spec);
        let result = work(trace);
        self.delegate.end_trace(trace);
        result
    }

    /// Visits all the roots of the given kinds, each kind as a phase.
    pub fn walk_roots(&self, kinds: &[RootKind], mode: RootMode, visitor: &mut dyn RootVisitor) {
        for &kind in kinds {
            self.phase(kind.name(), || {
                let walk = self.delegate.begin_roots(kind, mode);
                to_completion(|budget| self.delegate.walk_roots(walk, visitor, budget));
                self.delegate.end_roots(walk);
            });
        }
    }

    /// Runs the given steps in order, each as a phase, and traces whatever they keep alive.
    pub fn run_steps(&self, trace: Trace, steps: &[Step], tracer: &mut impl Drain) {
        for &step in steps {
            self.phase(step.name(), || {
                to_completion(|budget| self.delegate.run_step(trace, step, tracer, budget));
                tracer.drain();
            });
        }
    }
}

fn to_completion(mut work: impl FnMut(&mut Budget) -> Progress) {
    while work(&mut { Budget::UNLIMITED }) == Progress::More {}
}

fn with_spaces(collector: &dyn Collector, report: impl FnOnce(List<'_, SpaceUsage<'_>>)) {
    let mut spaces = Vec::new();
    collector.each_space(&mut |space| spaces.push(space));
    report(List::new(&spaces));
}
