//! CRC-32 and Adler-32. The JDK's C versions use no vector instructions, as HotSpot replaces them too.

use crc32fast::Hasher;
use molt_vm::engine::code::mapped;
use molt_vm::{Local, Result, Thread};
use simd_adler32::Adler32;

use super::raw_memory::SLICE_BYTES;

natives! {
    "java/util/zip/CRC32" {
        "update" => |_: &mut Thread, sum: i32, byte: i32| Hasher::extend(sum, &[byte as u8]),
        "updateBytes0" => extend_by_array::<Hasher>,
        "updateByteBuffer0" => extend_by_memory::<Hasher>,
    }
    "java/util/zip/Adler32" {
        "update" => |_: &mut Thread, sum: i32, byte: i32| Adler32::extend(sum, &[byte as u8]),
        "updateBytes" => extend_by_array::<Adler32>,
        "updateByteBuffer" => extend_by_memory::<Adler32>,
    }
}

trait Checksum {
    fn extend(sum: i32, bytes: &[u8]) -> i32;
}

impl Checksum for Hasher {
    fn extend(sum: i32, bytes: &[u8]) -> i32 {
        let mut hasher = Self::new_with_initial(sum as u32);
        hasher.update(bytes);
        hasher.finalize() as i32
    }
}

impl Checksum for Adler32 {
    fn extend(sum: i32, bytes: &[u8]) -> i32 {
        let mut hasher = Self::from_checksum(sum as u32);
        hasher.write(bytes);
        hasher.finish() as i32
    }
}

/// The library has checked the bounds.
fn extend_by_array<C: Checksum>(t: &mut Thread, sum: i32, array: Local, offset: i32, length: i32) -> i32 {
    let (start, end) = (offset as usize, offset as usize + length as usize);
    (start..end).step_by(SLICE_BYTES).fold(sum, |sum, start| {
        t.safepoint();
        C::extend(sum, &array.get(t).elements()[start..end.min(start + SLICE_BYTES)])
    })
}

fn extend_by_memory<C: Checksum>(
    t: &mut Thread,
    sum: i32,
    address: i64,
    offset: i32,
    length: i32,
) -> Result<i32> {
    // SAFETY: the library passes a part of a direct buffer, which it keeps alive.
    let bytes =
        unsafe { std::slice::from_raw_parts((address + i64::from(offset)) as *const u8, length as usize) };
    // SAFETY: the hasher is plain data.
    t.blocking(|| unsafe { mapped::attempt(|| C::extend(sum, bytes)) }).or_else(|bad| bad.throw(t))
}
