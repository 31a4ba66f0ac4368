//! `molt-lab compare`: runs programs under collectors, and hands the measurements to the report.

mod inputs;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::log::Log;
use crate::process::{self, Finished};
use crate::report::{Heap, Measurement, Outputs, Run};
use crate::{Catalog, progress};
use inputs::{Contender, Program};

/// The bounds of the search for a minimum heap, in megabytes.
const HEAP_SEARCH: (u64, u64) = (8, 1 << 16);

#[derive(clap::Args)]
pub struct Arguments {
    /// Names or plugin paths, each perhaps with options, as in serial,g1:pause-goal=5; all is every one that collects
    #[arg(long = "gc", value_name = "COLLECTORS", value_delimiter = ',', default_value = "all")]
    collectors: Vec<String>,
    /// A file with a program on each line: its name, a colon, and its arguments as a shell takes them
    #[arg(
        long,
        value_name = "FILE",
        required_unless_present = "java_arguments",
        conflicts_with = "java_arguments"
    )]
    programs: Option<PathBuf>,
    /// Measured runs of each
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Runs before those, which are not measured
    #[arg(long, default_value_t = 1)]
    warm_up: u32,
    /// Find the least heap in which the first collector runs each program, and measure at these multiples of it
    #[arg(long, value_name = "1.5,2,3", value_delimiter = ',', value_parser = inputs::multiple)]
    heap_multiples: Vec<f64>,
    /// The limit for one run
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    timeout: u64,
    #[command(flatten)]
    outputs: Outputs,
    /// One program, as java takes it
    #[arg(last = true, value_name = "JAVA-ARGS")]
    java_arguments: Vec<String>,
}

pub fn run(catalog: Catalog, arguments: &Arguments) -> Result<ExitCode> {
    let contenders = inputs::contenders(catalog, &arguments.collectors)?;
    let programs = match &arguments.programs {
        Some(file) => inputs::programs(file)?,
        None => vec![Program::unnamed(&arguments.java_arguments)],
    };
    arguments.outputs.check()?;
    let mut measurements = Vec::new();
    for program in &programs {
        let heaps = match arguments.heap_multiples.as_slice() {
            [] => vec![None],
            multiples => {
                let least = arguments.minimum_heap(program, &contenders[0])? as f64;
                let heap =
                    |&multiple: &f64| Some(Heap { multiple, megabytes: (least * multiple).ceil() as u64 });
                multiples.iter().map(heap).collect()
            }
        };
        for heap in heaps {
            measurements.extend(arguments.measure(program, heap, &contenders)?);
        }
    }
    arguments.outputs.write(&measurements)?;
    let all_ran = measurements.iter().all(|measurement| measurement.failure.is_none());
    Ok(if all_ran { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Arguments {
    /// The collectors take turns, so that a drift in the machine's speed falls on all alike.
    fn measure(
        &self,
        program: &Program,
        heap: Option<Heap>,
        contenders: &[Contender],
    ) -> Result<Vec<Measurement>> {
        let start = |contender: &Contender| Measurement::new(&program.name, &contender.label, heap);
        let mut measurements: Vec<_> = contenders.iter().map(start).collect();
        let rounds = u64::from(self.warm_up) + u64::from(self.runs);
        for round in 1..=rounds {
            let unfailed =
                contenders.iter().zip(&mut measurements).filter(|(_, sofar)| sofar.failure.is_none());
            for (contender, measurement) in unfailed {
                let (finished, log) = self.launch(program, contender, heap.map(|heap| heap.megabytes))?;
                let is_warm_up = round <= self.warm_up.into();
                let result = if finished.succeeded() {
                    format!("{:.2?}", finished.elapsed)
                } else {
                    finished.ending()
                };
                let note = if is_warm_up { " (warm-up)" } else { "" };
                progress(format_args!(
                    "[{round}/{rounds}] {}, {}: {result}{note}",
                    measurement.setting(),
                    contender.label
                ));
                if !finished.succeeded() {
                    measurement.failure = Some(result);
                } else if !is_warm_up {
                    let (elapsed, peak_resident_bytes) =
                        (Some(finished.elapsed), Some(finished.peak_resident_bytes));
                    measurement.add(Run { log: Log::open(log.path())?, elapsed, peak_resident_bytes });
                }
            }
        }
        Ok(measurements)
    }

    fn launch(
        &self,
        program: &Program,
        contender: &Contender,
        megabytes: Option<u64>,
    ) -> Result<(Finished, tempfile::NamedTempFile)> {
        let log = tempfile::NamedTempFile::new()?;
        let mut molt = process::molt()?;
        molt.args(&contender.flags).arg("--gc-log").arg(log.path()).args(&program.arguments);
        if let Some(megabytes) = megabytes {
            // These come after the program's own flags, and so overrule them.
            molt.env("_JAVA_OPTIONS", format!("-Xms{megabytes}m -Xmx{megabytes}m"));
        }
        Ok((process::finish(&mut molt, Duration::from_secs(self.timeout))?, log))
    }

    /// In megabytes, to within 3%.
    fn minimum_heap(&self, program: &Program, contender: &Contender) -> Result<u64> {
        let attempt = |megabytes| -> Result<Finished> {
            let (finished, _) = self.launch(program, contender, Some(megabytes))?;
            let verdict = if finished.succeeded() { "runs" } else { "fails" };
            progress(format_args!("{} {verdict} in {megabytes} MB under {}", program.name, contender.label));
            Ok(finished)
        };
        let (mut too_small, mut enough) = (1, HEAP_SEARCH.0);
        while let finished = attempt(enough)?
            && !finished.succeeded()
        {
            if enough >= HEAP_SEARCH.1 {
                bail!("no heap is enough for {}: it {}", program.name, finished.ending());
            }
            (too_small, enough) = (enough, enough * 2);
        }
        while enough - too_small > (enough / 32).max(1) {
            let middle = too_small.midpoint(enough);
            if attempt(middle)?.succeeded() { enough = middle } else { too_small = middle }
        }
        progress(format_args!("{}: the minimum heap is {enough} MB", program.name));
        Ok(enough)
    }
}
