//! For each region, the constants of compiled code that refer into it, so that no young or mixed
//! pause reads all code.

use hashbrown::{HashMap, HashSet};
use molt_gc_api::{Object, PlainSlot};
use parking_lot::Mutex;

use crate::heap::Heap;

/// # Safety of the `unsafe` methods
/// Every listed slot exists until it is removed, and holds null or an object of the heap.
#[derive(Default)]
pub struct CodeRoots(Mutex<Index>);

#[derive(Default)]
struct Index {
    by_region: HashMap<usize, HashSet<PlainSlot>>,
    region_of: HashMap<PlainSlot, usize>,
}

impl Index {
    unsafe fn add(&mut self, heap: &Heap, slot: PlainSlot) {
        self.remove(slot);
        // SAFETY: see `CodeRoots`.
        let object = unsafe { slot.read() };
        if !object.is_null() {
            let region = heap.regions.index_of(object.address());
            self.by_region.entry(region).or_default().insert(slot);
            self.region_of.insert(slot, region);
        }
    }

    fn remove(&mut self, slot: PlainSlot) {
        if let Some(slots) = self.region_of.remove(&slot).and_then(|region| self.by_region.get_mut(&region)) {
            slots.remove(&slot);
        }
    }
}

impl CodeRoots {
    pub unsafe fn add(&self, heap: &Heap, slots: &[PlainSlot]) {
        let mut index = self.0.lock();
        // SAFETY: the type's contract.
        slots.iter().for_each(|&slot| unsafe { index.add(heap, slot) });
    }

    pub fn remove(&self, slots: &[PlainSlot]) {
        let mut index = self.0.lock();
        slots.iter().for_each(|&slot| index.remove(slot));
    }

    /// Passes the constants that refer into `regions` through `forward`, lists them where they then
    /// belong, and returns how many there were. The world is stopped.
    pub unsafe fn update(
        &self,
        heap: &Heap,
        regions: &[usize],
        forward: impl FnMut(Object) -> Object,
    ) -> usize {
        let mut index = self.0.lock();
        let slots: Vec<_> =
            regions.iter().filter_map(|region| index.by_region.remove(region)).flatten().collect();
        // SAFETY: the type's contract.
        unsafe {
            molt_gc_kit::update_plain(&slots, forward);
            slots.iter().for_each(|&slot| index.add(heap, slot));
        }
        slots.len()
    }

    /// Lists every constant afresh, after a full collection has updated them.
    pub unsafe fn rebuild(&self, heap: &Heap) {
        let mut index = self.0.lock();
        for slot in std::mem::take(&mut *index).region_of.into_keys() {
            // SAFETY: the type's contract.
            unsafe { index.add(heap, slot) };
        }
    }
}
