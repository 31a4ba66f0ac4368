//! Races between a thread and a cycle that is held at a breakpoint. Each is run twice: the object must
//! survive with the barrier, and be lost without it.

use molt_gc_api::Access;
use molt_gc_metronome::FACTORY;
use molt_gc_testkit::{Class, MockThread, MockVm, Race, Setup};

const OBJECT: usize = 0;
const HOLDER: usize = 1;
const OTHER: usize = 2;
const NULL: usize = 3;

fn setup() -> Setup<'static> {
    Setup::new(&FACTORY, 8 << 20)
}

#[test]
fn a_scanned_thread_cannot_hide_an_object() {
    for race in Race::ALL {
        assert!(race.is_survived(&setup(), "VM Handle Roots", true), "{race:?}");
        assert!(!race.is_survived(&setup(), "VM Handle Roots", false), "{race:?} without its barrier");
    }
}

/// An unscanned thread has the object on its stack, `gives` it to what a scanned thread has allocated,
/// and drops it. Returns whether the object is still there when the unscanned thread `takes` it back.
fn survives_handover(
    holder: Class,
    gives: impl Fn(&MockThread<'_>),
    takes: impl Fn(&MockThread<'_>),
    barriers: bool,
) -> bool {
    let mut setup = Setup { threads: 2, ..setup() };
    setup.config.verify = barriers;
    let vm = MockVm::new(&setup).unwrap();
    let (scanned, unscanned) = (vm.attach(0), vm.attach(1));
    unscanned.allocate_tracked(OBJECT);
    assert!(unscanned.allocate(OTHER, Class::References, 1));
    unscanned.set_element(OTHER, 0, OBJECT);
    scanned.blocked(|| unscanned.run_to("Next Thread"));

    assert!(scanned.allocate(HOLDER, holder, 1));
    unscanned.receive(HOLDER, &scanned, HOLDER);
    if barriers {
        gives(&unscanned)
    } else {
        unscanned.without_barriers(|| gives(&unscanned))
    }
    [OBJECT, OTHER].into_iter().for_each(|local| unscanned.clear(local));
    scanned.blocked(|| {
        unscanned.run_to("Mark");
        takes(&unscanned);
        unscanned.finish_cycles();
        unscanned.holds_tracked(OBJECT)
    })
}

#[test]
fn an_unscanned_thread_cannot_hide_an_object() {
    type Step = fn(&MockThread<'_>);
    let get: Step = |thread| thread.get_element(OBJECT, HOLDER, 0);
    let swap: Step = |thread| {
        thread.own_stack(HOLDER);
        thread.swap_with_stack(HOLDER, OBJECT);
    };
    let plain_swap: Step = |thread| thread.without_barriers(|| thread.swap_with_stack(HOLDER, OBJECT));
    let plain_entry: Step = |thread| thread.without_barriers(|| thread.enter_code(OBJECT));
    let handovers: [(_, _, Step, Step); _] = [
        ("store", Class::References, |thread| thread.set_element(HOLDER, 0, OBJECT), get),
        ("exchange", Class::References, |thread| thread.exchange_element(HOLDER, 0, NULL, OBJECT), get),
        ("copy", Class::References, |thread| thread.copy_first_element(OTHER, HOLDER), get),
        ("unmount", Class::Continuation, swap, plain_swap),
        ("new code", Class::Empty, |thread| thread.compile(OBJECT), plain_entry),
    ];
    for (name, holder, gives, takes) in handovers {
        assert!(survives_handover(holder, gives, takes, true), "{name}");
        assert!(!survives_handover(holder, gives, takes, false), "{name} without its barrier");
    }
}

#[test]
fn a_thread_cannot_hide_an_object_from_behind_its_watermark() {
    let vm = MockVm::new(&setup()).unwrap();
    let thread = vm.attach(0);
    // Only the first two locals are in the newest frame.
    thread.allocate_tracked(OTHER);
    thread.run_to("Older Frames");
    thread.receive(OBJECT, &thread, OTHER);
    thread.clear(OTHER);
    thread.finish_cycles();
    assert!(thread.holds_tracked(OBJECT));
}

#[test]
fn a_thread_that_starts_among_unscanned_ones_is_scanned() {
    let vm = MockVm::new(&Setup { threads: 3, ..setup() }).unwrap();
    let (scanned, parent) = (vm.attach(0), vm.attach(1));
    parent.allocate_tracked(OBJECT);
    scanned.blocked(|| {
        parent.run_to("Next Thread");
        let child = vm.attach(2);
        child.receive(OBJECT, &parent, OBJECT);
        drop(parent);
        child.finish_cycles();
        assert!(child.holds_tracked(OBJECT));
    });
}

/// What `reads` leaves in a local at `breakpoint`, once only the weak path that `keeps` makes is left.
fn is_handed_out(
    breakpoint: &str,
    keeps: fn(&MockThread<'_>),
    reads: fn(&MockThread<'_>),
    barriers: bool,
) -> bool {
    let vm = MockVm::new(&setup()).unwrap();
    let thread = vm.attach(0);
    thread.allocate_tracked(OBJECT);
    keeps(&thread);
    thread.clear(OBJECT);
    thread.run_to(breakpoint);
    if barriers {
        reads(&thread)
    } else {
        thread.without_barriers(|| reads(&thread))
    }
    let is_handed_out = !thread.local(OBJECT).is_null();
    if !barriers {
        thread.clear(OBJECT);
    }
    thread.finish_cycles();
    assert_eq!(thread.holds_tracked(OBJECT), is_handed_out && barriers, "at {breakpoint}");
    is_handed_out
}

#[test]
fn no_weak_path_hands_out_a_dead_object() {
    type Step = fn(&MockThread<'_>);
    // Each path, with the last breakpoint at which it revives its object, and the next.
    let paths: [(Step, Step, _, _); _] = [
        (
            |thread| thread.allocate_reference(HOLDER, Class::Weak, OBJECT),
            |thread| thread.get_referent(OBJECT, HOLDER),
            "Mark",
            "Soft References",
        ),
        (
            |thread| thread.set_handle(Access::PHANTOM, OBJECT),
            |thread| thread.get_handle(OBJECT, Access::PHANTOM),
            "Mark Revived",
            "Phantom References",
        ),
        (
            |thread| thread.compile(OBJECT),
            |thread| thread.enter_code(OBJECT),
            "Mark Revived",
            "Phantom References",
        ),
    ];
    for (keeps, reads, in_time, too_late) in paths {
        assert!(is_handed_out(in_time, keeps, reads, true), "{in_time}");
        assert!(!is_handed_out(too_late, keeps, reads, true), "{too_late}");
        assert!(is_handed_out(too_late, keeps, reads, false), "{too_late} without the barrier");
    }
}

#[test]
fn a_new_reference_to_a_revived_object_is_not_taken_for_cleared() {
    let vm = MockVm::new(&setup()).unwrap();
    let thread = vm.attach(0);
    thread.allocate_tracked(OBJECT);
    thread.set_handle(Access::PHANTOM, OBJECT);
    thread.clear(OBJECT);
    thread.run_to("Weak References");
    thread.get_handle(OTHER, Access::PHANTOM);
    thread.allocate_reference(HOLDER, Class::Weak, OTHER);
    thread.get_referent(OBJECT, HOLDER);
    thread.finish_cycles();
    assert!(thread.holds_tracked(OBJECT));
}

#[test]
fn an_object_that_is_born_in_any_phase_survives() {
    let phases = [
        "Thread Roots",
        "Older Frames",
        "Mark",
        "Weak References",
        "Weak Tables",
        "Before Sweep",
        "Sweep",
        "Free Classes",
    ];
    for phase in phases {
        let vm = MockVm::new(&setup()).unwrap();
        let thread = vm.attach(0);
        assert!(thread.allocate(OTHER, Class::Pair, 0));
        thread.run_to(phase);
        thread.allocate_tracked(OBJECT);
        assert!(thread.allocate(HOLDER, Class::References, 10_000));
        thread.set_element(HOLDER, 0, OBJECT);
        thread.finish_cycles();
        assert!(thread.holds_tracked(OBJECT), "{phase}");
    }
}
