//! Type tests, and what descriptors and profiles say about types.

use std::mem::offset_of;

use molt_classfile::{Kind, MethodDescriptor, Utf8};
use molt_vm::model::Class;
use molt_vm::runtime::{link, load, resolve};
use molt_vm::{ClassRef, MethodRef};

use super::speculate::RARE;
use super::{Builder, Step, type_of};
use crate::mir::{
    Access, Alias, Fault, Info, MemoryKind, OnNull, Op, Range, Reason, RefInfo, Type, TypeTest, Value,
};
use crate::opt::{Test, has_no_subtypes};

/// A type profile with fewer samples is not speculated on.
const ENOUGH_SAMPLES: f32 = 16.0;

/// What a descriptor in a class promises about a value.
pub fn declared_info(within: ClassRef, descriptor: &Utf8) -> Info {
    let range = |min, max| Info::Int(Range::new(min, max));
    match Kind::from_descriptor(descriptor) {
        Kind::Boolean => Info::Int(Range::TRUTH),
        Kind::Byte => range(i8::MIN.into(), i8::MAX.into()),
        Kind::Char => range(0, u16::MAX.into()),
        Kind::Short => range(i16::MIN.into(), i16::MAX.into()),
        Kind::Reference if descriptor != "Ljava/lang/Object;" => {
            instance_info(loaded_class(within, descriptor.as_bytes()))
        }
        kind => Info::any(type_of(kind)),
    }
}

/// What the verifier promises about a variable of a class's type, which for an interface is nothing.
pub fn instance_info(class: Option<ClassRef>) -> Info {
    let is_verified = |&class: &ClassRef| {
        std::iter::successors(Some(class), |class| class.component()).all(|class| !class.is_interface())
    };
    let class = class.filter(is_verified);
    Info::Ref(RefInfo { non_null: false, class, exact: class.is_some_and(has_no_subtypes) })
}

fn loaded_class(within: ClassRef, descriptor: &[u8]) -> Option<ClassRef> {
    match descriptor {
        [b'L', name @ .., b';'] => {
            let name = Utf8::from_bytes(name);
            // Only the boot and platform loaders may define `java.*`, so every loader finds the same class.
            within
                .loader
                .find_loaded(name)
                .or_else(|| load::loaded_boot_class(name).filter(|_| name.starts_with("java/")))
        }
        [b'[', letter] => Kind::from_letter(*letter).map(load::primitive_array_class),
        [b'[', component @ ..] => loaded_class(within, component)?.array_class(),
        _ => None,
    }
}

pub fn argument_infos(method: MethodRef) -> Vec<Info> {
    let receiver = (!method.is_static()).then(|| {
        Info::Ref(RefInfo { non_null: true, ..instance_info(Some(method.class.principal())).reference() })
    });
    let parameters = MethodDescriptor::new(method.descriptor()).parameters();
    // Nothing cuts an argument down to its type, so only references are taken on trust.
    let trusted = |descriptor| match Kind::from_descriptor(descriptor) {
        Kind::Reference => declared_info(method.class, descriptor),
        kind => Info::any(type_of(kind)),
    };
    receiver.into_iter().chain(parameters.map(trusted)).collect()
}

/// The classes that a site has met.
#[derive(Default)]
pub struct Receivers {
    /// Each with its share of the objects, commonest first.
    pub classes: Vec<(ClassRef, f32)>,
    /// There were no others, and it is fair to trap if there are.
    pub is_complete: bool,
}

impl Builder<'_> {
    /// The profiled classes at the current bytecode that `object` can have.
    pub(super) fn profiled_classes(&mut self, object: Value) -> Receivers {
        let Some(counts) = self.scope.profile.map(|profile| profile.types(self.scope.bci)) else {
            return Receivers::default();
        };
        let bound = self.asm.reference(object).class;
        let mut classes = Vec::new();
        let mut others = counts.others as f32;
        for (index, count) in counts.classes.into_iter().filter(|&(_, count)| count > 0) {
            match load::class_by_index(self.t, index).filter(|&class| self.may_guess_at(class)) {
                Some(class) if bound.is_none_or(|bound| class.is_subtype_of(bound)) => {
                    self.keep_loaded(class);
                    classes.push((class, count as f32));
                }
                Some(_) => {}
                None => others += count as f32,
            }
        }
        let total = others + classes.iter().map(|entry| entry.1).sum::<f32>();
        classes.iter_mut().for_each(|entry| entry.1 /= total);
        classes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let is_complete = others == 0.0 && total >= ENOUGH_SAMPLES && self.may_speculate(Reason::ClassCheck);
        Receivers { classes, is_complete }
    }

    /// Guards that an object is null or of the one class that the profile shows, if that is a `wanted` one.
    fn speculate_on_class(&mut self, object: Value, wanted: impl Fn(ClassRef) -> bool) -> Step {
        if !self.asm.reference(object).exact
            && let Receivers { classes, is_complete: true } = self.profiled_classes(object)
            && let [(class, _)] = classes[..]
            && wanted(class)
        {
            let is_expected = self.test(object, TypeTest { class, exact: true, null: OnNull::Passes });
            self.guard(is_expected, Reason::ClassCheck)?;
        }
        Ok(())
    }

    pub(super) fn test(&mut self, object: Value, test: TypeTest) -> Test {
        let value = self.asm.op(Op::InstanceOf(test), Type::I32, &[object]);
        self.asm.test(value)
    }

    pub(super) fn test_type(&mut self, object: Value, class: ClassRef, null: OnNull) -> Test {
        self.test(object, TypeTest { class, exact: false, null })
    }

    pub(super) fn class_of(&mut self, object: Value) -> Value {
        self.asm.op(Op::ClassOf, Type::I64, &[object])
    }

    pub(super) fn test_subtype(&mut self, class: Value, other: Value) -> Test {
        let value = self.asm.op(Op::IsSubtype, Type::I32, &[class, other]);
        self.asm.test(value)
    }

    /// Reads a field of a class's metadata that never changes.
    pub(super) fn load_metadata(&mut self, class: Value, kind: MemoryKind, offset: usize) -> Value {
        self.load(Access::new(kind, Alias::Immutable, offset as i32), &[class])
    }

    /// The class of a `checkcast` or `instanceof`. If it is not resolved, only null gets past here.
    fn tested_class(&mut self, object: Value, index: u16) -> Step<Option<ClassRef>> {
        let Some(class) = resolve::resolved_class(self.scope.method.class, index) else {
            let is_null = self.asm.is_zero(object);
            return self.guard(is_null, self.unresolved()).map(|()| None);
        };
        let is_open = self.asm.reference(object).class.is_none_or(|known| !known.is_subtype_of(class));
        if is_open && !has_no_subtypes(class) && class.is_secondary() {
            // The test may take a search, which a guess can save.
            self.speculate_on_class(object, |_| true)?;
        }
        Ok(Some(class))
    }

    pub(super) fn check_cast(&mut self, index: u16) -> Step<Value> {
        let object = self.pop();
        let Some(class) = self.tested_class(object, index)? else { return Ok(self.asm.null()) };
        // While a class has no subclass the header alone decides, and the guess is as good as certain.
        let is_leaf = link::sole_subtype(self.t, class).is_some_and(|(sole, _)| sole == class);
        if is_leaf && !has_no_subtypes(class) && self.asm.reference(object).class != Some(class) {
            self.speculate_on_class(object, |seen| seen == class)?;
        }
        let (passes, pointer) = (self.test_type(object, class, OnNull::Passes), self.class_pointer(class));
        self.check(passes, Fault::ClassCast, &[object, pointer])?;
        Ok(object)
    }

    pub(super) fn instance_of(&mut self, index: u16) -> Step<Value> {
        let object = self.pop();
        let Some(class) = self.tested_class(object, index)? else { return Ok(self.asm.int(0)) };
        let passes = self.test_type(object, class, OnNull::Fails);
        Ok(self.asm.truth(passes))
    }

    pub(super) fn check_array_store(&mut self, array: Value, value: Value) -> Step {
        if self.asm.is_null(value) {
            return Ok(());
        }
        self.speculate_on_class(array, |_| true)?;
        if let Some(component) = self.asm.reference(array).exact_class().and_then(|class| class.component()) {
            let fits = self.test_type(value, component, OnNull::Passes);
            return self.check(fits, Fault::ArrayStore, &[value]);
        }
        let is_null = self.asm.is_zero(value);
        self.unless(is_null, RARE, |this| {
            let (array_class, class) = (this.class_of(array), this.class_of(value));
            let component =
                this.load_metadata(array_class, MemoryKind::I64, offset_of!(Class, element_class));
            let fits = this.test_subtype(class, component);
            this.check(fits, Fault::ArrayStore, &[value])
        })
    }
}
