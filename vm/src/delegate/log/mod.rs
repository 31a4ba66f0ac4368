//! The one stream of collector events, from which every log and statistic is written.

mod json;
mod text;

use std::io::Write;

use molt_gc_api::{ConfigError, Event, Nanos};
use parking_lot::Mutex;

use super::references::ReferenceCounts;
use super::unloading::UnloadingCounts;
use crate::model::Class;
use crate::{Options, vm};

/// What the delegate's steps found in one trace.
#[derive(Default)]
pub(super) struct Findings {
    pub references: ReferenceCounts,
    pub unloading: UnloadingCounts,
}

/// All collections of one sort so far.
#[derive(Clone, Debug)]
pub struct CollectionTotals {
    pub name: String,
    pub count: u64,
    pub paused: Nanos,
}

struct Logs {
    totals: Vec<CollectionTotals>,
    /// Each open cycle, with its place in `totals`.
    open: Vec<(u64, usize)>,
    text: Vec<text::TextLog>,
    json: Option<json::JsonLog>,
}

static LOGS: Mutex<Logs> =
    Mutex::new(Logs { totals: Vec::new(), open: Vec::new(), text: Vec::new(), json: None });

pub(super) fn open(options: &Options, collector: &str) -> Result<(), ConfigError> {
    let mut logs = LOGS.lock();
    if options.verbose_gc {
        logs.text.push(text::TextLog::new(collector));
    }
    logs.json = options.gc_log.as_deref().map(|path| json::JsonLog::create(path, collector)).transpose()?;
    Ok(())
}

pub fn collections() -> Vec<CollectionTotals> {
    LOGS.lock().totals.clone()
}

pub(super) fn report(event: &Event<'_>) {
    let logs = &mut *LOGS.lock();
    logs.count(event);
    logs.text.iter_mut().for_each(|log| log.report(event));
    logs.write_json(|log| log.report(event));
}

pub(super) fn record(cycle: u64, findings: Findings) {
    if let Some(log) = &mut LOGS.lock().json {
        log.record(cycle, findings);
    }
}

pub(super) fn class_unloaded(cycle: u64, class: &Class) {
    if vm().options.verbose_class {
        // A closed pipe loses the line, as it does Java's own output.
        let _ = writeln!(std::io::stdout(), "{}[info][class,unload] unloading class {class}", text::uptime());
    }
    LOGS.lock().write_json(|log| log.class_unloaded(cycle, class));
}

pub(super) fn flush() {
    LOGS.lock().write_json(json::JsonLog::flush);
}

impl Logs {
    fn count(&mut self, event: &Event<'_>) {
        let place = |open: &[(u64, usize)], cycle| open.iter().position(|entry| entry.0 == cycle);
        match *event {
            Event::CycleBegin { cycle, name, .. } => {
                let name = name.as_str();
                let index = self.totals.iter().position(|totals| totals.name == name).unwrap_or_else(|| {
                    self.totals.push(CollectionTotals { name: name.into(), count: 0, paused: 0 });
                    self.totals.len() - 1
                });
                self.open.push((cycle, index));
            }
            Event::Pause { cycle, duration, .. } => {
                if let Some(place) = place(&self.open, cycle) {
                    self.totals[self.open[place].1].paused += duration;
                }
            }
            Event::CycleEnd { cycle, .. } => {
                if let Some(place) = place(&self.open, cycle) {
                    self.totals[self.open.swap_remove(place).1].count += 1;
                }
            }
            _ => {}
        }
    }

    /// A log that cannot be written says so once, and the program goes on without it.
    fn write_json(&mut self, write: impl FnOnce(&mut json::JsonLog) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.json.as_mut().map(write) {
            let _nowhere_else_to_say_it = writeln!(std::io::stderr(), "molt: --gc-log stops here: {error}");
            self.json = None;
        }
    }
}
