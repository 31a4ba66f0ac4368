//! Which collection runs, which blocks it empties, and how large the heap is.

use molt_gc_api::OptionKind::Flag;
use molt_gc_api::{Options, choice};
use molt_gc_kit::{HeapLimits, LineHeap, LineSpace, OverheadLimit};

molt_gc_kit::options! {
    /// keep marks between collections, so that most trace only young objects
    STICKY = "sticky": Flag, "true";
    /// which objects a trace copies: auto (young ones, and those in sparse blocks), all or none
    DEFRAG = "defrag": choice!("auto", "all", "none"), "auto";
    and HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Young,
    Full,
    Compact,
}

#[derive(Clone, Copy, PartialEq)]
enum Defrag {
    Auto,
    All,
    None,
}

pub struct Policy {
    limits: HeapLimits,
    soft_max: usize,
    defrag: Defrag,
    pub capacity: usize,
    /// The part of it that is kept for copies.
    pub headroom: usize,
    free_after_full: usize,
    /// How many more collections of the whole heap will compact, and how many the last such spell had.
    compactions: (u32, u32),
}

impl Policy {
    pub fn new(limits: HeapLimits, options: &Options) -> Self {
        let (soft_max, defrag) = (
            limits.soft_max(options),
            [Defrag::Auto, Defrag::All, Defrag::None][options.get(&DEFRAG) as usize],
        );
        let capacity = limits.initial.min(soft_max);
        Self {
            limits,
            soft_max,
            defrag,
            capacity,
            headroom: capacity / 8,
            free_after_full: capacity,
            compactions: (0, 0),
        }
    }

    pub fn whole_heap(&self) -> Extent {
        if self.compactions.0 > 0 { Extent::Compact } else { Extent::Full }
    }

    /// Whether old objects, dead or alive, have taken most of the room that the last full collection left.
    pub fn is_crowded(&self, heap: &LineHeap) -> bool {
        self.capacity.saturating_sub(heap.used()) < self.free_after_full / 4
    }

    /// Chooses the blocks that move, and returns how many bytes of blocks may be in use with the copies.
    ///
    /// # Safety
    /// A trace is about to begin.
    pub unsafe fn choose(&self, heap: &LineHeap, extent: Extent) -> usize {
        let (most_claimed, is_pinned) = (self.capacity.saturating_sub(heap.large.used()), heap.pin_test());
        let mut room = most_claimed.saturating_sub(heap.lines.claimed());
        // SAFETY: the caller's promise.
        unsafe {
            heap.lines.choose(extent == Extent::Full, |memory, block| match (self.defrag, extent) {
                _ if self.defrag == Defrag::None || is_pinned(&memory) => false,
                (_, Extent::Young) => block.has_young,
                (Defrag::All, _) => true,
                _ => {
                    let is_sparse = block.taken != 0 && (block.live as usize) < LineSpace::BLOCK / 4 * 3;
                    room.checked_sub(block.live as usize)
                        .filter(|_| is_sparse)
                        .map(|left| room = left)
                        .is_some()
                }
            });
        }
        most_claimed
    }

    /// A collection has ended that `reached` so many bytes, and must leave room for `wanted` more.
    pub fn note(&mut self, heap: &LineHeap, extent: Extent, reached: usize, wanted: usize) {
        let used = heap.used();
        if extent != Extent::Young {
            let needed =
                (heap.lines.claimed() + heap.large.used() + wanted + LineSpace::BLOCK).min(self.limits.max);
            let roomy = (3 * used).max(self.limits.initial).min(self.soft_max).max(used + used / 4);
            // A request that cannot be met must not inflate the heap.
            self.capacity =
                roomy.max(if used + wanted > self.limits.max { 0 } else { needed }).min(self.limits.max);
            self.free_after_full = self.capacity.saturating_sub(used);
            // Where a trace leaves much of the room between objects, it has too few free blocks to mend that.
            let is_fragmented =
                heap.lines.used().saturating_sub(heap.lines.live()) > self.free_after_full / 2;
            let (left, spell) = self.compactions;
            self.compactions = match extent {
                Extent::Compact => (left.saturating_sub(1), spell),
                _ if is_fragmented => (spell + 1, (2 * spell + 1).min(15)),
                _ => (0, 0),
            };
        }
        let free = self.capacity.saturating_sub(used);
        let expected = match extent {
            Extent::Young => reached + reached / 4 + 4 * LineSpace::BLOCK,
            _ if heap.barrier.is_some() => self.headroom,
            _ => self.capacity / 40,
        };
        self.headroom = if self.defrag == Defrag::None { 0 } else { expected.min(free / 4) };
    }
}
