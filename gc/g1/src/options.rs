//! The options that G1 declares.

use molt_gc_api::OptionKind::{Flag, Integer, Size};
use molt_gc_api::OptionSpec;
use molt_gc_kit::concurrent::Settings;
pub use molt_gc_kit::generational::options::{self, MAX_TENURING, TARGET_SURVIVOR};

pub const ALL: &[OptionSpec] = &[
    PAUSE_GOAL,
    TIME_RATIO,
    REGION_SIZE,
    MIN_YOUNG,
    MAX_YOUNG,
    RESERVE,
    SURVIVOR_RATIO,
    MAX_TENURING,
    TARGET_SURVIVOR,
    MIN_FREE,
    MAX_FREE,
    INITIATING_OCCUPANCY,
    ADAPTIVE_OCCUPANCY,
    CONCURRENT_WORKERS,
    EXPLICIT_CONCURRENT,
    LIVE_THRESHOLD,
    HEAP_WASTE,
    MIXED_COUNT,
    MAX_OLD,
    OPTIONAL,
    PENDING_CARDS_TIME,
    CARD_BUFFER,
    HOT_CARD,
    COARSEN,
    EAGER_RECLAIM,
    EVACUATION_LIMIT,
];

pub const PAUSE_GOAL: OptionSpec = OptionSpec {
    name: "pause-goal",
    kind: Integer(1, 1 << 32),
    default: "200",
    help: "milliseconds that a young or mixed pause should fit in",
    spellings: &["-XX:MaxGCPauseMillis"],
};

pub const TIME_RATIO: OptionSpec = OptionSpec {
    name: "time-ratio",
    kind: Integer(0, 1000),
    default: "12",
    help: "the heap grows if the program runs less than this many times as long as the pauses",
    spellings: &["-XX:GCTimeRatio"],
};

pub const REGION_SIZE: OptionSpec = OptionSpec {
    name: "region-size",
    kind: Size,
    default: "0",
    help: "a power of two from 32k to 32m; 0 chooses by the maximum heap",
    spellings: &["-XX:G1HeapRegionSize"],
};

pub const MIN_YOUNG: OptionSpec = OptionSpec {
    name: "min-young",
    kind: Integer(0, 100),
    default: "5",
    help: "least percentage of the heap for eden, whatever the pause goal",
    spellings: &["-XX:G1NewSizePercent"],
};

pub const MAX_YOUNG: OptionSpec = OptionSpec {
    name: "max-young",
    kind: Integer(1, 100),
    default: "60",
    help: "greatest percentage of the heap for the young regions",
    spellings: &["-XX:G1MaxNewSizePercent"],
};

pub const RESERVE: OptionSpec = OptionSpec {
    name: "reserve",
    kind: Integer(0, 50),
    default: "10",
    help: "least percentage of the heap that eden leaves free for evacuation",
    spellings: &["-XX:G1ReservePercent"],
};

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
    help: "the heap shrinks if a full collection leaves more of it free, in percent",
    ..options::MAX_FREE
};

pub const INITIATING_OCCUPANCY: OptionSpec = OptionSpec {
    name: "initiating-occupancy",
    kind: Integer(0, 100),
    default: "45",
    help: "percentage of the heap in old regions at which marking starts",
    spellings: &["-XX:InitiatingHeapOccupancyPercent"],
};

pub const ADAPTIVE_OCCUPANCY: OptionSpec = OptionSpec {
    name: "adaptive-occupancy",
    kind: Flag,
    default: "true",
    help: "after the first marking, start the next just in time instead",
    spellings: &["-XX:G1UseAdaptiveIHOP"],
};

pub const CONCURRENT_WORKERS: OptionSpec =
    OptionSpec { help: "threads that mark; 0 is a quarter of those in a pause", ..Settings::WORKERS };

pub const EXPLICIT_CONCURRENT: OptionSpec = OptionSpec {
    name: "explicit-concurrent",
    kind: Flag,
    default: "false",
    help: "System.gc() waits for a concurrent cycle instead of compacting",
    spellings: &["-XX:ExplicitGCInvokesConcurrent"],
};

pub const LIVE_THRESHOLD: OptionSpec = OptionSpec {
    name: "live-threshold",
    kind: Integer(0, 100),
    default: "85",
    help: "an old region with a greater percentage of live bytes is not evacuated",
    spellings: &["-XX:G1MixedGCLiveThresholdPercent"],
};

pub const HEAP_WASTE: OptionSpec = OptionSpec {
    name: "heap-waste",
    kind: Integer(0, 100),
    default: "5",
    help: "percentage of the heap that may stay garbage, to spare the costliest regions",
    spellings: &["-XX:G1HeapWastePercent"],
};

pub const MIXED_COUNT: OptionSpec = OptionSpec {
    name: "mixed-count",
    kind: Integer(1, 1 << 20),
    default: "8",
    help: "most mixed pauses after one marking, whatever the pause goal",
    spellings: &["-XX:G1MixedGCCountTarget"],
};

pub const MAX_OLD: OptionSpec = OptionSpec {
    name: "max-old",
    kind: Integer(0, 100),
    default: "50",
    help: "greatest percentage of the heap that the old regions of one pause may be",
    spellings: &["-XX:G1OldCSetRegionThresholdPercent"],
};

pub const OPTIONAL: OptionSpec = OptionSpec {
    name: "optional",
    kind: Integer(0, 100),
    default: "20",
    help: "percentage of a mixed pause's spare time that is left to optional rounds",
    spellings: &[],
};

pub const PENDING_CARDS_TIME: OptionSpec = OptionSpec {
    name: "pending-cards-time",
    kind: Integer(0, 100),
    default: "40",
    help: "percentage of the pause goal for dirty cards; any more are refined concurrently",
    spellings: &["-XX:G1RSetUpdatingPauseTimePercent"],
};

pub const CARD_BUFFER: OptionSpec = OptionSpec {
    name: "card-buffer",
    kind: Integer(1, 65536),
    default: "256",
    help: "cards that a thread dirties before it hands them over",
    spellings: &["-XX:G1UpdateBufferSize"],
};

pub const HOT_CARD: OptionSpec = OptionSpec {
    name: "hot-card",
    kind: Integer(0, 255),
    default: "4",
    help: "refinements after which a card is left dirty in the hot-card cache",
    spellings: &["-XX:G1ConcRSHotCardLimit"],
};

pub const COARSEN: OptionSpec = OptionSpec {
    name: "coarsen",
    kind: Integer(0, 100),
    default: "90",
    help: "percentage of a region's cards above which a remembered set holds them all",
    spellings: &["-XX:G1RemSetCoarsenHowlToFullPercent"],
};

pub const EAGER_RECLAIM: OptionSpec = OptionSpec {
    name: "eager-reclaim",
    kind: Flag,
    default: "true",
    help: "young pauses free the humongous arrays that nothing refers to",
    spellings: &["-XX:G1EagerReclaimHumongousObjects"],
};

pub const EVACUATION_LIMIT: OptionSpec = OptionSpec {
    name: "evacuation-limit",
    kind: Size,
    default: "0",
    help: "for tests: evacuation fails once a pause has taken this much room; 0 is no limit",
    spellings: &[],
};
