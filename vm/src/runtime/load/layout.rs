//! Placing a class's fields, and those that the VM adds.

use std::cmp::Reverse;
use std::sync::atomic::AtomicU64;

use molt_classfile::{AccessFlags, Kind, Utf8};
use molt_gc_api::{ARRAY_BASE, Kind as Tracing};

use super::Blueprint;
use crate::heap::heap;
use crate::model::{ClassRef, Field, InstanceLayout, Location};

/// The fields that the VM adds to boot classes. Neither bytecode nor reflection sees them.
const INJECTED: &[(&str, &str, Kind)] = &[
    ("java/lang/Class", "vmClass", Kind::Long),
    ("java/lang/Class", "vmKept", Kind::Reference),
    ("java/lang/Class", "vmEdition", Kind::Reference),
    ("java/lang/ClassLoader", "vmLoader", Kind::Long),
    ("java/lang/ClassLoader", "vmKept", Kind::Reference),
    ("java/lang/Module", "vmModule", Kind::Long),
    ("java/lang/invoke/MemberName", "vmField", Kind::Long),
    ("java/lang/invoke/ResolvedMethodName", "vmtarget", Kind::Long),
    ("java/lang/invoke/ResolvedMethodName", "vmEdition", Kind::Reference),
    ("jdk/internal/vm/StackChunk", "stack", Kind::Long),
];

/// How the instances of a boot class and its subclasses are traced, if not as plain objects.
fn special_tracing(name: &Utf8) -> Option<Tracing> {
    Some(match name.as_bytes() {
        b"java/lang/ref/SoftReference" => Tracing::SoftReference,
        b"java/lang/ref/WeakReference" => Tracing::WeakReference,
        b"java/lang/ref/FinalReference" => Tracing::FinalReference,
        b"java/lang/ref/PhantomReference" => Tracing::PhantomReference,
        b"jdk/internal/vm/StackChunk" => Tracing::Continuation,
        _ => return None,
    })
}

pub(super) fn size_of_kind(kind: Kind) -> u32 {
    match kind {
        Kind::Boolean | Kind::Byte | Kind::Void => 1,
        Kind::Char | Kind::Short => 2,
        Kind::Int | Kind::Float => 4,
        Kind::Long | Kind::Double => 8,
        Kind::Reference => 1 << heap().encoding.slot_shift,
    }
}

pub(super) struct Fields {
    pub fields: Box<[Field]>,
    pub instance: InstanceLayout,
    pub static_cells: Box<[AtomicU64]>,
    pub has_static_references: bool,
}

pub(super) fn lay_out(class: ClassRef, blueprint: &Blueprint) -> Fields {
    let mut fields = unplaced_fields(class, blueprint);
    let mut instance =
        blueprint.superclass.map_or(InstanceLayout::EMPTY, |parent| parent.linkage.instance.clone());
    if let Some(tracing) = special_tracing(&blueprint.name).filter(|_| blueprint.loader.is_boot()) {
        instance.tracing = tracing;
    }

    let (statics, mut members): (Vec<_>, Vec<_>) = fields.iter_mut().partition(|field| field.is_static());
    // References go together, after the primitives of their size.
    members.sort_by_key(|field| (Reverse(size_of_kind(field.kind)), field.kind == Kind::Reference));
    for field in members {
        let offset = instance.place(size_of_kind(field.kind));
        field.location = Location::Instance(offset);
        if field.is_referent {
            instance.referent = offset;
        } else if field.kind == Kind::Reference {
            instance.references.push(offset);
        }
    }
    instance.references.sort_unstable();

    let (references, primitives): (Vec<_>, Vec<_>) =
        statics.into_iter().partition(|field| field.kind == Kind::Reference);
    let has_static_references = !references.is_empty();
    for (field, position) in references.into_iter().zip(0..) {
        field.location =
            Location::StaticReference(ARRAY_BASE as u32 + position * size_of_kind(Kind::Reference));
    }
    let static_cells: Box<[AtomicU64]> = primitives.iter().map(|_| AtomicU64::new(0)).collect();
    for (field, cell) in primitives.into_iter().zip(&static_cells) {
        field.location = Location::StaticPrimitive(cell.as_ptr() as usize);
    }
    Fields { fields: fields.into(), instance, static_cells, has_static_references }
}

fn unplaced_fields(class: ClassRef, blueprint: &Blueprint) -> Vec<Field> {
    let Some(file) = blueprint.file() else { return Vec::new() };
    let is_boot_class = |name: &str| blueprint.loader.is_boot() && *blueprint.name == *name;
    let plain = |flags, kind| Field {
        class,
        index: 0,
        flags,
        kind,
        location: Location::Instance(0),
        injected: None,
        stable: false,
        is_referent: false,
    };
    let declared = file.fields.iter().map(|info| Field {
        stable: blueprint.vm_annotations
            && file
                .field_attributes(info)
                .annotation_types()
                .any(|it| it == "Ljdk/internal/vm/annotation/Stable;"),
        is_referent: is_boot_class("java/lang/ref/Reference") && file.utf8(info.name) == "referent",
        ..plain(info.flags, Kind::from_descriptor(file.utf8(info.descriptor)))
    });
    let injected = INJECTED.iter().filter(|(holder, ..)| is_boot_class(holder)).map(|&(_, name, kind)| {
        Field { injected: Some(Utf8::from_ascii(name)), ..plain(AccessFlags::PRIVATE, kind) }
    });
    declared.chain(injected).zip(0..=u16::MAX).map(|(field, index)| Field { index, ..field }).collect()
}
