//! Readies a graph for the back end: drops what only the optimiser needed, moves constants from indices
//! into offsets, and marks the stores that initialise new objects.

use super::fold::with_constant;
use crate::mir::{Access, Alias, BinaryOp, Cfg, Graph, MemoryKind, Op, Terminator, Type, Value};

/// Larger constants stay in the index, so that the offset cannot overflow.
const MAX_DISPLACEMENT: i64 = 1 << 20;

/// The objects allocated since the last safepoint, with the offsets that have been written.
type Fresh = Vec<(Value, Vec<i32>)>;

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut fresh_at_exit: Vec<Fresh> = vec![Vec::new(); graph.blocks.len()];
    for &block in &cfg.order {
        let mut fresh = match *cfg.predecessors(block) {
            [from] if !matches!(graph[from].end, Terminator::Catch { handler, .. } if handler == block) => {
                fresh_at_exit[from.index()].clone()
            }
            _ => Vec::new(),
        };
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&value| !matches!(graph[value].op, Op::LoopEntry { .. }));
        for &value in &nodes {
            if graph[value].op == Op::Poll && graph.assumptions.is_empty() && !graph.is_draft {
                graph[value].state = None;
            }
            displace(graph, value);
            track_fresh(graph, value, &mut fresh);
        }
        graph[block].nodes = nodes;
        fresh_at_exit[block.index()] = fresh;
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

fn track_fresh(graph: &mut Graph, value: Value, fresh: &mut Fresh) {
    let node = &mut graph[value];
    if node.op.may_safepoint() {
        fresh.clear();
    }
    match &mut node.op {
        Op::New(_) | Op::NewArray(_) => fresh.push((value, Vec::new())),
        Op::Store { access, initializing } if node.args.len() == 2 => {
            let written =
                fresh.iter_mut().find(|(object, _)| *object == node.args[0]).map(|entry| &mut entry.1);
            if let Some(written) = written {
                *initializing = access.kind == MemoryKind::Ref && !written.contains(&access.offset);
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
