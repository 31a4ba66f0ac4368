//! Appends nodes to a graph, leaving out whatever is already known.
//!
//! Blocks are entered one at a time, each after all its predecessors but back edges. Numbered values and
//! facts are kept with the block that established them, and count wherever that block dominates.

use std::hash::BuildHasher;
use std::ops::Not;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::memory::Memory;
use crate::mir::{
    BinaryOp, Block, Condition, Dominators, Graph, Info, Node, OnNull, Op, Range, RefInfo, Terminator, Type,
    UnaryOp, Value,
};

/// The claim that a truth value is `expect`.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub value: Value,
    pub expect: bool,
}

impl Not for Test {
    type Output = Test;

    fn not(self) -> Test {
        Test { expect: !self.expect, ..self }
    }
}

struct Fact {
    block: Block,
    /// All that is known there, older facts included.
    info: Info,
    /// The value's previous fact, wherever that holds.
    older: Option<u32>,
    /// The fact that this one adds to.
    inherited: Option<u32>,
}

/// Searches among the facts about one value, and among its copies, are cut short, or thousands of sibling blocks
/// would make them quadratic. What is missed is only checked or computed again.
const MOST_SEARCHED: usize = 16;

#[derive(Default)]
pub struct Assembler {
    pub graph: Graph,
    pub dominators: Dominators,
    pub memory: Memory,
    /// For loops' counters, how many of the lowest bits stay zero.
    pub(super) counter_zeros: HashMap<Value, u32>,
    current: Option<Block>,
    memory_at_exit: Vec<Memory>,
    numbered: HashTable<(u64, Value)>,
    hasher: DefaultHashBuilder,
    facts: Vec<Fact>,
    newest_fact: Vec<Option<u32>>,
}

impl Assembler {
    pub fn new(graph: Graph) -> Self {
        Assembler { numbered: HashTable::with_capacity(graph.nodes.len() / 2), graph, ..Self::default() }
    }

    /// The block that was last entered.
    pub fn block(&self) -> Block {
        self.current.unwrap_or(Graph::ENTRY)
    }

    /// Starts a block. For a loop's header, the caller then makes `memory` forget what the loop writes.
    pub fn enter(&mut self, block: Block, predecessors: &[Block]) {
        self.current = Some(block);
        self.dominators.add(block, predecessors.iter().copied());
        self.memory = Memory::merge(predecessors.iter().map(|from| &self.memory_at_exit[from.index()]));
        if let [from] = *predecessors
            && let Terminator::Branch { condition, if_true, .. } = self.graph[from].end
        {
            self.assume(Test { value: condition, expect: block == if_true });
        }
    }

    /// Goes back to a block that was closed with [`Terminator::Open`].
    pub fn reopen(&mut self, block: Block) {
        self.current = Some(block);
        self.memory = std::mem::take(&mut self.memory_at_exit[block.index()]);
    }

    /// Ends the block.
    pub fn close(&mut self, end: Terminator) {
        let block = self.block();
        self.graph[block].end = end;
        if self.memory_at_exit.len() <= block.index() {
            self.memory_at_exit.resize_with(self.graph.blocks.len(), Memory::default);
        }
        self.memory_at_exit[block.index()] = std::mem::take(&mut self.memory);
    }

    /// Appends a node, or returns an equal value instead.
    pub fn emit(&mut self, node: Node) -> Value {
        self.emit_as(node, None)
    }

    /// As `emit`, but a node that is needed takes the identity `reuse`.
    pub(super) fn emit_as(&mut self, mut node: Node, reuse: Option<Value>) -> Value {
        if let Some(value) = self.fold(&mut node).or_else(|| self.memory.recall(&node)) {
            return if node.ty == Type::Void { value } else { self.sharpen(value) };
        }
        let hash = node.op.is_pure().then(|| self.hash(node.op, &node.args));
        if let Some(value) = hash.and_then(|hash| self.find_hashed(hash, node.op, node.ty, &node.args)) {
            return self.sharpen(value);
        }
        node.info = node.info.and(self.infer(&node));
        if let (Some(bits), true) = (node.info.range().single(), node.op.is_removable()) {
            return self.graph.constant(node.ty, bits);
        }
        let block = self.block();
        node.block = block;
        let value = match reuse {
            Some(value) => {
                self.graph[value] = node;
                value
            }
            None => self.graph.add_node(node),
        };
        self.graph[block].nodes.push(value);
        match (hash, self.graph[value].op) {
            (Some(hash), _) => self.number(hash, value),
            (_, Op::Guard { expect, .. }) => self.assume(Test { value: self.graph[value].args[0], expect }),
            _ => self.memory.record(&self.graph, value),
        }
        value
    }

    fn number(&mut self, hash: u64, value: Value) {
        let copies = || self.numbered.iter_hash(hash).filter(|entry| entry.0 == hash).copied();
        let oldest = copies().nth(MOST_SEARCHED).and_then(|_| copies().min());
        match oldest.and_then(|oldest| self.numbered.find_mut(hash, |&entry| entry == oldest)) {
            Some(entry) => entry.1 = value,
            None => drop(self.numbered.insert_unique(hash, (hash, value), |entry| entry.0)),
        }
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit(Node::new(op, ty, args))
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.graph.constant(Type::I32, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.graph.constant(Type::I64, value)
    }

    pub fn null(&mut self) -> Value {
        self.graph.constant(Type::Ref, 0)
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type, x: Value) -> Value {
        self.op(Op::Unary(op), ty, &[x])
    }

    pub fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        self.op(Op::Binary(op), self.graph[x].ty, &[x, y])
    }

    /// A binary operation whose second argument is a constant.
    pub fn binary_with(&mut self, op: BinaryOp, x: Value, constant: i64) -> Value {
        let y = self.graph.constant(if op.is_shift() { Type::I32 } else { self.graph[x].ty }, constant);
        self.binary(op, x, y)
    }

    pub fn compare(&mut self, condition: Condition, x: Value, y: Value) -> Test {
        let value = self.op(Op::Compare(condition), Type::I32, &[x, y]);
        self.test(value)
    }

    /// Tests an integer for zero, or a reference for null.
    pub fn is_zero(&mut self, x: Value) -> Test {
        let zero = self.graph.constant(self.graph[x].ty, 0);
        self.compare(Condition::Equal, x, zero)
    }

    /// The claim that a truth value is true, with any negation taken off.
    pub fn test(&self, value: Value) -> Test {
        match self.with_constant(value, BinaryOp::Xor) {
            Some((inner, 1)) if self.is_truth(inner) => !self.test(inner),
            _ => Test { value, expect: true },
        }
    }

    /// A truth value that is true if the claim holds.
    pub fn truth(&mut self, test: Test) -> Value {
        if test.expect { test.value } else { self.binary_with(BinaryOp::Xor, test.value, 1) }
    }

    /// Whether a claim holds here, if that is known.
    pub fn decide(&self, test: Test) -> Option<bool> {
        self.range(test.value).single().map(|known| (known != 0) == test.expect)
    }

    pub fn info(&self, value: Value) -> Info {
        self.info_at(value, self.block())
    }

    pub fn range(&self, value: Value) -> Range {
        self.info(value).range()
    }

    pub fn reference(&self, value: Value) -> RefInfo {
        self.info(value).reference()
    }

    /// What holds of a parameter that receives each value at the end of each block.
    pub fn merged_info(&self, incoming: impl Iterator<Item = (Block, Value)>) -> Info {
        let mut has_null = false;
        let infos = incoming.filter_map(|(from, value)| {
            has_null |= self.is_null(value);
            (!self.is_null(value)).then(|| self.info_at(value, from))
        });
        match infos.reduce(Info::or).unwrap_or(Info::any(Type::Ref)) {
            Info::Ref(info) => Info::Ref(RefInfo { non_null: info.non_null && !has_null, ..info }),
            info => info,
        }
    }

    pub fn is_null(&self, value: Value) -> bool {
        self.graph[value].ty == Type::Ref && self.graph[value].op == Op::Const(0)
    }

    /// Notes something that holds from here on.
    pub fn learn(&mut self, value: Value, news: Info) {
        let inherited = self.fact_at(value, self.block());
        let known = self.info_from(value, inherited);
        let info = known.and(news);
        if info == known || self.graph[value].op.is_floating() {
            return;
        }
        if self.newest_fact.len() <= value.index() {
            self.newest_fact.resize(self.graph.nodes.len(), None);
        }
        let older = self.newest_fact[value.index()].replace(self.facts.len() as u32);
        self.facts.push(Fact { block: self.block(), info, older, inherited });
    }

    fn info_at(&self, value: Value, block: Block) -> Info {
        self.info_from(value, self.fact_at(value, block))
    }

    fn info_from(&self, value: Value, fact: Option<u32>) -> Info {
        fact.map_or(self.graph[value].info, |index| self.facts[index as usize].info)
    }

    fn fact_at(&self, value: Value, block: Block) -> Option<u32> {
        let mut index = self.newest_fact.get(value.index()).copied().flatten()?;
        for searched in 0..2 * MOST_SEARCHED {
            let fact = &self.facts[index as usize];
            if self.dominators.dominates(fact.block, block) {
                return Some(index);
            }
            index = if searched < MOST_SEARCHED { fact.older } else { fact.inherited }?;
        }
        None
    }

    /// The constant that an integer is known to be here, or else the value itself.
    pub fn sharpen(&mut self, value: Value) -> Value {
        match self.range(value).single() {
            Some(bits) => self.graph.constant(self.graph[value].ty, bits),
            None => value,
        }
    }

    pub(super) fn is_truth(&self, value: Value) -> bool {
        self.graph[value].ty == Type::I32 && self.graph[value].info.range().is_within(Range::TRUTH)
    }

    /// Matches `x op constant`.
    pub(super) fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, i64)> {
        super::fold::with_constant(&self.graph, value, op)
    }

    /// The outcome of a comparison that has been made on every path to here.
    pub(super) fn known_outcome(&self, condition: Condition, x: Value, y: Value) -> Option<bool> {
        let op = Op::Compare(condition);
        let value = self.find_hashed(self.hash(op, &[x, y]), op, Type::I32, &[x, y])?;
        self.decide(Test { value, expect: true })
    }

    fn hash(&self, op: Op, args: &[Value]) -> u64 {
        self.hasher.hash_one((op, args))
    }

    fn find_hashed(&self, hash: u64, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let matches = |&(_, value): &(u64, Value)| {
            let node = &self.graph[value];
            (node.op, node.ty, &node.args[..]) == (op, ty, args)
                && self.dominators.dominates(node.block, self.block())
        };
        self.numbered.find(hash, matches).map(|entry| entry.1)
    }

    fn assume(&mut self, Test { value, expect }: Test) {
        if !self.is_truth(value) {
            return;
        }
        self.learn(value, Info::constant(Type::I32, expect.into()));
        let node = &self.graph[value];
        match (node.op, &node.args[..]) {
            (Op::Compare(Condition::Equal), &[x, y]) if !expect && self.is_null(y) => {
                self.learn(x, Info::Ref(RefInfo { non_null: true, ..RefInfo::default() }));
            }
            (Op::Compare(condition), &[x, y]) if self.graph[x].ty.is_integer() => {
                let (first, second) = super::infer::narrow(condition, expect, self.range(x), self.range(y));
                self.learn(x, Info::Int(first));
                self.learn(y, Info::Int(second));
            }
            (Op::InstanceOf(test), &[object]) if expect => {
                let non_null = test.null == OnNull::Fails;
                self.learn(
                    object,
                    Info::Ref(RefInfo { non_null, class: Some(test.class), exact: test.exact }),
                );
            }
            _ => {}
        }
    }
}
