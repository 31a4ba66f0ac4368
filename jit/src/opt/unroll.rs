//! Unrolls small counted loops, so that several iterations share one test. A loop with an invariant choice is
//! unrolled once for each outcome.

use super::copy::Copier;
use super::counted::{CountedLoop, is_invariant};
use super::strips::{self, Conditions};
use crate::mir::{Block, Cfg, Graph, Op, Order, Terminator, Type, Value};

/// The most nodes that the unrolled body may have.
const BUDGET: usize = 96;
const MAX_FACTOR: usize = 8;
const MIN_TRIPS_PER_COPY: f32 = 4.0;
const MAX_STEP: i64 = 1 << 16;

/// Returns whether the loop, an innermost one, was unrolled.
pub fn run(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop) -> bool {
    let Some(factor) = choose_factor(graph, cfg, counted) else { return false };
    let this = &cfg.loops[counted.index];
    let conditions = Conditions { overlaps: &[], switch: invariant_choice(graph, cfg, counted) };
    strips::insert(graph, cfg, counted, (factor, conditions), |graph, strip| {
        let head = graph.add_block_like(this.header, strip.rounds);
        graph[strip.block].end = Terminator::Jump(head, strip.values.clone());
        let params = graph[head].params.clone();
        let [body, exit] = strip.test(graph, head, params[counted.position]);
        let mut start = graph.add_block_like(this.header, strip.rounds);
        graph[body].end = Terminator::Jump(start, params.clone());
        for copy in 1..=factor {
            let next = if copy < factor { graph.add_block_like(this.header, strip.rounds) } else { head };
            copy_iteration(graph, &this.blocks, (counted, strip.known), [start, next], 1.0 / factor as f32);
            start = next;
        }
        (exit, params)
    });
    true
}

/// The first invariant truth value that a branch or a select in the loop depends on.
fn invariant_choice(graph: &Graph, cfg: &Cfg, counted: &CountedLoop) -> Option<Value> {
    let mut conditions = cfg.loops[counted.index].blocks.iter().flat_map(|&block| {
        let selects =
            graph[block].nodes.iter().map(|&value| &graph[value]).filter(|node| node.op == Op::Select);
        let branch =
            matches!(graph[block].end, Terminator::Branch { .. }).then(|| graph[block].end.args()[0]);
        selects.map(|node| node.args[0]).chain(branch)
    });
    conditions.find(|&truth| is_invariant(graph, cfg, counted.index, truth))
}

fn choose_factor(graph: &Graph, cfg: &Cfg, counted: &CountedLoop) -> Option<usize> {
    let this = &cfg.loops[counted.index];
    let is_slow =
        |op: Op| op.may_safepoint() && op != Op::Poll || matches!(op, Op::CallLeaf(_) | Op::Atomic(..));
    let mut size = 0;
    for &block in &this.blocks {
        let data = &graph[block];
        let is_test = block == this.header && counted.untested == data.nodes.len();
        let leaves = data.end.successors().iter().any(|&next| !cfg.is_in_loop(next, counted.index));
        if leaves && !is_test || data.nodes.iter().any(|&value| is_slow(graph[value].op)) {
            return None;
        }
        let is_free = |value: &&Value| matches!(graph[**value].op, Op::KeepAlive | Op::Fence(Order::Release));
        size += data.nodes.len() + 2 - data.nodes.iter().filter(is_free).count();
    }
    let factor = (BUDGET / size).min(MAX_FACTOR).min((counted.trips(graph) / MIN_TRIPS_PER_COPY) as usize);
    (factor >= 2 && counted.step.abs() <= MAX_STEP).then(|| 1 << factor.ilog2())
}

/// Copies a loop's blocks so that they begin in `start` and, instead of going round, jump to `next`.
fn copy_iteration(
    graph: &mut Graph,
    blocks: &[Block],
    (counted, known): (&CountedLoop, Option<[Value; 2]>),
    [start, next]: [Block; 2],
    share: f32,
) {
    let mut copies = vec![start];
    copies
        .extend(blocks[1..].iter().map(|&block| graph.add_block_like(block, graph[block].frequency * share)));
    let (test, stays) = counted.test;
    let outcome = graph.constant(Type::I32, stays.into());
    let mut copier = Copier::new(graph);
    copier.bind(test, outcome);
    known.into_iter().for_each(|[truth, constant]| copier.bind(truth, constant));
    for (&block, &copy) in blocks.iter().zip(&copies) {
        let data = copier.graph[block].clone();
        copier.bind_params(block, &copier.graph[copy].params.clone());
        for value in data.nodes.into_iter().filter(|&value| value != test && value != counted.poll) {
            copier.copy_node(value, copy);
        }
        let mut end = match data.end {
            Terminator::Branch { condition, if_true, if_false } if condition == test => {
                Terminator::Jump(if stays { if_true } else { if_false }, Vec::new())
            }
            end => end,
        };
        copier.translate(end.args_mut());
        let inner = |target| blocks[1..].iter().position(|&block| block == target);
        end.retarget(|target| inner(target).map_or(next, |position| copies[position + 1]));
        copier.graph[copy].end = end;
    }
}
