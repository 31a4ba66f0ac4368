//! The figures as tables for people.

use std::fmt;

use super::measurement::{Comparison, Measurement};
use super::summary::{Row, Summary};
use crate::run::figures::{GROUPS, LATENCY_P999};
use crate::statistics::{Estimate, GeometricMean};

const ABSENT: &str = "-";

pub struct Table {
    pub title: String,
    pub headings: Vec<&'static str>,
    /// A row that is too short ends in a remark, which takes the rest of its width.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn of_summary(summary: &Summary) -> Self {
        let row = |row: &Row| {
            let heap = row.heap_multiple.map(|multiple| format!(" at {multiple}x")).unwrap_or_default();
            let means = [
                row.time_over_baseline,
                row.cpu_over_baseline,
                row.rss_over_baseline,
                row.time_lbo,
                row.cpu_lbo,
                row.latency_p999_ms,
            ];
            let longest =
                [row.longest_pause_ms, row.longest_stall_ms].map(|it| it.map(|it| Estimate::of(vec![it])));
            let cells = means
                .into_iter()
                .map(|mean| mean.map(mean_cell))
                .chain(longest.map(|it| it.as_ref().map(cell)));
            Self::row(row.label.clone() + &heap, row.failure.clone(), cells)
        };
        let headings = vec![
            "collector",
            "time",
            "CPU",
            "peak RSS",
            "time LBO",
            "CPU LBO",
            LATENCY_P999,
            "longest pause (ms)",
            "longest stall (ms)",
        ];
        let title = format!(
            "Geometric means over the programs; time, CPU and RSS are relative to {}",
            summary.baseline
        );
        Self { title, headings, rows: summary.rows.iter().map(row).collect() }.without_empty_columns()
    }

    /// Of one program in one heap.
    pub fn of_setting(comparison: &Comparison, group: &[&Measurement]) -> Vec<Self> {
        let of_figures = |(index, (name, figures)): (usize, (&str, &[&'static str]))| {
            let row = |it: &&Measurement| {
                let cells = figures.iter().map(|name| it.figure(name).as_ref().map(cell));
                Self::row(comparison.label(it).into(), it.failure.as_ref().map(ToString::to_string), cells)
            };
            let (title, headings) =
                (format!("{}: {name}", group[0].setting()), [&["collector"], figures].concat());
            let has_figures = group.iter().any(|it| figures.iter().any(|name| it.figure(name).is_some()));
            (index == 0 || has_figures).then(|| Self {
                title,
                headings,
                rows: group.iter().map(row).collect(),
            })
        };
        GROUPS.into_iter().enumerate().filter_map(of_figures).map(Self::without_empty_columns).collect()
    }

    pub fn of_counters(comparison: &Comparison, group: &[&Measurement]) -> Option<Self> {
        let rows = group.iter().flat_map(|it| {
            let counters = it.counters().into_iter().filter(|(_, estimate)| estimate.mean > 0.0);
            counters
                .map(|(name, estimate)| vec![format!("{}: {name}", comparison.label(it)), cell(&estimate)])
        });
        let title = format!("{}: the collectors' own counters", group[0].setting());
        Some(Self { title, headings: vec!["counter", "mean per cycle"], rows: rows.collect() })
            .filter(|it| !it.rows.is_empty())
    }

    fn row(name: String, remark: Option<String>, cells: impl Iterator<Item = Option<String>>) -> Vec<String> {
        match remark {
            Some(remark) => vec![name, remark],
            None => [name].into_iter().chain(cells.map(|cell| cell.unwrap_or(ABSENT.into()))).collect(),
        }
    }

    /// The first three stay, so that a row with a remark is always the shorter.
    fn without_empty_columns(mut self) -> Self {
        for column in (1..self.headings.len()).rev() {
            let width = self.headings.len();
            if width > 3 && self.rows.iter().all(|row| row.len() < width || row[column] == ABSENT) {
                self.headings.remove(column);
                self.rows.iter_mut().filter(|row| row.len() == width).for_each(|row| _ = row.remove(column));
            }
        }
        self
    }
}

/// For about three significant digits.
fn decimals(value: f64) -> usize {
    [100.0, 10.0, 1.0].iter().filter(|&&bound| value < bound).count()
}

fn cell(estimate: &Estimate) -> String {
    let has_fraction =
        estimate.mean.fract() != 0.0 || estimate.interval.is_some_and(|interval| interval > 0.0);
    let decimals = if has_fraction { decimals(estimate.mean) } else { 0 };
    match estimate.interval {
        Some(interval) => format!("{:.decimals$} ±{interval:.decimals$}", estimate.mean),
        None => format!("{:.decimals$}", estimate.mean),
    }
}

/// The interval is a factor, so it is shown by its larger side.
fn mean_cell(GeometricMean { mean, interval }: GeometricMean) -> String {
    let interval = interval.map(|[_, high]| format!(" ±{:.0}%", (high / mean - 1.0) * 100.0));
    format!("{mean:.*}{}", decimals(mean).min(2), interval.unwrap_or_default())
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
