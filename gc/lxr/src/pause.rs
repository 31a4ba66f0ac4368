//! The pause that counts.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Cause, Kind, Mutator, Object, RootMode};
use molt_gc_kit::gaps::retire;
use molt_gc_kit::{Cycle, Slots, with_slots};

use crate::barrier::Stage;
use crate::collector::{Lxr, State};
use crate::counts::{self, PINNED};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It evacuates only what fits the goal.
    Count,
    /// A thread is out of memory, so it evacuates all that it can.
    Evacuate,
}

/// The `unsafe` methods ask that the world be stopped, and the gate closed.
impl Lxr {
    /// Runs a counting pause as a cycle of its own.
    pub fn pause(&self, requester: Option<&Mutator>, state: &mut State, purpose: Purpose, cause: Cause) {
        let (delegate, requested) = (&*self.delegate, self.delegate.now());
        delegate.stop_world(requester);
        let cycle = Cycle::begin(self, delegate, (self.cycles.fetch_add(1, Relaxed), "Young", cause));
        cycle.while_stopped("Young", requested, || {
            let _closed = self.gate.close();
            // SAFETY: see the block.
            unsafe { self.count_and_free(&cycle, state, purpose) }
        });
        cycle.end();
        self.consider_trace(state, false);
        delegate.resume_world(requester);
        self.daemon.post(());
    }

    /// Retires every thread's buffers, and hands over its logs.
    pub unsafe fn flush_threads(&self) {
        // SAFETY: see the block.
        self.delegate.each_mutator(&mut |mutator| unsafe {
            retire(mutator);
            self.barrier.slots.log.flush(mutator);
            self.barrier.old_values.flush(mutator);
            self.barrier.inform(mutator);
        });
    }

    /// Takes the old values that have been flushed, which are records if a trace is marking.
    pub fn take_old_values(&self, state: &mut State) {
        for batch in self.barrier.old_values.take() {
            if self.barrier.stage().records() {
                self.barrier.snapshot.publish(batch.iter().copied().map(Object::from_address).collect());
            }
            state.old_values.push(batch);
        }
    }

    pub unsafe fn count_and_free(&self, cycle: &Cycle<'_>, state: &mut State, purpose: Purpose) {
        // SAFETY: see the block.
        unsafe {
            self.flush_threads();
            self.verify_references("Before Counting");
            self.take_old_values(state);
            let pinned = self.heap.pinned.lock().clone();
            pinned.iter().for_each(|&object| counts::set(object, PINNED));
            with_slots!(self.heap.encoding, S => self.count_with::<S>(cycle, state, purpose));
            pinned.iter().for_each(|object| _ = object.header_word().fetch_and(!PINNED, Relaxed));
            self.is_pause_due.store(false, Relaxed);
            self.verify_counts("After Counting", state);
        }
    }

    unsafe fn count_with<S: Slots>(&self, cycle: &Cycle<'_>, state: &mut State, purpose: Purpose) {
        let candidates = self.evacuation.lock().as_ref().map(|it| it.candidates.clone());
        let allocated = self.heap.young_bytes();
        // SAFETY: see the block.
        unsafe {
            let counted =
                cycle.trace(RootMode::Young, self.gang.size(), state.policy.free_after_trace, |trace| {
                    self.increment::<S>(cycle, trace, candidates.as_deref())
                });
            cycle.phase("Sweep Young", || {
                self.heap.sweep_young(counted.kept_bytes > 0, |memory| self.age(memory))
            });
            let mut owed = std::mem::take(&mut state.old_values);
            owed.extend(std::mem::replace(&mut state.roots, counted.roots));
            // Evacuation must see every decrement that is owed, so it waits for a pause with no backlog.
            if candidates.is_some() && !self.backlog.lock().is_busy {
                let increments = if purpose == Purpose::Evacuate {
                    usize::MAX
                } else {
                    state.policy.spare_increments(&counted.work)
                };
                cycle.phase("Evacuate", || {
                    self.evacuate::<S>(cycle, increments, [&mut owed, &mut state.roots])
                });
            }
            self.backlog.add(owed, self.barrier.stage());
            state.policy.note_pause(&counted.work, allocated, self);
            let reclaimed = allocated.saturating_sub(counted.work.promoted_bytes + counted.large_bytes);
            cycle.count("gap_bytes", self.heap.room().gaps as u64);
            cycle.count("free_bytes", self.heap.room().for_threads as u64);
            cycle.count("increments", counted.work.increments as u64);
            cycle.count("copied_bytes", counted.copied_bytes as u64);
            cycle.count("kept_bytes", (counted.kept_bytes + counted.large_bytes) as u64);
            cycle.count("reclaimed_young_bytes", reclaimed as u64);
        }
    }

    /// Hears that a block has gained old objects, or that a large object is old.
    pub unsafe fn age(&self, memory: Range<usize>) {
        let (heap, first) = (&self.heap, Object::from_address(memory.start));
        // SAFETY: see the block. Every logged slot has been rearmed.
        unsafe {
            (self.barrier.stage() == Stage::Preparing).then(|| heap.whiten(memory.clone()));
            if !heap.is_large(first) || heap.classes.layout_of(first).kind != Kind::PrimitiveArray {
                self.barrier.slots.set_young(memory, false);
            }
        }
    }
}
