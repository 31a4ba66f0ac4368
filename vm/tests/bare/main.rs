//! The model, the heap and the delegate in a VM that has no JDK, and runs no bytecode.

mod delegate;
mod heap;
mod library;
mod model;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use molt_gc_api::{CollectorFactory, Delegate, HeapConfig};
use molt_vm::runtime::load;
use molt_vm::{CollectorChoice, Options, Result, Thread, Vm};

/// What the collector was given.
static DELEGATE: OnceLock<Arc<dyn Delegate>> = OnceLock::new();

fn create() -> &'static Vm {
    let factory = CollectorFactory {
        create: |heap, options, classes, delegate| {
            DELEGATE.get_or_init(|| delegate.clone());
            (molt_gc_serial::FACTORY.create)(heap, options, classes, delegate)
        },
        ..molt_gc_serial::FACTORY
    };
    let heap = HeapConfig { max_bytes: Some(16 << 20), verify: true, ..HeapConfig::default() };
    let choice = CollectorChoice { factory, options: molt_gc_api::Options::new(factory.options), heap };
    let vm = molt_vm::create(Options::default(), &choice, Box::new(library::Tiny), None).unwrap();
    vm.threads.attach().unwrap().thread().unblocked(load::bootstrap).unwrap();
    vm
}

/// Runs a test on an attached thread. Tests take turns, as a process has one VM.
fn in_vm(test: impl FnOnce(&mut Thread) -> Result<()>) {
    static VM: Mutex<Option<&Vm>> = Mutex::new(None);
    let mut turn = VM.lock().unwrap();
    let mut attachment = turn.get_or_insert_with(create).threads.attach().unwrap();
    let outcome = attachment.thread().unblocked(|t| catch_unwind(AssertUnwindSafe(|| test(t))));
    drop((attachment, turn));
    outcome.unwrap_or_else(|panic| resume_unwind(panic)).expect("nothing is thrown");
}

/// Whether `misuse` panics, and so does no harm.
fn is_refused<R>(misuse: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(misuse)).is_err()
}
