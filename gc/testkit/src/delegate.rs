//! The mock's side of the contract. It panics when a collector calls it out of turn.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use molt_gc_api::{
    Budget, Cause, Collector, Delegate, Event, HeapDescription, Mutator, Nanos, Object, Progress, RootKind,
    RootMode, RootVisitor, RootWalk, Step, Trace, TraceSpec, Tracer,
};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard, RwLock};

use crate::breakpoints::Breakpoints;
use crate::classes::{Classes, PAYLOAD};
use crate::realm::{self, FRAME_SLOTS, LOCALS, REALM_SHIFT, Realm};
use crate::steps::OpenTrace;
use crate::world::World;
use crate::{Bare, CycleRecord, verify};

/// One in this many calls of `try_stop_world` gives up.
const IMPATIENCE: u64 = 16;

pub struct MockDelegate {
    /// Set from the collector's start to its end, since each holds the other.
    pub collector: RwLock<Option<Arc<Bare>>>,
    pub world: World,
    pub breakpoints: Breakpoints,
    pub realms: Box<[Realm]>,
    pub classes: Classes,
    pub cycles: Mutex<BTreeMap<u64, CycleRecord>>,
    pub traces_ended: AtomicU64,
    pub traces: Mutex<HashMap<Trace, OpenTrace>>,
    /// The numbers of the classes that are unlinked, and not yet freed.
    pub unlinked: Mutex<Vec<usize>>,
    walks: Mutex<HashMap<RootWalk, OpenWalk>>,
    next_handle: AtomicU64,
    tried_stops: AtomicU64,
    started: Instant,
}

/// What a root walk visits, and the realms that nobody has claimed.
type OpenWalk = (RootKind, RootMode, std::ops::Range<usize>);

/// The payload word of an instance.
///
/// # Safety
/// The object has one.
pub unsafe fn payload<'a>(object: Object) -> &'a AtomicU64 {
    // SAFETY: the caller's promise.
    unsafe { AtomicU64::from_ptr((object.address() + PAYLOAD) as *mut u64) }
}

impl MockDelegate {
    pub fn new(threads: usize) -> Self {
        Self {
            collector: RwLock::default(),
            world: World::default(),
            breakpoints: Breakpoints::default(),
            realms: (0..threads).map(|_| Realm::default()).collect(),
            classes: Classes::new(threads),
            cycles: Mutex::default(),
            traces_ended: 0.into(),
            traces: Mutex::default(),
            unlinked: Mutex::default(),
            walks: Mutex::default(),
            next_handle: 0.into(),
            tried_stops: 0.into(),
            started: Instant::now(),
        }
    }

    /// # Safety
    /// The object is whole.
    pub unsafe fn realm_of(&self, object: Object) -> &Realm {
        // SAFETY: the caller's promise.
        &self.realms[(unsafe { object.header() }.hash() >> REALM_SHIFT) as usize]
    }

    /// Calls the collector, as the VM does from inside a call of the collector's own.
    pub fn call_back(&self, call: impl FnOnce(&dyn Collector)) {
        self.collector.read_recursive().as_ref().inspect(|bare| call(&*bare.0));
    }

    /// Ends a stop of the mock's own, and lets no other begin before the caller's next safepoint.
    pub fn resume_at_once(&self, mutator: &Mutator) {
        self.world.resume(true);
        self.repair(mutator);
    }

    fn repair(&self, mutator: &Mutator) {
        if self.realm_with(mutator).needs_repair.swap(false, Relaxed) {
            self.call_back(|collector| collector.repair_thread(mutator));
        }
    }

    fn realm_with(&self, mutator: &Mutator) -> &Realm {
        let realm = self.attached().find(|realm| std::ptr::eq(realm.mutator(), mutator));
        realm.expect("the collector passed a mutator that has detached, or whose words have moved")
    }

    fn record(&self, cycle: u64) -> MappedMutexGuard<'_, CycleRecord> {
        MutexGuard::map(self.cycles.lock(), |cycles| cycles.get_mut(&cycle).expect("a cycle that has begun"))
    }

    fn attached(&self) -> impl Iterator<Item = &Realm> {
        self.realms.iter().filter(|realm| realm.attached.load(Relaxed))
    }
}

impl Delegate for MockDelegate {
    fn stop_world(&self, requester: Option<&Mutator>) {
        self.world.stop(requester.is_some());
    }

    fn try_stop_world(&self, _patience: Nanos) -> Nanos {
        self.world.stop(false);
        if self.tried_stops.fetch_add(1, Relaxed) % IMPATIENCE != IMPATIENCE - 1 {
            return 0;
        }
        self.world.resume(false);
        self.now()
    }

    fn resume_world(&self, requester: Option<&Mutator>) {
        self.world.assert_stopped("resume_world");
        self.world.resume(false);
        if let Some(mutator) = requester {
            self.world.enter();
            self.repair(mutator);
        }
    }

    fn block(&self, mutator: &Mutator, wait: &mut dyn FnMut()) {
        self.world.leave();
        wait();
        self.world.enter();
        self.repair(mutator);
    }

    fn each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.world.assert_stopped("each_mutator");
        self.attached().for_each(|realm| visit(realm.mutator()));
    }

    fn handshake(&self, requester: Option<&Mutator>, visit: &mut dyn FnMut(&Mutator)) {
        let mut visit_each = || {
            for realm in self.attached().collect::<Vec<_>>() {
                self.world.handshake(|| _ = realm.attached.load(Relaxed).then(|| visit(realm.mutator())));
            }
        };
        match requester {
            Some(mutator) => self.block(mutator, &mut visit_each),
            None => visit_each(),
        }
    }

    fn arm_thread_repair(&self) {
        self.world.assert_stopped("arm_thread_repair");
        self.attached().for_each(|realm| realm.needs_repair.store(true, Relaxed));
    }

    fn arm_code_barriers(&self) {
        self.world.assert_stopped("arm_code_barriers");
        self.realms.iter().flat_map(|realm| &realm.code_is_armed).for_each(|it| it.store(true, Relaxed));
    }

    fn begin_roots(&self, kind: RootKind, mode: RootMode) -> RootWalk {
        let walk = RootWalk(self.next_handle.fetch_add(1, Relaxed));
        self.walks.lock().insert(walk, (kind, mode, 0..self.realms.len()));
        walk
    }

    fn walk_roots(&self, walk: RootWalk, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        while !budget.is_spent() {
            let mut walks = self.walks.lock();
            let &mut (kind, mode, ref mut unclaimed) = walks.get_mut(&walk).expect("an open root walk");
            let Some(number) = unclaimed.next() else { return Progress::Done };
            drop(walks);
            if kind == RootKind::Threads {
                self.world.assert_stopped("walk_roots on threads");
            }
            self.realms[number].visit(kind, mode, self.classes.encoding(), visitor);
            budget.spend(LOCALS);
        }
        Progress::More
    }

    fn end_roots(&self, walk: RootWalk) {
        self.walks.lock().remove(&walk).expect("an open root walk");
    }

    fn scan_mutator(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        self.realm_with(mutator).visit(RootKind::Threads, mode, self.classes.encoding(), visitor);
    }

    fn scan_newest_frames(&self, mutator: &Mutator, mode: RootMode, visitor: &mut dyn RootVisitor) {
        let realm = self.realm_with(mutator);
        let mut unscanned = realm.unscanned.lock();
        assert!(*unscanned == 0, "the collector began to scan a stack before its last scan was finished");
        realm.visit_thread(FRAME_SLOTS, mode, visitor);
        *unscanned = LOCALS - FRAME_SLOTS;
    }

    fn scan_older_frames(&self, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        for realm in &self.realms {
            while let mut unscanned = realm.unscanned.lock()
                && *unscanned > 0
            {
                if budget.is_spent() {
                    return Progress::More;
                }
                realm.visit_older_frame(&mut unscanned, visitor);
                // A frame stands for many, so that most budgets run out.
                budget.spend(1000);
            }
        }
        Progress::Done
    }

    unsafe fn scan_continuation(&self, owner: Object, mode: RootMode, visitor: &mut dyn RootVisitor) {
        // SAFETY: the trait's contract; an owner's payload is the number of its stack.
        let (realm, stack) = unsafe { (self.realm_of(owner), payload(owner).load(Relaxed) as usize) };
        let (cells, is_old, is_young) =
            (&realm.stacks[stack], &realm.stacks_are_old[stack], mode == RootMode::Young);
        // SAFETY: the trait's contract.
        let is_owner = realm.stack_owner_hashes[stack].load(Relaxed) == unsafe { owner.header() }.hash();
        if is_owner && realm.mounted_stack() != Some(stack) && !(is_young && is_old.load(Relaxed)) {
            realm::visit_plain(cells, visitor);
            let mut objects = cells.iter().map(realm::read);
            is_old.fetch_or(is_young && objects.all(|it| it.is_null() || visitor.is_tenured(it)), Relaxed);
        }
    }

    fn wants_unloading(&self, cause: Cause) -> bool {
        cause.demands_full_collection() || self.traces_ended.load(Relaxed).is_multiple_of(2)
    }

    fn begin_trace(&self, spec: &TraceSpec) -> Trace {
        let trace = Trace(self.next_handle.fetch_add(1, Relaxed));
        self.traces.lock().insert(trace, OpenTrace::new(*spec));
        trace
    }

    unsafe fn discover(&self, trace: Trace, _worker: u32, reference: Object) -> bool {
        // SAFETY: the trait's contract.
        self.with_trace(trace, |open| unsafe { open.discover(self, reference) })
    }

    fn run_step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        self.step(trace, step, tracer, budget)
    }

    fn end_trace(&self, trace: Trace) {
        let mut traces = self.traces.lock();
        traces.remove(&trace).expect("an open trace").assert_finished();
        self.traces_ended.fetch_add(1, Relaxed);
    }

    fn verify(&self, phase: &str, heap: &HeapDescription<'_>) {
        self.world.assert_stopped("verify");
        // SAFETY: the world is stopped.
        if let Err(fault) = unsafe { verify::verify(self, heap) } {
            panic!("{phase}: {fault}");
        }
    }

    fn now(&self) -> Nanos {
        self.started.elapsed().as_nanos() as Nanos
    }

    fn report(&self, event: &Event<'_>) {
        match *event {
            Event::CycleBegin { cycle, name, cause, .. } => {
                let record = CycleRecord {
                    name: name.to_string(),
                    cause,
                    pauses: Vec::new(),
                    counters: HashMap::new(),
                    items: Vec::new(),
                };
                let mut cycles = self.cycles.lock();
                assert!(cycles.insert(cycle, record).is_none(), "cycle {cycle} began twice");
                self.breakpoints.note_cycle(1);
            }
            Event::Pause { name, .. } if name.as_str() == "False Start" => {}
            Event::Pause { cycle, name, .. } => self.record(cycle).pauses.push(name.to_string()),
            Event::Counter { cycle, name, value } => {
                self.record(cycle).counters.insert(name.to_string(), value);
            }
            Event::CycleEnd { .. } => self.breakpoints.note_cycle(-1),
            Event::Phase { cycle, name, items, .. } => {
                let items =
                    items.iter().map(|item| (name.to_string(), item.name.to_string(), item.counts.to_vec()));
                self.record(cycle).items.extend(items);
            }
        }
    }

    fn breakpoint(&self, name: &str) {
        self.breakpoints.arrive(name);
    }

    fn wants_breakpoint(&self, name: &str) -> bool {
        self.breakpoints.is_wanted(name)
    }
}
