//! A heap of blocks and lines in which old objects are freed one by one, while threads run.
//!
//! A bitmap has the words of the old objects. Threads allocate in whole free lines, so that they seldom leave the
//! fast path. Copies fill the gaps between old objects to the word, so that one which dies alone is not wasted.
//! No operation but a description or a compaction looks at more blocks than have changed.

mod blocks;
mod copies;
mod lanes;
mod whole;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ClassTable, ConfigError, Encoding, HeapConfig, Object};
use parking_lot::Mutex;

use crate::{Bitmap, HeapLimits, LargeSpace, MarkCompact, Reservation, memory};
pub use blocks::{BLOCK, BlockKind, BlockSet, LINE, Survey};
use blocks::{Block, Blocks};
pub use copies::{Copied, Copies};
pub use lanes::{FIRST_FREE_WORD, retire};

/// The heap.
///
/// # Safety of the `unsafe` methods
/// Addresses lie in the heap. Only a pause or the collector's own threads use the bitmap, and never both at once.
#[derive(Debug)]
pub struct GapHeap {
    /// The objects that no buffer had room for.
    pub large: LargeSpace,
    /// The [footprint](Self::footprint) of each old object.
    pub live: Bitmap,
    /// Each object, as often as it is pinned.
    pub pinned: Mutex<Vec<Object>>,
    /// The most that the claimed blocks and the large objects may take.
    pub capacity: AtomicUsize,
    /// How slots are encoded.
    pub encoding: Encoding,
    /// The layouts of the objects.
    pub classes: ClassTable,
    /// Whether freed memory is [poisoned](crate::poison).
    pub poisons: bool,
    first_large: usize,
    young: Mutex<Young>,
    blocks: Mutex<Blocks>,
    /// The blocks that the workers of this pause have put copies in.
    filled: Mutex<Vec<usize>>,
    /// The figures of the blocks, for threads that must not wait.
    figures: [AtomicUsize; 3],
    /// The marks of a heap description.
    starts: Bitmap,
    /// Held while objects slide, which they may do into blocks that count as free.
    compactor: Mutex<MarkCompact>,
    memory: Reservation,
}

/// What threads have been given since the last pause.
#[derive(Debug, Default)]
struct Young {
    /// Each block, with its lines that were free.
    blocks: Vec<(usize, u64)>,
    large: Vec<Range<usize>>,
    bytes: usize,
}

/// A heap's memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Blocks that are not free, and large objects.
    pub claimed: usize,
    /// The rest of the capacity.
    pub unclaimed: usize,
    /// That, and the lines of claimed blocks that threads could be given.
    pub for_threads: usize,
    /// What only copies could be given.
    pub gaps: usize,
}

impl Room {
    /// What neither could be given.
    pub fn used(self) -> usize {
        self.claimed.saturating_sub(self.for_threads - self.unclaimed + self.gaps)
    }
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl GapHeap {
    /// Reserves the heap. Its capacity is zero.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(limits: HeapLimits, config: &HeapConfig, classes: ClassTable) -> Result<Self, ConfigError> {
        let (memory, encoding, first_large) = LargeSpace::reserve_heap(limits, config)?;
        let all = memory.range();
        Ok(Self {
            // SAFETY: it gets its own part of the new reservation, which is kept beside it.
            large: unsafe { LargeSpace::new(first_large..all.end, config.verify) },
            live: Bitmap::new(&all)?,
            pinned: Mutex::default(),
            capacity: 0.into(),
            encoding,
            classes,
            poisons: config.verify,
            first_large,
            young: Mutex::default(),
            blocks: Blocks::new(all.start..first_large).into(),
            filled: Mutex::default(),
            figures: Default::default(),
            starts: Bitmap::new(&all)?,
            compactor: MarkCompact::new(&all)?.into(),
            memory,
        })
    }

    /// All its addresses.
    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.memory.range()
    }

    /// Whether it has pages of its own. One of any size that fitted a thread's buffer has not.
    #[inline(always)]
    pub fn is_large(&self, object: Object) -> bool {
        object.address() >= self.first_large
    }

    /// The bits that stand for an object: one for each of its words, or only the first if it is large.
    #[inline(always)]
    pub fn footprint(&self, object: Object, size: usize) -> Range<usize> {
        object.address()..object.address() + if self.is_large(object) { 8 } else { size }
    }

    /// The number of the block that contains `address`.
    #[inline(always)]
    pub fn index_of(&self, address: usize) -> usize {
        (address - self.range().start) / BLOCK
    }

    /// The memory of a block.
    pub fn block(&self, index: usize) -> Range<usize> {
        let start = self.range().start + index * BLOCK;
        start..start + BLOCK
    }

    /// How many blocks have ever been used.
    pub fn block_count(&self) -> usize {
        self.blocks.lock().all().len()
    }

    /// The latest survey of one of those.
    pub fn last_survey(&self, index: usize) -> Survey {
        self.blocks.lock().all()[index].survey
    }

    /// Its figures. Any thread may ask, and it never blocks.
    pub fn room(&self) -> Room {
        let [blocks, lines, gaps] = self.figures.each_ref().map(|figure| figure.load(Relaxed));
        let claimed = blocks + self.large.used();
        let unclaimed = self.capacity.load(Relaxed).saturating_sub(claimed);
        Room { claimed, unclaimed, for_threads: unclaimed + lines, gaps }
    }

    /// What threads have been given since the young objects were last swept.
    pub fn young_bytes(&self) -> usize {
        self.young.lock().bytes
    }

    /// Changes the blocks, and publishes their figures.
    fn with_blocks<R>(&self, change: impl FnOnce(&mut Blocks) -> R) -> R {
        let blocks = &mut *self.blocks.lock();
        let result = change(blocks);
        let figures = [blocks.claimed, blocks.line_room, blocks.room - blocks.line_room];
        self.figures.iter().zip(figures).for_each(|(figure, bytes)| figure.store(bytes, Relaxed));
        result
    }

    /// Takes a block of the first of `kinds` that has one, with `needed` bytes of free lines in a row.
    fn take(&self, kinds: &[BlockKind], needed: usize) -> Option<(usize, Block)> {
        self.with_blocks(|blocks| {
            let mut kinds =
                kinds.iter().filter(|&&kind| kind != BlockKind::Free || self.room().unclaimed >= BLOCK);
            kinds.find_map(|&kind| blocks.take(kind, |survey| needed == 0 || survey.fits(needed)))
        })
    }

    unsafe fn survey(&self, index: usize) -> Survey {
        // SAFETY: see the type.
        unsafe { Survey::of(&self.live, self.block(index).start) }
    }

    /// Lists the room in blocks whose bits have been cleared.
    pub unsafe fn resurvey(&self, indices: &[usize]) {
        // SAFETY: see the type.
        let surveys: Vec<_> = indices.iter().map(|&index| (index, unsafe { self.survey(index) })).collect();
        self.with_blocks(|blocks| {
            surveys.into_iter().for_each(|(index, survey)| blocks.update(index, survey))
        });
    }

    /// Sees that a block gets no more objects until it is [given back](Self::give_back), and returns `true`, unless
    /// it is free or is being filled.
    pub fn withhold(&self, index: usize) -> bool {
        self.with_blocks(|blocks| blocks.withhold(index))
    }

    /// Lists a block for what it has room for. It has no young object.
    pub unsafe fn give_back(&self, index: usize) {
        // SAFETY: see the type, and what is not live is dead.
        let survey = unsafe {
            self.poisons
                .then(|| self.live.runs(false, self.block(index)).for_each(|gap| memory::poison(gap)));
            self.survey(index)
        };
        self.with_blocks(|blocks| blocks.give_back(index, survey));
    }

    /// Frees the young objects that have not been made live, in a pause with buffers retired. Without `any_stayed`,
    /// none in a block has. `aged` is shown each block and each large object that has.
    pub unsafe fn sweep_young(&self, any_stayed: bool, mut aged: impl FnMut(Range<usize>)) {
        let young = std::mem::take(&mut *self.young.lock());
        let is_empty = |&(_, lines): &(usize, u64)| lines == u64::MAX && !any_stayed && !self.poisons;
        let (empty, others): (Vec<_>, Vec<_>) = young.blocks.into_iter().partition(is_empty);
        self.with_blocks(|blocks| empty.iter().for_each(|&(index, _)| blocks.give_back(index, Survey::FREE)));
        // SAFETY: see the type.
        unsafe {
            for (index, lines) in others {
                if !any_stayed || self.survey(index).free_lines & lines == lines {
                    self.give_back(index);
                } else {
                    self.filled.lock().push(index);
                }
            }
            for object in young.large {
                if self.live.is_set(object.start) { aged(object) } else { self.large.free(object.start) }
            }
            self.sweep_filled(aged);
        }
    }

    /// Lists the blocks that have had [copies](Copies) in this pause, and shows each to `aged`.
    pub unsafe fn sweep_filled(&self, mut aged: impl FnMut(Range<usize>)) {
        for index in self.filled.lock().drain(..) {
            // SAFETY: see the type.
            unsafe { self.give_back(index) };
            aged(self.block(index));
        }
    }

    /// Frees the objects of a block, or the large object, whose footprints `dead` has, and clears those.
    /// Returns their bytes.
    pub unsafe fn sweep(&self, memory: Range<usize>, dead: &Bitmap) -> usize {
        let is_large = self.is_large(Object::from_address(memory.start));
        let bits = if is_large { memory.start..memory.start + LINE } else { memory.clone() };
        // SAFETY: see the type, and the caller says what is dead.
        unsafe {
            let bytes = dead.bytes_set(bits.clone());
            if bytes == 0 {
                return 0;
            }
            self.poisons.then(|| dead.runs(true, bits.clone()).for_each(|run| memory::poison(run)));
            for line in bits.step_by(LINE) {
                self.live.set_block(line, self.live.block(line) & !dead.block(line));
                dead.set_block(line, 0);
            }
            if is_large {
                self.large.free(memory.start);
                return memory.len();
            }
            self.resurvey(&[self.index_of(memory.start)]);
            bytes
        }
    }

    /// The memory of each large object and of each block, as they are now.
    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        self.large.objects().into_iter().chain((0..self.block_count()).map(|index| self.block(index)))
    }

    /// Visits the objects that lie end to end in `run`, and their sizes. `visit` may move the one that it is given.
    #[inline(always)]
    pub unsafe fn each_object(&self, mut run: Range<usize>, mut visit: impl FnMut(Object, usize)) {
        while !run.is_empty() {
            let object = Object::from_address(run.start);
            // SAFETY: the caller passes whole objects and fillers.
            let (size, header) = unsafe { (self.classes.size_of(object), object.header()) };
            if !header.is_filler() {
                visit(object, size);
            }
            run.start += size;
        }
    }

    /// Gives free pages back to the kernel, if the two spaces have touched far more than the capacity. Any thread
    /// may call this.
    pub fn shrink(&self) {
        const STRIDE: usize = 64;
        let (capacity, resident) = (self.capacity.load(Relaxed), self.blocks.lock().resident);
        if resident + self.large.resident() > capacity / 4 * 5 {
            let (kept, count) = (capacity.saturating_sub(self.large.used()) / BLOCK, self.block_count());
            for first in (kept..count).step_by(STRIDE) {
                let _not_compacting = self.compactor.lock();
                // SAFETY: the blocks are free, and stay so while the locks are held.
                self.blocks
                    .lock()
                    .release(first..count.min(first + STRIDE), |run| unsafe { memory::release(run) });
            }
            self.large.release_free();
        }
    }
}
