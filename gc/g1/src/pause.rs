//! Which pause runs when, and what all pauses have in common.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Allocation, Cause, Mutator};
use molt_gc_kit::{Cycle, Filling, buffer, lock_safely};

use crate::allocation::Room;
use crate::collector::{G1, State};
use crate::marking::Stage;
use crate::options::EXPLICIT_CONCURRENT;
use crate::policy::Candidates;

/// Under `--gc-stress`, one cycle in this many starts marking, and one in the square of it is full.
const STRESS_INTERVAL: u64 = 8;

/// A pause that empties eden. All but `Full` evacuate the young regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseKind {
    Normal,
    /// Starts marking, which takes all survivors for live. A `thorough` pause therefore leaves none.
    ConcurrentStart {
        thorough: bool,
    },
    /// Eden was sized before there were old regions to evacuate, and leaves them no time.
    PrepareMixed,
    Mixed,
    Full,
}

impl PauseKind {
    const THOROUGH_START: Self = Self::ConcurrentStart { thorough: true };

    fn name(self) -> &'static str {
        match self {
            Self::Normal => "Young (Normal)",
            Self::ConcurrentStart { .. } => "Young (Concurrent Start)",
            Self::PrepareMixed => "Young (Prepare Mixed)",
            Self::Mixed => "Young (Mixed)",
            Self::Full => "Full",
        }
    }
}

impl State {
    pub fn next_cycle(&mut self) -> u64 {
        self.cycles += 1;
        self.cycles - 1
    }
}

impl G1 {
    /// Collects ever harder until the request fits.
    #[cold]
    pub fn make_room(&self, mutator: &Mutator, request: Allocation) -> Option<Room<'_>> {
        let state = &mut *lock_safely(&self.state, &*self.delegate, mutator);
        // Each attempt after a collection is made inside its pause, before others can take the room.
        let attempt = |_: &mut State, _: &Cycle<'_>| self.find_room(mutator, request, true);
        let attempt_unless_futile = |state: &mut State, cycle: &Cycle<'_>| {
            let regions = &self.heap.regions;
            let free = (regions.count() - regions.in_use()) * regions.size();
            state.overhead.admits(cycle, free).then(|| attempt(state, cycle))?
        };
        state.overhead.begin_wait(self.delegate.now());
        let mut room = self.find_room(mutator, request, false);
        if room.is_none() && request.size <= self.heap.regions.heap().len() {
            let owed = state.owed_cycle.filter(|_| state.stage == Stage::Idle && state.candidates.is_empty());
            let kind = owed.map_or_else(|| self.usual_pause(state), |_| PauseKind::THOROUGH_START);
            room = self.pause(mutator, state, (kind, owed.unwrap_or(Cause::AllocationFailure)), attempt);
        }
        for cause in [Cause::AllocationFailure, Cause::LastResort] {
            room =
                room.or_else(|| self.pause(mutator, state, (PauseKind::Full, cause), attempt_unless_futile));
        }
        state.overhead.end_wait(self.delegate.now());
        room
    }

    pub fn collect_for(&self, mutator: &Mutator, cause: Cause) {
        let mut state = lock_safely(&self.state, &*self.delegate, mutator);
        let (is_idle, turn) = (state.stage == Stage::Idle, state.cycles + 1);
        let kind = match cause {
            Cause::Explicit if self.options.get(&EXPLICIT_CONCURRENT) != 0 => {
                drop(state);
                return self.await_concurrent_cycle(mutator);
            }
            Cause::Explicit | Cause::LastResort => PauseKind::Full,
            Cause::Stress if turn.is_multiple_of(STRESS_INTERVAL.pow(2)) => PauseKind::Full,
            Cause::Stress if turn.is_multiple_of(STRESS_INTERVAL) && is_idle => {
                PauseKind::ConcurrentStart { thorough: false }
            }
            Cause::Stress | Cause::AllocationFailure => self.usual_pause(&state),
            _ if !is_idle => return state.owed_cycle = Some(cause),
            _ => PauseKind::THOROUGH_START,
        };
        self.pause(mutator, &mut state, (kind, cause), |_, _| ());
    }

    /// Returns after a concurrent cycle that began after the call.
    fn await_concurrent_cycle(&self, mutator: &Mutator) {
        let await_idle = || {
            let mut state = None;
            self.delegate.block(mutator, &mut || {
                let state = state.insert(self.state.lock());
                self.marking.ended.wait_while(state, |state| state.stage != Stage::Idle);
            });
            state.expect("the delegate runs what it is given")
        };
        self.pause(mutator, &mut await_idle(), (PauseKind::THOROUGH_START, Cause::Explicit), |_, _| ());
        drop(await_idle());
    }

    /// The pause that a full eden calls for.
    fn usual_pause(&self, state: &State) -> PauseKind {
        match state.stage {
            Stage::Idle => state.policy.choose_pause(&self.heap, &state.candidates, self.delegate.now()),
            _ => PauseKind::Normal,
        }
    }

    /// Runs a cycle of one pause, and then `after` within that pause.
    fn pause<R>(
        &self,
        mutator: &Mutator,
        state: &mut State,
        (kind, cause): (PauseKind, Cause),
        after: impl FnOnce(&mut State, &Cycle<'_>) -> R,
    ) -> R {
        let (id, name) = (state.next_cycle(), kind.name());
        Cycle::in_pause(self, &*self.delegate, Some(mutator), (id, name, cause), |cycle| {
            self.while_closed(state, name, |state| {
                let marking = matches!(kind, PauseKind::ConcurrentStart { .. }).then(|| cycle.full_mode());
                // SAFETY: `while_closed` has prepared the heap.
                unsafe {
                    if kind == PauseKind::Full {
                        self.compact(state, cycle)
                    } else {
                        self.evacuate(state, cycle, kind)
                    }
                }
                if let Some(mode) = marking {
                    cycle.phase("Start Marking", || self.start_marking(state, cycle, mode));
                }
                self.open_eden(state);
                cycle.count("eden_regions", self.eden_capacity.load(Relaxed) as u64);
            });
            after(state, cycle)
        })
    }

    /// Runs the `work` of a pause, with G1's own threads held too, and no thread's buffer in use.
    pub fn while_closed(&self, state: &mut State, name: &str, work: impl FnOnce(&mut State)) {
        let _closed = self.gate.close();
        self.retire_buffers();
        self.verify(state, "Before", name);
        work(state);
        self.verify(state, "After", name);
    }

    /// The world is stopped.
    pub fn retire_buffers(&self) {
        // SAFETY: the world is stopped whenever mutators are enumerated.
        self.delegate.each_mutator(&mut |mutator| unsafe {
            buffer::retire(mutator);
            self.dirty_cards.flush(mutator);
            self.snapshot.flush(mutator, |_| false);
        });
    }

    /// Sizes an empty eden, and publishes the policy's other decisions.
    pub fn open_eden(&self, state: &mut State) {
        let regions = state.policy.size_eden(&self.heap, &state.candidates);
        *self.eden.lock() = Filling::new(regions);
        self.eden_capacity.store(regions, Relaxed);
        self.capacity.store(state.policy.sizing.capacity(), Relaxed);
        self.pretouch.for_copies.store(state.policy.expected_copies(&self.heap), Relaxed);
        self.refinement.threshold.store(state.policy.pending_card_limit(), Relaxed);
    }

    /// Lets the eden that is in use have the regions that Remark has freed, as far as the policy wants.
    pub fn widen_eden(&self, state: &mut State) {
        let regions = state.policy.size_eden(&self.heap, &Candidates::default());
        let more = regions.saturating_sub(self.eden_capacity.fetch_max(regions, Relaxed));
        self.eden.lock().allowance += more;
        self.capacity.store(state.policy.sizing.capacity(), Relaxed);
    }

    /// How much of the maximum heap is not in old regions, which is how long soft references last.
    pub fn free_bytes(&self) -> usize {
        let regions = &self.heap.regions;
        (regions.count() - regions.all().iter().filter(|region| region.purpose().is_old()).count())
            * regions.size()
    }
}
