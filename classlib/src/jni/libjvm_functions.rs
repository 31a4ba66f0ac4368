//! The functions of the stand-in `libjvm.so` that need the VM. With these, libjava's own code loads and
//! unloads JNI libraries.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use molt_vm::runtime::throw;
use molt_vm::{Result, Throwable};

use super::classes::callers_loader;
use super::env::{Plain, serve};
use super::invocation;
use super::references::current_native;
use crate::abi::Scalar;
use crate::library::library;

/// The JDK's libraries for features outside Molt's scope.
const REFUSED_LIBRARIES: [(&str, &str); 1] = [("awt_xawt", "windows on a display")];

pub fn libjvm_functions() -> [(&'static str, *const ()); 6] {
    [
        ("JNI_CreateJavaVM", invocation::create_java_vm as _),
        ("JNI_GetCreatedJavaVMs", invocation::get_created_java_vms as _),
        ("JNI_GetDefaultJavaVMInitArgs", invocation::get_default_init_args as _),
        ("JVM_IsSupportedJNIVersion", invocation::is_supported_version as _),
        ("JVM_LoadLibrary", load_library as _),
        ("JVM_UnloadLibrary", libc::dlclose as _),
    ]
}

/// Stands for any function of HotSpot's that Molt lacks. The JDK's natives pass its exception on.
pub extern "C" fn unsupported() -> Scalar {
    serve(|t| -> Result<Plain<Scalar>> {
        let caller = current_native().map_or("this native code".to_owned(), |method| method.to_string());
        Err(throw(t, Throwable::UnsupportedOperationException, format!("Molt does not support {caller}")))
    })
}

unsafe extern "C" fn load_library(path: *const c_char, throw_on_failure: bool) -> *mut c_void {
    // SAFETY: libjava passes a C string.
    let opened = open(unsafe { CStr::from_ptr(path) });
    serve(|t| match opened {
        Ok(handle) => {
            callers_loader(t)?.unit().note_native_library();
            Ok(Plain(handle))
        }
        Err(reason) if throw_on_failure => Err(throw(t, Throwable::UnsatisfiedLinkError, reason)),
        Err(_) => Ok(Plain(std::ptr::null_mut())),
    })
}

fn open(path: &CStr) -> std::result::Result<*mut c_void, String> {
    let name = path.to_string_lossy();
    let jdk = &library().options.jdk;
    if let Some((_, feature)) =
        REFUSED_LIBRARIES.iter().find(|(library, _)| jdk.library(library) == Path::new(&*name))
    {
        return Err(format!("Molt does not support {feature}"));
    }
    // SAFETY: the Java program asked for this library to run, and `dlerror` has a message after a failure.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        if handle.is_null() {
            Err(format!("{name}: {}", CStr::from_ptr(libc::dlerror()).to_string_lossy()))
        } else {
            Ok(handle)
        }
    }
}
