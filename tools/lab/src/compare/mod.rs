//! `molt-lab compare`: runs programs under collectors, saves each run, and hands them all to the report.

mod inputs;
mod launch;
mod setting;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use regex_lite::Regex;

use crate::report::{Comparison, Outputs};
use crate::results::{self, Heap, Journal, Line, Plan, Program, Record};
use crate::run::figures::{SCORE, TIME};
use crate::suite::{self, Size};
use crate::{Catalog, progress};
pub use inputs::contender;
pub use launch::Launch;

#[derive(clap::Args)]
pub struct Arguments {
    /// Names, plugin paths or hotspot:NAME, each perhaps with options, as in serial,g1:pause-goal=5; all is every built-in that collects
    #[arg(long = "gc", value_name = "COLLECTORS", value_delimiter = ',', default_value = "all")]
    collectors: Vec<String>,
    /// Run the standard suite, or these of its programs. JAVA-ARGS are then flags for each
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 0..=1, conflicts_with_all = ["programs", "score"])]
    suite: Option<Vec<String>>,
    /// The size of the suite's programs [default: default]
    #[arg(long, requires = "suite")]
    size: Option<Size>,
    /// A file with a program on each line: its name, a colon, and its arguments as a shell takes them
    #[arg(long, value_name = "FILE", required_unless_present_any = ["java_arguments", "suite"], conflicts_with = "java_arguments")]
    programs: Option<PathBuf>,
    /// Take each run's score, in milliseconds, from the first group of this pattern's last match in its output
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    score: Option<Regex>,
    /// Measured runs of each
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Runs before those, which are not measured [default: 1, or 0 for the suite]
    #[arg(long)]
    warm_up: Option<u32>,
    /// Measure at these multiples of each program's minimum heap: the one that the suite states, or else the least in which the first collector runs it [default for the suite: 2,3,6, or 4 if small]
    #[arg(long, value_name = "1.5,2,3", value_delimiter = ',', value_parser = inputs::multiple)]
    heap_multiples: Vec<f64>,
    /// The limit for one run
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    timeout: u64,
    /// Run only the Ith of N parts, split by program and heap; `molt-lab report` merges their saved runs
    #[arg(long, value_name = "I/N", value_parser = inputs::shard)]
    shard: Option<(usize, usize)>,
    /// Save each run here, and resume from here after an interruption [default: beside the page]
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    /// One program, as java takes it
    #[arg(last = true, value_name = "JAVA-ARGS")]
    java_arguments: Vec<String>,
}

pub fn run(catalog: Catalog, arguments: &Arguments) -> Result<ExitCode> {
    let plan = arguments.plan(catalog)?;
    let (outputs, part) =
        (&arguments.outputs, plan.shard.map(|(own, all)| format!("{own}-of-{all}.")).unwrap_or_default());
    let path = arguments.results.clone().unwrap_or_else(|| outputs.beside_page(&format!("{part}runs.jsonl")));
    outputs.check(std::slice::from_ref(&path))?;
    outputs.check_baseline(&plan.collectors)?;
    let mut sweep =
        Sweep { journal: Journal::open(&path, plan.clone())?, plan: &plan, score: arguments.score.as_ref() };

    let multiples: Vec<_> = plan
        .heap_multiples
        .iter()
        .copied()
        .map(Some)
        .chain(plan.heap_multiples.is_empty().then_some(None))
        .collect();
    let cells =
        plan.programs.iter().flat_map(|program| multiples.iter().map(move |&multiple| (program, multiple)));
    let (own, all) = plan.shard.unwrap_or((1, 1));
    let cells: Vec<_> = cells.skip(own - 1).step_by(all).collect();
    for (&(program, multiple), number) in cells.iter().zip(1..) {
        let heap = multiple.map(|multiple| sweep.heap(program, multiple)).transpose()?;
        sweep.measure(program, heap, &format!("{number}/{}", cells.len()))?;
    }
    sweep.journal.save(Line::Done)?;

    let comparison = Comparison::of(vec![sweep.journal.results]);
    outputs.write(&comparison, plan.shard.is_none())?;
    progress(format_args!("The runs are saved in {}", path.display()));
    // Running out of a heap that was chosen to be tight is a result.
    let mut failures = comparison.measurements.iter().filter_map(|it| Some((it.failure.as_ref()?, it.heap)));
    let all_ran = failures.all(|(failure, heap)| failure.is_out_of_memory && heap.is_some());
    Ok(if all_ran { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Arguments {
    fn plan(&self, catalog: Catalog) -> Result<Plan> {
        let collectors = inputs::contenders(catalog, &self.collectors)?;
        ensure!(!collectors.is_empty(), "--gc names no collector");
        let (mut setting, mut heap_multiples) =
            (setting::describe(&collectors)?, self.heap_multiples.clone());
        let programs = match (&self.suite, &self.programs) {
            (Some(names), _) => {
                let (entries, size) = (suite::select(names)?, self.size.unwrap_or(Size::Default));
                let packages = entries.iter().flat_map(|entry| entry.package);
                setting.extend(packages.map(|package| (package.into(), setting::package_version(package))));
                if heap_multiples.is_empty() {
                    heap_multiples = size.heap_multiples().into();
                }
                suite::programs(&entries, size, &self.java_arguments)?
            }
            (None, Some(file)) => inputs::programs(file)?,
            (None, None) => vec![Program::unnamed(&self.java_arguments)],
        };
        heap_multiples.sort_by(f64::total_cmp);
        heap_multiples.dedup();
        Ok(Plan {
            version: results::VERSION,
            setting,
            collectors,
            programs,
            heap_multiples,
            runs: self.runs,
            // The suite's programs warm up within each process.
            warm_up: self.warm_up.unwrap_or(self.suite.is_none().into()),
            timeout: self.timeout,
            score: self.score.as_ref().map(Regex::to_string),
            shard: self.shard,
        })
    }
}

struct Sweep<'a> {
    plan: &'a Plan,
    score: Option<&'a Regex>,
    journal: Journal,
}

impl<'a> Sweep<'a> {
    fn launch(&self, program: &'a Program, contender: usize) -> Launch<'a> {
        Launch {
            program,
            contender: &self.plan.collectors[contender],
            timeout: Duration::from_secs(self.plan.timeout),
        }
    }

    fn heap(&mut self, program: &'a Program, multiple: f64) -> Result<Heap> {
        let least =
            match program.minimum_heap.or(self.journal.results.minimum_heaps.get(&program.name).copied()) {
                Some(known) => known,
                None => {
                    let megabytes = self.launch(program, 0).minimum_heap()?;
                    self.journal.save(Line::Minimum { program: program.name.clone(), megabytes })?;
                    megabytes
                }
            };
        Ok(Heap { multiple, megabytes: (least as f64 * multiple).ceil() as u64 })
    }

    /// The collectors take turns, so that a drift in the machine's speed falls on all alike.
    fn measure(&mut self, program: &'a Program, heap: Option<Heap>, place: &str) -> Result<()> {
        let (Plan { runs, warm_up, collectors, .. }, megabytes) =
            (self.plan, heap.map(|heap| heap.megabytes));
        let rounds = (0..*warm_up).map(|_| None).chain((1..=*runs).map(Some));
        for (round, index) in rounds.flat_map(|round| (0..collectors.len()).map(move |index| (round, index)))
        {
            let collector = collectors[index].name.clone();
            let is_own =
                |it: &&Record| it.program == program.name && it.heap == heap && it.collector == collector;
            let saved: Vec<_> = self.journal.results.records.iter().filter(is_own).collect();
            if saved.len() >= round.unwrap_or(*runs) as usize || saved.iter().any(|it| it.outcome.is_err()) {
                continue;
            }
            let mut outcome = self.launch(program, index).measure(megabytes, self.score)?;
            let result = match &mut outcome {
                Ok(run) => {
                    run.curves.take_if(|_| round != Some(*runs));
                    format!("{:.0} ms", run.figures.get(SCORE).unwrap_or(&run.figures[TIME]))
                }
                Err(failure) => failure.to_string(),
            };
            let (size, round_name) =
                (megabytes.map(|it| format!(" in {it} MB")), round.map(|it| format!("run {it}")));
            let (size, round_name) = (size.unwrap_or_default(), round_name.unwrap_or("warm-up".into()));
            progress(format_args!("[{place}] {}{size}, {collector}, {round_name}: {result}", program.name));
            if round.is_some() || outcome.is_err() {
                let ended_ns = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64;
                self.journal.save(Line::Run(Record {
                    program: program.name.clone(),
                    collector,
                    heap,
                    ended_ns,
                    outcome,
                }))?;
            }
        }
        Ok(())
    }
}
