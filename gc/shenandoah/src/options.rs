//! The options that Shenandoah declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_kit::concurrent::Settings;
use molt_gc_kit::{HeapLimits, OverheadLimit};

molt_gc_kit::options! {
    /// a region may be evacuated if more of it is garbage, in percent
    GARBAGE_THRESHOLD = "garbage-threshold": Integer(0, 100), "25", "-XX:ShenandoahGarbageThreshold";
    /// nothing is evacuated if wholly dead regions hold more of the garbage, in percent
    IMMEDIATE_THRESHOLD = "immediate-threshold": Integer(0, 100), "70", "-XX:ShenandoahImmediateThreshold";
    /// percentage of the heap that is kept for copies
    EVACUATION_RESERVE = "evacuation-reserve": Integer(0, 50), "5", "-XX:ShenandoahEvacReserve";
    /// a cycle starts early enough for allocation to be this many times faster than of late
    SPIKE_TOLERANCE = "spike-tolerance": Integer(0, 100), "2";
    /// most milliseconds by which an allocation is held back while a cycle lags; 0 turns pacing off
    PACING_DELAY = "pacing-delay": Integer(0, 10_000), "10", "-XX:ShenandoahPacingMaxDelay";
    /// milliseconds for which memory above -Xms must be unused before the system gets it back
    UNCOMMIT_DELAY = "uncommit-delay": Integer(1, 1 << 40), "300000", "-XX:ShenandoahUncommitDelay";
    /// run cycles back to back and evacuate every regular region, to test barriers
    AGGRESSIVE = "aggressive": Flag, "false";
    and Settings::WORKERS, HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
