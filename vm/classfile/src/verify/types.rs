//! Verification types, and the subtype relation between them (JVMS 4.10.1.2).
//!
//! A class is loaded only when names alone cannot settle a question. Every class is taken to implement
//! every interface, so the VM must check a receiver at each interface call.

use std::borrow::Cow;
use std::iter::successors;

use hashbrown::{HashMap, HashSet};

use super::{Hierarchy, Loaded, Verdict};
use crate::{Bci, Kind, Utf8};

/// A class as the verified class names it, or a superclass that only inference has met.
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
    names: HashMap<&'a Utf8, Name>,
    loaded: HashMap<Name, Loaded>,
    /// The common superclasses that inference has found. The loader may mean others by their names.
    inferred: HashMap<Loaded, Name>,
    /// Pairs of classes found to be assignable.
    proven: HashSet<(Name, Name)>,
}

impl<'a> Types<'a> {
    pub fn new(hierarchy: &'a mut dyn Hierarchy) -> Self {
        let (texts, names, loaded, inferred, proven) = Default::default();
        let mut types = Types { hierarchy, texts, names, loaded, inferred, proven };
        for text in WELL_KNOWN {
            types.name(Utf8::from_ascii(text));
        }
        types
    }

    pub fn name(&mut self, text: &'a Utf8) -> Name {
        *self.names.entry(text).or_insert_with(|| {
            self.texts.push(Cow::Borrowed(text));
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
        let wanted = self.load(to)?;
        let holds = self.hierarchy.is_interface(wanted) || self.ancestry(from)?.any(|class| class == wanted);
        if holds {
            self.proven.insert((from, to));
        }
        Ok(holds)
    }

    fn load(&mut self, name: Name) -> Verdict<Loaded> {
        if let Some(&known) = self.loaded.get(&name) {
            return Ok(known);
        }
        let class = self.hierarchy.load(&self.texts[name.0 as usize])?;
        self.loaded.insert(name, class);
        Ok(class)
    }

    /// The class, then its superclasses.
    fn ancestry(&mut self, name: Name) -> Verdict<impl Iterator<Item = Loaded>> {
        Ok(successors(Some(self.load(name)?), |&class| self.hierarchy.superclass(class)))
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

    /// Gives `a` itself if it will do, so that inference comes to rest.
    fn common_superclass(&mut self, a: Name, b: Name) -> Verdict<Name> {
        if a == Name::OBJECT || b == Name::OBJECT {
            return Ok(Name::OBJECT);
        }
        let above_b: HashSet<Loaded> = self.ancestry(b)?.collect();
        let common = self.ancestry(a)?.find(|class| above_b.contains(class));
        let Some(common) = common.filter(|&class| self.hierarchy.superclass(class).is_some()) else {
            return Ok(Name::OBJECT);
        };
        if let Some(either) = [a, b].into_iter().find(|name| self.loaded[name] == common) {
            return Ok(either);
        }
        Ok(*self.inferred.entry(common).or_insert_with(|| {
            let name = Name(self.texts.len() as u32);
            self.texts.push(Cow::Owned(self.hierarchy.name(common)));
            self.loaded.insert(name, common);
            name
        }))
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
