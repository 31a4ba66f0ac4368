//! What a thread calls while its barriers are taken out.

use molt_gc_api::{
    Allocation, Capabilities, Cause, Collector, Encoding, HeapDescription, Mutator, Object, SpaceUsage,
};

/// A collector behind the trait's default accesses, which have no barrier.
pub struct Bare(pub Box<dyn Collector>);

impl Collector for Bare {
    fn encoding(&self) -> Encoding {
        self.0.encoding()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        self.0.allocate(mutator, request)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        self.0.collect(mutator, cause);
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        self.0.each_space(visit);
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        self.0.describe_heap(visit);
    }
}
