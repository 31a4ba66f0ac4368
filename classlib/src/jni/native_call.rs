//! Finds the C function of a native method, and calls it.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::{AccessFlags, Kind, Utf8, is_method_descriptor};
use molt_vm::heap::{Mirrored, loader_object};
use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::native::{Arguments, NativeFn};
use molt_vm::runtime::resolve::{describe_method, describe_signature};
use molt_vm::runtime::{check_stack, new_string, new_string_from, throw};
use molt_vm::{MethodRef, Result, Thread, Throwable, Thrown, Value, vm};

use super::classes::has_method_named;
use super::env::{CText, Env, Succeeded, serve, value_from_c};
use super::references::{Ref, in_native_call};
use super::table;
use crate::abi::CArguments;
use crate::library::library;

static FIND_NATIVE: KnownMethod = KnownMethod::new(
    "java/lang/ClassLoader",
    "findNative",
    "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J",
);

/// Binds `method` to its C function, or throws `UnsatisfiedLinkError`.
pub fn bind(t: &mut Thread, method: MethodRef) -> Result<NativeFn> {
    c_function(t, method)?;
    Ok(call)
}

fn call(t: &mut Thread, mut arguments: Arguments) -> Result<Value> {
    let method = arguments.method;
    check_stack(t)?;
    let function = c_function(t, method)?;
    let mut c_arguments = CArguments::default();
    c_arguments.push(Kind::Long, table::env() as u64);
    if method.is_static() {
        c_arguments.push(Kind::Reference, Ref::of_handle(Some(method.class.mirror(t).local())).bits());
    }
    for kind in method.argument_kinds() {
        // SAFETY: the kind is the descriptor's.
        let bits = match unsafe { arguments.take(t, kind) } {
            Value::Ref(object) => Ref::of_handle(object).bits(),
            primitive => primitive.to_bits(t),
        };
        c_arguments.push(kind, bits);
    }
    let run = || {
        vm().stay_out_of_exit();
        // SAFETY: whoever loaded the library vouches that the function has the method's signature.
        unsafe { c_arguments.call(function) }
    };
    let result = in_native_call(t, method, |t| t.pinned(|t| t.blocking(run)));
    Thrown::check(t)?;
    // SAFETY: as above, and its local references are not released yet.
    Ok(unsafe { value_from_c(t, method.result, result.bits(method.result)) })
}

/// The function that was registered for the method, or else the one with its name.
fn c_function(t: &mut Thread, method: MethodRef) -> Result<usize> {
    match method.native_data.load(Relaxed) {
        0 => {
            let found = look_up(t, method)?;
            Ok(method.native_data.compare_exchange(0, found, Relaxed, Relaxed).err().unwrap_or(found))
        }
        function => Ok(function),
    }
}

#[cold]
fn look_up(t: &mut Thread, method: MethodRef) -> Result<usize> {
    let class = method.class;
    let names = [method].into_iter().chain(library().agents.wrapper_of(&method));
    let symbols: Vec<_> = names.flat_map(|it| symbols(&class.name, it.name(), it.descriptor())).collect();
    // libjava comes first because its natives run before `ClassLoader` is able to search.
    if class.loader.is_boot()
        && let Some(function) = symbols.iter().find_map(|symbol| library().libjava_symbol(symbol))
    {
        return Ok(function);
    }
    for symbol in symbols {
        let loader = loader_object(t, class.loader).map(|loader| loader.local());
        let mirror = class.mirror(t).local();
        let names = [new_string(t, &symbol)?, new_string_from(t, method.name())?];
        match FIND_NATIVE.call(t, &[loader.into(), mirror.into(), names[0].into(), names[1].into()])?.long() {
            0 => {}
            function => return Ok(function as usize),
        }
    }
    Err(throw(t, Throwable::UnsatisfiedLinkError, describe_method(method)))
}

/// The short and the long name of a native method's C function.
pub fn symbols(class: &Utf8, name: &Utf8, descriptor: &Utf8) -> [String; 2] {
    let short = format!("Java_{}_{}", mangle(class.to_utf16()), mangle(name.to_utf16()));
    let parameters = descriptor.to_utf16().into_iter().skip(1).take_while(|&unit| unit != u16::from(b')'));
    let long = format!("{short}__{}", mangle(parameters));
    [short, long]
}

fn mangle(units: impl IntoIterator<Item = u16>) -> String {
    let mut text = String::new();
    for unit in units {
        match u8::try_from(unit) {
            Ok(b'/') => text.push('_'),
            Ok(b'_') => text.push_str("_1"),
            Ok(b';') => text.push_str("_2"),
            Ok(b'[') => text.push_str("_3"),
            Ok(ascii) if ascii.is_ascii_alphanumeric() => text.push(ascii.into()),
            _ => write!(text, "_0{unit:04x}").expect("a string takes any text"),
        }
    }
    text
}

#[repr(C)]
pub struct NativeMethod {
    name: CText,
    descriptor: CText,
    function: usize,
}

pub unsafe extern "C" fn register_natives(
    _: Env,
    class: Ref,
    entries: *const NativeMethod,
    count: i32,
) -> i32 {
    serve(|t| {
        let class = class.class(t)?;
        for index in 0..count as isize {
            // SAFETY: C passes `count` entries.
            let entry = unsafe { &*entries.offset(index) };
            let (name, descriptor) = (entry.name.require(t)?, entry.descriptor.require(t)?);
            let found = class.find_method(name, descriptor);
            let Some(method) = found.and_then(native_behind) else {
                let declared = || describe_signature(class, name, descriptor);
                let message = if found.is_some() {
                    format!("Method {} is not declared as native", declared())
                } else if has_method_named(class, name) && is_method_descriptor(descriptor) {
                    format!("Method {} name or signature does not match", declared())
                } else {
                    format!("Method {class}.{name}{descriptor} not found")
                };
                return Err(throw(t, Throwable::NoSuchMethodError, message));
            };
            method.native_data.store(entry.function, Relaxed);
        }
        Ok(Succeeded)
    })
}

/// The method if it is native, or else the one that an agent has put behind it.
fn native_behind(method: MethodRef) -> Option<MethodRef> {
    let natives = method.class.methods.iter().filter(|it| it.flags.contains(AccessFlags::NATIVE));
    let mut wrapped = natives.filter(|it| library().agents.wrapper_of(it) == Some(method));
    if method.flags.is_native() { Some(method) } else { wrapped.next().map(|it| it.this()) }
}

pub extern "C" fn unregister_natives(_: Env, class: Ref) -> i32 {
    serve(|t| {
        class.class(t)?.methods.iter().for_each(|method| method.native_data.store(0, Relaxed));
        Ok(Succeeded)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_mangled_as_the_specification_says() {
        let [class, name, descriptor] = ["p/A$B", "x_é", "([ILp/C;)Lp/D;"].map(Utf8::encode);
        let short = "Java_p_A_00024B_x_1_000e9";
        assert_eq!(symbols(&class, &name, &descriptor), [short.to_owned(), format!("{short}___3ILp_C_2")]);
    }
}
