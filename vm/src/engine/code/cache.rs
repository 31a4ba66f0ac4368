//! The code cache: one writable, executable reservation, handed out and freed block by block.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Code;
use crate::runtime::vm;
use crate::thread::Reservation;

/// Blocks are made of whole granules, and so start on a cache line.
const GRANULE: usize = 128;

static CACHE: OnceLock<Option<Cache>> = OnceLock::new();

struct Cache {
    start: usize,
    /// For each granule, the code that was last installed in it.
    owners: &'static [AtomicPtr<Code>],
    free: Mutex<FreeList>,
}

impl Cache {
    fn reserve(bytes: usize) -> Option<Self> {
        let granules = bytes / GRANULE;
        let (code, owners) = (Reservation::new(bytes).ok()?, Reservation::new(granules * 8).ok()?);
        let (start, owners) = (code.keep_for_ever(), owners.keep_for_ever());
        let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: both mappings are new and are never unmapped, and zero is a null pointer.
        unsafe {
            (libc::mprotect(start as *mut _, bytes, protection) == 0).then(|| Cache {
                start,
                owners: std::slice::from_raw_parts(owners as *const _, granules),
                free: Mutex::new(FreeList::new(granules)),
            })
        }
    }

    #[inline]
    fn get() -> Option<&'static Self> {
        CACHE.get()?.as_ref()
    }
}

/// The code that holds an address.
///
/// # Safety
/// If the address is in the cache, it must be in installed code that is not freed while the result is used.
#[inline]
pub(super) unsafe fn owner_of<'a>(address: usize) -> Option<&'a Code> {
    let cache = Cache::get()?;
    // SAFETY: as the caller promises.
    unsafe { cache.owners.get(address.wrapping_sub(cache.start) / GRANULE)?.load(Relaxed).as_ref() }
}

#[derive(Default)]
pub struct CacheUsage {
    pub used: usize,
    /// The sum of all requests so far, granted or not.
    pub requested: usize,
}

pub fn cache_usage() -> CacheUsage {
    let Some(list) = Cache::get().map(|cache| cache.free.lock()) else { return CacheUsage::default() };
    CacheUsage { used: list.used * GRANULE, requested: list.requested * GRANULE }
}

/// Executable memory, which returns to the cache when it is dropped.
pub struct Block {
    cache: &'static Cache,
    granules: Range<usize>,
}

impl Block {
    /// `None` if the cache has no room.
    pub fn allocate(bytes: usize) -> Option<Self> {
        let cache = CACHE.get_or_init(|| Cache::reserve(vm().options.code_cache_size)).as_ref()?;
        let granules = cache.free.lock().take(bytes.div_ceil(GRANULE))?;
        Some(Block { cache, granules })
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.cache.start + self.granules.start * GRANULE..self.cache.start + self.granules.end * GRANULE
    }

    pub(super) fn set_owner(&self, code: &Code) {
        let owner = ptr::from_ref(code).cast_mut();
        self.cache.owners[self.granules.clone()].iter().for_each(|granule| granule.store(owner, Relaxed));
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.cache.free.lock().give_back(self.granules.clone());
    }
}

/// Best fit, with free neighbours joined.
#[derive(Default)]
struct FreeList {
    length_by_start: BTreeMap<usize, usize>,
    /// Length and start.
    by_length: BTreeSet<(usize, usize)>,
    used: usize,
    requested: usize,
}

impl FreeList {
    fn new(length: usize) -> Self {
        let mut list = Self::default();
        list.insert(0, length);
        list
    }

    fn insert(&mut self, start: usize, length: usize) {
        if length > 0 {
            self.length_by_start.insert(start, length);
            self.by_length.insert((length, start));
        }
    }

    /// Returns the length of the run that starts there, or zero.
    fn remove(&mut self, start: usize) -> usize {
        let length = self.length_by_start.remove(&start).unwrap_or(0);
        self.by_length.remove(&(length, start));
        length
    }

    fn take(&mut self, wanted: usize) -> Option<Range<usize>> {
        self.requested += wanted;
        let &(length, start) = self.by_length.range((wanted, 0)..).next()?;
        self.remove(start);
        self.insert(start + wanted, length - wanted);
        self.used += wanted;
        Some(start..start + wanted)
    }

    fn give_back(&mut self, run: Range<usize>) {
        self.used -= run.len();
        let before = self.length_by_start.range(..run.start).next_back();
        let start =
            before.filter(|&(start, length)| start + length == run.start).map_or(run.start, |it| *it.0);
        let length = self.remove(start) + run.len() + self.remove(run.end);
        self.insert(start, length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_takes_the_smallest_hole_that_fits() {
        let mut list = FreeList::new(20);
        let runs = [5, 1, 2, 1].map(|length| list.take(length).unwrap());
        list.give_back(runs[0].clone());
        list.give_back(runs[2].clone());
        assert_eq!([list.take(2), list.take(3), list.take(12)], [Some(6..8), Some(0..3), None]);
    }

    #[test]
    fn freed_neighbours_join() {
        let mut list = FreeList::new(9);
        let runs = [3, 3, 3].map(|length| list.take(length).unwrap());
        assert_eq!(list.take(1), None);
        [0, 2, 1].into_iter().for_each(|index| list.give_back(runs[index].clone()));
        assert_eq!((list.used, list.take(9)), (0, Some(0..9)));
    }
}
