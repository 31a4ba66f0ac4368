//! `java.lang.invoke.MemberName`, by which method handles name a field or a method.
//!
//! A resolved one points to metadata, and keeps it loaded through its `clazz` or its method's `vmholder`.

use molt_classfile::{AccessFlags, InvokeKind, ReferenceKind, Utf8};

use super::invoke;
use super::members::Reference;
use crate::heap::{Local, Mirrored, Obj};
use crate::model::{ClassRef, FieldRef, MethodRef, MethodTraits};
use crate::runtime::known::{CLASS, KnownClass, KnownField, STRING};
use crate::runtime::link::link;
use crate::runtime::load::class_of_mirror;
use crate::runtime::{JavaString, Result, Throwable, intern_utf8, new_object, throw};
use crate::thread::Thread;

const MEMBER_NAME: &str = "java/lang/invoke/MemberName";
const RESOLVED_METHOD_NAME: &str = "java/lang/invoke/ResolvedMethodName";

static CLAZZ: KnownField = KnownField::new(MEMBER_NAME, "clazz");
static NAME: KnownField = KnownField::new(MEMBER_NAME, "name");
static TYPE: KnownField = KnownField::new(MEMBER_NAME, "type");
static FLAGS: KnownField<i32> = KnownField::new(MEMBER_NAME, "flags");
static METHOD: KnownField = KnownField::new(MEMBER_NAME, "method");
static FIELD: KnownField<i64> = KnownField::new(MEMBER_NAME, "vmField");
static RESOLVED_METHOD: KnownClass = KnownClass::new(RESOLVED_METHOD_NAME);
static TARGET: KnownField<i64> = KnownField::new(RESOLVED_METHOD_NAME, "vmtarget");
static HOLDER: KnownField = KnownField::new(RESOLVED_METHOD_NAME, "vmholder");
/// Keeps the method of a stack frame loaded, where that is a later edition's.
static EDITION: KnownField = KnownField::new(RESOLVED_METHOD_NAME, "vmEdition");
static FORM: KnownField = KnownField::new("java/lang/invoke/MethodHandle", "form");
static ENTRY: KnownField = KnownField::new("java/lang/invoke/LambdaForm", "vmentry");
static RESULT_TYPE: KnownField = KnownField::new("java/lang/invoke/MethodType", "rtype");
static PARAMETER_TYPES: KnownField = KnownField::new("java/lang/invoke/MethodType", "ptypes");

// The bits of `flags` above the modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const KIND_SHIFT: u32 = 24;

/// `handle.form.vmentry.method.vmtarget`: where `invokeBasic` continues.
#[inline]
pub fn method_handle_target(handle: Obj<'_>) -> MethodRef {
    let entry = handle.get_ref(&FORM).and_then(|form| form.get_ref(&ENTRY));
    member_target(entry.expect("a method handle's form is prepared"))
}

/// The fields that lead from a method handle, or else from a member name, to its target. `None` until their
/// classes are loaded, as they are once such a call has run.
pub fn path_to_target(from_handle: bool) -> Option<Vec<FieldRef>> {
    let path = [FORM.if_loaded(), ENTRY.if_loaded(), METHOD.if_loaded(), TARGET.if_loaded()];
    path.into_iter().skip(if from_handle { 0 } else { 2 }).collect()
}

/// Where that path leads from an object, which may be of any class.
pub fn target_of<'t>(object: Obj<'t>, from_handle: bool) -> Option<MethodRef> {
    let follow = |object: Obj<'t>, field: &KnownField| {
        object.is_instance_of(field.if_loaded()?.class).then(|| object.get_ref(field))?
    };
    let name = [&FORM, &ENTRY, &METHOD]
        .into_iter()
        .skip(if from_handle { 0 } else { 2 })
        .try_fold(object, follow)?;
    Some(method_of_resolved_name(name))
}

/// `member.method.vmtarget`. A virtual or interface call then uses `Class::select` on it.
#[inline]
pub fn member_target(member: Obj<'_>) -> MethodRef {
    method_of(member).expect("the member is a resolved method")
}

#[inline]
pub fn method_of(member: Obj<'_>) -> Option<MethodRef> {
    member.get_ref(&METHOD).map(method_of_resolved_name)
}

pub fn field_of(member: Obj<'_>) -> Option<FieldRef> {
    let address = member.get(&FIELD) as usize;
    // SAFETY: `name_field` wrote the address, beside the mirror that keeps the field loaded.
    (address != 0).then(|| unsafe { FieldRef::from_address(address) })
}

#[inline]
pub fn method_of_resolved_name(name: Obj<'_>) -> MethodRef {
    // SAFETY: only `resolved_method_name` makes these objects.
    unsafe { MethodRef::from_address(name.get(&TARGET) as usize) }
}

/// A `ResolvedMethodName`, which stands for `method` in Java code.
pub fn resolved_method_name(t: &mut Thread, method: MethodRef) -> Result<Local> {
    let class = RESOLVED_METHOD.initialize(t)?;
    let name = new_object(t, class)?;
    name.get(t).set(&TARGET, method.address() as i64);
    name.get(t).set_ref(&HOLDER, Some(method.class.principal().mirror(t)));
    if method.class.is_later_edition() {
        name.get(t).set_ref(&EDITION, Some(method.class.mirror(t)));
    }
    Ok(name)
}

/// How the member is accessed or called.
pub fn kind_of(member: Obj<'_>) -> Option<ReferenceKind> {
    ReferenceKind::from_u8((member.get(&FLAGS) >> KIND_SHIFT) as u8 & 0xf)
}

fn set_identity(
    t: &Thread,
    member: Local,
    class: ClassRef,
    flags: AccessFlags,
    sort: i32,
    kind: ReferenceKind,
) {
    member.get(t).set(&FLAGS, i32::from(flags.bits()) | sort | (kind as i32) << KIND_SHIFT);
    member.get(t).set_ref(&CLAZZ, Some(class.mirror(t)));
}

pub fn name_field(t: &Thread, member: Local, field: FieldRef, is_write: bool) {
    let kind = match (field.is_static(), is_write) {
        (false, false) => ReferenceKind::GetField,
        (true, false) => ReferenceKind::GetStatic,
        (false, true) => ReferenceKind::PutField,
        (true, true) => ReferenceKind::PutStatic,
    };
    let sort = IS_FIELD | if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    member.get(t).set(&FIELD, field.address() as i64);
    set_identity(t, member, field.class, field.flags, sort, kind);
}

/// Makes `member` name a reflected method. A polymorphic one has no single target, and is left unresolved.
pub fn set_reflected_method(t: &mut Thread, member: Local, method: MethodRef) -> Result<()> {
    if invoke::is_polymorphic(method) {
        return Ok(());
    }
    link(t, method.class)?;
    set_method(t, member, method, method.class, true)
}

/// Records the kind of call that is really needed, which may be simpler than the one asked for.
fn set_method(
    t: &mut Thread,
    member: Local,
    method: MethodRef,
    named: ClassRef,
    dispatch: bool,
) -> Result<()> {
    let (class, kind) = match method.class.is_interface() {
        _ if method.is_static() => (method.class, ReferenceKind::InvokeStatic),
        _ if !dispatch || method.dispatch_index().is_none() => (method.class, ReferenceKind::InvokeSpecial),
        true if named.is_interface() => (method.class, ReferenceKind::InvokeInterface),
        true => (named, ReferenceKind::InvokeVirtual),
        false => (method.class, ReferenceKind::InvokeVirtual),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let sensitivity =
        if method.traits.contains(MethodTraits::CALLER_SENSITIVE) { CALLER_SENSITIVE } else { 0 };
    let name = resolved_method_name(t, method)?;
    member.get(t).set_ref(&METHOD, Some(name.get(t)));
    set_identity(t, member, class, method.flags, sort | sensitivity, kind);
    Ok(())
}

/// Resolves `member` by its class, name and type, as an instruction in `caller` would. Loaders need not
/// agree for a lookup that is `unconditional`, which stands for no class in particular.
pub fn resolve(t: &mut Thread, member: Local, caller: Option<ClassRef>, unconditional: bool) -> Result<()> {
    let object = member.get(t);
    if method_of(object).is_some() {
        return Ok(());
    }
    let parts = (object.get_ref(&CLAZZ), object.get_ref(&NAME), object.get_ref(&TYPE), kind_of(object));
    let (Some(class), Some(name), Some(member_type), Some(kind)) = parts else {
        return Err(throw(t, Throwable::IllegalArgumentException, "nothing to resolve"));
    };
    let (name, descriptor) = (name.to_utf8(), descriptor_of(member_type));
    let class = class_of_mirror(class);
    link(t, class)?;
    let constrained = caller.filter(|_| !unconditional);
    let reference = Reference { class, name: &name, descriptor: &descriptor, accessor: caller, constrained };

    let Some(call) = kind.invoke_kind() else {
        // The class library checks access to fields itself.
        let field = Reference { accessor: None, ..reference }.field(t)?;
        name_field(t, member, field, matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic));
        return Ok(());
    };
    let mut method = reference.method(t, call)?;
    if invoke::is_polymorphic(method) {
        let instance = invoke::instantiate(method, &descriptor);
        method =
            instance.ok_or_else(|| throw(t, Throwable::NoSuchMethodError, "method resolution failed"))?;
    }
    set_method(t, member, method, class, call != InvokeKind::Special)
}

/// Whether [`resolve`] is sure to fail. The class library probes for many methods that are not there.
pub fn is_missing(member: Obj<'_>) -> bool {
    let parts = (member.get_ref(&CLAZZ), member.get_ref(&NAME), member.get_ref(&TYPE));
    let (Some(class), Some(name), Some(member_type)) = parts else { return false };
    let (class, name) = (class_of_mirror(class), name.to_utf8());
    member.get(&FLAGS) & IS_METHOD != 0
        && invoke::polymorphic_method(class, &name).is_none()
        && class.find_method(&name, &descriptor_of(member_type)).is_none()
}

/// Fills in the class, name and type of a resolved member where they are null.
pub fn expand(t: &mut Thread, member: Local) -> Result<()> {
    let (method, field) = (method_of(member.get(t)), field_of(member.get(t)));
    let (class, name, descriptor) = match (&method, &field) {
        (Some(method), _) => (method.class, method.name(), method.descriptor()),
        (_, Some(field)) => (field.class, field.name(), field.descriptor()),
        _ => return Err(throw(t, Throwable::InternalError, "nothing to expand")),
    };
    if member.get(t).get_ref(&CLAZZ).is_none() {
        member.get(t).set_ref(&CLAZZ, Some(class.mirror(t)));
    }
    for (part, text) in [(&NAME, name), (&TYPE, descriptor)] {
        if member.get(t).get_ref(part).is_none() {
            let text = intern_utf8(t, text)?;
            member.get(t).set_ref(part, Some(text.get(t)));
        }
    }
    Ok(())
}

/// The descriptor of a `Class`, a `MethodType`, or a string that already is one.
fn descriptor_of(member_type: Obj<'_>) -> Box<Utf8> {
    let class = Some(member_type.class());
    if class == CLASS.if_loaded() {
        return class_of_mirror(member_type).descriptor();
    }
    if class == STRING.if_loaded() {
        return member_type.to_utf8();
    }
    let of = |mirror: Option<Obj>| class_of_mirror(mirror.expect("a method type is complete")).descriptor();
    let parameters = member_type.get_ref(&PARAMETER_TYPES).expect("a method type is complete");
    let mut descriptor = vec![b'('];
    (0..parameters.length()).for_each(|index| descriptor.extend(of(parameters.element(index)).as_bytes()));
    descriptor.push(b')');
    descriptor.extend(of(member_type.get_ref(&RESULT_TYPE)).as_bytes());
    Utf8::boxed(descriptor)
}
