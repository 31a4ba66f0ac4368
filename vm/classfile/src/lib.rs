//! Class files: parsing, format checks, verification and bytecode analysis.
//!
//! Nothing here knows the VM. A [`ClassFile`] owns its bytes and decodes them on demand, [`Instruction`] is
//! the one view of bytecode that the verifier, the interpreter and the JIT share, and [`Flow`] says which
//! slots of a frame hold references.

mod attributes;
mod class;
mod code;
mod descriptor;
mod effect;
mod error;
mod flags;
mod flow;
mod format;
mod instruction;
mod monitors;
mod null_pointer;
mod outline;
mod pool;
mod print;
mod reader;
mod structure;
mod subroutines;
mod utf8;
mod verify;
mod version;

pub use attributes::{AnnotationSort, Attributes, Indexes};
pub use class::{Checks, ClassFile};
pub use code::{Code, Handler};
pub use descriptor::{Kind, MethodDescriptor, source_type};
pub use error::{FormatError, VerifyFailure};
pub use flags::AccessFlags;
pub use flow::{Flow, SlotKind, Slots, StackDepths};
pub use format::names::{is_class_name, is_method_descriptor};
pub use instruction::{
    ArithmeticOp, Bci, Comparands, Condition, DecodeError, Instruction, Instructions, InvokeKind, StackOp,
    Switch,
};
pub use monitors::monitors_held;
pub use null_pointer::null_pointer_message;
pub use outline::{
    BootstrapMethod, EnclosingMethod, FieldInfo, InnerClass, MethodInfo, MethodParameter, Outline,
    RecordComponent,
};
pub use pool::{Constant, Member, Pool, ReferenceKind};
pub use print::print_method;
pub use utf8::Utf8;
pub use verify::{AlreadyThrown, Hierarchy, Loaded, verify};
pub use version::LATEST_MAJOR_VERSION;
