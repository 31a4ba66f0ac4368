//! [`Delegate`] across the boundary: from the VM into a table, and from a table into a Rust plugin.

use std::ffi::c_void;
use std::sync::Arc;

use super::bridge::read_sized;
use super::tracer::ForeignTracer;
use super::{Callback, DelegateTable, TracerTable, VisitorTable};
use crate::{
    Budget, Cause, ConfigError, Delegate, Event, HeapDescription, Mutator, Nanos, Object, Progress, RootKind,
    RootMode, RootVisitor, RootWalk, Stall, Step, Text, Trace, TraceSpec, Tracer,
};

bridge! {
    self.delegate: DelegateTable, Arc<dyn Delegate>;
    delegate_methods {
        fn stop_world(&self, requester: Option<&Mutator>);
        fn try_stop_world(&self, patience: Nanos) -> Nanos;
        fn resume_world(&self, requester: Option<&Mutator>);
        fn each_mutator(&self, visit: &mut dyn FnMut(&Mutator) as Callback<Mutator>);
        fn handshake(
            &self, requester: Option<&Mutator>, visit: &mut dyn FnMut(&Mutator) as Callback<Mutator>
        );
        fn arm_thread_repair(&self);
        fn arm_code_barriers(&self);
        fn begin_roots(&self, kind: RootKind, mode: RootMode) -> RootWalk;
        fn walk_roots(
            &self, walk: RootWalk, visitor: &mut dyn RootVisitor as VisitorTable, budget: &mut Budget
        ) -> Progress;
        fn end_roots(&self, walk: RootWalk);
        fn scan_mutator(
            &self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor as VisitorTable
        );
        fn scan_newest_frames(
            &self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor as VisitorTable
        );
        fn scan_older_frames(
            &self, visitor: &mut dyn RootVisitor as VisitorTable, budget: &mut Budget
        ) -> Progress;
        [unsafe] fn scan_continuation(
            &self, owner: Object, mode: RootMode, visitor: &mut dyn RootVisitor as VisitorTable
        );
        fn wants_unloading(&self, cause: Cause) -> bool;
        fn begin_trace(&self, spec: &TraceSpec) -> Trace;
        [unsafe] fn discover(&self, trace: Trace, worker: u32, reference: Object) -> bool;
        fn run_step(
            &self, trace: Trace, step: Step, tracer: &mut dyn Tracer as TracerTable, budget: &mut Budget
        ) -> Progress;
        fn end_trace(&self, trace: Trace);
        fn verify(&self, phase: &str as Text, heap: &HeapDescription<'_>);
        fn now(&self) -> Nanos;
        fn report(&self, event: &Event<'_>);
        fn report_stall(&self, stall: Stall, start: Nanos);
        fn breakpoint(&self, name: &str as Text);
        fn wants_breakpoint(&self, name: &str as Text) -> bool;
    }
}

/// Gives `delegate` away for good: a plugin's thread may still be ending its cycle after `destroy`.
pub(super) fn export(delegate: Arc<dyn Delegate>) -> &'static DelegateTable {
    let state = Box::leak(Box::new(delegate));
    Box::leak(Box::new(DelegateTable { block: Some(block), ..DelegateTable::forwarding(state) }))
}

/// Unlike the method's closure, the entry's callback takes the mutator.
unsafe extern "C" fn block(state: *mut c_void, mutator: &Mutator, wait: Callback<Mutator>) {
    // SAFETY: the state is the table's own, and the callback is used only during this call.
    unsafe { (*state.cast::<Arc<dyn Delegate>>()).block(mutator, &mut || wait.run(mutator)) }
}

/// The VM, as a Rust plugin sees it.
pub(super) struct ForeignDelegate {
    delegate: DelegateTable,
}

// SAFETY: the table stands for a `Delegate`, which any thread may call.
unsafe impl Send for ForeignDelegate {}
// SAFETY: as above.
unsafe impl Sync for ForeignDelegate {}

impl ForeignDelegate {
    /// # Safety
    /// The table outlives the result.
    pub unsafe fn new(table: *const DelegateTable) -> Result<Self, ConfigError> {
        // SAFETY: the caller's promise.
        let table = unsafe { read_sized(table) };
        if table.size < size_of::<DelegateTable>() {
            return Err(ConfigError("it was built for a later Molt: upgrade Molt, or rebuild it".into()));
        }
        Ok(Self { delegate: table })
    }

    fn lacking(&self, table: &str, entry: &str) -> &Self {
        panic!("the {table} has no `{entry}`")
    }
}

#[deny(clippy::missing_trait_methods)]
impl Delegate for ForeignDelegate {
    delegate_methods!();

    fn block(&self, mutator: &Mutator, wait: &mut dyn FnMut()) {
        let entry = self.delegate.block.expect("a delegate has every entry");
        // SAFETY: the entry has this method's contract.
        unsafe { entry(self.delegate.state, mutator, Callback::new(&mut |_| wait())) }
    }
}
