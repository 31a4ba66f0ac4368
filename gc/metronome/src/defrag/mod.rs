//! Emptying sparse regions, with no barrier on loads.
//!
//! A walk of the heap and a barrier on stores *remember* every heap and global slot that refers to a region which
//! is due. A quantum can then copy such a region's objects and correct all those slots, before any thread runs.
//!
//! Plain addresses are corrected late instead: a thread's as it resumes or returns to older frames, a parked
//! stack's as it mounts, and the constants of code on entry. So the old copies, whose headers lead to the new ones,
//! stay until `phases` has passed over all of those. Forwarding an address twice does no harm.

mod choice;
mod phases;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    ConfigError, GlobalSlot, Header, HeapSlot, Mutator, Object, Options, RootMode, RootVisitor,
};
use molt_gc_kit::cells::{Heap, REGION_SHIFT, Span};
use molt_gc_kit::{RegionTable, updating};
use parking_lot::Mutex;

use crate::barrier::Barrier;
use crate::collector::Shared;
use crate::options::DEFRAG;
use choice::Eagerness;

/// Says in a header that the continuation is among the [`Defrag::stacks`].
const LISTED: u64 = 4 << Header::COLLECTOR_SHIFT;
/// Tells a remembered global slot from one of the heap.
const GLOBAL: usize = 1;

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
enum State {
    Staying,
    Due,
    /// Its survivors have been forwarded, as far as there was room.
    Left,
}

pub struct Defrag {
    eagerness: Eagerness,
    states: RegionTable<State>,
    /// The regions that have been chosen, and that nothing is allocated in.
    pub withheld: Mutex<Vec<Span>>,
    /// A region with more incoming slots than this would not move within a beat, and stays.
    most_incoming: AtomicUsize,
    /// Every continuation that may be parked.
    stacks: Mutex<Vec<Object>>,
    /// Whether a plain address may be that of an old copy.
    has_moved: AtomicBool,
}

impl Defrag {
    pub fn new(options: &Options, heap: &Heap) -> Result<Self, ConfigError> {
        Ok(Self {
            eagerness: Eagerness::ALL[options.get(&DEFRAG) as usize],
            // SAFETY: a state is a byte, and zero is one.
            states: unsafe { RegionTable::new(heap.range().end, REGION_SHIFT) }?,
            withheld: Mutex::default(),
            most_incoming: 0.into(),
            stacks: Mutex::default(),
            has_moved: false.into(),
        })
    }

    #[inline]
    pub fn has_moved(&self) -> bool {
        self.has_moved.load(Relaxed)
    }
}

/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's or is stopped, and objects are null or in the heap. A slot is a global
/// one, or lies in an object that has outlived the latest sweep.
impl Shared {
    /// Follows a store of `value`.
    #[inline]
    pub unsafe fn after_store(&self, mutator: &Mutator, slot: HeapSlot, value: Object) {
        if Barrier::is_remembering(mutator) {
            // SAFETY: see the block.
            unsafe { self.remember(slot.address(), value) }
        }
    }

    pub unsafe fn after_global_store(&self, mutator: &Mutator, slot: GlobalSlot, value: Object) {
        // SAFETY: see the block.
        unsafe { self.after_store(mutator, HeapSlot::from_address(slot.address() | GLOBAL), value) }
    }

    #[inline]
    unsafe fn remember(&self, slot: usize, target: Object) {
        // SAFETY: see the block.
        if unsafe { self.defrag.states.get_unchecked(target.address()) } == State::Due {
            self.add_incoming(slot, target);
        }
    }

    #[inline(never)]
    fn add_incoming(&self, slot: usize, target: Object) {
        let incoming = &mut *self.heap.region_at(target.address()).expect("a small object").incoming.lock();
        if incoming.len() >= self.defrag.most_incoming.load(Relaxed) {
            self.defrag.states.set(target.address(), State::Staying);
        } else if incoming.last() != Some(&slot) {
            incoming.push(slot);
        }
    }

    /// Has the stack of `owner` corrected before old copies are freed.
    pub unsafe fn list_stack(&self, owner: Object) {
        // SAFETY: see the block.
        if unsafe { owner.header_word() }.fetch_or(LISTED, Relaxed) & LISTED == 0 {
            self.defrag.stacks.lock().push(owner);
        }
    }

    /// The current address. The object may be a dead constant of condemned code.
    #[inline]
    unsafe fn forward(&self, object: Object) -> Object {
        // SAFETY: see the block; a survivor is whole, or forwarded.
        unsafe {
            let may_have_left = self.defrag.states.get_unchecked(object.address()) == State::Left
                && self.heap.survivors.is_set(object.address());
            may_have_left.then(|| object.header().forwardee()).flatten().unwrap_or(object)
        }
    }

    /// A visitor that corrects roots. In [`RootMode::Unloading`] a stack shows it the constants of its code too.
    pub fn forwarder(&self) -> impl RootVisitor {
        // SAFETY: roots are in the heap, and threads that share a slot all write the same address to it.
        unsafe { updating(|object| self.forward(object)) }
    }

    /// Begins to correct a thread's roots, if objects have moved since that was last done.
    pub fn forward_thread(&self, mutator: &Mutator) {
        if Barrier::is_stale(mutator) {
            Barrier::set_stale(mutator, false);
            self.delegate.scan_newest_frames(mutator, RootMode::Unloading, &mut self.forwarder());
        }
    }

    pub unsafe fn forward_stack(&self, owner: Object) {
        // SAFETY: see the block.
        unsafe { self.delegate.scan_continuation(owner, RootMode::Unloading, &mut self.forwarder()) }
    }
}
