//! An object between two safepoints.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::{self, AtomicU32, Ordering::*};

use molt_gc_api::{ARRAY_BASE, Access, Header, HeapSlot, Object};

use super::Local;
use crate::model::{ClassRef, FieldRef};
use crate::thread::Thread;

/// A non-null reference that borrows its thread, which therefore cannot reach a safepoint.
#[derive(Clone, Copy)]
pub struct Obj<'t> {
    address: NonZeroUsize,
    thread: &'t Thread,
}

/// Where a field lies. It must be a field of the object that it is used on, of the type that is accessed.
pub trait Offset: Copy {
    fn bytes(self) -> usize;
}

impl Offset for usize {
    #[inline(always)]
    fn bytes(self) -> usize {
        self
    }
}

impl Offset for FieldRef {
    #[inline(always)]
    fn bytes(self) -> usize {
        self.offset()
    }
}

/// The type of a primitive field or element.
///
/// # Safety
/// Every value that Java can store in one must be valid for the type.
pub unsafe trait Primitive: Copy + 'static {}

macro_rules! primitives {
    ($($type:ty)*) => {$(
        // SAFETY: any bits are a number, and the VM stores only zero or one in a boolean.
        unsafe impl Primitive for $type {}
    )*};
}

primitives!(bool i8 u8 i16 u16 i32 u32 i64 u64 usize f32 f64);

impl Thread {
    /// # Safety
    /// `object` must be null or a live object's current address.
    #[inline(always)]
    pub unsafe fn adopt(&self, object: Object) -> Option<Obj<'_>> {
        NonZeroUsize::new(object.address()).map(|address| Obj { address, thread: self })
    }
}

impl PartialEq for Obj<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<'t> Obj<'t> {
    #[inline(always)]
    pub fn address(self) -> usize {
        self.address.get()
    }

    #[inline(always)]
    pub fn raw(self) -> Object {
        Object::from_address(self.address())
    }

    #[inline(always)]
    pub fn raw_or_null(reference: Option<Self>) -> Object {
        reference.map_or(Object::NULL, Self::raw)
    }

    #[inline(always)]
    pub fn thread(self) -> &'t Thread {
        self.thread
    }

    #[inline]
    pub fn local(self) -> Local {
        self.thread.push_handle(self.raw())
    }

    #[inline(always)]
    pub fn header(self) -> Header {
        // SAFETY: the address is current.
        unsafe { self.raw().header() }
    }

    #[inline(always)]
    pub fn class_index(self) -> u32 {
        self.header().class_index()
    }

    #[inline(always)]
    pub fn class(self) -> ClassRef {
        // SAFETY: a live object's class is loaded, and starts with the layout that the table points to.
        unsafe {
            ClassRef::from_address(
                std::ptr::from_ref(self.thread.heap().classes.layout(self.header())) as usize
            )
        }
    }

    #[inline]
    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.class().is_subtype_of(class)
    }

    #[inline]
    pub fn identity_hash(self) -> i32 {
        if self.header().hash() == 0 {
            let hash = fresh_hash();
            // SAFETY: the address is current.
            let word = unsafe { self.raw().header_word() };
            let set = |bits| (Header(bits).hash() == 0).then(|| Header(bits).with_hash(hash).0);
            let _lost_to_another_thread = word.fetch_update(SeqCst, SeqCst, set);
        }
        self.header().hash() as i32
    }

    #[inline(always)]
    fn field_address<T>(self, at: impl Offset) -> *mut T {
        // SAFETY: the address is current.
        debug_assert!(at.bytes() + size_of::<T>() <= unsafe { self.class().layout.size_of(self.raw()) });
        (self.address() + at.bytes()) as *mut T
    }

    /// Reads a primitive field. On x86-64 that is also an acquiring load.
    #[inline(always)]
    pub fn get<T: Primitive>(self, at: impl Offset) -> T {
        // SAFETY: the offset is that of such a field.
        unsafe { self.field_address::<T>(at).read_volatile() }
    }

    #[inline(always)]
    pub fn set<T: Primitive>(self, at: impl Offset, value: T) {
        // SAFETY: the offset is that of such a field.
        unsafe { self.field_address::<T>(at).write_volatile(value) }
    }

    pub fn get_volatile<T: Primitive>(self, at: impl Offset) -> T {
        let value = self.get(at);
        atomic::fence(Acquire);
        value
    }

    pub fn set_volatile<T: Primitive>(self, at: impl Offset, value: T) {
        atomic::fence(Release);
        self.set(at, value);
        atomic::fence(SeqCst);
    }

    /// Returns what an `int` field held.
    pub fn compare_exchange_int(self, at: impl Offset, expected: i32, value: i32) -> i32 {
        // SAFETY: the offset is that of such a field, which is aligned.
        let field = unsafe { atomic::AtomicI32::from_ptr(self.field_address(at)) };
        field.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
    }

    #[inline(always)]
    fn slot(self, at: impl Offset) -> HeapSlot {
        HeapSlot::from_address(self.field_address::<u32>(at) as usize)
    }

    /// Reads a strong reference field, with acquire ordering.
    #[inline(always)]
    pub fn get_ref(self, at: impl Offset) -> Option<Self> {
        let (t, slot) = (self.thread, self.slot(at));
        // SAFETY: the slot is this object's, and the shape is the collector's.
        match unsafe { t.heap().shapes.load.try_load(t.heap().encoding, t.mutator(), slot) } {
            // SAFETY: the load gives a current address.
            Some(object) => unsafe { t.adopt(object) },
            None => self.load(at, Access::STRONG),
        }
    }

    /// Reads a reference field through the collector, as a referent must be.
    #[inline(never)]
    pub fn load(self, at: impl Offset, access: Access) -> Option<Self> {
        let t = self.thread;
        // SAFETY: the slot is this object's, and the collector returns a current address.
        unsafe { t.adopt(t.heap().collector.load(t.mutator(), self.raw(), self.slot(at), access)) }
    }

    /// Where `Reference.referent` lies, and how strongly it holds.
    fn referent_field(self) -> (usize, Access) {
        use molt_gc_api::Kind::{FinalReference, PhantomReference};
        let layout = &self.class().layout;
        let is_phantom = matches!(layout.kind, PhantomReference | FinalReference);
        (layout.referent_offset as usize, if is_phantom { Access::PHANTOM } else { Access::WEAK })
    }

    /// Reads `Reference.referent`, and keeps it alive.
    pub fn referent(self) -> Option<Self> {
        let (offset, strength) = self.referent_field();
        self.load(offset, strength)
    }

    /// `Reference.refersTo`, which keeps nothing alive.
    pub fn refers_to(self, object: Option<Obj<'_>>) -> bool {
        let (offset, strength) = self.referent_field();
        Obj::raw_or_null(self.load(offset, strength | Access::PEEK)) == Obj::raw_or_null(object)
    }

    /// `Reference.clear`, which keeps nothing alive.
    pub fn clear_referent(self) {
        // If the collector knows the referent is dead, it is the one to clear and enqueue the reference.
        if !self.refers_to(None) {
            let (t, slot) = (self.thread, self.slot(self.referent_field().0));
            // SAFETY: the slot is this object's.
            unsafe { t.heap().collector.clear_referent(t.mutator(), self.raw(), slot) };
        }
    }

    /// Reads a reference field that may be a referent, for `Unsafe` and JNI.
    #[inline]
    pub fn get_ref_of_unknown_strength(self, at: impl Offset) -> Option<Self> {
        let layout = &self.class().layout;
        let is_referent = layout.kind.has_referent() && at.bytes() == layout.referent_offset as usize;
        if is_referent { self.referent() } else { self.get_ref(at) }
    }

    /// Writes a reference field, with release ordering.
    #[inline(always)]
    pub fn set_ref(self, at: impl Offset, value: Option<Obj<'_>>) {
        let (t, slot, value) = (self.thread, self.slot(at), Obj::raw_or_null(value));
        // SAFETY: the slot is this object's, the value is current, and the shape is the collector's.
        unsafe {
            if !t.heap().shapes.store.try_store(t.heap().encoding, t.mutator(), slot, value) {
                t.heap().collector.store(t.mutator(), self.raw(), slot, value);
            }
        }
    }

    pub fn get_ref_volatile(self, at: impl Offset) -> Option<Self> {
        self.get_ref(at)
    }

    pub fn set_ref_volatile(self, at: impl Offset, value: Option<Obj<'_>>) {
        self.set_ref(at, value);
        atomic::fence(SeqCst);
    }

    /// Returns what the field held.
    pub fn compare_exchange_ref(
        self,
        at: impl Offset,
        expected: Option<Obj<'_>>,
        value: Option<Obj<'_>>,
    ) -> Option<Self> {
        let (t, expected, value) = (self.thread, Obj::raw_or_null(expected), Obj::raw_or_null(value));
        // SAFETY: the slot is this object's, and all addresses are current.
        unsafe {
            t.adopt(t.heap().collector.compare_exchange(
                t.mutator(),
                self.raw(),
                self.slot(at),
                expected,
                value,
            ))
        }
    }

    pub fn swap_ref(self, at: impl Offset, value: Option<Obj<'_>>) -> Option<Self> {
        let t = self.thread;
        // SAFETY: the slot is this object's, and all addresses are current.
        unsafe {
            t.adopt(t.heap().collector.swap(t.mutator(), self.raw(), self.slot(at), Obj::raw_or_null(value)))
        }
    }

    /// An array's length.
    #[inline(always)]
    pub fn length(self) -> usize {
        debug_assert!(self.class().is_array());
        // SAFETY: the object is an array.
        unsafe { self.raw().array_length() as usize }
    }

    #[inline(always)]
    pub fn element_address<T>(self, index: usize) -> *mut T {
        (self.address() + ARRAY_BASE + index * size_of::<T>()) as *mut T
    }

    /// The offset of an element in an array of references.
    #[inline(always)]
    pub(super) fn element_offset(self, index: usize) -> usize {
        ARRAY_BASE + (index << self.thread.heap().encoding.slot_shift)
    }

    fn check_element(self, index: usize) {
        assert!(
            self.class().element_class.is_some() && index < self.length(),
            "no reference at index {index}"
        );
    }

    pub fn element(self, index: usize) -> Option<Self> {
        self.check_element(index);
        self.get_ref(self.element_offset(index))
    }

    /// The value must be of the array's element type.
    pub fn set_element(self, index: usize, value: Option<Obj<'_>>) {
        self.check_element(index);
        self.set_ref(self.element_offset(index), value);
    }

    /// # Safety
    /// This must be an array of references that has the index.
    #[inline(always)]
    pub unsafe fn element_unchecked(self, index: usize) -> Option<Self> {
        self.get_ref(self.element_offset(index))
    }

    /// # Safety
    /// As for [`Obj::element_unchecked`].
    #[inline(always)]
    pub unsafe fn set_element_unchecked(self, index: usize, value: Option<Obj<'_>>) {
        self.set_ref(self.element_offset(index), value);
    }

    fn primitive_elements<T: Primitive>(self) -> *mut [T] {
        let layout = &self.class().layout;
        assert!(
            layout.kind == molt_gc_api::Kind::PrimitiveArray && 1 << layout.element_shift == size_of::<T>()
        );
        std::ptr::slice_from_raw_parts_mut(self.element_address(0), self.length())
    }

    /// A primitive array's elements. A Java thread that writes them meanwhile gives stale values, no worse.
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the array has that many elements of this size, and stays in place during the borrow.
        unsafe { &*self.primitive_elements() }
    }

    /// As [`Obj::elements`]. Two views of one array must not be held at once.
    pub fn elements_mut<T: Primitive>(self) -> &'t mut [T] {
        // SAFETY: as in `elements`.
        unsafe { &mut *self.primitive_elements() }
    }
}

/// Never inlined, because a thread-local's address must not be reused across a yield.
#[inline(never)]
fn fresh_hash() -> u32 {
    static SEEDS: AtomicU32 = AtomicU32::new(1);
    thread_local! {
        static STATE: Cell<u32> = Cell::new(SEEDS.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) | 1);
    }
    let mut state = STATE.get();
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    STATE.set(state);
    (state >> 1).max(1)
}
