//! `jdk.internal.foreign.abi`: the natives of the foreign linker.

use molt_vm::{Local, Thread};

use super::Unused;
use super::unsupported::refuse;
use crate::foreign::{downcall, upcall};

natives! {
    "jdk/internal/vm/ForeignLinkerSupport" { "isSupported0" => |_: &mut Thread| true }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "makeDowncallStub" => describe_downcall,
        "freeDowncallStub0" => free_downcall,
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        "makeUpcallStub" => |t: &mut Thread, handle, _abi: Unused, registers| upcall::make_stub(t, handle, registers),
    }
    "jdk/internal/foreign/abi/UpcallStubs" { "freeUpcallStub0" => free_upcall }
    "jdk/internal/foreign/abi/fallback/LibFallback" {
        "*" => |t: &mut Thread| refuse(t, "the JDK's fallback linker"),
    }
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn describe_downcall(
    t: &mut Thread,
    _method_type: Unused,
    _abi: Unused,
    arguments: Local,
    results: Local,
    _needs_buffer: bool,
    _captured_state: i32,
    needs_transition: bool,
) -> i64 {
    downcall::describe(t, arguments, results, !needs_transition)
}

fn free_downcall(_: &mut Thread, signature: i64) -> bool {
    // SAFETY: the JDK calls this once, from the entry point's cleaner.
    unsafe { downcall::free(signature) };
    true
}

fn free_upcall(_: &mut Thread, stub: i64) -> bool {
    // SAFETY: the JDK calls this once, when the stub's arena closes.
    unsafe { upcall::free_stub(stub) };
    true
}
