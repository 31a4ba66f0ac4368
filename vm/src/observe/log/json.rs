//! `--gc-log`: the events as JSON Lines. `docs/gc-log.md` describes the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use molt_gc_api::{ConfigError, Event, Nanos, SpaceUsage, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use super::Stalled;
use crate::clock::now;
use crate::delegate::Findings;
use crate::model::Class;
use crate::runtime::{load, vm};

/// Fields and kinds of line may be added within a version, but none is removed or changes its meaning.
const VERSION: u32 = 1;
/// Enough that the file is seldom written in the middle of a cycle, where that could lengthen a pause.
const BUFFER_BYTES: usize = 4 << 20;

/// A cycle that has not ended.
struct Cycle {
    name: String,
    cause: &'static str,
    start: Nanos,
    before: Vec<Value>,
    phases: Vec<Value>,
    counters: BTreeMap<String, u64>,
    findings: Findings,
}

pub(super) struct JsonLog {
    out: BufWriter<File>,
    cycles: BTreeMap<u64, Cycle>,
}

impl JsonLog {
    pub fn create(path: &Path, collector: &str) -> Result<Self, ConfigError> {
        let created = File::create(path).and_then(|file| {
            let mut log = Self { out: BufWriter::with_capacity(BUFFER_BYTES, file), cycles: BTreeMap::new() };
            log.line(json!({ "event": "start", "version": VERSION, "collector": collector }))?;
            log.flush().map(|()| log)
        });
        created.map_err(|error| {
            ConfigError(format!("cannot write the --gc-log file {}: {error}", path.display()))
        })
    }

    fn line(&mut self, record: impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, &record)?;
        self.out.write_all(b"\n")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn end(&mut self) -> io::Result<()> {
        let cpu = vm().threads.cpu.of_collector();
        self.line(
            json!({ "event": "end", "time_ns": now(), "collector_cpu_ns": cpu, "classes": classes() }),
        )?;
        self.flush()
    }

    pub fn record(&mut self, cycle: u64, findings: Findings) {
        self.cycles.entry(cycle).and_modify(|cycle| cycle.findings.add(findings));
    }

    pub fn class_unloaded(&mut self, cycle: u64, class: &Class) -> io::Result<()> {
        self.line(
            json!({ "event": "unload", "cycle": cycle, "class": class.to_string(), "hidden": class.hidden }),
        )
    }

    pub fn stalled(&mut self, &Stalled { stall, start, duration, thread }: &Stalled) -> io::Result<()> {
        self.line(json!({
            "event": "stall", "cause": stall.name(), "start_ns": start, "duration_ns": duration, "thread": thread,
        }))
    }

    pub fn report(&mut self, event: &Event<'_>) -> io::Result<()> {
        match *event {
            Event::CycleBegin { cycle, name, cause, spaces } => {
                let begun = Cycle {
                    name: name.as_str().into(),
                    cause: cause.name(),
                    start: now(),
                    before: spaces.iter().map(space).collect(),
                    phases: Vec::new(),
                    counters: BTreeMap::from([("mark_stack_overflows".into(), 0)]),
                    findings: Findings::default(),
                };
                self.cycles.insert(cycle, begun);
            }
            Event::Phase { cycle, name, depth, concurrent, start, duration, worker_times, items } => {
                let items: BTreeMap<_, _> =
                    items.iter().map(|item| (item.name.as_str(), item.counts.as_slice())).collect();
                let phase = json!({
                    "name": name.as_str(), "depth": depth, "concurrent": concurrent, "start_ns": start,
                    "duration_ns": duration, "worker_ns": worker_times.as_slice(), "items": items,
                });
                self.cycles.entry(cycle).and_modify(|cycle| cycle.phases.push(phase));
            }
            Event::Counter { cycle, name, value } => {
                self.cycles
                    .entry(cycle)
                    .and_modify(|cycle| _ = cycle.counters.insert(name.as_str().into(), value));
            }
            Event::Pause { cycle, name, cause, start, duration, time_to_safepoint, before, after } => {
                return self.line(json!({
                    "event": "pause", "cycle": cycle, "name": name.as_str(), "cause": cause.name(), "start_ns": start,
                    "duration_ns": duration, "time_to_safepoint_ns": time_to_safepoint,
                    "before": usage(before), "after": usage(after),
                }));
            }
            Event::CycleEnd { cycle, spaces } => return self.end_cycle(cycle, &spaces),
        }
        Ok(())
    }

    fn end_cycle(&mut self, number: u64, spaces: &[SpaceUsage<'_>]) -> io::Result<()> {
        let Some(cycle) = self.cycles.remove(&number) else { return Ok(()) };
        let heap = spaces.iter().fold(Usage::default(), |sum, space| sum + space.usage);
        self.line(json!({
            "event": "cycle", "cycle": number, "name": cycle.name, "cause": cycle.cause,
            "start_ns": cycle.start, "duration_ns": now() - cycle.start,
            "spaces_before": cycle.before, "spaces_after": spaces.iter().map(space).collect::<Vec<_>>(),
            "free_bytes": heap.committed.saturating_sub(heap.used),
            "phases": cycle.phases, "counters": cycle.counters,
            "references": cycle.findings.references, "unloading": cycle.findings.unloading.unwrap_or_default(),
            "classes": classes(), "collector_cpu_ns": vm().threads.cpu.of_collector(),
        }))?;
        self.flush()
    }
}

fn classes() -> Value {
    let classes = load::statistics();
    json!({ "loaded": classes.loaded, "unloaded": classes.unloaded, "metadata_bytes": classes.metadata_bytes })
}

fn usage(usage: Usage) -> Value {
    json!({ "used": usage.used, "committed": usage.committed, "max": usage.max })
}

fn space(space: &SpaceUsage<'_>) -> Value {
    let mut fields = usage(space.usage);
    fields["name"] = space.name.as_str().into();
    fields
}
