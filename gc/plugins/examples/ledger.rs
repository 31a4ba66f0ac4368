//! A collector that never frees, and keeps the books that counting references would need. At each `System.gc()`
//! it holds the VM to its promises about roots, and prints what it has seen. No fast path of its has a known shape.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use molt_gc_api::fast_path::{
    AtomicOp, Builder, HOLDER, Op, Order, Program, SLOT, Shapes, StoreShape, VALUE, Width,
};
use molt_gc_api::*;
use molt_gc_kit::{ChangedRoots, Reservation, RootWalks, Space, WorkerLog, buffer, reading};

const CAPACITY: usize = 1 << 30;

export_plugin!(CollectorFactory {
    name: "ledger",
    summary: "checks what the VM says of roots",
    spellings: &[],
    options: OPTIONS,
    create
});

const OPTIONS: &[OptionSpec] = &[OptionSpec {
    name: "logs",
    kind: choice!("every-store", "slots", "objects"),
    default: "every-store",
    help: "what its barrier would have to see once",
    spellings: &[],
}];

struct Ledger {
    space: Space,
    excuses: Capabilities,
    /// How often the store path and the initialising path have run.
    paths_run: Box<[AtomicU64; 2]>,
    changed: ChangedRoots,
    /// What each global slot and each constant in code holds, by its address, as far as the VM has said.
    roots: Mutex<HashMap<usize, Object>>,
    /// The references of each parked stack, sorted.
    parked: Mutex<HashMap<Object, Vec<Object>>>,
    mounts: AtomicU64,
    encoding: Encoding,
    delegate: Arc<dyn Delegate>,
    _memory: Reservation,
}

fn create(
    config: &HeapConfig,
    options: &Options,
    _: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let (_memory, encoding) = Reservation::for_heap(Space::footprint(CAPACITY), config.wide_slots)?;
    // SAFETY: the reservation is new, and is kept beside the space.
    let space = unsafe { Space::new("Heap", _memory.range(), CAPACITY) };
    let excuses = [
        Capabilities::empty(),
        Capabilities::PLAIN_REPEATED_STORES,
        Capabilities::PLAIN_STORES_TO_SAME_HOLDER,
    ];
    let (excuses, (paths_run, changed, roots, parked, mounts)) =
        (excuses[options.get(&OPTIONS[0]) as usize], Default::default());
    Ok(Box::new(Ledger {
        space,
        excuses,
        paths_run,
        changed,
        roots,
        parked,
        mounts,
        encoding,
        delegate,
        _memory,
    }))
}

/// Gathers each slot that is not null, and fails on one that comes twice.
struct Census(HashMap<usize, Object>);

impl RootVisitor for Census {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        for (slot, object) in slots.iter().map(|slot| (slot.address(), unsafe { slot.read() })) {
            assert!(
                object.is_null() || self.0.insert(slot, object).is_none(),
                "the root {slot:#x} came twice"
            );
        }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the trait's contract, and global slots have no colour here.
        unsafe {
            self.visit_plain(
                &slots.iter().map(|it| PlainSlot::from_address(it.address())).collect::<Vec<_>>(),
            )
        }
    }
}

impl Ledger {
    fn counting_store(&self, path: usize) -> Program {
        let (mut code, width) = (Builder::default(), Width::of_slot(self.encoding));
        let (counter, one) = (code.constant(self.paths_run[path].as_ptr() as u64), code.constant(1));
        code.atomic(AtomicOp::Add, Width::U64, Order::Relaxed, counter, one);
        let class = code.header_bits(HOLDER, u64::MAX << Header::CLASS_SHIFT);
        let mut wrong = vec![code.if_zero(class)];
        if path == 1 {
            let old =
                code.compute(|to| Op::OrderedLoad { to, width, order: Order::AcquireRelease, address: SLOT });
            wrong.push(code.unless_zero(old));
        }
        let value = code.encode(self.encoding, VALUE);
        code.emit(Op::OrderedStore { width, order: Order::Sequential, address: SLOT, value });
        code.finish(VALUE, wrong)
    }

    fn census(&self, kinds: &[RootKind]) -> HashMap<usize, Object> {
        let mut census = Census(HashMap::new());
        RootWalks::new(&*self.delegate, kinds, RootMode::All).visit(&mut census, &mut WorkerLog::default());
        census.0
    }

    unsafe fn stack_of(&self, owner: Object) -> Vec<Object> {
        let mut objects = Vec::new();
        // SAFETY: the callers pass a continuation.
        unsafe {
            self.delegate.scan_continuation(
                owner,
                RootMode::All,
                &mut reading(self.encoding, |it| objects.push(it)),
            )
        };
        objects.retain(|object| !object.is_null());
        objects.sort();
        objects
    }
}

impl Collector for Ledger {
    fn encoding(&self) -> Encoding {
        self.encoding
    }

    fn capabilities(&self) -> Capabilities {
        self.excuses
    }

    fn fast_paths(&self) -> FastPaths {
        let mut paths =
            FastPaths::from_shapes(Shapes::with_plain_loads(buffer::SHAPE, StoreShape::Plain), self.encoding);
        paths.store = self.counting_store(0);
        let mut code = Builder::default();
        let bits = code.compute(|to| Op::OrderedLoad {
            to,
            width: Width::of_slot(self.encoding),
            order: Order::Sequential,
            address: SLOT,
        });
        let object = code.decode(self.encoding, bits);
        FastPaths { load: code.finish(object, []), ..paths }
    }

    fn initialising_path(&self) -> Option<Program> {
        Some(self.counting_store(1))
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        // SAFETY: the mutator is the calling thread's.
        unsafe { buffer::allocate(mutator, &self.space, request) }.unwrap_or(Object::NULL)
    }

    #[expect(clippy::print_stdout, reason = "the test reads the books")]
    fn collect(&self, mutator: &Mutator, cause: Cause) {
        if cause != Cause::Explicit {
            return;
        }
        self.delegate.stop_world(Some(mutator));
        let mut roots = self.roots.lock().unwrap();
        for (slot, before) in self.changed.take() {
            // SAFETY: a global slot stays readable.
            let now = unsafe { slot.read(self.encoding) };
            assert_eq!(
                roots.insert(slot.address(), now).unwrap_or_default(),
                before,
                "a root changed unseen"
            );
        }
        roots.retain(|_, object| !object.is_null());
        self.census(&RootKind::ALL);
        assert!(self.census(&RootKind::ALL[1..]) == *roots, "the roots are not those that the VM announced");
        let ([stores, initial], mounts) =
            (self.paths_run.each_ref().map(|it| it.swap(0, Relaxed)), self.mounts.swap(0, Relaxed));
        println!("{stores} stores, {initial} initial, {mounts} mounts, {} roots", roots.len());
        drop(roots);
        self.delegate.resume_world(Some(mutator));
    }

    unsafe fn load(&self, _: &Mutator, _: Object, slot: HeapSlot, access: Access) -> Object {
        assert_ne!(access, Access::STRONG, "a load did not take its fast path");
        // SAFETY: the trait's contract.
        unsafe { slot.read(self.encoding) }
    }

    unsafe fn store(&self, _: &Mutator, _: Object, _: HeapSlot, _: Object) {
        panic!("a store did not take its fast path");
    }

    unsafe fn initialise(&self, _: &Mutator, _: Object, _: HeapSlot, _: Object) {
        panic!("an initial store met a slot that is not null");
    }

    unsafe fn swap(&self, _: &Mutator, _: Object, slot: HeapSlot, value: Object) -> Object {
        let mut expected = Object::NULL;
        // SAFETY: the trait's contract.
        while let found = unsafe { slot.compare_exchange(self.encoding, expected, value) }
            && found != expected
        {
            expected = found;
        }
        expected
    }

    unsafe fn copy_elements(
        &self,
        _: &Mutator,
        _: Object,
        from: HeapSlot,
        _: Object,
        to: HeapSlot,
        count: usize,
    ) {
        // SAFETY: the trait's contract.
        unsafe { from.copy_to(to, count, self.encoding) }
    }

    unsafe fn clone_fields(&self, _: &Mutator, layout: &Layout, source: Object, target: Object) {
        let [from, to] = [source, target].map(|object| (object.address() + HEADER_BYTES) as *mut u8);
        // SAFETY: the trait's contract.
        unsafe { from.copy_to(to, layout.size as usize - HEADER_BYTES) }
    }

    unsafe fn store_global(&self, _: &Mutator, slot: GlobalSlot, value: Object, _: Access) {
        // SAFETY: the trait's contract.
        unsafe { self.changed.write(self.encoding, slot, value) }
    }

    unsafe fn release_global(&self, slot: GlobalSlot, _: Access) {
        // SAFETY: the trait's contract.
        unsafe { self.changed.write(self.encoding, slot, Object::NULL) }
    }

    unsafe fn register_code(&self, _: &Mutator, constants: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        self.roots
            .lock()
            .unwrap()
            .extend(constants.iter().map(|slot| (slot.address(), unsafe { slot.read() })));
    }

    unsafe fn unregister_code(&self, constants: &[PlainSlot]) {
        constants.iter().for_each(|slot| _ = self.roots.lock().unwrap().remove(&slot.address()));
    }

    unsafe fn unmount_continuation(&self, _: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        let stack = unsafe { self.stack_of(owner) };
        assert!(self.parked.lock().unwrap().insert(owner, stack).is_none(), "a stack parked twice");
    }

    unsafe fn mount_continuation(&self, _: &Mutator, owner: Object) {
        // SAFETY: the trait's contract.
        let stack = Some(unsafe { self.stack_of(owner) }).filter(|stack| !stack.is_empty());
        assert!(
            stack.is_some() && self.parked.lock().unwrap().remove(&owner) == stack,
            "a parked stack changed"
        );
        self.mounts.fetch_add(1, Relaxed);
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        visit(self.space.usage(CAPACITY));
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        // SAFETY: the world is stopped.
        self.delegate.each_mutator(&mut |mutator| unsafe { buffer::retire(mutator) });
        visit(&HeapDescription::new(self.encoding, &[self.space.describe()]));
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe { buffer::retire(mutator) }
    }
}
