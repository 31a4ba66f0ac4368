//! Races between a thread and a cycle, staged at breakpoints.

use molt_gc_testkit::moving::{self, MARKING_ENDED, OBJECT_COPIED, OBJECTS_MOVED, ROOTS_MOVED};
use molt_gc_testkit::{Setup, total};
use molt_gc_z::FACTORY;

const LATER: [&str; 5] = [MARKING_ENDED, "set selected", "moving started", ROOTS_MOVED, OBJECTS_MOVED];

fn setup() -> Setup<'static> {
    Setup { options: &[("fragmentation-limit", "0")], ..Setup::new(&FACTORY, 4 << 20) }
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
        assert!(total(&moving::race_to_copy(&setup(), breakpoint), "relocated_pages") > 0);
    }
}

#[test]
fn an_exchange_succeeds_on_a_stale_slot() {
    for breakpoint in ["moving started", OBJECTS_MOVED] {
        assert!(total(&moving::exchange_stale_slots(&setup(), breakpoint), "relocated_pages") > 0);
    }
}

#[test]
fn a_barrier_without_room_leaves_objects_for_compaction_in_place() {
    let cycles = moving::run_out_of_room_in_a_barrier(&setup(), 160 << 10);
    assert!(total(&cycles, "pages_compacted_in_place") > 0);
}

#[test]
fn an_object_pinned_in_a_selected_page_stays() {
    let setup = Setup { options: &[("fragmentation-limit", "0"), ("generational", "false")], ..setup() };
    assert!(total(&moving::pin_during_a_cycle(&setup, "set selected"), "pages_compacted_in_place") > 0);
}
