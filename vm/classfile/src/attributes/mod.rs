//! Attributes, found by name and decoded when asked for.

mod annotations;

pub use annotations::AnnotationSort;

use crate::reader::{Reader, Truncated};
use crate::{Pool, Utf8, version};

/// The attributes of a class, field, method, method body or record component.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub(crate) pool: &'a Pool,
    /// Starts at the count of attributes, and may run past the last.
    bytes: &'a [u8],
}

/// A list of pool indexes.
#[derive(Clone, Debug, Default)]
pub struct Indexes<'a>(pub(crate) &'a [u8]);

impl Iterator for Indexes<'_> {
    type Item = u16;

    fn next(&mut self) -> Option<u16> {
        self.0.split_off(..2).map(|bytes| u16::from_be_bytes([bytes[0], bytes[1]]))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len() / 2, Some(self.0.len() / 2))
    }
}

impl ExactSizeIterator for Indexes<'_> {}

/// The index of an attribute's name, and its body.
#[inline]
fn read_attribute<'a>(reader: &mut Reader<'a>) -> Result<(u16, &'a [u8]), Truncated> {
    let (name, length) = (reader.u16()?, reader.u32()?);
    Ok((name, reader.take(length as usize)?))
}

#[inline]
pub(crate) fn skip_attributes(reader: &mut Reader) -> Result<(), Truncated> {
    (0..reader.u16()?).try_for_each(|_| read_attribute(reader).map(drop))
}

/// The first major version that defines an attribute. In older files the name means nothing.
pub(crate) fn introduced_in(name: &[u8]) -> u16 {
    match name {
        b"Signature" | b"EnclosingMethod" | b"LocalVariableTypeTable" | b"AnnotationDefault" => {
            version::JAVA_5
        }
        _ if name.starts_with(b"Runtime") => version::JAVA_5,
        b"StackMapTable" => version::JAVA_6,
        b"BootstrapMethods" => version::JAVA_7,
        b"NestHost" | b"NestMembers" => version::JAVA_11,
        b"Record" => version::JAVA_16,
        b"PermittedSubclasses" => version::JAVA_17,
        _ => version::JAVA_1,
    }
}

impl<'a> Attributes<'a> {
    pub(crate) fn new(pool: &'a Pool, bytes: &'a [u8]) -> Self {
        Attributes { pool, bytes }
    }

    /// The index of each attribute's name, with its body.
    pub(crate) fn entries(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut reader = Reader::new(self.bytes);
        (0..reader.u16().unwrap_or(0)).map_while(move |_| read_attribute(&mut reader).ok())
    }

    /// The bodies of the attributes called `name`.
    #[inline]
    pub(crate) fn all(self, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
        self.entries()
            .filter(move |&(index, _)| {
                self.pool.utf8(index) == name && self.pool.major_version >= introduced_in(name.as_bytes())
            })
            .map(|(_, body)| body)
    }

    /// The body of the attribute called `name`.
    #[inline]
    pub fn get(self, name: &'static str) -> Option<&'a [u8]> {
        self.all(name).next()
    }

    /// The generic signature.
    pub fn signature(self) -> Option<&'a Utf8> {
        self.index("Signature").map(|index| self.pool.utf8(index))
    }

    pub(crate) fn index(self, name: &'static str) -> Option<u16> {
        Reader::new(self.get(name)?).u16().ok()
    }

    pub(crate) fn indexes(self, name: &'static str) -> Option<Indexes<'a>> {
        Reader::new(self.get(name)?).table(2).ok().map(Indexes)
    }
}
