//! The outline of a class file. Parsing walks the bytes once and notes where things are; it copies nothing.

mod details;

use std::borrow::Cow;
use std::ops::{Deref, Range};

pub use details::{BootstrapMethod, EnclosingMethod, InnerClass, MethodParameter, RecordComponent};

use crate::attributes::skip_attributes;
use crate::error::require;
use crate::reader::Reader;
use crate::{AccessFlags, Attributes, FormatError, Indexes, MethodDescriptor, Pool, Utf8, pool, version};

/// A field or a method.
#[derive(Clone, Copy, Debug)]
pub struct MemberInfo {
    pub flags: AccessFlags,
    pub name: u16,
    pub descriptor: u16,
    pub(crate) attributes: u32,
}

pub type FieldInfo = MemberInfo;
pub type MethodInfo = MemberInfo;

pub struct Outline {
    pub minor_version: u16,
    pub flags: AccessFlags,
    /// The pool index of this class.
    pub this_class: u16,
    /// The pool index of the superclass; 0 for `java.lang.Object`.
    pub super_class: u16,
    pub fields: Box<[FieldInfo]>,
    pub methods: Box<[MethodInfo]>,
    pool: Pool,
    interfaces: Range<usize>,
    attributes: u32,
}

impl Outline {
    pub(crate) fn locate(bytes: Cow<'static, [u8]>) -> Result<Outline, FormatError> {
        require!(u32::try_from(bytes.len()).is_ok(), "Class file is larger than 4 GB");
        let position = |reader: &Reader| bytes.len() - reader.rest.len();
        let mut reader = Reader::new(&bytes);
        let magic = reader.u32()?;
        require!(magic == 0xcafe_babe, "Incompatible magic value {magic}");
        let (minor_version, major_version) = (reader.u16()?, reader.u16()?);
        version::check(major_version, minor_version)?;
        let offsets = pool::locate_entries(&mut reader, bytes.len())?;
        let flags = AccessFlags::from_bits_retain(reader.u16()?);
        if flags.contains(AccessFlags::MODULE) && major_version >= version::JAVA_9 {
            return Err(FormatError::NoClassDefFound(
                "not a class because access_flag ACC_MODULE is set".into(),
            ));
        }
        let (this_class, super_class) = (reader.u16()?, reader.u16()?);
        let interfaces_length = reader.table(2)?.len();
        let interfaces = position(&reader) - interfaces_length..position(&reader);
        let fields = locate_members(&mut reader, bytes.len(), AccessFlags::OF_FIELD)?;
        let methods = locate_members(&mut reader, bytes.len(), AccessFlags::OF_METHOD)?;
        let attributes = position(&reader) as u32;
        skip_attributes(&mut reader)?;
        require!(reader.rest.is_empty(), "Extra bytes at the end of class file");
        let mut outline = Outline {
            minor_version,
            flags: flags & AccessFlags::OF_CLASS,
            this_class,
            super_class,
            fields,
            methods,
            pool: Pool { major_version, bytes, offsets },
            interfaces,
            attributes,
        };
        outline.normalise_flags();
        Ok(outline)
    }

    /// Supplies the flags that old compilers could leave out, and drops those that an initialiser ignores.
    fn normalise_flags(&mut self) {
        if self.flags.is_interface() && self.major_version < version::JAVA_6 {
            self.flags |= AccessFlags::ABSTRACT;
        }
        for index in 0..self.methods.len() {
            if self.try_utf8(self.methods[index].name).is_some_and(|name| name == "<clinit>") {
                let is_static = self.methods[index].flags.is_static() || self.major_version < version::JAVA_7;
                self.methods[index].flags =
                    if is_static { AccessFlags::STATIC } else { AccessFlags::empty() };
            }
        }
    }

    /// Whether the class may be loaded only with `--enable-preview`.
    pub fn uses_preview(&self) -> bool {
        self.major_version >= version::JAVA_12 && self.minor_version == version::PREVIEW_MINOR_VERSION
    }

    #[inline]
    pub fn name(&self) -> &Utf8 {
        self.class_name(self.this_class)
    }

    pub fn super_name(&self) -> Option<&Utf8> {
        self.try_class_name(self.super_class)
    }

    /// The names of the direct superinterfaces.
    pub fn interfaces(&self) -> impl ExactSizeIterator<Item = &Utf8> + Clone {
        self.interface_indexes().map(|index| self.class_name(index))
    }

    pub fn interface_indexes(&self) -> Indexes<'_> {
        Indexes(&self.bytes[self.interfaces.clone()])
    }

    /// The class's own attributes.
    pub fn attributes(&self) -> Attributes<'_> {
        self.attributes_at(self.attributes)
    }

    pub fn field_attributes(&self, field: &FieldInfo) -> Attributes<'_> {
        self.attributes_at(field.attributes)
    }

    pub fn method_attributes(&self, method: &MethodInfo) -> Attributes<'_> {
        self.attributes_at(method.attributes)
    }

    fn attributes_at(&self, offset: u32) -> Attributes<'_> {
        Attributes::new(self, &self.bytes[offset as usize..])
    }

    /// The slots that a method's arguments take, with the receiver.
    pub fn argument_slots(&self, method: &MethodInfo) -> u16 {
        MethodDescriptor::new(self.utf8(method.descriptor)).parameter_slots()
            + u16::from(!method.flags.is_static())
    }
}

impl Deref for Outline {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}

fn locate_members(
    reader: &mut Reader,
    file_length: usize,
    known_flags: AccessFlags,
) -> Result<Box<[MemberInfo]>, FormatError> {
    let count = reader.u16()?;
    let mut members = Vec::with_capacity(count.into());
    for _ in 0..count {
        let flags = AccessFlags::from_bits_retain(reader.u16()?) & known_flags;
        let (name, descriptor) = (reader.u16()?, reader.u16()?);
        let attributes = (file_length - reader.rest.len()) as u32;
        members.push(MemberInfo { flags, name, descriptor, attributes });
        skip_attributes(reader)?;
    }
    Ok(members.into())
}
