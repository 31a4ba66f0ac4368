//! The colour of a slot says when it was last written or healed.
//!
//! ```text
//!  63                          16 15            0
//! +------------------------------+---------------+
//! |           address            | one bit is set|
//! +------------------------------+---------------+
//! ```
//!
//! The bit moves up by one, in a ring, at Mark Start and again at Relocate Start. A load is right without
//! help if the colour dates from the last Relocate Start or later. A store during marking needs no help if
//! the colour dates from Mark Start: the value that marking must see has been recorded by an earlier store.
//! A slot of all zeroes is a null that is always good.
//!
//! Sixteen colours last eight cycles. So the marker rewrites a slot only if its object has moved or its
//! colour is about to come round again, and leaves most of a quiet heap unwritten.

use molt_gc_api::{Encoding, Object};

pub const ENCODING: Encoding = Encoding { colour_bits: 16, ..Encoding::WIDE };

/// The colours between two flips. Even flips start relocation, and odd ones marking.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    current: u16,
    remapped: u16,
}

impl Palette {
    #[inline(always)]
    pub fn at(flips: u64) -> Self {
        Self { current: 1 << (flips % 16), remapped: 1 << (flips / 2 % 8 * 2) }
    }

    /// What a store writes.
    #[inline(always)]
    pub fn current(self) -> u64 {
        self.current.into()
    }

    /// The colours of slots that may hold an address from before the last relocation.
    #[inline(always)]
    pub fn stale(self) -> u64 {
        (!(self.current | self.remapped)).into()
    }

    /// During marking, the colours of slots that have not been stored into since it began.
    pub fn unrecorded(self) -> u64 {
        (!self.current).into()
    }

    /// During marking, the colours that will be good again before the next marking reaches a slot.
    #[inline(always)]
    pub fn expiring(self) -> u64 {
        (self.current.rotate_left(1) | self.current.rotate_left(2)).into()
    }

    /// The bits of a slot into which `object` has just been stored.
    #[inline(always)]
    pub fn stored(self, object: Object) -> u64 {
        paint(object, self.current)
    }

    /// The bits of a slot that has been found to refer to `object`.
    #[inline(always)]
    pub fn healed(self, object: Object) -> u64 {
        paint(object, self.remapped)
    }
}

#[inline(always)]
fn paint(object: Object, colour: u16) -> u64 {
    if object.is_null() { 0 } else { ENCODING.encode(object) | u64::from(colour) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_that_only_the_marker_touches_is_stale_after_every_relocation() {
        let object = Object::from_address(0x1000);
        for written_at in 0..32 {
            let (mut bits, mut rewrites) = (Palette::at(written_at).stored(object), 0);
            for flips in written_at + 1..written_at + 161 {
                let palette = Palette::at(flips);
                if flips.is_multiple_of(2) {
                    assert_ne!(bits & palette.stale(), 0, "written at {written_at}, good at {flips}");
                    continue;
                }
                assert_ne!(bits & palette.unrecorded(), 0, "written at {written_at}, recorded at {flips}");
                if bits & palette.expiring() != 0 {
                    (bits, rewrites) = (palette.healed(object), rewrites + 1);
                }
            }
            assert!(rewrites <= 12, "{rewrites} rewrites in 80 cycles");
        }
    }
}
