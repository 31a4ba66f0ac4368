//! Where the objects of one page went. The table lies outside the heap, and outlives the page.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use molt_gc_api::Object;
use molt_gc_kit::{Bitmap, count_ones};
use parking_lot::RwLock;

use crate::page::{Page, PageKind};

/// Which relocation an address dates from before.
#[derive(Clone, Copy, Debug)]
pub enum Lag {
    Last,
    /// The last that moved old objects. Slots that were healed to old ones miss no other.
    LastOld,
}

/// One block of the page's marks.
struct Block {
    marks: u64,
    /// How many marked objects lie before it.
    rank: usize,
}

/// An entry for each live object, in address order. An object's entry is found by counting marks, so a
/// lookup never probes.
pub struct Forwarding {
    pub memory: Range<usize>,
    pub kind: PageKind,
    /// The page's age, and that of the pages that its objects go to.
    pub age: u8,
    pub next_age: u8,
    blocks: Box<[Block]>,
    entries: Box<[Entry]>,
    /// Whether the page has been freed or compacted. Threads share the lock while they copy out of it.
    pub is_finished: RwLock<bool>,
    /// Whether an object's new address is its old one.
    pub has_stayers: AtomicBool,
    pub is_compacted: AtomicBool,
}

/// The new address of one object. It is set once.
#[derive(Default)]
pub struct Entry(AtomicUsize);

impl Entry {
    #[inline(always)]
    pub fn get(&self) -> Option<Object> {
        Some(Object::from_address(self.0.load(Acquire))).filter(|object| !object.is_null())
    }

    /// Sets the address unless it is set, and returns it.
    #[inline]
    pub fn propose(&self, copy: Object) -> Object {
        self.0
            .compare_exchange(0, copy.address(), AcqRel, Acquire)
            .map_or_else(Object::from_address, |_| copy)
    }
}

impl Forwarding {
    /// An empty table for the objects of `page` that `marks` has.
    pub fn new(page: Page<'_>, next_age: u8, marks: &Bitmap) -> Self {
        let mut count = 0;
        let block = |address| {
            // SAFETY: the page is in the heap.
            let block = Block { marks: unsafe { marks.block(address) }, rank: count };
            count += count_ones(block.marks);
            block
        };
        Self {
            memory: page.memory(),
            kind: page.kind(),
            age: page.age(),
            next_age,
            blocks: page.memory().step_by(Bitmap::BLOCK).map(block).collect(),
            entries: (0..count).map(|_| Entry::default()).collect(),
            is_finished: RwLock::new(false),
            has_stayers: false.into(),
            is_compacted: false.into(),
        }
    }

    /// The entry of an object that was live in the page.
    #[inline(always)]
    pub fn entry(&self, object: Object) -> &Entry {
        let offset = object.address() - self.memory.start;
        let (block, bit) = (&self.blocks[offset / Bitmap::BLOCK], 1 << (offset / 8 % 64));
        assert!(block.marks & bit != 0, "a slot refers to {object:?}, which was not marked");
        &self.entries[block.rank + count_ones(block.marks & (bit - 1))]
    }

    /// Each object's old address and entry, in order.
    pub fn objects(&self) -> impl Iterator<Item = (Object, &Entry)> {
        let blocks = self.memory.clone().step_by(Bitmap::BLOCK).zip(&self.blocks);
        let addresses = blocks.flat_map(|(start, block)| Bitmap::addresses_in(start, block.marks));
        addresses.map(Object::from_address).zip(&self.entries)
    }
}
