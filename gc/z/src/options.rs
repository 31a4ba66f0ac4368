//! The options that Z declares.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_api::OptionSpec;
use molt_gc_kit::concurrent::Settings;

pub const ALL: &[OptionSpec] =
    &[Settings::WORKERS, FRAGMENTATION_LIMIT, SPIKE_TOLERANCE, UNCOMMIT_DELAY, AGGRESSIVE];

pub const FRAGMENTATION_LIMIT: OptionSpec = OptionSpec {
    name: "fragmentation-limit",
    kind: Integer(0, 100),
    default: "25",
    help: "a page is relocated if more of it is garbage, in percent",
    spellings: &["-XX:ZFragmentationLimit"],
};

pub const SPIKE_TOLERANCE: OptionSpec = OptionSpec {
    name: "spike-tolerance",
    kind: Integer(0, 100),
    default: "2",
    help: "a cycle starts early enough for allocation to be this many times faster than of late",
    spellings: &["-XX:ZAllocationSpikeTolerance"],
};

pub const UNCOMMIT_DELAY: OptionSpec = OptionSpec {
    name: "uncommit-delay",
    kind: Integer(1, 1 << 32),
    default: "300",
    help: "seconds for which memory above -Xms must be unused before the system gets it back",
    spellings: &["-XX:ZUncommitDelay"],
};

pub const AGGRESSIVE: OptionSpec = OptionSpec {
    name: "aggressive",
    kind: Flag,
    default: "false",
    help: "run cycles back to back and relocate every small and medium page, to test barriers",
    spellings: &[],
};
