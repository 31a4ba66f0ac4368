//! The one clock of logs, statistics and collectors.

use std::sync::OnceLock;
use std::time::Instant;

use molt_gc_api::Nanos;

static STARTED: OnceLock<Instant> = OnceLock::new();

/// The time since the VM started.
pub fn now() -> Nanos {
    STARTED.get_or_init(Instant::now).elapsed().as_nanos() as Nanos
}

/// The time on one of the system's clocks, if it has that clock.
pub fn read(clock: libc::clockid_t) -> Option<Nanos> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the time is only written.
    let succeeded = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    succeeded.then_some(time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos)
}
