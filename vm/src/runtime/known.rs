//! Classes, fields and methods of the boot loader that Rust code names. Each is a `static` that is
//! looked up at its first use.

use std::sync::OnceLock;

use molt_classfile::Utf8;

use super::{Result, Throwable, call_virtual, construct, link, load, throw};
use crate::heap::{FieldType, Local, Obj, Place, Ref, TypedField, Value, set_field};
use crate::model::{ClassRef, FieldRef, MethodRef};
use crate::thread::Thread;

pub static OBJECT: KnownClass = KnownClass::new("java/lang/Object");
pub static OBJECT_ARRAY: KnownClass = KnownClass::new("[Ljava/lang/Object;");
pub static CLASS: KnownClass = KnownClass::new("java/lang/Class");
pub static STRING: KnownClass = KnownClass::new("java/lang/String");
pub static THROWABLE: KnownClass = KnownClass::new("java/lang/Throwable");

pub struct KnownClass {
    name: &'static Utf8,
    class: OnceLock<ClassRef>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name: Utf8::from_ascii(name), class: OnceLock::new() }
    }

    #[inline]
    pub fn load(&self, t: &mut Thread) -> Result<ClassRef> {
        self.if_loaded().map_or_else(|| load::load_class(t, load::boot_loader(), self.name), Ok)
    }

    pub fn initialize(&self, t: &mut Thread) -> Result<ClassRef> {
        let class = self.load(t)?;
        link::initialize(t, class)?;
        Ok(class)
    }

    #[inline]
    pub fn if_loaded(&self) -> Option<ClassRef> {
        if let Some(&class) = self.class.get() {
            return Some(class);
        }
        let class = load::loaded_boot_class(self.name)?;
        Some(*self.class.get_or_init(|| class))
    }
}

/// A field of type `T`. Only an instance field of that type serves as a [`Place`].
pub struct KnownField<T = Ref> {
    class: KnownClass,
    name: &'static Utf8,
    field: OnceLock<(FieldRef, Option<TypedField<T>>)>,
}

impl<T: FieldType> KnownField<T> {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class: KnownClass::new(class), name: Utf8::from_ascii(name), field: OnceLock::new() }
    }

    pub fn load(&self, t: &mut Thread) -> Result<FieldRef> {
        self.class.load(t).map(|_| self.resolved().0)
    }

    pub fn if_loaded(&self) -> Option<FieldRef> {
        self.class.if_loaded().map(|_| self.resolved().0)
    }

    /// For code that has a raw instance, which proves that the class is loaded.
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.resolved().0.offset()
    }

    #[inline]
    fn resolved(&self) -> &(FieldRef, Option<TypedField<T>>) {
        self.field.get_or_init(|| {
            let field = self.class.if_loaded().and_then(|class| class.declared_field(self.name));
            let field = field.unwrap_or_else(|| panic!("no loaded field {}.{}", self.class.name, self.name));
            (field, TypedField::new(field))
        })
    }
}

// SAFETY: a typed field answers.
unsafe impl<T: FieldType> Place<T> for &KnownField<T> {
    #[inline]
    fn offset_in(self, object: Obj<'_>) -> usize {
        let (field, typed) = self.resolved();
        typed.as_ref().unwrap_or_else(|| panic!("{field} has another type")).offset_in(object)
    }
}

/// Writes a field that is seldom written: that of `holder`, or with none a static one.
pub fn set_known(
    t: &mut Thread,
    class: &'static str,
    name: &'static str,
    holder: Option<Local>,
    value: Value,
) -> Result<()> {
    let field = KnownField::<Ref>::new(class, name).load(t)?;
    set_field(t, holder.map(|holder| holder.get(t)), field, value);
    Ok(())
}

pub struct KnownMethod {
    class: KnownClass,
    name: &'static Utf8,
    descriptor: &'static Utf8,
    method: OnceLock<MethodRef>,
}

impl KnownMethod {
    pub const fn new(class: &'static str, name: &'static str, descriptor: &'static str) -> Self {
        Self {
            class: KnownClass::new(class),
            name: Utf8::from_ascii(name),
            descriptor: Utf8::from_ascii(descriptor),
            method: OnceLock::new(),
        }
    }

    /// The method, with its class initialised.
    pub fn get(&self, t: &mut Thread) -> Result<MethodRef> {
        let class = self.class.initialize(t)?;
        if let Some(&method) = self.method.get() {
            return Ok(method);
        }
        match class.declared_method(self.name, self.descriptor) {
            Some(method) => Ok(*self.method.get_or_init(|| method)),
            None => Err(throw(
                t,
                Throwable::NoSuchMethodError,
                format!("{class}.{}{}", self.name, self.descriptor),
            )),
        }
    }

    /// Calls the method, or the receiver's override of it.
    pub fn call(&self, t: &mut Thread, arguments: &[Value]) -> Result<Value> {
        let method = self.get(t)?;
        call_virtual(t, method, arguments)
    }

    /// Makes an instance with this constructor.
    pub fn construct(&self, t: &mut Thread, arguments: &[Value]) -> Result<Local> {
        let constructor = self.get(t)?;
        construct(t, constructor, arguments)
    }
}
