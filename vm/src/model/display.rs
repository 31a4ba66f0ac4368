//! Subtype tests in one comparison.
//!
//! Every type has a *place*, at which its subtypes list its index in their *display*. A class near `Object`
//! is placed by its depth. Interfaces, arrays of them and deep classes are *secondary*: they are dealt the
//! other places in turn. Where a type has two supertypes with one place, that place is *crowded*, and a
//! miss there must be confirmed by a search.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::ClassRef;

/// The places of types that are not secondary.
pub const DISPLAY_DEPTH: usize = 8;
const SECONDARY_PLACES: usize = u32::BITS as usize;

#[repr(C)]
pub struct Display {
    /// Class indices by place, or zero. A crowded place holds the one that was last asked for.
    pub indices: [AtomicU32; DISPLAY_DEPTH + SECONDARY_PLACES],
    /// A secondary place is crowded if the bit with its number, modulo 32, is set.
    pub crowded: u32,
}

impl Display {
    /// The place for a new type at this depth. `dealt` counts the secondary types so far.
    pub(crate) fn place_for(depth: u32, dealt: &AtomicU32) -> u32 {
        let first_secondary = DISPLAY_DEPTH as u32;
        if depth < first_secondary {
            depth
        } else {
            first_secondary + dealt.fetch_add(1, Relaxed) % u32::BITS
        }
    }

    /// Takes the place and index of a type and of each supertype that `inherited` may lack. An array has
    /// secondary ones that are unlisted.
    pub(crate) fn new(
        types: impl Iterator<Item = (u32, u32)>,
        inherited: Option<&Self>,
        has_unlisted: bool,
    ) -> Self {
        let mut indices = std::array::from_fn(|place| inherited.map_or(0, |it| it.index_at(place as u32)));
        let mut crowded = if has_unlisted { u32::MAX } else { inherited.map_or(0, |it| it.crowded) };
        for (place, index) in types {
            match &mut indices[place as usize] {
                free @ 0 => *free = index,
                listed if *listed == index => {}
                _ => crowded |= 1u32.rotate_left(place),
            }
        }
        Self { indices: indices.map(AtomicU32::new), crowded }
    }

    #[inline]
    pub(crate) fn index_at(&self, place: u32) -> u32 {
        self.indices[place as usize].load(Relaxed)
    }

    /// Whether `class` is a supertype. `search` decides at a crowded place.
    #[inline]
    pub(super) fn lists(&self, class: ClassRef, search: impl FnOnce() -> bool) -> bool {
        if self.index_at(class.place) == class.index {
            return true;
        }
        let found = class.is_secondary() && self.crowded & 1u32.rotate_left(class.place) != 0 && search();
        if found {
            self.indices[class.place as usize].store(class.index, Relaxed);
        }
        found
    }
}
