//! Ages, sizing, exhaustion and pinning.

use std::sync::mpsc;

use molt_gc_api::{Cause, HeapConfig};
use molt_gc_serial::FACTORY;
use molt_gc_testkit::{Class, MockVm, Setup};

const MB: usize = 1 << 20;

#[test]
fn an_object_is_promoted_at_the_threshold() {
    let vm =
        MockVm::new(&Setup { options: &[("max-tenuring", "3")], ..Setup::new(&FACTORY, 8 * MB) }).unwrap();
    let thread = vm.attach(0);
    thread.allocate(0, Class::Pair, 0);
    (0..5).for_each(|_| thread.collect(Cause::Stress));
    let promoted: Vec<_> = vm.cycles().iter().map(|cycle| cycle.counters["promoted_bytes"]).collect();
    assert_eq!(promoted, [0, 0, 0, 32, 0]);
}

#[test]
fn a_crowded_survivor_space_lowers_the_threshold() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 30 * MB)).unwrap();
    let thread = vm.attach(0);
    thread.hoard(80);
    (0..3).for_each(|_| thread.collect(Cause::Stress));
    let thresholds: Vec<_> = vm.cycles().iter().map(|cycle| cycle.counters["tenuring_threshold"]).collect();
    assert_eq!(thresholds, [15, 1, 15]);
}

#[test]
fn the_heap_grows_and_shrinks() {
    let mut setup = Setup::new(&FACTORY, 256 * MB);
    setup.config.initial_bytes = Some(4 * MB);
    let vm = MockVm::new(&setup).unwrap();
    let (thread, committed) = (vm.attach(0), || vm.collector().usage().committed);
    assert_eq!(committed(), 4 * MB);
    assert_eq!(thread.hoard(3000), 3000);
    assert!((30 * MB..128 * MB).contains(&committed()));
    thread.clear(0);
    thread.collect(Cause::Explicit);
    assert_eq!(committed(), 4 * MB);
}

#[test]
fn live_data_can_fill_the_heap_and_failure_comes_after_the_last_resort() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 16 * MB)).unwrap();
    let thread = vm.attach(0);
    assert!(thread.hoard(2000) * 10_000 > 16 * MB - 20_000);
    let cycles = vm.cycles();
    assert_eq!(cycles.last().unwrap().cause, Cause::LastResort);
    assert!(cycles.len() < 30, "{} cycles is thrashing", cycles.len());
    thread.clear(0);
    assert_eq!(thread.hoard(1000), 1000);
}

#[test]
fn one_array_can_take_almost_all_of_the_heap() {
    let vm = MockVm::new(&Setup::new(&FACTORY, 16 * MB)).unwrap();
    let thread = vm.attach(0);
    for _ in 0..3 {
        assert!(thread.allocate(0, Class::Bytes, 15 * MB as u32));
        thread.clear(0);
    }
    assert!(!thread.allocate(0, Class::References, i32::MAX as u32));
    assert!(thread.allocate(0, Class::Pair, 0));
}

#[test]
fn a_collection_waits_for_a_pin_and_refuses_new_ones() {
    let vm = MockVm::new(&Setup { threads: 3, ..Setup::new(&FACTORY, 4 * MB) }).unwrap();
    let (done, finished) = mpsc::channel();
    std::thread::scope(|scope| {
        let holder = vm.attach(0);
        holder.allocate(0, Class::Bytes, 100);
        let granted = holder.pinned(0, || {
            let latecomer = vm.attach(1);
            latecomer.allocate(0, Class::Bytes, 100);
            scope.spawn(|| {
                let allocator = vm.attach(2);
                done.send((0..1000).all(|_| allocator.allocate(0, Class::Bytes, 10_000))).unwrap();
            });
            while latecomer.pinned(0, std::thread::yield_now) {}
            assert!(vm.cycles().is_empty());
        });
        assert!(granted);
    });
    assert!(finished.recv().unwrap(), "an allocation failed because of another thread's pin");
}

#[test]
fn impossible_sizes_are_refused() {
    let refusal = |config| MockVm::new(&Setup { config, ..Setup::new(&FACTORY, 0) }).err().unwrap().0;
    let max = |bytes| HeapConfig { max_bytes: Some(bytes), ..HeapConfig::default() };
    assert!(refusal(max(1000)).contains("too small"));
    assert!(refusal(max(usize::MAX)).contains("too large"));
    assert!(refusal(HeapConfig { initial_bytes: Some(9 * MB), ..max(8 * MB) }).contains("-Xms"));
    assert!(refusal(HeapConfig { young_bytes: Some(8 * MB), ..max(8 * MB) }).contains("-Xmn"));
}

#[test]
fn an_object_promoted_onto_the_last_dirty_card_keeps_its_card() {
    let (first, padding, last, aging, newborn) = (0, 1, 2, 3, 4);
    let vm =
        MockVm::new(&Setup { options: &[("max-tenuring", "1")], ..Setup::new(&FACTORY, 8 * MB) }).unwrap();
    let thread = vm.attach(0);
    thread.allocate(first, Class::References, 100);
    thread.allocate(padding, Class::Bytes, 2000);
    thread.allocate(last, Class::References, 1);
    thread.collect(Cause::Explicit);
    thread.allocate(aging, Class::References, 1);
    thread.collect(Cause::Stress);
    thread.allocate(newborn, Class::Pair, 0);
    thread.set_element(aging, 0, newborn);
    thread.set_element(last, 0, newborn);
    // Enough slots that copying starts before the scan has reached the last card.
    (0..100).for_each(|index| thread.set_element(first, index, aging));
    thread.collect(Cause::Stress);
    let counters = &vm.cycles()[2].counters;
    assert_eq!((counters["promoted_bytes"], counters["survived_bytes"]), (24, 32));
}

#[test]
fn a_mark_stack_that_overflows_loses_nothing() {
    const WIDTH: u32 = 200;
    let vm = MockVm::new(&Setup::new(&FACTORY, 32 * MB)).unwrap();
    let (thread, [head, node, leaf]) = (vm.attach(0), [0, 1, 2]);
    // The link is scanned first, so every node's leaves wait on the stack.
    for _ in 0..1000 {
        assert!(thread.allocate(node, Class::References, WIDTH + 1));
        for index in 0..WIDTH {
            assert!(thread.allocate(leaf, Class::Pair, 0));
            thread.set_element(node, index, leaf);
        }
        thread.set_element(node, WIDTH, head);
        thread.receive(head, &thread, node);
    }
    thread.collect(Cause::Explicit);
    let counters = vm.cycles().pop().unwrap().counters;
    assert!(counters["mark_stack_overflows"] > 0 && counters["live_bytes"] > 200_000 * 32, "{counters:?}");
}
