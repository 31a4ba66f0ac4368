//! What the command line decides about the VM itself.

mod log;

use std::path::PathBuf;

use log::LogConfig;

pub(crate) use log::{Decorator, Level, OutputConfig, Target, Topic};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Execution {
    #[default]
    Mixed,
    /// `-Xint`
    Interpreted,
    /// `-Xcomp`: compile each method at its first call, and wait for it.
    Compiled,
}

/// When a collection that is able to unload classes does so. `System.gc()` and the last collection
/// before an `OutOfMemoryError` ignore the threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnloadPolicy {
    Never,
    Always,
    /// Once this many loaders or weak hidden classes were created since the last time.
    OnChange {
        threshold: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Options {
    pub execution: Execution,
    /// `-Xss`
    pub stack_size: usize,
    pub max_metaspace: Option<usize>,
    pub unload_policy: UnloadPolicy,
    /// Finish every dead loader off the collector's path, not only those with a JNI library.
    pub defer_all_unloading: bool,
    /// How many bytes of dead metadata may wait until the heap is walkable without it.
    pub dead_metadata_limit: usize,
    pub ignore_explicit_gc: bool,
    /// How long a soft reference may go unused for each free megabyte.
    pub soft_millis_per_free_mib: u64,
    /// Whether `finalize` methods run.
    pub finalizes: bool,
    /// How many processors to plan for, if not as many as there are.
    pub processors: Option<usize>,
    pub enable_preview: bool,
    /// `-Xlog`
    pub log: LogConfig,
    pub gc_log: Option<PathBuf>,
    /// Collect every so many allocations.
    pub gc_stress: Option<u64>,
    pub gc_verify: bool,
    /// Call the collector for every barrier and allocation, to check its fast paths.
    pub ignore_fast_paths: bool,
    /// `Class.method` or `method`: print it when it first runs.
    pub print_bytecode: Option<String>,
    pub print_compilation: bool,
    /// `-XX:ReservedCodeCacheSize`
    pub code_cache_size: usize,
    /// Name compiled code for `perf`, in `/tmp/perf-PID.map`.
    pub perf_map: bool,
    /// `Class.method` or `method`: print its MIR, Cranelift IR and machine code when it is compiled.
    pub print_code: Option<String>,
    /// `-Xbatch`: a thread that finds a method hot waits until it is compiled.
    pub foreground_compilation: bool,
    /// How many calls make a method hot, if not the compiler's own choice.
    pub compile_threshold: Option<u32>,
    /// Compiled code deoptimises at one in so many of its chances.
    pub deopt_stress: Option<u32>,
    /// `Class.method` or `method`: the compiler panics on it.
    pub fail_compilation: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            execution: Execution::Mixed,
            stack_size: 1 << 20,
            max_metaspace: None,
            unload_policy: UnloadPolicy::OnChange { threshold: 1 },
            defer_all_unloading: false,
            dead_metadata_limit: 64 << 20,
            ignore_explicit_gc: false,
            soft_millis_per_free_mib: 1000,
            finalizes: true,
            processors: None,
            enable_preview: false,
            log: LogConfig::default(),
            gc_log: None,
            gc_stress: None,
            gc_verify: false,
            ignore_fast_paths: false,
            print_bytecode: None,
            print_compilation: false,
            code_cache_size: 240 << 20,
            perf_map: false,
            print_code: None,
            foreground_compilation: false,
            compile_threshold: None,
            deopt_stress: None,
            fail_compilation: None,
        }
    }
}
