//! What charts need of a log, which is far less than all of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::log::{Log, Space, millis};
use crate::statistics::percentile;

/// A longer series is thinned, keeping its extremes.
const MOST_POINTS: usize = 300;
/// A breakdown shows only the longest phases.
const MOST_PHASES: usize = 8;

pub type Point = (f64, f64);

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Curves {
    pub pauses: Vec<Point>,
    pub percentiles: Vec<Point>,
    pub utilisation: Vec<Point>,
    pub heap: Vec<Point>,
    pub classes: Vec<Point>,
    pub phases: Vec<(String, f64)>,
}

impl Curves {
    pub fn of(log: &Log) -> Self {
        let [pauses, percentiles, utilisation, heap, classes] =
            [pauses, percentiles, utilisation, heap, classes].map(|curve| thinned(&curve(log)));
        Self { pauses, percentiles, utilisation, heap, classes, phases: phases(log) }
    }
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

fn pauses(log: &Log) -> Vec<Point> {
    log.pauses.iter().map(|pause| (seconds(pause.start_ns), millis(pause.duration_ns))).collect()
}

fn percentiles(log: &Log) -> Vec<Point> {
    let lengths = log.pause_millis();
    let percents = (0..=60).map(|step| 100.0 - 100.0 / 10f64.powf(f64::from(step) / 20.0));
    percents.filter(|_| !lengths.is_empty()).map(|percent| (percent, percentile(&lengths, percent))).collect()
}

fn utilisation(log: &Log) -> Vec<Point> {
    let windows = (-16..80).map(|step| 10f64.powf(f64::from(step) / 16.0));
    windows
        .take_while(|&window| window <= log.millis())
        .map(|window| (window, log.minimum_utilisation(window)))
        .collect()
}

fn heap(log: &Log) -> Vec<Point> {
    let megabytes =
        |spaces: &[Space]| spaces.iter().map(|space| space.used as f64).sum::<f64>() / f64::from(1 << 20);
    let cycles = log.cycles.iter().flat_map(|cycle| {
        let start = seconds(cycle.start_ns);
        [
            (start, megabytes(&cycle.spaces_before)),
            (start + seconds(cycle.duration_ns), megabytes(&cycle.spaces_after)),
        ]
    });
    let mut points: Vec<_> = cycles.collect();
    points.sort_by(|left, right| left.0.total_cmp(&right.0));
    points
}

fn classes(log: &Log) -> Vec<Point> {
    let cycles =
        log.cycles.iter().map(|cycle| (seconds(cycle.start_ns) + seconds(cycle.duration_ns), cycle.classes));
    let counts = cycles.chain(log.end.as_ref().map(|end| (seconds(end.time_ns), end.classes)));
    counts
        .filter(|(_, classes)| classes.loaded > 0)
        .map(|(time, classes)| (time, classes.loaded.saturating_sub(classes.unloaded) as f64))
        .collect()
}

/// The outermost phases' total times, longest first.
fn phases(log: &Log) -> Vec<(String, f64)> {
    let mut totals = BTreeMap::<_, f64>::new();
    for phase in log.cycles.iter().flat_map(|cycle| &cycle.phases).filter(|phase| phase.depth == 0) {
        let is_unsaid = phase.concurrent && !phase.name.starts_with("Concurrent");
        let name = if is_unsaid { format!("Concurrent {}", phase.name) } else { phase.name.clone() };
        *totals.entry(name).or_default() += millis(phase.duration_ns);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by(|left, right| right.1.total_cmp(&left.1));
    totals.truncate(MOST_PHASES);
    totals
}

fn thinned(points: &[Point]) -> Vec<Point> {
    let mut kept = Vec::new();
    for run in points.chunks(points.len().div_ceil(MOST_POINTS / 2).max(1)) {
        let by_height = |&left: &usize, &right: &usize| run[left].1.total_cmp(&run[right].1);
        let extremes = [(0..run.len()).min_by(by_height), (0..run.len()).max_by(by_height)];
        kept.extend((0..run.len()).filter(|&index| extremes.contains(&Some(index))).map(|index| run[index]));
    }
    kept
}
