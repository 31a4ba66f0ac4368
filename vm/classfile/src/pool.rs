//! The constant pool. Parsing only notes where each entry starts; entries are decoded when asked for.
//!
//! [`Pool::constant`] takes any index. The other accessors expect an entry of their sort, which the
//! format checks guarantee for indexes in the file's structures and the verifier for those in bytecode.

use std::borrow::Cow;

use crate::error::require;
use crate::reader::{Reader, u16_at, u32_at};
use crate::{FormatError, InvokeKind, Kind, Utf8};

mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

/// A pool entry, with its references to text followed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    /// Index 0, an index past the end, the second half of a long or double, or an ill-formed entry.
    Unusable,
    Utf8(&'a Utf8),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    /// An internal class name, or an array's descriptor.
    Class(&'a Utf8),
    String(&'a Utf8),
    Field(Member<'a>),
    Method(Member<'a>),
    InterfaceMethod(Member<'a>),
    NameAndType {
        name: &'a Utf8,
        descriptor: &'a Utf8,
    },
    /// `member` is the index of a field or method.
    MethodHandle {
        kind: ReferenceKind,
        member: u16,
    },
    MethodType(&'a Utf8),
    /// `bootstrap` is an argument for `Outline::bootstrap_method`.
    Dynamic {
        bootstrap: u16,
        name: &'a Utf8,
        descriptor: &'a Utf8,
    },
    InvokeDynamic {
        bootstrap: u16,
        name: &'a Utf8,
        descriptor: &'a Utf8,
    },
}

impl Constant<'_> {
    /// The kind of value that `ldc` or a bootstrap argument gets from the entry; none if it is not loadable.
    pub fn loaded_kind(self) -> Option<Kind> {
        match self {
            Self::Integer(_) => Some(Kind::Int),
            Self::Float(_) => Some(Kind::Float),
            Self::Long(_) => Some(Kind::Long),
            Self::Double(_) => Some(Kind::Double),
            Self::Class(_) | Self::String(_) | Self::MethodHandle { .. } | Self::MethodType(_) => {
                Some(Kind::Reference)
            }
            Self::Dynamic { descriptor, .. } => Some(Kind::from_descriptor(descriptor)),
            _ => None,
        }
    }
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member<'a> {
    /// The index of the class to look in.
    pub class: u16,
    pub name: &'a Utf8,
    pub descriptor: &'a Utf8,
}

/// What a method handle does. The values are those of `java.lang.invoke`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_u8(value: u8) -> Option<Self> {
        use ReferenceKind::*;
        let kinds = [
            GetField,
            GetStatic,
            PutField,
            PutStatic,
            InvokeVirtual,
            InvokeStatic,
            InvokeSpecial,
            NewInvokeSpecial,
            InvokeInterface,
        ];
        kinds.get(usize::from(value).checked_sub(1)?).copied()
    }

    /// The instruction that a handle to a method behaves like.
    pub fn invoke_kind(self) -> Option<InvokeKind> {
        match self {
            Self::InvokeVirtual => Some(InvokeKind::Virtual),
            Self::InvokeStatic => Some(InvokeKind::Static),
            Self::InvokeSpecial | Self::NewInvokeSpecial => Some(InvokeKind::Special),
            Self::InvokeInterface => Some(InvokeKind::Interface),
            Self::GetField | Self::GetStatic | Self::PutField | Self::PutStatic => None,
        }
    }

    pub fn is_field_access(self) -> bool {
        self as u8 <= Self::PutStatic as u8
    }
}

/// Steps over the pool and gives each entry's offset in a file of `file_length` bytes; 0 for the unusable.
pub(crate) fn locate_entries(reader: &mut Reader, file_length: usize) -> Result<Box<[u32]>, FormatError> {
    let count = usize::from(reader.u16()?);
    require!(count > 0, "Illegal constant pool size 0");
    let mut offsets = vec![0; count].into_boxed_slice();
    let mut index = 1;
    while index < count {
        offsets[index] = (file_length - reader.rest.len()) as u32;
        let size = match reader.u8()? {
            tag::UTF8 => usize::from(reader.u16()?),
            tag::CLASS | tag::STRING | tag::METHOD_TYPE | tag::MODULE | tag::PACKAGE => 2,
            tag::METHOD_HANDLE => 3,
            tag::INTEGER
            | tag::FLOAT
            | tag::FIELD..=tag::NAME_AND_TYPE
            | tag::DYNAMIC
            | tag::INVOKE_DYNAMIC => 4,
            tag::LONG | tag::DOUBLE => {
                index += 1;
                require!(index < count, "Invalid constant pool entry {}", index - 1);
                8
            }
            unknown => return Err(FormatError::ClassFormat(format!("Unknown constant tag {unknown}"))),
        };
        reader.take(size)?;
        index += 1;
    }
    Ok(offsets)
}

/// A class file's bytes, with what it takes to read any part of them: its constants and its version.
pub struct Pool {
    pub major_version: u16,
    pub(crate) bytes: Cow<'static, [u8]>,
    /// Of each entry.
    pub(crate) offsets: Box<[u32]>,
}

impl Pool {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The size of the copy of the file that this value holds, if it does not borrow one.
    pub fn owned_bytes(&self) -> usize {
        if matches!(self.bytes, Cow::Owned(_)) { self.bytes.len() } else { 0 }
    }

    /// One more than the highest pool index.
    pub fn pool_len(&self) -> u16 {
        self.offsets.len() as u16
    }

    pub fn constant(&self, index: u16) -> Constant<'_> {
        self.decode_constant(index).unwrap_or(Constant::Unusable)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> &Utf8 {
        self.try_utf8(index).expect("the constant is text")
    }

    #[inline]
    pub fn class_name(&self, index: u16) -> &Utf8 {
        self.try_class_name(index).expect("the constant is a class")
    }

    /// A field, method or interface method reference.
    pub fn member(&self, index: u16) -> Member<'_> {
        self.try_member(index).expect("the constant is a member")
    }

    /// The name and descriptor of a name-and-type entry, or of the member or dynamic entry that has one.
    pub fn name_and_type(&self, index: u16) -> (&Utf8, &Utf8) {
        let index = match self.entry(index) {
            Some((tag::FIELD..=tag::INTERFACE_METHOD | tag::DYNAMIC | tag::INVOKE_DYNAMIC, body)) => {
                u16_at(body, 2)
            }
            _ => index,
        };
        self.try_name_and_type(index).expect("the constant has a name and type")
    }

    /// The descriptor of a member or dynamic entry.
    #[inline]
    pub fn descriptor(&self, index: u16) -> &Utf8 {
        let second_index = |index| self.entry(index).map(|(_, body)| u16_at(body, 2));
        self.utf8(second_index(index).and_then(second_index).expect("the constant has a name and type"))
    }

    #[inline]
    pub fn try_utf8(&self, index: u16) -> Option<&Utf8> {
        let (tag::UTF8, body) = self.entry(index)? else { return None };
        Reader::new(body).table(1).ok().map(Utf8::from_bytes)
    }

    #[inline]
    pub fn try_class_name(&self, index: u16) -> Option<&Utf8> {
        let (tag::CLASS, body) = self.entry(index)? else { return None };
        self.try_utf8(u16_at(body, 0))
    }

    /// The bootstrap method that an entry uses, if it is dynamic.
    pub(crate) fn bootstrap_of(&self, index: u16) -> Option<u16> {
        let (tag::DYNAMIC | tag::INVOKE_DYNAMIC, body) = self.entry(index)? else { return None };
        Some(u16_at(body, 0))
    }

    #[inline]
    fn try_name_and_type(&self, index: u16) -> Option<(&Utf8, &Utf8)> {
        let (tag::NAME_AND_TYPE, body) = self.entry(index)? else { return None };
        Some((self.try_utf8(u16_at(body, 0))?, self.try_utf8(u16_at(body, 2))?))
    }

    fn try_member(&self, index: u16) -> Option<Member<'_>> {
        let (tag::FIELD..=tag::INTERFACE_METHOD, body) = self.entry(index)? else { return None };
        let (name, descriptor) = self.try_name_and_type(u16_at(body, 2))?;
        Some(Member { class: u16_at(body, 0), name, descriptor })
    }

    /// An entry's tag, and the rest of the file after it.
    #[inline]
    fn entry(&self, index: u16) -> Option<(u8, &[u8])> {
        let offset = *self.offsets.get(usize::from(index)).filter(|&&offset| offset != 0)?;
        self.bytes[offset as usize..].split_first().map(|(&tag, body)| (tag, body))
    }

    fn decode_constant(&self, index: u16) -> Option<Constant<'_>> {
        let (tag, body) = self.entry(index)?;
        let text = || self.try_utf8(u16_at(body, 0));
        let wide = || u64::from(u32_at(body, 0)) << 32 | u64::from(u32_at(body, 4));
        Some(match tag {
            tag::UTF8 => Constant::Utf8(self.try_utf8(index)?),
            tag::INTEGER => Constant::Integer(u32_at(body, 0) as i32),
            tag::FLOAT => Constant::Float(f32::from_bits(u32_at(body, 0))),
            tag::LONG => Constant::Long(wide() as i64),
            tag::DOUBLE => Constant::Double(f64::from_bits(wide())),
            tag::CLASS => Constant::Class(text()?),
            tag::STRING => Constant::String(text()?),
            tag::METHOD_TYPE => Constant::MethodType(text()?),
            tag::FIELD => Constant::Field(self.try_member(index)?),
            tag::METHOD => Constant::Method(self.try_member(index)?),
            tag::INTERFACE_METHOD => Constant::InterfaceMethod(self.try_member(index)?),
            tag::NAME_AND_TYPE => {
                let (name, descriptor) = self.try_name_and_type(index)?;
                Constant::NameAndType { name, descriptor }
            }
            tag::METHOD_HANDLE => {
                Constant::MethodHandle { kind: ReferenceKind::from_u8(body[0])?, member: u16_at(body, 1) }
            }
            tag::DYNAMIC | tag::INVOKE_DYNAMIC => {
                let bootstrap = u16_at(body, 0);
                let (name, descriptor) = self.try_name_and_type(u16_at(body, 2))?;
                if tag == tag::DYNAMIC {
                    Constant::Dynamic { bootstrap, name, descriptor }
                } else {
                    Constant::InvokeDynamic { bootstrap, name, descriptor }
                }
            }
            _ => return None,
        })
    }
}
