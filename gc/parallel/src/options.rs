//! The options that Parallel declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_api::OptionSpec;
use molt_gc_kit::generational::options::{DEAD_RATIO, MAX_TENURING, NEW_RATIO, SURVIVOR_RATIO};

pub const ALL: &[OptionSpec] = &[
    MAX_PAUSE,
    TIME_RATIO,
    ADAPTIVE,
    OVERHEAD_LIMIT,
    TIME_LIMIT,
    FREE_LIMIT,
    NEW_RATIO,
    SURVIVOR_RATIO,
    MAX_TENURING,
    DEAD_RATIO,
];

pub const MAX_PAUSE: OptionSpec = OptionSpec {
    name: "max-pause",
    kind: Integer(0, u32::MAX as u64),
    default: "0",
    help: "the pause goal in milliseconds; 0 for none",
    spellings: &["-XX:MaxGCPauseMillis"],
};

pub const TIME_RATIO: OptionSpec = OptionSpec {
    name: "time-ratio",
    kind: Integer(0, u32::MAX as u64),
    default: "99",
    help: "the throughput goal: the program's time over the collector's",
    spellings: &["-XX:GCTimeRatio"],
};

pub const ADAPTIVE: OptionSpec = OptionSpec {
    name: "adaptive",
    kind: Flag,
    default: "true",
    help: "size the spaces and choose the age of promotion by the goals, not by the ratios",
    spellings: &["-XX:UseAdaptiveSizePolicy"],
};

pub const OVERHEAD_LIMIT: OptionSpec = OptionSpec {
    name: "overhead-limit",
    kind: Flag,
    default: "true",
    help: "throw OutOfMemoryError when five full collections in a row pass both limits below",
    spellings: &["-XX:UseGCOverheadLimit"],
};

pub const TIME_LIMIT: OptionSpec = OptionSpec {
    name: "time-limit",
    kind: Integer(0, 100),
    default: "98",
    help: "the most time that collections may take, in percent",
    spellings: &["-XX:GCTimeLimit"],
};

pub const FREE_LIMIT: OptionSpec = OptionSpec {
    name: "free-limit",
    kind: Integer(0, 100),
    default: "2",
    help: "the least that a full collection must leave free, in percent of the maximum heap",
    spellings: &["-XX:GCHeapFreeLimit"],
};
