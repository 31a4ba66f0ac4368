//! `molt-lab compare`, `report` and `suite`, through the real binary.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;

use crate::lab::lab;
use crate::launcher::{FIXTURES, molt};
use crate::plan::Plan;
use crate::support::{self, Outcome, Result, built, run, trials};

pub fn all(plan: &Plan) -> Vec<Trial> {
    let mut trials = trials!["sweep/":
        compares_and_reports,
        a_sweep_resumes_and_shards_merge,
        a_score_comes_from_any_harness,
        the_suite_runs_beside_hotspot,
        stalls_are_logged,
    ];
    let list = run(lab().arg("suite")).and_then(Outcome::succeeded).unwrap_or_else(|error| panic!("{error}"));
    for line in list.stdout.lines().filter(|line| line.starts_with("  ")).skip(1) {
        for collector in plan.next_collectors() {
            let (name, collector) = (line.split_whitespace().next().unwrap().to_owned(), collector.clone());
            let trial =
                Trial::test(format!("suite/{name} [{collector}]"), move || Ok(is_right(&name, &collector)?));
            trials.push(trial.with_ignored_flag(line.contains("(missing)")));
        }
    }
    trials
}

fn with_own_cache(mut command: Command) -> Command {
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

fn is_right(program: &str, collector: &str) -> Result {
    let arguments =
        run(with_own_cache(lab()).args(["suite", "args", program, "--size", "small"]))?.succeeded()?.stdout;
    let mut molt = support::molt();
    molt.args(["--gc", collector, "-Xmx128m", "-Diterations=1", "-Dpaced=100"])
        .args(arguments.split_whitespace());
    let printed = run(&mut molt)?.succeeded()?.stdout;
    assert!(printed.contains("MOLT-SCORE"), "{printed}");
    Ok(())
}

/// A folder to run in, with a file `programs` of two small ones.
struct Bench(TempDir);

impl Bench {
    fn new() -> Result<Self> {
        let (folder, classes) = (tempfile::tempdir()?, FIXTURES.output()?.display());
        let programs = format!("litter: -cp '{classes}' Litter\nmain: -cp '{classes}' InstanceMain\n");
        fs::write(folder.path().join("programs"), programs)?;
        Ok(Self(folder))
    }

    fn lab(&self, words: &str) -> Command {
        let mut command = with_own_cache(lab());
        command.current_dir(&self.0).args(words.split(' '));
        command
    }

    fn succeeds(&self, words: &str) -> Result<Outcome> {
        run(&mut self.lab(words))?.succeeded()
    }

    fn read(&self, file: impl AsRef<Path>) -> Result<String> {
        Ok(fs::read_to_string(self.0.path().join(file))?)
    }

    fn measurements(&self, file: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(serde_json::from_str::<Value>(&self.read(file)?)?["measurements"].take())?)
    }
}

fn mean(measurement: &Value, figure: &str) -> f64 {
    measurement["figures"][figure]["mean"].as_f64().unwrap_or_else(|| panic!("no {figure} in {measurement}"))
}

fn compares_and_reports() -> Result {
    let (bench, plugin) = (Bench::new()?, built("libsemispace.so").display().to_string());
    let words = "compare --programs programs --runs 2 --warm-up 0 --heap-multiples 4,5 --csv r.csv --json r.json --svg charts";
    let table =
        run(bench.lab(words).args(["--gc", &format!("serial:max-tenuring=1,{plugin}")]))?.succeeded()?.stdout;
    assert!(
        table.contains("Geometric means over the programs") && table.contains("semispace at 5x"),
        "{table}"
    );
    assert!(table.contains('±') && !table.contains(&plugin), "{table}");
    let measurements = bench.measurements("r.json")?;
    assert_eq!((measurements.len(), &measurements[1]["collector"]), (8, &plugin.into()));
    for figure in
        ["time (ms)", "total CPU (ms)", "GC CPU (ms)", "max (ms)", "pause sum (ms)", "peak RSS (MB)"]
    {
        assert!(mean(&measurements[0], figure) > 0.0, "{figure}");
    }
    assert!(measurements.iter().all(|it| mean(it, "time LBO") >= 1.0));
    assert!(bench.read("charts/time-against-heap.svg")?.contains("semispace"));
    assert!(bench.read("charts/litter-4x-phases-of-semispace.svg")?.contains("total (ms)"));

    run(molt("-Xmx32m --gc serial --gc-log")?.arg(bench.0.path().join("gc.jsonl")).arg("Litter"))?
        .succeeded()?;
    bench.succeeds("report gc.jsonl --html log.html")?;
    assert!(bench.read("log.html")?.contains("Phases of serial (gc.jsonl)"));
    Ok(())
}

fn a_sweep_resumes_and_shards_merge() -> Result {
    let bench = Bench::new()?;
    let sweep = "compare --programs programs --gc serial,g1 --runs 2 --warm-up 0 --json r.json";
    let rows = |measurements: &[Value]| -> Vec<_> {
        let samples = |it: &Value| it["figures"]["time (ms)"]["samples"].as_array().map(Vec::len);
        measurements.iter().map(|it| (it["program"].clone(), it["collector"].clone(), samples(it))).collect()
    };
    bench.succeeds(sweep)?;
    let (whole, saved) = (bench.measurements("r.json")?, bench.read("molt-report.runs.jsonl")?);
    assert!(saved.contains("\"cores\"") && saved.contains("\"--gc\",\"g1\""), "{saved}");

    // As if it was killed while it wrote its sixth run.
    let cut = saved.match_indices('\n').nth(5).unwrap().0 + 20;
    fs::write(bench.0.path().join("molt-report.runs.jsonl"), &saved[..cut])?;
    assert_eq!(bench.succeeds(sweep)?.stderr.matches(", run ").count(), 3);
    let resumed = bench.measurements("r.json")?;
    assert_eq!((rows(&resumed), &resumed[..2]), (rows(&whole), &whole[..2]));

    // A finished sweep is measured again, and kept.
    assert_eq!(bench.succeeds(sweep)?.stderr.matches(", run ").count(), 8);
    bench.succeeds("report molt-report.runs.jsonl.1 molt-report.runs.jsonl.1 --json r.json")?;
    assert_eq!(bench.measurements("r.json")?, resumed);

    for shard in [2, 1] {
        assert_eq!(
            bench.succeeds(&format!("{sweep} --shard {shard}/2"))?.stderr.matches(", run ").count(),
            4
        );
    }
    assert!(
        bench.succeeds("report molt-report.2-of-2.runs.jsonl")?.stderr.contains("shard 1/2 is not among")
    );
    bench.succeeds("report molt-report.2-of-2.runs.jsonl molt-report.1-of-2.runs.jsonl --json r.json")?;
    assert_eq!(rows(&bench.measurements("r.json")?), rows(&whole));

    let refused = run(&mut bench.lab(&format!("{sweep} --results programs")))?.exited_with(1)?;
    assert!(
        refused.stderr.contains("other than saved runs") && bench.read("programs")?.starts_with("litter")
    );
    Ok(())
}

fn a_score_comes_from_any_harness() -> Result {
    let bench = Bench::new()?;
    let compare = |flags: &str, pattern: &str| {
        let mut command = bench.lab(&format!("compare --gc serial --runs 1 --json r.json {flags}--score"));
        run(command.args([pattern, "--", "-cp"]).arg(FIXTURES.output()?).args(["Scored", "20"]))
    };
    let table = compare("--heap-multiples 0.5,2 ", r"in (\d+) msec")?.succeeded()?.stdout;
    assert!(table.contains("serial at 0.5x  out of memory"), "{table}");
    let [tight, roomy] = &bench.measurements("r.json")?[..] else { panic!("{table}") };
    assert_eq!((&tight["out_of_memory"], mean(roomy, "score (ms)")), (&true.into(), 2250.0));
    assert!(
        compare("", r"FAILED in (\d+)")?.exited_with(1)?.stdout.contains("printed no number for --score")
    );
    Ok(())
}

fn the_suite_runs_beside_hotspot() -> Result {
    let bench = Bench::new()?;
    let words = "compare --suite classes --size small --gc g1,hotspot:g1 --baseline hotspot:g1 --runs 1 --json r.json";
    let table = bench.succeeds(&format!("{words} -- -Diterations=2"))?.stdout;
    assert!(table.contains("relative to hotspot:g1"), "{table}");
    for it in bench.measurements("r.json")? {
        assert!(mean(&it, "score (ms)") < mean(&it, "time (ms)") && mean(&it, "pauses") > 0.0, "{it}");
    }
    assert!(bench.read("molt-report.html")?.contains("-XX:+UseCompactObjectHeaders"));
    let refused = run(&mut bench.lab("compare --suite h3"))?.exited_with(1)?;
    assert!(refused.stderr.contains("the suite has no 'h3'"), "{refused:?}");
    Ok(())
}

fn stalls_are_logged() -> Result {
    let bench = Bench::new()?;
    let mut molt = molt("-Xmx16m --gc z -Xlog:gc+stall --gc-log")?;
    let printed = run(molt.arg(bench.0.path().join("gc.jsonl")).arg("Hoard"))?.exited_with(1)?.stdout;
    assert!(printed.contains("Allocation Stall (thread ") && printed.contains("Repair Stall"), "{printed}");
    bench.succeeds("report gc.jsonl --json r.json")?;
    let run = &bench.measurements("r.json")?[0];
    assert_eq!(mean(run, "stalls"), printed.lines().count() as f64);
    assert!(mean(run, "stall max (ms)") > mean(run, "pause p50 (ms)"), "{run}");
    Ok(())
}
