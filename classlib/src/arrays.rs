//! Java arrays made from Rust sequences, and read into them.

use molt_classfile::Kind;
use molt_vm::heap::Mirrored;
use molt_vm::runtime::known::{CLASS, KnownClass, STRING};
use molt_vm::runtime::{load, new_array, new_array_from, new_string};
use molt_vm::{ClassRef, Local, Result, Thread};

/// An array of `component` with one element made from each item.
pub fn object_array<T>(
    t: &mut Thread,
    component: &KnownClass,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut make: impl FnMut(&mut Thread, T) -> Result<Option<Local>>,
) -> Result<Local> {
    let items = items.into_iter();
    let component = component.load(t)?;
    let class = load::array_of(t, component)?;
    let array = new_array(t, class, items.len() as i32)?;
    for (index, item) in items.enumerate() {
        t.scope(|t| {
            let element = make(t, item)?;
            array.get(t).set_element(index, element.map(|element| element.get(t)));
            Ok(())
        })?;
    }
    Ok(array)
}

/// A `Class[]`. Something else must keep the classes loaded until it is made.
pub fn class_array(t: &mut Thread, classes: &[ClassRef]) -> Result<Local> {
    object_array(t, &CLASS, classes, |t, class| Ok(Some(class.mirror(t).local())))
}

pub fn string_array(t: &mut Thread, strings: &[impl AsRef<str>]) -> Result<Local> {
    object_array(t, &STRING, strings, |t, text| new_string(t, text.as_ref()).map(Some))
}

/// A `byte[]`, or null.
pub fn byte_array(t: &mut Thread, bytes: Option<&[u8]>) -> Result<Option<Local>> {
    bytes.map(|bytes| new_array_from(t, Kind::Byte, bytes)).transpose()
}
