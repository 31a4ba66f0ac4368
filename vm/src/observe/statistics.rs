//! What the collector has done so far, as the management beans tell it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use molt_gc_api::{Cause, Event, Nanos, SpaceUsage, Usage};
use parking_lot::{Condvar, Mutex};

use crate::clock::now;
use crate::heap::heap;

/// If a listener falls this far behind, the oldest cycles are not announced.
const MOST_UNANNOUNCED: usize = 1024;

/// The heap's spaces, by name.
pub type Spaces = Vec<(String, Usage)>;

/// Sums the spaces into the pools that HotSpot would have.
pub fn hotspot_pools(spaces: &Spaces) -> Spaces {
    let (declared, mut pools) = (heap().collector.hotspot_names().pools, Spaces::new());
    for (space, usage) in spaces {
        let name = declared.iter().find(|pool| *pool.space == **space).map_or(&**space, |pool| &pool.name);
        match pools.iter_mut().find(|(known, _)| known == name) {
            Some((_, sum)) => *sum = *sum + *usage,
            None => pools.push((name.into(), *usage)),
        }
    }
    pools
}

#[derive(Clone, Debug)]
pub struct CycleRecord {
    /// As in the logs.
    pub number: u64,
    pub name: String,
    pub cause: Cause,
    pub start: Nanos,
    pub end: Nanos,
    pub paused: Nanos,
    pub before: Spaces,
    pub after: Spaces,
}

/// The sums of some cycles. A pause counts as soon as it has ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub cycles: u64,
    pub elapsed: Nanos,
    pub pauses: u64,
    pub paused: Nanos,
}

/// By the name of the cycles. A pause that belongs to none has the empty name.
#[derive(Clone, Debug, Default)]
pub struct Tallies(BTreeMap<String, Tally>);

impl Tallies {
    /// Of the cycles whose names start so.
    pub fn sum(&self, prefix: &str) -> Tally {
        let chosen = self.0.iter().filter(|(name, _)| name.starts_with(prefix));
        chosen.fold(Tally::default(), |sum, (_, tally)| Tally {
            cycles: sum.cycles + tally.cycles,
            elapsed: sum.elapsed + tally.elapsed,
            pauses: sum.pauses + tally.pauses,
            paused: sum.paused + tally.paused,
        })
    }

    fn named(&mut self, name: &str) -> &mut Tally {
        self.0.entry(name.into()).or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct CollectorStatistics {
    pub tallies: Tallies,
    /// The latest finished cycle of each name, oldest first.
    pub latest: Vec<CycleRecord>,
    /// Why the newest of the unfinished cycles runs.
    pub current_cause: Option<Cause>,
    /// When the last cycle ended that had to cover the whole heap; zero before the first.
    pub whole_heap_seen: Nanos,
    /// Each space, and each of [HotSpot's pools](hotspot_pools), at the fullest that a collection has found it.
    pub peaks: Spaces,
}

#[derive(Default)]
struct State {
    statistics: CollectorStatistics,
    open: Vec<CycleRecord>,
    /// The latest outermost phase to end, since a cycle last began.
    last_phase: String,
    /// `None` while nobody listens.
    unannounced: Option<VecDeque<(CycleRecord, Tallies)>>,
}

#[derive(Default)]
pub struct Activity {
    state: Mutex<State>,
    finished: Condvar,
}

impl Activity {
    pub fn statistics(&self) -> CollectorStatistics {
        let state = self.state.lock();
        CollectorStatistics {
            current_cause: state.open.last().map(|cycle| cycle.cause),
            ..state.statistics.clone()
        }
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

    /// Keeps finished cycles from now on, for [`Self::next_finished_cycle`].
    pub fn announce_cycles(&self) {
        self.state.lock().unannounced.get_or_insert_default();
    }

    /// Waits a while for one, and returns it with the tallies as it left them. The caller is in the safe state.
    pub fn next_finished_cycle(&self, patience: Duration) -> Option<(CycleRecord, Tallies)> {
        let mut state = self.state.lock();
        let has_none = |state: &mut State| state.unannounced.as_ref().is_none_or(VecDeque::is_empty);
        self.finished.wait_while_for(&mut state, has_none, patience);
        state.unannounced.as_mut()?.pop_front()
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
                    paused: 0,
                    before,
                    after,
                });
            }
            Event::Phase { name, depth: 0, .. } => {
                name.as_str().clone_into(&mut self.state.lock().last_phase)
            }
            Event::Pause { cycle, duration, .. } => self.state.lock().count_pause(cycle, duration),
            Event::CycleEnd { cycle, spaces } => {
                self.state.lock().finish(cycle, &spaces);
                self.finished.notify_one();
            }
            _ => {}
        }
    }
}

impl State {
    fn count_pause(&mut self, cycle: u64, duration: Nanos) {
        let name = self.open.iter_mut().find(|open| open.number == cycle).map_or("", |open| {
            open.paused += duration;
            &open.name
        });
        let tally = self.statistics.tallies.named(name);
        tally.pauses += 1;
        tally.paused += duration;
    }

    fn finish(&mut self, cycle: u64, spaces: &[SpaceUsage<'_>]) {
        let Some(begun) = self.open.extract_if(.., |open| open.number == cycle).next() else { return };
        let record = CycleRecord { end: now(), after: self.statistics.observe(spaces), ..begun };
        let tally = self.statistics.tallies.named(&record.name);
        tally.cycles += 1;
        tally.elapsed += record.end - record.start;
        if let Some(queue) = &mut self.unannounced {
            if queue.len() == MOST_UNANNOUNCED {
                queue.pop_front();
            }
            queue.push_back((record.clone(), self.statistics.tallies.clone()));
        }
        if record.cause.demands_full_collection() {
            self.statistics.whole_heap_seen = record.end;
        }
        self.statistics.latest.retain(|earlier| earlier.name != record.name);
        self.statistics.latest.push(record);
    }
}

impl CollectorStatistics {
    fn observe(&mut self, spaces: &[SpaceUsage<'_>]) -> Spaces {
        let spaces: Spaces = spaces.iter().map(|space| (space.name.as_str().into(), space.usage)).collect();
        for (name, usage) in spaces.iter().chain(&hotspot_pools(&spaces)) {
            match self.peaks.iter_mut().find(|(known, _)| known == name) {
                Some((_, peak)) if usage.used > peak.used => *peak = *usage,
                Some(_) => {}
                None => self.peaks.push((name.clone(), *usage)),
            }
        }
        spaces
    }
}
