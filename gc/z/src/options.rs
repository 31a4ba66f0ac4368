//! The options that Z declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_kit::concurrent::Settings;
use molt_gc_kit::{HeapLimits, OverheadLimit};

molt_gc_kit::options! {
    /// collect young objects on their own; if not, every cycle marks the whole heap
    GENERATIONAL = "generational": Flag, "true", "-XX:ZGenerational";
    /// the most young collections that an object survives before it is promoted
    TENURING_THRESHOLD = "tenuring-threshold": Integer(0, 15), "4", "-XX:MaxTenuringThreshold";
    /// a page is relocated if more of it is garbage, in percent
    FRAGMENTATION_LIMIT = "fragmentation-limit": Integer(0, 100), "25", "-XX:ZFragmentationLimit";
    /// a cycle starts early enough for allocation to be this many times faster than of late
    SPIKE_TOLERANCE = "spike-tolerance": Integer(0, 100), "2", "-XX:ZAllocationSpikeTolerance";
    /// seconds for which memory above -Xms must be unused before the system gets it back
    UNCOMMIT_DELAY = "uncommit-delay": Integer(1, 1 << 32), "300", "-XX:ZUncommitDelay";
    /// run cycles back to back and relocate every small and medium page, to test barriers
    AGGRESSIVE = "aggressive": Flag, "false";
    and Settings::WORKERS, HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
