//! The barriers: their inline parts, and the healing of slots.

use molt_gc_api::fast_path::{
    BinaryOp, Builder, Condition, EXPECTED, Guard, LoadShape, Op, Program, Register, SLOT, Shapes, VALUE,
    Width,
};
use molt_gc_api::{Encoding, FastPaths, HeapSlot, Mutator, Object};
use molt_gc_kit::concurrent::{FIRST_FREE_WORD, Flush, Healer, Mover};
use molt_gc_kit::{PairLog, buffer};

use crate::ageing::OLD;
use crate::collector::Z;
use crate::colour::{COLOURS, NARROW, WIDE, YOUNG};
use crate::forwarding::{Forwarding, Lag};

/// The thread word with the colour that stores write.
const COLOUR: u8 = FIRST_FREE_WORD;
/// The thread words with the colours that send each sort of load to the collector.
const LOAD_MASK: u8 = COLOUR + 1;
const WEAK_LOAD_MASK: u8 = COLOUR + 2;
/// The thread word that is 1 while stores into young pages must record what they overwrite.
const RECORDS: u8 = COLOUR + 3;
/// The thread word that is all ones while any marking needs to hear what is overwritten.
const MARKING_MASK: u8 = COLOUR + 4;
/// Slots that have been stored into, each with the bits that a marking must hear of.
const STORES: PairLog = PairLog::new(COLOUR + 5);

impl Z {
    pub fn programs(&self) -> FastPaths {
        let shapes = Shapes {
            allocate: buffer::SHAPE,
            load: LoadShape::Guarded(Guard::Mask(LOAD_MASK)),
            load_weak: LoadShape::Guarded(Guard::Mask(WEAK_LOAD_MASK)),
            ..Shapes::CALLS
        };
        let (store, compare_exchange) = (self.store_program(), self.exchange_program());
        FastPaths { store, compare_exchange, ..FastPaths::from_shapes(shapes, self.encoding) }
    }

    /// A new object is young, and newer than any snapshot.
    pub fn initialising_program(&self) -> Program {
        let mut code = Builder::default();
        self.emit_store(&mut code);
        code.finish(VALUE, [])
    }

    /// It is plain in a young page outside marking, in a young page's null slot, and in a slot of the right colour.
    /// Any other is logged.
    fn store_program(&self) -> Program {
        let mut code = Builder::default();
        let (records, is_exempt) = (code.word(RECORDS), self.emit_is_exempt(&mut code));
        let is_watched = code.branch(Condition::AtMost, is_exempt, records);
        self.emit_store(&mut code);
        code.emit(Op::Return { value: VALUE });

        code.bind(is_watched);
        let bits = code.load(Width::of_slot(self.encoding), SLOT);
        let (colour, wanted) = (code.binary_constant(BinaryOp::And, bits, COLOURS), code.word(COLOUR));
        let is_repeated = code.branch(Condition::Equal, colour, wanted);
        // Only a null in an exempt page is below that page's 1.
        let is_new = code.branch(Condition::Above, is_exempt, bits);
        let mask = code.word(MARKING_MASK);
        let overwritten = code.binary(BinaryOp::And, bits, mask);
        let is_full = STORES.emit_push(&mut code, [SLOT, overwritten]);
        [is_repeated, is_new].into_iter().for_each(|label| code.bind(label));
        self.emit_store(&mut code);
        code.finish(VALUE, [is_full])
    }

    /// The expected object may have any good colour, so this compares addresses and exchanges the bits found.
    fn exchange_program(&self) -> Program {
        let (mut code, width) = (Builder::default(), Width::of_slot(self.encoding));
        let expected = code.load(width, SLOT);
        let (colour, wanted) = (code.binary_constant(BinaryOp::And, expected, COLOURS), code.word(COLOUR));
        let is_repeated = code.branch(Condition::Equal, colour, wanted);
        let (records, is_exempt) = (code.word(RECORDS), self.emit_is_exempt(&mut code));
        let is_watched = code.branch(Condition::AtMost, is_exempt, records);
        let mask = code.word(LOAD_MASK);
        let bad = code.binary(BinaryOp::And, colour, mask);
        let is_stale = code.unless_zero(bad);
        code.bind(is_repeated);
        let object = code.decode(self.encoding, expected);
        let differs = code.branch(Condition::NotEqual, object, EXPECTED);
        let address = code.encode(self.encoding, VALUE);
        let value = code.binary(BinaryOp::Or, address, wanted);
        let found = code.compute(|to| Op::CompareExchange { to, width, address: SLOT, expected, value });
        let raced = code.branch(Condition::NotEqual, found, expected);
        code.bind(differs);
        code.finish(object, [is_watched, is_stale, raced])
    }

    fn emit_is_exempt(&self, code: &mut Builder) -> Register {
        let index = code.binary_constant(BinaryOp::ShiftRight, SLOT, self.core.arena.regions.shift().into());
        let entry = code.binary_constant(BinaryOp::Add, index, self.remembered.exempt.address() as u64);
        code.load(Width::U8, entry)
    }

    fn emit_store(&self, code: &mut Builder) {
        let (address, colour) = (code.encode(self.encoding, VALUE), code.word(COLOUR));
        let bits = code.binary(BinaryOp::Or, address, colour);
        code.store(Width::of_slot(self.encoding), SLOT, bits);
    }

    pub fn set_words(&self, mutator: &Mutator) {
        let palette = self.palette.get();
        let words = [
            (COLOUR, palette.stored()),
            (LOAD_MASK, palette.stale()),
            (WEAK_LOAD_MASK, if self.core.guards_referents() { u64::MAX } else { palette.stale() }),
            (RECORDS, self.core.newest().is_marking().into()),
            (MARKING_MASK, if self.core.is_marking() { u64::MAX } else { 0 }),
        ];
        words.into_iter().for_each(|(word, value)| mutator.set_word(word, value as usize));
    }

    /// Runs the barrier for the stores that a thread has logged. Together they wait for memory only once.
    ///
    /// # Safety
    /// As for [`Mover::flush`].
    #[inline(always)]
    pub unsafe fn flush_stores(&self, mutator: &Mutator, occasion: Flush) {
        if occasion == Flush::Store && !STORES.is_full(mutator) {
            return;
        }
        // SAFETY: the caller's promise. Since the stores, no page has been reused and no table dropped: both
        // wait for a flush of every thread.
        unsafe {
            STORES.drain(mutator, |stores| self.finish_stores(mutator, stores));
            (occasion == Flush::Detach).then(|| STORES.detach(mutator));
        }
    }

    #[inline(never)]
    unsafe fn finish_stores(&self, mutator: &Mutator, stores: &[[usize; 2]]) {
        // SAFETY: the caller passes slots that exist, and bits that can still be resolved.
        unsafe {
            for &[slot, overwritten] in stores {
                self.prefetch_bit(slot);
                if overwritten != 0 {
                    self.core.keep_alive(mutator, self.resolve(mutator, overwritten as u64, self.encoding));
                }
            }
            stores.iter().for_each(|&[slot, _]| self.remember_slot(HeapSlot::from_address(slot)));
        }
    }

    /// The relocation that a slot with these bits has missed.
    #[inline(always)]
    pub fn lag_of(&self, bits: u64) -> Option<Lag> {
        let bad = bits & self.palette.get().stale();
        (bad != 0).then_some(if bad & YOUNG != 0 { Lag::Last } else { Lag::LastOld })
    }

    /// The bits of a slot that has been found to refer to `object`.
    ///
    /// # Safety
    /// The object is null or at its current address.
    #[inline(always)]
    pub unsafe fn healed(&self, object: Object, encoding: Encoding) -> u64 {
        if object.is_null() {
            return 0;
        }
        // SAFETY: the caller's promise.
        encoding.encode(object) | self.palette.get().healed(unsafe { self.core.arena.is_young(object) })
    }

    /// The healed bits of a stale slot, given its object and the table of that object's page. There are none while the
    /// object is waiting to move.
    ///
    /// # Safety
    /// Without a table, the object is at its current address.
    #[inline(always)]
    pub unsafe fn moved_bits(
        &self,
        table: Option<&Forwarding>,
        object: Object,
        encoding: Encoding,
    ) -> Option<u64> {
        // SAFETY: the caller's promise.
        let Some(table) = table else { return Some(unsafe { self.healed(object, encoding) }) };
        Some(encoding.encode(table.entry(object).get()?) | self.palette.get().healed(table.next_age != OLD))
    }

    /// As [`Healer::resolve`], when no object is moving.
    ///
    /// # Safety
    /// The slot is in an object that was live at the relocation that it has missed.
    #[inline(always)]
    pub unsafe fn remap(&self, bits: u64, encoding: Encoding) -> (Object, u64) {
        let object = encoding.decode(bits);
        let Some(lag) = self.lag_of(bits).filter(|_| !object.is_null()) else { return (object, bits) };
        // SAFETY: the caller's promise.
        unsafe {
            let healed = self.moved_bits(self.table_of(object, lag), object, encoding);
            healed.map(|bits| (encoding.decode(bits), bits)).expect("the relocation has ended")
        }
    }

    /// Copies elements with their colours, and runs the store barrier over the whole range.
    ///
    /// # Safety
    /// As for [`Mover::copy_in_bulk`].
    pub unsafe fn copy_coloured(
        &self,
        mutator: &Mutator,
        from: HeapSlot,
        to: HeapSlot,
        count: usize,
    ) -> bool {
        // A stale slot must not be copied past the marker that is to heal it.
        if self.core.newest().guards_referents() {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe {
            let is_old = count > 0 && !self.remembered.exempt.get_unchecked(to.address());
            if is_old && self.core.liveness.is_marking() {
                let old = |index| {
                    self.resolve(mutator, to.step(index, self.encoding).bits(self.encoding), self.encoding)
                };
                (0..count).for_each(|index| self.core.keep_alive(mutator, old(index)));
            }
            from.copy_to(to, count, self.encoding);
            if is_old {
                self.remember_range(to.address()..to.step(count, self.encoding).address());
            }
        }
        true
    }
}

/// The markers' barrier, which finishes a relocation by healing what no thread has loaded.
#[derive(Clone, Copy)]
pub struct Remapper<'a, const IS_NARROW: bool>(pub &'a Z);

impl<const IS_NARROW: bool> Healer for Remapper<'_, IS_NARROW> {
    #[inline(always)]
    fn encoding(self) -> Encoding {
        if IS_NARROW { NARROW } else { WIDE }
    }

    #[inline(always)]
    unsafe fn resolve(self, bits: u64, encoding: Encoding) -> (Object, u64) {
        // SAFETY: the trait's contract.
        unsafe { self.0.remap(bits, encoding) }
    }
}
