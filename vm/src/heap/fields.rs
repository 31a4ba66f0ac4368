//! Reading and writing a field of any sort: static or not, volatile or not, of any type.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use molt_classfile::Kind;
use molt_gc_api::Object;

use super::{Obj, Root, Unchecked, Value};
use crate::model::{FieldRef, Location};
use crate::thread::Thread;

/// Cuts an int down to what a variable of `kind` holds, and widens it again.
#[inline]
pub fn narrow(kind: Kind, bits: u64) -> u64 {
    match kind {
        Kind::Boolean => bits & 1,
        Kind::Byte => (bits as i8 as u32).into(),
        Kind::Char => (bits as u16).into(),
        Kind::Short => (bits as i16 as u32).into(),
        _ => bits,
    }
}

/// `instance` is ignored for a static field.
pub fn get_field(t: &Thread, instance: Option<Obj<'_>>, field: FieldRef) -> Value {
    // SAFETY: the bits were just read from a field of that kind.
    unsafe { Value::from_bits(t, field.kind, field_bits(t, instance, field)) }
}

/// The value must be of the field's type.
pub fn set_field(t: &Thread, instance: Option<Obj<'_>>, field: FieldRef, value: Value) {
    assert_eq!(matches!(value, Value::Ref(_)), field.kind == Kind::Reference, "the type of {field}");
    // SAFETY: a reference's bits come from a handle.
    unsafe { set_field_bits(t, instance, field, value.to_bits(t)) }
}

fn holder_of<'t>(t: &'t Thread, instance: Option<Obj<'t>>, field: FieldRef) -> Option<Obj<'t>> {
    match field.location {
        Location::Instance(_) => {
            Some(instance.filter(|it| it.is_instance_of(field.class)).expect("the instance has the field"))
        }
        Location::StaticReference(_) => field.class.statics.get(t),
        Location::StaticPrimitive(_) => None,
    }
}

pub(crate) fn field_bits(t: &Thread, instance: Option<Obj<'_>>, field: FieldRef) -> u64 {
    let holder = holder_of(t, instance, field);
    if let (Kind::Reference, Some(holder)) = (field.kind, holder) {
        // SAFETY: the holder has the field.
        let value = holder.get_ref_of_unknown_strength(unsafe { Unchecked::at(field.offset()) });
        return Obj::raw_or_null(value).address() as u64;
    }
    let address = holder.map_or(0, Obj::address) + field.offset();
    // SAFETY: the address is the field's, and each read has its width.
    let bits = unsafe {
        match field.kind {
            Kind::Boolean | Kind::Byte => (address as *const u8).read_volatile().into(),
            Kind::Char | Kind::Short => (address as *const u16).read_volatile().into(),
            Kind::Int | Kind::Float => (address as *const u32).read_volatile().into(),
            _ => (address as *const u64).read_volatile(),
        }
    };
    narrow(field.kind, bits)
}

/// # Safety
/// For a reference field, `bits` must be null or the current address of an object of its type.
pub(crate) unsafe fn set_field_bits(t: &Thread, instance: Option<Obj<'_>>, field: FieldRef, bits: u64) {
    let holder = holder_of(t, instance, field);
    let address = holder.map_or(0, Obj::address) + field.offset();
    // SAFETY: the address is the field's, each write has its width, and the caller vouches for a reference.
    unsafe {
        match (field.kind, holder) {
            (Kind::Reference, Some(holder)) => holder
                .set_ref(Unchecked::at(field.offset()), Obj::adopt(t, Object::from_address(bits as usize))),
            (Kind::Boolean | Kind::Byte, _) => {
                (address as *mut u8).write_volatile(narrow(field.kind, bits) as u8)
            }
            (Kind::Char | Kind::Short, _) => (address as *mut u16).write_volatile(bits as u16),
            (Kind::Int | Kind::Float, _) => (address as *mut u32).write_volatile(bits as u32),
            _ => (address as *mut u64).write_volatile(bits),
        }
    }
    if field.is_volatile() {
        fence(SeqCst);
    }
}
