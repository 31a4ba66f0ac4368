//! The figures as tables for people, and as CSV and JSON for programs.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde_json::json;

use super::measurement::{FIGURES, Measurement, grouped};
use crate::statistics::{Estimate, geometric_mean};

pub struct Table {
    pub title: String,
    pub headings: Vec<&'static str>,
    /// A row that is too short ends in a remark, which takes the rest of its width.
    pub rows: Vec<Vec<String>>,
    /// Whether it goes into detail that a page folds away.
    pub is_detail: bool,
}

impl Table {
    pub fn all(measurements: &[Measurement]) -> Vec<Self> {
        let settings = grouped(measurements, Measurement::setting);
        let tables = settings.iter().flat_map(|group| [Self::of_figures(group), Self::of_counters(group)]);
        let multiples = grouped(measurements, |measurement| measurement.heap.map(|heap| heap.multiple));
        let means =
            multiples.iter().filter(|group| grouped(group.iter().copied(), |it| &it.program).len() > 1);
        tables
            .chain(means.map(|group| Self::of_means(group)))
            .filter(|table| !table.rows.is_empty())
            .collect()
    }

    fn with_figure_headings(title: String, rows: Vec<Vec<String>>) -> Self {
        let headings = ["collector"].into_iter().chain(FIGURES.map(|(name, _)| name)).collect();
        Self { title, headings, rows, is_detail: false }
    }

    fn of_figures(group: &[&Measurement]) -> Self {
        let row = |measurement: &&Measurement| {
            let cells = match &measurement.failure {
                Some(failure) => vec![failure.clone()],
                None => measurement.figures().map(|figure| figure.as_ref().map_or("-".into(), cell)).into(),
            };
            [vec![measurement.collector.clone()], cells].concat()
        };
        Self::with_figure_headings(group[0].setting(), group.iter().map(row).collect())
    }

    fn of_counters(group: &[&Measurement]) -> Self {
        let rows = group.iter().flat_map(|measurement| {
            let counters = measurement.counters().into_iter().filter(|(_, estimate)| estimate.mean > 0.0);
            counters
                .map(|(name, estimate)| vec![format!("{}: {name}", measurement.collector), cell(&estimate)])
        });
        let title = format!("{}: the collectors' own counters", group[0].setting());
        Self { title, headings: vec!["counter", "mean per cycle"], rows: rows.collect(), is_detail: true }
    }

    fn of_means(group: &[&Measurement]) -> Self {
        let row = |programs: Vec<&Measurement>| {
            let mean = |index: usize| {
                let means: Option<Vec<_>> =
                    programs.iter().map(|it| Some(it.figures()[index].as_ref()?.mean)).collect();
                means.map_or("-".into(), |means| cell(&Estimate::of(vec![geometric_mean(&means)])))
            };
            [programs[0].collector.clone()].into_iter().chain((0..FIGURES.len()).map(mean)).collect()
        };
        let heap = group[0].heap.map(|heap| format!(", at {}x their minimum heaps", heap.multiple));
        let title = format!("Geometric means over the programs{}", heap.unwrap_or_default());
        Self::with_figure_headings(
            title,
            grouped(group.iter().copied(), |it| &it.collector).into_iter().map(row).collect(),
        )
    }
}

/// About three significant digits.
fn cell(estimate: &Estimate) -> String {
    let has_fraction =
        estimate.mean.fract() != 0.0 || estimate.interval.is_some_and(|interval| interval > 0.0);
    let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| has_fraction && estimate.mean < bound).count();
    match estimate.interval {
        Some(interval) => format!("{:.decimals$} ±{interval:.decimals$}", estimate.mean),
        None => format!("{:.decimals$}", estimate.mean),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = self.headings.iter().map(|&heading| heading.into()).collect();
        let rows = || [&headings].into_iter().chain(&self.rows);
        let width = |column: usize| {
            let aligned = rows().filter(|row| column == 0 || row.len() == self.headings.len());
            aligned.map(|row| row[column].chars().count()).max().unwrap_or(0).min(u16::MAX.into())
        };
        writeln!(f, "{}", self.title)?;
        for row in rows() {
            write!(f, "  {:<1$}", row[0], width(0))?;
            (1..row.len()).try_for_each(|column| write!(f, "  {:>1$}", row[column], width(column)))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

fn named_figures(measurement: &Measurement) -> impl Iterator<Item = (&str, Estimate)> {
    FIGURES.into_iter().zip(measurement.figures()).filter_map(|((name, _), figure)| Some((name, figure?)))
}

pub fn csv(measurements: &[Measurement]) -> Result<String> {
    // A spreadsheet would run a cell that starts like a formula.
    let inert = |text: &str| {
        if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([
        "program",
        "collector",
        "heap_mb",
        "figure",
        "mean",
        "interval_95",
        "runs",
        "failure",
    ])?;
    for it in measurements {
        let setting = (inert(&it.program), inert(&it.collector), it.heap.map(|heap| heap.megabytes));
        if let Some(failure) = &it.failure {
            writer.serialize((&setting, "", "", "", "", inert(failure)))?;
        }
        for (name, estimate) in it.counters().into_iter().chain(named_figures(it)) {
            writer.serialize((
                &setting,
                inert(name),
                estimate.mean,
                estimate.interval,
                estimate.samples.len(),
                "",
            ))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub fn json(measurements: &[Measurement]) -> Result<String> {
    let entries = measurements.iter().map(|it| {
        json!({
            "program": it.program, "collector": it.collector, "heap": it.heap, "failure": it.failure,
            "figures": named_figures(it).collect::<BTreeMap<_, _>>(), "counters": it.counters(),
        })
    });
    Ok(serde_json::to_string_pretty(&json!({ "version": 1, "measurements": entries.collect::<Vec<_>>() }))?)
}
