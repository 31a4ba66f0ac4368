//! What each program states about itself, and how that is measured.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Entry, Size};
use crate::compare::{Launch, contender};
use crate::log::{Cycle, millis};
use crate::run::score_in;

/// `molt-lab suite measure` prints these lines.
const STATED: &str = include_str!("../../suite/traits.csv");
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Deserialize, Serialize)]
pub struct Traits {
    pub program: String,
    pub size: Size,
    pub minimum_heap_mb: u64,
    pub allocation_mb_per_s: u64,
    pub survival_percent: f64,
}

pub fn stated(entry: &Entry, size: Size) -> Result<Traits> {
    let all: Vec<Traits> =
        csv::Reader::from_reader(STATED.as_bytes()).deserialize().collect::<Result<_, _>>()?;
    let own = all.into_iter().find(|it| it.program == entry.name && it.size == size);
    own.with_context(|| format!("{} states no minimum heap", entry.name))
}

pub fn measure(entry: &Entry, size: Size) -> Result<Traits> {
    let program = |flags: &[&str]| {
        let flags: Vec<_> = flags.iter().chain(&["-Dpaced=0"]).map(|&flag| flag.into()).collect();
        anyhow::Ok(super::programs(&[entry], size, &flags)?.remove(0))
    };
    let tight =
        Launch { program: &program(&["-Diterations=2"])?, contender: &contender("g1")?, timeout: TIME_LIMIT };
    let minimum_heap_mb = tight.minimum_heap()?;

    // All that survives the nursery leaves it, so what is allocated and what survives show in the heap's use.
    let serial = contender("serial:max-tenuring=0")?;
    let (finished, log) =
        Launch { program: &program(&["-Xmn8m"])?, contender: &serial, ..tight }.run(Some(4096))?;
    let (Some(log), Some(score)) = (log, score_in(&finished.stdout)) else {
        bail!("{} {}", entry.name, finished.ending())
    };
    let span = score["start_ms"]..score["start_ms"] + score["time_ms"];
    let used = |spaces: &[crate::log::Space]| spaces.iter().map(|space| space.used as f64).sum::<f64>();
    let is_measured =
        |cycle: &Cycle| span.contains(&millis(cycle.start_ns)) && cycle.name.as_deref() == Some("Young");
    let (mut allocated, mut survived) = (0.0, 0.0);
    for pair in log.cycles.windows(2).filter(|pair| is_measured(&pair[1])) {
        allocated += used(&pair[1].spaces_before) - used(&pair[0].spaces_after);
        survived += used(&pair[1].spaces_after) - used(&pair[0].spaces_after);
    }
    let running_seconds = (score["cpu_ms"] - log.collector_cpu_during(&span)) / 1e3;
    Ok(Traits {
        program: entry.name.into(),
        size,
        minimum_heap_mb,
        allocation_mb_per_s: (allocated / f64::from(1 << 20) / running_seconds / 10.0).round() as u64 * 10,
        survival_percent: (survived / allocated.max(1.0) * 1000.0).round() / 10.0,
    })
}
