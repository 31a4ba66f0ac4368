//! Continuations, and the virtual threads that are built on them.

use std::iter::successors;

use molt_vm::heap::Root;
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::sync;
use molt_vm::thread::Pinned;
use molt_vm::{Local, Result, Thread, continuation};

use super::zero;

natives! {
    "jdk/internal/vm/ContinuationSupport" {
        "isSupported0" => |_: &mut Thread| true,
    }
    "jdk/internal/vm/Continuation" {
        "enterSpecial" => enter,
        "doYield" => |t: &mut Thread| reason(continuation::try_yield(t)),
        "isPinned0" => pinned_up_to,
        "pin" => continuation::pin,
        "unpin" => continuation::unpin,
    }
    "java/lang/VirtualThread" {
        "takeVirtualThreadListToUnblock" => sync::take_unblocked,
        // The rest are events for JVMTI and JFR.
        "*" => zero,
    }
}

static MOUNTED: KnownField = KnownField::new("java/lang/Thread", "cont");
static PARENT: KnownField = KnownField::new("jdk/internal/vm/Continuation", "parent");
static SCOPE: KnownField = KnownField::new("jdk/internal/vm/Continuation", "scope");

#[inline(always)]
fn enter(t: &mut Thread, continuation: Local, _has_started: bool, is_virtual_thread: bool) -> Result<()> {
    continuation::run(t, continuation, is_virtual_thread)
}

fn reason(pinned: Option<Pinned>) -> i32 {
    pinned.map_or(0, |pinned| pinned as i32)
}

/// Why a yield to `scope` would fail. With no such scope, every mounted continuation counts.
fn pinned_up_to(t: &mut Thread, scope: Option<Local>) -> i32 {
    let innermost = t.carrier().java_thread.get(t).and_then(|carrier| carrier.get_ref(&MOUNTED));
    let mounted = || successors(innermost, |continuation| continuation.get_ref(&PARENT));
    let scope = scope.map(|scope| scope.get(t));
    let target = mounted().position(|continuation| continuation.get_ref(&SCOPE) == scope);
    reason(continuation::pinned(t, target.map_or_else(|| mounted().count(), |depth| depth + 1)))
}
