//! The passes on graphs that are built by hand. Whatever needs classes is tested on Java programs instead.

use super::{Assembler, Test, fold, optimize};
use crate::mir::{
    Access, Alias, BinaryOp, Cfg, Condition, FrameState, Graph, Info, MemoryKind, Node, Op, Order, Precedent,
    Range, Reason, Reasons, Resume, SiteId, Terminator, Type, Value,
};

const INTS: Access = Access { shift: 2, ..Access::new(MemoryKind::I32, Alias::Element(MemoryKind::I32), 16) };

struct Method {
    asm: Assembler,
    /// What has failed in front of its loops.
    failed: Reasons,
}

impl Method {
    fn new<const N: usize>(types: [Type; N]) -> (Method, [Value; N]) {
        let mut asm = Assembler::default();
        let entry = asm.graph.add_block(1.0);
        asm.enter(entry, &[]);
        let params = types.map(|ty| asm.graph.add_param(entry, ty));
        (Method { asm, failed: Reasons::default() }, params)
    }

    fn with_state(&mut self, op: Op, args: &[Value]) {
        let site = SiteId::new(0);
        let state = self.asm.graph.add_state(FrameState {
            site,
            resume: Resume::Execute,
            caller: None,
            locals: Vec::new(),
            stack: Vec::new(),
            method_lock: None,
            monitors: Vec::new(),
            objects: Vec::new(),
        });
        self.asm.emit(Node { site: Some(site), state: Some(state), ..Node::new(op, Type::Void, args) });
    }

    fn guard(&mut self, Test { value, expect }: Test) {
        self.with_state(Op::Guard { expect, reason: Reason::Fault }, &[value]);
    }

    fn length(&mut self, array: Value) -> Value {
        let is_null = self.asm.is_zero(array);
        self.guard(!is_null);
        self.asm.op(Op::ArrayLength, Type::I32, &[array])
    }

    fn check(&mut self, array: Value, index: Value) {
        let length = self.length(array);
        let is_inside = self.asm.compare(Condition::Below, index, length);
        self.guard(is_inside);
    }

    fn load(&mut self, array: Value, index: Value) -> Value {
        self.check(array, index);
        self.asm.op(Op::Load(INTS), Type::I32, &[array, index])
    }

    fn store(&mut self, array: Value, index: Value, value: Value) {
        self.check(array, index);
        self.asm.op(
            Op::Store { access: INTS, precedent: Precedent::Unknown },
            Type::Void,
            &[array, index, value],
        );
    }

    /// Optimises `for (i = 0; i < limit; i++) total = body(i, total); return total;`.
    fn repeat(mut self, limit: Value, body: impl FnOnce(&mut Self, Value, Value) -> Value) -> Graph {
        self.with_state(Op::LoopEntry { failed: self.failed }, &[]);
        let [header, inside, exit] =
            [1000.0, 999.0, 1.0].map(|frequency| self.asm.graph.add_block(frequency));
        let [counter, total] = [(); 2].map(|()| self.asm.graph.add_param(header, Type::I32));
        let zero = self.asm.int(0);
        self.asm.close(Terminator::Jump(header, vec![zero, zero]));
        self.asm.enter(header, &[Graph::ENTRY]);
        self.with_state(Op::Poll, &[]);
        let condition = self.asm.compare(Condition::Less, counter, limit).value;
        self.asm.close(Terminator::Branch { condition, if_true: inside, if_false: exit });
        self.asm.enter(inside, &[header]);
        let next = vec![self.asm.binary_with(BinaryOp::Add, counter, 1), body(&mut self, counter, total)];
        self.asm.close(Terminator::Jump(header, next));
        self.asm.graph[exit].end = Terminator::Return(Some(total));
        let mut graph = self.asm.graph;
        optimize(&mut graph);
        assert_eq!(graph.verify(), Ok(()), "{graph}");
        graph
    }
}

/// How many nodes of a sort are in the loop that runs most often.
fn count_in_hottest_loop(graph: &Graph, is_counted: impl Fn(&Node) -> bool) -> usize {
    let cfg = Cfg::new(graph);
    let hottest =
        cfg.loops.iter().max_by(|a, b| graph[a.header].frequency.total_cmp(&graph[b.header].frequency));
    let nodes = hottest.unwrap().blocks.iter().flat_map(|&block| &graph[block].nodes);
    nodes.filter(|&&value| is_counted(&graph[value])).count()
}

fn is_check(node: &Node) -> bool {
    matches!(node.op, Op::Guard { .. } | Op::Poll)
}

fn is_vector(node: &Node) -> bool {
    matches!(node.ty, Type::Vector(_))
}

#[test]
fn inferred_ranges_hold_every_result() {
    use BinaryOp::*;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let op =
            rng.choice([Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, UnsignedShr, Min, Max]).unwrap();
        let ty = if rng.bool() { Type::I32 } else { Type::I64 };
        let (mut method, params) = Method::new([ty, if op.is_shift() { Type::I32 } else { ty }]);
        let [x, y] = params.map(|param| {
            let spare = if method.asm.graph[param].ty == Type::I32 { 32 } else { 0 };
            let mut numbers = [(); 3].map(|()| rng.i64(..) >> rng.u32(spare..64));
            numbers.sort_unstable();
            let range = if rng.bool() {
                Range::new(numbers[0], numbers[2])
            } else {
                Range::new(numbers[1], numbers[1])
            };
            method.asm.graph[param].info = Info::Int(range);
            numbers[1]
        });
        let Some(exact) = fold::evaluate(op, ty, x, y) else { continue };
        let exact = if ty == Type::I32 { (exact as i32).into() } else { exact };
        let result = method.asm.binary(op, params[0], params[1]);
        assert!(method.asm.range(result).contains(exact), "{x} {op:?} {y} in {ty:?}");
    }
}

#[test]
fn equal_expressions_are_one_value() {
    let (Method { mut asm, .. }, [x, y]) = Method::new([Type::I32; 2]);
    assert_eq!(asm.binary(BinaryOp::Mul, x, y), asm.binary(BinaryOp::Mul, y, x));
    let more = asm.binary_with(BinaryOp::Add, x, 5);
    assert_eq!(asm.binary_with(BinaryOp::Sub, more, 5), x);
}

#[test]
fn a_load_is_remembered_until_it_could_change() {
    let (mut method, [array, other, index]) = Method::new([Type::Ref, Type::Ref, Type::I32]);
    let first = method.load(array, index);
    let next = method.asm.binary_with(BinaryOp::Add, index, 1);
    method.store(other, next, index);
    assert_eq!(method.load(array, index), first);
    method.store(other, index, index);
    let second = method.load(array, index);
    assert_ne!(second, first);
    method.asm.op(Op::Fence(Order::Acquire), Type::Void, &[]);
    assert_ne!(method.load(array, index), second);
}

#[test]
fn a_dependent_loop_is_unrolled_without_checks_or_polls() {
    let (method, [array, limit]) = Method::new([Type::Ref, Type::I32]);
    let graph = method.repeat(limit, |method, index, hash| {
        let (element, scaled) = (method.load(array, index), method.asm.binary_with(BinaryOp::Mul, hash, 31));
        method.asm.binary(BinaryOp::Add, scaled, element)
    });
    assert_eq!(count_in_hottest_loop(&graph, is_check), 0, "{graph}");
    assert_eq!(count_in_hottest_loop(&graph, |node| matches!(node.op, Op::Load(_))), 8, "{graph}");
    let cfg = Cfg::new(&graph);
    let polls =
        cfg.order.iter().flat_map(|&block| &graph[block].nodes).filter(|&&value| graph[value].op == Op::Poll);
    assert_eq!(polls.count(), 1, "{graph}");
}

#[test]
fn checks_stay_in_a_loop_whose_limit_test_has_failed() {
    let (mut method, [array, limit]) = Method::new([Type::Ref, Type::I32]);
    method.failed = [Reason::LoopLimit].into_iter().collect();
    let graph = method.repeat(limit, |method, index, _| method.load(array, index));
    assert_ne!(count_in_hottest_loop(&graph, is_check), 0, "{graph}");
}

#[test]
fn a_sum_is_vectorised() {
    let (mut method, [array]) = Method::new([Type::Ref]);
    let length = method.length(array);
    let graph = method.repeat(length, |method, index, sum| {
        let element = method.load(array, index);
        method.asm.binary(BinaryOp::Add, sum, element)
    });
    assert_ne!(count_in_hottest_loop(&graph, is_vector), 0, "{graph}");
}

#[test]
fn a_shifted_copy_is_vectorised_only_between_two_arrays() {
    for is_in_place in [false, true] {
        let (method, [source, target, limit]) = Method::new([Type::Ref, Type::Ref, Type::I32]);
        let graph = method.repeat(limit, |method, index, total| {
            let (element, next) =
                (method.load(source, index), method.asm.binary_with(BinaryOp::Add, index, 1));
            method.store(if is_in_place { source } else { target }, next, element);
            total
        });
        assert_eq!(count_in_hottest_loop(&graph, is_vector) == 0, is_in_place, "{graph}");
    }
}
