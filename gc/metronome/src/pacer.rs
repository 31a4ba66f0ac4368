//! Cuts a cycle into quanta: stops and resumes the world, and reports how well it kept time.

use std::ops::Range;
use std::time::Duration;

use molt_gc_api::{Cause, Delegate, Nanos, Usage};
use molt_gc_kit::{Cycle, thread_cpu_time};

use crate::collector::Shared;
use crate::schedule::Schedule;

const MOST_FALSE_STARTS: usize = 2;

/// When a quantum's work must stop. Each worker watches it for itself.
#[derive(Clone, Copy)]
pub struct Deadline<'a> {
    clock: &'a dyn Delegate,
    at: Nanos,
}

impl Deadline<'_> {
    #[inline]
    pub fn has_passed(self) -> bool {
        self.clock.now() >= self.at
    }
}

struct Pause {
    /// Why it lasts to the end of the cycle, if it does.
    urgency: Option<Cause>,
    /// The attempts to stop the world that were called off, because one thread was slow to stop.
    false_starts: Vec<Range<Nanos>>,
    requested: Nanos,
    time_to_safepoint: Nanos,
    cpu_time_before: Nanos,
    before: Usage,
}

/// Combines a figure of the pauses so far with that of the next.
type Fold = fn(u64, u64) -> u64;

/// The world is stopped for as long as this exists, except within its methods.
pub struct Pacer<'a> {
    shared: &'a Shared,
    schedule: &'a mut Schedule,
    log: &'a Cycle<'a>,
    pause: Pause,
    /// How the cycle has kept time so far, as it is named in the log.
    timing: Vec<(&'static str, u64)>,
}

impl<'a> Pacer<'a> {
    /// Begins the first quantum, when the schedule allows.
    pub fn begin(shared: &'a Shared, schedule: &'a mut Schedule, log: &'a Cycle<'a>) -> Self {
        let pause = Pause::begin(shared, schedule);
        Self { shared, schedule, log, pause, timing: Vec::new() }
    }

    pub fn deadline(&self) -> Deadline<'a> {
        Deadline { clock: &*self.shared.delegate, at: self.pause.deadline(self.schedule) }
    }

    /// Whether this pause lasts to the end of the cycle.
    pub fn is_synchronous(&self) -> bool {
        self.pause.urgency.is_some()
    }

    /// Ends this quantum, and begins the next.
    pub fn next_quantum(&mut self) {
        self.interrupt(|| {});
    }

    /// Comes between two pieces of work. The quantum ends here if it is time, or if a test asks.
    pub fn checkpoint(&mut self, name: &str) {
        let delegate = &*self.shared.delegate;
        if !self.is_synchronous() && delegate.wants_breakpoint(name) {
            self.interrupt(|| delegate.breakpoint(name));
        } else if self.deadline().has_passed() {
            self.next_quantum();
        }
    }

    fn interrupt(&mut self, between: impl FnOnce()) {
        self.end_pause();
        between();
        self.pause = Pause::begin(self.shared, self.schedule);
    }

    /// Ends the last quantum, and reports the cycle's timing.
    pub fn finish(mut self) {
        self.end_pause();
        self.timing.into_iter().for_each(|(name, value)| self.log.count(name, value));
    }

    fn end_pause(&mut self) {
        let (Shared { delegate, heap, control, .. }, pause) = (self.shared, &self.pause);
        let (cpu_time, after) = (thread_cpu_time() - pause.cpu_time_before, heap.usage());
        let (start, end) = (pause.requested, delegate.now());
        delegate.resume_world(None);
        control.end_quantum();

        let cause = pause.urgency.unwrap_or(self.log.cause());
        for attempt in &pause.false_starts {
            self.schedule.record(attempt.clone());
            let waited = attempt.end - attempt.start;
            self.log.report_pause(("False Start", cause), attempt.clone(), waited, [pause.before; 2]);
        }
        let name = if pause.urgency.is_some() { "Synchronous" } else { "Quantum" };
        self.log.report_pause((name, cause), start..end, pause.time_to_safepoint, [pause.before, after]);

        let (utilisation, tolerated) = (self.schedule.record(start..end), self.schedule.tolerated());
        // A synchronous pause counts only against utilisation.
        let of_quantum = |figure| if pause.urgency.is_some() { 0 } else { figure };
        let [sum, most, least]: [Fold; _] = [u64::saturating_add, u64::max, u64::min];
        let figures = [
            ("quanta", sum, of_quantum(1)),
            ("false_starts", sum, pause.false_starts.len() as u64),
            ("late_quanta", sum, of_quantum((end - start > tolerated).into())),
            ("late_quanta_cpu", sum, of_quantum((cpu_time > tolerated).into())),
            ("longest_quantum_ns", most, of_quantum(end - start)),
            ("longest_quantum_cpu_ns", most, of_quantum(cpu_time)),
            ("longest_time_to_safepoint_ns", most, pause.time_to_safepoint),
            ("windows_below_target", sum, (utilisation < self.schedule.target_permille()).into()),
            ("lowest_utilisation_permille", least, utilisation),
            ("synchronous", most, pause.urgency.is_some().into()),
        ];
        for (place, (name, fold, figure)) in figures.into_iter().enumerate() {
            match self.timing.get_mut(place) {
                Some((_, total)) => *total = fold(*total, figure),
                None => self.timing.push((name, figure)),
            }
        }
    }
}

impl Pause {
    fn begin(Shared { delegate, heap, control, .. }: &Shared, schedule: &Schedule) -> Self {
        let urgency =
            control.rest(Duration::from_nanos(schedule.next_start().saturating_sub(delegate.now())));
        let (cpu_time_before, mut false_starts) = (thread_cpu_time(), Vec::new());
        let requested = loop {
            let requested = delegate.now();
            if urgency.is_some() || false_starts.len() == MOST_FALSE_STARTS {
                delegate.stop_world(None);
                break requested;
            }
            match delegate.try_stop_world(schedule.patience()) {
                0 => break requested,
                gave_up => false_starts.push(requested..gave_up),
            }
        };
        let time_to_safepoint = delegate.now() - requested;
        Self { urgency, false_starts, requested, time_to_safepoint, cpu_time_before, before: heap.usage() }
    }

    fn deadline(&self, schedule: &Schedule) -> Nanos {
        if self.urgency.is_some() {
            return Nanos::MAX;
        }
        let lost: Nanos = self.false_starts.iter().map(|attempt| attempt.end - attempt.start).sum();
        self.requested + schedule.working_time().saturating_sub(lost)
    }
}
