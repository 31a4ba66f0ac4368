//! Unrolls small counted loops, so that several iterations share one test and one poll.
//!
//! An unrolled copy goes in front of the loop and runs while a whole round of iterations remains. The loop
//! itself then does the rest and is still the only way out, so the code after it needs no change.

use hashbrown::HashMap;

use super::counted::CountedLoop;
use crate::mir::{BinaryOp, Block, Cfg, Condition, Graph, Node, Op, Range, StateId, Terminator, Type, Value};

/// The most nodes that the unrolled body may have.
const BUDGET: usize = 96;
const MAX_FACTOR: usize = 8;
const MIN_TRIPS_PER_COPY: f32 = 4.0;
const MAX_STEP: i64 = 1 << 16;

/// Returns whether any loop was unrolled.
pub fn run(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut unrolled = false;
    for index in (0..cfg.loops.len()).filter(|&index| cfg.loops[index].is_innermost) {
        if let Some(counted) = CountedLoop::find(graph, cfg, index)
            && let Some(factor) = choose_factor(graph, cfg, index, &counted)
        {
            unroll(graph, cfg, index, &counted, factor);
            unrolled = true;
        }
    }
    unrolled
}

fn choose_factor(graph: &Graph, cfg: &Cfg, index: usize, counted: &CountedLoop) -> Option<usize> {
    let this = &cfg.loops[index];
    let mut size = 0;
    for &block in &this.blocks {
        let data = &graph[block];
        let is_test = block == this.header && counted.untested == data.nodes.len();
        let leaves = data.end.successors().iter().any(|&next| !cfg.is_in_loop(next, index));
        let is_slow =
            |op: Op| op.may_safepoint() && op != Op::Poll || matches!(op, Op::CallLeaf(_) | Op::Atomic(..));
        if leaves && !is_test || data.nodes.iter().any(|&value| is_slow(graph[value].op)) {
            return None;
        }
        size += data.nodes.len() + 2;
    }
    let factor = (BUDGET / size).min(MAX_FACTOR).min((counted.trips(graph) / MIN_TRIPS_PER_COPY) as usize);
    (factor >= 2 && counted.step.abs() <= MAX_STEP).then(|| 1 << factor.ilog2())
}

fn unroll(graph: &mut Graph, cfg: &Cfg, index: usize, counted: &CountedLoop, factor: usize) {
    let this = &cfg.loops[index];
    let limit = shortened_limit(graph, counted, factor);
    let entries = graph[counted.preheader.block].frequency;
    let rounds = graph[this.header].frequency / factor as f32;
    let head = like_header(graph, this.header, rounds);
    let [body, rest] = [rounds, entries].map(|frequency| graph.add_block(frequency));
    graph[counted.preheader.block].end.retarget(|_| head);

    let params = graph[head].params.clone();
    let position = graph[this.header].params.iter().position(|&param| param == counted.counter);
    let counter = params[position.expect("the counter is a parameter of the header")];
    let args = if counted.step > 0 { [counter, limit] } else { [limit, counter] };
    let condition = graph.append(head, Node::new(Op::Compare(Condition::Less), Type::I32, &args));
    graph[head].end = Terminator::Branch { condition, if_true: body, if_false: rest };
    graph[rest].end = Terminator::Jump(this.header, params.clone());

    let mut start = like_header(graph, this.header, rounds);
    graph[body].end = Terminator::Jump(start, params);
    for copy in 0..factor {
        let next = if copy + 1 < factor { like_header(graph, this.header, rounds) } else { head };
        let mut copier = Copier { graph, values: HashMap::new(), states: HashMap::new() };
        copier.copy_iteration(&this.blocks, counted, [start, next], 1.0 / factor as f32, copy == 0);
        start = next;
    }
    // What is left of the loop runs half a round, on average.
    let share = (entries / rounds / 2.0).min(1.0);
    this.blocks.iter().for_each(|&block| graph[block].frequency *= share);
}

/// The exclusive limit for the first iteration of a round. It stops at the end of the `int`s rather than wrap.
fn shortened_limit(graph: &mut Graph, counted: &CountedLoop, factor: usize) -> Value {
    let lead = counted.step * (factor as i64 - 1);
    let ints = Range::of(Type::I32);
    let (clamp, end) = if lead > 0 { (BinaryOp::Max, ints.min) } else { (BinaryOp::Min, ints.max) };
    let [floor, lead] = [end + lead, lead].map(|bits| graph.constant(Type::I32, bits));
    let clamped = counted.preheader.op(graph, Op::Binary(clamp), Type::I32, &[counted.limit, floor]);
    counted.preheader.op(graph, Op::Binary(BinaryOp::Sub), Type::I32, &[clamped, lead])
}

/// A new block with the parameters of a loop's header.
fn like_header(graph: &mut Graph, header: Block, frequency: f32) -> Block {
    let block = graph.add_block(frequency);
    for param in graph[header].params.clone() {
        let copy = graph.add_param(block, graph[param].ty);
        graph[copy].info = graph[param].info;
    }
    block
}

struct Copier<'a> {
    graph: &'a mut Graph,
    values: HashMap<Value, Value>,
    states: HashMap<StateId, StateId>,
}

impl Copier<'_> {
    /// Copies a loop's blocks so that they begin in `start` and, instead of going round, jump to `next`.
    fn copy_iteration(
        &mut self,
        blocks: &[Block],
        counted: &CountedLoop,
        [start, next]: [Block; 2],
        share: f32,
        polls: bool,
    ) {
        let mut copies = vec![start];
        copies.extend(blocks[1..].iter().map(|&block| {
            let frequency = self.graph[block].frequency * share;
            like_header(self.graph, block, frequency)
        }));
        for (&block, &copy) in blocks.iter().zip(&copies) {
            let data = self.graph[block].clone();
            self.values.extend(data.params.iter().copied().zip(self.graph[copy].params.iter().copied()));
            for value in data.nodes {
                let mut node = self.graph[value].clone();
                if value == counted.test.0 {
                    self.values.insert(value, self.graph.constant(Type::I32, counted.test.1.into()));
                } else if polls || node.op != Op::Poll {
                    self.translate(&mut node.args);
                    node.state = node.state.map(|state| self.copy_state(state));
                    self.values.insert(value, self.graph.append(copy, node));
                }
            }
            let mut end = match data.end {
                Terminator::Branch { condition, if_true, if_false } if condition == counted.test.0 => {
                    Terminator::Jump(if counted.test.1 { if_true } else { if_false }, Vec::new())
                }
                end => end,
            };
            self.translate(end.args_mut());
            end.retarget(|target| {
                blocks.iter().position(|&b| b == target).filter(|&at| at > 0).map_or(next, |at| copies[at])
            });
            self.graph[copy].end = end;
        }
    }

    fn translate<'v>(&self, values: impl IntoIterator<Item = &'v mut Value>) {
        values.into_iter().for_each(|value| *value = self.values.get(value).copied().unwrap_or(*value));
    }

    fn copy_state(&mut self, state: StateId) -> StateId {
        if let Some(&copy) = self.states.get(&state) {
            return copy;
        }
        let mut frame = self.graph[state].clone();
        frame.caller = frame.caller.map(|caller| self.copy_state(caller));
        self.translate(frame.values_mut());
        let copy = self.graph.add_state(frame);
        self.states.insert(state, copy);
        copy
    }
}
