//! Verification types, and the subtype relation between them (JVMS 4.10.1.2).
//!
//! A class is loaded only when names alone cannot settle a question. Every class is taken to implement
//! every interface, so the VM must check a receiver at each interface call.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};

use super::{Hierarchy, Verdict};
use crate::{Bci, Kind, Utf8};

/// An interned class name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name(u32);

/// The names that `Types` starts with, in the order of the constants below.
const WELL_KNOWN: [&str; 8] = [
    "java/lang/Object",
    "java/lang/Cloneable",
    "java/io/Serializable",
    "java/lang/Throwable",
    "java/lang/String",
    "java/lang/Class",
    "java/lang/invoke/MethodHandle",
    "java/lang/invoke/MethodType",
];

impl Name {
    pub const OBJECT: Name = Name(0);
    const CLONEABLE: Name = Name(1);
    const SERIALIZABLE: Name = Name(2);
    pub const THROWABLE: Name = Name(3);
    pub const STRING: Name = Name(4);
    pub const CLASS: Name = Name(5);
    pub const METHOD_HANDLE: Name = Name(6);
    pub const METHOD_TYPE: Name = Name(7);
}

/// The type of one local or stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// Anything, and so unusable.
    Top,
    /// An int, float, long or double.
    Primitive(Kind),
    /// The slot after a long or double.
    SecondHalf,
    ReturnAddress,
    Null,
    UninitializedThis,
    /// An object made by the `new` at this index, whose constructor has not been called.
    Uninitialized(Bci),
    /// An instance of the class or, with dimensions, an array of them.
    Reference {
        class: Name,
        dimensions: u8,
    },
    PrimitiveArray {
        element: Kind,
        dimensions: u8,
    },
}

impl Type {
    pub const INT: Type = Type::Primitive(Kind::Int);
    pub const OBJECT: Type = Type::instance(Name::OBJECT);
    pub const THROWABLE: Type = Type::instance(Name::THROWABLE);

    pub const fn instance(class: Name) -> Type {
        Type::Reference { class, dimensions: 0 }
    }

    pub fn primitive(kind: Kind) -> Type {
        Type::Primitive(kind.widened())
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Type::Primitive(Kind::Long | Kind::Double))
    }

    /// The slots that a value of this type fills.
    pub fn slots(self) -> impl Iterator<Item = Type> {
        [self, Type::SecondHalf].into_iter().take(1 + usize::from(self.is_wide()))
    }

    /// Whether a value of this type is of `kind`. Objects that are not yet initialised count as references.
    pub fn is_of(self, kind: Kind) -> bool {
        match self {
            Type::Top | Type::SecondHalf | Type::ReturnAddress => false,
            Type::Primitive(own) => own == kind,
            _ => kind == Kind::Reference,
        }
    }

    pub fn dimensions(self) -> u8 {
        match self {
            Type::Reference { dimensions, .. } | Type::PrimitiveArray { dimensions, .. } => dimensions,
            _ => 0,
        }
    }

    /// The same class or array element with another number of dimensions.
    pub fn with_dimensions(self, dimensions: u8) -> Type {
        match self {
            Type::Reference { class, .. } => Type::Reference { class, dimensions },
            Type::PrimitiveArray { element, .. } => Type::PrimitiveArray { element, dimensions },
            other => other,
        }
    }

    /// How many times an array can be indexed and still give a reference; none for other than objects.
    fn reference_depth(self) -> Option<u8> {
        match self {
            Type::Reference { dimensions, .. } => Some(dimensions),
            Type::PrimitiveArray { dimensions, .. } => Some(dimensions - 1),
            _ => None,
        }
    }
}

/// The names met while verifying a class, and what has been learnt about them.
pub(super) struct Types<'a> {
    pub hierarchy: &'a mut dyn Hierarchy,
    texts: Vec<Cow<'a, Utf8>>,
    names: HashMap<Cow<'a, Utf8>, Name>,
    superclasses: HashMap<Name, Option<Name>>,
    /// Pairs of classes found to be assignable.
    proven: HashSet<(Name, Name)>,
}

impl<'a> Types<'a> {
    pub fn new(hierarchy: &'a mut dyn Hierarchy) -> Self {
        let (texts, names, superclasses, proven) = Default::default();
        let mut types = Types { hierarchy, texts, names, superclasses, proven };
        for text in WELL_KNOWN {
            types.name(Utf8::from_ascii(text));
        }
        types
    }

    pub fn name(&mut self, text: &'a Utf8) -> Name {
        self.intern(Cow::Borrowed(text))
    }

    fn intern(&mut self, text: Cow<'a, Utf8>) -> Name {
        *self.names.entry(text).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            Name(self.texts.len() as u32 - 1)
        })
    }

    /// The type that a class constant names.
    pub fn of_class(&mut self, name: &'a Utf8) -> Type {
        if name.starts_with("[") { self.of_descriptor(name) } else { Type::instance(self.name(name)) }
    }

    /// The type that a value of a field descriptor has in a frame.
    pub fn of_descriptor(&mut self, descriptor: &'a Utf8) -> Type {
        let (brackets, element) = descriptor.as_bytes().split_at(descriptor.array_dimensions());
        let (kind, dimensions) = (Kind::from_descriptor(Utf8::from_bytes(element)), brackets.len() as u8);
        match element {
            [b'L', name @ .., b';'] => {
                Type::Reference { class: self.name(Utf8::from_bytes(name)), dimensions }
            }
            _ if dimensions == 0 => Type::primitive(kind),
            _ => Type::PrimitiveArray { element: kind, dimensions },
        }
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Verdict<bool> {
        if from == to || to == Type::Top { Ok(true) } else { self.is_proper_subtype(from, to) }
    }

    fn is_proper_subtype(&mut self, from: Type, to: Type) -> Verdict<bool> {
        match (from, to) {
            (Type::Null, _) => Ok(to.reference_depth().is_some()),
            (
                Type::Reference { class: from, dimensions },
                Type::Reference { class: to, dimensions: wanted },
            ) if dimensions == wanted => self.is_class_assignable(from, to),
            // What is left of `from` after indexing it `dimensions` times is an array.
            (_, Type::Reference { class, dimensions }) => Ok(from.dimensions() > dimensions
                && matches!(class, Name::OBJECT | Name::CLONEABLE | Name::SERIALIZABLE)),
            _ => Ok(false),
        }
    }

    fn is_class_assignable(&mut self, from: Name, to: Name) -> Verdict<bool> {
        if to == Name::OBJECT || self.proven.contains(&(from, to)) {
            return Ok(true);
        }
        let holds = self.hierarchy.is_interface(&self.texts[to.0 as usize])? || self.is_subclass(from, to)?;
        if holds {
            self.proven.insert((from, to));
        }
        Ok(holds)
    }

    /// Whether `ancestor` is `class` or one of its superclasses.
    pub fn is_subclass(&mut self, mut class: Name, ancestor: Name) -> Verdict<bool> {
        // Loaders that disagree about a name can make the chain of names circular.
        let mut steps = 0;
        while class != ancestor && steps <= self.superclasses.len() {
            let Some(superclass) = self.superclass(class)? else { break };
            (class, steps) = (superclass, steps + 1);
        }
        Ok(class == ancestor)
    }

    fn superclass(&mut self, class: Name) -> Verdict<Option<Name>> {
        if let Some(&known) = self.superclasses.get(&class) {
            return Ok(known);
        }
        let text = self.hierarchy.superclass(&self.texts[class.0 as usize])?;
        let superclass = text.map(|text| self.intern(Cow::Owned(text)));
        self.superclasses.insert(class, superclass);
        Ok(superclass)
    }

    /// The nearest type to which both can be assigned.
    pub fn join(&mut self, a: Type, b: Type) -> Verdict<Type> {
        Ok(match (a, b) {
            _ if a == b => a,
            (Type::Null, other) | (other, Type::Null) if other.reference_depth().is_some() => other,
            (Type::Reference { class: a, dimensions }, Type::Reference { class: b, dimensions: other })
                if dimensions == other =>
            {
                Type::Reference { class: self.common_superclass(a, b)?, dimensions }
            }
            _ => match a.reference_depth().zip(b.reference_depth()) {
                Some((a, b)) => Type::OBJECT.with_dimensions(a.min(b)),
                None => Type::Top,
            },
        })
    }

    fn common_superclass(&mut self, mut a: Name, b: Name) -> Verdict<Name> {
        let mut tried = HashSet::new();
        while a != Name::OBJECT && b != Name::OBJECT && tried.insert(a) {
            if self.is_subclass(b, a)? {
                return Ok(a);
            }
            a = self.superclass(a)?.unwrap_or(Name::OBJECT);
        }
        Ok(Name::OBJECT)
    }

    /// A type as a message shows it.
    pub fn describe(&self, ty: Type) -> String {
        let element = match ty {
            Type::Top => "an unusable value".into(),
            Type::SecondHalf => "half of a long or double".into(),
            Type::ReturnAddress => "a return address".into(),
            Type::Null => "null".into(),
            Type::UninitializedThis => "uninitialized this".into(),
            Type::Uninitialized(bci) => format!("the uninitialized object from bci {bci}"),
            Type::Primitive(kind) | Type::PrimitiveArray { element: kind, .. } => kind.name().into(),
            Type::Reference { class, .. } => self.texts[class.0 as usize].dotted(),
        };
        element + &"[]".repeat(ty.dimensions().into())
    }
}
