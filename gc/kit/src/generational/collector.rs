//! The collector's side of the contract: its barrier, and when it runs which collection.

use std::sync::Arc;

use molt_gc_api::fast_path::{Shapes, StoreShape};
use molt_gc_api::{
    Allocation, Capabilities, Cause, ClassTable, Collector, ConfigError, Delegate, Encoding, FastPaths,
    HeapConfig, HeapDescription, HeapSlot, HotSpotNames, Mutator, Object, SpaceUsage,
};
use parking_lot::Mutex;

use super::{Heap, Policy, Scavenge, Sizing};
use crate::{
    Area, Compaction, Cycle, Gang, MarkCompact, OverheadLimit, PinGate, Recheck, Space, buffer, lock_safely,
    with_slots,
};

/// Under `--gc-stress`, one cycle in this many is full.
const STRESS_FULL_INTERVAL: u64 = 16;

#[derive(Clone, Copy)]
enum Extent {
    Young,
    /// It makes room for so many bytes if it can.
    Full(usize),
}

/// A whole collector, given its policy.
pub struct Generational<P> {
    gang: Gang,
    heap: Heap,
    sizing: Sizing,
    pins: PinGate,
    verify: bool,
    delegate: Arc<dyn Delegate>,
    /// Held by the thread that collects, until it has the object that it collected for.
    state: Mutex<State<P>>,
}

struct State<P> {
    cycles: u64,
    policy: P,
    /// A decaying average of what young collections promote.
    expected_promotion: usize,
    /// How much of the maximum heap the last collection left free.
    free_bytes: usize,
    compactor: MarkCompact,
    overhead: OverheadLimit,
    recheck: Recheck,
}

impl<P: Policy> Generational<P> {
    /// Reserves the heap.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(
        config: &HeapConfig,
        sizing: Sizing,
        policy: P,
        gang: Gang,
        classes: ClassTable,
        delegate: Arc<dyn Delegate>,
    ) -> Result<Self, ConfigError> {
        let heap = Heap::new(&sizing, gang.size(), config, classes)?;
        let (compactor, free_bytes) = (MarkCompact::new(&heap.reserved())?, sizing.max_heap());
        let (overhead, recheck) = (sizing.overhead, Recheck::new(sizing.initial().total()));
        let state = Mutex::new(State {
            cycles: 0,
            policy,
            expected_promotion: 0,
            free_bytes,
            compactor,
            overhead,
            recheck,
        });
        let pins = PinGate::new(buffer::FIRST_FREE_WORD);
        Ok(Self { gang, heap, sizing, pins, verify: config.verify, delegate, state })
    }

    /// Collects ever harder until the request fits.
    #[cold]
    fn collect_and_allocate(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        if self.pins.is_held_by(mutator) {
            return self.heap.allocate_old(request);
        }
        let state = &mut *lock_safely(&self.state, &*self.delegate, mutator);
        // Each attempt after a collection is made inside its pause, before others can take the room.
        let attempt = || self.heap.allocate(mutator, request).or_else(|| self.heap.allocate_old(request));
        let mut object = self.heap.allocate(mutator, request);
        state.overhead.begin_wait(self.delegate.now());
        if object.is_none() && state.recheck.is_due(self.delegate.now(), self.heap.old.used().len()) {
            object = self.pause(mutator, state, Extent::Full(request.size), Cause::Heuristic, attempt);
        } else if object.is_none() && !self.heap.is_large(request.size) && self.promotion_should_fit(state) {
            object = self.pause(mutator, state, Extent::Young, Cause::AllocationFailure, attempt);
        }
        for cause in [Cause::AllocationFailure, Cause::LastResort] {
            object =
                object.or_else(|| self.pause(mutator, state, Extent::Full(request.size), cause, attempt));
        }
        state.overhead.end_wait(self.delegate.now());
        object
    }

    fn promotion_should_fit(&self, state: &State<P>) -> bool {
        state.expected_promotion < self.heap.old.free().len()
    }

    fn young(&self, state: &mut State<P>, cycle: &Cycle<'_>) {
        let (heap, gang) = (&self.heap, &self.gang);
        let (old_top, scavenge) =
            (heap.old.used().end, Scavenge { heap, cycle, gang, free_bytes: state.free_bytes });
        // SAFETY: `pause` has prepared the heap.
        unsafe { heap.resize(with_slots!(heap.encoding, S => state.policy.collect_young::<S>(&scavenge))) };
        state.expected_promotion = (state.expected_promotion + heap.old.used().end - old_top) / 2;
    }

    fn full(&self, state: &mut State<P>, cycle: &Cycle<'_>, wanted: usize) {
        let (heap, sizing, cause) = (&self.heap, &self.sizing, cycle.cause());
        let [old, young @ ..] = heap.spaces();
        let area = |space: &Space| Area { used: space.used(), limit: space.reserved().end, is_fixed: false };
        let start = self.delegate.now();
        state.policy.before_full(cycle);
        let job = Compaction {
            classes: heap.classes,
            gang: &self.gang,
            areas: &|_| heap.spaces().map(area).into(),
            starts: Some(&heap.starts),
            free_bytes: state.free_bytes,
            dead_allowance: &|live| sizing.dead_allowance(live + wanted, cause),
        };
        // SAFETY: `pause` has prepared the heap, and afterwards all that lives is old.
        unsafe {
            let top = with_slots!(heap.encoding, S => state.compactor.collect::<S>(cycle, &job))[0].end;
            heap.cards.clean_range(old.used());
            old.set_top(top);
            young.into_iter().for_each(|space| space.clear());
            let live = old.used().len();
            // A request that cannot be met must not inflate the heap, or squeeze out eden.
            let needed = if live + wanted <= sizing.max_heap() { live + wanted } else { live };
            heap.resize(state.policy.after_full(cycle, heap.sizes(), needed));
        }
        state.recheck.note(start..self.delegate.now());
        // Only a young collection can measure it again, so the estimate must not rule them out.
        state.expected_promotion = state.expected_promotion.min(old.free().len() / 2);
    }

    /// Runs one cycle, with the world stopped, nothing pinned and the heap walkable. Then, still in the
    /// pause, runs `after`, unless it is time to give up or the old generation is beyond its capacity.
    fn pause<R>(
        &self,
        mutator: &Mutator,
        state: &mut State<P>,
        extent: Extent,
        cause: Cause,
        after: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let (delegate, id) = (&*self.delegate, state.cycles);
        let is_full = matches!(extent, Extent::Full(_));
        let name = if is_full { "Full" } else { "Young" };
        state.cycles += 1;
        self.pins.without_pins(delegate, mutator, || {
            Cycle::in_pause(self, delegate, Some(mutator), (id, name, cause), |cycle| {
                self.retire_buffers();
                self.verify("Before", name);
                match extent {
                    Extent::Young => self.young(state, cycle),
                    Extent::Full(wanted) => self.full(state, cycle, wanted),
                }
                self.verify("After", name);
                state.free_bytes = self.sizing.max_heap().saturating_sub(self.usage().used);
                let is_for_room = matches!(extent, Extent::Full(1..));
                let is_futile = is_for_room && !state.overhead.admits(cycle, state.free_bytes);
                if is_futile || is_full && state.policy.gives_up() || self.heap.overflow() != 0 {
                    None
                } else {
                    after()
                }
            })
        })
    }

    fn retire_buffers(&self) {
        // SAFETY: the world is stopped whenever mutators are enumerated.
        self.delegate.each_mutator(&mut |mutator| unsafe { buffer::retire(mutator) });
    }

    fn verify(&self, moment: &str, name: &str) {
        if self.verify {
            let phase = format!("{moment} {name}");
            self.heap.describe(|description| self.delegate.verify(&phase, description));
            // SAFETY: this runs in a pause, and the VM's verifier has returned.
            unsafe { self.heap.verify_cards(&phase) };
        }
    }
}

impl<P: Policy> Collector for Generational<P> {
    #[inline]
    fn encoding(&self) -> Encoding {
        self.heap.encoding
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::COLLECTS | Capabilities::PLAIN_FRESH_STORES | Capabilities::PLAIN_NULL_STORES
    }

    fn fast_paths(&self) -> FastPaths {
        let store = StoreShape::CardMark(self.heap.cards.barrier());
        FastPaths::from_shapes(Shapes::with_plain_loads(buffer::SHAPE, store), self.encoding())
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe { buffer::retire(mutator) }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        let object = self.heap.allocate(mutator, request);
        object.or_else(|| self.collect_and_allocate(mutator, request)).unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        if self.pins.is_held_by(mutator) {
            return;
        }
        let state = &mut *lock_safely(&self.state, &*self.delegate, mutator);
        let is_full = cause.demands_full_collection()
            || cause == Cause::Stress && (state.cycles + 1).is_multiple_of(STRESS_FULL_INTERVAL)
            || !self.promotion_should_fit(state);
        if is_full || self.pause(mutator, state, Extent::Young, cause, || Some(())).is_none() {
            self.pause(mutator, state, Extent::Full(0), cause, || Some(()));
        }
    }

    unsafe fn store(&self, _mutator: &Mutator, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            slot.write(self.encoding(), value);
            self.heap.cards.dirty(slot.address());
        }
    }

    unsafe fn compare_exchange(
        &self,
        _mutator: &Mutator,
        _holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            let found = slot.compare_exchange(self.encoding(), expected, value);
            self.heap.cards.dirty(slot.address());
            found
        }
    }

    unsafe fn copy_elements(
        &self,
        _: &Mutator,
        _: Object,
        from: HeapSlot,
        target: Object,
        to: HeapSlot,
        count: usize,
    ) {
        // SAFETY: the trait's contract.
        unsafe {
            from.copy_to(to, count, self.encoding());
            if target.address() < self.heap.young_start() {
                self.heap.cards.dirty_range(to.address()..to.step(count, self.encoding()).address());
            }
        }
    }

    unsafe fn pin(&self, mutator: &Mutator, _object: Object) -> bool {
        self.pins.pin(mutator)
    }

    unsafe fn unpin(&self, mutator: &Mutator, _object: Object) {
        self.pins.unpin(mutator);
    }

    unsafe fn unmount_continuation(&self, _mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.heap.cards.dirty(owner.address()) }
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        // The young spaces' maximum is their present size, because the old generation can have the rest.
        let [old, young @ ..] = self.heap.spaces();
        let young_bytes: usize = young.iter().map(|space| space.capacity()).sum();
        young.into_iter().for_each(|space| visit(space.usage(space.capacity())));
        visit(old.usage(self.sizing.max_heap().saturating_sub(young_bytes)));
    }

    fn hotspot_names(&self) -> HotSpotNames {
        P::HOTSPOT_NAMES
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        self.retire_buffers();
        self.heap.describe(visit);
    }
}
