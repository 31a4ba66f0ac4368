//! Stands in for HotSpot's `libjvm.so`, which the JDK's native libraries link against.
//!
//! A generated library of that name is loaded first, so the dynamic linker never looks for the real
//! one. Nearly every `JVM_*` function backs one Java native that Molt binds in Rust instead, so only
//! a few are real; the rest of `imports.txt` exist to satisfy the linker, and throw if they are called.
//! That file is `nm -D --undefined-only lib/*.so` of a JDK, cut down to `JVM_*`.

mod elf;
mod entry_points;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::jdk::Jdk;
use crate::jni;

pub use entry_points::nano_time;

const IMPORTS: &str = include_str!("imports.txt");

#[derive(Debug, thiserror::Error)]
pub enum LibjvmError {
    #[error("cannot create the stand-in for libjvm.so: {0}")]
    Create(#[from] io::Error),
    #[error("cannot load the JDK's native code: {}", std::error::Error::source(.0).unwrap_or(.0))]
    Load(#[from] libloading::Error),
}

/// Loads the stand-in, and opens the JDK's libjava. Call it once, before any other JDK library is opened.
pub fn install(jdk: &Jdk) -> Result<Library, LibjvmError> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"libjvm.so".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error().into());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(&elf::shared_object("libjvm.so", "SUNWprivate_1.1", &symbols()))?;
    // A debugger opens this path too, and under `self` it would wait on one of its own pipes.
    let path = std::fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.as_raw_fd()));
    // SAFETY: the stand-in has no initialisers, and libjava's need nothing of the VM.
    let (stand_in, libjava) = unsafe {
        // Global, since a JNI library may use its functions without linking to it.
        let stand_in = Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL)?;
        (stand_in, Library::open(Some(jdk.library("java")), RTLD_NOW)?)
    };
    // The dynamic linker knows the stand-in by its path, so the descriptor's number must not be reused.
    std::mem::forget((stand_in, file));
    Ok(libjava)
}

fn real_functions() -> Vec<(&'static str, *const ())> {
    [&entry_points::all()[..], &jni::libjvm_functions()].concat()
}

/// The imports that only throw.
pub fn lacking() -> impl Iterator<Item = &'static str> {
    let real = real_functions();
    IMPORTS.lines().filter(move |name| real.iter().all(|(real, _)| real != name))
}

pub fn symbols() -> Vec<(&'static str, usize)> {
    let refused = lacking().map(|name| (name, jni::unsupported as *const ()));
    refused.chain(real_functions()).map(|(name, function)| (name, function as usize)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jdk_libraries_open_without_hotspot() {
        let jdk = Jdk::find().unwrap();
        let libjava = install(&jdk).unwrap();
        for name in ["jimage", "nio", "net", "zip", "management", "management_ext", "extnet", "rmi"] {
            // SAFETY: these libraries do nothing until their `JNI_OnLoad` is called.
            unsafe { Library::open(Some(jdk.library(name)), RTLD_NOW) }.unwrap();
        }
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("server/libjvm.so"));

        // libjava's `jio_snprintf` comes back to the stand-in's `jio_vsnprintf`.
        type Snprintf = unsafe extern "C" fn(*mut u8, usize, *const libc::c_char, ...) -> i32;
        let mut text = [0u8; 6];
        // SAFETY: that is the function's C type, and the buffer has the size given.
        let (fits, overflows) = unsafe {
            let snprintf = libjava.get::<Snprintf>("jio_snprintf").unwrap();
            let mut print = |value: i32| snprintf(text.as_mut_ptr(), text.len(), c"<%d>".as_ptr(), value);
            (print(42), print(123_456))
        };
        assert_eq!((fits, overflows, &text), (4, -1, b"<1234\0"));
    }
}
