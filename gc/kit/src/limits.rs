//! The heap's initial and maximum size, with `java`'s defaults.

use molt_gc_api::{ConfigError, HeapConfig};

use crate::cgroup;

const SMALLEST_HEAP: usize = 2 << 20;
const LARGEST_HEAP: usize = 1 << 44;

/// The bounds within which a heap grows and shrinks, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct HeapLimits {
    /// The size at the start, and the least that it shrinks to: by default 1/64 of memory.
    pub initial: usize,
    /// The most that it grows to: by default a quarter of memory.
    pub max: usize,
}

impl HeapLimits {
    /// Fills in what `config` leaves open.
    ///
    /// # Errors
    /// If the sizes are out of range, or contradict each other.
    pub fn new(config: &HeapConfig) -> Result<Self, ConfigError> {
        let memory = available_memory();
        let max = config.max_bytes.unwrap_or((memory / 4).max(config.initial_bytes.unwrap_or(0)));
        let initial = config.initial_bytes.unwrap_or(memory / 64).max(SMALLEST_HEAP);
        let fault = if max < SMALLEST_HEAP {
            "the maximum heap size is too small: give -Xmx2m or more"
        } else if max > LARGEST_HEAP {
            "the maximum heap size is too large: give -Xmx16t or less"
        } else if config.initial_bytes.is_some_and(|initial| initial > max) {
            "the initial heap size (-Xms) is larger than the maximum (-Xmx)"
        } else {
            let max = max.next_multiple_of(4096);
            return Ok(Self { initial: initial.min(max).next_multiple_of(4096), max });
        };
        Err(ConfigError(fault.to_owned()))
    }
}

/// The machine's memory, or the container's limit if that is lower.
fn available_memory() -> usize {
    // SAFETY: `sysconf` only reads.
    let physical =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    cgroup::memory_limit().map_or(physical, |limit| physical.min(limit))
}
