//! `--gc-verify`: the VM's checks, and the barrier's invariant, which the VM cannot know.

use hashbrown::{HashMap, HashSet};

use molt_gc_kit::Edge;

use crate::cards::{Card, CardState};
use crate::collector::{G1, State};
use crate::marking::Stage;
use crate::region::{Role, Use};

impl G1 {
    /// The world is stopped, the gate is closed and buffers are retired.
    pub fn verify(&self, state: &State, moment: &str, name: &str) {
        if self.config.verify {
            let phase = format!("{moment} {name}");
            self.heap.describe(|description| self.delegate.verify(&phase, description));
            // SAFETY: this runs in a pause, and the VM's verifier has returned.
            unsafe { self.verify_remembered_sets(state, &phase) };
        }
    }

    unsafe fn verify_remembered_sets(&self, state: &State, phase: &str) {
        let (heap, held) = (&self.heap, self.refinement.held.lock());
        let pending: HashSet<Card> =
            self.dirty_cards.cards().iter().chain(&held.cleaned).chain(&held.hot).copied().collect();
        let mut sets: HashMap<Option<usize>, HashSet<Card>> = HashMap::new();
        // SAFETY: the old regions are sound, and their slots hold null or objects.
        let mut check = |edge| unsafe {
            let Edge::Slot(slot) = edge else { return };
            let (target, card) = (slot.read(heap.encoding()), Card::of(slot.address()));
            let role = heap.roles.of(target.address());
            if role == Role::Untracked || heap.roles.in_one_region(slot.address(), target.address()) {
                return;
            }
            let region = heap.regions.containing(target.address());
            if pending.contains(&card) || state.stage == Stage::Rebuilding && region.purpose() == Use::Old {
                return;
            }
            let (key, set) = match role {
                Role::Young => (None, &heap.young_remembered),
                _ => (Some(region.index()), &region.remembered),
            };
            let cards =
                sets.entry(key).or_insert_with(|| set.lock().cards(heap.granularity).into_iter().collect());
            assert!(
                cards.contains(&card),
                "{phase}: a store skipped its barrier: the old slot at {:#x} refers to {target:?}, in a \
                 region that is {role:?}, but its card is neither queued nor remembered",
                slot.address(),
            );
        };
        for region in heap.regions.claimed().filter(|region| region.purpose().is_old()) {
            // SAFETY: the region is old, and in the heap.
            unsafe {
                heap.each_edge(region.used(), heap.encoding(), &mut check);
                for card in Card::covering(region.used()) {
                    let state = heap.cards.get(card);
                    let is_right =
                        state == CardState::Clean || state == CardState::Dirty && pending.contains(&card);
                    assert!(
                        is_right,
                        "{phase}: the old card at {:#x} is {state:?}, but not queued",
                        card.start()
                    );
                }
            }
        }
    }
}
