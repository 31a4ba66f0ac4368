//! A collector's account of its heap, as data. Verification and inspection walk the heap through
//! this alone, and so work for any collector.

use crate::{ClassTable, Collector, Encoding, List, OBJECT_ALIGNMENT, Object, Text};

/// Where the objects of a region start.
#[repr(C, u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// Objects and fillers lie end to end.
    Contiguous,
    /// The region is cut into cells of this many bytes. A free cell starts with class index zero.
    Cells(usize),
    /// Marked objects lie among holes that have been filled since. In each run of lines that the table calls
    /// filled, objects and fillers lie end to end. Elsewhere only marked objects count.
    Lines(LineTable),
}

/// A byte for each line of a region, which is odd if the line is filled.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineTable(
    /// The address of the byte of the region's first line, with log2 of a line's size in the highest byte.
    pub u64,
);

impl LineTable {
    /// The table that has the region's first line at the address `first`, for lines of `1 << shift` bytes.
    pub const fn new(first: usize, shift: u8) -> Self {
        Self(first as u64 | (shift as u64) << 56)
    }

    /// The address of the byte for what lies `offset` bytes into the region.
    pub const fn entry(self, offset: usize) -> usize {
        (self.0 << 8 >> 8) as usize + (offset >> self.shift())
    }

    /// Log2 of a line's size.
    pub const fn shift(self) -> u8 {
        (self.0 >> 56) as u8
    }
}

/// Some of the [collector's bits](crate::Header::COLLECTOR_MASK) of a header, as a number that an inspector shows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HeaderField {
    /// What the number is, such as `count`.
    pub name: Text<'static>,
    /// Its bits, which adjoin.
    pub mask: u64,
}

/// An object that has moved.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// Where it was. The description has no object there, or another one.
    pub from: Object,
    /// Where it is.
    pub to: Object,
}

/// Forwarding that is kept outside the heap.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Moves<'a> {
    /// Only a slot that has one of these colour bits lags behind. With none, every reference may.
    pub stale_colours: u64,
    /// Ascending by `from`.
    pub moves: List<'a, Move>,
}

impl Moves<'_> {
    /// The object that is meant by a slot with these bits.
    pub fn resolve(&self, encoding: Encoding, bits: u64) -> Object {
        let object = encoding.decode(bits);
        let may_lag =
            self.stale_colours == 0 || bits & self.stale_colours & !(u64::MAX << encoding.colour_bits) != 0;
        let place = may_lag.then(|| self.moves.binary_search_by_key(&object, |it| it.from).ok()).flatten();
        place.map_or(object, |place| self.moves[place].to)
    }

    /// Runs `read` with what `collector` [describes](Collector::describe_moves), or with no moves.
    pub fn of<R>(collector: &dyn Collector, mut read: impl FnMut(&Moves<'_>) -> R) -> R {
        let mut result = None;
        collector.describe_moves(&mut |moves| result = Some(read(moves)));
        result.unwrap_or_else(|| read(&Moves::default()))
    }
}

/// A range of the heap that is in one state.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct RegionDescription<'a> {
    /// The region's space or state, such as `Eden`.
    pub name: Text<'a>,
    /// The first address.
    pub start: usize,
    /// The end of the part that holds objects.
    pub top: usize,
    /// The end of the region.
    pub end: usize,
    /// Below this address only marked objects count: the others may have lost their class, or refer
    /// to freed memory. Equal to `start` when every object is sound.
    pub marked_below: usize,
    /// Where objects start.
    pub walk: Walk,
}

impl<'a> RegionDescription<'a> {
    /// A region of sound objects that lie end to end from `start` to `top`.
    pub const fn contiguous(name: &'a str, start: usize, top: usize, end: usize) -> Self {
        Self { name: Text::new(name), start, top, end, marked_below: start, walk: Walk::Contiguous }
    }
}

/// A bitmap with one bit for each 8 bytes of heap, set where a marked object starts.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MarkDescription {
    /// The heap address of the lowest bit of the first word.
    pub heap_start: usize,
    /// The address of the bitmap's 64-bit words; zero if no region needs marks.
    pub words: usize,
}

/// The whole heap.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HeapDescription<'a> {
    /// [`HeapDescription::VERSION`] when it was written.
    pub version: u32,
    /// How slots are decoded.
    pub encoding: Encoding,
    /// Whether a slot may refer to an abandoned copy, whose header leads to the current one.
    pub forwarding: bool,
    /// The marks that regions refer to.
    pub marks: MarkDescription,
    /// The regions, in address order.
    pub regions: List<'a, RegionDescription<'a>>,
}

impl<'a> HeapDescription<'a> {
    /// Changes whenever the layout or meaning of the description does.
    pub const VERSION: u32 = 1;

    /// A heap at rest: no marks and no abandoned copies.
    pub fn new(encoding: Encoding, regions: &'a [RegionDescription<'a>]) -> Self {
        let marks = MarkDescription::default();
        Self { version: Self::VERSION, encoding, forwarding: false, marks, regions: List::new(regions) }
    }

    /// The region whose used part contains `address`.
    pub fn region_of(&self, address: usize) -> Option<&RegionDescription<'a>> {
        let index = self.regions.partition_point(|region| region.start <= address).checked_sub(1)?;
        Some(&self.regions[index]).filter(|region| address < region.top)
    }

    /// Visits every sound object in address order, leaving out fillers and abandoned copies.
    ///
    /// # Errors
    /// Stops at, and returns, the first object that has no class or overruns its region.
    ///
    /// # Safety
    /// The description is of this process's heap, the world is stopped, and `classes` covers every
    /// index that a header holds.
    pub unsafe fn each_object(
        &self,
        classes: ClassTable,
        mut visit: impl FnMut(Object),
    ) -> Result<(), Object> {
        for region in self.regions.iter() {
            let cell = match region.walk {
                Walk::Cells(bytes) => Some(bytes),
                Walk::Contiguous | Walk::Lines(_) => None,
            };
            let mut address = region.start;
            while address < region.top {
                let object = Object::from_address(address);
                // SAFETY: the address is in the used part of a region, which the marks and its lines cover.
                let (header, unsound) = unsafe {
                    let needs_mark = match region.walk {
                        Walk::Lines(lines) => {
                            (lines.entry(address - region.start) as *const u8).read() & 1 == 0
                        }
                        _ => address < region.marked_below,
                    };
                    (object.header(), needs_mark && !self.is_marked(object))
                };
                let current = header.forwardee().filter(|_| self.forwarding);
                if unsound || cell.is_some() && current.is_none() && header.class_index() == 0 {
                    address += cell.unwrap_or(OBJECT_ALIGNMENT);
                    continue;
                }
                // SAFETY: a header is read only in the heap, and a length only from an array.
                let size = unsafe {
                    let whole = current.unwrap_or(object);
                    classes.get(whole.header().class_index()).ok_or(object)?.size_of(whole)
                };
                if address + size > region.top {
                    return Err(object);
                }
                if current.is_none() && !header.is_filler() {
                    visit(object);
                }
                address += cell.unwrap_or(size);
            }
        }
        Ok(())
    }

    unsafe fn is_marked(&self, object: Object) -> bool {
        let bit = (object.address() - self.marks.heap_start) / OBJECT_ALIGNMENT;
        // SAFETY: the caller passes an address that the bitmap covers.
        unsafe { (self.marks.words as *const u64).add(bit / 64).read() >> (bit % 64) & 1 != 0 }
    }
}
