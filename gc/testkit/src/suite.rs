//! The histories that every collector must pass.

use molt_gc_api::{Capabilities, HeapConfig};

use crate::history::{Manner, check_steps, describe_step};
use crate::thread::Route;
use crate::{MockVm, Plan, Race, Setup, Violation};

const MB: usize = 1 << 20;
/// Room for all that a trial allocates, for a collector that never collects.
const UNCOLLECTED_HEAP: usize = 1024 * MB;
/// Beyond what 32 bits reach unshifted, as the default heap is on a large machine.
const SHIFTED_HEAP: usize = 6 << 30;
const INITIAL_HEAP: usize = 16 * MB;

/// A heap and a number of threads in which to run histories.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// What `molt-lab check` calls it.
    pub name: &'static str,
    /// Only a history of one thread, on a collector with no thread of its own, replays exactly.
    pub threads: usize,
    /// How many operations each thread does.
    pub steps: usize,
    heap_bytes: usize,
    wide_slots: bool,
    verify: bool,
    manner: Manner,
    /// Whether each step is a race, staged at every breakpoint, instead of a random operation.
    is_staged: bool,
}

const PLAIN: Trial = Trial {
    name: "plain",
    threads: 1,
    steps: 8000,
    heap_bytes: 16 * MB,
    wide_slots: false,
    verify: false,
    manner: Manner::USUAL,
    is_staged: false,
};

/// The races that an object must survive wherever a cycle is held, each with what it does to the object.
const RACES: [(Race, &str); 9] = [
    (Race::Store, "overwriting its only slot"),
    (Race::Exchange, "exchanging its only slot"),
    (Race::Copy, "copying over its only slot"),
    (Race::StoreHandle, "overwriting its only handle"),
    (Race::ReleaseHandle, "releasing its only handle"),
    (Race::Mount, "mounting the continuation that holds it"),
    (Race::WeakReference, "reading it from a weak reference"),
    (Race::WeakHandle, "reading it from a weak handle"),
    (Race::Code, "entering the code whose constant it is"),
];

/// The conformance suite.
pub const TRIALS: &[Trial] = &[
    Trial { name: "races", is_staged: true, steps: RACES.len(), ..PLAIN },
    Trial { name: "verified", verify: true, ..PLAIN },
    PLAIN,
    Trial { name: "wide-slots", wide_slots: true, ..PLAIN },
    Trial { name: "threads", threads: 3, steps: 4000, heap_bytes: 32 * MB, ..PLAIN },
    Trial { name: "shifted-slots", heap_bytes: SHIFTED_HEAP, ..PLAIN },
    Trial {
        name: "fast-paths",
        manner: Manner { routes: &[Route::Program], ..Manner::USUAL },
        verify: true,
        ..PLAIN
    },
    Trial {
        name: "slow-paths",
        manner: Manner { routes: &[Route::Call], ..Manner::USUAL },
        verify: true,
        ..PLAIN
    },
    Trial { name: "tight", heap_bytes: 6 * MB, verify: true, ..PLAIN },
    Trial {
        name: "crowded",
        steps: 3000,
        heap_bytes: 6 * MB,
        verify: true,
        manner: Manner { hoards: true, ..Manner::USUAL },
        ..PLAIN
    },
];

/// The first five of [`TRIALS`].
#[deprecated(note = "use `TRIALS`, which tries every encoding")]
pub const SUITE: [Trial; 5] = [TRIALS[0], TRIALS[1], TRIALS[2], TRIALS[3], TRIALS[4]];

impl Trial {
    /// Runs the history with this seed on the setup's collector, with the setup's options.
    ///
    /// # Errors
    /// The first rule that the collector broke.
    pub fn run(&self, setup: &Setup<'_>, seed: u64) -> Result<(), Violation> {
        self.run_steps(setup, seed, &(0..self.steps).collect::<Vec<_>>())
    }

    /// As [`run`](Self::run), with only the steps of these numbers.
    ///
    /// # Errors
    /// The first rule that the collector broke.
    pub fn run_steps(&self, setup: &Setup<'_>, seed: u64, steps: &[usize]) -> Result<(), Violation> {
        self.run_watched(setup, seed, steps, &|_| {})
    }

    /// As [`run_steps`](Self::run_steps), and tells `watch` of each step before the first thread takes it.
    ///
    /// # Errors
    /// The first rule that the collector broke.
    pub fn run_watched(
        &self,
        setup: &Setup<'_>,
        seed: u64,
        steps: &[usize],
        watch: &(dyn Fn(usize) + Sync),
    ) -> Result<(), Violation> {
        let config = HeapConfig {
            initial_bytes: (self.heap_bytes == SHIFTED_HEAP)
                .then_some(INITIAL_HEAP)
                .or(setup.config.initial_bytes),
            max_bytes: Some(self.heap_bytes),
            wide_slots: self.wide_slots,
            verify: self.verify,
            ..setup.config
        };
        let mut setup = Setup { config, threads: self.threads, ..*setup };
        if MockVm::new(&setup).is_ok_and(|vm| !vm.collector().capabilities().contains(Capabilities::COLLECTS))
        {
            setup.config.max_bytes = Some(UNCOLLECTED_HEAP.max(self.heap_bytes));
        }
        if self.is_staged {
            return stage_races(&setup, seed, steps, watch);
        }
        check_steps(&setup, &Plan { seed, steps: self.steps, live_bytes: MB / 2 }, steps, self.manner, watch)
            .map(drop)
    }

    /// What the first thread does at a step, in words.
    pub fn describe_step(&self, seed: u64, step: usize) -> &'static str {
        if self.is_staged { RACES[step % RACES.len()].1 } else { describe_step(seed, step) }
    }
}

fn stage_races(
    setup: &Setup<'_>,
    seed: u64,
    steps: &[usize],
    watch: &dyn Fn(usize),
) -> Result<(), Violation> {
    let vm = MockVm::new(setup).map_err(|refusal| Violation { seed, step: 0, rule: refusal.0 })?;
    if vm.collector().capabilities().contains(Capabilities::COLLECTS) {
        // A cycle that is held nowhere shows the points at which one can be.
        vm.attach(0).run_to_or_past("");
    }
    for breakpoint in vm.delegate.breakpoints.names() {
        for &step in steps {
            watch(step);
            let (race, action) = RACES[step % RACES.len()];
            let stage = |routes| race.stage(setup, true, routes, |thread| thread.run_to_or_past(&breakpoint));
            if stage(&[Route::Program]) == Some(false) || stage(&[Route::Call]) == Some(false) {
                let rule = format!(
                    "a barrier is missing: a thread took an object at '{breakpoint}', and lost it by {action}"
                );
                return Err(Violation { seed, step, rule });
            }
        }
    }
    Ok(())
}
