//! [`Delegate`] across the boundary: from the VM into a table, and from a table into a Rust plugin.

use std::ffi::c_void;
use std::sync::Arc;

use super::bridge::read_sized;
use super::tracer::{ForeignTracer, ForeignVisitor, lend_tracer, lend_visitor};
use super::{Callback, DelegateTable, TracerTable, VisitorTable};
use crate::{
    Budget, Cause, ConfigError, Delegate, Event, HeapDescription, Mutator, Nanos, Object, Progress, RootKind,
    RootMode, RootVisitor, RootWalk, Step, Text, Trace, TraceSpec, Tracer,
};

bridge! {
    DelegateTable, Arc<dyn Delegate>, delegate_methods;
    fn stop_world(self: &Self, requester: Option<&Mutator>);
    fn resume_world(self: &Self, requester: Option<&Mutator>);
    fn arm_thread_repair(self: &Self);
    fn arm_code_barriers(self: &Self);
    fn begin_roots(self: &Self, kind: RootKind, mode: RootMode) -> RootWalk;
    fn end_roots(self: &Self, walk: RootWalk);
    fn wants_unloading(self: &Self, cause: Cause) -> bool;
    fn begin_trace(self: &Self, spec: &TraceSpec) -> Trace;
    [unsafe] fn discover(self: &Self, trace: Trace, worker: u32, reference: Object) -> bool;
    fn end_trace(self: &Self, trace: Trace);
    fn verify(self: &Self, phase: &str as Text<'_>, heap: &HeapDescription<'_>);
    fn now(self: &Self) -> Nanos;
    fn report(self: &Self, event: &Event<'_>);
    fn breakpoint(self: &Self, name: &str as Text<'_>);
    fn wants_breakpoint(self: &Self, name: &str as Text<'_>) -> bool;
    fn try_stop_world(self: &Self, patience: Nanos) -> Nanos;
}

/// The VM's delegate with the table that a plugin holds. It is boxed, since the table points into it.
pub(super) struct ExportedDelegate {
    delegate: Arc<dyn Delegate>,
    pub table: DelegateTable,
}

impl ExportedDelegate {
    pub fn new(delegate: Arc<dyn Delegate>) -> Box<Self> {
        let mut exported = Box::new(Self { delegate, table: DelegateTable::default() });
        exported.table = DelegateTable {
            block: Some(block),
            each_mutator: Some(each_mutator),
            handshake: Some(handshake),
            walk_roots: Some(walk_roots),
            scan_mutator: Some(scan_mutator),
            scan_continuation: Some(scan_continuation),
            run_step: Some(run_step),
            ..DelegateTable::forwarding(&raw mut exported.delegate)
        };
        exported
    }
}

/// # Safety
/// The state is that of an [`ExportedDelegate`]'s table.
unsafe fn exported<'a>(state: *mut c_void) -> &'a dyn Delegate {
    // SAFETY: the caller's promise.
    unsafe { &**state.cast::<Arc<dyn Delegate>>() }
}

unsafe extern "C" fn block(state: *mut c_void, mutator: &Mutator, wait: Callback<Mutator>) {
    // SAFETY: the state is the table's own, and the callback is used only during this call.
    unsafe { exported(state).block(mutator, &mut || wait.run(mutator)) }
}

unsafe extern "C" fn each_mutator(state: *mut c_void, visit: Callback<Mutator>) {
    // SAFETY: as in `block`.
    unsafe { exported(state).each_mutator(&mut |mutator| visit.run(mutator)) }
}

unsafe extern "C" fn handshake(state: *mut c_void, requester: Option<&Mutator>, visit: Callback<Mutator>) {
    // SAFETY: as in `block`.
    unsafe { exported(state).handshake(requester, &mut |mutator| visit.run(mutator)) }
}

unsafe extern "C" fn walk_roots(
    state: *mut c_void,
    walk: RootWalk,
    visitor: *const VisitorTable,
    budget: &mut Budget,
) -> Progress {
    // SAFETY: the state is the table's own, and the visitor is used only during this call.
    unsafe { exported(state).walk_roots(walk, &mut ForeignVisitor::new(visitor), budget) }
}

unsafe extern "C" fn scan_mutator(
    state: *mut c_void,
    mutator: &Mutator,
    mode: RootMode,
    visitor: *const VisitorTable,
) {
    // SAFETY: as in `walk_roots`.
    unsafe { exported(state).scan_mutator(mutator, mode, &mut ForeignVisitor::new(visitor)) }
}

unsafe extern "C" fn scan_continuation(
    state: *mut c_void,
    owner: Object,
    mode: RootMode,
    visitor: *const VisitorTable,
) {
    // SAFETY: as in `walk_roots`, and the plugin vouches for the owner.
    unsafe { exported(state).scan_continuation(owner, mode, &mut ForeignVisitor::new(visitor)) }
}

unsafe extern "C" fn run_step(
    state: *mut c_void,
    trace: Trace,
    step: Step,
    tracer: *const TracerTable,
    budget: &mut Budget,
) -> Progress {
    // SAFETY: as in `walk_roots`.
    unsafe { exported(state).run_step(trace, step, &mut ForeignTracer::new(tracer), budget) }
}

/// The VM, as a Rust plugin sees it.
pub(super) struct ForeignDelegate {
    table: DelegateTable,
}

// SAFETY: the table stands for a `Delegate`, which any thread may call.
unsafe impl Send for ForeignDelegate {}
// SAFETY: as above.
unsafe impl Sync for ForeignDelegate {}

/// Calls an entry that takes a callback or a visitor.
macro_rules! call {
    ($self:ident.$entry:ident($($argument:expr),*)) => {{
        let entry = $self.table.$entry.expect("a delegate has every entry");
        // SAFETY: the entry has the contract of the method that it is named after.
        unsafe { entry($self.table.state, $($argument),*) }
    }};
}

impl ForeignDelegate {
    /// # Safety
    /// The table outlives the result.
    pub unsafe fn new(table: *const DelegateTable) -> Result<Self, ConfigError> {
        // SAFETY: the caller's promise.
        let table = unsafe { read_sized(table) };
        if table.size < size_of::<DelegateTable>() {
            return Err(ConfigError("it was built for a later Molt: upgrade Molt, or rebuild it".into()));
        }
        Ok(Self { table })
    }

    fn lacking(&self, entry: &str) -> &Self {
        panic!("the delegate has no `{entry}`")
    }
}

#[deny(clippy::missing_trait_methods)]
impl Delegate for ForeignDelegate {
    delegate_methods!();

    fn block(&self, mutator: &Mutator, wait: &mut dyn FnMut()) {
        Callback::lend(|_| wait(), |wait| call!(self.block(mutator, wait)));
    }

    fn each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        Callback::lend(visit, |visit| call!(self.each_mutator(visit)));
    }

    fn handshake(&self, requester: Option<&Mutator>, visit: &mut dyn FnMut(&Mutator)) {
        Callback::lend(visit, |visit| call!(self.handshake(requester, visit)));
    }

    fn walk_roots(&self, walk: RootWalk, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        lend_visitor(visitor, |visitor| call!(self.walk_roots(walk, visitor, budget)))
    }

    fn scan_mutator(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        lend_visitor(visitor, |visitor| call!(self.scan_mutator(mutator, mode, visitor)));
    }

    unsafe fn scan_continuation(&self, owner: Object, mode: RootMode, visitor: &mut dyn RootVisitor) {
        lend_visitor(visitor, |visitor| call!(self.scan_continuation(owner, mode, visitor)));
    }

    fn run_step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        lend_tracer(tracer, |tracer| call!(self.run_step(trace, step, tracer, budget)))
    }
}
