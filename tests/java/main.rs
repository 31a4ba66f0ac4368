//! Runs Java on the real `molt` binary. `tests/README.md` says how to add a test.

mod architecture;
mod compiler;
mod generator;
mod inspect;
mod lab;
mod launcher;
mod limits;
mod metronome;
mod plugins;
mod random_programs;
mod suites;
mod support;
mod unloading;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments = libtest_mimic::Arguments::from_args();
    let collectors = collectors_that_collect().unwrap_or_else(|error| panic!("{error}"));
    let trials = [
        metronome::trials(),
        unloading::trials(&collectors),
        architecture::all(),
        compiler::all(),
        launcher::all(),
        limits::all(&collectors),
        plugins::all(&collectors),
        lab::all(&collectors),
        inspect::all(&collectors),
        suites::examples(&collectors),
        suites::programs(&collectors),
        suites::workloads(&collectors),
        random_programs::trials(&collectors),
    ];
    libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit_code()
}

fn collectors_that_collect() -> support::Result<Vec<String>> {
    let list = support::run(support::molt().arg("--list-gcs"))?.succeeded()?.stdout;
    let names = list.lines().filter_map(|line| line.split([' ', ':']).next());
    let names: Vec<_> = names.filter(|name| !["", "epsilon"].contains(name)).map(String::from).collect();
    assert!(!names.is_empty(), "--list-gcs shows no collector that collects");
    Ok(names)
}
