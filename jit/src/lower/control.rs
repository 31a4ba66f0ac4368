//! Tests, branches and the ends of blocks.
//!
//! Cranelift has no branch weights. It lays out the second target of a branch straight after it, so
//! that is where the likelier one goes.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, types};
use molt_vm::Thread;
use molt_vm::thread::STOP;

use super::{Form, Lowering, RETURN_LOCATION, WORD};
use crate::mir::{Block, Condition, Node, Op, Terminator, TypeTest, Value};
use crate::runtime::Service;

/// A block that runs less often than this, for each turn of its loop or entry to the code, is out of line.
const COLD: f32 = 0.02;
/// A jump table needs this many cases, and may have this many entries for each.
const FEWEST_TABLE_CASES: usize = 4;
const MOST_ENTRIES_PER_CASE: i64 = 12;

#[derive(Clone, Copy)]
pub enum Test {
    Int(IntCC, ir::Value, ir::Value),
    Float(FloatCC, ir::Value, ir::Value),
    /// This and the next take branches of their own.
    Instance(ir::Value, TypeTest),
    Subtype {
        class: ir::Value,
        of: ir::Value,
    },
}

impl Lowering<'_> {
    pub(super) fn comparison(&mut self, condition: Condition, node: &Node) -> Test {
        let [x, y] = self.operands(node);
        match (condition, self.type_of(x).lane_type().is_float()) {
            (Condition::Equal, false) => Test::Int(IntCC::Equal, x, y),
            (Condition::Less, false) => Test::Int(IntCC::SignedLessThan, x, y),
            (Condition::LessOrEqual, false) => Test::Int(IntCC::SignedLessThanOrEqual, x, y),
            (Condition::Below, _) => Test::Int(IntCC::UnsignedLessThan, x, y),
            (Condition::Equal, true) => Test::Float(FloatCC::Equal, x, y),
            (Condition::Less, true) => Test::Float(FloatCC::LessThan, x, y),
            (Condition::LessOrEqual, true) => Test::Float(FloatCC::LessThanOrEqual, x, y),
        }
    }

    pub(super) fn against_constant(&mut self, condition: IntCC, value: ir::Value, constant: u32) -> Test {
        let ty = self.type_of(value);
        Test::Int(condition, value, self.cursor.ins().iconst(ty, i64::from(constant)))
    }

    /// A test that branches waits for its use only if that comes at once, before its object can move.
    pub(super) fn define_test(&mut self, value: Value, test: Test, next: Option<Value>) {
        let graph = self.graph;
        let steers_next = match (next, &graph[self.block].end) {
            (Some(next), _) => matches!(graph[next].op, Op::Guard { .. }) && graph[next].args[0] == value,
            (None, Terminator::Branch { condition, .. }) => *condition == value,
            (None, _) => false,
        };
        let is_simple = matches!(test, Test::Int(..) | Test::Float(..));
        let can_wait = is_simple || steers_next && self.liveness.uses(value) == 1;
        self.forms[value.index()] =
            if can_wait { Form::Test(test) } else { Form::Plain(self.truth_value(test)) };
    }

    pub(super) fn test(&mut self, truth: Value) -> Test {
        if let Form::Test(test) = self.forms[truth.index()] {
            return test;
        }
        let truth = self.value(truth);
        self.against_constant(IntCC::NotEqual, truth, 0)
    }

    /// A byte that says whether a test's outcome is `sought`, if that takes no branch.
    pub(super) fn flag(&mut self, test: Test, sought: bool) -> Option<ir::Value> {
        match test {
            Test::Int(is, x, y) => {
                Some(self.cursor.ins().icmp(if sought { is } else { is.complement() }, x, y))
            }
            Test::Float(is, x, y) => {
                Some(self.cursor.ins().fcmp(if sought { is } else { is.complement() }, x, y))
            }
            Test::Instance(..) | Test::Subtype { .. } => None,
        }
    }

    pub(super) fn truth_value(&mut self, test: Test) -> ir::Value {
        if let Some(flag) = self.flag(test, true) {
            return self.cursor.ins().uextend(types::I32, flag);
        }
        let [no, yes, done] = [(); 3].map(|()| self.new_block());
        self.branch(test, yes, no, true);
        for (truth, block) in [(0, no), (1, yes)] {
            self.switch_to(block);
            let truth = self.int(truth);
            self.jump(done, &[truth]);
        }
        self.switch_to(done);
        self.cursor.func.dfg.append_block_param(done, types::I32)
    }

    pub(super) fn select(&mut self, node: &Node) -> ir::Value {
        let test = self.test(node.args[0]);
        let (if_true, if_false) = (self.value(node.args[1]), self.value(node.args[2]));
        let flag = self.flag(test, true).expect("a test that branches is computed for a select");
        self.cursor.ins().select(flag, if_true, if_false)
    }

    /// Ends the current block. `likely` is the test's usual outcome.
    pub(super) fn branch(&mut self, test: Test, yes: ir::Block, no: ir::Block, likely: bool) {
        match test {
            Test::Instance(object, test) => self.branch_on_instance(object, test, yes, no, likely),
            Test::Subtype { class, of } => self.branch_on_subtype(class, of, yes, no),
            Test::Int(..) | Test::Float(..) => {
                let is_unusual = self.flag(test, !likely).expect("a comparison has a flag");
                let (usual, unusual) = if likely { (yes, no) } else { (no, yes) };
                self.cursor.ins().brif(is_unusual, unusual, &[], usual, &[]);
            }
        }
    }

    /// Goes to `other` if the test's outcome is `outcome`, which is unusual, and otherwise carries on.
    pub(super) fn divert(&mut self, test: Test, outcome: bool, other: ir::Block) {
        let next = self.new_block();
        let (yes, no) = if outcome { (other, next) } else { (next, other) };
        self.branch(test, yes, no, !outcome);
        self.switch_to(next);
    }

    /// How often a block runs for each turn of its loop, or for each entry to the code.
    pub(super) fn share(&self, block: Block) -> f32 {
        let around = self.cfg.loops_around(block).next();
        let turns = around.map_or(1.0, |index| self.graph[self.cfg.loops[index].header].frequency);
        self.graph[block].frequency / turns
    }

    pub(super) fn is_cold(&self, block: Block) -> bool {
        self.graph[block].is_cold() || self.share(block) < COLD
    }

    /// The start of a successor that has no other predecessor.
    pub(super) fn successor(&mut self, target: Block) -> ir::Block {
        if let Some(arrival) = self.arrivals[target.index()].first() {
            return arrival.block;
        }
        let block = self.make_block(self.is_cold(target));
        self.arrive_at(target, block, Vec::new());
        block
    }

    pub(super) fn lower_terminator(&mut self) {
        let graph = self.graph;
        match graph[self.block].end {
            Terminator::Open => unreachable!("a reachable block has an end"),
            Terminator::Jump(target, ref args) => {
                let args = self.values(args);
                match self.headers[target.index()].take() {
                    Some(header) => {
                        self.jump_to(&header, args);
                        self.headers[target.index()] = Some(header);
                    }
                    None => self.arrive_at(target, self.current_block(), args),
                }
            }
            Terminator::Branch { condition, if_true, if_false } => {
                let test = self.test(condition);
                let (yes, no) = (self.successor(if_true), self.successor(if_false));
                self.branch(test, yes, no, graph[if_true].frequency >= graph[if_false].frequency);
            }
            Terminator::Switch { key, ref cases, default } => {
                let key = self.value(key);
                let cases: Vec<_> =
                    cases.iter().map(|&(key, target)| (key, self.successor(target))).collect();
                let default = self.successor(default);
                self.switch(key, &cases, default);
            }
            Terminator::Catch { normal, .. } => self.arrive_at(normal, self.current_block(), Vec::new()),
            Terminator::Return(result) => self.finish(result),
            Terminator::Throw(exception) => {
                let exception = self.value(exception);
                self.throw(exception);
            }
            Terminator::Deoptimize(trap) => self.deoptimize(trap),
        }
    }

    fn finish(&mut self, result: Option<Value>) {
        let result = result.map(|result| {
            let value = self.value(result);
            self.bits(value)
        });
        let returns = result.map(|result| ir::AbiParam::new(self.type_of(result)));
        self.cursor.func.signature.returns = returns.into_iter().collect();
        let inst = self.cursor.ins().return_(result.as_slice());
        self.cursor.func.set_srcloc(inst, ir::SourceLoc::new(RETURN_LOCATION));
    }

    /// A binary search, down to jump tables where the keys are dense.
    fn switch(&mut self, key: ir::Value, cases: &[(i32, ir::Block)], default: ir::Block) {
        let (Some(&(lowest, _)), Some(&(highest, _))) = (cases.first(), cases.last()) else {
            return self.jump(default, &[]);
        };
        let entries = i64::from(highest) - i64::from(lowest) + 1;
        if cases.len() < FEWEST_TABLE_CASES {
            for &(case, target) in cases {
                let test = self.against_constant(IntCC::Equal, key, case as u32);
                self.divert(test, true, target);
            }
            self.jump(default, &[]);
        } else if entries <= cases.len() as i64 * MOST_ENTRIES_PER_CASE {
            let mut targets = vec![default; entries as usize];
            cases.iter().for_each(|&(case, target)| targets[case.abs_diff(lowest) as usize] = target);
            let pool = &mut self.cursor.func.dfg.value_lists;
            let calls: Vec<_> = targets.iter().map(|&target| ir::BlockCall::new(target, [], pool)).collect();
            let table = ir::JumpTableData::new(ir::BlockCall::new(default, [], pool), &calls);
            let (table, lowest) = (self.cursor.func.create_jump_table(table), self.int(lowest));
            let index = self.cursor.ins().isub(key, lowest);
            self.cursor.ins().br_table(index, table);
        } else {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let (test, rest) =
                (self.against_constant(IntCC::SignedLessThan, key, upper[0].0 as u32), self.new_block());
            self.divert(test, false, rest);
            self.switch(key, lower, default);
            self.switch_to(rest);
            self.switch(key, upper, default);
        }
    }

    pub(super) fn poll(&mut self, node: &Node) {
        self.prepare_cold_safepoint();
        let (thread, slow) = (self.thread(), self.cold_block());
        let word = self.read(WORD, thread, offset_of!(Thread, poll));
        let should_stop = Test::Int(IntCC::Equal, word, self.word(STOP));
        self.divert(should_stop, true, slow);
        let fast = self.arrival(Vec::new(), 1.0);
        self.rejoin_after_safepoint(vec![fast], slow, node, Service::Poll, &[]);
    }
}
