//! The table of flags: what each `-XX` flag that Molt knows came to, and who decided it.

use molt_classlib::flags::FlagValue::{Bytes, Number, Percent, Switch, Text};
use molt_classlib::flags::{Flag, FlagValue, Origin};
use molt_gc_api::{OptionKind, OptionSpec};
use molt_gc_kit::{Gang, HeapLimits};
use molt_vm::heap::heap;
use molt_vm::{CollectorChoice, Execution, UnloadPolicy, vm};

use crate::cli::{CommandLine, FIXED_SWITCHES, MemoryShares};
use crate::collectors::BUILT_IN;

/// The flags of the VM that was created from `line` and `collector`, by name.
pub fn all(line: &CommandLine, collector: &CollectorChoice) -> Vec<Flag> {
    let origin_of = |name: &str| line.origins.get(name).copied();
    let given_or =
        |otherwise| move |(name, value)| Flag { name, value, origin: origin_of(name).unwrap_or(otherwise) };
    let mut flags: Vec<_> = worked_out(collector).into_iter().map(given_or(Origin::Ergonomic)).collect();
    let fixed = FIXED_SWITCHES.map(|(name, on)| (name, Switch(on)));
    flags.extend(settings(line).into_iter().chain(fixed).map(given_or(Origin::Default)));

    for factory in BUILT_IN {
        let is_chosen = factory.name == collector.factory.name;
        for name in xx_names(factory.spellings) {
            let chosen_by = || origin_of(name).or(origin_of("--gc")).unwrap_or(Origin::Ergonomic);
            let origin = if is_chosen { chosen_by() } else { Origin::Default };
            flags.push(Flag { name, value: Switch(is_chosen), origin });
        }
    }
    for option in collector.factory.options {
        for name in xx_names(option.spellings) {
            let origin = origin_of(name).or(origin_of(option.name)).unwrap_or_default();
            flags.push(Flag { name, value: value_of(option, collector.options.get(option)), origin });
        }
    }
    flags.sort_by_key(|flag| flag.name);
    flags.dedup_by_key(|flag| flag.name);
    flags
}

fn xx_names(spellings: &[&'static str]) -> impl Iterator<Item = &'static str> {
    spellings.iter().filter_map(|spelling| Some(spelling.strip_prefix("-XX:")?.trim_start_matches('+')))
}

fn value_of(option: &OptionSpec, value: u64) -> FlagValue {
    match option.kind {
        OptionKind::Flag => Switch(value != 0),
        OptionKind::Integer(..) => Number(value as i64),
        OptionKind::Choice(names) => Text(names[value as usize].to_string()),
        OptionKind::Size => Bytes(value as usize),
        OptionKind::Duration => Number(value.div_ceil(1_000_000) as i64),
    }
}

/// The flags that depend on the machine, unless they are given.
fn worked_out(collector: &CollectorChoice) -> Vec<(&'static str, FlagValue)> {
    let config = &collector.heap;
    let mut flags = vec![
        ("ParallelGCThreads", Number(Gang::for_pauses(config).size() as i64)),
        ("UseCompressedOops", Switch(heap().encoding.slot_shift == 2)),
    ];
    // A plugin may take sizes that the kit would refuse.
    if let Ok(limits) = HeapLimits::new(config) {
        flags.extend([
            ("InitialHeapSize", Bytes(limits.initial)),
            ("MaxHeapSize", Bytes(limits.max)),
            ("SoftMaxHeapSize", Bytes(limits.soft_max(&collector.options))),
        ]);
    }
    flags
}

fn settings(line: &CommandLine) -> Vec<(&'static str, FlagValue)> {
    let (options, shares) = (&vm().options, &line.memory_shares);
    let text = |text: &Option<String>| Text(text.clone().unwrap_or_default());
    let young = line.heap.young_bytes.unwrap_or(0);
    let direct = line.property("sun.nio.MaxDirectMemorySize").and_then(|bytes| bytes.parse().ok());
    vec![
        ("ActiveProcessorCount", Number(options.processors.map_or(-1, |count| count as i64))),
        ("BackgroundCompilation", Switch(!options.foreground_compilation)),
        ("ClassUnloading", Switch(options.unload_policy != UnloadPolicy::Never)),
        ("CompileThreshold", Number(options.compile_threshold.unwrap_or(0).into())),
        ("CrashOnOutOfMemoryError", Switch(line.out_of_memory.crashes)),
        ("DisableAttachMechanism", Switch(line.watching.refuses_attach)),
        ("DisableExplicitGC", Switch(options.ignore_explicit_gc)),
        ("DumpPerfMapAtExit", Switch(options.perf_map)),
        ("EnableDynamicAgentLoading", Switch(line.agents.dynamic_loading != Some(false))),
        ("ExitOnOutOfMemoryError", Switch(line.out_of_memory.exits)),
        ("HeapDumpOnOutOfMemoryError", Switch(line.dumps.hprof_on_out_of_memory)),
        ("HeapDumpPath", text(&line.dumps.hprof_path)),
        ("IgnoreUnrecognizedVMOptions", Switch(line.ignores_unknown)),
        ("InitialRAMPercentage", Percent(shares.initial.unwrap_or(MemoryShares::DEFAULT_INITIAL))),
        ("MaxDirectMemorySize", Bytes(direct.unwrap_or(0))),
        ("MaxMetaspaceSize", Bytes(options.max_metaspace.unwrap_or(usize::MAX))),
        ("MaxNewSize", Bytes(young)),
        ("MaxRAM", Bytes(shares.memory())),
        ("MaxRAMPercentage", Percent(shares.max.unwrap_or(MemoryShares::DEFAULT_MAX))),
        ("MinRAMPercentage", Percent(shares.min.unwrap_or(MemoryShares::DEFAULT_MIN))),
        ("NewSize", Bytes(young)),
        ("ObjectAlignmentInBytes", Number(molt_gc_api::OBJECT_ALIGNMENT as i64)),
        ("OnOutOfMemoryError", text(&line.out_of_memory.commands)),
        ("PerfDisableSharedMem", Switch(line.watching.hides_counters)),
        ("PrintCompilation", Switch(options.print_compilation)),
        ("PrintFlagsFinal", Switch(line.prints_flags)),
        ("PrintGC", Switch(options.log.is_verbose_gc())),
        ("ReservedCodeCacheSize", Bytes(options.code_cache_size)),
        ("SoftRefLRUPolicyMSPerMB", Number(options.soft_millis_per_free_mib as i64)),
        ("ThreadStackSize", Number(options.stack_size as i64 / 1024)),
        ("UseCompiler", Switch(options.execution != Execution::Interpreted)),
        ("UsePerfData", Switch(line.watching.keeps_counters)),
    ]
}
