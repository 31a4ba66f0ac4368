//! Binds Molt to OpenJDK 25's class library: finds the JDK, boots its classes, implements the native
//! methods that belong to the VM, and calls all others through JNI.

mod arrays;
mod boot;
pub mod image;
pub mod jdk;
mod jni;
mod launch;
pub mod launch_options;
mod libjvm;
mod library;
mod natives;
mod reflect;
mod signals;
mod thread_dump;

pub use launch::run;
use library::library;
pub use library::{OpenError, open};
