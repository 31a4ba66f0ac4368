//! Turns each Java program in `tests/programs`, `tests/workloads` and `examples` into tests.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use libtest_mimic::Trial;

use crate::plan::Plan;
use crate::support::{self, Build, JDK, Outcome, Result, Source, entries, project_path, run};

/// Makes a workload do its work once, and at a size fit for a test.
const SHORT_FORM: [&str; 5] =
    ["-Dwarmups=0", "-Diterations=1", "-Dscale=0.05", "-Dseconds=1", "-Dthreads=20000"];

/// Flags that change how the VM works and never what a program prints, and the programs that also run with each.
const MODES: &[(&str, &[&str])] = &[
    ("-Xint", &["core", "manage/LockFrames", "cont/Generators", "refs/WeakAndPhantom", "refs/CleanerRace"]),
    ("-Xcomp", &["core/Arithmetic", "core/ControlFlow", "core/Exceptions", "edges", "verify/OldVersions"]),
    ("--gc-verify", &["heap/OldToYoung", "refs/Finalizers", "cont/StackRoots", "unload/HotCallSite"]),
    ("--gc-stress=500", &["core/Reflection", "core/LambdasAndRecords", "core/Jni"]),
    ("-Xbatch", &["jit/Intrinsics", "jit/MovingAllocations"]),
    ("-Xbatch --gc-verify", &["cont/Crowded"]),
    ("-Xint -Dbusy=70000", &["cont/Crowded"]),
    ("-Xbatch -Dbusy=70000", &["cont/Crowded"]),
    ("-Xbatch -Dbusy=70000 --deopt-stress=300", &["cont/Crowded"]),
    ("-Xint -Drounds=20", &["foreign"]),
    ("--gc-stress=2000 -Drounds=1500", &["foreign"]),
    ("--no-fast-paths", &["heap/OldToYoung", "jit/OsrReferences"]),
];

/// Programs that are left out of the rotation, as only some collectors can show the fault that they look for.
const ON_EVERY_COLLECTOR: &[&str] =
    &["refs/PendingList", "manage/Allocation", "heap/GivesMemoryBack", "cont/Crowded"];

/// `heap/DeepStacks` also runs in these modes, on the collectors that move objects behind stack watermarks.
const WATERMARK_MODES: [&str; 4] = ["", "-Xint", "--gc-verify", "-Xbatch --deopt-stress=300"];

/// These also run on Metronome, in tiny quanta and cycle after cycle, each of which moves all that it can.
const DEFRAGMENTED: &[&str] = &[
    "heap/AtomicMoves",
    "heap/BulkCopies",
    "heap/DeepStacks",
    "heap/EveryWrite",
    "heap/JniCritical",
    "cont/StackRoots",
    "jit/MovingAllocations",
    "unload/HotCallSite",
];
const DEFRAGMENTING: &str =
    "--gc-opt=defrag=all --gc-opt=trigger=1 --gc-opt=beat=100us --gc-verify -Dcollections=10";

/// Real programs hold code that no test's author thought of, so `apps` also run with these.
const COMPILER_MODES: [&str; 3] = ["-XX:CompileThreshold=64", "-Xcomp", "-Xbatch --deopt-stress=1000"];

/// What a program must print.
#[derive(Clone)]
enum Expected {
    /// The contents of this file.
    Exactly(PathBuf),
    /// Anything, and then the contents of this file.
    EndingWith(PathBuf),
    /// What the JDK's own `java` prints, for a program whose output depends on the JDK's build. It runs once.
    AsJava(Arc<OnceLock<std::result::Result<String, String>>>),
}

#[derive(Clone)]
struct Case {
    source: Source,
    build: Arc<Build>,
    expected: Expected,
}

pub fn programs(plan: &Plan) -> Vec<Trial> {
    let mut trials = Vec::new();
    for group in entries(&project_path("tests/programs")) {
        for case in cases(Source::all_in(&group), [], beside_source) {
            let name = case.name();
            for mode in WATERMARK_MODES.iter().filter(|_| name == "heap/DeepStacks") {
                let mode = format!("--gc-opt=aggressive=true -Dcollections=10 {mode}");
                trials.extend(
                    ["z", "shenandoah"].map(|collector| case.trial("programs/", collector, Some(&mode))),
                );
            }
            if DEFRAGMENTED.contains(&&*name) {
                trials.push(case.trial("programs/", "metronome", Some(DEFRAGMENTING)));
            }
            let modes = MODES.iter().filter(|(_, programs)| programs.iter().any(|p| name.starts_with(p)));
            for mode in [None].into_iter().chain(modes.map(|&(flag, _)| Some(flag))) {
                let collectors = if mode.is_none() && ON_EVERY_COLLECTOR.contains(&&*name) {
                    &plan.collectors
                } else {
                    plan.next_collectors()
                };
                trials.extend(collectors.iter().map(|collector| case.trial("programs/", collector, mode)));
            }
        }
    }
    trials
}

pub fn workloads(plan: &Plan) -> Vec<Trial> {
    let library = project_path("tests/workloads/lib");
    let suites = entries(&project_path("tests/workloads")).into_iter().filter(|suite| *suite != library);
    let mut sources: Vec<_> = suites.flat_map(|suite| Source::all_in(&suite)).collect();
    for source in &mut sources {
        source.flags.extend(SHORT_FORM.map(String::from));
    }
    let expected = |source: &Source| match beside_source(source) {
        Expected::Exactly(file) if !file.exists() => Expected::AsJava(Arc::default()),
        recorded => recorded,
    };
    let cases = cases(sources, Source::all_in(&library), expected);
    let mut trials = Vec::new();
    for case in cases.iter().filter(|case| case.name().starts_with("apps/")) {
        let modes = if plan.is_all { &COMPILER_MODES } else { &COMPILER_MODES[..1] };
        trials.extend(modes.iter().map(|mode| case.trial("workloads/", plan.next_collector(), Some(mode))));
    }
    trials.extend(on_each(&cases, "workloads/", plan));
    trials
}

pub fn examples(plan: &Plan) -> Vec<Trial> {
    let expected = |source: &Source| {
        Expected::EndingWith(project_path(&format!("tests/examples/{}.out", source.class_name())))
    };
    on_each(&cases(Source::all_in(&project_path("examples")), [], expected), "", plan)
}

fn beside_source(source: &Source) -> Expected {
    Expected::Exactly(source.path.with_extension("out"))
}

fn cases(
    sources: Vec<Source>,
    library: impl IntoIterator<Item = Source>,
    expected: impl Fn(&Source) -> Expected,
) -> Vec<Case> {
    let build = Arc::new(Build::of(sources.iter().cloned().chain(library)));
    sources
        .into_iter()
        .map(|source| Case { expected: expected(&source), build: build.clone(), source })
        .collect()
}

fn on_each(cases: &[Case], suite: &str, plan: &Plan) -> Vec<Trial> {
    cases
        .iter()
        .flat_map(|case| plan.next_collectors().iter().map(|collector| case.trial(suite, collector, None)))
        .collect()
}

impl Case {
    /// Such as `core/Hello`.
    fn name(&self) -> String {
        let group = self.source.path.parent().and_then(Path::file_name).unwrap();
        format!("{}/{}", group.display(), self.source.class_name())
    }

    fn trial(&self, suite: &str, collector: &str, mode: Option<&str>) -> Trial {
        let mut flags: Vec<_> = [collector]
            .into_iter()
            .chain(mode.unwrap_or_default().split_whitespace())
            .map(String::from)
            .collect();
        let name = format!("{suite}{} [{}]", self.name(), flags.join(" "));
        flags.insert(0, "--gc".into());
        flags.extend(env::var("MOLT_TEST_FLAGS").unwrap_or_default().split_whitespace().map(String::from));
        let case = self.clone();
        Trial::test(name, move || Ok(case.check(&flags)?)).with_ignored_flag(!self.source.is_buildable())
    }

    fn check(&self, flags: &[String]) -> Result {
        let outcome = self.run_on(&support::VM, flags)?;
        let mut printed = without_measurements(&outcome.stdout);
        let expected = match &self.expected {
            Expected::Exactly(file) | Expected::EndingWith(file) => {
                fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?
            }
            Expected::AsJava(printed) => printed.get_or_init(|| self.printed_by_java()).clone()?,
        };
        let expected = without_measurements(&expected);
        if let Expected::EndingWith(_) = self.expected {
            printed.drain(..printed.len().saturating_sub(expected.len()));
        }
        let Some(line) = (0..printed.len().max(expected.len())).find(|&n| printed.get(n) != expected.get(n))
        else {
            return Ok(());
        };
        let [wanted, got] = [&expected, &printed].map(|lines| lines.get(line).unwrap_or(&"the end"));
        Err(outcome.failure(&format!("line {}: expected {wanted:?}, got {got:?}", line + 1)))
    }

    fn printed_by_java(&self) -> std::result::Result<String, String> {
        let outcome = self.run_on(&JDK.join("bin/java"), &[]);
        outcome.map(|outcome| outcome.stdout).map_err(|error| error.to_string())
    }

    fn run_on(&self, launcher: &Path, flags: &[String]) -> Result<Outcome> {
        let mut vm = support::virtual_machine_under(&self.source.under, launcher);
        let classes = self.build.output()?;
        let directory = tempfile::tempdir()?;
        vm.current_dir(&directory).args(&self.source.flags).args(flags);
        if self.source.native_code().is_some() {
            vm.arg(format!("-Djava.library.path={}", classes.display()));
        }
        vm.arg("-cp").arg(env::join_paths([classes].into_iter().chain(self.source.jar.as_deref()))?);
        run(vm.arg(self.source.class_name()))?.exited_with(self.source.exit_code)
    }
}

/// The lines of `output`, with a workload's `RESULT checksum=HEX name=FIGURE ...` cut after the checksum.
fn without_measurements(output: &str) -> Vec<&str> {
    let lines = output.split('\n');
    lines
        .map(|line| line.strip_prefix("RESULT ").and_then(|rest| rest.split(' ').next()).unwrap_or(line))
        .collect()
}
