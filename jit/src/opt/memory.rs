//! What is known about memory at a point: the values that were last stored or loaded, and whether the
//! code's assumptions have been checked since it could last be invalidated.

use super::infer::range_in_memory;
use crate::mir::{Access, Alias, Graph, LeafEffect, Node, Op, Order, Value};

/// Keeps copying and searching cheap. The oldest entry makes way.
const CAPACITY: usize = 48;

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    access: Access,
    base: Value,
    index: Option<Value>,
    value: Value,
}

#[derive(Clone)]
pub struct Memory {
    entries: Vec<Entry>,
    assumptions_checked: bool,
}

impl Default for Memory {
    fn default() -> Self {
        Memory { entries: Vec::new(), assumptions_checked: true }
    }
}

impl Memory {
    /// What holds on every one of some paths.
    pub fn merge<'a>(mut paths: impl Iterator<Item = &'a Memory>) -> Memory {
        let mut merged = paths.next().cloned().unwrap_or_default();
        for path in paths {
            merged.entries.retain(|entry| path.entries.contains(entry));
            merged.assumptions_checked &= path.assumptions_checked;
        }
        merged
    }

    /// The value of a load that need not be repeated; any value for a needless `CheckAssumptions`.
    pub fn recall(&self, node: &Node) -> Option<Value> {
        match node.op {
            Op::Load(access) => {
                let place = (access, node.args[0], node.args.get(1).copied());
                let found =
                    self.entries.iter().find(|entry| (entry.access, entry.base, entry.index) == place);
                found.map(|entry| entry.value)
            }
            Op::CheckAssumptions => self.assumptions_checked.then_some(Value::new(0)),
            _ => None,
        }
    }

    /// Takes account of a node that has run.
    pub fn record(&mut self, graph: &Graph, value: Value) {
        let node = &graph[value];
        match (node.op, &node.args[..]) {
            (Op::Load(access), &[base, ref index @ ..]) if is_repeatable(access) => {
                self.remember(access, base, index.first().copied(), value);
            }
            (Op::Store { access, .. }, &[base, ref index @ .., stored]) if is_repeatable(access) => {
                let index = index.first().copied();
                self.entries.retain(|entry| {
                    entry.access.alias != access.alias || are_apart(graph, entry, access, base, index)
                });
                let survives = |range| graph[stored].info.range().is_within(range);
                if range_in_memory(access.kind).is_none_or(survives) {
                    self.remember(access, base, index, stored);
                }
            }
            (Op::CheckAssumptions, _) => self.assumptions_checked = true,
            _ => self.forget_writes_of(node),
        }
    }

    pub fn remember(&mut self, access: Access, base: Value, index: Option<Value>, value: Value) {
        if self.entries.len() == CAPACITY {
            self.entries.remove(0);
        }
        self.entries.push(Entry { access, base, index, value });
    }

    /// Forgets whatever a node could change, whatever its arguments are.
    pub fn forget_writes_of(&mut self, node: &Node) {
        self.assumptions_checked &= !may_miss_invalidation(node);
        let writes = Writes::of(node.op);
        if writes != Writes::Nothing {
            self.entries.retain(|entry| !writes.reach(entry.access.alias));
        }
    }

    /// Forgets whatever unknown code could change.
    pub fn forget_all(&mut self) {
        self.assumptions_checked = false;
        self.entries.retain(|entry| !Writes::Everything.reach(entry.access.alias));
    }
}

/// The memory that a node changes, or in which it lets other threads' changes be seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    Nothing,
    One(Alias),
    Elements,
    Everything,
}

impl Writes {
    pub fn of(op: Op) -> Writes {
        match op {
            Op::Store { access, .. } if access.alias == Alias::Any || access.order == Order::Volatile => {
                Writes::Everything
            }
            Op::Store { access, .. } => Writes::One(access.alias),
            Op::Load(access) if access.order != Order::Plain => Writes::Everything,
            Op::CallLeaf(leaf) if leaf.effect == LeafEffect::Writes => Writes::Elements,
            Op::Fence(order) if order != Order::Release => Writes::Everything,
            Op::Atomic(..) | Op::Call(_) | Op::MonitorEnter => Writes::Everything,
            _ if op.may_safepoint() => Writes::One(Alias::UntilSafepoint),
            _ => Writes::Nothing,
        }
    }

    pub fn reach(self, alias: Alias) -> bool {
        match self {
            Writes::Nothing => false,
            Writes::One(Alias::OffHeap) => matches!(alias, Alias::Field(field) if field.is_static()),
            Writes::One(written) => written == alias,
            Writes::Elements => matches!(alias, Alias::Element(_)),
            Writes::Everything => !matches!(alias, Alias::TrustedField(_) | Alias::Immutable),
        }
    }
}

/// Whether the code could be invalidated during the node, and carry on.
pub fn may_miss_invalidation(node: &Node) -> bool {
    node.op.may_safepoint() && node.state.is_none()
}

/// Whether a second load finds the same value unless this code writes to the same alias class.
pub fn is_repeatable(access: Access) -> bool {
    access.order == Order::Plain && !matches!(access.alias, Alias::Any | Alias::OffHeap) && !access.is_weak
}

fn are_apart(graph: &Graph, entry: &Entry, access: Access, base: Value, index: Option<Value>) -> bool {
    let is_new = |value: Value| matches!(graph[value].op, Op::New(_) | Op::NewArray(_));
    let has_own_identity = |value: Value| {
        is_new(value) || graph[value].op.is_floating() || graph[Graph::ENTRY].params.contains(&value)
    };
    let (first, second) = (entry.base, base);
    let other_object = first != second
        && (is_new(first) && has_own_identity(second) || is_new(second) && has_own_identity(first));
    let other_index = entry.index.zip(index).is_some_and(|(a, b)| {
        let split = |index: Value| match graph.as_constant(index) {
            Some(constant) => (None, constant),
            None => super::fold::with_constant(graph, index, crate::mir::BinaryOp::Add)
                .map_or((Some(index), 0), |(variable, constant)| (Some(variable), constant)),
        };
        let (a, b) = (split(a), split(b));
        let is_one_element = access.alias == Alias::Element(access.kind);
        is_one_element && entry.access == access && a.0 == b.0 && a.1 != b.1
    });
    other_object || other_index
}
