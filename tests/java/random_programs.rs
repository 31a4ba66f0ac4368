//! Holds the compiler against the interpreter, on programs that [`crate::generator`] writes.

use std::{env, fs};

use libtest_mimic::Trial;

use crate::generator;
use crate::support::{self, Result, jdk_tool, run};

/// How many programs a test run tries, unless `MOLT_RANDOM_PROGRAMS` says otherwise.
const DEFAULT_PROGRAMS: u64 = 3;

/// Ways of running that must all print what the interpreter prints.
const MODES: [&str; 3] = [
    "-Xbatch -XX:CompileThreshold=64",
    "-Xbatch -XX:CompileThreshold=200 --deopt-stress 300",
    "-XX:CompileThreshold=64 -Xmn1m",
];

pub fn trials(collectors: &[String]) -> Vec<Trial> {
    let count = env::var("MOLT_RANDOM_PROGRAMS").map_or(DEFAULT_PROGRAMS, |count| count.parse().unwrap());
    let trial = |(seed, collector): (u64, &String)| {
        let collector = collector.clone();
        Trial::test(format!("random/{seed} [{collector}]"), move || Ok(check(seed, &collector)?))
    };
    (0..count).zip(collectors.iter().cycle()).map(trial).collect()
}

fn check(seed: u64, collector: &str) -> Result {
    // Left behind if the test fails, so that its command can be run again.
    let directory = format!("{}/random-{seed}", env!("CARGO_TARGET_TMPDIR"));
    let source = format!("{directory}/Random.java");
    fs::create_dir_all(&directory)?;
    fs::write(&source, generator::program(seed))?;
    run(jdk_tool("javac").args(["-nowarn", &source]))?.succeeded()?;

    let run_with = |flags: &str| {
        let mut molt = support::molt();
        molt.args(["--gc", collector]).args(flags.split(' ')).args(["-cp", &directory, "Random"]);
        run(&mut molt)?.succeeded()
    };
    let expected = run_with("-Xint")?.stdout;
    assert_eq!(expected.lines().count(), generator::METHODS);
    for flags in MODES {
        let outcome = run_with(flags)?;
        if outcome.stdout != expected {
            let wrong: Vec<_> = outcome.stdout.lines().filter(|line| !expected.contains(line)).collect();
            return Err(outcome.failure(&format!("differs from the interpreter in {wrong:?}")));
        }
    }
    Ok(fs::remove_dir_all(directory)?)
}
