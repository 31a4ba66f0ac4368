//! Making objects. Their classes must be initialised, or being initialised by this thread.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Kind;
use molt_gc_api::{Allocation, Cause, Header, Object};

use super::instance::with_collector;
use super::{Result, Throwable, collect, load, throw, throw_out_of_memory, vm};
use crate::heap::{Local, Obj, Primitive, Root, heap};
use crate::model::ClassRef;
use crate::thread::Thread;

/// HotSpot's limit, which the class library's growth policies assume.
const LONGEST_ARRAY: i32 = i32::MAX - 2;

pub fn new_object(t: &mut Thread, class: ClassRef) -> Result<Local> {
    allocate_object(t, class).map(Obj::local)
}

pub fn new_array(t: &mut Thread, class: ClassRef, length: i32) -> Result<Local> {
    allocate_array(t, class, length).map(Obj::local)
}

pub fn new_array_from<T: Primitive>(t: &mut Thread, element: Kind, values: &[T]) -> Result<Local> {
    let length = i32::try_from(values.len()).unwrap_or(i32::MAX);
    let array = allocate_array(t, load::primitive_array_class(element), length)?;
    array.write_elements(0, values);
    Ok(array.local())
}

#[inline(always)]
pub fn allocate_object(t: &mut Thread, class: ClassRef) -> Result<Obj<'_>> {
    assert!(!class.is_array(), "{class} needs a length");
    allocate(t, class, class.layout.size as usize, 0)
}

#[inline(always)]
pub fn allocate_array(t: &mut Thread, class: ClassRef, length: i32) -> Result<Obj<'_>> {
    assert!(class.is_array(), "{class} has no length");
    if !(0..=LONGEST_ARRAY).contains(&length) {
        return Err(if length < 0 {
            throw(t, Throwable::NegativeArraySizeException, length)
        } else {
            throw_out_of_memory(t, "Requested array size exceeds VM limit")
        });
    }
    allocate(t, class, class.layout.array_size(length as u32), length as u32)
}

#[inline(always)]
fn allocate(t: &mut Thread, class: ClassRef, size: usize, length: u32) -> Result<Obj<'_>> {
    let request = Allocation { header: Header::new(class.index), size, length };
    // SAFETY: the shape is the collector's, and what it or the slow path returns is a new object.
    unsafe {
        let object = match heap().shapes.allocate.try_allocate(t.mutator(), request) {
            Some(object) => object,
            None => allocate_slowly(t, class, request)?,
        };
        Ok(Obj::adopt(t, object).unwrap_unchecked())
    }
}

#[inline(never)]
fn allocate_slowly(t: &mut Thread, class: ClassRef, request: Allocation) -> Result<Object> {
    // SAFETY: these are the path's inputs, and what it makes lacks only an array's length.
    unsafe {
        if let Some(object) =
            heap().stubs.allocate.run(t.mutator(), [request.header.0 as usize, request.size, 0, 0])
        {
            class.is_array().then(|| object.set_array_length(request.length));
            return Ok(object);
        }
    }
    let is_due = |period| (vm().objects.allocations.fetch_add(1, Relaxed) + 1).is_multiple_of(period);
    let object = t.scope(|t| {
        // Until the object exists, nothing else need be keeping its class.
        let _kept = class.is_unloadable().then(|| class.mirror.get(t).map(Obj::local));
        if vm().options.gc_stress.is_some_and(is_due) {
            collect(t, Cause::Stress);
        }
        with_collector(t, |collector, t| collector.allocate(t.mutator(), request)).unwrap_or(Object::NULL)
    });
    if object.is_null() {
        return Err(throw_out_of_memory(t, "Java heap space"));
    }
    t.carrier().allocation.add(request.size);
    Ok(object)
}
