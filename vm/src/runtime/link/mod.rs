//! Linking and initialising classes (JVMS 5.4 and 5.5), and what the compiler may assume of those linked so far.

pub(crate) mod constraint;
pub(crate) mod dispatch;
pub(crate) mod hierarchy;
mod initialize;
mod linking;

pub use hierarchy::{Assumption, sole_subtype, unique_target};
pub(crate) use initialize::identity;
pub use initialize::initialize;
pub use linking::link;
pub(crate) use linking::verify;
