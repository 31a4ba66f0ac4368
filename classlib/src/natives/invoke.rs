//! `java.lang.invoke`: the VM's side of member names and call sites.

use molt_classfile::{Kind, ReferenceKind};
use molt_vm::heap::{Mirrored, Root};
use molt_vm::model::Location;
use molt_vm::runtime::known::{KnownField, OBJECT};
use molt_vm::runtime::resolve::member_name;
use molt_vm::runtime::{boxing, catch, pending_is, throw};
use molt_vm::{ClassRef, FieldRef, Local, MethodRef, Result, Thread, Throwable, Value};

use crate::arrays::object_array;
use crate::reflect;

natives! {
    "java/lang/invoke/MethodHandleNatives" {
        "init" => init,
        "expand" => member_name::expand,
        "resolve" => resolve,
        "objectFieldOffset" | "staticFieldOffset" => field_offset,
        "staticFieldBase" => static_field_base,
        "getMemberVMInfo" => describe_member,
        "setCallSiteTargetNormal" | "setCallSiteTargetVolatile" => set_target,
        // Lists the VM's constants for an assertion to compare. Molt publishes none.
        "getNamedCon" => super::zero,
    }
    "java/lang/invoke/MethodHandle" {
        "*" => refuse_reflective_call,
    }
    "java/lang/invoke/VarHandle" {
        "*" => refuse_reflective_call,
    }
}

/// `Lookup.UNCONDITIONAL`
const UNCONDITIONAL: i32 = 0x20;

static TARGET: KnownField = KnownField::new("java/lang/invoke/CallSite", "target");

/// Makes `member` name what a `Field`, `Method` or `Constructor` reflects.
fn init(t: &mut Thread, member: Local, reflected: Local) -> Result<()> {
    let reflected = reflected.get(t);
    if reflect::field::CLASS.if_loaded() == Some(reflected.class()) {
        member_name::name_field(t, member, reflect::field_of(reflected), false);
        return Ok(());
    }
    let method = reflect::method_of(reflected);
    member_name::set_reflected_method(t, member, method)
}

/// A speculative lookup answers null where another would throw a `LinkageError`.
fn resolve(
    t: &mut Thread,
    member: Local,
    caller: Option<ClassRef>,
    mode: i32,
    speculative: bool,
) -> Result<Option<Local>> {
    if speculative && member_name::is_missing(member.get(t)) {
        return Ok(None);
    }
    match member_name::resolve(t, member, caller, mode & UNCONDITIONAL != 0) {
        Err(thrown) if speculative && pending_is(t, Throwable::LinkageError) => {
            catch(t, thrown);
            Ok(None)
        }
        outcome => outcome.map(|()| Some(member)),
    }
}

fn resolved_field(t: &mut Thread, member: Local) -> Result<FieldRef> {
    member_name::field_of(member.get(t))
        .ok_or_else(|| throw(t, Throwable::InternalError, "mname not resolved"))
}

fn field_offset(t: &mut Thread, member: Local) -> Result<i64> {
    Ok(resolved_field(t, member)?.offset() as i64)
}

/// Null for a primitive, whose offset is an address.
fn static_field_base(t: &mut Thread, member: Local) -> Result<Option<Local>> {
    let field = resolved_field(t, member)?;
    Ok(match field.location {
        Location::StaticReference(_) => field.class.statics.get(t).map(|statics| statics.local()),
        _ => None,
    })
}

/// `{index, target}`, for the class library's assertions: the index is negative for a direct call.
fn describe_member(t: &mut Thread, member: Local) -> Result<Local> {
    use ReferenceKind::{InvokeInterface, InvokeVirtual};
    let object = member.get(t);
    let (index, target) = match (member_name::field_of(object), member_name::method_of(object)) {
        (Some(field), _) => (field.offset() as i64, field.class.mirror(t).local()),
        (_, method) => {
            let dispatches = matches!(member_name::kind_of(object), Some(InvokeVirtual | InvokeInterface));
            let index = method.and_then(|method| method.dispatch_index()).filter(|_| dispatches);
            (index.map_or(-1, i64::from), member)
        }
    };
    let index = boxing::boxed(t, Kind::Long, index.into())?;
    object_array(t, &OBJECT, [index, Some(target)], |_, element| Ok(element))
}

fn set_target(t: &mut Thread, site: Local, target: Local) {
    site.get(t).set_ref_volatile(&TARGET, Some(target.get(t)));
}

/// Bytecode never calls a signature-polymorphic declaration itself: only reflection and JNI can.
fn refuse_reflective_call(t: &mut Thread, method: MethodRef) -> Result<Value> {
    let class = method.class.to_string();
    let simple_name = class.rsplit('.').next().unwrap_or_default();
    let message = format!("{simple_name}.{} cannot be invoked reflectively", method.name());
    Err(throw(t, Throwable::UnsupportedOperationException, message))
}
