//! The slots and parked stacks of old objects that may refer to young ones.
//!
//! A slot with a young colour in an old page has its bit set, or is in a thread's log of stores. A thread
//! writes the slot and then sets the bit. The scan clears bits only during young marking, when a store into any slot that it would forget takes the slow
//! path; it then looks at those slots again, in case such a store has just missed the clearing.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use molt_gc_api::{ConfigError, HeapSlot, Kind, Mutator, Object};
use molt_gc_kit::concurrent::{Repairs, Run};
use molt_gc_kit::{RegionTable, SideTable, prefetch};

use crate::collector::Z;
use crate::colour::{COLOURS, YOUNG};
use crate::page::Granule;

/// The bytes that a bit stands for, and that a word of bits does.
const UNIT: usize = 4;
const SPAN: usize = 64 * UNIT;
/// How many words' slots are on their way into the cache while one's are scanned.
const LOOKAHEAD: usize = 12;

#[derive(Clone, Copy)]
enum Set {
    Slots,
    /// The addresses of their owners.
    Stacks,
}

/// For each set, whether a granule may have a bit in it.
pub type Summary = [AtomicBool; 2];

pub struct Remembered {
    /// The granules in which nothing is remembered. A young page leaves this before it is promoted.
    pub exempt: RegionTable<bool>,
    sets: [SideTable<u64, { SPAN.ilog2() }>; 2],
}

impl Remembered {
    pub fn new(heap: &Range<usize>, granule_shift: u32) -> Result<Self, ConfigError> {
        // SAFETY: a `bool` is a byte, and zero is `false`.
        let exempt = unsafe { RegionTable::new(heap.end, granule_shift) }?;
        Ok(Self { exempt, sets: [SideTable::new(heap)?, SideTable::new(heap)?] })
    }
}

#[inline(always)]
fn bit(address: usize) -> u64 {
    1 << (address / UNIT % 64)
}

#[inline(always)]
fn addresses(start: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = std::num::NonZero::new(bits)?.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(start + index * UNIT)
    })
}

/// # Safety of the `unsafe` methods
/// Addresses lie in claimed granules, and slots and objects exist.
impl Z {
    #[inline(always)]
    unsafe fn word(&self, set: Set, address: usize) -> &AtomicU64 {
        // SAFETY: see the block.
        unsafe { AtomicU64::from_ptr(self.remembered.sets[set as usize].entry(address)) }
    }

    /// Sets bits in the word of `address`.
    #[inline(always)]
    unsafe fn add(&self, set: Set, address: usize, bits: u64) {
        // SAFETY: see the block.
        let (word, granule) =
            unsafe { (self.word(set, address), self.core.arena.regions.containing(address)) };
        word.fetch_or(bits, SeqCst);
        if !granule.remembers[set as usize].load(SeqCst) {
            granule.remembers[set as usize].store(true, Relaxed);
        }
    }

    #[inline(always)]
    unsafe fn add_unless_exempt(&self, set: Set, address: usize) {
        // SAFETY: see the block.
        unsafe {
            (!self.remembered.exempt.get_unchecked(address)).then(|| self.add(set, address, bit(address)))
        };
    }

    #[inline(always)]
    pub unsafe fn remember_slot(&self, slot: HeapSlot) {
        // SAFETY: see the block.
        unsafe { self.add_unless_exempt(Set::Slots, slot.address()) }
    }

    #[inline(always)]
    pub fn prefetch_bit(&self, slot: usize) {
        prefetch(self.remembered.sets[Set::Slots as usize].entry(slot) as usize);
    }

    pub unsafe fn remember_owner(&self, owner: Object) {
        // SAFETY: see the block.
        unsafe { self.add_unless_exempt(Set::Stacks, owner.address()) }
    }

    /// Remembers all of some elements of an old array.
    pub unsafe fn remember_range(&self, elements: Range<usize>) {
        let slots = if self.encoding.is_narrow() { u64::MAX } else { u64::MAX / 3 };
        for start in (elements.start / SPAN * SPAN..elements.end).step_by(SPAN) {
            let below =
                |end: usize| !u64::MAX.unbounded_shl((end.saturating_sub(start).min(SPAN) / UNIT) as u32);
            // SAFETY: see the block.
            unsafe { self.add(Set::Slots, start, slots & below(elements.end) & !below(elements.start)) };
        }
    }

    /// Remembers what it must of an object that has just become old or has moved. First it `heals` the object,
    /// for which no other may be moving. Returns the object's size.
    #[inline(always)]
    pub unsafe fn remember_object(&self, object: Object, heals: bool) -> usize {
        // SAFETY: see the block.
        unsafe {
            let layout = self.core.classes.layout_of(object);
            let (mut start, mut young) = (0, 0);
            let fields = layout.references().iter().map(|&offset| object.slot(offset as usize));
            let length = if layout.kind == Kind::ReferenceArray { object.array_length() as usize } else { 0 };
            for slot in fields.chain(layout.referent(object)).chain(layout.elements(object, 0..length)) {
                if self.heal_remembered(slot, |bits| heals && self.lag_of(bits).is_some()) & YOUNG != 0 {
                    if young != 0 && slot.address() / SPAN != start / SPAN {
                        self.add(Set::Slots, start, std::mem::take(&mut young));
                    }
                    (start, young) = (slot.address(), young | bit(slot.address()));
                }
            }
            (young != 0).then(|| self.add(Set::Slots, start, young));
            (layout.kind == Kind::Continuation).then(|| self.remember_owner(object));
            layout.size_of(object)
        }
    }

    /// Heals the slot if that `is_due`, and returns its bits.
    #[inline(always)]
    unsafe fn heal_remembered(&self, slot: HeapSlot, is_due: impl Fn(u64) -> bool) -> u64 {
        // SAFETY: see the block.
        unsafe {
            let mut bits = slot.bits(self.encoding);
            while is_due(bits) {
                let (object, remapped) = self.remap(bits, self.encoding);
                let healed = if remapped == bits { self.healed(object, self.encoding) } else { remapped };
                let found =
                    if healed == bits { bits } else { slot.exchange_bits(self.encoding, bits, healed) };
                if found == bits {
                    return healed;
                }
                bits = found;
            }
            bits
        }
    }

    /// Forgets all of a page whose objects have died or moved.
    pub fn forget(&self, granules: &[Granule]) {
        for (granule, set) in
            granules.iter().flat_map(|granule| [(granule, Set::Slots), (granule, Set::Stacks)])
        {
            self.take_words(granule, set).for_each(|(_, word)| word.store(0, SeqCst));
        }
    }

    /// The words of a granule that have bits, each with the first address that it stands for. This clears the summary.
    fn take_words(&self, granule: &Granule, set: Set) -> impl Iterator<Item = (usize, &AtomicU64)> {
        let has_bits = granule.remembers[set as usize].swap(false, SeqCst);
        let starts = (granule.start()..if has_bits { granule.end() } else { 0 }).step_by(SPAN);
        // SAFETY: the granule is in the heap.
        starts
            .map(move |start| (start, unsafe { self.word(set, start) }))
            .filter(|(_, word)| word.load(SeqCst) != 0)
    }

    fn granules_with(&self, set: Set) -> impl Iterator<Item = &Granule> {
        self.core
            .arena
            .regions
            .all()
            .iter()
            .filter(move |granule| granule.remembers[set as usize].load(Relaxed))
    }

    pub fn scan_slots(&self, run: &Run<'_, Self>, reach: &(dyn Fn(&[Object]) + Sync)) {
        let (granules, scanned): (Vec<_>, _) = (self.granules_with(Set::Slots).collect(), AtomicU64::new(0));
        run.for_each("Remembered Set", &granules, |_, granule| {
            let words = self.take_words(granule, Set::Slots);
            let (words, mut young): (Vec<_>, _) =
                (words.map(|(start, word)| (start, word.load(Relaxed))).collect(), Vec::new());
            for (index, &(start, bits)) in words.iter().enumerate() {
                words
                    .get(index + LOOKAHEAD)
                    .inspect(|&&(start, bits)| addresses(start, bits).for_each(prefetch));
                // SAFETY: a page is forgotten before it is freed or compacted, so the slots exist.
                unsafe { self.scan_word(start, bits, &mut young) };
            }
            scanned.fetch_add(words.iter().map(|(_, bits)| u64::from(bits.count_ones())).sum(), Relaxed);
            reach(&young);
        });
        run.tally("remembered_slots", scanned.into_inner() as usize);
    }

    #[inline(always)]
    unsafe fn scan_word(&self, start: usize, remembered: u64, young: &mut Vec<Object>) {
        let (recorded, mut forgotten) = (self.palette.get().stored(), 0);
        // SAFETY: see the block.
        unsafe {
            for address in addresses(start, remembered) {
                // What has been stored since Mark Start needs no marking, but must stay remembered.
                let is_in_snapshot = |bits| bits & COLOURS != recorded;
                let bits = self.heal_remembered(HeapSlot::from_address(address), is_in_snapshot);
                if bits & YOUNG == 0 {
                    forgotten |= bit(address);
                } else if is_in_snapshot(bits) {
                    young.push(self.encoding.decode(bits));
                }
            }
            let mut left = remembered;
            if forgotten != 0 {
                left = self.word(Set::Slots, start).fetch_and(!forgotten, SeqCst) & !forgotten;
                let is_rewritten =
                    |&address: &usize| HeapSlot::from_address(address).bits(self.encoding) & YOUNG != 0;
                addresses(start, forgotten)
                    .filter(is_rewritten)
                    .for_each(|address| self.add(Set::Slots, address, bit(address)));
            }
            if left != 0 {
                self.core.arena.regions.containing(start).remembers[Set::Slots as usize].store(true, Relaxed);
            }
        }
    }

    pub fn heal_stacks(&self, copier: &Mutator) {
        let arena = &self.core.arena;
        for granule in self.granules_with(Set::Stacks) {
            for (start, word) in self.take_words(granule, Set::Stacks) {
                for owner in addresses(start, word.swap(0, SeqCst)).map(Object::from_address) {
                    // SAFETY: the owner is in the granule, and has its stack unless a marking has found it dead.
                    unsafe {
                        let is_dead = arena.is_marked_over(granule) && !arena.marks().is_set(owner.address());
                        if !is_dead && Repairs::heal_young_stack(self, copier, owner) {
                            self.remember_owner(owner);
                        }
                    }
                }
            }
        }
    }
}
