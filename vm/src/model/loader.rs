//! The VM's record of a class loader: the names that it has given a meaning, and its modules.

use std::sync::Arc;

use hashbrown::{HashMap, HashTable};
use molt_classfile::Utf8;
use parking_lot::{Mutex, RwLock};

use super::constraint::Constraints;
use super::{ClassRef, Global, Meta, Module, UnitRef, hash_of};

pub type LoaderRef = Meta<Loader>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoaderRole {
    Boot,
    Platform,
    Application,
    Custom,
}

pub struct Loader {
    role: LoaderRole,
    unit: UnitRef,
    /// The slot of the `ClassLoader`; `None` for the boot loader.
    pub(crate) object: Option<Global>,
    /// The classes that it defined or initiated, by name.
    classes: RwLock<HashTable<ClassRef>>,
    /// The classes whose supertypes are being loaded, each with the thread that does so.
    pub(crate) deriving: Mutex<Vec<(usize, Box<Utf8>)>>,
    pub(crate) constraints: Constraints,
    pub(crate) packages: RwLock<Packages>,
    pub(crate) unnamed_module: Arc<Module>,
}

/// A loader's named modules, and the packages that they own.
#[derive(Default)]
pub(crate) struct Packages {
    pub modules: Vec<Arc<Module>>,
    pub by_package: HashMap<Box<Utf8>, Arc<Module>>,
}

impl Loader {
    /// Makes the loader whose unit this is.
    pub(crate) fn create(role: LoaderRole, unit: UnitRef, object: Option<Global>) -> LoaderRef {
        let (classes, deriving, constraints, packages, unnamed_module) = Default::default();
        let loader = Loader { role, unit, object, classes, deriving, constraints, packages, unnamed_module };
        // SAFETY: the unit owns the box until it is unloaded.
        unsafe { Meta::new(&**unit.loader.get_or_init(|| Box::new(loader))) }
    }

    pub fn is_boot(&self) -> bool {
        self.role == LoaderRole::Boot
    }

    /// Whether it is the boot, platform or application loader, none of which is ever unloaded.
    pub fn is_builtin(&self) -> bool {
        self.role != LoaderRole::Custom
    }

    /// Whether it may define `java.*` classes and use the JDK's annotations.
    pub fn is_privileged(&self) -> bool {
        matches!(self.role, LoaderRole::Boot | LoaderRole::Platform)
    }

    pub fn unit(&self) -> UnitRef {
        self.unit
    }

    /// The class that this loader defined or initiated under `name`.
    pub fn find_loaded(&self, name: &Utf8) -> Option<ClassRef> {
        self.classes.read().find(hash_of(name), |class| *class.name == *name).copied()
    }

    /// Gives `class`'s name its meaning, unless it has one. Returns that meaning.
    pub(crate) fn bind_name(&self, class: ClassRef) -> ClassRef {
        let mut classes = self.classes.write();
        let same_name = |other: &ClassRef| other.name == class.name;
        *classes.entry(hash_of(&*class.name), same_name, |other| hash_of(&*other.name)).or_insert(class).get()
    }
}
