//! The grammar of text, names and descriptors (JVMS 4.2, 4.3 and 4.4.7).

use crate::descriptor::leading_type_length;
use crate::{MethodDescriptor, Utf8};

pub(crate) const MAX_DIMENSIONS: usize = 255;
/// The most slots that a method's arguments may take, with the receiver.
pub(super) const MAX_ARGUMENT_SLOTS: usize = 255;

/// Whether `text` is modified UTF-8. Early compilers spelled some characters with more bytes than needed.
pub(super) fn is_text(text: &Utf8, allow_overlong: bool) -> bool {
    let mut rest = text.as_bytes();
    if rest.is_ascii() {
        return !rest.contains(&0);
    }
    loop {
        let (length, is_shortest) = match *rest {
            [] => return true,
            [1..0x80, ..] => (1, true),
            [lead @ 0xc0..0xe0, second @ 0x80..0xc0, ..] => {
                (2, lead >= 0xc2 || (lead, second) == (0xc0, 0x80))
            }
            [lead @ 0xe0..0xf0, second @ 0x80..0xc0, 0x80..0xc0, ..] => (3, lead > 0xe0 || second >= 0xa0),
            _ => return false,
        };
        if !is_shortest && !allow_overlong {
            return false;
        }
        rest = &rest[length..];
    }
}

fn is_unqualified(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

fn is_qualified(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'/').all(is_unqualified)
}

pub(super) fn is_field_name(name: &Utf8) -> bool {
    is_unqualified(name.as_bytes())
}

pub(super) fn is_method_name(name: &Utf8) -> bool {
    let has_brackets = name.as_bytes().iter().any(|byte| matches!(byte, b'<' | b'>'));
    if has_brackets { name == "<init>" || name == "<clinit>" } else { is_field_name(name) }
}

/// Whether `name` is the internal name of a class, or the descriptor of an array.
pub fn is_class_name(name: &Utf8) -> bool {
    if name.starts_with("[") { is_field_descriptor(name) } else { is_qualified(name.as_bytes()) }
}

pub(super) fn is_field_descriptor(descriptor: &Utf8) -> bool {
    let bytes = descriptor.as_bytes();
    let dimensions = descriptor.array_dimensions();
    leading_type_length(bytes) == Some(bytes.len())
        && dimensions <= MAX_DIMENSIONS
        && match &bytes[dimensions..] {
            [b'L', name @ .., b';'] => is_qualified(name),
            _ => true,
        }
}

pub fn is_method_descriptor(text: &Utf8) -> bool {
    let descriptor = MethodDescriptor::new(text);
    let (mut end, mut slots) = (1, 0);
    for parameter in descriptor.parameters() {
        end += parameter.len();
        slots += usize::from(crate::Kind::from_descriptor(parameter).slots());
        if !is_field_descriptor(parameter) {
            return false;
        }
    }
    let result = descriptor.result();
    text.starts_with("(")
        && text.as_bytes().get(end) == Some(&b')')
        && slots <= MAX_ARGUMENT_SLOTS
        && (result == "V" || is_field_descriptor(result))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorts(check: fn(&Utf8) -> bool, good: &[&str], bad: &[&str]) {
        good.iter().for_each(|text| assert!(check(Utf8::from_ascii(text)), "{text} is well formed"));
        bad.iter().for_each(|text| assert!(!check(Utf8::from_ascii(text)), "{text} is ill formed"));
    }

    #[test]
    fn names_and_descriptors_follow_the_grammar() {
        sorts(
            is_class_name,
            &["a", "a/b-c", "[[I", "[La;"],
            &["", "/a", "a/", "a//b", "a.b", "[", "[V", "La;"],
        );
        sorts(is_method_name, &["<init>", "<clinit>", "a b"], &["", "<a>", "a>", "a/b"]);
        sorts(is_field_descriptor, &["I", "[La/b;"], &["", "V", "II", "L;", "La", "La;;", "L[I;"]);
        sorts(is_method_descriptor, &["()V", "(J[La;)La;"], &["", "(", "()", "I)V", "(V)V", "()VV", "(La)I"]);
    }

    #[test]
    fn text_is_modified_utf8() {
        let accepts = |bytes: &[u8], allow_overlong| is_text(Utf8::from_bytes(bytes), allow_overlong);
        assert!(accepts(b"a\xc0\x80\xc3\xa9\xed\xa0\x80", false));
        assert!(accepts(b"\xc1\x81", true) && !accepts(b"\xc1\x81", false));
        for bad in [&b"a\0"[..], b"\xe4", b"\x80", "😀".as_bytes()] {
            assert!(!accepts(bad, true));
        }
    }
}
