//! Large objects, each on pages, or smaller granules, of its own. They never move.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Encoding, HeapConfig, RegionDescription};
use parking_lot::{Mutex, MutexGuard};

use crate::{HUGE_PAGE, HeapLimits, Reservation, memory};

/// The most address space that 32-bit slots can reach, with room to place it.
const COMPRESSIBLE: usize = 31 << 30;
/// How much of the top is given back at once.
const RELEASE_STEP: usize = 16 << 20;

/// Part of a heap's reservation, which hands out runs of pages, best fit first.
#[derive(Debug)]
pub struct LargeSpace {
    reserved: Range<usize>,
    granule: usize,
    poisons: bool,
    used: AtomicUsize,
    /// From here on the memory is as the kernel gave it. It and `released` change under the lock.
    untouched: AtomicUsize,
    /// At least this many free bytes below that have been given back.
    released: AtomicUsize,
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
}

impl LargeSpace {
    /// An object takes a multiple of this, unless the space has [a granule of its own](Self::with_granule).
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
        // SAFETY: the caller's promise.
        unsafe { Self::with_granule(reserved, Self::PAGE, poisons) }
    }

    /// As [`new`](Self::new), for objects that take a multiple of `granule`, which is a power of two up to a page.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn with_granule(reserved: Range<usize>, granule: usize, poisons: bool) -> Self {
        assert!(granule.is_power_of_two() && (8..=Self::PAGE).contains(&granule), "a granule divides a page");
        let (runs, untouched) =
            (Mutex::new(Runs { top: reserved.start, ..Runs::default() }), reserved.start.into());
        Self { reserved, granule, poisons, used: 0.into(), untouched, released: 0.into(), runs }
    }

    /// The bytes of the pages that are claimed.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The bytes that have been touched, and not given back, at most. It never blocks.
    pub fn resident(&self) -> usize {
        (self.reach() - self.reserved.start).saturating_sub(self.released.load(Relaxed))
    }

    /// An address that no object lies above.
    pub fn reach(&self) -> usize {
        self.untouched.load(Relaxed)
    }

    /// Takes pages for an object of `size` bytes. `prepare` is given the work of zeroing them, which it may do
    /// at a safepoint: until that returns, collections leave the pages alone. Any thread may call this.
    ///
    /// # Safety
    /// `prepare` does the work, and the caller makes the object before its next safepoint.
    pub unsafe fn claim(&self, size: usize, prepare: impl FnOnce(&mut dyn FnMut())) -> Option<Range<usize>> {
        let (bytes, mut runs) = (size.next_multiple_of(self.granule), self.runs.lock());
        let start = match runs.free.range((bytes, 0)..).next().copied() {
            Some(run @ (length, start)) => {
                runs.free.remove(&run);
                runs.free.extend((length > bytes).then_some((length - bytes, start + bytes)));
                self.released.store(self.released.load(Relaxed).saturating_sub(bytes), Relaxed);
                start
            }
            None if bytes <= self.reserved.end - runs.top => runs.top,
            None => return None,
        };
        let stale = size.min(self.reach().saturating_sub(start));
        runs.top = runs.top.max(start + bytes);
        self.untouched.fetch_max(runs.top, Relaxed);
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

    /// The extent of the first object that starts at `address` or above.
    pub fn first_from(&self, address: usize) -> Option<Range<usize>> {
        self.runs.lock().objects.range(address..).next().map(|(&start, &end)| start..end)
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
        let end = runs.objects.remove(&start).expect("a large object").next_multiple_of(self.granule);
        self.used.fetch_sub(end - start, Relaxed);
        if self.poisons {
            // SAFETY: the caller's promise.
            unsafe { memory::poison(start..end) };
        }
        self.vacate(runs, start..end);
    }

    /// Joins memory that nothing has any more to the free runs around it.
    fn vacate(&self, runs: &mut Runs, Range { start, end }: Range<usize>) {
        let taken = [&runs.objects, &runs.unfinished];
        let below = taken.iter().filter_map(|it| it.range(..start).next_back()).map(|(_, &end)| end).max();
        let above = taken.iter().filter_map(|it| it.range(start..).next()).map(|(&start, _)| start).min();
        let first = below.map_or(self.reserved.start, |end| end.next_multiple_of(self.granule));
        runs.free.remove(&(start - first, first));
        let Some(above) = above else {
            // Released runs may now lie above the top, where claims do not count them.
            self.released.store(self.released.load(Relaxed).saturating_sub(start - first), Relaxed);
            return runs.top = first;
        };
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
        self.release_while(|| true);
    }

    /// Gives the kernel free pages, those at the top and of the longest runs first, for as long as `goes_on` asks.
    /// Claims never wait for the kernel.
    pub fn release_while(&self, goes_on: impl Fn() -> bool) {
        let mut runs = self.runs.lock();
        while goes_on() {
            let end = self.reach().next_multiple_of(Self::PAGE);
            let start = end.saturating_sub(RELEASE_STEP).max(runs.top.next_multiple_of(Self::PAGE));
            if start >= end {
                break;
            }
            let below = std::mem::replace(&mut runs.top, end);
            self.release(&mut runs, below..end, start..end);
            if self.reach() > end {
                break;
            }
            self.untouched.store(start, Relaxed);
        }
        let (mut passed, mut released) = ((usize::MAX, 0), 0);
        while let Some(&(length, start)) =
            runs.free.range((Self::PAGE, 0)..passed).next_back().filter(|_| goes_on())
        {
            passed = (length, start);
            runs.free.remove(&passed);
            let pages = start.next_multiple_of(Self::PAGE)..(start + length) / Self::PAGE * Self::PAGE;
            released += pages.len();
            self.release(&mut runs, start..start + length, pages);
            self.released.fetch_max(released, Relaxed);
        }
    }

    /// Releases some `pages` of a `run` that has been taken off the free ones, with the lock open.
    fn release(&self, runs: &mut MutexGuard<'_, Runs>, run: Range<usize>, pages: Range<usize>) {
        runs.unfinished.insert(run.start, run.end);
        // SAFETY: the pages are free, and no claim can have them meanwhile.
        MutexGuard::unlocked(runs, || unsafe { memory::release(pages) });
        runs.unfinished.remove(&run.start);
        self.vacate(runs, run);
    }

    /// An entry of a heap description for each object.
    pub fn describe(&self) -> impl Iterator<Item = RegionDescription<'static>> + use<> {
        let granule = self.granule;
        let describe = move |Range { start, end }: Range<usize>| {
            RegionDescription::contiguous("Large", start, end, end.next_multiple_of(granule))
        };
        self.objects().into_iter().map(describe)
    }
}
