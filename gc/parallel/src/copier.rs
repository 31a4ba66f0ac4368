//! Placing survivors, with other workers at it too.
//!
//! Each worker carves buffers out of the survivor space and the old generation, and bumps through
//! them alone. It picks a place, and then claims the object by swapping that address into its header.
//! Only the winner copies: the others need the address, and never read the copy.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Header, Object};
use molt_gc_kit::generational::{Copier, Heap};
use molt_gc_kit::{ObjectStarts, Space, age, copy_object, fill, older, prefetch};

const SMALLEST_BUFFER: usize = 2 << 10;

/// The free part of a space, which all workers claim from.
pub struct Destination<'a> {
    top: AtomicUsize,
    end: usize,
    buffer_size: usize,
    /// Where the space's objects are recorded, if anywhere.
    starts: Option<&'a ObjectStarts>,
}

impl<'a> Destination<'a> {
    /// The survivor space and the old generation, which promotion may overflow.
    pub fn of(heap: &'a Heap, workers: usize) -> [Self; 2] {
        let survivor = heap.survivor_roles().1.free();
        // Half-used buffers should not take much of a small space.
        let buffer_size = (survivor.len() / workers / 256 * 8).clamp(SMALLEST_BUFFER, Heap::LARGEST_BUFFER);
        let new =
            |free: Range<usize>, starts| Self { top: free.start.into(), end: free.end, buffer_size, starts };
        [new(survivor, None), new(heap.old.used().end..heap.old.reserved().end, Some(&heap.starts))]
    }

    pub fn top(&self) -> usize {
        self.top.load(Relaxed)
    }

    fn claim(&self, bytes: usize) -> Option<usize> {
        self.top.fetch_update(Relaxed, Relaxed, |top| (top + bytes <= self.end).then_some(top + bytes)).ok()
    }

    /// Takes back the end of a claim if nothing lies above it, or else fills it.
    unsafe fn give_back(&self, unused: Range<usize>) {
        if self.top.compare_exchange(unused.end, unused.start, Relaxed, Relaxed).is_err() {
            // SAFETY: the range is the caller's, and holds no object.
            unsafe {
                fill(unused.clone());
                self.starts.inspect(|starts| starts.record(unused));
            }
        }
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
            return self.allocate_elsewhere(size);
        }
        self.free.start += size;
        Some(self.free.start - size)
    }

    /// An object too large to waste the rest of the buffer for gets a claim of its own.
    #[inline(never)]
    fn allocate_elsewhere(&mut self, size: usize) -> Option<usize> {
        let buffer_size = self.destination.buffer_size;
        if size > buffer_size / 16 {
            return self.destination.claim(size);
        }
        let start = self.destination.claim(buffer_size)?;
        self.retire();
        self.free = start + size..start + buffer_size - Space::SLACK;
        Some(start)
    }

    /// Takes back the latest allocation.
    #[cold]
    fn undo(&mut self, extent: Range<usize>) {
        if extent.end == self.free.start {
            self.free.start = extent.start;
        } else {
            // SAFETY: it was a claim of its own, and nothing was copied into it.
            unsafe { self.destination.give_back(extent) };
        }
    }

    fn retire(&mut self) {
        let Range { start, end } = std::mem::take(&mut self.free);
        if end != 0 {
            // SAFETY: that is the rest of the claim.
            unsafe { self.destination.give_back(start..end + Space::SLACK) };
        }
    }
}

pub struct BufferedCopier<'a> {
    survivor: Buffer<'a>,
    old: Buffer<'a>,
    starts: &'a ObjectStarts,
    /// Objects of this age are promoted.
    threshold: usize,
    /// The bytes that were promoted only because the survivor space was full.
    overflow: usize,
}

impl<'a> BufferedCopier<'a> {
    pub fn new(heap: &'a Heap, destinations: &'a [Destination<'a>; 2], threshold: usize) -> Self {
        let [survivor, old] = destinations.each_ref().map(|destination| Buffer { free: 0..0, destination });
        Self { survivor, old, starts: &heap.starts, threshold, overflow: 0 }
    }

    /// Leaves both spaces walkable, and returns how many bytes found the survivor space full.
    pub fn retire(mut self) -> usize {
        self.survivor.retire();
        self.old.retire();
        self.overflow
    }
}

impl Copier for BufferedCopier<'_> {
    #[inline(always)]
    unsafe fn copy(&mut self, object: Object, header: Header, size: usize) -> Option<Object> {
        let is_young = age(header) < self.threshold;
        let in_survivor = if is_young { self.survivor.allocate(size) } else { None };
        let address = in_survivor.unwrap_or_else(|| {
            self.old.allocate(size).expect("the old generation has addresses for all survivors")
        });
        let copy = Object::from_address(address);
        // SAFETY: the place is this worker's, and has slack after it unless the object is large.
        unsafe {
            let forwarding = Header::forwarding_to(copy);
            if object.header_word().compare_exchange(header.0, forwarding.0, Relaxed, Relaxed).is_err() {
                let buffer = if in_survivor.is_some() { &mut self.survivor } else { &mut self.old };
                buffer.undo(address..address + size);
                return None;
            }
            prefetch(address + 512);
            copy_object(object, copy, size);
            if in_survivor.is_some() {
                copy.set_header(older(header));
            } else {
                copy.set_header(header);
                self.starts.record(address..address + size);
                self.overflow += if is_young { size } else { 0 };
            }
        }
        Some(copy)
    }
}
