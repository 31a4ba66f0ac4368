//! Random histories on Metronome. A stress request runs one quantum, and with the shortest beat that is
//! one piece of work, so the histories meet every phase of a cycle.

use molt_gc_api::Encoding;
use molt_gc_metronome::FACTORY;
use molt_gc_testkit::{CycleRecord, MockVm, Setup, check_seeds, total};

const MB: usize = 1 << 20;
const TINY_QUANTA: &[(&str, &str)] = &[("beat", "1us"), ("trigger", "1m"), ("headroom", "64k")];

fn run(setup: &Setup<'_>) -> Vec<CycleRecord> {
    check_seeds(setup, 6000, MB / 2)
}

fn tiny_quanta(max_bytes: usize) -> Setup<'static> {
    Setup { options: TINY_QUANTA, ..Setup::new(&FACTORY, max_bytes) }
}

#[test]
fn default_options() {
    assert!(total(&run(&Setup::new(&FACTORY, 4 * MB)), "arrays_split") > 0);
}

#[test]
fn cycles_of_many_quanta() {
    let cycles = run(&tiny_quanta(16 * MB));
    assert!(total(&cycles, "quanta") > 4 * cycles.len() as u64);
}

#[test]
fn every_region_with_a_gap_is_emptied() {
    let options = &[TINY_QUANTA, &[("defrag", "all")]].concat();
    let mut setup = Setup { options, threads: 2, ..Setup::new(&FACTORY, 10 * MB) };
    setup.config.workers = Some(2);
    let cycles = run(&setup);
    assert!(total(&cycles, "moved_objects") > 0 && total(&cycles, "emptied_regions") > 0);
}

#[test]
fn each_encoding() {
    let mut wide = tiny_quanta(8 * MB);
    wide.config.wide_slots = true;
    for (setup, encoding) in [(wide, Encoding::WIDE), (tiny_quanta(5000 * MB), Encoding::SHIFTED)] {
        assert_eq!(MockVm::new(&setup).unwrap().collector().encoding(), encoding);
        assert!(total(&run(&setup), "moved_objects") > 0);
    }
}

#[test]
fn allocation_outruns_the_collector() {
    let options = &[("beat", "1us"), ("utilisation", "99"), ("window", "10000"), ("trigger", "2m")];
    assert!(total(&run(&Setup { options, ..Setup::new(&FACTORY, 3 * MB) }), "synchronous") > 0);
}

#[test]
fn several_threads_and_workers() {
    let mut setup = Setup { threads: 3, ..tiny_quanta(12 * MB) };
    setup.config.workers = Some(3);
    assert!(total(&run(&setup), "quanta") > 0);
}
