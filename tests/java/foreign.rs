//! Where the foreign linker, AWT and the Flight Recorder differ from HotSpot's, and a program that draws.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use libtest_mimic::Trial;

use crate::support::{self, Build, DEBIAN_JARS, JDK, Result, Source, project_path, run, trials};

static FIXTURES: LazyLock<Build> =
    LazyLock::new(|| Build::of(Source::all_in(&project_path("tests/foreign"))));

const FOP_JARS: [&str; 7] =
    ["fop", "batik-all", "commons-io", "commons-logging", "fontbox2", "xml-apis-ext", "xmlgraphics-commons"];

pub fn all() -> Vec<Trial> {
    let mut all = trials!["foreign/":
        compiled_code_calls_c_itself,
        a_critical_call_pins_its_arrays,
        a_critical_call_needs_no_pins,
        a_critical_call_may_not_call_back,
        windows_and_recordings_are_refused_by_name
    ];
    let has_fop = Path::new(DEBIAN_JARS).join("fop.jar").exists();
    let fop = trials!["foreign/": fop_renders_what_it_does_on_hotspot];
    all.extend(fop.into_iter().map(|trial| trial.with_ignored_flag(!has_fop)));
    all
}

fn molt(words: &str) -> Result<Command> {
    let mut command = support::molt();
    command
        .current_dir(FIXTURES.output()?)
        .args(["--enable-native-access=ALL-UNNAMED", "-Djava.library.path=."]);
    command.args(words.split_whitespace());
    Ok(command)
}

fn printed(words: &str) -> Result<String> {
    Ok(run(&mut molt(words)?)?.succeeded()?.stdout)
}

fn compiled_code_calls_c_itself() -> Result {
    let outcome =
        run(&mut molt("--gc g1 -Xbatch --print-code Critical.hold Critical goes-on")?)?.succeeded()?;
    let listing = outcome.stdout + &outcome.stderr;
    assert!(listing.contains("Call(C {") && listing.contains("CallLeaf pin"), "{listing}");
    Ok(())
}

fn a_critical_call_pins_its_arrays() -> Result {
    for flags in ["--gc g1 -Xint", "--gc g1 -Xbatch", "--gc z -Xint", "--gc z -Xbatch"] {
        assert_eq!(printed(&format!("{flags} Critical goes-on"))?, "collected true\n1 1\n", "{flags}");
    }
    Ok(())
}

fn a_critical_call_needs_no_pins() -> Result {
    for flag in ["-Xint", "-Xbatch"] {
        assert_eq!(
            printed(&format!("--gc serial {flag} Critical waits"))?,
            "collected false\n1 1\n",
            "{flag}"
        );
    }
    Ok(())
}

fn a_critical_call_may_not_call_back() -> Result {
    let outcome = run(&mut molt("Critical upcall")?)?.exited_with(1)?;
    assert_eq!(outcome.stderr, "molt: a function that was linked as critical called back into Java\n");
    Ok(())
}

fn windows_and_recordings_are_refused_by_name() -> Result {
    const WINDOWS: &str = "Molt does not support windows on a display";
    const RECORDINGS: &str = "Molt does not support Flight Recorder (JFR) recordings";
    // No display has this name.
    let lines = |words| Result::Ok(run(molt(words)?.env("DISPLAY", "none"))?.succeeded()?.stdout);
    let by_default = lines("Refused")?;
    let endings = ["[r=255,g=255,b=255]", WINDOWS, "false", RECORDINGS, RECORDINGS];
    assert_eq!(by_default.lines().count(), endings.len(), "{by_default}");
    assert!(by_default.lines().zip(endings).all(|(line, ending)| line.ends_with(ending)), "{by_default}");
    let insisting = lines("-Djava.awt.headless=false Refused")?;
    assert!(insisting.starts_with(&format!("java.lang.UnsatisfiedLinkError: {WINDOWS}")), "{insisting}");
    Ok(())
}

fn fop_renders_what_it_does_on_hotspot() -> Result {
    let jars = env::join_paths(FOP_JARS.map(|name| Path::new(DEBIAN_JARS).join(format!("{name}.jar"))))?;
    let render = |mut vm: Command| -> Result<Vec<u8>> {
        let home = tempfile::tempdir()?;
        vm.current_dir(&home).args(["-Djava.awt.headless=true", "-Duser.home=.", "-cp"]).arg(&jars);
        vm.arg("org.apache.fop.cli.Main").arg(project_path("tests/foreign/page.fo")).arg("page.pdf");
        run(&mut vm)?.succeeded()?;
        let pdf = fs::read(home.path().join("page.pdf"))?;
        let mentions = |line: &[u8], word: &str| line.windows(word.len()).any(|part| part == word.as_bytes());
        assert!(mentions(&pdf, "/Subtype /Image"));
        let is_timeless = |line: &&[u8]| !["Date", "date", "/ID ["].iter().any(|word| mentions(line, word));
        Ok(pdf.split(|&byte| byte == b'\n').filter(is_timeless).flatten().copied().collect())
    };
    let expected = render(support::virtual_machine(&JDK.join("bin/java")))?;
    for collector in ["g1", "z"] {
        let mut molt = support::molt();
        molt.args(["--gc", collector]);
        assert!(render(molt)? == expected, "the PDF differs on {collector}");
    }
    Ok(())
}
