//! The references into condemned regions from old objects that stay: on dirty cards, and on the cards
//! of remembered sets. A card is walked at most once in a pause, however many sets hold it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use molt_gc_kit::{Drain, Edge, Slots, WorkerLog, prefetch};

use super::copier::Worker;
use crate::cards::{Card, CardState};
use crate::heap::Heap;
use crate::region::Region;

pub const DIRTY_CARDS: &str = "Scan Dirty Cards";
pub const REMEMBERED_SETS: &str = "Scan Remembered Sets";
pub const SCANNED_CARDS: &str = "Scanned Cards";
pub const OBJECT_COPY: &str = "Object Copy";

/// The cards of a remembered set that a worker claims at once.
const BLOCK: usize = 64;
/// The bytes of a region that a worker claims at once, to look for dirty cards.
const CHUNK: usize = 256 << 10;
/// How many slots a scan gathers before copying, so that their prefetches overlap.
const BACKLOG: usize = 96;
/// The most adjoining dirty cards that are walked as one range.
const LONGEST_RUN: u32 = 4;
/// How many ranges ahead of the walk memory is fetched.
const LOOKAHEAD: usize = 3;

/// For each region, whether its cards are roots.
pub struct Sources<'a> {
    heap: &'a Heap,
    regions: Vec<Source>,
}

struct Source {
    /// The end of the objects that were old when the pause began, or zero if they are condemned.
    limit: AtomicUsize,
    /// Whether some of its cards are not clean.
    is_touched: AtomicBool,
}

impl<'a> Sources<'a> {
    pub fn new(heap: &'a Heap) -> Self {
        let source = |region: &Region| {
            let limit = if region.purpose().is_old() { region.top() } else { 0 };
            Source { limit: limit.into(), is_touched: false.into() }
        };
        Self { heap, regions: heap.regions.all().iter().map(source).collect() }
    }

    /// The live objects of a condemned region are scanned when they are copied.
    pub fn exclude(&self, region: usize) {
        self.regions[region].limit.store(0, Relaxed);
    }

    /// Puts a card that is a root into state `to`, if it is in state `from`, and returns the part to scan.
    #[inline]
    fn take(&self, card: Card, from: impl Fn(CardState) -> bool, to: CardState) -> Option<Range<usize>> {
        let source = self.regions.get(self.heap.regions.index_of(card.start()))?;
        let range = card.start()..card.end().min(source.limit.load(Relaxed));
        // SAFETY: the card is in the heap.
        unsafe {
            if range.is_empty() || !from(self.heap.cards.get(card)) {
                return None;
            }
            self.heap.cards.set(card, to);
        }
        if !source.is_touched.load(Relaxed) {
            source.is_touched.store(true, Relaxed);
        }
        Some(range)
    }

    /// Sees to it that the search for dirty cards finds these, and returns how many are roots.
    pub fn merge(&self, cards: impl IntoIterator<Item = Card>) -> u64 {
        cards.into_iter().filter_map(|card| self.take(card, |_| true, CardState::Dirty)).count() as u64
    }

    /// The regions that have cards which are not clean.
    pub fn touched(&self) -> impl Iterator<Item = &Region> {
        let regions = self.regions.iter().zip(self.heap.regions.all());
        regions.filter(|(source, _)| source.is_touched.load(Relaxed)).map(|(_, region)| region)
    }

    /// The pieces in which to search for dirty cards.
    pub fn chunks(&self) -> Claimable<Range<usize>> {
        let chunks_of = |region: &Region| {
            let limit = self.regions[region.index()].limit.load(Relaxed);
            (region.start()..limit).step_by(CHUNK).map(move |start| start..limit.min(start + CHUNK))
        };
        Claimable::new(self.touched().flat_map(chunks_of).collect())
    }
}

/// A list whose items workers claim in order.
pub struct Claimable<T> {
    pub items: Vec<T>,
    next: AtomicUsize,
}

impl<T> Claimable<T> {
    pub fn new(items: Vec<T>) -> Self {
        Self { items, next: 0.into() }
    }

    pub fn claim(&self) -> Option<&T> {
        self.items.get(self.next.fetch_add(1, Relaxed))
    }

    /// Claims up to `count` items, by their places.
    fn claim_block(&self, count: usize) -> Option<Range<usize>> {
        let start = self.next.fetch_add(count, Relaxed);
        (start < self.items.len()).then(|| start..self.items.len().min(start + count))
    }
}

pub fn scan_dirty_cards<S: Slots>(
    worker: &mut Worker<'_, S>,
    chunks: &Claimable<Range<usize>>,
    log: &mut WorkerLog,
) {
    let (heap, mut scanned) = (worker.placement.evacuation.heap, 0);
    log.time(DIRTY_CARDS, |log| {
        let mut ranges = Vec::new();
        while let Some(chunk) = chunks.claim() {
            for first in Card::covering(chunk.clone()).step_by(64) {
                // SAFETY: a region is a multiple of 64 cards.
                let mut dirty = unsafe { heap.cards.take_dirty(first) };
                scanned += u64::from(dirty.count_ones());
                while dirty != 0 {
                    let start = dirty.trailing_zeros();
                    let end = start + (dirty >> start).trailing_ones().min(LONGEST_RUN);
                    dirty &= u64::MAX << (end - 1) << 1;
                    let [start, end] = [start, end].map(|card| first.start() + card as usize * Card::BYTES);
                    ranges.push(start..end.min(chunk.end));
                }
            }
            // SAFETY: the chunk is part of an old region, below its top.
            unsafe { scan_ranges(worker, &mut ranges, log) };
        }
    });
    log.count(DIRTY_CARDS, SCANNED_CARDS, scanned);
}

/// Every worker goes through every set. It claims blocks of cards and skips those that others have
/// claimed. It scans a claimed card unless that is no root, or has been scanned or is about to be.
pub fn scan_remembered_sets<S: Slots>(
    worker: &mut Worker<'_, S>,
    sets: &[Claimable<Card>],
    log: &mut WorkerLog,
) {
    let (evacuation, mut scanned, mut claimed) = (worker.placement.evacuation, 0, 0);
    log.time(REMEMBERED_SETS, |log| {
        let mut ranges = Vec::with_capacity(BLOCK);
        for set in sets {
            while let Some(block) = set.claim_block(BLOCK) {
                let cards = &set.items[block];
                cards.iter().for_each(|&card| evacuation.heap.cards.prefetch(card));
                let take = |&card| {
                    evacuation.sources.take(card, |state| state == CardState::Clean, CardState::Scanned)
                };
                ranges.extend(cards.iter().filter_map(take));
                claimed += cards.len();
                scanned += ranges.len();
                // SAFETY: each range is part of an old region, below its top.
                unsafe { scan_ranges(worker, &mut ranges, log) };
            }
        }
    });
    let total: usize = sets.iter().map(|set| set.items.len()).sum();
    log.count(REMEMBERED_SETS, SCANNED_CARDS, scanned as u64);
    log.count(REMEMBERED_SETS, "Claimed Cards", claimed as u64);
    log.count(REMEMBERED_SETS, "Skipped Cards", (total - claimed) as u64);
}

/// Queues the references into `regions` that this worker saved in earlier rounds.
pub fn queue_optional_references<S: Slots>(
    worker: &mut Worker<'_, S>,
    regions: &[usize],
    log: &mut WorkerLog,
) {
    const PART: &str = "Scan Optional References";
    let (mut count, mut bytes) = (0, 0);
    log.time(PART, |_| {
        for region in regions {
            let edges = worker.placement.optional_references.remove(region).unwrap_or_default();
            (count, bytes) = (count + edges.len(), bytes + edges.capacity() * size_of::<Edge>());
            // SAFETY: the edges' holders are at their final addresses.
            edges.into_iter().for_each(|edge| unsafe { worker.scan_edge(edge) });
        }
    });
    log.count(PART, "Scanned Refs", count as u64);
    log.count(PART, "Used Memory", bytes as u64);
}

/// Scans and removes `ranges`, each of which is part of an old region from the start of a card.
#[inline(never)]
unsafe fn scan_ranges<S: Slots>(
    worker: &mut Worker<'_, S>,
    ranges: &mut Vec<Range<usize>>,
    log: &mut WorkerLog,
) {
    let heap = worker.placement.evacuation.heap;
    // SAFETY: the caller's promise.
    unsafe {
        for (place, range) in ranges.iter().enumerate() {
            if let Some(ahead) = ranges.get(place + LOOKAHEAD) {
                prefetch(heap.starts.covering(ahead.start).address());
                ahead.clone().step_by(64).for_each(prefetch);
            }
            heap.each_edge(range.clone(), S::ENCODING, |edge| worker.scan_edge(edge));
            if worker.backlog() >= BACKLOG {
                log.time(OBJECT_COPY, |_| worker.drain());
            }
        }
    }
    ranges.clear();
}
