//! The options that G1 declares.

use molt_gc_api::OptionKind::{Flag, Integer, Size};
use molt_gc_api::OptionSpec;
use molt_gc_kit::concurrent::Settings;
pub use molt_gc_kit::generational::options::{self, MAX_TENURING, TARGET_SURVIVOR};
use molt_gc_kit::{HeapLimits, OverheadLimit};

pub const SURVIVOR_RATIO: OptionSpec = OptionSpec {
    help: "size of the young regions over the most that may be survivors",
    ..options::SURVIVOR_RATIO
};

pub const MIN_FREE: OptionSpec = OptionSpec {
    default: "40",
    help: "the heap grows if marking or a full collection leaves less of it free, in percent",
    ..options::MIN_FREE
};

pub const MAX_FREE: OptionSpec = OptionSpec {
    default: "70",
    help: "the heap shrinks if marking or a full collection leaves more of it free, in percent",
    ..options::MAX_FREE
};

pub const CONCURRENT_WORKERS: OptionSpec =
    OptionSpec { help: "threads that mark; 0 is a quarter of those in a pause", ..Settings::WORKERS };

molt_gc_kit::options! {
    /// milliseconds that a young or mixed pause should fit in
    PAUSE_GOAL = "pause-goal": Integer(1, 1 << 32), "200", "-XX:MaxGCPauseMillis";
    /// the heap grows if the program runs less than this many times as long as the pauses
    TIME_RATIO = "time-ratio": Integer(0, 1000), "12", "-XX:GCTimeRatio";
    /// a power of two from 32k to 32m; 0 chooses by the maximum heap
    REGION_SIZE = "region-size": Size, "0", "-XX:G1HeapRegionSize";
    /// least percentage of the heap for eden, whatever the pause goal
    MIN_YOUNG = "min-young": Integer(0, 100), "5", "-XX:G1NewSizePercent";
    /// greatest percentage of the heap for the young regions
    MAX_YOUNG = "max-young": Integer(1, 100), "60", "-XX:G1MaxNewSizePercent";
    /// least percentage of the heap that eden leaves free for evacuation
    RESERVE = "reserve": Integer(0, 50), "10", "-XX:G1ReservePercent";
    /// percentage of the heap in old regions at which marking starts
    INITIATING_OCCUPANCY = "initiating-occupancy": Integer(0, 100), "45", "-XX:InitiatingHeapOccupancyPercent";
    /// after the first marking, start the next just in time instead
    ADAPTIVE_OCCUPANCY = "adaptive-occupancy": Flag, "true", "-XX:G1UseAdaptiveIHOP";
    /// System.gc() waits for a concurrent cycle instead of compacting
    EXPLICIT_CONCURRENT = "explicit-concurrent": Flag, "false", "-XX:ExplicitGCInvokesConcurrent";
    /// an old region with a greater percentage of live bytes is not evacuated
    LIVE_THRESHOLD = "live-threshold": Integer(0, 100), "85", "-XX:G1MixedGCLiveThresholdPercent";
    /// percentage of the heap that may stay garbage, to spare the costliest regions
    HEAP_WASTE = "heap-waste": Integer(0, 100), "5", "-XX:G1HeapWastePercent";
    /// most mixed pauses after one marking, whatever the pause goal
    MIXED_COUNT = "mixed-count": Integer(1, 1 << 20), "8", "-XX:G1MixedGCCountTarget";
    /// greatest percentage of the heap that the old regions of one pause may be
    MAX_OLD = "max-old": Integer(0, 100), "50", "-XX:G1OldCSetRegionThresholdPercent";
    /// percentage of a mixed pause's spare time that is left to optional rounds
    OPTIONAL = "optional": Integer(0, 100), "20";
    /// percentage of the pause goal for dirty cards; any more are refined concurrently
    PENDING_CARDS_TIME = "pending-cards-time": Integer(0, 100), "40", "-XX:G1RSetUpdatingPauseTimePercent";
    /// cards that a thread dirties before it hands them over
    CARD_BUFFER = "card-buffer": Integer(1, 65536), "256", "-XX:G1UpdateBufferSize";
    /// refinements after which a card is left dirty in the hot-card cache
    HOT_CARD = "hot-card": Integer(0, 255), "4", "-XX:G1ConcRSHotCardLimit";
    /// percentage of a region's cards above which a remembered set holds them all
    COARSEN = "coarsen": Integer(0, 100), "90", "-XX:G1RemSetCoarsenHowlToFullPercent";
    /// young pauses free the humongous arrays that nothing refers to
    EAGER_RECLAIM = "eager-reclaim": Flag, "true", "-XX:G1EagerReclaimHumongousObjects";
    /// for tests: evacuation fails once a pause has taken this much room; 0 is no limit
    EVACUATION_LIMIT = "evacuation-limit": Size, "0";
    and SURVIVOR_RATIO, MAX_TENURING, TARGET_SURVIVOR, MIN_FREE, MAX_FREE, CONCURRENT_WORKERS,
        HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH, OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
