//! Random histories on G1, in setups that force each of its rare paths.

use molt_gc_api::Encoding;
use molt_gc_g1::FACTORY;
use molt_gc_testkit::{CycleRecord, MockVm, Setup, check_seeds, total};

const MB: usize = 1 << 20;

/// Promotes at once and marks all the time, so that much happens in old regions.
const RESTLESS: [(&str, &str); 5] = [
    ("max-tenuring", "1"),
    ("initiating-occupancy", "0"),
    ("adaptive-occupancy", "false"),
    ("heap-waste", "0"),
    ("pause-goal", "1000000"),
];

fn small_young(max_bytes: usize) -> Setup<'static> {
    let mut setup = Setup::new(&FACTORY, max_bytes);
    setup.config.initial_bytes = Some(2 * MB);
    setup.config.young_bytes = Some(MB / 8);
    setup
}

fn run(setup: Setup<'_>, options: &[(&str, &str)]) -> Vec<CycleRecord> {
    let options = &[&RESTLESS, &[("region-size", "32k")][..], options].concat();
    check_seeds(&Setup { options, ..setup }, 8000, MB / 2)
}

fn assert_all_occur(cycles: &[CycleRecord], counters: &[&str]) {
    for counter in counters {
        assert!(total(cycles, counter) > 0, "no cycle had {counter}");
    }
}

/// Each worker's count of an item, for each phase of that name.
fn items<'a>(cycles: &'a [CycleRecord], phase: &'a str, item: &'a str) -> impl Iterator<Item = &'a [u64]> {
    let all = cycles.iter().flat_map(|cycle| &cycle.items);
    all.filter(move |entry| entry.0 == phase && entry.1 == item).map(|entry| &entry.2[..])
}

fn sum(cycles: &[CycleRecord], phase: &str, item: &str) -> u64 {
    items(cycles, phase, item).flatten().sum()
}

#[test]
fn default_options() {
    let cycles = check_seeds(&Setup::new(&FACTORY, 3 * MB), 8000, MB / 2);
    assert_all_occur(&cycles, &["survived_bytes", "reclaimed_humongous_regions"]);
    assert!(cycles.iter().any(|cycle| cycle.name == "Full"));
}

#[test]
fn marking_and_mixed_pauses_in_each_encoding() {
    let mut wide = small_young(4 * MB);
    wide.config.wide_slots = true;
    let setups = [
        (small_young(4 * MB), Encoding::NARROW),
        (wide, Encoding::WIDE),
        (small_young(5000 * MB), Encoding::SHIFTED),
    ];
    for (setup, encoding) in setups {
        assert_eq!(MockVm::new(&setup).unwrap().collector().encoding(), encoding);
        let cycles = run(setup, &[]);
        assert_all_occur(&cycles, &["candidate_regions", "evacuated_old_bytes"]);
        assert!(sum(&cycles, "Code Root Scan", "Scanned Constants") > 0);
    }
}

#[test]
fn optional_rounds() {
    let cycles = run(small_young(4 * MB), &[("optional", "100"), ("mixed-count", "1000")]);
    assert_all_occur(&cycles, &["optional_rounds"]);
    for item in ["Scanned Refs", "Used Memory"] {
        assert!(sum(&cycles, "Scan Optional References", item) > 0, "{item}");
    }
}

#[test]
fn evacuation_fails() {
    let cycles = run(small_young(4 * MB), &[("evacuation-limit", "12k"), ("optional", "100")]);
    assert_all_occur(&cycles, &["retained_regions", "promoted_bytes", "old_regions"]);
}

#[test]
fn refinement_with_hot_cards_and_coarse_sets() {
    let options = [("pending-cards-time", "0"), ("card-buffer", "2"), ("hot-card", "1"), ("coarsen", "1")];
    let cycles = run(small_young(4 * MB), &options);
    assert_all_occur(&cycles, &["refined_cards", "coarsenings"]);
    assert!(sum(&cycles, "Hot Card Cache", "Dirty Cards") > 0);
}

#[test]
fn eight_workers_claim_each_merged_card_once() {
    let mut setup = Setup { threads: 3, ..small_young(10 * MB) };
    setup.config.workers = Some(8);
    let options =
        [("concurrent-workers", "2"), ("optional", "100"), ("pending-cards-time", "0"), ("card-buffer", "8")];
    let cycles = run(setup, &options);
    let cards = |cycle, item| sum(cycle, "Scan Remembered Sets", item);
    for cycle in cycles.chunks(1) {
        assert_eq!(cards(cycle, "Claimed Cards"), sum(cycle, "Remembered Sets", "Merged Cards"));
    }
    assert!(items(&cycles, "Remembered Sets", "Merged Cards").any(|counts| counts[1..] != [0; 7]));
    for (phase, item) in [
        ("Scan Remembered Sets", "Scanned Cards"),
        ("Log Buffers", "Processed Buffers"),
        ("Redirty Cards", "Redirtied Cards"),
    ] {
        assert!(sum(&cycles, phase, item) > 0, "{item}");
    }
}
