//! Random histories on Z, in setups that force each of its rare paths.

use molt_gc_testkit::{CycleRecord, Setup, check_seeds, total};
use molt_gc_z::FACTORY;

const MB: usize = 1 << 20;

fn run(setup: &Setup<'_>) -> Vec<CycleRecord> {
    check_seeds(setup, 6000, MB / 2)
}

#[test]
fn default_options() {
    let cycles = run(&Setup::new(&FACTORY, 4 * MB));
    for counter in ["empty_pages", "relocated_bytes", "promoted_bytes", "remembered_slots"] {
        assert!(total(&cycles, counter) > 0, "no cycle had {counter}");
    }
}

#[test]
fn every_page_moves_in_cycles_back_to_back() {
    let setup = Setup { options: &[("aggressive", "true")], ..Setup::new(&FACTORY, 4 * MB) };
    assert!(total(&run(&setup), "relocated_bytes") > 0);
}

#[test]
fn several_threads_and_workers() {
    let mut setup =
        Setup { threads: 3, options: &[("concurrent-workers", "3")], ..Setup::new(&FACTORY, 8 * MB) };
    setup.config.workers = Some(3);
    assert!(total(&run(&setup), "relocated_bytes") > 0);
}

#[test]
fn one_generation() {
    for aggressive in ["false", "true"] {
        let options = [("generational", "false"), ("aggressive", aggressive)];
        let cycles = run(&Setup { options: &options, ..Setup::new(&FACTORY, 4 * MB) });
        assert!(
            total(&cycles, "relocated_bytes") > 0 && cycles.iter().all(|cycle| cycle.name == "Concurrent")
        );
    }
}

#[test]
fn wide_slots_and_no_ageing() {
    let mut setup = Setup { options: &[("tenuring-threshold", "0")], ..Setup::new(&FACTORY, 4 * MB) };
    setup.config.wide_slots = true;
    assert!(total(&run(&setup), "remembered_slots") > 0);
}

/// The check's own walk heals stacks and handles, and so hides what a barrier has missed there.
#[test]
fn unverified() {
    for aggressive in ["false", "true"] {
        let options = [("aggressive", aggressive)];
        let mut setup = Setup { threads: 2, options: &options, ..Setup::new(&FACTORY, 4 * MB) };
        setup.config.verify = false;
        assert!(total(&run(&setup), "promoted_bytes") > 0);
    }
}
