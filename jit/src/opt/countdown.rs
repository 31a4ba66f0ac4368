//! Makes a draft count its calls and iterations, so that it is replaced if it turns out to be hot.

use crate::mir::{
    Access, Alias, BinaryOp, Block, Cfg, Condition, Graph, Leaf, MemoryKind, Node, Op, Precedent, Reason,
    Terminator, Type, Value,
};

/// A call that loops this far past zero leaves for the interpreter, which has the loop compiled in full.
const OVERDRAFT: i64 = -50_000;
const RARE: f32 = 1e-4;

/// Each call and iteration takes one from the `i32` at `address`. A call that finds it negative runs `leaf`.
pub fn add_countdown(graph: &mut Graph, address: usize, leaf: &'static Leaf, args: &[usize]) {
    let address = graph.constant(Type::I64, address as i64);
    for header in Cfg::new(graph).loops.iter().map(|the_loop| the_loop.header) {
        let nodes = std::mem::take(&mut graph[header].nodes);
        if let Some(&Node { op: Op::Poll, site, state: state @ Some(_), .. }) =
            nodes.first().map(|&first| &graph[first])
        {
            let is_overdrawn = count(graph, header, address, OVERDRAFT);
            let guard = Op::Guard { expect: false, reason: Reason::LongLoop };
            graph.append(header, Node { site, state, ..Node::new(guard, Type::Void, &[is_overdrawn]) });
        }
        graph[header].nodes.extend(nodes);
    }

    let [body, report, skip] = [1.0, RARE, 1.0].map(|frequency| graph.add_block(frequency));
    graph[body].nodes = std::mem::take(&mut graph[Graph::ENTRY].nodes);
    graph[body].nodes.clone().into_iter().for_each(|value| graph[value].block = body);
    let condition = count(graph, Graph::ENTRY, address, 0);
    let branch = Terminator::Branch { condition, if_true: report, if_false: skip };
    graph[body].end = std::mem::replace(&mut graph[Graph::ENTRY].end, branch);
    let args: Vec<Value> = args.iter().map(|&word| graph.constant(Type::I64, word as i64)).collect();
    graph.append(report, Node::new(Op::CallLeaf(leaf), Type::Void, &args));
    [report, skip].into_iter().for_each(|block| graph[block].end = Terminator::Jump(body, Vec::new()));
}

/// Takes one off, and returns whether what is left is below `floor`.
fn count(graph: &mut Graph, block: Block, address: Value, floor: i64) -> Value {
    let access = Access::new(MemoryKind::I32, Alias::Any, 0);
    let [step, floor] = [-1, floor].map(|bits| graph.constant(Type::I32, bits));
    let mut op = |op, ty, args: &[Value]| graph.append(block, Node::new(op, ty, args));
    let before = op(Op::Load(access), Type::I32, &[address]);
    let left = op(Op::Binary(BinaryOp::Add), Type::I32, &[before, step]);
    op(Op::Store { access, precedent: Precedent::Unknown }, Type::Void, &[address, left]);
    op(Op::Compare(Condition::Less), Type::I32, &[left, floor])
}
