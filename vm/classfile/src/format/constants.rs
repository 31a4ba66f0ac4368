//! Checks on the constant pool. The other checks, and every later user, rely on them.

use super::names;
use crate::error::require;
use crate::{Constant, FormatError, MethodDescriptor, Pool, ReferenceKind, Utf8, version};

pub(super) fn check_entries(class: &Pool) -> Result<(), FormatError> {
    let mut entries = (1..class.pool_len()).filter(|&index| class.offsets[usize::from(index)] != 0);
    entries.try_for_each(|index| check_entry(class, index))
}

fn check_entry(class: &Pool, index: u16) -> Result<(), FormatError> {
    let constant = class.constant(index);
    let introduced = match constant {
        Constant::MethodHandle { .. } | Constant::MethodType(_) | Constant::InvokeDynamic { .. } => {
            version::JAVA_7
        }
        Constant::Dynamic { .. } => version::JAVA_11,
        _ => version::JAVA_1,
    };
    require!(
        class.major_version >= introduced,
        "Class file version does not support the constant at {index}"
    );
    // A name-and-type entry is checked on its own, so its users need only see that it is of their sort.
    let is_method = |descriptor: &Utf8| descriptor.starts_with("(");
    let is_valid = match constant {
        Constant::Unusable => false,
        Constant::Integer(_) | Constant::Float(_) | Constant::Long(_) | Constant::Double(_) => true,
        Constant::String(_) => true,
        Constant::Utf8(text) => {
            require!(
                names::is_text(text, class.major_version <= version::JAVA_1_3),
                "Illegal UTF8 string in constant pool"
            );
            true
        }
        Constant::Class(name) => {
            require!(names::is_class_name(name), "Illegal class name \"{name}\"");
            true
        }
        Constant::NameAndType { name, descriptor } => {
            if is_method(descriptor) {
                check_method(name, descriptor)?
            } else {
                check_field(name, descriptor)?
            }
            true
        }
        Constant::Field(field) => class.try_class_name(field.class).is_some() && !is_method(field.descriptor),
        Constant::Method(method) | Constant::InterfaceMethod(method) => {
            class.try_class_name(method.class).is_some()
                && is_method(method.descriptor)
                && method.name != "<clinit>"
        }
        Constant::MethodType(descriptor) => names::is_method_descriptor(descriptor),
        Constant::MethodHandle { kind, member } => is_handle_target(class, kind, class.constant(member)),
        Constant::Dynamic { descriptor, .. } => !is_method(descriptor),
        Constant::InvokeDynamic { descriptor, .. } => is_method(descriptor),
    };
    require!(is_valid, "Invalid constant pool entry {index}");
    Ok(())
}

fn is_handle_target(class: &Pool, kind: ReferenceKind, target: Constant) -> bool {
    use ReferenceKind::*;
    match (kind, target) {
        (_, Constant::Field(_)) => kind.is_field_access(),
        (NewInvokeSpecial, Constant::Method(method)) => method.name == "<init>",
        (InvokeVirtual | InvokeStatic | InvokeSpecial, Constant::Method(method))
        | (InvokeInterface, Constant::InterfaceMethod(method)) => method.name != "<init>",
        (InvokeStatic | InvokeSpecial, Constant::InterfaceMethod(method)) => {
            method.name != "<init>" && class.major_version >= version::JAVA_8
        }
        _ => false,
    }
}

/// Checks the name and type of a field, variable or record component.
pub(super) fn check_field(name: &Utf8, descriptor: &Utf8) -> Result<(), FormatError> {
    require!(names::is_field_name(name), "Illegal field name \"{name}\"");
    require!(
        names::is_field_descriptor(descriptor),
        "Field \"{name}\" has illegal signature \"{descriptor}\""
    );
    Ok(())
}

pub(super) fn check_method(name: &Utf8, descriptor: &Utf8) -> Result<(), FormatError> {
    require!(names::is_method_name(name), "Illegal method name \"{name}\"");
    let is_valid = names::is_method_descriptor(descriptor)
        && (!name.starts_with("<") || MethodDescriptor::new(descriptor).result() == "V");
    require!(is_valid, "Method \"{name}\" has illegal signature \"{descriptor}\"");
    Ok(())
}

pub(super) fn text_at(class: &Pool, index: u16) -> Result<&Utf8, FormatError> {
    class
        .try_utf8(index)
        .ok_or_else(|| FormatError::ClassFormat(format!("Constant pool index {index} is not text")))
}

pub(super) fn class_at(class: &Pool, index: u16) -> Result<&Utf8, FormatError> {
    let refusal = || FormatError::ClassFormat(format!("Constant pool index {index} is not a class"));
    class.try_class_name(index).ok_or_else(refusal)
}
