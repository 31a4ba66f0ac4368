//! The elements of an array.

use molt_gc_api::{ARRAY_BASE, Kind as Tracing};

use super::{Obj, Unchecked, heap};

/// The type of a primitive element.
///
/// # Safety
/// Any bits must be a value of the type.
pub unsafe trait Primitive: Copy + 'static {}

macro_rules! primitives {
    ($($type:ty)*) => {$(
        // SAFETY: any bits are a number.
        unsafe impl Primitive for $type {}
    )*};
}

primitives!(i8 u8 i16 u16 i32 u32 i64 u64 usize f32 f64);

impl<'t> Obj<'t> {
    /// An array's length.
    #[inline]
    pub fn length(self) -> usize {
        assert!(self.class().is_array(), "{} has no length", self.class());
        // SAFETY: the object is an array.
        unsafe { self.raw().array_length() as usize }
    }

    #[inline(always)]
    pub fn element_address<T>(self, index: usize) -> *mut T {
        (self.address() + ARRAY_BASE + index * size_of::<T>()) as *mut T
    }

    /// # Safety
    /// This must be an array of references that has the index, and admits whatever is stored there.
    #[inline(always)]
    pub unsafe fn element_place(self, index: usize) -> Unchecked {
        // SAFETY: as the caller promises.
        unsafe { Unchecked::at(ARRAY_BASE + (index << self.home().encoding.slot_shift)) }
    }

    fn checked_place(self, index: usize, value: Option<Obj<'_>>) -> Unchecked {
        let admits = |component| value.is_none_or(|value| value.is_instance_of(component));
        let fits = self.class().element_class.is_some_and(admits) && index < self.length();
        assert!(fits, "no such reference at index {index} of {}", self.class());
        // SAFETY: just checked.
        unsafe { self.element_place(index) }
    }

    pub fn element(self, index: usize) -> Option<Self> {
        self.get_ref(self.checked_place(index, None))
    }

    pub fn set_element(self, index: usize, value: Option<Obj<'_>>) {
        self.set_ref(self.checked_place(index, value), value);
    }

    fn primitive_elements<T: Primitive>(self) -> *mut [T] {
        let layout = &self.class().layout;
        assert!(layout.kind == Tracing::PrimitiveArray && 1 << layout.element_shift == size_of::<T>());
        std::ptr::slice_from_raw_parts_mut(self.element_address(0), self.length())
    }

    /// A primitive array's elements. A Java thread that writes them meanwhile gives stale values, no worse.
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the array has that many elements of this size, and stays in place during the borrow.
        unsafe { &*self.primitive_elements() }
    }

    /// Overwrites a primitive array's elements from `start` on.
    pub fn write_elements<T: Primitive>(self, start: usize, values: &[T]) {
        let elements = self.primitive_elements::<T>();
        assert!(start <= elements.len() && values.len() <= elements.len() - start, "the values do not fit");
        // SAFETY: the range was just checked.
        unsafe { elements.cast::<T>().add(start).copy_from(values.as_ptr(), values.len()) }
    }

    /// Copies elements with no check and no safepoint.
    ///
    /// # Safety
    /// Both ranges must lie in their arrays, and the target's type must admit the elements.
    #[inline]
    pub unsafe fn copy_elements(self, from: usize, target: Obj<'_>, to: usize, count: usize) {
        let (t, layout) = (self.thread(), &self.class().layout);
        let shift = layout.element_shift;
        let (from, to) =
            (self.raw().slot(ARRAY_BASE + (from << shift)), target.raw().slot(ARRAY_BASE + (to << shift)));
        // SAFETY: as the caller promises.
        unsafe {
            if layout.kind == Tracing::PrimitiveArray {
                (from.address() as *const u8).copy_to(to.address() as *mut u8, count << shift);
            } else if count != 0 {
                heap().collector.copy_elements(t.mutator(), self.raw(), from, target.raw(), to, count);
            }
        }
    }
}
