//! What is kept of one run of a program.

pub mod curves;
pub mod figures;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::log::{Log, millis};
use crate::process::Finished;
use crate::statistics::{Estimate, percentile};
use curves::Curves;
use figures::*;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Run {
    /// By the names in [`figures`].
    pub figures: BTreeMap<String, f64>,
    /// The collector's own, each as its mean over the cycles that reported it.
    pub counters: BTreeMap<String, f64>,
    /// Of the scored iteration where its place in the run is known, or else of the whole process.
    pub time: Option<Cost>,
    pub cpu: Option<Cost>,
    /// Only the last run of several keeps these.
    pub curves: Option<Curves>,
}

/// In milliseconds.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Cost {
    pub total: f64,
    /// The part that is plainly the collector's. Barriers and the like are in the rest.
    pub collecting: f64,
}

/// What a harness says of its last iteration, as named milliseconds.
pub type Score = BTreeMap<String, f64>;

/// The last line that starts with `MOLT-SCORE`, as the standard suite prints it.
pub fn score_in(output: &str) -> Option<Score> {
    let words = output.lines().rev().find_map(|line| line.strip_prefix("MOLT-SCORE "))?.split_whitespace();
    let figure =
        |word: &str| word.split_once('=').and_then(|(name, value)| Some((name.into(), value.parse().ok()?)));
    Some(words.filter_map(figure).filter(|(_, value): &(_, f64)| value.is_finite()).collect())
}

impl Run {
    pub fn of_log(log: &Log) -> Self {
        let (pauses, whole) = (log.pause_millis(), 0.0..log.millis());
        let stalls = || log.stalls.iter().map(|stall| millis(stall.duration_ns));
        let figures = [
            (TIME, log.millis()),
            (PAUSES, pauses.len() as f64),
            (PAUSE_SUM, log.paused_during(&whole)),
            (PAUSE_P50, percentile(&pauses, 50.0)),
            (PAUSE_P99, percentile(&pauses, 99.0)),
            (PAUSE_MAX, percentile(&pauses, 100.0)),
            (MMU_10, log.minimum_utilisation(10.0)),
            (MMU_100, log.minimum_utilisation(100.0)),
            (STALLS, stalls().count() as f64),
            (STALL_SUM, stalls().fold(0.0, |sum, stall| sum + stall)),
            (STALL_MAX, stalls().fold(0.0, f64::max)),
            (UNLOADED, log.classes().unloaded as f64),
        ];
        let cpu = log.end.as_ref().map(|end| (GC_CPU, millis(end.collector_cpu_ns)));
        let mut counters = BTreeMap::<_, Vec<_>>::new();
        for (name, &value) in log.cycles.iter().flat_map(|cycle| &cycle.counters) {
            counters.entry(name.clone()).or_default().push(value as f64);
        }
        Self {
            figures: figures.into_iter().chain(cpu).map(|(name, value)| (name.into(), value)).collect(),
            counters: counters.into_iter().map(|(name, values)| (name, Estimate::of(values).mean)).collect(),
            time: Some(Cost { total: log.millis(), collecting: log.paused_during(&whole) }),
            cpu: None,
            curves: Some(Curves::of(log)),
        }
    }

    pub fn of_process(finished: &Finished, log: &Log, score: &Score) -> Self {
        let mut run = Self::of_log(log);
        let [time, cpu] = [finished.elapsed, finished.cpu].map(|duration| duration.as_secs_f64() * 1e3);
        let whole =
            [(TIME, time), (TOTAL_CPU, cpu), (RSS, (finished.peak_resident_bytes >> 10) as f64 / 1024.0)];
        let scored = SCORED.into_iter().filter_map(|(key, name)| Some((name, *score.get(key)?)));
        run.figures.extend(whole.into_iter().chain(scored).map(|(name, value)| (name.into(), value)));
        let [time, cpu] = match ["start_ms", "time_ms", "cpu_ms"].map(|key| score.get(key).copied()) {
            [Some(start), Some(time), Some(cpu)] => {
                let span = start..start + time;
                [(time, log.paused_during(&span)), (cpu, log.collector_cpu_during(&span))]
            }
            _ => [(time, run.figures[PAUSE_SUM]), (cpu, run.figures.get(GC_CPU).copied().unwrap_or(0.0))],
        };
        // CPU time is counted in ticks, so in a very short span the collector's can seem to be all of it.
        [run.time, run.cpu] =
            [time, cpu].map(|(total, collecting)| (collecting < total).then_some(Cost { total, collecting }));
        run
    }
}
