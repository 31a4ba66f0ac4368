//! Deciding what becomes of each page that a marking has covered: it is freed, emptied, or kept where it is.

use std::sync::Arc;

use molt_gc_kit::concurrent::{Run, Scope};

use crate::ageing::{OLD, Survival};
use crate::collector::Z;
use crate::forwarding::Forwarding;
use crate::page::{Page, PageKind};

/// The fragmentation limit once an ordinary cycle has failed to make room, in percent.
const THOROUGH_LIMIT: usize = 2;
/// Moving any old object makes every slot stale, so it must free one part in this many of what empty pages do.
const WORTHWHILE_SHARE: usize = 8;

pub struct Plan<'a> {
    /// The pages to empty, young ones first, and then the sparsest.
    pub tables: Vec<Arc<Forwarding>>,
    /// The young pages that stay, each with its next age.
    pub dense: Vec<(Page<'a>, u8)>,
}

fn garbage_permille(page: &Page<'_>) -> usize {
    1000 - page.live() * 1000 / page.memory().len()
}

impl Z {
    /// Frees the empty pages, and plans for the others.
    pub fn select(&self, run: &Run<'_, Self>, scope: Scope) -> Plan<'_> {
        let arena = &self.core.arena;
        let covered =
            self.pages(|first| arena.is_marked_over(first) && (scope == Scope::Whole || first.is_young()));
        let (young, old): (Vec<_>, Vec<_>) = covered.partition(|page| page.age() != OLD);
        let threshold = if scope == Scope::Promoting { 0 } else { self.tenuring_threshold(&young) };
        let highest_threshold = self.ageing.lock().highest_threshold;
        let ((young, _), (mut old, freed)) = (self.free_empty(run, young), self.free_empty(run, old));
        self.core.director.announce_room();

        let limit = self.fragmentation_limit.min(if run.is_thorough() { THOROUGH_LIMIT } else { 100 });
        let is_sparse = |page: &Page<'_>| {
            page.kind() != PageKind::Large
                && (garbage_permille(page) > 10 * limit || self.core.settings.is_continuous)
        };
        old.retain(is_sparse);
        let scattered: usize = old.iter().map(|page| page.memory().len() - page.live()).sum();
        if scattered < freed / WORTHWHILE_SHARE && !run.is_thorough() && !self.core.settings.is_continuous {
            old.clear();
        }
        let next_age = |page: Page<'_>| {
            let threshold = match page.kind() {
                PageKind::Small => threshold,
                // Medium pages for each age would waste more than ageing saves.
                PageKind::Medium => 0,
                // A large object waits without being copied.
                PageKind::Large if scope == Scope::Promoting => 0,
                PageKind::Large => highest_threshold,
            };
            if page.age() < threshold { page.age() + 1 } else { OLD }
        };
        let promoted = young.iter().filter(|&&page| next_age(page) == OLD);
        // From the next pause on, every store into these sees that it must be remembered.
        promoted.clone().for_each(|page| self.set_exempt(page.granules, false));
        let promoted_bytes = promoted.map(|page| page.live()).sum();

        let (mut sparse, dense): (Vec<_>, Vec<_>) = young.into_iter().partition(is_sparse);
        sparse.append(&mut old);
        sparse.sort_by_cached_key(|page| (page.age() == OLD, std::cmp::Reverse(garbage_permille(page))));
        run.tally("relocated_pages", sparse.len());
        run.tally("relocated_bytes", sparse.iter().map(|page| page.live()).sum());
        if self.core.has_generations() {
            run.cycle.count("tenuring_threshold", threshold.into());
            run.tally("promoted_bytes", promoted_bytes);
            run.tally("pages_promoted_in_place", dense.iter().filter(|&&page| next_age(page) == OLD).count());
        }
        let table = |page| Arc::new(Forwarding::new(page, next_age(page), arena.marks()));
        Plan {
            tables: sparse.into_iter().map(table).collect(),
            dense: dense.into_iter().map(|page| (page, next_age(page))).collect(),
        }
    }

    fn tenuring_threshold(&self, young: &[Page<'_>]) -> u8 {
        let (arena, mut ages) = (&self.core.arena, [Survival::default(); OLD as usize]);
        for page in young.iter().filter(|page| page.kind() == PageKind::Small) {
            let age = &mut ages[usize::from(page.age())];
            *age = Survival { used: age.used + page.used().len(), live: age.live + page.live() };
        }
        let old_bytes = arena.used().saturating_sub(arena.young_bytes());
        self.ageing.lock().threshold(&ages, arena.allocatable().saturating_sub(old_bytes))
    }

    /// Returns the other pages, and how many bytes it has freed.
    fn free_empty<'a>(&self, run: &Run<'_, Self>, pages: Vec<Page<'a>>) -> (Vec<Page<'a>>, usize) {
        let (empty, occupied): (Vec<_>, Vec<_>) = pages.into_iter().partition(|page| page.live() == 0);
        let freed = empty.iter().map(|page| page.memory().len()).sum();
        run.tally("empty_pages", empty.len());
        // SAFETY: marking covered these pages, and found nothing in them.
        empty.into_iter().for_each(|page| unsafe { self.free_page(page) });
        (occupied, freed)
    }
}
