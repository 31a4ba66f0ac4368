//! The VM as every collector sees it: the one implementation of [`Delegate`].
//!
//! What Java means by a root, a reference, a finalizer or a class's lifetime is written here once, as
//! steps that workers claim piece by piece under a budget. The same code therefore serves one thread in a
//! pause, many in parallel, a concurrent thread, and a collector that yields every millisecond.

mod claims;
mod handles;
mod references;
mod roots;
mod trace;
mod unloading;
mod weak;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use molt_gc_api::{
    Budget, Cause, Delegate, Event, HeapDescription, Mutator, Nanos, Object, Progress, RootKind, RootMode,
    RootVisitor, RootWalk, Stall, Step, Trace, TraceSpec, Tracer,
};
use parking_lot::Mutex;

use crate::clock::now;
use crate::continuation;
use crate::engine::{Batches, StackVisitor, watermark};
use crate::model::Class;
use crate::runtime::load::DeadUnit;
use crate::runtime::vm;
use crate::thread::Thread;
use handles::Open;
use trace::OpenTrace;
use unloading::UnloadingCounts;

pub(crate) use references::ReferenceCounts;
pub(crate) use roots::Walk;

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

/// How the delegate tells the observers above it what the collector does.
pub(crate) trait Observer: Send + Sync {
    fn report(&self, event: &Event<'_>);
    fn stalled(&self, stall: Stall, start: Nanos);
    fn record(&self, cycle: u64, findings: Findings);
    fn class_unloaded(&self, cycle: u64, class: &Class);
    fn verify(&self, phase: &str, heap: &HeapDescription<'_>);
    fn wants_breakpoint(&self, name: &str) -> bool;
    fn breakpoint(&self, name: &str);
}

/// What the delegate's steps found in one trace.
#[derive(Default)]
pub(crate) struct Findings {
    pub references: ReferenceCounts,
    pub unloading: Option<UnloadingCounts>,
}

impl Findings {
    /// A cycle may have several traces, of which one is not young.
    pub fn add(&mut self, later: Self) {
        let (sum, more) = (&mut self.references, later.references);
        sum.soft_cleared += more.soft_cleared;
        sum.weak_cleared += more.weak_cleared;
        sum.phantom_cleared += more.phantom_cleared;
        sum.finalizers_queued += more.finalizers_queued;
        sum.soft_age_ms = more.soft_age_ms;
        self.unloading = later.unloading.or(self.unloading.take());
    }
}

pub(crate) struct VmDelegate {
    observer: Arc<dyn Observer>,
    walks: Open<Walk>,
    traces: Open<OpenTrace>,
    /// How many units had been created when classes were last unloaded.
    units_at_last_unloading: AtomicUsize,
    /// Dead units that wait until no walk of the heap can meet their objects.
    unlinked: Mutex<Vec<DeadUnit>>,
}

impl VmDelegate {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        let (walks, traces, units_at_last_unloading, unlinked) = Default::default();
        Self { observer, walks, traces, units_at_last_unloading, unlinked }
    }
}

impl Delegate for VmDelegate {
    fn stop_world(&self, requester: Option<&Mutator>) {
        requester.inspect(|mutator| thread_of(mutator).carrier().enter_safe());
        requester.inspect(|_| vm().threads.cpu.note_leading_pause());
        vm().threads.stop_all();
    }

    fn try_stop_world(&self, patience: Nanos) -> Nanos {
        vm().threads.try_stop_all(Duration::from_nanos(patience)).err().unwrap_or(0)
    }

    fn resume_world(&self, requester: Option<&Mutator>) {
        // SAFETY: the collector pairs this with `stop_world`.
        unsafe { vm().threads.resume_all() };
        requester.inspect(|_| vm().threads.cpu.note_pause_led());
        requester.map(thread_of).inspect(|t| t.carrier().leave_safe(t));
    }

    fn block(&self, mutator: &Mutator, wait: &mut dyn FnMut()) {
        while_safe(Some(mutator), wait);
    }

    fn each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        for carrier in vm().threads.carriers() {
            // SAFETY: the world is stopped, so the context stays mounted.
            unsafe { carrier.mounted().as_ref() }.lend_mutator(&mut *visit);
        }
    }

    fn handshake(&self, requester: Option<&Mutator>, visit: &mut dyn FnMut(&Mutator)) {
        while_safe(requester, || {
            for carrier in vm().threads.carriers() {
                vm().threads.handshake(&carrier, |t| t.lend_mutator(&mut *visit));
            }
        });
    }

    fn arm_thread_repair(&self) {
        vm().threads.carriers().iter().for_each(|carrier| carrier.request_repair());
    }

    fn arm_code_barriers(&self) {
        vm().threads.arm_entry_barriers();
    }

    fn begin_roots(&self, kind: RootKind, mode: RootMode) -> RootWalk {
        RootWalk(self.walks.begin(Walk::new(kind, mode)))
    }

    fn walk_roots(&self, walk: RootWalk, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        self.walks.get(walk.0).advance(visitor, budget)
    }

    fn end_roots(&self, walk: RootWalk) {
        self.walks.end(walk.0);
    }

    fn scan_mutator(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        Batches::run(visitor, mode, |batches| batches.carrier(thread_of(mutator).carrier()));
    }

    fn scan_newest_frames(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        let t = thread_of(mutator);
        Batches::run(visitor, mode, |batches| batches.slot(t.carrier().java_thread.as_ptr()));
        // SAFETY: the thread is stopped or is the caller, and a mutator is its innermost context's.
        t.contexts().for_each(|context| unsafe { watermark::begin(context, mode, visitor) });
    }

    fn scan_older_frames(&self, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        watermark::advance(visitor, budget)
    }

    unsafe fn scan_continuation(&self, owner: Object, mode: RootMode, visitor: &mut dyn RootVisitor) {
        // SAFETY: the caller vouches for the owner.
        Batches::run(visitor, mode, |batches| unsafe { continuation::visit_parked(owner, batches) });
    }

    fn wants_unloading(&self, cause: Cause) -> bool {
        unloading::is_wanted(self, cause)
    }

    fn begin_trace(&self, spec: &TraceSpec) -> Trace {
        Trace(self.traces.begin(OpenTrace::new(self, *spec)))
    }

    unsafe fn discover(&self, trace: Trace, worker: u32, reference: Object) -> bool {
        // SAFETY: the caller vouches for the reference, and that the trace is open.
        unsafe { (*(trace.0 as *const OpenTrace)).references.discover(worker, reference) }
    }

    fn run_step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        self.traces.get(trace.0).run(self, step, tracer, budget)
    }

    fn end_trace(&self, trace: Trace) {
        self.traces.end(trace.0).close(&*self.observer);
    }

    fn verify(&self, phase: &str, heap: &HeapDescription<'_>) {
        self.observer.verify(phase, heap);
    }

    fn wants_breakpoint(&self, name: &str) -> bool {
        self.observer.wants_breakpoint(name)
    }

    fn breakpoint(&self, name: &str) {
        self.observer.breakpoint(name);
    }

    fn now(&self) -> Nanos {
        now()
    }

    fn report(&self, event: &Event<'_>) {
        self.observer.report(event);
    }

    fn report_stall(&self, stall: Stall, start: Nanos) {
        self.observer.stalled(stall, start);
    }
}
