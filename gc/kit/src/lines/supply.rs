//! The free memory of a line space, and the order in which it is handed out.

use std::ops::Range;

use super::{Allowance, BLOCK, Block, LINE, LineSpace, SHORTEST_HOLE};

#[derive(Debug)]
pub(super) struct Supply {
    reserved: Range<usize>,
    /// Each block up to the highest that is in use.
    pub blocks: Vec<Block>,
    /// These three descend, so that the lowest is taken first. Any object fits a long hole.
    short_holes: Vec<Range<usize>>,
    long_holes: Vec<Range<usize>>,
    free_blocks: Vec<usize>,
    /// Free memory from here on is as the kernel gave it.
    pub untouched: usize,
    pub claimed: usize,
    pub spare: usize,
}

impl Supply {
    pub fn new(reserved: &Range<usize>) -> Self {
        let (blocks, short_holes, long_holes, free_blocks) = Default::default();
        let (reserved, untouched) = (reserved.clone(), reserved.start);
        Self { reserved, blocks, short_holes, long_holes, free_blocks, untouched, claimed: 0, spare: 0 }
    }

    pub fn top(&self) -> usize {
        self.reserved.start + self.blocks.len() * BLOCK
    }

    pub fn each_block(&self) -> impl DoubleEndedIterator<Item = (usize, Block)> {
        self.blocks.iter().enumerate().map(|(index, &block)| (self.reserved.start + index * BLOCK, block))
    }

    pub fn block_at(&mut self, address: usize) -> &mut Block {
        &mut self.blocks[(address - self.reserved.start) / BLOCK]
    }

    /// Takes the lowest free block, unless more than `most_claimed` bytes would then be in use.
    pub fn take_block(&mut self, most_claimed: usize) -> Option<usize> {
        if self.claimed + BLOCK > most_claimed.min(self.reserved.len()) {
            return None;
        }
        self.claimed += BLOCK;
        self.free_blocks.pop().or_else(|| {
            self.blocks.push(Block::default());
            Some(self.top() - BLOCK)
        })
    }

    /// Takes whole lines: at least `needed` bytes, and about `wanted` at most.
    pub fn take(&mut self, needed: usize, wanted: usize, allowance: Allowance) -> Option<Range<usize>> {
        if self.claimed - self.spare + needed > allowance.used {
            return None;
        }
        let fits = |hole: &mut Range<usize>| hole.len() >= needed;
        let hole = self.short_holes.pop_if(fits).or_else(|| self.long_holes.pop()).or_else(|| {
            let block = self.take_block(allowance.claimed)?;
            self.spare += BLOCK;
            Some(block..block + BLOCK)
        })?;
        let end = if hole.len() < wanted + SHORTEST_HOLE { hole.end } else { hole.start + wanted };
        self.spare -= hole.len();
        self.stock(end..hole.end);
        self.block_at(hole.start).has_young = true;
        Some(hole.start..end)
    }

    /// Takes a whole hole of at least `needed` bytes, and a long one if there is any.
    pub fn take_hole(&mut self, needed: usize) -> Option<Range<usize>> {
        let fits = |hole: &mut Range<usize>| hole.len() >= needed;
        let hole = self.long_holes.pop_if(fits).or_else(|| self.short_holes.pop_if(fits))?;
        self.spare -= hole.len();
        Some(hole)
    }

    fn stock(&mut self, hole: Range<usize>) {
        if hole.len() >= SHORTEST_HOLE {
            self.spare += hole.len();
            if hole.len() >= LineSpace::LARGEST { &mut self.long_holes } else { &mut self.short_holes }
                .push(hole);
        }
    }

    /// Finds the free blocks and the holes anew.
    pub fn restock(&mut self) {
        self.untouched = self.untouched.max(self.top());
        while self.blocks.pop_if(|block| block.taken == 0).is_some() {}
        self.short_holes.clear();
        (self.long_holes, self.free_blocks, self.claimed, self.spare) = Default::default();
        for index in (0..self.blocks.len()).rev() {
            let (start, mut free) = (self.reserved.start + index * BLOCK, !self.blocks[index].taken);
            if free == u128::MAX {
                self.free_blocks.push(start);
                continue;
            }
            self.claimed += BLOCK;
            let mut end = start + BLOCK;
            while free != 0 {
                let (above, lines) = (free.leading_zeros(), (free << free.leading_zeros()).leading_ones());
                end -= (above + lines) as usize * LINE;
                self.stock(end..end + lines as usize * LINE);
                free = free.unbounded_shl(above + lines);
            }
        }
    }

    /// Shows `release` the touched free blocks from `first` on.
    pub fn trim(&mut self, first: usize, release: impl Fn(Range<usize>)) {
        let kept = self.top().max(first).min(self.untouched);
        release(kept..std::mem::replace(&mut self.untouched, kept));
        let beyond = &self.free_blocks[..self.free_blocks.partition_point(|&block| block >= first)];
        beyond
            .chunk_by(|higher, lower| lower + BLOCK == *higher)
            .for_each(|run| release(run[run.len() - 1]..run[0] + BLOCK));
    }
}
