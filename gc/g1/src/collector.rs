//! G1's side of the contract.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    Access, Allocation, BeanName, BeanRole, Capabilities, Cause, ClassTable, Collector, ConfigError,
    Delegate, Encoding, FastPaths, GlobalSlot, HeapConfig, HeapDescription, HeapSlot, HotSpotNames, Mutator,
    Object, Options, PlainSlot, PoolName, PoolRole, SpaceUsage, Usage,
};
use molt_gc_kit::remembered::{Card, CardQueue, CodeRoots};
use molt_gc_kit::{Bitmap, Filling, Gang, Gate, HeapLimits, MarkCompact, OverheadLimit, Snapshot, buffer};
use parking_lot::Mutex;

use crate::barrier::{CARD_BUFFER_WORD, LEVEL_WORD, SNAPSHOT_WORD};
use crate::heap::Heap;
use crate::marking::{Marking, Stage};
use crate::options::CARD_BUFFER;
use crate::policy::{Candidates, Policy, Sizing};
use crate::pretouch::Pretouch;
use crate::refinement::Refinement;
use crate::region::Use;

/// A handle to the collector, which its threads share.
#[derive(Clone)]
pub struct G1(Arc<Shared>);

impl Deref for G1 {
    type Target = Shared;

    #[inline(always)]
    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// A pause takes `state`, then stops the world, then closes `gate`. No other lock is held across a
/// safepoint.
pub struct Shared {
    pub heap: Heap,
    pub delegate: Arc<dyn Delegate>,
    pub config: HeapConfig,
    pub options: Options,
    pub gang: Gang,
    pub gate: Gate,
    pub eden: Mutex<Filling>,
    pub dirty_cards: CardQueue,
    pub snapshot: Snapshot,
    pub is_marking: AtomicBool,
    pub code_roots: CodeRoots,
    pub refinement: Refinement,
    pub marking: Marking,
    pub pretouch: Pretouch,
    /// The policy's sizes of the heap and of eden, in regions, for readers that must not wait.
    pub capacity: AtomicUsize,
    pub eden_capacity: AtomicUsize,
    pub state: Mutex<State>,
}

/// What only pauses use.
pub struct State {
    pub cycles: u64,
    pub stage: Stage,
    /// A request for marking that came while a cycle was in progress.
    pub owed_cycle: Option<Cause>,
    pub policy: Policy,
    pub candidates: Candidates,
    /// The old regions that copies go to.
    pub old: Filling,
    /// The starts of the objects that an evacuation has left in place.
    pub retained: Bitmap,
    pub compactor: MarkCompact,
    pub overhead: OverheadLimit,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let limits = HeapLimits::new(config)?;
    let heap = Heap::new(limits.max, config.wide_slots, options, classes)?;
    heap.regions.set_poisoning(config.verify);
    heap.regions.pre_touch(limits.to_pre_touch(options));
    let (range, gang) = (heap.regions.heap(), Gang::for_pauses(config));
    let state = State {
        cycles: 0,
        stage: Stage::Idle,
        owed_cycle: None,
        policy: Policy::new(Sizing::new(&heap, limits, config, options)?, options),
        candidates: Candidates::default(),
        old: Filling::new(usize::MAX),
        retained: Bitmap::new(&range)?,
        compactor: MarkCompact::new(&range)?,
        overhead: OverheadLimit::new(options, limits.max),
    };
    let g1 = G1(Arc::new(Shared {
        code_roots: CodeRoots::new(heap.regions.shift()),
        heap,
        delegate,
        config: *config,
        options: options.clone(),
        gate: Gate::default(),
        eden: Mutex::new(Filling::new(0)),
        dirty_cards: CardQueue::new(CARD_BUFFER_WORD, options.get(&CARD_BUFFER) as usize),
        snapshot: Snapshot::new(LEVEL_WORD, SNAPSHOT_WORD),
        is_marking: false.into(),
        refinement: Refinement::new(&range, options)?,
        marking: Marking::new(gang.size(), options),
        pretouch: Pretouch::new(),
        gang,
        capacity: 0.into(),
        eden_capacity: 0.into(),
        state: Mutex::new(state),
    }));
    g1.open_eden(&mut g1.state.lock());
    Ok(Box::new(g1))
}

const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::new(
    &[
        PoolName::new("Eden", "G1 Eden Space", PoolRole::Eden),
        PoolName::new("Survivor", "G1 Survivor Space", PoolRole::Survivor),
        PoolName::new("Old", "G1 Old Gen", PoolRole::Old),
        PoolName::new("Humongous", "G1 Old Gen", PoolRole::Old),
    ],
    &[
        BeanName::new("Young", "G1 Young Generation", BeanRole::Young),
        BeanName::new("Concurrent", "G1 Concurrent GC", BeanRole::ConcurrentPauses),
        BeanName::new("Full", "G1 Old Generation", BeanRole::Full),
    ],
);

impl Collector for G1 {
    #[inline]
    fn encoding(&self) -> Encoding {
        self.heap.encoding()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::COLLECTS | Capabilities::CODE_ENTRY_BARRIER | Capabilities::PLAIN_FRESH_STORES
    }

    fn fast_paths(&self) -> FastPaths {
        FastPaths::from_shapes(self.shapes(), self.encoding())
    }

    fn shut_down(&self) {
        // The exit does not wait for a cycle in progress.
        self.marking.daemon.stop();
        self.refinement.daemon.stop();
        self.pretouch.daemon.stop();
    }

    fn attach(&self, mutator: &Mutator) {
        self.set_level(mutator);
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe {
            buffer::retire(mutator);
            self.dirty_cards.flush(mutator);
            self.snapshot.detach(mutator);
        }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        let room = self.find_room(mutator, request, false).or_else(|| self.make_room(mutator, request));
        room.map_or(Object::NULL, |room| self.occupy(mutator, request, room))
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        self.collect_for(mutator, cause);
    }

    #[inline]
    unsafe fn load(&self, mutator: &Mutator, _holder: Object, slot: HeapSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.after_load(mutator, slot.read(self.encoding()), access) }
    }

    #[inline]
    unsafe fn store(&self, mutator: &Mutator, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            let old = slot.read(self.encoding());
            slot.write(self.encoding(), value);
            self.after_store(mutator, slot, old);
        }
    }

    unsafe fn compare_exchange(
        &self,
        mutator: &Mutator,
        _holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            let found = slot.compare_exchange(self.encoding(), expected, value);
            self.after_store(mutator, slot, found);
            found
        }
    }

    unsafe fn copy_elements(
        &self,
        mutator: &Mutator,
        _: Object,
        from: HeapSlot,
        target: Object,
        to: HeapSlot,
        count: usize,
    ) {
        let encoding = self.encoding();
        // SAFETY: the trait's contract.
        unsafe {
            if self.is_in_snapshot(mutator, target.address()) {
                self.snapshot.record_range(mutator, (to, count), encoding, |old| self.heap.is_live(old));
            }
            from.copy_to(to, count, encoding);
            self.dirty_range(mutator, to.address()..to.step(count, encoding).address());
        }
    }

    unsafe fn load_global(&self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object {
        // SAFETY: the trait's contract. Marking begins by reading every strong global slot, so
        // those need no barrier.
        unsafe { self.after_load(mutator, slot.read(self.encoding()), access) }
    }

    unsafe fn pin(&self, _mutator: &Mutator, object: Object) -> bool {
        self.heap.region_at(object.address()).pins.fetch_add(1, Relaxed);
        true
    }

    unsafe fn unpin(&self, _mutator: &Mutator, object: Object) {
        self.heap.region_at(object.address()).pins.fetch_sub(1, Relaxed);
    }

    unsafe fn mount_continuation(&self, mutator: &Mutator, owner: Object) {
        if self.is_in_snapshot(mutator, owner.address()) {
            // SAFETY: the trait's contract.
            unsafe { self.snapshot_stack(owner) }
        }
    }

    unsafe fn unmount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.dirty(mutator, Card::of(owner.address())) }
    }

    unsafe fn register_code(&self, mutator: &Mutator, constants: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe {
            self.code_roots.add(constants);
            self.repair_code(mutator, constants);
        }
    }

    unsafe fn unregister_code(&self, constants: &[PlainSlot]) {
        self.code_roots.remove(constants);
    }

    unsafe fn repair_code(&self, mutator: &Mutator, constants: &[PlainSlot]) -> bool {
        // SAFETY: the trait's contract.
        constants.iter().for_each(|constant| _ = unsafe { self.keep_alive(mutator, constant.read()) });
        true
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        let (regions, [mut eden, mut survivor, mut old, mut humongous]) =
            (&self.heap.regions, [Usage::default(); 4]);
        for region in regions.all() {
            let space = match region.purpose() {
                Use::Vacant => continue,
                Use::Eden => &mut eden,
                Use::Survivor => &mut survivor,
                Use::Old => &mut old,
                Use::Humongous | Use::Continued => &mut humongous,
            };
            *space =
                *space + Usage { used: region.used().len(), committed: regions.size(), max: regions.size() };
        }
        // Free regions count as eden's as far as it may grow, and then as old.
        let (taken, max) = ((eden + survivor + old + humongous).committed, regions.heap().len());
        let free = (self.capacity.load(Relaxed) * regions.size()).saturating_sub(taken);
        let eden_room =
            (self.eden_capacity.load(Relaxed) * regions.size()).saturating_sub(eden.committed).min(free);
        eden = eden + Usage { used: 0, committed: eden_room, max: eden_room };
        old = old + Usage { used: 0, committed: free - eden_room, max: max - taken - eden_room };
        for (name, usage) in [("Eden", eden), ("Survivor", survivor), ("Old", old), ("Humongous", humongous)]
        {
            visit(SpaceUsage { name: name.into(), usage });
        }
    }

    fn hotspot_names(&self) -> HotSpotNames {
        HOTSPOT_NAMES
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        let _closed = self.gate.close();
        self.retire_buffers();
        self.heap.describe(visit);
    }
}
