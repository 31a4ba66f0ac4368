//! Loadable constants (JVMS 5.4.3.5 and 5.4.3.6): what `ldc` pushes and bootstrap methods are given.

use molt_classfile::{Constant, Kind, MethodDescriptor, ReferenceKind, Utf8};

use super::cache::{already_resolved, resolve_once};
use super::members::{Reference, pool_of};
use super::{access, resolve_class, resolved_class};
use crate::heap::{Local, Mirrored, Root, Value, get_field, set_field};
use crate::model::{ClassRef, Loadable, Site};
use crate::runtime::known::{CLASS, KnownMethod, OBJECT};
use crate::runtime::load::{array_of, class_of_descriptor, keep};
use crate::runtime::{Result, boxing, check_stack, intern_utf8, new_array, require};
use crate::thread::Thread;

pub(super) const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";

static FIND_METHOD_TYPE: KnownMethod = KnownMethod::new(
    NATIVES,
    "findMethodHandleType",
    "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;",
);
static LINK_METHOD_HANDLE: KnownMethod = KnownMethod::new(
    NATIVES,
    "linkMethodHandleConstant",
    "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;",
);
static LINK_DYNAMIC_CONSTANT: KnownMethod = KnownMethod::new(
    NATIVES,
    "linkDynamicConstant",
    "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;",
);

fn number(constant: Constant) -> Option<Value> {
    Some(match constant {
        Constant::Integer(value) => value.into(),
        Constant::Float(value) => value.into(),
        Constant::Long(value) => value.into(),
        Constant::Double(value) => value.into(),
        _ => return None,
    })
}

pub fn resolved_constant(from: ClassRef, index: u16) -> Option<Loadable> {
    Some(match pool_of(&from).constant(index) {
        Constant::Integer(value) => Loadable::Primitive((value as u32).into()),
        Constant::Float(value) => Loadable::Primitive(value.to_bits().into()),
        Constant::Long(value) => Loadable::Primitive(value as u64),
        Constant::Double(value) => Loadable::Primitive(value.to_bits()),
        Constant::Class(_) => Loadable::Reference(Some(resolved_class(from, index)?.mirror)),
        _ => already_resolved(from, Site::Entry(index))?,
    })
}

pub fn resolve_constant(t: &mut Thread, from: ClassRef, index: u16) -> Result<Loadable> {
    if let Some(loadable) = resolved_constant(from, index) {
        return Ok(loadable);
    }
    let constant = pool_of(&from).constant(index);
    if let Constant::Class(_) = constant {
        return Ok(Loadable::Reference(Some(resolve_class(t, from, index)?.mirror)));
    }
    resolve_once(t, from, Site::Entry(index), |t| {
        let value = match constant {
            Constant::String(text) => intern_utf8(t, text)?.into(),
            Constant::MethodType(descriptor) => method_type(t, from, descriptor)?,
            Constant::MethodHandle { kind, member } => method_handle(t, from, kind, member)?,
            Constant::Dynamic { bootstrap, name, descriptor } => {
                dynamic(t, from, bootstrap, name, descriptor)?
            }
            _ => unreachable!("the format checks and the verifier admit only loadable constants"),
        };
        Ok(match value {
            Value::Ref(object) => {
                Loadable::Reference(object.map(|object| keep(t, from.unit(), object)).transpose()?)
            }
            primitive => Loadable::Primitive(primitive.to_bits(t)),
        })
    })
}

/// Gives each static field that has a `ConstantValue` that value.
pub(crate) fn assign_constant_values(t: &mut Thread, class: ClassRef) -> Result<()> {
    let file = pool_of(&class);
    for (field, info) in class.fields.iter().zip(&file.fields) {
        let Some(constant) = file.constant_value(info) else { continue };
        let value = match constant {
            Constant::String(text) => intern_utf8(t, text)?.into(),
            other => number(other).expect("the format checks admit only strings and numbers"),
        };
        set_field(t, None, field.this(), value);
    }
    Ok(())
}

pub(super) fn mirror_of(t: &Thread, class: ClassRef) -> Value {
    class.principal().mirror(t).local().into()
}

/// The mirror of a type that `from` names in a descriptor, and must have access to.
fn accessible_type(t: &mut Thread, from: ClassRef, descriptor: &Utf8) -> Result<Value> {
    let class = class_of_descriptor(t, from.loader, descriptor)?;
    access::check_class(t, from, class)?;
    Ok(mirror_of(t, class))
}

pub(super) fn new_array_of(t: &mut Thread, component: ClassRef, elements: &[Value]) -> Result<Local> {
    let class = array_of(t, component)?;
    let array = new_array(t, class, elements.len() as i32)?;
    for (index, element) in elements.iter().enumerate() {
        array.get(t).set_element(index, element.reference().map(|element| element.get(t)));
    }
    Ok(array)
}

pub(super) fn method_type(t: &mut Thread, from: ClassRef, descriptor: &Utf8) -> Result<Value> {
    let descriptor = MethodDescriptor::new(descriptor);
    let parameters: Vec<_> =
        descriptor.parameters().map(|it| accessible_type(t, from, it)).collect::<Result<_>>()?;
    let result = accessible_type(t, from, descriptor.result())?;
    let class = CLASS.load(t)?;
    let parameters = new_array_of(t, class, &parameters)?;
    FIND_METHOD_TYPE.call(t, &[result, parameters.into()])
}

fn method_handle(t: &mut Thread, from: ClassRef, kind: ReferenceKind, member: u16) -> Result<Value> {
    let reference @ Reference { class, name, descriptor, .. } = Reference::in_pool(t, &from, member)?;
    // A missing member is reported before a missing class in its type.
    let member_type = match kind.invoke_kind() {
        Some(call) => reference.method(t, call).and_then(|_| method_type(t, from, descriptor))?,
        None => {
            reference.field(t)?;
            class_of_descriptor(t, from.loader, descriptor).map(|class| mirror_of(t, class))?
        }
    };
    let name = intern_utf8(t, name)?;
    let arguments = [mirror_of(t, from), (kind as i32).into(), mirror_of(t, class), name.into(), member_type];
    LINK_METHOD_HANDLE.call(t, &arguments)
}

fn dynamic(t: &mut Thread, from: ClassRef, bootstrap: u16, name: &Utf8, descriptor: &Utf8) -> Result<Value> {
    // A constant may be among its own arguments.
    check_stack(t)?;
    let arguments = bootstrap_call(t, from, bootstrap, name, |t| accessible_type(t, from, descriptor))?;
    let result = LINK_DYNAMIC_CONSTANT.call(t, &arguments)?;
    if Kind::from_descriptor(descriptor) == Kind::Reference {
        return Ok(result);
    }
    let wrapper = require(t, result.reference())?.get(t);
    let value = wrapper.class().declared_field(Utf8::from_ascii("value")).expect("the result is a wrapper");
    Ok(get_field(t, Some(wrapper), value))
}

/// The caller, bootstrap method, name, type and static arguments, as the class library takes them.
pub(super) fn bootstrap_call(
    t: &mut Thread,
    from: ClassRef,
    bootstrap: u16,
    name: &Utf8,
    resolve_type: impl FnOnce(&mut Thread) -> Result<Value>,
) -> Result<[Value; 5]> {
    let bootstrap = pool_of(&from).bootstrap_method(bootstrap);
    let handle = boxed_constant(t, from, bootstrap.handle)?;
    let site_type = resolve_type(t)?;
    let arguments: Vec<_> =
        bootstrap.arguments.map(|index| boxed_constant(t, from, index)).collect::<Result<_>>()?;
    let arguments = match arguments[..] {
        [] => Value::NULL,
        [only @ Value::Ref(Some(object))] if !object.get(t).class().is_array() => only,
        _ => OBJECT.load(t).and_then(|object| new_array_of(t, object, &arguments))?.into(),
    };
    let name = intern_utf8(t, name)?;
    Ok([mirror_of(t, from), handle, name.into(), site_type, arguments])
}

fn boxed_constant(t: &mut Thread, from: ClassRef, index: u16) -> Result<Value> {
    let bits = match resolve_constant(t, from, index)? {
        Loadable::Reference(handle) => {
            return Ok(handle.and_then(|it| it.get(t)).map(|it| it.local()).into());
        }
        Loadable::Primitive(bits) => bits,
    };
    let kind = match pool_of(&from).constant(index) {
        Constant::Dynamic { descriptor, .. } => Kind::from_descriptor(descriptor),
        Constant::Float(_) => Kind::Float,
        Constant::Long(_) => Kind::Long,
        Constant::Double(_) => Kind::Double,
        _ => Kind::Int,
    };
    // SAFETY: the kind is not a reference's.
    let value = unsafe { Value::from_bits(t, kind, bits) };
    boxing::boxed(t, kind, value).map(Value::Ref)
}
