//! Cuts a cycle into quanta: stops and resumes the world, and reports how well it kept time.

use std::ops::Range;
use std::time::Duration;

use molt_gc_api::{Cause, Delegate, Event, Nanos, Usage};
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

/// How a cycle kept time. A synchronous pause counts only against utilisation.
#[derive(Default)]
struct Timing {
    quanta: u64,
    false_starts: u64,
    late_quanta: u64,
    late_quanta_cpu: u64,
    longest_quantum: Nanos,
    longest_quantum_cpu: Nanos,
    longest_time_to_safepoint: Nanos,
    windows_below_target: u64,
    highest_pause_permille: u64,
    is_synchronous: bool,
}

/// The world is stopped for as long as this exists, except within its methods.
pub struct Pacer<'a> {
    shared: &'a Shared,
    schedule: &'a mut Schedule,
    log: &'a Cycle<'a>,
    pause: Pause,
    timing: Timing,
}

impl<'a> Pacer<'a> {
    /// Begins the first quantum, when the schedule allows.
    pub fn begin(shared: &'a Shared, schedule: &'a mut Schedule, log: &'a Cycle<'a>) -> Self {
        let pause = Pause::begin(shared, schedule);
        Self { shared, schedule, log, pause, timing: Timing::default() }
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
        let timing = self.timing;
        let counters = [
            ("quanta", timing.quanta),
            ("false_starts", timing.false_starts),
            ("late_quanta", timing.late_quanta),
            ("late_quanta_cpu", timing.late_quanta_cpu),
            ("longest_quantum_ns", timing.longest_quantum),
            ("longest_quantum_cpu_ns", timing.longest_quantum_cpu),
            ("longest_time_to_safepoint_ns", timing.longest_time_to_safepoint),
            ("windows_below_target", timing.windows_below_target),
            ("lowest_utilisation_permille", 1000 - timing.highest_pause_permille),
            ("synchronous", timing.is_synchronous.into()),
        ];
        counters.into_iter().for_each(|(name, value)| self.log.count(name, value));
    }

    fn end_pause(&mut self) {
        let (Shared { delegate, heap, control, .. }, pause) = (self.shared, &self.pause);
        let (cpu_time, after) = (thread_cpu_time() - pause.cpu_time_before, heap.usage());
        let (start, end) = (pause.requested, delegate.now());
        delegate.resume_world(None);
        control.end_quantum();

        let report = |name: &str, time: Range<Nanos>, time_to_safepoint, after| {
            delegate.report(&Event::Pause {
                cycle: self.log.id(),
                name: name.into(),
                cause: pause.urgency.unwrap_or(self.log.cause()),
                start: time.start,
                duration: time.end - time.start,
                time_to_safepoint,
                before: pause.before,
                after,
            });
        };
        for attempt in &pause.false_starts {
            self.schedule.record(attempt.clone());
            report("False Start", attempt.clone(), attempt.end - attempt.start, pause.before);
        }
        let name = if pause.urgency.is_some() { "Synchronous" } else { "Quantum" };
        report(name, start..end, pause.time_to_safepoint, after);

        let (timing, utilisation) = (&mut self.timing, self.schedule.record(start..end));
        timing.windows_below_target += u64::from(utilisation < self.schedule.target_permille());
        timing.highest_pause_permille = timing.highest_pause_permille.max(1000 - utilisation);
        timing.longest_time_to_safepoint = timing.longest_time_to_safepoint.max(pause.time_to_safepoint);
        timing.false_starts += pause.false_starts.len() as u64;
        timing.is_synchronous = pause.urgency.is_some();
        if !timing.is_synchronous {
            timing.quanta += 1;
            timing.late_quanta += u64::from(end - start > self.schedule.tolerated());
            timing.late_quanta_cpu += u64::from(cpu_time > self.schedule.tolerated());
            timing.longest_quantum = timing.longest_quantum.max(end - start);
            timing.longest_quantum_cpu = timing.longest_quantum_cpu.max(cpu_time);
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
