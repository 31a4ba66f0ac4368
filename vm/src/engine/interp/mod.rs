//! The interpreter.
//!
//! A method is decoded at its first call into [`instr::Instr`]s, which name frame slots directly, so that
//! `iload; iload; iadd; istore` is one dispatch. An instruction that refers to the constant pool rewrites
//! itself once it is resolved. Java-to-Java calls stay inside the loop in [`run`].

mod call;
mod decode;
mod frame;
mod instr;
mod profile;
mod quicken;
mod resume;
mod run;
mod slow;
mod unwind;

pub use call::call_from_compiled;
pub use frame::{Frame, Role};
pub(crate) use frame::{first_free_slot, newest_frame};
pub use profile::Profile;
pub(super) use resume::resume_after_call;
pub use resume::{ResumedFrame, Resumption, make_room_to_resume};
pub use slow::{new_multi_array, throw_array_store, throw_failed_cast, throw_out_of_bounds};

/// How many interpreted calls of a method pass between reports to the compiler.
pub const CALLS_PER_REPORT: u32 = 64;
/// How many times a backward branch is taken between reports to the compiler.
pub const ITERATIONS_PER_REPORT: u32 = 256;
