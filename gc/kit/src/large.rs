//! Large objects, each on pages of its own. They never move.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Encoding, HeapConfig, RegionDescription};
use parking_lot::Mutex;

use crate::{HUGE_PAGE, HeapLimits, Reservation, memory};

/// The most address space that 32-bit slots can reach, with room to place it.
const COMPRESSIBLE: usize = 31 << 30;

/// Part of a heap's reservation, which hands out runs of pages, best fit first.
#[derive(Debug)]
pub struct LargeSpace {
    reserved: Range<usize>,
    poisons: bool,
    used: AtomicUsize,
    runs: Mutex<Runs>,
}

#[derive(Debug, Default)]
struct Runs {
    /// Each object's end, by its start.
    objects: BTreeMap<usize, usize>,
    /// Claims that are still being zeroed, in the same way.
    unfinished: BTreeMap<usize, usize>,
    /// The length and the start of each free run below `top`.
    free: BTreeSet<(usize, usize)>,
    top: usize,
    /// From here on the memory is as the kernel gave it.
    untouched: usize,
}

impl LargeSpace {
    /// An object takes a multiple of this.
    pub const PAGE: usize = 4096;

    /// Reserves a heap, and returns it with its encoding and the address that divides it. The part below holds
    /// the maximum in small objects. The part above is for this space, with spare addresses so that a long run
    /// of them stays free.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn reserve_heap(
        limits: HeapLimits,
        config: &HeapConfig,
    ) -> Result<(Reservation, Encoding, usize), ConfigError> {
        let max = limits.max.next_multiple_of(HUGE_PAGE);
        let span = limits.affordable((3 * max).min(COMPRESSIBLE)).max(2 * max).next_multiple_of(HUGE_PAGE);
        let (memory, encoding) = Reservation::for_heap(span, config.wide_slots)?;
        let middle = memory.range().start + max;
        Ok((memory, encoding, middle))
    }

    /// An empty space. If it `poisons`, it [poisons](crate::poison) what it frees.
    ///
    /// # Safety
    /// `reserved` is untouched pages of a reservation that outlives the space, and no other space has them.
    pub unsafe fn new(reserved: Range<usize>, poisons: bool) -> Self {
        let runs = Runs { top: reserved.start, untouched: reserved.start, ..Runs::default() };
        Self { reserved, poisons, used: 0.into(), runs: Mutex::new(runs) }
    }

    /// The bytes of the pages that are claimed.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The bytes that have been touched, and not given back.
    pub fn resident(&self) -> usize {
        self.runs.lock().untouched - self.reserved.start
    }

    /// Takes pages for an object of `size` bytes. `prepare` is given the work of zeroing them, which it may do
    /// at a safepoint: until that returns, collections leave the pages alone. Any thread may call this.
    ///
    /// # Safety
    /// `prepare` does the work, and the caller makes the object before its next safepoint.
    pub unsafe fn claim(&self, size: usize, prepare: impl FnOnce(&mut dyn FnMut())) -> Option<Range<usize>> {
        let (bytes, mut runs) = (size.next_multiple_of(Self::PAGE), self.runs.lock());
        let start = match runs.free.range((bytes, 0)..).next().copied() {
            Some(run @ (length, start)) => {
                runs.free.remove(&run);
                runs.free.extend((length > bytes).then_some((length - bytes, start + bytes)));
                start
            }
            None if bytes <= self.reserved.end - runs.top => runs.top,
            None => return None,
        };
        let stale = size.min(runs.untouched.saturating_sub(start));
        runs.top = runs.top.max(start + bytes);
        runs.untouched = runs.untouched.max(runs.top);
        runs.unfinished.insert(start, start + size);
        self.used.fetch_add(bytes, Relaxed);
        drop(runs);
        // SAFETY: the pages are reserved, and are now this thread's alone.
        prepare(&mut || unsafe { (start as *mut u8).write_bytes(0, stale) });
        let mut runs = self.runs.lock();
        runs.unfinished.remove(&start);
        runs.objects.insert(start, start + size);
        Some(start..start + size)
    }

    /// The extent of each object, in address order.
    pub fn objects(&self) -> Vec<Range<usize>> {
        self.runs.lock().objects.iter().map(|(&start, &end)| start..end).collect()
    }

    /// Frees the object at `start`.
    ///
    /// # Safety
    /// It is dead.
    ///
    /// # Panics
    /// If there is none.
    pub unsafe fn free(&self, start: usize) {
        let runs = &mut *self.runs.lock();
        let end = runs.objects.remove(&start).expect("a large object").next_multiple_of(Self::PAGE);
        self.used.fetch_sub(end - start, Relaxed);
        if self.poisons {
            // SAFETY: the caller's promise.
            unsafe { memory::poison(start..end) };
        }
        let taken = [&runs.objects, &runs.unfinished];
        let below = taken.iter().filter_map(|it| it.range(..start).next_back()).map(|(_, &end)| end).max();
        let above = taken.iter().filter_map(|it| it.range(start..).next()).map(|(&start, _)| start).min();
        let first = below.map_or(self.reserved.start, |end| end.next_multiple_of(Self::PAGE));
        runs.free.remove(&(start - first, first));
        let Some(above) = above else { return runs.top = first };
        runs.free.remove(&(above - end, end));
        runs.free.insert((above - first, first));
    }

    /// Frees each object that does not `survive`.
    ///
    /// # Safety
    /// Those are dead.
    pub unsafe fn sweep(&self, mut survives: impl FnMut(Range<usize>) -> bool) {
        let dead = self.objects().into_iter().filter(|object| !survives(object.clone()));
        // SAFETY: the caller's promise.
        dead.for_each(|object| unsafe { self.free(object.start) });
    }

    /// Gives the kernel the pages that are free.
    pub fn release_free(&self) {
        let runs = &mut *self.runs.lock();
        let above = runs.top..std::mem::replace(&mut runs.untouched, runs.top);
        let free = runs.free.iter().map(|&(length, start)| start..start + length);
        // SAFETY: the pages are free, and stay so while the lock is held.
        free.chain([above]).for_each(|run| unsafe { memory::release(run) });
    }

    /// An entry of a heap description for each object.
    pub fn describe(&self) -> impl Iterator<Item = RegionDescription<'static>> + use<> {
        let describe = |Range { start, end }: Range<usize>| {
            RegionDescription::contiguous("Large", start, end, end.next_multiple_of(Self::PAGE))
        };
        self.objects().into_iter().map(describe)
    }
}
