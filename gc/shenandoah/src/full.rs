//! The last resort: one pause that slides the objects of all regular regions together.

use std::sync::OnceLock;

use molt_gc_kit::concurrent::Run;
use molt_gc_kit::{Area, Compaction, Liveness, with_slots};

use crate::collector::Shenandoah;
use crate::region::{Region, State};

impl Shenandoah {
    pub fn collect_fully(&self, run: &Run<'_, Self>) {
        let arena = &self.core.arena;
        run.degenerate("Full");
        run.flip();
        run.make_walkable();
        run.verify("Before Full");
        // A humongous region is empty while its object is being zeroed.
        let holds_objects =
            |region: &&Region| region.state() != State::HumongousContinuation && !region.used().is_empty();
        let regions: Vec<_> = arena.regions.claimed().filter(holds_objects).collect();
        let areas = OnceLock::new();
        let job = Compaction {
            classes: self.core.classes,
            gang: &self.core.gang,
            areas: &|marks| areas.get_or_init(|| self.areas(&regions, marks)).clone(),
            starts: None,
            free_bytes: run.free_bytes(),
            dead_allowance: &|_| 0,
        };
        // SAFETY: the world is stopped, no cycle is in progress, and pinned regions are fixed.
        let used = with_slots!(arena.regions.encoding(), S => unsafe {
            self.compactor.lock().collect::<S>(&run.cycle, &job)
        });
        for (region, used) in regions.into_iter().zip(used) {
            if used.is_empty() {
                // SAFETY: the region's objects are dead or elsewhere.
                unsafe { self.free(region) };
                continue;
            }
            self.run_from(region).iter().for_each(|region| arena.renew(region));
            if matches!(region.state(), State::Regular | State::Pinned) {
                // SAFETY: compaction has moved all that lay above.
                unsafe { arena.regions.truncate(region, used.end) };
                self.new_objects.offer(used.end..region.end());
            }
        }
        if self.is_crowded() {
            // The next full collection needs no room for copies.
            arena.lend_reserve(100);
        }
        run.note_live_bytes(arena.used());
        run.verify("After Full");
    }

    fn areas(&self, regions: &[&Region], marks: &Liveness) -> Vec<Area> {
        let area = |region: &&Region| {
            let last = self.run_from(region).last().unwrap_or(region);
            let (used, is_fixed) = (region.start()..last.top(), region.state() != State::Regular);
            // SAFETY: the range is in the heap.
            let is_dead = is_fixed && unsafe { marks.bytes_in(region.used()) } == 0;
            Area { used: if is_dead { used.start..used.start } else { used }, limit: last.end(), is_fixed }
        };
        regions.iter().map(area).collect()
    }
}
