//! Which global slots have changed. They lie outside the heap, and so have no side bits to say so.

use std::collections::HashMap;

use molt_gc_api::{Encoding, GlobalSlot, Object};
use parking_lot::Mutex;

/// Each global slot that has been written or freed since the last [`take`](Self::take), once, with what it
/// held at that time. A collector that counts references increments what the slot holds now, and decrements that.
#[derive(Debug, Default)]
pub struct ChangedRoots(Mutex<HashMap<GlobalSlot, Object>>);

impl ChangedRoots {
    /// Serves [`store_global`](molt_gc_api::Collector::store_global), and with null
    /// [`release_global`](molt_gc_api::Collector::release_global).
    ///
    /// # Safety
    /// As for those, of a collector with this encoding.
    pub unsafe fn write(&self, encoding: Encoding, slot: GlobalSlot, value: Object) {
        let mut changed = self.0.lock();
        // SAFETY: the caller's promise.
        changed.entry(slot).or_insert(unsafe { slot.replace(encoding, value) });
    }

    /// Takes them, in no order.
    pub fn take(&self) -> Vec<(GlobalSlot, Object)> {
        self.0.lock().drain().collect()
    }
}
