//! A space of blocks and lines, as in Immix (Blackburn and McKinley, 2008).
//!
//! Threads fill *holes*, which are runs of free lines, and then free blocks. A trace copies objects into free
//! memory, or [notes](LineSpace::reach) the lines of those that stay. The sweep frees the other lines.
//!
//! ```text
//!            a thread takes it        an object in it stays         sweep
//!   Free  ---------------------> Young ---------------------> Reached -----> Marked
//!     |  ^------- sweep ----------'                              ^             |
//!     |  a worker takes it                                       '- full trace-'
//!     '-------------------> Solid, which a full trace treats as Marked
//! ```

mod copy;
mod heap;
mod supply;

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Allocation, ConfigError, LineTable, Mutator, Object, RegionDescription, Walk};
use parking_lot::Mutex;

use crate::buffer::Buffer;
use crate::{Area, SideTable, fill, memory};
pub use copy::CopyBuffer;
pub use heap::LineHeap;
use supply::Supply;

const LINE_SHIFT: u32 = 8;
const BLOCK_SHIFT: u32 = 15;
const LINE: usize = 1 << LINE_SHIFT;
const BLOCK: usize = 1 << BLOCK_SHIFT;
const LINES: usize = BLOCK / LINE;
/// Taking a shorter hole would cost a thread more than the room is worth.
const SHORTEST_HOLE: usize = 2 * LINE;
/// For an object that does not fit the first buffer while that is still worth filling.
const OVERFLOW: Buffer = Buffer::at(Buffer::FIRST.next_word());

/// The state of a line. In the odd ones, objects and fillers lie end to end.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// Nothing in it is live.
    Free = 0,
    /// Old marked objects lie in it, among dead ones.
    Marked = 2,
    /// It is full of old copies.
    Solid = 3,
    /// The running trace has left an object in it.
    Reached = 4,
    /// It has been handed to a thread since the last sweep.
    Young = 5,
}

impl Line {
    /// During a trace that leaves old objects alone, whether those in it are young.
    #[inline(always)]
    pub fn is_young(self) -> bool {
        self as u8 & 4 != 0
    }
}

/// What the running trace does with a block's objects.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It marks them.
    Stays = 0,
    /// It copies them while there is room.
    Moves,
    /// They are copies.
    Target,
}

/// What is known of a block that is in use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// The bytes of the objects that were live when they were last traced.
    pub live: u32,
    /// A bit for each line that was not free after the last sweep.
    pub taken: u128,
    /// Whether threads have had part of it since.
    pub has_young: bool,
    has_copies: bool,
}

impl Block {
    /// Whether it is not free.
    pub fn is_in_use(self) -> bool {
        self.has_young || self.taken != 0
    }

    /// What is known of a block that has just been swept.
    fn swept(live: u32, lines: &[u8; LINES]) -> Self {
        // What is not free now has its second bit set. The product gathers eight of those in its highest byte.
        let eight = |&bytes: &[u8; 8]| {
            ((u64::from_le_bytes(bytes) >> 1 & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080)
                >> 56) as u8
        };
        let taken = u128::from_le_bytes(std::array::from_fn(|index| eight(&lines.as_chunks().0[index])));
        Self { live, taken, ..Self::default() }
    }
}

/// How much of a line space may be in use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// The most bytes of blocks.
    pub claimed: usize,
    /// The most of those that may be other than holes.
    pub used: usize,
}

/// The space. Its tables cover a whole heap, in which another space's objects may use their first lines' states.
///
/// # Safety of the `unsafe` methods
/// Addresses lie in that heap. A mutator is the calling thread's or is stopped, and only this type writes its
/// first [`FIRST_FREE_WORD`](Self::FIRST_FREE_WORD) words. The methods that prepare and end a trace are called
/// with the world stopped, and all buffers retired.
#[derive(Debug)]
pub struct LineSpace {
    reserved: Range<usize>,
    poisons: bool,
    lines: SideTable<Line, LINE_SHIFT>,
    roles: SideTable<Role, BLOCK_SHIFT>,
    supply: Mutex<Supply>,
    /// The bytes of the blocks that are in use, and how many of those threads could yet be given.
    claimed: AtomicUsize,
    spare: AtomicUsize,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl LineSpace {
    /// The bytes in a line.
    pub const LINE: usize = LINE;
    /// The bytes in a block.
    pub const BLOCK: usize = BLOCK;
    /// A larger object belongs elsewhere.
    pub const LARGEST: usize = BLOCK / 4;
    /// The first thread word that the space leaves to the collector. [`buffer::SHAPE`](crate::buffer::SHAPE) is its fast path.
    pub const FIRST_FREE_WORD: u8 = OVERFLOW.next_word();

    /// An empty space in `reserved`, which is part of `heap`. If it `poisons`, it [poisons](crate::poison) what it frees.
    ///
    /// # Errors
    /// If the process is out of address space.
    ///
    /// # Safety
    /// `reserved` is untouched blocks of a reservation that outlives the space, and no other space has them.
    pub unsafe fn new(
        reserved: Range<usize>,
        heap: &Range<usize>,
        poisons: bool,
    ) -> Result<Self, ConfigError> {
        let (lines, roles, supply) =
            (SideTable::new(heap)?, SideTable::new(heap)?, Supply::new(&reserved).into());
        Ok(Self { reserved, poisons, lines, roles, supply, claimed: 0.into(), spare: 0.into() })
    }

    /// The bytes of the blocks that are in use.
    pub fn claimed(&self) -> usize {
        self.claimed.load(Relaxed)
    }

    /// Those, less the holes that threads could yet be given.
    pub fn used(&self) -> usize {
        self.claimed().saturating_sub(self.spare.load(Relaxed))
    }

    /// The addresses below which all blocks in use lie.
    pub fn extent(&self) -> Range<usize> {
        self.reserved.start..self.supply.lock().top()
    }

    /// The bytes that have been touched, and not given back.
    pub fn resident(&self) -> usize {
        self.supply.lock().untouched - self.reserved.start
    }

    /// The live bytes of all blocks, as far as they are known.
    pub fn live(&self) -> usize {
        self.supply.lock().blocks.iter().map(|block| block.live as usize).sum()
    }

    /// Allocates through the thread's buffers, and shows `taken` each run of lines that it takes for those.
    #[inline]
    pub unsafe fn allocate(
        &self,
        mutator: &Mutator,
        request: Allocation,
        allowance: Allowance,
        taken: impl FnOnce(Range<usize>),
    ) -> Option<Object> {
        let buffer = if Buffer::FIRST.room(mutator) >= SHORTEST_HOLE { OVERFLOW } else { Buffer::FIRST };
        let claim = |needed: usize, wanted: usize| {
            let mut supply = self.supply.lock();
            let run = supply.take(needed, wanted.next_multiple_of(LINE), allowance)?;
            let stale = run.start..run.end.min(supply.untouched);
            self.publish(&supply);
            drop(supply);
            // SAFETY: the lines are free, and are now this thread's alone.
            unsafe {
                (run.start as *mut u8).write_bytes(0, stale.len());
                self.lines.fill(run.clone(), Line::Young as u8);
            }
            taken(run.clone());
            Some(run)
        };
        // SAFETY: the type's contract, and what is claimed is zeroed.
        unsafe {
            let fitting = Buffer::FIRST
                .try_allocate(mutator, request)
                .or_else(|| buffer.try_allocate(mutator, request));
            fitting.or_else(|| buffer.refill(mutator, request, BLOCK, claim))
        }
    }

    /// Gives up the thread's buffers.
    pub unsafe fn retire(mutator: &Mutator) {
        // SAFETY: the type's contract.
        [Buffer::FIRST, OVERFLOW].into_iter().for_each(|buffer| unsafe { buffer.retire(mutator) });
    }

    fn publish(&self, supply: &Supply) {
        self.claimed.store(supply.claimed, Relaxed);
        self.spare.store(supply.spare, Relaxed);
    }

    /// The state of the line that contains `address`.
    #[inline(always)]
    pub unsafe fn line(&self, address: usize) -> Line {
        // SAFETY: the type's contract, and only states are written to the table.
        unsafe { std::mem::transmute(AtomicU8::from_ptr(self.lines.entry(address).cast()).load(Relaxed)) }
    }

    /// Sets the state of each line that `memory` touches. Workers may do so at the same time.
    #[inline(always)]
    pub unsafe fn set_lines(&self, memory: Range<usize>, state: Line) {
        for line in memory.start >> LINE_SHIFT..=(memory.end - 1) >> LINE_SHIFT {
            // SAFETY: the type's contract.
            unsafe { AtomicU8::from_ptr(self.lines.entry(line << LINE_SHIFT).cast()) }
                .store(state as u8, Relaxed);
        }
    }

    /// Notes that an object stays where it is, and adds it to a worker's `tally` for [`sweep`](Self::sweep).
    /// One that lies outside the space gets its first line noted.
    #[inline(always)]
    pub unsafe fn reach(&self, object: Object, size: usize, tally: &mut [u32]) {
        let (start, block) = (object.address(), object.address().wrapping_sub(self.reserved.start) / BLOCK);
        let noted = tally.get_mut(block).map_or(1, |live| (*live += size as u32, size).1);
        // SAFETY: the type's contract.
        unsafe { self.set_lines(start..start + noted, Line::Reached) }
    }

    /// An empty tally for one worker of a trace.
    pub fn tally(&self) -> Vec<u32> {
        vec![0; self.extent().len() / BLOCK]
    }

    /// The role of the block that contains `address`.
    #[inline(always)]
    pub unsafe fn role(&self, address: usize) -> Role {
        // SAFETY: the type's contract. A block's role is set before anything can refer into it.
        unsafe { self.roles.get(address) }
    }

    /// Prepares a trace: the blocks that `moves` chooses [move](Role::Moves). It is shown those in use, emptiest
    /// first if it wants them `sorted`.
    pub unsafe fn choose(&self, sorted: bool, mut moves: impl FnMut(Range<usize>, Block) -> bool) {
        let supply = self.supply.lock();
        let mut blocks: Vec<_> = supply.each_block().filter(|(_, block)| block.is_in_use()).collect();
        if sorted {
            blocks.sort_by_key(|(_, block)| block.live);
        }
        for (start, _) in blocks.into_iter().filter(|&(start, block)| moves(start..start + BLOCK, block)) {
            // SAFETY: the type's contract.
            unsafe { self.roles.set(start, Role::Moves) };
        }
    }

    /// Ends a trace, whose copy buffers are retired. Young lines that it did not reach become free, and if it
    /// `was_full` old ones too. `aged` is shown each block that has gained old objects.
    pub unsafe fn sweep(&self, was_full: bool, tallies: &[Vec<u32>], mut aged: impl FnMut(Range<usize>)) {
        let supply = &mut *self.supply.lock();
        for (index, block) in supply.blocks.iter_mut().enumerate() {
            let start = self.reserved.start + index * BLOCK;
            // SAFETY: the type's contract.
            let (role, lines) =
                unsafe { (self.roles.entry(start).replace(Role::Stays), self.lines_of(start)) };
            if !(block.has_copies || block.has_young || role == Role::Target || was_full && block.taken != 0)
            {
                continue;
            }
            let forgets_old = was_full && role != Role::Target;
            let reached: u32 = tallies.iter().filter_map(|tally| tally.get(index)).sum();
            let (before, old) = (*lines, if forgets_old { 0 } else { u8::MAX });
            for line in lines.iter_mut() {
                let unreached = if *line == Line::Young as u8 { Line::Free as u8 } else { *line & old };
                *line = if *line == Line::Reached as u8 { Line::Marked as u8 } else { unreached };
            }
            let checked = if self.poisons { LINES } else { 0 };
            for freed in (0..checked).filter(|&it| before[it] != lines[it] && lines[it] == Line::Free as u8) {
                // SAFETY: the line is dead, and is below `untouched` from now on.
                unsafe { memory::poison(start + freed * LINE..start + (freed + 1) * LINE) };
            }
            if reached > 0 || block.has_copies {
                aged(start..start + BLOCK);
            }
            *block = Block::swept(reached + if forgets_old { 0 } else { block.live }, lines);
        }
        supply.restock();
        self.publish(supply);
    }

    /// # Safety
    /// The world is stopped, no worker runs, and only states are written.
    unsafe fn lines_of<'a>(&self, block: usize) -> &'a mut [u8; LINES] {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.lines.entry(block).cast() }
    }

    /// Each block, as [`MarkCompact`](crate::MarkCompact) takes it.
    pub fn areas(&self, is_fixed: impl Fn(&Range<usize>) -> bool) -> Vec<Area> {
        let area = |(start, block): (usize, Block)| {
            let end = if block.is_in_use() { start + BLOCK } else { start };
            Area { used: start..end, limit: start + BLOCK, is_fixed: is_fixed(&(start..end)) }
        };
        self.supply.lock().each_block().map(area).collect()
    }

    /// Ends a compaction, given what each of the [areas](Self::areas) holds now.
    pub unsafe fn compacted(&self, areas: &[Range<usize>]) {
        let supply = &mut *self.supply.lock();
        for (block, used) in supply.blocks.iter_mut().zip(areas) {
            // SAFETY: the type's contract, and nothing above what the area holds is live.
            unsafe {
                self.lines.fill(used.start..used.start + BLOCK, Line::Free as u8);
                let end = self.solidify(used.clone());
                *block = Block::swept(used.len() as u32, self.lines_of(used.start));
                self.poisons.then(|| memory::poison(end..used.start + BLOCK));
            }
        }
        supply.restock();
        self.publish(supply);
    }

    /// Declares that objects lie end to end in `used`, which starts a line. Returns the end of their last line.
    unsafe fn solidify(&self, used: Range<usize>) -> usize {
        let end = used.end.next_multiple_of(LINE);
        // SAFETY: the rest of the last line is dead.
        unsafe {
            fill(used.end..end);
            self.lines.fill(used.start..end, Line::Solid as u8);
        }
        end
    }

    /// Has the kernel supply the pages of the first `bytes`.
    pub fn pre_touch(&self, bytes: usize) {
        // SAFETY: the range is reserved.
        unsafe { memory::populate(self.reserved.start..self.reserved.start + bytes.min(self.reserved.len())) }
    }

    /// Gives the kernel the pages of the free blocks that lie beyond the first `bytes`. It follows a collection.
    pub unsafe fn release_beyond(&self, bytes: usize) {
        // SAFETY: the blocks are free.
        self.supply
            .lock()
            .trim(self.reserved.start + bytes.next_multiple_of(BLOCK), |run| unsafe { memory::release(run) });
    }

    /// An entry of a heap description for each run of blocks in use. Its marks are those of the objects that stay.
    pub fn describe(&self) -> Vec<RegionDescription<'static>> {
        let blocks: Vec<_> =
            self.supply.lock().each_block().map(|(start, it)| (start, it.is_in_use())).collect();
        let runs = blocks.chunk_by(|left, right| left.1 == right.1).filter(|run| run[0].1);
        let describe = |run: &[(usize, bool)]| {
            let (start, end) = (run[0].0, run[0].0 + run.len() * BLOCK);
            let walk = Walk::Lines(LineTable::new(self.lines.entry(start) as usize, LINE_SHIFT as u8));
            RegionDescription { walk, ..RegionDescription::contiguous("Blocks", start, end, end) }
        };
        runs.map(describe).collect()
    }
}
