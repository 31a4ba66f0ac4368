//! The VM as every collector sees it: the one implementation of [`Delegate`].
//!
//! What Java means by a root, a reference, a finalizer or a class's lifetime is written here once, as
//! steps that workers claim piece by piece under a budget. The same code therefore serves one thread in a
//! pause, many in parallel, a concurrent thread, and a collector that yields every millisecond.

mod claims;
mod cpu;
mod lists;
mod log;
mod references;
mod roots;
mod trace;
mod unloading;
mod verify;
mod weak;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use molt_gc_api::{
    Budget, ConfigError, Delegate, Event, HeapDescription, Mutator, Nanos, Object, Progress, RootKind,
    RootMode, RootVisitor, RootWalk, Step, Trace, TraceSpec, Tracer,
};

pub use lists::{ownable_synchronizers, register};
pub use log::LogConfig;
pub(crate) use log::class_loaded;
pub use log::statistics::{
    CollectorStatistics, CycleRecord, Spaces, announce_cycles, collector_activity, collector_statistics,
    next_finished_cycle, reset_peak,
};
pub use molt_gc_api::Cause;
pub use references::{has_pending_references, take_pending_references, wait_for_pending_references};
pub(crate) use unloading::free_deferred_units;

use crate::dump::{self, Occasion};
use crate::thread::Thread;
use crate::{Options, code, continuation, vm};
use roots::{Batches, Walk};
use trace::OpenTrace;

static STARTED: OnceLock<Instant> = OnceLock::new();

/// The time since the VM started.
pub fn now() -> Nanos {
    STARTED.get_or_init(Instant::now).elapsed().as_nanos() as Nanos
}

pub(crate) fn create(options: &Options, collector: &str) -> Result<Arc<dyn Delegate>, ConfigError> {
    now();
    cpu::note_vm_thread();
    log::open(options, collector)?;
    Ok(Arc::new(VmDelegate))
}

/// Called while no safepoint can begin, before the thread is listed.
pub(crate) fn thread_attached(t: &Thread) {
    cpu::note_vm_thread();
    t.heap().collector.attach(t.mutator());
}

/// Called while no safepoint can begin, before the thread is unlisted.
pub(crate) fn thread_detached(t: &Thread) {
    t.heap().collector.detach(t.mutator());
    cpu::note_vm_thread_ending();
}

/// Called by a thread whose repair was due, as it leaves the safe state.
pub(crate) fn repair_thread(t: &Thread) {
    t.heap().collector.repair_thread(t.mutator());
}

/// Asks for a collection. After [`Cause::LastResort`], the metadata of all dead classes has been freed.
pub fn collect(t: &mut Thread, cause: Cause) {
    t.heap().collector.collect(t.mutator(), cause);
    if cause == Cause::LastResort {
        free_deferred_units(t);
    }
}

/// The VM is about to exit.
pub fn shut_down() {
    log::close();
}

fn thread_of(mutator: &Mutator) -> &Thread {
    // SAFETY: every mutator that a collector is given is the first field of a thread.
    unsafe { &*std::ptr::from_ref(mutator).cast() }
}

/// Runs `wait` with the requester, if there is one, counted as stopped.
fn while_safe(requester: Option<&Mutator>, wait: impl FnOnce()) {
    let thread = requester.map(thread_of);
    thread.inspect(|t| t.carrier().enter_safe());
    wait();
    thread.inspect(|t| t.carrier().leave_safe(t));
}

struct VmDelegate;

impl Delegate for VmDelegate {
    fn stop_world(&self, requester: Option<&Mutator>) {
        requester.inspect(|mutator| thread_of(mutator).carrier().enter_safe());
        requester.inspect(|_| cpu::note_leading_pause());
        vm().threads.stop_all();
    }

    fn try_stop_world(&self, patience: Nanos) -> Nanos {
        vm().threads.try_stop_all(Duration::from_nanos(patience)).err().unwrap_or(0)
    }

    fn resume_world(&self, requester: Option<&Mutator>) {
        // SAFETY: the collector pairs this with `stop_world`.
        unsafe { vm().threads.resume_all() };
        requester.inspect(|_| cpu::note_pause_led());
        requester.map(thread_of).inspect(|t| t.carrier().leave_safe(t));
    }

    fn block(&self, mutator: &Mutator, wait: &mut dyn FnMut()) {
        while_safe(Some(mutator), wait);
    }

    fn each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        for carrier in vm().threads.carriers() {
            // SAFETY: the world is stopped, so the context stays mounted.
            visit(unsafe { carrier.mounted().as_ref() }.mutator());
        }
    }

    fn handshake(&self, requester: Option<&Mutator>, visit: &mut dyn FnMut(&Mutator)) {
        while_safe(requester, || {
            for carrier in vm().threads.carriers() {
                vm().threads.handshake(&carrier, |t| visit(t.mutator()));
            }
        });
    }

    fn arm_thread_repair(&self) {
        vm().threads.carriers().iter().for_each(|carrier| carrier.request_repair());
    }

    fn arm_code_barriers(&self) {
        code::arm_entry_barriers();
    }

    fn begin_roots(&self, kind: RootKind, mode: RootMode) -> RootWalk {
        RootWalk(Box::into_raw(Box::new(Walk::new(kind, mode))) as u64)
    }

    fn walk_roots(&self, walk: RootWalk, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        // SAFETY: the handle comes from `begin_roots`, and has not been ended.
        unsafe { &*(walk.0 as *const Walk) }.advance(visitor, budget)
    }

    fn end_roots(&self, walk: RootWalk) {
        // SAFETY: the handle comes from `begin_roots`, and this is its last use.
        drop(unsafe { Box::from_raw(walk.0 as *mut Walk) });
    }

    fn scan_mutator(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        Batches::run(visitor, mode, |batches| batches.carrier(thread_of(mutator).carrier()));
    }

    unsafe fn scan_continuation(&self, owner: Object, mode: RootMode, visitor: &mut dyn RootVisitor) {
        // SAFETY: the caller vouches for the owner.
        Batches::run(visitor, mode, |batches| unsafe { continuation::visit_parked(owner, batches) });
    }

    fn wants_unloading(&self, cause: Cause) -> bool {
        unloading::is_wanted(cause)
    }

    fn begin_trace(&self, spec: &TraceSpec) -> Trace {
        Trace(Box::into_raw(Box::new(OpenTrace::new(*spec))) as u64)
    }

    unsafe fn discover(&self, trace: Trace, worker: u32, reference: Object) -> bool {
        // SAFETY: the handle is of an open trace, and the caller vouches for the reference.
        unsafe { (*(trace.0 as *const OpenTrace)).references.discover(worker, reference) }
    }

    fn run_step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        // SAFETY: the handle comes from `begin_trace`, and has not been ended.
        unsafe { &*(trace.0 as *const OpenTrace) }.run(step, tracer, budget)
    }

    fn end_trace(&self, trace: Trace) {
        // SAFETY: the handle comes from `begin_trace`, and this is its last use.
        unsafe { Box::from_raw(trace.0 as *mut OpenTrace) }.close();
    }

    fn verify(&self, phase: &str, heap: &HeapDescription<'_>) {
        if let Err(fault) = verify::check(heap) {
            log::flush();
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

    fn now(&self) -> Nanos {
        now()
    }

    fn report(&self, event: &Event<'_>) {
        log::report(event);
    }
}
