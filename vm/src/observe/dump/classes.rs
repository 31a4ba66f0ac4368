//! The classes and loaders of a snapshot.

use hashbrown::{HashMap, HashSet};
use molt_dump::{Class, Field, Loader, MethodId, Shape};
use molt_gc_api::Kind as Tracing;

use crate::engine::code::compilations;
use crate::heap::heap;
use crate::model::{self, ClassRef, Global, LoaderRef, MethodRef};
use crate::runtime::load;

/// Reads a handle with no barrier. The world is stopped.
pub(super) fn object_in(handle: Global) -> u64 {
    // SAFETY: the handle's owner has not been freed.
    unsafe { handle.slot().read(heap().encoding) }.address() as u64
}

pub(super) fn id_of(method: MethodRef) -> MethodId {
    (method.class.index, method.index)
}

pub(super) fn describe() -> (Vec<Class>, Vec<Loader>) {
    let new_loader = |loader: LoaderRef| Loader {
        object: loader.object.map_or(0, object_in),
        metadata_bytes: 0,
        code_bytes: 0,
    };
    let (mut classes, mut loaders) = (Vec::new(), vec![new_loader(load::boot_loader())]);
    let (mut places, mut units) = (HashMap::<_, _>::from_iter([(load::boot_loader(), 0)]), HashSet::new());
    load::each_registered_class(|class| {
        let place = *places.entry(class.loader).or_insert_with(|| {
            loaders.push(new_loader(class.loader));
            loaders.len() - 1
        });
        if units.insert(class.unit()) {
            loaders[place].metadata_bytes += class.unit().bytes() as u64;
        }
        let code = class.methods.iter().filter_map(|method| compilations(method).installed(None));
        loaders[place].code_bytes += code.map(|code| code.body().block.range().len() as u64).sum::<u64>();
        classes.push(describe_class(class, place));
    });
    (classes, loaders)
}

fn describe_class(class: ClassRef, loader: usize) -> Class {
    let layout = &class.layout;
    let vtable = class.dispatch.get().into_iter().flat_map(|dispatch| dispatch.vtable.iter().copied());
    Class {
        index: class.index,
        name: class.name.to_string(),
        superclass: class.superclass.map_or(0, |superclass| superclass.index),
        loader,
        source_file: class.file().and_then(|file| file.source_file()).map(|name| name.to_string()),
        mirror: object_in(class.mirror),
        statics: object_in(class.statics),
        is_unloadable: class.is_unloadable(),
        shape: match layout.kind {
            Tracing::Instance => Shape::Instance,
            Tracing::ReferenceArray => Shape::ReferenceArray,
            Tracing::PrimitiveArray => Shape::PrimitiveArray,
            Tracing::Continuation => Shape::Continuation,
            Tracing::SoftReference => Shape::SoftReference,
            Tracing::WeakReference => Shape::WeakReference,
            Tracing::FinalReference => Shape::FinalReference,
            Tracing::PhantomReference => Shape::PhantomReference,
        },
        size: layout.size,
        element_shift: layout.element_shift,
        reference_offsets: layout.references().to_vec(),
        referent_offset: layout.referent_offset,
        fields: class.fields.iter().map(describe_field).collect(),
        methods: class
            .methods
            .iter()
            .map(|method| format!("{}{}", method.name(), method.descriptor()))
            .collect(),
        vtable: vtable.map(id_of).collect(),
    }
}

fn describe_field(field: &model::Field) -> Field {
    Field {
        name: field.name().to_string(),
        letter: field.kind.letter().into(),
        is_static: field.is_static(),
        offset: field.offset() as u64,
    }
}
