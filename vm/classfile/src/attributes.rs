//! Attributes, found by name and decoded when asked for.

use crate::class::version;
use crate::reader::{Reader, Truncated, counted_rows, rows};
use crate::{AccessFlags, ClassFile, Constant, FieldInfo, MethodInfo, Utf8};

/// The attributes of a class, field, method, method body or record component.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub(crate) class: &'a ClassFile,
    /// Starts at the count of attributes, and may run past the last.
    bytes: &'a [u8],
}

/// A list of pool indexes.
#[derive(Clone, Debug, Default)]
pub struct Indexes<'a>(pub(crate) &'a [u8]);

#[derive(Clone, Debug)]
pub struct BootstrapMethod<'a> {
    /// The pool index of a method handle.
    pub handle: u16,
    pub arguments: Indexes<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass<'a> {
    /// The pool index of the nested class.
    pub inner: u16,
    /// The pool index of the class that it is a member of; none if it is local or anonymous.
    pub outer: Option<u16>,
    /// The simple name; none if it is anonymous.
    pub name: Option<&'a Utf8>,
    pub flags: AccessFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct EnclosingMethod<'a> {
    /// The pool index of the enclosing class.
    pub class: u16,
    /// The name and descriptor; none within an initialiser.
    pub method: Option<(&'a Utf8, &'a Utf8)>,
}

#[derive(Clone, Copy)]
pub struct RecordComponent<'a> {
    pub name: &'a Utf8,
    pub descriptor: &'a Utf8,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct MethodParameter {
    /// A pool index, or 0. It is reflection that refuses a bad one, so read it with `try_utf8`.
    pub name: u16,
    pub flags: u16,
}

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
    pub(crate) fn new(class: &'a ClassFile, bytes: &'a [u8]) -> Self {
        Attributes { class, bytes }
    }

    /// The index of each attribute's name, with its body.
    pub(crate) fn entries(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut reader = Reader::new(self.bytes);
        (0..reader.u16().unwrap_or(0)).map_while(move |_| read_attribute(&mut reader).ok())
    }

    /// The bodies of the attributes called `name`.
    #[inline]
    pub(crate) fn all(self, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
        let class = self.class;
        self.entries()
            .filter(move |&(index, _)| {
                class.utf8(index) == name && class.major_version >= introduced_in(name.as_bytes())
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
        self.index("Signature").map(|index| self.class.utf8(index))
    }

    fn index(self, name: &'static str) -> Option<u16> {
        Reader::new(self.get(name)?).u16().ok()
    }

    fn indexes(self, name: &'static str) -> Option<Indexes<'a>> {
        Reader::new(self.get(name)?).table(2).ok().map(Indexes)
    }
}

impl ClassFile {
    /// The initial value of a static field.
    pub fn constant_value(&self, field: &FieldInfo) -> Option<Constant<'_>> {
        self.constant_value_index(field).map(|index| self.constant(index))
    }

    pub fn constant_value_index(&self, field: &FieldInfo) -> Option<u16> {
        field.flags.is_static().then(|| self.field_attributes(field).index("ConstantValue"))?
    }

    pub fn source_file(&self) -> Option<&Utf8> {
        self.attributes().index("SourceFile").map(|index| self.utf8(index))
    }

    pub fn bootstrap_method(&self, index: u16) -> BootstrapMethod<'_> {
        self.bootstrap_methods().nth(index.into()).expect("the bootstrap method exists")
    }

    pub fn bootstrap_methods(&self) -> impl Iterator<Item = BootstrapMethod<'_>> {
        let mut reader = Reader::new(self.attributes().get("BootstrapMethods").unwrap_or_default());
        (0..reader.u16().unwrap_or(0)).map_while(move |_| {
            Some(BootstrapMethod { handle: reader.u16().ok()?, arguments: Indexes(reader.table(2).ok()?) })
        })
    }

    pub fn inner_classes(&self) -> impl Iterator<Item = InnerClass<'_>> {
        let body = self.attributes().get("InnerClasses").unwrap_or_default();
        counted_rows(body).map(|[inner, outer, name, flags]| {
            let mut flags = AccessFlags::from_bits_retain(flags) & AccessFlags::OF_INNER_CLASS;
            if flags.is_interface() && self.major_version < version::JAVA_6 {
                flags |= AccessFlags::ABSTRACT;
            }
            InnerClass { inner, outer: (outer != 0).then_some(outer), name: self.try_utf8(name), flags }
        })
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod<'_>> {
        let [class, method] = rows(self.attributes().get("EnclosingMethod")?).next()?;
        Some(EnclosingMethod { class, method: (method != 0).then(|| self.name_and_type(method)) })
    }

    /// The pool index of the class that this one names as its nest host.
    pub fn nest_host(&self) -> Option<u16> {
        self.attributes().index("NestHost")
    }

    pub fn nest_members(&self) -> Indexes<'_> {
        self.attributes().indexes("NestMembers").unwrap_or_default()
    }

    /// None unless the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<Indexes<'_>> {
        self.attributes().indexes("PermittedSubclasses")
    }

    /// None unless the class has a `Record` attribute.
    pub fn record_components(&self) -> Option<Vec<RecordComponent<'_>>> {
        let mut reader = Reader::new(self.attributes().get("Record")?);
        (0..reader.u16().ok()?)
            .map(|_| {
                let name = self.try_utf8(reader.u16().ok()?)?;
                let descriptor = self.try_utf8(reader.u16().ok()?)?;
                let attributes = Attributes::new(self, reader.rest);
                skip_attributes(&mut reader).ok()?;
                Some(RecordComponent { name, descriptor, attributes })
            })
            .collect()
    }

    /// The classes in a method's `throws` clause.
    pub fn exceptions(&self, method: &MethodInfo) -> Indexes<'_> {
        self.method_attributes(method).indexes("Exceptions").unwrap_or_default()
    }

    pub fn method_parameters(&self, method: &MethodInfo) -> Option<Vec<MethodParameter>> {
        let table = self.method_attributes(method).get("MethodParameters")?.get(1..)?;
        Some(rows(table).map(|[name, flags]| MethodParameter { name, flags }).collect())
    }
}
