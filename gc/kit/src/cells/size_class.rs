//! The cell sizes into which regions are cut.
//!
//! Up to [`LARGEST_EXACT`] there is a class for every multiple of 8, so that the allocation fast path
//! needs no lookup. Beyond that, classes are about an eighth apart.

/// Log2 of a region's size.
pub const REGION_SHIFT: u32 = 14;
/// A region's size in bytes.
pub const REGION: usize = 1 << REGION_SHIFT;
pub(super) const LARGEST_EXACT: usize = 256;
/// A larger object would waste too much of its cell.
const LARGEST_CELL: usize = REGION / 4;

/// A size of cell. It is an index into tables, and up to 256 bytes that is the size in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass(u8);

/// The cell size of each class, and the class of each size in words.
static TABLES: ([u16; SizeClass::COUNT], [u8; LARGEST_CELL / 8 + 1]) = {
    let (mut cells, mut classes) = ([0; _], [0; _]);
    let (mut class, mut size) = (0, 8);
    while size <= LARGEST_CELL {
        if size > cells[class] as usize {
            class += 1;
            cells[class] = cell_for(size) as u16;
        }
        classes[size / 8] = class as u8;
        size += 8;
    }
    (cells, classes)
};

/// The cell size of the class that begins at `size`. It divides a region with little left over.
const fn cell_for(size: usize) -> usize {
    if size <= LARGEST_EXACT {
        return size;
    }
    let (most, an_eighth_larger) = (REGION / size, REGION.div_ceil(size + size / 8));
    let cells = if an_eighth_larger < most { an_eighth_larger } else { most };
    REGION / cells / 8 * 8
}

impl SizeClass {
    pub(super) const COUNT: usize = 64;

    /// The smallest class that holds `size` bytes, unless the object is large.
    #[inline]
    pub fn of(size: usize) -> Option<Self> {
        TABLES.1.get(size / 8).copied().map(Self)
    }

    /// The class with this [`index`](Self::index), if there is one.
    #[inline]
    pub(super) fn from_index(index: usize) -> Option<Self> {
        TABLES.0.get(index).is_some_and(|&cell| cell != 0).then_some(Self(index as u8))
    }

    /// Every class, from the smallest.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).filter_map(Self::from_index)
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }

    /// The size in bytes.
    #[inline]
    pub fn cell(self) -> usize {
        TABLES.0[self.index()].into()
    }

    /// The bytes of a region that whole cells cover.
    #[inline]
    pub fn capacity(self) -> usize {
        REGION - REGION % self.cell()
    }

    /// The cells of the region at `start`.
    pub(super) fn cells_from(self, start: usize) -> std::ops::Range<usize> {
        start..start + self.capacity()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_size_has_a_snug_class() {
        for size in (8..=LARGEST_CELL).step_by(8) {
            let class = SizeClass::of(size).unwrap();
            assert!(class.cell() >= size && class.cell().is_multiple_of(8), "{size}");
            assert!(size > LARGEST_EXACT || class.index() == size / 8 && class.cell() == size, "{size}");
            let fewest = (REGION / (size + size / 8)).max(2);
            assert!(REGION / class.cell() >= fewest, "{size} wastes too much");
        }
        assert_eq!(SizeClass::of(LARGEST_CELL + 8), None);
    }
}
