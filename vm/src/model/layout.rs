//! Where fields lie. Instance fields are placed from the widest down, each in the first gap that fits,
//! including the gaps that superclasses left.

use std::ops::Range;

use molt_gc_api::{HEADER_BYTES, Kind as Tracing, Layout};

/// The room that a class's instance fields take. A subclass starts from a copy.
#[derive(Clone)]
pub(crate) struct InstanceLayout {
    pub(crate) tracing: Tracing,
    pub(crate) end: u32,
    pub(crate) gaps: Vec<Range<u32>>,
    pub(crate) references: Vec<u32>,
    pub(crate) referent: u32,
}

impl InstanceLayout {
    pub(crate) const EMPTY: Self = Self {
        tracing: Tracing::Instance,
        end: HEADER_BYTES as u32,
        gaps: Vec::new(),
        references: Vec::new(),
        referent: 0,
    };

    /// Finds room for a field that is aligned to its size.
    pub(crate) fn place(&mut self, size: u32) -> u32 {
        let fits = |gap: &Range<u32>| gap.start.next_multiple_of(size) + size <= gap.end;
        let room = match self.gaps.iter().position(fits) {
            Some(position) => self.gaps.remove(position),
            None => {
                let end = self.end.next_multiple_of(size) + size;
                std::mem::replace(&mut self.end, end)..end
            }
        };
        let offset = room.start.next_multiple_of(size);
        self.gaps
            .extend([room.start..offset, offset + size..room.end].into_iter().filter(|gap| !gap.is_empty()));
        offset
    }

    /// The result points into `self`'s heap storage, and so must be kept beside it.
    pub fn for_collector(&self) -> Layout {
        // SAFETY: the class owns both values, and never changes this one.
        let layout = unsafe { Layout::instance(self.end, &self.references) };
        Layout { kind: self.tracing, referent_offset: self.referent, ..layout }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subclass_fills_the_gaps_that_alignment_left() {
        let mut layout = InstanceLayout::EMPTY;
        let offsets = [1, 8, 4, 2, 1, 1].map(|size| layout.place(size));
        assert_eq!(offsets, [8, 16, 12, 10, 9, 24]);
        assert!(layout.gaps.is_empty());
    }
}
