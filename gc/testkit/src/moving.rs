//! Staged scenarios for a collector that moves objects while threads run.
//!
//! Each needs a setup in which any region with some garbage is moved, and a collector with the breakpoints
//! named below. Each panics if the collector gets it wrong; some return the cycles that ran.

use molt_gc_api::Cause;

use crate::{Class, CycleRecord, MockThread, MockVm, Race, Setup};

/// The breakpoints during marking.
pub const MARKING: [&str; 3] = ["marking started", "roots marked", "marking drained"];
/// Marking is complete, and no weak slot has been cleared.
pub const MARKING_ENDED: &str = "marking ended";
/// Roots refer to current copies, and no other object has moved.
pub const ROOTS_MOVED: &str = "roots moved";
/// A worker has copied an object, and has yet to make that copy the current one.
pub const OBJECT_COPIED: &str = "object copied";
/// Every object has moved, and slots in the heap are still stale.
pub const OBJECTS_MOVED: &str = "objects moved";

const OBJECT: usize = 0;
const ARRAY: usize = 1;
const OTHER: usize = 2;
const STALE: usize = 3;

fn stage(setup: &Setup<'_>, scenario: impl FnOnce(&MockThread<'_>)) -> Vec<CycleRecord> {
    let vm = MockVm::new(setup).expect("a valid setup");
    scenario(&vm.attach(0));
    vm.cycles()
}

/// Makes every element of a new array refer to the tracked object.
fn fill_array(thread: &MockThread<'_>, length: u32) {
    thread.allocate_tracked(OBJECT);
    assert!(thread.allocate(ARRAY, Class::References, length));
    (0..length).for_each(|index| thread.set_element(ARRAY, index, OBJECT));
}

/// Whether an element's slot holds another address than `local` does.
fn is_stale(thread: &MockThread<'_>, index: u32, local: usize) -> bool {
    thread.without_barriers(|| thread.get_element(STALE, ARRAY, index));
    let is_stale = thread.local(STALE) != thread.local(local);
    thread.clear(STALE);
    is_stale
}

/// A thread loads an object when a worker is at `breakpoint`, and changes it. Whoever copied it first, there
/// must be one copy afterwards, with the change.
pub fn race_to_copy(setup: &Setup<'_>, breakpoint: &str) -> Vec<CycleRecord> {
    stage(setup, |thread| {
        fill_array(thread, 2);
        thread.clear(OBJECT);
        thread.run_to(ROOTS_MOVED);
        thread.run_to(breakpoint);
        thread.get_element(OBJECT, ARRAY, 0);
        assert!(!is_stale(thread, 0, OBJECT), "the load did not heal its slot");
        assert!(is_stale(thread, 1, OBJECT), "the object did not move");
        thread.set_payload(OBJECT, 7);
        thread.finish_cycles();
        thread.get_element(OTHER, ARRAY, 1);
        assert_eq!(thread.local(OTHER), thread.local(OBJECT), "the object has two copies in use");
        assert!(thread.holds_tracked(OBJECT) && thread.payload(OBJECT) == 7, "the thread's change was lost");
    })
}

/// A thread expects an object's new address in slots that hold its old one, by each route that a VM has.
pub fn exchange_stale_slots(setup: &Setup<'_>, breakpoint: &str) -> Vec<CycleRecord> {
    stage(setup, |thread| {
        fill_array(thread, 4);
        // A collector may heal the array as it copies it, if the object has moved first.
        thread.clear(OBJECT);
        thread.run_to(breakpoint);
        thread.get_element(OBJECT, ARRAY, 3);
        assert!((0..3).all(|index| is_stale(thread, index, OBJECT)), "the slots are not stale");
        (0..3).for_each(|index| thread.exchange_element(ARRAY, index, OBJECT, ARRAY));
        thread.finish_cycles();
        for index in 0..3 {
            thread.get_element(OTHER, ARRAY, index);
            assert_eq!(thread.local(OTHER), thread.local(ARRAY), "the collector undid an exchange");
        }
    })
}

/// A thread loads a quarter of a heap of objects that are due to move, when all but `spare` bytes are in
/// use. That must be more than the collector keeps from allocation.
pub fn run_out_of_room_in_a_barrier(setup: &Setup<'_>, spare: usize) -> Vec<CycleRecord> {
    stage(setup, |thread| {
        let usage = || thread.gc().usage();
        let count = (usage().max / 4 / thread.vm.delegate.classes.layout(Class::Wide).size as usize) as u32;
        assert!(thread.allocate(ARRAY, Class::References, count));
        for index in 0..count {
            assert!(thread.allocate(OBJECT, Class::Wide, 0));
            thread.set_element(ARRAY, index, OBJECT);
        }
        thread.collect(Cause::Explicit);
        thread.finish_cycles();
        // This leaves some garbage in every region.
        thread.clear(OBJECT);
        (0..count).step_by(16).for_each(|index| thread.set_element(ARRAY, index, OBJECT));
        thread.run_to(ROOTS_MOVED);
        while usage().used + spare < usage().max {
            assert!(thread.allocate(OTHER, Class::Bytes, 1000));
        }
        let kept = || (0..count).filter(|index| index % 16 != 0);
        let moved = kept().filter(|&index| {
            thread.without_barriers(|| thread.get_element(STALE, ARRAY, index));
            thread.get_element(OBJECT, ARRAY, index);
            thread.set_payload(OBJECT, index.into());
            thread.local(STALE) != thread.local(OBJECT)
        });
        assert!(
            (1..kept().count() / 2).contains(&moved.count()),
            "the barriers never had room, or never lacked it"
        );
        thread.clear(STALE);
        for _ in 0..2 {
            thread.finish_cycles();
            for index in kept() {
                thread.get_element(OBJECT, ARRAY, index);
                assert_eq!(thread.payload(OBJECT), index.into(), "a change to an object was lost");
            }
            thread.collect(Cause::Explicit);
        }
    })
}

/// A thread pins an object when a cycle is at `breakpoint`, and keeps it pinned while that cycle ends.
pub fn pin_during_a_cycle(setup: &Setup<'_>, breakpoint: &str) -> Vec<CycleRecord> {
    let vm = MockVm::new(&Setup { threads: 2, ..*setup }).expect("a valid setup");
    let thread = vm.attach(0);
    fill_array(&thread, 1);
    thread.run_to(breakpoint);
    assert!(thread.pinned(OBJECT, || vm.attach(1).finish_cycles()));
    thread.get_element(OTHER, ARRAY, 0);
    assert!(thread.local(OTHER) == thread.local(OBJECT) && thread.holds_tracked(OBJECT));
    let pinned_at = thread.local(OBJECT);
    thread.collect(Cause::Explicit);
    assert!(thread.local(OBJECT) != pinned_at && thread.holds_tracked(OBJECT), "the pin outlasted its end");
    vm.cycles()
}

/// Stages every [`Race`] at each breakpoint of marking. The object must survive.
pub fn hide_from_marking(setup: &Setup<'_>) {
    for (race, breakpoint) in Race::ALL.into_iter().flat_map(|race| MARKING.map(|point| (race, point))) {
        assert!(race.is_survived(setup, breakpoint, true), "{race:?} at {breakpoint}");
    }
}

/// Reads each sort of weak slot once marking has ended. None may give its unmarked object.
pub fn read_weak_slots_after_marking(setup: &Setup<'_>) {
    for race in [Race::WeakReference, Race::WeakHandle, Race::Code] {
        assert!(!race.is_survived(setup, MARKING_ENDED, true), "{race:?}");
    }
}

/// Mounts a continuation and overwrites strong slots at each of `breakpoints`. The object must survive.
pub fn change_strong_slots(setup: &Setup<'_>, breakpoints: &[&str]) {
    for race in [Race::Mount, Race::Store, Race::Exchange, Race::Copy, Race::StoreHandle] {
        for breakpoint in breakpoints {
            assert!(race.is_survived(setup, breakpoint, true), "{race:?} at {breakpoint}");
        }
    }
    assert!(!Race::Mount.is_survived(setup, ROOTS_MOVED, false), "the stack needed no repair");
}
