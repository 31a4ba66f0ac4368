//! What each chart shows.

use anyhow::Result;

use super::draw::{self, Axis, Bar, Marks, Plot, Series};
use super::measurement::{Comparison, Measurement, grouped};
use super::summary::{self, Measure, Row, Summary};
use crate::run::curves::{Curves, Point};
use crate::statistics::GeometricMean;

pub struct Picture {
    /// What it shows, for the name of its file.
    pub subject: String,
    pub svg: String,
}

const SECONDS: Axis = Axis::Linear("time (s)");
const MULTIPLE: Axis = Axis::Ratio("heap, over the minimum");

type Curve = fn(&Curves) -> &Vec<Point>;

/// Each has a series for each collector, from its last run.
const OF_RUNS: [(&str, Axis, Axis, Marks, Curve); 5] = [
    ("Pauses", SECONDS, Axis::Log("pause (ms)"), Marks::Dots, |it| &it.pauses),
    ("Pause percentiles", Axis::Nines, Axis::Log("pause (ms)"), Marks::Line, |it| &it.percentiles),
    ("Minimum mutator utilisation", Axis::Log("window (ms)"), Axis::Linear("%"), Marks::Line, |it| {
        &it.utilisation
    }),
    ("Heap in use", SECONDS, Axis::Linear("MB"), Marks::Line, |it| &it.heap),
    ("Classes loaded", SECONDS, Axis::Linear("classes"), Marks::Line, |it| &it.classes),
];

const OF_PROGRAMS: [(&str, Axis, Measure); 3] = [
    ("Time", Axis::Linear("ms"), summary::WALL),
    ("CPU", Axis::Linear("ms"), summary::CPU),
    ("Latency", Axis::Log("p99.9 (ms)"), summary::LATENCY),
];

type Overall = (&'static str, Axis, fn(&Row) -> Option<GeometricMean>);

/// Time, CPU and latency over all the programs.
pub fn opening(summary: &Summary) -> Result<Vec<Picture>> {
    let waiting: Overall = match summary.rows.iter().any(|row| row.latency_p999_ms.is_some()) {
        true => ("Request latency", Axis::Log("p99.9 (ms)"), |row| row.latency_p999_ms),
        false => ("Longest pause or stall", Axis::Log("ms"), Row::longest_wait),
    };
    let time: Overall = ("Time", Axis::Ratio("over the best"), |row| row.time_over_best);
    overall(summary, &[time, ("CPU", Axis::Ratio("over the best"), |row| row.cpu_over_best), waiting])
}

pub fn overheads(summary: &Summary) -> Result<Vec<Picture>> {
    let axis = Axis::Ratio("over the least without collecting");
    overall(summary, &[("Time LBO", axis, |row| row.time_lbo), ("CPU LBO", axis, |row| row.cpu_lbo)])
}

/// Against the heap, or as bars where there is one size of it.
fn overall(summary: &Summary, charts: &[Overall]) -> Result<Vec<Picture>> {
    let (collectors, mut pictures) = (grouped(&summary.rows, |row| row.collector), Vec::new());
    for &(title, y, figure) in
        charts.iter().filter(|chart| summary.rows.iter().any(|row| chart.2(row).is_some()))
    {
        if collectors.len() == summary.rows.len() {
            let bar = |row: &Row| {
                let (name, colour) = (row.label.clone(), row.collector);
                Some(Bar { name, colour, length: figure(row)?.mean })
            };
            let svg = draw::bars(title, y.title(), &summary.rows.iter().filter_map(bar).collect::<Vec<_>>())?;
            pictures.push(Picture { subject: format!("{title} by collector"), svg });
            continue;
        }
        let series = collectors.iter().map(|rows| {
            let means = rows.iter().filter_map(|row| Some((row.heap_multiple?, figure(row)?)));
            Series::with_intervals(
                &rows[0].label,
                rows[0].collector,
                means.map(|(x, y)| (x, y.mean, y.interval)),
            )
        });
        let svg = Plot { title, x: MULTIPLE, y, marks: Marks::Both }.draw(series.collect())?;
        pictures.push(Picture { subject: format!("{title} against heap"), svg });
    }
    Ok(pictures)
}

/// One program against the size of its heap, if it ran in several.
pub fn of_program(comparison: &Comparison, program: &[&Measurement]) -> Result<Vec<Picture>> {
    let is_swept = program.iter().any(|other| other.heap != program[0].heap);
    let has = |measure| is_swept && program.iter().any(|it| summary::estimate(it, measure).is_some());
    let picture = |&(title, y, measure): &(&'static str, Axis, Measure)| {
        let point = |it: &&Measurement| {
            let estimate = summary::estimate(it, measure)?;
            let interval = estimate.interval.map(|half| [estimate.mean - half, estimate.mean + half]);
            Some((it.heap?.megabytes as f64, estimate.mean, interval))
        };
        let series = grouped(program.iter().copied(), |it| it.collector).into_iter().map(|sizes| {
            Series::with_intervals(
                comparison.label(sizes[0]),
                sizes[0].collector,
                sizes.iter().filter_map(point),
            )
        });
        let svg =
            Plot { title, x: Axis::Linear("heap (MB)"), y, marks: Marks::Both }.draw(series.collect())?;
        Ok(Picture { subject: format!("{} {title} against heap", program[0].program), svg })
    };
    OF_PROGRAMS.iter().filter(|chart| has(chart.2)).map(picture).collect()
}

/// One program in one heap.
pub fn of_setting(comparison: &Comparison, group: &[&Measurement]) -> Result<Vec<Picture>> {
    let heap = group[0].multiple().map(|multiple| format!(" {multiple}x")).unwrap_or_default();
    let subject = |title: &str| format!("{}{heap} {title}", group[0].program);
    let runs: Vec<_> =
        group.iter().filter_map(|it| Some((comparison.label(it), it.collector, it.curves()?))).collect();
    let mut pictures = Vec::new();
    for (title, x, y, marks, curve) in OF_RUNS.into_iter().filter(|_| !runs.is_empty()) {
        let series = runs.iter().map(|&(name, colour, curves)| Series::of(name, colour, curve(curves)));
        pictures.push(Picture {
            subject: subject(title),
            svg: Plot { title, x, y, marks }.draw(series.collect())?,
        });
    }
    for &(label, colour, curves) in runs.iter().filter(|run| !run.2.phases.is_empty()) {
        let bars: Vec<_> =
            curves.phases.iter().cloned().map(|(name, length)| Bar { name, colour, length }).collect();
        let title = format!("Phases of {label}");
        pictures.push(Picture { subject: subject(&title), svg: draw::bars(&title, "total (ms)", &bars)? });
    }
    Ok(pictures)
}
