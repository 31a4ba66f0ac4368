//! A contiguous space that fills from the bottom.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ARRAY_BASE, Allocation, ClassTable, Header, Object, RegionDescription, SpaceUsage, Usage};

use crate::{HUGE_PAGE, memory};

/// Part of a heap's reservation, in which objects lie end to end.
///
/// ```text
/// start          top          end
///   | objects ... | free ...   | reserved, for growth ... |
/// ```
#[derive(Debug)]
pub struct Space {
    name: &'static str,
    reserved: Range<usize>,
    top: AtomicUsize,
    end: AtomicUsize,
    /// Memory above both this and `top` is still as the kernel gave it, and needs no zeroing.
    untouched: AtomicUsize,
    poisons: bool,
}

impl Space {
    /// How far past its last object a collector may scribble, so that it can copy in wide pieces.
    pub const SLACK: usize = 64;

    /// The address space that a space of up to `capacity` bytes needs.
    pub const fn footprint(capacity: usize) -> usize {
        (capacity + Self::SLACK).next_multiple_of(HUGE_PAGE)
    }

    /// An empty space of `capacity` bytes, which can grow within `reserved`.
    ///
    /// # Safety
    /// `reserved` is untouched huge pages of a reservation that outlives the space, and no other
    /// space has them.
    pub unsafe fn new(name: &'static str, reserved: Range<usize>, capacity: usize) -> Self {
        let start = reserved.start;
        let space = Self {
            name,
            reserved,
            top: start.into(),
            end: start.into(),
            untouched: start.into(),
            poisons: false,
        };
        space.set_capacity(capacity);
        space
    }

    /// Makes it [poison](crate::poison) what it frees, as it should if the heap is verified.
    #[must_use]
    pub fn poisoning(self, poisons: bool) -> Self {
        Self { poisons, ..self }
    }

    /// The addresses that the space can ever cover.
    #[inline]
    pub fn reserved(&self) -> Range<usize> {
        self.reserved.clone()
    }

    /// The addresses that hold objects.
    #[inline]
    pub fn used(&self) -> Range<usize> {
        self.reserved.start..self.top.load(Relaxed)
    }

    /// The addresses that are free. There are none if a collector has set the top beyond the end.
    #[inline]
    pub fn free(&self) -> Range<usize> {
        self.top.load(Relaxed)..self.end.load(Relaxed)
    }

    /// How many bytes it holds when full.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.end.load(Relaxed) - self.reserved.start
    }

    /// Takes `wanted` zeroed bytes, or all that is left if that is at least `needed`. Any thread
    /// may call this.
    #[inline]
    pub fn claim(&self, needed: usize, wanted: usize) -> Option<Range<usize>> {
        let end = self.end.load(Relaxed);
        let advance = |top: usize| (top + needed <= end).then(|| end.min(top + wanted));
        let start = self.top.fetch_update(Relaxed, Relaxed, advance).ok()?;
        let claimed = start..end.min(start + wanted);
        let stale = start..claimed.end.min(self.untouched.load(Relaxed));
        // SAFETY: the range is reserved, and now this thread's alone.
        unsafe { (start as *mut u8).write_bytes(0, stale.len()) };
        Some(claimed)
    }

    /// Has the kernel supply the pages of the first `bytes`, as far as the capacity goes.
    pub fn pre_touch(&self, bytes: usize) {
        // SAFETY: the range is reserved.
        unsafe { memory::populate(self.reserved.start..self.reserved.start + bytes.min(self.capacity())) }
    }

    /// Makes one object, if there is room.
    #[inline]
    pub fn allocate(&self, request: Allocation) -> Option<Object> {
        // SAFETY: the claimed memory is zeroed and large enough.
        self.claim(request.size, request.size).map(|memory| unsafe { request.place(memory.start) })
    }

    /// Declares that objects now lie from the start up to `top`.
    ///
    /// # Safety
    /// They do, nothing above `top` is live, and the world is stopped.
    pub unsafe fn set_top(&self, top: usize) {
        let highest = self.top.swap(top, Relaxed).max(top);
        if self.poisons {
            // SAFETY: the caller's promise, and the memory no longer counts as untouched.
            unsafe { memory::poison(top..highest) };
        }
        if highest > self.reserved.start {
            self.untouched.fetch_max(highest + Self::SLACK, Relaxed);
        }
    }

    /// Frees every object.
    ///
    /// # Safety
    /// None is live, and the world is stopped.
    pub unsafe fn clear(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.set_top(self.reserved.start) }
    }

    /// Grows or shrinks the space, and gives the kernel back the pages that it no longer covers.
    ///
    /// # Safety
    /// The world is stopped.
    pub unsafe fn resize(&self, capacity: usize) {
        self.set_capacity(capacity);
        let kept = self.end.load(Relaxed).max(self.used().end).next_multiple_of(HUGE_PAGE);
        let touched = self.untouched.fetch_min(kept, Relaxed).next_multiple_of(HUGE_PAGE);
        if kept < touched {
            // SAFETY: the pages lie above the top.
            unsafe { memory::release(kept..touched) };
        }
    }

    fn set_capacity(&self, capacity: usize) {
        assert!(Self::footprint(capacity) <= self.reserved.len(), "{} outgrew its reservation", self.name);
        self.end.store(self.reserved.start + capacity, Relaxed);
    }

    /// Its figures, given its share of the maximum heap.
    pub fn usage(&self, max: usize) -> SpaceUsage<'static> {
        let used = self.used().len();
        let committed = self.capacity().max(used);
        SpaceUsage { name: self.name.into(), usage: Usage { used, committed, max: max.max(committed) } }
    }

    /// Its entry in a heap description. Buffers in it must have been retired.
    pub fn describe(&self) -> RegionDescription<'static> {
        let (used, free) = (self.used(), self.free());
        RegionDescription::contiguous(self.name, used.start, used.end, free.end.max(used.end))
    }
}

/// Covers `gap` with a filler, so that a walk can step over it.
///
/// # Safety
/// The gap is aligned heap memory that nothing refers to, of at most 32 GB.
#[inline]
pub unsafe fn fill(gap: Range<usize>) {
    let filler = Object::from_address(gap.start);
    // SAFETY: each write lies within the gap.
    unsafe {
        if let Some(elements) = gap.len().checked_sub(ARRAY_BASE) {
            filler.set_header(Header::new(ClassTable::FILLER_ARRAY));
            filler.set_array_length((elements / 8) as u32);
        } else if !gap.is_empty() {
            filler.set_header(Header::new(ClassTable::FILLER_WORD));
        }
    }
}

/// Copies an object in 32-byte pieces, which is faster than an exact copy for a small one.
///
/// # Safety
/// The two places are distinct. If the object has at most 96 bytes, [`Space::SLACK`] more may be read
/// after the first and are overwritten after the second.
#[inline(always)]
pub unsafe fn copy_object(from: Object, to: Object, size: usize) {
    const PIECE: usize = 32;
    // SAFETY: the caller's promise. What is read past the object may be its copy, so the ranges may overlap.
    let copy = |offset: usize, bytes| unsafe {
        ((from.address() + offset) as *const u8).copy_to((to.address() + offset) as *mut u8, bytes);
    };
    copy(0, PIECE);
    if size > PIECE {
        if size <= 3 * PIECE { copy(PIECE, 2 * PIECE) } else { copy(PIECE, size - PIECE) }
    }
}
