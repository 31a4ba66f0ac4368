//! Java's meaning: classes from their names to their initialisers, exceptions, monitors, strings and natives.
//!
//! These need each other, and all of them need to run Java code, which they do through [`Engine`].

mod allocate;
pub mod backtrace;
pub mod boxing;
pub mod c_call;
mod copy;
mod exception;
mod execution;
mod instance;
mod intern;
pub mod known;
pub mod link;
mod lists;
pub mod load;
pub mod math;
pub mod native;
mod pending;
pub mod resolve;
mod string;
pub mod sync;

pub use allocate::{allocate_array, allocate_object, new_array, new_array_from, new_object};
pub use copy::{clone_object, copy_array};
pub use exception::{
    Result, Throwable, Thrown, catch, describe, pending_is, prepare_errors, require, throw, throw_new,
    throw_null_pointer, throw_object, throw_out_of_memory, throw_plain, throw_stack_overflow,
};
pub(crate) use execution::Engine;
pub(crate) use execution::suspend;
pub use execution::{
    JavaFrame, call, call_virtual, check_stack, construct, throw_not_implemented, walk, walk_own,
};
pub(crate) use instance::Watcher;
pub use instance::{Vm, collect, halt, vm};
pub use intern::{intern, intern_pieces, intern_utf8, sweep_interned};
pub(crate) use lists::{SYNCHRONIZER_SHARDS, sweep_synchronizers};
pub use lists::{ownable_synchronizers, register};
pub use pending::{has_pending_references, take_pending_references, wait_for_pending_references};
pub use string::{JavaString, new_string, new_string_from, new_string_utf16, text_in, thread_name};
