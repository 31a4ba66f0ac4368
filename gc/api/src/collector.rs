//! What the VM asks of a collector.

use bitflags::bitflags;

use crate::fast_path::Program;
use crate::{
    Cause, Encoding, FastPaths, GlobalSlot, HEADER_BYTES, Header, HeaderField, HeapDescription, HeapSlot,
    HotSpotNames, Layout, Moves, Mutator, Object, PlainSlot, RootVisitor, SpaceUsage, Usage,
};

bitflags! {
    /// What a load means for the liveness of its result.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u32 {
        /// The referent of a soft or weak reference: null once its object is known to be dead.
        const WEAK = 1;
        /// A phantom referent, weak handle or weak table entry: null once its object is known to
        /// be beyond resurrection.
        const PHANTOM = 2;
        /// The result is only compared, never stored or returned, so it is not kept alive.
        const PEEK = 4;
    }
}

bitflags! {
    /// What the VM must do for a collector, and what it may leave out.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// A full collection reclaims all garbage.
        const COLLECTS = 1;
        /// Compiled code with constants needs an entry barrier; see [`Collector::repair_code`].
        const CODE_ENTRY_BARRIER = 2;
        /// A store into an object may be plain if the thread has passed no safepoint since it
        /// allocated the object, and no other thread can see it. Another allocation's slow path is a safepoint.
        const PLAIN_FRESH_STORES = 4;
        /// A store of null may be plain.
        const PLAIN_NULL_STORES = 8;
        /// A store may be plain if the thread has stored into the same slot, with the barrier, since its
        /// last safepoint. So it is for a barrier that logs each slot once.
        const PLAIN_REPEATED_STORES = 16;
        /// As that, for any slot of the same object. So it is for a barrier that logs each object once.
        const PLAIN_STORES_TO_SAME_HOLDER = 32;
    }
}

impl Access {
    /// An ordinary field, element or handle.
    pub const STRONG: Self = Self::empty();
}

/// A request for a new object.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// The header, without the collector's bits.
    pub header: Header,
    /// The aligned size in bytes.
    pub size: usize,
    /// An array's length; zero for an instance.
    pub length: u32,
}

impl Allocation {
    /// Turns zeroed memory into the requested object.
    ///
    /// # Safety
    /// The caller owns `size` zeroed bytes at `address`.
    #[inline]
    pub unsafe fn place(self, address: usize) -> Object {
        let object = Object::from_address(address);
        // SAFETY: the memory is the caller's, and only an array has a length.
        unsafe {
            if self.length != 0 {
                object.set_array_length(self.length);
            }
            object.set_header(self.header);
        }
        object
    }
}

/// A garbage collector.
///
/// Only [`allocate`](Self::allocate) and [`collect`](Self::collect) may reach a safepoint; across
/// any other call, addresses stay valid. A `mutator` is the calling thread's own, and is running
/// (not blocked or in native code), unless the method says otherwise.
///
/// Each access is implemented completely here, whether or not it also has a fast path. Loads acquire
/// and stores release; the VM adds the fence that follows a volatile store. The defaults suit a
/// collector without barriers. One that overrides [`store`](Self::store) also overrides
/// [`compare_exchange`](Self::compare_exchange); the other heap accesses are built on those two and
/// on [`load`](Self::load).
///
/// # Safety of the `unsafe` methods
/// Each object is the current address of a live object, or null where a value is expected. Each
/// heap slot is a reference slot of its holder, and each global slot has not been freed.
#[expect(clippy::missing_safety_doc, reason = "one contract, stated above, covers them all")]
#[expect(unused_variables, reason = "the defaults document their parameters by name")]
pub trait Collector: Send + Sync {
    /// How slots are encoded. It never changes.
    fn encoding(&self) -> Encoding;

    /// What the VM must do and may leave out. It never changes.
    fn capabilities(&self) -> Capabilities;

    /// The paths that the VM may run in place of a call. They never change.
    fn fast_paths(&self) -> FastPaths {
        FastPaths::calls()
    }

    /// The fast path of [`initialise`](Self::initialise), which compiled code uses for the first store of an
    /// object into a field of one that it has just allocated. It never changes. Without one, such a store is
    /// plain if [the capabilities allow](Capabilities::PLAIN_FRESH_STORES), and otherwise an ordinary store.
    fn initialising_path(&self) -> Option<Program> {
        None
    }

    /// The delegate is ready for calls: the time to start collector threads. No thread has attached yet.
    fn start(&self) {}

    /// The VM is exiting: the time to stop collector threads. No call of `allocate` or `collect` is under
    /// way, and none follows; if one will not end, the VM exits without this call. The caller counts as stopped.
    /// Other threads may stay attached and go on with their accesses, and the collector may never be dropped.
    fn shut_down(&self) {}

    /// A thread is about to use the heap, and its words are zero. The world is not stopped during this call,
    /// but a handshake may be under way that leaves the thread out.
    fn attach(&self, mutator: &Mutator) {}

    /// A thread is done with the heap, and has had any repair that was due. The world is not stopped
    /// during this call.
    fn detach(&self, mutator: &Mutator) {}

    /// Makes a zeroed object with its header and length in place, collecting if need be. Returns
    /// null only after a collection that began after the request and cleared soft references.
    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object;

    /// Collects, over the whole heap if the cause [demands it](Cause::demands_full_collection). If the
    /// cause [is awaited](Cause::is_awaited), the call returns only after a cycle that began after the
    /// request. Otherwise a concurrent collector need only see to it that a cycle runs.
    fn collect(&self, mutator: &Mutator, cause: Cause);

    /// Reads a reference field or element.
    #[inline]
    unsafe fn load(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.read(self.encoding()) }
    }

    /// Writes a reference field or element.
    #[inline]
    unsafe fn store(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe { slot.write(self.encoding(), value) }
    }

    /// Writes a slot that is still null, in an object that no other thread can see. The VM may use
    /// [`store`](Self::store) for that too.
    #[inline]
    unsafe fn initialise(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.store(mutator, holder, slot, value) }
    }

    /// Nulls a referent, without keeping it alive.
    unsafe fn clear_referent(&self, mutator: &Mutator, holder: Object, slot: HeapSlot) {
        // SAFETY: the trait's contract; zero is null in every encoding.
        unsafe { slot.set_bits(self.encoding(), 0) }
    }

    /// Writes `value` if the slot refers to `expected`, and returns what it referred to.
    #[inline]
    unsafe fn compare_exchange(
        &self,
        mutator: &Mutator,
        holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.compare_exchange(self.encoding(), expected, value) }
    }

    /// Writes `value` atomically, and returns what the slot referred to.
    unsafe fn swap(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, value: Object) -> Object {
        loop {
            // SAFETY: the trait's contract.
            unsafe {
                let old = self.load(mutator, holder, slot, Access::STRONG);
                if self.compare_exchange(mutator, holder, slot, old, value) == old {
                    return old;
                }
            }
        }
    }

    /// Copies `count` elements between reference arrays; the ranges may overlap. The VM has checked
    /// bounds and types, and splits a long copy so that it can poll for safepoints.
    unsafe fn copy_elements(
        &self,
        mutator: &Mutator,
        source: Object,
        from: HeapSlot,
        target: Object,
        to: HeapSlot,
        count: usize,
    ) {
        let encoding = self.encoding();
        // SAFETY: both ranges lie within their arrays.
        let copy = |index| unsafe {
            let value = self.load(mutator, source, from.step(index, encoding), Access::STRONG);
            self.store(mutator, target, to.step(index, encoding), value);
        };
        if to <= from { (0..count).for_each(copy) } else { (0..count).rev().for_each(copy) }
    }

    /// Copies every field of the instance `source` into `target`, a new object of the same class.
    unsafe fn clone_fields(&self, mutator: &Mutator, layout: &Layout, source: Object, target: Object) {
        // SAFETY: the range lies within both objects and holds no reference.
        let copy_primitives = |start: usize, end: usize| unsafe {
            let from = (source.address() + start) as *const u8;
            from.copy_to_nonoverlapping((target.address() + start) as *mut u8, end - start);
        };
        let mut copied = HEADER_BYTES;
        for offset in layout.references().iter().map(|&offset| offset as usize) {
            copy_primitives(copied, offset);
            // SAFETY: both objects have a reference slot at this offset.
            unsafe {
                let value = self.load(mutator, source, source.slot(offset), Access::STRONG);
                self.initialise(mutator, target, target.slot(offset), value);
            }
            copied = offset + self.encoding().slot_bytes();
        }
        copy_primitives(copied, layout.size as usize);
    }

    /// Reads a global slot.
    #[inline]
    unsafe fn load_global(&self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.read(self.encoding()) }
    }

    /// Writes a global slot, which is strong or [`Access::PHANTOM`]. Only this, [`release_global`](Self::release_global)
    /// and the [steps](crate::Step) change a global slot. A freed one stays readable, as null until it is reused.
    #[inline]
    unsafe fn store_global(&self, mutator: &Mutator, slot: GlobalSlot, value: Object, access: Access) {
        // SAFETY: the trait's contract.
        unsafe { slot.write(self.encoding(), value) }
    }

    /// Nulls a global slot that is about to be freed. Any thread may call this, attached or not, and
    /// so may a [`Step`](crate::Step) on the collector's worker. Only a step does while the world is stopped.
    unsafe fn release_global(&self, slot: GlobalSlot, access: Access) {
        // SAFETY: the trait's contract.
        unsafe { slot.write(self.encoding(), Object::NULL) }
    }

    /// Serves [`Op::Call`](crate::fast_path::Op::Call) from one of this collector's fast paths.
    unsafe fn barrier_call(&self, mutator: &Mutator, routine: u8, first: u64, second: u64) -> u64 {
        unreachable!("a fast path calls routine {routine}, which its collector does not define")
    }

    /// Promises not to move `object` until [`unpin`](Self::unpin), for a JNI critical section.
    /// After `false` the VM works on a copy. Pins nest, and the VM keeps the object alive.
    unsafe fn pin(&self, mutator: &Mutator, object: Object) -> bool {
        false
    }

    /// Ends a successful [`pin`](Self::pin) by the same thread.
    unsafe fn unpin(&self, mutator: &Mutator, object: Object) {}

    /// The parked stack of `owner` is about to run on this thread, and become part of its roots. A
    /// continuation's first run begins without this call. [`scan_continuation`](crate::Delegate::scan_continuation)
    /// works during it, and in [`RootMode::All`](crate::RootMode::All) gives the references that it gave when
    /// the stack was parked, as many times each.
    unsafe fn mount_continuation(&self, mutator: &Mutator, owner: Object) {}

    /// The stack of `owner` has left this thread's roots, with new references in it. No safepoint
    /// comes between that and this call. A continuation's last run ends without it. The stack
    /// can be scanned during the call.
    unsafe fn unmount_continuation(&self, mutator: &Mutator, owner: Object) {}

    /// Brings a thread's roots up to date before it runs again; see
    /// [`Delegate::arm_thread_repair`](crate::Delegate::arm_thread_repair). The caller is that thread, or
    /// another that has stopped it to read its frames.
    fn repair_thread(&self, mutator: &Mutator) {}

    /// The thread needs frames that lie behind its [watermark](crate::Delegate::scan_newest_frames), as it is about
    /// to return to them or to park them. A collector that sets watermarks calls `scan` with a visitor for the next few.
    fn repair_frames(&self, mutator: &Mutator, scan: &mut dyn FnMut(&mut dyn RootVisitor)) {}

    /// Compiled code with these constants, which may be none, is about to become callable. It passes no
    /// entry barrier until those are next armed.
    unsafe fn register_code(&self, mutator: &Mutator, constants: &[PlainSlot]) {}

    /// Compiled code with these constants is about to be freed, and some of them may be dead. Any thread may
    /// call this, and so may a [`Step`](crate::Step) on the collector's worker.
    unsafe fn unregister_code(&self, constants: &[PlainSlot]) {}

    /// The slow path of the code entry barrier: updates the constants and keeps them alive. Returns
    /// `false` if one is dead, and then the code must not run.
    unsafe fn repair_code(&self, mutator: &Mutator, constants: &[PlainSlot]) -> bool {
        true
    }

    /// Reports each space of the heap. Any thread may call this at any time, and it never blocks.
    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>));

    /// The sum of all spaces.
    fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.each_space(&mut |space| total = total + space.usage);
        total
    }

    /// What HotSpot would call its spaces and cycles. It never changes.
    fn hotspot_names(&self) -> HotSpotNames {
        HotSpotNames::NONE
    }

    /// What it keeps in headers. It never changes.
    fn header_fields(&self) -> &[HeaderField] {
        &[]
    }

    /// Makes the heap walkable and lends its description. The caller has stopped the world, and is
    /// not inside a call from the collector.
    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>));

    /// Lends the forwarding that is kept outside the heap, if slots may lag behind it. The VM calls this while
    /// it has a description, from [`describe_heap`](Self::describe_heap) or in [`verify`](crate::Delegate::verify).
    fn describe_moves(&self, visit: &mut dyn FnMut(&Moves<'_>)) {}
}
