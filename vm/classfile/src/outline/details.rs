//! What the attributes of a class and of its members say.

use super::{FieldInfo, MethodInfo, Outline};
use crate::attributes::skip_attributes;
use crate::reader::{Reader, counted_rows, rows};
use crate::{AccessFlags, Attributes, Constant, Indexes, Utf8, version};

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

impl Outline {
    /// The initial value of a static field.
    pub fn constant_value(&self, field: &FieldInfo) -> Option<Constant<'_>> {
        let index = field.flags.is_static().then(|| self.field_attributes(field).index("ConstantValue"))?;
        index.map(|index| self.constant(index))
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
