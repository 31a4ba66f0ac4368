//! Words for classes, loaders and methods in error messages, which programs know from HotSpot.

use std::fmt::Display;

use molt_classfile::{MethodDescriptor, Utf8, source_type};

use crate::heap::loader_object;
use crate::model::{Accessor, ClassRef, Inherited, LoaderRef, MethodRef};
use crate::runtime::JavaString;
use crate::runtime::known::KnownField;
use crate::runtime::load::{loader_of, module};
use crate::thread::Thread;

static NAME_AND_ID: KnownField = KnownField::new("java/lang/ClassLoader", "nameAndId");
static PARENT: KnownField = KnownField::new("java/lang/ClassLoader", "parent");

pub(crate) fn describe_loader(t: &Thread, loader: LoaderRef) -> String {
    let Some(object) = loader_object(t, loader) else { return "'bootstrap'".into() };
    object.get_ref(&NAME_AND_ID).map_or_else(|| object.class().to_string(), |name| name.to_rust_string())
}

/// Such as `module java.base` or `unnamed module @0x1b6d3586`.
pub(super) fn describe_module(t: &Thread, of: Accessor) -> String {
    match module::object_for(t, of).filter(|_| !of.module.is_named()) {
        Some(object) => format!("{} @{:#010x}", of.module, object.identity_hash()),
        None => of.module.to_string(),
    }
}

/// Such as `module java.base of loader 'bootstrap'`.
fn home(t: &Thread, Accessor { module, loader, .. }: Accessor) -> String {
    let is_jdks = module.location().is_some_and(|location| location.starts_with("jrt:"));
    let version =
        module.version().filter(|_| !is_jdks).map_or(String::new(), |version| format!("@{version}"));
    format!("{module}{version} of loader {}", describe_loader(t, loader))
}

pub(crate) fn whereabouts(t: &Thread, class: ClassRef) -> String {
    format!("{class} is in {}", home(t, class.accessor()))
}

/// Adds the parent of a custom loader, for errors that come from the way loaders delegate.
pub(crate) fn whereabouts_with_parent(t: &Thread, class: ClassRef) -> String {
    let place = whereabouts(t, class);
    match loader_object(t, class.loader).filter(|_| !class.loader.is_builtin()) {
        Some(loader) => {
            format!("{place}, parent loader {}", describe_loader(t, loader_of(t, loader.get_ref(&PARENT))))
        }
        None => place,
    }
}

/// Where a class called `first`, which may not be built yet, and a second one are.
pub(crate) fn joint_whereabouts(
    t: &Thread,
    first: impl Display,
    place: Accessor,
    second: ClassRef,
) -> String {
    if std::ptr::eq(place.module, second.module()) {
        format!("{first} and {second} are in {}", home(t, place))
    } else {
        format!("{first} is in {}; {}", home(t, place), whereabouts(t, second))
    }
}

/// The message of a failed `checkcast`.
pub fn describe_failed_cast(t: &Thread, from: ClassRef, to: ClassRef) -> String {
    format!("class {from} cannot be cast to class {to} ({})", joint_whereabouts(t, from, from.accessor(), to))
}

/// Why `selected`, whose body throws, is all that a call finds on an instance of `receiver`.
pub fn describe_failed_selection(receiver: ClassRef, selected: MethodRef) -> String {
    let declarer = selected.class;
    if selected.flags.is_abstract() {
        let sort = if declarer.is_interface() { "interface" } else { "abstract class" };
        let method = signature("", selected.name(), selected.descriptor());
        return format!(
            "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
             'abstract {method}' of {sort} {declarer}."
        );
    }
    match receiver.inherited(selected.signature()).filter(|_| declarer.is_interface()) {
        Some(Inherited::Conflict(first, second)) => describe_conflict(first, second),
        _ => describe_method(selected),
    }
}

pub(super) fn describe_conflict(first: MethodRef, second: MethodRef) -> String {
    let name = first.name();
    format!("Conflicting default methods: {}.{name} {}.{name}", first.class.name, second.class.name)
}

/// Such as `'void a.B.run(int, long[])'`.
pub fn describe_method(method: MethodRef) -> String {
    describe_signature(method.class, method.name(), method.descriptor())
}

pub fn describe_signature(class: ClassRef, name: &Utf8, descriptor: &Utf8) -> String {
    format!("'{}'", signature(format_args!("{class}."), name, descriptor))
}

fn signature(qualifier: impl Display, name: &Utf8, descriptor: &Utf8) -> String {
    let descriptor = MethodDescriptor::new(descriptor);
    let parameters: Vec<_> = descriptor.parameters().map(source_type).collect();
    format!("{} {qualifier}{name}({})", source_type(descriptor.result()), parameters.join(", "))
}

/// Two classes whose loaders give `name`, in the descriptor of `member`, different meanings.
pub(crate) fn describe_disagreement(t: &Thread, member: &str, classes: [ClassRef; 2], name: &Utf8) -> String {
    let [first, second] = classes.map(|class| format!("{} of {class}", describe_loader(t, class.loader)));
    let places = classes.map(|class| whereabouts_with_parent(t, class)).join("; ");
    format!(
        "loader constraint violation: when {member} the class loader {first} and the class loader {second} \
         have different Class objects for the type {} used in the signature ({places})",
        name.dotted()
    )
}
