//! Deriving a class from its bytes (JVMS 5.3.5): the checks on its name and supertypes.

use std::borrow::Cow;

use molt_classfile::{Checks, ClassFile, FormatError, Utf8};

use super::mirror::{self, Attachments};
use super::unit::create_unit;
use super::{Blueprint, boot_loader, build, depend_on, load_class, metaspace, module};
use crate::heap::Local;
use crate::model::{ClassRef, Edition, LoaderRef, Shape, package_of};
use crate::runtime::link::{self, constraint};
use crate::runtime::native::{BootClass, ClassBytes, Incoming};
use crate::runtime::resolve::{
    access, describe_loader, joint_whereabouts, nest_host, whereabouts, whereabouts_with_parent,
};
use crate::runtime::{Result, Throwable, Thrown, throw, vm};
use crate::thread::Thread;

bitflags::bitflags! {
    /// The options of `ClassLoader.defineClass0`.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct DefineFlags: i32 {
        /// Joins the lookup class's nest.
        const NESTMATE = 1;
        const HIDDEN = 2;
        /// A hidden class lives as long as its loader.
        const STRONG = 4;
        /// The JDK's annotations count, whatever the loader.
        const VM_ANNOTATIONS = 8;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Definition<'a> {
    /// The name that the bytes must declare; for a hidden class, the stem of the name to give it.
    pub name: Option<&'a Utf8>,
    /// Where the bytes came from, for `-verbose:class`.
    pub source: Option<&'a str>,
    pub protection_domain: Option<Local>,
    pub class_data: Option<Local>,
    pub lookup: Option<ClassRef>,
    pub flags: DefineFlags,
}

/// Defines a class. A handle to its mirror is left in the current scope, which keeps it loaded.
pub fn define_class(t: &mut Thread, loader: LoaderRef, bytes: Vec<u8>, how: Definition) -> Result<ClassRef> {
    let hidden = how.flags.contains(DefineFlags::HIDDEN);
    // Only the JDK itself spins hidden classes into the boot loader.
    let trusted = hidden && loader.is_boot();
    let mut source = ClassBytes::from(bytes);
    if !hidden {
        let Definition { name, protection_domain, .. } = how;
        vm().library.transform(t, Incoming { loader, name, protection_domain }, &mut source);
    }
    let file = parse(t, source.bytes, trusted, how.name)?;
    if !hidden && let Some(earlier) = loader.find_loaded(file.name()) {
        return Err(throw_duplicate(t, loader, earlier));
    }
    metaspace::make_room(t, build::footprint(&file))?;
    let class = t.pinned(|t| derive(t, loader, file, source.untransformed, trusted, how))?;
    if !hidden {
        let bound = bind_name(t, loader, class)?;
        if bound != class {
            return Err(throw_duplicate(t, loader, bound));
        }
    }
    announce(class, how);
    Ok(class)
}

/// Racing threads each derive the class, and all get the first to finish. The limit on metadata never
/// refuses a boot class, since throwing the error may itself need one.
pub(super) fn define_boot_class(t: &mut Thread, name: &Utf8, found: BootClass) -> Result<ClassRef> {
    let how = Definition { name: Some(name), source: Some(&found.source), ..Definition::default() };
    let mut source = ClassBytes { bytes: found.bytes, untransformed: None };
    let incoming = Incoming { loader: boot_loader(), name: how.name, protection_domain: None };
    let is_changed = vm().library.transform(t, incoming, &mut source);
    let trusted = found.is_trusted && !is_changed;
    let file = parse(t, source.bytes, trusted, how.name)?;
    let class = derive(t, boot_loader(), file, source.untransformed, trusted, how)?;
    let bound = bind_name(t, boot_loader(), class)?;
    if bound == class {
        announce(class, how);
    }
    Ok(bound)
}

pub(super) fn parse(
    t: &mut Thread,
    bytes: Cow<'static, [u8]>,
    trusted: bool,
    name: Option<&Utf8>,
) -> Result<ClassFile> {
    let name = name.unwrap_or(Utf8::from_ascii("<Unknown>"));
    let file = ClassFile::parse(bytes, if trusted { Checks::Off } else { Checks::On }).map_err(|error| {
        let kind = match error {
            FormatError::ClassFormat(_) => Throwable::ClassFormatError,
            FormatError::NoClassDefFound(_) => Throwable::NoClassDefFoundError,
            FormatError::UnsupportedVersion(_) => {
                return throw(t, Throwable::UnsupportedClassVersionError, format_args!("{name} {error}"));
            }
        };
        throw(t, kind, format_args!("{error} in class file {name}"))
    })?;
    if file.uses_preview() && !vm().options.enable_preview {
        let (name, major, minor) = (file.name(), file.major_version, file.minor_version);
        let message = format!(
            "Preview features are not enabled for {name} (class file version {major}.{minor}). \
             Try running with '--enable-preview'"
        );
        return Err(throw(t, Throwable::UnsupportedClassVersionError, message));
    }
    Ok(file)
}

fn derive(
    t: &mut Thread,
    loader: LoaderRef,
    file: ClassFile,
    untransformed: Option<Box<[u8]>>,
    trusted: bool,
    how: Definition,
) -> Result<ClassRef> {
    let hidden = how.flags.contains(DefineFlags::HIDDEN);
    let name = how.name.unwrap_or(file.name());
    check_name(t, loader, name, if hidden { name } else { file.name() })?;
    let supertypes = match trusted || hidden {
        true => load_supertypes(t, loader, &file)?,
        false => refusing_circularity(t, loader, name, |t| load_supertypes(t, loader, &file))?,
    };
    let (superclass, interfaces) = supertypes;
    let host = match how.lookup.filter(|_| how.flags.contains(DefineFlags::NESTMATE)) {
        Some(lookup) => Some(nest_host(t, lookup)?),
        None => None,
    };
    let mut blueprint = Blueprint {
        name: name.into(),
        flags: file.flags,
        loader,
        unit: loader.unit(),
        module: module::owner(&loader, package_of(name)),
        primary_supertype: superclass,
        superclass,
        interfaces,
        hidden,
        trusted,
        vm_annotations: loader.is_privileged() || how.flags.contains(DefineFlags::VM_ANNOTATIONS),
        shape: Shape::Declared(file),
        edition: Edition { untransformed, ..Edition::default() },
    };
    if !trusted {
        check_supertypes(t, &blueprint)?;
    }

    let blank = mirror::allocate(t)?;
    if hidden && !how.flags.contains(DefineFlags::STRONG) {
        blueprint.unit = create_unit(blank.map(|mirror| mirror.get(t)));
    }
    let class = build::build(t, blueprint)?;
    let attachments = Attachments { protection_domain: how.protection_domain, class_data: how.class_data };
    mirror::furnish(t, class, blank, attachments)?;
    if hidden {
        let host = host.unwrap_or(class);
        if host.unit() != loader.unit() {
            depend_on(t, class.unit(), host)?;
        }
        class.linkage.nest_host.get_or_init(|| host);
    }
    Ok(class)
}

fn check_name(t: &mut Thread, loader: LoaderRef, expected: &Utf8, declared: &Utf8) -> Result<()> {
    if expected != declared {
        let message = format_args!("{expected} (wrong name: {declared})");
        return Err(throw(t, Throwable::NoClassDefFoundError, message));
    }
    if declared.starts_with("java/") && !loader.is_privileged() {
        let package = package_of(declared).dotted();
        let message = format_args!("Prohibited package name: {package}");
        return Err(throw(t, Throwable::SecurityException, message));
    }
    Ok(())
}

/// Runs `work`, unless this thread is already within it for the same class.
fn refusing_circularity<R>(
    t: &mut Thread,
    loader: LoaderRef,
    name: &Utf8,
    work: impl FnOnce(&mut Thread) -> Result<R>,
) -> Result<R> {
    let entry = (link::identity(t), Box::from(name));
    if loader.deriving.lock().contains(&entry) {
        return Err(throw(t, Throwable::ClassCircularityError, name));
    }
    loader.deriving.lock().push(entry.clone());
    let result = work(t);
    loader.deriving.lock().retain(|other| *other != entry);
    result
}

fn load_supertypes(
    t: &mut Thread,
    loader: LoaderRef,
    file: &ClassFile,
) -> Result<(Option<ClassRef>, Box<[ClassRef]>)> {
    // A hidden class is in no table, so only this finds that it extends itself.
    if file.interfaces().chain(file.super_name()).any(|name| name == file.name()) {
        return Err(throw(t, Throwable::ClassCircularityError, file.name()));
    }
    let interfaces = file.interfaces().map(|name| load_class(t, loader, name)).collect::<Result<_>>()?;
    let superclass = file.super_name().map(|name| load_class(t, loader, name)).transpose()?;
    Ok((superclass, interfaces))
}

fn check_supertypes(t: &mut Thread, class: &Blueprint) -> Result<()> {
    let name = || class.name.dotted();
    let incompatible =
        |t: &mut Thread, message: String| Err(throw(t, Throwable::IncompatibleClassChangeError, message));
    for &supertype in class.superclass.iter().chain(&class.interfaces) {
        let is_superclass = class.superclass == Some(supertype) && !class.interfaces.contains(&supertype);
        let role = if is_superclass { "superclass" } else { "superinterface" };
        if supertype.is_interface() && class.superclass == Some(supertype) {
            return incompatible(t, format!("class {} has interface {supertype} as super class", name()));
        }
        if !is_superclass && !supertype.is_interface() {
            let message =
                format!("class {} can not implement {supertype}, because it is not an interface", name());
            return incompatible(t, format!("{message} ({})", whereabouts(t, supertype)));
        }
        if supertype.flags.is_final() {
            return incompatible(t, format!("class {} cannot inherit from final class {supertype}", name()));
        }
        if !permits(supertype, class) {
            let relation =
                if is_superclass { "inherit from sealed class" } else { "implement sealed interface" };
            return incompatible(t, format!("class {} cannot {relation} {supertype}", name()));
        }
        if let Err(denial) = access::class_access(class.accessor(), supertype) {
            let check = if is_superclass { "superclass access check" } else { "superinterface check" };
            let message = match denial.explain(t, name(), class.accessor(), supertype) {
                Some(complaint) => format!("{check} failed: {complaint}"),
                None => {
                    let places = joint_whereabouts(t, name(), class.accessor(), supertype);
                    format!("class {} cannot access its {role} {supertype} ({places})", name())
                }
            };
            return Err(throw(t, Throwable::IllegalAccessError, message));
        }
    }
    match access::overridden_final_method(class) {
        Some(method) => incompatible(t, format!("class {} overrides final method {method}", name())),
        None => Ok(()),
    }
}

/// Whether `supertype` is not sealed, or is sealed and lets `class` extend it.
fn permits(supertype: ClassRef, class: &Blueprint) -> bool {
    let Some(file) = supertype.file() else { return false };
    file.permitted_subclasses().is_none_or(|mut permitted| {
        std::ptr::eq(supertype.module(), &*class.module)
            && (class.flags.is_public() || class.accessor().shares_package_with(&supertype))
            && !class.hidden
            && permitted.any(|index| *file.class_name(index) == *class.name)
    })
}

/// Makes `class` the meaning of its name in `loader`, unless an earlier class is. Returns the meaning.
pub(super) fn bind_name(t: &mut Thread, loader: LoaderRef, class: ClassRef) -> Result<ClassRef> {
    constraint::bind_name(t, &loader, class).map_err(|demanded| {
        let message = format!(
            "loader constraint violation: loader {} wants to load class {class}. A different class with the \
             same name was previously loaded by {}. ({})",
            describe_loader(t, loader),
            describe_loader(t, demanded.loader),
            whereabouts_with_parent(t, demanded)
        );
        throw(t, Throwable::LinkageError, message)
    })
}

fn throw_duplicate(t: &mut Thread, loader: LoaderRef, earlier: ClassRef) -> Thrown {
    let (loader, place) = (describe_loader(t, loader), whereabouts_with_parent(t, earlier));
    let message = format!("loader {loader} attempted duplicate class definition for {earlier}. ({place})");
    throw(t, Throwable::LinkageError, message)
}

fn announce(class: ClassRef, how: Definition) {
    vm().watcher.class_loaded(&class, &|| {
        let lookup = how.lookup.map(|lookup| lookup.to_string());
        how.source.map(str::to_owned).or(lookup).unwrap_or_else(|| "__JVM_DefineClass__".to_owned())
    });
}
