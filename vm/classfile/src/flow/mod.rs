//! What each slot of a frame holds at each instruction: the source of the collector's reference maps and
//! of the JIT's frame states.
//!
//! The code is verified, so the two halves of a frame can be analysed apart. Kinds on the stack flow
//! forwards from the instructions that push them. A local is live if some path reads it before writing it,
//! and that read tells its kind, so locals flow backwards. Neither needs a class or a `StackMapTable`.
//! States are kept at the edges of basic blocks and replayed within one.

mod depths;

use std::ops::{Deref, Range};

pub use depths::StackDepths;
use smallvec::SmallVec;

use crate::effect::StackEffect;
use crate::{Bci, ClassFile, Code, Instruction, Kind, MethodInfo};

/// Bounds the instructions that one answer replays.
const LONGEST_BLOCK: usize = 64;

/// What a local or stack slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotKind {
    /// Nothing that will be read, or the second half of a long or double.
    Dead,
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl From<Kind> for SlotKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int => SlotKind::Int,
            Kind::Long => SlotKind::Long,
            Kind::Float => SlotKind::Float,
            Kind::Double => SlotKind::Double,
            Kind::Reference => SlotKind::Reference,
            Kind::Void => SlotKind::Dead,
        }
    }
}

/// A frame before an instruction. As a slice it is the `max_locals` locals, then the stack from the bottom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots {
    kinds: Vec<SlotKind>,
    max_locals: usize,
}

impl Slots {
    pub fn locals(&self) -> &[SlotKind] {
        &self.kinds[..self.max_locals]
    }

    pub fn stack(&self) -> &[SlotKind] {
        &self.kinds[self.max_locals..]
    }

    /// The positions in the slice of the live references.
    pub fn references(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&slot| self[slot] == SlotKind::Reference)
    }
}

impl Deref for Slots {
    type Target = [SlotKind];

    fn deref(&self) -> &[SlotKind] {
        &self.kinds
    }
}

/// The analysis of one verified or trusted method. Each answer describes the state before an instruction.
#[derive(Default)]
pub struct Flow {
    depths: StackDepths,
    max_locals: usize,
    /// One more than the highest local that is read or written, which is the width of the states kept.
    used_locals: usize,
    /// The reachable instructions, in order.
    steps: Vec<Step>,
    blocks: Vec<Block>,
    /// The locals that are live on entry to each block, `used_locals` for each.
    entry_locals: Vec<SlotKind>,
}

/// What the analysis needs of an instruction.
struct Step {
    bci: Bci,
    stack: StackEffect,
    /// A local that is read as the kind, or overwritten if that is `Dead`.
    local: Option<(u16, SlotKind)>,
}

/// Instructions that run in sequence and have the same handlers.
#[derive(Default)]
struct Block {
    start: Bci,
    steps: Range<usize>,
    is_loop_header: bool,
    successors: SmallVec<[usize; 2]>,
    handlers: SmallVec<[usize; 2]>,
    /// None until the forward pass arrives.
    entry_stack: Option<Vec<SlotKind>>,
}

impl Flow {
    pub fn analyse(class: &ClassFile, method: &MethodInfo) -> Flow {
        let mut flow = Flow { depths: StackDepths::of(class, method), ..Flow::default() };
        if let Some(code) = class.code(method) {
            flow.max_locals = code.max_locals.into();
            let exits = flow.split_into_blocks(class, &code);
            flow.connect_blocks(&code, &exits);
            flow.propagate_stacks();
            flow.propagate_liveness();
        }
        flow
    }

    /// The stack slots in use; none if no reachable instruction starts at `bci`.
    pub fn stack_depth(&self, bci: Bci) -> Option<u16> {
        self.depths.at(bci)
    }

    /// Whether a branch or an exception leads backwards to `bci`. Every cycle has such an instruction.
    pub fn is_loop_header(&self, bci: Bci) -> bool {
        self.blocks
            .binary_search_by_key(&bci, |block| block.start)
            .is_ok_and(|at| self.blocks[at].is_loop_header)
    }

    /// The frame before the instruction at `bci`, with its operands still on the stack. A local counts as
    /// live if a handler of the instruction reads it. At an unreachable index nothing is live.
    pub fn slots(&self, bci: Bci) -> Slots {
        let mut kinds = Vec::with_capacity(self.max_locals + usize::from(self.stack_depth(bci).unwrap_or(0)));
        kinds.resize(self.max_locals, SlotKind::Dead);
        if let Ok(step) = self.steps.binary_search_by_key(&bci, |step| step.bci) {
            let block = &self.blocks[self.block_at(bci)];
            self.live_locals(block, step, &mut kinds[..self.used_locals]);
            self.push_stack(block, step, &mut kinds);
        }
        Slots { kinds, max_locals: self.max_locals }
    }

    fn block_at(&self, bci: Bci) -> usize {
        self.blocks.partition_point(|block| block.start <= bci) - 1
    }

    /// Makes the steps and blocks, and returns the last instruction of each block.
    fn split_into_blocks<'a>(&mut self, class: &ClassFile, code: &Code<'a>) -> Vec<Instruction<'a>> {
        let mut guard_edges: Vec<Bci> =
            code.handlers().flat_map(|handler| [handler.start, handler.end]).collect();
        guard_edges.sort_unstable();
        let mut exits: Vec<Instruction> = Vec::new();
        for (bci, instruction) in code.instructions().filter(|&(bci, _)| self.depths.at(bci).is_some()) {
            let at = self.steps.len();
            let continues = !self.depths.is_jump_target(bci)
                && guard_edges.binary_search(&bci).is_err()
                && !at.is_multiple_of(LONGEST_BLOCK);
            match self.blocks.last_mut().zip(exits.last_mut()) {
                Some((block, exit)) if continues && !matches!(exit, Instruction::If { .. }) => {
                    block.steps.end += 1;
                    *exit = instruction;
                }
                _ => {
                    self.blocks.push(Block { start: bci, steps: at..at + 1, ..Block::default() });
                    exits.push(instruction);
                }
            }
            let local = match instruction {
                Instruction::Load(kind, local) => Some((local, kind.into())),
                Instruction::Increment { local, .. } => Some((local, SlotKind::Int)),
                Instruction::Store(_, local) => Some((local, SlotKind::Dead)),
                _ => None,
            };
            self.used_locals = self.used_locals.max(local.map_or(0, |(local, _)| usize::from(local) + 1));
            self.steps.push(Step { bci, stack: StackEffect::of(class, &instruction), local });
        }
        exits
    }

    fn connect_blocks(&mut self, code: &Code, exits: &[Instruction]) {
        let guards = code.handlers_of_each(&self.blocks, |block| block.start);
        for (index, (exit, guards)) in exits.iter().zip(guards).enumerate() {
            let next = exit.falls_through().then_some(index + 1);
            let successors = distinct(exit.targets().map(|target| self.block_at(target)).chain(next));
            let handlers = distinct(guards.iter().map(|handler| self.block_at(handler.target)));
            for &target in successors.iter().chain(&handlers).filter(|&&target| target <= index) {
                self.blocks[target].is_loop_header = true;
            }
            self.blocks[index].successors = successors;
            self.blocks[index].handlers = handlers;
        }
    }

    fn propagate_stacks(&mut self) {
        self.blocks[0].entry_stack = Some(Vec::new());
        let mut pending = vec![0];
        let mut stack = Vec::new();
        while let Some(index) = pending.pop() {
            let block = &self.blocks[index];
            stack.clear();
            self.push_stack(block, block.steps.end, &mut stack);
            let normal = block.successors.clone().into_iter().map(|to| (to, &stack[..]));
            let thrown = block.handlers.clone().into_iter().map(|to| (to, &[SlotKind::Reference][..]));
            for (to, incoming) in normal.chain(thrown) {
                if self.blocks[to].merge_stack(incoming) {
                    pending.push(to);
                }
            }
        }
    }

    fn propagate_liveness(&mut self) {
        let width = self.used_locals;
        self.entry_locals = vec![SlotKind::Dead; width * self.blocks.len()];
        let has_loops = self.blocks.iter().any(|block| block.is_loop_header);
        let mut live = vec![SlotKind::Dead; width];
        loop {
            let mut changed = false;
            for (index, block) in self.blocks.iter().enumerate().rev() {
                live.fill(SlotKind::Dead);
                self.live_locals(block, block.steps.start, &mut live);
                changed |= add_live(&mut self.entry_locals[index * width..][..width], &live);
            }
            if !(changed && has_loops) {
                return;
            }
        }
    }

    /// Appends the stack as it is before `step`.
    fn push_stack(&self, block: &Block, step: usize, stack: &mut Vec<SlotKind>) {
        stack.extend(block.entry_stack.iter().flatten());
        for step in &self.steps[block.steps.start..step] {
            step.stack.apply(stack, SlotKind::from);
        }
    }

    /// Marks in `live`, which starts all dead, the locals that are live before `step`.
    fn live_locals(&self, block: &Block, step: usize, live: &mut [SlotKind]) {
        let entry = |index: usize| &self.entry_locals[index * self.used_locals..][..self.used_locals];
        for &successor in &block.successors {
            add_live(live, entry(successor));
        }
        for (local, kind) in self.steps[step..block.steps.end].iter().rev().filter_map(|step| step.local) {
            live[usize::from(local)] = kind;
        }
        for &handler in &block.handlers {
            add_live(live, entry(handler));
        }
    }
}

impl Block {
    /// Returns whether the entry stack changed. A stack map may let paths disagree about a slot, at the
    /// price of never reading it.
    fn merge_stack(&mut self, incoming: &[SlotKind]) -> bool {
        let mut changed = self.entry_stack.is_none();
        for (slot, &kind) in
            self.entry_stack.get_or_insert_with(|| incoming.to_vec()).iter_mut().zip(incoming)
        {
            if *slot != kind && *slot != SlotKind::Dead {
                *slot = SlotKind::Dead;
                changed = true;
            }
        }
        changed
    }
}

/// Adds the live locals of `other` to `live`, and returns whether there were new ones.
fn add_live(live: &mut [SlotKind], other: &[SlotKind]) -> bool {
    let mut changed = false;
    for (slot, &kind) in live.iter_mut().zip(other) {
        let is_new = *slot == SlotKind::Dead && kind != SlotKind::Dead;
        *slot = if is_new { kind } else { *slot };
        changed |= is_new;
    }
    changed
}

fn distinct(blocks: impl Iterator<Item = usize>) -> SmallVec<[usize; 2]> {
    let mut blocks: SmallVec<_> = blocks.collect();
    blocks.sort_unstable();
    blocks.dedup();
    blocks
}
