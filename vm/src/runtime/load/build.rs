//! Building a [`Class`] once its supertypes are loaded and its checks are passed.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use molt_classfile::{AccessFlags, ClassFile, Kind, Utf8};
use molt_gc_api::Layout;

use super::layout::{self, Fields};
use super::registry;
use super::unit::reserve_handle;
use crate::heap::heap;
use crate::model::{
    Accessor, Body, Class, ClassRef, ClassState, Display, Edition, Field, Linkage, Listing, LoaderRef,
    Method, MethodTraits, Module, Shape, UnitRef, Unselectable, package_of,
};
use crate::runtime::native::bind_native;
use crate::runtime::{Result, math, throw_out_of_memory, vm};
use crate::thread::Thread;

pub(crate) struct Blueprint {
    pub name: Box<Utf8>,
    pub flags: AccessFlags,
    pub shape: Shape,
    pub loader: LoaderRef,
    pub unit: UnitRef,
    pub module: Arc<Module>,
    pub superclass: Option<ClassRef>,
    pub interfaces: Box<[ClassRef]>,
    /// The type whose display this one's extends: the superclass, except for an array of references.
    pub primary_supertype: Option<ClassRef>,
    pub hidden: bool,
    pub trusted: bool,
    pub vm_annotations: bool,
    pub edition: Edition,
}

impl Blueprint {
    pub fn accessor(&self) -> Accessor<'_> {
        Accessor { loader: self.loader, package: package_of(&self.name), module: &self.module }
    }

    pub fn file(&self) -> Option<&ClassFile> {
        match &self.shape {
            Shape::Declared(file) => Some(file),
            _ => None,
        }
    }

    /// The class's place in its subtypes' displays.
    fn place(&self) -> u32 {
        let depth = match &self.shape {
            Shape::Array { component, .. } => component.place + 1,
            _ if self.flags.is_interface() => u32::MAX,
            _ => self.superclass.map_or(0, |superclass| superclass.place + 1),
        };
        Display::place_for(depth, &vm().classes.secondary_types)
    }

    fn display(&self, place: u32, index: u32, interfaces: &[ClassRef]) -> Display {
        let is_covariant = matches!(self.shape, Shape::Array { element: Kind::Reference, .. });
        let inherited = self.primary_supertype.as_ref().map(|supertype| &supertype.display);
        let interfaces = interfaces.iter().map(|interface| (interface.place, interface.index));
        Display::new([(place, index)].into_iter().chain(interfaces), inherited, is_covariant)
    }
}

/// An estimate of the memory that a class takes once it has run: its members, its bytes, and as much again
/// for their decoded form. The JDK's bytes stay in its image, and little of its code ever runs.
pub(super) fn footprint(file: &ClassFile) -> usize {
    let members = file.methods.len() * size_of::<Method>() + file.fields.len() * size_of::<Field>();
    size_of::<Class>() + members + 2 * file.owned_bytes()
}

/// Builds the class, gives it to its unit and enters it in the class table. It has no mirror yet.
pub(super) fn build(t: &mut Thread, blueprint: Blueprint) -> Result<ClassRef> {
    let classes = &vm().classes;
    let index =
        registry::take_index().ok_or_else(|| throw_out_of_memory(t, "Too many classes are loaded"))?;
    let serial = classes.serials.fetch_add(1, Relaxed);
    let place = Box::<Class>::new_uninit();
    // SAFETY: members only store the address until the class is written there, below.
    let this = unsafe { ClassRef::from_address(place.as_ptr() as usize) };

    let (all_interfaces, display_place) = (all_interfaces(&blueprint), blueprint.place());
    let display = blueprint.display(display_place, index, &all_interfaces);
    let Fields { fields, instance, static_cells, has_static_references } = layout::lay_out(this, &blueprint);
    let methods = blueprint.file().map(|file| methods(this, file, &blueprint)).unwrap_or_default();
    let listing = listing(&blueprint);
    let Blueprint {
        name,
        flags,
        shape,
        loader,
        unit,
        module,
        superclass,
        interfaces,
        hidden,
        trusted,
        edition,
        ..
    } = blueprint;

    let mirror = reserve_handle(unit);
    let (layout, bytes, element_class) = match &shape {
        Shape::Declared(file) => (instance.for_collector(), footprint(file), None),
        Shape::Array { component, element: Kind::Reference } => {
            (Layout::reference_array(heap().encoding), size_of::<Class>(), Some(*component))
        }
        Shape::Array { element, .. } => {
            (Layout::primitive_array(layout::size_of_kind(*element).ilog2() as u8), size_of::<Class>(), None)
        }
        Shape::Primitive(_) => (instance.for_collector(), size_of::<Class>(), None),
    };
    classes.metaspace.charge(
        unit,
        bytes + size_of_val(&*all_interfaces) + edition.untransformed.as_deref().map_or(0, <[u8]>::len),
    );
    let class = Class {
        layout: Layout { keeper: if unit.is_unloadable() { mirror.address() } else { 0 }, ..layout },
        vtable: Default::default(),
        itables: Default::default(),
        index,
        place: display_place,
        display,
        state: AtomicU8::new(ClassState::Loaded as u8),
        listing,
        element_class,
        mirror,
        statics: if has_static_references {
            reserve_handle(unit)
        } else {
            *classes.no_statics.get_or_init(|| heap().globals.strong.reserve())
        },
        all_interfaces,
        name: if hidden { with_suffix(&name, serial) } else { name },
        flags,
        shape,
        loader,
        superclass,
        interfaces,
        hidden,
        fields,
        methods,
        method_table: OnceLock::new(),
        dispatch: OnceLock::new(),
        linkage: Linkage {
            unit,
            module,
            serial,
            trusted,
            instance,
            _static_cells: static_cells,
            array: OnceLock::new(),
            nest_host: OnceLock::new(),
            rewritten_finals: OnceLock::new(),
            subtypes: Default::default(),
            initializer: Default::default(),
            initialization_failure: OnceLock::new(),
            resolved: Default::default(),
            edition,
        },
    };
    let class = unit.adopt(Box::write(place, class));
    registry::enter(class);
    Ok(class)
}

fn with_suffix(name: &Utf8, serial: u64) -> Box<Utf8> {
    Utf8::boxed([name.as_bytes(), format!("+0x{serial:016x}").as_bytes()].concat())
}

/// In the order in which they were loaded, so an interface comes after those that it extends.
fn all_interfaces(class: &Blueprint) -> Box<[ClassRef]> {
    let direct = class.superclass.iter().chain(&class.interfaces);
    let inherited = direct.flat_map(|supertype| &supertype.all_interfaces);
    let mut all: Vec<_> = inherited.chain(&class.interfaces).copied().collect();
    if !class.interfaces.is_empty() {
        all.sort_by_key(|interface| interface.linkage.serial);
        all.dedup();
    }
    all.into()
}

fn methods(class: ClassRef, file: &ClassFile, blueprint: &Blueprint) -> Box<[Method]> {
    let is_boot = blueprint.loader.is_boot();
    let mut ancestors = blueprint.superclass.iter().flat_map(|superclass| superclass.ancestry());
    let is_accessor = is_boot && ancestors.any(|it| &*it.name == "jdk/internal/reflect/MethodAccessorImpl");
    let methods = file.methods.iter().zip(0..=u16::MAX).map(|(info, index)| {
        let (name, descriptor) = (file.utf8(info.name), file.utf8(info.descriptor));
        let replacement = math::replacement(&blueprint.name, name).filter(|_| is_boot);
        let body = match info.flags {
            flags if flags.is_native() || replacement.is_some() => Body::Native,
            flags if flags.is_abstract() => Body::Throws(Unselectable::Abstract),
            _ => Body::Bytecode,
        };
        // SAFETY: the text lies in the class file's bytes, which the class owns and which never move.
        let mut method = unsafe {
            Method::new(class, Some(index), name, descriptor, info.flags, body, vm().engine.entry())
        };
        bind_native(&method, replacement);
        if blueprint.vm_annotations {
            method.traits = file.method_attributes(info).annotation_types().map(trait_of).collect();
        }
        if is_accessor || is_boot && &*blueprint.name == "java/lang/reflect/Method" && name == "invoke" {
            method.traits |= MethodTraits::REFLECTION;
        }
        // A parked continuation may or may not have kept the frame of its yield.
        if blueprint.hidden
            || is_boot && &*blueprint.name == "jdk/internal/vm/Continuation" && name == "doYield"
        {
            method.traits |= MethodTraits::HIDDEN;
        }
        method
    });
    methods.collect()
}

fn trait_of(annotation: &Utf8) -> MethodTraits {
    match annotation.as_bytes() {
        b"Ljdk/internal/reflect/CallerSensitive;" => MethodTraits::CALLER_SENSITIVE,
        b"Ljdk/internal/vm/annotation/Hidden;" => MethodTraits::HIDDEN,
        b"Ljava/lang/invoke/LambdaForm$Compiled;" => MethodTraits::LAMBDA_FORM,
        b"Ljdk/internal/vm/annotation/ForceInline;" => MethodTraits::FORCE_INLINE,
        b"Ljdk/internal/vm/annotation/DontInline;" => MethodTraits::DONT_INLINE,
        b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => MethodTraits::CHANGES_CURRENT_THREAD,
        b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => MethodTraits::SCOPED,
        _ => MethodTraits::empty(),
    }
}

fn listing(class: &Blueprint) -> Listing {
    const RETURN: u8 = 0xb1;
    let mut listing = class.superclass.map_or(Listing::empty(), |superclass| superclass.listing);
    let Some(file) = class.file() else { return listing };
    let finalize = file.methods.iter().find(|method| {
        file.utf8(method.name) == "finalize"
            && file.utf8(method.descriptor) == "()V"
            && !method.flags.is_static()
    });
    if let Some(method) = finalize.filter(|_| vm().options.finalizes) {
        listing.set(Listing::FINALIZER, file.code(method).is_none_or(|code| code.bytecode != [RETURN]));
    }
    if &*class.name == "java/util/concurrent/locks/AbstractOwnableSynchronizer" {
        listing |= Listing::SYNCHRONIZER;
    }
    listing
}
