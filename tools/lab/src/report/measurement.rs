//! The figures of one program, under one collector, in one size of heap.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::log::{Log, millis};
use crate::statistics::{Estimate, percentile};

pub struct Run {
    pub log: Log,
    /// Known only to whoever started the process.
    pub elapsed: Option<Duration>,
    pub peak_resident_bytes: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Heap {
    /// Of the program's minimum heap.
    pub multiple: f64,
    pub megabytes: u64,
}

#[derive(Default)]
pub struct Measurement {
    pub program: String,
    pub collector: String,
    pub heap: Option<Heap>,
    /// How a run ended, if one failed. The others are then not reported.
    pub failure: Option<String>,
    /// The last run's, which the charts are drawn from.
    pub log: Log,
    figures: Vec<[Option<f64>; FIGURES.len()]>,
    counters: Vec<BTreeMap<String, f64>>,
}

type Figure = (&'static str, fn(&Run) -> Option<f64>);

pub const FIGURES: [Figure; 9] = [
    ("time (ms)", |run| Some(run.elapsed.map_or(run.log.millis(), |elapsed| elapsed.as_secs_f64() * 1e3))),
    ("GC CPU (ms)", |run| run.log.end.as_ref().map(|end| millis(end.collector_cpu_ns))),
    ("pause p50 (ms)", |run| Some(percentile(&run.log.pause_millis(), 50.0))),
    ("p99 (ms)", |run| Some(percentile(&run.log.pause_millis(), 99.0))),
    ("max (ms)", |run| Some(percentile(&run.log.pause_millis(), 100.0))),
    ("MMU 10 ms (%)", |run| Some(run.log.minimum_utilisation(10.0))),
    ("MMU 100 ms (%)", |run| Some(run.log.minimum_utilisation(100.0))),
    ("peak RSS (MB)", |run| run.peak_resident_bytes.map(|bytes| (bytes >> 10) as f64 / 1024.0)),
    ("classes unloaded", |run| Some(run.log.classes().unloaded as f64)),
];

impl Measurement {
    pub fn new(program: &str, collector: &str, heap: Option<Heap>) -> Self {
        Self { program: program.into(), collector: collector.into(), heap, ..Self::default() }
    }

    pub fn add(&mut self, run: Run) {
        self.figures.push(FIGURES.map(|(_, figure)| figure(&run)));
        let mut counters = BTreeMap::<_, Vec<_>>::new();
        for (name, &value) in run.log.cycles.iter().flat_map(|cycle| &cycle.counters) {
            counters.entry(name.clone()).or_default().push(value as f64);
        }
        self.counters
            .push(counters.into_iter().map(|(name, values)| (name, Estimate::of(values).mean)).collect());
        self.log = run.log;
    }

    /// The program, and the heap if it was chosen.
    pub fn setting(&self) -> String {
        match self.heap {
            Some(heap) => {
                format!("{} in {} MB ({}x the minimum)", self.program, heap.megabytes, heap.multiple)
            }
            None => self.program.clone(),
        }
    }

    /// One for each of [`FIGURES`].
    pub fn figures(&self) -> [Option<Estimate>; FIGURES.len()] {
        std::array::from_fn(|index| {
            let samples = self.figures.iter().map(|run| run[index]).collect::<Option<_>>();
            samples.filter(|_| self.failure.is_none()).map(Estimate::of)
        })
    }

    /// The collector's own counters, each as its mean over the cycles that reported it.
    pub fn counters(&self) -> BTreeMap<&str, Estimate> {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for (name, &mean) in self.counters.iter().flatten().filter(|_| self.failure.is_none()) {
            samples.entry(name.as_str()).or_default().push(mean);
        }
        samples.into_iter().map(|(name, samples)| (name, Estimate::of(samples))).collect()
    }
}

/// Splits measurements into those with equal keys, in order of first appearance.
pub fn grouped<'a, K: PartialEq>(
    measurements: impl IntoIterator<Item = &'a Measurement>,
    key: impl Fn(&'a Measurement) -> K,
) -> Vec<Vec<&'a Measurement>> {
    let mut groups: Vec<Vec<_>> = Vec::new();
    for measurement in measurements {
        match groups.iter_mut().find(|group| key(group[0]) == key(measurement)) {
            Some(group) => group.push(measurement),
            None => groups.push(vec![measurement]),
        }
    }
    groups
}
