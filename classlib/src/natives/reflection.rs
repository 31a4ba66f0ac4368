//! A class's members as reflection lists and calls them, and who the caller is.

use std::ops::ControlFlow::{Break, Continue};

use molt_classfile::{AccessFlags, AnnotationSort};
use molt_vm::heap::loader_object;
use molt_vm::model::{Method, MethodTraits};
use molt_vm::runtime::boxing::{boxed, unboxed};
use molt_vm::runtime::known::{KnownClass, KnownMethod};
use molt_vm::runtime::{
    call_virtual, catch, construct, link, new_string_from, require, throw, throw_object, walk,
};
use molt_vm::{ClassRef, Local, Result, Thread, Throwable, Thrown, Value};

use crate::arrays::{byte_array, object_array};
use crate::reflect::{self, CONSTRUCTOR, METHOD};

natives! {
    "java/lang/Class" {
        "getDeclaredFields0" => declared_fields,
        "getDeclaredMethods0" => declared_methods,
        "getDeclaredConstructors0" => declared_constructors,
        "getRecordComponents0" => record_components,
    }
    "java/lang/reflect/Executable" {
        "getParameters0" => parameters,
        "getTypeAnnotationBytes0" => method_type_annotations,
    }
    "java/lang/reflect/Field" {
        "getTypeAnnotationBytes0" => field_type_annotations,
    }
    "jdk/internal/reflect/Reflection" {
        "getCallerClass" => caller_class,
    }
    "jdk/internal/misc/VM" {
        "latestUserDefinedLoader0" => latest_user_loader,
    }
    "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" {
        "invoke0" => invoke,
    }
    "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" {
        "newInstance0" => new_instance,
    }
}

const PARAMETER_CLASS: &str = "java/lang/reflect/Parameter";

static PARAMETER: KnownClass = KnownClass::new(PARAMETER_CLASS);
static NEW_PARAMETER: KnownMethod =
    KnownMethod::new(PARAMETER_CLASS, "<init>", "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V");
static TARGET_THREW: KnownMethod =
    KnownMethod::new("java/lang/reflect/InvocationTargetException", "<init>", "(Ljava/lang/Throwable;)V");

fn declared_fields(t: &mut Thread, class: ClassRef, public_only: bool) -> Result<Local> {
    link::link(t, class)?;
    let shown =
        class.fields.iter().filter(|field| field.injected.is_none() && is_shown(field.flags, public_only));
    let shown: Vec<_> = shown.collect();
    object_array(t, &reflect::field::CLASS, shown, |t, field| reflect::new_field(t, field.this()).map(Some))
}

fn declared_methods(t: &mut Thread, class: ClassRef, public_only: bool) -> Result<Local> {
    executables(t, class, &METHOD.class, |method| {
        !method.name().starts_with("<") && is_shown(method.flags, public_only)
    })
}

fn declared_constructors(t: &mut Thread, class: ClassRef, public_only: bool) -> Result<Local> {
    executables(t, class, &CONSTRUCTOR.class, |method| {
        method.is_constructor() && is_shown(method.flags, public_only)
    })
}

fn is_shown(flags: AccessFlags, public_only: bool) -> bool {
    !public_only || flags.is_public()
}

fn executables(
    t: &mut Thread,
    class: ClassRef,
    sort: &KnownClass,
    wanted: impl Fn(&Method) -> bool,
) -> Result<Local> {
    link::link(t, class)?;
    let methods: Vec<_> = class.methods.iter().filter(|method| wanted(method)).collect();
    object_array(t, sort, methods, |t, method| reflect::new_executable(t, method.this()).map(Some))
}

fn record_components(t: &mut Thread, class: ClassRef) -> Result<Option<Local>> {
    let Some(components) = class.file().and_then(|file| file.record_components()) else { return Ok(None) };
    let make = |t: &mut Thread, component| reflect::new_record_component(t, class, component).map(Some);
    object_array(t, &reflect::component::CLASS, components, make).map(Some)
}

fn parameters(t: &mut Thread, executable: Local) -> Result<Option<Local>> {
    let method = reflect::method_of(executable.get(t));
    let Some((file, info)) = method.source() else { return Ok(None) };
    let Some(parameters) = file.method_parameters(info) else { return Ok(None) };
    let array =
        object_array(t, &PARAMETER, parameters.into_iter().enumerate(), |t, (position, parameter)| {
            let name = match (parameter.name, file.try_utf8(parameter.name)) {
                (0, _) => None,
                (_, Some(name)) => Some(new_string_from(t, name)?),
                (_, None) => {
                    let message = "Wrong type at constant pool index";
                    return Err(throw(t, Throwable::IllegalArgumentException, message));
                }
            };
            let (flags, position) = (i32::from(parameter.flags), position as i32);
            NEW_PARAMETER
                .construct(t, &[name.into(), flags.into(), executable.into(), position.into()])
                .map(Some)
        });
    array.map(Some)
}

fn method_type_annotations(t: &mut Thread, executable: Local) -> Result<Option<Local>> {
    let method = reflect::method_of(executable.get(t));
    let attributes = method.source().map(|(file, info)| file.method_attributes(info));
    byte_array(t, attributes.and_then(|attributes| attributes.annotations(AnnotationSort::Type)))
}

fn field_type_annotations(t: &mut Thread, field: Local) -> Result<Option<Local>> {
    let field = reflect::field_of(field.get(t));
    byte_array(
        t,
        reflect::field_attributes(&field).and_then(|attributes| attributes.annotations(AnnotationSort::Type)),
    )
}

/// The class that called the caller-sensitive method that asks. Null if native code did.
fn caller_class(t: &mut Thread) -> Result<Option<ClassRef>> {
    // The newest two frames are this native and the method that asks.
    let (mut depth, mut is_sensitive, mut caller) = (0, false, None);
    walk(t, &mut |frame| {
        depth += 1;
        match depth {
            2 => is_sensitive = frame.method.traits.contains(MethodTraits::CALLER_SENSITIVE),
            3.. if !frame.method.only_forwards() => caller = Some(frame.method.class.principal()),
            _ => {}
        }
        if caller.is_some() { Break(()) } else { Continue(()) }
    });
    if !is_sensitive {
        return Err(throw(t, Throwable::InternalError, "CallerSensitive annotation expected at frame 1"));
    }
    Ok(caller)
}

fn latest_user_loader(t: &mut Thread) -> Option<Local> {
    let mut found = None;
    walk(t, &mut |frame| {
        found = Some(frame.method.class.loader).filter(|loader| !loader.is_privileged());
        if found.is_some() { Break(()) } else { Continue(()) }
    });
    Some(loader_object(t, found?)?.local())
}

/// `Method.invoke` where the library cannot use a method handle, as it cannot while booting.
fn invoke(
    t: &mut Thread,
    reflected: Local,
    receiver: Option<Local>,
    boxes: Option<Local>,
) -> Result<Option<Local>> {
    let method = reflect::method_of(reflected.get(t));
    link::initialize(t, method.class)?;
    let mut arguments = Vec::new();
    if !method.is_static() {
        let receiver = require(t, receiver)?;
        let class = receiver.get(t).class();
        if !class.is_subtype_of(method.class) {
            let message = format_args!("object of type {class} is not an instance of {}", method.class);
            return Err(throw(t, Throwable::IllegalArgumentException, message));
        }
        arguments.push(receiver.into());
    }
    arguments.extend(unpack(t, reflected, boxes)?);
    let result = call_virtual(t, method, &arguments).map_err(|thrown| wrap(t, thrown))?;
    boxed(t, method.result, result)
}

fn new_instance(t: &mut Thread, reflected: Local, boxes: Option<Local>) -> Result<Local> {
    let constructor = reflect::method_of(reflected.get(t));
    link::initialize(t, constructor.class)?;
    if constructor.class.flags.is_abstract() {
        return Err(throw(t, Throwable::InstantiationException, constructor.class));
    }
    let arguments = unpack(t, reflected, boxes)?;
    construct(t, constructor, &arguments).map_err(|thrown| wrap(t, thrown))
}

/// Checks an `Object[]` against the parameters of a `Method` or `Constructor`, and unboxes it.
fn unpack(t: &mut Thread, reflected: Local, boxes: Option<Local>) -> Result<Vec<Value>> {
    let types = reflect::parameter_types(reflected.get(t));
    let given = boxes.map_or(0, |boxes| boxes.get(t).length());
    if given != types.len() {
        let message = format_args!("wrong number of arguments: {given} expected: {}", types.len());
        return Err(throw(t, Throwable::IllegalArgumentException, message));
    }
    let values = types.iter().enumerate().map(|(index, &class)| match boxes?.get(t).element(index) {
        argument if class.is_primitive() => unboxed(t, argument?.local(), class.kind()),
        Some(argument) => argument.is_instance_of(class).then(|| argument.local().into()),
        None => Some(Value::NULL),
    });
    let values: Option<_> = values.collect();
    values.ok_or_else(|| throw(t, Throwable::IllegalArgumentException, "argument type mismatch"))
}

fn wrap(t: &mut Thread, thrown: Thrown) -> Thrown {
    let cause = catch(t, thrown);
    match TARGET_THREW.construct(t, &[cause.into()]) {
        Ok(wrapper) => throw_object(t, wrapper.get(t)),
        Err(thrown) => thrown,
    }
}
