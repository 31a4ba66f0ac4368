//! `molt-lab`: starts a collector crate, checks a collector, and compares collectors.

mod check;
mod compare;
mod hotspot_log;
mod log;
mod new;
mod process;
mod report;
mod results;
mod run;
mod statistics;
mod suite;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use molt_gc_api::{Capabilities, CollectorFactory, ConfigError};
use molt_gc_testkit::{MockVm, Setup};

/// The collectors, as the launcher knows them.
#[derive(Clone, Copy)]
pub struct Catalog {
    pub built_in: &'static [CollectorFactory],
    /// Finds one by name, or loads a plugin.
    pub find: fn(&str) -> Result<CollectorFactory, ConfigError>,
}

/// Starts, checks and compares garbage collectors for Molt
#[derive(Parser)]
#[command(name = "molt-lab", version)]
enum Command {
    /// Write a working collector crate in a new folder
    New(new::Arguments),
    /// Run the conformance suite on a collector
    Check(check::Arguments),
    /// Run one of the suite's heap histories in this process, as for a debugger
    Replay(check::Replay),
    /// List and install the standard suite of real programs
    Suite(suite::Arguments),
    /// Run programs under several collectors, and report on them
    Compare(Box<compare::Arguments>),
    /// Report on the saved runs of comparisons, or on files that --gc-log wrote
    Report(report::Arguments),
}

/// Runs the command line.
pub fn main(catalog: Catalog) -> ExitCode {
    let outcome = match Command::parse() {
        Command::New(arguments) => new::run(&arguments),
        Command::Check(arguments) => check::run(catalog, &arguments),
        Command::Replay(arguments) => check::replay(catalog, &arguments),
        Command::Suite(arguments) => suite::run(&arguments),
        Command::Compare(arguments) => compare::run(catalog, &arguments),
        Command::Report(arguments) => report::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        progress(format_args!("molt-lab: {error:#}"));
        ExitCode::FAILURE
    })
}

/// Prints a result. A reader that has gone away loses it.
fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

fn progress(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Whether the collector declares that it reclaims garbage.
fn collects(factory: &CollectorFactory) -> Result<bool, ConfigError> {
    Ok(MockVm::new(&Setup::new(factory, 64 << 20))?
        .collector()
        .capabilities()
        .contains(Capabilities::COLLECTS))
}

/// Numbers the names that repeat an earlier one.
fn tell_apart<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut taken = std::collections::BTreeSet::new();
    for name in names {
        let mut candidates =
            [name.clone()].into_iter().chain((2..).map(|number| format!("{name} #{number}")));
        *name = candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or_default();
    }
}

/// A longer name would not fit a chart.
const LONGEST_NAME: usize = 32;

fn shortened(name: &str) -> String {
    name.char_indices().nth(LONGEST_NAME).map_or(name.into(), |(end, _)| format!("{}…", &name[..end]))
}
