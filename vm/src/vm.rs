//! The one VM of the process. The class library's C code keeps state in statics, so there cannot be two.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;

use molt_gc_api::{ClassTable, CollectorFactory, ConfigError, HeapConfig, Layout};

use crate::code::Compiler;
use crate::heap::{Globals, Heap};
use crate::native::ClassLibrary;
use crate::thread::{Thread, Threads};
use crate::{Options, delegate, dump};

static VM: OnceLock<Vm> = OnceLock::new();

/// Layouts by class index. Pages that no class has reached take no memory.
pub(crate) static CLASS_TABLE: [AtomicPtr<Layout>; ClassTable::CAPACITY] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; ClassTable::CAPACITY];

/// Where compiled code finds a class by its index.
pub fn class_table_address() -> usize {
    CLASS_TABLE.as_ptr() as usize
}

pub struct Vm {
    pub heap: Heap,
    pub options: Options,
    pub threads: Threads,
    pub globals: Globals,
    pub collector_name: &'static str,
    pub library: Box<dyn ClassLibrary>,
    /// `None` with `-Xint`.
    pub compiler: Option<Box<dyn Compiler>>,
    /// The OS thread that is ending the process.
    exiting: OnceLock<libc::pthread_t>,
}

/// The collector that the command line chose, with its settings.
pub struct CollectorChoice {
    pub factory: CollectorFactory,
    pub options: molt_gc_api::Options,
    pub heap: HeapConfig,
}

/// # Panics
/// Before [`Vm::create`].
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

impl Vm {
    /// Makes the heap, and nothing in it. A thread can then attach and load the first classes.
    pub fn create(
        options: Options,
        choice: &CollectorChoice,
        library: Box<dyn ClassLibrary>,
        compiler: Option<Box<dyn Compiler>>,
    ) -> Result<&'static Vm, ConfigError> {
        // SAFETY: the table is static, covers every index, and starts null.
        let classes = unsafe { ClassTable::new(CLASS_TABLE.as_ptr()) };
        let delegate = delegate::create(&options, choice.factory.name)?;
        let collector = (choice.factory.create)(&choice.heap, &choice.options, classes, delegate)?;
        let created = Vm {
            heap: Heap::new(collector, classes, &options)?,
            options,
            threads: Threads::new(),
            globals: Globals::new(),
            collector_name: choice.factory.name,
            library,
            compiler,
            exiting: OnceLock::new(),
        };
        VM.set(created).map_err(|_| ConfigError("a process can hold only one VM".into()))?;
        dump::publish_facts();
        vm().heap.collector.start();
        Ok(vm())
    }

    pub fn if_created() -> Option<&'static Vm> {
        VM.get()
    }

    /// Whether C's exit handlers and destructors may have begun to run.
    pub fn is_exiting(&self) -> bool {
        self.exiting.get().is_some()
    }

    /// Never returns if another thread is ending the process. The caller is safe. Threads come here on
    /// their way to a C library, whose state its destructors may have freed.
    #[inline]
    pub fn stay_out_of_exit(&self) {
        // SAFETY: neither call has a precondition.
        unsafe {
            while self.exiting.get().is_some_and(|&thread| thread != libc::pthread_self()) {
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

impl Thread {
    /// Ends the process as C's `exit` does. Shutdown hooks have run, if they were to.
    pub fn halt(&mut self, status: i32) -> ! {
        self.blocking(|| {
            // SAFETY: `pthread_self` has no precondition.
            vm().exiting.get_or_init(|| unsafe { libc::pthread_self() });
            vm().stay_out_of_exit();
            delegate::shut_down();
            // SAFETY: only one thread comes here, and Rust's statics have no destructors.
            unsafe { libc::exit(status) }
        })
    }

    #[inline(always)]
    pub fn heap(&self) -> &'static Heap {
        // SAFETY: threads attach through the VM, so it exists.
        &unsafe { VM.get().unwrap_unchecked() }.heap
    }
}
