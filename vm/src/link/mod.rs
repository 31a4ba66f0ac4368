//! Loading, linking, resolving and initialising classes (JVMS chapter 5), and undoing it all.
//!
//! A class passes through [`load`], [`define`], [`build`] and [`mirror`] to become `Loaded`, through
//! [`linking`] and [`dispatch`] to become `Linked`, and then through [`initialize`]. Its symbolic
//! references are turned into metadata by [`resolve`] and [`constant`], and remembered in [`cache`].
//!
//! Every class belongs to a [`Unit`]. A unit keeps alive, through the heap, every class that it has
//! been given by name, so no live metadata points to dead metadata.
//!
//! No lock here is held across a safepoint, except the one in [`linking`], whose waiters are safe.

mod access;
mod array;
mod build;
mod cache;
mod constant;
mod constraint;
mod define;
mod describe;
mod dispatch;
mod finals;
mod hierarchy;
mod initialize;
mod intern;
mod invoke;
mod layout;
mod linking;
mod load;
mod loader;
mod lookup;
pub mod member_name;
mod metaspace;
mod mirror;
mod module;
mod registry;
mod resolve;
mod unit;

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

pub use access::{are_nestmates, nest_host, nest_members};
pub use array::{array_of, primitive_array_class, primitive_class};
pub use constant::{Loadable, resolve_constant, resolved_constant};
pub use define::{DefineFlags, Definition, define_class};
pub use describe::{describe_failed_cast, describe_failed_selection, describe_method};
pub use hierarchy::{Assumption, sole_subtype, unique_target};
pub use initialize::initialize;
pub use intern::{intern, intern_pieces, intern_utf8, sweep_interned};
pub use invoke::{resolve_call_site, resolved_call_site};
pub use linking::link;
pub use load::{
    boot_packages, class_of_descriptor, find_boot_class, find_class, load_class, loaded_boot_class,
};
pub use loader::{Loader, LoaderRef, boot_loader, loader_of};
pub use member_name::{member_target, method_handle_target, method_of_resolved_name, resolved_method_name};
pub use mirror::{class_of_mirror, mirror_class_offset};
pub use module::{Audience, Module, ModuleDeclaration, define_module, module_of, set_boot_unnamed_module};
pub(crate) use registry::each_registered_class;
pub use registry::{Statistics, WeakMethod, class_by_index, loaded_classes, statistics};
pub use resolve::{
    CallTarget, resolve_call, resolve_class, resolve_field, resolved_call, resolved_class, resolved_field,
};
pub use unit::{DeadUnit, Unit, UnitRef, unlink, unlink_class, unloadable_units};

use crate::exception::Result;
use crate::known::{CLASS, KnownClass, OBJECT, OBJECT_ARRAY, STRING};
use crate::model::{Class, ClassRef};
use crate::thread::Thread;

/// The linker's own state for a class.
pub struct Linkage {
    unit: UnitRef,
    module: Arc<Module>,
    /// Unlike its index and its address, this is never another class's.
    serial: u64,
    /// Whether the class is the JDK's own, and so goes unverified.
    trusted: bool,
    instance: layout::InstanceLayout,
    /// What each `Location::StaticPrimitive` points to.
    _static_cells: Box<[AtomicU64]>,
    array: OnceLock<ClassRef>,
    nest_host: OnceLock<ClassRef>,
    /// The indices of the final fields that bytecode outside the initialisers writes.
    rewritten_finals: OnceLock<Box<[u16]>>,
    subtypes: hierarchy::Subtypes,
    /// Identifies the thread that runs the initialiser.
    initializer: AtomicUsize,
    initialization_failure: OnceLock<Box<initialize::Failure>>,
    resolved: cache::Cache,
}

impl Class {
    pub fn unit(&self) -> UnitRef {
        self.linkage.unit
    }

    pub fn module(&self) -> &Module {
        &self.linkage.module
    }

    /// The class of arrays of this one, if it has been made.
    pub fn array_class(&self) -> Option<ClassRef> {
        self.linkage.array.get().copied()
    }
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
