//! `molt-lab check`: random heap histories on the mock VM, then Java programs on the real one.
//!
//! Each history runs in a process of its own, because a broken collector may crash or hang.

mod java;
mod shrink;
mod steps;

use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use molt_gc_api::Options;
use molt_gc_testkit::{Setup, TRIALS, Trial};

use crate::{Catalog, collects, process, progress, say};
use steps::Steps;

const HISTORY_TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
struct Subject {
    /// A collector's name, or the path of a plugin
    collector: String,
    /// One of its options
    #[arg(long = "gc-opt", value_name = "KEY=VALUE")]
    options: Vec<String>,
}

impl Subject {
    fn options(&self) -> Result<Vec<(&str, &str)>> {
        self.options.iter().map(|option| option.split_once('=').context("--gc-opt takes KEY=VALUE")).collect()
    }

    /// The words that name it to `molt-lab`, and after `--gc` to `molt`.
    fn words(&self) -> Vec<&str> {
        let options = self.options.iter().flat_map(|option| ["--gc-opt", option]);
        [self.collector.as_str()].into_iter().chain(options).collect()
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// How many histories of each sort to run
    #[arg(long, default_value_t = 3)]
    seeds: u64,
    /// Stop after the histories, which need no JDK
    #[arg(long)]
    no_java: bool,
    /// How many seconds to spend on shrinking a history that fails
    #[arg(long, default_value_t = 20, value_name = "SECONDS")]
    shrink_for: u64,
}

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    subject: Subject,
    #[arg(long, value_parser = TRIALS.iter().map(|trial| trial.name).collect::<Vec<_>>())]
    trial: String,
    #[arg(long)]
    seed: u64,
    /// The steps to keep, such as 3,17,90-95
    #[arg(long)]
    steps: Option<Steps>,
    /// Do not print each step on standard error
    #[arg(long)]
    quiet: bool,
}

pub fn run(catalog: Catalog, arguments: &Arguments) -> Result<ExitCode> {
    let subject = &arguments.subject;
    let factory = (catalog.find)(&subject.collector)?;
    let mut options = Options::new(factory.options);
    subject.options()?.into_iter().try_for_each(|(key, value)| options.set(key, value))?;
    for trial in TRIALS {
        for seed in 0..arguments.seeds {
            let history = History { subject, trial, seed };
            if let Some(rule) = history.broken_rule(&Steps::first(trial.steps), HISTORY_TIME_LIMIT)? {
                history.explain(&rule, Duration::from_secs(arguments.shrink_for))?;
                return Ok(ExitCode::FAILURE);
            }
        }
        say(format_args!("ok    {} histories: {}", arguments.seeds, trial.name));
    }
    if !arguments.no_java && !java::passes(&subject.words(), collects(&factory)?)? {
        return Ok(ExitCode::FAILURE);
    }
    say(format_args!("{} passes", factory.name));
    Ok(ExitCode::SUCCESS)
}

/// Prints the rule that the history breaks, if any, as its one line of output.
pub fn replay(catalog: Catalog, arguments: &Replay) -> Result<ExitCode> {
    let factory = (catalog.find)(&arguments.subject.collector)?;
    let trial =
        TRIALS.iter().find(|trial| trial.name == arguments.trial).context("there is no such trial")?;
    let steps = arguments.steps.clone().unwrap_or_else(|| Steps::first(trial.steps));
    // The mock VM panics when it is called out of turn, perhaps on the collector's thread or under its frames.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        say(panic.payload_as_str().unwrap_or("a panic").replace('\n', " "));
        report_panic(panic);
        std::process::exit(1);
    }));
    let setup = Setup { options: &arguments.subject.options()?, ..Setup::new(&factory, 0) };
    let watch = |step| _ = (!arguments.quiet).then(|| progress(step_line(trial, arguments.seed, step)));
    let outcome =
        trial.run_watched(&setup, arguments.seed, &steps.0, &watch).map_err(|violation| say(violation.rule));
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn step_line(trial: &Trial, seed: u64, step: usize) -> String {
    format!("{step:>8}  {}", trial.describe_step(seed, step))
}

struct History<'a> {
    subject: &'a Subject,
    trial: &'a Trial,
    seed: u64,
}

impl History<'_> {
    fn replay_words(&self, steps: &Steps) -> Vec<String> {
        let (seed, steps) = (self.seed.to_string(), steps.to_string());
        let history = ["--trial", self.trial.name, "--seed", &seed, "--steps", &steps];
        ["replay"].into_iter().chain(self.subject.words()).chain(history).map(String::from).collect()
    }

    fn broken_rule(&self, steps: &Steps, limit: Duration) -> Result<Option<String>> {
        let run = process::finish(
            Command::new(std::env::current_exe()?).args(self.replay_words(steps)).arg("--quiet"),
            limit,
        )?;
        let rule = || {
            run.stdout.lines().last().map_or_else(|| format!("the history {}", run.ending()), String::from)
        };
        Ok((!run.succeeded()).then(rule))
    }

    fn explain(&self, rule: &str, patience: Duration) -> Result<()> {
        say(format_args!("FAIL  history {} with seed {}\n", self.trial.name, self.seed));
        // Addresses and object numbers differ from run to run.
        let gist =
            |rule: &str| rule.split(' ').filter(|word| !word.contains(char::is_numeric)).collect::<String>();
        let mut shrunk_rule = rule.to_owned();
        let steps = shrink::shrink(Steps::first(self.trial.steps).0, patience, |steps| {
            let same =
                self.broken_rule(&Steps(steps.to_vec()), patience)?.filter(|other| gist(other) == gist(rule));
            Ok(same.map(|same| shrunk_rule = same).is_some())
        })?;
        let whose = if self.trial.threads == 1 { "" } else { " of each thread. The first thread's are" };
        say(format_args!("It shows with {} of the {} steps{whose}:", steps.len(), self.trial.steps));
        steps.iter().for_each(|&step| say(step_line(self.trial, self.seed, step)));
        say(format_args!("\nBroken rule: {shrunk_rule}"));
        let words = self.replay_words(&Steps(steps));
        say(format_args!(
            "\nReplay it with:\n  molt-lab {}",
            shlex::try_join(words.iter().map(String::as_str))?
        ));
        Ok(())
    }
}
