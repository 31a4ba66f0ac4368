//! Reads what `--gc-log` writes; `docs/gc-log.md` gives the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

const NEWEST_VERSION: u32 = 1;

#[derive(Default)]
pub struct Log {
    pub collector: String,
    /// In order of starting.
    pub pauses: Vec<Pause>,
    /// Of single threads.
    pub stalls: Vec<Pause>,
    pub cycles: Vec<Cycle>,
    /// Absent if the VM did not exit in good order.
    pub end: Option<End>,
    /// Whether the last line stops short, as after a crash.
    pub is_cut_off: bool,
}

#[derive(Deserialize)]
pub struct Pause {
    pub start_ns: u64,
    pub duration_ns: u64,
}

#[derive(Default, Deserialize)]
pub struct Cycle {
    pub name: Option<String>,
    /// Since the VM started.
    pub collector_cpu_ns: Option<u64>,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub spaces_before: Vec<Space>,
    pub spaces_after: Vec<Space>,
    pub phases: Vec<Phase>,
    pub counters: BTreeMap<String, u64>,
    pub classes: Classes,
}

#[derive(Deserialize)]
pub struct Space {
    pub used: u64,
}

#[derive(Deserialize)]
pub struct Phase {
    pub name: String,
    pub depth: u32,
    pub concurrent: bool,
    pub duration_ns: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Classes {
    pub loaded: u64,
    pub unloaded: u64,
}

#[derive(Deserialize)]
pub struct End {
    pub time_ns: u64,
    pub collector_cpu_ns: u64,
    pub classes: Classes,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Line {
    Start {
        version: u32,
        collector: String,
    },
    Pause(Pause),
    Stall(Pause),
    Cycle(Cycle),
    End(End),
    #[serde(other)]
    Other,
}

pub fn millis(nanos: u64) -> f64 {
    nanos as f64 / 1e6
}

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(anyhow::Error::from);
        file.and_then(|file| Self::read(BufReader::new(file)))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn read(text: impl BufRead) -> Result<Self> {
        let mut lines = serde_json::Deserializer::from_reader(text).into_iter::<Line>();
        let Some(Ok(Line::Start { version, collector })) = lines.next() else {
            bail!("it does not start as a file from --gc-log does");
        };
        ensure!(version <= NEWEST_VERSION, "its format is version {version}, which needs a later molt-lab");
        let mut log = Self { collector, ..Self::default() };
        for (line, number) in lines.zip(2..) {
            match line {
                Ok(Line::Pause(pause)) => log.pauses.push(pause),
                Ok(Line::Stall(stall)) => log.stalls.push(stall),
                Ok(Line::Cycle(cycle)) => log.cycles.push(cycle),
                Ok(Line::End(end)) => log.end = Some(end),
                Ok(Line::Start { .. }) => bail!("another log starts at event {number}"),
                Ok(Line::Other) => {}
                Err(error) if error.is_eof() => log.is_cut_off = true,
                Err(error) => bail!("event {number} is malformed: {error}"),
            }
        }
        log.pauses.sort_by_key(|pause| pause.start_ns);
        Ok(log)
    }

    /// How long the VM ran, as far as the log shows.
    pub fn millis(&self) -> f64 {
        let pauses = self.pauses.iter().map(|pause| pause.start_ns.saturating_add(pause.duration_ns));
        let cycles = self.cycles.iter().map(|cycle| cycle.start_ns.saturating_add(cycle.duration_ns));
        millis(pauses.chain(cycles).chain(self.end.as_ref().map(|end| end.time_ns)).max().unwrap_or(0))
    }

    pub fn classes(&self) -> Classes {
        self.end
            .as_ref()
            .map(|end| end.classes)
            .or(self.cycles.last().map(|cycle| cycle.classes))
            .unwrap_or_default()
    }

    /// Ascending.
    pub fn pause_millis(&self) -> Vec<f64> {
        let mut lengths: Vec<_> = self.pauses.iter().map(|pause| millis(pause.duration_ns)).collect();
        lengths.sort_by(f64::total_cmp);
        lengths
    }

    /// How much of a span of milliseconds lies in pauses.
    pub fn paused_during(&self, span: &Range<f64>) -> f64 {
        let (mut counted_to, mut paused) = (span.start, 0.0);
        for pause in &self.pauses {
            let (start, end) = (millis(pause.start_ns), millis(pause.start_ns) + millis(pause.duration_ns));
            paused += (end.min(span.end) - start.max(counted_to)).max(0.0);
            counted_to = counted_to.max(end);
        }
        paused
    }

    /// The collector's CPU time for the cycles that lie within a span of milliseconds.
    pub fn collector_cpu_during(&self, span: &Range<f64>) -> f64 {
        let (mut so_far, mut during) = (0, 0.0);
        for cycle in &self.cycles {
            let (start, total) = (millis(cycle.start_ns), cycle.collector_cpu_ns.unwrap_or(so_far));
            if span.contains(&start) && start + millis(cycle.duration_ns) <= span.end {
                during += millis(total) - millis(so_far);
            }
            so_far = total;
        }
        during.max(0.0)
    }

    /// The least percentage of any window of this length that lies outside pauses.
    pub fn minimum_utilisation(&self, window_millis: f64) -> f64 {
        let (run, mut paused) = (self.millis(), 0.0);
        let window = window_millis.min(run);
        // Each pause's start and end, and the time paused before it. A pause counts from when it was asked
        // for, which may be within the one before.
        let mut spans: Vec<(f64, f64, f64)> = Vec::new();
        for pause in &self.pauses {
            let start = millis(pause.start_ns).max(spans.last().map_or(0.0, |span| span.1));
            let end = start.max(millis(pause.start_ns) + millis(pause.duration_ns));
            spans.push((start, end, paused));
            paused += end - start;
        }
        let paused_by = |time: f64| match spans[..spans.partition_point(|span| span.0 < time)].last() {
            Some(&(start, end, before)) => before + time.min(end) - start,
            None => 0.0,
        };
        let starts = spans.iter().map(|span| span.0.min(run - window));
        let worst = starts.map(|start| paused_by(start + window) - paused_by(start)).fold(0.0, f64::max);
        if worst == 0.0 { 100.0 } else { (100.0 * (1.0 - worst / window)).max(0.0) }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Pauses of 2 ms at 10 ms and of 4 ms at 14 ms, in a run of 100 ms.
    pub const SAMPLE: &str = include_str!("sample.jsonl");

    #[test]
    fn utilisation_is_that_of_the_worst_window() {
        let log = Log::read(SAMPLE.as_bytes()).unwrap();
        let utilisation = [4.0, 8.0, 20.0, 1000.0].map(|window| log.minimum_utilisation(window).round());
        assert_eq!(utilisation, [0.0, 25.0, 70.0, 94.0]);
    }

    #[test]
    fn a_span_is_charged_only_for_what_lies_in_it() {
        let log = Log::read(SAMPLE.as_bytes()).unwrap();
        let spans = [0.0..100.0, 11.0..15.0, 18.0..100.0];
        assert_eq!(spans.each_ref().map(|span| log.paused_during(span)), [6.0, 2.0, 0.0]);
        assert_eq!(spans.each_ref().map(|span| log.collector_cpu_during(span)), [4.0, 0.0, 0.0]);
    }

    #[test]
    fn a_log_that_is_cut_off_keeps_its_whole_lines() {
        let log = Log::read(&SAMPLE.as_bytes()[..SAMPLE.len() - 9]).unwrap();
        assert!(log.is_cut_off && log.end.is_none());
        assert_eq!((log.pause_millis(), log.classes().unloaded), (vec![2.0, 4.0], 7));
    }

    #[test]
    fn other_files_are_refused_in_words() {
        let refusal = |text: &str| Log::read(text.as_bytes()).err().unwrap().to_string();
        assert!(refusal("[0.1s][info][gc] Using G1").contains("does not start"));
        assert!(refusal(&SAMPLE.replace("\"version\":1", "\"version\":2")).contains("version 2"));
        assert!(refusal(&SAMPLE.replace("14000000", "-1")).contains("event 4 is malformed"));
    }
}
