//! Calling Java methods and constructors. Each function comes in three forms, by how C passes the
//! arguments: variadic, as a `va_list`, and as an array of `jvalue`.

use molt_classfile::{AccessFlags, Kind, MethodDescriptor};
use molt_vm::model::Shape;
use molt_vm::runtime::{self, call, link, throw, throw_plain};
use molt_vm::{ClassRef, Local, MethodRef, Result, Thread, Throwable, Value};
use smallvec::SmallVec;

use super::env::{Env, serve, value_from_c};
use super::references::Ref;
use crate::abi::{Scalar, VaList, variadic};

/// Where C put the arguments of a Java method.
pub trait Source {
    /// # Safety
    /// The next argument must exist and be of this kind.
    unsafe fn next(&mut self, kind: Kind) -> u64;
}

impl Source for &mut VaList {
    unsafe fn next(&mut self, kind: Kind) -> u64 {
        // SAFETY: the caller's contract is the same.
        unsafe { self.take(kind) }
    }
}

/// A `const jvalue *`.
#[repr(transparent)]
pub struct ValueArray(*const u64);

impl Source for ValueArray {
    unsafe fn next(&mut self, _: Kind) -> u64 {
        let element = self.0;
        self.0 = element.wrapping_add(1);
        // SAFETY: the caller vouches that the element exists, and C's padding is any bits.
        unsafe { element.read_volatile() }
    }
}

fn arguments(
    t: &Thread,
    method: MethodRef,
    receiver: Option<Local>,
    mut source: impl Source,
) -> SmallVec<[Value; 8]> {
    let parameters = MethodDescriptor::new(method.descriptor()).parameter_kinds();
    // SAFETY: C passes the arguments that the method's descriptor lists.
    let values = parameters.map(|kind| unsafe { value_from_c(t, kind, source.next(kind)) });
    receiver.map(Value::from).into_iter().chain(values).collect()
}

pub extern "C" fn call_virtual<S: Source>(_: Env, object: Ref, method: MethodRef, source: S) -> Scalar {
    serve(|t| {
        let object = object.require(t)?;
        runtime::call_virtual(t, method, &arguments(t, method, Some(object), source))
    })
}

pub extern "C" fn call_nonvirtual<S: Source>(
    _: Env,
    object: Ref,
    _: Ref,
    method: MethodRef,
    source: S,
) -> Scalar {
    serve(|t| {
        let object = object.require(t)?;
        call(t, method, &arguments(t, method, Some(object), source))
    })
}

pub extern "C" fn call_static<S: Source>(_: Env, _: Ref, method: MethodRef, source: S) -> Scalar {
    serve(|t| call(t, method, &arguments(t, method, None, source)))
}

pub extern "C" fn new_object<S: Source>(_: Env, class: Ref, constructor: MethodRef, source: S) -> Ref {
    serve(|t| {
        let object = allocate(t, class)?;
        call(t, constructor, &arguments(t, constructor, Some(object), source))?;
        Ok(object)
    })
}

pub extern "C" fn alloc_object(_: Env, class: Ref) -> Ref {
    serve(|t| allocate(t, class))
}

fn allocate(t: &mut Thread, class: Ref) -> Result<Local> {
    let class = class.class(t)?;
    allocate_instance(t, class)
}

/// An instance on which no constructor has run.
pub fn allocate_instance(t: &mut Thread, class: ClassRef) -> Result<Local> {
    if matches!(class.shape, Shape::Primitive(_)) {
        return Err(throw_plain(t, Throwable::InstantiationException));
    }
    if class.file().is_none() || class.flags.contains(AccessFlags::ABSTRACT) {
        return Err(throw(t, Throwable::InstantiationException, class));
    }
    if class.name.as_ref() == "java/lang/Class" {
        return Err(throw(t, Throwable::IllegalAccessException, class));
    }
    link::initialize(t, class)?;
    runtime::new_object(t, class)
}

variadic!(call_virtual_variadic, 3, "rcx", call_virtual::<&mut VaList>);
variadic!(call_nonvirtual_variadic, 4, "r8", call_nonvirtual::<&mut VaList>);
variadic!(call_static_variadic, 3, "rcx", call_static::<&mut VaList>);
variadic!(new_object_variadic, 3, "rcx", new_object::<&mut VaList>);
