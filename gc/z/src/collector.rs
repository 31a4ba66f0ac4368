//! Z's side of the contract.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use molt_gc_api::fast_path::Program;
use molt_gc_api::{
    Allocation, BeanName, BeanRole, ClassTable, Collector, ConfigError, Delegate, Encoding, FastPaths,
    HeapConfig, HeapDescription, HeapSlot, HotSpotNames, Kind, List, Move, Moves, Mutator, Object, Options,
    PoolName, PoolRole,
};
use molt_gc_kit::HeapLimits;
use molt_gc_kit::concurrent::{
    Arena, Concurrent, Core, Flush, Generational, Healer, Lane, Mover, Repairs, Run, Scope, Settings,
};
use parking_lot::Mutex;

use crate::ageing::{Ageing, OLD};
use crate::barrier::Remapper;
use crate::colour::{NARROW, NARROW_REACH, SharedPalette, WIDE, YOUNG};
use crate::forwarding::{Forwarding, Lag};
use crate::options::{
    AGGRESSIVE, FRAGMENTATION_LIMIT, GENERATIONAL, SPIKE_TOLERANCE, TENURING_THRESHOLD, UNCOMMIT_DELAY,
};
use crate::page::{Granule, GranuleRecord, Lanes, Page, granule_size};
use crate::remembered::Remembered;

/// How many times more addresses the heap has than it may use, if its slots can reach that many.
const ADDRESS_SLACK: usize = 4;
/// The addresses that a heap with narrow slots can have, and the largest heap that they leave enough slack for.
const NARROW_SPAN: usize = NARROW_REACH - (260 << 20);
const LARGEST_NARROW_HEAP: usize = 3 << 29;
/// Pages are freed as relocation goes, so it needs only a few to start with.
const RESERVE_GRANULES: usize = 4;

const GENERATIONAL_NAMES: HotSpotNames = HotSpotNames::new(
    &[
        PoolName::new("Young", "ZGC Young Generation", PoolRole::Eden),
        PoolName::new("Old", "ZGC Old Generation", PoolRole::Old),
    ],
    &[
        BeanName::new("Minor", "ZGC Minor Cycles", BeanRole::ConcurrentCycles),
        BeanName::new("Minor", "ZGC Minor Pauses", BeanRole::ConcurrentPauses),
        BeanName::new("Major", "ZGC Major Cycles", BeanRole::ConcurrentCycles),
        BeanName::new("Major", "ZGC Major Pauses", BeanRole::ConcurrentPauses),
    ],
);

pub struct Z {
    pub core: Core<GranuleRecord>,
    pub encoding: Encoding,
    pub palette: SharedPalette,
    pub lanes: Lanes,
    pub remembered: Remembered,
    pub ageing: Mutex<Ageing>,
    /// The owners of the tables that granules point to, for each [`Lag`].
    pub tables: [Mutex<Vec<Arc<Forwarding>>>; 2],
    /// Whether the latest relocation set has old pages.
    pub moves_old: AtomicBool,
    pub is_relocating: AtomicBool,
    pub fragmentation_limit: usize,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let limits = HeapLimits::new(config)?;
    let (granule, wants_wide) =
        (granule_size(limits.max), config.wide_slots || limits.max > LARGEST_NARROW_HEAP);
    let span = (ADDRESS_SLACK * limits.max).min(if wants_wide { usize::MAX } else { NARROW_SPAN });
    let arena = Arena::new(limits, granule, span, RESERVE_GRANULES * granule, wants_wide)?;
    let settings = Settings {
        workers: options.get(&Settings::WORKERS) as usize,
        spike_tolerance: options.get(&SPIKE_TOLERANCE) as f64,
        uncommit_delay: 1000 * options.get(&UNCOMMIT_DELAY),
        is_continuous: options.get(&AGGRESSIVE) != 0,
    };
    let (heap, shift) = (arena.regions.heap(), arena.regions.shift());
    let core = Core::new(arena, (config, limits), settings, classes, delegate).heeding(limits, options);
    Ok(Concurrent::boxed(Z {
        core: if options.get(&GENERATIONAL) != 0 { core.with_generations() } else { core },
        encoding: if heap.end <= NARROW_REACH { NARROW } else { WIDE },
        palette: SharedPalette::new(),
        lanes: Lanes::default(),
        remembered: Remembered::new(&heap, shift)?,
        ageing: Ageing::new(options.get(&TENURING_THRESHOLD) as u8).into(),
        tables: Default::default(),
        moves_old: false.into(),
        is_relocating: false.into(),
        fragmentation_limit: options.get(&FRAGMENTATION_LIMIT) as usize,
    }))
}

impl Z {
    fn collect(&self, run: &Run<'_, Self>, healer: impl Healer) {
        if self.core.has_generations() {
            return run.collect_generations(healer);
        }
        self.retire_old_lanes();
        run.mark(("Mark Start", "Mark End"), || healer);
        self.relocate(run, Scope::Whole);
    }
}

impl Generational for Z {
    fn scan_remembered(&self, run: &Run<'_, Self>, reach: &(dyn Fn(&[Object]) + Sync)) {
        self.scan_slots(run, reach);
    }

    fn heal_remembered_stacks(&self, copier: &Mutator) {
        self.heal_stacks(copier);
    }

    fn reclaim(&self, run: &Run<'_, Self>, scope: Scope) {
        self.relocate(run, scope);
    }

    fn retire_old_lanes(&self) {
        self.lanes.retire(OLD..OLD + 1);
    }
}

impl Mover for Z {
    type Record = GranuleRecord;

    const NAME: &'static str = "Z";
    const HOTSPOT_NAMES: HotSpotNames = HotSpotNames::new(
        &[PoolName::new(Self::NAME, "ZGC Old Generation", PoolRole::Old)],
        &[
            BeanName::new("", "ZGC Major Cycles", BeanRole::ConcurrentCycles),
            BeanName::new("", "ZGC Major Pauses", BeanRole::ConcurrentPauses),
        ],
    );
    const DEGENERATES: bool = false;

    fn hotspot_names(&self) -> HotSpotNames {
        if self.core.has_generations() { GENERATIONAL_NAMES } else { Self::HOTSPOT_NAMES }
    }

    #[inline(always)]
    fn core(&self) -> &Core<GranuleRecord> {
        &self.core
    }

    #[inline(always)]
    fn encoding(&self) -> Encoding {
        self.encoding
    }

    fn fast_paths(&self) -> FastPaths {
        self.programs()
    }

    fn initialising_path(&self) -> Option<Program> {
        Some(self.initialising_program())
    }

    fn set_barriers(&self, mutator: &Mutator) {
        self.set_words(mutator);
    }

    fn flipped(&self, _flips: u64) {
        self.lanes.retire(0..OLD);
        self.palette.set(self.palette.get().flipped(self.moves_old.load(Relaxed)));
    }

    fn try_allocate(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        self.allocate_in_page(mutator, request)
    }

    fn run_cycle(&self, run: &Run<'_, Self>) {
        match self.encoding.is_narrow() {
            true => self.collect(run, Remapper::<true>(self)),
            false => self.collect(run, Remapper::<false>(self)),
        }
    }

    #[inline(always)]
    unsafe fn forward(&self, copier: &Mutator, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.follow(copier, object, Lag::Last) }
    }

    unsafe fn forward_old(&self, copier: &Mutator, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.follow(copier, object, Lag::LastOld) }
    }

    #[inline(always)]
    unsafe fn resolve(&self, copier: &Mutator, bits: u64, encoding: Encoding) -> Object {
        let object = encoding.decode(bits);
        match self.lag_of(bits) {
            // SAFETY: the trait's contract.
            Some(lag) if !object.is_null() => unsafe { self.follow(copier, object, lag) },
            _ => object,
        }
    }

    #[inline(always)]
    unsafe fn heal(&self, slot: HeapSlot, encoding: Encoding, bits: u64, object: Object) {
        if self.lag_of(bits).is_some() {
            // SAFETY: the trait's contract.
            unsafe { slot.exchange_bits(encoding, bits, self.healed(object, encoding)) };
        }
    }

    #[inline(always)]
    fn bits_of(&self, object: Object, encoding: Encoding) -> u64 {
        if object.is_null() { 0 } else { encoding.encode(object) | self.palette.get().stored() }
    }

    unsafe fn copy_plainly(&self, _: HeapSlot, _: HeapSlot, _: usize) -> bool {
        false
    }

    unsafe fn copy_in_bulk(&self, mutator: &Mutator, from: HeapSlot, to: HeapSlot, count: usize) -> bool {
        // SAFETY: the trait's contract.
        unsafe { self.copy_coloured(mutator, from, to, count) }
    }

    #[inline(always)]
    unsafe fn remember(&self, slot: HeapSlot) {
        // SAFETY: the trait's contract.
        unsafe { self.remember_slot(slot) }
    }

    #[inline(always)]
    unsafe fn flush(&self, mutator: &Mutator, occasion: Flush) {
        // SAFETY: the trait's contract.
        unsafe { self.flush_stores(mutator, occasion) }
    }

    unsafe fn remember_stack(&self, owner: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.remember_owner(owner) }
    }

    unsafe fn pin(&self, object: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.core.arena.regions.containing(object.address()) }.pins.fetch_add(1, Relaxed);
    }

    unsafe fn unpin(&self, object: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.core.arena.regions.containing(object.address()) }.pins.fetch_sub(1, Relaxed);
    }

    fn describe(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        let arena = &self.core.arena;
        let describe = |page: Page<'_>| arena.describe(page.name(), page.granules);
        let pages: Vec<_> = self.pages(Granule::is_in_use).map(describe).collect();
        visit(&HeapDescription {
            marks: arena.describe_marks(),
            ..HeapDescription::new(self.encoding, &pages)
        });
    }

    /// A description has no slot that lags behind in its young colour.
    fn describe_moves(&self, visit: &mut dyn FnMut(&Moves<'_>)) {
        let tables = self.tables[Lag::LastOld as usize].lock();
        let entries = tables.iter().flat_map(|table| table.objects());
        let mut moves: Vec<_> =
            entries.filter_map(|(from, entry)| Some(Move { from, to: entry.get()? })).collect();
        moves.sort_unstable_by_key(|it| it.from);
        visit(&Moves { stale_colours: self.palette.get().stale() & !YOUNG, moves: List::new(&moves) });
    }

    /// Finishes the relocation, and heals what the described moves cannot account for.
    fn settle(&self) {
        let copier = &Mutator::default();
        Repairs::heal_constants(self, copier);
        // SAFETY: the world is stopped, all roots are moved, and no worker runs.
        unsafe {
            if self.is_relocating.load(Relaxed) {
                self.tables[Lag::Last as usize]
                    .lock()
                    .iter()
                    .for_each(|table| self.relocate_page(None, table));
            }
            Lane::retire_copies(copier);
            Repairs::heal_globals(self, copier);
            let heal = |slot: HeapSlot| {
                let bits = slot.bits(self.encoding);
                if let Some(Lag::Last) = self.lag_of(bits) {
                    self.heal(slot, self.encoding, bits, self.resolve(copier, bits, self.encoding));
                }
            };
            self.describe(&mut |heap| {
                let walk = heap.each_object(self.core.classes, |object| {
                    let layout = self.core.classes.layout_of(object);
                    layout.each_slot(object, heal);
                    layout.referent(object).map(heal);
                    (layout.kind == Kind::Continuation).then(|| Repairs::forward_stack(self, copier, object));
                });
                walk.expect("the heap is walkable");
            });
        }
    }
}
