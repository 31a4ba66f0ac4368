//! `java.lang.reflect.Array`.

use molt_classfile::Kind;
use molt_vm::runtime::boxing::{boxed, unboxed, widened};
use molt_vm::runtime::{self, load, throw, throw_plain};
use molt_vm::{ClassRef, Local, MethodRef, Obj, Result, Thread, Throwable, Thrown, Value};

natives! {
    "java/lang/reflect/Array" {
        "getLength" => length,
        "newArray" => new_array,
        "multiNewArray" => new_multi_array,
        "get" => get,
        "getBoolean" | "getByte" | "getChar" | "getShort" | "getInt" | "getLong" => get_primitive,
        "getFloat" | "getDouble" => get_primitive,
        "set" => set,
        "setBoolean" => set_primitive::<bool>,
        "setByte" => set_primitive::<i8>,
        "setChar" => set_primitive::<u16>,
        "setShort" => set_primitive::<i16>,
        "setInt" => set_primitive::<i32>,
        "setLong" => set_primitive::<i64>,
        "setFloat" => set_primitive::<f32>,
        "setDouble" => set_primitive::<f64>,
    }
}

fn element_kind(t: &mut Thread, array: Local) -> Result<Kind> {
    let kind = array.get(t).class().element_kind();
    kind.ok_or_else(|| throw(t, Throwable::IllegalArgumentException, "Argument is not an array"))
}

fn length(t: &mut Thread, array: Local) -> Result<i32> {
    element_kind(t, array)?;
    Ok(array.get(t).length() as i32)
}

/// The kind and position of an element that exists.
fn locate(t: &mut Thread, array: Local, index: i32) -> Result<(Kind, usize)> {
    let kind = element_kind(t, array)?;
    match usize::try_from(index) {
        Ok(index) if index < array.get(t).length() => Ok((kind, index)),
        _ => Err(throw_plain(t, Throwable::ArrayIndexOutOfBoundsException)),
    }
}

fn mismatch(t: &mut Thread) -> Thrown {
    throw(t, Throwable::IllegalArgumentException, "argument type mismatch")
}

fn get(t: &mut Thread, array: Local, index: i32) -> Result<Option<Local>> {
    let (kind, index) = locate(t, array, index)?;
    let value = read(array.get(t), kind, index);
    boxed(t, kind, value)
}

fn get_primitive(t: &mut Thread, getter: MethodRef, array: Local, index: i32) -> Result<Value> {
    let (kind, index) = locate(t, array, index)?;
    if kind == Kind::Reference {
        let message = "Argument is not an array of primitive type";
        return Err(throw(t, Throwable::IllegalArgumentException, message));
    }
    widened(read(array.get(t), kind, index), kind, getter.result).ok_or_else(|| mismatch(t))
}

fn set(t: &mut Thread, array: Local, index: i32, element: Option<Local>) -> Result<()> {
    let (kind, index) = locate(t, array, index)?;
    let value = match array.get(t).class().element_class {
        Some(class) if element.is_none_or(|element| element.get(t).is_instance_of(class)) => element.into(),
        Some(_) => return Err(throw(t, Throwable::IllegalArgumentException, "array element type mismatch")),
        None => {
            let element = element.ok_or_else(|| throw_plain(t, Throwable::IllegalArgumentException))?;
            unboxed(t, element, kind).ok_or_else(|| mismatch(t))?
        }
    };
    write(t, array, kind, index, value);
    Ok(())
}

fn set_primitive<T: super::Parameter + Into<Value>>(
    t: &mut Thread,
    array: Local,
    index: i32,
    value: T,
) -> Result<()> {
    let (kind, index) = locate(t, array, index)?;
    let value = widened(value.into(), T::KIND, kind).ok_or_else(|| mismatch(t))?;
    write(t, array, kind, index, value);
    Ok(())
}

fn read(array: Obj<'_>, kind: Kind, index: usize) -> Value {
    match kind {
        Kind::Boolean | Kind::Byte => array.elements::<i8>()[index].into(),
        Kind::Char => array.elements::<u16>()[index].into(),
        Kind::Short => array.elements::<i16>()[index].into(),
        Kind::Int => array.elements::<i32>()[index].into(),
        Kind::Long => array.elements::<i64>()[index].into(),
        Kind::Float => array.elements::<f32>()[index].into(),
        Kind::Double => array.elements::<f64>()[index].into(),
        Kind::Reference | Kind::Void => array.element(index).map(Obj::local).into(),
    }
}

fn write(t: &Thread, array: Local, kind: Kind, index: usize, value: Value) {
    let (array, bits) = (array.get(t), value.to_bits(t));
    match kind {
        Kind::Boolean | Kind::Byte => array.write_elements(index, &[bits as i8]),
        Kind::Char | Kind::Short => array.write_elements(index, &[bits as i16]),
        Kind::Int | Kind::Float => array.write_elements(index, &[bits as i32]),
        Kind::Long | Kind::Double => array.write_elements(index, &[bits as i64]),
        Kind::Reference | Kind::Void => array.set_element(index, value.reference().map(|value| value.get(t))),
    }
}

fn new_array(t: &mut Thread, component: ClassRef, length: i32) -> Result<Local> {
    let class = array_class(t, component, 1)?;
    runtime::new_array(t, class, length)
}

fn new_multi_array(t: &mut Thread, element: ClassRef, lengths: Local) -> Result<Local> {
    let lengths = lengths.get(t).elements::<i32>().to_vec();
    if lengths.is_empty() {
        return Err(throw(t, Throwable::IllegalArgumentException, "Wrong number of dimensions"));
    }
    let class = array_class(t, element, lengths.len())?;
    molt_vm::engine::interp::new_multi_array(t, class, &lengths)
}

fn array_class(t: &mut Thread, element: ClassRef, dimensions: usize) -> Result<ClassRef> {
    (0..dimensions).try_fold(element, |component, _| load::array_of(t, component))
}
