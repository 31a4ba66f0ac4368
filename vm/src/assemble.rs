//! Puts the layers together.

use std::sync::Arc;

use molt_gc_api::{ClassTable, CollectorFactory, ConfigError, HeapConfig};

use crate::delegate::VmDelegate;
use crate::engine::Engines;
use crate::engine::code::Compiler;
use crate::heap::Heap;
use crate::model::CLASS_TABLE;
use crate::observe::{Observers, dump};
use crate::options::Options;
use crate::runtime::Vm;
use crate::runtime::native::ClassLibrary;
use crate::thread::Threads;

/// The collector that the command line chose, with its settings.
pub struct CollectorChoice {
    pub factory: CollectorFactory,
    pub options: molt_gc_api::Options,
    pub heap: HeapConfig,
}

/// Makes the VM and its heap, with nothing in it. A thread can then attach and load the first classes.
pub fn create(
    options: Options,
    choice: &CollectorChoice,
    library: Box<dyn ClassLibrary>,
    compiler: Option<Box<dyn Compiler>>,
) -> Result<&'static Vm, ConfigError> {
    if Vm::if_created().is_some() {
        return Err(ConfigError("a process can hold only one VM".into()));
    }
    // SAFETY: the table is static, covers every index, and starts null.
    let classes = unsafe { ClassTable::new(CLASS_TABLE.as_ptr()) };
    let observers = Observers::install(&options, choice.factory.name)?;
    let delegate = Arc::new(VmDelegate::new(observers.clone()));
    let collector = (choice.factory.create)(&choice.heap, &choice.options, classes, delegate.clone())?;
    let heap = Heap::install(collector, classes, &options)?;
    let collector = &*heap.collector;
    let vm = Vm {
        threads: Threads::new(collector, delegate, heap.shapes.allocate, options.stack_size),
        options,
        collector_name: choice.factory.name,
        library,
        engine: Engines::install(compiler),
        watcher: observers,
        classes: Default::default(),
        objects: Default::default(),
        exiting: Default::default(),
    };
    let vm = vm.install();
    vm.threads.cpu.note_vm_thread();
    dump::publish_facts();
    collector.start();
    Ok(vm)
}
