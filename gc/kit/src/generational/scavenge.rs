//! The young collection: what is condemned, and how the dirty cards are shared out.
//!
//! Promotion may run past the old generation's capacity into the addresses reserved behind it. So
//! copying never stops half way, and a failed promotion is simply followed by a full collection.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ClassTable, Object, RootKind, RootMode, Step};

use super::{Copier, Heap};
use crate::machine::CACHE_LINE;
use crate::{
    CardTable, Cycle, Drain, Edge, Evacuated, Evacuator, Gang, Placement, RootWalks, Slots, WorkerLog,
    prefetch,
};

/// How much of the old generation a worker claims the cards of at once.
const STRIPE: usize = 256 << 10;
/// How many slots the card scan gathers before copying, so that their prefetches overlap.
const CARD_BATCH: usize = 32;

/// A young collection that is about to run.
pub struct Scavenge<'a> {
    /// The heap.
    pub heap: &'a Heap,
    /// The cycle.
    pub cycle: &'a Cycle<'a>,
    /// The workers.
    pub gang: &'a Gang,
    pub(super) free_bytes: usize,
}

impl Scavenge<'_> {
    /// Copies every live young object, with a worker for each of `copiers`, and hands those back.
    ///
    /// # Safety
    /// As for [`Policy::collect_young`](super::Policy::collect_young). The copiers place objects only
    /// in the empty survivor space and above the old generation's top.
    pub unsafe fn run<S: Slots, C: Copier>(&self, copiers: Vec<C>) -> Vec<C> {
        let Self { heap, cycle, gang, free_bytes } = *self;
        let (from, eden, old) = (heap.survivor_roles().0.reserved(), heap.eden.reserved(), heap.old.used());
        cycle.trace(RootMode::Young, copiers.len(), free_bytes, |trace| {
            let young = |copier| Young::<S, C> {
                cards: &heap.cards,
                classes: heap.classes,
                start: heap.young_start(),
                condemned: eden.start.min(from.start)..eden.end.max(from.end),
                copier,
                slots: PhantomData,
            };
            let mut scavengers =
                Evacuator::team(cycle.delegate(), trace, copiers.into_iter().map(young).collect());
            let roots = RootWalks::new(cycle.delegate(), &RootKind::STRONG, RootMode::Young);
            let next_stripe = AtomicUsize::new(old.start);
            let times = cycle.parallel("Scavenge", gang, &mut scavengers, move |scavenger, log| {
                scavenger.enlist();
                // SAFETY: the old generation is recorded objects, end to end.
                log.time("Scan Cards", |log| unsafe {
                    scan_cards(heap, scavenger, &next_stripe, old.end, log)
                });
                roots.visit(scavenger, log);
                scavenger.finish("Object Copy", log);
            });
            cycle.count("dirty_cards", times.counts("Scan Cards", "Dirty Cards").iter().sum());
            cycle.phase("Weak Processing", || {
                cycle.share_steps(trace, &Step::AFTER_MARKING, gang, &mut scavengers)
            });
            scavengers.into_iter().map(|scavenger| scavenger.placement.copier).collect()
        })
    }

    /// Frees the spaces that were emptied.
    ///
    /// # Safety
    /// [`run`](Self::run) has returned, and copies and fillers lie end to end up to the two new tops.
    pub unsafe fn finish(&self, survivor_top: usize, old_top: usize) {
        let (heap, (from, to)) = (self.heap, self.heap.survivor_roles());
        let promoted = heap.old.used().end..old_top;
        // SAFETY: the caller's promise.
        unsafe {
            // The first promoted objects may share a card that was cleaned without them.
            if !promoted.is_empty() {
                heap.cards.dirty(promoted.start);
            }
            heap.old.set_top(old_top);
            to.set_top(survivor_top);
            from.clear();
            heap.eden.clear();
        }
        self.cycle.count("survived_bytes", to.used().len() as u64);
        self.cycle.count("promoted_bytes", promoted.len() as u64);
        self.cycle.count("promotion_overflow_bytes", heap.overflow() as u64);
    }
}

/// The young generation, as one worker sees it.
struct Young<'a, S, C> {
    cards: &'a CardTable,
    classes: ClassTable,
    start: usize,
    /// Eden and the survivor space that is being emptied.
    condemned: Range<usize>,
    copier: C,
    slots: PhantomData<fn() -> S>,
}

impl<S: Slots, C: Copier> Placement for Young<'_, S, C> {
    type Slots = S;
    const STACK_MODE: RootMode = RootMode::Young;

    #[inline(always)]
    unsafe fn may_move(&self, object: Object) -> bool {
        !self.is_tenured(object)
    }

    unsafe fn survivor(&self, object: Object) -> Option<Object> {
        if self.condemned.contains(&object.address()) {
            // SAFETY: the trait's contract.
            unsafe { object.header() }.forwardee()
        } else {
            Some(object)
        }
    }

    #[inline(always)]
    unsafe fn evacuate<'l>(&mut self, object: Object) -> Evacuated<'l> {
        if !self.condemned.contains(&object.address()) {
            return (object, None);
        }
        // SAFETY: the trait's contract. Forwarding leaves an array's length alone.
        unsafe {
            loop {
                let header = object.header();
                if let Some(copy) = header.forwardee() {
                    return (copy, None);
                }
                let layout = self.classes.layout(header);
                if let Some(copy) = self.copier.copy(object, header, layout.size_of(object)) {
                    return (copy, Some(layout));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn note(&mut self, edge: Edge, target: Object) {
        if edge.address() < self.start && !self.is_tenured(target) {
            // SAFETY: the trait's contract.
            unsafe { self.cards.dirty(edge.address()) }
        }
    }

    #[inline(always)]
    fn is_tenured(&self, object: Object) -> bool {
        object.address() < self.start
    }
}

/// Claims stripes of the old generation below `top`, and copies what their dirty cards keep alive.
/// Only a card's claimant, or whoever steals from it afterwards, dirties it again.
///
/// # Safety
/// The world is stopped, and recorded objects lie end to end up to `top`.
unsafe fn scan_cards<P: Placement>(
    heap: &Heap,
    scavenger: &mut Evacuator<'_, P>,
    next: &AtomicUsize,
    top: usize,
    log: &mut WorkerLog,
) {
    let (classes, mut stripes, mut cards) = (heap.classes, 0, 0);
    let claims = std::iter::repeat_with(|| next.fetch_add(STRIPE, Relaxed)).take_while(|&start| start < top);
    for mut rest in claims.map(|start| start..top.min(start + STRIPE)) {
        stripes += 1;
        // SAFETY: the stripe is this worker's, and old objects' headers are intact.
        unsafe {
            let mut next_run = take_run(heap, &mut rest);
            while let Some((mut address, run)) = next_run {
                next_run = take_run(heap, &mut rest);
                cards += run.len().div_ceil(CardTable::CARD);
                while address < run.end {
                    prefetch(run.end.min(address + CardTable::CARD));
                    let object = Object::from_address(address);
                    let holder = (object, classes.layout_of(object));
                    address +=
                        Edge::each_within(&run, holder, P::Slots::ENCODING, |edge| scavenger.scan_edge(edge));
                    if scavenger.backlog() >= CARD_BATCH {
                        scavenger.drain();
                    }
                }
            }
        }
    }
    log.count("Scan Cards", "Claimed Stripes", stripes);
    log.count("Scan Cards", "Dirty Cards", cards as u64);
}

/// Takes the first run of dirty cards off `rest`, with the address of its first object, and starts
/// to fetch them.
#[inline(always)]
unsafe fn take_run(heap: &Heap, rest: &mut Range<usize>) -> Option<(usize, Range<usize>)> {
    // SAFETY: the range is this worker's, and is recorded objects, end to end.
    unsafe {
        let run = heap.cards.take_dirty(rest.clone());
        rest.start = run.as_ref().map_or(rest.end, |run| run.end);
        let run = run?;
        let first = heap.starts.covering(run.start).address();
        prefetch(first);
        (0..CardTable::CARD).step_by(CACHE_LINE).for_each(|offset| prefetch(run.start + offset));
        Some((first, run))
    }
}
