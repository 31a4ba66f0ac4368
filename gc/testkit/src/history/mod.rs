//! Random histories: each step is done to the heap and to the model alike.

mod hoard;
mod objects;
mod operations;

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use crate::model::Model;
use crate::thread::Route;
use crate::{CycleRecord, MockThread, MockVm, Setup};
pub use objects::Place;

/// A step's result; the error names the broken rule.
pub type Outcome<T = ()> = Result<T, String>;

/// The histories to run: one on each of the setup's threads, at the same time.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The seed of the first thread's history; the others follow from it.
    pub seed: u64,
    /// How many operations each thread does.
    pub steps: usize,
    /// Roughly how many bytes each thread keeps alive, which sets the size of its arrays too. The
    /// heap must hold four times as much for each thread: running out of memory breaks a rule.
    pub live_bytes: usize,
}

/// What a trial may choose beyond its [`Plan`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Manner {
    /// With one, no other route's barrier can hide that it has none.
    pub routes: &'static [Route],
    /// Whether each step also adds live data, until an allocation fails.
    pub hoards: bool,
}

impl Manner {
    pub const USUAL: Self = Self { routes: Route::ALL, hoards: false };
}

/// A rule that a collector broke.
#[derive(Clone, Debug)]
pub struct Violation {
    /// The seed of the history.
    pub seed: u64,
    /// The step at which it showed.
    pub step: usize,
    /// What went wrong, in words.
    pub rule: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (seed {}, step {})", self.rule, self.seed, self.step)
    }
}

impl std::error::Error for Violation {}

/// Runs a collector through the plan, and returns the cycles that it reported.
///
/// # Errors
/// The first rule that the collector broke, or its refusal of the setup.
///
/// # Panics
/// If the collector calls the delegate out of turn, or fails verification.
pub fn check(setup: &Setup<'_>, plan: &Plan) -> Result<Vec<CycleRecord>, Violation> {
    check_steps(setup, plan, &(0..plan.steps).collect::<Vec<_>>(), Manner::USUAL, &|_| {})
}

/// As [`check`], with only the steps of these numbers, in this manner. `watch` hears of each step of the
/// first thread before it is taken.
pub(crate) fn check_steps(
    setup: &Setup<'_>,
    plan: &Plan,
    steps: &[usize],
    manner: Manner,
    watch: &(dyn Fn(usize) + Sync),
) -> Result<Vec<CycleRecord>, Violation> {
    let violation = |step, rule| Violation { seed: plan.seed, step, rule };
    let mut vm = MockVm::new(setup).map_err(|refusal| violation(0, refusal.0))?;
    vm.routes = manner.routes;
    let vm = &vm;
    let run = |number| {
        let mut history = History::new(vm, number, plan);
        steps.iter().try_for_each(|&step| {
            (number == 0).then(|| watch(step));
            history.step(random_for(plan.seed, number, step), manner).map_err(|rule| violation(step, rule))
        })
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..setup.threads).map(|number| scope.spawn(move || run(number))).collect();
        others.into_iter().fold(run(0), |first, other| first.and(other.join().expect("no panic")))
    })?;
    Ok(vm.cycles())
}

/// Runs [`check`] with two seeds, or as many as `MOLT_SEEDS` says, and returns all the cycles.
///
/// # Panics
/// If the collector breaks a rule.
pub fn check_seeds(setup: &Setup<'_>, steps: usize, live_bytes: usize) -> Vec<CycleRecord> {
    let seeds = std::env::var("MOLT_SEEDS").map_or(2, |count| count.parse().expect("MOLT_SEEDS is a number"));
    let run = |seed| check(setup, &Plan { seed, steps, live_bytes });
    (0..seeds).flat_map(|seed| run(seed).unwrap_or_else(|violation| panic!("{violation}"))).collect()
}

/// Each step has its own random numbers, so leaving one out changes the others as little as it can.
fn random_for(seed: u64, thread: usize, step: usize) -> Rng {
    Rng::with_seed(Rng::with_seed(seed).u64(..) ^ (thread as u64) << 32 ^ step as u64).fork()
}

/// What the first thread does at a step of the history with this seed, in words.
pub fn describe_step(seed: u64, step: usize) -> &'static str {
    operations::random_operation(&mut random_for(seed, 0, step)).0
}

/// One thread's history. It uses an address only if it has been compared with the model since the
/// last safepoint; that is the reason for each `unsafe` block that gives no other.
pub struct History<'a> {
    pub(crate) thread: MockThread<'a>,
    pub(crate) model: Model,
    /// What the last audit reached, and what has been allocated since.
    pub(crate) live_bytes: usize,
    live_target: usize,
    /// The bytes in each chain of the hoard, which the target leaves out.
    hoarded: [usize; hoard::CHAINS],
    number: usize,
    traces_audited: u64,
    random: Rng,
}

impl<'a> History<'a> {
    fn new(vm: &'a MockVm, number: usize, plan: &Plan) -> Self {
        Self {
            thread: vm.attach(number),
            model: Model::default(),
            live_bytes: 0,
            live_target: plan.live_bytes,
            hoarded: [0; hoard::CHAINS],
            number,
            traces_audited: 0,
            random: Rng::with_seed(plan.seed),
        }
    }

    fn step(&mut self, random: Rng, manner: Manner) -> Outcome {
        self.random = random;
        let (_, operation) = operations::random_operation(&mut self.random);
        self.thread.poll();
        self.audit_if_collected()?;
        self.limit_live_data();
        operation(self)?;
        if manner.hoards { self.grow_hoard() } else { Ok(()) }
    }

    /// Follows every safepoint, so that an audit sees the graph as the collector did.
    fn audit_if_collected(&mut self) -> Outcome {
        if self.note_traces() { self.audit(None) } else { Ok(()) }
    }

    /// Returns whether a trace has ended since this was last called.
    fn note_traces(&mut self) -> bool {
        let ended = self.thread.vm.delegate.traces_ended.load(Relaxed);
        std::mem::replace(&mut self.traces_audited, ended) != ended
    }
}
