//! The marking half of [`MarkCompact`](crate::MarkCompact), on one thread with the world stopped.

use std::marker::PhantomData;

use molt_gc_api::{
    ClassTable, Delegate, Fate, GlobalSlot, HeapSlot, Kind, Layout, Object, PlainSlot, RootMode, RootVisitor,
    Trace, Tracer,
};

use crate::compact::Reach;
use crate::{ArraySlice, Bitmap, Drain, MarkStack, Slots, prefetch, update_global, update_plain};

/// Sets the bit of each object's first word when it is reached, and the rest when it is scanned.
///
/// Every object that it meets is in the heap that its tables cover; that is the reason for each
/// `unsafe` block that gives no other.
pub(crate) struct Marker<'a, S> {
    pub delegate: &'a dyn Delegate,
    pub trace: Trace,
    pub mode: RootMode,
    pub classes: ClassTable,
    pub live: &'a Bitmap,
    pub reach: &'a Reach,
    pub stack: &'a mut MarkStack,
    pub slices: Vec<ArraySlice>,
    pub live_bytes: usize,
    pub slots: PhantomData<S>,
}

impl<S: Slots> Marker<'_, S> {
    #[inline(always)]
    unsafe fn mark(&mut self, object: Object) -> Object {
        // SAFETY: see the type.
        unsafe {
            if !object.is_null() && self.live.set(object.address()) {
                prefetch(object.address());
                self.stack.push(object);
            }
        }
        object
    }

    /// Marks from `slots`, and notes how far `holder` reaches.
    #[inline(always)]
    unsafe fn mark_from(&mut self, holder: Object, slots: impl Iterator<Item = HeapSlot>) {
        // SAFETY: the slots are the holder's.
        unsafe {
            let highest = slots.fold(Object::NULL, |highest, slot| highest.max(self.mark(S::read(slot))));
            self.extend_reach(holder, highest.address());
        }
    }

    #[inline(always)]
    unsafe fn extend_reach(&self, holder: Object, target: usize) {
        // SAFETY: see the type.
        unsafe { self.reach.set(holder.address(), self.reach.get(holder.address()).max(target)) }
    }

    #[inline(always)]
    unsafe fn scan(&mut self, object: Object) {
        // SAFETY: the object is live, so its class is loaded.
        unsafe {
            let layout = self.classes.layout_of(object);
            let size = layout.size_of(object);
            self.live.set_range(object.address()..object.address() + size);
            self.live_bytes += size;
            // Unless classes are unloading, the keeper is a root and is marked already.
            if let Some(keeper) = layout.keeper() {
                self.mark(keeper.read(S::ENCODING));
            }
            match layout.kind {
                Kind::PrimitiveArray => {}
                Kind::ReferenceArray => self.scan_slice(ArraySlice::whole(object, S::ENCODING)),
                kind => {
                    self.mark_from(
                        object,
                        layout.references().iter().map(|&offset| object.slot(offset as usize)),
                    );
                    if kind != Kind::Instance {
                        self.scan_hidden_edges(object, layout);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scan_slice(&mut self, slice: ArraySlice) {
        let array = slice.array;
        let slots = slice.split(S::ENCODING, &mut self.slices);
        // SAFETY: the slots are the array's.
        unsafe { self.mark_from(array, slots) }
    }

    /// Scans a referent or a stack. Either may be written later, so the holder may reach anywhere.
    #[inline(never)]
    unsafe fn scan_hidden_edges(&mut self, object: Object, layout: &Layout) {
        // SAFETY: the object is live and has this layout.
        unsafe {
            self.extend_reach(object, usize::MAX);
            match layout.referent(object) {
                Some(slot) => {
                    let referent = S::read(slot);
                    if self.fate(referent) == Fate::Dead && !self.delegate.discover(self.trace, 0, object) {
                        self.mark(referent);
                    }
                }
                None => self.delegate.scan_continuation(object, self.mode, self),
            }
        }
    }

    #[inline]
    unsafe fn fate(&self, object: Object) -> Fate {
        if object.is_null() {
            return Fate::Empty;
        }
        // SAFETY: see the type.
        if unsafe { self.live.is_set(object.address()) } { Fate::Live } else { Fate::Dead }
    }
}

impl<S: Slots> Drain for Marker<'_, S> {
    fn drain(&mut self) {
        // SAFETY: the work lists hold live objects.
        unsafe {
            loop {
                while let Some(object) = self.stack.pop() {
                    self.scan(object);
                }
                let Some(slice) = self.slices.pop() else { return };
                self.scan_slice(slice);
            }
        }
    }
}

impl<S: Slots> RootVisitor for Marker<'_, S> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_plain(slots, |object| self.mark(object)) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_global(slots, |object| self.mark(object)) }
    }
}

impl<S: Slots> Tracer for Marker<'_, S> {
    unsafe fn survivor(&mut self, object: Object) -> Object {
        // SAFETY: the trait's contract.
        if unsafe { self.fate(object) } == Fate::Live { object } else { Object::NULL }
    }

    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { self.fate(slot.read(S::ENCODING)) }
    }

    unsafe fn refresh_field(&mut self, _holder: Object, slot: HeapSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { self.fate(S::read(slot)) }
    }

    unsafe fn keep_field(&mut self, _holder: Object, slot: HeapSlot) {
        // SAFETY: the trait's contract.
        unsafe { self.mark(S::read(slot)) };
    }

    unsafe fn store_field(&mut self, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            S::write(slot, value);
            self.extend_reach(holder, value.address());
        }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.replace(S::ENCODING, value) }
    }
}
