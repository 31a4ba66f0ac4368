//! The last resort: a pause that slides all small objects together, and counts every reference anew.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Cause, Header, Mutator, Object, RootKind, RootMode};
use molt_gc_kit::{Claimable, Cycle, Slots, reading, with_slots};

use crate::collector::{Lxr, State};
use crate::counts;

impl Lxr {
    /// Waits out any trace, and compacts to make room for `wanted` bytes. Then, still in the pause, it runs `after`.
    pub fn compact<R>(
        &self,
        mutator: &Mutator,
        cause: Cause,
        wanted: usize,
        after: impl FnOnce(&Cycle<'_>) -> R,
    ) -> R {
        let mut state = self.lock_state(mutator);
        state.waiting_to_compact += 1;
        while state.trace.is_some() {
            self.delegate.block(mutator, &mut || self.trace_ended.wait(&mut state));
        }
        state.waiting_to_compact -= 1;
        let names = (self.cycles.fetch_add(1, Relaxed), "Compact", cause);
        // SAFETY: the world is stopped, the gate is closed, and no trace is running.
        Cycle::in_pause(self, &*self.delegate, Some(mutator), names, |cycle| unsafe {
            let _closed = self.gate.close();
            self.flush_threads();
            self.verify_references("Before Compact");
            self.forget_counts(&mut state);
            with_slots!(self.heap.encoding, S => {
                let survivors = self.heap.compact::<S>(cycle, &self.gang, state.policy.free_after_trace);
                cycle.phase("Recount", || self.recount::<S>(cycle, &mut state, survivors));
            });
            state.policy.note_compaction(self, wanted);
            self.heap.shrink();
            self.verify_counts("After Compact", &state);
            after(cycle)
        })
    }

    unsafe fn forget_counts(&self, state: &mut State) {
        // SAFETY: see `compact`.
        unsafe { self.abandon_evacuation() };
        drop((self.barrier.slots.log.take(), self.barrier.old_values.take()));
        (state.roots, state.old_values, *self.backlog.lock()) = Default::default();
        self.backlog.note_done();
    }

    unsafe fn recount<S: Slots>(&self, cycle: &Cycle<'_>, state: &mut State, survivors: Vec<Range<usize>>) {
        let heap = &self.heap;
        // SAFETY: see `compact`.
        unsafe {
            let each_survivor = |name, visit: &(dyn Fn(Object) + Sync)| {
                let runs = Claimable::new(survivors.clone());
                cycle.parallel(name, &self.gang, &mut vec![(); self.gang.size()], |(), _| {
                    std::iter::from_fn(|| runs.claim())
                        .for_each(|run| heap.each_object(run.clone(), |object, _| visit(object)));
                });
            };
            heap.pieces().for_each(|memory| self.age(memory));
            each_survivor("Clear Counts", &|object| {
                object.set_header(Header(object.header().0 & !Header::COLLECTOR_MASK))
            });
            let increment = |target| counts::increment(target, self.stick_at);
            each_survivor("Increments", &|object| {
                self.each_reference::<S>(object, heap.classes.layout_of(object), RootMode::All, increment);
            });
            let mut roots = Vec::new();
            let hold =
                |root: Object| roots.extend((!root.is_null()).then(|| (increment(root), root.address()).1));
            cycle.walk_roots(&RootKind::ALL[..1], RootMode::All, &mut reading(S::ENCODING, hold));
            cycle.walk_roots(
                &RootKind::ALL[1..],
                RootMode::All,
                &mut reading(S::ENCODING, |root| counts::stick(root)),
            );
            state.roots = vec![roots];
        }
    }
}
