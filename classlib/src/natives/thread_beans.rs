//! `ThreadMXBean`.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Kind;
use molt_gc_api::fast_path::{AllocationShape, Op};
use molt_vm::heap::{Root, heap};
use molt_vm::java_thread::{self, HeldMonitor, Report, Reports};
use molt_vm::runtime::known::{KnownClass, KnownMethod, OBJECT};
use molt_vm::runtime::{copy_array, new_array_from};
use molt_vm::{Local, Obj, Result, Thread, Value, vm};

use super::stack_trace;
use super::thread::{THREAD, live_threads};
use crate::arrays::object_array;
use crate::library::library;
use crate::thread_dump::ID;

natives! {
    "sun/management/ThreadImpl" {
        "getThreads" => live_threads,
        "getThreadInfo1" => fill_infos,
        "dumpThreads0" => dump,
        "getThreadTotalCpuTime0" => cpu_time::<false>,
        "getThreadUserCpuTime0" => cpu_time::<true>,
        "getThreadTotalCpuTime1" => |t: &mut Thread, ids, times| measure_each(t, ids, times, cpu_time::<false>),
        "getThreadUserCpuTime1" => |t: &mut Thread, ids, times| measure_each(t, ids, times, cpu_time::<true>),
        "setThreadCpuTimeEnabled0" => |_: &mut Thread, on: bool| library().state.is_cpu_time_off.store(!on, Relaxed),
        "findMonitorDeadlockedThreads0" => deadlocked::<false>,
        "findDeadlockedThreads0" => deadlocked::<true>,
        "resetPeakThreadCount0" => |_: &mut Thread| java_thread::reset_peak(),
        "getThreadAllocatedMemory0" => allocated_bytes,
        "getThreadAllocatedMemory1" => |t: &mut Thread, ids, bytes| measure_each(t, ids, bytes, allocated_bytes),
        "getTotalThreadAllocatedMemory" => |t: &mut Thread| t.blocking(|| vm().threads.allocated_bytes() as i64),
        "setThreadAllocatedMemoryEnabled0" => |_: &mut Thread, on: bool| {
            library().state.is_allocation_count_off.store(!on, Relaxed)
        },
        "setThreadContentionMonitoringEnabled0" => |t: &mut Thread, on| java_thread::time_delays(t, on),
        // The library calls this only just before it switches the timing on, which starts from zero anyway.
        "resetContentionTimes0" => super::zero,
    }
}

const INFO_CLASS: &str = "java/lang/management/ThreadInfo";
/// A figure that is not measured, or the depth of a monitor that no frame entered.
const UNKNOWN: i32 = -1;

static INFO: KnownClass = KnownClass::new(INFO_CLASS);
static NEW_INFO: KnownMethod = KnownMethod::new(
    INFO_CLASS,
    "<init>",
    "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
     [Ljava/lang/Object;[I[Ljava/lang/Object;)V",
);

/// How much a `ThreadInfo` tells.
#[derive(Clone, Copy)]
struct Detail {
    /// Negative for all frames.
    depth: i32,
    monitors: bool,
    synchronizers: bool,
}

pub(super) fn is_cpu_time_enabled(_: &mut Thread) -> bool {
    !library().state.is_cpu_time_off.load(Relaxed)
}

fn has_id(t: &Thread, thread: Local, id: i64) -> bool {
    thread.get(t).get::<i64>(&ID) == id
}

/// What an allocation fast path of an unknown shape hands out is beyond counting.
pub(super) fn can_count_allocation() -> bool {
    heap().shapes.allocate != AllocationShape::Call || matches!(heap().fast_paths.allocate.0[..], [Op::Slow])
}

pub(super) fn is_allocation_counted(_: &mut Thread) -> bool {
    !library().state.is_allocation_count_off.load(Relaxed)
}

/// Zero stands for the calling thread.
fn measure(t: &mut Thread, id: i64, figure: impl FnOnce(&mut Thread, Local) -> Option<u64>) -> i64 {
    t.scope(|t| {
        let thread = match id {
            0 => t.carrier().java_thread.get(t).map(Obj::local),
            _ => java_thread::all(t).into_iter().find(|&thread| has_id(t, thread, id)),
        };
        thread.and_then(|thread| figure(t, thread)).map_or(UNKNOWN.into(), |figure| figure as i64)
    })
}

fn cpu_time<const USER: bool>(t: &mut Thread, id: i64) -> i64 {
    measure(t, id, |t, thread| Some(java_thread::cpu_time(thread.get(t), USER)?.as_nanos() as u64))
}

fn allocated_bytes(t: &mut Thread, id: i64) -> i64 {
    measure(t, id, java_thread::allocated_bytes)
}

fn measure_each(t: &mut Thread, ids: Local, figures: Local, figure: fn(&mut Thread, i64) -> i64) {
    let ids = ids.get(t).elements().to_vec();
    let found: Vec<_> = ids.into_iter().map(|id| figure(t, id)).collect();
    figures.get(t).write_elements(0, &found);
}

fn fill_infos(t: &mut Thread, ids: Local, depth: i32, target: Local) -> Result<()> {
    let infos = dump(t, Some(ids), false, false, depth)?;
    copy_array(t, infos, 0, target, 0, infos.get(t).length() as i32)
}

/// A `ThreadInfo` for each of `ids`, or for every thread. It is null where no such thread lives.
fn dump(
    t: &mut Thread,
    ids: Option<Local>,
    monitors: bool,
    synchronizers: bool,
    depth: i32,
) -> Result<Local> {
    let reports = Reports::take(t);
    let with_id = |&id| reports.0.iter().find(|report| has_id(t, report.thread, id));
    let chosen: Vec<_> = match ids {
        Some(ids) => ids.get(t).elements().iter().map(with_id).collect(),
        None => reports.0.iter().map(Some).collect(),
    };
    let detail = Detail { depth, monitors, synchronizers };
    object_array(t, &INFO, chosen, |t, report| report.map(|it| new_info(t, &reports, it, detail)).transpose())
}

fn new_info(t: &mut Thread, reports: &Reports, report: &Report, detail: Detail) -> Result<Local> {
    let depth = usize::try_from(detail.depth).unwrap_or(usize::MAX).min(report.frames.len());
    let is_shown =
        |monitor: &&HeldMonitor| detail.monitors && monitor.depth.is_none_or(|frame| frame < depth);
    let monitors: Vec<_> = report.monitors.iter().filter(is_shown).collect();
    let depths: Vec<_> =
        monitors.iter().map(|monitor| monitor.depth.map_or(UNKNOWN, |at| at as i32)).collect();
    let synchronizers = if detail.synchronizers { report.synchronizers(t) } else { Vec::new() };
    let delays =
        report.delays.map_or([UNKNOWN.into(); 2], |delays| delays.map(|time| time.as_millis() as i64));
    let [blocked, waited] = delays.map(Value::Long);
    let arguments = [
        report.thread.into(),
        (report.status as i32).into(),
        report.awaited.into(),
        reports.owner(t, report).into(),
        (report.times_blocked as i64).into(),
        blocked,
        (report.times_waited as i64).into(),
        waited,
        stack_trace::elements(t, &report.frames[..depth])?.into(),
        object_array(t, &OBJECT, monitors, |_, monitor| Ok(Some(monitor.object)))?.into(),
        new_array_from(t, Kind::Int, &depths)?.into(),
        object_array(t, &OBJECT, synchronizers, |_, lock| Ok(Some(lock)))?.into(),
    ];
    NEW_INFO.construct(t, &arguments)
}

/// Null if there is no deadlock.
fn deadlocked<const WITH_SYNCHRONIZERS: bool>(t: &mut Thread) -> Result<Option<Local>> {
    let reports = Reports::take(t);
    let stuck = reports.deadlocks(t, WITH_SYNCHRONIZERS).concat();
    (!stuck.is_empty())
        .then(|| object_array(t, &THREAD, stuck, |_, report| Ok(Some(report.thread))))
        .transpose()
}
