//! Where the live references are.
//!
//! Each has a home in the frame's area for as long as it lives. At any point it is in its home, in a
//! Cranelift value (called its register here), or in both. A safepoint needs every root in its home, and
//! makes every register stale. So a root is stored once, at its first safepoint, and loaded again only
//! when it is next used. A safepoint on a cold path stores and reloads on that path, and costs the hot
//! one nothing.

use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::SmallVec;

use super::liveness::is_root;
use super::{Lowering, Safepoint, TRUSTED, WORD, machine_type};
use crate::mir::{Block, Node, Op, Value};

/// With more roots than this outside their homes, a cold safepoint would copy too many.
const MOST_STORED_COLDLY: usize = 4;

#[derive(Clone, Copy)]
pub struct Root {
    pub value: Value,
    pub home: u16,
    pub is_stored: bool,
    pub register: Option<ir::Value>,
}

/// Sorted by value. Dead roots linger until they are in the way.
pub type Roots = Vec<Root>;

/// A Cranelift block that has yet to end with its jump.
#[derive(Clone)]
pub struct Arrival {
    pub block: ir::Block,
    pub roots: Roots,
    pub args: Vec<ir::Value>,
    pub frequency: f32,
}

/// A block at which paths meet, and where it expects the roots.
#[derive(Clone)]
pub struct Junction {
    block: ir::Block,
    roots: Roots,
    /// The roots whose registers are parameters, after the ordinary ones.
    passed: Vec<Value>,
}

/// What a loop does, as far as the placing of roots goes.
pub struct LoopTraits {
    has_safepoint: bool,
    calls_often: bool,
    /// The references that most iterations use, outside inner loops.
    used: Vec<Value>,
}

impl Lowering<'_> {
    pub(super) fn note_last_uses(&mut self) {
        let graph = self.graph;
        let mut position = self.position;
        for (args, state) in graph.uses_in(self.block) {
            position += 2;
            args.iter().for_each(|arg| self.last_use[arg.index()] = position);
            // A node may leave by its state after its own safepoint.
            for value in state.into_iter().flat_map(|state| graph.state_values(state)) {
                self.last_use[value.index()] = position + 1;
            }
        }
    }

    /// Forgets the roots that are not needed after the current node's operands have been read.
    fn drop_dead_roots(&mut self) {
        let is_live = |value: Value| {
            self.last_use[value.index()] > self.position || self.liveness.is_live_out(self.block, value)
        };
        self.roots.retain(|root| is_live(root.value));
    }

    pub(super) fn add_root(&mut self, value: Value, register: ir::Value) {
        self.drop_dead_roots();
        let mut is_taken = SmallVec::<[bool; 64]>::from_elem(false, self.roots.len() + 1);
        for root in &self.roots {
            if let Some(is_taken) = is_taken.get_mut(usize::from(root.home)) {
                *is_taken = true;
            }
        }
        let home = is_taken.iter().take_while(|&&is_taken| is_taken).count() as u16;
        let index = self.roots.partition_point(|root| root.value < value);
        self.roots.insert(index, Root { value, home, is_stored: false, register: Some(register) });
    }

    fn root_index(&self, value: Value) -> usize {
        self.roots.binary_search_by_key(&value, |root| root.value).expect("a used reference is live")
    }

    pub(super) fn root(&self, value: Value) -> Root {
        self.roots[self.root_index(value)]
    }

    pub(super) fn root_in_register(&mut self, value: Value) -> ir::Value {
        let index = self.root_index(value);
        let Root { home, register, .. } = self.roots[index];
        let register = register.unwrap_or_else(|| self.read_from_area(home));
        *self.roots[index].register.insert(register)
    }

    /// A parked frame may move, so its address must never be in a register. Cranelift folds it into a load or a
    /// store, unless it merges the load into another instruction, which it does not do with an atomic one.
    fn read_from_area(&mut self, word: u16) -> ir::Value {
        let address = self.cursor.ins().stack_addr(WORD, self.area, i32::from(word) * 8);
        self.cursor.ins().atomic_load(WORD, TRUSTED, address)
    }

    pub(super) fn write_to_area(&mut self, word: u16, value: ir::Value) {
        self.area_words = self.area_words.max(word + 1);
        let area = self.cursor.ins().stack_addr(WORD, self.area, 0);
        self.write(value, area, usize::from(word) * 8);
    }

    fn store_root(&mut self, index: usize) {
        if let Root { home, is_stored: false, register: Some(register), .. } = self.roots[index] {
            self.write_to_area(home, register);
            self.roots[index].is_stored = true;
        }
    }

    /// Readies the roots for a call that may safepoint, and returns the index of its record.
    pub(super) fn safepoint(&mut self, node: &Node) -> u32 {
        self.drop_dead_roots();
        let start = self.tables.roots.len() as u32;
        for index in 0..self.roots.len() {
            self.store_root(index);
            self.roots[index].register = None;
            self.tables.roots.push(self.roots[index].home);
        }
        let activation = self.activation(node.site.expect("a safepoint has a site"));
        self.tables.safepoints.push(Safepoint {
            activation,
            roots: start..self.tables.roots.len() as u32,
            tests_for_exception: false,
        });
        self.tables.safepoints.len() as u32 - 1
    }

    /// Called before the branch to a slow path that may safepoint.
    pub(super) fn prepare_cold_safepoint(&mut self) {
        self.drop_dead_roots();
        if self.roots.iter().filter(|root| !root.is_stored).count() > MOST_STORED_COLDLY {
            (0..self.roots.len()).for_each(|index| self.store_root(index));
        }
    }

    /// Leaves the current block open, to be joined with others.
    pub(super) fn arrival(&self, args: Vec<ir::Value>, frequency: f32) -> Arrival {
        Arrival { block: self.current_block(), roots: self.roots.clone(), args, frequency }
    }

    /// Leaves `block` open as an edge to the MIR block `target`.
    pub(super) fn arrive_at(&mut self, target: Block, block: ir::Block, args: Vec<ir::Value>) {
        let roots = self.roots.iter().filter(|root| self.liveness.is_live_in(target, root.value));
        let frequency = self.graph[self.block].frequency.max(f32::MIN_POSITIVE);
        self.arrivals[target.index()].push(Arrival {
            block,
            roots: roots.copied().collect(),
            args,
            frequency,
        });
    }

    /// Starts the current MIR block, all of whose forward edges are known. Returns its parameters.
    pub(super) fn open_block(&mut self) -> Vec<ir::Value> {
        let arrivals = std::mem::take(&mut self.arrivals[self.block.index()]);
        let is_cold = self.is_cold(self.block);
        let Some(index) = self.cfg.loop_headed_by(self.block) else { return self.join(arrivals, is_cold) };
        let (junction, params) = self.meet(arrivals, is_cold, Some(&self.loop_traits(index)));
        debug_assert!(
            params
                .iter()
                .zip(&self.graph[self.block].params)
                .all(|(&param, &value)| { self.type_of(param) == machine_type(self.graph[value].ty) })
        );
        self.headers[self.block.index()] = Some(junction);
        params
    }

    /// Continues where paths with the same roots meet. Returns their arguments, merged.
    pub(super) fn join(&mut self, mut arrivals: Vec<Arrival>, is_cold: bool) -> Vec<ir::Value> {
        if let [only] = &mut arrivals[..]
            && self.cursor.func.layout.is_cold(only.block) == is_cold
        {
            self.switch_to(only.block);
            self.roots = std::mem::take(&mut only.roots);
            return std::mem::take(&mut only.args);
        }
        self.meet(arrivals, is_cold, None).1
    }

    fn meet(
        &mut self,
        mut arrivals: Vec<Arrival>,
        is_cold: bool,
        in_loop: Option<&LoopTraits>,
    ) -> (Junction, Vec<ir::Value>) {
        let block = self.make_block(is_cold);
        let types: Vec<_> = arrivals[0].args.iter().map(|&arg| self.type_of(arg)).collect();
        let params = types.into_iter().map(|ty| self.cursor.func.dfg.append_block_param(block, ty)).collect();
        let mut junction = Junction { block, roots: arrivals[0].roots.clone(), passed: Vec::new() };
        for (index, root) in junction.roots.iter_mut().enumerate() {
            let is_stored = arrivals.iter().all(|arrival| arrival.roots[index].is_stored);
            let is_same = arrivals.iter().all(|arrival| arrival.roots[index].register == root.register);
            let may_move = in_loop.is_some_and(|traits| traits.has_safepoint);
            let stays_in_register = match in_loop {
                Some(traits) if traits.calls_often => false,
                Some(traits) => traits.used.contains(&root.value) || !(is_stored || may_move),
                None => self.is_worth_a_register(&arrivals, index, is_stored, is_same),
            };
            root.is_stored = is_stored || may_move || !stays_in_register;
            if !stays_in_register {
                root.register = None;
            } else if may_move || !is_same || root.register.is_none() {
                root.register = Some(self.cursor.func.dfg.append_block_param(block, WORD));
                junction.passed.push(root.value);
            }
        }
        for arrival in &mut arrivals {
            self.switch_to(arrival.block);
            self.roots = std::mem::take(&mut arrival.roots);
            self.jump_to(&junction, std::mem::take(&mut arrival.args));
        }
        self.switch_to(block);
        self.roots.clone_from(&junction.roots);
        (junction, params)
    }

    fn is_worth_a_register(
        &self,
        arrivals: &[Arrival],
        index: usize,
        is_stored: bool,
        is_same: bool,
    ) -> bool {
        if is_same {
            return arrivals[0].roots[index].register.is_some();
        }
        let has_register = |arrival: &&Arrival| arrival.roots[index].register.is_some();
        let with: f32 = arrivals.iter().filter(has_register).map(|arrival| arrival.frequency).sum();
        let all: f32 = arrivals.iter().map(|arrival| arrival.frequency).sum();
        // A parameter slows compilation, and saves a root that is in its home only one load.
        let is_in_loop = self.cfg.loops_around(self.block).next().is_some();
        if is_stored { is_in_loop && with > 0.9 * all } else { with > 0.5 * all }
    }

    /// Ends the current block with a jump, moving the roots to where the junction expects them.
    pub(super) fn jump_to(&mut self, junction: &Junction, mut args: Vec<ir::Value>) {
        for root in junction.roots.iter().filter(|root| root.is_stored) {
            self.store_root(self.root_index(root.value));
        }
        args.extend(junction.passed.iter().map(|&value| self.root_in_register(value)));
        self.jump(junction.block, &args);
    }

    fn loop_traits(&self, index: usize) -> LoopTraits {
        let (graph, the_loop) = (self.graph, &self.cfg.loops[index]);
        let iterations = graph[the_loop.header].frequency;
        let (mut has_safepoint, mut calls, mut used) = (false, 0.0, Vec::new());
        for &block in &the_loop.blocks {
            let is_usual = graph[block].frequency >= 0.1 * iterations
                && self.cfg.loops_around(block).next() == Some(index);
            for node in graph[block].nodes.iter().map(|&value| &graph[value]) {
                has_safepoint |= node.op.may_safepoint();
                if matches!(node.op, Op::Call(_)) {
                    calls += graph[block].frequency;
                } else if is_usual {
                    used.extend(node.args.iter().filter(|&&arg| is_root(graph, arg)));
                }
            }
        }
        LoopTraits { has_safepoint, calls_often: calls > 0.25 * iterations, used }
    }
}
