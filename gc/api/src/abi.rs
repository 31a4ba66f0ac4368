//! Borrowed strings and slices with a C layout, for use inside data that crosses the boundary.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

/// A `&[T]` laid out as a pointer and a count.
#[repr(C)]
pub struct List<'a, T> {
    items: *const T,
    count: usize,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: a `List` is a shared slice in all but layout.
unsafe impl<T: Sync> Send for List<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for List<'_, T> {}

impl<'a, T> List<'a, T> {
    /// Borrows `items`.
    pub const fn new(items: &'a [T]) -> Self {
        Self { items: items.as_ptr(), count: items.len(), borrow: PhantomData }
    }

    /// The borrowed slice.
    pub const fn as_slice(self) -> &'a [T] {
        if self.count == 0 {
            // C leaves an empty list's pointer null.
            return &[];
        }
        // SAFETY: `new` took both parts from a slice that lives for `'a`.
        unsafe { std::slice::from_raw_parts(self.items, self.count) }
    }

    /// Where each item is, for checking those that C wrote before Rust reads them.
    pub(crate) fn pointers(self) -> impl Iterator<Item = *const T> {
        (0..self.count).map(move |index| self.items.wrapping_add(index))
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<'a, T> From<&'a [T]> for List<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self::new(items)
    }
}

impl<'a, T> From<List<'a, T>> for &'a [T] {
    fn from(list: List<'a, T>) -> Self {
        list.as_slice()
    }
}

impl<T> Clone for List<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<'_, T> {}

impl<T> Deref for List<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: fmt::Debug> fmt::Debug for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

/// A `&str` laid out as a pointer and a byte count.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(List<'a, u8>);

impl<'a> Text<'a> {
    /// Borrows `text`.
    pub const fn new(text: &'a str) -> Self {
        Self(List::new(text.as_bytes()))
    }

    /// The borrowed string.
    pub const fn as_str(self) -> &'a str {
        // SAFETY: `new` took the bytes from a `str`.
        unsafe { std::str::from_utf8_unchecked(self.0.as_slice()) }
    }

    /// The string, if C wrote a valid one.
    pub(crate) fn validate(self) -> Result<&'a str, std::str::Utf8Error> {
        std::str::from_utf8(self.0.as_slice())
    }
}

impl<'a> From<Text<'a>> for &'a str {
    fn from(text: Text<'a>) -> Self {
        text.as_str()
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}
