//! Reading and writing fields of any type.

use molt_classfile::Kind;
use molt_vm::{FieldRef, Local, Result, Thread, heap};

use super::env::{Env, serve, value_from_c};
use super::references::Ref;
use crate::abi::Scalar;

/// `holder` is the object or, for a static field, its class.
fn instance(t: &mut Thread, holder: Ref, field: FieldRef) -> Result<Option<Local>> {
    if field.is_static() { Ok(None) } else { holder.require(t).map(Some) }
}

pub extern "C" fn get_field(_: Env, holder: Ref, field: FieldRef) -> Scalar {
    serve(|t| {
        let instance = instance(t, holder, field)?;
        Ok(heap::get_field(t, instance.map(|instance| instance.get(t)), field))
    })
}

pub extern "C" fn set_field(_: Env, holder: Ref, field: FieldRef, value: Scalar) {
    serve(|t| {
        let instance = instance(t, holder, field)?;
        // As `putfield` does, this keeps only the lowest bit of a boolean.
        let bits = value.bits(field.kind) & if field.kind == Kind::Boolean { 1 } else { u64::MAX };
        // SAFETY: C passes a value of the field's type.
        let value = unsafe { value_from_c(t, field.kind, bits) };
        heap::set_field(t, instance.map(|instance| instance.get(t)), field, value);
        Ok(())
    })
}
