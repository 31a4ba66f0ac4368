//! Runs Java on the real `molt` binary. `tests/README.md` says how to add a test.

mod agents;
mod applications;
mod architecture;
mod cold;
mod compiler;
mod exhaustion;
mod flags;
mod footprint;
mod foreign;
mod home;
mod inspect;
mod lab;
mod launcher;
mod limits;
mod lxr;
mod metronome;
mod plan;
mod plugins;
mod random;
mod released;
mod suites;
mod support;
mod sweep;
mod unloading;
mod watch;

use std::process::ExitCode;

#[expect(clippy::print_stdout, reason = "the summary follows the runner's own")]
fn main() -> ExitCode {
    let arguments = libtest_mimic::Arguments::from_args();
    let plan = plan::Plan::new().unwrap_or_else(|error| panic!("{error}"));
    let totals = random::Totals::default();
    let trials = [
        random::trials(&plan, &totals),
        exhaustion::all(),
        footprint::all(),
        lxr::all(),
        metronome::trials(),
        unloading::trials(&plan.collectors),
        agents::trials(&plan),
        architecture::all(),
        compiler::all(),
        foreign::all(),
        launcher::all(),
        flags::all(&plan.collectors),
        home::all(),
        applications::all(&plan),
        limits::all(&plan.collectors),
        plugins::all(&plan.collectors),
        lab::all(&plan.collectors),
        sweep::all(&plan),
        inspect::all(&plan.collectors),
        watch::all(&plan.collectors),
        released::all(),
        suites::examples(&plan),
        suites::workloads(&plan),
        suites::programs(&plan),
        cold::trials(&plan),
    ];
    let conclusion = libtest_mimic::run(&arguments, trials.into_iter().flatten().collect());
    if let Some(summary) = totals.summary() {
        println!("{summary}\n");
    }
    conclusion.exit_code()
}
