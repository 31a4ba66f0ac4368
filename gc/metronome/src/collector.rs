//! Metronome's side of the contract.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::fast_path::{LoadShape, Program, Shapes, StoreShape};
use molt_gc_api::{
    Access, Allocation, Capabilities, Cause, ClassTable, Collector, ConfigError, Delegate, Encoding,
    FastPaths, GlobalSlot, HeapConfig, HeapDescription, HeapSlot, Mutator, Object, Options, PlainSlot,
    RootVisitor, SpaceUsage,
};
use molt_gc_kit::cells::{Cache, Heap};
use molt_gc_kit::{OverheadLimit, reading, spawn};
use parking_lot::Mutex;

use crate::alarm::{self, Crew};
use crate::allocate;
use crate::barrier::Barrier;
use crate::control::Control;
use crate::defrag::Defrag;
use crate::options::WORKERS;
use crate::schedule::Schedule;
use crate::trigger::Trigger;

/// What the mutators and the alarm thread have in common.
pub struct Shared {
    pub delegate: Arc<dyn Delegate>,
    pub classes: ClassTable,
    pub heap: Heap,
    pub barrier: Barrier,
    pub defrag: Defrag,
    pub control: Control,
    pub trigger: Trigger,
    /// Held by a thread that found the heap full, until it has its room or has given up.
    pub exhaustion: Mutex<OverheadLimit>,
    /// What that thread needs.
    pub awaited_size: Mutex<Option<usize>>,
    verifies: bool,
}

pub struct Metronome {
    pub shared: Arc<Shared>,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let schedule = Schedule::new(options)?;
    let heap = Heap::new(config, options)?;
    let shared = Arc::new(Shared {
        delegate,
        classes,
        trigger: Trigger::new(options, &heap),
        exhaustion: Mutex::new(OverheadLimit::new(options, heap.limits.max)),
        awaited_size: Mutex::default(),
        defrag: Defrag::new(options, &heap)?,
        heap,
        barrier: Barrier::new(),
        control: Control::default(),
        verifies: config.verify,
    });
    let workers = Some(options.get(&WORKERS) as u32).filter(|&count| count > 0).or(config.workers);
    let config = HeapConfig { workers, ..*config };
    let metronome = Metronome { shared: Arc::clone(&shared) };
    // The thread calls the delegate only once a mutator has asked for a cycle.
    spawn("GC Alarm", move || alarm::run(&metronome, schedule, &Crew::new(&config)))?;
    Ok(Box::new(Metronome { shared }))
}

impl Shared {
    /// The world is stopped.
    pub fn retire_caches(&self) {
        // SAFETY: the world is stopped whenever mutators are enumerated.
        self.delegate.each_mutator(&mut |mutator| unsafe { Cache::of(mutator) }.retire(&self.heap));
    }

    /// The world is stopped.
    pub fn verify(&self, phase: &str) {
        if self.verifies {
            self.describe(|description| self.delegate.verify(phase, description));
        }
    }

    fn describe(&self, visit: impl FnOnce(&HeapDescription<'_>)) {
        self.retire_caches();
        let withheld = self.defrag.withheld.lock().clone();
        // SAFETY: the world is stopped, and every span has just been given back.
        unsafe { self.heap.describe(&withheld, self.defrag.has_moved(), visit) }
    }
}

impl Collector for Metronome {
    #[inline]
    fn encoding(&self) -> Encoding {
        self.shared.heap.encoding()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::COLLECTS | Capabilities::CODE_ENTRY_BARRIER
    }

    fn fast_paths(&self) -> FastPaths {
        let (snapshot, encoding) = (&self.shared.barrier.snapshot, self.encoding());
        let plain_loads = Shapes::with_plain_loads(Cache::SHAPE, StoreShape::Guarded(snapshot.guard()));
        let shapes = Shapes { load_weak: LoadShape::Guarded(snapshot.guard()), ..plain_loads };
        FastPaths { store: snapshot.store_program(encoding), ..FastPaths::from_shapes(shapes, encoding) }
    }

    fn initialising_path(&self) -> Option<Program> {
        Some(Barrier::initialising_program(self.encoding()))
    }

    fn shut_down(&self) {
        self.shared.control.close();
    }

    fn attach(&self, mutator: &Mutator) {
        Cache::attach(mutator);
        self.shared.barrier.reset(mutator);
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe {
            Cache::detach(mutator, &self.shared.heap);
            self.shared.barrier.snapshot.detach(mutator);
        }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        allocate::object(&self.shared, mutator, request).unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        let Shared { delegate, control, .. } = &*self.shared;
        match cause {
            Cause::Stress => delegate.block(mutator, &mut || control.run_quantum(cause)),
            _ if cause.is_awaited() => delegate.block(mutator, &mut || control.run_cycle(cause)),
            _ => control.request(cause),
        }
    }

    unsafe fn load(&self, mutator: &Mutator, holder: Object, slot: HeapSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.shared.after_load(mutator, Some(holder), slot.read(self.encoding()), access) }
    }

    unsafe fn store(&self, mutator: &Mutator, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            self.shared.before_store(mutator, || slot.read(self.encoding()), value);
            slot.write(self.encoding(), value);
            self.shared.after_store(mutator, slot, value);
        }
    }

    unsafe fn initialise(&self, mutator: &Mutator, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            slot.write(self.encoding(), value);
            self.shared.after_store(mutator, slot, value);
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
            self.shared.before_store(mutator, || expected, value);
            self.shared.after_store(mutator, slot, value);
            slot.compare_exchange(self.encoding(), expected, value)
        }
    }

    unsafe fn copy_elements(
        &self,
        mutator: &Mutator,
        _: Object,
        from: HeapSlot,
        _: Object,
        to: HeapSlot,
        count: usize,
    ) {
        // SAFETY: the trait's contract.
        unsafe {
            if Barrier::is_recording(mutator) {
                self.shared.record_elements(mutator, to, count);
            }
            if Barrier::is_unscanned(mutator) {
                self.shared.record_elements(mutator, from, count);
            }
            from.copy_to(to, count, self.encoding());
            let remembered = if Barrier::is_remembering(mutator) { count } else { 0 };
            for slot in (0..remembered).map(|index| to.step(index, self.encoding())) {
                self.shared.after_store(mutator, slot, slot.read(self.encoding()));
            }
        }
    }

    unsafe fn load_global(&self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.shared.after_load(mutator, None, slot.read(self.encoding()), access) }
    }

    unsafe fn store_global(&self, mutator: &Mutator, slot: GlobalSlot, value: Object, access: Access) {
        // SAFETY: the trait's contract. Roots are walked after all stacks, so `value` needs no record.
        unsafe {
            let old = slot.replace(self.encoding(), value);
            self.shared.after_global_store(mutator, slot, value);
            if access == Access::STRONG && Barrier::is_recording(mutator) {
                self.shared.record(mutator, old);
            }
        }
    }

    unsafe fn release_global(&self, slot: GlobalSlot, access: Access) {
        // SAFETY: the trait's contract.
        let old = unsafe { slot.replace(self.encoding(), Object::NULL) };
        let barrier = &self.shared.barrier;
        if access == Access::STRONG && !old.is_null() && barrier.is_tracing() {
            barrier.snapshot.publish(vec![old]);
        }
    }

    unsafe fn pin(&self, _mutator: &Mutator, object: Object) -> bool {
        self.shared.heap.region_at(object.address()).inspect(|region| _ = region.pins.fetch_add(1, Relaxed));
        true
    }

    unsafe fn unpin(&self, _mutator: &Mutator, object: Object) {
        self.shared.heap.region_at(object.address()).inspect(|region| _ = region.pins.fetch_sub(1, Relaxed));
    }

    fn repair_thread(&self, mutator: &Mutator) {
        self.shared.forward_thread(mutator);
    }

    fn repair_frames(&self, mutator: &Mutator, scan: &mut dyn FnMut(&mut dyn RootVisitor)) {
        if self.shared.defrag.has_moved() {
            return scan(&mut self.shared.forwarder());
        }
        // SAFETY: the mutator is the calling thread's, and frames refer to the heap.
        scan(&mut reading(self.encoding(), |root| unsafe { self.shared.record(mutator, root) }));
    }

    unsafe fn mount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            if Barrier::is_recording(mutator) && !self.shared.barrier.stamp().is_on(owner) {
                self.shared.record_stack(mutator, owner);
            } else if self.shared.defrag.has_moved() {
                self.shared.forward_stack(owner);
            }
        }
    }

    unsafe fn unmount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            if Barrier::is_unscanned(mutator) {
                self.shared.record_stack(mutator, owner);
            } else if Barrier::is_remembering(mutator) {
                self.shared.list_stack(owner);
            }
        }
    }

    unsafe fn register_code(&self, mutator: &Mutator, constants: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { self.repair_code(mutator, constants) };
    }

    unsafe fn repair_code(&self, mutator: &Mutator, constants: &[PlainSlot]) -> bool {
        if self.shared.defrag.has_moved() {
            // SAFETY: the trait's contract.
            unsafe { self.shared.forwarder().visit_constants(constants) };
        }
        // SAFETY: the trait's contract.
        constants.iter().all(|cell| unsafe {
            self.shared.after_load(mutator, None, cell.read(), Access::PHANTOM) == cell.read()
        })
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        visit(SpaceUsage { name: "Heap".into(), usage: self.shared.heap.usage() });
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        self.shared.describe(visit);
    }
}
