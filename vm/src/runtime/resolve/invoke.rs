//! Calls that the class library links: `invokedynamic`, and signature-polymorphic methods (JVMS 2.9.3).

use std::collections::BTreeMap;

use molt_classfile::{AccessFlags, Constant, Kind, MethodDescriptor, ReferenceKind, Utf8};

use super::cache::{already_resolved, resolve_once};
use super::constant::{NATIVES, bootstrap_call, method_type, mirror_of, new_array_of};
use super::member_name::member_target;
use super::members::pool_of;
use crate::heap::Value;
use crate::model::{Body, CallTarget, ClassRef, Method, MethodRef, MethodTraits, Polymorphic, Site};
use crate::runtime::known::{KnownMethod, OBJECT};
use crate::runtime::link::initialize;
use crate::runtime::load::{depend_on, keep};
use crate::runtime::{Result, intern_utf8, require, vm};
use crate::thread::Thread;

static LINK_CALL_SITE: KnownMethod = KnownMethod::new(
    NATIVES,
    "linkCallSite",
    "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
     [Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
);
static LINK_METHOD: KnownMethod = KnownMethod::new(
    NATIVES,
    "linkMethod",
    "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)\
     Ljava/lang/invoke/MemberName;",
);

/// The VM's own polymorphic methods, by the address of their declaration and their erased descriptor.
/// They name no class, so they belong to the boot loader and stay.
pub(crate) type PolymorphicMethods = BTreeMap<(usize, Box<Utf8>), Box<Method>>;

fn instruction(method: MethodRef, bci: u16) -> Site {
    Site::Instruction { method: method.index.expect("bytecode comes from a class file"), bci }
}

/// Links the `invokedynamic` at `bci`, once for each instruction.
pub fn resolve_call_site(t: &mut Thread, from: MethodRef, bci: u16, index: u16) -> Result<CallTarget> {
    let class = from.class;
    resolve_once(t, class, instruction(from, bci), |t| {
        let Constant::InvokeDynamic { bootstrap, name, descriptor } = pool_of(&class).constant(index) else {
            unreachable!("the verifier checks the instruction's constant");
        };
        let arguments = bootstrap_call(t, class, bootstrap, name, |t| method_type(t, class, descriptor))?;
        link_adapter(t, class, &LINK_CALL_SITE, arguments)
    })
}

pub fn resolved_call_site(from: MethodRef, bci: u16) -> Option<CallTarget> {
    already_resolved(from.class, instruction(from, bci))
}

/// Calls a linker, which returns an adapter and puts its appendix in an array that is passed last.
fn link_adapter(
    t: &mut Thread,
    from: ClassRef,
    linker: &KnownMethod,
    arguments: [Value; 5],
) -> Result<CallTarget> {
    let object = OBJECT.load(t)?;
    let result = new_array_of(t, object, &[Value::NULL])?;
    let member = linker.call(t, &[&arguments[..], &[result.into()]].concat())?;
    let member = require(t, member.reference())?;
    let adapter = member_target(member.get(t));
    initialize(t, adapter.class)?;
    depend_on(t, from.unit(), adapter.class)?;
    let appendix = result.get(t).element(0).map(|appendix| appendix.local());
    Ok(CallTarget::Adapted { adapter, appendix: appendix.map(|it| keep(t, from.unit(), it)).transpose()? })
}

fn has_polymorphic_methods(class: ClassRef) -> bool {
    matches!(class.name.as_bytes(), b"java/lang/invoke/MethodHandle" | b"java/lang/invoke/VarHandle")
}

/// Whether `method` is a declaration that stands for every descriptor.
pub(super) fn is_polymorphic(method: MethodRef) -> bool {
    method.flags.contains(AccessFlags::NATIVE | AccessFlags::VARARGS)
        && method.body == Body::Native
        && has_polymorphic_methods(method.class)
}

/// The signature-polymorphic declaration that `class` has or inherits under `name`.
pub(super) fn polymorphic_method(class: ClassRef, name: &Utf8) -> Option<MethodRef> {
    let declarer = class.ancestry().find(|&ancestor| has_polymorphic_methods(ancestor))?;
    declarer.methods.iter().map(Method::this).find(|&method| method.name() == name && is_polymorphic(method))
}

pub(super) fn link_polymorphic(
    t: &mut Thread,
    from: ClassRef,
    declared: MethodRef,
    descriptor: &Utf8,
) -> Result<CallTarget> {
    if let Some(method) = instantiate(declared, descriptor) {
        return Ok(CallTarget::Direct(method));
    }
    let (site_type, name) = (method_type(t, from, descriptor)?, intern_utf8(t, declared.name())?);
    let kind = ReferenceKind::InvokeVirtual as i32;
    let arguments = [mirror_of(t, from), kind.into(), mirror_of(t, declared.class), name.into(), site_type];
    link_adapter(t, from, &LINK_METHOD, arguments)
}

/// The method for one descriptor, if `declared` is one of those that the VM implements.
pub(super) fn instantiate(declared: MethodRef, descriptor: &Utf8) -> Option<MethodRef> {
    let body = match declared.name().as_bytes() {
        b"invokeBasic" => Body::Polymorphic(Polymorphic::InvokeBasic),
        b"linkToStatic" => Body::Polymorphic(Polymorphic::LinkToStatic),
        b"linkToSpecial" => Body::Polymorphic(Polymorphic::LinkToSpecial),
        b"linkToVirtual" => Body::Polymorphic(Polymorphic::LinkToVirtual),
        b"linkToInterface" => Body::Polymorphic(Polymorphic::LinkToInterface),
        b"linkToNative" => Body::Native,
        _ => return None,
    };
    let mut instances = vm().classes.polymorphic.lock();
    let method =
        instances.entry((declared.address(), erase(descriptor))).or_insert_with_key(|(_, descriptor)| {
            let flags = declared.flags - AccessFlags::VARARGS;
            // SAFETY: the name is a boot class's, and the table never drops the descriptor's box or this one.
            let mut method = unsafe { declared.variant(descriptor, flags, body, vm().engine.entry()) };
            method.traits = MethodTraits::HIDDEN;
            Box::new(method)
        });
    Some(method.this())
}

/// Leaves only the kinds that values have in a frame.
fn erase(descriptor: &Utf8) -> Box<Utf8> {
    let descriptor = MethodDescriptor::new(descriptor);
    let mut erased = vec![b'('];
    let append = |erased: &mut Vec<u8>, kind: Kind| match kind {
        Kind::Reference => erased.extend(b"Ljava/lang/Object;"),
        primitive => erased.push(primitive.widened().letter()),
    };
    descriptor.parameter_kinds().for_each(|kind| append(&mut erased, kind));
    erased.push(b')');
    append(&mut erased, descriptor.result_kind());
    Utf8::boxed(erased)
}
