//! Whether to empty any regions after a sweep, and how many of each size class.

use molt_gc_api::Cause;
use molt_gc_kit::cells::{Heap, SizeClass, Spans};

/// While there is room enough, less than this is not worth a walk of the heap.
const LEAST_FOR_FOOTPRINT: usize = 8 << 20;

/// The values of the `defrag` option.
#[derive(Clone, Copy, PartialEq)]
pub enum Eagerness {
    Auto,
    All,
    None,
}

impl Eagerness {
    pub const ALL: [Self; 3] = [Self::Auto, Self::All, Self::None];

    /// How many regions of each class to empty, at most. `is_starved` says that the sweep left no room for a thread that waits.
    pub fn quotas(self, heap: &Heap, cause: Cause, is_starved: bool) -> Vec<(SizeClass, usize)> {
        let quotas = |spare: fn(&Spans) -> usize| -> Vec<_> {
            let quota = |class: SizeClass| heap.spare(class, spare) / class.capacity();
            SizeClass::all().map(|class| (class, quota(class))).filter(|&(_, count)| count > 0).collect()
        };
        let quotas = match (self, cause) {
            (Self::None, _) => return Vec::new(),
            (Self::All, _) | (_, Cause::Stress) => return quotas(|_| usize::MAX),
            _ if is_starved => return quotas(Spans::free_with_scraps),
            (_, Cause::Explicit) => quotas(Spans::free),
            _ => quotas(Spans::surplus),
        };
        let gain: usize = quotas.iter().map(|(class, count)| class.capacity() * count).sum();
        let is_short_of_room = gain > (heap.limits.max - heap.usage().used) / 3;
        let is_wasteful = gain.min(heap.claimed().saturating_sub(heap.limits.initial))
            > LEAST_FOR_FOOTPRINT.max(heap.claimed() / 3);
        if is_short_of_room || is_wasteful { quotas } else { Vec::new() }
    }
}
