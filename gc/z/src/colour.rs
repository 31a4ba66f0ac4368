//! The colour of a slot says which relocations it has seen, and whether its object may be young.
//!
//! ```text
//!                       3   2   1   0
//! +-------------------+---+---+---+---+
//! |      address      | old   | young |
//! +-------------------+---+---+---+---+
//! ```
//!
//! One bit of each pair is good. The young pair swaps at every Relocate Start, and the old pair only if old
//! objects move. A load needs help if the slot has a bad bit.
//!
//! | Good bits | Written by | Meaning |
//! |---|---|---|
//! | young | a store; healing, if the object is young | In an old page, the slot is remembered |
//! | both | a store during young marking | Also, the value that marking must see is recorded |
//! | old | healing, if the object is old | Young collections leave it good |
//!
//! So a store needs no help if the slot has the very colour that it writes. All zeroes is a null that is
//! always good.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use molt_gc_api::Encoding;

pub const COLOURS: u64 = YOUNG | OLD;
pub const YOUNG: u64 = 0b0011;
const OLD: u64 = 0b1100;

pub const WIDE: Encoding = Encoding { colour_bits: COLOURS.count_ones() as u8, ..Encoding::WIDE };
pub const NARROW: Encoding = Encoding { colour_bits: WIDE.colour_bits, ..Encoding::SHIFTED };
/// Narrow slots reach the addresses below this.
pub const NARROW_REACH: usize = NARROW.decode(1 << 32).address();

/// The colours between two flips.
#[derive(Clone, Copy, Debug)]
pub struct Palette(u8);

impl Palette {
    /// Set from Mark Start to Relocate Start.
    const HAS_MARKED: u8 = 1 << 4;

    /// The colours that are bad.
    #[inline(always)]
    pub fn stale(self) -> u64 {
        u64::from(!self.0) & COLOURS
    }

    /// What a store writes.
    #[inline(always)]
    pub fn stored(self) -> u64 {
        u64::from(self.0) & if self.0 & Self::HAS_MARKED == 0 { YOUNG } else { COLOURS }
    }

    /// What healing writes.
    #[inline(always)]
    pub fn healed(self, is_young: bool) -> u64 {
        u64::from(self.0) & if is_young { YOUNG } else { OLD }
    }

    /// The palette after the next flip. Those of Mark Start and of Relocate Start alternate.
    pub fn flipped(self, moves_old: bool) -> Self {
        match self.0 & Self::HAS_MARKED {
            0 => Self(self.0 | Self::HAS_MARKED),
            _ => Self(self.0 ^ Self::HAS_MARKED ^ if moves_old { COLOURS } else { YOUNG } as u8),
        }
    }
}

/// A palette that any thread can read. It changes only in a pause.
pub struct SharedPalette(AtomicU8);

impl SharedPalette {
    pub fn new() -> Self {
        Self(0b0101.into())
    }

    #[inline(always)]
    pub fn get(&self) -> Palette {
        Palette(self.0.load(Relaxed))
    }

    pub fn set(&self, palette: Palette) {
        self.0.store(palette.0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_goes_stale_exactly_when_its_objects_may_have_moved() {
        let mut idle = SharedPalette::new().get();
        for moves_old in [false, true, true, false, false, true] {
            let marking = idle.flipped(moves_old);
            let next = marking.flipped(moves_old);
            assert_eq!(marking.stale(), idle.stale());
            for young in [idle.stored(), marking.stored(), marking.healed(true)] {
                assert_eq!(young & marking.stale(), 0);
                assert_ne!(young & next.stale() & YOUNG, 0);
            }
            assert_eq!(idle.healed(false) & next.stale() != 0, moves_old);
            assert!(
                ![idle.stored(), marking.healed(true), marking.healed(false)].contains(&marking.stored())
            );
            idle = next;
        }
    }
}
