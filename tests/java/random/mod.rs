//! Holds the compiler and the interpreter against HotSpot, on random methods.

mod execute;
mod generate;
mod grammar;
mod program;
mod shrink;
mod tree;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use libtest_mimic::Trial;

use self::execute::{Program, Tiers};
use self::program::Subject;
use crate::plan::Plan;
use crate::support::Result;

/// The ways to compile, which programs take in turn. Only without `-Xbatch` are there drafts.
const MODES: [&str; 6] = [
    "-Xbatch -XX:CompileThreshold=64 -Xmn1m",
    "-Xbatch -XX:CompileThreshold=128 --deopt-stress 300",
    "-XX:CompileThreshold=64 -Xmn1m -Dpasses=3",
    "-Xbatch -XX:CompileThreshold=128 -XX:-UseCompressedOops",
    "-Xbatch -XX:CompileThreshold=64 --gc-stress 20000",
    "-Xbatch -XX:CompileThreshold=128",
];

const QUICK_METHODS: u64 = 1200;
const ALL_METHODS: u64 = 18_000;
/// A `main` that starts many more would be too large for a class file.
const MOST_IN_A_PROGRAM: u64 = 2000;

/// What the tests that have run add up to.
#[derive(Clone, Default)]
pub struct Totals(Arc<Mutex<Tiers>>);

impl Totals {
    pub fn summary(&self) -> Option<String> {
        let Tiers { methods, full, drafted, replaced_on_stack } = *self.0.lock().unwrap();
        (methods > 0).then(|| {
            format!(
                "{methods} random methods agree with the interpreter and HotSpot: {full} reached the full tier, \
                 {drafted} were drafted, {replaced_on_stack} were replaced on the stack"
            )
        })
    }
}

pub fn trials(plan: &Plan, totals: &Totals) -> Vec<Trial> {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let first = setting("MOLT_RANDOM_SEED").unwrap_or(0);
    let count =
        setting("MOLT_RANDOM_METHODS").unwrap_or(if plan.is_all { ALL_METHODS } else { QUICK_METHODS });
    let size = (count / MODES.len() as u64).clamp(1, MOST_IN_A_PROGRAM);
    let trial = |(index, start): (usize, u64)| {
        let seeds = start..(start + size).min(first + count);
        // Each mode meets each collector.
        let (lap, mode) = (index / MODES.len(), index % MODES.len());
        let collector = plan.collectors[(lap + mode) % plan.collectors.len()].clone();
        let totals = totals.clone();
        Trial::test(format!("random/{seeds:?} [{collector} {}]", MODES[mode]), move || {
            let tiers = check(seeds, &collector, MODES[mode])?;
            totals.0.lock().unwrap().add(&tiers);
            Ok(())
        })
    };
    (first..first + count).step_by(size as usize).enumerate().map(trial).collect()
}

fn check(seeds: Range<u64>, collector: &str, mode: &str) -> Result<Tiers> {
    // Left behind if the test fails, so that its command can be run again.
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{}", seeds.start));
    let subjects: Vec<_> = seeds.map(generate::subject).collect();
    let program = Program::build(&directory, &subjects)?;
    let run = |mode: &str| -> Result<Tiers> {
        let flags = format!("--gc {collector} {mode}");
        let run = program.run(&flags)?;
        let Some((index, problem)) = run.fault else {
            return Ok(Tiers::count(subjects.len(), &run.outcome.stdout));
        };
        let shrunk = describe_shrunk(&subjects[index], &flags, &directory.join("shrunk"))?;
        Err(run.outcome.failure(&format!("seed {}: {problem}\n{shrunk}", subjects[index].seed)))
    };
    run("-Xint")?;
    let tiers = run(mode)?;
    if mode.contains("-Xbatch") && 2 * tiers.full < tiers.methods {
        return Err(format!("only {} of {} methods were compiled", tiers.full, tiers.methods).into());
    }
    fs::remove_dir_all(directory)?;
    Ok(tiers)
}

fn describe_shrunk(subject: &Subject, flags: &str, directory: &Path) -> Result<String> {
    Ok(match shrink::shrink(subject, flags, directory)? {
        Some(small) => {
            let class = program::indented(&small.class(&program::class_name(0)));
            format!("{class}$ molt {flags} -Xmx64m -cp {} Main\nThe whole program:", directory.display())
        }
        None => "It does not fail alone.".into(),
    })
}
