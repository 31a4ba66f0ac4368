//! The process as Java sees it: properties, clocks, memory, signals and exit.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use molt_vm::heap::heap;
use molt_vm::runtime::known::{KnownMethod, set_known};
use molt_vm::runtime::{copy_array, halt, load};
use molt_vm::{ClassRef, Execution, Local, Result, Thread, vm};

use super::zero;
use crate::arrays::string_array;
use crate::jdk::FEATURE_RELEASE;
use crate::library::library;
use crate::{libjvm, signals};

natives! {
    "java/lang/System" {
        "arraycopy" => copy_array,
        "identityHashCode" => identity_hash,
        "nanoTime" => |_: &mut Thread| libjvm::nano_time(),
        "currentTimeMillis" => current_millis,
        "setIn0" => |t: &mut Thread, stream| set_stream(t, "in", stream),
        "setOut0" => |t: &mut Thread, stream| set_stream(t, "out", stream),
        "setErr0" => |t: &mut Thread, stream| set_stream(t, "err", stream),
    }
    "jdk/internal/util/SystemProps$Raw" {
        "vmProperties" => properties,
    }
    "java/lang/Runtime" {
        "availableProcessors" => processors,
        "maxMemory" => |_: &mut Thread| heap().collector.usage().max as i64,
        "totalMemory" => |_: &mut Thread| heap().collector.usage().committed as i64,
        "freeMemory" => free_memory,
    }
    // The Vector API prefers the widest shape that the compiler has.
    "jdk/internal/vm/vector/VectorSupport" {
        "getMaxLaneCount" => |_: &mut Thread, lane: ClassRef| 16 >> load::primitive_array_class(lane.kind()).layout.element_shift,
        "getCPUFeatures" => |_: &mut Thread| String::new(),
    }
    "java/lang/Shutdown" {
        "beforeHalt" => zero,
        "halt0" => |t: &mut Thread, status: i32| -> () { halt(t, status) },
    }
    "jdk/internal/misc/VM" {
        "initialize" => zero,
        "getNanoTimeAdjustment" => nanos_since,
        "getRuntimeArguments" => vm_arguments,
    }
    "jdk/internal/misc/PreviewFeatures" {
        "isPreviewEnabled" => |_: &mut Thread| vm().options.enable_preview,
    }
    "jdk/internal/misc/Signal" {
        "findSignal0" => |_: &mut Thread, name: String| signals::number(&name).unwrap_or(-1),
        "handle0" => |_: &mut Thread, signal: i32, handler: i64| signals::handle(signal, handler),
        "raise0" => |_: &mut Thread, signal: i32| signals::raise(signal),
    }
    "jdk/internal/jimage/NativeImageBuffer" {
        "getNativeMap" => image_buffer,
    }
    "jdk/internal/platform/CgroupMetrics" {
        "isUseContainerSupport" => |_: &mut Thread| true,
        "isContainerized0" => |_: &mut Thread| molt_host::memory_limit().or(*PROCESSOR_QUOTA).is_some(),
    }
}

/// Where `System.loadLibrary` looks after `LD_LIBRARY_PATH`.
const SYSTEM_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

/// Read once, since programs ask for the count of processors in their loops.
static PROCESSOR_QUOTA: LazyLock<Option<usize>> = LazyLock::new(molt_host::processor_quota);

pub(super) static WRAP_MEMORY: KnownMethod = KnownMethod::new("java/nio/DirectByteBuffer", "<init>", "(JJ)V");

fn identity_hash(t: &mut Thread, object: Option<Local>) -> i32 {
    object.map_or(0, |object| object.get(t).identity_hash())
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) fn current_millis(_: &mut Thread) -> i64 {
    since_epoch().as_millis() as i64
}

/// The time since `epoch_second`, or -1 if that is too far away to count in nanoseconds.
fn nanos_since(_: &mut Thread, epoch_second: i64) -> i64 {
    let now = since_epoch();
    match (now.as_secs() as i64).checked_sub(epoch_second) {
        Some(seconds) if seconds.unsigned_abs() < 1 << 32 => {
            seconds * 1_000_000_000 + i64::from(now.subsec_nanos())
        }
        _ => -1,
    }
}

/// The fields are final, so only the VM can change them.
fn set_stream(t: &mut Thread, name: &'static str, stream: Option<Local>) -> Result<()> {
    set_known(t, "java/lang/System", name, None, stream.into())
}

/// Keys and values in turn. Of two equal keys, the library keeps the later.
fn properties(t: &mut Thread) -> Result<Local> {
    let options = &library().options;
    let library_path = match std::env::var("LD_LIBRARY_PATH") {
        Ok(path) => format!("{path}:{SYSTEM_LIBRARY_PATH}"),
        Err(_) => SYSTEM_LIBRARY_PATH.into(),
    };
    let mode = match vm().options.execution {
        Execution::Mixed => "mixed mode",
        Execution::Interpreted => "interpreted mode",
        Execution::Compiled => "compiled mode",
    };
    let (home, libraries) = (options.jdk.java_home().to_string_lossy(), options.jdk.library_directory());
    let defaults = [
        ["java.home", &home],
        ["sun.boot.library.path", &libraries.to_string_lossy()],
        ["java.library.path", &library_path],
        ["java.class.path", ""],
        ["java.vm.name", "Molt"],
        ["java.vm.vendor", "Molt"],
        ["java.vm.version", env!("CARGO_PKG_VERSION")],
        ["java.vm.info", mode],
        ["java.vm.specification.name", "Java Virtual Machine Specification"],
        ["java.vm.specification.vendor", "Oracle Corporation"],
        ["java.vm.specification.version", &FEATURE_RELEASE.to_string()],
        ["jdk.debug", "release"],
    ]
    .map(|pair| pair.map(String::from));
    let compiler = (vm().options.execution != Execution::Interpreted)
        .then_some(["sun.management.compiler", "Cranelift"]);
    let given = options.properties.iter().flat_map(|(key, value)| [key.as_str(), value]);
    let all =
        defaults.iter().flatten().map(String::as_str).chain(compiler.into_iter().flatten()).chain(given);
    string_array(t, &all.collect::<Vec<_>>())
}

pub(super) fn vm_arguments(t: &mut Thread) -> Result<Local> {
    string_array(t, &library().options.vm_arguments)
}

pub(super) fn processors(_: &mut Thread) -> i32 {
    let counted = || molt_host::affinity().min(PROCESSOR_QUOTA.unwrap_or(usize::MAX));
    vm().options.processors.unwrap_or_else(counted) as i32
}

fn free_memory(_: &mut Thread) -> i64 {
    let usage = heap().collector.usage();
    usage.committed.saturating_sub(usage.used) as i64
}

/// Shares the VM's mapping of the module image. For another image, the library maps it itself.
fn image_buffer(t: &mut Thread, path: String) -> Result<Option<Local>> {
    let own = library().options.jdk.java_home().join("lib/modules");
    let (bytes, is_own) = (library().image.bytes(), own == std::path::Path::new(&path));
    is_own
        .then(|| WRAP_MEMORY.construct(t, &[(bytes.as_ptr() as i64).into(), (bytes.len() as i64).into()]))
        .transpose()
}
