//! `java.util.zip.CRC32`. The JDK's C version uses no vector instructions, as HotSpot replaces it too.

use crc32fast::Hasher;
use molt_vm::engine::code::mapped;
use molt_vm::{Local, Result, Thread};

use super::raw_memory::SLICE_BYTES;

natives! {
    "java/util/zip/CRC32" {
        "update" => |_: &mut Thread, crc: i32, byte: i32| extend(crc, &[byte as u8]),
        "updateBytes0" => extend_by_array,
        "updateByteBuffer0" => extend_by_memory,
    }
}

fn extend(crc: i32, bytes: &[u8]) -> i32 {
    let mut hasher = Hasher::new_with_initial(crc as u32);
    hasher.update(bytes);
    hasher.finalize() as i32
}

/// The library has checked the bounds.
fn extend_by_array(t: &mut Thread, crc: i32, array: Local, offset: i32, length: i32) -> i32 {
    let (start, end) = (offset as usize, offset as usize + length as usize);
    (start..end).step_by(SLICE_BYTES).fold(crc, |crc, start| {
        t.safepoint();
        extend(crc, &array.get(t).elements()[start..end.min(start + SLICE_BYTES)])
    })
}

fn extend_by_memory(t: &mut Thread, crc: i32, address: i64, offset: i32, length: i32) -> Result<i32> {
    // SAFETY: the library passes a part of a direct buffer, which it keeps alive.
    let bytes =
        unsafe { std::slice::from_raw_parts((address + i64::from(offset)) as *const u8, length as usize) };
    // SAFETY: the hasher is plain data.
    t.blocking(|| unsafe { mapped::attempt(|| extend(crc, bytes)) }).or_else(|bad| bad.throw(t))
}
