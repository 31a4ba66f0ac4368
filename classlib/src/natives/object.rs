//! `Object`, `String` and the bit casts of `Float` and `Double`.

use molt_vm::runtime::known::KnownClass;
use molt_vm::runtime::{clone_object, intern, throw};
use molt_vm::{ClassRef, Local, Result, Thread, Throwable};

natives! {
    "java/lang/Object" {
        "getClass" => get_class,
        "hashCode" => hash_code,
        "clone" => clone,
    }
    "java/lang/String" {
        "intern" => intern,
    }
    "java/lang/Float" {
        "floatToRawIntBits" => |_: &mut Thread, value: f32| value.to_bits() as i32,
        "intBitsToFloat" => |_: &mut Thread, bits: i32| f32::from_bits(bits as u32),
    }
    "java/lang/Double" {
        "doubleToRawLongBits" => |_: &mut Thread, value: f64| value.to_bits() as i64,
        "longBitsToDouble" => |_: &mut Thread, bits: i64| f64::from_bits(bits as u64),
    }
}

static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");

fn get_class(t: &mut Thread, this: Local) -> ClassRef {
    this.get(t).class()
}

fn hash_code(t: &mut Thread, this: Local) -> i32 {
    this.get(t).identity_hash()
}

fn clone(t: &mut Thread, this: Local) -> Result<Local> {
    let class = this.get(t).class();
    if !class.is_subtype_of(CLONEABLE.load(t)?) {
        return Err(throw(t, Throwable::CloneNotSupportedException, class));
    }
    clone_object(t, this)
}
