//! Replaces the bounds checks of a counted loop with one test, in front of it, of the first and last index.

use super::counted::{CountedLoop, is_invariant};
use super::fold::with_constant;
use crate::mir::{BinaryOp, Cfg, Condition, Graph, Op, Range, Reason, Type, UnaryOp, Value};

/// Shorter loops would spend more on the test than they save.
const MIN_TRIPS: f32 = 6.0;
/// A check that runs in fewer of the iterations than this may well fail for the first or last.
const NEARLY_ALWAYS: f32 = 0.9;
/// Keeps the arithmetic on indices far from overflowing a `long`.
const MAX_SCALE: i64 = 1 << 16;

/// Returns whether any check was removed.
pub fn remove(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut removed = false;
    for index in 0..cfg.loops.len() {
        if let Some(counted) = CountedLoop::find(graph, cfg, index)
            && counted.preheader.allows(graph, Reason::LoopLimit)
            && counted.trips(graph) >= MIN_TRIPS
        {
            let mut remover = Remover { graph, cfg, counted, span: None };
            remover.run();
            removed |= remover.span.is_some();
        }
    }
    removed
}

/// The values of the counter for which the body runs, as `long`s.
#[derive(Clone, Copy)]
struct Span {
    first: Value,
    last: Value,
    is_empty: Value,
}

struct Remover<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    counted: CountedLoop,
    span: Option<Span>,
}

impl Remover<'_> {
    fn run(&mut self) {
        let this = &self.cfg.loops[self.counted.index];
        let threshold = NEARLY_ALWAYS
            * (self.graph[this.header].frequency - self.graph[self.counted.preheader.block].frequency);
        for &block in &this.blocks {
            if self.graph[block].frequency < threshold {
                continue;
            }
            let untested = if block == this.header { self.counted.untested + 1 } else { 0 };
            for (position, value) in std::mem::take(&mut self.graph[block].nodes).into_iter().enumerate() {
                if position < untested || !self.try_remove(value) {
                    self.graph[block].nodes.push(value);
                }
            }
        }
    }

    fn try_remove(&mut self, guard: Value) -> bool {
        let Op::Guard { expect: true, .. } = self.graph[guard].op else { return false };
        let test = &self.graph[self.graph[guard].args[0]];
        let (Op::Compare(Condition::Below), &[index, length]) = (test.op, &test.args[..]) else {
            return false;
        };
        if !self.is_invariant(length) || !self.is_linear(index, 3) {
            return false;
        }
        let span = self.span.unwrap_or_else(|| self.find_span());
        self.span = Some(span);
        // The test is unsigned, so a negative length would pass more than a run of indices.
        let length = self.widen(length);
        let length = self.with(BinaryOp::Max, length, 0);
        let [first, last] = [span.first, span.last].map(|counter| {
            let index = self.index_for(index, counter);
            self.compare(Condition::Below, index, length)
        });
        let both = self.binary(BinaryOp::And, first, last);
        let is_safe = self.binary(BinaryOp::Or, both, span.is_empty);
        self.counted.preheader.guard(self.graph, is_safe, true, Reason::LoopLimit);
        true
    }

    fn is_invariant(&self, value: Value) -> bool {
        is_invariant(self.graph, self.cfg, self.counted.index, value)
    }

    /// Whether a value is the counter, perhaps as a `long`, scaled by constants and offset by invariants.
    fn is_linear(&self, value: Value, depth: u32) -> bool {
        let node = &self.graph[value];
        let scaled =
            |op, max| with_constant(self.graph, value, op).is_some_and(|(_, by)| (0..=max).contains(&by));
        match (node.op, &node.args[..]) {
            _ if value == self.counted.counter => true,
            (Op::Unary(UnaryOp::Convert), &[int]) => int == self.counted.counter && node.ty == Type::I64,
            _ if depth == 0 => false,
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[x, y]) => [(x, y), (y, x)]
                .into_iter()
                .any(|(varying, fixed)| self.is_invariant(fixed) && self.is_linear(varying, depth - 1)),
            (_, &[x, _])
                if scaled(BinaryOp::Mul, MAX_SCALE) || scaled(BinaryOp::Shl, MAX_SCALE.ilog2().into()) =>
            {
                self.is_linear(x, 1.min(depth - 1))
                    && !matches!(self.graph[x].op, Op::Binary(BinaryOp::Mul | BinaryOp::Shl))
            }
            _ => false,
        }
    }

    /// Evaluates a linear index in `long`s. If that is in bounds, the `int` arithmetic agrees with it.
    fn index_for(&mut self, index: Value, counter: Value) -> Value {
        let node = &self.graph[index];
        match (node.op, &node.args[..]) {
            _ if index == self.counted.counter => counter,
            (Op::Unary(UnaryOp::Convert), &[int]) if int == self.counted.counter => counter,
            (Op::Binary(op), &[x, y]) if !self.is_invariant(index) => {
                let x = self.index_for(x, counter);
                let y = if op.is_shift() { y } else { self.index_for(y, counter) };
                self.binary(op, x, y)
            }
            _ => self.widen(index),
        }
    }

    /// Also guards against the counter wrapping around, which would take it out of the span.
    fn find_span(&mut self) -> Span {
        let CountedLoop { start, limit, step, inclusive, .. } = self.counted;
        let (first, limit) = (self.widen(start), self.widen(limit));
        let bound = self.with(BinaryOp::Add, limit, if inclusive { 0 } else { -step.signum() });
        let (low, high) = if step > 0 { (first, bound) } else { (bound, first) };
        let is_empty = self.compare(Condition::Less, high, low);
        let distance = self.binary(BinaryOp::Sub, bound, first);
        let overshoot = self.with(BinaryOp::Rem, distance, step.abs());
        let last = self.binary(BinaryOp::Sub, bound, overshoot);
        let ints = Range::of(Type::I32);
        let after_last = self.with(BinaryOp::Add, bound, step - ints.min);
        let count = self.graph.constant(Type::I64, ints.max - ints.min + 1);
        let stays_an_int = self.compare(Condition::Below, after_last, count);
        if self.counted.may_wrap() {
            self.counted.preheader.guard(self.graph, stays_an_int, true, Reason::LoopLimit);
        }
        Span { first, last, is_empty }
    }

    fn widen(&mut self, value: Value) -> Value {
        if self.graph[value].ty == Type::I64 {
            return value;
        }
        self.counted.preheader.op(self.graph, Op::Unary(UnaryOp::Convert), Type::I64, &[value])
    }

    fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        let ty = self.graph[x].ty;
        self.counted.preheader.op(self.graph, Op::Binary(op), ty, &[x, y])
    }

    fn with(&mut self, op: BinaryOp, x: Value, constant: i64) -> Value {
        let y = self.graph.constant(Type::I64, constant);
        self.binary(op, x, y)
    }

    fn compare(&mut self, condition: Condition, x: Value, y: Value) -> Value {
        self.counted.preheader.compare(self.graph, condition, x, y)
    }
}
