//! Where in an object a variable lies. Safe code can name only a field that the object has, at its type.

use std::marker::PhantomData;

use molt_classfile::Kind;

use super::Obj;
use crate::model::{ClassRef, FieldRef};

/// The type of a reference variable.
pub enum Ref {}

/// A Rust type for fields of one kind.
///
/// # Safety
/// It must be as wide as such a field, and take each value that the field can hold.
pub unsafe trait FieldType {
    const KIND: Kind;
}

macro_rules! field_types {
    ($($type:ty: $kind:ident),*) => {$(
        // SAFETY: any bits are a number, and the VM stores only zero or one in a boolean.
        unsafe impl FieldType for $type {
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

field_types!(Ref: Reference, bool: Boolean, i8: Byte, u16: Char, i32: Int, i64: Long, usize: Long);

/// # Safety
/// The object must have a variable of type `T` at the offset, which for a [`Ref`] is not a referent.
pub unsafe trait Place<T>: Copy {
    fn offset_in(self, object: Obj<'_>) -> usize;
}

/// An instance field of type `T`. Using it on an object that lacks it panics.
pub struct TypedField<T> {
    class: ClassRef,
    offset: usize,
    of: PhantomData<fn() -> T>,
}

impl<T: FieldType> TypedField<T> {
    pub fn new(field: FieldRef) -> Option<Self> {
        let fits = field.kind == T::KIND && !field.is_static() && !field.is_referent;
        fits.then(|| Self { class: field.class, offset: field.offset(), of: PhantomData })
    }
}

// SAFETY: `new` checked the type, and each instance of the class has the field.
unsafe impl<T> Place<T> for &TypedField<T> {
    #[inline(always)]
    fn offset_in(self, object: Obj<'_>) -> usize {
        assert!(object.is_instance_of(self.class), "{} is not {}", object.class(), self.class);
        self.offset
    }
}

/// An offset that something else has checked: the verifier, the compiler or a caller of `Unsafe`.
#[derive(Clone, Copy)]
pub struct Unchecked(usize);

impl Unchecked {
    /// # Safety
    /// Each object that it is used on must have a variable of the accessed type there.
    #[inline(always)]
    pub unsafe fn at(offset: usize) -> Self {
        Self(offset)
    }
}

// SAFETY: as `at` requires.
unsafe impl<T> Place<T> for Unchecked {
    #[inline(always)]
    fn offset_in(self, _: Obj<'_>) -> usize {
        self.0
    }
}
