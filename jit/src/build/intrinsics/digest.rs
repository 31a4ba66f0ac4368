//! Digests and CRC-32C. The crates choose the processor's own instructions at run time.

use molt_vm::engine::code::mapped;
use molt_vm::heap::Primitive;
use molt_vm::runtime::known::KnownField;
use molt_vm::{Obj, Thread};

use super::leaf::{in_slices, leaf, part};
use crate::mir::Leaf;

pub fn find(class: &str, name: &str, _: &str) -> Option<&'static Leaf> {
    Some(match (class, name) {
        ("sun/security/provider/MD5", "implCompress0") => &MD5,
        ("sun/security/provider/SHA", "implCompress0") => &SHA1,
        ("sun/security/provider/SHA2", "implCompress0") => &SHA256,
        ("sun/security/provider/SHA5", "implCompress0") => &SHA512,
        ("java/util/zip/CRC32C", "updateBytes") => &CRC32C_OF_ARRAY,
        ("java/util/zip/CRC32C", "updateDirectByteBuffer") => &CRC32C_OF_MEMORY,
        _ => return None,
    })
}

/// Takes one block into a digest's state.
#[inline(always)]
fn absorb<W: Primitive, const WORDS: usize, const BLOCK: usize>(
    state: Option<Obj<'_>>,
    (input, from): (Obj<'_>, usize),
    compress: impl FnOnce(&mut [W; WORDS], &[[u8; BLOCK]]),
) -> Option<i32> {
    compress(part(state?, 0, WORDS)?.try_into().ok()?, part(input, from, BLOCK)?.as_chunks().0);
    Some(0)
}

macro_rules! digests {
    ($($name:ident: $class:literal, $compress:path;)*) => {$(
        leaf!($name, Writes, |digest: ref, input: ref, from: index| {
            static STATE: KnownField = KnownField::new($class, "state");
            absorb(digest.get_ref(&STATE), (input, from), $compress)
        });
    )*};
}

digests! {
    MD5: "sun/security/provider/MD5", md5::block_api::compress;
    SHA1: "sun/security/provider/SHA", sha1::block_api::compress;
    SHA256: "sun/security/provider/SHA2", sha2::block_api::compress256;
    SHA512: "sun/security/provider/SHA5", sha2::block_api::compress512;
}

/// The library keeps the complement of the checksum.
fn crc32c(t: &Thread, complement: i32, bytes: &[u8]) -> Option<i32> {
    let mut sum = !complement as u32;
    in_slices(t, bytes.len(), |slice| sum = crc32c::crc32c_append(sum, &bytes[slice])).map(|()| !sum as i32)
}

leaf!(CRC32C_OF_ARRAY, Reads, |t; crc: i32, input: ref, from: index, end: index| {
    crc32c(t, crc, part(input, from, end.checked_sub(from)?)?)
});

leaf!(
    /// It counts as writing, so that it keeps its place among accesses outside the heap.
    CRC32C_OF_MEMORY, Writes, |t; crc: i32, address: usize, from: index, end: index| {
    let length = end.checked_sub(from).filter(|&length| length > 0)?;
    // SAFETY: the library passes a part of a direct buffer, which it keeps alive, and the work holds only plain data.
    unsafe { mapped::attempt(|| crc32c(t, crc, std::slice::from_raw_parts((address + from) as *const u8, length))) }.ok()?
});
