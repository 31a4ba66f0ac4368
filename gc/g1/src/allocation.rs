//! Finding room: in eden, for the copies that a pause makes, and for humongous objects.

use molt_gc_api::{Allocation, Kind, Mutator, Object};
use molt_gc_kit::buffer;

use crate::collector::G1;
use crate::heap::Heap;
use crate::region::{Region, Role, Use};

/// A humongous object above this size is zeroed with its thread counted as stopped.
const LONG_ZEROING: usize = 1 << 20;

/// Room for a request.
pub enum Room<'a> {
    /// The object itself, in eden.
    Made(Object),
    /// Vacant regions for a humongous object.
    Run(&'a [Region]),
}

impl G1 {
    #[inline]
    pub fn is_humongous(&self, size: usize) -> bool {
        size >= self.heap.regions.size() / 2
    }

    /// Finds room without collecting. A humongous object uses up eden's allowance as others do, but
    /// may go beyond it `after_pause`.
    #[inline]
    pub fn find_room(&self, mutator: &Mutator, request: Allocation, after_pause: bool) -> Option<Room<'_>> {
        let regions = &self.heap.regions;
        if self.is_humongous(request.size) {
            let (count, mut eden) = (request.size.div_ceil(regions.size()), self.eden.lock());
            let run = (after_pause || count <= eden.allowance).then(|| regions.claim_run(count))??;
            eden.allowance = eden.allowance.saturating_sub(count);
            return Some(Room::Run(run));
        }
        let claim = |needed: usize, wanted: usize| {
            // A humongous object must not fit in a buffer.
            let wanted = wanted.min(regions.size() / 4).max(needed);
            let mut eden = self.eden.lock();
            let (memory, allowance) =
                (eden.take(regions, (needed, wanted), || self.heap.claim(Use::Eden))?, eden.allowance);
            drop(eden);
            if memory.start.is_multiple_of(regions.size()) {
                self.touch_ahead(allowance);
            }
            // SAFETY: the memory is in a claimed region, and is now this thread's.
            unsafe { self.heap.region_at(memory.start).zero(memory.clone()) };
            Some(memory)
        };
        // SAFETY: the mutator is the calling thread's, and G1 leaves the buffer's words alone.
        unsafe { buffer::allocate_with(mutator, request, regions.size(), claim) }.map(Room::Made)
    }

    /// Makes the object. This may be a safepoint, which leaves vacant regions alone.
    pub fn occupy(&self, mutator: &Mutator, request: Allocation, room: Room<'_>) -> Object {
        let run = match room {
            Room::Made(object) => return object,
            Room::Run(run) => run,
        };
        let extent = run[0].start()..run[0].start() + request.size;
        // SAFETY: the regions are this thread's, and nothing has been written since the claim.
        let mut zero =
            || run.iter().for_each(|part| unsafe { part.zero(part.start()..part.end().min(extent.end)) });
        if request.size > LONG_ZEROING {
            self.delegate.block(mutator, &mut zero)
        } else {
            zero()
        }
        // SAFETY: the memory is zeroed, and this thread's.
        unsafe {
            let object = request.place(extent.start);
            self.heap.adopt_humongous(run, request.size);
            // Nothing refers to a new object, so its empty remembered set is complete.
            self.heap.set_role(&run[0], Role::Tracked);
            // Compiled code leaves out the barrier on its first stores into a new object.
            if self.heap.classes.layout(request.header).kind != Kind::PrimitiveArray {
                self.dirty_range(mutator, extent);
            }
            object
        }
    }
}

impl Heap {
    /// Makes vacant regions those of the object of `size` bytes at their start.
    ///
    /// # Safety
    /// The object is there, and the regions are the caller's.
    pub unsafe fn adopt_humongous(&self, run: &[Region], size: usize) {
        let extent = run[0].start()..run[0].start() + size;
        // SAFETY: the caller's promise.
        unsafe { self.starts.record(extent.clone()) };
        for (place, region) in run.iter().enumerate() {
            region.set_top(region.end().min(extent.end));
            region.set_purpose(if place == 0 { Use::Humongous } else { Use::Continued });
        }
    }
}
