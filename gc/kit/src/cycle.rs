//! One collection: its pauses and phases, and the events that report them.

use std::cell::Cell;
use std::ops::Range;

use molt_gc_api::{Cause, Collector, Delegate, Event, List, Mutator, Nanos, SpaceUsage, Usage, WorkItem};

use crate::{Gang, PhaseTimes, WorkerLog};

/// A collection in progress, on the thread that leads it. A phase outside a pause is concurrent.
pub struct Cycle<'a> {
    collector: &'a dyn Collector,
    delegate: &'a dyn Delegate,
    id: u64,
    cause: Cause,
    depth: Cell<u32>,
    is_paused: Cell<bool>,
}

/// A pause that has begun and is yet to be reported.
#[must_use]
pub struct OpenPause {
    requested: Nanos,
    time_to_safepoint: Nanos,
    before: Usage,
    was_paused: bool,
}

impl<'a> Cycle<'a> {
    /// Stops the world, runs `collect` as the whole of cycle `id`, reports and resumes the world.
    pub fn in_pause<R>(
        collector: &'a dyn Collector,
        delegate: &'a dyn Delegate,
        requester: Option<&Mutator>,
        (id, name, cause): (u64, &str, Cause),
        collect: impl FnOnce(&Self) -> R,
    ) -> R {
        let requested = delegate.now();
        delegate.stop_world(requester);
        let cycle = Self::begin(collector, delegate, (id, name, cause));
        let result = cycle.while_stopped(name, requested, || collect(&cycle));
        cycle.end();
        delegate.resume_world(requester);
        result
    }

    /// Begins a cycle that has several [pauses](Self::pause), and must be [ended](Self::end).
    pub fn begin(
        collector: &'a dyn Collector,
        delegate: &'a dyn Delegate,
        (id, name, cause): (u64, &str, Cause),
    ) -> Self {
        let cycle = Self::resume(collector, delegate, id, cause);
        let spaces = cycle.spaces();
        delegate.report(&Event::CycleBegin {
            cycle: id,
            name: name.into(),
            cause,
            spaces: List::new(&spaces),
        });
        cycle
    }

    /// Takes over the lead of a cycle that another thread has [begun](Self::begin).
    pub fn resume(collector: &'a dyn Collector, delegate: &'a dyn Delegate, id: u64, cause: Cause) -> Self {
        Self { collector, delegate, id, cause, depth: Cell::new(0), is_paused: Cell::new(false) }
    }

    /// Begins another cycle of the same collector.
    pub(crate) fn begin_another(&self, (id, name, cause): (u64, &str, Cause)) -> Self {
        Self::begin(self.collector, self.delegate, (id, name, cause))
    }

    /// Ends a cycle from [`begin`](Self::begin).
    pub fn end(self) {
        self.delegate.report(&Event::CycleEnd { cycle: self.id, spaces: List::new(&self.spaces()) });
    }

    /// Runs `work` with the world stopped, and reports that as a pause.
    pub fn pause<R>(&self, requester: Option<&Mutator>, name: &str, work: impl FnOnce() -> R) -> R {
        let requested = self.delegate.now();
        self.delegate.stop_world(requester);
        let result = self.while_stopped(name, requested, work);
        self.delegate.resume_world(requester);
        result
    }

    /// Runs and reports a pause for which the caller stopped the world, having asked at `requested`.
    pub fn while_stopped<R>(&self, name: &str, requested: Nanos, work: impl FnOnce() -> R) -> R {
        let (pause, depth) = (self.open_pause(requested), self.depth.replace(0));
        let result = work();
        self.depth.set(depth);
        self.close_pause(name, pause);
        result
    }

    /// As [`while_stopped`](Self::while_stopped), for a pause that does not end in the scope where it began.
    pub fn open_pause(&self, requested: Nanos) -> OpenPause {
        OpenPause {
            requested,
            time_to_safepoint: self.delegate.now() - requested,
            before: self.collector.usage(),
            was_paused: self.is_paused.replace(true),
        }
    }

    /// Reports a pause from [`open_pause`](Self::open_pause), before the caller resumes the world.
    pub fn close_pause(&self, name: &str, pause: OpenPause) {
        self.is_paused.set(pause.was_paused);
        let (held, usage) = (pause.requested..self.delegate.now(), [pause.before, self.collector.usage()]);
        self.report_pause((name, self.cause), held, pause.time_to_safepoint, usage);
    }

    /// Reports a [stop of the world](Delegate::try_stop_world) that was called off.
    pub fn report_false_start(&self, held: Range<Nanos>) {
        let waited = held.end - held.start;
        self.report_pause(("False Start", self.cause), held, waited, [self.collector.usage(); 2]);
    }

    /// Reports a pause that the caller has timed itself, with the heap's usage before and after it.
    pub fn report_pause(
        &self,
        (name, cause): (&str, Cause),
        held: Range<Nanos>,
        time_to_safepoint: Nanos,
        [before, after]: [Usage; 2],
    ) {
        self.delegate.report(&Event::Pause {
            cycle: self.id,
            name: name.into(),
            cause,
            start: held.start,
            duration: held.end - held.start,
            time_to_safepoint,
            before,
            after,
        });
    }

    /// The VM.
    pub fn delegate(&self) -> &'a dyn Delegate {
        self.delegate
    }

    /// The cycle's number.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Why the cycle runs.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// Reports a figure.
    pub fn count(&self, name: &str, value: u64) {
        self.delegate.report(&Event::Counter { cycle: self.id, name: name.into(), value });
    }

    /// Times and reports `work`. Phases nest.
    pub fn phase<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        let start = self.delegate.now();
        let result = self.nested(work);
        self.report_phase(name, start, self.delegate.now() - start, &[], &[]);
        result
    }

    /// Runs `work` for each of `workers` as one phase, and reports the parts that they log within it.
    pub fn parallel<W: Send>(
        &self,
        name: &str,
        gang: &Gang,
        workers: &mut [W],
        work: impl Fn(&mut W, &mut WorkerLog) + Sync,
    ) -> PhaseTimes {
        let start = self.delegate.now();
        let mut shares: Vec<_> = workers.iter_mut().map(|worker| (worker, WorkerLog::default())).collect();
        gang.run_each(&mut shares, |number, (worker, log)| {
            *log = WorkerLog::record(number, |log| work(worker, log));
        });
        let duration = self.delegate.now() - start;
        let times = PhaseTimes(shares.into_iter().map(|(_, log)| log).collect());
        self.nested(|| times.part_names().into_iter().for_each(|part| self.report_part(&times, part, start)));
        self.report_phase(name, start, duration, &times.totals(), &[]);
        times
    }

    fn report_part(&self, times: &PhaseTimes, part: &str, start: Nanos) {
        let counts: Vec<_> =
            times.item_names(part).into_iter().map(|item| (item, times.counts(part, item))).collect();
        self.report_work(part, start, &times.times(part), &counts);
    }

    /// Reports work that was spread over pauses which have ended, with each worker's time and named counts.
    pub fn report_paused_work(&self, name: &str, start: Nanos, times: &[Nanos], counts: &[(&str, Vec<u64>)]) {
        let was_paused = self.is_paused.replace(true);
        self.report_work(name, start, times, counts);
        self.is_paused.set(was_paused);
    }

    /// Work lasts as long as its slowest worker spent in it.
    fn report_work(&self, name: &str, start: Nanos, times: &[Nanos], counts: &[(&str, Vec<u64>)]) {
        let items: Vec<_> = counts
            .iter()
            .map(|&(name, ref counts)| WorkItem { name: name.into(), counts: List::new(counts) })
            .collect();
        self.report_phase(name, start, times.iter().copied().max().unwrap_or(0), times, &items);
    }

    fn report_phase(
        &self,
        name: &str,
        start: Nanos,
        duration: Nanos,
        times: &[Nanos],
        items: &[WorkItem<'_>],
    ) {
        self.delegate.report(&Event::Phase {
            cycle: self.id,
            name: name.into(),
            depth: self.depth.get(),
            concurrent: !self.is_paused.get(),
            start,
            duration,
            worker_times: List::new(times),
            items: List::new(items),
        });
    }

    fn nested<R>(&self, work: impl FnOnce() -> R) -> R {
        let depth = self.depth.replace(self.depth.get() + 1);
        let result = work();
        self.depth.set(depth);
        result
    }

    fn spaces(&self) -> Vec<SpaceUsage<'a>> {
        let mut spaces = Vec::new();
        self.collector.each_space(&mut |space| spaces.push(space));
        spaces
    }
}
