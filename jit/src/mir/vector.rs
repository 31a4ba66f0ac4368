//! Vectors: their lanes, the operations that only they have, and the Vector API's objects that hold them.

use super::{ClassRef, Condition, Type};

pub const VECTOR_BYTES: usize = 16;
/// The type of what a [box](Boxed) holds.
pub const BYTES: Type = Type::Vector(Lane::I8);

/// What a vector is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub fn bytes(self) -> usize {
        match self {
            Lane::I8 => 1,
            Lane::I16 => 2,
            Lane::I32 | Lane::F32 => 4,
            Lane::I64 | Lane::F64 => 8,
        }
    }

    /// The type of one lane's value.
    pub fn scalar(self) -> Type {
        match self {
            Lane::I8 | Lane::I16 | Lane::I32 => Type::I32,
            Lane::I64 => Type::I64,
            Lane::F32 => Type::F32,
            Lane::F64 => Type::F64,
        }
    }

    pub fn as_integer(self) -> Lane {
        match self {
            Lane::F32 => Lane::I32,
            Lane::F64 => Lane::I64,
            integer => integer,
        }
    }
}

/// A *mask* is a vector of integers that are each 0 or -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// `[]` these bytes.
    Constant([u8; VECTOR_BYTES]),
    /// `[x]` a vector with as much of x as fits in each lane.
    Splat,
    /// `[vector]` one of its lanes, sign-extended.
    Extract(u8),
    /// `[vector, x]` the vector with x in one lane.
    Insert(u8),
    /// `[x, y]` a mask.
    Compare(Condition),
    /// `[mask, if_set, if_clear]`, all of one type.
    Blend,
    /// `[bytes, indices]` the byte at each index, or zero if there is none.
    Swizzle,
    /// `[mask]` an `I32` with a bit for each lane.
    SignBits,
}

/// A class of vector, mask or shuffle. An instance has one field, an array of up to 16 bytes that never changes.
/// Its identity means nothing, so code may make a new one wherever it needs one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Boxed {
    pub class: ClassRef,
    pub field_offset: u16,
    pub array: ClassRef,
    pub length: u8,
}

impl Boxed {
    /// Whether the array's elements fill two words. If not, they and their padding fill one.
    pub fn is_wide(self) -> bool {
        usize::from(self.length) << self.array.layout.element_shift > VECTOR_BYTES / 2
    }
}
