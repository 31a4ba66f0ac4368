//! `--gc-verify`: besides the VM's check of every reference, each count is worked out anew and compared.
//!
//! The methods ask that the world be stopped, the gate closed, and buffers retired.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Budget, HeapDescription, Object, Progress, RootKind, RootMode};
use molt_gc_kit::{ScanTask, SideTable, Slots, reading, with_slots};

use crate::barrier::Stage;
use crate::collector::{Lxr, State};
use crate::counts::{self, STUCK, count};

impl Lxr {
    pub unsafe fn describe(&self, visit: impl FnOnce(&HeapDescription<'_>)) {
        // SAFETY: see the module.
        unsafe {
            self.heap.describe((self.barrier.stage() == Stage::Sweeping).then_some(&self.heap.white), visit)
        }
    }

    pub unsafe fn verify_references(&self, phase: &str) {
        // SAFETY: see the module.
        self.heap.poisons.then(|| unsafe { self.describe(|heap| self.delegate.verify(phase, heap)) });
    }

    /// It follows increments, so no object is young.
    pub unsafe fn verify_counts(&self, phase: &str, state: &State) {
        // SAFETY: see the module.
        self.heap.poisons.then(|| unsafe {
            self.describe(|heap| {
                self.delegate.verify(phase, heap);
                with_slots!(heap.encoding, S => self.compare_counts::<S>(phase, heap, state));
            });
        });
    }

    unsafe fn compare_counts<S: Slots>(&self, phase: &str, heap: &HeapDescription<'_>, state: &State) {
        let found = SideTable::<u8, 3>::new(&self.heap.range()).expect("address space to verify in");
        let (classes, pending) = (self.heap.classes, self.backlog.lock());
        // SAFETY: see the module, and the VM has found every reference sound.
        unsafe {
            let mut objects = Vec::new();
            heap.each_object(classes, |object| objects.push(object))
                .expect("a heap that has just been walked");
            let add = |target: Object, more: u64| {
                (!target.is_null()).then(|| {
                    found.set(target.address(), (found.get(target.address()) + more as u8).min(STUCK as u8))
                });
            };
            for &object in &objects {
                self.each_reference::<S>(object, classes.layout_of(object), RootMode::All, |target| {
                    add(target, 1)
                });
            }
            let owed = [&state.roots, &pending.batches, &pending.postponed].into_iter().flatten().flatten();
            owed.for_each(|&address| add(Object::from_address(address), 1));
            for task in &pending.arrays {
                let (array, first) = (task.object(), task.slice() * ScanTask::SLICE);
                let rest = classes.layout_of(array).elements(array, first..array.array_length() as usize);
                rest.for_each(|slot| add(S::read(slot), 1));
            }
            for kind in &RootKind::ALL[1..] {
                let (walk, visitor) = (
                    self.delegate.begin_roots(*kind, RootMode::All),
                    &mut reading(S::ENCODING, |root| add(root, STUCK)),
                );
                while self.delegate.walk_roots(walk, visitor, &mut { Budget::UNLIMITED }) == Progress::More {}
                self.delegate.end_roots(walk);
            }
            // A trace frees objects, and clears referents, without decrementing what they refer to. A count that
            // is left too high is as good as stuck.
            let may_be_high = self.barrier.stage() > Stage::Preparing || self.has_traced.swap(false, Relaxed);
            for object in objects {
                let (kept, found) = (count(object.header()), found.get(object.address()).into());
                if may_be_high && kept > found {
                    counts::stick(object);
                } else {
                    let is_right = kept == STUCK || kept == found && kept != 0;
                    assert!(
                        is_right,
                        "{phase}: the object at {object:?} has a count of {kept}, which should be {found}"
                    );
                }
            }
        }
    }
}
