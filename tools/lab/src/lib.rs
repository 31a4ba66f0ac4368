//! `molt-lab`: starts a collector crate, checks a collector, and compares collectors.

mod check;
mod compare;
mod log;
mod new;
mod process;
mod report;
mod statistics;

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
    /// Run a program under several collectors, and report on them
    Compare(compare::Arguments),
    /// Report on files that --gc-log wrote
    Report(report::Arguments),
}

/// Runs the command line.
pub fn main(catalog: Catalog) -> ExitCode {
    let outcome = match Command::parse() {
        Command::New(arguments) => new::run(&arguments),
        Command::Check(arguments) => check::run(catalog, &arguments),
        Command::Replay(arguments) => check::replay(catalog, &arguments),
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
