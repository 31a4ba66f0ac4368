//! Objects: their headers and slots, and the walk over a region.

use std::cmp::Ordering;

use anyhow::{Context, Result, ensure};
use molt_dump::{Class, Field, Region, Shape};

use crate::dump::{Dump, type_bytes};
use crate::starts::Starts;

pub const FIRST_CLASS: u32 = 3;
pub const ARRAY_BASE: u64 = 16;
const FILLER_WORD: u32 = 1;
const FILLER_ARRAY: u32 = 2;
const CLASS_SHIFT: u32 = 42;
const FORWARDED: u64 = 0b11;
/// No process has an address this high, so sums of addresses and sizes cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 57;
const LONGEST_STRING_SHOWN: u64 = 200;

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub address: u64,
    pub header: u64,
    pub class: &'a Class,
    /// Zero for an instance.
    pub length: u64,
    pub size: u64,
}

fn forwardee(header: u64) -> Option<u64> {
    (header & FORWARDED == FORWARDED).then_some(header & !FORWARDED)
}

impl Dump {
    /// Follows an abandoned copy to the current one, where the collector allows slots to lag.
    #[inline]
    pub fn current(&self, address: u64) -> u64 {
        let address = if self.snapshot.stale_colours == 0 { self.moved(address) } else { address };
        let may_lag = address != 0 && (self.snapshot.forwarding || !self.is_prepared);
        // Reading a header at the far end of every reference would be most of a walk's time.
        let is_in_doubt = may_lag && self.starts.get().is_none_or(|starts| starts.number(address).is_none());
        is_in_doubt.then(|| forwardee(self.memory.word(address).ok()?)).flatten().unwrap_or(address)
    }

    pub fn starts(&self) -> &Starts {
        self.starts.get_or_init(|| Starts::gather(|note| self.each_object(|object| note(object.address))))
    }

    #[inline]
    pub fn object_in_slot(&self, slot: u64) -> Result<u64> {
        let bits = self.memory.integer(slot, self.facts.slot_bytes.into())?;
        Ok(self.meant_by(bits, bits >> self.facts.colour_bits << self.facts.address_shift))
    }

    pub fn object_in_handle(&self, handle: u64) -> Result<u64> {
        let bits = self.memory.word(handle)?;
        Ok(self.meant_by(bits, bits >> self.facts.colour_bits))
    }

    #[inline]
    fn meant_by(&self, bits: u64, address: u64) -> u64 {
        self.current(if bits & self.snapshot.stale_colours == 0 { address } else { self.moved(address) })
    }

    /// Looks an address up in the forwarding that lies outside the heap.
    #[inline]
    fn moved(&self, address: u64) -> u64 {
        let (list, mut count) = self.snapshot.moves;
        let (mut first, word) =
            (0, |index: u64| self.memory.word(list.wrapping_add(index.wrapping_mul(8))).unwrap_or(0));
        while count > 0 {
            let middle = first + count / 2;
            match word(middle.wrapping_mul(2)).cmp(&address) {
                Ordering::Equal => return word(middle.wrapping_mul(2) + 1),
                Ordering::Less => (first, count) = (middle + 1, count - count / 2 - 1),
                Ordering::Greater => count /= 2,
            }
        }
        address
    }

    #[inline]
    pub fn object(&self, address: u64) -> Result<Object<'_>> {
        ensure!(address < ADDRESS_LIMIT, "{address:#x} is not an address");
        let header = self.memory.word(address)?;
        let class = self.class((header >> CLASS_SHIFT) as u32).filter(|_| forwardee(header).is_none());
        let class = class
            .with_context(|| format!("{address:#x} is no object: its header, {header:#x}, has no class"))?;
        let is_array = matches!(class.shape, Shape::ReferenceArray | Shape::PrimitiveArray);
        let length = if is_array { self.memory.integer(address + 8, 4)? } else { 0 };
        let size = (u64::from(class.size) + (length << class.element_shift)).next_multiple_of(8);
        Ok(Object { address, header, class, length, size })
    }

    pub fn region_of(&self, address: u64) -> Option<&Region> {
        let regions = &self.snapshot.regions;
        regions[..regions.partition_point(|region| region.start <= address)]
            .last()
            .filter(|region| address < region.top)
    }

    pub fn is_marked(&self, address: u64) -> Result<bool> {
        let bit = address.wrapping_sub(self.snapshot.marked_from) / 8;
        Ok(self.snapshot.marks != 0
            && self.memory.word(self.snapshot.marks.wrapping_add(bit / 64 * 8))? >> (bit % 64) & 1 != 0)
    }

    /// Visits each sound object of a region with the address that it lies at, which for an abandoned copy is
    /// not the object's own. Damage ends the region's walk.
    pub fn walk_region<'a>(&'a self, region: &Region, mut visit: impl FnMut(u64, Object<'a>)) {
        let mut address = region.start;
        let mut walk = || {
            ensure!(region.top < ADDRESS_LIMIT && region.cell != Some(0), "it is described wrongly");
            while address < region.top {
                let header = self.memory.word(address)?;
                let needs_mark = match region.lines {
                    Some((lines, shift)) => {
                        let line = (address - region.start).unbounded_shr(shift.into());
                        self.memory.integer(lines.wrapping_add(line), 1)? & 1 == 0
                    }
                    None => address < region.marked_below,
                };
                let is_unsound = needs_mark && !self.is_marked(address)?;
                let copy = forwardee(header).filter(|_| self.snapshot.forwarding);
                let size = match (header >> CLASS_SHIFT) as u32 {
                    _ if is_unsound => 8,
                    0 if copy.is_none() && region.cell.is_some() => 8,
                    FILLER_WORD if copy.is_none() => 8,
                    FILLER_ARRAY if copy.is_none() => ARRAY_BASE + 8 * self.memory.integer(address + 8, 4)?,
                    _ => {
                        let object = self.object(copy.unwrap_or(address))?;
                        ensure!(
                            address + object.size <= region.top,
                            "the object at {address:#x} overruns it"
                        );
                        visit(address, object);
                        object.size
                    }
                };
                address += region.cell.unwrap_or(size).min(ADDRESS_LIMIT);
            }
            Ok(())
        };
        let walked = walk();
        self.salvage(walked.with_context(|| {
            format!("the walk of {} at {:#x} stops at {address:#x}", region.state, region.start)
        }));
    }

    /// Every object in the heap or, with no snapshot, all that the handles reach.
    pub fn each_object<'a>(&'a self, mut visit: impl FnMut(Object<'a>)) {
        if !self.is_prepared {
            return self.each_reachable(visit);
        }
        for region in &self.snapshot.regions {
            self.walk_region(region, |address, object| {
                if address == object.address {
                    visit(object);
                }
            });
        }
    }

    /// The bits of a field, or the address that it refers to. `base` is the instance or the array of statics.
    pub fn field_value(&self, base: u64, field: &Field) -> Result<u64> {
        match field.letter {
            'L' if base == 0 => Ok(0),
            'L' => self.object_in_slot(base.wrapping_add(field.offset)),
            letter if field.is_static => self.memory.integer(field.offset, type_bytes(letter)),
            letter => self.memory.integer(base.wrapping_add(field.offset), type_bytes(letter)),
        }
    }

    /// An instance field by name. Where a subclass has one of the same name, this is the superclass's.
    pub fn named_field(&self, address: u64, name: &str) -> Option<u64> {
        let object = self.object(self.current(address)).ok()?;
        self.field_value(
            object.address,
            self.instance_fields(object.class).filter(|field| field.name == name).last()?,
        )
        .ok()
    }

    /// The start of a `java.lang.String`.
    pub fn string(&self, address: u64) -> Option<String> {
        let value = self.object(self.named_field(address, "value")?).ok()?;
        let bytes =
            self.memory.bytes(value.address + ARRAY_BASE, value.length.min(LONGEST_STRING_SHOWN)).ok()?;
        Some(match self.named_field(address, "coder")? {
            0 => bytes.into_iter().map(char::from).collect(),
            _ => String::from_utf16_lossy(
                &bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect::<Vec<_>>(),
            ),
        })
    }
}
