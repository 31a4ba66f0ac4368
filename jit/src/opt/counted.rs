//! Recognises the parts of a loop: the way in, and a counter that runs towards a fixed limit.

use super::fold::with_constant;
use crate::mir::{BinaryOp, Block, Cfg, Condition, Graph, Node, Op, Reason, Terminator, Type, Value};

/// The block in front of a loop. It ends with the loop's `LoopEntry`.
#[derive(Clone, Copy)]
pub struct Preheader {
    pub block: Block,
    entry: Value,
}

impl Preheader {
    pub fn of(graph: &Graph, cfg: &Cfg, index: usize) -> Option<Preheader> {
        let header = cfg.loops[index].header;
        let mut entries = cfg.predecessors(header).iter().filter(|&&from| !cfg.is_back_edge(from, header));
        let block = *entries.next().filter(|_| entries.next().is_none())?;
        let entry = *graph[block].nodes.last()?;
        matches!(graph[entry].op, Op::LoopEntry { .. }).then_some(Preheader { block, entry })
    }

    /// Whether guards for a reason may go here. They may not once one has failed.
    pub fn allows(self, graph: &Graph, reason: Reason) -> bool {
        matches!(graph[self.entry].op, Op::LoopEntry { failed } if !failed.contains(reason))
    }

    pub fn op(self, graph: &mut Graph, op: Op, ty: Type, args: &[Value]) -> Value {
        graph.append_before_loop(self.block, Node::new(op, ty, args))
    }

    pub fn compare(self, graph: &mut Graph, condition: Condition, x: Value, y: Value) -> Value {
        self.op(graph, Op::Compare(condition), Type::I32, &[x, y])
    }

    pub fn guard(self, graph: &mut Graph, truth: Value, expect: bool, reason: Reason) {
        self.check(graph, Op::Guard { expect, reason }, &[truth]);
    }

    /// Adds a node that deoptimises to the start of the loop.
    pub fn check(self, graph: &mut Graph, op: Op, args: &[Value]) {
        let value = self.op(graph, op, Type::Void, args);
        (graph[value].site, graph[value].state) = (graph[self.entry].site, graph[self.entry].state);
    }
}

pub fn is_invariant(graph: &Graph, cfg: &Cfg, index: usize, value: Value) -> bool {
    !cfg.is_in_loop(graph[value].block, index)
}

/// The constant that `next` adds to `counter`.
pub fn step_of(graph: &Graph, counter: Value, next: Value) -> Option<i64> {
    with_constant(graph, next, BinaryOp::Add).filter(|&(base, _)| base == counter).map(|(_, step)| step)
}

/// A loop whose header ends with, or holds, a test that a counter has not passed a limit.
pub struct CountedLoop {
    /// In [`Cfg::loops`].
    pub index: usize,
    pub preheader: Preheader,
    /// The first node of the header.
    pub poll: Value,
    pub counter: Value,
    /// The counter's among the header's parameters.
    pub position: usize,
    pub start: Value,
    pub step: i64,
    pub limit: Value,
    /// Whether the body runs for the limit itself.
    pub inclusive: bool,
    /// The comparison, and the outcome with which the loop goes on.
    pub test: (Value, bool),
    /// How many of the header's nodes run before the test.
    pub untested: usize,
}

impl CountedLoop {
    pub fn find(graph: &Graph, cfg: &Cfg, index: usize) -> Option<CountedLoop> {
        Self::with_counter(graph, cfg, index, Type::I32)
    }

    pub fn with_counter(graph: &Graph, cfg: &Cfg, index: usize, ty: Type) -> Option<CountedLoop> {
        let preheader = Preheader::of(graph, cfg, index)?;
        let header = cfg.loops[index].header;
        let data = &graph[header];
        let poll = *data.nodes.first().filter(|&&first| graph[first].op == Op::Poll)?;
        let guards = data.nodes.iter().enumerate().filter_map(|(position, &value)| match graph[value].op {
            Op::Guard { expect, .. } => Some((graph[value].args[0], expect, position)),
            _ => None,
        });
        let exit = match data.end {
            Terminator::Branch { condition, if_true, if_false } => {
                let stays = cfg.is_in_loop(if_true, index);
                (stays != cfg.is_in_loop(if_false, index)).then_some((condition, stays, data.nodes.len()))
            }
            _ => None,
        };
        guards.chain(exit).find_map(|(condition, stays, untested)| {
            let (Op::Compare(Condition::Less), &[x, y]) = (graph[condition].op, &graph[condition].args[..])
            else {
                return None;
            };
            let (counter, limit) = if data.params.contains(&x) { (x, y) } else { (y, x) };
            let position = data.params.iter().position(|&param| param == counter)?;
            let mut steps =
                cfg.latches(header).map(|from| step_of(graph, counter, graph[from].end.args()[position]));
            let step = steps.next()??;
            // `counter < limit` and `!(limit < counter)` bound it from above; their opposites, from below.
            let is_upper_bound = (counter == x) == stays;
            let is_counted = graph[counter].ty == ty
                && is_invariant(graph, cfg, index, limit)
                && steps.all(|other| other == Some(step))
                && is_upper_bound == (step > 0);
            let start = graph[preheader.block].end.args()[position];
            let test = (condition, stays);
            is_counted.then_some(CountedLoop {
                index,
                poll,
                position,
                preheader,
                counter,
                start,
                step,
                limit,
                inclusive: !stays,
                test,
                untested,
            })
        })
    }

    /// Whether the counter could step over the end of the `int`s without failing the test.
    pub fn may_wrap(&self) -> bool {
        self.inclusive || self.step.abs() > 1
    }

    /// The estimated number of iterations for each entry.
    pub fn trips(&self, graph: &Graph) -> f32 {
        graph[graph[self.counter].block].frequency
            / graph[self.preheader.block].frequency.max(f32::MIN_POSITIVE)
    }
}
