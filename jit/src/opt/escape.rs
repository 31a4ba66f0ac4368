//! Escape analysis and scalar replacement.
//!
//! An allocation that is only read, written and locked at known offsets disappears: its fields become SSA
//! values, its locks are elided, and frame states describe it so that deoptimisation can build it. Being
//! stored anywhere counts as escaping, so nested objects go from the outside in, one round each.

use super::infer::range_in_memory;
use super::substitution::Substitution;
use crate::mir::{
    Access, Alias, BinaryOp, Block, Cfg, ClassRef, Condition, Graph, MemoryKind, Node, Op, StateId,
    Terminator, Type, UnaryOp, Value, VirtualField, VirtualObject,
};

const MAX_ARRAY_LENGTH: i64 = 32;

/// An allocation that may not be needed.
struct Candidate {
    value: Value,
    class: ClassRef,
    length: Option<u32>,
    /// The offset and kind of each field that is accessed.
    fields: Vec<(i32, MemoryKind)>,
    /// Where its fields start among those of all candidates.
    first_slot: usize,
}

/// The value of each field of each candidate, or `None` before the candidate is allocated.
type Slots = Vec<Option<Value>>;

/// Returns whether anything was replaced.
pub fn replace_objects(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    let mut candidates = find_candidates(graph, &cfg);
    let mut slot_count = 0;
    for candidate in candidates.iter_mut().flatten() {
        candidate.first_slot = slot_count;
        slot_count += candidate.fields.len();
    }
    if candidates.iter().all(Option::is_none) {
        return false;
    }
    let mut pass = Replacer {
        at_exit: vec![Vec::new(); graph.blocks.len()],
        added_params: vec![Vec::new(); graph.blocks.len()],
        described: vec![false; graph.states.len()],
        substitution: Substitution::default(),
        slots: vec![None; slot_count],
        candidates: &candidates,
        cfg: &cfg,
        graph,
    };
    cfg.order.iter().for_each(|&block| pass.visit(block));
    pass.pass_added_params();
    pass.substitution.apply(graph);
    for candidate in candidates.iter().flatten() {
        graph[candidate.value] = Node::new(Op::Virtual, Type::Ref, &[]);
    }
    true
}

/// The allocations that do not escape, by value.
fn find_candidates(graph: &Graph, cfg: &Cfg) -> Vec<Option<Box<Candidate>>> {
    let mut candidates: Vec<Option<Box<Candidate>>> = Vec::new();
    candidates.resize_with(graph.nodes.len(), || None);
    for &block in &cfg.order {
        for &value in &graph[block].nodes {
            let node = &graph[value];
            for (position, arg) in node.args.iter().enumerate() {
                candidates[arg.index()].take_if(|candidate| !candidate.allows(graph, node, position));
            }
            candidates[value.index()] = Candidate::new(graph, value).map(Box::new);
        }
        graph[block].end.args().iter().for_each(|arg| candidates[arg.index()] = None);
    }
    candidates
}

impl Candidate {
    fn new(graph: &Graph, value: Value) -> Option<Candidate> {
        let node = &graph[value];
        let (class, length) = match node.op {
            Op::New(class) => (class, None),
            Op::NewArray(_) => match (graph[node.args[0]].op, graph.as_constant(node.args[1])?) {
                (Op::Class(class), length @ 0..=MAX_ARRAY_LENGTH) => (class, Some(length as u32)),
                _ => return None,
            },
            _ => return None,
        };
        Some(Candidate { value, class, length, fields: Vec::new(), first_slot: 0 })
    }

    /// Whether the object can be argument `position` of a node and not exist. Notes the field used.
    fn allows(&mut self, graph: &Graph, node: &Node, position: usize) -> bool {
        match node.op {
            Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive | Op::Compare(Condition::Equal) => true,
            Op::Load(access) | Op::Store { access, .. } if position == 0 => {
                let is_ordinary = match access.alias {
                    Alias::Field(_) | Alias::TrustedField(_) => !access.is_weak,
                    Alias::Element(kind) => kind == access.kind,
                    _ => false,
                };
                let Some(offset) = self.offset_of(graph, node, access).filter(|_| is_ordinary) else {
                    return false;
                };
                match self.fields.iter().find(|field| field.0 == offset) {
                    Some(field) => return field.1 == access.kind,
                    None => self.fields.push((offset, access.kind)),
                }
                true
            }
            _ => false,
        }
    }

    fn offset_of(&self, graph: &Graph, node: &Node, access: Access) -> Option<i32> {
        let address = &node.args[..node.args.len() - usize::from(node.ty == Type::Void)];
        let Some(&index) = address.get(1) else { return Some(access.offset) };
        let index =
            graph.as_constant(index).filter(|index| (0..self.length.unwrap_or(0).into()).contains(index))?;
        Some(access.offset + ((index as i32) << access.shift))
    }

    fn slot_of(&self, graph: &Graph, node: &Node, access: Access) -> usize {
        let offset = self.offset_of(graph, node, access);
        let position = self.fields.iter().position(|field| Some(field.0) == offset);
        self.first_slot + position.expect("every access was noted")
    }
}

struct Replacer<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    candidates: &'a [Option<Box<Candidate>>],
    slots: Slots,
    at_exit: Vec<Slots>,
    /// For each block, the slots that became parameters.
    added_params: Vec<Vec<usize>>,
    described: Vec<bool>,
    substitution: Substitution,
}

impl<'a> Replacer<'a> {
    fn candidate(&self, value: Value) -> Option<&'a Candidate> {
        self.candidates.get(value.index())?.as_deref()
    }

    fn visit(&mut self, block: Block) {
        self.enter(block);
        let nodes = std::mem::take(&mut self.graph[block].nodes);
        for &value in &nodes {
            self.describe_objects(self.graph[value].state);
            if !self.replace(block, value) {
                self.graph[block].nodes.push(value);
            }
        }
        self.describe_objects(self.graph[block].end.state());
        if let Terminator::Catch { normal, .. } = self.graph[block].end
            && nodes.last().is_some_and(|&last| self.candidate(last).is_some())
        {
            self.graph[block].end = Terminator::Jump(normal, Vec::new());
        }
        self.at_exit[block.index()] = self.slots.clone();
    }

    /// Merges the predecessors' slots, with a parameter wherever they may differ.
    fn enter(&mut self, block: Block) {
        let predecessors = self.cfg.predecessors(block).iter();
        let mut entries = predecessors.filter(|&&from| !self.cfg.is_back_edge(from, block));
        let Some(first) = entries.next() else { return };
        self.slots.clone_from(&self.at_exit[first.index()]);
        if self.cfg.predecessors(block).len() == 1 {
            return;
        }
        let mut varies = self.written_in_loop(block);
        for from in entries {
            for (slot, &other) in self.at_exit[from.index()].iter().enumerate() {
                varies[slot] |= other != self.slots[slot];
                self.slots[slot] = other.and(self.slots[slot]);
            }
        }
        for (slot, value) in self.slots.iter_mut().enumerate() {
            if let (true, Some(value)) = (varies[slot], value) {
                *value = self.graph.add_param(block, self.graph[*value].ty);
                self.added_params[block.index()].push(slot);
            }
        }
    }

    fn written_in_loop(&self, header: Block) -> Vec<bool> {
        let mut written = vec![false; self.slots.len()];
        let blocks =
            self.cfg.loop_headed_by(header).into_iter().flat_map(|index| &self.cfg.loops[index].blocks);
        for node in blocks.flat_map(|&block| &self.graph[block].nodes).map(|&value| &self.graph[value]) {
            if let Op::Store { access, .. } = node.op
                && let Some(candidate) = self.candidate(node.args[0])
            {
                written[candidate.slot_of(self.graph, node, access)] = true;
            }
        }
        written
    }

    /// Returns whether the node has gone.
    fn replace(&mut self, block: Block, value: Value) -> bool {
        if let Some(candidate) = self.candidate(value) {
            for (position, field) in candidate.fields.iter().enumerate() {
                self.slots[candidate.first_slot + position] =
                    Some(self.graph.constant(field.1.value_type(), 0));
            }
            return true;
        }
        let node = &self.graph[value];
        let Some(candidate) = node.args.iter().find_map(|&arg| self.candidate(arg)) else { return false };
        match node.op {
            Op::Load(access) => {
                let stored = self.slots[candidate.slot_of(self.graph, node, access)];
                self.substitution.replace(value, stored.expect("an allocation dominates its uses"));
            }
            Op::Store { access, .. } => {
                let (slot, stored) =
                    (candidate.slot_of(self.graph, node, access), node.args[node.args.len() - 1]);
                self.slots[slot] = Some(self.narrow(block, access.kind, stored));
            }
            Op::Compare(_) => {
                let is_same = node.args[0] == node.args[1];
                self.substitution.replace(value, self.graph.constant(Type::I32, is_same.into()));
            }
            Op::MonitorEnter => {
                let site = node.site;
                self.graph.elided_locks.extend(site);
            }
            _ => {}
        }
        true
    }

    /// What a load would give after a store of `value`.
    fn narrow(&mut self, block: Block, kind: MemoryKind, value: Value) -> Value {
        let Some(range) = range_in_memory(kind) else { return value };
        let node = match kind {
            MemoryKind::I8 => Node::new(Op::Unary(UnaryOp::ToByte), Type::I32, &[value]),
            MemoryKind::I16 => Node::new(Op::Unary(UnaryOp::ToShort), Type::I32, &[value]),
            _ => Node::new(
                Op::Binary(BinaryOp::And),
                Type::I32,
                &[value, self.graph.constant(Type::I32, range.max)],
            ),
        };
        self.graph.append(block, node)
    }

    /// A state is shared only by nodes with no store in between, so one description serves them all.
    fn describe_objects(&mut self, state: Option<StateId>) {
        let Some(state) = state.filter(|state| !std::mem::replace(&mut self.described[state.index()], true))
        else {
            return;
        };
        let mut mentioned: Vec<_> =
            self.graph.state_values(state).filter_map(|value| self.candidate(value)).collect();
        mentioned.sort_by_key(|candidate| candidate.value);
        mentioned.dedup_by_key(|candidate| candidate.value);
        for candidate in mentioned {
            let fields = candidate.fields.iter().zip(&self.slots[candidate.first_slot..]);
            let fields = fields
                .filter_map(|(&(offset, kind), &value)| Some(VirtualField { offset, kind, value: value? }));
            let Candidate { value: id, class, length, .. } = *candidate;
            self.graph[state].objects.push(VirtualObject { id, class, length, fields: fields.collect() });
        }
    }

    fn pass_added_params(&mut self) {
        for &block in &self.cfg.order {
            if let Terminator::Jump(target, args) = &mut self.graph[block].end {
                let slots = &self.at_exit[block.index()];
                args.extend(self.added_params[target.index()].iter().filter_map(|&slot| slots[slot]));
            }
        }
    }
}
