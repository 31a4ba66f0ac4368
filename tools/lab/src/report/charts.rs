//! What each chart shows.

use std::collections::BTreeMap;

use anyhow::Result;

use super::draw::{self, Axis, Marks, Plot, Point};
use super::measurement::{Measurement, grouped};
use crate::log::{Log, Space, millis};
use crate::statistics::percentile;

/// A breakdown shows only the longest phases.
const MOST_PHASES: usize = 8;

pub struct Section {
    pub title: String,
    pub pictures: Vec<Picture>,
}

pub struct Picture {
    pub file_stem: String,
    pub svg: String,
}

/// A chart with a series for each collector: its file's name, its look, and the points in a log.
type LogChart = (&'static str, Plot, fn(&Log) -> Vec<Point>);

const FROM_LOGS: [LogChart; 5] = [
    ("pauses", Plot { title: "Pauses", x: SECONDS, y: Axis::Log("pause (ms)"), marks: Marks::Dots }, pauses),
    (
        "percentiles",
        Plot { title: "Pause percentiles", x: Axis::Nines, y: Axis::Log("pause (ms)"), marks: Marks::Line },
        percentiles,
    ),
    (
        "utilisation",
        Plot {
            title: "Minimum mutator utilisation",
            x: Axis::Log("window (ms)"),
            y: Axis::Linear("utilisation (%)"),
            marks: Marks::Line,
        },
        utilisation,
    ),
    ("heap", Plot { title: "Heap in use", x: SECONDS, y: Axis::Linear("MB"), marks: Marks::Line }, heap),
    (
        "classes",
        Plot {
            title: "Classes loaded, after each cycle",
            x: SECONDS,
            y: Axis::Linear("classes"),
            marks: Marks::Line,
        },
        classes,
    ),
];
const SECONDS: Axis = Axis::Linear("time (s)");
const SWEEP: Plot = Plot {
    title: "Time against heap size",
    x: Axis::Linear("heap (MB)"),
    y: Axis::Linear("time (ms)"),
    marks: Marks::Both,
};

pub fn sections(measurements: &[Measurement]) -> Result<Vec<Section>> {
    let programs = grouped(measurements, |measurement| &measurement.program);
    let sweeps = programs.iter().filter(|group| group.iter().any(|other| other.heap != group[0].heap));
    let settings = grouped(measurements, Measurement::setting);
    sweeps.map(|group| sweep(group)).chain(settings.iter().map(|group| side_by_side(group))).collect()
}

fn sweep(program: &[&Measurement]) -> Result<Section> {
    let point = |it: &&Measurement| Some((it.heap?.megabytes as f64, it.figures()[0].as_ref()?.mean));
    let collectors = grouped(program.iter().copied(), |measurement| &measurement.collector);
    let series = collectors.iter().map(|sizes| {
        let mut points: Vec<_> = sizes.iter().filter_map(point).collect();
        points.sort_by(|left, right| left.0.total_cmp(&right.0));
        (sizes[0].collector.as_str(), points)
    });
    let pictures = vec![Picture { file_stem: "heap-sizes".into(), svg: SWEEP.draw(series.collect())? }];
    Ok(Section { title: program[0].program.clone(), pictures })
}

fn side_by_side(group: &[&Measurement]) -> Result<Section> {
    let mut pictures = Vec::new();
    for (stem, plot, points) in FROM_LOGS {
        let series = group.iter().map(|it| (it.collector.as_str(), points(&it.log))).collect();
        pictures.push(Picture { file_stem: stem.into(), svg: plot.draw(series)? });
    }
    for (index, it) in group.iter().enumerate().filter(|(_, it)| !it.log.cycles.is_empty()) {
        let svg = draw::bars(&format!("Phases of {}", it.collector), "total (ms)", index, &phases(&it.log))?;
        pictures.push(Picture { file_stem: format!("phases-{}", index + 1), svg });
    }
    Ok(Section { title: group[0].setting(), pictures })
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
    counts.map(|(time, classes)| (time, classes.loaded.saturating_sub(classes.unloaded) as f64)).collect()
}

/// The outermost phases' total times, longest first.
fn phases(log: &Log) -> Vec<(String, f64)> {
    let mut totals = BTreeMap::<_, f64>::new();
    for phase in log.cycles.iter().flat_map(|cycle| &cycle.phases).filter(|phase| phase.depth == 0) {
        let name = if phase.concurrent { format!("Concurrent {}", phase.name) } else { phase.name.clone() };
        *totals.entry(name).or_default() += millis(phase.duration_ns);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by(|left, right| right.1.total_cmp(&left.1));
    totals.truncate(MOST_PHASES);
    totals
}
