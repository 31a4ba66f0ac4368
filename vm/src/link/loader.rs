//! The VM's record of a class loader: the names that it has given a meaning, and its modules.

use std::sync::{Arc, LazyLock};

use hashbrown::HashTable;
use molt_classfile::Utf8;
use parking_lot::{Mutex, RwLock};

use super::array::ArrayName;
use super::constraint::Constraints;
use super::module::{Module, Packages};
use super::{Unit, UnitRef};
use crate::heap::{Global, Obj};
use crate::known::KnownField;
use crate::model::{ClassRef, Meta, hash_of};
use crate::thread::Thread;
use crate::vm;

pub type LoaderRef = Meta<Loader>;

static RECORD: KnownField = KnownField::new("java/lang/ClassLoader", "vmLoader");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Boot,
    Platform,
    Application,
    Custom,
}

pub struct Loader {
    role: Role,
    unit: UnitRef,
    object: Option<Global>,
    /// The classes that it defined or initiated, by name.
    classes: RwLock<HashTable<ClassRef>>,
    /// The classes whose supertypes are being loaded, each with the thread that does so.
    pub(super) deriving: Mutex<Vec<(usize, Box<Utf8>)>>,
    pub(super) constraints: Constraints,
    pub(super) packages: Packages,
    pub(super) unnamed_module: Arc<Module>,
}

pub fn boot_loader() -> LoaderRef {
    static BOOT: LazyLock<LoaderRef> = LazyLock::new(|| Loader::create(Role::Boot, None));
    *BOOT
}

/// The record of a `ClassLoader`, where null stands for the boot loader.
pub fn loader_of(_: &Thread, object: Option<Obj<'_>>) -> LoaderRef {
    static CREATING: Mutex<()> = Mutex::new(());

    let Some(object) = object else { return boot_loader() };
    let recorded = || {
        let address = object.get_volatile::<i64>(&RECORD) as usize;
        // SAFETY: only this function writes the field, and a record lives as long as its object.
        (address != 0).then(|| unsafe { LoaderRef::from_address(address) })
    };
    recorded().unwrap_or_else(|| {
        let _one_record_each = CREATING.lock();
        recorded().unwrap_or_else(|| {
            let class = object.class();
            let role = match class.name.as_bytes() {
                _ if !class.loader.is_boot() => Role::Custom,
                b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => Role::Platform,
                b"jdk/internal/loader/ClassLoaders$AppClassLoader" => Role::Application,
                _ => Role::Custom,
            };
            let loader = Loader::create(role, Some(object));
            object.set_volatile(&RECORD, loader.address() as i64);
            loader
        })
    })
}

impl Loader {
    fn create(role: Role, object: Option<Obj<'_>>) -> LoaderRef {
        let unit = Unit::create(object.filter(|_| role == Role::Custom));
        unit.charge(size_of::<Unit>() + size_of::<Loader>() + size_of::<Module>());
        let loader = Box::new(Loader {
            role,
            unit,
            object: unit.anchor().or_else(|| object.map(|object| vm().globals.strong.insert(object))),
            classes: RwLock::default(),
            deriving: Mutex::default(),
            constraints: Constraints::default(),
            packages: Packages::default(),
            unnamed_module: Arc::default(),
        });
        // SAFETY: the unit owns the box until it is unloaded.
        unsafe { Meta::new(&**unit.loader.get_or_init(|| loader)) }
    }

    pub fn is_boot(&self) -> bool {
        self.role == Role::Boot
    }

    /// Whether it is the boot, platform or application loader, none of which is ever unloaded.
    pub fn is_builtin(&self) -> bool {
        self.role != Role::Custom
    }

    /// Whether it may define `java.*` classes and use the JDK's annotations.
    pub fn is_privileged(&self) -> bool {
        matches!(self.role, Role::Boot | Role::Platform)
    }

    pub(crate) fn handle(&self) -> Option<Global> {
        self.object
    }

    pub fn unit(&self) -> UnitRef {
        self.unit
    }

    /// The `ClassLoader`; `None` for the boot loader.
    pub fn object<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        self.object?.get(t)
    }

    /// The class that this loader defined or initiated under `name`, or an existing array of one.
    pub fn find_loaded(&self, name: &Utf8) -> Option<ClassRef> {
        if name.starts_with("[") {
            return ArrayName::parse(name)?.find_loaded(self);
        }
        self.classes.read().find(hash_of(name), |class| *class.name == *name).copied()
    }

    /// Gives `class`'s name its meaning, unless it has one. Returns that meaning.
    pub(super) fn bind_name(&self, class: ClassRef) -> ClassRef {
        let mut classes = self.classes.write();
        let same_name = |other: &ClassRef| other.name == class.name;
        *classes.entry(hash_of(&*class.name), same_name, |other| hash_of(&*other.name)).or_insert(class).get()
    }
}
