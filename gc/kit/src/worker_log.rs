//! What each worker of a parallel phase did, and for how long.

use std::time::Instant;

use hashbrown::HashSet;
use molt_gc_api::Nanos;

/// One worker's times and counts in a phase, by named part. [`Cycle::parallel`](crate::Cycle::parallel)
/// reports each part with a figure for every worker, which logs print as Min, Avg, Max, Diff and Sum.
#[derive(Debug, Default)]
pub struct WorkerLog {
    worker: usize,
    parts: Vec<Part>,
    /// The sum of all parts' times.
    attributed: Nanos,
    total: Nanos,
}

#[derive(Debug)]
struct Part {
    name: &'static str,
    time: Nanos,
    items: Vec<(&'static str, u64)>,
}

impl WorkerLog {
    /// The worker's number.
    pub fn worker(&self) -> usize {
        self.worker
    }

    /// Adds the time of `work` to `part`, less whatever `work` attributes to parts itself.
    pub fn time<R>(&mut self, part: &'static str, work: impl FnOnce(&mut Self) -> R) -> R {
        // Parts are listed in the order in which they began.
        self.part(part);
        let (start, attributed) = (Instant::now(), self.attributed);
        let result = work(self);
        self.add_time(part, nanos_since(start).saturating_sub(self.attributed - attributed));
        result
    }

    /// Moves `time` from the part that is being timed, if any, to `part`.
    pub fn add_time(&mut self, part: &'static str, time: Nanos) {
        self.part(part).time += time;
        self.attributed += time;
    }

    /// Adds to one of a part's work items, such as `Scanned Cards`.
    pub fn count(&mut self, part: &'static str, item: &'static str, count: u64) {
        let items = &mut self.part(part).items;
        match items.iter_mut().find(|(name, _)| *name == item) {
            Some((_, total)) => *total += count,
            None => items.push((item, count)),
        }
    }

    fn part(&mut self, name: &'static str) -> &mut Part {
        let index = self.parts.iter().position(|part| part.name == name).unwrap_or_else(|| {
            self.parts.push(Part { name, time: 0, items: Vec::new() });
            self.parts.len() - 1
        });
        &mut self.parts[index]
    }

    pub(crate) fn record(worker: usize, work: impl FnOnce(&mut Self)) -> Self {
        let (start, mut log) = (Instant::now(), Self { worker, ..Self::default() });
        work(&mut log);
        Self { total: nanos_since(start), ..log }
    }
}

fn nanos_since(start: Instant) -> Nanos {
    start.elapsed().as_nanos() as Nanos
}

/// The logs of all workers of a finished phase. Each method gives a figure for each worker, which is
/// zero if that worker did not note it.
#[derive(Debug)]
pub struct PhaseTimes(pub(crate) Vec<WorkerLog>);

impl PhaseTimes {
    /// The time spent in `part`.
    pub fn times(&self, part: &str) -> Vec<Nanos> {
        self.by_worker(part, |part| Some(part.time))
    }

    /// The count of one of `part`'s work items.
    pub fn counts(&self, part: &str, item: &str) -> Vec<u64> {
        self.by_worker(part, |part| Some(part.items.iter().find(|(name, _)| *name == item)?.1))
    }

    /// The time spent in the whole phase.
    pub fn totals(&self) -> Vec<Nanos> {
        self.0.iter().map(|log| log.total).collect()
    }

    pub(crate) fn part_names(&self) -> Vec<&'static str> {
        distinct(self.parts().map(|part| part.name))
    }

    pub(crate) fn item_names(&self, name: &str) -> Vec<&'static str> {
        distinct(
            self.parts().filter(|part| part.name == name).flat_map(|part| &part.items).map(|item| item.0),
        )
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.0.iter().flat_map(|log| &log.parts)
    }

    fn by_worker(&self, name: &str, figure: impl Fn(&Part) -> Option<u64>) -> Vec<u64> {
        let of = |log: &WorkerLog| log.parts.iter().find(|part| part.name == name).and_then(&figure);
        self.0.iter().map(|log| of(log).unwrap_or(0)).collect()
    }
}

fn distinct(names: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    let mut seen = HashSet::new();
    names.filter(|&name| seen.insert(name)).collect()
}
