//! How a collector that evacuates some regions finds the references into them.
//!
//! Its barrier dirties the [`Card`] of a slot in [`Cards`], and adds it to a [`CardQueue`]. A pause scans the
//! queued cards, unless refinement has first turned them into entries of each target region's [`CardSet`].
//! [`HotCards`] spares it those that keep coming back. [`CodeRoots`] does for compiled code what the sets do
//! for the heap.

mod cards;
mod code;
mod queue;
mod set;

pub use cards::{Card, CardState, Cards};
pub use code::{CodeRoots, Constants};
pub use queue::{CardQueue, HotCards};
pub use set::{CardSet, Granularity};
