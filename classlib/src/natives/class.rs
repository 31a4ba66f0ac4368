//! `java.lang.Class`, but for its members, which are in [`super::reflection`].

use molt_classfile::{
    AccessFlags, AnnotationSort, InnerClass, Kind, LATEST_MAJOR_VERSION, Utf8, is_class_name,
};
use molt_vm::heap::Mirrored;
use molt_vm::runtime::known::{KnownClass, KnownField, OBJECT, STRING, set_known};
use molt_vm::runtime::{
    JavaString, catch, intern_utf8, link, load, new_array_from, new_object, new_string, new_string_from,
    pending_is, resolve, throw,
};
use molt_vm::{ClassRef, Local, Result, Thread, Throwable};

use super::Unused;
use super::loader::internal_name;
use crate::arrays::{byte_array, class_array, object_array};
use crate::library::library;

natives! {
    "java/lang/Class" {
        "forName0" => for_name,
        "getPrimitiveClass" => primitive_class,
        "initClassName" => init_name,
        "isInstance" => is_instance,
        "isAssignableFrom" => |_: &mut Thread, this: ClassRef, other: ClassRef| other.is_subtype_of(this),
        "isHidden" => |_: &mut Thread, this: ClassRef| this.hidden,
        "isRecord0" => is_record,
        "getSuperclass" => |_: &mut Thread, this: ClassRef| this.superclass.filter(|_| !this.is_interface()),
        "getInterfaces0" => |t: &mut Thread, this: ClassRef| class_array(t, &this.interfaces),
        "getEnclosingMethod0" => enclosing_method,
        "getDeclaringClass0" => declaring_class,
        "getDeclaredClasses0" => declared_classes,
        "getSimpleBinaryName0" => simple_binary_name,
        "getGenericSignature0" => generic_signature,
        "getRawAnnotations" => |t: &mut Thread, this: ClassRef| annotations(t, this, AnnotationSort::Declaration),
        "getRawTypeAnnotations" => |t: &mut Thread, this: ClassRef| annotations(t, this, AnnotationSort::Type),
        "getNestHost0" => resolve::nest_host,
        "getNestMembers0" => nest_members,
        "getPermittedSubclasses0" => permitted_subclasses,
        "getClassFileVersion0" => file_version,
        "getClassAccessFlagsRaw0" => access_flags,
        "desiredAssertionStatus0" => wants_assertions,
    }
    "java/lang/ClassLoader" {
        "retrieveDirectives" => assertion_directives,
    }
    "jdk/internal/reflect/Reflection" {
        "getClassAccessFlags" => access_flags,
        "areNestMates" => resolve::are_nestmates,
    }
    "java/io/ObjectStreamClass" {
        "initNative" => super::zero,
        "hasStaticInitializer" => has_static_initializer,
    }
}

const DIRECTIVES_CLASS: &str = "java/lang/AssertionStatusDirectives";

static NAME: KnownField = KnownField::new("java/lang/Class", "name");
static DIRECTIVES: KnownClass = KnownClass::new(DIRECTIVES_CLASS);

fn for_name(
    t: &mut Thread,
    name: Local,
    initialize: bool,
    loader: Option<Local>,
    _: Unused,
) -> Result<ClassRef> {
    let (dotted, internal) = (name.get(t).to_utf8(), internal_name(name.get(t)));
    if dotted.as_bytes().contains(&b'/') {
        return Err(throw(t, Throwable::ClassNotFoundException, dotted));
    }
    if !is_class_name(&internal) {
        return Err(throw(t, Throwable::ClassNotFoundException, internal));
    }
    let loader = load::loader_of(t, loader.map(|loader| loader.get(t)));
    let class = load::find_class(t, loader, &internal)?;
    if initialize {
        link::initialize(t, class)?;
    }
    Ok(class)
}

fn primitive_class(t: &mut Thread, name: String) -> Result<ClassRef> {
    let kind =
        b"ZBCSIJFDV".iter().filter_map(|&letter| Kind::from_letter(letter)).find(|kind| kind.name() == name);
    kind.map(load::primitive_class).ok_or_else(|| throw(t, Throwable::ClassNotFoundException, name))
}

fn init_name(t: &mut Thread, class: ClassRef) -> Result<Local> {
    let name = java_name(t, class)?;
    class.mirror(t).set_ref(&NAME, Some(name.get(t)));
    Ok(name)
}

/// `Class.getName()`.
pub(super) fn java_name(t: &mut Thread, class: ClassRef) -> Result<Local> {
    match class.mirror(t).get_ref(&NAME) {
        Some(name) => Ok(name.local()),
        None => intern_utf8(t, &Utf8::encode(&class.to_string())),
    }
}

fn is_instance(t: &mut Thread, class: ClassRef, object: Option<Local>) -> bool {
    object.is_some_and(|object| object.get(t).is_instance_of(class))
}

fn is_record(_: &mut Thread, class: ClassRef) -> bool {
    class.file().is_some_and(|file| file.record_components().is_some())
}

/// The enclosing class, and the name and descriptor of the method in it.
fn enclosing_method(t: &mut Thread, class: ClassRef) -> Result<Option<Local>> {
    let Some(enclosing) = class.file().and_then(|file| file.enclosing_method()) else { return Ok(None) };
    let outer = resolve::resolve_class(t, class, enclosing.class)?.mirror(t).local();
    let mut parts = [Some(outer), None, None];
    if let Some((name, descriptor)) = enclosing.method {
        parts[1..].copy_from_slice(&[Some(intern_utf8(t, name)?), Some(new_string_from(t, descriptor)?)]);
    }
    object_array(t, &OBJECT, parts, |_, part| Ok(part)).map(Some)
}

/// The row of its own `InnerClasses` attribute that describes a nested class.
fn own_nesting(class: &ClassRef) -> Option<InnerClass<'_>> {
    let file = class.file()?;
    file.inner_classes().find(|row| file.class_name(row.inner) == file.name())
}

fn declaring_class(t: &mut Thread, class: ClassRef) -> Result<Option<ClassRef>> {
    let Some(outer) = own_nesting(&class).and_then(|row| row.outer) else { return Ok(None) };
    let outer = resolve::resolve_class(t, class, outer)?;
    if !class.hidden {
        check_membership(t, outer, class)?;
    }
    Ok(Some(outer))
}

/// The pool indexes of the classes that `outer` lists as its members.
fn members(outer: &ClassRef) -> impl Iterator<Item = (u16, &Utf8)> {
    outer.file().into_iter().flat_map(|file| {
        let is_member =
            |row: &InnerClass| row.outer.is_some_and(|outer| file.class_name(outer) == file.name());
        file.inner_classes().filter(is_member).map(|row| (row.inner, file.class_name(row.inner)))
    })
}

fn check_membership(t: &mut Thread, outer: ClassRef, inner: ClassRef) -> Result<()> {
    if members(&outer).any(|(_, name)| *name == *inner.name) {
        return Ok(());
    }
    let message = format_args!("{outer} and {inner} disagree on InnerClasses attribute");
    Err(throw(t, Throwable::IncompatibleClassChangeError, message))
}

fn declared_classes(t: &mut Thread, class: ClassRef) -> Result<Local> {
    let classes = members(&class).map(|(index, _)| resolve::resolve_class(t, class, index));
    let classes = classes.collect::<Result<Vec<_>>>()?;
    class_array(t, &classes)
}

fn simple_binary_name(t: &mut Thread, class: ClassRef) -> Result<Option<Local>> {
    own_nesting(&class).and_then(|row| row.name).map(|name| intern_utf8(t, name)).transpose()
}

fn generic_signature(t: &mut Thread, class: ClassRef) -> Result<Option<Local>> {
    class
        .file()
        .and_then(|file| file.attributes().signature())
        .map(|text| new_string_from(t, text))
        .transpose()
}

fn annotations(t: &mut Thread, class: ClassRef, sort: AnnotationSort) -> Result<Option<Local>> {
    byte_array(t, class.file().and_then(|file| file.attributes().annotations(sort)))
}

fn nest_members(t: &mut Thread, class: ClassRef) -> Result<Local> {
    let members = resolve::nest_members(t, class)?;
    class_array(t, &members)
}

/// A permitted subclass that cannot be loaded is left out.
fn permitted_subclasses(t: &mut Thread, class: ClassRef) -> Result<Option<Local>> {
    let Some(indexes) = class.file().and_then(|file| file.permitted_subclasses()) else { return Ok(None) };
    let mut classes = Vec::new();
    for index in indexes {
        match resolve::resolve_class(t, class, index) {
            Ok(subclass) => classes.push(subclass),
            Err(thrown) if pending_is(t, Throwable::LinkageError) => drop(catch(t, thrown)),
            Err(thrown) => return Err(thrown),
        }
    }
    class_array(t, &classes).map(Some)
}

fn file_version(_: &mut Thread, class: ClassRef) -> i32 {
    let version = |file: &molt_classfile::ClassFile| {
        i32::from(file.minor_version) << 16 | i32::from(file.major_version)
    };
    class.file().map_or(LATEST_MAJOR_VERSION.into(), version)
}

/// The flags in the class file's header, where `Class.getModifiers` has those of `InnerClasses`.
fn access_flags(_: &mut Thread, class: ClassRef) -> i32 {
    let of_primitive = AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT;
    let without_file = if class.is_primitive() { of_primitive } else { AccessFlags::empty() };
    class.file().map_or(without_file, |file| file.flags).bits().into()
}

fn has_static_initializer(t: &mut Thread, class: ClassRef) -> Result<bool> {
    link::initialize(t, class)?;
    Ok(class.methods.iter().any(|method| method.name() == "<clinit>"))
}

fn wants_assertions(_: &mut Thread, class: ClassRef) -> bool {
    class.file().is_some() && library().options.assertions.enabled(&class.to_string(), class.loader.is_boot())
}

/// The command line's directives, for a loader whose own are about to be changed.
fn assertion_directives(t: &mut Thread) -> Result<Local> {
    let assertions = &library().options.assertions;
    let class = DIRECTIVES.initialize(t)?;
    let result = new_object(t, class)?;
    let set = |t: &mut Thread, name, value| set_known(t, DIRECTIVES_CLASS, name, Some(result), value);
    for (directives, names_field, enabled_field) in [
        (&assertions.classes, "classes", "classEnabled"),
        (&assertions.packages, "packages", "packageEnabled"),
    ] {
        let names = object_array(t, &STRING, directives, |t, (name, _)| new_string(t, name).map(Some))?;
        let enabled: Vec<u8> = directives.iter().map(|&(_, enabled)| enabled.into()).collect();
        let enabled = new_array_from(t, Kind::Boolean, &enabled)?;
        set(t, names_field, names.into())?;
        set(t, enabled_field, enabled.into())?;
    }
    set(t, "deflt", assertions.user_default.into())?;
    Ok(result)
}
