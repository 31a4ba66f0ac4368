//! The native methods that belong to the VM, written in Rust. They are found by name before JNI is
//! tried, so the JDK's C code is left with the natives that only talk to the operating system.

#[macro_use]
mod binding;

mod array;
#[cfg(test)]
mod census;
mod checksum;
mod class;
mod collector_beans;
mod constant_pool;
mod continuation;
mod counters;
mod diagnostics;
mod flags;
mod flight_recorder;
mod instrument;
mod invoke;
mod linker;
mod loader;
mod memory_beans;
mod module;
mod notifications;
mod object;
mod raw_access;
mod raw_memory;
mod reference;
mod reflection;
mod runtime_beans;
mod stack_trace;
mod stack_walker;
mod system;
mod thread;
mod thread_beans;
mod thread_snapshot;
mod unsupported;

use molt_classfile::{Kind, Utf8};
use molt_vm::runtime::native::NativeFn;
use molt_vm::{MethodRef, Thread, Value};

use binding::{Binding, ClassNatives, Parameter, Unused};

const ALL: &[&[ClassNatives]] = &[
    array::NATIVES,
    checksum::NATIVES,
    class::NATIVES,
    collector_beans::NATIVES,
    constant_pool::NATIVES,
    continuation::NATIVES,
    counters::NATIVES,
    diagnostics::NATIVES,
    flags::NATIVES,
    flight_recorder::NATIVES,
    instrument::NATIVES,
    invoke::NATIVES,
    linker::NATIVES,
    loader::NATIVES,
    memory_beans::NATIVES,
    module::NATIVES,
    notifications::NATIVES,
    object::NATIVES,
    raw_access::NATIVES,
    raw_memory::NATIVES,
    reference::NATIVES,
    reflection::NATIVES,
    runtime_beans::NATIVES,
    stack_trace::NATIVES,
    stack_walker::NATIVES,
    system::NATIVES,
    thread::NATIVES,
    thread_beans::NATIVES,
    thread_snapshot::NATIVES,
    unsupported::NATIVES,
];

/// The Rust implementation of a native method of the JDK, if it has one.
pub(crate) fn find(method: MethodRef) -> Option<NativeFn> {
    let mut bindings = bindings_of(&method.class.name).filter(|_| method.class.loader.is_privileged());
    if method.name() == "registerNatives" {
        // It would register HotSpot's functions for the methods that are bound here.
        return bindings.next().map(|_| -> NativeFn { |_, _| Ok(Value::Void) });
    }
    if method.name() == "linkToNative" && method.index.is_none() {
        // The VM has made this method for one descriptor.
        return Some(crate::foreign::downcall::call);
    }
    bindings.find_map(|binding| binding.function_for(method))
}

fn bindings_of(class: &Utf8) -> impl Iterator<Item = &'static Binding> {
    ALL.iter()
        .copied()
        .flatten()
        .filter(move |natives| class == natives.class)
        .flat_map(|natives| natives.bindings)
}

/// For a native that has nothing to do in Molt. It returns nothing, zero, false or null.
fn zero(_: &mut Thread, method: MethodRef) -> Value {
    match method.result {
        Kind::Void => Value::Void,
        Kind::Reference => Value::NULL,
        Kind::Long => Value::Long(0),
        Kind::Float => Value::Float(0.0),
        Kind::Double => Value::Double(0.0),
        _ => Value::Int(0),
    }
}
