//! Asking about objects, their monitors, and direct buffers.

use molt_vm::Obj;
use molt_vm::runtime::known::{KnownClass, KnownField, KnownMethod};
use molt_vm::runtime::sync;

use super::env::{Env, Plain, Succeeded, enter, serve};
use super::references::Ref;

static VIRTUAL_THREAD: KnownClass = KnownClass::new("java/lang/BaseVirtualThread");
static DIRECT_BUFFER: KnownClass = KnownClass::new("sun/nio/ch/DirectBuffer");
static NEW_DIRECT_BUFFER: KnownMethod = KnownMethod::new("java/nio/DirectByteBuffer", "<init>", "(JJ)V");
static ADDRESS: KnownField<i64> = KnownField::new("java/nio/Buffer", "address");
static CAPACITY: KnownField<i32> = KnownField::new("java/nio/Buffer", "capacity");

pub extern "C" fn get_object_class(_: Env, object: Ref) -> Ref {
    serve(|t| Ok(object.require(t)?.get(t).class()))
}

pub extern "C" fn is_instance_of(_: Env, object: Ref, class: Ref) -> bool {
    serve(|t| {
        let class = class.class(t)?;
        Ok(Plain(object.get(t).is_none_or(|object| object.is_instance_of(class))))
    })
}

/// What `read` finds in the object, if that is an instance of `class`.
fn examine<R>(object: Ref, class: &KnownClass, read: impl FnOnce(Obj) -> R) -> Option<R> {
    enter(|t| {
        object.get(t).filter(|object| class.if_loaded().is_some_and(|c| object.is_instance_of(c))).map(read)
    })
}

pub extern "C" fn is_virtual_thread(_: Env, object: Ref) -> bool {
    examine(object, &VIRTUAL_THREAD, |_| ()).is_some()
}

pub extern "C" fn monitor_enter(_: Env, object: Ref) -> i32 {
    serve(|t| {
        let object = object.require(t)?;
        sync::enter_outside_frames(t, object);
        Ok(Succeeded)
    })
}

pub extern "C" fn monitor_exit(_: Env, object: Ref) -> i32 {
    serve(|t| {
        let object = object.require(t)?;
        if sync::exit(t, object.get(t)) { Ok(Succeeded) } else { Err(sync::throw_not_owner(t)) }
    })
}

pub extern "C" fn new_direct_byte_buffer(_: Env, address: i64, capacity: i64) -> Ref {
    serve(|t| NEW_DIRECT_BUFFER.construct(t, &[address.into(), capacity.into()]))
}

pub extern "C" fn get_direct_buffer_address(_: Env, buffer: Ref) -> i64 {
    examine(buffer, &DIRECT_BUFFER, |buffer| buffer.get(&ADDRESS)).unwrap_or(0)
}

pub extern "C" fn get_direct_buffer_capacity(_: Env, buffer: Ref) -> i64 {
    examine(buffer, &DIRECT_BUFFER, |buffer| buffer.get::<i32>(&CAPACITY)).unwrap_or(-1).into()
}
