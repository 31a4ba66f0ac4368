//! Compiles a random program, and runs it on HotSpot and on Molt.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::program::{self, Subject};
use crate::support::{self, JDK, Outcome, Result, jdk_tool, run};

/// HotSpot interprets the random methods, which is both cheaper and surer, and compiles only the harness.
const HOTSPOT_FLAGS: &str = "-XX:TieredStopAtLevel=1 -XX:CompileCommand=quiet -XX:CompileCommand=exclude,M*::* -XX:+UseSerialGC -Xmn4m";

pub struct Program {
    directory: PathBuf,
    /// HotSpot's line for each subject.
    expected: Vec<String>,
}

/// One run on Molt.
pub struct Run {
    pub outcome: Outcome,
    /// The first subject that went wrong, and how.
    pub fault: Option<(usize, String)>,
}

impl Program {
    /// Replaces whatever is in `directory`.
    pub fn build(directory: &Path, subjects: &[Subject]) -> Result<Program> {
        if directory.exists() {
            fs::remove_dir_all(directory)?;
        }
        fs::create_dir_all(directory)?;
        let source = directory.join("Main.java");
        fs::write(&source, program::source(subjects))?;
        let mut javac = jdk_tool("javac");
        run(javac.args(["-J-Xms400m", "-nowarn", "-proc:none", "-g:none"]).arg(source))?.succeeded()?;

        let mut java = support::virtual_machine(&JDK.join("bin/java"));
        java.args(HOTSPOT_FLAGS.split(' ')).arg("-cp").arg(directory).arg("Main");
        let expected: Vec<_> = run(&mut java)?.succeeded()?.stdout.lines().map(String::from).collect();
        assert_eq!(expected.len(), subjects.len());
        Ok(Program { directory: directory.into(), expected })
    }

    pub fn run(&self, flags: &str) -> Result<Run> {
        let mut molt = support::molt();
        molt.args(flags.split(' ')).args(["-Xmx64m", "--print-compilation", "-cp"]).arg(&self.directory);
        let outcome = support::run_allowing_compiler_faults(molt.arg("Main"))?;
        Ok(Run { fault: self.first_fault(&outcome), outcome })
    }

    fn first_fault(&self, outcome: &Outcome) -> Option<(usize, String)> {
        let count = self.expected.len();
        let printed: Vec<_> = outcome.stdout.lines().filter(|line| line.starts_with('M')).collect();
        let mut lines = printed.iter().zip(self.expected.iter().cycle()).enumerate();
        if let Some((line, (got, wanted))) = lines.find(|(_, (got, wanted))| got != wanted) {
            return Some((line % count, format!("printed {got:?} where HotSpot prints {wanted:?}")));
        }
        if let Some(warning) = outcome.compiler_faults().next() {
            let is_named = |&index: &usize| warning.contains(&format!(" {}::", program::class_name(index)));
            return Some(((0..count).find(is_named).unwrap_or(0), warning.into()));
        }
        let is_complete = outcome.status.success() && !printed.is_empty() && printed.len() % count == 0;
        (!is_complete).then(|| (printed.len() % count, format!("ended early, with {}", outcome.status)))
    }
}

/// How many subjects got each kind of code, by `--print-compilation`.
#[derive(Default)]
pub struct Tiers {
    pub methods: usize,
    pub full: usize,
    pub drafted: usize,
    pub replaced_on_stack: usize,
}

impl Tiers {
    pub fn count(methods: usize, log: &str) -> Tiers {
        let [mut full, mut drafted, mut replaced] = [(); 3].map(|()| HashSet::new());
        for line in log.lines() {
            let Some(method) = line.split_whitespace().nth(1) else { continue };
            let is_subject = method.starts_with('M') && method.ends_with("::run");
            if is_subject && line.contains(") drafted to ") {
                drafted.insert(method);
            } else if is_subject && line.contains(") compiled to ") {
                if line.contains(" @ ") { &mut replaced } else { &mut full }.insert(method);
            }
        }
        Tiers { methods, full: full.len(), drafted: drafted.len(), replaced_on_stack: replaced.len() }
    }

    pub fn add(&mut self, other: &Tiers) {
        self.methods += other.methods;
        self.full += other.full;
        self.drafted += other.drafted;
        self.replaced_on_stack += other.replaced_on_stack;
    }
}
