//! The figures' names, which CSV, JSON and saved runs all use.

pub const TIME: &str = "time (ms)";
pub const SCORE: &str = "score (ms)";
pub const TOTAL_CPU: &str = "total CPU (ms)";
pub const SCORE_CPU: &str = "score CPU (ms)";
pub const GC_CPU: &str = "GC CPU (ms)";
pub const TIME_LBO: &str = "time LBO";
pub const CPU_LBO: &str = "CPU LBO";
pub const RSS: &str = "peak RSS (MB)";
pub const UNLOADED: &str = "classes unloaded";
pub const PAUSES: &str = "pauses";
pub const PAUSE_SUM: &str = "pause sum (ms)";
pub const PAUSE_P50: &str = "pause p50 (ms)";
pub const PAUSE_P99: &str = "p99 (ms)";
pub const PAUSE_MAX: &str = "max (ms)";
pub const MMU_10: &str = "MMU 10 ms (%)";
pub const MMU_100: &str = "MMU 100 ms (%)";
pub const STALLS: &str = "stalls";
pub const STALL_SUM: &str = "stall sum (ms)";
pub const STALL_MAX: &str = "stall max (ms)";
pub const LATENCY_P50: &str = "latency p50 (ms)";
pub const LATENCY_P99: &str = "latency p99 (ms)";
pub const LATENCY_P999: &str = "latency p99.9 (ms)";
pub const LATENCY_P9999: &str = "latency p99.99 (ms)";

/// Those that a harness gives, by its name for each.
pub const SCORED: [(&str, &str); 6] = [
    ("time_ms", SCORE),
    ("cpu_ms", SCORE_CPU),
    ("p50_ms", LATENCY_P50),
    ("p99_ms", LATENCY_P99),
    ("p99.9_ms", LATENCY_P999),
    ("p99.99_ms", LATENCY_P9999),
];

/// A table for each.
pub const GROUPS: [(&str, &[&str]); 3] = [
    ("costs", &[TIME, SCORE, TOTAL_CPU, SCORE_CPU, GC_CPU, TIME_LBO, CPU_LBO, RSS, UNLOADED]),
    (
        "pauses",
        &[PAUSES, PAUSE_SUM, PAUSE_P50, PAUSE_P99, PAUSE_MAX, MMU_10, MMU_100, STALLS, STALL_SUM, STALL_MAX],
    ),
    ("requests", &[LATENCY_P50, LATENCY_P99, LATENCY_P999, LATENCY_P9999]),
];
