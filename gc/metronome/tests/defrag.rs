//! When objects move, and races between a thread and a cycle that is moving them.

use molt_gc_api::{Access, Cause};
use molt_gc_metronome::FACTORY;
use molt_gc_testkit::{Class, MockThread, MockVm, Setup, total};

const MB: usize = 1 << 20;
const OBJECT: usize = 0;
const ARRAY: usize = 1;
const HOLDER: usize = 2;
const FOUND: usize = 3;

type Step = fn(&MockThread<'_>);

fn eager_vm(verify: bool) -> MockVm {
    let mut setup = Setup { options: &[("defrag", "all")], threads: 2, ..Setup::new(&FACTORY, 8 * MB) };
    setup.config.verify = verify;
    MockVm::new(&setup).unwrap()
}

/// Makes every element of a new array refer to the tracked object.
fn fill_array(thread: &MockThread<'_>, length: u32) {
    thread.allocate_tracked(OBJECT);
    assert!(thread.allocate(ARRAY, Class::References, length));
    (0..length).for_each(|index| thread.set_element(ARRAY, index, OBJECT));
}

fn take(step: Step, thread: &MockThread<'_>, barriers: bool) {
    if barriers { step(thread) } else { thread.without_barriers(|| step(thread)) }
}

fn swap_with_stack(thread: &MockThread<'_>) {
    thread.swap_with_stack(HOLDER, FOUND);
}

fn park(thread: &MockThread<'_>) {
    assert!(thread.allocate(HOLDER, Class::Continuation, 0));
    thread.own_stack(HOLDER);
    thread.receive(FOUND, thread, OBJECT);
    swap_with_stack(thread);
}

/// Once the walk is over, the thread `puts` the object in a new place. Returns whether it `gets` the new address from there.
fn is_corrected(puts: Step, gets: Step, barriers: bool) -> bool {
    let vm = eager_vm(barriers);
    let thread = vm.attach(0);
    fill_array(&thread, 1);
    let before = thread.local(OBJECT);
    thread.run_to("Move Objects");
    assert!(thread.allocate(HOLDER, Class::References, 1));
    take(puts, &thread, barriers);
    thread.finish_cycles();
    assert!(thread.holds_tracked(OBJECT) && thread.local(OBJECT) != before, "it did not move");
    gets(&thread);
    thread.local(FOUND) == thread.local(OBJECT)
}

#[test]
fn a_reference_that_is_made_after_the_walk_is_corrected() {
    let element: Step = |thread| thread.get_element(FOUND, HOLDER, 0);
    let places: [(_, Step, Step); _] = [
        ("store", |thread| thread.set_element(HOLDER, 0, OBJECT), element),
        ("exchange", |thread| thread.exchange_element(HOLDER, 0, FOUND, OBJECT), element),
        ("copy", |thread| thread.copy_first_element(ARRAY, HOLDER), element),
        (
            "referent",
            |thread| thread.allocate_reference(HOLDER, Class::Weak, OBJECT),
            |thread| thread.get_referent(FOUND, HOLDER),
        ),
        (
            "handle",
            |thread| thread.set_handle(Access::STRONG, OBJECT),
            |thread| thread.get_handle(FOUND, Access::STRONG),
        ),
        (
            "weak handle",
            |thread| thread.set_handle(Access::PHANTOM, OBJECT),
            |thread| thread.get_handle(FOUND, Access::PHANTOM),
        ),
        ("unmount", park, swap_with_stack),
    ];
    for (name, puts, gets) in places {
        assert!(is_corrected(puts, gets, true), "{name}");
        assert!(!is_corrected(puts, gets, false), "{name} without its barrier");
    }
}

#[test]
fn a_plain_address_is_corrected_before_it_is_used() {
    let places: [(_, Step, Step); _] = [
        ("stack", park, swap_with_stack),
        ("code", |thread| thread.compile(OBJECT), |thread| thread.enter_code(FOUND)),
    ];
    for ((name, puts, gets), barriers) in places.into_iter().flat_map(|place| [(place, true), (place, false)])
    {
        let vm = eager_vm(barriers);
        let thread = vm.attach(0);
        fill_array(&thread, 1);
        puts(&thread);
        thread.run_to("Forward Roots");
        take(gets, &thread, barriers);
        assert!(thread.holds_tracked(OBJECT));
        assert_eq!(thread.local(FOUND) == thread.local(OBJECT), barriers, "{name}");
        thread.finish_cycles();
    }
}

#[test]
fn a_thread_sees_one_copy_between_any_two_batches() {
    let vm = eager_vm(true);
    let thread = vm.attach(0);
    fill_array(&thread, 1);
    thread.receive(FOUND, &thread, OBJECT);
    assert!(thread.allocate(HOLDER, Class::Wide, 0));
    let (mut addresses, mut changes) = (Vec::new(), 0);
    for breakpoint in
        ["Remember Slots", "More Moving", "More Moving", "More Moving", "Forward Roots", "Free Regions"]
    {
        thread.run_to(breakpoint);
        assert!(thread.holds_tracked(FOUND) && thread.local(OBJECT) == thread.local(FOUND), "{breakpoint}");
        thread.get_element(OBJECT, ARRAY, 0);
        assert_eq!((thread.local(OBJECT), thread.payload(OBJECT)), (thread.local(FOUND), changes));
        changes += 1;
        thread.set_payload(OBJECT, changes);
        addresses.push([OBJECT, ARRAY, HOLDER].map(|local| thread.local(local)));
    }
    addresses.dedup();
    assert_eq!(addresses.len(), 4, "each of three regions moves in a batch of its own");
}

#[test]
fn an_object_that_is_born_during_the_sweep_is_walked() {
    for breakpoint in ["Before Sweep", "Sweep", "Choose Regions", "Remember Slots"] {
        for length in [100, 10_000] {
            let vm = eager_vm(true);
            let thread = vm.attach(0);
            thread.allocate_tracked(OBJECT);
            let before = thread.local(OBJECT);
            thread.run_to(breakpoint);
            assert!(thread.allocate(ARRAY, Class::References, length));
            thread.set_element(ARRAY, length - 1, OBJECT);
            thread.finish_cycles();
            thread.get_element(FOUND, ARRAY, length - 1);
            assert!(
                thread.local(FOUND) == thread.local(OBJECT) && thread.local(FOUND) != before,
                "{breakpoint}"
            );
        }
    }
}

#[test]
fn a_pinned_object_stays_until_its_pin_ends() {
    let vm = eager_vm(true);
    let thread = vm.attach(0);
    fill_array(&thread, 1);
    let before = thread.local(OBJECT);
    thread.run_to("Move Objects");
    assert!(thread.pinned(OBJECT, || vm.attach(1).finish_cycles()));
    assert_eq!(thread.local(OBJECT), before);
    thread.collect(Cause::Explicit);
    assert!(thread.local(OBJECT) != before && thread.holds_tracked(OBJECT));
}

#[test]
fn a_popular_object_moves_only_in_a_synchronous_pause() {
    let vm = eager_vm(true);
    let thread = vm.attach(0);
    fill_array(&thread, 5000);
    let before = thread.local(OBJECT);
    thread.run_to("Move Objects");
    thread.finish_cycles();
    assert_eq!(thread.local(OBJECT), before);
    thread.collect(Cause::Explicit);
    thread.get_element(FOUND, ARRAY, 4999);
    assert!(thread.local(FOUND) != before && thread.holds_tracked(FOUND));
}

/// Fills most of a heap of 8 MB with small objects that know their index, and keeps one in `stride`.
fn scatter(vm: &MockVm, thread: &MockThread<'_>, stride: usize) -> impl Iterator<Item = u32> + Clone + use<> {
    let (empty, mut count) = (vm.collector().usage().used, 0);
    assert!(thread.allocate(ARRAY, Class::References, 60_000));
    while vm.collector().usage().used < empty + 6 * MB {
        assert!(thread.allocate(OBJECT, Class::Wide, 0));
        thread.set_payload(OBJECT, count.into());
        thread.set_element(ARRAY, count, OBJECT);
        count += 1;
    }
    thread.clear(OBJECT);
    (0..count)
        .filter(|&index| !(index as usize).is_multiple_of(stride))
        .for_each(|index| thread.set_element(ARRAY, index, OBJECT));
    (0..count).step_by(stride)
}

fn assert_intact(thread: &MockThread<'_>, kept: impl Iterator<Item = u32>) {
    for index in kept {
        thread.get_element(OBJECT, ARRAY, index);
        assert_eq!(thread.payload(OBJECT), index.into());
    }
}

fn unhurried_vm(defrag: &str) -> MockVm {
    let options = &[("trigger", "1g"), ("defrag", defrag)];
    MockVm::new(&Setup { options, ..Setup::new(&FACTORY, 8 * MB) }).unwrap()
}

#[test]
fn cells_that_nothing_wants_become_free_regions_in_quanta() {
    let vm = unhurried_vm("auto");
    let thread = vm.attach(0);
    let kept = scatter(&vm, &thread, 20);
    for _ in 0..2 {
        assert_eq!(total(&vm.cycles(), "moved_objects"), 0, "the cells were in demand");
        thread.run_to("Mark");
        thread.finish_cycles();
    }
    assert!(thread.allocate(HOLDER, Class::Bytes, 6 << 20));
    assert_eq!(total(&vm.cycles(), "synchronous"), 0);
    assert_intact(&thread, kept);
}

#[test]
fn a_thread_that_waits_gets_the_room_without_a_last_resort() {
    for defrag in ["auto", "none"] {
        let vm = unhurried_vm(defrag);
        let thread = vm.attach(0);
        let kept = scatter(&vm, &thread, 20);
        assert_eq!(thread.allocate(HOLDER, Class::Bytes, 6 << 20), defrag == "auto");
        assert_eq!(vm.cycles().iter().any(|cycle| cycle.cause == Cause::LastResort), defrag == "none");
        assert_intact(&thread, kept);
    }
}

#[test]
fn objects_stay_where_there_is_no_room_for_copies() {
    let vm = unhurried_vm("all");
    let thread = vm.attach(0);
    let kept = scatter(&vm, &thread, 3);
    thread.run_to("Move Objects");
    let usage = vm.collector().usage();
    assert!(thread.allocate(HOLDER, Class::Bytes, (usage.max - usage.used - 50_000) as u32));
    thread.finish_cycles();
    let moved = total(&vm.cycles(), "moved_objects") as usize;
    assert!((1..kept.clone().count() / 4).contains(&moved), "{moved}");
    assert_intact(&thread, kept);
}
