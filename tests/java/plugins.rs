//! Collectors that are loaded from shared libraries.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::launcher::molt;
use crate::support::{Result, built, project_path, run, trials};

pub fn all(collectors: &[String]) -> Vec<Trial> {
    let each = collectors.iter().cloned().map(|name| {
        Trial::test(format!("plugins/{name}_collects_as_a_plugin"), move || Ok(collects_as_a_plugin(&name)?))
    });
    let others = trials!["plugins/": one_in_c_runs_java, a_bad_one_gets_one_line, a_panic_names_the_plugin, options_cross, any_fast_path_runs_and_the_books_balance];
    each.chain(others).collect()
}

fn with(plugin: &Path, words: &str) -> Result<Command> {
    let mut command = molt("--gc")?;
    command.arg(plugin).args(words.split(' '));
    Ok(command)
}

fn collects_as_a_plugin(name: &str) -> Result {
    let plugin = built(&format!("examples/lib{name}.so"));
    let log = run(&mut with(&plugin, "-Xmx32m --gc-verify -Xlog:gc Litter")?)?.succeeded()?.stdout;
    assert!(log.to_lowercase().contains(&format!("using {name}")) && log.contains("GC(0) Pause"), "{log}");
    Ok(())
}

fn compile_c(source: &Path, library: &Path, flags: &[&str]) -> Result {
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Werror", "-shared", "-fPIC", "-I"]).arg(project_path("gc/api/include")).args(flags);
    run(cc.arg(source).arg("-o").arg(library))?.succeeded().map(drop)
}

fn one_in_c_runs_java() -> Result {
    let folder = tempfile::tempdir()?;
    let plugin = folder.path().join("libbump.so");
    compile_c(&project_path("examples/c/bump.c"), &plugin, &[])?;
    let printed = run(&mut with(&plugin, "--gc-verify -Xcomp InstanceMain")?)?.succeeded()?.stdout;
    assert_eq!(printed, "no class, no arguments\n");
    Ok(())
}

fn a_bad_one_gets_one_line() -> Result {
    let folder = tempfile::tempdir()?;
    let [no_entry, bad_width] = ["no-entry.so", "bad-width.so"].map(|name| folder.path().join(name));
    let source = project_path("examples/c/bump.c");
    compile_c(&source, &no_entry, &["-Dmolt_plugin=other"])?;
    let damaged = folder.path().join("damaged.c");
    std::fs::write(&damaged, std::fs::read_to_string(&source)?.replace("MoltWidth_U64", "3"))?;
    compile_c(&damaged, &bad_width, &[])?;
    let broken = built("examples/libbroken.so");
    let cases = [
        (Path::new("absent.so"), "", "No such file"),
        (&source, "", "invalid ELF header"),
        (&no_entry, "", "does not define molt_plugin"),
        (&bad_width, "", "load fast path is malformed"),
        (&broken, "later-version", "ABI version"),
        (&broken, "malformed-fast-path", "runs off the end"),
    ];
    for (plugin, fault, reason) in cases {
        let errors = run(with(plugin, "InstanceMain")?.env("MOLT_FAULT", fault))?.exited_with(1)?.stderr;
        assert!(errors.lines().count() == 1 && errors.contains(reason), "{errors}");
        assert!(errors.contains(plugin.to_str().unwrap()), "{errors}");
    }
    Ok(())
}

fn a_panic_names_the_plugin() -> Result {
    let mut command = with(&built("examples/libbroken.so"), "--gc-stress 100 InstanceMain")?;
    let outcome = run(command.env("MOLT_FAULT", "panic"))?;
    assert_eq!(outcome.status.signal(), Some(libc::SIGABRT));
    assert!(
        outcome.stderr.contains("libbroken.so failed") && outcome.stderr.contains("no plan for Stress"),
        "{outcome:?}"
    );
    Ok(())
}

fn options_cross() -> Result {
    let plugin = built("libgenerational.so");
    assert!(run(&mut with(&plugin, "--list-gcs")?)?.succeeded()?.stdout.contains("nursery=32m"));
    let pauses = |size: &str| -> Result<usize> {
        let mut command = with(&plugin, &format!("--gc-opt nursery={size} -Xmx1g -Xlog:gc Litter"))?;
        Ok(run(&mut command)?.succeeded()?.stdout.matches("Pause").count())
    };
    assert!(pauses("1m")? > 4 * pauses("16m")?);
    Ok(())
}

/// The ledger fails by itself on a broken promise about roots, or on an access that misses its fast path.
fn any_fast_path_runs_and_the_books_balance() -> Result {
    let ledger = built("examples/libledger.so");
    // In hundreds of thousands, which is how often `Books` does each thing: the stores in its first piece of
    // work, and the stores and the initial ones in its second.
    for (flags, expected) in [
        ("-Xint", [3, 2, 0]),
        ("-Xbatch", [3, 1, 1]),
        ("-Xbatch --gc-opt logs=slots", [2, 1, 1]),
        ("-Xbatch --gc-opt logs=objects", [1, 1, 1]),
    ] {
        let words = format!("{flags} --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED Books");
        let printed = run(&mut with(&ledger, &words)?)?.succeeded()?.stdout;
        let numbers = |line: &str| line.split(' ').filter_map(|word| word.parse().ok()).collect();
        let books: Vec<Vec<f64>> = printed.lines().map(numbers).collect();
        let counts = [books[1][0], books[3][0], books[3][1]].map(|count| (count / 1e5).round() as u32);
        assert!(counts == expected && books[4][2] >= 9000.0, "{flags}:\n{printed}");
    }
    let refused = run(&mut with(&ledger, "--gc-opt logs=all Books")?)?.exited_with(1)?;
    assert!(refused.stderr.contains("takes one of every-store, slots, objects, not 'all'"), "{refused:?}");
    Ok(())
}
