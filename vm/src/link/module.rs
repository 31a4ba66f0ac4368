//! The module graph, as far as access checks need it: who owns a package, who reads and who exports.

use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use hashbrown::HashMap;
use molt_classfile::Utf8;
use parking_lot::{Mutex, RwLock};

use super::access::Accessor;
use super::{Loader, boot_loader, loader_of, mirror};
use crate::exception::{Result, Throwable};
use crate::heap::{Global, Local, Obj};
use crate::known::KnownField;

use crate::thread::Thread;
use crate::vm;

static RECORD: KnownField = KnownField::new("java/lang/Module", "vmModule");
static LOADER: KnownField = KnownField::new("java/lang/Module", "loader");
static UNNAMED_MODULE: KnownField = KnownField::new("java/lang/ClassLoader", "unnamedModule");

/// Exists from the start, and holds every boot class until the class library defines it.
static JAVA_BASE: LazyLock<Arc<Module>> =
    LazyLock::new(|| Arc::new(Module { name: Some("java.base".into()), ..Module::default() }));

/// The default is an unnamed module.
#[derive(Default)]
pub struct Module {
    name: Option<String>,
    defined: OnceLock<Defined>,
    reads: Mutex<ModuleSet>,
    exports: Mutex<HashMap<Box<Utf8>, ModuleSet>>,
}

struct Defined {
    object: Global,
    is_open: bool,
    version: Option<String>,
    location: Option<String>,
}

/// The modules that an edge of the graph leads to.
#[derive(Clone)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Only(Arc<Module>),
}

/// Does not keep its members alive, since a lasting module may name many short-lived ones.
#[derive(Default)]
struct ModuleSet {
    everyone: bool,
    all_unnamed: bool,
    /// By address, which the weak pointer keeps from being reused.
    members: HashMap<usize, Weak<Module>>,
}

impl ModuleSet {
    fn add(&mut self, audience: Audience) {
        match audience {
            Audience::Everyone => self.everyone = true,
            Audience::AllUnnamed => self.all_unnamed = true,
            Audience::Only(module) => {
                if self.members.len() == self.members.capacity() {
                    self.members.retain(|_, member| member.strong_count() > 0);
                    self.members.reserve(self.members.len());
                }
                self.members.insert(module.key(), Arc::downgrade(&module));
            }
        }
    }

    fn contains(&self, module: &Module) -> bool {
        self.everyone || self.all_unnamed && !module.is_named() || self.members.contains_key(&module.key())
    }
}

impl Module {
    fn key(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn is_named(&self) -> bool {
        self.name.is_some()
    }

    pub fn version(&self) -> Option<&str> {
        self.defined.get()?.version.as_deref()
    }

    pub fn location(&self) -> Option<&str> {
        self.defined.get()?.location.as_deref()
    }

    pub fn add_reads(&self, audience: Audience) {
        self.reads.lock().add(audience);
    }

    pub fn add_exports(&self, package: &Utf8, audience: Audience) {
        self.exports.lock().entry(package.into()).or_default().add(audience);
    }

    pub(super) fn reads(&self, other: &Module) -> bool {
        !self.is_named() || other.key() == JAVA_BASE.key() || self.reads.lock().contains(other)
    }

    pub(super) fn exports(&self, package: &Utf8, to: &Module) -> bool {
        !self.is_named()
            || self.defined.get().is_some_and(|defined| defined.is_open)
            || self.exports.lock().get(package).is_some_and(|audience| audience.contains(to))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "module {name}"),
            None => f.write_str("unnamed module"),
        }
    }
}

/// A loader's named modules, and the packages that they own.
#[derive(Default)]
pub(super) struct Packages(RwLock<Owners>);

#[derive(Default)]
struct Owners {
    modules: Vec<Arc<Module>>,
    by_package: HashMap<Box<Utf8>, Arc<Module>>,
}

pub(super) fn java_base() -> Arc<Module> {
    JAVA_BASE.clone()
}

/// The module to which a class of `loader` in `package` belongs.
pub(super) fn owner(loader: &Loader, package: &Utf8) -> Arc<Module> {
    if loader.is_boot() && JAVA_BASE.defined.get().is_none() {
        return java_base();
    }
    loader.packages.0.read().by_package.get(package).unwrap_or(&loader.unnamed_module).clone()
}

/// The `java.lang.Module` of a class; `None` early in boot.
pub(super) fn object_for<'t>(t: &'t Thread, class: Accessor) -> Option<Obj<'t>> {
    match class.module.defined.get() {
        Some(defined) => defined.object.get(t),
        None => class.loader.object(t)?.get_ref(&UNNAMED_MODULE),
    }
}

/// The record of a `java.lang.Module`.
pub fn module_of(t: &Thread, object: Obj<'_>) -> Arc<Module> {
    let loader = loader_of(t, object.get_ref(&LOADER));
    match object.get::<i64>(&RECORD) as usize {
        0 => loader.unnamed_module.clone(),
        number => loader.packages.0.read().modules[number - 1].clone(),
    }
}

pub struct ModuleDeclaration {
    pub name: String,
    pub is_open: bool,
    pub version: Option<String>,
    pub location: Option<String>,
    /// In internal form.
    pub packages: Vec<Box<Utf8>>,
}

/// Makes `object` a named module of its loader.
pub fn define_module(t: &mut Thread, object: Local, declaration: ModuleDeclaration) -> Result<()> {
    let ModuleDeclaration { name, is_open, version, location, packages } = declaration;
    let loader = loader_of(t, object.get(t).get_ref(&LOADER));
    if let Some(conflict) = conflict(&loader, &name, &packages) {
        return Err(t.throw(Throwable::IllegalStateException, conflict));
    }
    let is_base = loader.is_boot() && name == "java.base";
    let module =
        if is_base { java_base() } else { Arc::new(Module { name: Some(name), ..Module::default() }) };
    let handle = loader.unit().keep(t, object)?;

    let mut owners = loader.packages.0.write();
    owners.by_package.extend(packages.into_iter().map(|package| (package, module.clone())));
    owners.modules.push(module.clone());
    object.get(t).set(&RECORD, owners.modules.len() as i64);
    module.defined.get_or_init(|| Defined { object: handle, is_open, version, location });
    drop(owners);
    if is_base {
        loader.unit().classes().into_iter().for_each(|class| mirror::set_module(t, class));
    }
    Ok(())
}

fn conflict(loader: &Loader, name: &str, packages: &[Box<Utf8>]) -> Option<String> {
    let owners = loader.packages.0.read();
    if owners.modules.iter().any(|module| module.name() == Some(name)) {
        return Some(format!("Module {name} is already defined"));
    }
    let in_unnamed_module = match loader.is_builtin() {
        true => Vec::new(),
        false => loader.unit().classes().into_iter().filter(|class| !class.module().is_named()).collect(),
    };
    packages.iter().find_map(|package| {
        let unnamed =
            || in_unnamed_module.iter().find(|class| *class.package() == **package).map(|c| c.module());
        let other = owners.by_package.get(package).map(|module| &**module).or_else(unnamed)?;
        let package = package.dotted();
        Some(format!(
            "Package {package} for module {name} is already in {other}, defined to the class loader"
        ))
    })
}

pub fn set_boot_unnamed_module(object: Obj<'_>) {
    let object = vm().globals.strong.insert(object);
    boot_loader().unnamed_module.defined.get_or_init(|| Defined {
        object,
        is_open: true,
        version: None,
        location: None,
    });
}
