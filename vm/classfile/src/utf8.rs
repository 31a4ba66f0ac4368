//! Text as class files hold it: modified UTF-8, which encodes UTF-16 units one by one.

use std::borrow::Cow;
use std::fmt;

/// A string in modified UTF-8. Unlike `str`, it can hold every Java string, lone surrogates included.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Utf8([u8]);

impl Utf8 {
    /// Views bytes as text. Malformed bytes are harmless: they decode to other characters.
    #[inline]
    pub const fn from_bytes(bytes: &[u8]) -> &Utf8 {
        // SAFETY: `Utf8` is a transparent wrapper of `[u8]`.
        unsafe { &*(std::ptr::from_ref(bytes) as *const Utf8) }
    }

    /// Views ASCII text, which both encodings spell alike. Other text needs [`Utf8::encode`].
    #[inline]
    pub const fn from_ascii(text: &str) -> &Utf8 {
        Self::from_bytes(text.as_bytes())
    }

    pub fn encode(text: &str) -> Box<Utf8> {
        Self::boxed(simd_cesu8::mutf8::encode(text))
    }

    /// Takes ownership of bytes that are already modified UTF-8.
    pub fn boxed(bytes: impl Into<Box<[u8]>>) -> Box<Utf8> {
        // SAFETY: `Utf8` is a transparent wrapper of `[u8]`, so the allocation keeps its layout.
        unsafe { Box::from_raw(Box::into_raw(bytes.into()) as *mut Utf8) }
    }

    pub fn from_utf16(units: &[u16]) -> Box<Utf8> {
        let mut bytes = Vec::with_capacity(units.len());
        for &unit in units {
            let tail = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
            match unit {
                1..0x80 => bytes.push(unit as u8),
                0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
                _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
            }
        }
        Self::boxed(bytes)
    }

    #[inline]
    pub const fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The length in bytes.
    #[inline]
    pub const fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn starts_with(&self, ascii: &str) -> bool {
        self.0.starts_with(ascii.as_bytes())
    }

    /// A byte that starts no whole sequence is taken as Latin-1.
    pub fn to_utf16(&self) -> Vec<u16> {
        let bits = |byte: u8, mask: u8| u16::from(byte & mask);
        let (mut units, mut rest) = (Vec::with_capacity(self.len()), &self.0);
        loop {
            let (unit, length) = match *rest {
                [] => return units,
                [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (bits(a, 0x1f) << 6 | bits(b, 0x3f), 2),
                [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
                    (bits(a, 0x0f) << 12 | bits(b, 0x3f) << 6 | bits(c, 0x3f), 3)
                }
                [byte, ..] => (byte.into(), 1),
            };
            units.push(unit);
            rest = &rest[length..];
        }
    }

    /// The text as Rust holds it; lone surrogates become U+FFFD.
    pub fn to_str(&self) -> Cow<'_, str> {
        simd_cesu8::mutf8::decode_lossy(&self.0)
    }

    /// An internal class name as Java source spells it: `java.lang.Object` for `java/lang/Object`.
    pub fn dotted(&self) -> String {
        self.to_str().replace('/', ".")
    }

    /// The dimensions of the array that a class name or field descriptor denotes; 0 if it is no array.
    pub fn array_dimensions(&self) -> usize {
        self.as_bytes().iter().take_while(|&&byte| byte == b'[').count()
    }
}

impl fmt::Display for Utf8 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_str())
    }
}

impl fmt::Debug for Utf8 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_str(), f)
    }
}

/// Compares bytes, which is right for any text without NUL or supplementary characters.
impl PartialEq<str> for Utf8 {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.0 == *other.as_bytes()
    }
}

impl ToOwned for Utf8 {
    type Owned = Box<Utf8>;

    fn to_owned(&self) -> Box<Utf8> {
        Self::boxed(&self.0)
    }
}

impl Clone for Box<Utf8> {
    fn clone(&self) -> Self {
        Utf8::boxed(&self.0)
    }
}

impl From<&Utf8> for Box<Utf8> {
    fn from(text: &Utf8) -> Self {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_utf16_unit_survives_a_round_trip() {
        let units: Vec<u16> = (0..=u16::MAX).collect();
        let text = Utf8::from_utf16(&units);
        assert!(!text.as_bytes().contains(&0));
        assert_eq!(text.to_utf16(), units);
    }

    #[test]
    fn rust_text_is_encoded_by_utf16_unit() {
        let text = "a\0é€😀";
        assert_eq!(Utf8::encode(text), Utf8::from_utf16(&text.encode_utf16().collect::<Vec<_>>()));
        assert_eq!(Utf8::encode(text).to_string(), text);
    }
}
