//! An object between two safepoints.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{self, AtomicU32};

use molt_gc_api::{Access, Header, HeapSlot, Object};

use super::stub::Stub;
use super::{HEAP, Heap, Local, Place, Ref};
use crate::model::ClassRef;
use crate::thread::Thread;

/// A non-null reference that borrows its thread, which therefore cannot reach a safepoint.
#[derive(Clone, Copy)]
pub struct Obj<'t> {
    address: NonZeroUsize,
    thread: &'t Thread,
}

impl PartialEq for Obj<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<'t> Obj<'t> {
    /// # Safety
    /// `object` must be null or a live object's current address.
    #[inline(always)]
    pub unsafe fn adopt(thread: &'t Thread, object: Object) -> Option<Self> {
        NonZeroUsize::new(object.address()).map(|address| Self { address, thread })
    }

    /// The heap, without the test that it exists.
    #[inline(always)]
    pub(super) fn home(self) -> &'static Heap {
        // SAFETY: this object is in it.
        unsafe { HEAP.get().unwrap_unchecked() }
    }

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
        Local::new(self.thread, self.raw())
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
            ClassRef::from_address(std::ptr::from_ref(self.home().classes.layout(self.header())) as usize)
        }
    }

    /// The bytes that it takes in the heap.
    pub fn size(self) -> usize {
        // SAFETY: the layout is the object's own.
        unsafe { self.class().layout.size_of(self.raw()) }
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
    fn field_address<T>(self, at: impl Place<T>) -> *mut T {
        let offset = at.offset_in(self);
        // SAFETY: the address is current.
        debug_assert!(offset + size_of::<T>() <= unsafe { self.class().layout.size_of(self.raw()) });
        (self.address() + offset) as *mut T
    }

    /// Reads a primitive field. On x86-64 that is also an acquiring load.
    #[inline(always)]
    pub fn get<T: Copy>(self, at: impl Place<T>) -> T {
        // SAFETY: a place is that of such a field.
        unsafe { self.field_address::<T>(at).read_volatile() }
    }

    #[inline(always)]
    pub fn set<T: Copy>(self, at: impl Place<T>, value: T) {
        // SAFETY: a place is that of such a field.
        unsafe { self.field_address::<T>(at).write_volatile(value) }
    }

    pub fn get_volatile<T: Copy>(self, at: impl Place<T>) -> T {
        let value = self.get(at);
        atomic::fence(Acquire);
        value
    }

    pub fn set_volatile<T: Copy>(self, at: impl Place<T>, value: T) {
        atomic::fence(Release);
        self.set(at, value);
        atomic::fence(SeqCst);
    }

    /// Returns what an `int` field held.
    pub fn compare_exchange_int(self, at: impl Place<i32>, expected: i32, value: i32) -> i32 {
        // SAFETY: a place is that of such a field, which is aligned.
        let field = unsafe { atomic::AtomicI32::from_ptr(self.field_address(at)) };
        field.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
    }

    #[inline(always)]
    fn slot(self, at: impl Place<Ref>) -> HeapSlot {
        HeapSlot::from_address(self.field_address(at) as usize)
    }

    /// Reads a strong reference field, with acquire ordering.
    #[inline(always)]
    pub fn get_ref(self, at: impl Place<Ref>) -> Option<Self> {
        let (t, slot) = (self.thread, self.slot(at));
        // SAFETY: the slot is this object's, and the shape is the collector's.
        match unsafe { self.home().shapes.load.try_load(self.home().encoding, t.mutator(), slot) } {
            // SAFETY: the load gives a current address.
            Some(object) => unsafe { Obj::adopt(t, object) },
            None => self.load(slot, Access::STRONG),
        }
    }

    /// Reads a reference field through the collector, as a referent must be.
    #[inline(never)]
    fn load(self, slot: HeapSlot, access: Access) -> Option<Self> {
        let t = self.thread;
        let stub = match access {
            Access::STRONG => self.home().stubs.load,
            Access::WEAK => self.home().stubs.load_weak,
            _ => Stub::NONE,
        };
        // SAFETY: the slot is this object's, and the stub and the collector return a current address.
        unsafe {
            let loaded = stub.run(t.mutator(), [self.raw().address(), slot.address(), 0, 0]);
            Obj::adopt(
                t,
                loaded.unwrap_or_else(|| self.home().collector.load(t.mutator(), self.raw(), slot, access)),
            )
        }
    }

    /// Where `Reference.referent` lies, and how strongly it holds.
    fn referent_field(self) -> (HeapSlot, Access) {
        use molt_gc_api::Kind::{FinalReference, PhantomReference};
        let layout = &self.class().layout;
        assert!(layout.kind.has_referent(), "{} is no reference", self.class());
        let is_phantom = matches!(layout.kind, PhantomReference | FinalReference);
        (
            self.raw().slot(layout.referent_offset as usize),
            if is_phantom { Access::PHANTOM } else { Access::WEAK },
        )
    }

    /// Reads `Reference.referent`, and keeps it alive.
    pub fn referent(self) -> Option<Self> {
        let (slot, strength) = self.referent_field();
        self.load(slot, strength)
    }

    /// `Reference.refersTo`, which keeps nothing alive.
    pub fn refers_to(self, object: Option<Obj<'_>>) -> bool {
        let (slot, strength) = self.referent_field();
        Obj::raw_or_null(self.load(slot, strength | Access::PEEK)) == Obj::raw_or_null(object)
    }

    /// `Reference.clear`, which keeps nothing alive.
    pub fn clear_referent(self) {
        // If the collector knows the referent is dead, it is the one to clear and enqueue the reference.
        if !self.refers_to(None) {
            let (t, slot) = (self.thread, self.referent_field().0);
            // SAFETY: the slot is this object's.
            unsafe { self.home().collector.clear_referent(t.mutator(), self.raw(), slot) };
        }
    }

    /// Reads a reference field that may be a referent, for `Unsafe` and JNI.
    #[inline]
    pub fn get_ref_of_unknown_strength(self, at: impl Place<Ref>) -> Option<Self> {
        let layout = &self.class().layout;
        let is_referent = layout.kind.has_referent() && at.offset_in(self) == layout.referent_offset as usize;
        if is_referent { self.referent() } else { self.get_ref(at) }
    }

    /// Writes a reference field, with release ordering.
    #[inline(always)]
    pub fn set_ref(self, at: impl Place<Ref>, value: Option<Obj<'_>>) {
        let (t, slot, value) = (self.thread, self.slot(at), Obj::raw_or_null(value));
        // SAFETY: the slot is this object's, the value is current, and the shape is the collector's.
        unsafe {
            if !self.home().shapes.store.try_store(self.home().encoding, t.mutator(), slot, value) {
                self.store(slot, value);
            }
        }
    }

    /// # Safety
    /// The slot is this object's, and the value is current.
    #[inline(never)]
    unsafe fn store(self, slot: HeapSlot, value: Object) {
        let (mutator, holder) = (self.thread.mutator(), self.raw());
        // SAFETY: the caller's promise.
        unsafe {
            if self
                .home()
                .stubs
                .store
                .run(mutator, [holder.address(), slot.address(), value.address(), 0])
                .is_none()
            {
                self.home().collector.store(mutator, holder, slot, value);
            }
        }
    }

    pub fn set_ref_volatile(self, at: impl Place<Ref>, value: Option<Obj<'_>>) {
        self.set_ref(at, value);
        atomic::fence(SeqCst);
    }

    /// Returns what the field held.
    pub fn compare_exchange_ref(
        self,
        at: impl Place<Ref>,
        expected: Option<Obj<'_>>,
        value: Option<Obj<'_>>,
    ) -> Option<Self> {
        let (t, expected, value) = (self.thread, Obj::raw_or_null(expected), Obj::raw_or_null(value));
        let (heap, holder, slot) = (self.home(), self.raw(), self.slot(at));
        let inputs = [holder.address(), slot.address(), value.address(), expected.address()];
        // SAFETY: the slot is this object's, and all addresses are current.
        unsafe {
            let by_call = || heap.collector.compare_exchange(t.mutator(), holder, slot, expected, value);
            Obj::adopt(t, heap.stubs.compare_exchange.run(t.mutator(), inputs).unwrap_or_else(by_call))
        }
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
