//! Binds Molt to OpenJDK 25's class library: finds the JDK, boots its classes, implements the native
//! methods that belong to the VM, and calls all others through JNI.

mod abi;
mod adapt;
mod agents;
mod arrays;
mod boot;
mod boot_path;
mod counters;
mod exit_files;
pub mod flags;
mod foreign;
mod image;
mod jar;
pub mod jdk;
mod jni;
mod launch;
pub mod launch_options;
mod libjvm;
mod library;
mod natives;
mod open;
mod reflect;
mod signals;
mod thread_dump;
mod watch;

pub use launch::run;
pub use open::{OpenError, open};
