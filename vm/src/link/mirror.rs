//! The `java.lang.Class` object of each class, and the array that holds its static references.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use molt_classfile::AccessFlags;

use super::{boot_loader, module};
use crate::exception::Result;
use crate::heap::{Local, Obj, Offset};
use crate::known::{CLASS, KnownField, OBJECT_ARRAY};
use crate::model::{Class, ClassRef, Location, Shape};
use crate::thread::Thread;

const fn field(name: &'static str) -> KnownField {
    KnownField::new("java/lang/Class", name)
}

static VM_CLASS: KnownField = field("vmClass");
static CLASS_LOADER: KnownField = field("classLoader");
static MODULE: KnownField = field("module");
static COMPONENT_TYPE: KnownField = field("componentType");
static MODIFIERS: KnownField = field("modifiers");
static PRIMITIVE: KnownField = field("primitive");
static PROTECTION_DOMAIN: KnownField = field("protectionDomain");
static CLASS_DATA: KnownField = field("classData");

/// Set once `Class` and `Object[]` are loaded, before there is a second thread.
static CAN_ALLOCATE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default)]
pub(super) struct Attachments {
    pub protection_domain: Option<Local>,
    pub class_data: Option<Local>,
}

#[inline]
pub fn class_of_mirror(mirror: Obj<'_>) -> ClassRef {
    let address = mirror.get::<i64>(&VM_CLASS) as usize;
    assert!(address != 0, "only the VM makes instances of Class");
    // SAFETY: `furnish` wrote the address, and a mirror keeps its class loaded.
    unsafe { ClassRef::from_address(address) }
}

/// Where a mirror holds its class pointer, for compiled code.
pub fn mirror_class_offset() -> usize {
    (&VM_CLASS).bytes()
}

/// A blank mirror; `None` for the first few classes, which come before `Class` itself.
pub(super) fn allocate(t: &mut Thread) -> Result<Option<Local>> {
    if !CAN_ALLOCATE.load(Relaxed) {
        return Ok(None);
    }
    let class = CLASS.load(t)?;
    t.new_object(class).map(Some)
}

/// Makes `blank` the mirror of `class`, and gives the class its statics.
pub(super) fn furnish(
    t: &mut Thread,
    class: ClassRef,
    blank: Option<Local>,
    with: Attachments,
) -> Result<()> {
    let Some(blank) = blank else { return Ok(()) };
    let mirror = blank.get(t);
    mirror.set(&VM_CLASS, class.address() as i64);
    mirror.set(&MODIFIERS, class.modifiers().bits());
    mirror.set(&PRIMITIVE, class.is_primitive());
    mirror.set_ref(&CLASS_LOADER, class.loader.object(t));
    mirror.set_ref(&COMPONENT_TYPE, class.component().map(|component| component.mirror(t)));
    mirror.set_ref(&PROTECTION_DOMAIN, with.protection_domain.map(|domain| domain.get(t)));
    mirror.set_ref(&CLASS_DATA, with.class_data.map(|data| data.get(t)));

    let references =
        class.fields.iter().filter(|field| matches!(field.location, Location::StaticReference(_)));
    if let count @ 1.. = references.count() {
        let array_class = OBJECT_ARRAY.load(t)?;
        let statics = t.new_array(array_class, count as i32)?;
        class.unit().chain(t, statics)?;
        class.statics.set(t, Some(statics.get(t)));
    }
    class.unit().chain(t, blank)?;
    class.mirror.set(t, Some(blank.get(t)));
    set_module(t, class);
    Ok(())
}

/// Classes that are loaded before their module has an object get it later.
pub(super) fn set_module(t: &Thread, class: ClassRef) {
    if let Some(mirror) = class.mirror.get_weak(t) {
        mirror.set_ref(&MODULE, module::object_for(t, class.accessor()));
    }
}

pub(super) fn furnish_early_classes(t: &mut Thread) -> Result<()> {
    CAN_ALLOCATE.store(true, Relaxed);
    boot_loader().unit().classes().into_iter().try_for_each(|class| {
        t.scope(|t| {
            let blank = allocate(t)?;
            furnish(t, class, blank, Attachments::default())
        })
    })
}

impl Class {
    /// The flags that the source declared, as `Class.getModifiers` gives them.
    pub fn modifiers(&self) -> AccessFlags {
        match &self.shape {
            Shape::Declared(file) => {
                let mut nested = file.inner_classes();
                let own = nested.find(|entry| file.try_class_name(entry.inner) == Some(file.name()));
                own.map_or(self.flags, |entry| entry.flags) - AccessFlags::SUPER
            }
            Shape::Array { component, .. } => {
                let visibility = AccessFlags::PUBLIC | AccessFlags::PROTECTED | AccessFlags::PRIVATE;
                component.modifiers() & visibility | AccessFlags::ABSTRACT | AccessFlags::FINAL
            }
            Shape::Primitive(_) => self.flags,
        }
    }
}
