//! Choosing the regions to evacuate.

use molt_gc_kit::concurrent::Run;

use crate::collector::Shenandoah;
use crate::region::{Region, State};

/// The share of the room for copies that is planned for. Buffers and the ends of regions waste the rest.
const USABLE_PERCENT: usize = 85;

/// Updating references reads every live object, so evacuation must free one part in this many of their size.
const WORTHWHILE_SHARE: usize = 32;

/// A heap is crowded if new objects can get less than one part in this many.
const CROWDED_SHARE: usize = 8;
/// There, a little garbage is worth moving for, in percent of a region.
const CROWDED_THRESHOLD: usize = 3;

impl Shenandoah {
    /// Whether each cycle makes so little room that every region counts.
    pub fn is_crowded(&self) -> bool {
        self.core.arena.free() < self.core.arena.usage().max / CROWDED_SHARE
    }

    /// Frees the regions that marking found empty, and returns those to evacuate: the ones with most garbage,
    /// for as long as their copies will fit.
    pub fn choose_collection_set(&self, run: &Run<'_, Self>) -> Vec<&Region> {
        let (arena, size) = (&self.core.arena, self.core.arena.regions.size());
        let marked = arena.regions.all().iter().filter(|region| arena.is_marked_over(region));
        let (empty, mut candidates): (Vec<_>, Vec<_>) = marked
            .filter(|region| region.state() != State::HumongousContinuation)
            .partition(|region| region.live() == 0);
        // SAFETY: marking covered these regions, and found nothing in them.
        let immediate: usize = empty.into_iter().map(|region| unsafe { self.free(region) }).sum();
        self.core.director.announce_room();
        run.cycle.count("immediate_garbage_bytes", immediate as u64);

        candidates.retain(|region| region.state() == State::Regular);
        let garbage = |region: &Region| size - region.live();
        if !self.core.settings.is_continuous {
            let threshold =
                self.garbage_threshold.min(if self.is_crowded() { CROWDED_THRESHOLD } else { 100 });
            candidates.retain(|region| garbage(region) * 100 > size * threshold);
            let scattered: usize = candidates.iter().map(|region| garbage(region)).sum();
            let is_negligible =
                scattered < (self.core.liveness.marked_bytes() / WORTHWHILE_SHARE).min(arena.free() / 4);
            if is_negligible || immediate * 100 > (immediate + scattered) * self.immediate_threshold {
                return Vec::new();
            }
            candidates.sort_by_key(|region| region.live());
            let withheld = if run.is_degenerated() { 0 } else { arena.free() / 2 };
            let mut room = (arena.usage().max - arena.used()).saturating_sub(withheld) * USABLE_PERCENT / 100;
            let fitting = candidates
                .iter()
                .take_while(|region| room.checked_sub(region.live()).map(|rest| room = rest).is_some());
            candidates.truncate(fitting.count());
        }
        candidates.retain(|region| region.try_select());
        candidates.iter().for_each(|region| self.collection_set.set(region.start(), true));
        candidates
    }
}
