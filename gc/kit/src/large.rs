//! Large objects, each on pages of its own. They never move.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::RegionDescription;
use parking_lot::Mutex;

use crate::memory;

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

    /// Frees each object that does not `survive`.
    ///
    /// # Safety
    /// Those are dead.
    pub unsafe fn sweep(&self, mut survives: impl FnMut(Range<usize>) -> bool) {
        let runs = &mut *self.runs.lock();
        for (start, end) in runs.objects.extract_if(.., |&start, &mut end| !survives(start..end)) {
            self.used.fetch_sub((end - start).next_multiple_of(Self::PAGE), Relaxed);
            if self.poisons {
                // SAFETY: the caller's promise.
                unsafe { memory::poison(start..end) };
            }
        }
        let mut taken: Vec<_> = runs.objects.iter().chain(&runs.unfinished).collect();
        taken.sort();
        let mut top = self.reserved.start;
        let gap = |(&start, end): (&usize, &usize)| {
            let gap = std::mem::replace(&mut top, end.next_multiple_of(Self::PAGE))..start;
            (!gap.is_empty()).then_some((gap.len(), gap.start))
        };
        runs.free = taken.into_iter().filter_map(gap).collect();
        runs.top = top;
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
