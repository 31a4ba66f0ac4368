//! The `-X` and `-XX` options of HotSpot and OpenJ9.

use molt_vm::{Execution, Options, UnloadPolicy};

use super::machine::SMALLEST_HEAP;
use super::values::Value;
use super::{CollectorSetting, CommandLine, UsageError, ignored};

/// Switches that Molt has in one position only. Asking for that needs no warning.
pub const FIXED_SWITCHES: [(&str, bool); 6] = [
    ("OmitStackTraceInFastThrow", false),
    ("ShowCodeDetailsInExceptionMessages", true),
    ("UnlockDiagnosticVMOptions", true),
    ("UnlockExperimentalVMOptions", true),
    ("UseCompactObjectHeaders", true),
    ("UseContainerSupport", true),
];
/// Calls within the cache have 32-bit displacements.
const CODE_CACHE_SIZES: std::ops::RangeInclusive<usize> = 64 << 10..=2 << 30;
const MOST_WORKERS: u32 = 1024;
const STACK_SIZES: std::ops::RangeInclusive<usize> = 128 << 10..=1 << 30;

impl CommandLine {
    pub(super) fn read_extended(&mut self, flag: &str) -> Result<(), UsageError> {
        if let Some((name, text)) = flag.split_at_checked("-Xmx".len()) {
            let value = Value { flag, text };
            match name {
                "-Xmx" => return self.read_setting("MaxHeapSize", value),
                "-Xms" => return self.read_setting("InitialHeapSize", value),
                "-Xmn" => return self.read_setting("NewSize", value),
                "-Xss" => return self.set_stack_size(value.size()?, value),
                _ => {}
            }
        }
        if let Some(text) = flag.strip_prefix("-Xgcthreads") {
            return self.read_setting("ParallelGCThreads", Value { flag, text });
        }
        match flag.split_once(':').unwrap_or((flag, "")) {
            ("-Xint", "") => self.vm.execution = Execution::Interpreted,
            ("-Xcomp", "") => self.vm.execution = Execution::Compiled,
            ("-Xmixed", "") => self.vm.execution = Execution::Mixed,
            ("-Xbatch", "") => self.vm.foreground_compilation = true,
            ("-Xnoclassgc", "") => self.vm.unload_policy = UnloadPolicy::Never,
            ("-Xdiag", "") => self.set_property("sun.java.launcher.diag", "true"),
            ("-Xlog", configuration) => self.read_log(flag, configuration)?,
            ("-Xloggc", file) => self.read_log(flag, &format!("gc:file=\"{file}\"::filecount=0"))?,
            ("-Xgcpolicy", _) => self.collector.push(CollectorSetting::Foreign(flag.to_owned())),
            (prefix @ ("-Xgc" | "-XXgc"), settings) => {
                let flags = settings.split(',').map(|setting| format!("{prefix}:{setting}"));
                self.collector.extend(flags.map(CollectorSetting::Foreign));
            }
            ("-XX", setting) => self.read_xx(flag, setting)?,
            // These ask for what Molt does anyway.
            ("-Xshare", "off" | "auto") | ("-Xverify", "remote") => {}
            ("-Xshare" | "-Xverify" | "-Xcheck" | "-Xrs", _) => {
                self.notes.push(ignored(flag));
            }
            _ => self.unknown.push(flag.to_owned()),
        }
        Ok(())
    }

    /// Reads `+Name`, `-Name` or `Name=value`.
    fn read_xx(&mut self, flag: &str, setting: &str) -> Result<(), UsageError> {
        let (name, text) = match setting.split_at_checked(1) {
            Some(("+", name)) => (name, "true"),
            Some(("-", name)) => (name, "false"),
            _ => setting.split_once('=').unwrap_or((setting, "true")),
        };
        self.read_setting(name, Value { flag, text })
    }

    fn read_setting(&mut self, name: &str, value: Value) -> Result<(), UsageError> {
        let on = value.text == "true";
        self.note_origin(name);
        match name {
            "MaxHeapSize" if value.size()? < SMALLEST_HEAP => return Err(value.invalid("at least 2m")),
            "MaxHeapSize" => self.heap.max_bytes = Some(value.size()?),
            "InitialHeapSize" => self.heap.initial_bytes = Some(value.size()?),
            "NewSize" | "MaxNewSize" => self.heap.young_bytes = Some(value.size()?),
            "MaxRAM" => self.memory_shares.memory = Some(value.size()?),
            "MaxRAMPercentage" => self.memory_shares.max = Some(value.percent()?),
            "MinRAMPercentage" => self.memory_shares.min = Some(value.percent()?),
            "InitialRAMPercentage" => self.memory_shares.initial = Some(value.percent()?),
            "ActiveProcessorCount" if ["-1", "0"].contains(&value.text) => self.vm.processors = None,
            "ActiveProcessorCount" if value.count()? > MOST_WORKERS => {
                return Err(value.invalid("at most 1024"));
            }
            "ActiveProcessorCount" => self.vm.processors = Some(value.count()? as usize),
            "SoftRefLRUPolicyMSPerMB" => self.vm.soft_millis_per_free_mib = value.number()?.into(),
            "ParallelGCThreads" if value.count()? > MOST_WORKERS => return Err(value.invalid("at most 1024")),
            "ParallelGCThreads" => self.heap.workers = Some(value.count()?),
            "UseCompressedOops" => self.heap.wide_slots = !on,
            "ThreadStackSize" => self.set_stack_size(value.size()?.saturating_mul(1024), value)?,
            "MaxMetaspaceSize" => self.vm.max_metaspace = Some(value.size()?),
            "MaxDirectMemorySize" => {
                self.set_property("sun.nio.MaxDirectMemorySize", value.size()?.to_string())
            }
            "ClassUnloading" if on => self.vm.unload_policy = Options::default().unload_policy,
            "ClassUnloading" => self.vm.unload_policy = UnloadPolicy::Never,
            "PrintGC" if on => self.read_log(value.flag, "gc")?,
            "PrintGCDetails" if on => self.read_log(value.flag, "gc*")?,
            "PrintGC" | "PrintGCDetails" => {}
            "EnableDynamicAgentLoading" => self.agents.dynamic_loading = Some(on),
            "DisableExplicitGC" => self.vm.ignore_explicit_gc = on,
            "ExitOnOutOfMemoryError" => self.out_of_memory.exits = on,
            "CrashOnOutOfMemoryError" => self.out_of_memory.crashes = on,
            "OnOutOfMemoryError" => {
                // As in HotSpot, each adds a line, and an empty one takes back the rest.
                let earlier = self.out_of_memory.commands.take().map(|earlier| earlier + "\n");
                self.out_of_memory.commands =
                    (!value.text.is_empty()).then(|| earlier.unwrap_or_default() + value.text);
            }
            "PrintFlagsFinal" => self.prints_flags = on,
            "IgnoreUnrecognizedVMOptions" => self.ignores_unknown = on,
            "HeapDumpOnOutOfMemoryError" => self.dumps.hprof_on_out_of_memory = on,
            "HeapDumpPath" => self.dumps.hprof_path = Some(value.text.into()),
            "UsePerfData" => self.watching.keeps_counters = on,
            "PerfDisableSharedMem" => self.watching.hides_counters = on,
            "DisableAttachMechanism" => self.watching.refuses_attach = on,
            "PrintCompilation" => self.vm.print_compilation = on,
            "BackgroundCompilation" => self.vm.foreground_compilation = !on,
            "CompileThreshold" => self.vm.compile_threshold = Some(value.count()?),
            "DumpPerfMapAtExit" => self.vm.perf_map = on,
            "ReservedCodeCacheSize" if !CODE_CACHE_SIZES.contains(&value.size()?) => {
                return Err(value.invalid("a size from 64k to 2g"));
            }
            "ReservedCodeCacheSize" => self.vm.code_cache_size = value.size()?,
            _ if FIXED_SWITCHES.contains(&(name, on)) => {}
            _ => self.collector.push(CollectorSetting::Foreign(value.flag.to_owned())),
        }
        Ok(())
    }

    fn set_stack_size(&mut self, bytes: usize, value: Value) -> Result<(), UsageError> {
        self.note_origin("ThreadStackSize");
        self.vm.stack_size = match bytes {
            0 => Options::default().stack_size,
            _ if STACK_SIZES.contains(&bytes) => bytes,
            _ => return Err(value.invalid("a size from 128k to 1g")),
        };
        Ok(())
    }

    /// Reads what follows `-Xlog:`, or what another `flag` stands for.
    pub(super) fn read_log(&mut self, flag: &str, text: &str) -> Result<(), UsageError> {
        let absent = self.vm.log.apply(text).map_err(|expected| Value { flag, text }.invalid(expected))?;
        self.notes.extend(absent.iter().map(|selection| ignored(&format!("{selection} in {flag}"))));
        Ok(())
    }
}
