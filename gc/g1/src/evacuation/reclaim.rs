//! The end of a pause: emptied regions become free, and the others and the cards return to their
//! usual state.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Header, Object};
use molt_gc_kit::remembered::CardState;
use molt_gc_kit::{Bitmap, Claimable, fill};

use super::Pause;
use super::copier::RETAINED;
use super::heap_roots::Sources;
use crate::collector::State;
use crate::heap::Heap;
use crate::marking::Stage;
use crate::policy::Candidate;
use crate::region::{Region, Role, Use};

/// How many redirtied cards are queued together.
const REDIRTY_BUFFER: usize = 1024;

/// # Safety of the `unsafe` methods
/// Every live object of the condemned regions has been copied or retained.
impl Pause<'_> {
    pub(super) unsafe fn reclaim(&mut self, state: &mut State, sources: &Sources<'_>) {
        let (cycle, heap, set) = (self.cycle, &self.g1.heap, &self.set);
        state.candidates.remove_condemned(heap);
        set.optional.iter().for_each(|candidate| heap.set_role(heap.region(candidate.index), Role::Tracked));
        // SAFETY: see the block. What still has a role of the pause by then holds nothing live.
        unsafe {
            cycle.phase("Clear Card Table", || {
                sources.touched().for_each(|region| heap.cards.fill(region.used(), CardState::Clean));
            });
            if !self.failed.is_empty() {
                self.restore_retained(state);
            }
            cycle.phase("Free Collection Set", || {
                let emptied = set.condemned(heap).filter(|region| heap.role(region).is_condemned());
                emptied.for_each(|region| _ = heap.free(region));
            });
            cycle.phase("Eagerly Reclaim Humongous Objects", || {
                let regions = set.reclaimable.iter().map(|&index| heap.region(index));
                let unreached = regions.filter(|region| heap.role(region) == Role::Reclaimable);
                cycle.count(
                    "reclaimed_humongous_regions",
                    unreached.map(|first| heap.free(first) as u64).sum(),
                );
            });
        }
        cycle.count("young_regions", set.young.len() as u64);
        cycle.count("old_regions", set.old.len() as u64);
        cycle.count("retained_regions", self.failed.len() as u64);
        cycle.count("coarsenings", heap.coarsenings.swap(0, Relaxed));
        self.redirty();
    }

    unsafe fn restore_retained(&self, state: &mut State) {
        let (heap, failed) = (&self.g1.heap, Claimable::new(self.failed.clone()));
        let mut restored = vec![Vec::new(); self.workers];
        self.cycle.parallel("Restore Retained Regions", &self.g1.gang, &mut restored, |restored, _| {
            while let Some(&index) = failed.claim() {
                // SAFETY: see the block. The region is this worker's.
                let live_bytes = unsafe { restore(heap, &state.retained, heap.region(index)) };
                restored.push(Candidate { index, live_bytes });
            }
        });
        // Every reference to a retained object has been logged, so a new remembered set will be complete.
        for candidate in restored.concat() {
            if state.stage == Stage::Idle && state.policy.is_worth_evacuating(heap, candidate.live_bytes) {
                state.candidates.add(heap, candidate);
            }
        }
    }

    fn redirty(&mut self) {
        const PART: &str = "Redirty Cards";
        let (g1, heap) = (self.g1, &self.g1.heap);
        self.cycle.parallel("Redirty Logged Cards", &g1.gang, &mut self.logged, |cards, log| {
            log.time(PART, |_| {
                cards.retain(|&card| {
                    !heap.old_part(card.range()).is_empty()
                        && heap.cards.change(card, CardState::Clean, CardState::Dirty)
                });
                cards.chunks(REDIRTY_BUFFER).for_each(|buffer| g1.dirty_cards.publish(buffer.to_vec()));
            });
            log.count(PART, "Redirtied Cards", cards.len() as u64);
        });
    }
}

/// Makes an old region of one in which objects were retained, and returns how many bytes they take.
///
/// # Safety
/// The evacuation is complete, `retained` has their starts, and the region is the caller's.
unsafe fn restore(heap: &Heap, retained: &Bitmap, region: &Region) -> usize {
    let (used, mut live_bytes) = (region.used(), 0);
    let mut top = used.start;
    // SAFETY: all that lies between the retained objects is dead, or has been copied.
    unsafe {
        loop {
            let object = Object::from_address(retained.find(true, top..used.end));
            if object.address() == used.end {
                break;
            }
            fill(top..object.address());
            heap.starts.record(top..object.address());
            object.set_header(Header(object.header().0 & !RETAINED));
            top = object.address() + heap.classes.size_of(object);
            heap.starts.record(object.address()..top);
            live_bytes += top - object.address();
        }
        retained.clear_blocks(used);
    }
    region.set_top(top);
    heap.assign(region, Use::Old);
    live_bytes
}
