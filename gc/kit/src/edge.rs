//! The references that a card stands for.

use std::ops::Range;

use molt_gc_api::{ARRAY_BASE, Encoding, HeapSlot, Kind, Layout, Object};

/// A part of an object that may refer elsewhere.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    /// A field, an element or a referent.
    Slot(HeapSlot),
    /// The stack of this continuation. The card of the object's header stands for all of it.
    Stack(Object),
}

impl Edge {
    /// The address whose card covers the edge.
    #[inline(always)]
    pub fn address(self) -> usize {
        match self {
            Self::Slot(slot) => slot.address(),
            Self::Stack(owner) => owner.address(),
        }
    }

    /// Visits the edges of `object` whose addresses are in `range`, and returns the object's size.
    ///
    /// # Safety
    /// The object has this layout and encoding, and starts below the end of the range.
    #[inline(always)]
    pub unsafe fn each_within(
        range: &Range<usize>,
        (object, layout): (Object, &Layout),
        encoding: Encoding,
        mut visit: impl FnMut(Self),
    ) -> usize {
        // SAFETY: the caller's promise.
        let size = unsafe { layout.size_of(object) };
        if layout.kind == Kind::ReferenceArray {
            let first = object.slot(ARRAY_BASE);
            // SAFETY: the object is an array.
            let end =
                first.step(unsafe { object.array_length() } as usize, encoding).address().min(range.end);
            let mut slot = first.max(HeapSlot::from_address(range.start));
            while slot.address() < end {
                visit(Self::Slot(slot));
                slot = slot.step(1, encoding);
            }
            return size;
        }
        for &offset in layout.references() {
            let slot = object.slot(offset as usize);
            if range.contains(&slot.address()) {
                visit(Self::Slot(slot));
            }
        }
        if !matches!(layout.kind, Kind::Instance | Kind::PrimitiveArray) {
            let hidden = layout.referent(object).map_or(Self::Stack(object), Self::Slot);
            if range.contains(&hidden.address()) {
                visit(hidden);
            }
        }
        size
    }
}
