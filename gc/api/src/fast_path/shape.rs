//! The common fast paths, by name.
//!
//! Each shape is written once as a program and once as inline Rust for the interpreter and the
//! runtime. A program has a shape when it equals the one that the shape generates, up to its first
//! `Return`. Where it branches beyond that, the shape gives up, so classifying can lose speed
//! but never change meaning.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{
    BinaryOp, Builder, Condition, EXPECTED, FastPaths, HEADER, Label, Op, Program, Register, SIZE, SLOT,
    VALUE, Width,
};
use crate::{Allocation, Encoding, Header, HeapSlot, Mutator, Object};

/// Allocation from a zeroed buffer that two thread words delimit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bump {
    /// The word that holds the next free address.
    pub top: u8,
    /// The word that holds the address at which the slow path takes over.
    pub limit: u8,
    /// A word whose value is or-ed into each new header.
    pub header_bits: Option<u8>,
}

/// Allocation from one zeroed run for each size. A thread word points to a table in which the run for
/// `size` bytes is the two words at byte offset `2 * size`: its next free address, and its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClasses {
    /// The word that points to the table.
    pub table: u8,
    /// The largest size that the table covers.
    pub largest: u16,
}

impl SizeClasses {
    #[inline]
    unsafe fn try_allocate(self, mutator: &Mutator, request: Allocation) -> Option<Object> {
        if request.size > self.largest.into() {
            return None;
        }
        // SAFETY: the table covers the size, and it and its zeroed runs are this thread's alone.
        unsafe {
            let [top, limit] = &mut *((mutator.word(self.table) + 2 * request.size) as *mut [usize; 2]);
            (*top + request.size <= *limit)
                .then(|| request.place(std::mem::replace(top, *top + request.size)))
        }
    }

    fn program(self) -> Program {
        let mut code = Builder::default();
        let largest = code.constant(self.largest.into());
        let large = code.branch(Condition::Above, SIZE, largest);
        let (table, offset) = (code.word(self.table), code.binary(BinaryOp::Add, SIZE, SIZE));
        let top_cell = code.binary(BinaryOp::Add, table, offset);
        let limit_cell = code.binary_constant(BinaryOp::Add, top_cell, 8);
        let (top, limit) = (code.load(Width::U64, top_cell), code.load(Width::U64, limit_cell));
        let end = code.binary(BinaryOp::Add, top, SIZE);
        let full = code.branch(Condition::Above, end, limit);
        code.store(Width::U64, top_cell, end);
        code.store(Width::U64, top, HEADER);
        code.finish(top, [large, full])
    }
}

/// A store barrier that writes `dirty` to the byte at `base + (slot >> shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardMark {
    /// Where the card of address zero would be.
    pub base: usize,
    /// Log2 of the bytes that a card covers.
    pub shift: u8,
    /// The value of a dirty card.
    pub dirty: u8,
}

impl CardMark {
    /// Dirties the card of `slot`.
    ///
    /// # Safety
    /// The slot is in the heap that the cards cover.
    #[inline]
    pub unsafe fn mark(self, slot: HeapSlot) {
        let card = self.base.wrapping_add(slot.address() >> self.shift);
        // SAFETY: every heap address has a card.
        unsafe { AtomicU8::from_ptr(card as *mut u8) }.store(self.dirty, Release);
    }
}

/// The test that sends an otherwise plain access to the collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// This thread word is not zero.
    Flag(u8),
    /// This thread word shares a bit with the slot's bits.
    Mask(u8),
    /// This thread word points to a table of bytes, and the one at `bits >> shift` is not zero.
    Table {
        /// The thread word.
        word: u8,
        /// How many of the slot's low bits do not select a byte.
        shift: u8,
    },
    /// The slot's card, the byte at `base + (slot >> shift)`, is at most this thread word.
    Card {
        /// Where the card of address zero would be.
        base: usize,
        /// Log2 of the bytes that a card covers.
        shift: u8,
        /// The thread word.
        word: u8,
    },
}

impl Guard {
    /// # Safety
    /// The slot is in the heap that the guard was made for.
    #[inline]
    unsafe fn trips(self, mutator: &Mutator, slot: HeapSlot, bits: impl FnOnce() -> u64) -> bool {
        match self {
            Self::Flag(word) => mutator.word(word) != 0,
            Self::Mask(word) => mutator.word(word) as u64 & bits() != 0,
            Self::Table { word, shift } => {
                let entry = mutator.word(word) + (bits() >> shift) as usize;
                // SAFETY: the caller's promise.
                unsafe { AtomicU8::from_ptr(entry as *mut u8) }.load(Relaxed) != 0
            }
            Self::Card { base, shift, word } => {
                let card = base.wrapping_add(slot.address() >> shift);
                // SAFETY: every heap address has a card.
                usize::from(unsafe { AtomicU8::from_ptr(card as *mut u8) }.load(Relaxed))
                    <= mutator.word(word)
            }
        }
    }

    fn emit(self, code: &mut Builder, bits: impl FnOnce(&mut Builder) -> Register) -> Label {
        let (Self::Flag(word) | Self::Mask(word) | Self::Table { word, .. } | Self::Card { word, .. }) = self;
        let mut tested = code.word(word);
        match self {
            Self::Flag(_) => {}
            Self::Mask(_) => {
                let bits = bits(code);
                tested = code.binary(BinaryOp::And, tested, bits);
            }
            Self::Table { shift, .. } => {
                let bits = bits(code);
                let index = code.binary_constant(BinaryOp::ShiftRight, bits, shift.into());
                let entry = code.binary(BinaryOp::Add, tested, index);
                tested = code.load(Width::U8, entry);
            }
            Self::Card { base, shift, .. } => {
                let address = card_address(code, base, shift);
                let card = code.load(Width::U8, address);
                return code.branch(Condition::AtMost, card, tested);
            }
        }
        let zero = code.constant(0);
        code.branch(Condition::NotEqual, tested, zero)
    }

    fn candidates(program: &Program) -> impl Iterator<Item = Self> {
        words_read(program).take(1).flat_map(|word| {
            let table = constants(program).next().map(|shift| Self::Table { word, shift: shift as u8 });
            let mut constants = constants(program);
            let card = constants.next().zip(constants.next());
            let card = card.map(|(shift, base)| Self::Card { base: base as usize, shift: shift as u8, word });
            [Self::Flag(word), Self::Mask(word)].into_iter().chain(table).chain(card)
        })
    }
}

/// What an allocation amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationShape {
    /// Bump a pointer, or else call.
    Bump(Bump),
    /// Bump the pointer of the object's size, or else call.
    SizeClasses(SizeClasses),
    /// Anything else.
    Call,
}

impl AllocationShape {
    /// Allocates, unless the collector must.
    ///
    /// # Safety
    /// This is the shape of the collector that `mutator`, the calling thread's, is attached to.
    #[inline]
    pub unsafe fn try_allocate(self, mutator: &Mutator, mut request: Allocation) -> Option<Object> {
        let bump = match self {
            Self::Bump(bump) => bump,
            // SAFETY: the caller's promise.
            Self::SizeClasses(classes) => return unsafe { classes.try_allocate(mutator, request) },
            Self::Call => return None,
        };
        let top = mutator.word(bump.top);
        if top + request.size > mutator.word(bump.limit) {
            return None;
        }
        mutator.set_word(bump.top, top + request.size);
        if let Some(word) = bump.header_bits {
            request.header = Header(request.header.0 | mutator.word(word) as u64);
        }
        // SAFETY: the buffer is zeroed, and this thread's alone.
        Some(unsafe { request.place(top) })
    }

    /// The program that does the same.
    pub fn program(self) -> Program {
        let bump = match self {
            Self::Bump(bump) => bump,
            Self::SizeClasses(classes) => return classes.program(),
            Self::Call => return Program(vec![Op::Slow]),
        };
        let mut code = Builder::default();
        let (top, limit) = (code.word(bump.top), code.word(bump.limit));
        let end = code.binary(BinaryOp::Add, top, SIZE);
        let full = code.branch(Condition::Above, end, limit);
        code.emit(Op::WriteWord { word: bump.top, value: end });
        let bits = bump.header_bits.map(|word| code.word(word));
        let header = bits.map_or(HEADER, |bits| code.binary(BinaryOp::Or, HEADER, bits));
        code.store(Width::U64, top, header);
        code.finish(top, [full])
    }

    fn of(program: &Program) -> Self {
        let mut words = words_read(program);
        let bump =
            words.next().zip(words.next()).map(|(top, limit)| Bump { top, limit, header_bits: words.next() });
        let classes = words_read(program).zip(constants(program)).next();
        let classes = classes.map(|(table, largest)| SizeClasses { table, largest: largest as u16 });
        let mut candidates = bump.map(Self::Bump).into_iter().chain(classes.map(Self::SizeClasses));
        candidates.find(|shape| shape.program().starts_like(program)).unwrap_or(Self::Call)
    }
}

/// What a load amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadShape {
    /// Read and decode.
    Plain,
    /// Plain unless the guard trips.
    Guarded(Guard),
    /// Anything else.
    Call,
}

impl LoadShape {
    /// Loads, unless the collector must.
    ///
    /// # Safety
    /// As for [`Collector::load`](crate::Collector::load), of the collector whose shape this is.
    #[inline]
    pub unsafe fn try_load(self, encoding: Encoding, mutator: &Mutator, slot: HeapSlot) -> Option<Object> {
        // SAFETY: the caller's promise.
        let bits = unsafe { slot.bits(encoding) };
        let plain = match self {
            Self::Plain => true,
            // SAFETY: the caller's promise.
            Self::Guarded(guard) => !unsafe { guard.trips(mutator, slot, || bits) },
            Self::Call => false,
        };
        plain.then(|| encoding.decode(bits))
    }

    /// The program that does the same.
    pub fn program(self, encoding: Encoding) -> Program {
        let mut code = Builder::default();
        let bits = code.load(Width::of_slot(encoding), SLOT);
        let slow = match self {
            Self::Plain => None,
            Self::Guarded(guard) => Some(guard.emit(&mut code, |_| bits)),
            Self::Call => return Program(vec![Op::Slow]),
        };
        let object = code.decode(encoding, bits);
        code.finish(object, slow)
    }

    fn of(program: &Program, encoding: Encoding) -> Self {
        let mut candidates = Guard::candidates(program).map(Self::Guarded).chain([Self::Plain]);
        candidates.find(|shape| shape.program(encoding).starts_like(program)).unwrap_or(Self::Call)
    }
}

/// What a store, or a compare-and-exchange, amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreShape {
    /// Encode and write.
    Plain,
    /// Plain, and then dirty the slot's card.
    CardMark(CardMark),
    /// Plain unless the guard trips.
    Guarded(Guard),
    /// Encode, add the colour bits that this thread word holds, and write, unless the guard trips.
    Coloured(Guard, u8),
    /// Anything else.
    Call,
}

impl StoreShape {
    /// Stores and returns `true`, unless the collector must.
    ///
    /// # Safety
    /// As for [`Collector::store`](crate::Collector::store), of the collector whose shape this is.
    #[inline]
    #[must_use]
    pub unsafe fn try_store(
        self,
        encoding: Encoding,
        mutator: &Mutator,
        slot: HeapSlot,
        value: Object,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Call => return false,
                Self::Guarded(guard) | Self::Coloured(guard, _)
                    if guard.trips(mutator, slot, || slot.bits(encoding)) =>
                {
                    return false;
                }
                Self::Coloured(_, colour) => {
                    slot.set_bits(encoding, encoding.encode(value) | mutator.word(colour) as u64)
                }
                Self::Plain | Self::Guarded(_) => slot.write(encoding, value),
                Self::CardMark(cards) => {
                    slot.write(encoding, value);
                    cards.mark(slot);
                }
            }
        }
        true
    }

    /// The store program that does the same.
    pub fn program(self, encoding: Encoding) -> Program {
        self.around(encoding, |code, value| {
            code.store(Width::of_slot(encoding), SLOT, value);
            VALUE
        })
    }

    /// The compare-and-exchange program with the same barrier.
    pub fn exchange_program(self, encoding: Encoding) -> Program {
        if let Self::Coloured(guard, colour) = self {
            return coloured_exchange(guard, colour, encoding);
        }
        self.around(encoding, |code, value| {
            let (width, expected) = (Width::of_slot(encoding), code.encode(encoding, EXPECTED));
            let found = code.compute(|to| Op::CompareExchange { to, width, address: SLOT, expected, value });
            code.decode(encoding, found)
        })
    }

    /// Puts the barrier around `write`, which takes the encoded value and gives the result.
    fn around(self, encoding: Encoding, write: impl FnOnce(&mut Builder, Register) -> Register) -> Program {
        let mut code = Builder::default();
        let slow = match self {
            Self::Plain | Self::CardMark(_) => None,
            Self::Guarded(guard) | Self::Coloured(guard, _) => {
                Some(guard.emit(&mut code, |code| code.load(Width::of_slot(encoding), SLOT)))
            }
            Self::Call => return Program(vec![Op::Slow]),
        };
        let mut value = code.encode(encoding, VALUE);
        if let Self::Coloured(_, colour) = self {
            let colour = code.word(colour);
            value = code.binary(BinaryOp::Or, value, colour);
        }
        let result = write(&mut code, value);
        if let Self::CardMark(cards) = self {
            let card = card_address(&mut code, cards.base, cards.shift);
            let dirty = code.constant(cards.dirty.into());
            code.store(Width::U8, card, dirty);
        }
        code.finish(result, slow)
    }

    fn of(program: &Program, generate: impl Fn(Self) -> Program) -> Self {
        let card_mark = match constants(program).collect::<Vec<_>>()[..] {
            [.., shift, base, dirty] => {
                Some(CardMark { base: base as usize, shift: shift as u8, dirty: dirty as u8 })
            }
            _ => None,
        };
        let colour = words_read(program).last().unwrap_or(0);
        let guarded = Guard::candidates(program)
            .flat_map(|guard| [Self::Guarded(guard), Self::Coloured(guard, colour)]);
        let mut candidates = guarded.chain(card_mark.map(Self::CardMark)).chain([Self::Plain]);
        candidates.find(|&shape| generate(shape).starts_like(program)).unwrap_or(Self::Call)
    }
}

/// The expected object may have any colour, so this compares addresses and then exchanges the bits found.
fn coloured_exchange(guard: Guard, colour: u8, encoding: Encoding) -> Program {
    let (mut code, width) = (Builder::default(), Width::of_slot(encoding));
    let expected = code.load(width, SLOT);
    let tripped = guard.emit(&mut code, |_| expected);
    let object = code.decode(encoding, expected);
    let differs = code.branch(Condition::NotEqual, object, EXPECTED);
    let (address, colour) = (code.encode(encoding, VALUE), code.word(colour));
    let value = code.binary(BinaryOp::Or, address, colour);
    let found = code.compute(|to| Op::CompareExchange { to, width, address: SLOT, expected, value });
    let raced = code.branch(Condition::NotEqual, found, expected);
    code.bind(differs);
    code.finish(object, [tripped, raced])
}

/// The shape of each of a collector's [`FastPaths`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields mirror those of `FastPaths`")]
pub struct Shapes {
    pub allocate: AllocationShape,
    pub load: LoadShape,
    pub load_weak: LoadShape,
    pub store: StoreShape,
    pub compare_exchange: StoreShape,
}

impl Shapes {
    /// Every access calls the collector.
    pub const CALLS: Self = Self {
        allocate: AllocationShape::Call,
        load: LoadShape::Call,
        load_weak: LoadShape::Call,
        store: StoreShape::Call,
        compare_exchange: StoreShape::Call,
    };

    /// The shapes of a collector that has no load barrier, and one barrier for all writes.
    pub const fn with_plain_loads(allocate: AllocationShape, store: StoreShape) -> Self {
        Self { allocate, load: LoadShape::Plain, load_weak: LoadShape::Plain, store, compare_exchange: store }
    }
}

impl FastPaths {
    /// The programs that `shapes` generate.
    pub fn from_shapes(shapes: Shapes, encoding: Encoding) -> Self {
        Self {
            allocate: shapes.allocate.program(),
            load: shapes.load.program(encoding),
            load_weak: shapes.load_weak.program(encoding),
            store: shapes.store.program(encoding),
            compare_exchange: shapes.compare_exchange.exchange_program(encoding),
        }
    }

    /// Classifies the programs.
    pub fn shapes(&self, encoding: Encoding) -> Shapes {
        Shapes {
            allocate: AllocationShape::of(&self.allocate),
            load: LoadShape::of(&self.load, encoding),
            load_weak: LoadShape::of(&self.load_weak, encoding),
            store: StoreShape::of(&self.store, |shape| shape.program(encoding)),
            compare_exchange: StoreShape::of(&self.compare_exchange, |shape| {
                shape.exchange_program(encoding)
            }),
        }
    }
}

fn words_read(program: &Program) -> impl Iterator<Item = u8> {
    program.0.iter().filter_map(|op| if let Op::ReadWord { word, .. } = *op { Some(word) } else { None })
}

fn constants(program: &Program) -> impl Iterator<Item = u64> {
    program.0.iter().filter_map(|op| if let Op::Constant { value, .. } = *op { Some(value) } else { None })
}

fn card_address(code: &mut Builder, base: usize, shift: u8) -> Register {
    let index = code.binary_constant(BinaryOp::ShiftRight, SLOT, shift.into());
    code.binary_constant(BinaryOp::Add, index, base as u64)
}
