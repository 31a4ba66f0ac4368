//! The options that Metronome declares.

use molt_gc_api::OptionKind::{Duration, Integer, Size};
use molt_gc_api::choice;
use molt_gc_kit::{HeapLimits, OverheadLimit};

molt_gc_kit::options! {
    /// the length of a quantum
    BEAT = "beat": Duration, "1ms", "-Xgc:targetPausetime", "-Xgc:targetPauseTime", "-XX:MaxGCPauseMillis";
    /// the span over which utilisation is kept, in beats; 0 is ten, or the fewest that leave room for a quantum
    WINDOW = "window": Integer(0, 10_000), "0";
    /// the program's share of every window, in percent
    UTILISATION = "utilisation": Integer(1, 99), "70", "-Xgc:targetUtilization";
    /// the use of the heap at which a cycle starts; 0 follows the live data and the rate of allocation
    TRIGGER = "trigger": Size, "0", "-XXgc:trigger";
    /// the least that is allocated between one cycle and the next
    HEADROOM = "headroom": Size, "1m", "-XXgc:headroom";
    /// which regions are emptied after a sweep: auto (sparse ones, when much room is unused), all or none
    DEFRAG = "defrag": choice!("auto", "all", "none"), "auto";
    /// threads that share a quantum; 0 is -XX:ParallelGCThreads, or else half the processors and at need all
    WORKERS = "workers": Integer(0, 256), "0", "-Xgc:threads", "-Xgc:threadCount";
    and HeapLimits::SOFT_MAX, HeapLimits::PRE_TOUCH,
        OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE
}
