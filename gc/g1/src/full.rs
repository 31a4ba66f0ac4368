//! The last resort: a parallel compaction of the whole heap, after which every object is old.

use std::ops::Range;

use hashbrown::HashMap;
use molt_gc_api::{Cause, Object, RootKind, RootMode};
use molt_gc_kit::{Area, Compaction, Cycle, Edge, updating, with_slots};

use crate::collector::{G1, State};
use crate::heap::Heap;
use crate::region::{Region, Use};

impl G1 {
    /// # Safety
    /// The world is stopped, the gate is closed and buffers are retired.
    pub unsafe fn compact(&self, state: &mut State, cycle: &Cycle<'_>) {
        let heap = &self.heap;
        self.abandon_marking(state);
        self.forget_cards();
        state.candidates.clear(heap);
        state.old.open.clear();
        let free_bytes = self.free_bytes();
        // Free regions among the others become areas too, so that the free ones end up together.
        let end = heap.regions.claimed().next_back().map_or(0, |last| last.index() + 1);
        (heap.regions.in_use()..end).for_each(|_| _ = heap.claim(Use::Old));
        let is_area = |region: &&Region| !matches!(region.purpose(), Use::Vacant | Use::Continued);
        let regions: Vec<_> = heap.regions.claimed().filter(is_area).collect();
        let areas: Vec<_> = regions.iter().map(|region| area_of(heap, region)).collect();
        let job = Compaction {
            classes: heap.classes,
            gang: &self.gang,
            areas: &|_| areas.clone(),
            starts: Some(&heap.starts),
            free_bytes,
            dead_allowance: &|_| 0,
        };
        // SAFETY: the caller's promise; the areas hold every object, and then what compaction says.
        unsafe {
            let used = with_slots!(heap.encoding(), S => state.compactor.collect::<S>(cycle, &job));
            for (place, (region, used)) in regions.iter().zip(used).enumerate() {
                settle(heap, region, used, place == 0 || region.is_pinned());
            }
            if cycle.cause() == Cause::LastResort {
                cycle.phase("Compact Humongous Objects", || self.slide_humongous(cycle));
            }
            self.code_roots.rebuild();
        }
        state.old.open.extend(heap.holding(Use::Old).last().map(Region::index));
        state.policy.after_full(heap, self.delegate.now());
        heap.regions.uncommit_down_to(state.policy.sizing.capacity());
    }

    fn forget_cards(&self) {
        while self.dirty_cards.take().is_some() {}
        let mut held = self.refinement.held.lock();
        held.cleaned.clear();
        held.hot.cards().clear();
        *self.heap.young_remembered.lock() = Default::default();
    }

    /// Moves humongous objects down over the free regions between them, so that those adjoin.
    ///
    /// # Safety
    /// The heap has just been compacted.
    unsafe fn slide_humongous(&self, cycle: &Cycle<'_>) {
        let (heap, mut moves) = (&self.heap, HashMap::new());
        // An object's regions are freed before it is copied out of them.
        heap.regions.set_poisoning(false);
        // SAFETY: each object moves to regions that were free or its own, and then every reference
        // is updated. Objects are whole, so the old regions can be walked.
        unsafe {
            for first in heap.holding(Use::Humongous).filter(|first| !first.is_pinned()) {
                let object = Object::from_address(first.start());
                let size = heap.classes.size_of(object);
                let run = heap.regions.claim_run(heap.free(first)).expect("its own regions are free");
                if run[0].start() != first.start() {
                    (first.start() as *const u8).copy_to(run[0].start() as *mut u8, size);
                    moves.insert(object, Object::from_address(run[0].start()));
                }
                heap.adopt_humongous(run, size);
            }
            heap.regions.set_poisoning(self.config.verify);
            cycle.count("moved_humongous_objects", moves.len() as u64);
            if moves.is_empty() {
                return;
            }
            let (forward, encoding) =
                (|object| moves.get(&object).copied().unwrap_or(object), heap.encoding());
            cycle.walk_roots(&RootKind::ALL, RootMode::All, &mut updating(forward));
            for region in heap.regions.claimed() {
                heap.each_edge(heap.old_part(region.used()), encoding, |edge| match edge {
                    Edge::Slot(slot) => slot.write(encoding, forward(slot.read(encoding))),
                    Edge::Stack(owner) => {
                        self.delegate.scan_continuation(owner, RootMode::All, &mut updating(forward))
                    }
                });
            }
        }
    }
}

fn area_of(heap: &Heap, region: &Region) -> Area {
    let last = heap.run_of(region).last().unwrap_or(region);
    let is_fixed = region.purpose() == Use::Humongous || region.is_pinned();
    Area { used: region.start()..last.top(), limit: last.end(), is_fixed }
}

/// Makes a region free or old, now that it holds `used`. Some objects may be as they lay, if `kept_any`.
unsafe fn settle(heap: &Heap, region: &Region, used: Range<usize>, kept_any: bool) {
    // SAFETY: the range holds objects and fillers, end to end, and nothing else in the region is live.
    unsafe {
        if used.is_empty() {
            heap.free(region);
        } else if region.purpose() == Use::Humongous {
            heap.run_of(region).iter().for_each(|part| heap.assign(part, part.purpose()));
        } else {
            let mut address = used.start;
            while address < used.end && kept_any && region.purpose().is_young() {
                let size = heap.classes.size_of(Object::from_address(address));
                heap.starts.record(address..address + size);
                address += size;
            }
            heap.regions.truncate(region, used.end);
            heap.assign(region, Use::Old);
        }
    }
}
