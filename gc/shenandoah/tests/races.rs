//! Races between a thread and a cycle, staged at breakpoints.

use molt_gc_shenandoah::FACTORY;
use molt_gc_testkit::moving::{self, MARKING_ENDED, OBJECT_COPIED, OBJECTS_MOVED, ROOTS_MOVED};
use molt_gc_testkit::{Setup, total};

const LATER: [&str; 7] = [
    MARKING_ENDED,
    "set selected",
    "moving started",
    ROOTS_MOVED,
    OBJECTS_MOVED,
    "update started",
    "references updated",
];

fn setup() -> Setup<'static> {
    let options = &[("garbage-threshold", "0"), ("immediate-threshold", "100"), ("pacing-delay", "0")];
    Setup { options, ..Setup::new(&FACTORY, 4 << 20) }
}

#[test]
fn no_object_hides_from_marking() {
    moving::hide_from_marking(&setup());
}

#[test]
fn a_weak_slot_gives_null_once_marking_has_ended() {
    moving::read_weak_slots_after_marking(&setup());
}

#[test]
fn a_continuation_mounts_and_strong_slots_change_in_every_later_phase() {
    moving::change_strong_slots(&setup(), &LATER);
}

#[test]
fn a_thread_and_a_worker_agree_on_one_copy() {
    for breakpoint in [OBJECT_COPIED, OBJECTS_MOVED] {
        assert!(total(&moving::race_to_copy(&setup(), breakpoint), "evacuated_regions") > 0);
    }
}

#[test]
fn an_exchange_succeeds_on_a_stale_slot() {
    for breakpoint in ["moving started", OBJECTS_MOVED, "update started"] {
        assert!(total(&moving::exchange_stale_slots(&setup(), breakpoint), "evacuated_regions") > 0);
    }
}

#[test]
fn a_barrier_without_room_leaves_objects_and_their_regions_in_place() {
    let cycles = moving::run_out_of_room_in_a_barrier(&setup(), 256 << 10);
    assert!(total(&cycles, "retained_regions") > 0);
}

#[test]
fn an_object_pinned_in_the_collection_set_stays() {
    assert!(total(&moving::pin_during_a_cycle(&setup(), "set selected"), "retained_regions") > 0);
}
