//! Annotations. The class library parses them itself, so the VM only passes on their bytes, and reads the
//! names of those that direct it. The format checks leave them alone, so nothing here trusts them.

use super::Attributes;
use crate::Utf8;
use crate::reader::{Reader, Truncated};

/// The attributes that reflection reads as raw bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnnotationSort {
    Declaration,
    Parameter,
    Type,
    /// The default value of an annotation interface's element.
    Default,
}

impl<'a> Attributes<'a> {
    /// The raw bytes of the runtime-visible annotations of one sort.
    pub fn annotations(self, sort: AnnotationSort) -> Option<&'a [u8]> {
        self.get(match sort {
            AnnotationSort::Declaration => "RuntimeVisibleAnnotations",
            AnnotationSort::Parameter => "RuntimeVisibleParameterAnnotations",
            AnnotationSort::Type => "RuntimeVisibleTypeAnnotations",
            AnnotationSort::Default => "AnnotationDefault",
        })
    }

    /// The type of each runtime-visible annotation as a descriptor, such as `Ljava/lang/Deprecated;`.
    pub fn annotation_types(self) -> impl Iterator<Item = &'a Utf8> {
        let mut reader = Reader::new(self.annotations(AnnotationSort::Declaration).unwrap_or_default());
        (0..reader.u16().unwrap_or(0))
            .map_while(move |_| self.pool.try_utf8(skip_annotation(&mut reader, MAX_NESTING).ok()?))
    }
}

/// Bounds the recursion over values within values.
const MAX_NESTING: u32 = 64;

/// Steps over an annotation and gives the index of its type.
fn skip_annotation(reader: &mut Reader, nesting: u32) -> Result<u16, Truncated> {
    let descriptor = reader.u16()?;
    for _ in 0..reader.u16()? {
        let _element_name = reader.u16()?;
        skip_value(reader, nesting)?;
    }
    Ok(descriptor)
}

fn skip_value(reader: &mut Reader, nesting: u32) -> Result<(), Truncated> {
    let nesting = nesting.checked_sub(1).ok_or(Truncated)?;
    match reader.u8()? {
        b'@' => skip_annotation(reader, nesting).map(drop),
        b'[' => (0..reader.u16()?).try_for_each(|_| skip_value(reader, nesting)),
        b'e' => reader.take(4).map(drop),
        _ => reader.take(2).map(drop),
    }
}
