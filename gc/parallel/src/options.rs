//! The options that Parallel declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_kit::generational::options::{
    DEAD_RATIO, MAX_FREE, MAX_TENURING, MIN_FREE, NEW_RATIO, SURVIVOR_RATIO,
};
use molt_gc_kit::{HeapLimits, OverheadLimit};

molt_gc_kit::options! {
    /// the pause goal in milliseconds; 0 for none
    MAX_PAUSE = "max-pause": Integer(0, u32::MAX as u64), "0", "-XX:MaxGCPauseMillis";
    /// the throughput goal: the program's time over the collector's
    TIME_RATIO = "time-ratio": Integer(0, u32::MAX as u64), "99", "-XX:GCTimeRatio";
    /// size the spaces and choose the age of promotion by the goals, not by the ratios
    ADAPTIVE = "adaptive": Flag, "true", "-XX:UseAdaptiveSizePolicy";
    and NEW_RATIO, SURVIVOR_RATIO, MAX_TENURING, MIN_FREE, MAX_FREE, DEAD_RATIO,
        HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
