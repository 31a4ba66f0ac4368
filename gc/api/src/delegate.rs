//! What a collector asks of the VM.

use crate::{
    Budget, Cause, Event, HeapDescription, Mutator, Nanos, Object, Progress, RootKind, RootMode, RootVisitor,
    RootWalk, Stall, Step, Trace, TraceSpec, Tracer,
};

/// The VM, as every collector sees it.
///
/// All that Java means by a reference, a finalizer or a class's lifetime is on this side. A
/// stop-the-world collection is:
///
/// 1. [`stop_world`](Self::stop_world) and [`begin_trace`](Self::begin_trace);
/// 2. walk [`RootKind::STRONG`] and trace, offering each reference object to
///    [`discover`](Self::discover) and each continuation to [`scan_continuation`](Self::scan_continuation);
/// 3. run [`Step::AFTER_MARKING`], finishing the trace after each step;
/// 4. if objects move only now, walk [`RootKind::ALL`] in [`RootMode::All`] to update them;
/// 5. run [`Step::FreeClasses`], [`end_trace`](Self::end_trace) and [`resume_world`](Self::resume_world).
///
/// Calls that take a [`Budget`] are resumable, and workers may make them at the same time: each
/// claims its own share. A `requester` is the calling thread's mutator, or `None` on a collector's
/// own thread. While the world is stopped, the delegate calls neither `allocate` nor `collect`.
///
/// A call that lets its own mutator run again (`resume_world`, `block` or `handshake`) first waits out any
/// other pause that has begun, and makes the thread's [repair](Self::arm_thread_repair) if one is due.
pub trait Delegate: Send + Sync {
    /// Returns once every other mutator is at a safepoint or in native code, and none can attach or
    /// detach. Stops exclude one another; the requester counts as blocked while it waits its turn.
    /// The requester's own roots are walked like any other thread's.
    fn stop_world(&self, requester: Option<&Mutator>);

    /// As [`stop_world`](Self::stop_world) on a collector's own thread, and then returns zero. But if
    /// one thread keeps all the others waiting for longer than `patience`, they are let go. The call then
    /// waits for that thread to come by, and returns when the others went on. The world is running.
    fn try_stop_world(&self, patience: Nanos) -> Nanos {
        let _ = patience;
        self.stop_world(None);
        0
    }

    /// Ends the calling thread's [`stop_world`](Self::stop_world).
    fn resume_world(&self, requester: Option<&Mutator>);

    /// Runs `wait`, which must not touch the heap, with the calling mutator counted as stopped.
    /// This is a safepoint.
    fn block(&self, mutator: &Mutator, wait: &mut dyn FnMut());

    /// Visits every mutator, the requester too. The world is stopped.
    fn each_mutator(&self, visit: &mut dyn FnMut(&Mutator));

    /// Visits every mutator, stopping each only for its own visit. The world does not count as stopped.
    fn handshake(&self, requester: Option<&Mutator>, visit: &mut dyn FnMut(&Mutator));

    /// Makes every mutator call [`Collector::repair_thread`](crate::Collector::repair_thread) before
    /// it next uses the heap. The world is stopped.
    fn arm_thread_repair(&self);

    /// Makes all compiled code call [`Collector::repair_code`](crate::Collector::repair_code) when it
    /// is next entered. The world is stopped.
    fn arm_code_barriers(&self);

    /// Opens a pass over one kind of roots.
    fn begin_roots(&self, kind: RootKind, mode: RootMode) -> RootWalk;

    /// Claims and visits more of the pass.
    fn walk_roots(&self, walk: RootWalk, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress;

    /// Closes a pass, finished or not.
    fn end_roots(&self, walk: RootWalk);

    /// Visits one thread's share of [`RootKind::Threads`]. That thread is stopped, or is the caller.
    fn scan_mutator(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor);

    /// As [`scan_mutator`](Self::scan_mutator), but only the handles, the lock stack and the newest few frames.
    /// The rest lie behind a *watermark*, and do not change until they too have been visited, once and in this
    /// mode: by [`scan_older_frames`](Self::scan_older_frames), or by
    /// [`Collector::repair_frames`](crate::Collector::repair_frames) if the thread needs them first. Any other
    /// walk meanwhile finds them as they were left. The thread's previous scan must be finished.
    fn scan_newest_frames(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        self.scan_mutator(mutator, mode, visitor);
    }

    /// Visits more of the frames behind all threads' watermarks, whether or not the world is stopped. It stops no
    /// thread. After `Done`, every scan begun so far is finished, and each `repair_frames` for it has returned.
    fn scan_older_frames(&self, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        let _ = (visitor, budget);
        Progress::Done
    }

    /// Visits the stack that `owner` holds, if it is parked. It cannot mount during the call.
    ///
    /// # Safety
    /// `owner` is a whole copy of an object of [`Kind::Continuation`](crate::Kind::Continuation).
    /// Only its primitive fields are read, so its references need not be up to date.
    unsafe fn scan_continuation(&self, owner: Object, mode: RootMode, visitor: &mut dyn RootVisitor);

    /// Whether the unloading policy wants a cycle with this cause to unload classes.
    fn wants_unloading(&self, cause: Cause) -> bool;

    /// Opens a trace.
    fn begin_trace(&self, spec: &TraceSpec) -> Trace;

    /// Offers a reference object whose referent is neither null nor known to be live. After `true`
    /// the steps deal with the referent. After `false` the collector traces it as a strong field:
    /// so it is for a recently used soft reference, a retired final reference, and any reference
    /// once the steps have begun. Offering the same object twice is harmless.
    ///
    /// # Safety
    /// `reference` is live and has a referent field. It stays at this address until
    /// [`Step::EnqueueReferences`] is done. Its reference fields need not be up to date, and are
    /// only tested for null.
    unsafe fn discover(&self, trace: Trace, worker: u32, reference: Object) -> bool;

    /// Claims and does more of a step. Each step is complete, on all workers, before the next begins.
    fn run_step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress;

    /// Closes a trace. If no step has run, the trace is abandoned and its discoveries are forgotten.
    fn end_trace(&self, trace: Trace);

    /// Checks every root and object, and ends the process with a report that names `phase` if one is
    /// bad. The world is stopped. Collectors call it if [`HeapConfig::verify`](crate::HeapConfig::verify) is set.
    fn verify(&self, phase: &str, heap: &HeapDescription<'_>);

    /// The clock of all events: the time since the VM started.
    fn now(&self) -> Nanos;

    /// Adds an event to the logs.
    fn report(&self, event: &Event<'_>);

    /// Logs that the calling thread has been held up from `start` until now. It waits for no other thread.
    fn report_stall(&self, stall: Stall, start: Nanos) {
        let _ = (stall, start);
    }

    /// Marks a named point of a concurrent cycle, where a test may hold the calling collector thread.
    /// The world is running, and the caller holds no lock that a mutator's accesses need.
    fn breakpoint(&self, name: &str) {
        let _ = name;
    }

    /// Whether a test waits at this breakpoint, so that a pause which would run past it must end there.
    fn wants_breakpoint(&self, name: &str) -> bool {
        let _ = name;
        false
    }
}
