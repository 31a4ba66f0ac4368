//! The `molt-inspect` command.

mod heap;
mod histogram;
mod names;
mod report;
mod runtime;
mod top;
mod why;

use std::io::Write;
use std::num::NonZeroUsize;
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
    Histogram {
        /// Count only what a root reaches
        #[arg(long)]
        live: bool,
    },
    /// The static fields and objects that retain the most memory
    Top {
        /// How many to show
        #[arg(long, default_value = "10")]
        rows: NonZeroUsize,
    },
    /// How each class's live objects have changed by a later dump
    Diff {
        #[arg(value_name = "CORE|PID")]
        later: PathBuf,
    },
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
    /// What keeps an object, a loader or a class's instances alive
    Why {
        /// An address, a loader's id or name, or a class's name
        #[arg(value_name = "ADDRESS|LOADER|CLASS")]
        target: String,
        /// Show up to this many paths [default: 1, or 3 for a class]
        #[arg(long, value_name = "N")]
        paths: Option<NonZeroUsize>,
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
    match inspect(&arguments) {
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

fn inspect(Arguments { source, command, .. }: &Arguments) -> Result<Report> {
    let report = |(report, remarks): (Report, Report)| report.and(remarks);
    let answer = |question: &dyn Fn(&Dump) -> Result<Report>| read(source, question).map(report);
    match command {
        Command::Summary => answer(&heap::summary),
        Command::Regions => answer(&heap::regions),
        Command::Histogram { live } => answer(&|dump| histogram::histogram(dump, *live)),
        Command::Top { rows } => answer(&|dump| top::top(dump, rows.get())),
        Command::Object { address } => answer(&|dump| heap::object(dump, *address)),
        Command::Class { name } => answer(&|dump| runtime::class(dump, name)),
        Command::Loaders => answer(&runtime::loaders),
        Command::Threads => answer(&runtime::threads),
        Command::Roots => answer(&runtime::roots),
        Command::Marks { from, to } => answer(&|dump| heap::marks(dump, *from..*to)),
        Command::Why { target, paths } => answer(&|dump| why::explain(dump, target, paths.map(usize::from))),
        Command::Verify => answer(&heap::verify),
        Command::Hprof { file } => answer(&|dump| write_hprof(dump, file)),
        Command::Diff { later } => {
            let (before, earlier_remarks) = read(source, histogram::population)?;
            let (after, later_remarks) = read(later, histogram::population)?;
            Ok(histogram::diff(&before, after).and(earlier_remarks).and(later_remarks))
        }
    }
}

/// The answer, and the remarks on the dump. A live process goes on before this returns.
fn read<T>(source: &Path, question: impl FnOnce(&Dump) -> Result<T>) -> Result<(T, Report)> {
    let read = || {
        let process = source.to_str().and_then(|text| text.parse().ok()).filter(|_| !source.is_file());
        let _hold = process.map(live::Hold::new).transpose()?;
        let dump = &Dump::open(process.map_or_else(|| core_file::read(source), live::memory_of)?)?;
        let answer = question(dump).with_context(|| {
            dump.damage().into_iter().chain(["cannot answer".into()]).collect::<Vec<_>>().join("; ")
        })?;
        let mut remarks = Report::default();
        remarks.notes.extend((!dump.is_prepared).then(|| {
            "The dump has no snapshot: only what handles reach is seen, and not what frames alone hold."
                .into()
        }));
        remarks.damage = dump.damage();
        anyhow::Ok((answer, remarks))
    };
    read().with_context(|| source.display().to_string())
}

fn write_hprof(dump: &Dump, path: &Path) -> Result<Report> {
    dump.require_snapshot("field names for HPROF")?;
    hprof::write(dump, crate::create(path).with_context(|| format!("cannot write {}", path.display()))?)?;
    Ok(Report::default().note(format!("Wrote {}", path.display())))
}
