//! The functions of `libjvm.so` that the JDK's C code calls for its own needs.

use std::ffi::{c_char, c_int, c_void};
use std::sync::LazyLock;

use crate::jni;

/// On x86-64 a `va_list` argument is a pointer.
type VaList = *mut c_void;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: VaList) -> c_int;
}

pub fn all() -> [(&'static str, *const ()); 6] {
    [
        ("JVM_FindLibraryEntry", libc::dlsym as *const ()),
        ("JVM_GetManagement", get_management as _),
        ("JVM_IsStaticallyLinked", is_statically_linked as _),
        ("JVM_NanoTime", nano_time as _),
        ("jio_vfprintf", vfprintf as _),
        ("jio_vsnprintf", jio_vsnprintf as _),
    ]
}

/// As `vsnprintf`, but truncation is an error.
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    arguments: VaList,
) -> c_int {
    // SAFETY: the caller keeps the contract of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size, format, arguments) };
    if usize::try_from(length).is_ok_and(|length| length < size) { length } else { -1 }
}

extern "C" fn is_statically_linked() -> bool {
    false
}

pub extern "C" fn nano_time() -> i64 {
    molt_vm::clock::read(libc::CLOCK_MONOTONIC).unwrap_or(0) as i64
}

/// The function table of libmanagement. Its `JNI_OnLoad` asks for the version; the natives that would
/// use the other slots are bound in Rust, if Molt supports them.
extern "C" fn get_management() -> *const usize {
    const VERSION_SLOT: usize = 2;
    extern "C" fn version() -> i32 {
        0x2004_0000
    }
    static TABLE: LazyLock<[usize; 64]> = LazyLock::new(|| {
        let mut table = [jni::unsupported as *const () as usize; 64];
        table[VERSION_SLOT] = version as *const () as usize;
        table
    });
    TABLE.as_ptr()
}
