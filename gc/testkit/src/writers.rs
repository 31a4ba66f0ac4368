//! Which operation last wrote each slot, so that a failure can name it.

use std::collections::HashMap;
use std::ops::Range;

use molt_gc_api::{HeapSlot, Object};
use parking_lot::Mutex;

/// The offsets that an operation wrote, and its name.
type Write = (Range<usize>, &'static str);

/// The writes to each object, by its identity hash, oldest first.
///
/// # Safety of the `unsafe` methods
/// The holder is a whole object.
#[derive(Default)]
pub struct Writers(Mutex<HashMap<u32, Vec<Write>>>);

impl Writers {
    /// Notes a write of `bytes` from `slot` on.
    pub unsafe fn note(&self, holder: Object, slot: HeapSlot, bytes: usize, operation: &'static str) {
        // SAFETY: the type's contract.
        let (hash, offset) = (unsafe { holder.header() }.hash(), slot.address() - holder.address());
        self.0.lock().entry(hash).or_default().push((offset..offset + bytes, operation));
    }

    /// The end of a sentence about a slot that has gone wrong.
    pub unsafe fn blame(&self, holder: Object, slot: HeapSlot) -> String {
        // SAFETY: the type's contract.
        let (hash, offset) = (unsafe { holder.header() }.hash(), slot.address() - holder.address());
        let writes = self.0.lock();
        let last =
            writes.get(&hash).and_then(|own| own.iter().rfind(|(offsets, _)| offsets.contains(&offset)));
        last.map(|(_, operation)| format!(". It was written by {operation}: is a barrier missing there?"))
            .unwrap_or_default()
    }
}
