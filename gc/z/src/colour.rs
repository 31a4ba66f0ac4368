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

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::{Encoding, Object};

pub const ENCODING: Encoding = Encoding { colour_bits: 16, ..Encoding::WIDE };

/// The colours between two flips. Even flips start relocation, and odd ones marking.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    current: u16,
    remapped: u16,
    stale: u16,
}

impl Palette {
    /// Unless the last relocation `has_moved` anything, no slot is stale.
    pub fn at(flips: u64, has_moved: bool) -> Self {
        let (current, remapped) = (1 << (flips % 16), 1 << (flips / 2 % 8 * 2));
        Self { current, remapped, stale: if has_moved { !(current | remapped) } else { 0 } }
    }

    /// What a store writes.
    #[inline(always)]
    pub fn current(self) -> u64 {
        self.current.into()
    }

    /// The colours of slots that may hold an address from before the last relocation.
    #[inline(always)]
    pub fn stale(self) -> u64 {
        self.stale.into()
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

/// A palette that any thread can read in one load. It changes only in a pause.
pub struct SharedPalette(AtomicU64);

impl SharedPalette {
    pub fn new() -> Self {
        let shared = Self(0.into());
        shared.set(Palette::at(0, false));
        shared
    }

    #[inline(always)]
    pub fn get(&self) -> Palette {
        let bits = self.0.load(Relaxed);
        Palette { current: bits as u16, remapped: (bits >> 16) as u16, stale: (bits >> 32) as u16 }
    }

    pub fn set(&self, Palette { current, remapped, stale }: Palette) {
        self.0.store(u64::from(current) | u64::from(remapped) << 16 | u64::from(stale) << 32, Relaxed);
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
            let (mut bits, mut rewrites) = (Palette::at(written_at, true).stored(object), 0);
            for flips in written_at + 1..written_at + 161 {
                let palette = Palette::at(flips, true);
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
