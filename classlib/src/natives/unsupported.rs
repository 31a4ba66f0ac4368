//! The parts of the JDK that Molt leaves out. Each is refused with a message that names it.

use molt_vm::runtime::throw;
use molt_vm::{Result, Thread, Throwable, Value};

use super::zero;

natives! {
    "jdk/vm/ci/hotspot/CompilerToVM" { "*" => compiler_interface }
    "jdk/vm/ci/runtime/JVMCI" { "*" => compiler_interface }
    "jdk/vm/ci/services/Services" { "*" => compiler_interface }

    // The library reaches none of these. It is told of no cache line to flush, and is handed all of a
    // bootstrap method's arguments.
    "jdk/internal/misc/Unsafe" {
        "writeback0" => persistent_memory,
        "writebackPreSync0" => persistent_memory,
        "writebackPostSync0" => persistent_memory,
        "getUncompressedObject" => |t: &mut Thread| refuse(t, "reading a reference from native memory"),
    }
    "java/lang/invoke/MethodHandleNatives" {
        "copyOutBootstrapArguments" => |t: &mut Thread| refuse(t, "fetching bootstrap arguments on demand"),
    }

    // There is no class data archive, and the library asks about one all the time.
    "jdk/internal/misc/CDS" {
        "dumpClassList" => class_data_sharing,
        "dumpDynamicArchive" => class_data_sharing,
        "*" => zero,
    }
    "java/lang/invoke/LambdaProxyClassArchive" { "*" => class_data_sharing }
}

pub(crate) fn refuse(t: &mut Thread, feature: &str) -> Result<Value> {
    Err(throw(t, Throwable::UnsupportedOperationException, format_args!("Molt does not support {feature}")))
}

fn compiler_interface(t: &mut Thread) -> Result<Value> {
    refuse(t, "the JVM compiler interface (JVMCI)")
}

fn persistent_memory(t: &mut Thread) -> Result<Value> {
    refuse(t, "persistent memory")
}

fn class_data_sharing(t: &mut Thread) -> Result<Value> {
    refuse(t, "class data sharing")
}
