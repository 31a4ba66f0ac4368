//! `java.lang.reflect`'s objects, made from the VM's fields and methods and read back into them. An
//! object's `slot` is the member's position in its class.

use molt_classfile::{AnnotationSort, Attributes, MethodDescriptor, RecordComponent, Utf8};
use molt_vm::heap::Mirrored;
use molt_vm::runtime::known::{CLASS, KnownClass, KnownField};
use molt_vm::runtime::{intern_utf8, load, new_object, throw};
use molt_vm::{ClassRef, FieldRef, Local, MethodRef, Obj, Result, Thread};

use crate::arrays::{byte_array, object_array};

/// Declares a module with a boot class and the fields of it that the VM writes.
macro_rules! reflection_classes {
    ($($module:ident = $class:literal { $($field:ident $(<$type:ty>)?: $name:literal),* })*) => {$(
        pub mod $module {
            use molt_vm::runtime::known::{KnownClass, KnownField};
            pub static CLASS: KnownClass = KnownClass::new($class);
            $(pub static $field: KnownField$(<$type>)? = KnownField::new($class, $name);)*
        }
    )*};
}

reflection_classes! {
    field = "java/lang/reflect/Field" {
        HOLDER: "clazz", SLOT<i32>: "slot", NAME: "name", TYPE: "type", MODIFIERS<i32>: "modifiers",
        TRUSTED_FINAL<bool>: "trustedFinal", SIGNATURE: "signature", ANNOTATIONS: "annotations"
    }
    component = "java/lang/reflect/RecordComponent" {
        HOLDER: "clazz", NAME: "name", TYPE: "type", ACCESSOR: "accessor", SIGNATURE: "signature",
        ANNOTATIONS: "annotations", TYPE_ANNOTATIONS: "typeAnnotations"
    }
}

/// What `Method` and `Constructor` each declare for themselves.
pub struct Executable {
    pub class: KnownClass,
    holder: KnownField,
    slot: KnownField<i32>,
    modifiers: KnownField<i32>,
    parameter_types: KnownField,
    exception_types: KnownField,
    signature: KnownField,
    annotations: KnownField,
    parameter_annotations: KnownField,
}

impl Executable {
    const fn new(class: &'static str) -> Self {
        Self {
            class: KnownClass::new(class),
            holder: KnownField::new(class, "clazz"),
            slot: KnownField::new(class, "slot"),
            modifiers: KnownField::new(class, "modifiers"),
            parameter_types: KnownField::new(class, "parameterTypes"),
            exception_types: KnownField::new(class, "exceptionTypes"),
            signature: KnownField::new(class, "signature"),
            annotations: KnownField::new(class, "annotations"),
            parameter_annotations: KnownField::new(class, "parameterAnnotations"),
        }
    }

    fn of(object: Obj<'_>) -> &'static Self {
        if METHOD.class.if_loaded() == Some(object.class()) { &METHOD } else { &CONSTRUCTOR }
    }
}

const METHOD_CLASS: &str = "java/lang/reflect/Method";

pub static METHOD: Executable = Executable::new(METHOD_CLASS);
pub static CONSTRUCTOR: Executable = Executable::new("java/lang/reflect/Constructor");
static METHOD_NAME: KnownField = KnownField::new(METHOD_CLASS, "name");
static RETURN_TYPE: KnownField = KnownField::new(METHOD_CLASS, "returnType");
static ANNOTATION_DEFAULT: KnownField = KnownField::new(METHOD_CLASS, "annotationDefault");

/// The method behind a `Method` or `Constructor`.
pub fn method_of(executable: Obj<'_>) -> MethodRef {
    let fields = Executable::of(executable);
    holder(executable, &fields.holder).methods[executable.get::<i32>(&fields.slot) as usize].this()
}

/// The field behind a `Field`.
pub fn field_of(object: Obj<'_>) -> FieldRef {
    holder(object, &field::HOLDER).fields[object.get::<i32>(&field::SLOT) as usize].this()
}

/// The parameter types of a `Method` or `Constructor`, which keeps them loaded.
pub fn parameter_types(executable: Obj<'_>) -> Vec<ClassRef> {
    let types =
        executable.get_ref(&Executable::of(executable).parameter_types).expect("the VM set the types");
    (0..types.length()).filter_map(|index| types.element(index)).map(load::class_of_mirror).collect()
}

fn holder(member: Obj<'_>, field: &KnownField) -> ClassRef {
    load::class_of_mirror(member.get_ref(field).expect("a member has a class"))
}

/// A new `Method`, or `Constructor` if that is what `method` is.
pub fn new_executable(t: &mut Thread, method: MethodRef) -> Result<Local> {
    let class = method.class;
    let Some(((file, info), index)) = method.source().zip(method.index) else {
        let message = format_args!("{method} is not in a class file");
        return Err(throw(t, molt_vm::Throwable::InternalError, message));
    };
    let (attributes, descriptor) = (file.method_attributes(info), MethodDescriptor::new(method.descriptor()));
    let fields = if method.is_constructor() { &CONSTRUCTOR } else { &METHOD };
    let member = Member::new(t, &fields.class, &fields.holder, class)?;
    member.object.get(t).set(&fields.slot, i32::from(index));
    member.object.get(t).set(&fields.modifiers, i32::from(method.flags.bits()));

    let parameters = object_array(t, &CLASS, descriptor.parameters().collect::<Vec<_>>(), |t, parameter| {
        Ok(Some(load::class_of_descriptor(t, class.loader, parameter)?.mirror(t).local()))
    })?;
    member.set(t, &fields.parameter_types, Some(parameters));
    let exceptions = object_array(t, &CLASS, file.exceptions(info), |t, index| {
        Ok(Some(load::load_class(t, class.loader, file.class_name(index))?.mirror(t).local()))
    })?;
    member.set(t, &fields.exception_types, Some(exceptions));

    member.set_text(t, &fields.signature, attributes.signature())?;
    member.set_annotations(t, &fields.annotations, attributes, AnnotationSort::Declaration)?;
    member.set_annotations(t, &fields.parameter_annotations, attributes, AnnotationSort::Parameter)?;
    if !method.is_constructor() {
        member.set_text(t, &METHOD_NAME, Some(method.name()))?;
        member.set_type(t, &RETURN_TYPE, descriptor.result())?;
        member.set_annotations(t, &ANNOTATION_DEFAULT, attributes, AnnotationSort::Default)?;
    }
    Ok(member.object)
}

/// A new `Field`. The field is one that a class file declares.
pub fn new_field(t: &mut Thread, declared: FieldRef) -> Result<Local> {
    let member = Member::new(t, &field::CLASS, &field::HOLDER, declared.class)?;
    let object = member.object.get(t);
    object.set(&field::SLOT, i32::from(declared.index));
    object.set(&field::MODIFIERS, i32::from(declared.flags.bits()));
    object.set(&field::TRUSTED_FINAL, declared.is_trusted_final());
    member.set_text(t, &field::NAME, Some(declared.name()))?;
    member.set_type(t, &field::TYPE, declared.descriptor())?;
    if let Some(attributes) = field_attributes(&declared) {
        member.set_text(t, &field::SIGNATURE, attributes.signature())?;
        member.set_annotations(t, &field::ANNOTATIONS, attributes, AnnotationSort::Declaration)?;
    }
    Ok(member.object)
}

pub fn field_attributes(field: &FieldRef) -> Option<Attributes<'_>> {
    Some(field.class.file()?.field_attributes(field.info()?))
}

pub fn new_record_component(
    t: &mut Thread,
    record: ClassRef,
    declared: RecordComponent<'_>,
) -> Result<Local> {
    let member = Member::new(t, &component::CLASS, &component::HOLDER, record)?;
    let descriptor = Utf8::boxed([b"()", declared.descriptor.as_bytes()].concat());
    let accessor = record.declared_method(declared.name, &descriptor);
    let accessor = accessor.map(|accessor| new_executable(t, accessor)).transpose()?;
    member.set(t, &component::ACCESSOR, accessor);
    member.set_text(t, &component::NAME, Some(declared.name))?;
    member.set_type(t, &component::TYPE, declared.descriptor)?;
    member.set_text(t, &component::SIGNATURE, declared.attributes.signature())?;
    member.set_annotations(t, &component::ANNOTATIONS, declared.attributes, AnnotationSort::Declaration)?;
    member.set_annotations(t, &component::TYPE_ANNOTATIONS, declared.attributes, AnnotationSort::Type)?;
    Ok(member.object)
}

/// A reflection object that is being filled in. No constructor runs.
struct Member {
    object: Local,
    holder: ClassRef,
}

impl Member {
    fn new(t: &mut Thread, class: &KnownClass, holder_field: &KnownField, holder: ClassRef) -> Result<Self> {
        let class = class.initialize(t)?;
        let object = new_object(t, class)?;
        object.get(t).set_ref(holder_field, Some(holder.mirror(t)));
        Ok(Self { object, holder })
    }

    fn set(&self, t: &Thread, field: &KnownField, value: Option<Local>) {
        self.object.get(t).set_ref(field, value.map(|value| value.get(t)));
    }

    /// Interned, because reflection compares names by identity.
    fn set_text(&self, t: &mut Thread, field: &KnownField, text: Option<&Utf8>) -> Result<()> {
        let string = text.map(|text| intern_utf8(t, text)).transpose()?;
        self.set(t, field, string);
        Ok(())
    }

    fn set_type(&self, t: &mut Thread, field: &KnownField, descriptor: &Utf8) -> Result<()> {
        let class = load::class_of_descriptor(t, self.holder.loader, descriptor)?;
        self.object.get(t).set_ref(field, Some(class.mirror(t)));
        Ok(())
    }

    fn set_annotations(
        &self,
        t: &mut Thread,
        field: &KnownField,
        from: Attributes,
        sort: AnnotationSort,
    ) -> Result<()> {
        let bytes = byte_array(t, from.annotations(sort))?;
        self.set(t, field, bytes);
        Ok(())
    }
}
