//! The slow path of allocation, and what happens when the heap is full.

use molt_gc_api::{Allocation, Cause, Mutator, Object, Stall};
use molt_gc_kit::cells::{Cache, Colour, SizeClass};
use molt_gc_kit::lock_safely;

use crate::collector::Shared;

/// Zeroing more than this would keep a quantum waiting, so the thread counts as stopped meanwhile.
const LONGEST_ZEROING: usize = 128 << 10;

/// `mutator` is the calling thread's.
#[inline]
pub fn object(shared: &Shared, mutator: &Mutator, request: Allocation) -> Option<Object> {
    let address = match SizeClass::of(request.size) {
        Some(class) => cell(shared, mutator, class)?,
        None => large(shared, mutator, request.size)?,
    };
    // SAFETY: the memory is zeroed, and is this thread's.
    Some(unsafe { request.place(address) })
}

#[inline]
fn cell(shared: &Shared, mutator: &Mutator, class: SizeClass) -> Option<usize> {
    // SAFETY: the mutator is the calling thread's, and no use spans a safepoint.
    let cache = || unsafe { Cache::of(mutator) };
    loop {
        if let Some(cell) = cache().take(&shared.heap, class, shared.barrier.colour(mutator)) {
            return Some(cell);
        }
        find_room(shared, mutator, class.cell(), || cache().next_span(&shared.heap, class).then_some(()))?;
        // A page fault in a running thread would keep a quantum waiting.
        if let Some(mut take_faults) = shared.heap.page_faults_due(false) {
            shared.delegate.block(mutator, &mut take_faults);
        }
    }
}

#[inline(never)]
fn large(shared: &Shared, mutator: &Mutator, size: usize) -> Option<usize> {
    let prepare = |zero: &mut dyn FnMut()| match shared.heap.page_faults_due(true) {
        None if size <= LONGEST_ZEROING => zero(),
        take_faults => {
            shared.delegate.block(mutator, &mut || (take_faults.iter().for_each(|it| it()), zero()).1)
        }
    };
    let is_marked = || shared.barrier.colour(mutator) == Colour::Marked;
    // SAFETY: `prepare` zeroes, and no safepoint follows a successful attempt.
    find_room(shared, mutator, size, || unsafe { shared.heap.claim_large(size, prepare, is_marked) })
}

/// Makes `attempt` to get `size` bytes succeed if any collection can, and starts a cycle if it is time for one.
#[inline(never)]
fn find_room<R>(
    shared: &Shared,
    mutator: &Mutator,
    size: usize,
    mut attempt: impl FnMut() -> Option<R>,
) -> Option<R> {
    // While another thread waits for room, what a cycle frees is for that thread first.
    let room = if shared.exhaustion.is_locked() { None } else { attempt() };
    let room = room.or_else(|| collect_until(shared, mutator, size, attempt));
    if shared.trigger.is_reached(&shared.heap) {
        shared.trigger.disarm();
        shared.control.request(Cause::Heuristic);
    }
    room
}

/// Allocation has outrun the collector, which now works in single pauses, ever harder.
#[cold]
fn collect_until<R>(
    shared: &Shared,
    mutator: &Mutator,
    size: usize,
    mut attempt: impl FnMut() -> Option<R>,
) -> Option<R> {
    let Shared { delegate, heap, control, exhaustion, .. } = shared;
    let start = delegate.now();
    let overhead = &mut *lock_safely(exhaustion, &**delegate, mutator);
    overhead.begin_wait(delegate.now());
    *shared.awaited_size.lock() = Some(size);
    let found = attempt().or_else(|| {
        let mut has_run = false;
        delegate.block(mutator, &mut || has_run = control.finish_cycle(Cause::AllocationFailure));
        let mut attempt_after = |cause| {
            overhead.judge(delegate.now(), cause, heap.room());
            (!overhead.is_exceeded()).then(&mut attempt)?
        };
        let found = if has_run { attempt_after(Cause::AllocationFailure) } else { None };
        found.or_else(|| {
            [Cause::AllocationFailure, Cause::LastResort].into_iter().find_map(|cause| {
                delegate.block(mutator, &mut || control.run_cycle(cause));
                attempt_after(cause)
            })
        })
    });
    *shared.awaited_size.lock() = None;
    overhead.end_wait(delegate.now());
    delegate.report_stall(Stall::Allocation, start);
    found
}
