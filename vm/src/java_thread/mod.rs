//! The life of a platform `java.lang.Thread`: starting, attaching, ending, and the state it shows.

mod report;
mod trace;

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex};

pub use report::{Report, Reports, cpu_time, os_id};
pub use trace::frames;

use crate::exception::{Result, Throwable};
use crate::heap::{Local, Obj};
use crate::known::{KnownClass, KnownField, KnownMethod};
use crate::sync::{self, Signals};
use crate::thread::Thread;
use crate::value::Value;
use crate::vm;

const THREAD: &str = "java/lang/Thread";
static CLASS: KnownClass = KnownClass::new(THREAD);
static NAME: KnownField = KnownField::new(THREAD, "name");
static HOLDER: KnownField = KnownField::new(THREAD, "holder");
static NEW: KnownMethod = KnownMethod::new(THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
static RUN: KnownMethod = KnownMethod::new(THREAD, "run", "()V");
static EXIT: KnownMethod = KnownMethod::new(THREAD, "exit", "()V");
static DISPATCH_UNCAUGHT: KnownMethod =
    KnownMethod::new(THREAD, "dispatchUncaughtException", "(Ljava/lang/Throwable;)V");

const FIELD_HOLDER: &str = "java/lang/Thread$FieldHolder";
static STATUS: KnownField = KnownField::new(FIELD_HOLDER, "threadStatus");
static DAEMON: KnownField = KnownField::new(FIELD_HOLDER, "daemon");
static STACK_SIZE: KnownField = KnownField::new(FIELD_HOLDER, "stackSize");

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

/// The values from which `Thread.getState` is worked out.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    New = 0,
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
}

impl Status {
    fn from_bits(bits: i32) -> Self {
        use Status::*;
        let known = [Terminated, Runnable, Sleeping, Waiting, WaitingTimed, Parked, ParkedTimed, Blocked];
        known.into_iter().find(|&status| status as i32 == bits).unwrap_or(New)
    }

    /// Shows this as the state of the calling carrier.
    pub(crate) fn show(self, t: &Thread) {
        let signals = t.carrier().signals;
        match self {
            Self::New | Self::Terminated | Self::Runnable => {}
            Self::Blocked => _ = signals.times_blocked.fetch_add(1, Relaxed),
            _ => _ = signals.times_waited.fetch_add(1, Relaxed),
        }
        self.show_for(t.carrier().java_thread.get(t));
    }

    pub(crate) fn show_for(self, java_thread: Option<Obj<'_>>) {
        if let Some(holder) = java_thread.and_then(|thread| thread.get_ref(&HOLDER)) {
            holder.set_volatile(&STATUS, self as i32);
        }
    }
}

fn holder(java_thread: Obj<'_>) -> Obj<'_> {
    java_thread.get_ref(&HOLDER).expect("a constructed platform thread has a holder")
}

fn is_daemon(java_thread: Obj<'_>) -> bool {
    holder(java_thread).get(&DAEMON)
}

/// Makes a constructed thread alive.
fn enlist(t: &Thread, java_thread: Obj<'_>, signals: &'static Signals) {
    let census = &mut *CENSUS.lock();
    census.started += 1;
    census.live += 1;
    census.daemons += usize::from(is_daemon(java_thread));
    census.peak = census.peak.max(census.live);
    signals.java_thread.set(t, Some(java_thread));
    Signals::set_for(java_thread, Some(signals));
    Status::Runnable.show_for(Some(java_thread));
}

fn discharge(t: &Thread, java_thread: Obj<'_>, signals: &Signals, status: Status) {
    status.show_for(Some(java_thread));
    Signals::set_for(java_thread, None);
    signals.java_thread.set(t, None);
    let census = &mut *CENSUS.lock();
    census.live -= 1;
    census.daemons -= usize::from(is_daemon(java_thread));
    THREAD_ENDED.notify_all();
}

fn make_current(t: &Thread, java_thread: Option<Obj<'_>>) {
    t.carrier().java_thread.set(java_thread);
    t.current_thread.set(java_thread);
}

/// Gives the calling OS thread a `java.lang.Thread`: the main thread at boot, or one that JNI attaches.
pub fn attach(t: &mut Thread, group: Local, name: Option<&str>, daemon: bool) -> Result<Local> {
    let (class, constructor) = (CLASS.initialize(t)?, NEW.get(t)?);
    let name = match name {
        Some(name) => t.new_string(name)?,
        None => {
            static NEXT_NAME: KnownMethod = KnownMethod::new(THREAD, "genThreadName", "()Ljava/lang/String;");
            let name = NEXT_NAME.call(t, &[])?.reference();
            t.require(name)?
        }
    };
    let thread = t.new_object(class)?;
    // The constructor tells an attaching thread by its being current already.
    make_current(t, Some(thread.get(t)));
    t.call(constructor, &[thread.into(), group.into(), name.into()])
        .inspect_err(|_| make_current(t, None))?;
    holder(thread.get(t)).set(&DAEMON, daemon);
    enlist(t, thread.get(t), t.carrier().signals);
    Ok(thread)
}

/// `Thread.start0`.
pub fn start(t: &mut Thread, java_thread: Local) -> Result<()> {
    spawn(t, java_thread, |t| {
        let thread = t.java_thread().map(Obj::local);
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
    let name = t.new_string(name)?;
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
    let name = thread.get_ref(&NAME).map(|name| name.to_rust_string().replace('\0', "")).unwrap_or_default();
    let asked = usize::try_from(holder(thread).get::<i64>(&STACK_SIZE)).ok().filter(|&size| size > 0);
    let signals = Signals::lease();
    enlist(t, thread, signals);
    let run = move |t: &mut Thread| {
        make_current(t, signals.java_thread.get(t));
        let uncaught = body(t).err().map(|thrown| t.catch(thrown));
        end(t, uncaught);
    };
    if t.blocking(|| vm().threads.spawn_with(signals, name, asked.unwrap_or(vm().options.stack_size), run))
        .is_ok()
    {
        return Ok(());
    }
    discharge(t, java_thread.get(t), signals, Status::New);
    signals.give_back();
    let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
    Err(t.throw(Throwable::OutOfMemoryError, message))
}

/// Ends the calling OS thread's `java.lang.Thread`, and wakes those who join it.
pub fn end(t: &mut Thread, uncaught: Option<Local>) {
    let Some(thread) = t.java_thread().map(Obj::local) else { return };
    if let Some(exception) = uncaught
        && let Err(thrown) = DISPATCH_UNCAUGHT.call(t, &[thread.into(), exception.into()])
    {
        let class = t.catch(thrown).get(t).class();
        let name = thread.get(t).get_ref(&NAME).map(|name| name.to_rust_string()).unwrap_or_default();
        crate::say!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
    }
    if let Err(thrown) = EXIT.call(t, &[Value::from(thread)]) {
        t.catch(thrown);
    }
    sync::exit_all(t);
    sync::enter(t, thread);
    discharge(t, thread.get(t), t.carrier().signals, Status::Terminated);
    sync::notify(t, thread, true).expect("the monitor was just entered");
    sync::exit(t, thread.get(t));
    make_current(t, None);
}

/// Waits until every other thread that is not a daemon has ended.
pub fn wait_for_others(t: &mut Thread) {
    let own = usize::from(t.java_thread().is_some_and(|thread| !is_daemon(thread)));
    t.blocking(|| THREAD_ENDED.wait_while(&mut CENSUS.lock(), |census| census.live - census.daemons > own));
}

/// The live platform threads.
pub fn all(t: &Thread) -> Vec<Local> {
    Signals::all().iter().filter_map(|signals| signals.java_thread.get(t)).map(Obj::local).collect()
}
