//! The regions that a pause deals with, and their roles in it.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::Object;

use super::heap_roots::Sources;
use crate::heap::Heap;
use crate::policy::{Candidate, OldChoice};
use crate::region::{Region, Role, Use};

/// A humongous array with more remembered cards than this is probably live, and is left to marking.
const MOST_RECLAIM_CARDS: usize = 64;

/// Regions by index.
#[derive(Debug, Default)]
pub struct CollectionSet {
    pub young: Vec<usize>,
    /// The old regions that have been condemned so far.
    pub old: Vec<usize>,
    /// Those that have not, best first.
    pub optional: Vec<Candidate>,
    pub reclaimable: Vec<usize>,
}

impl CollectionSet {
    /// Gives each region its role.
    pub fn new(heap: &Heap, sources: &Sources<'_>, old: OldChoice, reclaims_eagerly: bool) -> Self {
        let mut set = Self { optional: old.optional, ..Self::default() };
        for region in heap.regions.claimed() {
            if region.purpose().is_young() {
                heap.set_role(
                    region,
                    if region.is_pinned() { Role::CondemnedPinned } else { Role::CondemnedYoung },
                );
                set.young.push(region.index());
            } else if reclaims_eagerly && is_reclaimable(heap, region) {
                heap.set_role(region, Role::Reclaimable);
                set.reclaimable.push(region.index());
            }
        }
        set.optional.iter().for_each(|candidate| heap.set_role(heap.region(candidate.index), Role::Optional));
        old.mandatory.iter().for_each(|candidate| set.condemn(heap, sources, candidate.index));
        set
    }

    pub fn condemn(&mut self, heap: &Heap, sources: &Sources<'_>, index: usize) {
        heap.set_role(heap.region(index), Role::CondemnedOld);
        sources.exclude(index);
        self.old.push(index);
    }

    pub fn condemned<'a>(&'a self, heap: &'a Heap) -> impl Iterator<Item = &'a Region> {
        self.young.iter().chain(&self.old).map(|&index| heap.region(index))
    }
}

/// The marker may have queued an object that is in its snapshot, so such a one must stay.
fn is_reclaimable(heap: &Heap, region: &Region) -> bool {
    region.purpose() == Use::Humongous
        && heap.role(region) == Role::Tracked
        && region.snapshot_top.load(Relaxed) == 0
        && !region.is_pinned()
        && region.remembered.lock().count() <= MOST_RECLAIM_CARDS
        // SAFETY: the region starts with an object, and Remark frees it before its class.
        && unsafe { heap.classes.layout_of(Object::from_address(region.start())) }.kind.is_array()
}
