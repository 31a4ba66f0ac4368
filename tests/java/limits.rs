//! Molt under `ulimit`: it fits itself in, or else says what it lacks.

use libtest_mimic::Trial;

use crate::launcher::FIXTURES;
use crate::support::{Outcome, Result, built, run_allowing_compiler_faults, trials, virtual_machine_under};

pub fn all(collectors: &[String]) -> Vec<Trial> {
    let each = collectors.iter().cloned().map(|collector| {
        Trial::test(format!("limits/fits_or_explains [{collector}]"), move || {
            Ok(fits_or_explains(&collector)?)
        })
    });
    each.chain(trials!["limits/": too_many_virtual_threads_are_reported, parked_virtual_threads_share_stacks])
        .collect()
}

/// A tight limit may leave no room for the compiler, which then warns.
fn crowd(limit: &str, megabytes: usize, flags: &[&str], threads: usize) -> Result<Outcome> {
    let starter = ["prlimit".to_owned(), format!("--{limit}={}", megabytes << 20)];
    let mut command = virtual_machine_under(&starter, &built("molt"));
    command.args(flags).arg("-cp").arg(FIXTURES.output()?).args(["Crowd", &threads.to_string()]);
    run_allowing_compiler_faults(&mut command)
}

fn fits_or_explains(collector: &str) -> Result {
    for (limit, tight) in [("as", [250, 350, 450]), ("data", [70, 150, 250])] {
        assert_eq!(crowd(limit, 1500, &["--gc", collector], 10)?.succeeded()?.stdout, "all ran\n");
        for megabytes in tight {
            let outcome = crowd(limit, megabytes, &["--gc", collector], 0)?;
            if outcome.stdout != "all ran\n" {
                let errors = outcome.exited_with(1)?.stderr;
                assert!(errors.contains("memory") || errors.contains("address space"), "{errors}");
            }
        }
    }
    Ok(())
}

/// One that holds a monitor keeps its stack.
fn too_many_virtual_threads_are_reported() -> Result {
    let errors = crowd("data", 1500, &["--gc", "serial", "-Dlocked=true"], 100_000)?.exited_with(1)?.stderr;
    assert!(errors.contains("no address space for another virtual thread's stack"), "{errors}");
    Ok(())
}

/// There is room for a few hundred stacks.
fn parked_virtual_threads_share_stacks() -> Result {
    for mode in ["-Xint", "-Xbatch"] {
        let outcome = crowd("data", 1500, &["--gc", "serial", mode], 100_000)?;
        assert_eq!(outcome.succeeded()?.stdout, "all ran\n");
    }
    Ok(())
}
