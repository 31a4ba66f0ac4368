//! What the collector has done so far, as the management beans tell it.

use std::collections::VecDeque;
use std::time::Duration;

use molt_gc_api::{Cause, Event, Nanos, SpaceUsage, Usage};
use parking_lot::{Condvar, Mutex};

use crate::clock::now;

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

#[derive(Clone, Debug, Default)]
pub struct CollectorStatistics {
    pub paused: Nanos,
    pub last: Option<CycleRecord>,
    /// When the last cycle ended that had to cover the whole heap; zero before the first.
    pub whole_heap_seen: Nanos,
    /// Each space at the fullest that a collection has found it.
    pub peaks: Spaces,
}

#[derive(Default)]
struct State {
    statistics: CollectorStatistics,
    open: Vec<CycleRecord>,
    /// The latest outermost phase to end, since a cycle last began.
    last_phase: String,
    /// `None` while nobody listens.
    unannounced: Option<VecDeque<CycleRecord>>,
}

#[derive(Default)]
pub struct Activity {
    state: Mutex<State>,
    finished: Condvar,
}

impl Activity {
    pub fn statistics(&self) -> CollectorStatistics {
        self.state.lock().statistics.clone()
    }

    /// What the collector is doing, in words. It does not wait long, since the caller may have crashed.
    pub fn describe(&self) -> String {
        let Some(state) = self.state.try_lock_for(Duration::from_millis(100)) else {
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

    pub fn reset_peak(&self, space: &str) {
        self.state.lock().statistics.peaks.retain(|(name, _)| name != space);
    }

    /// Says whether to keep finished cycles for [`Self::next_finished_cycle`].
    pub fn announce_cycles(&self, wanted: bool) {
        self.state.lock().unannounced = wanted.then(VecDeque::new);
    }

    /// Waits for one. The caller is in the safe state.
    pub fn next_finished_cycle(&self) -> CycleRecord {
        let mut state = self.state.lock();
        loop {
            match state.unannounced.as_mut().and_then(VecDeque::pop_front) {
                Some(cycle) => return cycle,
                None => self.finished.wait(&mut state),
            }
        }
    }

    pub(super) fn count(&self, event: &Event<'_>) {
        match *event {
            Event::CycleBegin { cycle, name, cause, spaces } => {
                let state = &mut *self.state.lock();
                let (name, before) = (name.as_str().into(), state.statistics.observe(&spaces));
                let after = Vec::new();
                state.last_phase.clear();
                state.open.push(CycleRecord {
                    number: cycle,
                    name,
                    cause,
                    start: now(),
                    end: 0,
                    before,
                    after,
                });
            }
            Event::Phase { name, depth: 0, .. } => {
                name.as_str().clone_into(&mut self.state.lock().last_phase)
            }
            Event::Pause { duration, .. } => self.state.lock().statistics.paused += duration,
            Event::CycleEnd { cycle, spaces } => {
                self.state.lock().finish(cycle, &spaces);
                self.finished.notify_one();
            }
            _ => {}
        }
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
