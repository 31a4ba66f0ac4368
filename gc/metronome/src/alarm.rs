//! The alarm thread, which runs every cycle and is its first worker.

use molt_gc_api::{Cause, HeapConfig};
use molt_gc_kit::{Cycle, Gang, MarkContext, with_slots};

use crate::collector::{Metronome, Shared};
use crate::cycle;
use crate::forecast::{Forecast, Outcome};
use crate::schedule::Schedule;

/// The workers. All of them share a synchronous pause, and marking that is falling behind.
pub struct Crew {
    pub gang: Gang,
    pub in_quanta: usize,
}

impl Crew {
    /// A worker that had to share its processor would hold up the end of a quantum, so by default half
    /// of them stay out.
    pub fn new(config: &HeapConfig) -> Self {
        let gang = Gang::for_pauses(config);
        Self {
            in_quanta: if config.workers.is_some() { gang.size() } else { (gang.size() / 2).max(1) },
            gang,
        }
    }
}

pub fn run(collector: &Metronome, mut schedule: Schedule, crew: &Crew) {
    let shared @ Shared { delegate, heap, control, trigger, .. } = &*collector.shared;
    let mut last: Option<Outcome> = None;
    while let Some((id, cause)) = control.begin_cycle() {
        trigger.disarm();
        let log = Cycle::begin(collector, &**delegate, (id, "Global", cause));
        let (mode, free_bytes) =
            (log.full_mode(), heap.limits.max.saturating_sub(last.map_or(0, |it| it.live)));
        let claimed_before = heap.claimed();
        let forecast = Forecast::new(heap.usage(), last);
        let outcome = log.trace(mode, crew.gang.size(), free_bytes, |trace| {
            let context = MarkContext { delegate: &**delegate, trace, mode, classes: shared.classes };
            with_slots!(heap.encoding(), S => cycle::run::<S>(shared, crew, &mut schedule, &log, context, forecast))
        });
        last = Some(outcome);

        let next_trigger = trigger.set(heap, outcome);
        log.count("next_trigger_bytes", next_trigger as u64);
        if cause == Cause::Explicit {
            heap.shrink_to(2 * next_trigger, || false);
        }
        log.end();
        control.end_cycle();
        // Regions and large objects each keep their own free pages, so together they could pass the limit.
        let enough = (2 * next_trigger.max(claimed_before)).min(heap.limits.max + heap.limits.max / 8);
        heap.shrink_to(enough, || control.is_wanted() || shared.awaited_size.lock().is_some());
    }
}
