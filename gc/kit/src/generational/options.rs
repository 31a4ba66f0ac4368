//! The options of collectors that have generations.

use molt_gc_api::OptionKind::Integer;

use crate::{HeapLimits, MAX_AGE, OverheadLimit};

crate::options! {
    /// size of the old generation over that of the young, unless -Xmn is given
    NEW_RATIO = "new-ratio": Integer(1, 1000), "2", "-XX:NewRatio";
    /// size of eden over that of one survivor space
    SURVIVOR_RATIO = "survivor-ratio": Integer(1, 65536), "8", "-XX:SurvivorRatio";
    /// most young collections that an object survives without being promoted
    MAX_TENURING = "max-tenuring": Integer(0, MAX_AGE as u64), "15", "-XX:MaxTenuringThreshold";
    /// percentage of a survivor space above which objects are promoted sooner
    TARGET_SURVIVOR = "target-survivor": Integer(0, 100), "50", "-XX:TargetSurvivorRatio";
    /// the heap grows if a full collection leaves less of the old generation free, in percent
    MIN_FREE = "min-free": Integer(0, 99), "50", "-XX:MinHeapFreeRatio";
    /// the heap shrinks if a full collection leaves more of the old generation free, in percent
    MAX_FREE = "max-free": Integer(0, 100), "75", "-XX:MaxHeapFreeRatio";
    /// dead bytes that compaction may leave to avoid moving objects, in percent of live bytes
    DEAD_RATIO = "dead-ratio": Integer(0, 100), "5", "-XX:MarkSweepDeadRatio";
    and HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
