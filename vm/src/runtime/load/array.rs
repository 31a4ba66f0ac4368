//! The classes that have no class file: arrays and primitive types.

use molt_classfile::{AccessFlags, Kind, Utf8};

use super::find::search;
use super::mirror::{self, Attachments};
use super::{Blueprint, boot_loader, build, module, registry};
use crate::model::{ClassRef, ClassState, DISPLAY_DEPTH, Loader, LoaderRef, Shape};
use crate::runtime::known::{KnownClass, OBJECT};
use crate::runtime::link::{dispatch, hierarchy};
use crate::runtime::{Result, Throwable, check_stack, throw_plain, vm};
use crate::thread::Thread;

const MAX_DIMENSIONS: usize = 255;

static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");
static SERIALIZABLE: KnownClass = KnownClass::new("java/io/Serializable");

/// # Panics
/// For `Kind::Reference`.
#[inline]
pub fn primitive_class(kind: Kind) -> ClassRef {
    *vm().classes.primitives[kind as usize].get().expect("the kind is primitive")
}

#[inline]
pub fn primitive_array_class(element: Kind) -> ClassRef {
    primitive_class(element).array_class().expect("the kind has values")
}

pub(super) fn make_primitives(t: &mut Thread) -> Result<()> {
    use Kind::*;
    for kind in [Boolean, Byte, Char, Short, Int, Long, Float, Double, Void] {
        let blueprint = Blueprint {
            name: Utf8::from_ascii(kind.name()).into(),
            flags: AccessFlags::PUBLIC | AccessFlags::ABSTRACT | AccessFlags::FINAL,
            shape: Shape::Primitive(kind),
            loader: boot_loader(),
            unit: boot_loader().unit(),
            module: module::java_base(),
            superclass: None,
            interfaces: Box::default(),
            primary_supertype: None,
            hidden: false,
            trusted: true,
            vm_annotations: false,
            edition: Default::default(),
        };
        let class = build::build(t, blueprint)?;
        class.set_state(ClassState::Initialized);
        vm().classes.primitives[kind as usize].get_or_init(|| class);
        if kind != Void {
            // Settles for good that the arrays' interfaces have many implementations.
            hierarchy::note_instantiable(array_of(t, class)?, &mut Vec::new());
        }
    }
    Ok(())
}

#[inline]
pub fn array_of(t: &mut Thread, component: ClassRef) -> Result<ClassRef> {
    component.array_class().map_or_else(|| t.scope(|t| make_array(t, component)), Ok)
}

#[cold]
fn make_array(t: &mut Thread, component: ClassRef) -> Result<ClassRef> {
    check_stack(t)?;
    let name = Utf8::boxed([b"[", component.descriptor().as_bytes()].concat());
    if component.kind() == Kind::Void || name.array_dimensions() > MAX_DIMENSIONS {
        return Err(throw_plain(t, Throwable::IllegalArgumentException));
    }
    let object = OBJECT.load(t)?;
    let blueprint = Blueprint {
        name,
        flags: component.flags & AccessFlags::PUBLIC | AccessFlags::ABSTRACT | AccessFlags::FINAL,
        shape: Shape::Array { component, element: component.kind() },
        loader: component.loader,
        unit: component.unit(),
        module: component.linkage.module.clone(),
        superclass: Some(object),
        interfaces: Box::new([CLONEABLE.load(t)?, SERIALIZABLE.load(t)?]),
        primary_supertype: Some(primary_supertype_of_array(t, component)?),
        hidden: false,
        trusted: true,
        vm_annotations: false,
        edition: Default::default(),
    };
    let blank = mirror::allocate(t)?;
    let class = build::build(t, blueprint)?;
    mirror::furnish(t, class, blank, Attachments::default())?;
    dispatch::inherit(class, object);
    class.set_state(ClassState::Initialized);
    Ok(*component.linkage.array.get_or_init(|| class))
}

/// The nearest proper supertype of `component[]` that has a place in the display.
fn primary_supertype_of_array(t: &mut Thread, component: ClassRef) -> Result<ClassRef> {
    let depths = component.place.min(DISPLAY_DEPTH as u32 - 1);
    match (0..depths).map(|depth| component.display.index_at(depth)).rfind(|&index| index != 0) {
        Some(index) => array_of(t, registry::supertype_by_index(index)),
        None => OBJECT.load(t),
    }
}

/// The name of an array class, taken apart.
pub(super) struct ArrayName<'a> {
    dimensions: usize,
    element: Element<'a>,
}

enum Element<'a> {
    Primitive(Kind),
    Class(&'a Utf8),
}

impl<'a> ArrayName<'a> {
    /// Takes any text, since `Class.forName` does.
    pub fn parse(name: &'a Utf8) -> Option<Self> {
        let dimensions = name.array_dimensions();
        let element = match &name.as_bytes()[dimensions..] {
            [b'L', b'[', ..] | [b'L', b';'] => return None,
            [b'L', class @ .., b';'] => Element::Class(Utf8::from_bytes(class)),
            &[letter] => Element::Primitive(
                Kind::from_letter(letter).filter(|kind| !matches!(kind, Kind::Reference | Kind::Void))?,
            ),
            _ => return None,
        };
        (dimensions <= MAX_DIMENSIONS).then_some(Self { dimensions, element })
    }

    pub fn find_loaded(&self, loader: &Loader) -> Option<ClassRef> {
        let element = match self.element {
            Element::Primitive(kind) => primitive_class(kind),
            Element::Class(name) => loader.find_loaded(name)?,
        };
        (0..self.dimensions).try_fold(element, |class, _| class.array_class())
    }

    pub fn load(&self, t: &mut Thread, loader: LoaderRef) -> Result<Option<ClassRef>> {
        let element = match self.element {
            Element::Primitive(kind) => Some(primitive_class(kind)),
            Element::Class(name) => search(t, loader, name)?,
        };
        element
            .map(|element| (0..self.dimensions).try_fold(element, |class, _| array_of(t, class)))
            .transpose()
    }
}
