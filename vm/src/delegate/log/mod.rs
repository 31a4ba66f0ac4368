//! The one stream of collector events, from which every log and statistic is written.

mod config;
mod json;
mod output;
pub(super) mod statistics;
mod text;

use std::fmt::Display;

use molt_gc_api::{ConfigError, Event, Nanos};
use parking_lot::Mutex;

pub use config::LogConfig;

use super::now;
use super::references::ReferenceCounts;
use super::unloading::UnloadingCounts;
use crate::model::Class;
use crate::{Options, link, vm};
use config::{Level, Topic};
use output::{Line, Output};
use text::{Gauges, TextLog};

/// What the delegate's steps found in one trace.
#[derive(Default)]
pub(super) struct Findings {
    pub references: ReferenceCounts,
    pub unloading: UnloadingCounts,
}

struct Logs {
    text: TextLog,
    outputs: Vec<Output>,
    json: Option<json::JsonLog>,
}

static LOGS: Mutex<Logs> = Mutex::new(Logs { text: TextLog::new(), outputs: Vec::new(), json: None });

pub(super) fn open(options: &Options, collector: &str) -> Result<(), ConfigError> {
    let mut logs = LOGS.lock();
    logs.outputs = options.log.outputs.iter().map(Output::open).collect::<Result<_, _>>()?;
    let mut letters = collector.chars();
    let initial = letters.next().unwrap_or_default().to_uppercase();
    logs.write_line(Topic::Gc, format_args!("Using {initial}{}", letters.as_str()));
    logs.json = options.gc_log.as_deref().map(|path| json::JsonLog::create(path, collector)).transpose()?;
    Ok(())
}

pub(super) fn report(event: &Event<'_>) {
    statistics::count(event);
    let logs = &mut *LOGS.lock();
    if !logs.outputs.is_empty() {
        let lines = logs.text.report(event, gauges);
        logs.write_lines(&lines);
    }
    logs.write_json(|log| log.report(event));
}

pub(super) fn record(cycle: u64, findings: Findings) {
    let logs = &mut *LOGS.lock();
    logs.text.record(cycle, &findings.references);
    if let Some(log) = &mut logs.json {
        log.record(cycle, findings);
    }
}

/// `source` says where the class came from.
pub(crate) fn class_loaded(class: &Class, source: impl FnOnce() -> String) {
    if vm().options.log.takes(Topic::ClassLoad, Level::Info) {
        let text = format!("{class} source: {}", source());
        LOGS.lock().write_line(Topic::ClassLoad, text);
    }
}

pub(super) fn class_unloaded(cycle: u64, class: &Class) {
    let logs = &mut *LOGS.lock();
    if vm().options.log.takes(Topic::ClassUnload, Level::Info) {
        logs.write_line(Topic::ClassUnload, format_args!("unloading class {class}"));
    }
    logs.write_json(|log| log.class_unloaded(cycle, class));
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
    Gauges { now: now(), metadata_bytes: link::statistics().metadata_bytes, user_time, system_time }
}

pub(super) fn close() {
    let mut logs = LOGS.lock();
    logs.write_json(json::JsonLog::end);
    logs.json = None;
}

pub(super) fn flush() {
    LOGS.lock().write_json(json::JsonLog::flush);
}

impl Logs {
    fn write_line(&mut self, topic: Topic, text: impl Display) {
        self.write_lines(&[Line { topic, level: Level::Info, time: now(), text: text.to_string() }]);
    }

    fn write_lines(&mut self, lines: &[Line]) {
        self.outputs.retain_mut(|output| goes_on("-Xlog", output.write(lines)));
    }

    fn write_json(&mut self, write: impl FnOnce(&mut json::JsonLog) -> std::io::Result<()>) {
        self.json.take_if(|log| !goes_on("--gc-log", write(log)));
    }
}

/// A log that cannot be written says so once, and the program goes on without it.
fn goes_on(flag: &str, written: std::io::Result<()>) -> bool {
    written.inspect_err(|error| crate::say!("molt: {flag} stops here: {error}")).is_ok()
}
