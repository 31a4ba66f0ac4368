//! Epsilon allocates and never collects. It needs no barrier and no thread, and nothing ever moves.
//! It is the least that a collector can be, and the baseline against which others' costs show.

use std::sync::Arc;

use molt_gc_api::fast_path::{Shapes, StoreShape};
use molt_gc_api::{
    Allocation, BeanName, BeanRole, Capabilities, Cause, ClassTable, Collector, CollectorFactory,
    ConfigError, Delegate, Encoding, FastPaths, HeapConfig, HeapDescription, HeapSlot, HotSpotNames, Mutator,
    Object, Options, PoolName, PoolRole, SpaceUsage,
};
use molt_gc_kit::{HeapLimits, Reservation, Space, buffer};

/// `--gc epsilon`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "epsilon",
    summary: "never collects: a full heap is an OutOfMemoryError",
    spellings: &["-XX:+UseEpsilonGC", "-Xgcpolicy:nogc"],
    options: &[HeapLimits::PRE_TOUCH],
    create,
};

struct Epsilon {
    space: Space,
    encoding: Encoding,
    delegate: Arc<dyn Delegate>,
    _heap: Reservation,
}

fn create(
    config: &HeapConfig,
    options: &Options,
    _classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let limits @ HeapLimits { max, .. } = HeapLimits::new(config)?;
    let (heap, encoding) = Reservation::for_heap(Space::footprint(max), config.wide_slots)?;
    // SAFETY: the reservation is new, and is kept beside the space.
    let space = unsafe { Space::new("Heap", heap.range(), max) };
    space.pre_touch(limits.to_pre_touch(options));
    Ok(Box::new(Epsilon { space, encoding, delegate, _heap: heap }))
}

const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::new(
    &[PoolName::new("Heap", "Epsilon Heap", PoolRole::Old)],
    &[BeanName::new("", "Epsilon Heap", BeanRole::Full)],
);

impl Collector for Epsilon {
    fn encoding(&self) -> Encoding {
        self.encoding
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::PLAIN_FRESH_STORES | Capabilities::PLAIN_NULL_STORES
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
        unsafe { buffer::allocate(mutator, &self.space, request) }.unwrap_or(Object::NULL)
    }

    fn collect(&self, _mutator: &Mutator, _cause: Cause) {}

    unsafe fn copy_elements(
        &self,
        _: &Mutator,
        _: Object,
        from: HeapSlot,
        _: Object,
        to: HeapSlot,
        count: usize,
    ) {
        // SAFETY: the trait's contract.
        unsafe { from.copy_to(to, count, self.encoding) }
    }

    unsafe fn pin(&self, _mutator: &Mutator, _object: Object) -> bool {
        true
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        visit(self.space.usage(self.space.capacity()));
    }

    fn hotspot_names(&self) -> HotSpotNames {
        HOTSPOT_NAMES
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        // SAFETY: the world is stopped.
        self.delegate.each_mutator(&mut |mutator| unsafe { buffer::retire(mutator) });
        visit(&HeapDescription::new(self.encoding, &[self.space.describe()]));
    }
}
