//! Java strings, which are Latin-1 whenever they fit and UTF-16 otherwise.

use super::new_array_from;
use molt_classfile::{Kind, Utf8};

use super::known::{KnownField, STRING};
use super::{Result, new_object};
use crate::heap::{Local, Obj};
use crate::thread::Thread;

static VALUE: KnownField = KnownField::new("java/lang/String", "value");
/// Zero for Latin-1.
static CODER: KnownField<i8> = KnownField::new("java/lang/String", "coder");

pub fn new_string(t: &mut Thread, text: &str) -> Result<Local> {
    if text.is_ascii() {
        return new_string_coded(t, text.as_bytes(), false);
    }
    new_string_utf16(t, &text.encode_utf16().collect::<Vec<_>>())
}

pub fn new_string_from(t: &mut Thread, text: &Utf8) -> Result<Local> {
    if text.as_bytes().is_ascii() {
        return new_string_coded(t, text.as_bytes(), false);
    }
    new_string_utf16(t, &text.to_utf16())
}

pub fn new_string_utf16(t: &mut Thread, units: &[u16]) -> Result<Local> {
    match units.iter().map(|&unit| u8::try_from(unit)).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(latin1) => new_string_coded(t, &latin1, false),
        Err(_) => {
            new_string_coded(t, &units.iter().flat_map(|unit| unit.to_ne_bytes()).collect::<Vec<_>>(), true)
        }
    }
}

fn new_string_coded(t: &mut Thread, bytes: &[u8], is_wide: bool) -> Result<Local> {
    let class = STRING.load(t)?;
    let string = new_object(t, class)?;
    t.scope(|t| {
        let value = new_array_from(t, Kind::Byte, bytes)?;
        string.get(t).set_ref(&VALUE, Some(value.get(t)));
        string.get(t).set(&CODER, is_wide.into());
        Ok(())
    })?;
    Ok(string)
}

/// Reading a `java.lang.String`.
pub trait JavaString<'t>: Sized {
    /// A string's bytes, and whether they are UTF-16 rather than Latin-1.
    fn string_bytes(self) -> (&'t [u8], bool);

    fn to_utf16(self) -> Vec<u16> {
        match self.string_bytes() {
            (bytes, true) => bytes.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
            (bytes, false) => bytes.iter().map(|&byte| byte.into()).collect(),
        }
    }

    /// A lone surrogate becomes U+FFFD.
    fn to_rust_string(self) -> String {
        String::from_utf16_lossy(&self.to_utf16())
    }

    fn to_utf8(self) -> Box<Utf8> {
        Utf8::from_utf16(&self.to_utf16())
    }
}

/// The text of a `String` field, unless it is null.
pub fn text_in(object: Obj<'_>, field: &KnownField) -> Option<String> {
    object.get_ref(field).map(JavaString::to_rust_string)
}

/// The name of a `java.lang.Thread`; empty if there is none.
pub fn thread_name(java_thread: Option<Obj<'_>>) -> String {
    static NAME: KnownField = KnownField::new("java/lang/Thread", "name");
    java_thread.and_then(|thread| text_in(thread, &NAME)).unwrap_or_default()
}

impl<'t> JavaString<'t> for Obj<'t> {
    fn string_bytes(self) -> (&'t [u8], bool) {
        (self.get_ref(&VALUE).map_or(&[], Obj::elements), self.get(&CODER) != 0)
    }
}
