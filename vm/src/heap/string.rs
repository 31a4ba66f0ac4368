//! Java strings, which are Latin-1 whenever they fit and UTF-16 otherwise.

use molt_classfile::{Kind, Utf8};

use super::{Local, Obj};
use crate::exception::Result;
use crate::known::{KnownField, STRING};
use crate::link;
use crate::thread::Thread;

static VALUE: KnownField = KnownField::new("java/lang/String", "value");
/// False for Latin-1.
static IS_WIDE: KnownField = KnownField::new("java/lang/String", "coder");

impl Thread {
    pub fn new_string(&mut self, text: &str) -> Result<Local> {
        if text.is_ascii() {
            return self.new_string_coded(text.as_bytes(), false);
        }
        self.new_string_utf16(&text.encode_utf16().collect::<Vec<_>>())
    }

    pub fn new_string_from(&mut self, text: &Utf8) -> Result<Local> {
        if text.as_bytes().is_ascii() {
            return self.new_string_coded(text.as_bytes(), false);
        }
        self.new_string_utf16(&text.to_utf16())
    }

    pub fn new_string_utf16(&mut self, units: &[u16]) -> Result<Local> {
        match units.iter().map(|&unit| u8::try_from(unit)).collect::<std::result::Result<Vec<_>, _>>() {
            Ok(latin1) => self.new_string_coded(&latin1, false),
            Err(_) => self.new_string_coded(
                &units.iter().flat_map(|unit| unit.to_ne_bytes()).collect::<Vec<_>>(),
                true,
            ),
        }
    }

    fn new_string_coded(&mut self, bytes: &[u8], is_wide: bool) -> Result<Local> {
        let class = STRING.load(self)?;
        let string = self.new_object(class)?;
        self.scope(|t| {
            let length = i32::try_from(bytes.len()).unwrap_or(i32::MAX);
            let value = t.allocate_array(link::primitive_array_class(Kind::Byte), length)?;
            value.elements_mut().copy_from_slice(bytes);
            let string = string.get(value.thread());
            string.set_ref(&VALUE, Some(value));
            string.set(&IS_WIDE, is_wide);
            Ok(())
        })?;
        Ok(string)
    }
}

impl<'t> Obj<'t> {
    /// A string's bytes, and whether they are UTF-16 rather than Latin-1.
    pub fn string_bytes(self) -> (&'t [u8], bool) {
        (self.get_ref(&VALUE).map_or(&[], Obj::elements), self.get(&IS_WIDE))
    }

    pub fn to_utf16(self) -> Vec<u16> {
        match self.string_bytes() {
            (bytes, true) => bytes.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
            (bytes, false) => bytes.iter().map(|&byte| byte.into()).collect(),
        }
    }

    /// A lone surrogate becomes U+FFFD.
    pub fn to_rust_string(self) -> String {
        String::from_utf16_lossy(&self.to_utf16())
    }

    pub fn to_utf8(self) -> Box<Utf8> {
        Utf8::from_utf16(&self.to_utf16())
    }
}
