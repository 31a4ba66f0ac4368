//! Makes each of many library features the first hot code in a fresh VM, where nothing else has prepared its way.

use std::fs;
use std::sync::Arc;

use libtest_mimic::Trial;

use crate::plan::Plan;
use crate::support::{self, Build, Result, Source, project_path, run};

/// Each inlines differently. A draft leaves the library's small methods to be compiled on their own.
const MODES: [&str; 4] = ["-XX:CompileThreshold=64", "-Xbatch", "-Xmixed", "-Xcomp"];

/// One for each line of a program's `.out` file, whose first word is the argument that prints it.
pub fn trials(plan: &Plan) -> Vec<Trial> {
    let sources = Source::all_in(&project_path("tests/cold"));
    let build = Arc::new(Build::of(sources.clone()));
    let mut trials = Vec::new();
    for &mode in if plan.is_all { &MODES } else { &MODES[..2] } {
        for source in &sources {
            for line in fs::read_to_string(source.path.with_extension("out")).unwrap().lines() {
                let (feature, collector) = (line.split(' ').next().unwrap(), plan.next_collector());
                let name = format!("cold/{feature} [{collector} {mode}]");
                let words = ["--gc", collector, mode, source.class_name(), feature].map(String::from);
                let (build, line) = (build.clone(), line.to_owned());
                trials.push(Trial::test(name, move || Ok(check(&build, &words, &line)?)));
            }
        }
    }
    trials
}

fn check(build: &Build, words: &[String], expected: &str) -> Result {
    let outcome = run(support::molt().arg("-cp").arg(build.output()?).args(words))?.succeeded()?;
    if outcome.stdout.trim_end() == expected {
        return Ok(());
    }
    Err(outcome.failure(&format!("expected {expected:?}, got {:?}", outcome.stdout)))
}
