use molt_vm::{Execution, UnloadPolicy};

use super::*;

fn parse_in(environment: &[(&str, &str)], line: &str) -> Result<CommandLine, UsageError> {
    let variable =
        |name: &str| environment.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    parse(line.split_whitespace().map(String::from).collect(), variable)
}

fn parsed(line: &str) -> CommandLine {
    parse_in(&[], line).unwrap()
}

fn program(mode: LaunchMode, main: &str, arguments: &[&str]) -> Option<Program> {
    Some(Program { mode, main: main.into(), arguments: arguments.iter().map(|&word| word.into()).collect() })
}

#[test]
fn options_end_at_the_main_class() {
    let line = parsed("-cp lib -Xint -Da=b=c -Dempty a.Main -Xcomp @absent");
    assert_eq!(line.program, program(LaunchMode::Class, "a.Main", &["-Xcomp", "@absent"]));
    assert_eq!(line.vm.execution, Execution::Interpreted);
    assert_eq!(line.vm_arguments, ["-Xint", "-Da=b=c", "-Dempty"]);
    let values = [CLASS_PATH, "a", "empty", "sun.java.command"].map(|key| line.property(key).unwrap());
    assert_eq!(values, ["lib", "b=c", "", "a.Main -Xcomp @absent"]);
}

#[test]
fn a_jar_is_the_whole_class_path_and_options_may_follow_the_switch() {
    let line = parsed("-cp lib -jar -ea Cargo.toml x");
    assert_eq!(line.program, program(LaunchMode::Jar, "Cargo.toml", &["x"]));
    assert_eq!(line.property(CLASS_PATH), Some("Cargo.toml"));
    assert!(line.assertions.user_default);
}

#[test]
fn module_options_become_properties() {
    for main in ["-m app/a.Main", "--module app/a.Main", "--module=app/a.Main"] {
        let line = parsed(&format!("-p mods --add-opens m/p=x --add-opens=m/q=y {main} -z"));
        assert_eq!(line.program, program(LaunchMode::Module, "app/a.Main", &["-z"]));
        let keys = ["path", "addopens.0", "addopens.1", "main"];
        let values = keys.map(|key| line.property(&format!("jdk.module.{key}")).unwrap());
        assert_eq!(values, ["mods", "m/p=x", "m/q=y", "app"]);
        assert_eq!(line.vm_arguments, ["--module-path=mods", "--add-opens=m/p=x", "--add-opens=m/q=y"]);
    }
}

#[test]
fn a_source_file_goes_to_the_source_launcher() {
    let line = parsed("--add-modules a examples/References.java x");
    assert_eq!(
        line.program,
        program(LaunchMode::Source, SOURCE_LAUNCHER, &["examples/References.java", "x"])
    );
    assert_eq!(line.property("jdk.module.addmods.1"), Some("ALL-DEFAULT"));
    assert_eq!(parsed("--source 25 dev").program.unwrap().mode, LaunchMode::Source);
}

#[test]
fn an_argument_file_may_name_the_program() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "-Xmx1g\r\nMain 'a b' @kept\r\n").unwrap();
    let at_file = format!("@{}", file.path().display());
    let line = parsed(&format!("-cp @@lib {at_file} last"));
    assert_eq!(line.program, program(LaunchMode::Class, "Main", &["a b", "@kept", "last"]));
    assert_eq!((line.heap.max_bytes, line.property(CLASS_PATH)), (Some(1 << 30), Some("@lib")));
    assert_eq!(parsed(&format!("--disable-@files {at_file}")).program.unwrap().main, at_file);
}

#[test]
fn later_sources_of_options_win() {
    let environment = [
        ("CLASSPATH", "classes"),
        ("JAVA_TOOL_OPTIONS", "-Da=1 -Db=1 -Dc=1 -Dd=1"),
        ("JDK_JAVA_OPTIONS", "-Db=2 -Dc=2 -Dd=2"),
        ("_JAVA_OPTIONS", "-Dd=4"),
    ];
    let line = parse_in(&environment, "-Dc=3 -Dd=3 Main").unwrap();
    let values = ["a", "b", "c", "d", CLASS_PATH].map(|key| line.property(key).unwrap());
    assert_eq!(values, ["1", "2", "3", "4", "classes"]);
    assert_eq!(line.notes[0], "Picked up JAVA_TOOL_OPTIONS: -Da=1 -Db=1 -Dc=1 -Dd=1");
}

#[test]
fn a_variable_cannot_choose_what_runs() {
    for text in ["Other", "-jar", "-version"] {
        let error = parse_in(&[("JDK_JAVA_OPTIONS", text)], "Main").unwrap_err();
        assert!(matches!(error, UsageError::NotOnlyOptions(name) if name == "JDK_JAVA_OPTIONS"), "{text}");
    }
}

#[test]
fn molts_variable_outranks_only_another_vms_choice_of_collector() {
    let choice = |variable, flags: &str| {
        let line = parse_in(&[("MOLT_OPTIONS", variable)], &format!("{flags} Main")).unwrap();
        assert!(line.notes.is_empty() && line.vm_arguments.len() == 1, "{line:?}");
        line.collector.iter().rev().find_map(CollectorSetting::choice).map(String::from).unwrap()
    };
    assert_eq!(choice("--gc z", "-XX:+UseG1GC"), "z");
    assert_eq!(choice("-XX:+UseZGC", "-XX:+UseG1GC"), "-XX:+UseZGC");
    assert_eq!(choice("--gc z", "--gc=serial"), "serial");
    assert_eq!(choice("--gc-verify", "-XX:+UseG1GC"), "-XX:+UseG1GC");
}

/// The sizes, in megabytes, are HotSpot's.
#[test]
fn percentages_size_what_other_flags_leave_open() {
    let cases = [
        ("-XX:MaxRAM=4g", [1024, 64]),
        ("-XX:MaxRAMPercentage=75.0 -XX:InitialRAMPercentage=50 -XX:MaxRAM=4g", [3072, 2048]),
        ("-XX:MaxRAM=4g -XX:InitialRAMPercentage=50", [1024, 1024]),
        ("-Xmx100m -XX:MaxRAM=4g -XX:MaxRAMPercentage=75", [100, 64]),
        ("-Xms2g -XX:MaxRAM=4g", [2048, 2048]),
        ("-XX:MaxRAM=128m -XX:MaxRAMPercentage=90 -XX:InitialRAMPercentage=25", [64, 32]),
        ("-XX:MaxRAM=128m -XX:MinRAMPercentage=75 -XX:InitialRAMPercentage=25", [96, 32]),
    ];
    for (flags, megabytes) in cases {
        let heap = parsed(&format!("{flags} Main")).heap;
        assert_eq!([heap.max_bytes, heap.initial_bytes], megabytes.map(|size| Some(size << 20)), "{flags}");
    }
}

#[test]
fn an_options_file_stands_where_it_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let flag = format!("-XX:VMOptionsFile={}", file.path().display());
    std::fs::write(&file, "-Da='1 2'\r\n-Db=file\n").unwrap();
    let line = parsed(&format!("-Da=early {flag} -Db=late Main"));
    assert_eq!(["a", "b"].map(|key| line.property(key).unwrap()), ["1 2", "late"]);
    for (text, expected) in [(&*flag, "cannot name another"), ("Other", "only options"), ("'", "not closed")]
    {
        std::fs::write(&file, text).unwrap();
        let message = parse_in(&[], &format!("{flag} Main")).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn sizes_take_any_unit_in_either_case() {
    let line = parsed("-Xmx1T -Xms2g -Xmn3M -Xss512k -XX:MaxMetaspaceSize=1000 Main");
    assert_eq!(
        [line.heap.max_bytes, line.heap.initial_bytes, line.heap.young_bytes],
        [1 << 40, 2 << 30, 3 << 20].map(Some)
    );
    assert_eq!((line.vm.stack_size, line.vm.max_metaspace), (512 << 10, Some(1000)));
}

#[test]
fn logging_and_unloading_options() {
    let line = parsed("-Xlog:disable -Xlog:all=warning:stderr -Xlog:gc*=debug,class+load Main");
    assert!(line.notes.is_empty());
    let line = parsed("-Xlog:gc,jit:file=gc.log:uptime --class-unloading on-change:6 Main");
    assert_eq!(line.notes, ["molt: warning: ignoring jit in -Xlog:gc,jit:file=gc.log:uptime"]);
    assert_eq!(line.vm.unload_policy, UnloadPolicy::OnChange { threshold: 6 });
}

#[test]
fn assertion_scopes() {
    let assertions = parsed("-esa -ea:a.b... -da:a.b.C -ea:... Main").assertions;
    assert_eq!(assertions.packages, [("a.b".into(), true), (String::new(), true)]);
    assert_eq!(assertions.classes, [("a.b.C".into(), false)]);
    assert!(assertions.system_default && !assertions.user_default);
}

#[test]
fn mistakes_are_named() {
    let mistakes = [
        ("", "nothing to run"),
        ("-Xnothing Main", "unknown option -Xnothing"),
        ("-Xmé Main", "unknown option -Xmé"),
        ("-cp", "-cp needs a value"),
        ("--gc -Xint Main", "--gc needs a value"),
        ("-Xmx1.5g Main", "bad value in -Xmx1.5g"),
        ("-Xmx99999999999t Main", "a size such as"),
        ("-Xmx64 Main", "at least 2m"),
        ("-Xss1k Main", "from 128k"),
        ("-Xms2g -Xmx1g Main", "lower -Xms"),
        ("-XX:MaxRAMPercentage=101 Main", "from 0 to 100"),
        ("-XX:InitialRAMPercentage=NaN Main", "from 0 to 100"),
        ("-XX:ActiveProcessorCount=99999 Main", "at most 1024"),
        ("-XX:SoftRefLRUPolicyMSPerMB=-1 Main", "a whole number"),
        ("--finalization=off Main", "enabled or disabled"),
        ("-XX:VMOptionsFile=absent Main", "file absent"),
        ("--gc-stress 0 Main", "above zero"),
        ("--gc-opt fast Main", "KEY=VALUE"),
        ("-Xbootclasspath/p:a.jar Main", "replacing boot classes"),
        ("-agentlib:jdwp=server=y Main", "JVMTI"),
        ("-XX:StartFlightRecording=duration=1s Main", "JFR"),
        ("@absent", "argument file absent"),
        ("-jar absent.jar", "no file absent.jar"),
        ("Absent.java", "no file Absent.java"),
        ("Main.class", "without .class"),
    ];
    for (line, expected) in mistakes {
        let message = parse_in(&[], line).unwrap_err().to_string();
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn no_mixture_of_option_fragments_panics() {
    let fragments = [
        "-", "-X", "mx", "ss", "X:", "+", "log:", "gc", "=", ":", ",", " ", "é", "9", "k", "-D", "-ea", "--",
        "...",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let accepted = (0..20_000).filter(|_| {
        let line: String = (0..random.usize(1..7)).map(|_| random.choice(fragments).unwrap()).collect();
        parse_in(&[], &format!("{line} Main")).is_ok()
    });
    assert!((1..20_000).contains(&accepted.count()));
}
