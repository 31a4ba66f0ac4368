//! Gives a loop that checks indices against a `long` counter an `int` one, so that the other passes apply to it.
//! The `long` stays for frame states. If the bounds turn out not to be `int`s, the loop is left as it was.

use super::counted::CountedLoop;
use crate::mir::{BinaryOp, Cfg, Condition, Graph, Node, Op, Reason, Terminator, Type, UnaryOp};

const MAX_STEP: i64 = 1 << 16;

/// Returns whether any counter was narrowed.
pub fn run(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut changed = false;
    for (index, this) in cfg.loops.iter().enumerate() {
        let mut nodes = this.blocks.iter().flat_map(|&block| &graph[block].nodes);
        if nodes.any(|&value| graph[value].op == Op::Compare(Condition::Below))
            && let Some(counted) = CountedLoop::with_counter(graph, cfg, index, Type::I64)
            && counted.preheader.allows(graph, Reason::LoopLimit)
            && counted.step.unsigned_abs() <= MAX_STEP as u64
        {
            narrow(graph, cfg, &counted);
            changed = true;
        }
    }
    changed
}

fn narrow(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop) {
    let (this, &CountedLoop { preheader, counter, position, .. }) = (&cfg.loops[counted.index], counted);
    let [start, limit] = [counted.start, counted.limit].map(|bound| {
        let most = i64::from(i32::MAX) - MAX_STEP;
        let [floor, ceiling] = [-most, most].map(|bits| graph.constant(Type::I64, bits));
        for (low, high) in [(floor, bound), (bound, ceiling)] {
            let fits = preheader.compare(graph, Condition::Less, low, high);
            preheader.guard(graph, fits, true, Reason::LoopLimit);
        }
        preheader.op(graph, Op::Unary(UnaryOp::Convert), Type::I32, &[bound])
    });
    let int = graph.add_param(this.header, Type::I32);
    let widened = Node { block: this.header, ..Node::new(Op::Unary(UnaryOp::Convert), Type::I64, &[int]) };
    let (widened, step) = (graph.add_node(widened), graph.constant(Type::I32, counted.step));
    graph[this.header].nodes.insert(1, widened);
    graph[counted.test.0].args.iter_mut().for_each(|arg| *arg = if *arg == counter { int } else { limit });

    let steps: Vec<_> = cfg.latches(this.header).map(|from| graph[from].end.args()[position]).collect();
    let users: Vec<_> = this.blocks.iter().flat_map(|&block| graph[block].nodes.clone()).collect();
    for user in users.into_iter().filter(|user| !steps.contains(user)) {
        graph[user].args.iter_mut().filter(|arg| **arg == counter).for_each(|arg| *arg = widened);
    }
    for &from in cfg.predecessors(this.header) {
        let next = Node::new(Op::Binary(BinaryOp::Add), Type::I32, &[int, step]);
        let next = if from == preheader.block { start } else { graph.append(from, next) };
        if let Terminator::Jump(_, args) = &mut graph[from].end {
            args.push(next);
        }
    }
}
