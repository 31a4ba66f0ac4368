//! The logs that the one stream of collector events is written to.

mod json;
mod output;
mod text;

use std::fmt::Display;

use molt_gc_api::{ConfigError, Event, Nanos, Stall};

use crate::clock::now;
use crate::delegate::Findings;
use crate::model::Class;
use crate::options::{Level, Options, Topic};
use crate::runtime::{load, vm};
use json::JsonLog;
use output::{Line, Output};
use text::{Gauges, TextLog};

pub(super) struct Stalled {
    pub stall: Stall,
    pub start: Nanos,
    pub duration: Nanos,
    /// The system's id for it.
    pub thread: i32,
}

pub(super) struct Logs {
    text: TextLog,
    outputs: Vec<Output>,
    json: Option<JsonLog>,
}

impl Logs {
    pub fn open(options: &Options, collector: &str) -> Result<Self, ConfigError> {
        let outputs = options.log.outputs.iter().map(Output::open).collect::<Result<_, _>>()?;
        let mut logs = Self { text: TextLog::default(), outputs, json: None };
        let mut letters = collector.chars();
        let initial = letters.next().unwrap_or_default().to_uppercase();
        logs.write_line(Topic::Gc, format_args!("Using {initial}{}", letters.as_str()));
        logs.json = options.gc_log.as_deref().map(|path| JsonLog::create(path, collector)).transpose()?;
        Ok(logs)
    }

    pub fn report(&mut self, event: &Event<'_>) {
        if !self.outputs.is_empty() {
            let lines = self.text.report(event, gauges);
            self.write_lines(&lines);
        }
        self.write_json(|log| log.report(event));
    }

    pub fn stalled(&mut self, stalled: &Stalled) {
        let Stalled { stall, start, duration, thread } = *stalled;
        let text = format!("{} Stall (thread {thread}) {:.3}ms", stall.name(), duration as f64 / 1e6);
        self.write_lines(&[Line { topic: Topic::Stall, level: Level::Info, time: start + duration, text }]);
        self.write_json(|log| log.stalled(stalled));
    }

    pub fn record(&mut self, cycle: u64, findings: Findings) {
        self.text.record(cycle, &findings.references);
        if let Some(log) = &mut self.json {
            log.record(cycle, findings);
        }
    }

    pub fn class_unloaded(&mut self, cycle: u64, class: &Class) {
        if vm().options.log.takes(Topic::ClassUnload, Level::Info) {
            self.write_line(Topic::ClassUnload, format_args!("unloading class {class}"));
        }
        self.write_json(|log| log.class_unloaded(cycle, class));
    }

    pub fn close(&mut self) {
        self.write_json(JsonLog::end);
        self.json = None;
    }

    pub fn flush(&mut self) {
        self.write_json(JsonLog::flush);
    }

    pub fn write_line(&mut self, topic: Topic, text: impl Display) {
        self.write_lines(&[Line { topic, level: Level::Info, time: now(), text: text.to_string() }]);
    }

    fn write_lines(&mut self, lines: &[Line]) {
        self.outputs.retain_mut(|output| goes_on("-Xlog", output.write(lines)));
    }

    fn write_json(&mut self, write: impl FnOnce(&mut JsonLog) -> std::io::Result<()>) {
        self.json.take_if(|log| !goes_on("--gc-log", write(log)));
    }
}

/// A log that cannot be written says so once, and the program goes on without it.
fn goes_on(flag: &str, written: std::io::Result<()>) -> bool {
    written.inspect_err(|error| crate::say!("molt: {flag} stops here: {error}")).is_ok()
}

fn gauges() -> Gauges {
    // SAFETY: zeroes are a valid `rusage`, which the call overwrites.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let [user_time, system_time] =
        [usage.ru_utime, usage.ru_stime].map(|time| (time.tv_sec * 1_000_000 + time.tv_usec) as Nanos * 1000);
    Gauges { now: now(), metadata_bytes: load::statistics().metadata_bytes, user_time, system_time }
}
