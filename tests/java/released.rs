//! What earlier releases made, in `tests/released`, still works.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::launcher::molt;
use crate::support::{Build, Result, Source, entries, project_path, run, virtual_machine};

/// It is given the folder that an archive was unpacked in.
type Test = fn(&Path) -> Result;

const TESTS: [(&str, Test); 5] = [
    ("its_plugin_runs", its_plugin_runs),
    ("its_core_gives_the_same_answers", its_core_gives_the_same_answers),
    ("its_log_gives_the_same_figures", its_log_gives_the_same_figures),
    ("a_new_log_has_its_fields", a_new_log_has_its_fields),
    ("its_collectors_keep_their_options", its_collectors_keep_their_options),
];

pub fn all() -> Vec<Trial> {
    let mut trials = Vec::new();
    for archive in entries(&project_path("tests/released")) {
        let name = archive.file_name().unwrap().to_str().unwrap();
        let Some(release) = name.strip_suffix(".tar.xz") else { continue };
        trials.extend(TESTS.map(|(name, test)| {
            let archive = archive.clone();
            Trial::test(format!("released/{name} [{release}]"), move || {
                let folder = tempfile::tempdir()?;
                run(Command::new("tar").arg("-xJf").arg(&archive).current_dir(&folder))?.succeeded()?;
                Ok(test(folder.path())?)
            })
        }));
    }
    assert!(!trials.is_empty(), "tests/released has no archive");
    trials
}

fn tool(path: &str, folder: &Path, words: &str) -> Result<String> {
    let mut command = virtual_machine(Path::new(path));
    Ok(run(command.current_dir(folder).args(words.split(' ')))?.succeeded()?.stdout)
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

/// Only an object may have gained fields.
fn assert_keeps(old: &Value, new: Option<&Value>, place: &str) {
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            old.iter().for_each(|(key, old)| assert_keeps(old, new.get(key), &format!("{place}.{key}")));
        }
        (Value::Array(old), Some(Value::Array(new))) => {
            assert_eq!(old.len(), new.len(), "the length of {place}");
            old.iter().zip(new).for_each(|(old, new)| assert_keeps(old, Some(new), &format!("{place}[]")));
        }
        _ => assert_eq!(Some(old), new, "{place}"),
    }
}

/// Runs the program of the release's log, with young pauses, marking cycles and unloading.
fn churn_classes(flags: &[&str]) -> Result<String> {
    let examples = Build::of(Source::all_in(&project_path("examples")));
    let mut command = molt("-Xmx64m -cp")?;
    command.arg(examples.output()?).args(flags).args(["ClassChurn", "3000"]);
    Ok(run(&mut command)?.succeeded()?.stdout)
}

fn its_plugin_runs(folder: &Path) -> Result {
    let plugin = folder.join("libg1.so").display().to_string();
    let flags =
        ["--gc", &plugin, "--gc-opt=explicit-concurrent=true", "--gc-verify", "-Xlog:gc,class+unload"];
    let log = churn_classes(&flags)?;
    for line in ["Pause Young", "Pause Remark", "unloading class"] {
        assert!(log.contains(line), "no '{line}' in {log}");
    }
    Ok(())
}

fn its_core_gives_the_same_answers(folder: &Path) -> Result {
    let answers = read_json(&folder.join("answers.json"))?;
    assert!(answers["verify"]["verified"]["objects"].as_u64() > Some(1234));
    for (words, old) in answers.as_object().unwrap() {
        let new = tool(env!("CARGO_BIN_EXE_molt-inspect"), folder, &format!("core {words} --json"))?;
        assert_keeps(old, Some(&serde_json::from_str(&new)?), words);
    }
    Ok(())
}

fn its_log_gives_the_same_figures(folder: &Path) -> Result {
    tool(env!("CARGO_BIN_EXE_molt-lab"), folder, "report gc.jsonl --json new.json")?;
    let [old, new] = ["report.json", "new.json"].map(|name| read_json(&folder.join(name)));
    assert_keeps(&old?, Some(&new?), "report");
    Ok(())
}

/// The paths to a log's values, but for those that its collector names.
fn fields(log: &Path) -> Result<BTreeSet<String>> {
    fn gather(value: &Value, path: String, found: &mut BTreeSet<String>) {
        match value {
            Value::Object(fields) if !path.ends_with(".counters") && !path.ends_with(".items") => {
                fields.iter().for_each(|(key, value)| gather(value, format!("{path}.{key}"), found));
            }
            Value::Array(values) => values.iter().for_each(|value| gather(value, path.clone(), found)),
            _ => {}
        }
        found.insert(path);
    }
    let mut found = BTreeSet::new();
    for line in fs::read_to_string(log)?.lines() {
        let line: Value = serde_json::from_str(line)?;
        gather(&line, line["event"].as_str().unwrap().into(), &mut found);
    }
    Ok(found)
}

fn a_new_log_has_its_fields(folder: &Path) -> Result {
    let log = folder.join("new.jsonl");
    churn_classes(&["--gc", "g1", "--gc-log", log.to_str().unwrap()])?;
    let old = fields(&folder.join("gc.jsonl"))?;
    assert!(old.contains("cycle.phases.worker_ns") && old.contains("unload.class"), "{old:?}");
    assert_eq!(&old - &fields(&log)?, BTreeSet::new());
    Ok(())
}

fn its_collectors_keep_their_options(folder: &Path) -> Result {
    fn options(list: &str) -> BTreeSet<(&str, &str)> {
        let (mut collector, mut found) = ("", BTreeSet::new());
        for line in list.lines() {
            let first = line.split_whitespace().next().unwrap_or_default();
            collector = if line.starts_with(' ') { collector } else { first };
            found.extend(first.split_once('=').map(|(option, _)| (collector, option)));
        }
        found
    }
    let old = fs::read_to_string(folder.join("collectors.txt"))?;
    let new = run(&mut molt("--list-gcs")?)?.succeeded()?.stdout;
    assert!(options(&old).contains(&("g1", "region-size")), "{old}");
    assert_eq!(&options(&old) - &options(&new), BTreeSet::new());
    Ok(())
}
