//! A method's basic blocks and loops, in the order in which they are parsed.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use molt_classfile::{Bci, Code, Handler, Instruction};
use molt_vm::engine::interp::Profile;
use smallvec::SmallVec;

use crate::mir::reverse_postorder;

/// The iterations that a loop without a profile is taken to make.
const GUESSED_TRIPS: f32 = 4.0;
/// Beyond this many bytes of a method, only a lone return is light.
const LIGHT_BYTES: Bci = 40;

/// Blocks in reverse postorder. A block is known by its position.
pub struct BlockMap {
    pub blocks: Vec<BytecodeBlock>,
    /// Each block's start and position, by start.
    starts: Vec<(Bci, usize)>,
}

#[derive(Default)]
pub struct BytecodeBlock {
    pub start: Bci,
    pub end: Bci,
    /// If there are any, the block has no bytecode: it chooses among these for an exception thrown at
    /// `start`, or anywhere else that they alone cover.
    pub handlers: Vec<Handler>,
    /// The block that chooses a handler for this block's exceptions.
    pub dispatch: Option<usize>,
    /// Present if the block is a loop's header.
    pub cycle: Option<Cycle>,
    /// Whether it has nothing but a little arithmetic and reading, so that running it twice does no harm.
    pub is_light: bool,
    successors: SmallVec<[usize; 4]>,
    /// The index of the conditional branch that ends the block.
    branch: Option<Bci>,
    stores: SmallVec<[u16; 4]>,
}

pub struct Cycle {
    /// The position of the loop's last block.
    pub last: usize,
    /// Whether the loop writes each local.
    pub assigned: Vec<bool>,
    /// The estimated iterations for each entry.
    pub trips: f32,
}

impl BlockMap {
    pub fn new(code: Code, profile: Option<Profile>) -> Self {
        let mut blocks = split(code);
        add_dispatch_blocks(code, &mut blocks);
        let mut map = Self::in_reverse_postorder(blocks);
        map.find_cycles(code, profile);
        map
    }

    /// The block that starts at a reachable index.
    pub fn at(&self, bci: Bci) -> usize {
        self.starts[self.starts.partition_point(|&(start, _)| start < bci)].1
    }

    /// The share of calls that return having run only light blocks.
    pub fn early_returns(&self, profile: Profile) -> f32 {
        let (mut shares, mut returned) = (vec![0.0; self.blocks.len()], 0.0);
        shares[0] = 1.0;
        for (index, block) in self.blocks.iter().enumerate().filter(|(_, block)| block.is_light) {
            let (taken, not_taken) = block.branch.map_or((0, 1), |bci| profile.branch(bci));
            for (&next, count) in block.successors.iter().zip([not_taken, taken]) {
                shares[next] += shares[index] * count as f32 / (taken as f32 + not_taken as f32).max(1.0);
            }
            returned += if block.successors.is_empty() { shares[index] } else { 0.0 };
        }
        returned
    }

    fn in_reverse_postorder(mut unordered: Vec<BytecodeBlock>) -> Self {
        let order =
            reverse_postorder(unordered.len(), 0, |block| block, |block| unordered[block].successors.clone());
        let mut position = vec![usize::MAX; unordered.len()];
        order.iter().enumerate().for_each(|(at, &block)| position[block] = at);
        let with_bytecode = (0..unordered.len())
            .filter(|&block| position[block] != usize::MAX && unordered[block].handlers.is_empty());
        let starts = with_bytecode.map(|block| (unordered[block].start, position[block])).collect();
        let mut blocks: Vec<_> = order.iter().map(|&block| std::mem::take(&mut unordered[block])).collect();
        for block in &mut blocks {
            block.successors.iter_mut().chain(&mut block.dispatch).for_each(|next| *next = position[*next]);
        }
        BlockMap { blocks, starts }
    }

    fn find_cycles(&mut self, code: Code, profile: Option<Profile>) {
        let mut predecessors = vec![SmallVec::<[usize; 4]>::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&to| predecessors[to].push(from));
        }
        for header in 0..self.blocks.len() {
            let mut pending: Vec<usize> =
                predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            if pending.is_empty() {
                continue;
            }
            let mut inside = BTreeSet::from([header]);
            while let Some(block) = pending.pop() {
                if inside.insert(block) {
                    pending.extend(predecessors[block].iter().copied());
                }
            }
            let members = || inside.iter().map(|&block| &self.blocks[block]);
            let mut assigned = vec![false; code.max_locals.into()];
            members().flat_map(|block| &block.stores).for_each(|&local| assigned[usize::from(local)] = true);
            let trips = profile.and_then(|profile| estimate_trips(members(), &inside, profile));
            let last = inside.last().copied().unwrap_or(header);
            self.blocks[header].is_light = false;
            self.blocks[header].cycle = Some(Cycle { last, assigned, trips: trips.unwrap_or(GUESSED_TRIPS) });
        }
    }
}

/// How often the loop's first test ran for each time that the loop was left.
fn estimate_trips<'a>(
    members: impl Iterator<Item = &'a BytecodeBlock>,
    inside: &BTreeSet<usize>,
    profile: Profile,
) -> Option<f32> {
    let (mut tests, mut exits) = (None, 0.0);
    for block in members {
        let Some(bci) = block.branch else { continue };
        let (taken, not_taken) = profile.branch(bci);
        tests.get_or_insert(taken as f32 + not_taken as f32);
        let edges = block.successors.iter().zip([not_taken, taken]);
        exits += edges.filter(|(next, _)| !inside.contains(next)).map(|(_, count)| count as f32).sum::<f32>();
    }
    tests.filter(|&tests| tests > 0.0).map(|tests| (tests / f32::max(exits, 0.5)).max(1.0))
}

/// The blocks in bytecode order. The successor that a block falls into comes first.
fn split(code: Code) -> Vec<BytecodeBlock> {
    let mut starts = vec![0];
    starts.extend(code.handlers().flat_map(|handler| [handler.start, handler.end, handler.target]));
    let mut instructions = code.instructions();
    while let Some((_, instruction)) = instructions.next() {
        let known = starts.len();
        starts.extend(instruction.targets());
        if starts.len() > known || !instruction.falls_through() {
            starts.push(instructions.next_bci());
        }
    }
    starts.push(code.bytecode.len() as Bci);
    starts.sort_unstable();
    starts.dedup();

    let block = |pair: &[Bci]| {
        let is_light = pair[1] <= LIGHT_BYTES || pair[1] - pair[0] == 1;
        BytecodeBlock { start: pair[0], end: pair[1], is_light, ..BytecodeBlock::default() }
    };
    let mut blocks: Vec<_> = starts.windows(2).map(block).collect();
    let (mut instructions, mut index, count) = (code.instructions(), 0, blocks.len());
    while let Some((bci, instruction)) = instructions.next() {
        let block = &mut blocks[index];
        match instruction {
            Instruction::Store(_, local) | Instruction::Increment { local, .. } => block.stores.push(local),
            Instruction::If { .. } => block.branch = Some(bci),
            Instruction::NullConst
            | Instruction::IntConst(_)
            | Instruction::LongConst(_)
            | Instruction::FloatConst(_)
            | Instruction::DoubleConst(_) => {}
            Instruction::Load(..)
            | Instruction::GetField(_)
            | Instruction::ArrayLength
            | Instruction::Arithmetic(..) => {}
            Instruction::Compare { .. }
            | Instruction::Convert { .. }
            | Instruction::Goto(_)
            | Instruction::Return(_) => {}
            _ => block.is_light = false,
        }
        if instructions.next_bci() == block.end {
            index += 1;
            block.successors.extend((instruction.falls_through() && index < count).then_some(index));
            block
                .successors
                .extend(instruction.targets().map(|target| starts.partition_point(|&start| start < target)));
        }
    }
    blocks
}

fn add_dispatch_blocks(code: Code, blocks: &mut Vec<BytecodeBlock>) {
    let count = blocks.len();
    let mut dispatch_for = HashMap::new();
    for (index, handlers) in code.handlers_of_each(blocks, |block| block.start).into_iter().enumerate() {
        if handlers.is_empty() {
            continue;
        }
        let dispatch = *dispatch_for.entry(handlers).or_insert_with_key(|handlers| {
            let target =
                |handler: &Handler| blocks[..count].partition_point(|block| block.start < handler.target);
            let (start, successors) = (blocks[index].start, handlers.iter().map(target).collect());
            blocks.push(BytecodeBlock {
                start,
                handlers: handlers.clone(),
                successors,
                ..BytecodeBlock::default()
            });
            blocks.len() - 1
        });
        blocks[index].is_light = false;
        blocks[index].dispatch = Some(dispatch);
        blocks[index].successors.push(dispatch);
    }
}
