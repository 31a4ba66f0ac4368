//! The options that LXR declares.

use molt_gc_api::OptionKind::{Duration, Flag, Integer, Size};
use molt_gc_api::{OptionSpec, choice};
use molt_gc_kit::concurrent::Settings;
use molt_gc_kit::{HeapLimits, OverheadLimit};

use crate::counts::STUCK;

pub const CONCURRENT_WORKERS: OptionSpec = OptionSpec {
    help: "threads that decrement and mark while none waits for memory; 0 is a quarter of those in a pause",
    ..Settings::WORKERS
};

molt_gc_kit::options! {
    /// how long a pause should take
    PAUSE_GOAL = "pause-goal": Duration, "5ms", "-XX:MaxGCPauseMillis";
    /// the most that is allocated between two pauses
    YOUNG_MAX = "young-max": Size, "64m";
    /// which blocks a trace prepares to empty: auto (sparse ones, when free blocks are few), all or none
    EVACUATE = "evacuate": choice!("auto", "all", "none"), "auto";
    /// copy young survivors, rather than count them where they lie
    COPY_YOUNG = "copy-young": Flag, "true";
    /// the count at which an object is left to the trace
    STICK_AT = "stick-at": Integer(2, STUCK), "127";
    /// start a trace after this many pauses, whether or not memory is short; 0 is never
    TRACE_EVERY = "trace-every": Integer(0, 1 << 32), "0";
    and CONCURRENT_WORKERS, HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
