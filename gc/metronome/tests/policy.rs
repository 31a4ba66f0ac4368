//! When cycles run, how they end, and what becomes of freed regions.

use molt_gc_api::Cause;
use molt_gc_metronome::FACTORY;
use molt_gc_testkit::{Class, MockThread, MockVm, Setup};

const KB: u32 = 1 << 10;
const MB: usize = 1 << 20;
const TABLE: usize = 0;
const ITEM: usize = 1;

/// Keeps arrays of `bytes` in the table until the heap is full, and returns how many there are.
fn fill(thread: &MockThread<'_>, bytes: u32) -> u32 {
    assert!(thread.allocate(TABLE, Class::References, 100_000));
    let keep = |&index: &u32| {
        thread.allocate(ITEM, Class::Bytes, bytes).then(|| thread.set_element(TABLE, index, ITEM)).is_some()
    };
    (0..).take_while(keep).count() as u32
}

#[test]
fn a_cycle_starts_at_the_trigger_and_runs_in_quanta() {
    let vm = MockVm::new(&Setup { options: &[("trigger", "4m")], ..Setup::new(&FACTORY, 64 * MB) }).unwrap();
    let thread = vm.attach(0);
    let allocate = |count| (0..count).for_each(|_| assert!(thread.allocate(ITEM, Class::Bytes, 4000)));
    allocate(900);
    assert!(vm.cycles().is_empty());
    allocate(200);
    thread.blocked(|| {
        while !vm.cycles().first().is_some_and(|cycle| cycle.counters.contains_key("next_trigger_bytes")) {
            std::thread::yield_now();
        }
    });
    let cycle = &vm.cycles()[0];
    assert_eq!((cycle.cause, cycle.counters["synchronous"]), (Cause::Heuristic, 0));
    assert!(vm.collector().usage().used < 2 * MB);
}

#[test]
fn growth_outside_the_heap_does_not_make_its_thread_wait() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 8 * MB)).unwrap();
    let thread = vm.attach(0);
    thread.run_to("Mark");
    thread.collect(Cause::MetadataGrowth);
    thread.run_to("Thread Roots");
    assert_eq!(vm.cycles()[1].cause, Cause::MetadataGrowth);
}

#[test]
fn exhaustion_is_reported_only_after_synchronous_cycles() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 8 * MB)).unwrap();
    let kept = fill(&vm.attach(0), 1000);
    assert!(kept > 6500, "{kept}");
    let cycles = vm.cycles();
    let last_resort = cycles.iter().find(|cycle| cycle.cause == Cause::LastResort).unwrap();
    assert_eq!((last_resort.counters["synchronous"], last_resort.counters["quanta"]), (1, 0));
}

#[test]
fn free_regions_serve_any_size() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 8 * MB)).unwrap();
    let thread = vm.attach(0);
    for bytes in [100, 3000, 500 * KB, 240] {
        let kept = fill(&thread, bytes) as usize * (bytes as usize + 16);
        assert!(kept > 6 * MB, "{kept} bytes of {bytes}");
        thread.clear(TABLE);
    }
}

#[test]
fn a_large_array_fits_in_a_fragmented_heap() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 8 * MB)).unwrap();
    let thread = vm.attach(0);
    let kept = fill(&thread, 15 * KB);
    thread.clear(ITEM);
    (0..kept).step_by(2).for_each(|index| thread.set_element(TABLE, index, ITEM));
    assert!(thread.allocate(ITEM, Class::Bytes, 3000 * KB));
    assert!(!thread.allocate(ITEM + 1, Class::Bytes, 3000 * KB), "the heap is past its limit");
}

#[test]
fn large_objects_waste_little() {
    for bytes in [4 * KB, 8 * KB, 16 * KB] {
        let vm = MockVm::new(&Setup::new(&FACTORY, 8 * MB)).unwrap();
        let kept = fill(&vm.attach(0), bytes) as usize * bytes as usize;
        assert!(kept > 7 * MB, "{kept} bytes of {bytes}");
    }
}

#[test]
fn a_pinned_object_does_not_hold_up_a_cycle() {
    let vm = MockVm::new(&Setup { threads: 2, ..Setup::new(&FACTORY, 8 * MB) }).unwrap();
    let thread = vm.attach(0);
    thread.allocate_tracked(ITEM);
    assert!(thread.pinned(ITEM, || vm.attach(1).collect(Cause::Explicit)));
    assert!(vm.cycles().len() == 1 && thread.holds_tracked(ITEM));
}

#[test]
fn every_worker_s_figures_reach_the_report() {
    let options = &[("workers", "3"), ("beat", "20us")];
    let vm = MockVm::new(&Setup { options, ..Setup::new(&FACTORY, 64 * MB) }).unwrap();
    let thread = vm.attach(0);
    assert!(thread.allocate(TABLE, Class::References, 200_000));
    for index in 0..200_000 {
        assert!(thread.allocate(ITEM, Class::Pair, 0));
        thread.set_element(TABLE, index, ITEM);
    }
    thread.run_to("Mark");
    thread.finish_cycles();
    let counters = &vm.cycles()[0].counters;
    assert_eq!((counters["marked_objects"], counters["arrays_split"]), (200_001, 1));
    assert!(counters["quanta"] > 4 && counters["lowest_utilisation_permille"] < 1000, "{counters:?}");
    assert!(counters["longest_quantum_ns"] >= counters["longest_time_to_safepoint_ns"]);
}

#[test]
fn a_cycle_that_fell_behind_still_ends_in_quanta() {
    let options = &[("beat", "1us"), ("trigger", "64m")];
    let vm = MockVm::new(&Setup { options, ..Setup::new(&FACTORY, 16 * MB) }).unwrap();
    let thread = vm.attach(0);
    assert!(thread.allocate(TABLE, Class::References, 20_000));
    for index in 0..20_000 {
        assert!(thread.allocate(ITEM, Class::Empty, 0));
        thread.allocate_reference(ITEM + 1, Class::Weak, ITEM);
        thread.set_element(TABLE, index, if index % 10 == 0 { ITEM + 1 } else { ITEM });
    }
    thread.run_to("Mark");
    assert!(thread.allocate(ITEM, Class::Bytes, 10_000 * KB));
    thread.finish_cycles();
    let counters = &vm.cycles()[0].counters;
    assert_eq!((counters["synchronous"], counters["marked_objects"]), (0, 20_002));
}
