//! A semispace collector. Objects are made in one half of the heap; when that is full, the live ones
//! are copied to the other. Nothing is remembered between collections, so there is no barrier.

mod copier;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::fast_path::{Shapes, StoreShape};
use molt_gc_api::{
    Allocation, Capabilities, Cause, ClassTable, Collector, CollectorFactory, ConfigError, Delegate,
    Encoding, FastPaths, HeapConfig, HeapDescription, Mutator, Object, Options, SpaceUsage,
};
use molt_gc_kit::{Cycle, HeapLimits, Reservation, Space, buffer, lock_safely};
use parking_lot::Mutex;

use copier::Copier;

pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "semispace",
    summary: "copies the live objects from one half of the heap to the other",
    spellings: &[],
    options: &[],
    create,
};

molt_gc_api::export_plugin!(FACTORY);

struct Heap {
    halves: [Space; 2],
    /// The half that is in use.
    active: AtomicUsize,
    /// The bounds of one half's size.
    limits: HeapLimits,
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
    _: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let whole = HeapLimits::new(config)?;
    let limits = HeapLimits { initial: whole.initial / 2, max: whole.max / 2 };
    let footprint = Space::footprint(limits.max);
    let (_memory, encoding) = Reservation::for_heap(2 * footprint, config.wide_slots)?;
    let starts = [0, footprint].map(|offset| _memory.range().start + offset);
    // SAFETY: each half has its own part of the new reservation, which is kept beside it.
    let halves = starts.map(|start| unsafe { Space::new("Heap", start..start + footprint, limits.initial) });
    let halves = halves.map(|half| half.poisoning(config.verify));
    let (active, next_cycle, verify) = (0.into(), 0.into(), config.verify);
    Ok(Box::new(Heap { halves, active, limits, next_cycle, verify, encoding, classes, delegate, _memory }))
}

impl Heap {
    fn space(&self) -> &Space {
        &self.halves[self.active.load(Relaxed)]
    }

    /// Collects, and serves the request before any other thread can take the room.
    fn flip(
        &self,
        mutator: &Mutator,
        number: &mut u64,
        cause: Cause,
        request: Option<Allocation>,
    ) -> Option<Object> {
        *number += 1;
        Cycle::in_pause(self, &*self.delegate, Some(mutator), (*number - 1, "Full", cause), |cycle| {
            self.retire_and_verify("before copying");
            let (from, to) = (self.space(), &self.halves[self.active.fetch_xor(1, Relaxed) ^ 1]);
            let (mode, classes, encoding) = (cycle.full_mode(), self.classes, self.encoding);
            // SAFETY: the world is stopped, and once the copier has run nothing in `from` is live.
            unsafe {
                to.resize(from.used().len().max(self.limits.initial));
                cycle.trace(mode, 1, self.limits.max - from.capacity() / 3, |trace| {
                    let (condemned, scanned) = (from.used(), to.used().end);
                    Copier { cycle, trace, mode, classes, encoding, condemned, to, scanned }.run();
                });
                from.clear();
                let wanted = 3 * to.used().len() + request.map_or(0, |request| request.size);
                to.resize(wanted.clamp(self.limits.initial, self.limits.max));
            }
            self.retire_and_verify("after copying");
            to.allocate(request?)
        })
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
        Capabilities::COLLECTS
    }

    fn fast_paths(&self) -> FastPaths {
        FastPaths::from_shapes(Shapes::with_plain_loads(buffer::SHAPE, StoreShape::Plain), self.encoding)
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe { buffer::retire(mutator) }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        // SAFETY: the mutator is the calling thread's.
        let attempt = || unsafe { buffer::allocate(mutator, self.space(), request) };
        let after_collecting = || {
            let mut number = lock_safely(&self.next_cycle, &*self.delegate, mutator);
            let mut causes = [Cause::AllocationFailure, Cause::LastResort].into_iter();
            // Another thread may have collected while this one waited for the lock.
            attempt()
                .or_else(|| causes.find_map(|cause| self.flip(mutator, &mut number, cause, Some(request))))
        };
        attempt().or_else(after_collecting).unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        self.flip(mutator, &mut lock_safely(&self.next_cycle, &*self.delegate, mutator), cause, None);
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        visit(self.space().usage(self.limits.max));
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        // SAFETY: the world is stopped.
        self.delegate.each_mutator(&mut |mutator| unsafe { buffer::retire(mutator) });
        visit(&HeapDescription::new(self.encoding, &[self.space().describe()]));
    }
}
