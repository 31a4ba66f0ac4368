//! The `molt-inspect` command.

mod heap;
mod names;
mod report;
mod runtime;
mod why;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::dump::Dump;
use crate::{core_file, hprof, live};
use report::Report;

/// Reads a Molt process, or a core file of one
#[derive(Parser)]
#[command(name = "molt-inspect", version)]
struct Arguments {
    /// A core file, or the id of a running process
    #[arg(value_name = "CORE|PID")]
    source: PathBuf,
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The configuration, and the size of each space
    Summary,
    /// Each region and its state
    Regions,
    /// The number and size of each class's objects
    Histogram,
    /// An object's slots
    Object {
        #[arg(value_parser = address)]
        address: u64,
    },
    /// A class's layout, statics and vtable, and its first instances
    Class { name: String },
    /// Each class loader
    Loaders,
    /// The frames of each thread and parked continuation
    Threads,
    /// The roots by kind, and the pools of handles and monitors
    Roots,
    /// The marked objects in a range, and where those that are moving go
    Marks {
        #[arg(value_parser = address)]
        from: u64,
        #[arg(value_parser = address)]
        to: u64,
    },
    /// The shortest strong path from a root
    Why {
        /// An address, or a loader's id or name
        #[arg(value_name = "ADDRESS|LOADER")]
        target: String,
    },
    /// Check that every root and slot leads to an object
    Verify,
    /// Write the heap in HotSpot's format
    Hprof {
        #[arg(default_value = "heap.hprof")]
        file: PathBuf,
    },
}

fn address(text: &str) -> Result<u64> {
    u64::from_str_radix(text.to_ascii_lowercase().trim_start_matches("0x"), 16)
        .context("an address is hexadecimal")
}

/// Runs the command line. The status is 1 if the dump cannot be read, or is damaged.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match inspect(&arguments).with_context(|| arguments.source.display().to_string()) {
        Ok(report) => {
            // A reader that has gone away loses it.
            let _ = std::io::stdout()
                .write_all(if arguments.json { report.json() } else { report.text() }.as_bytes());
            if report.damage.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "molt-inspect: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A live process goes on before anything is printed.
fn inspect(Arguments { source, command, .. }: &Arguments) -> Result<Report> {
    let process = source.to_str().and_then(|text| text.parse().ok()).filter(|_| !source.is_file());
    let _hold = process.map(live::Hold::new).transpose()?;
    let dump = &Dump::open(process.map_or_else(|| core_file::read(source), live::memory_of)?)?;
    let report = match command {
        Command::Summary => heap::summary(dump),
        Command::Regions => heap::regions(dump),
        Command::Histogram => heap::histogram(dump),
        Command::Object { address } => heap::object(dump, *address),
        Command::Class { name } => runtime::class(dump, name),
        Command::Loaders => runtime::loaders(dump),
        Command::Threads => runtime::threads(dump),
        Command::Roots => runtime::roots(dump),
        Command::Marks { from, to } => heap::marks(dump, *from..*to),
        Command::Why { target } => why::explain(dump, target),
        Command::Verify => heap::verify(dump),
        Command::Hprof { file } => write_hprof(dump, file),
    };
    let mut report = report.with_context(|| {
        dump.damage().into_iter().chain(["cannot answer".into()]).collect::<Vec<_>>().join("; ")
    })?;
    if !dump.is_prepared {
        report.notes.push(
            "The dump has no snapshot: only what handles reach is seen, and not what frames alone hold."
                .into(),
        );
    }
    report.damage = dump.damage();
    Ok(report)
}

fn write_hprof(dump: &Dump, path: &Path) -> Result<Report> {
    dump.require_snapshot("field names for HPROF")?;
    hprof::write(dump, crate::create(path).with_context(|| format!("cannot write {}", path.display()))?)?;
    Ok(Report::default().note(format!("Wrote {}", path.display())))
}
