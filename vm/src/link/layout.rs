//! Where fields lie. Instance fields are placed from the widest down, each in the first gap that fits,
//! including the gaps that superclasses left.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use molt_classfile::{AccessFlags, Kind, Utf8};
use molt_gc_api::{ARRAY_BASE, HEADER_BYTES, Kind as Tracing, Layout};

use super::build::Blueprint;
use crate::model::{ClassRef, Field, Location};
use crate::vm;

/// The fields that the VM adds to boot classes. Neither bytecode nor reflection sees them.
const INJECTED: &[(&str, &str, Kind)] = &[
    ("java/lang/Class", "vmClass", Kind::Long),
    ("java/lang/Class", "vmKept", Kind::Reference),
    ("java/lang/ClassLoader", "vmLoader", Kind::Long),
    ("java/lang/ClassLoader", "vmKept", Kind::Reference),
    ("java/lang/Module", "vmModule", Kind::Long),
    ("java/lang/invoke/MemberName", "vmField", Kind::Long),
    ("java/lang/invoke/ResolvedMethodName", "vmtarget", Kind::Long),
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

/// The room that a class's instance fields take. A subclass starts from a copy.
#[derive(Clone)]
pub(super) struct InstanceLayout {
    tracing: Tracing,
    end: u32,
    gaps: Vec<Range<u32>>,
    references: Vec<u32>,
    referent: u32,
}

impl InstanceLayout {
    const EMPTY: Self = Self {
        tracing: Tracing::Instance,
        end: HEADER_BYTES as u32,
        gaps: Vec::new(),
        references: Vec::new(),
        referent: 0,
    };

    /// Finds room for a field that is aligned to its size.
    fn place(&mut self, size: u32) -> u32 {
        let fits = |gap: &Range<u32>| gap.start.next_multiple_of(size) + size <= gap.end;
        let room = match self.gaps.iter().position(fits) {
            Some(position) => self.gaps.remove(position),
            None => {
                let end = self.end.next_multiple_of(size) + size;
                std::mem::replace(&mut self.end, end)..end
            }
        };
        let offset = room.start.next_multiple_of(size);
        self.gaps
            .extend([room.start..offset, offset + size..room.end].into_iter().filter(|gap| !gap.is_empty()));
        offset
    }

    /// The result points into `self`'s heap storage, and so must be kept beside it.
    pub fn for_collector(&self) -> Layout {
        // SAFETY: the class owns both values, and never changes this one.
        let layout = unsafe { Layout::instance(self.end, &self.references) };
        Layout { kind: self.tracing, referent_offset: self.referent, ..layout }
    }
}

pub(super) fn size_of_kind(kind: Kind) -> u32 {
    match kind {
        Kind::Boolean | Kind::Byte | Kind::Void => 1,
        Kind::Char | Kind::Short => 2,
        Kind::Int | Kind::Float => 4,
        Kind::Long | Kind::Double => 8,
        Kind::Reference => 1 << vm().heap.encoding.slot_shift,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subclass_fills_the_gaps_that_alignment_left() {
        let mut layout = InstanceLayout::EMPTY;
        let offsets = [1, 8, 4, 2, 1, 1].map(|size| layout.place(size));
        assert_eq!(offsets, [8, 16, 12, 10, 9, 24]);
        assert!(layout.gaps.is_empty());
    }
}
