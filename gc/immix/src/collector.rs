//! The collector's side of the contract.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::fast_path::{Shapes, StoreShape};
use molt_gc_api::{
    Allocation, Capabilities, Cause, ClassTable, Collector, ConfigError, Delegate, Encoding, FastPaths,
    HeapConfig, HeapDescription, HeapSlot, Mutator, Object, Options, SpaceUsage, Usage,
};
use molt_gc_kit::{
    Allowance, Cycle, Edge, Gang, HeapLimits, LineHeap, OverheadLimit, Recheck, buffer, lock_safely,
    with_slots,
};
use parking_lot::Mutex;

use crate::policy::{Extent, Policy, STICKY};
use crate::trace::Collection;

/// Zeroing more than this would hold up a pause.
const LONGEST_ZEROING: usize = 256 << 10;

struct Immix {
    heap: LineHeap,
    gang: Gang,
    max: usize,
    /// The policy's capacity, and that less its headroom, for threads that do not hold the state.
    capacity: AtomicUsize,
    budget: AtomicUsize,
    verify: bool,
    delegate: Arc<dyn Delegate>,
    /// Held by the thread that collects, until it has the object that it collected for.
    state: Mutex<State>,
}

struct State {
    cycles: u64,
    policy: Policy,
    free_bytes: usize,
    overhead: OverheadLimit,
    recheck: Recheck,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let limits = HeapLimits::new(config)?;
    let (heap, policy) =
        (LineHeap::new(limits, config, options.get(&STICKY) == 1, classes)?, Policy::new(limits, options));
    heap.lines.pre_touch(limits.to_pre_touch(options));
    let (capacity, budget) = (policy.capacity.into(), (policy.capacity - policy.headroom).into());
    let (overhead, recheck) = (OverheadLimit::new(options, limits.max), Recheck::new(limits.initial));
    let state = Mutex::new(State { cycles: 0, policy, free_bytes: limits.max, overhead, recheck });
    let (gang, verify) = (Gang::for_pauses(config), config.verify);
    Ok(Box::new(Immix { heap, gang, max: limits.max, capacity, budget, verify, delegate, state }))
}

impl Immix {
    /// Runs one collection that makes room for `request`. Then, still in the pause, allocates that.
    fn pause(
        &self,
        mutator: &Mutator,
        state: &mut State,
        (extent, cause): (Extent, Cause),
        request: Option<Allocation>,
    ) -> Option<Object> {
        let (heap, name, id) = (&self.heap, format!("{extent:?}"), state.cycles);
        let State { cycles, policy, free_bytes, overhead, recheck } = state;
        *cycles += 1;
        // SAFETY: the world is stopped, and then buffers are retired.
        Cycle::in_pause(self, &*self.delegate, Some(mutator), (id, &name, cause), |cycle| unsafe {
            self.retire_and_verify("Before", &name);
            let start = self.delegate.now();
            let collection = Collection { heap, cycle, gang: &self.gang, free_bytes: *free_bytes };
            let reached = with_slots!(heap.encoding, S => match extent {
                Extent::Young => collection.trace::<S, false>(policy.choose(heap, extent)),
                Extent::Full => collection.trace::<S, true>(policy.choose(heap, extent)),
                Extent::Compact => (heap.compact::<S>(cycle, &self.gang, *free_bytes), 0).1,
            });
            policy.note(heap, extent, reached, request.map_or(0, |request| request.size));
            if extent != Extent::Young {
                heap.shrink_to(policy.capacity);
                recheck.note(start..self.delegate.now());
            }
            self.capacity.store(policy.capacity, Relaxed);
            self.budget.store(policy.capacity - policy.headroom, Relaxed);
            *free_bytes = self.max.saturating_sub(heap.used());
            self.retire_and_verify("After", &name);
            let request = request.filter(|_| match extent {
                // The blocks that it has freed give a full collection its room to defragment.
                Extent::Young => !policy.is_crowded(heap),
                Extent::Full | Extent::Compact => overhead.admits(cycle, *free_bytes),
            })?;
            heap.allocate(
                (mutator, request),
                Allowance { claimed: policy.capacity, used: policy.capacity },
                |zero| zero(),
            )
        })
    }

    fn retire(&self) {
        // SAFETY: the world is stopped whenever mutators are enumerated.
        self.delegate.each_mutator(&mut |mutator| unsafe { self.heap.retire(mutator) });
    }

    fn retire_and_verify(&self, moment: &str, name: &str) {
        self.retire();
        if self.verify {
            self.heap.describe(|description| self.delegate.verify(&format!("{moment} {name}"), description));
        }
    }

    unsafe fn note(&self, mutator: &Mutator, edge: Edge) {
        // SAFETY: the callers have the trait's contract.
        self.heap.barrier.iter().for_each(|barrier| _ = unsafe { barrier.note(mutator, edge) });
    }
}

impl Collector for Immix {
    fn encoding(&self) -> Encoding {
        self.heap.encoding
    }

    fn capabilities(&self) -> Capabilities {
        let plain = Capabilities::PLAIN_FRESH_STORES
            | Capabilities::PLAIN_NULL_STORES
            | Capabilities::PLAIN_REPEATED_STORES;
        Capabilities::COLLECTS | plain
    }

    fn fast_paths(&self) -> FastPaths {
        let plain = FastPaths::from_shapes(
            Shapes::with_plain_loads(buffer::SHAPE, StoreShape::Plain),
            self.encoding(),
        );
        let Some(barrier) = &self.heap.barrier else { return plain };
        let [store, compare_exchange] =
            [false, true].map(|exchanges| barrier.program(self.encoding(), exchanges));
        FastPaths { store, compare_exchange, ..plain }
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe {
            self.heap.retire(mutator);
            self.heap.barrier.iter().for_each(|barrier| barrier.log.detach(mutator));
        }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        let prepare = |zero: &mut dyn FnMut()| {
            if request.size > LONGEST_ZEROING { self.delegate.block(mutator, zero) } else { zero() }
        };
        let allowance =
            || Allowance { claimed: self.capacity.load(Relaxed), used: self.budget.load(Relaxed) };
        // SAFETY: the mutator is the calling thread's.
        let attempt = || unsafe { self.heap.allocate((mutator, request), allowance(), prepare) };
        let collect = || {
            let state = &mut *lock_safely(&self.state, &*self.delegate, mutator);
            let is_recheck = state.recheck.is_due(self.delegate.now(), state.policy.capacity);
            let young = (self.heap.barrier.is_some() && !is_recheck).then_some(Extent::Young);
            let ladder = young
                .into_iter()
                .chain([state.policy.whole_heap()])
                .chain((state.policy.whole_heap() == Extent::Full).then_some(Extent::Compact));
            let mut ladder = ladder
                .map(|extent| (extent, Cause::AllocationFailure))
                .chain([(Extent::Compact, Cause::LastResort)]);
            state.overhead.begin_wait(self.delegate.now());
            let object =
                attempt().or_else(|| ladder.find_map(|rung| self.pause(mutator, state, rung, Some(request))));
            state.overhead.end_wait(self.delegate.now());
            object
        };
        attempt().or_else(collect).unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        let state = &mut *lock_safely(&self.state, &*self.delegate, mutator);
        let extent = match (cause, state.cycles % 16) {
            (Cause::LastResort, _) | (Cause::Stress, 15) => Extent::Compact,
            (Cause::Stress, 7) => Extent::Full,
            _ if cause.demands_full_collection() || self.heap.barrier.is_none() => state.policy.whole_heap(),
            _ => Extent::Young,
        };
        self.pause(mutator, state, (extent, cause), None);
    }

    unsafe fn store(&self, mutator: &Mutator, _: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            self.note(mutator, Edge::Slot(slot));
            slot.write(self.encoding(), value);
        }
    }

    unsafe fn compare_exchange(
        &self,
        mutator: &Mutator,
        _: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            self.note(mutator, Edge::Slot(slot));
            slot.compare_exchange(self.encoding(), expected, value)
        }
    }

    unsafe fn copy_elements(
        &self,
        mutator: &Mutator,
        _: Object,
        from: HeapSlot,
        target: Object,
        to: HeapSlot,
        count: usize,
    ) {
        // SAFETY: the trait's contract.
        unsafe {
            let is_young =
                |object: Object| !object.is_null() && self.heap.lines.line(object.address()).is_young();
            from.copy_to(to, count, self.encoding());
            for slot in
                (0..if is_young(target) { 0 } else { count }).map(|index| to.step(index, self.encoding()))
            {
                is_young(slot.read(self.encoding())).then(|| self.note(mutator, Edge::Slot(slot)));
            }
        }
    }

    unsafe fn unmount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.note(mutator, Edge::Stack(owner)) }
    }

    unsafe fn pin(&self, _: &Mutator, object: Object) -> bool {
        self.heap.pinned.lock().push(object);
        true
    }

    unsafe fn unpin(&self, _: &Mutator, object: Object) {
        self.heap.pinned.lock().extract_if(.., |pinned| *pinned == object).next();
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        let used = self.heap.used().min(self.max);
        let usage = Usage { used, committed: self.capacity.load(Relaxed).max(used), max: self.max };
        visit(SpaceUsage { name: "Heap".into(), usage });
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        self.retire();
        self.heap.describe(visit);
    }
}
