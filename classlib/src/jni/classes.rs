//! Finding and defining classes, and finding their members.

use molt_classfile::Utf8;
use molt_vm::heap::Mirrored;
use molt_vm::model::LoaderRef;
use molt_vm::runtime::known::{self, KnownField, KnownMethod};
use molt_vm::runtime::load::{self, Definition};
use molt_vm::runtime::{catch, link, pending_is, throw, throw_new};
use molt_vm::{ClassRef, FieldRef, MethodRef, Result, Thread, Throwable};

use super::env::{CText, Env, Plain, serve};
use super::references::{Ref, current_native};
use crate::reflect;

const NATIVE_LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";

static LOADING_CLASS: KnownMethod = KnownMethod::new(NATIVE_LIBRARIES, "getFromClass", "()Ljava/lang/Class;");
static SYSTEM_LOADER: KnownMethod =
    KnownMethod::new("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;");
static MODULE: KnownField = KnownField::new("java/lang/Class", "module");

/// The loader that C code sees: its native method's or, in `JNI_OnLoad`, that of the class that loads
/// the library. With neither it is the system class loader.
pub fn callers_loader(t: &mut Thread) -> Result<LoaderRef> {
    let caller = match current_native().map(|method| method.class) {
        Some(class) if class.loader.is_boot() && *class.name == *NATIVE_LIBRARIES => {
            LOADING_CLASS.call(t, &[])?.reference().map(|mirror| load::class_of_mirror(mirror.get(t)))
        }
        caller => caller,
    };
    if let Some(class) = caller {
        return Ok(class.loader);
    }
    let system = SYSTEM_LOADER.call(t, &[])?.reference();
    Ok(load::loader_of(t, system.map(|loader| loader.get(t))))
}

pub extern "C" fn find_class(_: Env, name: CText) -> Ref {
    serve(|t| {
        let name =
            name.get().ok_or_else(|| throw(t, Throwable::NoClassDefFoundError, "No class name given"))?;
        let loader = callers_loader(t)?;
        let class = match name.as_bytes() {
            [b'L', inner @ .., b';'] if !inner.starts_with(b"[") => {
                // Much JNI code passes a descriptor, and a failure names what it passed.
                load::find_class(t, loader, Utf8::from_bytes(inner)).map_err(|thrown| {
                    if !pending_is(t, Throwable::ClassNotFoundException) {
                        return thrown;
                    }
                    let cause = catch(t, thrown);
                    throw_new(t, Throwable::NoClassDefFoundError, Some(&name.to_str()), Some(cause))
                })
            }
            _ => load::load_class(t, loader, name),
        }?;
        link::initialize(t, class)?;
        Ok(class)
    })
}

pub unsafe extern "C" fn define_class(
    _: Env,
    name: CText,
    loader: Ref,
    bytes: *const u8,
    length: i32,
) -> Ref {
    let bytes = match length {
        // SAFETY: C passes that many bytes.
        1.. => unsafe { std::slice::from_raw_parts(bytes, length as usize) }.to_vec(),
        _ => Vec::new(),
    };
    serve(|t| {
        let loader = loader.local(t);
        let loader = load::loader_of(t, loader.map(|loader| loader.get(t)));
        load::define_class(t, loader, bytes, Definition { name: name.get(), ..Definition::default() })
    })
}

pub extern "C" fn get_superclass(_: Env, class: Ref) -> Ref {
    serve(|t| {
        let class = class.class(t)?;
        Ok(class.superclass.filter(|_| !class.is_interface()).map(|superclass| superclass.mirror(t).local()))
    })
}

pub extern "C" fn is_assignable_from(_: Env, from: Ref, to: Ref) -> bool {
    serve(|t| Ok(Plain(from.class(t)?.is_subtype_of(to.class(t)?))))
}

pub extern "C" fn get_module(_: Env, class: Ref) -> Ref {
    serve(|t| {
        let Some(mirror) = class.local(t) else {
            return Err(throw(t, Throwable::NullPointerException, "class is null"));
        };
        if mirror.get(t).class() != known::CLASS.load(t)? {
            return Err(throw(t, Throwable::IllegalArgumentException, "Invalid class"));
        }
        Ok(mirror.get(t).get_ref(&MODULE).map(|module| module.local()))
    })
}

fn initialized(t: &mut Thread, class: Ref) -> Result<ClassRef> {
    let class = class.class(t)?;
    link::initialize(t, class)?;
    Ok(class)
}

/// HotSpot's messages say more about a method whose name it knows.
pub fn has_method_named(class: ClassRef, name: &Utf8) -> bool {
    let mut types = class.ancestry().chain(class.all_interfaces.iter().copied());
    types.any(|class| class.methods.iter().any(|method| method.name() == name))
}

pub extern "C" fn get_method_id<const STATIC: bool>(
    _: Env,
    class: Ref,
    name: CText,
    descriptor: CText,
) -> Option<MethodRef> {
    serve(|t| {
        let (class, descriptor) = (initialized(t, class)?, descriptor.require(t)?);
        let name = name.get().unwrap_or(Utf8::from_ascii("<init>"));
        if let found @ Some(_) = class.find_method(name, descriptor).filter(|it| it.is_static() == STATIC) {
            return Ok(Plain(found));
        }
        let modifier = if STATIC { "static " } else { "" };
        let message = match has_method_named(class, name) {
            true => format!("{modifier}{}.{name}{descriptor}", class.descriptor()),
            false => name.to_string(),
        };
        Err(throw(t, Throwable::NoSuchMethodError, message))
    })
}

pub extern "C" fn get_field_id<const STATIC: bool>(
    _: Env,
    class: Ref,
    name: CText,
    descriptor: CText,
) -> Option<FieldRef> {
    serve(|t| {
        let (class, name, descriptor) = (initialized(t, class)?, name.require(t)?, descriptor.require(t)?);
        let Some(field) = class.find_field_where(name, descriptor, |field| field.is_static() == STATIC)
        else {
            let message = if STATIC { name.to_string() } else { format!("{class}.{name} {descriptor}") };
            return Err(throw(t, Throwable::NoSuchFieldError, message));
        };
        // Initialising a class does not initialise the interfaces whose constants it inherits.
        link::initialize(t, field.class)?;
        Ok(Plain(Some(field)))
    })
}

pub extern "C" fn from_reflected_method(_: Env, executable: Ref) -> Option<MethodRef> {
    serve(|t| {
        let method = reflect::method_of(executable.require(t)?.get(t));
        link::initialize(t, method.class)?;
        Ok(Plain(Some(method)))
    })
}

pub extern "C" fn from_reflected_field(_: Env, field: Ref) -> Option<FieldRef> {
    serve(|t| {
        let field = reflect::field_of(field.require(t)?.get(t));
        link::initialize(t, field.class)?;
        Ok(Plain(Some(field)))
    })
}

pub extern "C" fn to_reflected_method(_: Env, _: Ref, method: MethodRef) -> Ref {
    serve(|t| reflect::new_executable(t, method))
}

pub extern "C" fn to_reflected_field(_: Env, _: Ref, field: FieldRef) -> Ref {
    serve(|t| reflect::new_field(t, field))
}
