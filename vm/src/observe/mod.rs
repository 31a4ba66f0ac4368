//! Those who watch the VM and its collector, and change neither: logs, statistics, verification and dumps.

pub mod dump;
mod histogram;
mod log;
mod statistics;
mod verify;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use molt_gc_api::{ConfigError, Event, HeapDescription, Nanos, Stall};
use parking_lot::{Mutex, MutexGuard};

use crate::clock;
use crate::delegate::{Findings, Observer};
use crate::model::Class;
use crate::options::{Level, Options, Topic};
use crate::runtime::{Watcher, vm};
use crate::thread::{Carrier, Thread};
use dump::Occasion;
use log::{Logs, Stalled};
use statistics::Activity;

pub use histogram::{Population, histogram};
pub use statistics::{CollectorStatistics, CycleRecord, Spaces, Tallies, Tally, hotspot_pools};

static OBSERVERS: OnceLock<Arc<Observers>> = OnceLock::new();

pub(crate) struct Observers {
    logs: Mutex<Logs>,
    /// They are written when the cycle ends, so that a stalled thread never waits for a file too.
    stalls: Option<Mutex<Vec<Stalled>>>,
    activity: Activity,
    out_of_memory: OnceLock<OutOfMemoryHandler>,
}

/// Gets the message of each `OutOfMemoryError` that the VM is about to throw, and may end the process.
pub type OutOfMemoryHandler = Box<dyn Fn(&mut Thread, &str) + Send + Sync>;

pub fn on_out_of_memory(handler: OutOfMemoryHandler) {
    OBSERVERS.get().expect("the VM has been created").out_of_memory.get_or_init(|| handler);
}

/// What the collector has done so far.
pub fn activity() -> &'static Activity {
    &OBSERVERS.get().expect("the VM has been created").activity
}

impl Observers {
    pub fn install(options: &Options, collector: &str) -> Result<Arc<Self>, ConfigError> {
        clock::now();
        let logs = Logs::open(options, collector)?.into();
        let has_stalls = options.gc_log.is_some() || options.log.takes(Topic::Stall, Level::Info);
        let stalls = has_stalls.then(Mutex::default);
        let observers = Self { logs, stalls, activity: Activity::default(), out_of_memory: OnceLock::new() };
        Ok(OBSERVERS.get_or_init(|| Arc::new(observers)).clone())
    }

    fn logs_with_stalls(&self) -> MutexGuard<'_, Logs> {
        let stalls = self.stalls.as_ref().map(|stalls| std::mem::take(&mut *stalls.lock()));
        let mut logs = self.logs.lock();
        stalls.iter().flatten().for_each(|stalled| logs.stalled(stalled));
        logs
    }
}

impl Watcher for Observers {
    fn class_loaded(&self, class: &Class, source: &dyn Fn() -> String) {
        if vm().options.log.takes(Topic::ClassLoad, Level::Info) {
            let text = format!("{class} source: {}", source());
            self.logs.lock().write_line(Topic::ClassLoad, text);
        }
    }

    fn out_of_memory(&self, t: &mut Thread, message: &str) {
        if dump::is_wanted(Occasion::OutOfMemory) {
            t.blocking(|| dump::take(Occasion::OutOfMemory));
        }
        if let Some(handler) = self.out_of_memory.get() {
            handler(t, message);
        }
    }

    fn exiting(&self) {
        self.logs_with_stalls().close();
    }
}

impl Observer for Observers {
    fn report(&self, event: &Event<'_>) {
        self.activity.count(event);
        let is_end = matches!(event, Event::CycleEnd { .. });
        if is_end { self.logs_with_stalls() } else { self.logs.lock() }.report(event);
    }

    fn stalled(&self, stall: Stall, start: Nanos) {
        if let Some(stalls) = &self.stalls {
            let (duration, thread) = (clock::now().saturating_sub(start), Carrier::current());
            let thread = thread.map_or(0, |carrier| carrier.signals.os_id.load(Relaxed));
            stalls.lock().push(Stalled { stall, start, duration, thread });
        }
    }

    fn record(&self, cycle: u64, findings: Findings) {
        self.logs.lock().record(cycle, findings);
    }

    fn class_unloaded(&self, cycle: u64, class: &Class) {
        self.logs.lock().class_unloaded(cycle, class);
    }

    fn verify(&self, phase: &str, heap: &HeapDescription<'_>) {
        if let Err(fault) = verify::check(heap) {
            self.logs.lock().flush();
            crate::say!("molt: heap verification failed {phase}: {fault}");
            dump::take_after_failed_verification(heap);
            std::process::abort();
        }
    }

    fn wants_breakpoint(&self, name: &str) -> bool {
        dump::is_wanted(Occasion::Breakpoint(name))
    }

    fn breakpoint(&self, name: &str) {
        // A Java thread that comes here is inside a barrier, where it cannot be stopped.
        if self.wants_breakpoint(name) && Thread::current().is_none() {
            std::thread::scope(|scope| _ = scope.spawn(|| dump::take(Occasion::Breakpoint(name))));
        }
    }
}
