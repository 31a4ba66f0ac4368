//! The histories that every collector must pass.

use molt_gc_api::{Capabilities, HeapConfig};

use crate::history::check_steps;
use crate::{MockVm, Plan, Setup, Violation};

const MB: usize = 1 << 20;
/// Room for all that a trial allocates, for a collector that never collects.
const UNCOLLECTED_HEAP: usize = 1024 * MB;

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
}

const PLAIN: Trial =
    Trial { name: "plain", threads: 1, steps: 8000, heap_bytes: 16 * MB, wide_slots: false, verify: false };

/// The conformance suite.
pub const SUITE: [Trial; 4] = [
    PLAIN,
    Trial { name: "verified", verify: true, ..PLAIN },
    Trial { name: "wide-slots", wide_slots: true, ..PLAIN },
    Trial { name: "threads", threads: 3, steps: 4000, heap_bytes: 32 * MB, ..PLAIN },
];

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
        let config = HeapConfig {
            max_bytes: Some(self.heap_bytes),
            wide_slots: self.wide_slots,
            verify: self.verify,
            ..setup.config
        };
        let mut setup = Setup { config, threads: self.threads, ..*setup };
        if MockVm::new(&setup).is_ok_and(|vm| !vm.collector().capabilities().contains(Capabilities::COLLECTS))
        {
            setup.config.max_bytes = Some(UNCOLLECTED_HEAP);
        }
        check_steps(&setup, &Plan { seed, steps: self.steps, live_bytes: MB / 2 }, steps).map(drop)
    }
}
