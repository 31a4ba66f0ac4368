//! The slow path of allocation, and what happens when the heap is full.

use molt_gc_api::{Allocation, Cause, Mutator, Object, Stall};
use molt_gc_kit::lock_safely;

use crate::cache::Cache;
use crate::collector::Shared;
use crate::control::Control;
use crate::size_class::SizeClass;

/// Zeroing more than this would keep a quantum waiting, so the thread counts as stopped meanwhile.
const LONGEST_ZEROING: usize = 128 << 10;

/// `mutator` is the calling thread's.
#[inline]
pub fn object(shared: &Shared, mutator: &Mutator, request: Allocation) -> Option<Object> {
    let address = match SizeClass::of(request.size) {
        Some(class) => cell(shared, mutator, class)?,
        None => regions(shared, mutator, request.size)?,
    };
    // SAFETY: the memory is zeroed, and is this thread's.
    Some(unsafe { request.place(address) })
}

#[inline]
fn cell(shared: &Shared, mutator: &Mutator, class: SizeClass) -> Option<usize> {
    // SAFETY: the mutator is the calling thread's, and no use spans a safepoint.
    let cache = || unsafe { Cache::of(mutator) };
    loop {
        if let Some(cell) = cache().take(class) {
            return Some(cell);
        }
        if !cache().next_run(&shared.heap, class, shared.barrier.allocates_marked(mutator)) {
            find_room(shared, mutator, || cache().next_span(&shared.heap, class).then_some(()))?;
        }
    }
}

#[inline(never)]
fn regions(shared: &Shared, mutator: &Mutator, size: usize) -> Option<usize> {
    let heap = &shared.heap;
    let claim = find_room(shared, mutator, || heap.claim_large(size))?;
    if size > LONGEST_ZEROING {
        shared.delegate.block(mutator, &mut || claim.zero(size));
    } else {
        claim.zero(size);
    }
    let start = claim.start();
    heap.commit_large(claim);
    if shared.barrier.allocates_marked(mutator) {
        // SAFETY: the address is in the heap.
        unsafe { heap.marks.mark_cells(start..start + 8, 8) };
    }
    Some(start)
}

/// Makes `attempt` succeed if any collection can, and starts a cycle if it is time for one.
#[inline(never)]
fn find_room<R>(shared: &Shared, mutator: &Mutator, mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    // While another thread waits for room, what a cycle frees is for that thread first.
    let room = if shared.exhaustion.is_locked() { None } else { attempt() };
    let room = room.or_else(|| collect_until(shared, mutator, attempt));
    if shared.trigger.is_reached(&shared.heap) {
        shared.trigger.disarm();
        shared.control.request(Cause::Heuristic);
    }
    // A page fault in a running thread would keep a quantum waiting.
    if let Some(mut take_faults) = shared.heap.page_faults_due() {
        shared.delegate.block(mutator, &mut take_faults);
    }
    room
}

/// Allocation has outrun the collector, which now works in single pauses, ever harder.
#[cold]
fn collect_until<R>(shared: &Shared, mutator: &Mutator, mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    type Remedy = fn(&Control, Cause);
    let remedies: [(Remedy, _); _] = [
        (Control::finish_cycle, Cause::AllocationFailure),
        (Control::run_cycle, Cause::AllocationFailure),
        (Control::run_cycle, Cause::LastResort),
    ];
    let Shared { delegate, heap, control, exhaustion, .. } = shared;
    let start = delegate.now();
    let overhead = &mut *lock_safely(exhaustion, &**delegate, mutator);
    overhead.begin_wait(delegate.now());
    let found = attempt().or_else(|| {
        remedies.into_iter().find_map(|(remedy, cause)| {
            delegate.block(mutator, &mut || remedy(control, cause));
            overhead.judge(delegate.now(), cause, heap.limits.max - heap.usage().used);
            (!overhead.is_exceeded()).then(&mut attempt)?
        })
    });
    overhead.end_wait(delegate.now());
    delegate.report_stall(Stall::Allocation, start);
    found
}
