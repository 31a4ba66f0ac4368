//! What a program's output cannot show of the compiler: its faults, and how much work it does.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::Trial;

use crate::support::{self, Build, Result, Source, jdk_tool, project_path, run, trials};

static FIXTURES: LazyLock<Build> =
    LazyLock::new(|| Build::of(Source::all_in(&project_path("tests/compiler"))));

const SITES: usize = 120;
/// The budget allows ten losses, and a few more while sites are still being linked. Some code is a draft first.
const MOST_COMPILATIONS: usize = 20;

/// For each way to lose code: a statement of `f` and a declaration, for site `#`. The site changes its habits
/// when `phase` reaches its number, so no profile can foresee it.
const STORMS: [(&str, &str, &str); 7] = [
    ("faults", "try { x += 100 / (phase - #); } catch (ArithmeticException e) { x++; }", ""),
    ("branches", "if (phase == #) x = x * 3 + 1;", ""),
    ("handlers", "try { x += fail(phase, #); } catch (IllegalStateException e) { x++; }", ""),
    ("receivers", "x += SHAPES[(phase ^ #) - 1 >>> 31].size();", ""),
    ("links", "if (phase >= #) x += L#.size;", "static class L# { static int size = #; }"),
    (
        "overrides",
        "x += B#.one.size(); load(\"Storm$D#\", phase, #);",
        "static class B# { static B# one = new B#(); int size() { return #; } }
         static class D# extends B# { int size() { return 0; } }",
    ),
    (
        "intrinsics",
        "try { x += Objects.checkIndex((phase ^ #) - 1, 1000); } catch (RuntimeException e) { x++; }",
        "",
    ),
];

pub fn all() -> Vec<Trial> {
    let storm = |(name, statement, declaration)| {
        Trial::test(format!("compiler/settles despite {name}"), move || Ok(settles(statement, declaration)?))
    };
    let mut all = trials!["compiler/":
        a_fault_costs_one_method_and_one_warning,
        code_grows_in_step_with_a_long_computation,
        a_cut_mapping_throws_at_the_access
    ];
    all.extend(STORMS.map(storm));
    all
}

fn molt(words: &str) -> Result<Command> {
    let mut command = support::molt();
    command.current_dir(FIXTURES.output()?).args(words.split_whitespace());
    Ok(command)
}

fn a_fault_costs_one_method_and_one_warning() -> Result {
    for mode in ["-Xbatch", "-Xcomp"] {
        let mut command = molt(&format!("{mode} --print-compilation --fail-compilation broken TwoMethods"))?;
        let outcome = support::run_allowing_compiler_faults(&mut command)?.succeeded()?;
        let warnings: Vec<_> = outcome.stderr.lines().collect();
        assert!(
            matches!(warnings[..], [only] if only.contains("failed on TwoMethods::broken")),
            "{warnings:?}"
        );
        assert!(outcome.stdout.lines().any(|line| line == "5387422500"), "{}", outcome.stdout);
        assert_eq!(code_sizes(&outcome.stdout, "TwoMethods::broken").len(), 0);
        assert_eq!(code_sizes(&outcome.stdout, "TwoMethods::sound").len(), 1);
    }
    Ok(())
}

fn a_cut_mapping_throws_at_the_access() -> Result {
    for mode in ["-Xint", "-Xbatch", "-Xbatch --deopt-stress 50"] {
        let outcome = run(&mut molt(&format!("{mode} CutMapping"))?)?.succeeded()?;
        assert_eq!(outcome.stdout, "140 errors, 140000 completed, 10000 added\n", "{mode}");
    }
    Ok(())
}

/// The size in bytes of each compilation of a method that `--print-compilation` lists.
fn code_sizes(log: &str, method: &str) -> Vec<usize> {
    let lines = log.lines().filter(|line| line.contains(&format!(" {method} ")));
    lines.filter_map(|line| line.split_once(" to ")?.1.split(' ').next()?.parse().ok()).collect()
}

/// The log of a program with these members, which must print what it does when interpreted.
fn compile_storm(members: &str) -> Result<String> {
    let directory = tempfile::tempdir()?;
    fs::write(
        directory.path().join("Storm.java"),
        format!("import java.util.*; class Storm {{ {members} }}"),
    )?;
    run(jdk_tool("javac").current_dir(&directory).arg("Storm.java"))?.succeeded()?;
    let run_with =
        |flags: &[&str]| run(support::molt().current_dir(&directory).args(flags).arg("Storm"))?.succeeded();
    let expected = run_with(&["-Xint"])?.stdout;
    let log = run_with(&["-Xbatch", "-XX:CompileThreshold=100", "--print-compilation"])?.stdout;
    assert!(log.lines().any(|line| line == expected.trim_end()), "{expected} is not in {log}");
    Ok(log)
}

fn at_each_site(text: &str, sites: usize) -> String {
    (1..=sites).map(|site| text.replace('#', &site.to_string()) + "\n").collect()
}

fn settles(statement: &str, declaration: &str) -> Result {
    let (statements, declarations) = (at_each_site(statement, SITES), at_each_site(declaration, SITES));
    let log = compile_storm(&format!(
        "{declarations}
        interface Shape {{ int size(); }}
        static final Shape[] SHAPES = {{() -> 1, () -> 2}};
        static final IllegalStateException FAILURE = new IllegalStateException();
        static int fail(int phase, int site) {{ if (phase == site) throw FAILURE; return site; }}
        static void load(String name, int phase, int site) throws Exception {{ if (phase == site) Class.forName(name); }}
        static int f(int x, int phase) throws Exception {{ {statements} return x; }}
        public static void main(String[] args) throws Exception {{
            int x = 0;
            for (int phase = 0; phase <= {SITES}; phase++) for (int i = 0; i < 300; i++) x = f(x, phase);
            System.out.println(x);
        }}"
    ))?;
    let count = code_sizes(&log, "Storm::f").len();
    assert!((2..=MOST_COMPILATIONS).contains(&count), "{count} compilations:\n{log}");
    Ok(())
}

/// Only the exits and the result need `x`, so a back end that computes values at their uses repeats it in each.
fn code_grows_in_step_with_a_long_computation() -> Result {
    let [short, long] = [50, 400].map(|steps| at_each_site("o = o.next; x = x * 3 + o.n; o.n = #;", steps));
    let log = compile_storm(&format!(
        "Storm next = this; int n;
        static int brief(Storm o, int x) {{ {short} return x; }}
        static int lengthy(Storm o, int x) {{ {long} return x; }}
        public static void main(String[] args) {{
            int x = 0;
            for (int i = 0; i < 300; i++) x = lengthy(new Storm(), brief(new Storm(), x));
            System.out.println(x);
        }}"
    ))?;
    let [short, long] = ["Storm::brief", "Storm::lengthy"].map(|method| code_sizes(&log, method)[0]);
    assert!(long < 12 * short, "eight times the bytecode made {long} bytes, up from {short}");
    Ok(())
}
