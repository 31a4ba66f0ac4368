//! The regions and their side tables, and the walk over part of an old region.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::{ClassTable, ConfigError, Encoding, HeapDescription, Object, Options, RegionDescription};
use molt_gc_kit::remembered::{Card, CardSet, CardState, Cards, Granularity};
use molt_gc_kit::{Bitmap, Edge, ObjectStarts, RegionTable, Regions};
use parking_lot::Mutex;

use crate::options::{COARSEN, REGION_SIZE};
use crate::region::{Record, Region, Role, Use};

const SMALLEST_REGION: usize = 32 << 10;
const USUAL_REGION: usize = 1 << 20;
const LARGEST_REGION: usize = 32 << 20;

pub struct Heap {
    pub regions: Regions<Record>,
    pub roles: RegionTable<Role>,
    pub cards: Cards,
    /// The starts of old objects.
    pub starts: ObjectStarts,
    /// A bit for each word of a marked object, but only for the first of a humongous one. It is clear
    /// between concurrent cycles.
    pub marks: Bitmap,
    /// The remembered set of all young regions.
    pub young_remembered: Mutex<CardSet>,
    pub granularity: Granularity,
    /// How many containers of remembered sets have become full since the last young pause.
    pub coarsenings: AtomicU64,
    pub classes: ClassTable,
}

/// The region size that `options` give, or else one that makes about 2048 regions. Only a heap that
/// would have fewer than 64 gets regions below a megabyte.
fn region_size(max_bytes: usize, options: &Options) -> Result<usize, ConfigError> {
    let fault = match options.get(&REGION_SIZE) as usize {
        0 => {
            let least = (1 << (max_bytes / 64).ilog2()).clamp(SMALLEST_REGION, USUAL_REGION);
            return Ok((max_bytes / 2048).next_power_of_two().clamp(least, LARGEST_REGION));
        }
        size if !size.is_power_of_two() || !(SMALLEST_REGION..=LARGEST_REGION).contains(&size) => {
            "collector option region-size takes a power of two from 32k to 32m"
        }
        size if size > max_bytes / 4 => "the heap must hold four regions: raise -Xmx or lower region-size",
        size => return Ok(size),
    };
    Err(ConfigError(fault.to_owned()))
}

impl Heap {
    pub fn new(
        max_bytes: usize,
        wide_slots: bool,
        options: &Options,
        classes: ClassTable,
    ) -> Result<Self, ConfigError> {
        let size = region_size(max_bytes, options)?;
        let regions = Regions::new(size, max_bytes.div_ceil(size), wide_slots)?;
        let (range, cards_per_region) = (regions.heap(), size / Card::BYTES);
        // SAFETY: a role is a byte, and zero is one.
        let roles = unsafe { RegionTable::new(range.end, regions.shift()) }?;
        let most_cards = cards_per_region * options.get(&COARSEN) as usize / 100;
        Ok(Self {
            regions,
            roles,
            cards: Cards::new(&range)?,
            starts: ObjectStarts::new(&range)?,
            marks: Bitmap::new(&range)?,
            young_remembered: Mutex::default(),
            granularity: Granularity { cards_per_region, most_cards },
            coarsenings: 0.into(),
            classes,
        })
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.regions.encoding()
    }

    /// The region with this index, which has been claimed at some time.
    pub fn region(&self, index: usize) -> &Region {
        &self.regions.all()[index]
    }

    /// The region that contains `address`, and has been claimed at some time.
    #[inline]
    pub fn region_at(&self, address: usize) -> &Region {
        self.region(self.regions.index_of(address))
    }

    pub fn role(&self, region: &Region) -> Role {
        self.roles.get(region.start())
    }

    pub fn set_role(&self, region: &Region, role: Role) {
        self.roles.set(region.start(), role);
    }

    pub fn holding(&self, purpose: Use) -> impl Iterator<Item = &Region> {
        self.regions.all().iter().filter(move |region| region.purpose() == purpose)
    }

    pub fn bytes_in(&self, purpose: Use) -> usize {
        self.holding(purpose).map(|region| region.used().len()).sum()
    }

    /// The regions of the humongous object that starts in `first`.
    pub fn run_of(&self, first: &Region) -> &[Region] {
        let rest = &self.regions.all()[first.index()..];
        &rest[..1 + rest[1..].iter().take_while(|region| region.purpose() == Use::Continued).count()]
    }

    /// Claims a free region.
    pub fn claim(&self, purpose: Use) -> Option<&Region> {
        self.regions.claim().inspect(|region| self.assign(region, purpose))
    }

    /// Gives a region, which no other thread is using, the cards and the role of a new one for `purpose`.
    pub fn assign(&self, region: &Region, purpose: Use) {
        let (cards, role) = match purpose {
            Use::Eden => (CardState::Eden, Role::Young),
            Use::Survivor => (CardState::Survivor, Role::Young),
            _ => (CardState::Clean, Role::Untracked),
        };
        // SAFETY: the region is in the heap, and is the caller's.
        unsafe { self.cards.fill(region.start()..region.end(), cards) };
        self.set_role(region, role);
        *region.remembered.lock() = CardSet::default();
        region.snapshot_top.store(0, Relaxed);
        region.marked_below.store(0, Relaxed);
        region.set_purpose(purpose);
    }

    /// Frees a region, or all those of a humongous object, and returns how many there were.
    ///
    /// # Safety
    /// Nothing in it is live, and the world is stopped.
    pub unsafe fn free(&self, first: &Region) -> usize {
        let run = self.run_of(first);
        for region in run {
            self.assign(region, Use::Vacant);
            // SAFETY: the caller's promise.
            unsafe { self.regions.release(region) };
        }
        run.len()
    }

    /// Drops an old region's remembered set.
    pub fn untrack(&self, region: &Region) {
        self.set_role(region, Role::Untracked);
        *region.remembered.lock() = CardSet::default();
    }

    /// Empties `entries` into remembered sets. Each is the index of a young or tracked region, and a
    /// card that refers into it.
    pub fn remember_all(&self, entries: &mut Vec<(usize, Card)>) {
        for run in entries.chunk_by(|first, second| first.0 == second.0) {
            let target = self.region(run[0].0);
            let set =
                if self.role(target) == Role::Young { &self.young_remembered } else { &target.remembered };
            let mut set = set.lock();
            for &(_, card) in run {
                if set.insert(card, self.granularity) {
                    self.coarsenings.fetch_add(1, Relaxed);
                }
            }
        }
        entries.clear();
    }

    /// The part of `range`, which lies in one region, that holds old objects.
    #[inline]
    pub fn old_part(&self, range: Range<usize>) -> Range<usize> {
        let region = self.region_at(range.start);
        range.start..if region.purpose().is_old() { range.end.min(region.top()) } else { range.start }
    }

    /// Visits the edges that lie in `range`, other than those of objects known to be dead.
    ///
    /// # Safety
    /// The range starts on a card, and is empty or lies in the used part of one old region. No pause
    /// begins or ends during the call.
    #[inline(always)]
    pub unsafe fn each_edge(&self, range: Range<usize>, encoding: Encoding, mut visit: impl FnMut(Edge)) {
        if range.is_empty() {
            return;
        }
        // SAFETY: an old region is recorded objects, end to end, and no dead one is read.
        unsafe {
            let marked_below = self.regions.containing(range.start).marked_below.load(Relaxed);
            let mut address = self.starts.covering(range.start).address();
            while address < range.end {
                if address < marked_below && !self.marks.is_set(address) {
                    address = self.marks.find(true, address.max(range.start)..marked_below.min(range.end));
                    continue;
                }
                let object = Object::from_address(address);
                address +=
                    Edge::each_within(&range, (object, self.classes.layout_of(object)), encoding, &mut visit);
            }
        }
    }

    /// Lends the description. The world is stopped, and buffers are retired.
    pub fn describe(&self, visit: impl FnOnce(&HeapDescription<'_>)) {
        let regions = self.regions.describe(|region| {
            let name = match region.purpose() {
                Use::Vacant | Use::Continued => return None,
                Use::Eden => "Eden",
                Use::Survivor => "Survivor",
                Use::Old => "Old",
                Use::Humongous => "Humongous",
            };
            let last = self.run_of(region).last()?;
            let marked_below = region.marked_below.load(Relaxed).max(region.start());
            Some(RegionDescription {
                top: last.top(),
                end: last.end(),
                marked_below,
                ..region.describe(name)
            })
        });
        let marks = self.marks.describe(self.regions.heap().start);
        visit(&HeapDescription { marks, ..HeapDescription::new(self.encoding(), &regions) });
    }
}
