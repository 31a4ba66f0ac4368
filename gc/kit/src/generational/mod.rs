//! A stop-the-world heap of two generations, less the decisions that make it one collector or another.
//!
//! Objects are born in eden. A *young* collection copies the live ones to a survivor space, where
//! they age, and then to the old generation. A *full* collection slides every live object to the
//! bottom of the old generation, and unloads classes.
//!
//! The one barrier dirties a card after each store. Its invariant: between collections, every slot
//! or stack of an old object that refers to a young one lies on a dirty card.
//!
//! A collector supplies a [`Policy`], which sizes the spaces, and a [`Copier`], which places survivors.

mod collector;
mod heap;
pub mod options;
mod scavenge;
mod sizing;

use molt_gc_api::{Header, HotSpotNames, Object};

pub use collector::Generational;
pub use heap::Heap;
pub use scavenge::Scavenge;
pub use sizing::{Sizes, Sizing};

use crate::{Cycle, Slots};

/// What a [`Generational`] collector decides. Each method is called with the world stopped.
pub trait Policy: Send + 'static {
    /// What HotSpot would call it. Its spaces are `Eden`, `Survivor 0`, `Survivor 1` and `Old`, and its cycles `Young` and `Full`.
    const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::NONE;

    /// Empties eden and the occupied survivor space, through [`Scavenge::run`] and [`Scavenge::finish`].
    /// Returns the sizes that the spaces should have from now on.
    ///
    /// # Safety
    /// Buffers are retired, and nothing is pinned.
    unsafe fn collect_young<S: Slots>(&mut self, scavenge: &Scavenge<'_>) -> Sizes;

    /// A full collection is about to begin.
    fn before_full(&mut self, cycle: &Cycle<'_>) {
        let _ = cycle;
    }

    /// The sizes after a full collection, when the old generation must hold `needed` bytes.
    fn after_full(&mut self, cycle: &Cycle<'_>, current: Sizes, needed: usize) -> Sizes;

    /// Whether the allocation that caused the last full collection should fail even if there is room, for a
    /// reason beyond the [`OverheadLimit`](crate::OverheadLimit).
    fn gives_up(&self) -> bool {
        false
    }
}

/// One worker's way of placing the survivors of a young collection.
pub trait Copier: Send {
    /// Copies `object`, whose `header` was not forwarded when it was read, and forwards it. Returns
    /// `None` if another worker has forwarded it first. A promoted copy is recorded in [`Heap::starts`].
    ///
    /// # Safety
    /// The object is in eden or the occupied survivor space, and has `size` bytes.
    unsafe fn copy(&mut self, object: Object, header: Header, size: usize) -> Option<Object>;
}
