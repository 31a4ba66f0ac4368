//! Epsilon on the mock VM.

use molt_gc_api::Cause;
use molt_gc_epsilon::FACTORY;
use molt_gc_testkit::{Class, MockVm, Plan, Setup, check};

#[test]
fn conforms_without_a_cycle() {
    let setup = Setup { threads: 3, ..Setup::new(&FACTORY, 256 << 20) };
    let cycles = check(&setup, &Plan { seed: 1, steps: 3000, live_bytes: 200 << 10 }).unwrap();
    assert!(cycles.is_empty());
}

#[test]
fn fills_the_whole_heap_and_then_fails_for_good() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 4 << 20)).unwrap();
    let thread = vm.attach(0);
    let allocated = (0..).take_while(|_| thread.allocate(0, Class::Pair, 0)).count();
    assert_eq!(allocated * 32, 4 << 20);
    thread.collect(Cause::Explicit);
    assert!(!thread.allocate(0, Class::Empty, 0));
}
