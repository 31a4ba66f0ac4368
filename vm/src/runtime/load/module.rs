//! Defining modules, and finding the one that owns a package.

use std::sync::Arc;

use molt_classfile::Utf8;

use super::{boot_loader, keep, loader_of, mirror};
use crate::heap::{Local, Obj, Root, heap, loader_object};
use crate::model::{Accessor, Defined, Loader, Module, package_of};
use crate::runtime::known::KnownField;
use crate::runtime::{Result, Throwable, throw, vm};
use crate::thread::Thread;

static RECORD: KnownField<i64> = KnownField::new("java/lang/Module", "vmModule");
static LOADER: KnownField = KnownField::new("java/lang/Module", "loader");
static UNNAMED_MODULE: KnownField = KnownField::new("java/lang/ClassLoader", "unnamedModule");

/// Exists from the start, and holds every boot class until the class library defines it.
pub(super) fn java_base() -> Arc<Module> {
    vm().classes.java_base.get_or_init(|| Module::named("java.base".into(), true)).clone()
}

/// The module to which a class of `loader` in `package` belongs.
pub(super) fn owner(loader: &Loader, package: &Utf8) -> Arc<Module> {
    if loader.is_boot() && java_base().defined.get().is_none() {
        return java_base();
    }
    loader.packages.read().by_package.get(package).unwrap_or(&loader.unnamed_module).clone()
}

/// The `java.lang.Module` of a class; `None` early in boot.
pub(crate) fn object_for<'t>(t: &'t Thread, class: Accessor) -> Option<Obj<'t>> {
    match class.module.defined.get() {
        Some(defined) => defined.object.get(t),
        None => loader_object(t, class.loader)?.get_ref(&UNNAMED_MODULE),
    }
}

/// The `java.lang.Module` in which `loader` would define a class of this name, if that is a named one.
pub fn module_with_package<'t>(t: &'t Thread, loader: &Loader, class_name: &Utf8) -> Option<Obj<'t>> {
    let module = owner(loader, package_of(class_name));
    module.defined.get().filter(|_| module.is_named())?.object.get(t)
}

/// The record of a `java.lang.Module`.
pub fn module_of(t: &Thread, object: Obj<'_>) -> Arc<Module> {
    let loader = loader_of(t, object.get_ref(&LOADER));
    match object.get(&RECORD) as usize {
        0 => loader.unnamed_module.clone(),
        number => loader.packages.read().modules[number - 1].clone(),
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
        return Err(throw(t, Throwable::IllegalStateException, conflict));
    }
    let is_base = loader.is_boot() && name == "java.base";
    let module = if is_base { java_base() } else { Module::named(name, false) };
    let handle = keep(t, loader.unit(), object)?;

    let mut owners = loader.packages.write();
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
    let owners = loader.packages.read();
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
    let object = heap().globals.strong.insert(object);
    boot_loader().unnamed_module.defined.get_or_init(|| Defined {
        object,
        is_open: true,
        version: None,
        location: None,
    });
}
