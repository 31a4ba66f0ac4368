//! The ten states of a region, and the changes between them.
//!
//! ```text
//! Empty Uncommitted <--- Empty Committed <---------------------------- Trash
//!         '-------.-------------'                                        ^
//!                 +---> Humongous Continuation --------------------------+
//!                 +---> Humongous Start ---------------------------------+
//!                 |        '<-> Pinned Humongous Start                   |
//!                 '---> Regular <-----------> Collection Set ------------+
//!                          |  '---------------------|--------------------'
//!                          '<-> Pinned <---- Pinned Collection Set
//! ```
//!
//! So only a regular region is evacuated, only trash is reused, and what is pinned is never trash. A region
//! goes back from the collection set if an object in it could not be copied.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use molt_gc_kit::concurrent::{Dated, Record};

use State::*;

pub type Region = molt_gc_kit::Region<Dated<RegionRecord>>;

/// The size of a region in a heap of at most `max` bytes: about 2,048 to a large heap.
pub fn region_size(max: usize) -> usize {
    let smallest = (max / 128).next_power_of_two().clamp(32 << 10, 512 << 10);
    (max / 2048).next_power_of_two().clamp(smallest, 1 << 20)
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    EmptyUncommitted,
    EmptyCommitted,
    Regular,
    HumongousStart,
    HumongousContinuation,
    PinnedHumongousStart,
    CollectionSet,
    Pinned,
    PinnedCollectionSet,
    Trash,
}

const STATES: [(State, &str); 10] = [
    (EmptyUncommitted, "Empty Uncommitted"),
    (EmptyCommitted, "Empty Committed"),
    (Regular, "Regular"),
    (HumongousStart, "Humongous Start"),
    (HumongousContinuation, "Humongous Continuation"),
    (PinnedHumongousStart, "Pinned Humongous Start"),
    (CollectionSet, "Collection Set"),
    (Pinned, "Pinned"),
    (PinnedCollectionSet, "Pinned Collection Set"),
    (Trash, "Trash"),
];

/// Something that happens to a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It is claimed, to be in this state.
    Occupy(State),
    /// It gets its first pin.
    Pin,
    /// It loses its last pin.
    Unpin,
    /// It joins the collection set.
    Select,
    /// It leaves the collection set with objects still in it.
    Retain,
    /// Nothing in it is live.
    Discard,
    Recycle,
    Uncommit,
}

impl State {
    pub fn name(self) -> &'static str {
        STATES[self as usize].1
    }

    /// The whole state machine. `None` if the change is not allowed.
    fn after(self, change: Change) -> Option<Self> {
        Some(match (self, change) {
            (
                EmptyUncommitted | EmptyCommitted,
                Change::Occupy(state @ (Regular | HumongousStart | HumongousContinuation)),
            ) => state,
            (Regular, Change::Pin) | (PinnedCollectionSet, Change::Retain) => Pinned,
            (HumongousStart, Change::Pin) => PinnedHumongousStart,
            (CollectionSet, Change::Pin) => PinnedCollectionSet,
            (Pinned, Change::Unpin) | (CollectionSet, Change::Retain) => Regular,
            (PinnedHumongousStart, Change::Unpin) => HumongousStart,
            (PinnedCollectionSet, Change::Unpin) | (Regular, Change::Select) => CollectionSet,
            (Regular | HumongousStart | HumongousContinuation | CollectionSet, Change::Discard) => Trash,
            (Trash, Change::Recycle) => EmptyCommitted,
            (EmptyCommitted, Change::Uncommit) => EmptyUncommitted,
            _ => return None,
        })
    }
}

/// One pin in a record's word, whose low byte is the state.
const PIN: u64 = 1 << 8;

#[derive(Default)]
pub struct RegionRecord {
    /// The state and the count of pins, which change together.
    word: AtomicU64,
    /// How many regions the object takes, if this is a humongous start.
    pub span: AtomicUsize,
    /// Whether an object has been left in place by the present evacuation.
    pub has_stayers: AtomicBool,
}

impl Record for RegionRecord {
    fn uncommitted(&self) {
        self.apply(Change::Uncommit);
    }
}

fn state_in(word: u64) -> State {
    STATES[(word % PIN) as usize].0
}

fn changed(word: u64, change: Change) -> Option<u64> {
    Some(word - word % PIN + state_in(word).after(change)? as u64)
}

fn must_change(word: u64, change: Change) -> u64 {
    changed(word, change)
        .unwrap_or_else(|| panic!("{change:?} is not allowed for a region that is {}", state_in(word).name()))
}

impl RegionRecord {
    #[inline]
    pub fn state(&self) -> State {
        state_in(self.word.load(Acquire))
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.word.load(Acquire) >= PIN
    }

    /// # Panics
    /// If the change is not allowed.
    pub fn apply(&self, change: Change) {
        self.word.update(AcqRel, Acquire, |word| must_change(word, change));
    }

    /// Joins the collection set, unless the region is not regular: a thread may pin it at any time.
    pub fn try_select(&self) -> bool {
        self.word.try_update(AcqRel, Acquire, |word| changed(word, Change::Select)).is_ok()
    }

    pub fn pin(&self) {
        self.word.update(AcqRel, Acquire, |word| {
            PIN + if word < PIN { must_change(word, Change::Pin) } else { word }
        });
    }

    pub fn unpin(&self) {
        self.word.update(
            AcqRel,
            Acquire,
            |word| if word < 2 * PIN { must_change(word, Change::Unpin) } else { word } - PIN,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ways_into(target: State) -> Vec<State> {
        use Change::*;
        let changes = || {
            STATES
                .iter()
                .map(|&(state, _)| Occupy(state))
                .chain([Pin, Unpin, Select, Retain, Discard, Recycle, Uncommit])
        };
        let states = STATES.iter().map(|&(state, _)| state);
        states.filter(|state| changes().any(|change| state.after(change) == Some(target))).collect()
    }

    #[test]
    fn only_the_intended_states_lead_to_evacuation_and_reuse() {
        assert_eq!(ways_into(CollectionSet), [Regular, PinnedCollectionSet]);
        assert_eq!(ways_into(Trash), [Regular, HumongousStart, HumongousContinuation, CollectionSet]);
        assert_eq!(ways_into(EmptyCommitted), [Trash]);
        assert!(STATES.iter().all(|&(state, name)| state.name() == name && !ways_into(state).is_empty()));
    }

    #[test]
    fn pins_nest_and_outlast_the_collection_set() {
        let region = RegionRecord::default();
        region.apply(Change::Occupy(Regular));
        assert!(region.try_select());
        (0..2).for_each(|_| region.pin());
        region.apply(Change::Retain);
        region.unpin();
        assert_eq!((region.state(), region.try_select()), (Pinned, false));
        region.unpin();
        assert_eq!((region.state(), region.is_pinned()), (Regular, false));
    }

    #[test]
    #[should_panic(expected = "Discard is not allowed for a region that is Pinned")]
    fn a_forbidden_change_is_named() {
        let region = RegionRecord::default();
        region.apply(Change::Occupy(Regular));
        region.pin();
        region.apply(Change::Discard);
    }
}
