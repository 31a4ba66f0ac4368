//! Reads HotSpot's unified log into the shape of Molt's.

use std::path::Path;

use anyhow::Result;
use regex_lite::{Captures, Regex};

use crate::log::{Cycle, End, Log, Pause, Space};

/// The flag that makes the log.
pub fn flag(file: &Path) -> String {
    format!("-Xlog:gc,gc+cpu,safepoint,class+unload:file=\"{}\":uptimenanos:filecount=0", file.display())
}

pub fn read(text: &str, run_ns: u64) -> Result<Log> {
    let line = Regex::new(r"^\[(\d+)ns *\] (.*)")?;
    // As in Molt's log, a pause runs from the request to stop.
    let pause =
        Regex::new(r#"^Safepoint "(?:G1|Serial|Parallel|Shenandoah|Z|CollectFor).* Total: (\d+) ns"#)?;
    let stall = Regex::new(r"^Allocation Stall .* ([\d.]+)ms$")?;
    let heap = Regex::new(r"(\d+)M(?:\(\d+%\))?->(\d+)M")?;
    let cpu = Regex::new(r"User=([\d.]+)s Sys=([\d.]+)s")?;
    let number = |found: &Captures<'_>, group: usize| found[group].parse::<f64>().unwrap_or(0.0);

    let (mut log, mut end) =
        (Log::default(), End { time_ns: run_ns, collector_cpu_ns: 0, classes: <_>::default() });
    for found in text.lines().filter_map(|text| line.captures(text)) {
        let (time, text) = (number(&found, 1) as u64, &found[2]);
        let ending_now =
            |nanos: f64| Pause { start_ns: time.saturating_sub(nanos as u64), duration_ns: nanos as u64 };
        if text.starts_with("unloading class") {
            end.classes.unloaded += 1;
        } else if let Some(found) = pause.captures(text) {
            log.pauses.push(ending_now(number(&found, 1)));
        } else if let Some(found) = stall.captures(text) {
            log.stalls.push(ending_now(number(&found, 1) * 1e6));
        } else if let Some(found) = heap.captures(text) {
            let [spaces_before, spaces_after] =
                [1, 2].map(|group| vec![Space { used: (number(&found, group) as u64) << 20 }]);
            log.cycles.push(Cycle { start_ns: time, spaces_before, spaces_after, ..Cycle::default() });
        } else if let (Some(found), Some(cycle)) = (cpu.captures(text), log.cycles.last_mut()) {
            end.collector_cpu_ns += ((number(&found, 1) + number(&found, 2)) * 1e9) as u64;
            cycle.collector_cpu_ns = Some(end.collector_cpu_ns);
        }
    }
    Ok(Log { end: Some(end), ..log })
}

#[test]
fn only_the_collectors_safepoints_are_pauses() {
    let text = r#"[5000000ns] Using G1
[40000000ns] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 23M->3M(64M) 2.345ms
[40100000ns] GC(0) User=0.25s Sys=0.25s Real=0.00s
[41000000ns] Safepoint "G1CollectForAllocation", Time since last: 9 ns, Reaching safepoint: 1 ns, Total: 3000000 ns, Threads: 1 runnable
[50000000ns] Safepoint "ThreadDump", Time since last: 9 ns, Total: 7000000 ns
[60000000ns] Allocation Stall (main) 1.500ms
[61000000ns] unloading class Plugin 0x0000000025000800
[70000000ns] GC(1) Major Collection (Warmup) 100M(10%)->20M(2%) 0.050s"#;
    let log = read(text, 100_000_000).unwrap();
    assert_eq!((log.pause_millis(), log.pauses[0].start_ns), (vec![3.0], 38_000_000));
    assert_eq!((log.stalls[0].duration_ns, log.classes().unloaded), (1_500_000, 1));
    assert_eq!(log.cycles.iter().map(|cycle| cycle.spaces_after[0].used >> 20).collect::<Vec<_>>(), [3, 20]);
    assert_eq!(log.collector_cpu_during(&(0.0..100.0)), 500.0);
}
