//! Classes, fields and methods of the boot loader that Rust code names. Each is a `static` that is
//! looked up at its first use.

use std::sync::OnceLock;

use molt_classfile::Utf8;

use crate::exception::{Result, Throwable};
use crate::heap::{Local, Obj, Offset};
use crate::link;
use crate::model::{ClassRef, FieldRef, MethodRef};
use crate::thread::Thread;
use crate::value::Value;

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
        if let Some(&class) = self.class.get() {
            return Ok(class);
        }
        let class = link::load_class(t, link::boot_loader(), self.name)?;
        Ok(*self.class.get_or_init(|| class))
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
        let class = link::loaded_boot_class(self.name)?;
        Some(*self.class.get_or_init(|| class))
    }
}

pub struct KnownField {
    class: KnownClass,
    name: &'static Utf8,
    field: OnceLock<(FieldRef, usize)>,
}

impl KnownField {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class: KnownClass::new(class), name: Utf8::from_ascii(name), field: OnceLock::new() }
    }

    pub fn load(&self, t: &mut Thread) -> Result<FieldRef> {
        self.class.load(t).map(|_| self.resolved().0)
    }

    /// Writes the field of `holder`, or with none the static field.
    pub fn set(&self, t: &mut Thread, holder: Option<Local>, value: Value) -> Result<()> {
        let field = self.load(t)?;
        t.set_field(holder.map(|holder| holder.get(t)), field, value);
        Ok(())
    }

    pub fn if_loaded(&self) -> Option<FieldRef> {
        self.class.if_loaded().map(|_| self.resolved().0)
    }

    /// The field, if the object has it.
    pub fn of(&self, object: Obj<'_>) -> Option<FieldRef> {
        self.if_loaded().filter(|field| object.is_instance_of(field.class))
    }

    /// # Panics
    /// If the class is not loaded. Holding an instance proves that it is.
    #[inline]
    fn resolved(&self) -> (FieldRef, usize) {
        *self.field.get_or_init(|| {
            let field = self.class.if_loaded().and_then(|class| class.declared_field(self.name));
            let field = field.unwrap_or_else(|| panic!("no loaded field {}.{}", self.class.name, self.name));
            (field, field.offset())
        })
    }
}

impl Offset for &KnownField {
    #[inline]
    fn bytes(self) -> usize {
        self.resolved().1
    }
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
            None => {
                Err(t
                    .throw(Throwable::NoSuchMethodError, format!("{class}.{}{}", self.name, self.descriptor)))
            }
        }
    }

    /// Calls the method, or the receiver's override of it.
    pub fn call(&self, t: &mut Thread, arguments: &[Value]) -> Result<Value> {
        let method = self.get(t)?;
        t.call_virtual(method, arguments)
    }

    /// Makes an instance with this constructor.
    pub fn construct(&self, t: &mut Thread, arguments: &[Value]) -> Result<Local> {
        let constructor = self.get(t)?;
        t.construct(constructor, arguments)
    }
}
