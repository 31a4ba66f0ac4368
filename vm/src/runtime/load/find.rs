//! Finding a class by name (JVMS 5.3): in the boot loader's sources, or by asking a Java loader.

use std::collections::BTreeMap;

use molt_classfile::{Kind, Utf8};

use super::array::ArrayName;
use super::{boot_loader, class_of_mirror, define, depend_on, module, primitive_class};
use crate::heap::loader_object;
use crate::model::{ClassRef, Loader, LoaderRef, package_of};
use crate::runtime::known::{KnownField, KnownMethod};
use crate::runtime::{
    Result, Throwable, catch, check_stack, new_string_from, pending_is, sync, throw, throw_new, vm,
};
use crate::thread::Thread;

static LOAD_CLASS: KnownMethod =
    KnownMethod::new("java/lang/ClassLoader", "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;");
static PARALLEL_LOCK_MAP: KnownField = KnownField::new("java/lang/ClassLoader", "parallelLockMap");

/// The class that a loader defined or initiated under `name`, or an existing array of one.
pub fn find_loaded(loader: &Loader, name: &Utf8) -> Option<ClassRef> {
    if name.starts_with("[") { ArrayName::parse(name)?.find_loaded(loader) } else { loader.find_loaded(name) }
}

pub fn loaded_boot_class(name: &Utf8) -> Option<ClassRef> {
    find_loaded(&boot_loader(), name)
}

/// Takes array names too. Throws `NoClassDefFoundError` for a missing class.
pub fn load_class(t: &mut Thread, loader: LoaderRef, name: &Utf8) -> Result<ClassRef> {
    let (kind, cause) = (Throwable::NoClassDefFoundError, Throwable::ClassNotFoundException);
    match search(t, loader, name) {
        Ok(Some(class)) => Ok(class),
        Ok(None) => Err(throw(t, kind, name)),
        Err(thrown) if pending_is(t, cause) => Err(t.scope(|t| {
            let cause = catch(t, thrown);
            throw_new(t, kind, Some(&name.to_str()), Some(cause))
        })),
        Err(thrown) => Err(thrown),
    }
}

/// As [`load_class`], but throws `ClassNotFoundException`.
pub fn find_class(t: &mut Thread, loader: LoaderRef, name: &Utf8) -> Result<ClassRef> {
    search(t, loader, name)?.ok_or_else(|| throw(t, Throwable::ClassNotFoundException, name))
}

pub fn find_boot_class(t: &mut Thread, name: &Utf8) -> Result<Option<ClassRef>> {
    search(t, boot_loader(), name)
}

/// The type that a well-formed field descriptor, or `V`, names.
pub fn class_of_descriptor(t: &mut Thread, loader: LoaderRef, descriptor: &Utf8) -> Result<ClassRef> {
    match descriptor.as_bytes() {
        [b'L', name @ .., b';'] => load_class(t, loader, Utf8::from_bytes(name)),
        [b'[', ..] => load_class(t, loader, descriptor),
        _ => Ok(primitive_class(Kind::from_descriptor(descriptor))),
    }
}

pub(super) fn search(t: &mut Thread, loader: LoaderRef, name: &Utf8) -> Result<Option<ClassRef>> {
    if let Some(class) = find_loaded(&loader, name) {
        return Ok(Some(class));
    }
    check_stack(t)?;
    t.scope(|t| {
        if name.starts_with("[") {
            ArrayName::parse(name).map_or(Ok(None), |array| array.load(t, loader))
        } else if loader.is_boot() {
            read_boot_class(t, name)
        } else {
            let found = match delegates_to_boot(loader, name) {
                true => find_boot_class(t, name)?,
                false => None,
            };
            let found = match found {
                Some(class) => Some(class),
                None => t.pinned(|t| ask_loader(t, loader, name))?,
            };
            found.map(|class| record_initiation(t, loader, class)).transpose()
        }
    })
}

/// The JDK's loaders pass a package of the boot loader's modules straight to it, so they need no call.
fn delegates_to_boot(loader: LoaderRef, name: &Utf8) -> bool {
    loader.is_builtin()
        && name.starts_with("java/")
        && module::owner(&boot_loader(), package_of(name)).is_named()
}

fn read_boot_class(t: &mut Thread, name: &Utf8) -> Result<Option<ClassRef>> {
    let module = module::owner(&boot_loader(), package_of(name));
    let found = vm().library.boot_class(module.name(), name);
    found.map(|found| define::define_boot_class(t, name, found)).transpose()
}

/// Calls `loadClass`, holding the loader's monitor unless it has said that it needs none.
fn ask_loader(t: &mut Thread, loader: LoaderRef, name: &Utf8) -> Result<Option<ClassRef>> {
    let object = loader_object(t, loader).expect("a loader in use has its object").local();
    let dotted: Vec<u8> =
        name.as_bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    let dotted = new_string_from(t, Utf8::from_bytes(&dotted))?;
    let needs_lock = object.get(t).get_ref(&PARALLEL_LOCK_MAP).is_none();
    if needs_lock {
        sync::enter_outside_frames(t, object);
    }
    let answer = match loader.find_loaded(name) {
        Some(meanwhile) => Ok(Some(meanwhile)),
        None => LOAD_CLASS
            .call(t, &[object.into(), dotted.into()])
            .map(|mirror| mirror.reference().map(|mirror| class_of_mirror(mirror.get(t)))),
    };
    if needs_lock {
        sync::exit(t, object.get(t));
    }
    Ok(answer?.filter(|class| *class.name == *name && class.file().is_some() && !class.hidden))
}

fn record_initiation(t: &mut Thread, loader: LoaderRef, class: ClassRef) -> Result<ClassRef> {
    if loader.find_loaded(&class.name) == Some(class) {
        return Ok(class);
    }
    depend_on(t, loader.unit(), class)?;
    define::bind_name(t, loader, class)
}

/// The packages of which the boot loader has read a class, and where from. A proxy's package is not one:
/// its module has no location.
pub fn boot_packages() -> BTreeMap<Box<Utf8>, String> {
    let classes = boot_loader().unit().classes();
    let from_files = classes.iter().filter(|class| class.file().is_some());
    from_files.filter_map(|class| Some((class.package().into(), class.module().location()?.into()))).collect()
}
