//! The events as lines of HotSpot's unified log. `docs/gc-log.md` lists them.
//!
//! Events come when something ends, but a log reads from the top down. So a phase's lines wait for
//! those of the phase around it, and all of a pause's lines wait for the pause to end.

use std::collections::BTreeMap;
use std::fmt::Display;

use molt_gc_api::{Event, Nanos, SpaceUsage, Usage, WorkItem};

use super::output::Line;
use crate::delegate::ReferenceCounts;
use crate::options::{Level, Topic};

/// Phases deeper than this are logged at the trace level.
const DEEPEST_DEBUG: u32 = 2;
/// The column at which a table of workers' figures starts.
const LABEL_WIDTH: usize = 36;

/// The state of the process when an event is reported.
#[derive(Clone, Copy, Default)]
pub(super) struct Gauges {
    pub now: Nanos,
    pub metadata_bytes: usize,
    pub user_time: Nanos,
    pub system_time: Nanos,
}

/// A cycle that has not ended.
#[derive(Default)]
struct Cycle {
    id: u64,
    begun: Gauges,
    spaces: Vec<(String, Usage)>,
    /// Finished phases with their depths, by whether they were concurrent, until their parent ends.
    phases: [Vec<(u32, Vec<Line>)>; 2],
    /// Lines for the end of the cycle.
    figures: Vec<Line>,
    /// The last line of a pause that is the whole cycle, which follows the cycle's figures.
    summary: Option<Line>,
}

#[derive(Default)]
pub(super) struct TextLog {
    cycles: BTreeMap<u64, Cycle>,
}

impl TextLog {
    /// Returns the lines that are now due.
    pub fn report(&mut self, event: &Event<'_>, gauges: impl Fn() -> Gauges) -> Vec<Line> {
        match *event {
            Event::CycleBegin { cycle: id, spaces, .. } => {
                let spaces = spaces.iter().map(|space| (space.name.to_string(), space.usage)).collect();
                self.cycles.insert(id, Cycle { id, begun: gauges(), spaces, ..Cycle::default() });
                None
            }
            Event::Phase { cycle, name, depth, concurrent, start, duration, worker_times, items } => {
                let phase = Phase { name: &name, depth, concurrent, start, duration, times: &worker_times, items: &items };
                self.cycles.get_mut(&cycle).map(|cycle| cycle.end_phase(&phase))
            }
            Event::Counter { cycle, name, value } => {
                self.add_figure(cycle, Topic::Statistics, format_args!("{name}: {value}"));
                None
            }
            Event::Pause { cycle, name, cause, start, duration, time_to_safepoint, before, after } => {
                let title = format!("Pause {name} ({})", cause.name());
                let [before, after, committed] = [before.used, after.used, after.committed].map(|bytes| bytes >> 20);
                let sizes = format!("{before}M->{after}M({committed}M)");
                let text = format!(
                    "Safepoint \"{name}\", Reaching safepoint: {time_to_safepoint} ns, At safepoint: {} ns, Total: {duration} ns",
                    duration - time_to_safepoint
                );
                let safepoint = Line { topic: Topic::Safepoint, level: Level::Info, time: start + duration, text };
                self.cycles.get_mut(&cycle).map(|cycle| cycle.end_pause(&title, &sizes, start, duration, safepoint))
            }
            Event::CycleEnd { cycle, spaces } => self.cycles.remove(&cycle).map(|cycle| cycle.end(&spaces, gauges())),
        }
        .unwrap_or_default()
    }

    pub fn record(&mut self, cycle: u64, counts: &ReferenceCounts) {
        let ReferenceCounts { soft_cleared, weak_cleared, finalizers_queued, phantom_cleared, .. } = counts;
        let text = format_args!(
            "Cleared references: Soft: {soft_cleared} Weak: {weak_cleared} Final: {finalizers_queued} Phantom: {phantom_cleared}"
        );
        self.add_figure(cycle, Topic::References, text);
    }

    fn add_figure(&mut self, cycle: u64, topic: Topic, text: impl Display) {
        if let Some(cycle) = self.cycles.get_mut(&cycle) {
            cycle.figures.push(cycle.line(topic, Level::Debug, cycle.begun.now, text));
        }
    }
}

struct Phase<'a> {
    name: &'a str,
    depth: u32,
    concurrent: bool,
    start: Nanos,
    duration: Nanos,
    times: &'a [Nanos],
    items: &'a [WorkItem<'a>],
}

impl Cycle {
    fn line(&self, topic: Topic, level: Level, time: Nanos, text: impl Display) -> Line {
        Line { topic, level, time, text: format!("GC({}) {text}", self.id) }
    }

    fn end_phase(&mut self, phase: &Phase<'_>) -> Vec<Line> {
        let Phase { name, depth, concurrent, start, duration, times, items } = *phase;
        let (time, waiting) = (start + duration, &mut self.phases[usize::from(concurrent)]);
        let siblings = waiting.iter().rposition(|&(other, _)| other <= depth).map_or(0, |last| last + 1);
        let children: Vec<_> = waiting.drain(siblings..).flat_map(|(_, lines)| lines).collect();
        let is_step_of_cycle = concurrent && depth == 0;
        let is_workers_part = depth > 0 && children.is_empty() && !times.is_empty();
        let mut lines = if is_step_of_cycle {
            let name = name.strip_prefix("Concurrent ").unwrap_or(name);
            vec![self.line(
                Topic::Gc,
                Level::Info,
                time,
                format_args!("Concurrent {name} {:.3}ms", millis(duration)),
            )]
        } else if is_workers_part {
            self.time_table(name, depth, time, times).into()
        } else {
            let text = format_args!("{}{name}: {:.2}ms", indent(depth), millis(duration));
            vec![self.line(Topic::Phases, level_at(depth), time, text)]
        };
        for WorkItem { name, counts } in items {
            let label = format!("{}{name}:", indent(depth + 1));
            let figures: Vec<_> = counts.iter().map(|&count| count as f64).collect();
            lines.extend(self.table(&label, level_at(depth.max(1)), time, &figures, 0));
        }
        lines.extend(children);
        if !is_workers_part && !times.is_empty() {
            lines.extend(self.time_table("GC Worker Total", depth + 1, time, times));
        }
        if is_step_of_cycle {
            return stamped(lines, time);
        }
        self.phases[usize::from(concurrent)].push((depth, lines));
        Vec::new()
    }

    fn time_table(&self, name: &str, depth: u32, time: Nanos, times: &[Nanos]) -> [Line; 2] {
        let figures: Vec<_> = times.iter().copied().map(millis).collect();
        self.table(&format!("{}{name} (ms):", indent(depth)), level_at(depth), time, &figures, 2)
    }

    /// A summary of the workers' figures, and then each of them.
    fn table(&self, label: &str, level: Level, time: Nanos, figures: &[f64], decimals: usize) -> [Line; 2] {
        let fold = |pick| figures.iter().copied().reduce(pick).unwrap_or(0.0);
        let [min, max, sum] = [f64::min, f64::max, |left, right| left + right].map(fold);
        let (workers, diff) = (figures.len(), max - min);
        let average = format!("{:4.*}", decimals.max(1), sum / workers.max(1) as f64);
        let summary = format_args!(
            "{label:<width$} Min: {min:.decimals$}, Avg: {average}, Max: {max:.decimals$}, Diff: {diff:.decimals$}, \
             Sum: {sum:.decimals$}, Workers: {workers}",
            width = LABEL_WIDTH - 1
        );
        let each: String = figures.iter().map(|figure| format!(" {figure:.decimals$}")).collect();
        let each = format_args!("{:LABEL_WIDTH$}{each}", "");
        [self.line(Topic::Phases, level, time, summary), self.line(Topic::Phases, Level::Trace, time, each)]
    }

    fn end_pause(
        &mut self,
        title: &str,
        sizes: &str,
        start: Nanos,
        duration: Nanos,
        safepoint: Line,
    ) -> Vec<Line> {
        let end = start + duration;
        let mut lines = Vec::from_iter(self.summary.take());
        lines.push(self.line(Topic::Start, Level::Info, start, title));
        lines.extend(stamped(self.phases[0].drain(..).flat_map(|(_, lines)| lines).collect(), end));
        let summary =
            self.line(Topic::Gc, Level::Info, end, format_args!("{title} {sizes} {:.3}ms", millis(duration)));
        lines.push(safepoint);
        if self.begun.now >= start {
            self.summary = Some(summary)
        } else {
            lines.push(summary)
        }
        lines
    }

    fn end(mut self, spaces: &[SpaceUsage<'_>], gauges: Gauges) -> Vec<Line> {
        let (begun, mut lines) = (self.begun, std::mem::take(&mut self.figures));
        let summary = self.summary.take();
        let time = summary.as_ref().map_or(gauges.now, |summary| summary.time);
        let kilobytes = |usage: Usage| format!("{}K({}K)", usage.used >> 10, usage.committed >> 10);
        for SpaceUsage { name, usage } in spaces {
            let before = self.spaces.iter().find(|(other, _)| **other == **name).map(|&(_, usage)| usage);
            let text =
                format_args!("{name}: {}->{}", kilobytes(before.unwrap_or_default()), kilobytes(*usage));
            lines.push(self.line(Topic::Heap, Level::Info, time, text));
        }
        let (before, after) = (begun.metadata_bytes >> 10, gauges.metadata_bytes >> 10);
        let text = format_args!("Metaspace: {before}K->{after}K({after}K)");
        lines.push(self.line(Topic::Metaspace, Level::Info, time, text));
        lines.extend(summary);
        let [user, system, real] = [
            gauges.user_time - begun.user_time,
            gauges.system_time - begun.system_time,
            gauges.now - begun.now,
        ]
        .map(|nanos| nanos as f64 / 1e9);
        let text = format_args!("User={user:.2}s Sys={system:.2}s Real={real:.2}s");
        lines.push(self.line(Topic::Cpu, Level::Info, time, text));
        stamped(lines, time)
    }
}

/// Lines that have waited take the time at which they are due, so that time never runs backwards.
fn stamped(lines: Vec<Line>, time: Nanos) -> Vec<Line> {
    lines.into_iter().map(|line| Line { time, ..line }).collect()
}

fn level_at(depth: u32) -> Level {
    match depth {
        0 => Level::Info,
        1..=DEEPEST_DEBUG => Level::Debug,
        _ => Level::Trace,
    }
}

fn indent(depth: u32) -> String {
    "  ".repeat(depth as usize + 1)
}

fn millis(nanos: Nanos) -> f64 {
    nanos as f64 / 1e6
}

#[cfg(test)]
mod tests {
    use molt_gc_api::{Cause, List};

    use super::*;

    const MS: Nanos = 1_000_000;
    const CAUSE: Cause = Cause::AllocationFailure;

    fn usage(megabytes: usize) -> Usage {
        Usage { used: megabytes << 20, committed: 16 << 20, max: 16 << 20 }
    }

    fn phase<'a>(
        name: &'a str,
        depth: u32,
        concurrent: bool,
        times: &'a [Nanos],
        items: &'a [WorkItem<'a>],
    ) -> Event<'a> {
        let (worker_times, items) = (List::new(times), List::new(items));
        Event::Phase {
            cycle: 7,
            name: name.into(),
            depth,
            concurrent,
            start: 0,
            duration: 3 * MS,
            worker_times,
            items,
        }
    }

    fn pause(name: &str, start: Nanos) -> Event<'_> {
        let (name, before, after) = (name.into(), usage(9), usage(2));
        Event::Pause {
            cycle: 7,
            name,
            cause: CAUSE,
            start,
            duration: 4 * MS,
            time_to_safepoint: MS,
            before,
            after,
        }
    }

    /// The log of a cycle that begins at time zero and has these events.
    fn log(events: &[Event<'_>]) -> String {
        let [before, after] = [9, 2].map(|used| [SpaceUsage { name: "Eden".into(), usage: usage(used) }]);
        let begin =
            Event::CycleBegin { cycle: 7, name: "Young".into(), cause: CAUSE, spaces: List::new(&before) };
        let mut log = TextLog::default();
        let mut lines = log.report(&begin, Gauges::default);
        log.record(7, &ReferenceCounts { weak_cleared: 3, ..ReferenceCounts::default() });
        for event in events.iter().chain([&Event::CycleEnd { cycle: 7, spaces: List::new(&after) }]) {
            lines.extend(log.report(event, || Gauges {
                now: 20 * MS,
                metadata_bytes: 2048,
                ..Gauges::default()
            }));
        }
        lines
            .iter()
            .map(|line| format!("\n{:5} {:12} {}", line.level.name(), line.topic.tags(), line.text))
            .collect()
    }

    #[test]
    fn each_line_of_a_pause_has_its_tags_and_level() {
        let cards = [WorkItem { name: "Scanned Cards".into(), counts: List::new(&[10, 5]) }];
        let events = [
            phase("Scan", 1, false, &[MS, 3 * MS], &cards),
            phase("Evacuate", 0, false, &[3 * MS, 3 * MS], &[]),
            phase("Lists", 3, false, &[], &[]),
            phase("Process", 2, false, &[], &[]),
            phase("Weak", 1, false, &[], &[]),
            phase("Clean Up", 0, false, &[], &[]),
            Event::Counter { cycle: 7, name: "promoted_bytes".into(), value: 64 },
            pause("Young", 0),
        ];
        let expected = r#"
info  gc,start     GC(7) Pause Young (Allocation Failure)
info  gc,phases    GC(7)   Evacuate: 3.00ms
debug gc,phases    GC(7)     Scan (ms):                      Min: 1.00, Avg: 2.00, Max: 3.00, Diff: 2.00, Sum: 4.00, Workers: 2
trace gc,phases    GC(7)                                      1.00 3.00
debug gc,phases    GC(7)       Scanned Cards:                Min: 5, Avg:  7.5, Max: 10, Diff: 5, Sum: 15, Workers: 2
trace gc,phases    GC(7)                                      10 5
debug gc,phases    GC(7)     GC Worker Total (ms):           Min: 3.00, Avg: 3.00, Max: 3.00, Diff: 0.00, Sum: 6.00, Workers: 2
trace gc,phases    GC(7)                                      3.00 3.00
info  gc,phases    GC(7)   Clean Up: 3.00ms
debug gc,phases    GC(7)     Weak: 3.00ms
debug gc,phases    GC(7)       Process: 3.00ms
trace gc,phases    GC(7)         Lists: 3.00ms
info  safepoint    Safepoint "Young", Reaching safepoint: 1000000 ns, At safepoint: 3000000 ns, Total: 4000000 ns
debug gc,ref       GC(7) Cleared references: Soft: 0 Weak: 3 Final: 0 Phantom: 0
debug gc,stats     GC(7) promoted_bytes: 64
info  gc,heap      GC(7) Eden: 9216K(16384K)->2048K(16384K)
info  gc,metaspace GC(7) Metaspace: 0K->2K(2K)
info  gc           GC(7) Pause Young (Allocation Failure) 9M->2M(16M) 4.000ms
info  gc,cpu       GC(7) User=0.00s Sys=0.00s Real=0.02s"#;
        assert_eq!(log(&events), expected);
    }

    #[test]
    fn a_concurrent_cycle_is_logged_step_by_step() {
        let text = log(&[
            phase("Roots", 1, true, &[], &[]),
            phase("Flush", 0, false, &[], &[]),
            pause("Remark", MS),
            phase("Mark", 0, true, &[], &[]),
        ]);
        let expected = r#"
info  gc,start     GC(7) Pause Remark (Allocation Failure)
info  gc,phases    GC(7)   Flush: 3.00ms
info  safepoint    Safepoint "Remark", Reaching safepoint: 1000000 ns, At safepoint: 3000000 ns, Total: 4000000 ns
info  gc           GC(7) Pause Remark (Allocation Failure) 9M->2M(16M) 4.000ms
info  gc           GC(7) Concurrent Mark 3.000ms
debug gc,phases    GC(7)     Roots: 3.00ms"#;
        assert!(text.starts_with(expected), "{text}");
    }
}
