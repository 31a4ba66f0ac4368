//! Platform threads, monitors and parking.

use std::ffi::CString;
use std::sync::atomic::AtomicI64;
use std::time::{Duration, SystemTime};

use molt_vm::heap::{Root, current_thread};
use molt_vm::runtime::known::KnownClass;
use molt_vm::runtime::{sync, throw};
use molt_vm::{Local, Obj, Result, Thread, Throwable, java_thread};

use super::{Unused, stack_trace, zero};
use crate::arrays::object_array;

natives! {
    "java/lang/Thread" {
        "currentThread" => |t: &mut Thread| current_thread(t).map(Obj::local),
        "currentCarrierThread" => |t: &mut Thread| t.carrier().java_thread.get(t).map(Obj::local),
        "setCurrentThread" => set_current,
        "scopedValueCache" => |t: &mut Thread| t.scoped_value_cache.get(t).map(Obj::local),
        "setScopedValueCache" => set_scoped_value_cache,
        // The library searches the stack only for bindings that the VM has cleared, and this one never does.
        "findScopedValueBindings" => zero,
        "ensureMaterializedForStackWalk" | "clearInterruptEvent" => zero,
        "start0" => java_thread::start,
        "yield0" => |t: &mut Thread| t.blocking(std::thread::yield_now),
        "sleepNanos0" => sleep,
        "interrupt0" => |t: &mut Thread, this: Local| sync::interrupt(this.get(t)),
        "holdsLock" => |t: &mut Thread, object: Local| sync::holds(t, object.get(t)),
        "getThreads" => live_threads,
        "getStackTrace0" => stack_of,
        "dumpThreads" => stacks_of,
        // As in HotSpot on Linux, a priority is only advice.
        "setPriority0" => zero,
        "setNativeName" => name_os_thread,
        "getNextThreadIdOffset" => |_: &mut Thread| NEXT_ID.as_ptr() as i64,
    }
    "java/lang/Object" {
        "wait0" => wait,
        "notify" => |t: &mut Thread, this: Local| sync::notify(t, this, false),
        "notifyAll" => |t: &mut Thread, this: Local| sync::notify(t, this, true),
    }
    "jdk/internal/misc/Unsafe" {
        "park" => park,
        "unpark" => unpark,
    }
}

/// The library gives the main thread the id before this one.
static NEXT_ID: AtomicI64 = AtomicI64::new(4);

pub(super) static THREAD: KnownClass = KnownClass::new("java/lang/Thread");
static STACK_TRACE: KnownClass = KnownClass::new("[Ljava/lang/StackTraceElement;");

fn set_current(t: &mut Thread, _carrier: Unused, thread: Local) {
    t.current_thread.set(t, Some(thread.get(t)));
}

fn set_scoped_value_cache(t: &mut Thread, cache: Option<Local>) {
    t.scoped_value_cache.set(t, cache.map(|cache| cache.get(t)));
}

fn sleep(t: &mut Thread, nanos: i64) -> Result<()> {
    let negative = |_| throw(t, Throwable::IllegalArgumentException, "nanosecond timeout value out of range");
    let nanos = u64::try_from(nanos).map_err(negative)?;
    sync::sleep(t, Duration::from_nanos(nanos))
}

fn wait(t: &mut Thread, this: Local, millis: i64) -> Result<()> {
    if millis < 0 {
        return Err(throw(t, Throwable::IllegalArgumentException, "timeout value is negative"));
    }
    sync::wait(t, this, millis)
}

/// `time` is milliseconds since the epoch if absolute, else nanoseconds from now, with zero for never.
fn park(t: &mut Thread, _: Unused, is_absolute: bool, time: i64) {
    let time_or_zero = time.max(0) as u64;
    let timeout = match is_absolute {
        true => Some(
            Duration::from_millis(time_or_zero)
                .saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
        ),
        false => (time != 0).then(|| Duration::from_nanos(time_or_zero)),
    };
    sync::park(t, timeout);
}

fn unpark(t: &mut Thread, _: Unused, thread: Option<Local>) {
    if let Some(thread) = thread {
        sync::unpark(thread.get(t));
    }
}

pub(super) fn live_threads(t: &mut Thread) -> Result<Local> {
    let threads = java_thread::all(t);
    object_array(t, &THREAD, threads, |_, thread| Ok(Some(thread)))
}

fn stack_of(t: &mut Thread, thread: Local) -> Result<Option<Local>> {
    java_thread::frames(t, thread).map(|frames| stack_trace::elements(t, &frames)).transpose()
}

fn stacks_of(t: &mut Thread, threads: Local) -> Result<Local> {
    object_array(t, &STACK_TRACE, 0..threads.get(t).length(), |t, index| {
        threads.get(t).element(index).map(Obj::local).map_or(Ok(None), |thread| stack_of(t, thread))
    })
}

/// The library calls this only on the current thread. The kernel cuts the name short.
fn name_os_thread(_: &mut Thread, _: Unused, name: String) {
    if let Ok(name) = CString::new(name) {
        // SAFETY: the name ends in a zero byte, and is only read.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
}
