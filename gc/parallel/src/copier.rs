//! Placing survivors in the two spaces, through the kit's [`Tenurer`].

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Header, Object};
use molt_gc_kit::generational::{Copier, Heap};
use molt_gc_kit::{AgeTable, Supply, Tenurer, Uncopied, age};
use parking_lot::Mutex;

const SMALLEST_BUFFER: usize = 2 << 10;

/// Where all workers of one collection put their copies.
pub struct Destinations {
    pub survivor: Destination,
    /// It runs on past the old generation's capacity.
    pub old: Destination,
    /// Held while a large object is copied, since its place could not be taken back after a lost race.
    placing_large: [Mutex<()>; 16],
    workers: usize,
}

impl Destinations {
    pub fn new(heap: &Heap, workers: usize) -> Self {
        let survivor = heap.survivor_roles().1.free();
        // Half-used buffers should not take much of a small space.
        let buffer_size = (survivor.len() / workers / 256 * 8).clamp(SMALLEST_BUFFER, Heap::LARGEST_BUFFER);
        let new = |free: Range<usize>| Destination { top: free.start.into(), end: free.end, buffer_size };
        let old = new(heap.old.used().end..heap.old.reserved().end);
        Self { survivor: new(survivor), old, placing_large: Default::default(), workers }
    }
}

/// The free part of a space.
pub struct Destination {
    top: AtomicUsize,
    end: usize,
    buffer_size: usize,
}

impl Destination {
    pub fn top(&self) -> usize {
        self.top.load(Relaxed)
    }
}

// SAFETY: nothing lies above a space's top, and each piece goes to one worker.
unsafe impl Supply for Destination {
    fn buffer_size(&self) -> usize {
        self.buffer_size
    }

    fn take(&self, _needed: usize, wanted: usize) -> Option<Range<usize>> {
        let advance = |top| (top + wanted <= self.end).then_some(top + wanted);
        self.top.fetch_update(Relaxed, Relaxed, advance).ok().map(|start| start..start + wanted)
    }

    fn take_back(&self, rest: Range<usize>) -> bool {
        self.top.compare_exchange(rest.end, rest.start, Relaxed, Relaxed).is_ok()
    }

    fn is_boundary(&self, _address: usize) -> bool {
        false
    }
}

pub struct BufferedCopier<'a> {
    tenurer: Tenurer<'a>,
    destinations: &'a Destinations,
    /// A larger object may get a claim of its own.
    largest_buffered: usize,
    /// Objects of this age are promoted.
    threshold: usize,
    tally: Tally,
}

/// What a collection copied, in bytes.
#[derive(Default)]
pub struct Tally {
    /// By the age that the objects had before.
    pub copied: AgeTable,
    /// The part of that which was promoted only because the survivor space was full.
    pub overflow: AgeTable,
}

impl<'a> BufferedCopier<'a> {
    pub fn new(heap: &'a Heap, destinations: &'a Destinations, threshold: usize) -> Self {
        let Destinations { survivor, old, workers, .. } = destinations;
        // SAFETY: the destinations are of this heap.
        let tenurer = unsafe { Tenurer::new(survivor, (old, &heap.starts), threshold, *workers) };
        Self {
            tenurer,
            destinations,
            largest_buffered: old.buffer_size / 8,
            threshold,
            tally: Tally::default(),
        }
    }

    /// Leaves both spaces walkable, and adds this worker's figures to `total`.
    pub fn retire(mut self, total: &mut Tally) {
        self.tenurer.retire();
        for (sums, own) in
            [(&mut total.copied, self.tally.copied), (&mut total.overflow, self.tally.overflow)]
        {
            sums.iter_mut().zip(own).for_each(|(sum, bytes)| *sum += bytes);
        }
    }
}

impl Copier for BufferedCopier<'_> {
    #[inline(always)]
    unsafe fn copy(&mut self, object: Object, header: Header, size: usize) -> Option<Object> {
        let locks = &self.destinations.placing_large;
        let placing =
            (size > self.largest_buffered).then(|| locks[object.address() / size % locks.len()].lock());
        // SAFETY: the trait's contract.
        let copied = unsafe {
            if placing.is_some() && object.header() != header {
                return None;
            }
            self.tenurer.copy((object, header), size, true)
        };
        assert!(
            !matches!(copied, Err(Uncopied::NoRoom)),
            "the old generation has addresses for all survivors"
        );
        let (copy, stays_young) = copied.ok()?;
        self.tally.copied[age(header)] += size;
        if !stays_young && age(header) < self.threshold {
            self.tally.overflow[age(header)] += size;
        }
        Some(copy)
    }
}
