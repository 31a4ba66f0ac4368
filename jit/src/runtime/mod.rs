//! What compiled code calls when it cannot do something inline.

mod deoptimize;
mod exits;
mod services;

pub use exits::{Exit, ExitFrame, ExitObject, ExitState, Exits, Source};
pub use services::Service;
