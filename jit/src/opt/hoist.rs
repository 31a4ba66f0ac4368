//! Moves what does not change in a loop out in front of it: guards, loads and the arithmetic they need.
//!
//! A load may be protected by checks that were removed because of the loop's own tests, so its null and
//! bounds checks are made afresh in the preheader. Its type checks depend on its base alone; it therefore
//! stays below any invariant test that does not move.

use super::counted::{Preheader, is_invariant};
use super::memory::{Writes, is_repeatable, may_miss_invalidation};
use crate::mir::{Alias, Block, Cfg, Condition, Graph, Node, OnNull, Op, Reason, Terminator, Type, Value};

/// Code that runs in fewer of the iterations than this is not worth speculating on.
const OFTEN: f32 = 0.4;

pub fn run(graph: &mut Graph, cfg: &Cfg) {
    for index in 0..cfg.loops.len() {
        if let Some(preheader) = Preheader::of(graph, cfg, index) {
            let mut hoister = Hoister {
                graph,
                cfg,
                index,
                preheader,
                writers: Vec::new(),
                has_safepoint: false,
                tested: Vec::new(),
            };
            if hoister.survey() {
                hoister.hoist();
            }
        }
    }
}

struct Hoister<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    index: usize,
    preheader: Preheader,
    /// The nodes that could change what a load finds.
    writers: Vec<Value>,
    /// Whether the code could be invalidated in the loop without noticing.
    has_safepoint: bool,
    /// Objects whose types are tested in blocks that keep their nodes.
    tested: Vec<Value>,
}

impl Hoister<'_> {
    /// Notes what the loop writes, and returns whether hoisting is allowed and likely to pay.
    fn survey(&mut self) -> bool {
        let mut calls = 0.0;
        for &block in &self.cfg.loops[self.index].blocks {
            for &value in &self.graph[block].nodes {
                let node = &self.graph[value];
                self.has_safepoint |= may_miss_invalidation(node);
                if matches!(node.op, Op::Call(_)) {
                    calls += self.graph[block].frequency;
                }
                let fills_new_object = matches!(node.op, Op::Store { access, .. } if is_repeatable(access))
                    && matches!(self.graph[node.args[0]].op, Op::New(_) | Op::NewArray(_))
                    && !self.is_invariant(node.args[0]);
                if !fills_new_object && Writes::of(node.op) != Writes::Nothing {
                    self.writers.push(value);
                }
            }
        }
        // A value that is kept across a call is reloaded from the stack, which saves nothing.
        calls < self.threshold() && self.preheader.allows(self.graph, Reason::Predicate)
    }

    fn threshold(&self) -> f32 {
        OFTEN * self.graph[self.cfg.loops[self.index].header].frequency
    }

    fn is_invariant(&self, value: Value) -> bool {
        is_invariant(self.graph, self.cfg, self.index, value)
    }

    fn hoist(&mut self) {
        // The blocks whose dominated blocks may still give up their nodes.
        let mut open: Vec<Block> = vec![self.preheader.block];
        for &block in &self.cfg.loops[self.index].blocks {
            let parent = self.cfg.dominators.parent(block);
            let is_below_invariant_test = match self.graph[parent].end {
                Terminator::Branch { condition: value, .. } | Terminator::Switch { key: value, .. } => {
                    self.is_invariant(value)
                }
                _ => false,
            };
            if is_below_invariant_test
                || !open.contains(&parent)
                || self.graph[block].frequency < self.threshold()
            {
                self.note_type_tests(block);
                continue;
            }
            for value in std::mem::take(&mut self.graph[block].nodes) {
                if !self.try_hoist(value) {
                    self.graph[block].nodes.push(value);
                }
            }
            open.push(block);
        }
    }

    fn note_type_tests(&mut self, block: Block) {
        let graph = &*self.graph;
        let used = graph.uses_in(block).flat_map(|(args, _)| args);
        let tests = used
            .map(|&value| &graph[value])
            .filter(|node| matches!(node.op, Op::InstanceOf(_) | Op::ClassOf));
        self.tested.extend(tests.map(|node| node.args[0]));
    }

    fn try_hoist(&mut self, value: Value) -> bool {
        let node = self.graph[value].clone();
        if !node.args.iter().all(|&arg| self.is_invariant(arg)) {
            return false;
        }
        match node.op {
            Op::Guard { expect, .. } => {
                self.preheader.guard(self.graph, node.args[0], expect, Reason::Predicate);
                return true;
            }
            Op::CheckAssumptions => {
                // Even if it must stay, the loads that it protects may move.
                self.preheader.check(self.graph, node.op, &[]);
                return !self.has_safepoint;
            }
            Op::Load(access) if is_repeatable(access) => {
                let base = node.args[0];
                if self.tested.contains(&base)
                    || matches!(access.alias, Alias::Element(kind) if kind != access.kind)
                {
                    return false;
                }
                let Some(others) = self.arrays_that_must_differ(access.alias, base) else { return false };
                match self.graph[base].ty {
                    Type::Ref => self.check_not_null(base),
                    _ if self.graph[base].op.is_floating() => {}
                    _ => return false,
                }
                if let (Alias::Element(_), Some(&index)) = (access.alias, node.args.get(1)) {
                    let length = self.preheader.op(self.graph, Op::ArrayLength, Type::I32, &[base]);
                    self.guard_comparison(Condition::Below, index, length, true);
                }
                for other in others {
                    let is_same = self.preheader.compare(self.graph, Condition::Equal, base, other);
                    self.preheader.guard(self.graph, is_same, false, Reason::Overlap);
                }
            }
            Op::ArrayLength | Op::Unbox(_) if self.tested.contains(&node.args[0]) => return false,
            Op::InstanceOf(test) if test.null != OnNull::Impossible => {}
            Op::ArrayLength | Op::Unbox(_) | Op::ClassOf | Op::InstanceOf(_) => {
                self.check_not_null(node.args[0])
            }
            Op::Binary(op) if op.is_division() && node.ty.is_integer() => {
                if self.graph.as_constant(node.args[1]).is_none_or(|divisor| divisor <= 0) {
                    return false;
                }
            }
            Op::Load(_) => return false,
            op if op.is_pure() => {}
            _ => return false,
        }
        self.graph.move_to_end(value, self.preheader.block);
        true
    }

    /// The arrays that the loop writes and that `base` must not be, if nothing else can change a load from it.
    fn arrays_that_must_differ(&self, alias: Alias, base: Value) -> Option<Vec<Value>> {
        let writers = self
            .writers
            .iter()
            .map(|&value| &self.graph[value])
            .filter(|node| Writes::of(node.op).reach(alias));
        let may_guess =
            matches!(alias, Alias::Element(_)) && self.preheader.allows(self.graph, Reason::Overlap);
        let array = |node: &Node| {
            let array =
                *node.args.first().filter(|_| may_guess && Writes::of(node.op) == Writes::One(alias))?;
            (array != base && self.is_invariant(array)).then_some(array)
        };
        writers.map(array).collect()
    }

    fn check_not_null(&mut self, object: Value) {
        let null = self.graph.constant(Type::Ref, 0);
        self.guard_comparison(Condition::Equal, object, null, false);
    }

    fn guard_comparison(&mut self, condition: Condition, x: Value, y: Value, expect: bool) {
        let value = self.preheader.compare(self.graph, condition, x, y);
        self.preheader.guard(self.graph, value, expect, Reason::Predicate);
    }
}
