//! The Java Native Interface: calling natives written in C, and the functions that they call back.
//!
//! C code runs in the safe state, so collections go on without it, and its thread is pinned to its
//! carrier. It holds objects only as [`references::Ref`]s. A `jmethodID` or a `jfieldID` is the address
//! of the metadata. Each OS thread has its own `JNIEnv`, but a function finds the calling thread by
//! itself, so an environment that C code keeps stays right when virtual threads come and go.
//!
//! The functions trust their C callers as far as the specification lets them. That is the safety
//! argument for the types which only such a caller can make: `Ref`, `CText` and `VaList`.

mod arrays;
mod calls;
mod classes;
mod env;
mod exceptions;
mod fields;
mod invocation;
mod libjvm_functions;
mod native_call;
mod objects;
mod references;
mod strings;
mod table;

pub(crate) use calls::allocate_instance;
pub(crate) use env::serve;
pub(crate) use invocation::attach_until_thread_ends;
pub(crate) use libjvm_functions::{libjvm_functions, unsupported};
pub(crate) use native_call::bind;
#[cfg(test)]
pub(crate) use native_call::symbols;
