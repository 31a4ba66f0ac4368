//! What the collector has done so far, as the management beans tell it.

use std::collections::VecDeque;
use std::time::Duration;

use molt_gc_api::{Cause, Event, Nanos, SpaceUsage, Usage};
use parking_lot::{Condvar, Mutex};

use crate::delegate::now;

/// If a listener falls this far behind, the oldest cycles are not announced.
const MOST_UNANNOUNCED: usize = 1024;

/// The heap's spaces, by name.
pub type Spaces = Vec<(String, Usage)>;

#[derive(Clone, Debug)]
pub struct CycleRecord {
    /// Counts finished cycles from one.
    pub number: u64,
    pub name: String,
    pub cause: Cause,
    pub start: Nanos,
    pub end: Nanos,
    pub before: Spaces,
    pub after: Spaces,
}

#[derive(Clone, Debug)]
pub struct CollectorStatistics {
    pub paused: Nanos,
    pub last: Option<CycleRecord>,
    /// When the last cycle ended that had to cover the whole heap; zero before the first.
    pub whole_heap_seen: Nanos,
    /// Each space at the fullest that a collection has found it.
    pub peaks: Spaces,
}

struct State {
    statistics: CollectorStatistics,
    open: Vec<CycleRecord>,
    /// The latest outermost phase to end, since a cycle last began.
    last_phase: String,
    /// `None` while nobody listens.
    unannounced: Option<VecDeque<CycleRecord>>,
}

static STATE: Mutex<State> = Mutex::new(State {
    statistics: CollectorStatistics { paused: 0, last: None, whole_heap_seen: 0, peaks: Vec::new() },
    open: Vec::new(),
    last_phase: String::new(),
    unannounced: None,
});
static FINISHED: Condvar = Condvar::new();

pub fn collector_statistics() -> CollectorStatistics {
    STATE.lock().statistics.clone()
}

/// What the collector is doing, in words. It does not wait long, since the caller may have crashed.
pub fn collector_activity() -> String {
    let Some(state) = STATE.try_lock_for(Duration::from_millis(100)) else {
        return "reporting an event".into();
    };
    match (state.open.last(), state.last_phase.as_str()) {
        (None, _) => "between cycles".into(),
        (Some(cycle), "") => format!("in the first phase of cycle {} ({})", cycle.number, cycle.name),
        (Some(cycle), phase) => {
            format!("in cycle {} ({}), after the phase {phase}", cycle.number, cycle.name)
        }
    }
}

pub fn reset_peak(space: &str) {
    STATE.lock().statistics.peaks.retain(|(name, _)| name != space);
}

/// Says whether to keep finished cycles for [`next_finished_cycle`].
pub fn announce_cycles(wanted: bool) {
    STATE.lock().unannounced = wanted.then(VecDeque::new);
}

/// Waits for one. The caller is in the safe state.
pub fn next_finished_cycle() -> CycleRecord {
    let mut state = STATE.lock();
    loop {
        match state.unannounced.as_mut().and_then(VecDeque::pop_front) {
            Some(cycle) => return cycle,
            None => FINISHED.wait(&mut state),
        }
    }
}

pub(super) fn count(event: &Event<'_>) {
    match *event {
        Event::CycleBegin { cycle, name, cause, spaces } => {
            let state = &mut *STATE.lock();
            let (name, before) = (name.as_str().into(), state.statistics.observe(&spaces));
            let after = Vec::new();
            state.last_phase.clear();
            state.open.push(CycleRecord { number: cycle, name, cause, start: now(), end: 0, before, after });
        }
        Event::Phase { name, depth: 0, .. } => name.as_str().clone_into(&mut STATE.lock().last_phase),
        Event::Pause { duration, .. } => STATE.lock().statistics.paused += duration,
        Event::CycleEnd { cycle, spaces } => STATE.lock().finish(cycle, &spaces),
        _ => {}
    }
}

impl State {
    fn finish(&mut self, cycle: u64, spaces: &[SpaceUsage<'_>]) {
        let Some(begun) = self.open.extract_if(.., |open| open.number == cycle).next() else { return };
        let number = self.statistics.last.as_ref().map_or(1, |last| last.number + 1);
        let record = CycleRecord { number, end: now(), after: self.statistics.observe(spaces), ..begun };
        if let Some(queue) = &mut self.unannounced {
            if queue.len() == MOST_UNANNOUNCED {
                queue.pop_front();
            }
            queue.push_back(record.clone());
            FINISHED.notify_one();
        }
        if record.cause.demands_full_collection() {
            self.statistics.whole_heap_seen = record.end;
        }
        self.statistics.last = Some(record);
    }
}

impl CollectorStatistics {
    fn observe(&mut self, spaces: &[SpaceUsage<'_>]) -> Spaces {
        let spaces: Spaces = spaces.iter().map(|space| (space.name.as_str().into(), space.usage)).collect();
        for (name, usage) in &spaces {
            match self.peaks.iter_mut().find(|(known, _)| known == name) {
                Some((_, peak)) if usage.used > peak.used => *peak = *usage,
                Some(_) => {}
                None => self.peaks.push((name.clone(), *usage)),
            }
        }
        spaces
    }
}
