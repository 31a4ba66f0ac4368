//! The collector's state, and its side of the contract.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{
    Access, Allocation, Capabilities, Cause, ClassTable, Collector, ConfigError, Delegate, Encoding,
    FastPaths, GlobalSlot, HeaderField, HeapConfig, HeapDescription, HeapSlot, Mutator, Object, Options,
    PlainSlot, SpaceUsage, Text, Usage,
};
use molt_gc_kit::gaps::retire;
use molt_gc_kit::{Bitmap, Daemon, Gang, Gate, HeapLimits, OverheadLimit, lock_safely, populate};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::allocation::Limit;
use crate::barrier::Barrier;
use crate::counts::{COUNT, count};
use crate::decrements::Backlog;
use crate::evacuation::Evacuation;
use crate::heap::Heap;
use crate::options::{CONCURRENT_WORKERS, COPY_YOUNG, STICK_AT};
use crate::pause::Purpose;
use crate::policy::{Budget, Policy};
use crate::trace::Job;

/// In a smaller heap, huge pages for the side tables would be mostly waste.
const WORTH_HUGE_TABLES: usize = 128 << 20;

#[derive(Clone)]
pub struct Lxr(Arc<Shared>);

impl Deref for Lxr {
    type Target = Shared;

    #[inline(always)]
    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// Locks are taken in this order: `turn`, `state`, `gate`, and then the others.
pub struct Shared {
    pub heap: Heap,
    pub barrier: Barrier,
    pub budget: Budget,
    pub backlog: Backlog,
    pub evacuation: Mutex<Option<Evacuation>>,
    pub delegate: Arc<dyn Delegate>,
    /// It serves pauses, and between them the work inside the gate.
    pub gang: Gang,
    pub gate: Gate,
    pub daemon: Daemon<()>,
    pub cycles: AtomicU64,
    /// Set when the log has grown long.
    pub is_pause_due: AtomicBool,
    /// How many threads wait for memory.
    pub stalled: AtomicUsize,
    /// Whether a trace has ended since counts were last verified.
    pub has_traced: AtomicBool,
    pub stick_at: u64,
    pub copies_young: bool,
    /// Held by the thread that is making room.
    pub turn: Mutex<OverheadLimit>,
    /// Held for the length of a pause.
    pub state: Mutex<State>,
    pub trace_ended: Condvar,
    unhurried_workers: usize,
    pub max: usize,
}

pub struct State {
    pub policy: Policy,
    /// What the threads' roots referred to at the last pause.
    pub roots: Vec<Vec<usize>>,
    /// Logged old values that a trace has seen, and that the next pause hands over for decrementing.
    pub old_values: Vec<Vec<usize>>,
    pub trace: Option<Job>,
    /// A request for a trace that came while one was running.
    pub owed_trace: Option<Cause>,
    pub traces_ended: u64,
    pub waiting_to_compact: usize,
    stresses: u64,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let limits = HeapLimits::new(config)?;
    let (heap, gang) = (Heap::new(limits, config, classes)?, Gang::for_pauses(config));
    // SAFETY: the range is reserved.
    unsafe { populate(heap.range().start..heap.range().start + limits.to_pre_touch(options)) };
    let state = State {
        policy: Policy::new(limits, options),
        roots: Vec::new(),
        old_values: Vec::new(),
        trace: None,
        owed_trace: None,
        traces_ended: 0,
        waiting_to_compact: 0,
        stresses: 0,
    };
    let unhurried_workers = match options.get(&CONCURRENT_WORKERS) as usize {
        0 => gang.size().div_ceil(4),
        workers => workers.min(gang.size()),
    };
    let lxr = Lxr(Arc::new(Shared {
        barrier: Barrier::new(&heap.range())?,
        heap,
        budget: Budget::new(options),
        backlog: Backlog::default(),
        evacuation: Mutex::default(),
        delegate,
        gang,
        gate: Gate::default(),
        daemon: Daemon::new("LXR Reclaimer"),
        cycles: 0.into(),
        is_pause_due: false.into(),
        stalled: 0.into(),
        has_traced: false.into(),
        stick_at: options.get(&STICK_AT),
        copies_young: options.get(&COPY_YOUNG) == 1,
        turn: Mutex::new(OverheadLimit::new(options, limits.max)),
        state: Mutex::new(state),
        trace_ended: Condvar::new(),
        unhurried_workers,
        max: limits.max,
    }));
    if limits.initial >= WORTH_HUGE_TABLES {
        lxr.barrier.slots.prefer_huge_pages();
        [&lxr.heap.live, &lxr.heap.white].into_iter().for_each(Bitmap::prefer_huge_pages);
    }
    lxr.state.lock().policy.begin(&lxr);
    let served = lxr.clone();
    let has_started = lxr.daemon.start(move || served.serve());
    has_started
        .then_some(Box::new(lxr) as _)
        .ok_or_else(|| ConfigError("cannot start the collector's thread".into()))
}

impl Lxr {
    /// This is a safepoint.
    pub fn lock_state(&self, mutator: &Mutator) -> MutexGuard<'_, State> {
        lock_safely(&self.state, &*self.delegate, mutator)
    }

    /// All of them, while a thread waits for memory.
    #[inline]
    pub fn concurrent_workers(&self) -> usize {
        if self.stalled.load(Relaxed) == 0 { self.unhurried_workers } else { self.gang.size() }
    }

    /// Whether so many `workers` should leave the gate.
    #[inline]
    pub fn interrupts(&self, workers: usize) -> bool {
        self.gate.is_closing() || self.is_pause_due.load(Relaxed) || self.concurrent_workers() != workers
    }
}

impl Collector for Lxr {
    #[inline]
    fn encoding(&self) -> Encoding {
        self.heap.encoding
    }

    fn capabilities(&self) -> Capabilities {
        let plain = Capabilities::PLAIN_FRESH_STORES | Capabilities::PLAIN_REPEATED_STORES;
        Capabilities::COLLECTS | Capabilities::CODE_ENTRY_BARRIER | plain
    }

    fn fast_paths(&self) -> FastPaths {
        self.barrier.fast_paths(self.encoding())
    }

    fn shut_down(&self) {
        self.daemon.stop();
    }

    fn attach(&self, mutator: &Mutator) {
        self.barrier.inform(mutator);
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe {
            retire(mutator);
            self.barrier.slots.log.detach(mutator);
            self.barrier.old_values.detach(mutator);
            self.barrier.snapshot.detach(mutator);
        }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        let object = self.try_allocate(mutator, request, Limit::Budget);
        object.or_else(|| self.make_room(mutator, request)).unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        match cause {
            Cause::LastResort => self.compact(mutator, cause, 0, |_| ()),
            Cause::Explicit => self.await_trace(mutator, cause),
            Cause::Stress | Cause::AllocationFailure => {
                let mut state = self.lock_state(mutator);
                state.stresses += 1;
                match state.stresses % 32 {
                    0 => _ = (drop(state), self.compact(mutator, cause, 0, |_| ())),
                    4 | 12 | 20 => self.request_trace(&mut state, cause),
                    _ => self.pause(Some(mutator), &mut state, Purpose::Count, cause),
                }
            }
            _ => self.request_trace(&mut self.lock_state(mutator), cause),
        }
    }

    #[inline]
    unsafe fn load(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.load_as(mutator, (Some(holder), access), || slot.read(self.encoding())) }
    }

    unsafe fn store(&self, mutator: &Mutator, _: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            self.log(mutator, slot);
            slot.write(self.encoding(), value);
        }
    }

    unsafe fn clear_referent(&self, mutator: &Mutator, _: Object, slot: HeapSlot) {
        // SAFETY: the trait's contract. A white referent may be dead, so its count is left too high instead.
        unsafe {
            if !(self.barrier.stage().guards_weak_loads() && self.heap.is_white(slot.read(self.encoding()))) {
                self.log(mutator, slot);
            }
            slot.write(self.encoding(), Object::NULL);
        }
    }

    unsafe fn compare_exchange(
        &self,
        mutator: &Mutator,
        _: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            self.log(mutator, slot);
            slot.compare_exchange(self.encoding(), expected, value)
        }
    }

    unsafe fn copy_elements(
        &self,
        mutator: &Mutator,
        _: Object,
        from: HeapSlot,
        target: Object,
        to: HeapSlot,
        length: usize,
    ) {
        // SAFETY: the trait's contract.
        unsafe {
            let logged = if count(target.header()) == 0 { 0 } else { length };
            (0..logged).for_each(|index| self.log(mutator, to.step(index, self.encoding())));
            from.copy_to(to, length, self.encoding());
        }
    }

    unsafe fn load_global(&self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.load_as(mutator, (None, access), || slot.read(self.encoding())) }
    }

    unsafe fn store_global(&self, _: &Mutator, slot: GlobalSlot, value: Object, access: Access) {
        // SAFETY: the trait's contract.
        unsafe {
            let old = slot.replace(self.encoding(), value);
            (access == Access::STRONG).then(|| self.record_root(old));
        }
    }

    unsafe fn release_global(&self, slot: GlobalSlot, access: Access) {
        // SAFETY: the trait's contract.
        unsafe {
            let old = slot.replace(self.encoding(), Object::NULL);
            (access == Access::STRONG).then(|| self.record_root(old));
        }
    }

    unsafe fn pin(&self, _: &Mutator, object: Object) -> bool {
        self.heap.pinned.lock().push(object);
        true
    }

    unsafe fn unpin(&self, _: &Mutator, object: Object) {
        self.heap.pinned.lock().extract_if(.., |pinned| *pinned == object).next();
    }

    unsafe fn mount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.log_stack(mutator, owner, true) }
    }

    unsafe fn unmount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.log_stack(mutator, owner, false) }
    }

    unsafe fn register_code(&self, mutator: &Mutator, constants: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { self.repair_code(mutator, constants) };
    }

    unsafe fn repair_code(&self, mutator: &Mutator, constants: &[PlainSlot]) -> bool {
        // SAFETY: the trait's contract.
        constants.iter().all(|cell| unsafe {
            self.load_as(mutator, (None, Access::PHANTOM), || cell.read()) == cell.read()
        })
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        let used = self.heap.room().used().min(self.max);
        let usage = Usage { used, committed: self.heap.capacity.load(Relaxed).max(used), max: self.max };
        visit(SpaceUsage { name: "Heap".into(), usage });
    }

    fn header_fields(&self) -> &[HeaderField] {
        const { &[HeaderField { name: Text::new("count"), mask: COUNT }] }
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        let _closed = self.gate.close();
        // SAFETY: the caller has stopped the world.
        unsafe {
            self.flush_threads();
            self.describe(visit);
        }
    }
}
