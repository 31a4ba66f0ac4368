//! The options that Parallel declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_kit::HeapLimits;
use molt_gc_kit::generational::options::{DEAD_RATIO, MAX_TENURING, NEW_RATIO, SURVIVOR_RATIO};

molt_gc_kit::options! {
    /// the pause goal in milliseconds; 0 for none
    MAX_PAUSE = "max-pause": Integer(0, u32::MAX as u64), "0", "-XX:MaxGCPauseMillis";
    /// the throughput goal: the program's time over the collector's
    TIME_RATIO = "time-ratio": Integer(0, u32::MAX as u64), "99", "-XX:GCTimeRatio";
    /// size the spaces and choose the age of promotion by the goals, not by the ratios
    ADAPTIVE = "adaptive": Flag, "true", "-XX:UseAdaptiveSizePolicy";
    /// throw OutOfMemoryError when five full collections in a row pass both limits below
    OVERHEAD_LIMIT = "overhead-limit": Flag, "true", "-XX:UseGCOverheadLimit";
    /// the most time that collections may take, in percent
    TIME_LIMIT = "time-limit": Integer(0, 100), "98", "-XX:GCTimeLimit";
    /// the least that a full collection must leave free, in percent of the maximum heap
    FREE_LIMIT = "free-limit": Integer(0, 100), "2", "-XX:GCHeapFreeLimit";
    and NEW_RATIO, SURVIVOR_RATIO, MAX_TENURING, DEAD_RATIO, HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH
}
