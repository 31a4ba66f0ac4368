//! The `java.lang.Class` object of each class, and the array that holds its static references.

use std::sync::atomic::Ordering::Relaxed;

use super::unit::chain;
use super::{boot_loader, module};
use crate::heap::{FieldType, Local, Mirrored, Obj, Root, WeakRoot, loader_object};
use crate::model::{ClassRef, Location};
use crate::runtime::known::{CLASS, KnownField, OBJECT_ARRAY};
use crate::runtime::{Result, new_array, new_object, vm};
use crate::thread::Thread;

const fn field<T: FieldType>(name: &'static str) -> KnownField<T> {
    KnownField::new("java/lang/Class", name)
}

static VM_CLASS: KnownField<i64> = field("vmClass");
static CLASS_LOADER: KnownField = field("classLoader");
static MODULE: KnownField = field("module");
static COMPONENT_TYPE: KnownField = field("componentType");
static MODIFIERS: KnownField<u16> = field("modifiers");
static PRIMITIVE: KnownField<bool> = field("primitive");
static PROTECTION_DOMAIN: KnownField = field("protectionDomain");
static CLASS_DATA: KnownField = field("classData");

#[derive(Clone, Copy, Default)]
pub(super) struct Attachments {
    pub protection_domain: Option<Local>,
    pub class_data: Option<Local>,
}

#[inline]
pub fn class_of_mirror(mirror: Obj<'_>) -> ClassRef {
    let address = mirror.get(&VM_CLASS) as usize;
    assert!(address != 0, "only the VM makes instances of Class");
    // SAFETY: `furnish` wrote the address, and a mirror keeps its class loaded.
    unsafe { ClassRef::from_address(address) }
}

/// Where a mirror holds its class pointer, for compiled code.
pub fn mirror_class_offset() -> usize {
    VM_CLASS.offset()
}

/// A blank mirror; `None` for the first few classes, which come before `Class` itself.
pub(super) fn allocate(t: &mut Thread) -> Result<Option<Local>> {
    if !vm().classes.can_make_mirrors.load(Relaxed) {
        return Ok(None);
    }
    let class = CLASS.load(t)?;
    new_object(t, class).map(Some)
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
    mirror.set_ref(&CLASS_LOADER, loader_object(t, class.loader));
    mirror.set_ref(&COMPONENT_TYPE, class.component().map(|component| component.mirror(t)));
    mirror.set_ref(&PROTECTION_DOMAIN, with.protection_domain.map(|domain| domain.get(t)));
    mirror.set_ref(&CLASS_DATA, with.class_data.map(|data| data.get(t)));

    let references =
        class.fields.iter().filter(|field| matches!(field.location, Location::StaticReference(_)));
    if let count @ 1.. = references.count() {
        let array_class = OBJECT_ARRAY.load(t)?;
        let statics = new_array(t, array_class, count as i32)?;
        chain(t, class.unit(), statics)?;
        class.statics.set(t, Some(statics.get(t)));
    }
    chain(t, class.unit(), blank)?;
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
    vm().classes.can_make_mirrors.store(true, Relaxed);
    boot_loader().unit().classes().into_iter().try_for_each(|class| {
        t.scope(|t| {
            let blank = allocate(t)?;
            furnish(t, class, blank, Attachments::default())
        })
    })
}
