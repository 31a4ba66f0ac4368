//! Straightens control flow: threads jumps through tests of constants, turns small diamonds into selects,
//! and joins blocks that always run in sequence.

use super::substitution::Substitution;
use crate::mir::{Block, Cfg, Condition, Graph, Node, Op, Terminator, Type, Value};

/// A branch whose rarer side is taken less often than this is predicted well enough to keep.
const UNPREDICTABLE: f32 = 0.15;
const MAX_SELECTS: usize = 2;
const MAX_SPECULATED_NODES: usize = 2;

/// Sends a jump that passes a constant straight to the side that its target would choose. This is what an
/// inlined method that returns a boolean leaves behind.
pub fn thread_jumps(graph: &mut Graph) {
    merge_blocks(graph);
    let cfg = Cfg::new(graph);
    let uses = count_uses(graph, &cfg);
    // Later merges first, so that a chain of them is followed to its end.
    for &block in cfg.order[1..].iter().rev().filter(|&&block| cfg.loop_headed_by(block).is_none()) {
        let [param] = graph[block].params[..] else { continue };
        if uses[param.index()] != 1 {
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

fn thread_through(graph: &mut Graph, cfg: &Cfg, uses: &[u32], block: Block) -> Option<()> {
    let Terminator::Branch { condition, if_true, if_false } = graph[block].end else { return None };
    let [param] = graph[block].params[..] else { return None };
    // The branch is taken if the parameter equals this.
    let key = match graph[block].nodes[..] {
        [] if condition == param => 1,
        [test] if test == condition && uses[test.index()] == 1 => {
            let node = &graph[test];
            let tests_param = node.op == Op::Compare(Condition::Equal) && node.args[0] == param;
            graph.as_constant(*node.args.get(1)?).filter(|_| tests_param && !graph[param].ty.is_float())?
        }
        _ => return None,
    };
    let passed = |from: &Block| Some((*from, graph.as_constant(graph[*from].end.args()[0])?));
    let constant_jumps: Vec<_> = cfg.predecessors(block).iter().filter_map(passed).collect();
    if uses[param.index()] != 1 || constant_jumps.is_empty() {
        return None;
    }
    // Each side is about to be shared, so the branch needs a block of its own in front of it.
    let [to_true, to_false] = [if_true, if_false].map(|side| {
        let edge = graph.add_block(graph[side].frequency);
        graph[edge].end = Terminator::Jump(side, Vec::new());
        edge
    });
    graph[block].end = Terminator::Branch { condition, if_true: to_true, if_false: to_false };
    for (from, constant) in constant_jumps {
        graph[from].end = Terminator::Jump(if constant == key { if_true } else { if_false }, Vec::new());
    }
    Some(())
}

fn count_uses(graph: &Graph, cfg: &Cfg) -> Vec<u32> {
    let mut uses = vec![0; graph.nodes.len()];
    let mut seen_states = vec![false; graph.states.len()];
    for &block in &cfg.order {
        for (args, state) in graph.uses_in(block) {
            let state = state.filter(|state| !std::mem::replace(&mut seen_states[state.index()], true));
            let in_state = state.into_iter().flat_map(|state| graph.state_values(state));
            args.iter().copied().chain(in_state).for_each(|value| uses[value.index()] += 1);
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
