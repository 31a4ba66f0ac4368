//! What a marker sees of the heap: its slots, through the collector's barrier, and one generation's marks.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Encoding, GlobalSlot, HeapSlot, Mutator, Object};

use super::liveness::{Found, Generation};
use super::{Dated, Mover, Repairs};
use crate::{Bitmap, Marks, Regions};

/// The marker's view of a collector's slots, small enough to stay in registers.
pub trait Healer: Copy + Send {
    /// How slots are encoded. Marking is fastest if this is a constant.
    fn encoding(self) -> Encoding;

    /// The current address of the object that a slot with these bits refers to, and the bits that the slot
    /// must hold by the end of marking.
    ///
    /// # Safety
    /// The bits are of a slot that was live when marking began, or has been written since.
    unsafe fn resolve(self, bits: u64, encoding: Encoding) -> (Object, u64);
}

/// One worker's marks. Every object that it meets is in a claimed region, and every slot exists; that is
/// the reason for each `unsafe` block that gives no other.
pub(super) struct WorkerMarks<'a, M: Mover, H, const YOUNG: bool> {
    mover: &'a M,
    healer: H,
    regions: &'a Regions<Dated<M::Record>>,
    bits: &'a Bitmap,
    began: u64,
    pub is_shared: bool,
    pub discovers: bool,
    /// While this is set, the old objects that young ones refer to are roots of the old marking.
    pub old_roots: Option<Found>,
    /// The bytes that this worker has marked in each region.
    pub live: Vec<usize>,
    unreported: usize,
}

impl<'a, M: Mover, H: Healer, const YOUNG: bool> WorkerMarks<'a, M, H, YOUNG> {
    pub const GENERATION: Generation = if YOUNG { Generation::Young } else { Generation::Old };

    /// For the marking that has just begun.
    pub fn new(mover: &'a M, healer: H) -> Self {
        let arena = &mover.core().arena;
        let (bits, began) = match YOUNG {
            true => (arena.marks(), &arena.young_began),
            false => (&arena.latest_marks().bits, &arena.latest_marks().began),
        };
        Self {
            mover,
            healer,
            regions: &arena.regions,
            bits,
            began: began.load(Relaxed),
            is_shared: false,
            discovers: true,
            old_roots: None,
            live: vec![0; arena.regions.all().len()],
            unreported: 0,
        }
    }

    #[inline(always)]
    unsafe fn read_healing(
        &mut self,
        slot: HeapSlot,
        encoding: Encoding,
        may_heal: impl Fn(&Self, Object) -> bool,
    ) -> Object {
        // SAFETY: see the type.
        unsafe {
            let bits = slot.bits(encoding);
            let (object, healed) = self.healer.resolve(bits, encoding);
            if healed != bits && may_heal(self, object) {
                slot.exchange_bits(encoding, bits, healed);
            }
            if YOUNG
                && let Some(old_roots) = &mut self.old_roots
                && !object.is_null()
                && !self.regions.containing(object.address()).is_young()
            {
                old_roots.add(self.mover.core(), object);
            }
            object
        }
    }
}

impl<M: Mover, H: Healer, const YOUNG: bool> Marks for WorkerMarks<'_, M, H, YOUNG> {
    #[inline(always)]
    fn encoding(&self) -> Encoding {
        self.healer.encoding()
    }

    #[inline(always)]
    unsafe fn is_live(&self, object: Object) -> bool {
        let address = object.address();
        // SAFETY: see the type.
        unsafe {
            match YOUNG {
                true => {
                    !self.regions.containing(address).predates_young(self.began) || self.bits.is_set(address)
                }
                false => self.bits.is_set(address) || !self.regions.containing(address).predates(self.began),
            }
        }
    }

    /// A young marking tests at once, so that it fetches no old object.
    #[inline(always)]
    fn mark_address(&self, object: Object) -> Option<usize> {
        (!YOUNG).then(|| self.bits.location(object.address()))
    }

    #[inline(always)]
    fn discovers(&self) -> bool {
        self.discovers
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        let address = object.address();
        // SAFETY: see the type. Only objects of regions that predate the marking are queued.
        unsafe {
            let is_first = self.bits.claim_range(address..address + 8, self.is_shared);
            if is_first {
                *self.live.get_unchecked_mut(self.regions.index_of(address)) += size;
                self.unreported += size;
            }
            is_first
        }
    }

    #[inline(always)]
    unsafe fn read(&mut self, _holder: Object, slot: HeapSlot) -> Object {
        // SAFETY: see the type.
        unsafe { self.read_healing(slot, self.encoding(), |_, _| true) }
    }

    unsafe fn read_global(&mut self, slot: GlobalSlot) -> Object {
        // SAFETY: see the type.
        unsafe {
            // The VM clears a dead slot only if it has not changed.
            let liveness = self.mover.core().liveness_of(Self::GENERATION);
            let may_heal = |marks: &Self, object| liveness.is_marking() || marks.is_live(object);
            self.read_healing(slot.as_heap_slot(), self.encoding().of_globals(), may_heal)
        }
    }

    unsafe fn write(&mut self, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            slot.set_bits(self.encoding(), self.mover.bits_of(value, self.encoding()));
            self.mover.remember(slot);
        }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        let (slot, encoding) = (slot.as_heap_slot(), self.encoding().of_globals());
        loop {
            // SAFETY: see the type.
            unsafe {
                let bits = slot.bits(encoding);
                if slot.exchange_bits(encoding, bits, self.mover.bits_of(value, encoding)) == bits {
                    return self.healer.resolve(bits, encoding).0;
                }
            }
        }
    }

    fn note_progress(&mut self) {
        let core = self.mover.core();
        core.liveness_of(Self::GENERATION)
            .marked_bytes
            .fetch_add(std::mem::take(&mut self.unreported), Relaxed);
        self.old_roots.iter_mut().for_each(|old_roots| old_roots.publish(core));
    }

    unsafe fn takes_stack(&mut self, owner: Object) -> bool {
        // SAFETY: see the type. Nothing moves during marking, so the copier stays empty.
        unsafe { Repairs::heal_stack(self.mover, &Mutator::default(), owner) };
        true
    }
}
