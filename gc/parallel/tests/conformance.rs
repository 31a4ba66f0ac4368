//! Random histories on Parallel, in setups that force each of its rare paths.

use molt_gc_api::Encoding;
use molt_gc_parallel::FACTORY;
use molt_gc_testkit::{CycleRecord, MockVm, Setup, check_seeds, total};

const MB: usize = 1 << 20;

fn run(setup: &Setup<'_>) -> Vec<CycleRecord> {
    check_seeds(setup, 8000, MB / 2)
}

fn with_workers(workers: u32, max_bytes: usize) -> Setup<'static> {
    let mut setup = Setup::new(&FACTORY, max_bytes);
    setup.config.initial_bytes = Some(2 * MB);
    setup.config.workers = Some(workers);
    setup
}

#[test]
fn any_number_of_workers() {
    for workers in [1, 2, 8] {
        let cycles = run(&with_workers(workers, 3 * MB));
        for counter in ["survived_bytes", "promoted_bytes", "dirty_cards", "dense_prefix_bytes"] {
            assert!(total(&cycles, counter) > 0, "no cycle had {counter} with {workers} workers");
        }
    }
}

#[test]
fn each_encoding() {
    let (mut wide, mut shifted) = (with_workers(3, 3 * MB), with_workers(3, 5000 * MB));
    wide.config.wide_slots = true;
    shifted.config.young_bytes = Some(MB / 4);
    for (setup, encoding) in [(wide, Encoding::WIDE), (shifted, Encoding::SHIFTED)] {
        assert_eq!(MockVm::new(&setup).unwrap().collector().encoding(), encoding);
        assert!(total(&run(&setup), "promoted_bytes") > 0);
    }
}

#[test]
fn the_survivor_space_overflows() {
    let options = &[("adaptive", "false"), ("survivor-ratio", "100")];
    assert!(total(&run(&Setup { options, ..with_workers(4, 3 * MB) }), "survivor_overflow_bytes") > 0);
}

#[test]
fn promotion_fails() {
    let mut setup = Setup { options: &[("max-tenuring", "0")], ..with_workers(4, 2 * MB) };
    setup.config.young_bytes = Some(2 * MB - MB / 16);
    assert!(total(&run(&setup), "promotion_overflow_bytes") > 0);
}

#[test]
fn several_threads() {
    assert!(total(&run(&Setup { threads: 3, ..with_workers(4, 8 * MB) }), "promoted_bytes") > 0);
}
