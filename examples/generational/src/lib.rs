//! The semispace collector with a nursery. A young collection copies the nursery's survivors to the old
//! half in use, and finds them from the roots and from the objects that the barrier remembered.
//!
//! ```text
//! | old half 0 | nursery | old half 1 |
//! ```
//!
//! The nursery lies in the middle, so that with either half it is one range to condemn.

mod barrier;
mod copier;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::fast_path::{Shapes, StoreShape};
use molt_gc_api::{
    Allocation, Capabilities, Cause, ClassTable, Collector, CollectorFactory, ConfigError, Delegate,
    Encoding, FastPaths, HeapConfig, HeapDescription, HeapSlot, Mutator, Object, OptionKind, OptionSpec,
    Options, RootMode, SpaceUsage,
};
use molt_gc_kit::{Cycle, HeapLimits, Reservation, Space, buffer, lock_safely};
use parking_lot::Mutex;

use barrier::Barrier;
use copier::Copier;

const NURSERY: OptionSpec = OptionSpec {
    name: "nursery",
    kind: OptionKind::Size,
    default: "32m",
    help: "the nursery's size, up to a sixteenth of the heap",
    spellings: &[],
};

pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "generational",
    summary: "a nursery and a remembered set in front of two semispaces",
    spellings: &[],
    options: &[NURSERY],
    create,
};

molt_gc_api::export_plugin!(FACTORY);

struct Heap {
    nursery: Space,
    halves: [Space; 2],
    /// The half that is in use.
    active: AtomicUsize,
    /// The most that an old half holds. Its reservation has room for a full nursery on top.
    largest_half: usize,
    barrier: Barrier,
    /// The next cycle's number. Whoever holds the lock may collect.
    next_cycle: Mutex<u64>,
    verify: bool,
    encoding: Encoding,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
    _memory: Reservation,
}

fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let max = HeapLimits::new(config)?.max;
    let young = (options.get(&NURSERY) as usize).min(max / 16).max(1).next_multiple_of(4096);
    let largest_half = (max - young) / 2 / 8 * 8;
    let (half, middle) = (Space::footprint(largest_half + young), Space::footprint(young));
    let (_memory, encoding) = Reservation::for_heap(2 * half + middle, config.wide_slots)?;
    let start = _memory.range().start;
    // SAFETY: each space has its own part of the new reservation, which is kept beside it.
    let space = |name, offset, bytes| unsafe {
        Space::new(name, start + offset..start + offset + bytes, young).poisoning(config.verify)
    };
    let nursery = space("Nursery", half, middle);
    Ok(Box::new(Heap {
        barrier: Barrier::new(nursery.reserved()),
        nursery,
        halves: [space("Old", 0, half), space("Old", half + middle, half)],
        active: 0.into(),
        largest_half,
        next_cycle: 0.into(),
        verify: config.verify,
        encoding,
        classes,
        delegate,
        _memory,
    }))
}

impl Heap {
    fn old(&self) -> &Space {
        &self.halves[self.active.load(Relaxed)]
    }

    fn is_large(&self, request: Allocation) -> bool {
        request.size > self.nursery.capacity() / 2
    }

    /// Whether the survivors of another nursery might not fit.
    fn is_overfull(&self) -> bool {
        self.old().used().len() > self.largest_half
    }

    /// Collects, and serves the request before any other thread can take the room.
    fn run_cycle(
        &self,
        mutator: &Mutator,
        number: &mut u64,
        cause: Cause,
        request: Option<Allocation>,
    ) -> Option<Object> {
        let large = request.filter(|&request| self.is_large(request)).map_or(0, |request| request.size);
        let is_full =
            cause.demands_full_collection() || self.old().free().len() < self.nursery.capacity() + large;
        let name = if is_full { "Full" } else { "Young" };
        *number += 1;
        Cycle::in_pause(self, &*self.delegate, Some(mutator), (*number - 1, name, cause), |cycle| {
            self.retire_and_verify("before copying");
            // SAFETY: the world is stopped.
            unsafe { if is_full { self.collect_all(cycle, large) } else { self.collect_nursery(cycle) } };
            self.retire_and_verify("after copying");
            if large > 0 { self.old() } else { &self.nursery }
                .allocate(request.filter(|_| !self.is_overfull())?)
        })
    }

    /// # Safety
    /// The world is stopped, and the threads have no buffers.
    unsafe fn collect_nursery(&self, cycle: &Cycle<'_>) {
        let (remembered, capacity) = (self.barrier.take(), self.old().capacity());
        cycle.count("remembered_objects", remembered.len() as u64);
        // SAFETY: the caller's promise.
        unsafe {
            self.evacuate(cycle, RootMode::All, &self.nursery, &remembered);
            self.old().resize(capacity);
        }
    }

    /// # Safety
    /// As for `collect_nursery`.
    unsafe fn collect_all(&self, cycle: &Cycle<'_>, extra: usize) {
        let from = &self.halves[self.active.fetch_xor(1, Relaxed)];
        self.barrier.take();
        // SAFETY: the caller's promise, and afterwards nothing in `from` is live.
        unsafe {
            self.evacuate(cycle, cycle.full_mode(), from, &[]);
            from.clear();
            let wanted = 2 * (self.old().used().len() + self.nursery.capacity()) + extra;
            self.old().resize(wanted.min(self.largest_half));
        }
    }

    /// Copies the live objects of the nursery and of `from` to the old half in use.
    ///
    /// # Safety
    /// As for `collect_nursery`.
    unsafe fn evacuate(&self, cycle: &Cycle<'_>, mode: RootMode, from: &Space, remembered: &[Object]) {
        let (to, classes, encoding) = (self.old(), self.classes, self.encoding);
        let (nursery, other) = (self.nursery.reserved(), from.reserved());
        let condemned = nursery.start.min(other.start)..nursery.end.max(other.end);
        // SAFETY: the caller's promise.
        unsafe { to.resize(self.largest_half + self.nursery.capacity()) };
        cycle.trace(mode, 1, self.largest_half.saturating_sub(to.used().len()), |trace| {
            let scanned = to.used().end;
            let mut copier = Copier { cycle, trace, mode, classes, encoding, condemned, to, scanned };
            remembered.iter().for_each(|&holder| copier.scan(holder));
            copier.run();
        });
        // SAFETY: the survivors have left.
        unsafe { self.nursery.clear() };
    }

    /// Takes back the threads' buffers, and checks the heap if `--gc-verify` asks.
    fn retire_and_verify(&self, phase: &str) {
        self.describe_heap(&mut |heap| {
            if self.verify {
                self.delegate.verify(phase, heap);
            }
        });
    }
}

impl Collector for Heap {
    fn encoding(&self) -> Encoding {
        self.encoding
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::COLLECTS | Capabilities::PLAIN_NULL_STORES
    }

    fn fast_paths(&self) -> FastPaths {
        let calls =
            FastPaths::from_shapes(Shapes::with_plain_loads(buffer::SHAPE, StoreShape::Call), self.encoding);
        FastPaths { store: self.barrier.fast_path(self.encoding), ..calls }
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe { buffer::retire(mutator) }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        let attempt = || match self.is_large(request) {
            _ if self.is_overfull() => None,
            true => self.old().allocate(request),
            // SAFETY: the mutator is the calling thread's.
            false => unsafe { buffer::allocate(mutator, &self.nursery, request) },
        };
        let after_collecting = || {
            let mut number = lock_safely(&self.next_cycle, &*self.delegate, mutator);
            let mut causes = [Cause::AllocationFailure, Cause::LastResort].into_iter();
            // Another thread may have collected while this one waited for the lock.
            attempt().or_else(|| {
                causes.find_map(|cause| self.run_cycle(mutator, &mut number, cause, Some(request)))
            })
        };
        attempt().or_else(after_collecting).unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        self.run_cycle(mutator, &mut lock_safely(&self.next_cycle, &*self.delegate, mutator), cause, None);
    }

    unsafe fn store(&self, _: &Mutator, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            self.barrier.note_store(holder, value);
            slot.write(self.encoding, value);
        }
    }

    unsafe fn compare_exchange(
        &self,
        _: &Mutator,
        holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            self.barrier.note_store(holder, value);
            slot.compare_exchange(self.encoding, expected, value)
        }
    }

    /// A stack is written without barriers, so it may now refer to anything.
    unsafe fn unmount_continuation(&self, _: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.barrier.remember(owner) }
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        visit(self.nursery.usage(self.nursery.capacity()));
        visit(self.old().usage(self.largest_half));
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        // SAFETY: the world is stopped.
        self.delegate.each_mutator(&mut |mutator| unsafe { buffer::retire(mutator) });
        let mut regions = [self.nursery.describe(), self.old().describe()];
        regions.sort_by_key(|region| region.start);
        visit(&HeapDescription::new(self.encoding, &regions));
    }
}
