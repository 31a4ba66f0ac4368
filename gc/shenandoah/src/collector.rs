//! Shenandoah's side of the contract: its barriers, its allocator, and the order of a cycle.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use molt_gc_api::fast_path::{Guard, LoadShape, Shapes, StoreShape};
use molt_gc_api::{
    Allocation, BeanName, BeanRole, Capabilities, ClassTable, Collector, ConfigError, Delegate, Encoding,
    FastPaths, HeapConfig, HeapDescription, HeapSlot, HotSpotNames, Mutator, Object, Options, PoolName,
    PoolRole,
};
use molt_gc_kit::concurrent::{
    Arena, Concurrent, Core, FIRST_FREE_WORD, Healer, Lane, Mover, Purpose, Run, SNAPSHOT_STATE_WORD,
    Settings,
};
use molt_gc_kit::{HeapLimits, MarkCompact, RegionTable, Slots, Snapshot, buffer, with_slots};
use parking_lot::Mutex;

use crate::options;
use crate::pacer::{Pacer, Work};
use crate::region::{Change, Region, RegionRecord, State, region_size};

/// The thread word that points to the table of the collection set.
const MEMBERSHIP: u8 = FIRST_FREE_WORD;
/// The thread word that is set while a weak load or an exchange needs the collector.
const IS_ACTIVE: u8 = FIRST_FREE_WORD + 1;

/// The most addresses that leave 32-bit slots possible.
const COMPRESSIBLE_SPAN: usize = 31 << 30;

/// The share of the evacuation reserve that new objects get in a crowded heap.
const LENT_PERCENT: usize = 75;

pub struct Shenandoah {
    pub core: Core<RegionRecord>,
    pub new_objects: Lane,
    pub survivors: Lane,
    /// By this the load barrier recognises the regions that are being evacuated.
    pub collection_set: RegionTable<bool>,
    /// Set from Init Evacuation to Final Update Refs. The table is filled earlier, and cleared later.
    pub has_forwarded: AtomicBool,
    /// These two say when evacuation is worth its cost, in percent.
    pub garbage_threshold: usize,
    pub immediate_threshold: usize,
    pub pacer: Pacer,
    pub compactor: Mutex<MarkCompact>,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let (limits, get) = (HeapLimits::new(config)?, |option| options.get(option) as usize);
    // Spare addresses keep runs free for humongous objects, which never move.
    let span =
        if limits.max < COMPRESSIBLE_SPAN { COMPRESSIBLE_SPAN.min(3 * limits.max) } else { 3 * limits.max };
    let reserve = limits.max / 100 * get(&options::EVACUATION_RESERVE);
    let arena = Arena::new(limits, region_size(limits.max), span, reserve, config.wide_slots)?;
    let settings = Settings {
        workers: get(&Settings::WORKERS),
        spike_tolerance: get(&options::SPIKE_TOLERANCE) as f64,
        uncommit_delay: options.get(&options::UNCOMMIT_DELAY),
        is_continuous: get(&options::AGGRESSIVE) != 0,
    };
    Ok(Concurrent::boxed(Shenandoah {
        new_objects: Lane::default(),
        survivors: Lane::default(),
        // SAFETY: a `bool` is a byte, and zero is `false`.
        collection_set: unsafe { RegionTable::new(arena.regions.heap().end, arena.regions.shift()) }?,
        has_forwarded: false.into(),
        garbage_threshold: get(&options::GARBAGE_THRESHOLD),
        immediate_threshold: get(&options::IMMEDIATE_THRESHOLD),
        pacer: Pacer::new(Duration::from_millis(options.get(&options::PACING_DELAY))),
        compactor: Mutex::new(MarkCompact::new(&arena.regions.heap())?),
        core: Core::new(arena, (config, limits), settings, classes, delegate).heeding(limits, options),
    }))
}

impl Shenandoah {
    pub fn claim_regular(&self, purpose: Purpose) -> Option<&[Region]> {
        self.claim(1, State::Regular, purpose)
    }

    fn claim(&self, count: usize, first: State, purpose: Purpose) -> Option<&[Region]> {
        let run = self.core.arena.claim(count, purpose)?;
        run[0].apply(Change::Occupy(first));
        run[0].span.store(count, Relaxed);
        run[1..].iter().for_each(|region| region.apply(Change::Occupy(State::HumongousContinuation)));
        Some(run)
    }

    /// A region that is no humongous continuation, with those that continue it.
    pub fn run_from(&self, first: &Region) -> &[Region] {
        &self.core.arena.regions.all()[first.index()..][..first.span.load(Relaxed)]
    }

    /// Frees [the run from](Self::run_from) a region, and returns its size.
    ///
    /// # Safety
    /// Nothing in it is live.
    pub unsafe fn free(&self, first: &Region) -> usize {
        let run = self.run_from(first);
        for region in run {
            region.apply(Change::Discard);
            region.apply(Change::Recycle);
            // SAFETY: the caller's promise.
            unsafe { self.core.arena.release(region) };
        }
        run.len() * self.core.arena.regions.size()
    }

    fn collect_concurrently(&self, run: &Run<'_, Self>) {
        let arena = &self.core.arena;
        run.checkpoint("Outside of Cycle");
        with_slots!(self.encoding(), S => run.mark(("Init Mark", "Final Mark"), || {
            let expected = Some(run.expected_live_bytes()).filter(|&bytes| bytes != 0).unwrap_or(arena.used());
            self.pacer.begin(&self.core, Work::Marking { expected, most: arena.used() }, arena.free() / 2);
            Current::<S>(PhantomData)
        }));
        let set = run.cycle.phase("Choose Collection Set", || self.choose_collection_set(run));
        if !set.is_empty() {
            self.collect_set(run, &set);
        }
        if self.is_crowded() {
            arena.lend_reserve(LENT_PERCENT);
        }
        run.cycle.count("pacing_ns", self.pacer.end());
    }
}

/// The marker's view of slots, which the last cycle left all up to date.
#[derive(Clone, Copy)]
struct Current<S>(PhantomData<fn() -> S>);

impl<S: Slots + Copy> Healer for Current<S> {
    #[inline(always)]
    fn encoding(self) -> Encoding {
        S::ENCODING
    }

    #[inline(always)]
    unsafe fn resolve(self, bits: u64, encoding: Encoding) -> (Object, u64) {
        (encoding.decode(bits), bits)
    }
}

impl Mover for Shenandoah {
    type Record = RegionRecord;

    const NAME: &'static str = "Shenandoah";
    const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::new(
        &[PoolName::new(Self::NAME, "Shenandoah", PoolRole::Old)],
        &[
            BeanName::new("", "Shenandoah Cycles", BeanRole::ConcurrentCycles),
            BeanName::new("", "Shenandoah Pauses", BeanRole::ConcurrentPauses),
        ],
    );
    const CAPABILITIES: Capabilities = Capabilities::PLAIN_FRESH_STORES;
    const DEGENERATES: bool = true;

    #[inline(always)]
    fn core(&self) -> &Core<RegionRecord> {
        &self.core
    }

    #[inline(always)]
    fn encoding(&self) -> Encoding {
        self.core.arena.regions.encoding()
    }

    fn fast_paths(&self) -> FastPaths {
        let (encoding, snapshot) = (self.encoding(), &self.core.liveness.snapshot);
        let shift = self.core.arena.regions.shift() as u8 - encoding.address_shift;
        let shapes = Shapes {
            allocate: buffer::SHAPE,
            load: LoadShape::Guarded(Guard::Table { word: MEMBERSHIP, shift }),
            load_weak: LoadShape::Guarded(Guard::Flag(IS_ACTIVE)),
            store: StoreShape::Guarded(snapshot.guard()),
            compare_exchange: StoreShape::Guarded(Guard::Flag(IS_ACTIVE)),
        };
        FastPaths { store: snapshot.store_program(encoding), ..FastPaths::from_shapes(shapes, encoding) }
    }

    fn set_barriers(&self, mutator: &Mutator) {
        let liveness = &self.core.liveness;
        mutator.set_word(
            SNAPSHOT_STATE_WORD,
            if liveness.is_marking() { Snapshot::RECORDING } else { Snapshot::OFF },
        );
        mutator.set_word(MEMBERSHIP, self.collection_set.address());
        mutator.set_word(IS_ACTIVE, (liveness.guards_referents() || self.has_forwarded.load(Relaxed)).into());
    }

    fn flipped(&self, _flips: u64) {
        [&self.new_objects, &self.survivors].into_iter().for_each(Lane::retire);
    }

    fn try_allocate(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        let (arena, size) = (&self.core.arena, self.core.arena.regions.size());
        self.pacer.pace(&self.core, mutator, request.size);
        // SAFETY: the mutator is the calling thread's, and the regions that are claimed are its own.
        unsafe {
            if request.size <= size {
                return self
                    .new_objects
                    .allocate(arena, (mutator, request), || self.claim_regular(Purpose::Allocation));
            }
            let run = self.claim(request.size.div_ceil(size), State::HumongousStart, Purpose::Allocation)?;
            Some(arena.place_alone(run, request, (&*self.core.delegate, mutator)))
        }
    }

    fn run_cycle(&self, run: &Run<'_, Self>) {
        if run.is_thorough() { self.collect_fully(run) } else { self.collect_concurrently(run) }
    }

    #[inline(always)]
    unsafe fn forward(&self, copier: &Mutator, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            let is_moving =
                self.collection_set.get_unchecked(object.address()) && self.has_forwarded.load(Relaxed);
            if is_moving { self.evacuate(copier, object, || {}) } else { object }
        }
    }

    #[inline(always)]
    unsafe fn resolve(&self, copier: &Mutator, bits: u64, encoding: Encoding) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.forward(copier, encoding.decode(bits)) }
    }

    #[inline(always)]
    unsafe fn heal(&self, slot: HeapSlot, encoding: Encoding, bits: u64, object: Object) {
        if bits != encoding.encode(object) {
            // SAFETY: the trait's contract.
            unsafe { slot.exchange_bits(encoding, bits, encoding.encode(object)) };
        }
    }

    #[inline(always)]
    fn bits_of(&self, object: Object, encoding: Encoding) -> u64 {
        encoding.encode(object)
    }

    unsafe fn copy_plainly(&self, from: HeapSlot, to: HeapSlot, count: usize) -> bool {
        let is_plain = !self.core.liveness.is_marking() && !self.has_forwarded.load(Relaxed);
        // SAFETY: the trait's contract.
        is_plain.then(|| unsafe { from.copy_to(to, count, self.encoding()) }).is_some()
    }

    unsafe fn pin(&self, object: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.core.arena.regions.containing(object.address()) }.pin();
    }

    unsafe fn unpin(&self, object: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.core.arena.regions.containing(object.address()) }.unpin();
    }

    fn describe(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        let arena = &self.core.arena;
        let regions = arena.regions.describe(|region| match region.state() {
            State::HumongousContinuation => None,
            state => Some(arena.describe(state.name(), self.run_from(region))),
        });
        visit(&HeapDescription {
            forwarding: self.has_forwarded.load(Relaxed),
            marks: arena.describe_marks(),
            ..HeapDescription::new(self.encoding(), &regions)
        });
    }
}
