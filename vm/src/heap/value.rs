//! Java values as Rust code passes them.

use molt_classfile::Kind;
use molt_gc_api::Object;

use super::{Local, Obj};
use crate::thread::Thread;

/// An argument or a result. Booleans, bytes, chars and shorts are ints, as on the operand stack.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<Local>),
}

impl Value {
    pub const NULL: Self = Self::Ref(None);

    /// Reads a frame slot.
    ///
    /// # Safety
    /// For a reference, `bits` must be null or an object's current address.
    #[inline]
    pub unsafe fn from_bits(t: &Thread, kind: Kind, bits: u64) -> Self {
        match kind {
            Kind::Void => Self::Void,
            Kind::Long => Self::Long(bits as i64),
            Kind::Float => Self::Float(f32::from_bits(bits as u32)),
            Kind::Double => Self::Double(f64::from_bits(bits)),
            Kind::Reference => {
                // SAFETY: the caller vouches for the address.
                Self::Ref(unsafe { Obj::adopt(t, Object::from_address(bits as usize)) }.map(|o| o.local()))
            }
            _ => Self::Int(bits as i32),
        }
    }

    /// The value as a frame slot holds it. A reference is good until the next safepoint.
    #[inline]
    pub fn to_bits(self, t: &Thread) -> u64 {
        match self {
            Self::Void | Self::Ref(None) => 0,
            Self::Int(value) => u64::from(value as u32),
            Self::Long(value) => value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Ref(Some(local)) => local.get(t).address() as u64,
        }
    }

    pub fn int(self) -> i32 {
        let Self::Int(value) = self else { panic!("{self:?} is not an int") };
        value
    }

    pub fn long(self) -> i64 {
        let Self::Long(value) = self else { panic!("{self:?} is not a long") };
        value
    }

    #[inline]
    pub fn reference(self) -> Option<Local> {
        let Self::Ref(value) = self else { panic!("{self:?} is not a reference") };
        value
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Int, i8 => Int, u16 => Int, i16 => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double);
value_from!(Local => Ref, Option<Local> => Ref);

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Void
    }
}
