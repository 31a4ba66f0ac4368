//! Words for classes, loaders and methods in error messages, which programs know from HotSpot.

use molt_classfile::{MethodDescriptor, Utf8};

use super::LoaderRef;
use crate::known::KnownField;
use crate::model::{ClassRef, MethodRef};
use crate::thread::Thread;

static NAME_AND_ID: KnownField = KnownField::new("java/lang/ClassLoader", "nameAndId");

pub(super) fn describe_loader(t: &Thread, loader: LoaderRef) -> String {
    let Some(object) = loader.object(t) else { return "'bootstrap'".into() };
    object.get_ref(&NAME_AND_ID).map_or_else(|| object.class().to_string(), |name| name.to_rust_string())
}

/// Such as `module java.base of loader 'bootstrap'`.
fn home(t: &Thread, class: ClassRef) -> String {
    let module = class.module();
    let is_jdks = module.location().is_some_and(|location| location.starts_with("jrt:"));
    let version =
        module.version().filter(|_| !is_jdks).map_or(String::new(), |version| format!("@{version}"));
    format!("{module}{version} of loader {}", describe_loader(t, class.loader))
}

pub(super) fn whereabouts(t: &Thread, class: ClassRef) -> String {
    format!("{class} is in {}", home(t, class))
}

pub(super) fn joint_whereabouts(t: &Thread, first: ClassRef, second: ClassRef) -> String {
    if std::ptr::eq(first.module(), second.module()) {
        format!("{first} and {second} are in {}", home(t, first))
    } else {
        format!("{}; {}", whereabouts(t, first), whereabouts(t, second))
    }
}

/// The message of a failed `checkcast`.
pub fn describe_failed_cast(t: &Thread, from: ClassRef, to: ClassRef) -> String {
    format!("class {from} cannot be cast to class {to} ({})", joint_whereabouts(t, from, to))
}

/// Such as `'void a.B.run(int, long[])'`.
pub fn describe_method(method: MethodRef) -> String {
    describe_signature(method.class, method.name(), method.descriptor())
}

pub(super) fn describe_signature(class: ClassRef, name: &Utf8, descriptor: &Utf8) -> String {
    let descriptor = MethodDescriptor::new(descriptor);
    let parameters: Vec<_> = descriptor.parameters().map(Utf8::source_type).collect();
    format!("'{} {class}.{name}({})'", descriptor.result().source_type(), parameters.join(", "))
}
