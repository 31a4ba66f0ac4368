//! `--gc-verify`: the VM's checks, and the barrier's invariant, which the VM cannot know.

use hashbrown::{HashMap, HashSet};
use molt_gc_kit::Edge;
use molt_gc_kit::remembered::{Card, CardState};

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
        let (heap, held) = (&self.heap, &mut *self.refinement.held.lock());
        let pending: HashSet<Card> =
            self.dirty_cards.cards().iter().chain(&held.cleaned).chain(&*held.hot.cards()).copied().collect();
        let mut sets: HashMap<Option<usize>, HashSet<Card>> = HashMap::new();
        let mut check = |edge| {
            let Edge::Slot(slot) = edge else { return };
            // SAFETY: the old regions are sound.
            let (target, card) = (unsafe { slot.read(heap.encoding()) }, Card::of(slot.address()));
            let role = heap.roles.get(target.address());
            if role == Role::Untracked || heap.roles.in_one_region(slot.address(), target.address()) {
                return;
            }
            let region = heap.region_at(target.address());
            if pending.contains(&card) || state.stage == Stage::Rebuilding && region.purpose() == Use::Old {
                return;
            }
            let (key, set) = match role {
                Role::Young => (None, &heap.young_remembered),
                _ => (Some(region.index()), &region.remembered),
            };
            let cards = sets
                .entry(key)
                .or_insert_with(|| set.lock().cards(heap.granularity, 0, 1).into_iter().collect());
            assert!(
                cards.contains(&card),
                "{phase}: a store skipped its barrier: the old slot at {:#x} refers to {target:?}, in a \
                 region that is {role:?}, but its card is neither queued nor remembered",
                slot.address(),
            );
        };
        for region in heap.regions.claimed().filter(|region| region.purpose().is_old()) {
            // SAFETY: the region is old.
            unsafe { heap.each_edge(region.used(), heap.encoding(), &mut check) };
            for card in Card::covering(region.used()) {
                let (state, start) = (heap.cards.get(card), card.range().start);
                let is_right =
                    state == CardState::Clean || state == CardState::Dirty && pending.contains(&card);
                assert!(is_right, "{phase}: the old card at {start:#x} is {state:?}, but not queued");
            }
        }
    }
}
