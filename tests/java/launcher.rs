//! The command line, through the real binary: launch modes, messages and exit codes.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::Trial;

use crate::support::{self, Build, Result, Source, jdk_tool, project_path, run, trials};

pub static FIXTURES: LazyLock<Build> =
    LazyLock::new(|| Build::of(Source::all_in(&project_path("tests/launcher"))));

pub fn all() -> Vec<Trial> {
    trials!["launcher/":
        passes_arguments_properties_and_assertions,
        reads_argument_files_and_variables,
        runs_a_jar_and_finds_one_by_wildcard,
        runs_a_module,
        runs_a_source_file,
        opens_packages,
        patches_the_base_module,
        sigquit_prints_threads_locks_and_deadlocks,
        prints_the_version,
        describes_settings_and_modules,
        may_ignore_explicit_collections_and_exit_when_out_of_memory,
        help_and_the_collector_list_need_no_jdk,
        a_mistake_gets_one_line_and_status_1,
        a_missing_class_gets_status_1,
        a_full_standard_error_changes_no_status,
        a_foreign_flag_gets_one_warning,
        logs_collections_and_classes,
        the_unified_log_goes_to_rotating_files,
        each_line_of_a_g1_pause_has_its_level,
        verification_names_the_phase_the_holder_and_the_slot,
        a_collector_that_never_collects_runs_out_of_memory,
        a_small_code_cache_is_reused,
        a_full_code_cache_leaves_methods_interpreted,
        prints_the_code_of_one_method,
        a_crash_is_reported_with_the_java_stack
    ]
}

/// `molt` in the directory of the compiled fixtures, which is then the class path.
pub fn molt(words: &str) -> Result<Command> {
    let mut command = support::molt();
    command.current_dir(FIXTURES.output()?).args(words.split_whitespace());
    Ok(command)
}

fn expect_output(command: &mut Command, lines: &[&str]) -> Result {
    assert_eq!(run(command)?.succeeded()?.stdout.lines().collect::<Vec<_>>(), lines, "{command:?}");
    Ok(())
}

fn passes_arguments_properties_and_assertions() -> Result {
    let mut command = molt("-Dkey=é=1 -ea Report ?key assertions -Xint @kept ünï")?;
    command.args(["two words", ""]).env("LC_ALL", "C.UTF-8");
    expect_output(&mut command, &["é=1", "true", "-Xint", "@kept", "ünï", "two words", ""])?;
    expect_output(&mut molt("-ea -da:Report Report assertions")?, &["false"])?;
    expect_output(&mut molt("InstanceMain")?, &["no class, no arguments"])
}

fn reads_argument_files_and_variables() -> Result {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("options"), "# settings\r\n-Dfile=\"a b\"\r\nReport ?file\r\n")?;
    let mut command = molt("@options ?tool ?jdk")?;
    command.current_dir(&directory).env("CLASSPATH", FIXTURES.output()?);
    command.env("JAVA_TOOL_OPTIONS", "-Dtool='c d'").env("JDK_JAVA_OPTIONS", "-Djdk=e");
    expect_output(&mut command, &["a b", "c d", "e"])
}

fn runs_a_jar_and_finds_one_by_wildcard() -> Result {
    let directory = tempfile::tempdir()?;
    let mut jar = jdk_tool("jar");
    jar.current_dir(&directory).args(["--create", "--file=app.jar", "--main-class=Report", "-C"]);
    run(jar.arg(FIXTURES.output()?).arg("Report.class"))?.succeeded()?;
    for words in ["-jar app.jar ?java.class.path", "-cp * Report ?java.class.path"] {
        expect_output(molt(words)?.current_dir(&directory), &["app.jar"])?;
    }
    Ok(())
}

fn runs_a_module() -> Result {
    let modules = tempfile::tempdir()?;
    let mut javac = jdk_tool("javac");
    javac.current_dir(project_path("tests/launcher/greeter")).arg("-d").arg(modules.path().join("greeter"));
    run(javac.args(["module-info.java", "demo/greeter/Main.java"]))?.succeeded()?;
    let mut command = molt("-p . -m demo.greeter/demo.greeter.Main hello")?;
    expect_output(command.current_dir(&modules), &["hello from module demo.greeter"])
}

fn runs_a_source_file() -> Result {
    let mut command = molt("--add-opens java.base/java.lang=ALL-UNNAMED OpensString.java")?;
    expect_output(command.current_dir(project_path("tests/launcher")), &["true"])
}

fn opens_packages() -> Result {
    expect_output(&mut molt("OpensString")?, &["false"])?;
    expect_output(&mut molt("--add-opens=java.base/java.lang=ALL-UNNAMED OpensString")?, &["true"])
}

fn patches_the_base_module() -> Result {
    let directory = tempfile::tempdir()?;
    let source = "package java.lang; public class Added { public static void main(String[] a) { \
                  System.out.println(Added.class.getModule()); } }";
    fs::write(directory.path().join("Added.java"), source)?;
    let mut javac = jdk_tool("javac");
    run(javac.current_dir(&directory).args(["--patch-module=java.base=.", "-d", ".", "Added.java"]))?
        .succeeded()?;
    let mut command = molt("--patch-module java.base=. java.lang.Added")?;
    expect_output(command.current_dir(&directory), &["module java.base"])
}

fn sigquit_prints_threads_locks_and_deadlocks() -> Result {
    let output = tempfile::NamedTempFile::new()?;
    run(molt("Deadlock")?.arg(output.path()).stdout(output.reopen()?))?.succeeded()?;
    let dump = fs::read_to_string(&output)?;
    let parts = [
        "State: BLOCKED (on object monitor)\n\tat Deadlock.lambda$main$1(Deadlock.java:",
        "- locked <0x",
        "Locked ownable synchronizers:",
        "(a java.lang.StringBuilder),\n  which is held by \"inner\"",
        "(a java.util.concurrent.locks.ReentrantLock$NonfairSync),\n  which is held by \"outer\"",
        "Found 1 deadlock.",
    ];
    assert!(parts.iter().all(|part| dump.contains(part)), "{dump}");
    Ok(())
}

fn prints_the_version() -> Result {
    let classic = run(&mut molt("-version Report ignored")?)?.succeeded()?;
    assert!(classic.stdout.is_empty() && classic.stderr.contains("version \"25"), "{classic:?}");
    let gnu = run(&mut molt("--show-version Report last")?)?.succeeded()?;
    assert!(
        gnu.stdout.contains("Molt") && gnu.stdout.ends_with("last\n") && gnu.stderr.is_empty(),
        "{gnu:?}"
    );
    Ok(())
}

fn describes_settings_and_modules() -> Result {
    let settings = run(&mut molt("-XshowSettings:properties -Dkey=value Report ran")?)?.succeeded()?;
    assert!(settings.stderr.contains("key = value") && settings.stdout == "ran\n", "{settings:?}");
    for (words, expected) in [("--list-modules", "java.sql@25"), ("-d java.sql", "exports javax.sql")] {
        assert!(run(&mut molt(words)?)?.succeeded()?.stdout.contains(expected), "{words}");
    }
    Ok(())
}

fn may_ignore_explicit_collections_and_exit_when_out_of_memory() -> Result {
    for (sign, collects) in [('-', true), ('+', false)] {
        let outcome =
            run(&mut molt(&format!("-verbose:gc -XX:{sign}DisableExplicitGC Collect"))?)?.succeeded()?;
        assert_eq!(outcome.stdout.contains("System.gc()"), collects, "{outcome:?}");
    }
    let outcome =
        run(&mut molt("--gc epsilon -Xmx32m -XX:+ExitOnOutOfMemoryError Litter")?)?.exited_with(3)?;
    assert!(outcome.stdout.starts_with("Terminating due to java.lang.OutOfMemoryError"), "{outcome:?}");
    Ok(())
}

fn help_and_the_collector_list_need_no_jdk() -> Result {
    for (flag, expected) in [("--help", "usage: molt"), ("--list-gcs", "g1 (default)")] {
        assert!(run(molt(flag)?.env("MOLT_JDK", "/absent"))?.succeeded()?.stdout.contains(expected));
    }
    Ok(())
}

fn a_mistake_gets_one_line_and_status_1() -> Result {
    let mistakes = [
        ("", "nothing to run"),
        ("--frobnicate Report", "unknown option --frobnicate"),
        ("--gc absent Report", "no collector 'absent'"),
        ("--gc-opt absent=1 Report", "no option 'absent'"),
        ("--jdk /absent Report", "/absent is not a JDK"),
        ("--gc-log /absent/log Report", "/absent/log"),
        ("-Xmx1000000t Report", "heap"),
        ("-javaagent:agent.jar Report", "cannot load the agent agent.jar: No such file"),
        ("-jar absent.jar", "no file absent.jar"),
    ];
    for (words, expected) in mistakes {
        let outcome = run(&mut molt(words)?)?.exited_with(1)?;
        let is_one_line = outcome.stdout.is_empty() && outcome.stderr.lines().count() == 1;
        assert!(is_one_line && outcome.stderr.contains(expected), "{outcome:?}");
    }
    Ok(())
}

fn a_full_standard_error_changes_no_status() -> Result {
    for (words, status) in [("--gc absent Collect", 1), ("-XX:+Foreign Collect", 0)] {
        run(molt(words)?.stderr(fs::File::create("/dev/full")?))?.exited_with(status)?;
    }
    Ok(())
}

fn a_missing_class_gets_status_1() -> Result {
    for (class, expected) in [("Absent", "main class Absent"), ("java.lang.Object", "Main method not found")]
    {
        let outcome = run(&mut molt(class)?)?.exited_with(1)?;
        assert!(outcome.stderr.contains(expected), "{outcome:?}");
    }
    Ok(())
}

fn a_foreign_flag_gets_one_warning() -> Result {
    let outcome = run(&mut molt("-XX:+UseSerialGC -XX:+TieredCompilation Report ran")?)?.succeeded()?;
    assert_eq!(
        (&*outcome.stdout, &*outcome.stderr),
        ("ran\n", "molt: warning: ignoring -XX:+TieredCompilation\n")
    );
    Ok(())
}

fn logs_collections_and_classes() -> Result {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = molt("-verbose:class --gc-stress 2000 --gc-log")?;
    let outcome = run(command.arg(log.path()).arg("Report"))?.succeeded()?;
    assert!(outcome.stdout.contains("java.lang.String"), "{outcome:?}");
    let text = fs::read_to_string(&log)?;
    let events =
        text.lines().map(serde_json::from_str).collect::<serde_json::Result<Vec<serde_json::Value>>>()?;
    assert!(events.len() > 1 && events.iter().all(serde_json::Value::is_object), "{text}");
    Ok(())
}

fn the_unified_log_goes_to_rotating_files() -> Result {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("gc.log");
    fs::write(&path, "an earlier run")?;
    let log = |options| -> Result<String> {
        let flag = format!("-Xlog:gc*,gc+phases=debug:file={}:level,tags:{options}", path.display());
        expect_output(
            molt("--gc parallel -XX:ParallelGCThreads=3 -Xmx32m")?.arg(flag).arg("Litter"),
            &["done"],
        )?;
        Ok(fs::read_to_string(&path)?)
    };
    let text = log("")?;
    assert!(text.starts_with("[info][gc] Using Parallel\n[info][gc,start] GC(0) Pause Young ("), "{text}");
    assert!(
        text.lines().any(|line| line.contains("Object Copy (ms):") && line.ends_with("Workers: 3")),
        "{text}"
    );
    assert_eq!(fs::read_to_string(path.with_extension("log.0"))?, "an earlier run");
    assert!(!log("filecount=2,filesize=1")?.contains("Using"));
    assert_eq!(fs::read_dir(&directory)?.count(), 3);
    Ok(())
}

fn each_line_of_a_g1_pause_has_its_level() -> Result {
    let flags = "--gc g1 -Xmx32m -XX:ParallelGCThreads=2 -Xlog:gc,gc+phases=trace::level Litter";
    let log = run(&mut molt(flags)?)?.succeeded()?.stdout;
    let info = [
        "Pause Young (Normal)",
        "Pre Evacuate Collection Set:",
        "Merge Heap Roots:",
        "Evacuate Collection Set:",
        "Post Evacuate Collection Set:",
    ];
    let debug = [
        "Thread Roots (ms):",
        "Processed Buffers:",
        "Scanned Cards:",
        "Claimed Cards:",
        "Skipped Cards:",
        "Code Root Scan (ms):",
        "Object Copy (ms):",
        "Termination Attempts:",
        "Redirtied Cards:",
    ];
    for (level, label) in info.map(|it| ("[info", it)).into_iter().chain(debug.map(|it| ("[debug", it))) {
        let has_label =
            |line: &&str| line.split_once(") ").is_some_and(|(_, rest)| rest.trim().starts_with(label));
        assert!(log.lines().find(has_label).is_some_and(|line| line.starts_with(level)), "{label} in {log}");
    }
    Ok(())
}

fn verification_names_the_phase_the_holder_and_the_slot() -> Result {
    // Any core file lands in the temporary directory.
    let directory = tempfile::tempdir()?;
    let classes: &Path = FIXTURES.output()?;
    for collector in ["serial", "parallel", "g1"] {
        let mut command = molt(&format!("--gc {collector} --gc-verify -Xmx256m"))?;
        let outcome = run(command.current_dir(&directory).arg("-cp").arg(classes).arg("Corrupt"))?;
        for part in
            ["verification failed Before Full", "the slot at 0x", "of the Corrupt at 0x", "(field victim)"]
        {
            assert!(outcome.stderr.contains(part), "{outcome:?}");
        }
    }
    Ok(())
}

fn a_collector_that_never_collects_runs_out_of_memory() -> Result {
    expect_output(&mut molt("-Xmx32m Litter")?, &["done"])?;
    expect_output(&mut molt("--gc epsilon -Xmx512m Litter")?, &["done"])?;
    let outcome = run(&mut molt("--gc epsilon -Xmx32m Litter")?)?.exited_with(1)?;
    assert!(outcome.stderr.contains("OutOfMemoryError"), "{outcome:?}");
    Ok(())
}

fn a_small_code_cache_is_reused() -> Result {
    let flags = "-Xbatch --print-compilation -XX:ReservedCodeCacheSize=512k";
    let printed = run(&mut molt(&format!("{flags} HotPlugins 300 dropped"))?)?.succeeded()?.stdout;
    let sizes = printed.lines().filter_map(|line| line.split_once("compiled to ")?.1.split(' ').next());
    assert!(sizes.map(|size| size.parse::<usize>().unwrap()).sum::<usize>() > 640 << 10, "{printed}");
    assert!(printed.contains("300 plugins agree"), "{printed}");
    Ok(())
}

fn a_full_code_cache_leaves_methods_interpreted() -> Result {
    let flags = "-Xbatch --print-compilation -XX:ReservedCodeCacheSize=64k";
    let printed = run(&mut molt(&format!("{flags} HotPlugins 40 kept"))?)?.succeeded()?.stdout;
    assert!(printed.contains("the code cache is full") && printed.contains("40 plugins agree"), "{printed}");
    Ok(())
}

fn prints_the_code_of_one_method() -> Result {
    let printed = run(&mut molt("-Xbatch --print-code applyAsInt HotPlugins 1 kept")?)?.succeeded()?.stdout;
    for form in ["MIR", "Cranelift IR", "Machine code"] {
        assert!(printed.contains(&format!("== {form} of HotPlugins$Plugin::applyAsInt")), "{printed}");
    }
    Ok(())
}

fn a_crash_is_reported_with_the_java_stack() -> Result {
    // Any core file lands in the temporary directory.
    let directory = tempfile::tempdir()?;
    let classes: &Path = FIXTURES.output()?;
    let mut command = molt("--enable-native-access=ALL-UNNAMED")?;
    command.current_dir(&directory).arg(format!("-Djava.library.path={}", classes.display()));
    let outcome = run(command.arg("-cp").arg(classes).arg("Crash"))?;
    let parts = ["SIGSEGV at address 0x1234", "libCrash.so+0x", "at Crash.writeTo", "at Crash.main"];
    assert!(parts.iter().all(|part| outcome.stderr.contains(part)), "{outcome:?}");
    assert_eq!(outcome.status.signal(), Some(libc::SIGSEGV));
    Ok(())
}
