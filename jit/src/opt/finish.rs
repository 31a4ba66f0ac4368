//! Readies a graph for the back end: drops what only the optimiser needed, moves constants from indices
//! into offsets, and notes what has come before each store of a reference.

use super::fold::with_constant;
use crate::mir::{Access, Alias, BinaryOp, Cfg, Graph, MemoryKind, Op, Precedent, Terminator, Type, Value};

/// Larger constants stay in the index, so that the offset cannot overflow.
const MAX_DISPLACEMENT: i64 = 1 << 20;

/// More stores than these are forgotten, so that a long block takes linear time.
const MOST_STORES: usize = 16;

/// An index, an offset and a shift.
type Slot = (Option<Value>, i32, u8);

/// What has happened since the last safepoint.
#[derive(Clone, Default)]
struct Recent {
    /// The objects allocated, with the offsets that have been written.
    fresh: Vec<(Value, Vec<i32>)>,
    /// The stores that no collector is let off, by their holders and slots.
    stores: Vec<(Value, Slot)>,
}

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut recent_at_exit = vec![Recent::default(); graph.blocks.len()];
    for &block in &cfg.order {
        let mut recent = match *cfg.predecessors(block) {
            [from] if !matches!(graph[from].end, Terminator::Catch { handler, .. } if handler == block) => {
                recent_at_exit[from.index()].clone()
            }
            _ => Recent::default(),
        };
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&value| !matches!(graph[value].op, Op::LoopEntry { .. }));
        for &value in &nodes {
            if graph[value].op == Op::Poll && graph.assumptions.is_empty() && !graph.is_draft {
                graph[value].state = None;
            }
            displace(graph, value);
            if graph[value].op.may_safepoint() {
                recent = Recent::default();
            }
            track_fresh(graph, value, &mut recent.fresh);
            track_repeats(graph, value, &mut recent);
        }
        graph[block].nodes = nodes;
        recent_at_exit[block.index()] = recent;
    }
}

/// Turns `a[i + 1]` into an access at `i` with a greater offset, and `a[1]` into one with no index.
fn displace(graph: &mut Graph, value: Value) {
    let node = &graph[value];
    let Some(Access { alias: Alias::Element(_), .. }) = node.op.access() else { return };
    let index = node.args[1];
    let (variable, constant) = match (graph.as_constant(index), with_constant(graph, index, BinaryOp::Add)) {
        (Some(constant), _) => (None, constant),
        (_, Some((variable, constant))) if graph[variable].info.range().min >= 0 => {
            (Some(variable), constant)
        }
        _ => return,
    };
    let node = &mut graph[value];
    if let (Op::Load(access) | Op::Store { access, .. }, true) =
        (&mut node.op, constant.abs() <= MAX_DISPLACEMENT)
    {
        access.offset += (constant as i32) << access.shift;
        match variable {
            Some(variable) => node.args[1] = variable,
            None => drop(node.args.remove(1)),
        }
    }
}

fn track_repeats(graph: &mut Graph, value: Value, Recent { stores, .. }: &mut Recent) {
    let is_null = graph[value].args.last().is_some_and(|&stored| graph.as_constant(stored) == Some(0));
    let node = &mut graph[value];
    let Op::Store { access, precedent: precedent @ Precedent::Unknown } = &mut node.op else { return };
    if access.kind != MemoryKind::Ref {
        return;
    }
    let store = (node.args[0], ((node.args.len() == 3).then(|| node.args[1]), access.offset, access.shift));
    if stores.contains(&store) {
        *precedent = Precedent::SameSlot;
    } else if stores.iter().any(|earlier| earlier.0 == store.0) {
        *precedent = Precedent::SameHolder;
    }
    if !is_null && stores.len() < MOST_STORES {
        stores.push(store);
    }
}

fn track_fresh(graph: &mut Graph, value: Value, fresh: &mut Vec<(Value, Vec<i32>)>) {
    let node = &mut graph[value];
    match &mut node.op {
        Op::New(_) | Op::NewArray(_) => fresh.push((value, Vec::new())),
        Op::Store { access, precedent } if node.args.len() == 2 => {
            let written =
                fresh.iter_mut().find(|(object, _)| *object == node.args[0]).map(|entry| &mut entry.1);
            if let Some(written) = written {
                if access.kind == MemoryKind::Ref && !written.contains(&access.offset) {
                    *precedent = Precedent::Allocation;
                }
                written.push(access.offset);
            }
            // Once it is stored somewhere, it can be written through another value.
            fresh.retain(|(object, _)| *object != node.args[1]);
        }
        Op::Guard { .. } | Op::Load(_) => {}
        op if op.is_pure() && node.ty != Type::Ref => {}
        _ => fresh.retain(|(object, _)| !node.args.contains(object)),
    }
}
