//! Reading and writing a field of any sort: static or not, volatile or not, of any type.

use std::sync::atomic::{Ordering::SeqCst, fence};

use molt_classfile::Kind;
use molt_gc_api::Object;

use super::Obj;
use crate::model::{FieldRef, Location};
use crate::thread::Thread;
use crate::value::Value;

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

impl Thread {
    /// `instance` is ignored for a static field.
    pub fn get_field(&self, instance: Option<Obj<'_>>, field: FieldRef) -> Value {
        // SAFETY: the bits were just read from a field of that kind.
        unsafe { Value::from_bits(self, field.kind, self.field_bits(instance, field)) }
    }

    /// The value must be of the field's type.
    pub fn set_field(&self, instance: Option<Obj<'_>>, field: FieldRef, value: Value) {
        // SAFETY: a reference's bits come from a handle.
        unsafe { self.set_field_bits(instance, field, value.to_bits(self)) }
    }

    fn holder<'t>(&'t self, instance: Option<Obj<'t>>, field: FieldRef) -> Option<Obj<'t>> {
        match field.location {
            Location::Instance(_) => Some(instance.expect("an instance field needs its instance")),
            Location::StaticReference(_) => field.class.statics.get(self),
            Location::StaticPrimitive(_) => None,
        }
    }

    pub(crate) fn field_bits(&self, instance: Option<Obj<'_>>, field: FieldRef) -> u64 {
        let holder = self.holder(instance, field);
        if let (Kind::Reference, Some(holder)) = (field.kind, holder) {
            let value = if field.is_referent { holder.referent() } else { holder.get_ref(field) };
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
    pub(crate) unsafe fn set_field_bits(&self, instance: Option<Obj<'_>>, field: FieldRef, bits: u64) {
        let holder = self.holder(instance, field);
        let address = holder.map_or(0, Obj::address) + field.offset();
        // SAFETY: the address is the field's, each write has its width, and the caller vouches for a reference.
        unsafe {
            match (field.kind, holder) {
                (Kind::Reference, Some(holder)) => {
                    holder.set_ref(field, self.adopt(Object::from_address(bits as usize)))
                }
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
}
