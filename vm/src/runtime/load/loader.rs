//! Finding or making the record of a `ClassLoader`.

use super::unit::create_unit;
use crate::heap::{Obj, heap};
use crate::model::{Loader, LoaderRef, LoaderRole, Module, Unit};
use crate::runtime::known::KnownField;
use crate::runtime::vm;
use crate::thread::Thread;

static RECORD: KnownField<i64> = KnownField::new("java/lang/ClassLoader", "vmLoader");

pub fn boot_loader() -> LoaderRef {
    *vm().classes.boot_loader.get_or_init(|| create(LoaderRole::Boot, None))
}

/// The record of a `ClassLoader`, where null stands for the boot loader.
pub fn loader_of(_: &Thread, object: Option<Obj<'_>>) -> LoaderRef {
    let Some(object) = object else { return boot_loader() };
    let recorded = || {
        let address = object.get_volatile(&RECORD) as usize;
        // SAFETY: only this function writes the field, and a record lives as long as its object.
        (address != 0).then(|| unsafe { LoaderRef::from_address(address) })
    };
    recorded().unwrap_or_else(|| {
        let _one_record_each = vm().classes.creating_loader.lock();
        recorded().unwrap_or_else(|| {
            let class = object.class();
            let role = match class.name.as_bytes() {
                _ if !class.loader.is_boot() => LoaderRole::Custom,
                b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => LoaderRole::Platform,
                b"jdk/internal/loader/ClassLoaders$AppClassLoader" => LoaderRole::Application,
                _ => LoaderRole::Custom,
            };
            let loader = create(role, Some(object));
            object.set_volatile(&RECORD, loader.address() as i64);
            loader
        })
    })
}

fn create(role: LoaderRole, object: Option<Obj<'_>>) -> LoaderRef {
    let unit = create_unit(object.filter(|_| role == LoaderRole::Custom));
    vm().classes.metaspace.charge(unit, size_of::<Unit>() + size_of::<Loader>() + size_of::<Module>());
    let handle = unit.anchor.or_else(|| object.map(|object| heap().globals.strong.insert(object)));
    Loader::create(role, unit, handle)
}
