//! What passes between Z's two generations, staged at breakpoints.

use molt_gc_api::fast_path::{Guard, StoreShape};
use molt_gc_api::{Access, Cause};
use molt_gc_testkit::moving::{MARKING, OBJECTS_MOVED};
use molt_gc_testkit::{Class, MockThread, MockVm, Setup};
use molt_gc_z::FACTORY;

const MB: usize = 1 << 20;
const OBJECT: usize = 0;
const HOLDER: usize = 1;
const OTHER: usize = 2;

/// Verification would heal stacks and handles, and so hide what a barrier has missed there.
fn new_vm(options: &[(&str, &str)]) -> MockVm {
    let mut setup = Setup { options, ..Setup::new(&FACTORY, 8 * MB) };
    setup.config.verify = false;
    MockVm::new(&setup).unwrap()
}

/// Allocates garbage through so many more cycles, which overwrites every page that they free.
fn churn(vm: &MockVm, thread: &MockThread<'_>, cycles: usize) {
    let wanted = vm.cycles().len() + cycles;
    while vm.cycles().len() < wanted {
        (0..64).for_each(|_| assert!(thread.allocate(OTHER, Class::Bytes, 2000)));
    }
    thread.clear(OTHER);
    thread.finish_cycles();
}

/// The ways in which a holder gets an object, and gives it up.
#[derive(Clone, Copy, Debug)]
enum Route {
    /// The mock takes compiled code's path, the interpreter's and a call in turn, so this skips that many turns.
    Store(usize),
    Exchange,
    Copy,
    Stack,
}

impl Route {
    const ALL: [Self; 6] =
        [Self::Store(0), Self::Store(1), Self::Store(2), Self::Exchange, Self::Copy, Self::Stack];

    fn make_holder(self, thread: &MockThread<'_>) {
        if let Self::Stack = self {
            assert!(thread.allocate(HOLDER, Class::Continuation, 0));
            return thread.own_stack(HOLDER);
        }
        assert!(thread.allocate(HOLDER, Class::References, 1));
    }

    /// Swaps what the holder has with [`OBJECT`].
    fn swap(self, thread: &MockThread<'_>) {
        const HELD: usize = 3;
        if let Self::Stack = self {
            return thread.swap_with_stack(HOLDER, OBJECT);
        }
        assert!(thread.allocate(OTHER, Class::References, 1));
        thread.get_element(HELD, HOLDER, 0);
        thread.set_element(OTHER, 0, OBJECT);
        match self {
            Self::Store(turns) => {
                (0..turns).for_each(|_| thread.get_element(HELD, HOLDER, 0));
                thread.set_element(HOLDER, 0, OBJECT);
            }
            Self::Exchange => thread.exchange_element(HOLDER, 0, HELD, OBJECT),
            _ => thread.copy_first_element(OTHER, HOLDER),
        }
        thread.set_element(OTHER, 0, HELD);
        thread.get_element(OBJECT, OTHER, 0);
        [OTHER, HELD].into_iter().for_each(|local| thread.clear(local));
    }
}

#[test]
fn an_old_holder_keeps_a_young_object_until_it_is_old_too() {
    for route in Route::ALL {
        let vm = new_vm(&[("tenuring-threshold", "2")]);
        let thread = vm.attach(0);
        route.make_holder(&thread);
        thread.collect(Cause::Explicit);
        churn(&vm, &thread, 2);
        thread.allocate_tracked(OBJECT);
        route.swap(&thread);
        churn(&vm, &thread, 6);
        assert_eq!(vm.cycles().last().unwrap().counters["remembered_slots"], 0, "{route:?}");
        route.swap(&thread);
        assert!(thread.holds_tracked(OBJECT), "{route:?}");
    }
}

#[test]
fn no_young_object_hides_from_young_marking() {
    for (route, point, is_holder_old) in Route::ALL
        .into_iter()
        .flat_map(|route| MARKING.map(|point| [(route, point, false), (route, point, true)]))
        .flatten()
    {
        let vm = new_vm(&[]);
        let thread = vm.attach(0);
        route.make_holder(&thread);
        is_holder_old.then(|| thread.collect(Cause::Explicit));
        thread.allocate_tracked(OBJECT);
        route.swap(&thread);
        thread.run_to(&format!("young {point}"));
        route.swap(&thread);
        thread.finish_cycles();
        churn(&vm, &thread, 2);
        assert!(thread.holds_tracked(OBJECT), "{route:?} at {point}, in an old holder: {is_holder_old}");
    }
}

#[test]
fn a_young_holder_keeps_an_old_object_through_a_major_cycle() {
    for route in Route::ALL {
        let vm = new_vm(&[("fragmentation-limit", "0")]);
        let thread = vm.attach(0);
        thread.allocate_tracked(OBJECT);
        thread.collect(Cause::Explicit);
        route.make_holder(&thread);
        route.swap(&thread);
        thread.run_to(OBJECTS_MOVED);
        thread.finish_cycles();
        churn(&vm, &thread, 2);
        route.swap(&thread);
        assert!(thread.holds_tracked(OBJECT), "{route:?}");
    }
}

#[test]
fn a_minor_cycle_runs_in_the_middle_of_an_old_marking() {
    for route in Route::ALL {
        let vm = new_vm(&[("fragmentation-limit", "0")]);
        let thread = vm.attach(0);
        thread.allocate_tracked(OBJECT);
        route.make_holder(&thread);
        route.swap(&thread);
        thread.collect(Cause::Explicit);
        thread.run_to("marking started");
        // The old object goes from an old holder to one that the old marking will never see.
        route.swap(&thread);
        assert!(thread.allocate(HOLDER, Class::References, 1));
        thread.set_element(HOLDER, 0, OBJECT);
        thread.clear(OBJECT);
        let (holder, ended) = (thread.local(HOLDER), vm.cycles().len());
        while vm.collector().usage().used < 7 * MB + MB / 2 + MB / 8 {
            assert!(thread.allocate(OTHER, Class::Bytes, 2000));
        }
        thread.run_to("marking drained");
        assert!(vm.collector().usage().used < MB && thread.local(HOLDER) != holder, "no minor cycle ran");
        thread.finish_cycles();
        let mut names: Vec<_> = vm.cycles().drain(ended - 1..).map(|cycle| cycle.name).collect();
        names.sort();
        assert!(names.ends_with(&["Major".into(), "Minor".into()]), "{names:?}");
        churn(&vm, &thread, 2);
        thread.get_element(OBJECT, HOLDER, 0);
        assert!(thread.holds_tracked(OBJECT), "{route:?}");
    }
}

#[test]
fn old_slots_and_stacks_follow_an_old_relocation_after_many_minor_cycles() {
    for route in Route::ALL {
        let vm = new_vm(&[("fragmentation-limit", "0")]);
        let thread = vm.attach(0);
        thread.allocate_tracked(OBJECT);
        route.make_holder(&thread);
        route.swap(&thread);
        thread.collect(Cause::Explicit);
        churn(&vm, &thread, 70);
        route.swap(&thread);
        assert!(thread.holds_tracked(OBJECT), "{route:?}");
    }
}

#[test]
fn a_minor_cycle_clears_weak_slots_of_young_objects_alone() {
    for is_old in [false, true] {
        let vm = new_vm(&[]);
        let thread = vm.attach(0);
        thread.allocate_tracked(OBJECT);
        is_old.then(|| thread.collect(Cause::Explicit));
        thread.allocate_reference(HOLDER, Class::Weak, OBJECT);
        thread.set_handle(Access::PHANTOM, OBJECT);
        thread.clear(OBJECT);
        thread.run_to("young marking ended");
        thread.get_referent(OBJECT, HOLDER);
        assert_eq!(thread.local(OBJECT).is_null(), !is_old);
        thread.finish_cycles();
        thread.get_handle(OTHER, Access::PHANTOM);
        assert_eq!(thread.local(OTHER), thread.local(OBJECT));
    }
}

#[test]
fn a_dense_page_ages_and_is_promoted_where_it_is() {
    let vm = new_vm(&[("tenuring-threshold", "1")]);
    let thread = vm.attach(0);
    assert!(thread.allocate(HOLDER, Class::References, 500));
    for index in 0..500 {
        assert!(thread.allocate(OBJECT, Class::Bytes, 500));
        thread.set_element(HOLDER, index, OBJECT);
    }
    thread.get_element(OBJECT, HOLDER, 250);
    let address = thread.local(OBJECT);
    churn(&vm, &thread, 3);
    let promoted: Vec<_> =
        vm.cycles().iter().map(|cycle| cycle.counters["pages_promoted_in_place"]).collect();
    assert!(promoted[0] == 0 && promoted[1] >= 6 && thread.local(OBJECT) == address, "{promoted:?}");
}

#[test]
fn a_pinned_young_object_is_promoted_where_it_is() {
    let setup = Setup { threads: 2, options: &[("tenuring-threshold", "0")], ..Setup::new(&FACTORY, 8 * MB) };
    let vm = MockVm::new(&setup).unwrap();
    let thread = vm.attach(0);
    Route::Store(0).make_holder(&thread);
    thread.run_to("young set selected");
    // The page is still young, but what it gets from now on must be remembered.
    thread.allocate_tracked(OBJECT);
    Route::Store(0).swap(&thread);
    let address = thread.local(HOLDER);
    assert!(thread.pinned(HOLDER, || vm.attach(1).finish_cycles()));
    for _ in 0..2 {
        churn(&vm, &thread, 2);
        Route::Store(0).swap(&thread);
        assert!(thread.local(HOLDER) == address && thread.holds_tracked(OBJECT));
        thread.allocate_tracked(OBJECT);
        Route::Store(0).swap(&thread);
    }
}

#[test]
fn the_interpreter_has_a_shape_for_stores() {
    let vm = new_vm(&[]);
    let shapes = vm.collector().fast_paths().shapes(vm.collector().encoding());
    assert!(matches!(shapes.store, StoreShape::Coloured(Guard::Card { .. }, _)), "{shapes:?}");
}
