//! Random histories on Immix, in setups that force each of its rare paths.

use molt_gc_api::Cause;
use molt_gc_immix::FACTORY;
use molt_gc_testkit::{Class, CycleRecord, MockVm, Setup, check_seeds, total};

const MB: usize = 1 << 20;

fn run(workers: u32, max_bytes: usize, options: &[(&str, &str)], threads: usize) -> Vec<CycleRecord> {
    let mut setup = Setup { options, threads, ..Setup::new(&FACTORY, max_bytes) };
    setup.config.workers = Some(workers);
    check_seeds(&setup, 4000, MB / 2)
}

fn named(cycles: &[CycleRecord], name: &str) -> Vec<CycleRecord> {
    cycles.iter().filter(|cycle| cycle.name == name).cloned().collect()
}

#[test]
fn any_number_of_workers() {
    for workers in [1, 2, 8] {
        let cycles = run(workers, 3 * MB, &[], 1);
        for (name, counter) in [("Young", "copied_bytes"), ("Full", "copied_bytes"), ("Full", "marked_bytes")]
        {
            assert!(
                total(&named(&cycles, name), counter) > 0,
                "no {name} cycle had {counter} with {workers} workers"
            );
        }
        assert!(!named(&cycles, "Compact").is_empty());
    }
}

#[test]
fn a_young_collection_that_runs_out_of_room_marks_the_rest() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 2 * MB)).unwrap();
    let thread = vm.attach(0);
    assert!(thread.allocate(0, Class::References, 1600));
    for index in 0..1600 {
        assert!(thread.allocate(1, Class::Bytes, 1000 - 16));
        thread.set_element(0, index, 1);
    }
    thread.collect(Cause::Stress);
    let [copied, marked] =
        ["copied_bytes", "marked_bytes"].map(|it| total(&named(&vm.cycles(), "Young"), it));
    assert!(copied > 0 && marked > 0 && copied + marked == 1600 * 1004 + 16, "{copied} {marked}");
}

#[test]
fn without_sticky_marks_no_cycle_is_young() {
    let cycles = run(3, 3 * MB, &[("sticky", "false"), ("defrag", "all")], 1);
    assert!(named(&cycles, "Young").is_empty() && total(&cycles, "copied_bytes") > 0);
}

#[test]
fn it_can_do_without_copying() {
    let cycles = run(2, 2 * MB, &[("defrag", "none")], 1);
    assert!(total(&cycles, "copied_bytes") == 0 && total(&named(&cycles, "Young"), "marked_bytes") > 0);
}

#[test]
fn several_threads_pin_while_everything_else_moves() {
    assert!(total(&run(4, 8 * MB, &[("defrag", "all")], 3), "copied_bytes") > 0);
}
