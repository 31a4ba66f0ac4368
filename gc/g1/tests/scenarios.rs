//! Staged scenarios: races with the marker, and what the policy promises.

use molt_gc_api::Cause;
use molt_gc_g1::FACTORY;
use molt_gc_testkit::{Class, CycleRecord, MockThread, MockVm, Race, Setup, total};

const MB: usize = 1 << 20;
const OBJECT: usize = 0;
const HOLDER: usize = 1;

fn fixed_heap<'a>(bytes: usize, options: &'a [(&'a str, &'a str)]) -> Setup<'a> {
    let mut setup = Setup { options, ..Setup::new(&FACTORY, bytes) };
    setup.config.initial_bytes = Some(bytes);
    setup
}

fn count(cycles: &[CycleRecord], name: &str) -> usize {
    cycles.iter().filter(|cycle| cycle.name == name).count()
}

/// Replaces random elements of an array of `length` small arrays, so that objects die after promotion.
fn churn(thread: &MockThread<'_>, length: u32, replacements: usize, mut between: impl FnMut(usize)) {
    let mut random = fastrand::Rng::with_seed(3);
    assert!(thread.allocate(HOLDER, Class::References, length));
    for turn in 0..replacements {
        assert!(thread.allocate(OBJECT, Class::References, 60));
        thread.set_element(HOLDER, random.u32(..length), OBJECT);
        between(turn);
    }
}

#[test]
fn a_thread_cannot_hide_an_object_from_the_marker() {
    let setup = Setup::new(&FACTORY, 8 * MB);
    for race in Race::ALL {
        assert!(race.is_survived(&setup, "Concurrent Mark From Roots", true), "{race:?}");
        // Handles are read in the pause that starts marking, and need no barrier.
        let is_harmless = matches!(race, Race::StoreHandle | Race::ReleaseHandle);
        assert_eq!(
            race.is_survived(&setup, "Concurrent Mark From Roots", false),
            is_harmless,
            "{race:?} unbarred"
        );
    }
}

#[test]
fn young_and_full_pauses_can_interrupt_every_phase() {
    let rebuild = "Concurrent Rebuild Remembered Sets and Scrub Regions";
    for phase in [
        "Concurrent Scan Root Regions",
        "Concurrent Mark From Roots",
        "Remark",
        "Concurrent Free Classes",
        rebuild,
        "Cleanup",
    ] {
        for cause in [Cause::AllocationFailure, Cause::Explicit] {
            let vm = MockVm::new(&fixed_heap(8 * MB, &[])).unwrap();
            let thread = vm.attach(0);
            churn(&thread, 1000, 3000, |_| {});
            thread.finish_cycles();
            thread.allocate_tracked(OBJECT);
            thread.set_element(HOLDER, 0, OBJECT);
            thread.clear(OBJECT);
            thread.run_to(phase);
            thread.collect(cause);
            thread.finish_cycles();
            thread.get_element(OBJECT, HOLDER, 0);
            assert!(thread.holds_tracked(OBJECT), "{phase}");
            assert_eq!(total(&vm.cycles(), "abandoned"), u64::from(cause == Cause::Explicit), "{phase}");
        }
    }
}

#[test]
fn old_garbage_goes_without_a_full_collection() {
    let mut setup = fixed_heap(8 * MB, &[("max-tenuring", "0")]);
    setup.config.verify = false;
    let vm = MockVm::new(&setup).unwrap();
    let thread = vm.attach(0);
    // Waiting for the marker now and then keeps a busy machine from starving it.
    churn(&thread, 8000, 200_000, |turn| {
        if turn % 500 == 0 {
            thread.finish_cycles()
        }
    });
    let cycles = vm.cycles();
    assert!(total(&cycles, "promoted_bytes") > 3 * 8 * MB as u64);
    assert!(count(&cycles, "Young (Mixed)") > 0);
    assert_eq!(count(&cycles, "Full"), 0);
}

#[test]
fn a_card_is_scanned_for_one_remembered_set_and_skipped_for_the_others() {
    let options = [("max-tenuring", "0"), ("region-size", "32k"), ("heap-waste", "0"), ("mixed-count", "1")];
    for (is_dirty, scanned) in [(false, 1), (true, 0)] {
        let mut setup = fixed_heap(8 * MB, &options);
        setup.config.workers = Some(1);
        let vm = MockVm::new(&setup).unwrap();
        let thread = vm.attach(0);
        // The first card of a humongous array comes to refer into several half-empty old regions.
        assert!(thread.allocate(HOLDER, Class::References, 5000));
        for index in 0..50 {
            assert!(thread.allocate(OBJECT, Class::Bytes, 4000));
            thread.set_element(HOLDER, index, OBJECT);
        }
        thread.collect(Cause::AllocationFailure);
        thread.clear(OBJECT);
        (0..50).step_by(2).for_each(|index| thread.set_element(HOLDER, index, OBJECT));
        thread.run_to("Cleanup");
        thread.finish_cycles();
        is_dirty.then(|| thread.set_element(HOLDER, 0, OBJECT));
        thread.collect(Cause::AllocationFailure);

        let pause = vm.cycles().pop().unwrap();
        let cards = |name| pause.items.iter().find(|it| it.0 == "Scan Remembered Sets" && it.1 == name);
        let sets = pause.counters["old_regions"];
        assert!(sets > 4, "{pause:?}");
        let counts = ["Scanned Cards", "Skipped Cards"].map(|name| cards(name).unwrap().2[0]);
        assert_eq!(counts, [scanned, sets - scanned]);
    }
}

#[test]
fn a_lower_pause_goal_shrinks_the_collection_set() {
    let regions_per_pause = |goal| {
        let options = [("pause-goal", goal), ("min-young", "0"), ("region-size", "128k")];
        let mut setup = fixed_heap(128 * MB, &options);
        setup.config.verify = false;
        let vm = MockVm::new(&setup).unwrap();
        churn(&vm.attach(0), 200_000, 600_000, |_| {});
        let cycles = vm.cycles();
        let regions = |cycle: &CycleRecord| cycle.counters.get("young_regions").copied();
        let later: Vec<_> = cycles.iter().filter_map(regions).skip(1).collect();
        later.iter().sum::<u64>() / later.len() as u64
    };
    assert!(2 * regions_per_pause("1") < regions_per_pause("100000"));
}

#[test]
fn a_pinned_object_stays_while_others_move_and_its_region_is_evacuated_later() {
    let vm = MockVm::new(&Setup { threads: 2, ..fixed_heap(8 * MB, &[]) }).unwrap();
    let thread = vm.attach(0);
    thread.allocate_tracked(OBJECT);
    let address = thread.local(OBJECT);
    assert!(thread.pinned(OBJECT, || vm.attach(1).collect(Cause::AllocationFailure)));
    assert_eq!(total(&vm.cycles(), "retained_regions"), 1);
    thread.collect(Cause::AllocationFailure);
    assert!(thread.local(OBJECT) != address && thread.holds_tracked(OBJECT));
    assert!(thread.pinned(OBJECT, || vm.attach(1).collect(Cause::Explicit)));
    assert!(thread.holds_tracked(OBJECT));
}

#[test]
fn young_pauses_reclaim_humongous_arrays_unless_told_not_to() {
    for (eager, needs_more) in [("true", false), ("false", true)] {
        let vm = MockVm::new(&fixed_heap(8 * MB, &[("eager-reclaim", eager)])).unwrap();
        let thread = vm.attach(0);
        (0..100).for_each(|_| assert!(thread.allocate(OBJECT, Class::References, 100_000)));
        assert_eq!(vm.cycles().iter().any(|cycle| cycle.name != "Young (Normal)"), needs_more);
    }
}

#[test]
fn the_last_resort_moves_humongous_objects_together() {
    let vm = MockVm::new(&fixed_heap(8 * MB, &[])).unwrap();
    let thread = vm.attach(0);
    let elements = |bytes: usize| (bytes / 4) as u32 - 4;
    (2..9).for_each(|local| assert!(thread.allocate(local, Class::References, elements(MB))));
    thread.allocate_tracked(OBJECT);
    thread.set_element(7, 5, OBJECT);
    thread.set_element(5, 9, 7);
    [OBJECT, 2, 4, 6, 7, 8].into_iter().for_each(|local| thread.clear(local));
    assert!(thread.allocate(HOLDER, Class::References, elements(4 * MB)));
    assert!(total(&vm.cycles(), "moved_humongous_objects") > 0);
    thread.get_element(7, 5, 9);
    thread.get_element(OBJECT, 7, 5);
    assert!(thread.holds_tracked(OBJECT));
}

#[test]
fn a_filling_heap_fails_evacuation_then_compacts_and_is_nearly_full_before_it_refuses() {
    let vm = MockVm::new(&fixed_heap(4 * MB, &[])).unwrap();
    let thread = vm.attach(0);
    assert!(thread.hoard(1000) * 10_000 > 4 * MB / 10 * 8);
    let cycles = vm.cycles();
    assert!(total(&cycles, "retained_regions") > 0);
    assert_eq!(cycles.iter().rfind(|cycle| cycle.name == "Full").unwrap().cause, Cause::LastResort);
}

#[test]
fn an_explicit_collection_can_be_concurrent() {
    let vm = MockVm::new(&fixed_heap(8 * MB, &[("explicit-concurrent", "true")])).unwrap();
    vm.attach(0).collect(Cause::Explicit);
    let cycles = vm.cycles();
    assert_eq!(
        cycles.iter().map(|cycle| &cycle.name).collect::<Vec<_>>(),
        ["Young (Concurrent Start)", "Concurrent Mark Cycle"]
    );
    assert_eq!(cycles[1].counters.get("abandoned"), Some(&0));
}

#[test]
fn contradictory_options_are_refused() {
    for (option, complaint) in [
        (("region-size", "48k"), "power of two"),
        (("region-size", "4m"), "four regions"),
        (("min-free", "90"), "max-free"),
    ] {
        let refusal = MockVm::new(&fixed_heap(8 * MB, &[option])).err().expect("a refusal");
        assert!(refusal.0.contains(complaint), "{refusal}");
    }
}
