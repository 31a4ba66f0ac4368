//! Making a later [edition](crate::model::Class::principal) of a class, which differs only in its code.

use molt_classfile::{ClassFile, FieldInfo, Indexes, Utf8};

use super::mirror::{self, Attachments};
use super::unit::create_unit;
use super::{Blueprint, build, define, metaspace};
use crate::model::{Class, ClassRef, Edition, Shape, Signature};
use crate::runtime::link::{link, verify};
use crate::runtime::native::ClassBytes;
use crate::runtime::{Result, Throwable, throw};
use crate::thread::Thread;

/// A verified edition that nothing runs yet. A handle in the current scope keeps it loaded.
pub(crate) fn new_edition(t: &mut Thread, principal: ClassRef, source: ClassBytes) -> Result<ClassRef> {
    assert!(principal.is_redefinable(), "{principal} can have no other edition");
    let file = define::parse(t, source.bytes, false, Some(&principal.name))?;
    if *file.name() != *principal.name {
        let message = format_args!("{} (wrong name: {})", principal.name, file.name());
        return Err(throw(t, Throwable::NoClassDefFoundError, message));
    }
    link(t, principal)?;
    if let Some(change) = forbidden_change(&principal, &file) {
        let message = format_args!("class redefinition failed: attempted to {change}");
        return Err(throw(t, Throwable::UnsupportedOperationException, message));
    }
    t.scope(|t| verify(t, principal, &file))?;
    metaspace::make_room(t, build::footprint(&file))?;

    let blank = mirror::allocate(t)?;
    let blueprint = Blueprint {
        name: principal.name.clone(),
        flags: principal.flags,
        shape: Shape::Declared(file),
        loader: principal.loader,
        unit: create_unit(blank.map(|mirror| mirror.get(t))),
        module: principal.linkage.module.clone(),
        superclass: principal.superclass,
        interfaces: principal.interfaces.clone(),
        primary_supertype: principal.superclass,
        hidden: false,
        trusted: false,
        vm_annotations: principal.loader.is_privileged(),
        edition: Edition {
            principal: Some(principal),
            untransformed: source.untransformed,
            ..Edition::default()
        },
    };
    let edition = build::build(t, blueprint)?;
    // The mirror refers to the loader, which keeps the principal loaded.
    mirror::furnish(t, edition, blank, Attachments::default())?;
    match broken_premise(&edition) {
        Some(change) => {
            let message = format_args!("Molt does not support a redefinition that {change}");
            Err(throw(t, Throwable::UnsupportedOperationException, message))
        }
        None => Ok(edition),
    }
}

/// The first difference that is not one of code.
fn forbidden_change(class: &Class, new: &ClassFile) -> Option<&'static str> {
    let old = class.file()?;
    if old.super_name() != new.super_name() || old.interfaces().ne(new.interfaces()) {
        return Some("change superclass or interfaces");
    }
    if old.flags != new.flags {
        return Some("change the class modifiers");
    }
    if relations(old) != relations(new) {
        return Some("change the class NestHost, NestMembers, Record, or PermittedSubclasses attribute");
    }
    if fields(old).ne(fields(new)) {
        return Some("change the schema (add/remove fields)");
    }
    for method in &new.methods {
        match class.method_with(Signature::new(new.utf8(method.name), new.utf8(method.descriptor))) {
            None => return Some("add a method"),
            Some(earlier) if earlier.flags != method.flags => return Some("change method modifiers"),
            Some(_) => {}
        }
    }
    (old.methods.len() != new.methods.len()).then_some("delete a method")
}

fn fields(file: &ClassFile) -> impl Iterator<Item = (u16, &Utf8, &Utf8)> {
    let describe =
        |field: &FieldInfo| (field.flags.bits(), file.utf8(field.name), file.utf8(field.descriptor));
    file.fields.iter().map(describe)
}

/// The nest host, the nest members, the permitted subclasses and the record components.
fn relations(file: &ClassFile) -> [Option<Vec<&Utf8>>; 4] {
    let in_any_order = |classes: Indexes| {
        let mut names: Vec<_> = classes.map(|index| file.class_name(index)).collect();
        names.sort_unstable_by_key(|name| name.as_bytes());
        names
    };
    [
        file.nest_host().map(|index| vec![file.class_name(index)]),
        Some(in_any_order(file.nest_members())),
        file.permitted_subclasses().map(in_any_order),
        file.record_components().map(|all| all.iter().flat_map(|it| [it.name, it.descriptor]).collect()),
    ]
}

/// What the engines take for granted about the principal's code, and the edition's would make untrue.
fn broken_premise(edition: &Class) -> Option<&'static str> {
    let principal = edition.principal();
    let mut fields = principal.fields.iter().zip(&edition.fields);
    if fields.any(|(old, new)| old.is_set_once() && !new.is_set_once()) {
        return Some("writes a final field outside its initialiser");
    }
    let constructor = edition.methods.iter().find(|method| method.is_constructor());
    let does_something = constructor.and_then(|it| it.code()).is_some_and(|code| code.bytecode.len() > 1);
    (edition.superclass.is_none() && does_something).then_some("changes the constructor of Object")
}
