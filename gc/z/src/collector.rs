//! Z's side of the contract: its barriers, and the order of a cycle.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::fast_path::{Guard, LoadShape, Shapes, StoreShape};
use molt_gc_api::{
    Allocation, BeanName, BeanRole, ClassTable, Collector, ConfigError, Delegate, Encoding, FastPaths,
    HeapConfig, HeapDescription, HeapSlot, HotSpotNames, Kind, List, Move, Moves, Mutator, Object, Options,
    PoolName, PoolRole,
};
use molt_gc_kit::concurrent::{
    Arena, Concurrent, Core, FIRST_FREE_WORD, Healer, Lane, Mover, Repairs, Run, Settings,
};
use molt_gc_kit::{HeapLimits, buffer};
use parking_lot::Mutex;

use crate::colour::{ENCODING, Palette, SharedPalette};
use crate::forwarding::Forwarding;
use crate::options::{AGGRESSIVE, FRAGMENTATION_LIMIT, SPIKE_TOLERANCE, UNCOMMIT_DELAY};
use crate::page::{Granule, GranuleRecord, Lanes, granule_size};
use crate::relocation::side;

/// The thread word with the colour that stores write.
const COLOUR: u8 = FIRST_FREE_WORD;
/// The thread words with the colours that send each sort of access to the collector.
const LOAD_MASK: u8 = COLOUR + 1;
const WEAK_LOAD_MASK: u8 = COLOUR + 2;
const STORE_MASK: u8 = COLOUR + 3;
const EXCHANGE_MASK: u8 = COLOUR + 4;

/// How many times more addresses the heap has than it may use.
const ADDRESS_SLACK: usize = 4;
/// Pages are freed as relocation goes, so it needs only a few to start with.
const RESERVE_GRANULES: usize = 4;

pub struct Z {
    pub core: Core<GranuleRecord>,
    pub lanes: Lanes,
    palette: SharedPalette,
    /// The owners of the tables that granules point to, by side.
    pub tables: [Mutex<Vec<Arc<Forwarding>>>; 2],
    pub fragmentation_limit: usize,
    pub compacted_in_place: AtomicU64,
}

pub fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let limits = HeapLimits::new(config)?;
    let granule = granule_size(limits.max);
    let arena = Arena::new(limits, granule, ADDRESS_SLACK * limits.max, RESERVE_GRANULES * granule, true)?;
    let settings = Settings {
        workers: options.get(&Settings::WORKERS) as usize,
        spike_tolerance: options.get(&SPIKE_TOLERANCE) as f64,
        uncommit_delay: 1000 * options.get(&UNCOMMIT_DELAY),
        is_continuous: options.get(&AGGRESSIVE) != 0,
    };
    Ok(Concurrent::boxed(Z {
        core: Core::new(arena, (config, limits), settings, classes, delegate).heeding(limits, options),
        lanes: Lanes::default(),
        palette: SharedPalette::new(),
        tables: Default::default(),
        fragmentation_limit: options.get(&FRAGMENTATION_LIMIT) as usize,
        compacted_in_place: 0.into(),
    }))
}

/// The marker's barrier, which finishes the last relocation by remapping what no thread has loaded.
#[derive(Clone, Copy)]
struct Remapper<'a> {
    z: &'a Z,
    palette: Palette,
    /// The colours that are stale or expiring.
    suspect: u64,
    side: usize,
}

impl Healer for Remapper<'_> {
    #[inline(always)]
    fn encoding(self) -> Encoding {
        ENCODING
    }

    #[inline(always)]
    unsafe fn resolve(self, bits: u64, _: Encoding) -> (Object, u64) {
        let object = ENCODING.decode(bits);
        if object.is_null() || bits & self.suspect == 0 {
            return (object, bits);
        }
        // SAFETY: a stale slot of a live object was live when the last relocation began.
        match unsafe { self.z.table_of(object, self.side) } {
            Some(table) => {
                let current = table.entry(object).get().expect("relocation ends before marking begins");
                (current, self.palette.healed(current))
            }
            None if bits & self.palette.expiring() != 0 => (object, self.palette.healed(object)),
            None => (object, bits),
        }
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

    #[inline(always)]
    fn core(&self) -> &Core<GranuleRecord> {
        &self.core
    }

    #[inline(always)]
    fn encoding(&self) -> Encoding {
        ENCODING
    }

    fn fast_paths(&self) -> FastPaths {
        let shapes = Shapes {
            allocate: buffer::SHAPE,
            load: LoadShape::Guarded(Guard::Mask(LOAD_MASK)),
            load_weak: LoadShape::Guarded(Guard::Mask(WEAK_LOAD_MASK)),
            store: StoreShape::Coloured(Guard::Mask(STORE_MASK), COLOUR),
            compare_exchange: StoreShape::Coloured(Guard::Mask(EXCHANGE_MASK), COLOUR),
        };
        FastPaths::from_shapes(shapes, ENCODING)
    }

    fn set_barriers(&self, mutator: &Mutator) {
        let (palette, liveness) = (self.palette.get(), &self.core.liveness);
        let stores = if liveness.is_marking() { palette.unrecorded() } else { 0 };
        let weak_loads = if liveness.guards_referents() { u64::MAX } else { palette.stale() };
        let words = [
            (COLOUR, palette.current()),
            (LOAD_MASK, palette.stale()),
            (WEAK_LOAD_MASK, weak_loads),
            (STORE_MASK, stores),
            (EXCHANGE_MASK, palette.stale() | stores),
        ];
        words.into_iter().for_each(|(word, value)| mutator.set_word(word, value as usize));
    }

    fn flipped(&self, flips: u64) {
        [&self.lanes.new, &self.lanes.survivors, &self.lanes.medium].into_iter().for_each(Lane::retire);
        self.palette.set(Palette::at(flips, !self.tables[side(flips)].lock().is_empty()));
    }

    fn try_allocate(&self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        self.allocate_in_page(mutator, request)
    }

    fn run_cycle(&self, run: &Run<'_, Self>) {
        let (cycle, flips) = (&run.cycle, || self.core.arena.flips());
        run.mark(("Mark Start", "Mark End"), || {
            let palette = self.palette.get();
            Remapper { z: self, palette, suspect: palette.stale() | palette.expiring(), side: side(flips()) }
        });
        cycle.phase("Select Relocation Set", || self.select(run));
        run.breakpoint("set selected");
        run.pause("Relocate Start", || run.begin_moving());
        run.breakpoint("moving started");
        cycle.phase("Relocate Roots", || run.move_roots());
        run.breakpoint("roots moved");
        cycle.phase("Relocate", || {
            self.install(1 - side(flips()), Vec::new());
            // SAFETY: roots have been moved, and each table goes to one worker.
            run.for_each("Relocate", &self.current_tables(), |copier, table| unsafe {
                self.relocate_page(copier, table)
            });
        });
        cycle.count("pages_compacted_in_place", self.compacted_in_place.swap(0, Relaxed));
        run.breakpoint("objects moved");
    }

    #[inline(always)]
    unsafe fn forward(&self, copier: &Mutator, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            let Some(table) = self.table_of(object, side(self.core.arena.flips())) else { return object };
            table.entry(object).get().unwrap_or_else(|| self.relocate_for_thread(copier, table, object))
        }
    }

    #[inline(always)]
    unsafe fn resolve(&self, copier: &Mutator, bits: u64, _: Encoding) -> Object {
        let object = ENCODING.decode(bits);
        if object.is_null() || bits & self.palette.get().stale() == 0 {
            return object;
        }
        // SAFETY: the trait's contract.
        unsafe { self.forward(copier, object) }
    }

    #[inline(always)]
    unsafe fn heal(&self, slot: HeapSlot, _: Encoding, bits: u64, object: Object) {
        if bits & self.palette.get().stale() != 0 {
            // SAFETY: the trait's contract.
            unsafe { slot.exchange_bits(ENCODING, bits, self.palette.get().healed(object)) };
        }
    }

    #[inline(always)]
    fn bits_of(&self, object: Object, _: Encoding) -> u64 {
        self.palette.get().stored(object)
    }

    unsafe fn copy_plainly(&self, from: HeapSlot, to: HeapSlot, count: usize) -> bool {
        // A stale slot may be copied with its colour, unless a marking has healed some and not yet others.
        let is_plain = !self.core.liveness.guards_referents();
        // SAFETY: the trait's contract.
        is_plain.then(|| unsafe { from.copy_to(to, count, ENCODING) }).is_some()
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
        let pages =
            self.pages(Granule::is_in_use).map(|page| arena.describe(page.kind().name(), page.granules));
        let pages: Vec<_> = pages.collect();
        visit(&HeapDescription { marks: arena.describe_marks(), ..HeapDescription::new(ENCODING, &pages) });
    }

    fn describe_moves(&self, visit: &mut dyn FnMut(&Moves<'_>)) {
        let (tables, stale_colours) = (self.current_tables(), self.palette.get().stale());
        let entries = tables.iter().flat_map(|table| table.objects());
        let mut moves: Vec<_> =
            entries.filter_map(|(from, entry)| Some(Move { from, to: entry.get()? })).collect();
        moves.sort_unstable_by_key(|it| it.from);
        if stale_colours != 0 {
            visit(&Moves { stale_colours, moves: List::new(&moves) });
        }
    }

    /// Finishes the relocation, and heals the slots that have no colour to show that they are stale.
    fn settle(&self) {
        let copier = &Mutator::default();
        Repairs::heal_constants(self, copier);
        // SAFETY: the world is stopped, all roots are moved, and no worker runs.
        unsafe {
            self.current_tables().iter().for_each(|table| self.relocate_page(copier, table));
            Lane::retire_copies(copier);
            Repairs::heal_globals(self, copier);
            self.describe(&mut |heap| {
                let walk = heap.each_object(self.core.classes, |object| {
                    if self.core.classes.layout_of(object).kind == Kind::Continuation {
                        Repairs::heal_stack(self, copier, object);
                    }
                });
                walk.expect("the heap is walkable");
            });
        }
    }
}
