//! The marks, as the kit's marker sees them, and the roots that marking starts from.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Encoding, GlobalSlot, HeapSlot, Kind, Object, PlainSlot, RootMode, RootVisitor};
use molt_gc_kit::{Marks, Slots};

use crate::cards::{Card, CardState};
use crate::collector::G1;
use crate::heap::Heap;

/// How many objects a [`Gatherer`] hands over at once.
const BATCH: usize = 1024;

impl Heap {
    /// Whether an object is marked, or was not old when marking began.
    ///
    /// # Safety
    /// The address is in a region that has been claimed at some time. It need not be current.
    #[inline(always)]
    pub unsafe fn is_live(&self, object: Object) -> bool {
        let address = object.address();
        // SAFETY: the caller's promise.
        unsafe {
            address >= self.regions.containing(address).snapshot_top.load(Relaxed)
                || self.marks.is_set(address)
        }
    }
}

/// One marker's view.
pub struct RegionMarks<'a, S> {
    heap: &'a Heap,
    /// Whether other markers are at work.
    pub is_shared: bool,
    /// What this marker has marked, by the region in which it starts.
    pub bytes: Vec<usize>,
    /// The cards that reference processing has dirtied.
    pub dirtied: Vec<Card>,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S> RegionMarks<'a, S> {
    pub fn new(heap: &'a Heap) -> Self {
        let bytes = vec![0; heap.regions.all().len()];
        Self { heap, is_shared: true, bytes, dirtied: Vec::new(), slots: PhantomData }
    }
}

impl<S: Slots> Marks for RegionMarks<'_, S> {
    #[inline(always)]
    fn encoding(&self) -> Encoding {
        S::ENCODING
    }

    #[inline(always)]
    unsafe fn is_live(&self, object: Object) -> bool {
        // SAFETY: the trait's contract.
        unsafe { self.heap.is_live(object) }
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        let (address, regions) = (object.address(), &self.heap.regions);
        let marked = if size < regions.size() / 2 { size } else { 8 };
        // SAFETY: the trait's contract.
        let is_first = unsafe { self.heap.marks.claim_range(address..address + marked, self.is_shared) };
        if is_first {
            self.bytes[regions.index_of(address)] += size;
        }
        is_first
    }

    unsafe fn write(&mut self, _holder: Object, slot: HeapSlot, value: Object) {
        let card = Card::of(slot.address());
        // SAFETY: the trait's contract.
        unsafe {
            slot.write(S::ENCODING, value);
            if self.heap.cards.change(card, CardState::Clean, CardState::Dirty) {
                self.dirtied.push(card);
            }
        }
    }
}

/// Hands the unmarked objects that it is shown to the markers, as the barrier does.
pub struct Gatherer<'a> {
    g1: &'a G1,
    found: Vec<Object>,
}

impl<'a> Gatherer<'a> {
    pub fn new(g1: &'a G1) -> Self {
        Self { g1, found: Vec::new() }
    }

    #[inline]
    unsafe fn add(&mut self, object: Object) {
        // SAFETY: the caller passes null or an object.
        if !object.is_null() && !unsafe { self.g1.heap.is_live(object) } && self.found.last() != Some(&object)
        {
            self.found.push(object);
            if self.found.len() == BATCH {
                self.g1.snapshot.publish(std::mem::take(&mut self.found));
            }
        }
    }

    /// Gathers all that the objects which start in `range` refer to, however weakly, and returns
    /// where the last one ends.
    ///
    /// # Safety
    /// Objects and fillers lie end to end from the start of the range, and stay there during the call.
    pub unsafe fn scan_objects(&mut self, range: Range<usize>, mode: RootMode) -> usize {
        let (heap, mut address) = (&self.g1.heap, range.start);
        while address < range.end {
            let object = Object::from_address(address);
            // SAFETY: the caller's promise.
            unsafe {
                let layout = heap.classes.layout_of(object);
                layout.each_slot(object, |slot| self.add(slot.read(heap.encoding())));
                layout.referent(object).into_iter().for_each(|slot| self.add(slot.read(heap.encoding())));
                self.visit_global(layout.keeper().as_slice());
                if layout.kind == Kind::Continuation {
                    self.g1.delegate.scan_continuation(object, mode, self);
                }
                address += layout.size_of(object);
            }
        }
        address
    }
}

impl Drop for Gatherer<'_> {
    fn drop(&mut self) {
        self.g1.snapshot.publish(std::mem::take(&mut self.found));
    }
}

impl RootVisitor for Gatherer<'_> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        slots.iter().for_each(|slot| unsafe { self.add(slot.read()) });
    }

    #[inline]
    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the trait's contract.
        slots.iter().for_each(|slot| unsafe { self.add(slot.read(self.g1.heap.encoding())) });
    }
}
