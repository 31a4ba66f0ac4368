//! One thread, platform or virtual, as `jdk.internal.vm.ThreadDumper` writes it to a file.

use molt_vm::java_thread::Report;
use molt_vm::runtime::known::{KnownClass, KnownField, KnownMethod};
use molt_vm::runtime::new_object;
use molt_vm::runtime::sync::Status;
use molt_vm::{Local, Result, Thread};

use super::stack_trace;
use crate::arrays::object_array;
use crate::thread_dump;

natives! {
    "jdk/internal/vm/ThreadSnapshot" { "create" => create }
}

const SNAPSHOT_CLASS: &str = "jdk/internal/vm/ThreadSnapshot";
const LOCK_CLASS: &str = "jdk/internal/vm/ThreadSnapshot$ThreadLock";

static SNAPSHOT: KnownClass = KnownClass::new(SNAPSHOT_CLASS);
static NAME: KnownField = KnownField::new(SNAPSHOT_CLASS, "name");
static STATUS: KnownField<i32> = KnownField::new(SNAPSHOT_CLASS, "threadStatus");
static CARRIER: KnownField = KnownField::new(SNAPSHOT_CLASS, "carrierThread");
static FRAMES: KnownField = KnownField::new(SNAPSHOT_CLASS, "stackTrace");
static LOCKS: KnownField = KnownField::new(SNAPSHOT_CLASS, "locks");
static BLOCKER_SORT: KnownField<i32> = KnownField::new(SNAPSHOT_CLASS, "blockerTypeOrdinal");
static BLOCKER: KnownField = KnownField::new(SNAPSHOT_CLASS, "blockerObject");

static LOCK: KnownClass = KnownClass::new(LOCK_CLASS);
static DEPTH: KnownField<i32> = KnownField::new(LOCK_CLASS, "depth");
static MONITOR: KnownField = KnownField::new(LOCK_CLASS, "obj");
static SHORTEN_NAMES: KnownMethod = KnownMethod::new(
    "java/lang/StackTraceElement",
    "of",
    "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;",
);

/// In the order of the library's `BlockerLockType`.
enum Blocker {
    Parked,
    Entering,
    Waiting,
}

fn create(t: &mut Thread, thread: Local) -> Result<Option<Local>> {
    let Some(report) = Report::of_any(t, thread)? else { return Ok(None) };
    let frames = stack_trace::elements(t, &report.frames)?;
    SHORTEN_NAMES.call(t, &[frames.into()])?;
    let locks = object_array(t, &LOCK, &report.monitors, |t, monitor| {
        let class = LOCK.initialize(t)?;
        let lock = new_object(t, class)?;
        lock.get(t).set(&DEPTH, monitor.depth.map_or(-1, |depth| depth as i32));
        lock.get(t).set_ref(&MONITOR, Some(monitor.object.get(t)));
        Ok(Some(lock))
    })?;
    let blocker = match report.status {
        Status::Blocked => Blocker::Entering,
        Status::Waiting | Status::WaitingTimed => Blocker::Waiting,
        _ => Blocker::Parked,
    };
    let class = SNAPSHOT.load(t)?;
    let snapshot = new_object(t, class)?.get(t);
    snapshot.set(&STATUS, report.status as i32);
    snapshot.set(&BLOCKER_SORT, blocker as i32);
    snapshot.set_ref(&NAME, thread.get(t).get_ref(&thread_dump::NAME));
    for (field, value) in [
        (&CARRIER, report.carrier),
        (&FRAMES, Some(frames)),
        (&LOCKS, Some(locks)),
        (&BLOCKER, report.awaited),
    ] {
        snapshot.set_ref(field, value.map(|value| value.get(t)));
    }
    Ok(Some(snapshot.local()))
}
