//! A field of a loaded class.

use std::fmt;

use molt_classfile::{AccessFlags, FieldInfo, Kind, Utf8};

use super::{ClassRef, Meta};

pub type FieldRef = Meta<Field>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// A byte offset in the instance.
    Instance(u32),
    /// A byte offset in the array that [`Class::statics`](super::Class::statics) holds.
    StaticReference(u32),
    /// The address of an eight-byte cell outside the heap.
    StaticPrimitive(usize),
}

pub struct Field {
    pub class: ClassRef,
    /// The position in [`Class::fields`](super::Class::fields).
    pub index: u16,
    pub flags: AccessFlags,
    pub kind: Kind,
    pub location: Location,
    /// The name of a field that the VM adds. Neither bytecode nor reflection sees such a field.
    pub injected: Option<&'static Utf8>,
    /// `@Stable`: constant once it is not zero.
    pub stable: bool,
    /// `Reference.referent`, which is read with the weak-load barrier.
    pub is_referent: bool,
}

impl Field {
    pub fn this(&self) -> FieldRef {
        // SAFETY: fields are only handed out from their class's table.
        unsafe { Meta::new(self) }
    }

    /// The class-file entry, unless the VM added the field.
    pub fn info(&self) -> Option<&FieldInfo> {
        self.class.file()?.fields.get(self.index as usize)
    }

    pub fn name(&self) -> &Utf8 {
        self.injected.unwrap_or_else(|| self.text(|info| info.name))
    }

    /// # Panics
    /// If the VM added the field.
    pub fn descriptor(&self) -> &Utf8 {
        self.text(|info| info.descriptor)
    }

    fn text(&self, index: impl Fn(&FieldInfo) -> u16) -> &Utf8 {
        let (file, info) = self.class.file().zip(self.info()).expect("the field is in a class file");
        file.utf8(index(info))
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_volatile(&self) -> bool {
        self.flags.contains(AccessFlags::VOLATILE)
    }

    /// The offset that `Unsafe` uses: from the instance, from the statics array, or from null.
    pub fn offset(&self) -> usize {
        match self.location {
            Location::Instance(offset) | Location::StaticReference(offset) => offset as usize,
            Location::StaticPrimitive(address) => address,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.class, self.name())
    }
}
