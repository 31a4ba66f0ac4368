//! Runs simple array loops on 128-bit vectors.
//!
//! The loop must count up by one, have no branch or guard left, and use elements of one width at indices that
//! move with the counter. Its other parameters must be integer reductions. Accesses at one index cannot
//! depend on another iteration; arrays that are accessed at different indices are compared first.

use hashbrown::HashMap;

use super::copy::Copier;
use super::counted::{CountedLoop, is_invariant};
use super::strips::{self, Conditions, Strip};
use crate::mir::{
    Alias, BinaryOp, Block, Cfg, Graph, Lane, MemoryKind, Node, Op, Order, Terminator, Type, UnaryOp,
    VECTOR_BYTES, Value, VectorOp,
};

/// The most vector operations in a round, and the most vectors of each array.
const BUDGET: usize = 40;
const MAX_COPIES: usize = 4;
const MIN_TRIPS_PER_LANE: f32 = 3.0;
const MAX_OVERLAPS: usize = 4;

/// Returns whether the loop, an innermost one, was vectorised.
pub fn run(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop) -> bool {
    let Some(plan) = Plan::new(graph, cfg, counted) else { return false };
    let lanes = VECTOR_BYTES >> plan.shift;
    let vectors = (counted.trips(graph) / MIN_TRIPS_PER_LANE) as usize / lanes;
    let Some(overlaps) = plan.overlaps(graph).filter(|_| vectors > 0) else { return false };
    let copies = 1 << vectors.min(BUDGET / plan.operations.len()).clamp(1, MAX_COPIES).ilog2();
    let conditions = Conditions { overlaps: &overlaps, switch: None };
    strips::insert(graph, cfg, counted, (lanes * copies, conditions), |graph, strip| {
        plan.build(graph, strip, copies)
    });
    true
}

struct Plan<'a> {
    cfg: &'a Cfg,
    counted: &'a CountedLoop,
    /// The logarithm of an element's size.
    shift: u8,
    /// The nodes that stay scalar: the counter plus something invariant.
    indices: Vec<Value>,
    operations: Vec<Value>,
    reductions: Vec<Reduction>,
}

struct Reduction {
    /// Among the header's parameters.
    position: usize,
    param: Value,
    next: Value,
    op: BinaryOp,
}

impl<'a> Plan<'a> {
    fn new(graph: &Graph, cfg: &'a Cfg, counted: &'a CountedLoop) -> Option<Self> {
        let this = &cfg.loops[counted.index];
        let is_straight =
            this.blocks.len() == 1 + usize::from(counted.untested == graph[this.header].nodes.len());
        let is_control = |value: Value| {
            let is_test =
                matches!(graph[value].op, Op::Guard { .. }) && graph[value].args[0] == counted.test.0;
            is_test || value == counted.poll || value == counted.test.0
        };
        let nodes = this.blocks.iter().flat_map(|&block| &graph[block].nodes).copied();
        let body: Vec<Value> = nodes.filter(|&value| !is_control(value)).collect();
        let shift = body.iter().find_map(|&value| graph[value].op.access())?.shift;
        let Terminator::Jump(_, next) = &graph[*this.blocks.last()?].end else { return None };
        if !is_straight || counted.step != 1 {
            return None;
        }
        let mut plan =
            Plan { cfg, counted, shift, indices: Vec::new(), operations: Vec::new(), reductions: Vec::new() };
        let uses = |value: Value| {
            let args = body.iter().flat_map(|&user| &graph[user].args).chain(next);
            args.filter(|&&arg| arg == value).count()
        };
        for (position, (&param, &next)) in graph[this.header].params.iter().zip(next).enumerate() {
            use BinaryOp::*;
            match graph[next].op {
                _ if position == counted.position => {}
                Op::Binary(op @ (Add | And | Or | Xor | Min | Max))
                    if graph[next].ty.is_integer() && shift >= 2 && graph[next].args.contains(&param) =>
                {
                    (uses(param) == 1 && uses(next) == 1).then_some(())?;
                    plan.reductions.push(Reduction { position, param, next, op });
                }
                _ => return None,
            }
        }
        body.iter().try_for_each(|&value| plan.add(graph, value))?;
        Some(plan)
    }

    fn add(&mut self, graph: &Graph, value: Value) -> Option<()> {
        let node = &graph[value];
        let is_fixed = |value: Value| is_invariant(graph, self.cfg, self.counted.index, value);
        let is_index = |value: Value| value == self.counted.counter || self.indices.contains(&value);
        let is_operand = |value: Value| {
            let is_reduced = self.reductions.iter().any(|reduction| reduction.param == value);
            (is_fixed(value) || is_reduced || self.operations.contains(&value))
                && self.lane(graph[value].ty).is_some()
        };
        let is_possible = match (node.op, &node.args[..]) {
            (Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[x, y])
                if is_index(x) && is_fixed(y) || op == BinaryOp::Add && is_fixed(x) && is_index(y) =>
            {
                self.indices.push(value);
                return Some(());
            }
            (Op::Load(access) | Op::Store { access, .. }, &[base, index, ref stored @ ..]) => {
                let is_ordinary = matches!(access.alias, Alias::Element(_)) && access.order == Order::Plain;
                (is_ordinary && access.shift == self.shift && self.lane(access.kind.value_type()).is_some())
                    && (is_fixed(base) && is_index(index) && stored.iter().copied().all(is_operand))
            }
            (Op::Binary(op), &[x, y]) => {
                let fits = if op.is_shift() { is_fixed(y) } else { is_operand(y) };
                fits && is_operand(x) && has_binary(op, self.lane(node.ty)?)
            }
            (Op::Unary(op), &[x]) => is_operand(x) && has_unary(op, self.lane(node.ty)?),
            _ => false,
        };
        is_possible.then(|| self.operations.push(value))
    }

    /// In lanes narrower than an `int` only the low bits are right, which is all that a store needs.
    fn lane(&self, ty: Type) -> Option<Lane> {
        match (ty, self.shift) {
            (Type::I32, 0) => Some(Lane::I8),
            (Type::I32, 1) => Some(Lane::I16),
            (Type::I32, 2) => Some(Lane::I32),
            (Type::F32, 2) => Some(Lane::F32),
            (Type::I64, 3) => Some(Lane::I64),
            (Type::F64, 3) => Some(Lane::F64),
            _ => None,
        }
    }

    /// The pairs of arrays that must not be the same, unless one such pair is known to be.
    fn overlaps(&self, graph: &Graph) -> Option<Vec<[Value; 2]>> {
        let accesses = || {
            self.operations
                .iter()
                .map(|&value| &graph[value])
                .filter_map(|node| Some((node, node.op.access()?)))
        };
        let mut pairs = Vec::new();
        for (store, written) in accesses().filter(|(node, _)| node.ty == Type::Void) {
            for (other, access) in accesses().filter(|(other, _)| other.args[1] != store.args[1]) {
                let pair = [store.args[0], other.args[0]];
                if access.alias == written.alias && !pairs.contains(&pair) {
                    pairs.push(pair);
                }
            }
        }
        (pairs.len() <= MAX_OVERLAPS && pairs.iter().all(|pair| pair[0] != pair[1])).then_some(pairs)
    }

    fn build(&self, graph: &mut Graph, strip: &Strip, copies: usize) -> (Block, Vec<Value>) {
        let head = graph.add_block(strip.rounds);
        let counter = graph.add_param(head, Type::I32);
        graph[counter].info = graph[self.counted.counter].info;
        let mut emitter = Emitter {
            plan: self,
            preheader: strip.block,
            vectors: HashMap::new(),
            copier: Copier::new(graph),
        };
        let mut starts = vec![strip.values[self.counted.position]];
        for reduction in &self.reductions {
            // Each lane starts with something that it does no harm to count again.
            let mut start = strip.values[reduction.position];
            if matches!(reduction.op, BinaryOp::Add | BinaryOp::Xor) {
                start = emitter.copier.graph.constant(emitter.copier.graph[start].ty, 0);
            }
            let start = emitter.vector(start);
            starts.push(start);
            let partial = emitter.copier.graph.add_param(head, emitter.copier.graph[start].ty);
            emitter.vectors.insert(reduction.param, partial);
        }
        let [body, exit] = strip.test(emitter.copier.graph, head, counter);
        emitter.copier.bind(self.counted.counter, counter);
        self.indices.iter().for_each(|&index| emitter.copier.copy_node(index, body));
        (0..copies).for_each(|copy| emitter.emit_vectors(body, (copy * VECTOR_BYTES) as i32));
        let partials: Vec<Value> =
            self.reductions.iter().map(|reduction| emitter.vectors[&reduction.param]).collect();

        let round = graph.constant(Type::I32, ((copies * VECTOR_BYTES) >> self.shift) as i64);
        let next = graph.append(body, Node::new(Op::Binary(BinaryOp::Add), Type::I32, &[counter, round]));
        graph[body].end = Terminator::Jump(head, [&[next], &partials[..]].concat());
        graph[strip.block].end = Terminator::Jump(head, starts);
        (exit, self.reduce(graph, strip, head, exit))
    }

    /// The values of the loop's parameters at the end of a strip.
    fn reduce(&self, graph: &mut Graph, strip: &Strip, head: Block, exit: Block) -> Vec<Value> {
        let (mut values, params) = (strip.values.clone(), graph[head].params.clone());
        values[self.counted.position] = params[0];
        for (reduction, &partial) in self.reductions.iter().zip(&params[1..]) {
            let (total, ty) = (&mut values[reduction.position], graph[reduction.param].ty);
            for lane in 0..VECTOR_BYTES >> self.shift {
                let part =
                    graph.append(exit, Node::new(Op::Vector(VectorOp::Extract(lane as u8)), ty, &[partial]));
                *total = graph.append(exit, Node::new(Op::Binary(reduction.op), ty, &[*total, part]));
            }
        }
        values
    }
}

struct Emitter<'a> {
    plan: &'a Plan<'a>,
    /// Where invariant values are spread over vectors.
    preheader: Block,
    vectors: HashMap<Value, Value>,
    copier: Copier<'a>,
}

impl Emitter<'_> {
    fn lane_of(&self, ty: Type) -> Lane {
        self.plan.lane(ty).expect("the plan has checked each operand")
    }

    fn vector(&mut self, scalar: Value) -> Value {
        let splat = Node::new(
            Op::Vector(VectorOp::Splat),
            Type::Vector(self.lane_of(self.copier.graph[scalar].ty)),
            &[scalar],
        );
        *self.vectors.entry(scalar).or_insert_with(|| self.copier.graph.append(self.preheader, splat))
    }

    /// Does the loop's work on one vector of each array, `distance` bytes after the counter's element.
    fn emit_vectors(&mut self, block: Block, distance: i32) {
        for &value in &self.plan.operations {
            let Node { mut op, ty, mut args, .. } = self.copier.graph[value].clone();
            let ty = if ty == Type::Void { ty } else { Type::Vector(self.lane_of(ty)) };
            let operands = match &mut op {
                Op::Load(access) | Op::Store { access, .. } => {
                    access.kind = MemoryKind::Vector(self.lane_of(access.kind.value_type()));
                    access.offset += distance;
                    self.copier.translate(&mut args[..2]);
                    2..args.len()
                }
                Op::Binary(op) if op.is_shift() => 0..1,
                _ => 0..args.len(),
            };
            args[operands].iter_mut().for_each(|arg| *arg = self.vector(*arg));
            let vector = match op {
                Op::Unary(UnaryOp::ToByte | UnaryOp::ToShort) => args[0],
                _ => self.copier.graph.append(block, Node::new(op, ty, &args)),
            };
            self.vectors.insert(value, vector);
        }
        for reduction in &self.plan.reductions {
            self.vectors.insert(reduction.param, self.vectors[&reduction.next]);
        }
    }
}

/// Whether one instruction does it, with the same result in the lane's bits.
fn has_binary(op: BinaryOp, lane: Lane) -> bool {
    use BinaryOp::*;
    match lane {
        Lane::F32 | Lane::F64 => matches!(op, Add | Sub | Mul | Div),
        _ if matches!(op, Add | Sub | And | Or | Xor) => true,
        Lane::I8 => false,
        Lane::I16 => op == Mul,
        Lane::I32 => matches!(op, Mul | Shl | Shr | UnsignedShr | Min | Max),
        Lane::I64 => matches!(op, Shl | UnsignedShr),
    }
}

fn has_unary(op: UnaryOp, lane: Lane) -> bool {
    match op {
        UnaryOp::Negate => true,
        UnaryOp::Abs | UnaryOp::Sqrt => matches!(lane, Lane::I32 | Lane::F32 | Lane::F64),
        UnaryOp::ToByte => lane == Lane::I8,
        UnaryOp::ToShort => matches!(lane, Lane::I8 | Lane::I16),
        _ => false,
    }
}
