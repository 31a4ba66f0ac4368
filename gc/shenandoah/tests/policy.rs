//! What Shenandoah does as allocation outruns it: pacing, a degenerated pause, a full collection.

use std::time::Duration;

use molt_gc_api::Cause;
use molt_gc_shenandoah::FACTORY;
use molt_gc_testkit::moving::ROOTS_MOVED;
use molt_gc_testkit::{Class, CycleRecord, MockVm, Setup, total};

const MB: usize = 1 << 20;

fn start(max_bytes: usize, options: &[(&str, &str)]) -> MockVm {
    let mut setup = Setup { options, threads: 2, ..Setup::new(&FACTORY, max_bytes) };
    setup.config.initial_bytes = Some(2 * MB);
    MockVm::new(&setup).unwrap()
}

fn pauses(cycle: &CycleRecord) -> Vec<&str> {
    cycle.pauses.iter().map(String::as_str).filter(|&name| name != "Verify").collect()
}

#[test]
fn a_cycle_evacuates_only_if_garbage_is_scattered() {
    let vm = start(16 * MB, &[]);
    let thread = vm.attach(0);
    thread.allocate_tracked(0);
    thread.collect(Cause::Explicit);
    assert!(thread.allocate(1, Class::Bytes, MB as u32));
    thread.clear(1);
    thread.collect(Cause::Explicit);
    let all = ["Init Mark", "Final Mark", "Init Evacuation", "Init Update Refs", "Final Update Refs"];
    assert_eq!(vm.cycles().iter().map(pauses).collect::<Vec<_>>(), [&all[..], &all[..2]]);
}

#[test]
fn a_thread_that_runs_ahead_of_marking_is_paced() {
    let vm = start(16 * MB, &[("pacing-delay", "1")]);
    let thread = vm.attach(0);
    thread.run_to("marking started");
    assert!(thread.allocate(0, Class::Bytes, 8 * MB as u32));
    thread.finish_cycles();
    assert!(total(&vm.cycles(), "pacing_ns") >= 1_000_000);
}

#[test]
fn a_failed_allocation_finishes_the_cycle_in_a_pause_from_where_it_was() {
    for (breakpoint, point) in
        [("roots marked", "Mark"), (ROOTS_MOVED, "Evacuation"), ("update started", "Update References")]
    {
        // The thread that allocates may be slow to reach the heap's end, so this waits longer each time.
        let mut attempts = (0..14).map(|attempt| {
            let vm = start(16 * MB, &[("pacing-delay", "0")]);
            let thread = vm.attach(0);
            thread.allocate_tracked(0);
            thread.run_to(breakpoint);
            assert!(thread.allocate(1, Class::Bytes, 8 * MB as u32));
            thread.clear(1);
            std::thread::scope(|scope| {
                let starving = scope.spawn(|| vm.attach(1).allocate(0, Class::Bytes, 8 * MB as u32));
                thread.blocked(|| std::thread::sleep(Duration::from_millis(1 << attempt)));
                thread.finish_cycles();
                assert!(thread.blocked(|| starving.join().unwrap()));
            });
            assert!(thread.holds_tracked(0));
            pauses(&vm.cycles()[0]).last() == Some(&format!("Degenerated GC ({point})").as_str())
        });
        assert!(attempts.any(|has_degenerated| has_degenerated), "no degenerated pause from {point}");
    }
}

#[test]
fn a_full_heap_gets_a_full_collection_and_then_fails() {
    let vm = start(16 * MB, &[("pacing-delay", "0")]);
    let thread = vm.attach(0);
    // Each of 128 regions holds 13, those of the reserve too.
    assert!((1640..1664).contains(&thread.hoard(2000)));
    let full: Vec<_> =
        vm.cycles().into_iter().filter(|cycle| pauses(cycle) == ["Full"]).map(|cycle| cycle.cause).collect();
    assert!(full.ends_with(&[Cause::AllocationFailure, Cause::LastResort]), "{full:?}");

    thread.clear(0);
    assert!(thread.allocate(0, Class::Bytes, 14 * MB as u32));
}

#[test]
fn a_full_collection_leaves_a_pinned_region_alone() {
    let vm = start(16 * MB, &[]);
    let thread = vm.attach(0);
    assert!(thread.allocate(0, Class::Bytes, 1000));
    thread.allocate_tracked(0);
    assert!(thread.pinned(0, || vm.attach(1).collect(Cause::LastResort)));
    let pinned_at = thread.local(0);
    thread.collect(Cause::LastResort);
    assert!(thread.local(0) != pinned_at && thread.holds_tracked(0));
}

#[test]
fn idle_regions_go_back_to_the_system() {
    let vm = start(32 * MB, &[("uncommit-delay", "10")]);
    let thread = vm.attach(0);
    for _ in 0..2 {
        assert!(thread.allocate(0, Class::Bytes, 20 * MB as u32));
        assert!(vm.collector().usage().committed >= 20 * MB);
        thread.clear(0);
        thread.collect(Cause::Explicit);
        let mut naps = (0..6000).map(|_| thread.blocked(|| std::thread::sleep(Duration::from_millis(10))));
        assert!(naps.any(|()| vm.collector().usage().committed == 2 * MB));
    }
}

#[test]
fn a_slow_leak_fails_at_the_overhead_limit_and_the_thread_recovers() {
    let leaked = |is_limited| {
        let options = [("overhead-limit", is_limited), ("time-limit", "0"), ("free-limit", "40")];
        let vm = start(4 * MB, &options);
        let thread = vm.attach(0);
        assert!(thread.allocate(0, Class::References, 4096));
        let leaks = |&index: &u32| {
            let fits = (0..30).all(|_| thread.allocate(1, Class::Bytes, 1000));
            thread.set_element(0, index, 1);
            fits
        };
        let count = (0..4096).take_while(leaks).count();
        thread.clear(0);
        assert!(thread.allocate(0, Class::Bytes, 2 * MB as u32));
        count
    };
    let counts = ["true", "false"].map(leaked);
    assert!((2000..3000).contains(&counts[0]) && counts[1] > 3500, "{counts:?}");
}
