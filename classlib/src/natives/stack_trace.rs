//! `Throwable`'s record of the stack, and the `StackTraceElement`s made from frames.

use molt_classfile::Utf8;
use molt_vm::heap::{Mirrored, loader_object};
use molt_vm::runtime::known::{KnownClass, KnownField};
use molt_vm::runtime::{backtrace, intern_utf8, new_object, require};
use molt_vm::{Local, MethodRef, Obj, Result, Thread};

use super::class::java_name;
use crate::arrays::object_array;

natives! {
    "java/lang/Throwable" {
        "fillInStackTrace" => |t: &mut Thread, this: Local| backtrace::fill_in(t, this).map(|()| this),
    }
    "java/lang/NullPointerException" {
        "getExtendedNPEMessage" => explain_null,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElements" => describe_recorded,
    }
}

const ELEMENT_CLASS: &str = "java/lang/StackTraceElement";
const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

static ELEMENT: KnownClass = KnownClass::new(ELEMENT_CLASS);
static MIRROR: KnownField = KnownField::new(ELEMENT_CLASS, "declaringClassObject");
static LOADER_NAME: KnownField = KnownField::new(ELEMENT_CLASS, "classLoaderName");
static MODULE_NAME: KnownField = KnownField::new(ELEMENT_CLASS, "moduleName");
static MODULE_VERSION: KnownField = KnownField::new(ELEMENT_CLASS, "moduleVersion");
static CLASS_NAME: KnownField = KnownField::new(ELEMENT_CLASS, "declaringClass");
static METHOD_NAME: KnownField = KnownField::new(ELEMENT_CLASS, "methodName");
static FILE_NAME: KnownField = KnownField::new(ELEMENT_CLASS, "fileName");
static LINE: KnownField<i32> = KnownField::new(ELEMENT_CLASS, "lineNumber");

static NAME_OF_LOADER: KnownField = KnownField::new("java/lang/ClassLoader", "name");
static MODULE_OF_CLASS: KnownField = KnownField::new("java/lang/Class", "module");
static NAME_OF_MODULE: KnownField = KnownField::new("java/lang/Module", "name");

/// A `StackTraceElement[]` for frames whose classes something else keeps loaded.
pub(crate) fn elements(t: &mut Thread, frames: &[(MethodRef, u16)]) -> Result<Local> {
    object_array(t, &ELEMENT, frames, |t, &(method, bci)| {
        let class = ELEMENT.initialize(t)?;
        let element = new_object(t, class)?;
        describe(t, element, method, bci).map(|()| Some(element))
    })
}

fn explain_null(t: &mut Thread, exception: Local) -> Option<String> {
    let (method, bci) = backtrace::origin(exception.get(t))?;
    let (file, info) = method.source().filter(|_| !method.flags.is_native())?;
    molt_classfile::null_pointer_message(file, info, bci.into())
}

fn describe_recorded(t: &mut Thread, elements: Local, record: Option<Local>) -> Result<()> {
    let frames: Vec<_> = record.into_iter().flat_map(|record| backtrace::recorded(record.get(t))).collect();
    let count = elements.get(t).length();
    frames.into_iter().take(count).enumerate().try_for_each(|(index, (method, bci))| {
        t.scope(|t| {
            let element = elements.get(t).element(index).map(Obj::local);
            let element = require(t, element)?;
            describe(t, element, method, bci)
        })
    })
}

/// Fills in a `StackTraceElement`.
pub(super) fn describe(t: &mut Thread, element: Local, method: MethodRef, bci: u16) -> Result<()> {
    let class = method.class.principal();
    let class_name = java_name(t, class)?;
    let method_name = intern_utf8(t, method.name())?;
    let file_name = method.class.file().and_then(|file| file.source_file());
    let file_name = file_name.map(|name| intern_utf8(t, name)).transpose()?;
    let version =
        class.module().version().map(|version| intern_utf8(t, &Utf8::encode(version))).transpose()?;
    let line = match method.code() {
        Some(code) => code.line_at(bci.into()).map_or(UNKNOWN_LINE, i32::from),
        None if method.flags.is_native() => NATIVE_LINE,
        None => UNKNOWN_LINE,
    };

    let (element, mirror) = (element.get(t), class.mirror(t));
    element.set_ref(&MIRROR, Some(mirror));
    element.set_ref(
        &LOADER_NAME,
        loader_object(t, class.loader).and_then(|loader| loader.get_ref(&NAME_OF_LOADER)),
    );
    element.set_ref(
        &MODULE_NAME,
        mirror.get_ref(&MODULE_OF_CLASS).and_then(|module| module.get_ref(&NAME_OF_MODULE)),
    );
    element.set_ref(&MODULE_VERSION, version.map(|version| version.get(t)));
    element.set_ref(&CLASS_NAME, Some(class_name.get(t)));
    element.set_ref(&METHOD_NAME, Some(method_name.get(t)));
    element.set_ref(&FILE_NAME, file_name.map(|name| name.get(t)));
    element.set(&LINE, line);
    Ok(())
}
