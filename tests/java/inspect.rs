//! Dumps of `tests/launcher/Leaks.java`, read by `molt-inspect`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use jvm_hprof::heap_dump::SubRecord;
use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;

use crate::launcher::{FIXTURES, molt};
use crate::support::{JDK, Result, built, run, trials, virtual_machine};

const FLAGS: &str = "-Xmx48m --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED";
const MARKERS: u64 = 1234;
/// For each concurrent collector, flags that dump it in the middle of a cycle.
const MID_CYCLE: [(&str, &[&str]); 8] = [
    ("g1", &["--dump-on=at:Remark", "--gc-opt=explicit-concurrent=true"]),
    ("lxr", &["--dump-on=at:Weak References"]),
    ("lxr", &["--dump-on=at:Concurrent Sweep"]),
    ("metronome", &["--dump-on=at:Mark"]),
    ("shenandoah", &["--dump-on=at:roots moved"]),
    ("z", &["--dump-on=at:roots moved"]),
    ("z", &["--dump-on=at:roots marked"]),
    ("z", &["--dump-on=at:young roots moved"]),
];

pub fn all(collectors: &[String]) -> Vec<Trial> {
    let plugin = built("libgenerational.so").display().to_string();
    let at_rest = collectors.iter().cloned().chain(["epsilon".into(), plugin]).map(|collector| {
        let name = format!("inspect/at_rest [{}]", collector.rsplit('/').next().unwrap());
        Trial::test(name, move || Ok(gives_the_known_answers(&out_of_memory_core(&collector)?.1)?))
    });
    let leaks = collectors.iter().cloned().map(|collector| {
        Trial::test(format!("inspect/a_leak_is_named [{collector}]"), move || {
            Ok(a_leak_is_named(&collector)?)
        })
    });
    let mid_cycle = MID_CYCLE.map(|(collector, flags)| {
        Trial::test(format!("inspect/mid_cycle [{collector} {}]", flags[0]), move || {
            Ok(in_mid_cycle(collector, flags)?)
        })
    });
    let others = trials!["inspect/":
        every_command_answers, a_crash_leaves_a_core, hprof_opens_in_another_reader, damage_is_survived,
        only_live_objects_are_compared, a_count_is_shown,
    ];
    let has_gcore = Command::new("gcore").arg("--version").output().is_ok();
    let live = trials!["inspect/": a_live_process_is_read_and_goes_on, a_core_from_gcore_is_read];
    let live = live.into_iter().zip([true, has_gcore]);
    let live = live.map(|(trial, has_tools)| trial.with_ignored_flag(!has_tools || !may_debug_siblings()));
    let frames =
        trials!["inspect/": gdb_shows_frames].into_iter().map(|trial| trial.with_ignored_flag(!has_gcore));
    at_rest.chain(leaks).chain(mid_cycle).chain(others).chain(live).chain(frames).collect()
}

fn inspector(source: &Path, words: &str) -> Command {
    let mut command = virtual_machine(Path::new(env!("CARGO_BIN_EXE_molt-inspect")));
    command.arg(source).args(words.split(' '));
    command
}

fn ask(source: &Path, words: &str) -> Result<Value> {
    let outcome = run(inspector(source, words).arg("--json"))?;
    if outcome.status.success() {
        Ok(serde_json::from_str(&outcome.stdout)?)
    } else {
        Err(outcome.failure(&outcome.stdout))
    }
}

fn out_of_memory_core(collector: &str) -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::tempdir()?;
    let core = folder.path().join("core");
    let mut command = molt(&format!("{FLAGS} --dump-on oom --dump-file"))?;
    run(command.arg(&core).args(["--gc", collector, "Leaks", "oom"]))?.exited_with(1)?;
    Ok((folder, core))
}

fn markers_in(source: &Path) -> Result<Option<u64>> {
    let histogram = ask(source, "histogram")?;
    let markers = histogram["classes"].as_array().unwrap().iter().find(|row| row["class"] == "Leaks$Marker");
    Ok(markers.and_then(|row| row["objects"].as_u64()))
}

fn gives_the_known_answers(source: &Path) -> Result {
    assert_eq!(markers_in(source)?, Some(MARKERS));
    let leaks = [
        ("by-thread-local", "field threadLocals"),
        ("by-cache", "static field CACHE"),
        ("by-continuation", "a variable of frame Leaks.holdAcrossYield()V"),
    ];
    for (loader, culprit) in leaks {
        let path = ask(source, &format!("why {loader}"))?["path"].to_string();
        assert!(path.contains(culprit) && path.contains("the class of that instance"), "{path}");
    }
    assert!(ask(source, "verify")?["verified"]["objects"].as_u64().unwrap() > MARKERS);
    Ok(())
}

fn a_leak_is_named(collector: &str) -> Result {
    let folder = tempfile::tempdir()?;
    let core = folder.path().join("core");
    let mut command = molt(&format!("-Xmx24m -Xbatch --gc {collector} --dump-on oom --dump-file"))?;
    run(command.arg(&core).arg("Hoard"))?.exited_with(1)?;
    let top = ask(&core, "top")?;
    let (map, reserve) = (&top["top"][0], &top["top"][1]);
    assert_eq!(map["held_by"], "static field Hoard.SESSIONS", "{top}");
    assert!(map["percent"].as_f64() > Some(75.0), "{top}");
    assert_eq!(
        (&reserve["held_by"], &reserve["retained"]),
        (&"static field Hoard.RESERVE".into(), &(16 + (1 << 20)).into())
    );

    // The running code holds the map too, by a shorter path.
    let paths = ask(&core, &format!("why {} --paths 3", map["address"].as_str().unwrap()))?;
    assert_eq!(paths["path"][1]["through"], "static field SESSIONS", "{paths}");
    assert!(paths["other_paths"].to_string().contains("frame "), "{paths}");
    let holders = &ask(&core, "why Hoard$Session")?["holders"];
    assert_eq!(holders[0]["held_by"], "static field Hoard.SESSIONS", "{holders}");
    assert!(
        holders.to_string().contains(r#""held_by":"static field Hoard.first","instances":1"#),
        "{holders}"
    );
    Ok(())
}

/// Epsilon keeps all garbage, and the two runs differ only in that.
fn only_live_objects_are_compared() -> Result {
    let ((_first, tidy), (_second, littered)) =
        (out_of_memory_core("serial")?, out_of_memory_core("epsilon")?);
    let objects = |core, words| Result::Ok(ask(core, words)?["total"]["objects"].as_i64().unwrap());
    let (all, live) = (objects(&littered, "histogram")?, objects(&littered, "histogram --live")?);
    assert!(live < all - 1000 && live > MARKERS as i64, "{live} of {all}");
    assert_eq!(ask(&littered, "top")?["live"]["objects"], live);
    let growth = ask(&tidy, &format!("diff {}", littered.display()))?;
    assert_eq!(growth["total"]["more_objects"], live - objects(&tidy, "histogram --live")?);
    assert!(!growth.to_string().contains("Leaks$Marker"), "{growth}");

    let folder = tempfile::tempdir()?;
    let hoard = folder.path().join("core");
    run(molt("-Xmx16m --dump-on oom --dump-file")?.arg(&hoard).arg("Hoard"))?.exited_with(1)?;
    let classes = ask(&tidy, &format!("diff {}", hoard.display()))?["classes"].take();
    assert_eq!(classes[0]["class"], "java.util.LinkedHashMap$Entry");
    let markers = classes.as_array().unwrap().iter().find(|row| row["class"] == "Leaks$Marker");
    assert_eq!(markers.unwrap()["more_objects"], -(MARKERS as i64));
    Ok(())
}

fn gdb_shows_frames() -> Result {
    let (_folder, core) = out_of_memory_core("serial")?;
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "thread apply all backtrace"]);
    let frames = run(gdb.arg(&*crate::support::VM).arg(core))?.succeeded()?.stdout;
    for function in ["throw_out_of_memory", "take_unblocked", "molt_classlib::launch"] {
        assert!(frames.contains(function), "no {function} in {frames}");
    }
    Ok(())
}

fn in_mid_cycle(collector: &str, flags: &[&str]) -> Result {
    let folder = tempfile::tempdir()?;
    let core = folder.path().join("core");
    let mut command = molt(&format!("{FLAGS} --gc {collector} --dump-file"))?;
    run(command.arg(&core).args(flags).args(["Leaks", "cycle"]).arg(&core))?.succeeded()?;
    assert_ne!(ask(&core, "summary")?["vm"]["activity"], "between cycles");
    gives_the_known_answers(&core)
}

fn every_command_answers() -> Result {
    let (_folder, core) = out_of_memory_core("serial")?;
    let marker = ask(&core, "class Leaks$Marker")?["instances"][1]["address"].as_str().unwrap().to_owned();
    let answers = [
        ("summary", "serial"),
        ("regions", "Eden"),
        ("class Leaks$Marker", "Leaks$Marker.toString()"),
        (&format!("object {marker}"), "field number"),
        (&format!("why {marker}"), "static field markers"),
        ("loaders", "\"by-cache\""),
        ("threads", "the continuation parked in"),
        ("roots", "JNI global references"),
        ("marks 0 ffffffff", "no marks"),
    ];
    for (words, expected) in answers {
        let text = run(&mut inspector(&core, words))?.succeeded()?.stdout;
        assert!(text.contains(expected), "{words}: {text}");
    }
    for (source, words) in [(&*core, "object 8"), (&core, "why nobody"), (&JDK.join("release"), "summary")] {
        assert_eq!(run(&mut inspector(source, words))?.exited_with(1)?.stderr.lines().count(), 1);
    }
    Ok(())
}

fn a_count_is_shown() -> Result {
    let (_folder, core) = out_of_memory_core("lxr")?;
    let marker = ask(&core, "class Leaks$Marker")?["instances"][1]["address"].as_str().unwrap().to_owned();
    assert_eq!(
        ask(&core, &format!("object {marker}"))?["header_fields"],
        serde_json::json!([{"name": "count", "value": 1}])
    );
    Ok(())
}

/// It runs until its standard input is closed.
fn start_waiting() -> Result<Child> {
    let mut command = Command::new(built("molt"));
    command.env("MOLT_JDK", &*JDK).current_dir(FIXTURES.output()?).args(FLAGS.split(' '));
    command.args(["-XX:ReservedCodeCacheSize=8m", "-cp", ".", "Leaks", "wait"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new())?;
    Ok(child)
}

/// Where Yama confines debuggers to their own children, only root can read another process.
fn may_debug_siblings() -> bool {
    // SAFETY: the call has no precondition.
    let is_root = unsafe { libc::geteuid() } == 0;
    is_root
        || fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope")
            .ok()
            .is_none_or(|scope| scope.trim() == "0")
}

fn a_live_process_is_read_and_goes_on() -> Result {
    let mut child = start_waiting()?;
    gives_the_known_answers(Path::new(&child.id().to_string()))?;
    assert!(child.wait()?.success());
    Ok(())
}

fn a_core_from_gcore_is_read() -> Result {
    let (folder, mut child) = (tempfile::tempdir()?, start_waiting()?);
    run(Command::new("gcore").current_dir(&folder).arg(child.id().to_string()))?.succeeded()?;
    assert!(child.wait()?.success());
    assert_eq!(markers_in(&folder.path().join(format!("core.{}", child.id())))?, Some(MARKERS));
    Ok(())
}

fn a_crash_leaves_a_core() -> Result {
    let folder = tempfile::tempdir()?;
    let core = folder.path().join("core");
    let mut command = molt("--gc serial --dump-on crash -Djava.library.path=. --dump-file")?;
    let errors = run(command.arg(&core).arg("Crash"))?.stderr;
    assert!(errors.contains("The collector is serial, between cycles"), "{errors}");
    assert_eq!(ask(&core, "class Crash")?["classes"][0]["superclass"], "java.lang.Object");
    Ok(())
}

fn hprof_opens_in_another_reader() -> Result {
    let folder = tempfile::tempdir()?;
    let flags =
        format!("{FLAGS} -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath={}", folder.path().display());
    run(molt(&flags)?.args(["Leaks", "oom"]))?.exited_with(1)?;
    let bytes = fs::read(fs::read_dir(&folder)?.next().unwrap()?.path())?;
    let hprof = jvm_hprof::parse_hprof(&bytes).unwrap();
    let (mut name, mut class, mut numbers) = (None, None, Vec::new());
    for record in hprof.records_iter().map(std::result::Result::unwrap) {
        if let Some(text) =
            record.as_utf_8().transpose().unwrap().filter(|text| text.text() == b"Leaks$Marker")
        {
            name = Some(text.name_id());
        }
        if let Some(load) =
            record.as_load_class().transpose().unwrap().filter(|load| Some(load.class_name_id()) == name)
        {
            class = Some(load.class_obj_id());
        }
        let Some(segment) = record.as_heap_dump_segment().transpose().unwrap() else { continue };
        for entry in segment.sub_records() {
            if let SubRecord::Instance(instance) = entry.unwrap()
                && Some(instance.class_obj_id()) == class
            {
                numbers.push(u64::from(u32::from_be_bytes(*instance.fields().first_chunk().unwrap())));
            }
        }
    }
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..MARKERS));
    Ok(())
}

/// `MOLT_CORRUPTIONS` sets the number of rounds.
fn damage_is_survived() -> Result {
    let (folder, core) = out_of_memory_core("serial")?;
    let (original, file) = (fs::read(&core)?, File::options().write(true).open(&core)?);
    let used: Vec<_> = (0..original.len()).step_by(8).filter(|&at| original[at..at + 8] != [0; 8]).collect();
    let hprof = format!("hprof {}", folder.path().join("heap.hprof").display());
    let commands = [
        "summary",
        "histogram",
        "verify",
        "why by-cache",
        "why Leaks$Marker",
        "top",
        "threads",
        "loaders",
        "roots",
        "class Leaks",
        &hprof,
    ];
    let mut noticed = 0;
    for seed in 0..std::env::var("MOLT_CORRUPTIONS").map_or(Ok(45), |rounds| rounds.parse())? {
        let mut random = fastrand::Rng::with_seed(seed);
        // The table of segments comes first, and the heap last.
        let places = [&used[..200], &used[..], &used[used.len() - 20_000..]][random.usize(..3)];
        let damaged: Vec<_> =
            (0..1 << random.u32(..8)).map(|_| places[random.usize(..places.len())]).collect();
        damaged.iter().try_for_each(|&at| {
            file.write_all_at(&(random.u64(..) >> random.u32(..64)).to_le_bytes(), at as u64)
        })?;
        let kept = if seed % 7 == 6 { random.usize(..original.len()) } else { original.len() };
        file.set_len(kept as u64)?;

        let outcome = run(&mut inspector(&core, commands[seed as usize % commands.len()]))?;
        assert!(matches!(outcome.status.code(), Some(0 | 1)), "seed {seed}: {outcome:?}");
        noticed += usize::from(!outcome.status.success());
        let _absent = fs::remove_file(folder.path().join("heap.hprof"));
        file.write_all_at(&original[kept..], kept as u64)?;
        damaged.iter().try_for_each(|&at| file.write_all_at(&original[at..at + 8], at as u64))?;
    }
    assert!(noticed > 5, "only {noticed} corruptions were noticed");
    Ok(())
}
