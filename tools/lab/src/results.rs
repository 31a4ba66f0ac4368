//! A sweep's saved runs, as JSON Lines: the plan, then a line as each run ends.
//!
//! Within a version fields may be added, with defaults, but none is removed or changes its meaning.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::progress;
use crate::run::Run;

pub const VERSION: u32 = 1;
const OPENING: &[u8] = br#"{"event":"plan""#;

/// All that decides the figures. Runs are resumed only under an equal one.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Plan {
    pub version: u32,
    /// The machine, and the versions of all that runs.
    pub setting: BTreeMap<String, String>,
    pub collectors: Vec<Contender>,
    pub programs: Vec<Program>,
    pub heap_multiples: Vec<f64>,
    pub runs: u32,
    pub warm_up: u32,
    pub timeout: u64,
    pub score: Option<String>,
    pub shard: Option<(usize, usize)>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Contender {
    /// As it was typed.
    pub name: String,
    pub is_hotspot: bool,
    pub flags: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Program {
    pub name: String,
    pub arguments: Vec<String>,
    /// In megabytes, if the program states it.
    pub minimum_heap: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub struct Heap {
    /// Of the program's minimum heap.
    pub multiple: f64,
    pub megabytes: u64,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Failure {
    pub ending: String,
    pub is_out_of_memory: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    pub program: String,
    pub collector: String,
    pub heap: Option<Heap>,
    /// Since 1970. It tells a run from the same one in a copy of the file.
    pub ended_ns: u64,
    #[serde(flatten)]
    pub outcome: Result<Run, Failure>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Line {
    Plan(Plan),
    Minimum { program: String, megabytes: u64 },
    Run(Record),
    Done,
}

#[derive(Default)]
pub struct Results {
    pub plan: Plan,
    pub minimum_heaps: BTreeMap<String, u64>,
    pub records: Vec<Record>,
    pub is_done: bool,
}

impl Results {
    pub fn are_in(path: &Path) -> bool {
        let mut opening = [0; OPENING.len()];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut opening)).is_ok()
            && opening == OPENING
    }

    pub fn open(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(anyhow::Error::from);
        bytes.and_then(|bytes| Self::read(&bytes)).with_context(|| format!("cannot read {}", path.display()))
    }

    /// A last line that stops short is left out.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            version: u32,
        }
        let first = serde_json::Deserializer::from_slice(bytes).into_iter().next();
        let Some(Ok(Version { version })) = first else { bail!("its first line is damaged") };
        ensure!(version <= VERSION, "its format is version {version}, which needs a later molt-lab");
        let mut results = Self::default();
        for (line, number) in serde_json::Deserializer::from_slice(bytes).into_iter().zip(1..) {
            match line {
                Ok(Line::Plan(_)) if number > 1 => {
                    bail!("another sweep starts at line {number}: name each file")
                }
                Ok(line) => results.take(line),
                Err(error) if error.is_eof() => {}
                Err(error) => bail!("line {number} is malformed: {error}"),
            }
        }
        Ok(results)
    }

    fn take(&mut self, line: Line) {
        match line {
            Line::Plan(plan) => self.plan = plan,
            Line::Minimum { program, megabytes } => _ = self.minimum_heaps.insert(program, megabytes),
            Line::Run(record) => self.records.push(record),
            Line::Done => self.is_done = true,
        }
    }
}

/// The results of a sweep that is under way, and their file.
pub struct Journal {
    pub results: Results,
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Resumes the file if it is an unfinished sweep of this plan. Any other sweep there is kept under a number.
    pub fn open(path: &Path, plan: Plan) -> Result<Self> {
        let cannot = || format!("cannot save the runs in {}", path.display());
        let mut file =
            File::options().read(true).append(true).create(true).open(path).with_context(cannot)?;
        ensure!(
            file.try_lock().is_ok(),
            "another sweep is using {}: choose a file with --results",
            path.display()
        );
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(cannot)?;
        if bytes.is_empty() {
            let mut journal = Self { results: Results::default(), path: path.into(), file };
            return journal.save(Line::Plan(plan)).map(|()| journal);
        }
        ensure!(bytes.starts_with(OPENING), "{} holds something other than saved runs", path.display());
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        if let Some(results) = Results::read(&bytes[..whole]).ok().filter(|it| it.plan == plan && !it.is_done)
        {
            file.set_len(whole as u64).with_context(cannot)?;
            progress(format_args!("Resuming after the {} runs in {}", results.records.len(), path.display()));
            return Ok(Self { results, path: path.into(), file });
        }
        let mut numbered = (1..).map(|number: u32| path.with_added_extension(number.to_string()));
        let kept = numbered.find(|path| !path.exists()).with_context(cannot)?;
        fs::rename(path, &kept).with_context(cannot)?;
        progress(format_args!("The runs of an earlier sweep are now in {}", kept.display()));
        Self::open(path, plan)
    }

    pub fn save(&mut self, line: Line) -> Result<()> {
        let text = serde_json::to_string(&line)? + "\n";
        self.file
            .write_all(text.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        // A report then has the same digits, whether it is made now or from the file.
        self.results.take(serde_json::from_str(&text)?);
        Ok(())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_out_of_memory { "out of memory" } else { &self.ending })
    }
}
