//! Straightens control flow: threads jumps through tests of constants, turns small diamonds into selects,
//! and joins blocks that always run in sequence.

use super::infer;
use super::substitution::Substitution;
use crate::mir::{Block, Cfg, Condition, Graph, Node, Op, Terminator, Type, Value};

/// A branch whose rarer side is taken less often than this is predicted well enough to keep.
const UNPREDICTABLE: f32 = 0.15;
const MAX_SELECTS: usize = 2;
const MAX_SPECULATED_NODES: usize = 2;

/// Sends a jump straight to the side that its target would choose. This is what an inlined method leaves behind
/// if it returns a boolean, or null or -1 for nothing.
pub fn thread_jumps(graph: &mut Graph) {
    merge_blocks(graph);
    let cfg = Cfg::new(graph);
    let uses = find_uses(graph, &cfg);
    // Later merges first, so that a chain of them is followed to its end.
    for &block in cfg.order[1..].iter().rev().filter(|&&block| cfg.loop_headed_by(block).is_none()) {
        let [param] = graph[block].params[..] else { continue };
        if uses[param.index()].count != 1 {
            continue;
        }
        if let (true, Terminator::Jump(target, args)) = (graph[block].nodes.is_empty(), &graph[block].end) {
            let target = *target;
            if *args == [param] && cfg.loop_headed_by(target).is_none() {
                for &from in cfg.predecessors(block) {
                    graph[from].end.retarget(|_| target);
                }
            }
        }
    }
    let cfg = Cfg::new(graph);
    for &block in cfg.order[1..].iter().filter(|&&block| cfg.loop_headed_by(block).is_none()) {
        thread_through(graph, &cfg, &uses, block);
    }
}

fn thread_through(graph: &mut Graph, cfg: &Cfg, uses: &[Uses], block: Block) -> Option<()> {
    let Terminator::Branch { condition, if_true, if_false } = graph[block].end else { return None };
    let [param] = graph[block].params[..] else { return None };
    let (comparison, args) = match graph[block].nodes[..] {
        [] if condition == param => (Condition::Equal, [param, graph.constant(Type::I32, 1)]),
        [test] if test == condition && uses[test.index()].count == 1 => match graph[test].op {
            Op::Compare(comparison) => (comparison, [graph[test].args[0], graph[test].args[1]]),
            _ => return None,
        },
        _ => return None,
    };
    let side_for = |from: Block| {
        let [x, y] = args.map(|arg| if arg == param { graph[from].end.args()[0] } else { arg });
        let is_true = match (graph[x].ty, graph.as_constant(y)) {
            (Type::Ref, Some(0)) => (x == y || graph[x].info.reference().non_null).then_some(x == y),
            (Type::I32 | Type::I64, _) => {
                infer::outcome(comparison, graph[x].info.range(), graph[y].info.range())
            }
            _ => None,
        }?;
        let (side, other) = if is_true { (if_true, if_false) } else { (if_false, if_true) };
        // A jump that passes the block by does not define its parameter.
        uses[param.index()]
            .elsewhere
            .is_none_or(|home| cfg.dominators.dominates(other, home))
            .then_some((from, side))
    };
    let decided: Vec<_> = cfg.predecessors(block).iter().copied().filter_map(side_for).collect();
    if decided.is_empty() {
        return None;
    }
    // Each side is about to be shared, so the branch needs a block of its own in front of it.
    let [to_true, to_false] = [if_true, if_false].map(|side| {
        let edge = graph.add_block(graph[side].frequency);
        graph[edge].end = Terminator::Jump(side, Vec::new());
        edge
    });
    graph[block].end = Terminator::Branch { condition, if_true: to_true, if_false: to_false };
    decided.into_iter().for_each(|(from, side)| graph[from].end = Terminator::Jump(side, Vec::new()));
    Some(())
}

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    /// The nearest block that dominates those outside the value's own.
    elsewhere: Option<Block>,
}

fn find_uses(graph: &Graph, cfg: &Cfg) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); graph.nodes.len()];
    for &block in &cfg.order {
        let mut last_state = None;
        for (args, state) in graph.uses_in(block) {
            let state = state.filter(|&state| last_state.replace(state) != Some(state));
            for value in
                args.iter().copied().chain(state.into_iter().flat_map(|state| graph.state_values(state)))
            {
                let Uses { count, elsewhere } = &mut uses[value.index()];
                *count += 1;
                if graph[value].op == Op::Param && graph[value].block != block {
                    *elsewhere = Some(cfg.dominators.common(elsewhere.unwrap_or(block), block));
                }
            }
        }
    }
    uses
}

/// Replaces an unpredictable branch around a little arithmetic with selects.
pub fn convert_to_selects(graph: &mut Graph) {
    merge_blocks(graph);
    for block in Cfg::new(graph).order {
        convert_diamond(graph, block);
    }
}

fn convert_diamond(graph: &mut Graph, block: Block) -> Option<()> {
    let Terminator::Branch { condition, if_true, if_false } = graph[block].end else { return None };
    let (Terminator::Jump(join, first), Terminator::Jump(other, second)) =
        (&graph[if_true].end, &graph[if_false].end)
    else {
        return None;
    };
    let is_cheap = |&value: &Value| match graph[value].op {
        Op::Binary(op) => !op.is_division() && graph[value].ty.is_integer(),
        op => matches!(op, Op::Unary(_) | Op::Compare(_)) && graph[value].ty.is_integer(),
    };
    let speculated: Vec<Value> = graph[if_true].nodes.iter().chain(&graph[if_false].nodes).copied().collect();
    let pairs: Vec<(Value, Value)> = first.iter().copied().zip(second.iter().copied()).collect();
    let differing = pairs.iter().filter(|(a, b)| a != b);
    let (taken, not_taken) = (graph[if_true].frequency, graph[if_false].frequency);
    let is_free = speculated.is_empty()
        && differing.clone().all(|&(a, b)| graph.as_constant(a).and(graph.as_constant(b)).is_some());
    let is_worthwhile = join == other
        && (is_free || taken.min(not_taken) >= UNPREDICTABLE * (taken + not_taken))
        && speculated.len() <= MAX_SPECULATED_NODES
        && speculated.iter().all(is_cheap)
        && differing.clone().count() <= MAX_SELECTS
        && differing.clone().all(|&(a, _)| !graph[a].ty.is_float());
    let join = is_worthwhile.then_some(*join)?;
    for value in speculated {
        graph.move_to_end(value, block);
    }
    let args =
        pairs.into_iter().map(|(a, b)| match (graph[a].ty, graph.as_constant(a), graph.as_constant(b)) {
            _ if a == b => a,
            (Type::I32, Some(1), Some(0)) => condition,
            (ty, ..) => {
                let info = graph[a].info.or(graph[b].info);
                graph.append(block, Node { info, ..Node::new(Op::Select, ty, &[condition, a, b]) })
            }
        });
    let args = args.collect();
    graph[block].end = Terminator::Jump(join, args);
    Some(())
}

/// Joins each block to its successor if that has no other predecessor.
pub fn merge_blocks(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut substitution = Substitution::default();
    for &block in &cfg.order {
        while let Terminator::Jump(next, _) = graph[block].end
            && cfg.predecessors(next).len() == 1
        {
            let absorbed = std::mem::take(&mut graph[next]);
            for (&param, &arg) in absorbed.params.iter().zip(graph[block].end.args()) {
                substitution.replace(param, arg);
            }
            absorbed.nodes.iter().for_each(|&value| graph[value].block = block);
            graph[block].nodes.extend(absorbed.nodes);
            graph[block].end = absorbed.end;
        }
    }
    substitution.apply(graph);
}
