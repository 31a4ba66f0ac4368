//! Random histories on LXR, in setups that force each of its rare paths.

use molt_gc_api::Cause;
use molt_gc_lxr::FACTORY;
use molt_gc_testkit::{Class, CycleRecord, MockVm, Race, Setup, check_seeds, total};

const MB: usize = 1 << 20;

fn run(workers: u32, max_bytes: usize, options: &[(&str, &str)], threads: usize) -> Vec<CycleRecord> {
    let mut setup = Setup { options, threads, ..Setup::new(&FACTORY, max_bytes) };
    setup.config.workers = Some(workers);
    check_seeds(&setup, 4000, MB / 2)
}

#[test]
fn each_kind_of_garbage_is_found_with_any_number_of_workers() {
    for workers in [1, 2, 8] {
        let cycles = run(workers, 3 * MB, &[("concurrent-workers", "3")], 1);
        for kind in ["young", "counted", "traced"] {
            assert!(
                total(&cycles, &format!("reclaimed_{kind}_bytes")) > 0,
                "none {kind} with {workers} workers"
            );
        }
        assert!(cycles.iter().any(|cycle| cycle.name == "Compact"));
    }
}

#[test]
fn threads_run_while_traces_and_evacuations_follow_one_another() {
    let options = [("trace-every", "4"), ("evacuate", "all"), ("young-max", "64k")];
    assert!(total(&run(4, 8 * MB, &options, 3), "evacuated_objects") > 0);
}

#[test]
fn survivors_can_stay_in_place() {
    let cycles = run(2, 4 * MB, &[("copy-young", "false"), ("evacuate", "none"), ("young-max", "128k")], 2);
    assert!(total(&cycles, "copied_bytes") == 0 && total(&cycles, "kept_bytes") > 0);
}

#[test]
fn counts_can_stick_at_once() {
    assert!(total(&run(2, 3 * MB, &[("stick-at", "2")], 1), "reclaimed_traced_bytes") > 0);
}

#[test]
fn counting_frees_a_long_array_and_all_that_it_holds_without_a_trace() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 8 * MB)).unwrap();
    let thread = vm.attach(0);
    assert!(thread.allocate(0, Class::References, 5000));
    for index in 0..5000 {
        assert!(thread.allocate(1, Class::Bytes, 100 - 16));
        thread.set_element(0, index, 1);
    }
    thread.collect(Cause::Stress);
    [0, 1].into_iter().for_each(|local| thread.clear(local));
    thread.collect(Cause::Stress);
    // The decrements come before this trace's snapshot.
    thread.collect(Cause::Explicit);
    let freed = ["reclaimed_counted_bytes", "reclaimed_traced_bytes"].map(|it| total(&vm.cycles(), it));
    assert_eq!(freed, [5000 * 108 + 16, 0]);
}

#[test]
fn the_barriers_keep_what_a_thread_takes_during_marking() {
    let setup = Setup::new(&FACTORY, 8 * MB);
    for race in Race::ALL {
        assert!(race.is_survived(&setup, "Concurrent Mark Roots", true), "{race:?}");
        assert!(!race.is_survived(&setup, "Concurrent Mark Roots", false), "{race:?} proves nothing");
    }
}
