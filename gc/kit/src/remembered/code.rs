//! For each region, the constants of compiled code that refer into it, so that a pause need not read all code.

use hashbrown::{HashMap, HashSet};
use molt_gc_api::{Object, PlainSlot};
use parking_lot::{Mutex, MutexGuard};

use crate::{Claimable, update_plain};

/// The constants that a worker claims at once.
const BLOCK: usize = 64;

/// The constants, by region.
pub struct CodeRoots {
    index: Mutex<Index>,
    /// Held while workers update constants, since any thread may remove some and then free them.
    in_use: Mutex<()>,
}

/// Every listed slot exists. A region is known by its addresses shifted right.
#[derive(Default)]
struct Index {
    shift: u32,
    by_region: HashMap<usize, HashSet<PlainSlot>>,
    region_of: HashMap<PlainSlot, usize>,
}

impl Index {
    fn add(&mut self, slot: PlainSlot) {
        self.remove(slot);
        // SAFETY: see the type.
        let object = unsafe { slot.read() };
        if !object.is_null() {
            self.by_region.entry(object.address() >> self.shift).or_default().insert(slot);
            self.region_of.insert(slot, object.address() >> self.shift);
        }
    }

    fn remove(&mut self, slot: PlainSlot) {
        if let Some(slots) = self.region_of.remove(&slot).and_then(|region| self.by_region.get_mut(&region)) {
            slots.remove(&slot);
        }
    }
}

impl CodeRoots {
    /// An empty list for regions of `1 << shift` bytes.
    pub fn new(shift: u32) -> Self {
        Self { index: Mutex::new(Index { shift, ..Index::default() }), in_use: Mutex::new(()) }
    }

    /// Lists constants.
    ///
    /// # Safety
    /// Each exists until it is removed.
    pub unsafe fn add(&self, slots: &[PlainSlot]) {
        let mut index = self.index.lock();
        slots.iter().for_each(|&slot| index.add(slot));
    }

    /// Forgets constants.
    pub fn remove(&self, slots: &[PlainSlot]) {
        let (_unused, mut index) = (self.in_use.lock(), self.index.lock());
        slots.iter().for_each(|&slot| index.remove(slot));
    }

    /// Takes out the constants that refer into the regions at these addresses, to be updated.
    pub fn take(&self, regions: impl Iterator<Item = usize>) -> Constants<'_> {
        let (_in_use, index) = (self.in_use.lock(), &mut *self.index.lock());
        let slots = regions.filter_map(|address| index.by_region.remove(&(address >> index.shift)));
        Constants { roots: self, slots: Claimable::new(slots.flatten().collect()), _in_use }
    }

    /// Lists every constant afresh, after a full collection has updated them.
    pub fn rebuild(&self) {
        let mut index = self.index.lock();
        let slots: Vec<_> = index.region_of.keys().copied().collect();
        slots.into_iter().for_each(|slot| index.add(slot));
    }
}

/// Constants that the workers of a pause share. None can be removed while this exists.
pub struct Constants<'a> {
    roots: &'a CodeRoots,
    slots: Claimable<PlainSlot>,
    _in_use: MutexGuard<'a, ()>,
}

impl Constants<'_> {
    /// Claims constants, passes them through `forward`, lists them where they then belong, and counts them.
    ///
    /// # Safety
    /// The world is stopped, and `forward` gives an object's new address.
    pub unsafe fn update(&self, mut forward: impl FnMut(Object) -> Object) -> usize {
        // SAFETY: the caller's promise, and none of the slots has been removed.
        let update = |block: &&[PlainSlot]| unsafe {
            update_plain(block, &mut forward);
            self.roots.add(block);
        };
        std::iter::from_fn(|| self.slots.claim_block(BLOCK)).inspect(update).map(<[_]>::len).sum()
    }
}
