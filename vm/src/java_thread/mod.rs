//! The life of a platform `java.lang.Thread`: starting, attaching and ending.

mod measure;
mod report;
mod trace;

use parking_lot::{Condvar, Mutex};

use crate::heap::{Local, Obj, Root, Value, current_thread};
use crate::runtime::known::{KnownClass, KnownField, KnownMethod};
use crate::runtime::sync::{self, HOLDER, Status, join_signals, thread_with};
use crate::runtime::{
    Result, Throwable, call, catch, new_object, new_string, require, thread_name, throw, vm,
};
use crate::thread::{Signals, Thread};

pub use measure::{allocated_bytes, are_delays_timed, cpu_time, os_id, time_delays};
pub use report::{HeldMonitor, Report, Reports};
pub use trace::frames;

const THREAD: &str = "java/lang/Thread";
static CLASS: KnownClass = KnownClass::new(THREAD);
static NEW: KnownMethod = KnownMethod::new(THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
static RUN: KnownMethod = KnownMethod::new(THREAD, "run", "()V");
static EXIT: KnownMethod = KnownMethod::new(THREAD, "exit", "()V");
static DISPATCH_UNCAUGHT: KnownMethod =
    KnownMethod::new(THREAD, "dispatchUncaughtException", "(Ljava/lang/Throwable;)V");

const FIELD_HOLDER: &str = "java/lang/Thread$FieldHolder";
static DAEMON: KnownField<bool> = KnownField::new(FIELD_HOLDER, "daemon");
static STACK_SIZE: KnownField<i64> = KnownField::new(FIELD_HOLDER, "stackSize");

static CENSUS: Mutex<Census> = Mutex::new(Census { started: 0, live: 0, daemons: 0, peak: 0 });
static THREAD_ENDED: Condvar = Condvar::new();

/// Counts of platform threads.
#[derive(Clone, Copy)]
pub struct Census {
    pub started: usize,
    pub live: usize,
    pub daemons: usize,
    /// The most that were alive at once, since [`reset_peak`].
    pub peak: usize,
}

pub fn census() -> Census {
    *CENSUS.lock()
}

pub fn reset_peak() {
    let census = &mut *CENSUS.lock();
    census.peak = census.live;
}

fn holder(java_thread: Obj<'_>) -> Obj<'_> {
    java_thread.get_ref(&HOLDER).expect("a constructed platform thread has a holder")
}

fn is_daemon(java_thread: Obj<'_>) -> bool {
    holder(java_thread).get(&DAEMON)
}

/// Makes a constructed thread alive.
fn enlist(java_thread: Obj<'_>, signals: &'static Signals) {
    let census = &mut *CENSUS.lock();
    census.started += 1;
    census.live += 1;
    census.daemons += usize::from(is_daemon(java_thread));
    census.peak = census.peak.max(census.live);
    join_signals(java_thread, signals, true);
    Status::Runnable.show_for(Some(java_thread));
}

fn discharge(java_thread: Obj<'_>, signals: &'static Signals, status: Status) {
    status.show_for(Some(java_thread));
    join_signals(java_thread, signals, false);
    let census = &mut *CENSUS.lock();
    census.live -= 1;
    census.daemons -= usize::from(is_daemon(java_thread));
    THREAD_ENDED.notify_all();
}

fn make_current(t: &Thread, java_thread: Option<Obj<'_>>) {
    t.carrier().java_thread.set(t, java_thread);
    t.current_thread.set(t, java_thread);
}

/// Gives the calling OS thread a `java.lang.Thread`: the main thread at boot, or one that JNI attaches.
pub fn attach(t: &mut Thread, group: Local, name: Option<&str>, daemon: bool) -> Result<Local> {
    let (class, constructor) = (CLASS.initialize(t)?, NEW.get(t)?);
    let name = match name {
        Some(name) => new_string(t, name)?,
        None => {
            static NEXT_NAME: KnownMethod = KnownMethod::new(THREAD, "genThreadName", "()Ljava/lang/String;");
            let name = NEXT_NAME.call(t, &[])?.reference();
            require(t, name)?
        }
    };
    let thread = new_object(t, class)?;
    // The constructor tells an attaching thread by its being current already.
    make_current(t, Some(thread.get(t)));
    call(t, constructor, &[thread.into(), group.into(), name.into()])
        .inspect_err(|_| make_current(t, None))?;
    holder(thread.get(t)).set(&DAEMON, daemon);
    enlist(thread.get(t), t.carrier().signals);
    Ok(thread)
}

/// `Thread.start0`.
pub fn start(t: &mut Thread, java_thread: Local) -> Result<()> {
    spawn(t, java_thread, |t| {
        let thread = current_thread(t).map(Obj::local);
        RUN.call(t, &[thread.into()]).map(drop)
    })
}

/// Starts a daemon thread that runs Rust code.
pub fn spawn_daemon(
    t: &mut Thread,
    group: Local,
    name: &str,
    body: impl FnOnce(&mut Thread) -> Result<()> + Send + 'static,
) -> Result<()> {
    let name = new_string(t, name)?;
    let thread = NEW.construct(t, &[group.into(), name.into()])?;
    holder(thread.get(t)).set(&DAEMON, true);
    spawn(t, thread, body)
}

fn spawn(
    t: &mut Thread,
    java_thread: Local,
    body: impl FnOnce(&mut Thread) -> Result<()> + Send + 'static,
) -> Result<()> {
    let thread = java_thread.get(t);
    let name = thread_name(Some(thread)).replace('\0', "");
    let asked = usize::try_from(holder(thread).get(&STACK_SIZE)).ok().filter(|&size| size > 0);
    let signals = vm().threads.signals.lease();
    enlist(thread, signals);
    let run = move |t: &mut Thread| {
        make_current(t, thread_with(t, signals));
        let uncaught = body(t).err().map(|thrown| catch(t, thrown));
        end(t, uncaught);
    };
    if t.blocking(|| vm().threads.spawn_with(signals, name, asked.unwrap_or(vm().options.stack_size), run))
        .is_ok()
    {
        return Ok(());
    }
    discharge(java_thread.get(t), signals, Status::New);
    vm().threads.signals.give_back(signals);
    let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
    Err(throw(t, Throwable::OutOfMemoryError, message))
}

/// Ends the calling OS thread's `java.lang.Thread`, and wakes those who join it.
pub fn end(t: &mut Thread, uncaught: Option<Local>) {
    let Some(thread) = current_thread(t).map(Obj::local) else { return };
    if let Some(exception) = uncaught
        && let Err(thrown) = DISPATCH_UNCAUGHT.call(t, &[thread.into(), exception.into()])
    {
        let class = catch(t, thrown).get(t).class();
        let name = thread_name(Some(thread.get(t)));
        crate::say!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
    }
    if let Err(thrown) = EXIT.call(t, &[Value::from(thread)]) {
        catch(t, thrown);
    }
    sync::exit_all(t);
    sync::enter(t, thread);
    discharge(thread.get(t), t.carrier().signals, Status::Terminated);
    sync::notify(t, thread, true).expect("the monitor was just entered");
    sync::exit(t, thread.get(t));
    make_current(t, None);
}

/// Waits until every other thread that is not a daemon has ended.
pub fn wait_for_others(t: &mut Thread) {
    let own = usize::from(current_thread(t).is_some_and(|thread| !is_daemon(thread)));
    t.blocking(|| THREAD_ENDED.wait_while(&mut CENSUS.lock(), |census| census.live - census.daemons > own));
}

/// The live platform threads.
pub fn all(t: &Thread) -> Vec<Local> {
    let signals = vm().threads.signals.all.lock();
    signals.iter().filter_map(|signals| thread_with(t, signals)).map(Obj::local).collect()
}
