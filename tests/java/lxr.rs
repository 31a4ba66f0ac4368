//! LXR on the real VM: what reclaims which garbage, and its rare paths all at once.

use std::fs;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::launcher::molt;
use crate::support::{Result, run, trials};
use crate::unloading::{LOADERS, cycles, loaders_unloaded};

pub fn all() -> Vec<Trial> {
    trials!["lxr/":
        counting_frees_chains_and_tracing_frees_rings, a_thread_that_only_writes_is_paused,
        unloads_while_everything_is_evacuated,
    ]
}

fn lifetimes(shape: &str) -> Result<Vec<Value>> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = molt("--gc lxr --gc-opt young-max=2m -Xms48m -Xmx48m --gc-log")?;
    run(command.arg(log.path()).args(["Lifetimes", shape]))?.succeeded()?;
    Ok(fs::read_to_string(&log)?.lines().map(serde_json::from_str).collect::<serde_json::Result<_>>()?)
}

fn megabytes(events: &[Value], counter: &str) -> u64 {
    events.iter().filter_map(|event| event["counters"][counter].as_u64()).sum::<u64>() >> 20
}

fn counting_frees_chains_and_tracing_frees_rings() -> Result {
    for (shape, most, least) in [("chains", "counted", "traced"), ("rings", "traced", "counted")] {
        let events = lifetimes(shape)?;
        let [most, least] = [most, least].map(|way| megabytes(&events, &format!("reclaimed_{way}_bytes")));
        assert!(most > 100 && least < 2, "{shape}: {most} MB and {least} MB");
    }
    Ok(())
}

fn a_thread_that_only_writes_is_paused() -> Result {
    let is_for_the_log = |event: &&Value| {
        event["event"] == "pause" && event["name"] == "Young" && event["cause"] == "Heuristic"
    };
    assert!(lifetimes("rewires")?.iter().filter(is_for_the_log).count() > 0);
    Ok(())
}

fn unloads_while_everything_is_evacuated() -> Result {
    let options = "--gc-opt trace-every=3 --gc-opt evacuate=all --gc-opt young-max=256k";
    let cycles = cycles(&format!("--gc lxr {options} --class-unloading always --gc-verify"), "explicit")?;
    assert!(loaders_unloaded(&cycles) >= LOADERS);
    assert!(cycles.iter().any(|cycle| cycle["counters"]["evacuated_objects"].as_u64() > Some(0)));
    Ok(())
}
