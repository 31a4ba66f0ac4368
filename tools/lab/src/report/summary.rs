//! Figures over all the programs. A collector that failed any of them gets none, since those that it ran are
//! the easier ones.

use serde::Serialize;

use super::measurement::{Comparison, Measurement, grouped};
use crate::run::figures::*;
use crate::statistics::{Divisor, Estimate, GeometricMean};

/// The first of these figures that a measurement has.
pub type Measure = &'static [&'static str];

pub const WALL: Measure = &[SCORE, TIME];
pub const CPU: Measure = &[SCORE_CPU, TOTAL_CPU];
pub const LATENCY: Measure = &[LATENCY_P999];

/// One collector at one multiple of the minimum heaps.
#[derive(Default, Serialize)]
pub struct Row {
    #[serde(skip)]
    pub collector: usize,
    pub label: String,
    pub heap_multiple: Option<f64>,
    /// Why it has no figures.
    pub failure: Option<String>,
    pub time_over_baseline: Option<GeometricMean>,
    pub cpu_over_baseline: Option<GeometricMean>,
    pub rss_over_baseline: Option<GeometricMean>,
    /// Over each program's best mean, under any collector in any heap.
    pub time_over_best: Option<GeometricMean>,
    pub cpu_over_best: Option<GeometricMean>,
    pub time_lbo: Option<GeometricMean>,
    pub cpu_lbo: Option<GeometricMean>,
    /// Over the programs that serve requests.
    pub latency_p999_ms: Option<GeometricMean>,
    /// In any run of any program.
    pub longest_pause_ms: Option<f64>,
    pub longest_stall_ms: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary {
    pub baseline: String,
    pub rows: Vec<Row>,
    /// The conclusions, in words.
    pub findings: Vec<String>,
}

pub fn estimate(measurement: &Measurement, measure: Measure) -> Option<Estimate> {
    measure.iter().find_map(|name| measurement.figure(name))
}

impl Summary {
    pub fn of(comparison: &Comparison, baseline: usize) -> Self {
        let programs = grouped(&comparison.measurements, |it| &it.program);
        let mut multiples: Vec<_> = comparison.measurements.iter().map(Measurement::multiple).collect();
        multiples.sort_by_key(|multiple| multiple.map(f64::to_bits));
        multiples.dedup();
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        for multiple in multiples {
            let cut = Cut { programs: &programs, multiple, baseline };
            let row = |(collector, label): (usize, &String)| Row {
                collector,
                label: label.clone(),
                heap_multiple: multiple,
                ..cut.row(collector)
            };
            let own: Vec<_> = comparison.labels.iter().enumerate().map(row).collect();
            findings.extend(finding(&own, baseline));
            rows.extend(own);
        }
        Self { baseline: comparison.labels.get(baseline).cloned().unwrap_or_default(), rows, findings }
    }
}

/// The measurements at one multiple.
struct Cut<'a> {
    programs: &'a [Vec<&'a Measurement>],
    multiple: Option<f64>,
    baseline: usize,
}

impl Cut<'_> {
    fn find<'a>(&self, program: &[&'a Measurement], collector: usize) -> Option<&'a Measurement> {
        program.iter().copied().find(|it| it.collector == collector && it.multiple() == self.multiple)
    }

    fn failure(&self, collector: usize) -> Option<String> {
        let ending = |program: &Vec<_>| match self.find(program, collector).map(|it| &it.failure) {
            None => Some("not run"),
            Some(Some(failure)) => Some(if failure.is_out_of_memory { "out of memory" } else { "failed" }),
            Some(None) => None,
        };
        let endings: Vec<_> = self.programs.iter().filter_map(ending).collect();
        let counts = grouped(&endings, |&it| it).into_iter().map(|same| match self.programs.len() {
            1 => same[0].to_string(),
            all => format!("{} in {} of {all} programs", same[0], same.len()),
        });
        Some(counts.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
    }

    fn row(&self, collector: usize) -> Row {
        if let failure @ Some(_) = self.failure(collector) {
            return Row { failure, ..Row::default() };
        }
        let samples = |program: &[&Measurement], collector, measure| {
            Some(estimate(self.find(program, collector)?, measure)?.samples)
        };
        let each =
            |measure| self.programs.iter().filter_map(move |it| Some((it, samples(it, collector, measure)?)));
        let over = |measure, divisor: &dyn Fn(&[&Measurement]) -> f64| {
            let all: Vec<_> = each(measure).collect();
            GeometricMean::of_ratios(
                &all.iter().map(|(it, own)| (&own[..], Divisor::Exact(divisor(it)))).collect::<Vec<_>>(),
            )
        };
        let over_best = |measure| {
            over(measure, &|program| {
                program
                    .iter()
                    .filter_map(|it| estimate(it, measure))
                    .map(|it| it.mean)
                    .fold(f64::NAN, f64::min)
            })
        };
        let over_baseline = |measure| {
            let pairs: Vec<_> = each(measure)
                .filter_map(|(it, own)| Some((own, samples(it, self.baseline, measure)?)))
                .collect();
            let mean = GeometricMean::of_ratios(
                &pairs.iter().map(|(own, base)| (&own[..], Divisor::Measured(base))).collect::<Vec<_>>(),
            );
            mean.map(|mean| {
                if collector == self.baseline { GeometricMean { mean: 1.0, interval: None } } else { mean }
            })
        };
        let longest = |measure| each(measure).flat_map(|(_, samples)| samples).reduce(f64::max);
        Row {
            time_over_baseline: over_baseline(WALL),
            cpu_over_baseline: over_baseline(CPU),
            rss_over_baseline: over_baseline(&[RSS]),
            time_over_best: over_best(WALL),
            cpu_over_best: over_best(CPU),
            time_lbo: over(&[TIME_LBO], &|_| 1.0),
            cpu_lbo: over(&[CPU_LBO], &|_| 1.0),
            latency_p999_ms: over(LATENCY, &|_| 1.0),
            longest_pause_ms: longest(&[PAUSE_MAX]),
            longest_stall_ms: longest(&[STALL_MAX]),
            ..Row::default()
        }
    }
}

impl Row {
    /// The longest that a thread was held up.
    pub fn longest_wait(&self) -> Option<GeometricMean> {
        Some(GeometricMean {
            mean: self.longest_pause_ms?.max(self.longest_stall_ms.unwrap_or(0.0)),
            interval: None,
        })
    }
}

/// Who leads among the rows of one multiple. Those whose intervals overlap the leader's share its place.
fn finding(rows: &[Row], baseline: usize) -> Option<String> {
    let leaders = |title: &str, figure: fn(&Row) -> Option<GeometricMean>| {
        let figures: Vec<_> = rows.iter().filter_map(|row| Some((row, figure(row)?))).collect();
        let bounds = |it: GeometricMean| it.interval.unwrap_or([it.mean; 2]);
        let best = figures.iter().map(|it| it.1).min_by(|left, right| left.mean.total_cmp(&right.mean))?;
        let level: Vec<_> =
            figures.iter().filter(|it| bounds(it.1)[0] <= bounds(best)[1]).map(|it| &*it.0.label).collect();
        (figures.len() > 1).then(|| format!("{title}: {}.", level.join(" or ")))
    };
    let failed: Vec<_> = rows.iter().filter(|row| row.failure.is_some()).map(|row| &*row.label).collect();
    let has_ratios = rows.iter().any(|row| row.time_over_baseline.is_some());
    let sentences = [
        leaders("Fastest", |row| row.time_over_best),
        leaders("Least CPU", |row| row.cpu_over_best),
        leaders("Lowest latency", |row| row.latency_p999_ms)
            .or_else(|| leaders("Shortest waits", Row::longest_wait)),
        (!failed.is_empty()).then(|| format!("Did not finish: {}.", failed.join(", "))),
        (rows[baseline].failure.is_some() && has_ratios)
            .then(|| "The ratios cover only what the baseline ran.".into()),
    ];
    let text = sentences.into_iter().flatten().reduce(|text, next| text + " " + &next)?;
    Some(
        rows[0]
            .heap_multiple
            .map(|multiple| format!("At {multiple}x the minimum heap. "))
            .unwrap_or_default()
            + &text,
    )
}
