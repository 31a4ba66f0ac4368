//! Loading, linking, resolving and initialising classes.
#![allow(unused_variables)]

use molt_classfile::{InvokeKind, Kind, Utf8};

use crate::exception::Result;
use crate::heap::{Global, Local, Obj};
use crate::model::{ClassRef, FieldRef, Meta, MethodRef};
use crate::thread::Thread;

pub struct Loader {}
pub type LoaderRef = Meta<Loader>;

/// The linker's own state for a class: resolved constants, nest, module, subclasses.
pub struct Linkage {}

/// What a call instruction runs.
#[derive(Clone, Copy, Debug)]
pub enum CallTarget {
    /// A static, private, final or special call, or an `invokeBasic` or `linkTo*`.
    Direct(MethodRef),
    /// By vtable index.
    Virtual { declared: MethodRef, index: u32 },
    /// Through `Class::interface_method`. The receiver must be an instance of `interface`, the class
    /// that the instruction names. `declared` may also be private or `Object`'s: see `Class::select`.
    Interface { interface: ClassRef, declared: MethodRef },
    /// A static adapter for `invokedynamic` or a signature-polymorphic call, with a last argument.
    Adapted { adapter: MethodRef, appendix: Option<Global> },
}

/// A loadable constant.
#[derive(Clone, Copy, Debug)]
pub enum Loadable {
    /// As a frame slot holds it.
    Primitive(u64),
    /// `None` is null. The handle lives as long as the class.
    Reference(Option<Global>),
}

/// Loads the classes that the VM needs before any Java code runs, and the primitive types.
pub fn bootstrap(t: &mut Thread) -> Result<()> {
    todo!()
}
pub fn boot_loader() -> LoaderRef {
    todo!()
}
pub fn loaded_boot_class(name: &Utf8) -> Option<ClassRef> {
    todo!()
}
/// Takes array names too. Throws `NoClassDefFoundError` for a missing class.
pub fn load_class(t: &mut Thread, loader: LoaderRef, name: &Utf8) -> Result<ClassRef> {
    todo!()
}
pub fn link(t: &mut Thread, class: ClassRef) -> Result<()> {
    todo!()
}
/// Returns at once if the class is initialised, or is being initialised by this Java thread.
pub fn initialize(t: &mut Thread, class: ClassRef) -> Result<()> {
    todo!()
}
pub fn array_of(t: &mut Thread, component: ClassRef) -> Result<ClassRef> {
    todo!()
}
pub fn primitive_class(kind: Kind) -> ClassRef {
    todo!()
}
pub fn primitive_array_class(element: Kind) -> ClassRef {
    todo!()
}
pub fn class_of_mirror(mirror: Obj<'_>) -> ClassRef {
    todo!()
}
/// The class with this index, if there is one and it is not dead. Profiles hold such indices.
pub fn class_by_index(t: &Thread, index: u32) -> Option<ClassRef> {
    todo!()
}
pub fn intern(t: &mut Thread, string: Local) -> Result<Local> {
    todo!()
}

// Resolution is cached and checks access. It does not initialise. Each `resolved_*` twin never loads
// or runs Java code, and serves the compiler.
pub fn resolve_class(t: &mut Thread, from: ClassRef, index: u16) -> Result<ClassRef> {
    todo!()
}
pub fn resolve_field(
    t: &mut Thread,
    from: MethodRef,
    index: u16,
    is_static: bool,
    is_write: bool,
) -> Result<FieldRef> {
    todo!()
}
pub fn resolve_call(t: &mut Thread, from: ClassRef, kind: InvokeKind, index: u16) -> Result<CallTarget> {
    todo!()
}
/// Links the `invokedynamic` at `bci`, once for each instruction.
pub fn resolve_call_site(t: &mut Thread, from: MethodRef, bci: u16, index: u16) -> Result<CallTarget> {
    todo!()
}
pub fn resolve_constant(t: &mut Thread, from: ClassRef, index: u16) -> Result<Loadable> {
    todo!()
}
pub fn resolved_class(from: ClassRef, index: u16) -> Option<ClassRef> {
    todo!()
}
pub fn resolved_field(from: MethodRef, index: u16, is_static: bool, is_write: bool) -> Option<FieldRef> {
    todo!()
}
pub fn resolved_call(from: ClassRef, kind: InvokeKind, index: u16) -> Option<CallTarget> {
    todo!()
}
pub fn resolved_call_site(from: MethodRef, bci: u16) -> Option<CallTarget> {
    todo!()
}
pub fn resolved_constant(from: ClassRef, index: u16) -> Option<Loadable> {
    todo!()
}

/// `handle.form.vmentry.method.vmtarget`: where `invokeBasic` continues.
pub fn method_handle_target(handle: Obj<'_>) -> MethodRef {
    todo!()
}
/// `member.method.vmtarget`. A virtual or interface call then uses `Class::select` on it.
pub fn member_target(member_name: Obj<'_>) -> MethodRef {
    todo!()
}
/// The message of a failed `checkcast`, with modules and loaders as HotSpot words it.
pub fn describe_failed_cast(t: &Thread, from: ClassRef, to: ClassRef) -> String {
    todo!()
}
