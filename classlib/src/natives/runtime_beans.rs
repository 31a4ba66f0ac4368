//! The management beans of the runtime and of class loading.

use std::time::{Duration, SystemTime};

use molt_vm::engine::code;
use molt_vm::runtime::known::set_known;
use molt_vm::runtime::load;
use molt_vm::{Result, Thread, Value, clock, java_thread, vm};

use super::system;
use super::unsupported::refuse;

natives! {
    "sun/management/VMManagementImpl" {
        "getVersion0" => |_: &mut Thread| String::from("4.0"),
        "initOptionalSupportFields" => declare_support,
        "isThreadContentionMonitoringEnabled" => |_: &mut Thread| java_thread::are_delays_timed(),
        "isThreadAllocatedMemoryEnabled" => super::thread_beans::is_allocation_counted,
        "isThreadCpuTimeEnabled" => super::thread_beans::is_cpu_time_enabled,
        "getTotalClassCount" => |_: &mut Thread| load::statistics().loaded as i64,
        "getUnloadedClassCount" => |_: &mut Thread| load::statistics().unloaded as i64,
        "getVerboseClass" => |_: &mut Thread| vm().options.log.is_verbose_class(),
        "getVerboseGC" => |_: &mut Thread| vm().options.log.is_verbose_gc(),
        "getProcessId" => |_: &mut Thread| std::process::id() as i32,
        "getVmArguments0" => system::vm_arguments,
        "getStartupTime" => start_time,
        "getUptime0" => |_: &mut Thread| millis(clock::now()),
        "getAvailableProcessors" => system::processors,
        "getTotalCompileTime" => |_: &mut Thread| millis(code::compile_time()),
        "getTotalThreadCount" => |_: &mut Thread| java_thread::census().started as i64,
        "getLiveThreadCount" => |_: &mut Thread| java_thread::census().live as i32,
        "getPeakThreadCount" => |_: &mut Thread| java_thread::census().peak as i32,
        "getDaemonThreadCount" => |_: &mut Thread| java_thread::census().daemons as i32,
        "*" => internal_counters,
    }
    "sun/management/HotspotThread" { "*" => internal_counters }
    "sun/management/ClassLoadingImpl" {
        "setVerboseClass" => |t: &mut Thread, on| keep_switch(t, "-verbose:class", vm().options.log.is_verbose_class(), on),
    }
    "sun/management/MemoryImpl" {
        "setVerboseGC" => |t: &mut Thread, _: super::Unused, on| {
            keep_switch(t, "-verbose:gc", vm().options.log.is_verbose_gc(), on)
        },
    }
}

pub(super) fn millis(nanos: u64) -> i64 {
    (nanos / 1_000_000) as i64
}

fn declare_support(t: &mut Thread) -> Result<()> {
    const CLASS: &str = "sun/management/VMManagementImpl";
    for feature in [
        "currentThreadCpuTimeSupport",
        "otherThreadCpuTimeSupport",
        "objectMonitorUsageSupport",
        "synchronizerUsageSupport",
        "gcNotificationSupport",
        "compTimeMonitoringSupport",
        "threadContentionMonitoringSupport",
        "remoteDiagnosticCommandsSupport",
    ] {
        set_known(t, CLASS, feature, None, true.into())?;
    }
    set_known(
        t,
        CLASS,
        "threadAllocatedMemorySupport",
        None,
        super::thread_beans::can_count_allocation().into(),
    )
}

fn start_time(_: &mut Thread) -> i64 {
    static START: std::sync::LazyLock<SystemTime> =
        std::sync::LazyLock::new(|| SystemTime::now() - Duration::from_nanos(clock::now()));
    START.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

fn keep_switch(t: &mut Thread, flag: &str, is_on: bool, wanted: bool) -> Result<Value> {
    if is_on == wanted { Ok(Value::Void) } else { refuse(t, &format!("changing {flag} while it runs")) }
}

fn internal_counters(t: &mut Thread) -> Result<Value> {
    refuse(t, "HotSpot's internal counters")
}
