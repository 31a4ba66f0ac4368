//! A class's memory of what its symbolic references resolved to, or how they failed (JVMS 5.4.3).

use std::sync::Arc;

use hashbrown::HashMap;
use molt_classfile::InvokeKind;
use parking_lot::RwLock;

use super::{ClassRef, FieldRef, Global, MethodRef};

pub(crate) type Resolutions = RwLock<HashMap<Site, Outcome>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    /// A pool entry.
    Entry(u16),
    /// A pool entry, as one sort of call uses it.
    Call(u16, InvokeKind),
    /// An `invokedynamic` instruction.
    Instruction { method: u16, bci: u16 },
}

#[derive(Clone)]
pub(crate) enum Outcome {
    Class(ClassRef),
    Field(FieldRef),
    Call(CallTarget),
    Constant(Loadable),
    Failed(Arc<LinkFailure>),
}

/// What a call instruction runs.
#[derive(Clone, Copy, Debug)]
pub enum CallTarget {
    /// A static, private, final or special call, or an `invokeBasic` or `linkTo*`.
    Direct(MethodRef),
    /// By vtable index.
    Virtual { declared: MethodRef, index: u32 },
    /// Through `Class::select`. The receiver must be an instance of `interface`. `declared` may also be
    /// private or `Object`'s. An `invokevirtual` of a method inherited from an interface comes here too.
    Interface { interface: ClassRef, declared: MethodRef },
    /// A static adapter for `invokedynamic` or a signature-polymorphic call, with a last argument.
    Adapted { adapter: MethodRef, appendix: Option<Global> },
}

#[derive(Clone, Copy, Debug)]
pub enum Loadable {
    /// As a frame slot holds it.
    Primitive(u64),
    /// `None` is null. The handle lives as long as the class.
    Reference(Option<Global>),
}

/// Enough of an error to throw its like again. The error itself would keep its whole trace loaded.
pub(crate) struct LinkFailure {
    pub(crate) class: ClassRef,
    pub(crate) message: Option<String>,
    pub(crate) cause: Option<Box<LinkFailure>>,
}
