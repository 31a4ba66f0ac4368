//! The abstract interpreter frame, the paths that wait to be merged, and frame states.

use molt_classfile::{Bci, SlotKind};

use super::{Bailout, Builder, Ended, Step};
use crate::mir::{Block, FrameState, Node, Op, Resume, Site, SiteId, StateId, Terminator, Type, Value};

/// The slots of the method being parsed. As in a frame state, a wide value is followed by `None`.
#[derive(Clone, Default)]
pub struct Frame {
    pub locals: Vec<Option<Value>>,
    pub stack: Vec<Option<Value>>,
    pub monitors: Vec<Option<Value>>,
}

impl Frame {
    pub fn slots(&self) -> impl Iterator<Item = Option<Value>> + Clone {
        self.locals.iter().chain(&self.stack).chain(&self.monitors).copied()
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Option<Value>> {
        self.locals.iter_mut().chain(&mut self.stack).chain(&mut self.monitors)
    }
}

/// Empties the locals that will not be read.
pub fn drop_dead(locals: &mut [Option<Value>], kinds: &[SlotKind]) {
    locals
        .iter_mut()
        .zip(kinds)
        .filter(|(_, kind)| **kind == SlotKind::Dead)
        .for_each(|(local, _)| *local = None);
}

/// A block that has been put aside without a terminator.
pub struct Path {
    pub block: Block,
    pub frame: Frame,
    state: Option<StateId>,
}

impl Path {
    pub fn without_frame(self) -> Path {
        Path { frame: Frame::default(), ..self }
    }
}

impl Builder<'_> {
    pub(super) fn push(&mut self, value: Value) {
        match self.asm.graph[value].ty {
            Type::Void => {}
            ty if ty.is_wide() => self.frame.stack.extend([Some(value), None]),
            _ => self.frame.stack.push(Some(value)),
        }
    }

    /// Pops a value of either width.
    pub(super) fn pop(&mut self) -> Value {
        let stack = &mut self.frame.stack;
        stack.pop().flatten().or_else(|| stack.pop().flatten()).expect("verified code pops only values")
    }

    pub(super) fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let mut values = [(); N].map(|()| self.pop());
        values.reverse();
        values
    }

    pub(super) fn pop_many(&mut self, count: usize) -> Vec<Value> {
        let mut values: Vec<Value> = (0..count).map(|_| self.pop()).collect();
        values.reverse();
        values
    }

    pub(super) fn frequency(&self) -> f32 {
        self.asm.graph[self.asm.block()].frequency
    }

    /// Puts the current path aside.
    pub(super) fn suspend(&mut self) -> Path {
        self.asm.close(Terminator::Open);
        Path { block: self.asm.block(), frame: std::mem::take(&mut self.frame), state: self.state }
    }

    /// Ends the block, and returns a path for each of the new blocks that the terminator leads to.
    pub(super) fn fork(&mut self, end: Terminator, targets: &[Block]) -> Vec<Path> {
        let (from, frame) = (self.asm.block(), std::mem::take(&mut self.frame));
        self.asm.close(end);
        let enter = |&target: &Block| {
            self.asm.enter(target, &[from]);
            self.frame = frame.clone();
            self.suspend()
        };
        targets.iter().map(enter).collect()
    }

    pub(super) fn resume(&mut self, path: Path) {
        self.asm.reopen(path.block);
        (self.frame, self.state) = (path.frame, path.state);
    }

    /// Carries on from all of some paths, with a parameter for each slot in which they differ.
    pub(super) fn join(&mut self, mut paths: Vec<Path>) -> Step {
        if paths.len() <= 1 {
            self.resume(paths.pop().ok_or(Ended)?);
            return Ok(());
        }
        let mut frame = paths[0].frame.clone();
        if paths.iter().any(|path| path.frame.monitors.len() != frame.monitors.len()) {
            return Err(self.give_up(Bailout::InconsistentFrames));
        }
        let from: Vec<Block> = paths.iter().map(|path| path.block).collect();
        let graph = &mut self.asm.graph;
        let block = graph.add_block(from.iter().map(|&from| graph[from].frequency).sum());
        let mut args = vec![Vec::new(); paths.len()];
        for (position, slot) in frame.slots_mut().enumerate() {
            let incoming = paths.iter().map(|path| path.frame.slots().nth(position).flatten());
            let Some(first) = slot.filter(|&first| incoming.clone().any(|other| other != Some(first))) else {
                continue;
            };
            let ty = self.asm.graph[first].ty;
            // Verified code never reads a slot whose type depends on the path.
            let values: Option<Vec<Value>> =
                incoming.map(|value| value.filter(|&v| self.asm.graph[v].ty == ty)).collect();
            *slot = values.map(|values| {
                let param = self.asm.graph.add_param(block, ty);
                self.asm.graph[param].info =
                    self.asm.merged_info(from.iter().copied().zip(values.iter().copied()));
                args.iter_mut().zip(values).for_each(|(args, value)| args.push(value));
                param
            });
        }
        for (&from, args) in from.iter().zip(args) {
            self.asm.graph[from].end = Terminator::Jump(block, args);
        }
        self.asm.enter(block, &from);
        self.frame = frame;
        self.state = paths[0].state.filter(|&state| paths.iter().all(|path| path.state == Some(state)));
        Ok(())
    }

    /// Moves to the bytecode at `bci`, which the frame is now in front of.
    pub(super) fn begin_instruction(&mut self, bci: Bci) {
        (self.scope.bci, self.scope.site) = (bci, None);
        self.scope.stack_before.clone_from(&self.frame.stack);
    }

    pub(super) fn site(&mut self) -> SiteId {
        let scope = &mut self.scope;
        let caller = scope.caller.map(|state| self.asm.graph[state].site);
        *scope.site.get_or_insert_with(|| {
            self.asm.graph.add_site(Site { method: scope.method, bci: scope.bci, caller })
        })
    }

    /// A state from which the interpreter reaches the current bytecode without repeating anything visible.
    pub(super) fn state(&mut self) -> StateId {
        let state =
            self.state.unwrap_or_else(|| self.snapshot(Resume::Execute, self.scope.stack_before.clone()));
        *self.state.insert(state)
    }

    /// The frame at the current bytecode, with the given stack.
    pub(super) fn snapshot(&mut self, resume: Resume, stack: Vec<Option<Value>>) -> StateId {
        let mut locals = self.frame.locals.clone();
        drop_dead(&mut locals, self.scope.method.flow().slots(self.scope.bci).locals());
        let state = FrameState {
            site: self.site(),
            resume,
            caller: self.scope.caller,
            locals,
            stack,
            method_lock: self.scope.lock,
            monitors: self.frame.monitors.iter().flatten().copied().collect(),
            objects: Vec::new(),
        };
        self.nodes_before_state.push(self.asm.graph.nodes.len());
        self.asm.graph.add_state(state)
    }

    /// Emits a node that may deoptimise.
    pub(super) fn emit_with_state(&mut self, op: Op, args: &[Value]) {
        let node =
            Node { site: Some(self.site()), state: Some(self.state()), ..Node::new(op, Type::Void, args) };
        self.asm.emit(node);
    }

    /// Emits a node that must not be repeated.
    pub(super) fn effect(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.state = None;
        self.emit_at_site(op, ty, args)
    }

    /// Emits a node that may safepoint or throw.
    pub(super) fn emit_at_site(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let site = op.may_safepoint().then(|| self.site());
        let value = self.asm.emit(Node { site, ..Node::new(op, ty, args) });
        if op.may_throw() {
            self.add_exception_edge();
        }
        value
    }
}
