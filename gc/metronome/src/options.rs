//! The options that Metronome declares.

use molt_gc_api::OptionKind::{Duration, Integer, Size};
use molt_gc_api::OptionSpec;

pub const ALL: &[OptionSpec] = &[BEAT, WINDOW, UTILISATION, TRIGGER, HEADROOM, WORKERS];

pub const BEAT: OptionSpec = OptionSpec {
    name: "beat",
    kind: Duration,
    default: "1ms",
    help: "the length of a quantum",
    spellings: &["-Xgc:targetPausetime", "-Xgc:targetPauseTime", "-XX:MaxGCPauseMillis"],
};

pub const WINDOW: OptionSpec = OptionSpec {
    name: "window",
    kind: Integer(2, 10_000),
    default: "20",
    help: "the span over which utilisation is kept, in beats",
    spellings: &[],
};

pub const UTILISATION: OptionSpec = OptionSpec {
    name: "utilisation",
    kind: Integer(1, 99),
    default: "70",
    help: "the program's share of every window, in percent",
    spellings: &["-Xgc:targetUtilization"],
};

pub const TRIGGER: OptionSpec = OptionSpec {
    name: "trigger",
    kind: Size,
    default: "0",
    help: "the use of the heap at which a cycle starts; 0 follows the live data, up to half the heap",
    spellings: &["-XXgc:trigger"],
};

pub const HEADROOM: OptionSpec = OptionSpec {
    name: "headroom",
    kind: Size,
    default: "1m",
    help: "the least that is allocated between one cycle and the next",
    spellings: &["-XXgc:headroom"],
};

pub const WORKERS: OptionSpec = OptionSpec {
    name: "workers",
    kind: Integer(0, 256),
    default: "0",
    help: "threads that share a quantum; 0 is -XX:ParallelGCThreads, or else half the processors and at need all",
    spellings: &["-Xgc:threads", "-Xgc:threadCount"],
};
