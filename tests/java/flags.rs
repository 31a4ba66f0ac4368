//! The flags that production scripts pass, by their effects.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use libtest_mimic::Trial;

use crate::launcher::molt;
use crate::support::{self, Result, VM, run, trials};

pub fn all(collectors: &[String]) -> Vec<Trial> {
    let mut trials = trials!["flags/":
        describe_another_machine,
        the_bean_and_the_printed_table_agree,
        commands_run_once_when_memory_runs_out,
        running_out_of_memory_may_abort,
        unknown_flags_may_be_forgiven,
        a_dry_run_only_loads_the_main_class,
        a_source_file_may_be_a_script
    ];
    for collector in collectors {
        let mut add = |name, test: fn(&str) -> Result| {
            let collector = collector.clone();
            trials.push(Trial::test(format!("flags/{name}/{collector}"), move || Ok(test(&collector)?)));
        };
        add("pre_touch", pre_touch);
        add("soft_max", soft_max);
    }
    trials
}

fn lines(command: &mut Command) -> Result<Vec<String>> {
    let outcome = run(command)?.succeeded()?;
    assert_eq!(outcome.stderr, "");
    Ok(outcome.stdout.lines().map(String::from).collect())
}

fn number(words: &str) -> Result<i64> {
    Ok(lines(&mut molt(words)?)?.concat().parse()?)
}

fn describe_another_machine() -> Result {
    let flags = "-XX:ActiveProcessorCount=24 -XX:MaxRAM=1g -XX:MaxRAMPercentage=50";
    let answers = lines(&mut molt(&format!("{flags} Machine processors max ParallelGCThreads"))?)?;
    assert_eq!(answers, ["24", "512", "18 ERGONOMIC"]);
    Ok(())
}

fn pre_touch(collector: &str) -> Result {
    let resident =
        |sign| number(&format!("--gc {collector} -Xms256m -XX:{sign}AlwaysPreTouch Machine resident"));
    let (lazy, eager) = (resident('-')?, resident('+')?);
    assert!(lazy < 200 && eager > 256, "{lazy} MB and {eager} MB");
    Ok(())
}

/// Each collector, left to itself, would use more of this heap.
fn soft_max(collector: &str) -> Result {
    let eager = match collector {
        "g1" | "parallel" => "-Xms16m -XX:GCTimeRatio=999",
        "serial" => "-Xms16m -XX:MinHeapFreeRatio=98 -XX:MaxHeapFreeRatio=99",
        _ => "-Xms1g",
    };
    let most_used = |flag, work| number(&format!("--gc {collector} -Xmx1g {eager} {flag} Machine {work}"));
    let (free, held) = (most_used("", "churn")?, most_used("-XX:SoftMaxHeapSize=32m", "churn")?);
    assert!(held > 0 && held < free * 2 / 3, "{held} MB against {free} MB");
    assert!(most_used("-XX:SoftMaxHeapSize=128m", "hoard")? >= 160);
    Ok(())
}

fn the_bean_and_the_printed_table_agree() -> Result {
    let flags = [
        ("MaxHeapSize", "100663296", "VM_CREATION", "command line"),
        ("UseParallelGC", "true", "VM_CREATION", "command line"),
        ("UseG1GC", "false", "DEFAULT", "default"),
        ("NewRatio", "5", "ENVIRON_VAR", "environment"),
        ("UseCompressedOops", "true", "ERGONOMIC", "ergonomic"),
        ("MaxDirectMemorySize", "0", "DEFAULT", "default"),
    ];
    let mut command = molt("-XX:+PrintFlagsFinal -Xmx96m --gc parallel Machine Absent")?;
    let output = lines(command.args(flags.map(|flag| flag.0)).env("MOLT_OPTIONS", "--gc-opt new-ratio=5"))?;
    let (table, answers) = output.split_at(output.len() - flags.len() - 1);
    assert_eq!((&*table[0], &*answers[0]), ("[Global flags]", "VM option \"Absent\" does not exist"));
    for ((name, value, origin, printed_origin), answer) in flags.into_iter().zip(&answers[1..]) {
        assert_eq!(*answer, format!("{value} {origin}"), "{name}");
        let row = format!("{name} = {value} {{product}} {{{printed_origin}}}");
        let without_type = |line: &String| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ");
        assert!(table.iter().map(without_type).any(|line| line == row), "{row} is not in {table:#?}");
    }
    Ok(())
}

fn commands_run_once_when_memory_runs_out() -> Result {
    let mut command = molt("-Xmx32m")?;
    command.args(["-XX:OnOutOfMemoryError=false; test %p = $PPID && echo 'a  100%%p'", "Exhaust"]);
    let mut output = lines(&mut command)?;
    assert_eq!(output[2], "# java.lang.OutOfMemoryError: Java heap space");
    output.retain(|line| !line.starts_with('#'));
    assert_eq!(output, ["initialised", "a  100%p", "caught", "caught"]);
    Ok(())
}

fn running_out_of_memory_may_abort() -> Result {
    let directory = tempfile::tempdir()?;
    let mut command = support::virtual_machine_under(&["prlimit".into(), "--core=0".into()], &VM);
    command.current_dir(&directory).arg("-cp").arg(crate::launcher::FIXTURES.output()?);
    let outcome = run(command.args(["-Xmx32m", "-XX:+CrashOnOutOfMemoryError", "Exhaust"]))?;
    let signal = outcome.status.signal().or(outcome.status.code().map(|code| code - 128));
    assert_eq!(signal, Some(libc::SIGABRT), "{outcome:?}");
    assert!(outcome.stdout.ends_with("Aborting due to java.lang.OutOfMemoryError: Java heap space\n"));
    assert!(outcome.stderr.contains("Exhaust.main"), "{outcome:?}");
    Ok(())
}

fn unknown_flags_may_be_forgiven() -> Result {
    let unknown = "-Xnothing --nothing -XX:+Nothing -XX:+UseConcMarkSweepGC";
    assert_eq!(
        lines(&mut molt(&format!("{unknown} -XX:+IgnoreUnrecognizedVMOptions Report ran"))?)?,
        ["ran"]
    );
    run(&mut molt("-XX:+IgnoreUnrecognizedVMOptions --gc nothing Report")?)?.exited_with(1).map(drop)
}

fn a_dry_run_only_loads_the_main_class() -> Result {
    assert!(lines(&mut molt("--dry-run Exhaust")?)?.is_empty());
    run(&mut molt("--dry-run Absent")?)?.exited_with(1).map(drop)
}

fn a_source_file_may_be_a_script() -> Result {
    let directory = tempfile::tempdir()?;
    // The line cannot hold a path that is long or has a space.
    std::os::unix::fs::symlink(&*VM, directory.path().join("molt"))?;
    let script = directory.path().join("greet");
    let body = "void main(String[] args) { IO.println(System.getProperty(\"word\") + args[0]); }";
    fs::write(&script, format!("#!./molt --source 25 -Dword=hello\n{body}\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    assert_eq!(lines(support::virtual_machine(&script).current_dir(&directory).arg(" you"))?, ["hello you"]);
    Ok(())
}
