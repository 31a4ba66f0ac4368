//! `molt-lab suite`: real programs from Debian's packages, with drivers that this binary carries.

mod catalog;
mod traits;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::report::Table;
use crate::results::Program;
use crate::{process, progress, say};
pub use catalog::Entry;

static DRIVERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suite");
/// A server that runs out of memory on one of its threads would otherwise hang.
const FLAGS: [&str; 2] = ["-XX:+ExitOnOutOfMemoryError", "-Djava.awt.headless=true"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    Small,
    Default,
}

impl Size {
    pub fn heap_multiples(self) -> &'static [f64] {
        match self {
            Self::Small => &[4.0],
            Self::Default => &[2.0, 3.0, 6.0],
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(long, global = true, default_value = "default")]
    size: Size,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Each program, what it states about itself, and whether it is installed. This is the default
    List,
    /// Install the missing packages with apt-get
    Install {
        #[arg(value_delimiter = ',')]
        names: Vec<String>,
    },
    /// Print the arguments with which molt or java runs a program
    Args { name: String },
    /// Measure again what the programs state, and print it as CSV
    Measure {
        #[arg(value_delimiter = ',')]
        names: Vec<String>,
    },
}

pub fn run(Arguments { action, size }: &Arguments) -> Result<ExitCode> {
    match action {
        None | Some(Action::List) => list(*size)?,
        Some(Action::Install { names }) => install(&select(names)?)?,
        Some(Action::Args { name }) => {
            let program = programs(&select(std::slice::from_ref(name))?, *size, &[])?.remove(0);
            say(program.arguments.join(" "));
        }
        Some(Action::Measure { names }) => {
            let mut out = csv::Writer::from_writer(std::io::stdout());
            for entry in select(names)? {
                out.serialize(traits::measure(entry, *size)?)?;
                out.flush()?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// No names stand for all.
pub fn select(names: &[String]) -> Result<Vec<&'static Entry>> {
    let is = |entry: &Entry, name: &String| entry.name.eq_ignore_ascii_case(name.trim());
    for name in names {
        let is_known = catalog::ALL.iter().any(|entry| is(entry, name));
        ensure!(is_known, "the suite has no '{name}': `molt-lab suite` lists its programs");
    }
    Ok(catalog::ALL
        .iter()
        .filter(|entry| names.is_empty() || names.iter().any(|name| is(entry, name)))
        .collect())
}

fn list(size: Size) -> Result<()> {
    let row = |entry: &Entry| {
        let it = traits::stated(entry, size)?;
        let package = entry.missing_package().map(|package| format!("{package} (missing)"));
        Ok(vec![
            format!("{:9}{}", entry.name, entry.about),
            it.minimum_heap_mb.to_string(),
            it.allocation_mb_per_s.to_string(),
            format!("{:.1}", it.survival_percent),
            package.unwrap_or(entry.package.unwrap_or("-").into()),
        ])
    };
    let headings =
        vec!["program", "minimum heap (MB)", "allocation (MB per CPU second)", "survival (%)", "package"];
    say(Table {
        title: "The standard suite".into(),
        headings,
        rows: catalog::ALL.iter().map(row).collect::<Result<_>>()?,
    });
    if catalog::ALL.iter().any(|entry| entry.missing_package().is_some()) {
        say("`molt-lab suite install` installs what is missing.");
    }
    Ok(())
}

fn missing(entries: &[&Entry]) -> Vec<&'static str> {
    entries.iter().filter_map(|entry| entry.missing_package()).collect()
}

fn install(entries: &[&Entry]) -> Result<()> {
    let packages = missing(entries);
    // SAFETY: the call only reads.
    let sudo = (unsafe { libc::geteuid() } != 0).then_some("sudo");
    let installing = [&["install", "--yes", "--no-install-recommends"], packages.as_slice()].concat();
    for step in [&["update"], installing.as_slice()].into_iter().filter(|_| !packages.is_empty()) {
        let words = [sudo.as_slice(), &["apt-get"], step].concat();
        progress(words.join(" "));
        let status = Command::new(words[0]).args(&words[1..]).status();
        ensure!(
            status.is_ok_and(|status| status.success()),
            "cannot install Debian's {}",
            packages.join(" ")
        );
    }
    let left = missing(entries);
    ensure!(left.is_empty(), "this system's {} lacks a jar that Debian 12's has", left.join(" and "));
    say("All is installed.");
    Ok(())
}

pub fn programs(entries: &[&Entry], size: Size, flags: &[String]) -> Result<Vec<Program>> {
    let packages = missing(entries).join(" ");
    ensure!(
        packages.is_empty(),
        "these Debian packages are missing: {packages}. `molt-lab suite install` installs them"
    );
    let program = |entry: &&Entry| {
        let class_path = env::join_paths([compiled(entry)?].into_iter().chain(entry.jars()))?;
        let own = FLAGS.into_iter().chain((size == Size::Small).then_some("-Dsize=small")).map(String::from);
        let main = ["-cp", &class_path.to_string_lossy(), entry.driver].map(String::from);
        let minimum_heap = Some(traits::stated(entry, size)?.minimum_heap_mb);
        Ok(Program {
            name: entry.name.into(),
            arguments: own.chain(flags.to_vec()).chain(main).collect(),
            minimum_heap,
        })
    };
    entries.iter().map(program).collect()
}

/// The folder of a driver's classes, in the user's cache.
fn compiled(entry: &Entry) -> Result<PathBuf> {
    let sources = || DRIVERS.files().filter(|file| file.path().extension().is_some_and(|it| it == "java"));
    let version = crc32fast::hash(&sources().flat_map(|file| file.contents()).copied().collect::<Vec<_>>());
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache =
        cache.or_else(|| Some(env::home_dir()?.join(".cache"))).context("set HOME or XDG_CACHE_HOME")?;
    let cache = cache.join(format!("molt/suite-{version:08x}"));
    let folder = cache.join(entry.name);
    if folder.exists() {
        return Ok(folder);
    }
    progress(format_args!("Compiling the driver of {}", entry.name));
    fs::create_dir_all(&cache)
        .with_context(|| format!("cannot make {}: set XDG_CACHE_HOME", cache.display()))?;
    let work = tempfile::tempdir_in(&cache)?;
    DRIVERS.extract(work.path())?;
    let mut javac = Command::new(process::jdk_tool("javac")?);
    javac.current_dir(&work).args([
        "-g",
        "-nowarn",
        "-proc:none",
        "-sourcepath",
        ".",
        "-d",
        "classes",
        "-cp",
    ]);
    process::output(javac.arg(env::join_paths(entry.jars())?).arg(format!("{}.java", entry.driver)))?;
    // Another shard may have got there first.
    let renamed = fs::rename(work.path().join("classes"), &folder);
    renamed.or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    Ok(folder)
}
