//! `molt-lab check` and `new`, through the real binary.

use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Result, built, run, trials, virtual_machine};

/// Each fault of `gc/plugins/examples/broken.rs`, and words from the rule that it breaks.
const FAULTS: [(&str, &str); 17] = [
    ("copy-without-barrier", "written by Collector::copy_elements"),
    ("exchange-without-barrier", "written by Collector::compare_exchange"),
    ("fast-path-without-barrier", "written by the store fast path"),
    ("fast-path-does-not-encode", "the store fast path was given"),
    ("repeats-wrongly-excused", "under PLAIN_STORES_TO_SAME_HOLDER"),
    ("no-card-mark", "barrier"),
    ("no-snapshot-barrier", "barrier"),
    ("jni-roots-skipped", "JNI Handle Roots were not traced"),
    ("stacks-skipped", "Thread Roots were not traced"),
    ("weak-after-finalization", "FinalReferences ran after"),
    ("live-loader-unloaded", "class was unloaded"),
    ("unscanned-continuation", "a continuation's stack lost its object"),
    ("unmount-ignored", "a continuation's stack lost its object"),
    ("references-are-strong", "reference to garbage"),
    ("soft-references-kept", "left a Soft reference"),
    ("memory-not-zeroed", "not zeroed"),
    ("request-ignored", "a full collection left"),
];

pub fn all(collectors: &[String]) -> Vec<Trial> {
    let sound = collectors.iter().map(String::as_str).chain(["epsilon"]).map(String::from).map(|name| {
        Trial::test(format!("lab/check_passes_{name}"), move || {
            Ok(passes(&name, &["--no-java", "--seeds", "1"])?)
        })
    });
    let broken = FAULTS.map(|(fault, rule)| {
        Trial::test(format!("lab/check_catches_{fault}"), move || Ok(catches(fault, rule)?))
    });
    let others = trials!["lab/": the_tutorial_passes_with_java, a_failure_shrinks_and_replays, a_new_crate_builds_and_passes];
    sound.chain(broken).chain(others).collect()
}

pub fn lab() -> Command {
    virtual_machine(Path::new(env!("CARGO_BIN_EXE_molt-lab")))
}

fn passes(collector: impl AsRef<Path>, flags: &[&str]) -> Result {
    let outcome = run(lab().arg("check").arg(collector.as_ref()).args(flags))?;
    if outcome.status.success() && outcome.stdout.ends_with(" passes\n") {
        Ok(())
    } else {
        Err(outcome.failure(&outcome.stdout))
    }
}

fn check_broken(fault: &str, shrink_seconds: &str) -> Result<String> {
    let mut check = lab();
    check.arg("check").arg(built("examples/libbroken.so")).args([
        "--no-java",
        "--shrink-for",
        shrink_seconds,
    ]);
    Ok(run(check.env("MOLT_FAULT", fault))?.exited_with(1)?.stdout)
}

fn catches(fault: &str, rule: &str) -> Result {
    let report = check_broken(fault, "0")?;
    assert!(report.lines().any(|line| line.starts_with("Broken rule") && line.contains(rule)), "{report}");
    Ok(())
}

fn the_tutorial_passes_with_java() -> Result {
    passes(built("libgenerational.so"), &["--seeds", "1"])
}

fn a_failure_shrinks_and_replays() -> Result {
    let report = check_broken("stacks-skipped", "200")?;
    let replay: Vec<_> = report
        .lines()
        .last()
        .unwrap()
        .split_whitespace()
        .skip(1)
        .map(|word| word.trim_matches('\''))
        .collect();
    assert!(replay.last().unwrap().split(',').count() <= 4, "{report}");
    let replayed = run(lab().args(replay).env("MOLT_FAULT", "stacks-skipped"))?.exited_with(1)?;
    let rule = replayed.stdout.trim_end();
    assert!(rule.contains("Thread Roots were not traced") && report.contains(rule), "{rule}\n{report}");
    let first_step = replayed.stderr.lines().next().unwrap();
    assert!(report.lines().any(|line| line == first_step), "{first_step}\n{report}");
    Ok(())
}

fn a_new_crate_builds_and_passes() -> Result {
    let folder = tempfile::tempdir()?;
    run(lab().current_dir(&folder).args(["new", "my-gc"]))?.succeeded()?;
    let again = run(lab().current_dir(&folder).args(["new", "my-gc"]))?.exited_with(1)?;
    assert!(again.stderr.contains("exists already"), "{again:?}");
    let target = folder.path().join("target");
    let mut cargo = Command::new(env!("CARGO"));
    run(cargo.current_dir(folder.path().join("my-gc")).args(["build", "--target-dir"]).arg(&target))?
        .succeeded()?;
    passes(target.join("debug/libmy_gc.so"), &["--no-java", "--seeds", "1"])
}
