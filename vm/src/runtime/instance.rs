//! The one VM of the process. The class library's C code keeps state in statics, so there cannot be two.

use std::fmt::Display;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use molt_gc_api::{Cause, Collector};
use parking_lot::Mutex;

use super::Engine;
use super::exception::Spares;
use super::intern::Interned;
use super::lists::Synchronizers;
use super::load::{Classes, free_deferred_units, return_metadata};
use super::native::ClassLibrary;
use super::pending::PendingList;
use super::sync::{Monitors, Unblocked};
use crate::heap::heap;
use crate::model::Class;
use crate::options::Options;
use crate::thread::{Thread, Threads};

static VM: OnceLock<Vm> = OnceLock::new();

/// How the runtime tells the observers above it what happens.
pub(crate) trait Watcher: Send + Sync {
    /// `source` says where the class came from.
    fn class_loaded(&self, class: &Class, source: &dyn Fn() -> String);
    fn out_of_memory(&self, t: &mut Thread, message: &str);
    /// The collector has been shut down.
    fn exiting(&self);
}

pub struct Vm {
    pub options: Options,
    pub threads: Threads,
    pub collector_name: &'static str,
    pub library: Box<dyn ClassLibrary>,
    pub(crate) engine: &'static dyn Engine,
    pub(crate) watcher: Arc<dyn Watcher>,
    pub(crate) classes: Classes,
    pub(crate) objects: ObjectTables,
    /// The OS thread that is ending the process, or zero. Compiled code reads it.
    pub exiting: AtomicU64,
}

/// What the runtime knows of objects besides their fields.
#[derive(Default)]
pub(crate) struct ObjectTables {
    pub interned: Interned,
    pub monitors: Monitors,
    pub unblocked: Mutex<Unblocked>,
    pub synchronizers: Synchronizers,
    pub pending: PendingList,
    pub spares: OnceLock<Spares>,
    /// Counts slow allocations, for `--gc-stress`.
    pub allocations: AtomicU64,
}

/// # Panics
/// Before the VM is [created](crate::create).
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

impl Vm {
    pub(crate) fn install(self) -> &'static Vm {
        VM.get_or_init(|| self)
    }

    pub fn if_created() -> Option<&'static Vm> {
        VM.get()
    }

    /// Whether C's exit handlers and destructors may have begun to run.
    pub fn is_exiting(&self) -> bool {
        self.exiting.load(SeqCst) != 0
    }

    /// Never returns if another thread is ending the process. The caller is safe. Threads come here on
    /// their way to a C library, whose state its destructors may have freed.
    #[inline]
    pub fn stay_out_of_exit(&self) {
        // SAFETY: neither call has a precondition.
        unsafe {
            while self.is_exiting() && self.exiting.load(SeqCst) != libc::pthread_self() {
                libc::pause();
            }
        }
    }

    /// Ends the process over something that Java code cannot be told.
    pub fn fatal(&self, problem: impl Display) -> ! {
        crate::say!("molt: {problem}");
        // SAFETY: ends the process without running destructors under other threads.
        unsafe { libc::_exit(1) }
    }
}

/// Ends the process as C's `exit` does. Shutdown hooks have run, if they were to.
pub fn halt(t: &mut Thread, status: i32) -> ! {
    t.blocking(|| {
        // SAFETY: `pthread_self` has no precondition.
        let _first_wins = vm().exiting.compare_exchange(0, unsafe { libc::pthread_self() }, SeqCst, SeqCst);
        vm().stay_out_of_exit();
        heap().close();
        vm().watcher.exiting();
        // SAFETY: only one thread comes here, and Rust's statics have no destructors.
        unsafe { libc::exit(status) }
    })
}

/// Makes a call that may collect. Once the VM is exiting, only the thread that ends it comes back, with `None`.
pub(crate) fn with_collector<R>(
    t: &mut Thread,
    call: impl FnOnce(&dyn Collector, &Thread) -> R,
) -> Option<R> {
    heap().while_open(|collector| t.lend_mutator(|_| call(collector, t))).or_else(|| {
        t.blocking(|| vm().stay_out_of_exit());
        None
    })
}

/// Asks for a collection. After [`Cause::LastResort`], the metadata of all dead classes has been freed.
pub fn collect(t: &mut Thread, cause: Cause) {
    with_collector(t, |collector, t| collector.collect(t.mutator(), cause));
    match cause {
        Cause::LastResort => free_deferred_units(t),
        Cause::Explicit => return_metadata(t),
        _ => {}
    }
}
