//! Looking for members through supertypes (JVMS 5.4.3). Nothing here loads or checks access.

use molt_classfile::{FieldInfo, Kind, Utf8};
use smallvec::SmallVec;

use super::{Class, ClassRef, FieldRef, LoaderRef, MethodRef, Module, Shape, Signature};

pub(crate) fn package_of(class_name: &Utf8) -> &Utf8 {
    let bytes = class_name.as_bytes();
    Utf8::from_bytes(&bytes[..bytes.iter().rposition(|&byte| byte == b'/').unwrap_or(0)])
}

/// What a class inherits from its interfaces for one signature.
#[derive(Clone, Copy)]
pub(crate) enum Inherited {
    /// The one default method that is most specific or, if there is none, an abstract method.
    Method(MethodRef),
    /// Two default methods, neither more specific than the other.
    Conflict(MethodRef, MethodRef),
}

impl Class {
    pub(crate) fn accessor(&self) -> Accessor<'_> {
        Accessor { loader: self.loader, package: self.package(), module: self.module() }
    }

    /// Whether the two have the same run-time package.
    pub fn same_package(&self, other: &Class) -> bool {
        self.accessor().shares_package_with(other)
    }

    /// The type of an array's elements after all its dimensions; any other class itself.
    pub fn innermost(&self) -> ClassRef {
        self.component().map_or(self.this(), |component| component.innermost())
    }

    /// In internal form; empty for the unnamed package. Not for arrays.
    pub fn package(&self) -> &Utf8 {
        package_of(&self.name)
    }

    pub fn descriptor(&self) -> Box<Utf8> {
        match self.shape {
            Shape::Declared(_) => Utf8::boxed([b"L", self.name.as_bytes(), b";"].concat()),
            Shape::Array { .. } => self.name.clone(),
            Shape::Primitive(kind) => Utf8::boxed([Kind::letter(kind)]),
        }
    }

    pub fn find_field(&self, name: &Utf8, descriptor: &Utf8) -> Option<FieldRef> {
        self.find_field_where(name, descriptor, |_| true)
    }

    /// Looks past the fields that do not `count`, as if they hid nothing.
    pub fn find_field_where(
        &self,
        name: &Utf8,
        descriptor: &Utf8,
        counts: impl Fn(&FieldRef) -> bool,
    ) -> Option<FieldRef> {
        let declared_in = |class: ClassRef| {
            let file = class.file()?;
            let is_wanted =
                |info: &FieldInfo| file.utf8(info.name) == name && file.utf8(info.descriptor) == descriptor;
            file.fields.iter().position(is_wanted).map(|position| class.fields[position].this())
        };
        let mut pending: SmallVec<[ClassRef; 8]> = SmallVec::from_slice(&[self.this()]);
        let mut seen: SmallVec<[ClassRef; 8]> = SmallVec::new();
        while let Some(class) = pending.pop() {
            if class.is_interface() {
                if seen.contains(&class) {
                    continue;
                }
                seen.push(class);
            }
            if let Some(field) = declared_in(class).filter(&counts) {
                return Some(field);
            }
            pending.extend(class.superclass.into_iter().chain(class.interfaces.iter().rev().copied()));
        }
        None
    }

    /// The method that a reference to this class or interface resolves to. Constructors are not inherited.
    pub fn find_method(&self, name: &Utf8, descriptor: &Utf8) -> Option<MethodRef> {
        let signature = Signature::new(name, descriptor);
        if name.starts_with("<") {
            return self.method_with(signature);
        }
        // An interface has only the public instance methods of its superclass, `Object`.
        let counts = |method: &MethodRef| {
            !self.is_interface()
                || method.class == self.this()
                || method.flags.is_public() && !method.is_static()
        };
        self.ancestry().find_map(|class| class.method_with(signature).filter(counts)).or_else(|| {
            let (Inherited::Method(method) | Inherited::Conflict(method, _)) = self.inherited(signature)?;
            Some(method)
        })
    }

    /// The maximally specific superinterface methods (JVMS 5.4.3.3), boiled down.
    pub(crate) fn inherited(&self, signature: Signature) -> Option<Inherited> {
        let candidates: SmallVec<[MethodRef; 4]> = self
            .all_interfaces
            .iter()
            .filter_map(|interface| interface.method_with(signature))
            .filter(|method| method.is_virtual())
            .collect();
        let is_overridden = |method: &MethodRef| {
            candidates.iter().any(|other| other != method && other.class.is_subtype_of(method.class))
        };
        let mut specific = candidates.iter().copied().filter(|method| !is_overridden(method));
        let mut defaults = specific.clone().filter(|method| !method.flags.is_abstract());
        match (defaults.next(), defaults.next()) {
            (Some(first), Some(second)) => Some(Inherited::Conflict(first, second)),
            (only, _) => only.or_else(|| specific.next()).map(Inherited::Method),
        }
    }
}

/// What decides a class's rights. It is known before the class is built.
#[derive(Clone, Copy)]
pub(crate) struct Accessor<'a> {
    pub loader: LoaderRef,
    pub package: &'a Utf8,
    pub module: &'a Module,
}

impl Accessor<'_> {
    pub fn shares_package_with(self, class: &Class) -> bool {
        self.loader == class.loader && self.package == class.package()
    }
}
