//! Placing survivors, with other workers at it too.
//!
//! Each worker carves buffers out of the survivor space and the old generation, and bumps through
//! them alone. It picks a place, and then claims the object by swapping that address into its header.
//! Only the winner copies: the others need the address, and never read the copy.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Header, Object};
use molt_gc_kit::generational::{Copier, Heap};
use molt_gc_kit::{AgeTable, ObjectStarts, Space, age, copy_object, fill, older, prefetch};
use parking_lot::Mutex;

const SMALLEST_BUFFER: usize = 2 << 10;

/// Where all workers of one collection put their copies.
pub struct Destinations<'a> {
    pub survivor: Destination<'a>,
    /// It runs on past the old generation's capacity.
    pub old: Destination<'a>,
    /// Held while a large object is given its place, which could not be taken back after a lost race.
    placing_large: Mutex<()>,
}

impl<'a> Destinations<'a> {
    pub fn new(heap: &'a Heap, workers: usize) -> Self {
        let survivor = heap.survivor_roles().1.free();
        // Half-used buffers should not take much of a small space.
        let buffer_size = (survivor.len() / workers / 256 * 8).clamp(SMALLEST_BUFFER, Heap::LARGEST_BUFFER);
        let new = |free: Range<usize>, starts| Destination {
            top: free.start.into(),
            end: free.end,
            buffer_size,
            starts,
        };
        let old = new(heap.old.used().end..heap.old.reserved().end, Some(&heap.starts));
        Self { survivor: new(survivor, None), old, placing_large: Mutex::new(()) }
    }
}

/// The free part of a space.
pub struct Destination<'a> {
    top: AtomicUsize,
    end: usize,
    buffer_size: usize,
    /// Where the space's objects are recorded, if anywhere.
    starts: Option<&'a ObjectStarts>,
}

impl Destination<'_> {
    pub fn top(&self) -> usize {
        self.top.load(Relaxed)
    }

    #[inline]
    fn claim(&self, bytes: usize) -> Option<usize> {
        self.top.fetch_update(Relaxed, Relaxed, |top| (top + bytes <= self.end).then_some(top + bytes)).ok()
    }
}

/// One worker's piece of a destination. [`Space::SLACK`] bytes follow `free`, unless that is null.
struct Buffer<'a> {
    free: Range<usize>,
    destination: &'a Destination<'a>,
}

impl Buffer<'_> {
    #[inline(always)]
    fn allocate(&mut self, size: usize) -> Option<usize> {
        if self.free.start + size > self.free.end {
            self.refill()?;
        }
        self.free.start += size;
        Some(self.free.start - size)
    }

    #[inline(never)]
    fn refill(&mut self) -> Option<()> {
        let size = self.destination.buffer_size;
        let start = self.destination.claim(size)?;
        self.retire();
        self.free = start..start + size - Space::SLACK;
        Some(())
    }

    /// Gives back the rest if nothing lies above it, or else fills it.
    fn retire(&mut self) {
        let Range { start, end } = std::mem::take(&mut self.free);
        let (rest, Destination { top, starts, .. }) = (start..end + Space::SLACK, self.destination);
        if end != 0 && top.compare_exchange(rest.end, rest.start, Relaxed, Relaxed).is_err() {
            // SAFETY: the range is this buffer's, and holds no object.
            unsafe {
                fill(rest.clone());
                starts.inspect(|starts| starts.record(rest));
            }
        }
    }
}

pub struct BufferedCopier<'a> {
    destinations: &'a Destinations<'a>,
    survivor: Buffer<'a>,
    old: Buffer<'a>,
    starts: &'a ObjectStarts,
    /// A larger object would waste too much of a buffer, and gets a claim of its own.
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

const ROOM: &str = "the old generation has addresses for all survivors";

impl<'a> BufferedCopier<'a> {
    pub fn new(heap: &'a Heap, destinations: &'a Destinations<'a>, threshold: usize) -> Self {
        let buffer = |destination| Buffer { free: 0..0, destination };
        Self {
            destinations,
            survivor: buffer(&destinations.survivor),
            old: buffer(&destinations.old),
            starts: &heap.starts,
            largest_buffered: destinations.old.buffer_size / 8,
            threshold,
            tally: Tally::default(),
        }
    }

    /// Leaves both spaces walkable, and adds this worker's figures to `total`.
    pub fn retire(mut self, total: &mut Tally) {
        self.survivor.retire();
        self.old.retire();
        for (sums, own) in
            [(&mut total.copied, self.tally.copied), (&mut total.overflow, self.tally.overflow)]
        {
            sums.iter_mut().zip(own).for_each(|(sum, bytes)| *sum += bytes);
        }
    }

    /// Forwards `object`, and returns its place and whether that is in the survivor space.
    #[inline(always)]
    unsafe fn place_small(&mut self, object: Object, header: Header, size: usize) -> Option<(usize, bool)> {
        let young = if age(header) < self.threshold { self.survivor.allocate(size) } else { None };
        let address = young.unwrap_or_else(|| self.old.allocate(size).expect(ROOM));
        let forwarding = Header::forwarding_to(Object::from_address(address));
        // SAFETY: the object is in the heap.
        if unsafe { object.header_word() }.compare_exchange(header.0, forwarding.0, Relaxed, Relaxed).is_ok()
        {
            return Some((address, young.is_some()));
        }
        let buffer = if young.is_some() { &mut self.survivor } else { &mut self.old };
        buffer.free.start = address;
        None
    }

    #[inline(never)]
    unsafe fn place_large(&self, object: Object, header: Header, size: usize) -> Option<(usize, bool)> {
        let Destinations { survivor, old, placing_large } = self.destinations;
        let _placing = placing_large.lock();
        // SAFETY: the object is in the heap, and every worker that would forward it takes the lock.
        unsafe {
            (object.header() == header).then(|| {
                let young = if age(header) < self.threshold { survivor.claim(size) } else { None };
                let address = young.unwrap_or_else(|| old.claim(size).expect(ROOM));
                object.set_header(Header::forwarding_to(Object::from_address(address)));
                (address, young.is_some())
            })
        }
    }
}

impl Copier for BufferedCopier<'_> {
    #[inline(always)]
    unsafe fn copy(&mut self, object: Object, header: Header, size: usize) -> Option<Object> {
        // SAFETY: the trait's contract. The place is this worker's, with slack after a small one.
        unsafe {
            let (address, stays_young) = if size <= self.largest_buffered {
                self.place_small(object, header, size)?
            } else {
                self.place_large(object, header, size)?
            };
            let copy = Object::from_address(address);
            prefetch(address + 512);
            copy_object(object, copy, size);
            self.tally.copied[age(header)] += size;
            if stays_young {
                copy.set_header(older(header));
            } else {
                copy.set_header(header);
                self.starts.record(address..address + size);
                self.tally.overflow[age(header)] += if age(header) < self.threshold { size } else { 0 };
            }
            Some(copy)
        }
    }
}
