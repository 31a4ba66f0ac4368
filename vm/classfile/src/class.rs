//! The outline of a class file. Parsing walks the bytes once and notes where things are; it copies nothing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::attributes::skip_attributes;
use crate::error::require;
use crate::reader::Reader;
use crate::subroutines::{self, Inlined};
use crate::verify::Verdict;
use crate::{AccessFlags, Attributes, Code, FormatError, Indexes, MethodDescriptor, Utf8, format, pool};

/// The class file version of Java 25.
pub const LATEST_MAJOR_VERSION: u16 = 69;
const PREVIEW_MINOR_VERSION: u16 = 0xffff;

/// The first major version of each Java release that changed the format.
pub(crate) mod version {
    pub const JAVA_1: u16 = 45;
    pub const JAVA_1_3: u16 = 47;
    pub const JAVA_5: u16 = 49;
    pub const JAVA_6: u16 = 50;
    pub const JAVA_7: u16 = 51;
    pub const JAVA_8: u16 = 52;
    pub const JAVA_9: u16 = 53;
    pub const JAVA_11: u16 = 55;
    pub const JAVA_12: u16 = 56;
    pub const JAVA_16: u16 = 60;
    pub const JAVA_17: u16 = 61;
}

/// Whether to apply the format checks of JVMS 4.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    /// For the JDK's own classes. Accessors may panic if the file is ill formed.
    Off,
    On,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub flags: AccessFlags,
    pub name: u16,
    pub descriptor: u16,
    attributes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct MethodInfo {
    pub flags: AccessFlags,
    pub name: u16,
    pub descriptor: u16,
    attributes: u32,
}

/// A parsed class file, which owns its bytes.
pub struct ClassFile {
    pub major_version: u16,
    pub minor_version: u16,
    pub flags: AccessFlags,
    /// The pool index of this class.
    pub this_class: u16,
    /// The pool index of the superclass; 0 for `java.lang.Object`.
    pub super_class: u16,
    pub fields: Box<[FieldInfo]>,
    pub methods: Box<[MethodInfo]>,
    pub(crate) bytes: Cow<'static, [u8]>,
    /// The offset of each pool entry.
    pub(crate) pool: Box<[u32]>,
    interfaces: Range<usize>,
    attributes: u32,
    /// For each method with subroutines, by the offset of its attributes: its code without them, or the
    /// failure that the verifier will report.
    inlined: BTreeMap<u32, Verdict<Inlined>>,
}

impl ClassFile {
    pub fn parse(bytes: Cow<'static, [u8]>, checks: Checks) -> Result<ClassFile, FormatError> {
        let mut class = Self::locate(bytes)?;
        class.normalise_flags();
        if checks == Checks::On {
            format::check(&class)?;
        }
        if class.major_version < version::JAVA_7 {
            let inline = |method: &MethodInfo| {
                let code = class.code(method).filter(subroutines::occur_in)?;
                Some((method.attributes, subroutines::inline(&class, &code)))
            };
            class.inlined = class.methods.iter().filter_map(inline).collect();
        }
        Ok(class)
    }

    fn locate(bytes: Cow<'static, [u8]>) -> Result<ClassFile, FormatError> {
        require!(u32::try_from(bytes.len()).is_ok(), "Class file is larger than 4 GB");
        let position = |reader: &Reader| bytes.len() - reader.rest.len();
        let mut reader = Reader::new(&bytes);
        let magic = reader.u32()?;
        require!(magic == 0xcafe_babe, "Incompatible magic value {magic}");
        let (minor_version, major_version) = (reader.u16()?, reader.u16()?);
        check_version(major_version, minor_version)?;
        let pool = pool::locate_entries(&mut reader, bytes.len())?;
        let flags = AccessFlags::from_bits_retain(reader.u16()?);
        if flags.contains(AccessFlags::MODULE) && major_version >= version::JAVA_9 {
            return Err(FormatError::NoClassDefFound(
                "not a class because access_flag ACC_MODULE is set".into(),
            ));
        }
        let (this_class, super_class) = (reader.u16()?, reader.u16()?);
        let interfaces_length = reader.table(2)?.len();
        let interfaces = position(&reader) - interfaces_length..position(&reader);
        let fields = locate_members(&mut reader, bytes.len(), |flags, name, descriptor, attributes| {
            FieldInfo { flags: flags & AccessFlags::OF_FIELD, name, descriptor, attributes }
        })?;
        let methods = locate_members(&mut reader, bytes.len(), |flags, name, descriptor, attributes| {
            MethodInfo { flags: flags & AccessFlags::OF_METHOD, name, descriptor, attributes }
        })?;
        let attributes = position(&reader) as u32;
        skip_attributes(&mut reader)?;
        require!(reader.rest.is_empty(), "Extra bytes at the end of class file");
        Ok(ClassFile {
            major_version,
            minor_version,
            flags: flags & AccessFlags::OF_CLASS,
            this_class,
            super_class,
            fields,
            methods,
            bytes,
            pool,
            interfaces,
            attributes,
            inlined: BTreeMap::new(),
        })
    }

    /// Supplies the flags that old compilers could leave out, and drops those that an initialiser ignores.
    fn normalise_flags(&mut self) {
        if self.flags.is_interface() && self.major_version < version::JAVA_6 {
            self.flags |= AccessFlags::ABSTRACT;
        }
        for index in 0..self.methods.len() {
            if self.try_utf8(self.methods[index].name).is_some_and(|name| name == "<clinit>") {
                let flags = &mut self.methods[index].flags;
                *flags &= AccessFlags::STATIC;
                if self.major_version < version::JAVA_7 {
                    *flags = AccessFlags::STATIC;
                }
            }
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The size of the copy of the file that this value holds, if it does not borrow one.
    pub fn owned_bytes(&self) -> usize {
        if matches!(self.bytes, Cow::Owned(_)) { self.bytes.len() } else { 0 }
    }

    /// Whether the class may be loaded only with `--enable-preview`.
    pub fn uses_preview(&self) -> bool {
        self.major_version >= version::JAVA_12 && self.minor_version == PREVIEW_MINOR_VERSION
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

    /// The code to run, which never contains `jsr` or `ret`. Abstract and native methods have none.
    pub fn code(&self, method: &MethodInfo) -> Option<Code<'_>> {
        let code = Code::read(self, &mut Reader::new(self.method_attributes(method).get("Code")?)).ok()?;
        Some(match self.inlined(method) {
            Some(Ok(inlined)) => code.replaced_by(inlined),
            _ => code,
        })
    }

    pub(crate) fn inlined(&self, method: &MethodInfo) -> Option<&Verdict<Inlined>> {
        self.inlined.get(&method.attributes)
    }

    /// The slots that a method's arguments take, with the receiver.
    pub fn argument_slots(&self, method: &MethodInfo) -> u16 {
        MethodDescriptor::new(self.utf8(method.descriptor)).parameter_slots()
            + u16::from(!method.flags.is_static())
    }
}

impl std::fmt::Debug for ClassFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ClassFile").field(&self.name()).finish()
    }
}

fn locate_members<T>(
    reader: &mut Reader,
    file_length: usize,
    member: impl Fn(AccessFlags, u16, u16, u32) -> T,
) -> Result<Box<[T]>, FormatError> {
    let count = reader.u16()?;
    let mut members = Vec::with_capacity(count.into());
    for _ in 0..count {
        let (flags, name, descriptor) = (reader.u16()?, reader.u16()?, reader.u16()?);
        let attributes = (file_length - reader.rest.len()) as u32;
        members.push(member(AccessFlags::from_bits_retain(flags), name, descriptor, attributes));
        skip_attributes(reader)?;
    }
    Ok(members.into())
}

fn check_version(major: u16, minor: u16) -> Result<(), FormatError> {
    let problem = if major > LATEST_MAJOR_VERSION {
        format!(
            "has been compiled by a more recent version of the Java Runtime (class file version \
             {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to \
             {LATEST_MAJOR_VERSION}.0"
        )
    } else if major < version::JAVA_1 {
        format!("has the invalid major version {major}")
    } else if major < version::JAVA_12 || minor == 0 {
        return Ok(());
    } else if minor != PREVIEW_MINOR_VERSION {
        format!("has the invalid minor version {major}.{minor}")
    } else if major != LATEST_MAJOR_VERSION {
        format!("uses the preview features of another release (class file version {major}.{minor})")
    } else {
        return Ok(());
    };
    Err(FormatError::UnsupportedVersion(problem))
}
