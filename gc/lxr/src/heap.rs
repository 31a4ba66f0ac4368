//! The heap, with the side tables of the trace and of evacuation.

use std::ops::{Deref, Range};

use molt_gc_api::{ClassTable, ConfigError, HeapConfig, Object};
use molt_gc_kit::gaps::{BLOCK, GapHeap, LINE};
use molt_gc_kit::{Bitmap, HeapLimits, SideBits, SideTable};

pub struct Heap {
    objects: GapHeap,
    /// The footprints of the objects that the running trace has yet to reach. It is clear between traces.
    pub white: Bitmap,
    /// Set for a slot when it is remembered for evacuation, and cleared when its holder is freed or moves.
    pub remembered: SideBits<1, 2>,
    /// For each block, its place among the candidates for evacuation, counted from one.
    pub candidates: SideTable<u32, { BLOCK.ilog2() }>,
}

impl Deref for Heap {
    type Target = GapHeap;

    #[inline(always)]
    fn deref(&self) -> &GapHeap {
        &self.objects
    }
}

/// The `unsafe` methods ask for addresses in the heap.
impl Heap {
    pub fn new(limits: HeapLimits, config: &HeapConfig, classes: ClassTable) -> Result<Self, ConfigError> {
        let objects = GapHeap::new(limits, config, classes)?;
        let all = &objects.range();
        Ok(Self {
            objects,
            white: Bitmap::new(all)?,
            remembered: SideBits::new(all)?,
            candidates: SideTable::new(all)?,
        })
    }

    /// Whether it is an object that the running trace has yet to reach. Any thread may ask.
    #[inline(always)]
    pub unsafe fn is_white(&self, object: Object) -> bool {
        // SAFETY: see the block.
        !object.is_null() && unsafe { self.white.is_set(object.address()) }
    }

    /// Makes the old objects of a block white, or a large one. This is a pause, or is inside the gate.
    pub unsafe fn whiten(&self, memory: Range<usize>) {
        let lines = self.footprint(Object::from_address(memory.start), memory.len()).step_by(LINE);
        // SAFETY: see the block.
        lines.for_each(|line| unsafe { self.white.set_block(line, self.live.block(line)) });
    }
}
