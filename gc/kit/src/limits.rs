//! The heap's initial and maximum size, with `java`'s defaults.

use molt_gc_api::{ConfigError, HeapConfig, OptionKind, OptionSpec, Options};

const SMALLEST_HEAP: usize = 2 << 20;
const LARGEST_HEAP: usize = 1 << 44;

/// The bounds within which a heap grows and shrinks, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct HeapLimits {
    /// The size at the start, and the least that it shrinks to: by default 1/64 of memory.
    pub initial: usize,
    /// The most that it grows to: by default a quarter of memory, or of the address space that
    /// `ulimit` leaves if that is less.
    pub max: usize,
}

impl HeapLimits {
    /// The option for [`soft_max`](Self::soft_max), which a collector that heeds it lists among its own.
    pub const SOFT_MAX: OptionSpec = OptionSpec {
        name: "soft-max",
        kind: OptionKind::Size,
        default: "0",
        help: "the heap stays within this size while live data allow; 0 is -Xmx",
        spellings: &["-XX:SoftMaxHeapSize"],
    };

    /// The option for [`to_pre_touch`](Self::to_pre_touch), which a collector that heeds it lists among its own.
    pub const PRE_TOUCH: OptionSpec = OptionSpec {
        name: "pre-touch",
        kind: OptionKind::Flag,
        default: "false",
        help: "have the system supply all pages of the initial heap before the program starts",
        spellings: &["-XX:AlwaysPreTouch"],
    };

    /// Fills in what `config` leaves open.
    ///
    /// # Errors
    /// If the sizes are out of range, or contradict each other.
    pub fn new(config: &HeapConfig) -> Result<Self, ConfigError> {
        let memory = molt_host::memory();
        let default_max = Self::fitting(memory / 4).max(config.initial_bytes.unwrap_or(0));
        let max = config.max_bytes.unwrap_or(default_max);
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

    /// A default maximum of `wanted` bytes, cut down to a quarter of what `ulimit` leaves: a collector may
    /// reserve twice its heap and tables beside it, and threads and code need the rest.
    pub fn fitting(wanted: usize) -> usize {
        molt_host::room().map_or(wanted, |room| wanted.min((room / 4).max(SMALLEST_HEAP)))
    }

    /// The size beyond which the heap should grow only if it must.
    pub fn soft_max(&self, options: &Options) -> usize {
        match options.find(&Self::SOFT_MAX).unwrap_or(0) {
            0 => self.max,
            bytes => (bytes as usize).max(SMALLEST_HEAP).min(self.max),
        }
    }

    /// How many bytes of the heap should be resident from the start.
    pub fn to_pre_touch(&self, options: &Options) -> usize {
        if options.find(&Self::PRE_TOUCH) == Some(1) { self.initial } else { 0 }
    }

    /// How much of a `span` of addresses to reserve, for a collector that likes more than its heap. It
    /// is cut down, though not below the heap, to half of what `ulimit` leaves.
    pub fn affordable(&self, span: usize) -> usize {
        molt_host::room().map_or(span, |room| span.min(self.max.max(room / 2)))
    }
}
