//! What is known of each block, and the order in which blocks are handed out.

use std::ops::Range;

use crate::{Bitmap, LineSpace, count_ones};

/// The bytes in a block.
pub const BLOCK: usize = LineSpace::BLOCK;
/// The bytes in a line. One is free when its word of the live bitmap is zero.
pub const LINE: usize = Bitmap::BLOCK;
/// A survey counts the gaps that cover a byte of the bitmap.
const SHORTEST_GAP: usize = 64;

/// What a block has room for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// A bit for each.
    pub free_lines: u64,
    /// About how many bytes copies could fill, the free lines included.
    pub room: u16,
    /// The bytes of its old objects.
    pub live: u16,
}

impl Survey {
    pub(super) const FREE: Self = Self { free_lines: u64::MAX, room: BLOCK as u16, live: 0 };

    /// # Safety
    /// The bitmap covers the block.
    pub(super) unsafe fn of(live: &Bitmap, block: usize) -> Self {
        const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
        let mut survey = Self::default();
        for line in 0..BLOCK / LINE {
            // SAFETY: the caller's promise.
            let words = unsafe { live.block(block + line * LINE) };
            let zero_bytes = !(((words & LOW_BITS) + LOW_BITS) | words | LOW_BITS);
            survey.free_lines |= u64::from(words == 0) << line;
            survey.room += (count_ones(zero_bytes) * SHORTEST_GAP) as u16;
            survey.live += (count_ones(words) * 8) as u16;
        }
        survey
    }

    /// Whether it has so many bytes of free lines in a row.
    pub(super) fn fits(self, size: usize) -> bool {
        runs_of(0, self.free_lines).any(|run| run.len() >= size)
    }

    pub(super) fn line_room(self) -> usize {
        count_ones(self.free_lines) * LINE
    }

    fn kind(self) -> BlockKind {
        match self {
            Self { live: 0, .. } => BlockKind::Free,
            _ if self.line_room() >= BLOCK / 4 => BlockKind::Roomy,
            _ if usize::from(self.room) >= BLOCK / 16 => BlockKind::Holey,
            _ => BlockKind::Full,
        }
    }
}

/// The state of a block. Those in the first three are listed, and can be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// It has no object.
    Free,
    /// It has enough free lines for a thread.
    Roomy,
    /// It has enough gaps for copies.
    Holey,
    /// It has too little room for either.
    Full,
    /// A thread has it until the next pause, or a worker until the end of this one.
    Taken,
    /// It gets no more objects.
    Withheld,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub kind: BlockKind,
    pub survey: Survey,
    /// Whether it has been used since the kernel last zeroed it.
    pub is_resident: bool,
}

/// Numbers of blocks, taken lowest first so that the heap stays low in its reservation.
#[derive(Debug, Default)]
pub struct BlockSet {
    words: Vec<u64>,
    /// No word below this one has a bit.
    lowest: usize,
}

impl BlockSet {
    /// Adds one.
    #[inline(always)]
    pub fn insert(&mut self, index: usize) {
        if index / 64 >= self.words.len() {
            self.words.resize(index / 64 + 1, 0);
        }
        self.words[index / 64] |= 1 << (index % 64);
        self.lowest = self.lowest.min(index / 64);
    }

    fn remove(&mut self, index: usize) {
        self.words[index / 64] &= !(1 << (index % 64));
    }

    fn iter(&mut self) -> impl Iterator<Item = usize> {
        self.lowest += self.words[self.lowest..].iter().take_while(|&&word| word == 0).count();
        let words = self.words.iter().enumerate().skip(self.lowest);
        words.flat_map(|(place, &word)| Bitmap::addresses_in(place * 512, word)).map(|address| address / 8)
    }

    /// Takes the lowest.
    pub fn pop(&mut self) -> Option<usize> {
        let first = self.iter().next();
        first.inspect(|&index| self.remove(index))
    }
}

/// Every block that has ever been used.
#[derive(Debug)]
pub struct Blocks {
    reserved: Range<usize>,
    all: Vec<Block>,
    lists: [BlockSet; 3],
    /// The bytes of the blocks that are not free, and of those that are resident.
    pub claimed: usize,
    pub resident: usize,
    /// What threads could be given of the claimed blocks, and what copies could.
    pub line_room: usize,
    pub room: usize,
}

impl Blocks {
    pub fn new(reserved: Range<usize>) -> Self {
        let (all, lists) = Default::default();
        Self { reserved, all, lists, claimed: 0, resident: 0, line_room: 0, room: 0 }
    }

    pub fn all(&self) -> &[Block] {
        &self.all
    }

    /// Takes the lowest listed block of this kind, among the first few, that `suits`. Returns it as it was.
    pub fn take(&mut self, kind: BlockKind, suits: impl Fn(Survey) -> bool) -> Option<(usize, Block)> {
        let (list, all) = (&mut self.lists[kind as usize], &self.all);
        let listed = list.iter().take(64).find(|&index| suits(all[index].survey));
        let index = listed.or_else(|| self.extend(kind))?;
        let block = self.all[index];
        self.set(index, BlockKind::Taken, block.survey);
        Some((index, block))
    }

    fn extend(&mut self, kind: BlockKind) -> Option<usize> {
        let index = self.all.len();
        (kind == BlockKind::Free && index < self.reserved.len() / BLOCK).then(|| {
            self.all.push(Block { kind, survey: Survey::FREE, is_resident: false });
            self.lists[kind as usize].insert(index);
            index
        })
    }

    /// Lists a block for what it has room for.
    pub fn give_back(&mut self, index: usize, survey: Survey) {
        self.set(index, survey.kind(), survey);
    }

    /// As that, unless the block is taken or withheld.
    pub fn update(&mut self, index: usize, survey: Survey) {
        match self.all[index].kind {
            BlockKind::Taken => {}
            BlockKind::Withheld => self.all[index].survey = survey,
            _ => self.give_back(index, survey),
        }
    }

    /// Withholds a block, and returns `true`, unless it is free or taken.
    pub fn withhold(&mut self, index: usize) -> bool {
        let Block { kind, survey, .. } = self.all[index];
        let is_old = matches!(kind, BlockKind::Roomy | BlockKind::Holey | BlockKind::Full);
        is_old.then(|| self.set(index, BlockKind::Withheld, survey)).is_some()
    }

    /// Shows `release` each run of the free, resident blocks among `indices`. They then count as zeroed.
    pub fn release(&mut self, indices: Range<usize>, release: impl Fn(Range<usize>)) {
        let is_idle = |block: &Block| block.kind == BlockKind::Free && block.is_resident;
        let mut start = self.reserved.start + indices.start * BLOCK;
        for run in self.all[indices].chunk_by_mut(|left, right| is_idle(left) == is_idle(right)) {
            if is_idle(&run[0]) {
                release(start..start + run.len() * BLOCK);
                run.iter_mut().for_each(|block| block.is_resident = false);
                self.resident -= run.len() * BLOCK;
            }
            start += run.len() * BLOCK;
        }
    }

    fn set(&mut self, index: usize, kind: BlockKind, survey: Survey) {
        let old = self.all[index];
        self.lists.get_mut(old.kind as usize).into_iter().for_each(|list| list.remove(index));
        self.lists.get_mut(kind as usize).into_iter().for_each(|list| list.insert(index));
        let shares = |kind, survey: Survey| match kind {
            BlockKind::Free => [0, 0, 0],
            BlockKind::Roomy => [BLOCK, survey.line_room(), survey.room.into()],
            BlockKind::Holey => [BLOCK, 0, survey.room.into()],
            _ => [BLOCK, 0, 0],
        };
        let changes = shares(kind, survey).into_iter().zip(shares(old.kind, old.survey));
        for (total, (new, old)) in
            [&mut self.claimed, &mut self.line_room, &mut self.room].into_iter().zip(changes)
        {
            *total = *total + new - old;
        }
        let is_resident = old.is_resident || kind != BlockKind::Free;
        self.resident += if is_resident == old.is_resident { 0 } else { BLOCK };
        self.all[index] = Block { kind, survey, is_resident };
    }
}

/// The runs of lines that `mask` has, in the block at `block`.
pub fn runs_of(block: usize, mut mask: u64) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let first = std::num::NonZero::new(mask)?.trailing_zeros();
        let end = first + (mask >> first).trailing_ones();
        mask &= u64::MAX.unbounded_shl(end);
        Some(block + first as usize * LINE..block + end as usize * LINE)
    })
}
