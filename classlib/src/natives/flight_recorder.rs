//! The Flight Recorder, as far as event classes need it: they have types, and are never enabled.

use molt_vm::heap::{Mirrored, Root, heap};
use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::load::class_of_mirror;
use molt_vm::{Local, Result, Thread, Value};

use super::unsupported::refuse;
use super::zero;
use crate::library::library;

natives! {
    "jdk/jfr/internal/JVM" {
        "getTypeId" "(Ljava/lang/String;)J" => built_in_type_id,
        "getTypeId" "(Ljava/lang/Class;)J" => type_id,
        "getConfiguration" => configuration,
        "setConfiguration" => set_configuration,
        "counterTime" => |_: &mut Thread| crate::libjvm::nano_time(),
        "getTimeConversionFactor" => |_: &mut Thread| 1.0f64,

        "isAvailable" | "isContainerized" | "isExcluded" | "isInstrumented" | "isRecording" => zero,
        // The library sets these defaults before anything is recorded.
        "setDumpPath" | "setEnabled" | "setFileNotification" | "setGlobalBufferCount" | "setGlobalBufferSize"
            | "setMemorySize" | "setStackDepth" | "setThreadBufferSize" | "subscribeLogLevel" => zero,

        "*" => |t: &mut Thread| refuse(t, "Flight Recorder (JFR) recordings"),
    }
}

/// The library's own types have numbers below this. Those of its events count up from zero.
const FIRST_CLASS_ID: i64 = 500;
const BUILT_IN_TYPES: [&str; 12] = [
    "boolean",
    "byte",
    "char",
    "double",
    "float",
    "int",
    "long",
    "short",
    "java.lang.Class",
    "java.lang.String",
    "java.lang.Thread",
    "jdk.types.StackTrace",
];

fn built_in_type_id(_: &mut Thread, name: String) -> i64 {
    BUILT_IN_TYPES
        .iter()
        .position(|&known| known == name)
        .map_or(-1, |index| FIRST_CLASS_ID - 1 - index as i64)
}

/// The hash tells a class from an unloaded one that had its index.
fn type_id(t: &mut Thread, mirror: Local) -> i64 {
    let mirror = mirror.get(t);
    FIRST_CLASS_ID + (i64::from(class_of_mirror(mirror).index) << 32 | i64::from(mirror.identity_hash()))
}

const MAP: &str = "java/util/WeakHashMap";
static PUT: KnownMethod =
    KnownMethod::new(MAP, "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;");

/// The configuration of each event class that has been asked about. The library holds a lock while it uses this.
fn configurations(t: &mut Thread) -> Result<Value> {
    static NEW: KnownMethod = KnownMethod::new(MAP, "<init>", "()V");
    let kept = &library().state.event_configurations;
    if kept.get().is_none() {
        let map = NEW.construct(t, &[])?;
        kept.get_or_init(|| heap().globals.strong.insert(map.get(t)));
    }
    Ok(kept.get().and_then(|map| map.get(t)).map(|map| map.local()).into())
}

fn set_configuration(t: &mut Thread, class: Local, configuration: Option<Local>) -> Result<bool> {
    let map = configurations(t)?;
    PUT.call(t, &[map, class.into(), configuration.into()]).map(|_| true)
}

/// HotSpot makes an event class register itself as it is initialised. Here the first question does that.
fn configuration(t: &mut Thread, class: Local) -> Result<Value> {
    static HAS: KnownMethod = KnownMethod::new(MAP, "containsKey", "(Ljava/lang/Object;)Z");
    static GET: KnownMethod = KnownMethod::new(MAP, "get", "(Ljava/lang/Object;)Ljava/lang/Object;");
    static REGISTER: KnownMethod =
        KnownMethod::new("jdk/jfr/FlightRecorder", "register", "(Ljava/lang/Class;)V");
    let map = configurations(t)?;
    if HAS.call(t, &[map, class.into()])?.int() == 0 {
        // Registering asks again.
        set_configuration(t, class, None)?;
        if registers_itself(t, class)? {
            REGISTER.call(t, &[class.into()])?;
        }
    }
    GET.call(t, &[map, class.into()])
}

fn registers_itself(t: &mut Thread, class: Local) -> Result<bool> {
    static ANNOTATION: KnownMethod = KnownMethod::new(
        "java/lang/Class",
        "getAnnotation",
        "(Ljava/lang/Class;)Ljava/lang/annotation/Annotation;",
    );
    static VALUE: KnownMethod = KnownMethod::new("jdk/jfr/Registered", "value", "()Z");
    let sort = VALUE.get(t)?.class.mirror(t).local();
    match ANNOTATION.call(t, &[class.into(), sort.into()])?.reference() {
        Some(annotation) => Ok(VALUE.call(t, &[annotation.into()])?.int() != 0),
        None => Ok(false),
    }
}
