//! A loaded class, array class or primitive type.

use std::collections::LinkedList;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering};

use hashbrown::HashTable;
use molt_classfile::{AccessFlags, ClassFile, Kind, Utf8};
use molt_gc_api::{ClassTable, Layout};

use super::{
    DISPLAY_DEPTH, Display, Field, FieldRef, Global, Linkage, LoaderRef, Meta, Method, MethodRef, Signature,
};

pub type ClassRef = Meta<Class>;

/// Layouts by class index. Pages that no class has reached take no memory.
pub(crate) static CLASS_TABLE: [AtomicPtr<Layout>; ClassTable::CAPACITY] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; ClassTable::CAPACITY];

/// Where compiled code finds a class by its index.
pub fn class_table_address() -> usize {
    CLASS_TABLE.as_ptr() as usize
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ClassState {
    Loaded,
    Linked,
    Initializing,
    Erroneous,
    Initialized,
}

bitflags::bitflags! {
    /// The lists that an instance joins when `Object.<init>` returns.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Listing: u8 {
        const FINALIZER = 1;
        const SYNCHRONIZER = 2;
    }
}

pub enum Shape {
    /// A class or interface.
    Declared(ClassFile),
    Array {
        component: ClassRef,
        element: Kind,
    },
    Primitive(Kind),
}

/// The implementations of one interface's methods, by [`Method::dispatch_index`].
#[repr(C)]
pub struct InterfaceTable {
    /// `None` ends a class's list.
    pub interface: Option<ClassRef>,
    pub methods: *const MethodRef,
}

impl InterfaceTable {
    pub(crate) const END: Self = Self { interface: None, methods: std::ptr::null() };
}

/// Owns what [`Class::vtable`] and [`Class::itables`] point into. Every entry is callable: where
/// selection fails, it is a method whose body throws.
#[derive(Default)]
pub struct Dispatch {
    pub vtable: Box<[MethodRef]>,
    pub itables: Box<[InterfaceTable]>,
    pub interface_methods: Box<[MethodRef]>,
    pub(crate) failures: LinkedList<Method>,
}

/// Compiled code reads the fields up to `mirror` by offset.
#[repr(C)]
pub struct Class {
    /// First, so that the collector's class table is also the VM's.
    pub layout: Layout,
    pub vtable: AtomicPtr<MethodRef>,
    pub itables: AtomicPtr<InterfaceTable>,
    /// The index in object headers.
    pub index: u32,
    /// Where subtypes have this class in their [`Display`].
    pub place: u32,
    pub display: Display,
    pub(crate) state: AtomicU8,
    pub listing: Listing,
    /// For an array of references, its component class.
    pub element_class: Option<ClassRef>,
    pub mirror: Global,
    /// The `Object[]` that holds the static reference fields.
    pub statics: Global,

    /// Every interface that the class implements or extends, directly or not.
    pub all_interfaces: Box<[ClassRef]>,
    /// In internal form: `java/lang/String`, `[I`, `int`.
    pub name: Box<Utf8>,
    pub flags: AccessFlags,
    pub shape: Shape,
    pub loader: LoaderRef,
    pub superclass: Option<ClassRef>,
    /// The direct superinterfaces.
    pub interfaces: Box<[ClassRef]>,
    pub hidden: bool,
    /// In class-file order, then the fields that the VM adds.
    pub fields: Box<[Field]>,
    /// In class-file order.
    pub methods: Box<[Method]>,
    /// Positions in `methods` by signature, made at the first search if there are many.
    pub(crate) method_table: OnceLock<HashTable<u16>>,
    pub dispatch: OnceLock<Dispatch>,
    pub linkage: Linkage,
}

impl Class {
    /// Where compiled code finds the [`ClassState`].
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Class, state);

    pub fn this(&self) -> ClassRef {
        // SAFETY: a class is only ever built in its final place.
        unsafe { Meta::new(self) }
    }

    pub fn file(&self) -> Option<&ClassFile> {
        match &self.shape {
            Shape::Declared(file) => Some(file),
            _ => None,
        }
    }

    pub fn component(&self) -> Option<ClassRef> {
        match self.shape {
            Shape::Array { component, .. } => Some(component),
            _ => None,
        }
    }

    /// The kind of an array class's elements.
    pub fn element_kind(&self) -> Option<Kind> {
        match self.shape {
            Shape::Array { element, .. } => Some(element),
            _ => None,
        }
    }

    /// The kind of a value of this type.
    pub fn kind(&self) -> Kind {
        match self.shape {
            Shape::Primitive(kind) => kind,
            _ => Kind::Reference,
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array { .. })
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self.shape, Shape::Primitive(_))
    }

    pub fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }

    pub fn is_unloadable(&self) -> bool {
        self.layout.keeper != 0
    }

    pub fn state(&self) -> ClassState {
        use ClassState::*;
        [Loaded, Linked, Initializing, Erroneous, Initialized][self.state.load(Ordering::Acquire) as usize]
    }

    pub(crate) fn set_state(&self, state: ClassState) {
        self.state.store(state as u8, Ordering::Release);
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.load(Ordering::Acquire) == ClassState::Initialized as u8
    }

    /// The flags that the source declared, as `Class.getModifiers` gives them.
    pub fn modifiers(&self) -> AccessFlags {
        match &self.shape {
            Shape::Declared(file) => {
                let mut nested = file.inner_classes();
                let own = nested.find(|entry| file.try_class_name(entry.inner) == Some(file.name()));
                own.map_or(self.flags, |entry| entry.flags) - AccessFlags::SUPER
            }
            Shape::Array { component, .. } => {
                let visibility = AccessFlags::PUBLIC | AccessFlags::PROTECTED | AccessFlags::PRIVATE;
                component.modifiers() & visibility | AccessFlags::ABSTRACT | AccessFlags::FINAL
            }
            Shape::Primitive(_) => self.flags,
        }
    }

    /// This class, then each superclass.
    pub fn ancestry(&self) -> impl Iterator<Item = ClassRef> + use<> {
        std::iter::successors(Some(self.this()), |class| class.superclass)
    }

    /// Whether a value of this type can be assigned to `other`.
    #[inline]
    pub fn is_subtype_of(&self, other: ClassRef) -> bool {
        self.display.lists(other, || self.search_supertypes(other))
    }

    fn search_supertypes(&self, other: ClassRef) -> bool {
        match (self.element_class, other.element_class) {
            _ if other.is_interface() => self.this() == other || self.all_interfaces.contains(&other),
            (Some(component), Some(wanted)) => component.is_subtype_of(wanted),
            _ => self.ancestry().any(|ancestor| ancestor == other),
        }
    }

    /// Whether a test for this class can need a search.
    #[inline]
    pub fn is_secondary(&self) -> bool {
        self.place as usize >= DISPLAY_DEPTH
    }

    pub fn declared_method(&self, name: &Utf8, descriptor: &Utf8) -> Option<MethodRef> {
        self.method_with(Signature::new(name, descriptor))
    }

    /// The method that this class itself declares with `signature`.
    pub fn method_with(&self, signature: Signature) -> Option<MethodRef> {
        const FEW: usize = 12;
        if self.methods.len() <= FEW {
            return self.methods.iter().find(|method| method.signature() == signature).map(Method::this);
        }
        let at = |&position: &u16| &self.methods[usize::from(position)];
        let table = self.method_table.get_or_init(|| {
            let mut table = HashTable::with_capacity(self.methods.len());
            for position in 0..self.methods.len() as u16 {
                table.insert_unique(at(&position).signature().hash, position, |it| at(it).signature().hash);
            }
            table
        });
        table.find(signature.hash, |position| at(position).signature() == signature).map(|it| at(it).this())
    }

    pub fn declared_field(&self, name: &Utf8) -> Option<FieldRef> {
        self.fields.iter().find(|field| field.name() == name).map(Field::this)
    }

    /// # Safety
    /// The class must be linked, and `index` be that of a method of one of its superclasses.
    #[inline]
    pub unsafe fn virtual_method(&self, index: u32) -> MethodRef {
        // SAFETY: a vtable extends its superclass's.
        unsafe { *self.vtable.load(Ordering::Relaxed).add(index as usize) }
    }

    /// The implementation of an interface's method, or `None` if the class lacks that interface.
    #[inline]
    pub fn interface_method(&self, declared: MethodRef) -> Option<MethodRef> {
        let tables = &self.dispatch.get()?.itables;
        let table = tables.iter().find(|table| table.interface == Some(declared.class))?;
        // SAFETY: an interface's table has an entry for each of its dispatched methods.
        Some(unsafe { *table.methods.add(declared.dispatch_index()? as usize) })
    }

    /// What a virtual or interface call of `declared` runs on an instance of this class.
    pub fn select(&self, declared: MethodRef) -> Option<MethodRef> {
        match declared.dispatch_index() {
            None => Some(declared),
            Some(_) if declared.class.is_interface() => self.interface_method(declared),
            Some(index) => self.dispatch.get()?.vtable.get(index as usize).copied(),
        }
    }
}

/// The name as `Class.getName` gives it.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dotted = self.name.to_string().replace('/', ".");
        // A hidden class's name ends in `+0x…`, where Java shows a slash.
        match dotted.rsplit_once('+').filter(|_| self.innermost().hidden) {
            Some((name, suffix)) => write!(f, "{name}/{suffix}"),
            None => f.write_str(&dotted),
        }
    }
}
