//! The options that Shenandoah declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_api::OptionSpec;
use molt_gc_kit::concurrent::Settings;

pub const ALL: &[OptionSpec] = &[
    Settings::WORKERS,
    GARBAGE_THRESHOLD,
    IMMEDIATE_THRESHOLD,
    EVACUATION_RESERVE,
    SPIKE_TOLERANCE,
    PACING_DELAY,
    UNCOMMIT_DELAY,
    AGGRESSIVE,
];

pub const GARBAGE_THRESHOLD: OptionSpec = OptionSpec {
    name: "garbage-threshold",
    kind: Integer(0, 100),
    default: "25",
    help: "a region may be evacuated if more of it is garbage, in percent",
    spellings: &["-XX:ShenandoahGarbageThreshold"],
};

pub const IMMEDIATE_THRESHOLD: OptionSpec = OptionSpec {
    name: "immediate-threshold",
    kind: Integer(0, 100),
    default: "70",
    help: "nothing is evacuated if wholly dead regions hold more of the garbage, in percent",
    spellings: &["-XX:ShenandoahImmediateThreshold"],
};

pub const EVACUATION_RESERVE: OptionSpec = OptionSpec {
    name: "evacuation-reserve",
    kind: Integer(0, 50),
    default: "5",
    help: "percentage of the heap that only copies may use",
    spellings: &["-XX:ShenandoahEvacReserve"],
};

pub const SPIKE_TOLERANCE: OptionSpec = OptionSpec {
    name: "spike-tolerance",
    kind: Integer(0, 100),
    default: "2",
    help: "a cycle starts early enough for allocation to be this many times faster than of late",
    spellings: &[],
};

pub const PACING_DELAY: OptionSpec = OptionSpec {
    name: "pacing-delay",
    kind: Integer(0, 10_000),
    default: "10",
    help: "most milliseconds by which an allocation is held back while a cycle lags; 0 turns pacing off",
    spellings: &["-XX:ShenandoahPacingMaxDelay"],
};

pub const UNCOMMIT_DELAY: OptionSpec = OptionSpec {
    name: "uncommit-delay",
    kind: Integer(1, 1 << 40),
    default: "300000",
    help: "milliseconds for which memory above -Xms must be unused before the system gets it back",
    spellings: &["-XX:ShenandoahUncommitDelay"],
};

pub const AGGRESSIVE: OptionSpec = OptionSpec {
    name: "aggressive",
    kind: Flag,
    default: "false",
    help: "run cycles back to back and evacuate every regular region, to test barriers",
    spellings: &[],
};
