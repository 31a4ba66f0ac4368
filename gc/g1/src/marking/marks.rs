//! The marks, as the kit's marker sees them, and the roots that marking starts from.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Encoding, HeapSlot, Kind, Object, RootMode};
use molt_gc_kit::remembered::{Card, CardState};
use molt_gc_kit::{Marks, Slots, reading};

use crate::collector::G1;
use crate::heap::Heap;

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
        // SAFETY: the trait's contract.
        unsafe { slot.write(S::ENCODING, value) };
        let card = Card::of(slot.address());
        if self.heap.cards.change(card, CardState::Clean, CardState::Dirty) {
            self.dirtied.push(card);
        }
    }
}

impl G1 {
    /// Hands the unmarked objects that it is shown to the markers, as the barrier does.
    ///
    /// # Safety
    /// It is shown only objects and null.
    pub(super) unsafe fn gatherer(&self) -> impl FnMut(Object) {
        // SAFETY: the caller's promise.
        self.snapshot.gatherer(|object| unsafe { self.heap.is_live(object) })
    }

    /// Gathers all that the objects which start in `range` refer to, however weakly, and returns
    /// where the last one ends.
    ///
    /// # Safety
    /// Objects and fillers lie end to end from the start of the range, and stay there during the call.
    pub(super) unsafe fn gather_from(&self, range: Range<usize>, mode: RootMode) -> usize {
        let (encoding, mut address) = (self.heap.encoding(), range.start);
        // SAFETY: the caller's promise.
        unsafe {
            let mut add = self.gatherer();
            while address < range.end {
                let object = Object::from_address(address);
                let layout = self.heap.classes.layout_of(object);
                layout.each_slot(object, |slot| add(slot.read(encoding)));
                layout.referent(object).inspect(|slot| add(slot.read(encoding)));
                layout.keeper().inspect(|slot| add(slot.read(encoding)));
                if layout.kind == Kind::Continuation {
                    self.delegate.scan_continuation(object, mode, &mut reading(encoding, &mut add));
                }
                address += layout.size_of(object);
            }
        }
        address
    }
}
