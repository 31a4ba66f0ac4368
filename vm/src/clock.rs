//! The one clock of logs, statistics and collectors.

use std::sync::OnceLock;
use std::time::Instant;

use molt_gc_api::Nanos;

static STARTED: OnceLock<Instant> = OnceLock::new();

/// The time since the VM started.
pub fn now() -> Nanos {
    STARTED.get_or_init(Instant::now).elapsed().as_nanos() as Nanos
}
