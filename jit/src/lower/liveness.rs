//! What lowering must know ahead: where each reference is live, how often each value and frame state
//! is used, and which constant objects the code needs.

use crate::mir::{BinaryOp, Block, Cfg, Graph, ObjectId, Op, StateId, Type, Value};

pub struct Liveness {
    /// The position of each reference in a set.
    number: Vec<u32>,
    words_per_set: usize,
    live_in: Vec<u64>,
    live_out: Vec<u64>,
    uses: Vec<u32>,
    state_uses: Vec<u32>,
    used_in_loop: Vec<bool>,
    cells: Vec<Option<u16>>,
    /// The constant objects that are used, in the order of their cells.
    pub objects: Vec<ObjectId>,
}

/// Whether the value can be a root. Constants cannot: they are loaded afresh at each use.
pub(super) fn is_root(graph: &Graph, value: Value) -> bool {
    graph[value].ty == Type::Ref && !graph[value].op.is_floating()
}

impl Liveness {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let mut number = vec![u32::MAX; graph.nodes.len()];
        let mut count = 0;
        for &block in &cfg.order {
            for value in graph[block].values().filter(|&value| is_root(graph, value)) {
                number[value.index()] = count;
                count += 1;
            }
        }
        let words_per_set = (count as usize).div_ceil(64);
        let mut liveness = Liveness {
            number,
            words_per_set,
            live_in: vec![0; graph.blocks.len() * words_per_set],
            live_out: vec![0; graph.blocks.len() * words_per_set],
            uses: vec![0; graph.nodes.len()],
            used_in_loop: vec![false; graph.nodes.len()],
            state_uses: vec![0; graph.states.len()],
            cells: vec![None; graph.objects.len()],
            objects: Vec::new(),
        };
        for &block in &cfg.order {
            for (args, state) in graph.uses_in(block) {
                args.iter().for_each(|&value| liveness.note_use(graph, cfg, block, value));
                args.iter().for_each(|&value| liveness.note_loop_use(graph, block, value));
                if let Some(state) = state {
                    liveness.state_uses[state.index()] += 1;
                    graph.state_values(state).for_each(|value| liveness.note_use(graph, cfg, block, value));
                }
            }
        }
        liveness
    }

    fn note_use(&mut self, graph: &Graph, cfg: &Cfg, block: Block, value: Value) {
        self.uses[value.index()] += 1;
        if let Op::Object(object) = graph[value].op {
            self.cells[object.index()].get_or_insert_with(|| {
                self.objects.push(object);
                (self.objects.len() - 1) as u16
            });
        } else if is_root(graph, value) {
            // In SSA form a value is live on every path back from a use to its one definition.
            let mut pending = smallvec::SmallVec::<[Block; 16]>::from_slice(&[block]);
            while let Some(block) = pending.pop() {
                let (word, bit) = self.place(block, value);
                if block != graph[value].block && self.live_in[word] & bit == 0 {
                    self.live_in[word] |= bit;
                    for &predecessor in cfg.predecessors(block) {
                        let (word, bit) = self.place(predecessor, value);
                        self.live_out[word] |= bit;
                        pending.push(predecessor);
                    }
                }
            }
        }
    }

    fn note_loop_use(&mut self, graph: &Graph, block: Block, mut value: Value) {
        // Cranelift repeats these at each use in any case.
        while let Op::Binary(BinaryOp::Add | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) = graph[value].op
            && graph[value].ty.is_integer()
            && graph[graph[value].args[1]].op.is_floating()
        {
            value = graph[value].args[0];
        }
        self.used_in_loop[value.index()] |=
            graph[block].frequency > 2.0 * graph[graph[value].block].frequency;
    }

    /// Whether a value is used more often than it is made.
    pub(super) fn is_used_in_loop(&self, value: Value) -> bool {
        self.used_in_loop[value.index()]
    }

    fn place(&self, block: Block, value: Value) -> (usize, u64) {
        let number = self.number[value.index()] as usize;
        (block.index() * self.words_per_set + number / 64, 1 << (number % 64))
    }

    pub(super) fn cell(&self, object: ObjectId) -> u16 {
        self.cells[object.index()].expect("a used object has a cell")
    }

    pub(super) fn is_live_in(&self, block: Block, root: Value) -> bool {
        let (word, bit) = self.place(block, root);
        self.live_in[word] & bit != 0
    }

    pub(super) fn is_live_out(&self, block: Block, root: Value) -> bool {
        let (word, bit) = self.place(block, root);
        self.live_out[word] & bit != 0
    }

    pub(super) fn uses(&self, value: Value) -> u32 {
        self.uses[value.index()]
    }

    pub(super) fn state_uses(&self, state: StateId) -> u32 {
        self.state_uses[state.index()]
    }
}
