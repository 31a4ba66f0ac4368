//! Constant objects, and the fields and elements of theirs that cannot change.

use molt_classfile::{Constant, Kind};
use molt_vm::engine::code::Loss;
use molt_vm::heap::{Mirrored, Root, get_field};
use molt_vm::model::Loadable;
use molt_vm::runtime::{known, load, resolve};
use molt_vm::{ClassRef, FieldRef, Local, Obj};

use super::{Builder, Step, type_of};
use crate::mir::{Info, ObjectId, Op, RefInfo, Type, Value};

/// Packages of the boot loader whose final fields nothing rewrites.
const TRUSTED_PACKAGES: [&str; 7] = [
    "java/lang",
    "java/lang/invoke",
    "jdk/incubator/vector",
    "jdk/internal/foreign",
    "jdk/internal/foreign/layout",
    "jdk/internal/reflect",
    "jdk/internal/vm/vector",
];

pub fn is_field(field: FieldRef, class: &str, name: &str) -> bool {
    field.name() == name && &*field.class.name == class && field.class.loader.is_boot()
}

/// Whether a field keeps the value that its initialiser gave it.
pub fn is_trusted(field: FieldRef) -> bool {
    let class = field.class;
    match (field.is_set_once(), field.is_static()) {
        (false, _) => false,
        (true, true) => !["in", "out", "err"].iter().any(|name| is_field(field, "java/lang/System", name)),
        (true, false)
            if class.loader.is_boot()
                && TRUSTED_PACKAGES.iter().any(|&package| class.package() == package) =>
        {
            !is_call_site_target(field)
        }
        (true, false) => field.is_trusted_final(),
    }
}

pub fn is_call_site_target(field: FieldRef) -> bool {
    is_field(field, "java/lang/invoke/CallSite", "target")
}

impl Builder<'_> {
    /// Keeps a class from being unloaded during the compilation, and ties the code to it.
    pub(super) fn keep_loaded(&mut self, class: ClassRef) {
        if class.is_unloadable() && !self.asm.graph.classes.contains(&class) {
            class.mirror(self.t).local();
            self.asm.graph.classes.push(class);
        }
    }

    /// Whether the code may mention a class that it only guesses at. A frame keeps all such classes loaded,
    /// so a long loop must not guess at one that the program may be waiting to see unloaded.
    pub(super) fn may_guess_at(&self, class: ClassRef) -> bool {
        !self.has_long_frames && self.budget.may_risk(Loss::Unloading)
            || !class.is_unloadable()
            || class.unit().address() == self.root.class.principal().unit().address()
    }

    pub(super) fn class_pointer(&mut self, class: ClassRef) -> Value {
        self.asm.graph.floating(Op::Class(class), Type::I64)
    }

    pub(super) fn mirror(&mut self, class: ClassRef) -> Value {
        self.object(Some(class.mirror(self.t).local()))
    }

    /// The constant for an object, or for null.
    pub(super) fn object(&mut self, handle: Option<Local>) -> Value {
        let Some(handle) = handle else { return self.asm.null() };
        let (object, objects) = (handle.get(self.t), &mut self.asm.graph.objects);
        let class = object.class();
        let index = objects.iter().position(|known| known.get(self.t) == object).unwrap_or_else(|| {
            objects.push(handle);
            objects.len() - 1
        });
        let value = self.asm.graph.floating(Op::Object(ObjectId::new(index)), Type::Ref);
        self.asm.graph[value].info = Info::Ref(RefInfo::exactly(class));
        self.keep_loaded(class);
        value
    }

    pub(super) fn as_object(&self, value: Value) -> Option<Obj<'_>> {
        let Op::Object(id) = self.asm.graph[value].op else { return None };
        Some(self.asm.graph[id].get(self.t))
    }

    /// The class that a constant mirror stands for.
    pub(super) fn as_class(&mut self, mirror: Value) -> Option<ClassRef> {
        let class = load::class_of_mirror(
            self.as_object(mirror).filter(|object| Some(object.class()) == known::CLASS.if_loaded())?,
        );
        self.keep_loaded(class);
        Some(class)
    }

    pub(super) fn load_constant(&mut self, index: u16) -> Step<Value> {
        let class = self.scope.method.class;
        let file = class.file().expect("bytecode comes from a class file");
        let kind = match file.constant(index) {
            Constant::Integer(value) => return Ok(self.asm.int(value)),
            Constant::Long(value) => return Ok(self.asm.long(value)),
            Constant::Float(value) => return Ok(self.asm.graph.constant(Type::F32, value.to_bits().into())),
            Constant::Double(value) => return Ok(self.asm.float(Type::F64, value)),
            Constant::Dynamic { descriptor, .. } => Kind::from_descriptor(descriptor),
            _ => Kind::Reference,
        };
        Ok(match self.linked(resolve::resolved_constant(class, index))? {
            Loadable::Primitive(bits) => self.asm.graph.constant(type_of(kind), bits as i64),
            Loadable::Reference(global) => {
                self.object(global.and_then(|global| global.get(self.t)).map(Obj::local))
            }
        })
    }

    /// What a static field, or a field of a constant object, holds now.
    pub(super) fn current_value(&mut self, holder: Option<Value>, field: FieldRef) -> Option<Value> {
        let instance = match holder {
            Some(holder) => Some(self.as_object(holder).filter(|object| object.is_instance_of(field.class))?),
            None => None,
        };
        Some(match get_field(self.t, instance, field) {
            molt_vm::Value::Ref(handle) => self.object(handle),
            primitive => self.asm.graph.constant(type_of(field.kind), primitive.to_bits(self.t) as i64),
        })
    }

    /// What a field will always hold, if that is known.
    pub(super) fn constant_field(&mut self, holder: Option<Value>, field: FieldRef) -> Option<Value> {
        let is_final = is_trusted(field) && field.class.is_initialized();
        let value = (is_final || field.stable).then(|| self.current_value(holder, field))??;
        if !field.stable {
            return Some(value);
        }
        self.stable_value(value, field.descriptor().array_dimensions()).or(is_final.then_some(value))
    }

    /// What an element of a stable array will always hold, if it has been set.
    pub(super) fn constant_element(&mut self, array: Value, index: Value, kind: Kind) -> Option<Value> {
        let dimensions = *self.stable_arrays.get(&array)?;
        let array = self.as_object(array)?;
        let index =
            usize::try_from(self.asm.range(index).single()?).ok().filter(|&index| index < array.length())?;
        let bits = match kind {
            Kind::Reference => {
                let value = self.object(array.element(index).map(Obj::local));
                return self.stable_value(value, dimensions - 1);
            }
            Kind::Boolean | Kind::Byte => array.elements::<i8>()[index].into(),
            Kind::Char => array.elements::<u16>()[index].into(),
            Kind::Short => array.elements::<i16>()[index].into(),
            Kind::Int | Kind::Float => array.elements::<i32>()[index].into(),
            _ => array.elements::<i64>()[index],
        };
        (bits != 0).then(|| self.asm.graph.constant(type_of(kind), bits))
    }

    /// A stable variable is constant once it is not zero, and so are the elements of an array in it.
    fn stable_value(&mut self, value: Value, dimensions: usize) -> Option<Value> {
        if self.asm.graph.as_constant(value) == Some(0) {
            return None;
        }
        if dimensions > 0 {
            self.stable_arrays.insert(value, dimensions);
        }
        Some(value)
    }
}
