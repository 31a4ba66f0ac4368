//! Every loaded class by its index, which is what an object's header holds.
//!
//! An index goes through two steps on its way back. It is *withdrawn* when its class dies, after which
//! the VM cannot find the class, and *released* once the collector cannot meet the dead objects either.

use std::sync::atomic::Ordering::{Relaxed, Release};

use molt_gc_api::ClassTable;

use crate::heap::{Mirrored, WeakRoot};
use crate::model::{CLASS_TABLE, ClassRef, MethodRef, WeakClass, WeakMethod};
use crate::runtime::vm;
use crate::thread::Thread;

#[derive(Default)]
pub(super) struct Registry {
    classes: Vec<Option<ClassRef>>,
    free: Vec<u32>,
    loaded: usize,
    unloaded: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    /// Classes and interfaces ever defined; arrays do not count.
    pub loaded: usize,
    pub unloaded: usize,
    pub metadata_bytes: usize,
    /// Unloadable loaders and weak hidden classes ever created.
    pub units_created: usize,
}

pub fn statistics() -> Statistics {
    let Registry { loaded, unloaded, .. } = *vm().classes.registry.lock();
    let (metadata_bytes, units_created) =
        (vm().classes.metaspace.used(), vm().classes.units.created.load(Relaxed));
    Statistics { loaded, unloaded, metadata_bytes, units_created }
}

/// An unused index, unless headers can express no more.
pub(super) fn take_index() -> Option<u32> {
    let mut registry = vm().classes.registry.lock();
    registry.free.pop().or_else(|| {
        let index = registry.classes.len().max(ClassTable::FIRST_CLASS as usize);
        (index < ClassTable::CAPACITY).then(|| {
            registry.classes.resize(index + 1, None);
            index as u32
        })
    })
}

fn is_counted(class: ClassRef) -> bool {
    class.file().is_some() && !class.is_later_edition()
}

pub(super) fn enter(class: ClassRef) {
    CLASS_TABLE[class.index as usize].store(std::ptr::from_ref(&class.layout).cast_mut(), Release);
    let mut registry = vm().classes.registry.lock();
    registry.classes[class.index as usize] = Some(class);
    registry.loaded += usize::from(is_counted(class));
}

pub(super) fn withdraw(class: ClassRef) {
    let mut registry = vm().classes.registry.lock();
    registry.classes[class.index as usize] = None;
    registry.unloaded += usize::from(is_counted(class));
}

pub(super) fn release_index(index: u32) {
    CLASS_TABLE[index as usize].store(std::ptr::null_mut(), Release);
    vm().classes.registry.lock().free.push(index);
}

/// The class that an entry in a live class's display stands for.
pub(super) fn supertype_by_index(index: u32) -> ClassRef {
    vm().classes.registry.lock().classes[index as usize].expect("a supertype outlives its subtypes")
}

/// The class with this index, if there is one and it is not dead. Profiles hold such indices.
pub fn class_by_index(t: &Thread, index: u32) -> Option<ClassRef> {
    let registry = vm().classes.registry.lock();
    registry.classes.get(index as usize)?.filter(|class| class.mirror.get_weak(t).is_some())
}

pub fn live_class(t: &Thread, weak: WeakClass) -> Option<ClassRef> {
    class_by_index(t, weak.index).filter(|class| class.downgrade() == weak)
}

/// `None` if it has been unloaded, or no class file declares it. It stays in the caller's scope of handles.
pub fn live_method(t: &Thread, weak: WeakMethod) -> Option<MethodRef> {
    let class = live_class(t, weak.class)?;
    class.mirror(t).local();
    Some(class.methods.get(usize::from(weak.index?))?.this())
}

/// Every live class, interface and array class that Java can know of. Handles in the current scope keep them.
pub fn loaded_classes(t: &Thread) -> Vec<ClassRef> {
    let mut classes = Vec::new();
    each_registered_class(|class| classes.extend(class.mirror.get_weak(t).map(|it| (it.local(), class).1)));
    // A later edition has no name in its loader, and neither has a class whose definition failed at its end.
    classes.retain(|class| {
        let element = class.innermost();
        let is_named = || element.loader.find_loaded(&element.name) == Some(element);
        element.hidden || class.is_array() && element.is_primitive() || is_named()
    });
    classes
}

/// Visits every class that has not been unlinked, dead or not. None can be unlinked meanwhile.
pub(crate) fn each_registered_class(visit: impl FnMut(ClassRef)) {
    vm().classes.registry.lock().classes.iter().flatten().copied().for_each(visit);
}
