//! Sizing by goals, and the overhead limit.

use molt_gc_api::Cause;
use molt_gc_parallel::FACTORY;
use molt_gc_testkit::{Class, MockThread, MockVm, Setup, total};

const MB: usize = 1 << 20;

fn vm(options: &[(&str, &str)], max_bytes: usize) -> MockVm {
    let mut setup = Setup { options, ..Setup::new(&FACTORY, max_bytes) };
    setup.config.initial_bytes = Some(3 * MB);
    setup.config.workers = Some(4);
    MockVm::new(&setup).unwrap()
}

fn litter(thread: &MockThread<'_>, count: usize) -> bool {
    (0..count).all(|_| thread.allocate(2, Class::Bytes, 10_000 - 16))
}

#[test]
fn the_heap_grows_only_while_the_throughput_goal_is_missed() {
    let committed = |options: &[_]| {
        let vm = vm(options, 96 * MB);
        assert!(litter(&vm.attach(0), 20_000));
        vm.collector().usage().committed
    };
    let (impossible, trivial) = (("time-ratio", "4000000000"), ("time-ratio", "0"));
    assert!(committed(&[impossible]) > 32 * MB);
    assert!(committed(&[trivial]) < 4 * MB);
    assert_eq!(committed(&[impossible, ("adaptive", "false")]), 3 * MB);
}

#[test]
fn shrinking_a_full_survivor_space_does_not_take_the_heap_past_its_maximum() {
    let mut setup = Setup::new(&FACTORY, 48 * MB);
    setup.config.initial_bytes = Some(48 * MB);
    let vm = MockVm::new(&setup).unwrap();
    let thread = vm.attach(0);
    assert!(thread.allocate(0, Class::References, 3000));
    for index in 0..3000 {
        assert!(thread.allocate(1, Class::Bytes, 10_000 - 16));
        thread.set_element(0, index, 1);
        assert_eq!(vm.collector().usage().committed, 48 * MB);
    }
    assert!(vm.cycles().len() >= 2);
}

#[test]
fn live_data_can_fill_the_heap() {
    let vm = vm(&[("overhead-limit", "false")], 16 * MB);
    let thread = vm.attach(0);
    assert!(thread.hoard(2000) * 10_000 > 16 * MB - 20_000);
    assert_eq!(vm.cycles().last().unwrap().cause, Cause::LastResort);
    thread.clear(0);
    assert_eq!(thread.hoard(1000), 1000);
}

#[test]
fn the_overhead_limit_fails_an_allocation_once_and_after_the_last_resort() {
    for is_enabled in ["true", "false"] {
        let limits = [("overhead-limit", is_enabled), ("time-limit", "0"), ("free-limit", "20")];
        let vm = vm(&[&limits[..], &[("max-tenuring", "0")]].concat(), 16 * MB);
        let thread = vm.attach(0);
        assert_eq!(thread.hoard(1500), 1500);
        // Each new array outlives a young collection, so the old generation keeps filling.
        let churn = |index: u32| {
            thread.allocate(1, Class::Bytes, 10_000 - 16) && {
                thread.set_element(0, index % 1500, 1);
                true
            }
        };
        let survived = (0..3000).all(churn);
        assert_eq!(survived, is_enabled == "false");
        if !survived {
            assert_eq!(vm.cycles().last().unwrap().cause, Cause::LastResort);
            assert_eq!(total(&vm.cycles(), "overhead_limit_exceeded"), 2);
            assert!(litter(&thread, 100), "the handler can allocate");
        }
    }
}
