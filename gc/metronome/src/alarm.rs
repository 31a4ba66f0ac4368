//! The alarm thread, which runs every cycle and is its first worker.

use molt_gc_api::{Cause, Event, HeapConfig, List, RootMode, TraceSpec};
use molt_gc_kit::{Gang, with_slots};

use crate::collector::Shared;
use crate::cycle;
use crate::forecast::Forecast;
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

pub fn run(shared: &Shared, mut schedule: Schedule, crew: &Crew) {
    let Shared { delegate, heap, control, trigger, .. } = shared;
    let mut last_live = None;
    while let Some((cycle, cause)) = control.begin_cycle() {
        trigger.disarm();
        let spaces = [shared.space()];
        delegate.report(&Event::CycleBegin {
            cycle,
            name: "Global".into(),
            cause,
            spaces: List::new(&spaces),
        });
        let mode = if delegate.wants_unloading(cause) { RootMode::Unloading } else { RootMode::All };
        let free_bytes = heap.limits.max.saturating_sub(last_live.unwrap_or(0));
        let spec = TraceSpec { cycle, cause, mode, workers: crew.gang.size() as u32, free_bytes };
        let forecast = Forecast::new(heap.usage(), last_live);
        let live =
            with_slots!(heap.encoding(), S => cycle::run::<S>(shared, crew, &mut schedule, &spec, forecast));
        last_live = Some(live);

        let next_trigger = trigger.set(heap, live);
        shared.count(cycle, "next_trigger_bytes", next_trigger as u64);
        if cause == Cause::Explicit {
            heap.uncommit_down_to(2 * next_trigger);
        }
        delegate.report(&Event::CycleEnd { cycle, spaces: List::new(&[shared.space()]) });
        control.end_cycle();
        if heap.is_overcommitted() {
            heap.uncommit_down_to(heap.limits.max);
        }
    }
}
