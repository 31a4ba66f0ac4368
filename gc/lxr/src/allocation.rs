//! Finding room for a new object, and making it.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Allocation, Cause, Mutator, Object, Stall};
use molt_gc_kit::lock_safely;

use crate::collector::Lxr;
use crate::pause::Purpose;

/// Zeroing more than this would hold up a pause.
const LONGEST_ZEROING: usize = 256 << 10;

/// How an attempt to allocate treats the policy.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    /// It fails when a pause is due.
    Budget,
    /// It fails only if there is no room. The world is stopped.
    Capacity,
}

/// In these methods, the mutator is the calling thread's.
impl Lxr {
    pub fn try_allocate(&self, mutator: &Mutator, request: Allocation, limit: Limit) -> Option<Object> {
        let allows =
            |room, allocated, size| limit == Limit::Capacity || self.budget.allows(room, allocated, size);
        let is_long = limit == Limit::Budget && request.size > LONGEST_ZEROING;
        let prepare =
            |zero: &mut dyn FnMut()| if is_long { self.delegate.block(mutator, zero) } else { zero() };
        // SAFETY: see the block.
        unsafe {
            self.heap.allocate(
                (mutator, request),
                allows,
                |taken| self.barrier.slots.set_young(taken, true),
                prepare,
            )
        }
    }

    /// Tries ever costlier ways to make room, and allocates.
    pub fn make_room(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        let overhead = &mut *lock_safely(&self.turn, &*self.delegate, mutator);
        overhead.begin_wait(self.delegate.now());
        let object = self.reclaim_for(mutator, request).or_else(|| {
            [Cause::AllocationFailure, Cause::LastResort].into_iter().find_map(|cause| {
                self.compact(mutator, cause, request.size, |cycle| {
                    let free = self.max.saturating_sub(self.heap.room().used());
                    overhead
                        .admits(cycle, free)
                        .then(|| self.try_allocate(mutator, request, Limit::Capacity))?
                })
            })
        });
        overhead.end_wait(self.delegate.now());
        object
    }

    /// The ways short of compacting.
    fn reclaim_for(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        let attempt = || self.try_allocate(mutator, request, Limit::Budget);
        let collect = |purpose| {
            self.pause(Some(mutator), &mut self.lock_state(mutator), purpose, Cause::AllocationFailure)
        };
        let unless_starved = || (!self.budget.is_starved(&self.heap)).then(attempt)?;
        let pause = |purpose| (collect(purpose), unless_starved()).1;
        let grow = |past_soft_max| {
            let has_grown = self.lock_state(mutator).policy.grow(&self.heap, request.size, past_soft_max);
            has_grown.then(attempt)?
        };
        let stall = |wait: &dyn Fn()| {
            let start = self.delegate.now();
            self.stalled.fetch_add(1, Relaxed);
            wait();
            self.stalled.fetch_sub(1, Relaxed);
            self.delegate.report_stall(Stall::Allocation, start);
            // Other threads may have used up what came free.
            unless_starved().or_else(|| (self.heap.young_bytes() > 0).then(|| pause(Purpose::Count))?)
        };
        let decrements = || self.delegate.block(mutator, &mut || self.backlog.wait_until_done());
        let trace = || self.await_trace(mutator, Cause::AllocationFailure);
        let is_tracing = || self.lock_state(mutator).trace.is_some();
        let is_worth_evacuating = || self.evacuation.lock().is_some();
        attempt()
            .or_else(|| pause(Purpose::Count))
            .or_else(|| grow(false))
            .or_else(|| stall(&decrements))
            .or_else(|| is_worth_evacuating().then(|| pause(Purpose::Evacuate))?)
            // One that is running cannot free what has died since its snapshot, so a new one follows it.
            .or_else(|| is_tracing().then(|| stall(&trace))?)
            .or_else(|| stall(&trace))
            .or_else(|| is_worth_evacuating().then(|| pause(Purpose::Evacuate))?)
            .or_else(|| grow(true))
    }
}
