//! `java.lang.ref`, and `System.gc()`. What a reference means to a collector is in the VM's delegate.

use molt_gc_api::Cause;
use molt_vm::observe::activity;
use molt_vm::runtime::{self, has_pending_references, take_pending_references, wait_for_pending_references};
use molt_vm::{Local, Thread, clock, vm};

use super::runtime_beans::millis;
use super::zero;

natives! {
    "java/lang/ref/Reference" {
        "refersTo0" => refers_to,
        "clear0" => clear,
        "hasReferencePendingList" => |_: &mut Thread| has_pending_references(),
        "waitForReferencePendingList" => wait_for_pending_references,
        "getAndClearReferencePendingList" => |t: &mut Thread| take_pending_references(t),
    }
    "java/lang/ref/PhantomReference" {
        "refersTo0" => refers_to,
        "clear0" => clear,
    }
    "java/lang/ref/Finalizer" {
        "isFinalizationEnabled" => |_: &mut Thread| molt_vm::vm().options.finalizes,
        "reportComplete" => zero,
    }
    "java/lang/Runtime" {
        "gc" => collect,
    }
    "sun/rmi/transport/GC" {
        "maxObjectInspectionAge" => inspection_age,
    }
}

fn collect(t: &mut Thread) {
    if !vm().options.ignore_explicit_gc {
        runtime::collect(t, Cause::Explicit);
    }
}

/// RMI calls `System.gc()` when this grows too long, to learn which remote objects have died.
fn inspection_age(_: &mut Thread) -> i64 {
    let seen = activity().statistics().whole_heap_seen;
    millis(clock::now() - seen)
}

fn refers_to(t: &mut Thread, this: Local, object: Option<Local>) -> bool {
    this.get(t).refers_to(object.map(|object| object.get(t)))
}

fn clear(t: &mut Thread, this: Local) {
    this.get(t).clear_referent();
}
