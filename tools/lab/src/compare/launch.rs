//! One run of a program, and the search for its minimum heap.

use std::time::Duration;

use anyhow::{Result, bail};
use regex_lite::Regex;

use crate::log::Log;
use crate::process::{self, Finished};
use crate::results::{Contender, Failure, Program};
use crate::run::{self, Run, Score, figures};
use crate::{hotspot_log, progress};

/// The bounds of the search for a minimum heap, in megabytes.
const HEAP_SEARCH: (u64, u64) = (8, 1 << 16);

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub program: &'a Program,
    pub contender: &'a Contender,
    pub timeout: Duration,
}

impl Launch<'_> {
    /// There is a log if the run succeeded.
    pub fn run(self, megabytes: Option<u64>) -> Result<(Finished, Option<Log>)> {
        let (file, mut command) = (tempfile::NamedTempFile::new()?, self.contender.command()?);
        match self.contender.is_hotspot {
            true => command.arg(hotspot_log::flag(file.path())),
            false => command.arg("--gc-log").arg(file.path()),
        };
        if let Some(megabytes) = megabytes {
            // These come after the program's own flags, and so overrule them.
            command.env("_JAVA_OPTIONS", format!("-Xms{megabytes}m -Xmx{megabytes}m"));
        }
        let finished = process::finish(command.args(&self.program.arguments), self.timeout)?;
        let read = || match self.contender.is_hotspot {
            true => {
                let text = std::fs::read(&file)?;
                hotspot_log::read(&String::from_utf8_lossy(&text), finished.elapsed.as_nanos() as u64)
            }
            false => Log::open(file.path()),
        };
        let log = finished.succeeded().then(read).transpose()?;
        Ok((finished, log))
    }

    pub fn measure(self, megabytes: Option<u64>, pattern: Option<&Regex>) -> Result<Result<Run, Failure>> {
        let (finished, log) = self.run(megabytes)?;
        let Some(log) = log else {
            return Ok(Err(Failure {
                ending: finished.ending(),
                is_out_of_memory: finished.ran_out_of_memory(),
            }));
        };
        let score = match pattern.map(|pattern| matched_score(pattern, &finished)) {
            None => run::score_in(&finished.stdout).unwrap_or_default(),
            Some(Some(millis)) => Score::from([("time_ms".into(), millis)]),
            Some(None) => {
                return Ok(Err(Failure {
                    ending: "printed no number for --score".into(),
                    is_out_of_memory: false,
                }));
            }
        };
        let mut run = Run::of_process(&finished, &log, &score);
        if self.contender.is_hotspot {
            // Its log has the CPU time only of pauses, which is not what this figure means.
            run.figures.remove(figures::GC_CPU);
        }
        Ok(Ok(run))
    }

    /// In megabytes, to within 3%.
    pub fn minimum_heap(self) -> Result<u64> {
        let name = &self.program.name;
        let attempt = |megabytes| -> Result<Finished> {
            let (finished, _) = self.run(Some(megabytes))?;
            let verdict = if finished.succeeded() { "runs" } else { "fails" };
            progress(format_args!("{name} {verdict} in {megabytes} MB under {}", self.contender.name));
            Ok(finished)
        };
        let (mut too_small, mut enough) = (1, HEAP_SEARCH.0);
        while let finished = attempt(enough)?
            && !finished.succeeded()
        {
            if enough >= HEAP_SEARCH.1 {
                bail!("no heap is enough for {name}: it {}", finished.ending());
            }
            (too_small, enough) = (enough, enough * 2);
        }
        while enough - too_small > (enough / 32).max(1) {
            let middle = too_small.midpoint(enough);
            if attempt(middle)?.succeeded() { enough = middle } else { too_small = middle }
        }
        progress(format_args!("{name}: the minimum heap is {enough} MB"));
        Ok(enough)
    }
}

/// The first group of the last match, or the whole match if the pattern has no group.
fn matched_score(pattern: &Regex, finished: &Finished) -> Option<f64> {
    let last =
        [&finished.stdout, &finished.stderr].iter().find_map(|text| pattern.captures_iter(text).last())?;
    let number: f64 = last.get(1).or(last.get(0))?.as_str().trim().parse().ok()?;
    (number.is_finite() && number > 0.0).then_some(number)
}
