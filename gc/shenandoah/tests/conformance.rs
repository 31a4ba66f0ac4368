//! Random histories on Shenandoah, in setups that force each of its rare paths.

use molt_gc_api::Encoding;
use molt_gc_shenandoah::FACTORY;
use molt_gc_testkit::{CycleRecord, MockVm, Setup, check_seeds, total};

const MB: usize = 1 << 20;
const ALWAYS_EVACUATE: (&str, &str) = ("immediate-threshold", "100");

fn run(setup: &Setup<'_>) -> Vec<CycleRecord> {
    check_seeds(setup, 6000, MB / 2)
}

#[test]
fn default_options() {
    let cycles = run(&Setup::new(&FACTORY, 4 * MB));
    for counter in ["immediate_garbage_bytes", "evacuated_bytes"] {
        assert!(total(&cycles, counter) > 0, "no cycle had {counter}");
    }
}

#[test]
fn each_encoding() {
    let setup = |max_bytes| Setup { options: &[ALWAYS_EVACUATE], ..Setup::new(&FACTORY, max_bytes) };
    let mut wide = setup(4 * MB);
    wide.config.wide_slots = true;
    for (setup, encoding) in [(wide, Encoding::WIDE), (setup(2000 * MB), Encoding::SHIFTED)] {
        assert_eq!(MockVm::new(&setup).unwrap().collector().encoding(), encoding);
        assert!(total(&run(&setup), "evacuated_bytes") > 0);
    }
}

#[test]
fn every_region_moves_in_cycles_back_to_back() {
    let setup = Setup { options: &[("aggressive", "true")], ..Setup::new(&FACTORY, 4 * MB) };
    assert!(total(&run(&setup), "evacuated_bytes") > 0);
}

#[test]
fn a_tight_heap_with_no_reserve_and_no_pacing() {
    let options =
        &[ALWAYS_EVACUATE, ("evacuation-reserve", "0"), ("pacing-delay", "0"), ("spike-tolerance", "0")];
    assert!(total(&run(&Setup { options, ..Setup::new(&FACTORY, 2 * MB) }), "evacuated_bytes") > 0);
}

#[test]
fn several_threads_and_workers() {
    let options = &[ALWAYS_EVACUATE, ("concurrent-workers", "3")];
    let mut setup = Setup { threads: 3, options, ..Setup::new(&FACTORY, 8 * MB) };
    setup.config.workers = Some(3);
    assert!(total(&run(&setup), "evacuated_bytes") > 0);
}
