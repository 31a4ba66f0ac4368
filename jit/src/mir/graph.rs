//! The graph: dense tables of nodes, blocks, states and sites, indexed by small identifiers.

use std::ops::{Index, IndexMut};

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{Assumption, ClassRef, FrameState, Info, Local, Op, Reason, Site, Trap, Type};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $table:ident: $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl Index<$name> for Graph {
            type Output = $item;

            fn index(&self, id: $name) -> &$item {
                &self.$table[id.index()]
            }
        }

        impl IndexMut<$name> for Graph {
            fn index_mut(&mut self, id: $name) -> &mut $item {
                &mut self.$table[id.index()]
            }
        }
    };
}

identifier!(
    /// A node, and the value that it produces.
    Value, "v", nodes: Node
);
identifier!(Block, "b", blocks: BlockData);
identifier!(StateId, "state", states: FrameState);
identifier!(SiteId, "site", sites: Site);
identifier!(ObjectId, "object", objects: Local);

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    /// What holds of the value wherever it can be used.
    pub info: Info,
    /// The entry block, for a node that is in none.
    pub block: Block,
    /// Present if the node may safepoint or deoptimise.
    pub site: Option<SiteId>,
    /// Present if the node may deoptimise.
    pub state: Option<StateId>,
}

impl Node {
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Self {
        let args = Args::from_slice(args);
        Node { op, ty, args, info: Info::any(ty), block: Graph::ENTRY, site: None, state: None }
    }

    /// The exit that the node may take.
    pub fn trap(&self) -> Option<Trap> {
        let reason = match self.op {
            Op::Guard { reason, .. } => reason,
            _ => Reason::Invalidated,
        };
        Some(Trap { reason, site: self.site?, state: self.state? })
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub nodes: Vec<Value>,
    pub end: Terminator,
    /// Estimated executions for each entry to the code.
    pub frequency: f32,
}

impl BlockData {
    /// The values that it defines, in order.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(&self.nodes).copied()
    }

    /// Whether the block belongs out of line.
    pub fn is_cold(&self) -> bool {
        self.frequency < 1e-3
    }
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    /// The block is still being built, or has been removed.
    #[default]
    Open,
    Jump(Block, Vec<Value>),
    /// The condition is a truth value.
    Branch {
        condition: Value,
        if_true: Block,
        if_false: Block,
    },
    /// The cases are sorted by key. Several may share a block, with each other or with the default.
    Switch {
        key: Value,
        cases: Vec<(i32, Block)>,
        default: Block,
    },
    /// Goes to the handler if the block's last node throws. Its result exists only at `normal`.
    Catch {
        normal: Block,
        handler: Block,
    },
    Return(Option<Value>),
    /// Unwinds to the caller with a non-null exception.
    Throw(Value),
    Deoptimize(Trap),
}

impl Terminator {
    /// Each successor, once.
    pub fn successors(&self) -> SmallVec<[Block; 4]> {
        match *self {
            Terminator::Jump(target, _) => smallvec![target],
            Terminator::Branch { if_true, if_false, .. } => smallvec![if_true, if_false],
            Terminator::Catch { normal, handler } => smallvec![normal, handler],
            Terminator::Switch { ref cases, default, .. } => {
                let mut all: SmallVec<_> = cases.iter().map(|case| case.1).chain([default]).collect();
                all.sort_unstable();
                all.dedup();
                all
            }
            _ => SmallVec::new(),
        }
    }

    pub fn retarget(&mut self, mut map: impl FnMut(Block) -> Block) {
        let mut update = |block: &mut Block| *block = map(*block);
        match self {
            Terminator::Jump(target, _) => update(target),
            Terminator::Branch { if_true: first, if_false: second, .. }
            | Terminator::Catch { normal: first, handler: second } => {
                update(first);
                update(second);
            }
            Terminator::Switch { cases, default, .. } => {
                cases.iter_mut().map(|case| &mut case.1).chain([default]).for_each(update);
            }
            _ => {}
        }
    }

    /// The values that it uses, apart from those of its state.
    pub fn args(&self) -> &[Value] {
        match self {
            Terminator::Jump(_, args) => args,
            Terminator::Branch { condition: value, .. }
            | Terminator::Switch { key: value, .. }
            | Terminator::Return(Some(value))
            | Terminator::Throw(value) => std::slice::from_ref(value),
            _ => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [Value] {
        match self {
            Terminator::Jump(_, args) => args,
            Terminator::Branch { condition: value, .. }
            | Terminator::Switch { key: value, .. }
            | Terminator::Return(Some(value))
            | Terminator::Throw(value) => std::slice::from_mut(value),
            _ => &mut [],
        }
    }

    pub fn state(&self) -> Option<StateId> {
        match self {
            Terminator::Deoptimize(trap) => Some(trap.state),
            _ => None,
        }
    }
}

/// One compilation. The tables keep what has been removed: only the blocks in [`Cfg::order`](super::Cfg)
/// count, and only what they refer to.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<BlockData>,
    pub states: Vec<FrameState>,
    pub sites: Vec<Site>,
    /// Where the bytecode enters a monitor and the graph no longer does. Thread dumps need to know.
    pub elided_locks: Vec<SiteId>,
    /// Distinct objects, in handles of the compiling thread. The code needs only those that it still uses.
    pub objects: Vec<Local>,
    /// Every class that the code was derived from. It must not outlive any of them.
    pub classes: Vec<ClassRef>,
    pub assumptions: Vec<Assumption>,
    /// Those that retire the code when they break, though its frames never check them.
    pub unchecked: Vec<Assumption>,
    /// Whether work was left undone to save time, so that compiling again would give better code.
    pub is_draft: bool,
    constants: HashMap<(Op, Type), Value>,
}

impl Graph {
    /// The first block that was added. Nothing jumps to it.
    pub const ENTRY: Block = Block(0);

    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() });
        Block::new(self.blocks.len() - 1)
    }

    /// Adds a node without placing it in a block.
    pub fn add_node(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value::new(self.nodes.len() - 1)
    }

    /// Adds a node at the end of a block.
    pub fn append(&mut self, block: Block, node: Node) -> Value {
        let value = self.add_node(Node { block, ..node });
        self[block].nodes.push(value);
        value
    }

    /// As `append`, but a [loop's entry](Op::LoopEntry) stays last.
    pub fn append_before_loop(&mut self, block: Block, node: Node) -> Value {
        let value = self.add_node(node);
        self.place_before_loop(value, block);
        value
    }

    fn place_before_loop(&mut self, value: Value, block: Block) {
        let has_entry =
            self[block].nodes.last().is_some_and(|&last| matches!(self[last].op, Op::LoopEntry { .. }));
        let position = self[block].nodes.len() - usize::from(has_entry);
        self[value].block = block;
        self[block].nodes.insert(position, value);
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_node(Node { block, ..Node::new(Op::Param, ty, &[]) });
        self[block].params.push(param);
        param
    }

    /// A new block with parameters like those of `model`.
    pub fn add_block_like(&mut self, model: Block, frequency: f32) -> Block {
        let block = self.add_block(frequency);
        for param in self[model].params.clone() {
            let copy = self.add_param(block, self[param].ty);
            self[copy].info = self[param].info;
        }
        block
    }

    /// Appends a node to a block where it may run more often. The caller drops it from its old block.
    pub fn move_to_end(&mut self, value: Value, block: Block) {
        let node = &mut self[value];
        // Its range may have rested on checks that it now comes before.
        if matches!(node.op, Op::Unary(_) | Op::Binary(_) | Op::Select) {
            node.info = Info::any(node.ty);
        }
        self.place_before_loop(value, block);
    }

    pub fn add_state(&mut self, state: FrameState) -> StateId {
        self.states.push(state);
        StateId::new(self.states.len() - 1)
    }

    pub fn add_site(&mut self, site: Site) -> SiteId {
        self.sites.push(site);
        SiteId::new(self.sites.len() - 1)
    }

    /// The one node for a constant operation.
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        *self.constants.entry((op, ty)).or_insert_with(|| {
            let info = if let Op::Const(bits) = op { Info::constant(ty, bits) } else { Info::any(ty) };
            self.nodes.push(Node { info, ..Node::new(op, ty, &[]) });
            Value::new(self.nodes.len() - 1)
        })
    }

    /// A constant. The bits are cut to the type's width.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = if matches!(ty, Type::I32 | Type::F32) { i64::from(bits as i32) } else { bits };
        self.floating(Op::Const(bits), ty)
    }

    pub fn as_constant(&self, value: Value) -> Option<i64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    /// The arguments and the state of each of a block's nodes, and then of its terminator.
    pub fn uses_in(&self, block: Block) -> impl Iterator<Item = (&[Value], Option<StateId>)> {
        let data = &self[block];
        let nodes = data.nodes.iter().map(|&value| (&self[value].args[..], self[value].state));
        nodes.chain([(data.end.args(), data.end.state())])
    }

    /// A state and its callers, innermost first.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = &FrameState> {
        std::iter::successors(Some(&self[state]), |frame| frame.caller.map(|caller| &self[caller]))
    }

    /// Every value that deoptimising to a state reads, constants and virtual objects included.
    pub fn state_values(&self, state: StateId) -> impl Iterator<Item = Value> {
        self.frames(state).flat_map(FrameState::values)
    }
}
