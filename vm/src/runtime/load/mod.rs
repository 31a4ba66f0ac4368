//! Loading and defining classes (JVMS 5.3), and undoing that.
//!
//! A class passes through `find`, `define`, `build` and `mirror` to become `Loaded`. It belongs to a
//! [`Unit`](crate::model::Unit), which keeps alive, through the heap, every class that it has been given by
//! name. So no live metadata points to dead metadata.

mod array;
mod build;
mod define;
mod edition;
mod find;
mod layout;
mod loader;
mod metaspace;
mod mirror;
pub(crate) mod module;
mod registry;
mod unit;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::Result;
use super::known::{CLASS, KnownClass, OBJECT, OBJECT_ARRAY, STRING};
use super::link::link;
use super::resolve::PolymorphicMethods;
use crate::model::{ClassRef, Global, LoaderRef, Module};
use crate::thread::Thread;
use metaspace::Metaspace;
pub(crate) use metaspace::return_metadata;
use registry::Registry;
use unit::Units;

pub use array::{array_of, primitive_array_class, primitive_class};
pub(crate) use build::Blueprint;
pub use define::{DefineFlags, Definition, define_class};
pub(crate) use edition::new_edition;
pub use find::{
    boot_packages, class_of_descriptor, find_boot_class, find_class, find_loaded, load_class,
    loaded_boot_class,
};
pub use loader::{boot_loader, loader_of};
pub use mirror::{class_of_mirror, mirror_class_offset};
pub use module::{ModuleDeclaration, define_module, module_of, module_with_package, set_boot_unnamed_module};
pub(crate) use registry::each_registered_class;
pub use registry::{class_by_index, live_class, live_method, loaded_classes, statistics};
pub use unit::{DeadUnit, unlink, unlink_class, unloadable_units};
pub(crate) use unit::{defer_freeing, depend_on, free_deferred_units, keep};

/// What loading, linking and resolving keep beside the classes themselves.
#[derive(Default)]
pub(crate) struct Classes {
    registry: Mutex<Registry>,
    serials: AtomicU64,
    secondary_types: AtomicU32,
    metaspace: Metaspace,
    units: Units,
    boot_loader: OnceLock<LoaderRef>,
    java_base: OnceLock<Arc<Module>>,
    /// By `Kind`.
    primitives: [OnceLock<ClassRef>; 10],
    /// The null slot of each class without static references.
    no_statics: OnceLock<Global>,
    /// Set once `Class` and `Object[]` are loaded, before there is a second thread.
    can_make_mirrors: AtomicBool,
    creating_loader: Mutex<()>,
    /// Makes checking a constraint and binding a name one step.
    pub constraining: Mutex<()>,
    /// Held from a change to the hierarchy until the compiled code that it breaks is invalid, so that no
    /// other thread can link and instantiate a class that breaks the same code.
    /// Only it and the next are held across a safepoint, and their waiters are safe.
    pub linking: Mutex<()>,
    /// Held while classes change their editions.
    pub redefining: Mutex<()>,
    pub expects_redefinition: AtomicBool,
    /// Stands for every class's initialisation lock, which is only ever held for a moment.
    pub initializing: Mutex<()>,
    pub initialized: Condvar,
    pub polymorphic: Mutex<PolymorphicMethods>,
}

/// Loads the classes that the VM needs before any Java code runs, and the primitive types.
pub fn bootstrap(t: &mut Thread) -> Result<()> {
    static CLASS_LOADER: KnownClass = KnownClass::new("java/lang/ClassLoader");

    for class in [&OBJECT, &CLASS, &STRING, &CLASS_LOADER] {
        let class = class.load(t)?;
        link(t, class)?;
    }
    OBJECT_ARRAY.load(t)?;
    array::make_primitives(t)?;
    mirror::furnish_early_classes(t)
}
