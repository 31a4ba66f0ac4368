//! Puts a faster version of a counted loop in front of it, with the poll mined out into an outer loop.
//!
//! ```text
//! for (; i < limit - lead; poll)                              // strips
//!     for (end = min(limit - lead, i + STRIP); i < end; )     // rounds of several iterations
//! for (; i < limit; i++)                                      // the loop itself does the rest
//! ```
//!
//! The loop itself is still the only way out, so the code after it needs no change.

use super::copy::Copier;
use super::counted::CountedLoop;
use crate::mir::{BinaryOp, Block, Cfg, Condition, Graph, Node, Op, Range, Terminator, Type, UnaryOp, Value};

/// A few microseconds of work.
const ROUNDS_PER_STRIP: i64 = 256;

/// The start of one strip, where the rounds are to be built.
pub struct Strip {
    pub block: Block,
    /// The values of the loop's parameters.
    pub values: Vec<Value>,
    /// The frequency of a round.
    pub rounds: f32,
    /// The truth value that the strip is specialised for, and the constant that it is here.
    pub known: Option<[Value; 2]>,
    end: Value,
    goes_up: bool,
}

impl Strip {
    /// Ends `head` with the test for another round. Returns the blocks for the round and for the strip's end.
    pub fn test(&self, graph: &mut Graph, head: Block, counter: Value) -> [Block; 2] {
        let frequencies = [self.rounds, graph[self.block].frequency];
        branch_on_counter(graph, head, [counter, self.end], self.goes_up, frequencies)
    }
}

/// When rounds may run.
pub struct Conditions<'a> {
    /// Not if one of these pairs is the same array twice.
    pub overlaps: &'a [[Value; 2]],
    /// An invariant truth value, for each of whose outcomes there are rounds of their own.
    pub switch: Option<Value>,
}

/// Runs `round` iterations at a time. `build` makes the rounds of a strip, and returns the block where they end, with
/// the parameters' values there.
pub fn insert(
    graph: &mut Graph,
    cfg: &Cfg,
    counted: &CountedLoop,
    (round, Conditions { overlaps, switch }): (usize, Conditions),
    build: impl Fn(&mut Graph, &Strip) -> (Block, Vec<Value>),
) {
    let (this, goes_up, preheader) = (&cfg.loops[counted.index], counted.step > 0, counted.preheader);
    let limit_unless = |graph: &mut Graph, limit, pair: &[Value; 2]| {
        let is_ruled_out = preheader.op(graph, Op::Compare(Condition::Equal), Type::I32, pair);
        preheader.op(graph, Op::Select, Type::I32, &[is_ruled_out, counted.start, limit])
    };
    let limit = shortened_limit(graph, counted, round);
    let limit = overlaps.iter().fold(limit, |limit, pair| limit_unless(graph, limit, pair));
    let entries = graph[preheader.block].frequency;
    let rounds = graph[this.header].frequency / round as f32;
    let polls = rounds / ROUNDS_PER_STRIP as f32;
    let mut next = this.header;
    for outcome in 0..=i64::from(switch.is_some()) {
        let [own, other] = [outcome, 1 - outcome].map(|bit| graph.constant(Type::I32, bit));
        let limit = switch.map_or(limit, |truth| limit_unless(graph, limit, &[truth, other]));
        let block = graph.add_block_like(this.header, entries + polls);
        let values = graph[block].params.clone();
        let length = ROUNDS_PER_STRIP * round as i64 * counted.step;
        let end = end_of_strip(graph, block, values[counted.position], limit, length);
        let known = switch.map(|truth| [truth, own]);
        let (last, values) = build(graph, &Strip { block, values, rounds, known, end, goes_up });

        let [again, rest] =
            branch_on_counter(graph, last, [values[counted.position], limit], goes_up, [polls, entries]);
        let mut copier = Copier::new(graph);
        copier.bind_params(this.header, &values);
        copier.copy_node(counted.poll, again);
        graph[again].end = Terminator::Jump(block, values.clone());
        graph[rest].end = Terminator::Jump(std::mem::replace(&mut next, block), values);
    }
    graph[preheader.block].end.retarget(|_| next);

    if overlaps.is_empty() && !counted.may_wrap() {
        graph[this.header].nodes.retain(|&value| value != counted.poll);
    }
    // What is left of the loop runs half a round, on average.
    let share = (entries / rounds / 2.0).min(1.0);
    this.blocks.iter().for_each(|&block| graph[block].frequency *= share);
}

/// The exclusive limit for the first iteration of a round. It stops at the end of the `int`s rather than wrap.
fn shortened_limit(graph: &mut Graph, counted: &CountedLoop, round: usize) -> Value {
    let lead = counted.step * (round as i64 - 1);
    let ints = Range::of(Type::I32);
    let (clamp, end) = if lead > 0 { (BinaryOp::Max, ints.min) } else { (BinaryOp::Min, ints.max) };
    let [floor, lead] = [end + lead, lead].map(|bits| graph.constant(Type::I32, bits));
    let clamped = counted.preheader.op(graph, Op::Binary(clamp), Type::I32, &[counted.limit, floor]);
    counted.preheader.op(graph, Op::Binary(BinaryOp::Sub), Type::I32, &[clamped, lead])
}

fn end_of_strip(graph: &mut Graph, block: Block, counter: Value, limit: Value, length: i64) -> Value {
    let nearer = if length > 0 { BinaryOp::Min } else { BinaryOp::Max };
    let length = graph.constant(Type::I64, length);
    let mut op = |op, ty, args: &[Value]| graph.append(block, Node::new(op, ty, args));
    let [counter, limit] = [counter, limit].map(|int| op(Op::Unary(UnaryOp::Convert), Type::I64, &[int]));
    let farthest = op(Op::Binary(BinaryOp::Add), Type::I64, &[counter, length]);
    let end = op(Op::Binary(nearer), Type::I64, &[farthest, limit]);
    op(Op::Unary(UnaryOp::Convert), Type::I32, &[end])
}

/// Returns the blocks for a counter that is short of its limit, and for one that is not.
fn branch_on_counter(
    graph: &mut Graph,
    block: Block,
    [counter, limit]: [Value; 2],
    goes_up: bool,
    frequencies: [f32; 2],
) -> [Block; 2] {
    let args = if goes_up { [counter, limit] } else { [limit, counter] };
    let condition = graph.append(block, Node::new(Op::Compare(Condition::Less), Type::I32, &args));
    let [if_true, if_false] = frequencies.map(|frequency| graph.add_block(frequency));
    graph[block].end = Terminator::Branch { condition, if_true, if_false };
    [if_true, if_false]
}
