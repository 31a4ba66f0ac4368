//! Making objects. Their classes must be initialised, or being initialised by this thread.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Kind;
use molt_gc_api::{Allocation, Cause, Header, Object};

use super::{Local, Obj, Primitive};
use crate::exception::{Result, Throwable};
use crate::model::ClassRef;
use crate::thread::Thread;
use crate::{link, vm};

/// HotSpot's limit, which the class library's growth policies assume.
const LONGEST_ARRAY: i32 = i32::MAX - 2;

impl Thread {
    pub fn new_object(&mut self, class: ClassRef) -> Result<Local> {
        self.allocate_object(class).map(Obj::local)
    }

    pub fn new_array(&mut self, class: ClassRef, length: i32) -> Result<Local> {
        self.allocate_array(class, length).map(Obj::local)
    }

    pub fn new_array_from<T: Primitive>(&mut self, element: Kind, values: &[T]) -> Result<Local> {
        let length = i32::try_from(values.len()).unwrap_or(i32::MAX);
        let array = self.allocate_array(link::primitive_array_class(element), length)?;
        array.elements_mut().copy_from_slice(values);
        Ok(array.local())
    }

    #[inline(always)]
    pub fn allocate_object(&mut self, class: ClassRef) -> Result<Obj<'_>> {
        self.allocate(class, class.layout.size as usize, 0)
    }

    #[inline(always)]
    pub fn allocate_array(&mut self, class: ClassRef, length: i32) -> Result<Obj<'_>> {
        if !(0..=LONGEST_ARRAY).contains(&length) {
            return Err(if length < 0 {
                self.throw(Throwable::NegativeArraySizeException, length)
            } else {
                self.throw_out_of_memory("Requested array size exceeds VM limit")
            });
        }
        self.allocate(class, class.layout.array_size(length as u32), length as u32)
    }

    #[inline(always)]
    fn allocate(&mut self, class: ClassRef, size: usize, length: u32) -> Result<Obj<'_>> {
        let request = Allocation { header: Header::new(class.index), size, length };
        // SAFETY: the shape is the collector's, and what it or the slow path returns is a new object.
        unsafe {
            let object = match self.heap().shapes.allocate.try_allocate(self.mutator(), request) {
                Some(object) => object,
                None => self.allocate_slowly(class, request)?,
            };
            Ok(self.adopt(object).unwrap_unchecked())
        }
    }

    #[inline(never)]
    fn allocate_slowly(&mut self, class: ClassRef, request: Allocation) -> Result<Object> {
        let heap = self.heap();
        let object = self.scope(|t| {
            // Until the object exists, nothing else need be keeping its class.
            let _kept = class.is_unloadable().then(|| class.mirror.get(t).map(Obj::local));
            if vm()
                .options
                .gc_stress
                .is_some_and(|period| (heap.allocations.fetch_add(1, Relaxed) + 1).is_multiple_of(period))
            {
                heap.collector.collect(t.mutator(), Cause::Stress);
            }
            heap.collector.allocate(t.mutator(), request)
        });
        if object.is_null() { Err(self.throw_out_of_memory("Java heap space")) } else { Ok(object) }
    }
}
