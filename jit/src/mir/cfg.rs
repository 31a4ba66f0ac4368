//! The shape of a graph: block order, predecessors, dominators and loops.

use smallvec::SmallVec;

use super::{Block, Graph};

/// A dominator tree that grows a leaf at a time, so that it can be kept while a graph is being built.
#[derive(Default)]
pub struct Dominators {
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    parent: Block,
    /// A farther ancestor. The distances form a skew-binary number, which makes searches logarithmic.
    skip: Block,
    depth: u32,
}

impl Dominators {
    const ROOT: Link = Link { parent: Graph::ENTRY, skip: Graph::ENTRY, depth: 0 };

    /// Adds a block, given its predecessors other than back edges. They must all have been added.
    pub fn add(&mut self, block: Block, predecessors: impl IntoIterator<Item = Block>) {
        if self.links.len() <= block.index() {
            self.links.resize(block.index() + 1, Self::ROOT);
        }
        let Some(parent) = predecessors.into_iter().reduce(|a, b| self.common(a, b)) else { return };
        let near = self.links[parent.index()];
        let far = self.links[near.skip.index()];
        let is_even = near.depth - far.depth == far.depth - self.links[far.skip.index()].depth;
        let skip = if is_even { far.skip } else { parent };
        self.links[block.index()] = Link { parent, skip, depth: near.depth + 1 };
    }

    /// The immediate dominator; for the entry, itself.
    pub fn parent(&self, block: Block) -> Block {
        self.links[block.index()].parent
    }

    /// Whether every path to `block` passes `ancestor`. A block dominates itself.
    pub fn dominates(&self, ancestor: Block, mut block: Block) -> bool {
        let depth = self.links[ancestor.index()].depth;
        while self.links[block.index()].depth > depth {
            let link = self.links[block.index()];
            block = if self.links[link.skip.index()].depth >= depth { link.skip } else { link.parent };
        }
        block == ancestor
    }

    /// The nearest block that dominates both.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            let link = self.links[a.index()];
            a = if self.dominates(link.skip, b) { link.parent } else { link.skip };
        }
        a
    }
}

pub struct Loop {
    pub header: Block,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<Block>,
    /// The enclosing loop's index in [`Cfg::loops`].
    pub parent: Option<usize>,
    pub is_innermost: bool,
}

/// An analysis of a graph's edges, good until one of them changes.
pub struct Cfg {
    /// The reachable blocks in reverse postorder, with a block's likeliest successor straight after it.
    pub order: Vec<Block>,
    pub dominators: Dominators,
    /// Inner loops come before the loops that hold them.
    pub loops: Vec<Loop>,
    predecessors: Vec<SmallVec<[Block; 4]>>,
    position: Vec<u32>,
    innermost: Vec<Option<u32>>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Self {
        let count = graph.blocks.len();
        let likeliest_first = |block: Block| {
            let mut successors = graph[block].end.successors();
            successors.sort_by(|&a, &b| graph[b].frequency.total_cmp(&graph[a].frequency));
            successors
        };
        let mut cfg = Cfg {
            order: reverse_postorder(count, Graph::ENTRY, Block::index, likeliest_first),
            dominators: Dominators::default(),
            loops: Vec::new(),
            predecessors: vec![SmallVec::new(); count],
            position: vec![u32::MAX; count],
            innermost: vec![None; count],
        };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.position[block.index()] = position as u32;
            cfg.dominators.add(block, cfg.predecessors[block.index()].iter().copied());
            for successor in graph[block].end.successors() {
                cfg.predecessors[successor.index()].push(block);
            }
        }
        cfg.find_loops();
        cfg
    }

    /// In reverse postorder, so back edges come last.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position[to.index()] <= self.position[from.index()]
    }

    /// The blocks that jump back to a loop's header.
    pub fn latches(&self, header: Block) -> impl Iterator<Item = Block> {
        self.predecessors(header).iter().copied().filter(move |&from| self.is_back_edge(from, header))
    }

    /// The indices of the loops that hold a block, innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = usize> {
        let innermost = self.innermost.get(block.index()).copied().flatten();
        std::iter::successors(innermost.map(|index| index as usize), |&index| self.loops[index].parent)
    }

    pub fn is_in_loop(&self, block: Block, index: usize) -> bool {
        self.loops_around(block).any(|around| around == index)
    }

    /// The index of the loop that a block is the header of.
    pub fn loop_headed_by(&self, block: Block) -> Option<usize> {
        self.loops_around(block).next().filter(|&index| self.loops[index].header == block)
    }

    fn find_loops(&mut self) {
        for position in (0..self.order.len()).rev() {
            let header = self.order[position];
            let mut pending: Vec<Block> = self.latches(header).collect();
            if pending.is_empty() {
                continue;
            }
            let index = self.loops.len();
            self.loops.push(Loop { header, blocks: Vec::new(), parent: None, is_innermost: true });
            self.innermost[header.index()] = Some(index as u32);
            while let Some(block) = pending.pop() {
                match self.loops_around(block).last() {
                    None => {
                        self.innermost[block.index()] = Some(index as u32);
                        pending.extend(self.predecessors(block));
                    }
                    Some(inner) if inner != index => {
                        self.loops[inner].parent = Some(index);
                        self.loops[index].is_innermost = false;
                        pending.extend(self.predecessors(self.loops[inner].header));
                    }
                    Some(_) => {}
                }
            }
        }
        for &block in &self.order {
            let mut around = self.innermost[block.index()].map(|index| index as usize);
            while let Some(index) = around {
                self.loops[index].blocks.push(block);
                around = self.loops[index].parent;
            }
        }
    }
}

/// The blocks, out of `count`, that `entry` leads to. A block's first successor is visited last, and so comes
/// first in the result.
pub fn reverse_postorder<B: Copy>(
    count: usize,
    entry: B,
    index: impl Fn(B) -> usize,
    successors_of: impl Fn(B) -> SmallVec<[B; 4]>,
) -> Vec<B> {
    let mut seen = vec![false; count];
    let mut order = Vec::with_capacity(count);
    let mut path = vec![(entry, successors_of(entry))];
    seen[index(entry)] = true;
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if !std::mem::replace(&mut seen[index(next)], true) => {
                path.push((next, successors_of(next)))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
