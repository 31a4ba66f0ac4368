//! What Z does when the heap is full, and what it pauses for.

use std::time::Duration;

use molt_gc_api::Cause;
use molt_gc_testkit::moving::OBJECTS_MOVED;
use molt_gc_testkit::{Class, MockVm, Setup, total};
use molt_gc_z::FACTORY;

const MB: usize = 1 << 20;

fn unverified(max_bytes: usize, options: &[(&str, &str)]) -> MockVm {
    let mut setup = Setup { options, ..Setup::new(&FACTORY, max_bytes) };
    (setup.config.verify, setup.config.initial_bytes) = (false, Some(2 * MB));
    MockVm::new(&setup).unwrap()
}

#[test]
fn a_full_heap_stalls_and_then_fails_without_a_long_pause() {
    let vm = unverified(16 * MB, &[]);
    let thread = vm.attach(0);
    assert!((1500..1678).contains(&thread.hoard(2000)));
    let cycles = vm.cycles();
    assert!(total(&cycles, "allocation_stalls") > 0);
    assert!(cycles.iter().any(|cycle| cycle.cause == Cause::LastResort));
    let mut pauses = cycles.iter().flat_map(|cycle| &cycle.pauses);
    let short = ["Mark Start", "Mark End", "Old Mark End", "Relocate Start"];
    assert!(pauses.all(|pause| short.contains(&pause.as_str())));

    thread.clear(0);
    assert!(thread.allocate(0, Class::Bytes, 14 * MB as u32));
}

#[test]
fn a_page_is_reused_while_slots_still_point_into_it() {
    let vm = unverified(4 * MB, &[("generational", "false")]);
    let thread = vm.attach(0);
    thread.allocate_tracked(0);
    let old_address = thread.local(0);
    assert!(thread.allocate(1, Class::References, 1));
    thread.set_element(1, 0, 0);
    thread.run_to(OBJECTS_MOVED);
    assert!(thread.allocate(2, Class::Pair, 0));
    assert_eq!(thread.local(2), old_address);
    thread.get_element(0, 1, 0);
    thread.finish_cycles();
    assert!(thread.holds_tracked(0));
}

#[test]
fn small_and_medium_objects_move_and_large_ones_do_not() {
    let vm = unverified(16 * MB, &[]);
    let thread = vm.attach(0);
    for (local, length) in [100, 20_000, 200_000].into_iter().enumerate() {
        assert!(thread.allocate(local, Class::Bytes, length));
    }
    let before = [0, 1, 2].map(|local| thread.local(local));
    thread.run_to("young objects moved");
    assert_eq!([0, 1, 2].map(|local| thread.local(local) != before[local]), [true, true, false]);
    thread.finish_cycles();
}

#[test]
fn unused_memory_goes_back_to_the_system() {
    let vm = unverified(32 * MB, &[("uncommit-delay", "1")]);
    let thread = vm.attach(0);
    assert!(thread.allocate(0, Class::Bytes, 20 * MB as u32));
    assert!(vm.collector().usage().committed >= 20 * MB);
    thread.clear(0);
    thread.collect(Cause::Explicit);
    let mut naps = (0..6000).map(|_| thread.blocked(|| std::thread::sleep(Duration::from_millis(10))));
    assert!(naps.any(|()| vm.collector().usage().committed == 2 * MB));
}

#[test]
fn medium_objects_fill_a_heap_whose_free_granules_are_few() {
    // Each takes a little over an eighth of a granule, and a third of them die.
    let (vm, length) = (unverified(8 * MB, &[]), 4200);
    let thread = vm.attach(0);
    assert!(thread.allocate(0, Class::References, 2000));
    let keeps = |&index: &u32| {
        let fits = (0..1 + index % 2).all(|_| thread.allocate(1, Class::Bytes, length));
        thread.set_element(0, index, 1);
        fits
    };
    let kept = (0..2000).take_while(keeps).count() * length as usize;
    assert!(kept > 7 * MB + MB / 4, "{kept}");
}
