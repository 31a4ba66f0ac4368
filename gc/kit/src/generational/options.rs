//! The options of collectors that have generations.

#![expect(missing_docs, reason = "each option carries its help")]

use molt_gc_api::OptionKind::Integer;
use molt_gc_api::OptionSpec;

use crate::MAX_AGE;

pub const NEW_RATIO: OptionSpec = OptionSpec {
    name: "new-ratio",
    kind: Integer(1, 1000),
    default: "2",
    help: "size of the old generation over that of the young, unless -Xmn is given",
    spellings: &["-XX:NewRatio"],
};

pub const SURVIVOR_RATIO: OptionSpec = OptionSpec {
    name: "survivor-ratio",
    kind: Integer(1, 65536),
    default: "8",
    help: "size of eden over that of one survivor space",
    spellings: &["-XX:SurvivorRatio"],
};

pub const MAX_TENURING: OptionSpec = OptionSpec {
    name: "max-tenuring",
    kind: Integer(0, MAX_AGE as u64),
    default: "15",
    help: "most young collections that an object survives without being promoted",
    spellings: &["-XX:MaxTenuringThreshold"],
};

pub const TARGET_SURVIVOR: OptionSpec = OptionSpec {
    name: "target-survivor",
    kind: Integer(0, 100),
    default: "50",
    help: "percentage of a survivor space above which objects are promoted sooner",
    spellings: &["-XX:TargetSurvivorRatio"],
};

pub const MIN_FREE: OptionSpec = OptionSpec {
    name: "min-free",
    kind: Integer(0, 99),
    default: "50",
    help: "the heap grows if a full collection leaves less of the old generation free, in percent",
    spellings: &["-XX:MinHeapFreeRatio"],
};

pub const MAX_FREE: OptionSpec = OptionSpec {
    name: "max-free",
    kind: Integer(0, 100),
    default: "75",
    help: "the heap shrinks if a full collection leaves more of the old generation free, in percent",
    spellings: &["-XX:MaxHeapFreeRatio"],
};

pub const DEAD_RATIO: OptionSpec = OptionSpec {
    name: "dead-ratio",
    kind: Integer(0, 100),
    default: "5",
    help: "dead bytes that compaction may leave to avoid moving objects, in percent of live bytes",
    spellings: &["-XX:MarkSweepDeadRatio"],
};
