//! Class files: parsing, format checks, verification and bytecode analysis.
//!
//! Nothing here knows the VM. A [`ClassFile`] owns its bytes and decodes them on demand, [`Instruction`] is
//! the one view of bytecode that the verifier, the interpreter and the JIT share, and [`Flow`] says which
//! slots of a frame hold references.

mod annotations;
mod attributes;
mod class;
mod code;
mod descriptor;
mod error;
mod flags;
mod flow;
mod format;
mod instruction;
mod null_pointer;
mod pool;
mod print;
mod reader;
mod subroutines;
mod utf8;
mod verify;

pub use annotations::AnnotationSort;
pub use attributes::{
    Attributes, BootstrapMethod, EnclosingMethod, Indexes, InnerClass, MethodParameter, RecordComponent,
};
pub use class::{Checks, ClassFile, FieldInfo, LATEST_MAJOR_VERSION, MethodInfo};
pub use code::{Code, Handler};
pub use descriptor::{Kind, MethodDescriptor};
pub use error::FormatError;
pub use flags::AccessFlags;
pub use flow::{Flow, SlotKind, Slots, StackDepths};
pub use format::names::{is_class_name, is_method_descriptor};
pub use instruction::{
    ArithmeticOp, Bci, Comparands, Condition, DecodeError, Instruction, Instructions, InvokeKind, StackOp,
    Switch,
};
pub use null_pointer::null_pointer_message;
pub use pool::{Constant, Member, ReferenceKind};
pub use print::print_method;
pub use utf8::Utf8;
pub use verify::{AlreadyThrown, Hierarchy, Loaded, VerifyFailure, verify};
