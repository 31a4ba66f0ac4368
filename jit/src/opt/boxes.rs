//! Keeps the Vector API's values in registers, across merges and loops too.
//!
//! A box that is only unboxed, passed to such a parameter or named by frame states is never made. One that is also
//! returned, or passed to a call that has no handler here, is made at that point.

use hashbrown::{HashMap, HashSet};
use molt_gc_api::ARRAY_BASE;

use super::substitution::Substitution;
use crate::mir::{
    BYTES, Block, Boxed, Cfg, Graph, Lane, MemoryKind, Node, Op, StateId, Terminator, Type, Value,
    VirtualField, VirtualObject,
};

/// A box that has gone.
#[derive(Clone, Copy)]
struct Opened {
    boxed: Boxed,
    bytes: Value,
    /// The virtual object for its array.
    array: Value,
}

/// Returns whether any box has gone.
pub fn remove(graph: &mut Graph) -> bool {
    let made: Vec<Node> = graph.nodes.iter().filter(|node| matches!(node.op, Op::Box(_))).cloned().collect();
    let Some(site) = made.first().map(|node| node.site) else { return false };
    let cfg = Cfg::new(graph);
    let needless = find_needless(graph, &cfg, &made);
    let opened: HashMap<Value, Opened> =
        needless.into_iter().map(|(value, boxed)| (value, open(graph, &cfg, value, boxed))).collect();

    let (mut substitution, mut states) = (Substitution::default(), Vec::new());
    for &block in &cfg.order {
        states.extend(graph.uses_in(block).filter_map(|(_, state)| state));
        let remake = |graph: &mut Graph, args: &mut [Value], site| {
            for (arg, it) in args.iter_mut().filter_map(|arg| opened.get(arg).map(|it| (arg, it))) {
                *arg = graph
                    .append(block, Node { site, ..Node::new(Op::Box(it.boxed), Type::Ref, &[it.bytes]) });
            }
        };
        let nodes = std::mem::take(&mut graph[block].nodes);
        for &value in nodes.iter().filter(|&value| !opened.contains_key(value)) {
            let mut node = graph[value].clone();
            if let (Op::Unbox(_), Some(it)) = (node.op, node.args.first().and_then(|arg| opened.get(arg))) {
                substitution.replace(value, it.bytes);
                continue;
            }
            remake(graph, &mut node.args, node.site);
            graph[value] = node;
            graph[block].nodes.push(value);
        }
        let mut end = std::mem::take(&mut graph[block].end);
        match end {
            Terminator::Catch { normal, .. }
                if nodes.last().is_some_and(|last| opened.contains_key(last)) =>
            {
                end = Terminator::Jump(normal, Vec::new());
            }
            _ => remake(graph, end.args_mut(), site),
        }
        graph[block].end = end;
    }
    states.sort_unstable();
    states.dedup();
    states.into_iter().for_each(|state| describe(graph, state, &opened));
    opened.keys().for_each(|&value| graph[value] = Node::new(Op::Virtual, Type::Ref, &[]));
    substitution.apply(graph);
    !opened.is_empty()
}

/// The boxes and parameters that need not be objects, in order.
fn find_needless(graph: &Graph, cfg: &Cfg, made: &[Node]) -> Vec<(Value, Boxed)> {
    let boxed_of = |value: Value| match graph[value].op {
        Op::Box(boxed) => Some(boxed),
        Op::Param if graph[value].block != Graph::ENTRY && graph[value].info.reference().non_null => {
            let class = graph[value].info.reference().exact_class()?;
            made.iter().find_map(|node| match node.op {
                Op::Box(boxed) if boxed.class == class => Some(boxed),
                _ => None,
            })
        }
        _ => None,
    };
    let values = cfg.order.iter().flat_map(|&block| graph[block].values());
    let mut all: Vec<_> = values.filter_map(|value| Some((value, boxed_of(value)?))).collect();
    let mut needless: HashSet<Value> = all.iter().map(|entry| entry.0).collect();
    let mut before = usize::MAX;
    while std::mem::replace(&mut before, needless.len()) != needless.len() {
        cfg.order.iter().rev().for_each(|&block| strike_needed(graph, block, &mut needless));
    }
    all.retain(|entry| needless.contains(&entry.0));
    all
}

fn strike_needed(graph: &Graph, block: Block, needless: &mut HashSet<Value>) {
    let data = &graph[block];
    let caught = data.nodes.last().filter(|_| matches!(data.end, Terminator::Catch { .. }));
    for user in &data.nodes {
        let op = graph[*user].op;
        let can_remake = matches!(op, Op::Call(_)) && op.may_throw() && Some(user) != caught;
        let can_do_without = |arg: Value| {
            matches!(op, Op::Unbox(_)) || can_remake && data.frequency <= graph[graph[arg].block].frequency
        };
        graph[*user]
            .args
            .iter()
            .filter(|&&arg| !can_do_without(arg))
            .for_each(|arg| _ = needless.remove(arg));
    }
    if let Terminator::Jump(target, args) = &data.end {
        for (arg, param) in args.iter().zip(&graph[*target].params) {
            if !needless.contains(param) {
                needless.remove(arg);
            }
        }
    }
}

/// A parameter gives way to one for the bytes, which each predecessor unboxes.
fn open(graph: &mut Graph, cfg: &Cfg, value: Value, boxed: Boxed) -> Opened {
    let (block, array) = (graph[value].block, graph.add_node(Node::new(Op::Virtual, Type::Ref, &[])));
    let Some(position) = graph[block].params.iter().position(|&param| param == value) else {
        return Opened { boxed, bytes: graph[value].args[0], array };
    };
    let bytes = graph.add_node(Node { block, ..Node::new(Op::Param, BYTES, &[]) });
    graph[block].params[position] = bytes;
    for &from in cfg.predecessors(block) {
        let unbox = Node::new(Op::Unbox(boxed), BYTES, &[graph[from].end.args()[position]]);
        graph[from].end.args_mut()[position] = graph.append_before_loop(from, unbox);
    }
    Opened { boxed, bytes, array }
}

fn describe(graph: &mut Graph, state: StateId, opened: &HashMap<Value, Opened>) {
    let mut mentioned: Vec<Value> =
        graph.state_values(state).filter(|value| opened.contains_key(value)).collect();
    mentioned.sort_unstable();
    mentioned.dedup();
    for id in mentioned {
        let Opened { boxed, bytes, array } = opened[&id];
        let kind = if boxed.is_wide() { MemoryKind::Vector(Lane::I8) } else { MemoryKind::I64 };
        let field = VirtualField { offset: boxed.field_offset.into(), kind: MemoryKind::Ref, value: array };
        let elements = VirtualField { offset: ARRAY_BASE as i32, kind, value: bytes };
        graph[state].objects.extend([
            VirtualObject { id, class: boxed.class, length: None, fields: vec![field] },
            VirtualObject {
                id: array,
                class: boxed.array,
                length: Some(boxed.length.into()),
                fields: vec![elements],
            },
        ]);
    }
}
