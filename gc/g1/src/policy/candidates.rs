//! The old regions that are worth evacuating.

use molt_gc_kit::Costs;

use crate::heap::Heap;
use crate::region::Role;

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub index: usize,
    pub live_bytes: usize,
}

impl Candidate {
    /// The time to evacuate it.
    pub fn cost(self, heap: &Heap, costs: &Costs) -> f64 {
        costs.work(heap.region(self.index).remembered.lock().count(), self.live_bytes)
    }

    fn gain(self, heap: &Heap) -> usize {
        heap.regions.size() - self.live_bytes
    }
}

/// Each has a remembered set. Once sorted, those that free the most for their cost come first.
#[derive(Debug, Default)]
pub struct Candidates {
    list: Vec<Candidate>,
    /// How many each mixed pause must take, for all to be gone in time.
    quota: usize,
}

impl Candidates {
    /// Starts to track a region, whose remembered set the caller sees completed.
    pub fn add(&mut self, heap: &Heap, candidate: Candidate) {
        heap.set_role(heap.region(candidate.index), Role::Tracked);
        self.list.push(candidate);
    }

    /// Sorts them, and drops the worst for as long as that gives up no more than `waste` bytes.
    pub(super) fn sort_and_prune(&mut self, heap: &Heap, costs: &Costs, mut waste: usize) {
        self.list.sort_by_cached_key(|it| (1e6 * it.cost(heap, costs) / it.gain(heap).max(1) as f64) as u64);
        while let Some(worst) = self.list.pop_if(|worst| worst.gain(heap) <= waste) {
            waste -= worst.gain(heap);
            heap.untrack(heap.region(worst.index));
        }
    }

    pub(super) fn spread_over(&mut self, pauses: usize) {
        self.quota = self.list.len().div_ceil(pauses);
    }

    pub(super) fn quota(&self) -> usize {
        self.quota.max(1)
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Those that are not pinned, best first.
    pub fn movable(&self, heap: &Heap) -> impl Iterator<Item = Candidate> {
        self.list.iter().copied().filter(|candidate| !heap.region(candidate.index).is_pinned())
    }

    /// Forgets those that a pause has condemned.
    pub fn remove_condemned(&mut self, heap: &Heap) {
        self.list.retain(|candidate| !heap.role(heap.region(candidate.index)).is_condemned());
    }

    pub fn clear(&mut self, heap: &Heap) {
        self.list.drain(..).for_each(|candidate| heap.untrack(heap.region(candidate.index)));
    }
}
