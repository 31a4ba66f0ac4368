//! Format checking (JVMS 4.8). Once a class has passed, none of its accessors can fail.

mod attributes;
mod constants;
mod modifiers;
pub(crate) mod names;

use std::hash::Hash;

use constants::{class_at, text_at};
use hashbrown::HashSet;

use crate::error::require;
use crate::{FieldInfo, FormatError, MethodInfo, Outline, version};

pub(crate) fn check(class: &Outline) -> Result<(), FormatError> {
    check_parts(class).map_err(|error| match class.try_class_name(class.this_class) {
        Some(name) => FormatError::ClassFormat(format!("{error} in class file {name}")),
        None => error,
    })
}

fn check_parts(class: &Outline) -> Result<(), FormatError> {
    constants::check_entries(class)?;
    require!(modifiers::suit_class(class, class.flags), "Illegal class modifiers {:#X}", class.flags);
    check_supertypes(class)?;
    class.fields.iter().try_for_each(|field| check_field(class, field))?;
    class.methods.iter().try_for_each(|method| check_method(class, method))?;
    let fields = class.fields.iter().map(|field| (field.name, field.descriptor));
    let methods = class.methods.iter().map(|method| (method.name, method.descriptor));
    let members = fields.chain(methods).map(|(name, descriptor)| (class.utf8(name), class.utf8(descriptor)));
    if let Some((name, descriptor)) = first_repeat(members) {
        let sort = if descriptor.starts_with("(") { "method" } else { "field" };
        return Err(FormatError::ClassFormat(format!(
            "Duplicate {sort} name \"{name}\" with signature \"{descriptor}\""
        )));
    }
    attributes::check_class(class)
}

fn check_supertypes(class: &Outline) -> Result<(), FormatError> {
    let superclass = (class.super_class != 0).then_some(class.super_class);
    for index in class.interface_indexes().chain(superclass).chain([class.this_class]) {
        let name = class_at(class, index)?;
        require!(!name.starts_with("["), "Bad class name \"{name}\"");
    }
    match class.super_name() {
        None => require!(class.name() == "java/lang/Object", "Invalid superclass index 0"),
        Some(name) => require!(
            !class.flags.is_interface() || name == "java/lang/Object",
            "Interfaces must have java.lang.Object as superclass"
        ),
    }
    match first_repeat(class.interfaces()) {
        Some(name) => Err(FormatError::ClassFormat(format!("Duplicate interface name \"{name}\""))),
        None => Ok(()),
    }
}

fn check_field(class: &Outline, field: &FieldInfo) -> Result<(), FormatError> {
    let name = text_at(class, field.name)?;
    constants::check_field(name, text_at(class, field.descriptor)?)?;
    require!(
        modifiers::suit_field(class, field.flags),
        "Field {name} has illegal modifiers {:#X}",
        field.flags
    );
    attributes::check_field(class, field)
}

fn check_method(class: &Outline, method: &MethodInfo) -> Result<(), FormatError> {
    let (name, descriptor) = (text_at(class, method.name)?, text_at(class, method.descriptor)?);
    constants::check_method(name, descriptor)?;
    let flags_suit = match name.as_bytes() {
        b"<init>" => modifiers::suit_constructor(class, method.flags),
        b"<clinit>" => {
            let may_take_arguments = class.major_version < version::JAVA_7;
            require!(
                may_take_arguments || descriptor == "()V",
                "Method \"{name}\" has illegal signature \"{descriptor}\""
            );
            method.flags.is_static()
        }
        _ => modifiers::suit_method(class, method.flags),
    };
    require!(flags_suit, "Method {name} has illegal modifiers {:#X}", method.flags);
    require!(
        usize::from(class.argument_slots(method)) <= names::MAX_ARGUMENT_SLOTS,
        "Too many arguments in method signature"
    );
    attributes::check_method(class, method)
}

fn first_repeat<T: Copy + Eq + Hash>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::with_capacity(items.size_hint().0);
    items.find(|&item| !seen.insert(item))
}
