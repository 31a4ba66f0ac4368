//! The references into condemned regions from old objects that stay: on dirty cards, and on the cards
//! of remembered sets. A card is walked at most once in a pause, however many sets hold it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use molt_gc_kit::remembered::{Card, CardState};
use molt_gc_kit::{Claimable, Drain, Edge, Slots, WorkerLog, prefetch};

use super::Evacuation;
use super::copier::Worker;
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

    /// The part of a card that is a root, if any. The caller is about to change the card's state.
    #[inline]
    fn touch(&self, card: Card) -> Option<Range<usize>> {
        let Range { start, end } = card.range();
        let source = self.regions.get(self.heap.regions.index_of(start))?;
        let range = Some(start..end.min(source.limit.load(Relaxed))).filter(|range| !range.is_empty())?;
        if !source.is_touched.load(Relaxed) {
            source.is_touched.store(true, Relaxed);
        }
        Some(range)
    }

    /// Sees to it that the search for dirty cards finds these, and returns how many are roots.
    pub fn merge(&self, cards: impl IntoIterator<Item = Card>) -> u64 {
        let roots = cards.into_iter().filter(|&card| self.touch(card).is_some());
        roots.inspect(|&card| _ = self.heap.cards.change(card, CardState::Clean, CardState::Dirty)).count()
            as u64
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

pub fn scan_dirty_cards<S: Slots>(
    worker: &mut Worker<'_, S>,
    chunks: &Claimable<Range<usize>>,
    log: &mut WorkerLog,
) {
    let (heap, mut scanned) = (worker.placement.evacuation.heap, 0);
    log.time(DIRTY_CARDS, |log| {
        let mut ranges = Vec::new();
        while let Some(chunk) = chunks.claim() {
            // SAFETY: the chunk is part of an old region, below its top, and a region is a multiple of 64 cards.
            unsafe {
                heap.cards.take_dirty(chunk.clone(), |run| {
                    scanned += run.len().div_ceil(Card::BYTES) as u64;
                    ranges.push(run);
                });
                scan_ranges(worker, &mut ranges, log);
            }
        }
    });
    log.count(DIRTY_CARDS, SCANNED_CARDS, scanned);
}

/// Claims blocks of the sets' cards. It skips a card that is no root, or has been scanned or is about to be.
pub fn scan_remembered_sets<S: Slots>(
    worker: &mut Worker<'_, S>,
    sets: &[Claimable<Card>],
    log: &mut WorkerLog,
) {
    let Evacuation { heap, sources, .. } = worker.placement.evacuation;
    let (mut scanned, mut claimed, mut skipped) = (0, 0, 0);
    log.time(REMEMBERED_SETS, |log| {
        let mut ranges = Vec::with_capacity(BLOCK);
        for cards in sets.iter().flat_map(|set| std::iter::from_fn(|| set.claim_block(BLOCK))) {
            claimed += cards.len() as u64;
            cards.iter().for_each(|&card| heap.cards.prefetch(card));
            for &card in cards {
                match sources.touch(card) {
                    Some(range) if heap.cards.change(card, CardState::Clean, CardState::Scanned) => {
                        ranges.push(range)
                    }
                    _ => skipped += 1,
                }
            }
            scanned += ranges.len() as u64;
            // SAFETY: each range is part of an old region, below its top.
            unsafe { scan_ranges(worker, &mut ranges, log) };
        }
    });
    log.count(REMEMBERED_SETS, SCANNED_CARDS, scanned);
    log.count(REMEMBERED_SETS, "Claimed Cards", claimed);
    log.count(REMEMBERED_SETS, "Skipped Cards", skipped);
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
