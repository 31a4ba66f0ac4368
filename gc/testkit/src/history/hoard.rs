//! Live data that grows until the heap is full, so that copying runs out of room and allocation fails.

use std::ops::Range;

use molt_gc_api::Object;

use super::{History, Outcome};
use crate::Class;
use crate::realm::LOCALS;

/// The chains are interleaved in the heap, so dropping one leaves holes everywhere.
pub const CHAINS: usize = 4;
/// The locals that hold them.
pub const HEADS: Range<usize> = LOCALS - CHAINS..LOCALS;
const LINKS_PER_STEP: usize = 4;
const LONGEST_ARRAY: u32 = 1500;

impl History<'_> {
    pub(super) fn grow_hoard(&mut self) -> Outcome {
        for _ in 0..LINKS_PER_STEP {
            let (head, length) = (self.random.usize(HEADS), self.random.u32(..LONGEST_ARRAY));
            let (array, object) = self.allocate(Class::Bytes, length)?;
            self.hold((Some(array), object));
            let (link, object) = self.allocate(Class::Pair, 0)?;
            let held = self.hold((None, Object::NULL));
            self.link_fresh(link, object, 0, held);
            self.link_fresh(link, object, 1, self.get(head));
            self.set(head, (Some(link), object));
            self.hoarded[head - HEADS.start] += self.model.nodes[array].size + self.model.nodes[link].size;
        }
        Ok(())
    }

    /// Drops the largest chain, and returns whether there was one.
    pub(super) fn shrink_hoard(&mut self) -> bool {
        let largest = (0..CHAINS).max_by_key(|&chain| self.hoarded[chain]).expect("a chain");
        self.set(HEADS.start + largest, (None, Object::NULL));
        std::mem::take(&mut self.hoarded[largest]) > 0
    }
}
