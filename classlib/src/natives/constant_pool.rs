//! `jdk.internal.reflect.ConstantPool`, through which the library parses annotations.

use molt_classfile::Constant;
use molt_vm::heap::Mirrored;
use molt_vm::runtime::known::{KnownClass, KnownField};
use molt_vm::runtime::{intern_utf8, new_object, new_string_from, resolve, throw};
use molt_vm::{ClassRef, Local, MethodRef, Result, Thread, Throwable, Value};

use super::Unused;
use super::unsupported::refuse;

natives! {
    "java/lang/Class" {
        "getConstantPool" => constant_pool,
    }
    "jdk/internal/reflect/ConstantPool" {
        "getSize0" => size,
        "getIntAt0" | "getLongAt0" | "getFloatAt0" | "getDoubleAt0" | "getUTF8At0" => constant,
        "getStringAt0" | "getClassAt0" => constant,
        "*" => |t: &mut Thread, method: MethodRef| refuse(t, &format!("ConstantPool.{}", method.name())),
    }
}

const POOL_CLASS: &str = "jdk/internal/reflect/ConstantPool";

static POOL: KnownClass = KnownClass::new(POOL_CLASS);
/// Holds the class's mirror, which each native gets back as its first argument.
static OWNER: KnownField = KnownField::new(POOL_CLASS, "constantPoolOop");

fn constant_pool(t: &mut Thread, class: ClassRef) -> Result<Option<Local>> {
    if class.file().is_none() {
        return Ok(None);
    }
    let pool_class = POOL.initialize(t)?;
    let pool = new_object(t, pool_class)?;
    pool.get(t).set_ref(&OWNER, Some(class.mirror(t)));
    Ok(Some(pool))
}

fn size(_: &mut Thread, _: Unused, class: ClassRef) -> i32 {
    class.file().map_or(0, |file| file.pool_len().into())
}

/// The entry at `index`, if it is of the sort that `getter` is named for.
fn constant(t: &mut Thread, getter: MethodRef, _: Unused, class: ClassRef, index: i32) -> Result<Value> {
    let Some(file) = class.file().filter(|file| (1..file.pool_len().into()).contains(&index)) else {
        return Err(throw(t, Throwable::IllegalArgumentException, "Constant pool index out of bounds"));
    };
    Ok(match (getter.name().as_bytes(), file.constant(index as u16)) {
        (b"getIntAt0", Constant::Integer(value)) => value.into(),
        (b"getLongAt0", Constant::Long(value)) => value.into(),
        (b"getFloatAt0", Constant::Float(value)) => value.into(),
        (b"getDoubleAt0", Constant::Double(value)) => value.into(),
        (b"getUTF8At0", Constant::Utf8(text)) => new_string_from(t, text)?.into(),
        (b"getStringAt0", Constant::String(text)) => intern_utf8(t, text)?.into(),
        (b"getClassAt0", Constant::Class(_)) => {
            resolve::resolve_class(t, class, index as u16)?.mirror(t).local().into()
        }
        _ => return Err(throw(t, Throwable::IllegalArgumentException, "Wrong type at constant pool index")),
    })
}
