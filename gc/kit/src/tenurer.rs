//! Placing the survivors of a pause, with other workers at it too.
//!
//! Each worker carves buffers out of the room for survivors and for old objects, and bumps through them
//! alone. It picks a place, and then claims the object by swapping that address into its header. Only
//! the winner copies: the others need the address, and never read the copy.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Header, Object};

use crate::{ObjectStarts, Space, age, copy_object, fill, older, prefetch};

/// The room of one generation, which the workers share.
///
/// # Safety
/// What it gives is aligned, unused heap memory, which is the taker's alone.
pub unsafe trait Supply: Sync {
    /// How much a buffer asks for: at least 2 KB.
    fn buffer_size(&self) -> usize;

    /// Gives from `needed` to `wanted` bytes.
    fn take(&self, needed: usize, wanted: usize) -> Option<Range<usize>>;

    /// Takes back the unused end of a buffer if it can, and returns whether it did.
    fn take_back(&self, rest: Range<usize>) -> bool;

    /// Whether an object must not lie across `address`.
    fn is_boundary(&self, address: usize) -> bool;
}

/// Why a worker has not copied an object.
#[derive(Clone, Copy, Debug)]
pub enum Uncopied {
    /// Another worker was quicker, and left this header.
    Lost(Header),
    /// Neither generation has room.
    NoRoom,
}

/// One worker's buffers.
pub struct Tenurer<'a> {
    survivors: Buffer<'a>,
    old: Buffer<'a>,
    starts: &'a ObjectStarts,
    /// Objects of this age are promoted.
    threshold: usize,
    is_shared: bool,
}

impl<'a> Tenurer<'a> {
    /// One of so many `workers`, which promote at the age `threshold`.
    ///
    /// # Safety
    /// `starts`, in which old objects are recorded, is for the heap that `old` gives from.
    pub unsafe fn new(
        survivors: &'a dyn Supply,
        (old, starts): (&'a dyn Supply, &'a ObjectStarts),
        threshold: usize,
        workers: usize,
    ) -> Self {
        let buffer = |supply, starts| Buffer { top: 0, end: 0, is_exhausted: false, supply, starts };
        let (survivors, old) = (buffer(survivors, None), buffer(old, Some(starts)));
        Self { survivors, old, starts, threshold, is_shared: workers > 1 }
    }

    /// Copies and forwards `object`, and returns the copy and whether that is young. It can be only if
    /// the object `is_young`.
    ///
    /// # Errors
    /// If it has not copied the object.
    ///
    /// # Safety
    /// The world is stopped. The object has `size` bytes, and had this unforwarded header.
    #[inline(always)]
    pub unsafe fn copy(
        &mut self,
        (object, header): (Object, Header),
        size: usize,
        is_young: bool,
    ) -> Result<(Object, bool), Uncopied> {
        let wants_young = is_young && age(header) < self.threshold;
        let room = if wants_young { self.survivors.allocate(size) } else { self.old.allocate(size) };
        let (address, stays_young) = match room {
            Some(address) => (address, wants_young),
            None => self.allocate_afresh(size, wants_young).ok_or(Uncopied::NoRoom)?,
        };
        let copy = Object::from_address(address);
        let forwarding = Header::forwarding_to(copy);
        // SAFETY: the caller's promise. The place is this worker's, with slack after a small one.
        unsafe {
            prefetch(address + 512);
            if !self.is_shared {
                object.set_header(forwarding);
            } else if let Err(found) =
                object.header_word().compare_exchange(header.0, forwarding.0, Relaxed, Relaxed)
            {
                let buffer = if stays_young { &mut self.survivors } else { &mut self.old };
                buffer.undo(address..address + size);
                return Err(Uncopied::Lost(Header(found)));
            }
            copy_object(object, copy, size);
            if stays_young {
                copy.set_header(older(header));
            } else {
                copy.set_header(header);
                self.starts.record(address..address + size);
            }
        }
        Ok((copy, stays_young))
    }

    #[inline(never)]
    fn allocate_afresh(&mut self, size: usize, wants_young: bool) -> Option<(usize, bool)> {
        if wants_young && let Some(address) = self.survivors.allocate_afresh(size) {
            return Some((address, true));
        } else if self.survivors.is_exhausted {
            self.threshold = 0;
        }
        Some((self.old.allocate(size).or_else(|| self.old.allocate_afresh(size))?, false))
    }

    /// Leaves both generations walkable, when no worker copies any more.
    pub fn retire(&mut self) {
        for buffer in [&mut self.survivors, &mut self.old] {
            let rest = std::mem::take(&mut buffer.top)..std::mem::take(&mut buffer.end);
            if !rest.is_empty() && !buffer.supply.take_back(rest.clone()) {
                buffer.discard(rest);
            }
        }
    }
}

/// It ends in [`Space::SLACK`], which copying may scribble on.
struct Buffer<'a> {
    top: usize,
    end: usize,
    /// Set when not even a small object fits, so that it stops asking.
    is_exhausted: bool,
    supply: &'a dyn Supply,
    starts: Option<&'a ObjectStarts>,
}

impl Buffer<'_> {
    #[inline(always)]
    fn allocate(&mut self, size: usize) -> Option<usize> {
        let address = self.top;
        (address + size + Space::SLACK <= self.end).then(|| {
            self.top = address + size;
            address
        })
    }

    /// Finds room for an object that did not fit: in a new buffer or, if it would waste too much, outside any.
    fn allocate_afresh(&mut self, size: usize) -> Option<usize> {
        let wanted = self.supply.buffer_size();
        if self.is_exhausted {
            return None;
        } else if size > wanted / 8 {
            return self.supply.take(size, size).map(|memory| memory.start);
        }
        let memory = self.supply.take(size + Space::SLACK, wanted);
        self.is_exhausted = memory.is_none();
        let memory = memory?;
        // Adjoining buffers waste nothing between them.
        if memory.start != self.end || self.supply.is_boundary(memory.start) {
            self.discard(self.top..self.end);
            self.top = memory.start;
        }
        self.end = memory.end;
        self.allocate(size)
    }

    /// Takes back the latest allocation.
    #[cold]
    fn undo(&mut self, memory: Range<usize>) {
        if memory.end == self.top && !self.supply.is_boundary(self.top) {
            self.top = memory.start;
        } else {
            self.discard(memory);
        }
    }

    fn discard(&self, memory: Range<usize>) {
        // SAFETY: this module passes only memory that the supply gave to this worker, and that holds nothing.
        unsafe {
            fill(memory.clone());
            self.starts.inspect(|starts| starts.record(memory));
        }
    }
}
