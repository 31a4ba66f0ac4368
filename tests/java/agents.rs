//! Java agents and the boot class path. `tests/agents` has the programs, and `Probe.java` there is their agent.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::Trial;

use crate::plan::Plan;
use crate::support::{self, Build, JDK, Result, Source, jdk_tool, project_path, run, trials};

const JACOCO: &str = "/usr/share/java/org.jacoco.agent.jar";
const ALL_POWERS: &str =
    "Can-Redefine-Classes: true\nCan-Retransform-Classes: TRUE\nCan-Set-Native-Method-Prefix: true\n";
const MODES: [&str; 3] = ["-Xint", "-Xbatch -XX:CompileThreshold=100", "--gc-verify --deopt-stress 50"];

static PROGRAMS: LazyLock<Vec<Source>> = LazyLock::new(|| Source::all_in(&project_path("tests/agents")));
static CLASSES: LazyLock<Build> = LazyLock::new(|| Build::of(PROGRAMS.clone()));
/// Classes that are not on the class path.
static PARTS: LazyLock<Build> =
    LazyLock::new(|| Build::of(Source::all_in(&project_path("tests/agents/parts"))));

pub fn trials(plan: &Plan) -> Vec<Trial> {
    let mut trials = trials!["agents/":
        the_manifest_and_the_variable_are_read,
        the_launcher_starts_the_agent_of_its_jar,
        the_boot_path_has_classes_and_resources,
        a_bad_agent_is_named,
        a_late_agent_retires_earlier_code,
        agents_load_by_attach_and_bad_ones_are_refused,
    ];
    let rounds = if plan.is_all { 10_000 } else { 1000 };
    for program in PROGRAMS.iter().filter(|program| program.path.with_extension("out").exists()) {
        let modes = if ["Callers", "OldFrames"].contains(&program.class_name()) { &MODES[..] } else { &[] };
        for mode in [""].iter().chain(modes) {
            for collector in plan.next_collectors() {
                let flags = format!("--gc {collector} {mode}");
                let name = format!("agents/{} [{}]", program.class_name(), flags.trim_end());
                let flags = format!("{flags} -Drounds={rounds}");
                trials.push(Trial::test(name, move || Ok(prints_its_output(program, &flags)?)));
            }
        }
    }
    trials.extend(["g1", "z"].map(|collector| {
        Trial::test(format!("agents/jacoco [--gc {collector}]"), move || {
            Ok(jacoco_agrees_with_hotspot(collector)?)
        })
        .with_ignored_flag(!Path::new(JACOCO).exists())
    }));
    trials
}

/// A directory for jars, in which the VM runs.
struct Workshop(tempfile::TempDir);

impl Workshop {
    fn new() -> Result<Workshop> {
        Ok(Workshop(tempfile::tempdir()?))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn jar(&self, name: &str, manifest: &str, classes: &Build, contents: &str) -> Result {
        fs::write(self.path("manifest"), manifest)?;
        let mut jar = jdk_tool("jar");
        jar.current_dir(&self.0).args(["cfm", name, "manifest", "-C"]).arg(classes.output()?).arg(contents);
        run(&mut jar)?.succeeded().map(drop)
    }

    fn agent(&self, name: &str, manifest: &str) -> Result {
        self.jar(name, manifest, &CLASSES, "Probe.class")
    }

    fn hook(&self, name: &str) -> Result {
        self.jar(name, "", &PARTS, "hooks")
    }

    fn molt(&self, words: &str) -> Command {
        let mut command = support::molt();
        command.current_dir(&self.0).args(words.split_whitespace());
        command
    }
}

fn output(command: &mut Command) -> Result<String> {
    Ok(run(command)?.succeeded()?.stdout)
}

fn prints_its_output(program: &Source, flags: &str) -> Result {
    let shop = Workshop::new()?;
    shop.agent("probe.jar", &format!("Premain-Class: Probe\n{ALL_POWERS}"))?;
    if program.class_name() == "Transformers" {
        shop.hook("hook.jar")?;
    }
    let mut molt = shop.molt(&format!("{flags} -javaagent:probe.jar --enable-native-access=ALL-UNNAMED"));
    molt.env("CLASSPATH", CLASSES.output()?).env("LD_LIBRARY_PATH", CLASSES.output()?);
    let outcome = run(molt.args(&program.flags).arg(program.class_name()))?.succeeded()?;
    assert_eq!(outcome.stdout, fs::read_to_string(program.path.with_extension("out"))?);
    assert_eq!(outcome.stderr, "");
    Ok(())
}

fn the_manifest_and_the_variable_are_read() -> Result {
    let shop = Workshop::new()?;
    fs::create_dir(shop.path("lib"))?;
    shop.hook("lib/the hook.jar")?;
    let boot_path = format!("Boot-Class-Path: {}.jar the%20hook.jar\n", "absent".repeat(10));
    shop.agent("lib/plain.jar", &format!("Premain-Class: Probe\nCan-Redefine-Classes: false\n{boot_path}"))?;
    shop.agent("able.jar", &format!("premain-class: Probe\n{ALL_POWERS}"))?;
    let mut molt = shop.molt("-javaagent:able.jar=a=b,c -javaagent:lib/plain.jar= Probe");
    assert_eq!(
        output(molt.env("JAVA_TOOL_OPTIONS", "-javaagent:lib/plain.jar"))?,
        "premain null\npremain a=b,c\npremain \nfalse false false\ntrue true true\nfalse false false\n"
    );
    assert_eq!(output(&mut shop.molt("-javaagent:lib/plain.jar hooks.Hook"))?, "premain null\nnull jar\n");
    Ok(())
}

fn the_launcher_starts_the_agent_of_its_jar() -> Result {
    let shop = Workshop::new()?;
    shop.agent("app.jar", "Main-Class: Probe\nLauncher-Agent-Class: Probe\nCan-Retransform-Classes: true\n")?;
    assert_eq!(output(&mut shop.molt("-jar app.jar"))?, "agentmain []\nfalse true false\n");
    Ok(())
}

fn the_boot_path_has_classes_and_resources() -> Result {
    let shop = Workshop::new()?;
    shop.hook("hook.jar")?;
    fs::write(shop.path("junk.jar"), "junk")?;
    let outcome =
        run(&mut shop.molt("-Xbootclasspath/a:absent:junk.jar -Xbootclasspath/a:hook.jar hooks.Hook"))?;
    assert!(outcome.stderr.starts_with("molt: warning: leaving junk.jar out"), "{outcome:?}");
    assert_eq!(outcome.succeeded()?.stdout, "null jar\n");
    let from_directory = format!("-Xbootclasspath/a:{}", PARTS.output()?.display());
    assert_eq!(output(shop.molt("").args([&from_directory, "hooks.Hook"]))?, "null file\n");
    Ok(())
}

fn a_bad_agent_is_named() -> Result {
    let shop = Workshop::new()?;
    shop.agent("good.jar", "Premain-Class: Probe\n")?;
    shop.agent("late.jar", "Agent-Class: Probe\n")?;
    shop.agent("lost.jar", "Premain-Class: Absent\n")?;
    let mut bytes = fs::read(shop.path("good.jar"))?;
    fs::write(shop.path("cut.jar"), &bytes[..bytes.len() - 30])?;
    let manifest = bytes.windows(11).position(|it| it == b"MANIFEST.MF").ok_or("no manifest")?;
    bytes[manifest + 11..][..20].fill(0xff);
    fs::write(shop.path("damaged.jar"), bytes)?;
    for (agent, complaint) in [
        ("absent.jar", "cannot load the agent absent.jar: No such file"),
        ("cut.jar", "cannot load the agent cut.jar: it is not a jar"),
        ("damaged.jar", "cannot load the agent damaged.jar: META-INF/MANIFEST.MF is damaged"),
        (".", "cannot load the agent .: "),
        ("late.jar", "cannot load the agent late.jar: its manifest has no Premain-Class"),
        ("lost.jar", "the agent lost.jar failed to start\njava.lang.ClassNotFoundException: Absent"),
        ("good.jar=fail", "Caused by: java.lang.IllegalStateException: asked to fail"),
    ] {
        let outcome = run(&mut shop.molt(&format!("-javaagent:{agent} Probe")))?.exited_with(1)?;
        assert!(outcome.stderr.contains(complaint) && !outcome.stdout.contains("false"), "{outcome:?}");
    }
    Ok(())
}

fn a_late_agent_retires_earlier_code() -> Result {
    let shop = Workshop::new()?;
    shop.agent("late.jar", &format!("Launcher-Agent-Class: Probe\n{ALL_POWERS}"))?;
    for (flag, warns) in [("", true), ("-XX:+EnableDynamicAgentLoading", false)] {
        let mut molt =
            shop.molt(&format!("-Xbatch {flag} --add-exports java.instrument/sun.instrument=ALL-UNNAMED"));
        let outcome = run(molt.env("CLASSPATH", CLASSES.output()?).arg("LateAgent"))?.succeeded()?;
        assert_eq!(outcome.stdout, "agentmain []\na call sees new, and the loop sees new\n");
        assert_eq!(outcome.stderr.contains("running since before the agent"), warns, "{outcome:?}");
    }
    Ok(())
}

fn agents_load_by_attach_and_bad_ones_are_refused() -> Result {
    let shop = Workshop::new()?;
    shop.agent("late.jar", &format!("Agent-Class: Probe\n{ALL_POWERS}"))?;
    shop.agent("early.jar", "Premain-Class: Probe\n")?;
    let attach = |words: &str| {
        let flags = "-Djdk.attach.allowAttachSelf=true -Dsun.tools.attach.attachTimeout=120000";
        output(shop.molt(&format!("{flags} {words}")).env("CLASSPATH", CLASSES.output()?))
    };
    let printed = attach("SelfAttach absent.jar=a early.jar=b late.jar=fail late.jar=c")?;
    for complaint in ["absent.jar: No such file", "has no Agent-Class", "agent failed to initialize"] {
        assert!(printed.contains(complaint), "{printed}");
    }
    assert!(printed.ends_with("agentmain [c]\ntrue true true\n"), "{printed}");
    let printed = attach("-XX:-EnableDynamicAgentLoading SelfAttach late.jar=c")?;
    assert!(printed.contains("is not enabled") && !printed.contains("agentmain"), "{printed}");
    Ok(())
}

fn jacoco_agrees_with_hotspot(collector: &str) -> Result {
    let shop = Workshop::new()?;
    run(jdk_tool("jar").current_dir(&shop.0).args(["xf", JACOCO, "jacocoagent.jar"]))?.succeeded()?;
    let coverage = |vm: &mut Command, file: &str| -> Result<_> {
        vm.current_dir(&shop.0).arg(format!("-javaagent:jacocoagent.jar=destfile={file},sessionid=s"));
        let printed = output(vm.arg("-cp").arg(PARTS.output()?).arg("Covered"))?;
        // The header and the session's record, which has the time of day, come before the classes' probes.
        Ok((printed, fs::read(shop.path(file))?.split_off(5 + 4 + 16)))
    };
    let expected = coverage(&mut support::virtual_machine(&JDK.join("bin/java")), "hotspot.exec")?;
    assert!(expected.1.windows(13).any(|name| name == b"Covered$Shape"), "nothing was recorded");
    assert_eq!(coverage(&mut shop.molt(&format!("--gc {collector}")), "molt.exec")?, expected);
    Ok(())
}
