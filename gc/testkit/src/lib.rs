//! Tests a collector without a JDK.
//!
//! A [`MockVm`] plays the delegate. [`check`] drives it through a seeded random history of
//! allocations, stores, references, finalizers, classes, continuations and pins, and mirrors each
//! step in a model. After every collection the heap must match the model: nothing reachable is lost
//! or changed, and after a requested full collection nothing unreachable is left. A one-thread
//! history replays exactly from its seed.
//!
//! For a particular scenario, drive a [`MockThread`] directly and read the [`CycleRecord`]s.
//! [`MockThread::run_to`] holds a concurrent cycle at a named point, and a [`Race`] is staged there.
//! [`TRIALS`] are the histories that `molt-lab check` runs.
//! [`moving`] has the scenarios of a collector that moves objects while threads run.

#![warn(missing_docs)]

mod audit;
mod bare;
mod breakpoints;
mod classes;
mod delegate;
mod history;
mod model;
pub mod moving;
mod races;
mod realm;
mod scenario;
mod steps;
mod suite;
mod thread;
mod verify;
mod vm;
mod world;
mod writers;

pub use bare::Bare;
pub use classes::Class;
pub use history::{Plan, Violation, check, check_seeds};
pub use races::Race;
#[expect(deprecated, reason = "it stays public")]
pub use suite::{SUITE, TRIALS, Trial};
pub use thread::MockThread;
pub use vm::{CycleRecord, MockVm, Setup, total};
