//! The suite's Java programs, which run with extra collections and with the heap verified around each.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::{process, say};

const TIME_LIMIT: Duration = Duration::from_secs(300);
const STRESS: [&str; 3] = ["--gc-verify", "--gc-stress", "200000"];
/// Stress would take the allocation path out, and these hold the fast paths, compiled, to the model in [`WRITES`].
const COMPILED: [&str; 4] = ["--gc-verify", "-Xbatch", "-XX:CompileThreshold=100", "-Xms16m"];
/// The same program with only the slow paths, and then with each encoding of slots.
const ENCODINGS: [&str; 4] =
    ["--no-fast-paths", "-XX:+UseCompressedOops", "-Xmx6g", "-XX:-UseCompressedOops"];
const CONTINUATIONS: &str = "--add-exports=java.base/jdk.internal.vm=ALL-UNNAMED";

struct Program {
    class: &'static str,
    source: &'static str,
    expected: &'static str,
    /// What it holds the collector to.
    rule: &'static str,
    needs_collection: bool,
}

macro_rules! programs {
    ($($group:literal $class:literal $needs_collection:literal $rule:literal;)*) => {
        &[$(Program {
            class: $class,
            source: include_str!(concat!("../../../../tests/programs/", $group, "/", $class, ".java")),
            expected: include_str!(concat!("../../../../tests/programs/", $group, "/", $class, ".out")),
            rule: $rule,
            needs_collection: $needs_collection,
        }),*]
    };
}

const PROGRAMS: &[Program] = programs! {
    "core" "IdentityHash" false "an object keeps its identity hash and its lock when it moves";
    "core" "Concurrent" false "threads allocate and share objects at the same time";
    "cont" "Generators" false "continuations are parked and resumed";
    "heap" "OldToYoung" true "an old object keeps a young one alive";
    "heap" "HideAndSeek" true "an object that is moved between fields during a cycle stays alive";
    "heap" "BulkCopies" true "arraycopy and clone have the barriers of a store";
    "jit" "OsrReferences" true "compiled frames are roots";
    "refs" "WeakAndPhantom" true "weak and phantom references are cleared when, and only when, their objects die";
    "refs" "Finalizers" true "a finalizer runs once, after weak references are cleared and before phantom ones";
    "refs" "Soft" true "soft references are all cleared before an OutOfMemoryError";
    "unload" "KeptAlive" true "a class stays loaded for exactly as long as something reaches it";
    "cont" "StackRoots" true "a parked stack keeps its objects alive";
};

const WRITES: &[Program] = programs! {
    "heap" "EveryWrite" true "each fast path does in compiled code what the collector's own method does";
};

/// `collector` is what follows `--gc`.
pub fn passes(collector: &[&str], collects: bool) -> Result<bool> {
    let classes = tempfile::tempdir()?;
    compile(classes.path())?;
    // Roomy enough for a collector that uses only half of it.
    let heap = if collects { "-Xmx160m" } else { "-Xmx8g" };
    let stressed =
        PROGRAMS.iter().map(|program| (program, [&STRESS[..], &[heap, CONTINUATIONS]].concat(), ""));
    let compiled = ENCODINGS.map(|flag| (&WRITES[0], [&COMPILED[..], &["-Xmx48m", flag]].concat(), flag));
    for (program, flags, variant) in
        stressed.chain(compiled).filter(|run| collects || !run.0.needs_collection)
    {
        let (mut molt, name) = (process::molt()?, [program.class, variant].join(" "));
        molt.arg("--gc").args(collector).args(&flags).arg("-cp");
        let run = process::finish(molt.arg(classes.path()).arg(program.class), TIME_LIMIT)?;
        if run.succeeded() && run.stdout == program.expected {
            say(format_args!("ok    {}", name.trim_end()));
            continue;
        }
        say(format_args!("FAIL  {}\n\nBroken rule: {}\n", name.trim_end(), program.rule));
        let differing =
            run.stdout.lines().zip(program.expected.lines()).find(|(printed, expected)| printed != expected);
        if let Some((printed, expected)) = differing {
            say(format_args!("It printed:  {printed}\ninstead of:  {expected}"));
        }
        say(format_args!("It {}", run.ending()));
        let words = [&["molt", "--gc"], collector, &flags, &["-cp"]].concat();
        let kept = classes.keep();
        let command = shlex::try_join(words.into_iter().chain([&*kept.to_string_lossy(), program.class]))?;
        say(format_args!("\nRun it with:\n  {command}"));
        return Ok(false);
    }
    Ok(true)
}

fn compile(folder: &Path) -> Result<()> {
    let javac = process::jdk_tool("javac")
        .map_err(|error| anyhow!("{error} (--no-java leaves out the Java programs)"));
    let mut javac = Command::new(javac?);
    javac.args(["-nowarn", "-encoding", "UTF-8", CONTINUATIONS, "-d"]).arg(folder);
    for program in PROGRAMS.iter().chain(WRITES) {
        let source = folder.join(program.class).with_extension("java");
        fs::write(&source, program.source).with_context(|| format!("cannot write {}", source.display()))?;
        javac.arg(source);
    }
    let compiled = process::finish(&mut javac, TIME_LIMIT)?;
    ensure!(compiled.succeeded(), "javac {}", compiled.ending());
    Ok(())
}
