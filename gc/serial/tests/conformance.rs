//! Random histories on Serial, in setups that force each of its rare paths.

use std::sync::Arc;

use molt_gc_api::{
    ClassTable, Collector, CollectorFactory, ConfigError, Delegate, Encoding, HeapConfig, Options,
};
use molt_gc_serial::FACTORY;
use molt_gc_testkit::{Bare, CycleRecord, MockVm, Plan, Setup, check, check_seeds, total};

const MB: usize = 1 << 20;

fn run(setup: &Setup<'_>) -> Vec<CycleRecord> {
    check_seeds(setup, 8000, MB / 2)
}

fn small_young(max_bytes: usize) -> Setup<'static> {
    let mut setup = Setup::new(&FACTORY, max_bytes);
    setup.config.initial_bytes = Some(2 * MB);
    setup.config.young_bytes = Some(MB / 8);
    setup
}

#[test]
fn default_options() {
    let cycles = run(&Setup::new(&FACTORY, 3 * MB));
    for counter in ["survived_bytes", "promoted_bytes", "dirty_cards", "dense_prefix_bytes"] {
        assert!(total(&cycles, counter) > 0, "no cycle had {counter}");
    }
}

#[test]
fn each_encoding() {
    let mut wide = small_young(3 * MB);
    wide.config.wide_slots = true;
    for (setup, encoding) in [(wide, Encoding::WIDE), (small_young(5000 * MB), Encoding::SHIFTED)] {
        assert_eq!(MockVm::new(&setup).unwrap().collector().encoding(), encoding);
        assert!(total(&run(&setup), "promoted_bytes") > 0);
    }
}

#[test]
fn immediate_promotion_and_generous_dead_space() {
    let options = &[("max-tenuring", "0"), ("dead-ratio", "100")];
    assert_eq!(total(&run(&Setup { options, ..small_young(3 * MB) }), "survived_bytes"), 0);
}

#[test]
fn promotion_fails() {
    let mut setup = Setup { options: &[("max-tenuring", "0")], ..Setup::new(&FACTORY, 2 * MB) };
    setup.config.young_bytes = Some(2 * MB - MB / 16);
    assert!(total(&run(&setup), "promotion_overflow_bytes") > 0);
}

#[test]
fn several_threads() {
    assert!(total(&run(&Setup { threads: 3, ..small_young(8 * MB) }), "promoted_bytes") > 0);
}

fn run_without_barrier(verify: bool) -> String {
    fn create(
        config: &HeapConfig,
        options: &Options,
        classes: ClassTable,
        delegate: Arc<dyn Delegate>,
    ) -> Result<Box<dyn Collector>, ConfigError> {
        Ok(Box::new(Bare((FACTORY.create)(config, options, classes, delegate)?)))
    }
    let mut setup = Setup { factory: &CollectorFactory { create, ..FACTORY }, ..small_young(3 * MB) };
    setup.config.verify = verify;
    check(&setup, &Plan { seed: 0, steps: 8000, live_bytes: MB / 2 }).unwrap_err().rule
}

#[test]
fn the_oracle_catches_a_missing_barrier() {
    let rule = run_without_barrier(false);
    assert!(rule.contains("lost its object") || rule.contains("reachable"), "{rule}");
}

#[test]
#[should_panic(expected = "a store skipped its barrier")]
fn verification_catches_a_missing_barrier() {
    run_without_barrier(true);
}
