//! Field and method descriptors, and the kinds of value that they name.

use crate::Utf8;

/// The type of a value, with all classes and arrays as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl Kind {
    /// The kind of a well-formed field descriptor, or of `V`.
    #[inline]
    pub fn from_descriptor(descriptor: &Utf8) -> Kind {
        descriptor.as_bytes().first().and_then(|&letter| Self::from_letter(letter)).unwrap_or(Kind::Void)
    }

    /// The kind of the descriptors that start with `letter`.
    #[inline]
    pub const fn from_letter(letter: u8) -> Option<Kind> {
        Some(match letter {
            b'Z' => Kind::Boolean,
            b'B' => Kind::Byte,
            b'C' => Kind::Char,
            b'S' => Kind::Short,
            b'I' => Kind::Int,
            b'J' => Kind::Long,
            b'F' => Kind::Float,
            b'D' => Kind::Double,
            b'L' | b'[' => Kind::Reference,
            b'V' => Kind::Void,
            _ => return None,
        })
    }

    pub const fn letter(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// The keyword of a primitive kind; `object` for references.
    pub const fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "object", "void"]
            [self as usize]
    }

    /// How many local or stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> u16 {
        match self {
            Kind::Void => 0,
            Kind::Long | Kind::Double => 2,
            _ => 1,
        }
    }

    /// The kind that a value has in a frame, where the small integers are `Int`.
    #[inline]
    pub const fn widened(self) -> Kind {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short => Kind::Int,
            other => other,
        }
    }
}

/// A field descriptor as Java source spells it: `java.lang.String[]` for `[Ljava/lang/String;`.
pub fn source_type(descriptor: &Utf8) -> String {
    let (brackets, element) = descriptor.as_bytes().split_at(descriptor.array_dimensions());
    let element = match element {
        [b'L', name @ .., b';'] => Utf8::from_bytes(name).dotted(),
        _ => Kind::from_descriptor(Utf8::from_bytes(element)).name().into(),
    };
    element + &"[]".repeat(brackets.len())
}

/// A well-formed method descriptor, such as `(I[J)Ljava/lang/String;`.
#[derive(Clone, Copy, Debug)]
pub struct MethodDescriptor<'a>(&'a [u8]);

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn new(descriptor: &'a Utf8) -> Self {
        Self(descriptor.as_bytes())
    }

    /// The field descriptor of each parameter.
    #[inline]
    pub fn parameters(self) -> impl Iterator<Item = &'a Utf8> + Clone {
        let mut rest = self.0.get(1..).unwrap_or_default();
        std::iter::from_fn(move || rest.split_off(..leading_type_length(rest)?).map(Utf8::from_bytes))
    }

    #[inline]
    pub fn parameter_kinds(self) -> impl Iterator<Item = Kind> + Clone {
        self.parameters().map(Kind::from_descriptor)
    }

    /// The slots that the parameters take, without a receiver.
    pub fn parameter_slots(self) -> u16 {
        self.parameters().map(|parameter| 1 + u16::from(matches!(parameter.as_bytes(), b"J" | b"D"))).sum()
    }

    /// The field descriptor of the result, or `V`.
    pub fn result(self) -> &'a Utf8 {
        // A class name may contain ')', so the parameters have to be walked.
        let parameters: usize = self.parameters().map(Utf8::len).sum();
        Utf8::from_bytes(self.0.get(parameters + 2..).unwrap_or_default())
    }

    #[inline]
    pub fn result_kind(self) -> Kind {
        match self.0 {
            [.., b')', letter] => Kind::from_letter(*letter).unwrap_or(Kind::Reference),
            _ => Kind::Reference,
        }
    }
}

/// The length of the field descriptor that `bytes` start with, if they start with one.
#[inline]
pub(crate) fn leading_type_length(bytes: &[u8]) -> Option<usize> {
    let dimensions = bytes.iter().position(|&byte| byte != b'[')?;
    match bytes[dimensions] {
        b'L' => memchr::memchr(b';', bytes).map(|end| end + 1),
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => Some(dimensions + 1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parentheses_in_class_names_do_not_end_the_parameters() {
        let descriptor = MethodDescriptor::new(Utf8::from_ascii("(J[[La)b;Z)Lc);"));
        let parameters: Vec<_> = descriptor.parameters().map(Utf8::to_string).collect();
        assert_eq!(parameters, ["J", "[[La)b;", "Z"]);
        assert_eq!(descriptor.parameter_slots(), 4);
        assert_eq!(descriptor.result(), "Lc);");
        assert_eq!(descriptor.result_kind(), Kind::Reference);
    }
}
