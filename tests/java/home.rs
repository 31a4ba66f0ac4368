//! `--make-home`, and the launchers that it writes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::launcher::FIXTURES;
use crate::support::{JDK, Outcome, Result, entries, molt, run, trials, virtual_machine};

pub fn all() -> Vec<Trial> {
    trials!["home/":
        a_forked_vm_is_molt_too,
        the_tools_build_a_program,
        only_its_own_folder_is_made_again,
        nothing_is_written_to_the_jdk,
        the_search_for_a_jdk_sees_through_it
    ]
}

/// A home in `directory`, under a name that a shell would mangle.
pub fn made_in(directory: &Path) -> Result<PathBuf> {
    let home = directory.canonicalize()?.join("it's a \"$home\"");
    assert_eq!(make(&home, &JDK)?.succeeded()?.stdout, format!("{}\n", home.display()));
    Ok(home)
}

fn make(home: &Path, jdk: &Path) -> Result<Outcome> {
    run(molt().arg("--make-home").arg(home).arg("--jdk").arg(jdk))
}

fn launcher(home: &Path, name: &str) -> Command {
    let mut command = virtual_machine(&home.join("bin").join(name));
    command.env("MOLT_JDK", "/absent");
    command
}

/// Enough of a JDK to make a home from, which a test may put at risk.
fn mock_jdk(directory: &Path) -> Result<PathBuf> {
    let jdk = directory.canonicalize()?.join("jdk");
    for file in
        ["release", "bin/java", "bin/javac", "conf/net.properties", "lib/modules", "lib/server/libjvm.so"]
    {
        fs::create_dir_all(jdk.join(file).parent().unwrap())?;
        fs::write(jdk.join(file), "JAVA_VERSION=\"25\"")?;
    }
    Ok(jdk)
}

fn a_forked_vm_is_molt_too() -> Result {
    let directory = tempfile::tempdir()?;
    let home = made_in(directory.path())?;
    let fork = |words: &str| {
        let mut java = launcher(&home, "java");
        java.env("CLASSPATH", FIXTURES.output()?).env("MOLT_OPTIONS", "--gc z");
        Result::Ok(run(java.arg("Fork").args(words.split(' ')))?.succeeded()?.stdout)
    };
    assert_eq!(fork("Report ?java.vm.name ?java.home")?, format!("Molt\n{}\n", home.display()));
    assert_eq!(fork("-XX:+UseG1GC Machine UseZGC")?, "true ENVIRON_VAR\n");
    Ok(())
}

fn the_tools_build_a_program() -> Result {
    let directory = tempfile::tempdir()?;
    let home = made_in(directory.path())?;
    let tool = |name, words: &str| {
        let mut command = launcher(&home, name);
        run(command.current_dir(&directory).args(words.split(' ')))?.succeeded()
    };
    fs::create_dir(directory.path().join("lib"))?;
    fs::copy(FIXTURES.output()?.join("Report.class"), directory.path().join("Report.class"))?;
    tool("jar", "cf lib/report.jar Report.class")?;
    fs::remove_file(directory.path().join("Report.class"))?;

    let source = "class Main { public static void main(String[] args) { Report.main(args); } }";
    fs::write(directory.path().join("Main.java"), source)?;
    fs::write(directory.path().join("sources"), "Main.java")?;
    let compiled = tool("javac", "-cp lib/* -J-XshowSettings:properties -d out @sources")?;
    assert!(compiled.stderr.contains("java.vm.name = Molt"), "{compiled:?}");
    assert_eq!(tool("java", "-cp out:lib/* Main built")?.stdout, "built\n");
    run(launcher(&home, "javac").arg("--no-such-option"))?.exited_with(2).map(drop)
}

fn only_its_own_folder_is_made_again() -> Result {
    let directory = tempfile::tempdir()?;
    let (jdk, home) = (mock_jdk(directory.path())?, directory.path().join("home"));
    fs::create_dir(&home)?;
    fs::write(home.join("notes"), "mine")?;
    assert!(make(&home, &jdk)?.exited_with(1)?.stderr.contains("did not make"));
    make(&home.join("notes"), &jdk)?.exited_with(1)?;
    assert_eq!(entries(&home), [home.join("notes")]);

    fs::remove_file(home.join("notes"))?;
    make(&home, &jdk)?.succeeded()?;
    let edited = ["notes", "conf/net.properties"].map(|name| home.join(name));
    edited.iter().try_for_each(|file| fs::write(file, "mine"))?;
    fs::remove_file(home.join("bin/javac"))?;
    let moved = directory.path().join("moved");
    fs::rename(&jdk, &moved)?;
    assert!(run(launcher(&home, "java").arg("-version"))?.exited_with(1)?.stderr.contains("make it again"));

    make(&home, &moved)?.succeeded()?;
    assert!(edited.iter().all(|file| fs::read(file).unwrap() == b"mine"));
    assert_eq!(entries(&home.join("bin")), ["java", "javac"].map(|name| home.join("bin").join(name)));
    assert!(home.join("lib/modules").exists() && !home.join("lib/server").exists());
    Ok(())
}

fn nothing_is_written_to_the_jdk() -> Result {
    let directory = tempfile::tempdir()?;
    let (jdk, home) = (mock_jdk(directory.path())?, directory.path().join("home"));
    let survey =
        || run(Command::new("find").arg(&jdk).args(["-printf", "%p %y %s %T@\n"])).map(|it| it.stdout);
    let before = survey()?;
    symlink(&jdk, directory.path().join("link"))?;
    for inside in ["jdk", "link", "link/new/home", "absent/../jdk/home"] {
        make(&directory.path().join(inside), &jdk)?.exited_with(1)?;
    }
    make(&home, &jdk)?.succeeded()?;
    for name in ["release", "conf/net.properties", "lib/added"] {
        fs::write(home.join(name), "changed")?;
    }
    for name in ["bin", "lib"] {
        fs::remove_dir_all(home.join(name))?;
        symlink(jdk.join(name), home.join(name))?;
    }
    make(&home, &jdk)?.succeeded()?;
    assert_eq!(survey()?, before);
    Ok(())
}

fn the_search_for_a_jdk_sees_through_it() -> Result {
    let directory = tempfile::tempdir()?;
    let (jdk, home) = (mock_jdk(directory.path())?, directory.path().join("home"));
    make(&home, &jdk)?.succeeded()?;
    for (variable, value) in [("MOLT_JDK", &home), ("JAVA_HOME", &home), ("PATH", &home.join("bin"))] {
        let mut command = Command::new(&*crate::support::VM);
        let found = run(command.env_clear().env(variable, value).arg("--print-jdk"))?.succeeded()?;
        assert_eq!(Path::new(found.stdout.trim_end()), jdk, "{variable}");
    }
    Ok(())
}
