//! The oracle: the object graph as it ought to be, and reachability in it.

use std::collections::{HashMap, HashSet};

use crate::Class;
use crate::realm::{HANDLES, LOCALS, STACKS, UNLOADABLE_CLASSES};

/// An object's place in the model. The object carries it as its identity hash.
pub type Id = usize;

#[derive(Clone, Debug)]
pub struct Node {
    pub class: Class,
    pub size: usize,
    /// What the object's primitive bytes are filled with.
    pub pattern: u8,
    /// Its fields, elements or stack slots.
    pub edges: Vec<Option<Id>>,
    pub referent: Option<Id>,
    /// The mirror of its class, if that can unload.
    pub mirror: Option<Id>,
}

/// A place that refers to an object without keeping it alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeakRoot {
    Handle(usize),
    Mirror(usize),
    Constant(usize),
    StackOwner(usize),
}

impl WeakRoot {
    pub fn all() -> impl Iterator<Item = Self> {
        let handles = (0..HANDLES).flat_map(|index| [Self::Handle(index), Self::Constant(index)]);
        handles.chain((0..UNLOADABLE_CLASSES).map(Self::Mirror)).chain((0..STACKS).map(Self::StackOwner))
    }
}

#[derive(Default)]
pub struct Model {
    pub nodes: Vec<Node>,
    pub locals: [Option<Id>; LOCALS],
    pub handles: [Option<Id>; HANDLES],
    pub unfinalized: [Option<Id>; HANDLES],
    weak_roots: HashMap<WeakRoot, Option<Id>>,
    /// The mirror of the class whose method is running.
    pub running_class: Option<Id>,
    /// The references that have been seen on the pending list.
    pub enqueued: HashSet<Id>,
    /// The references that the thread cleared itself, which are not enqueued.
    pub cleared_by_thread: HashSet<Id>,
    /// Objects that a weak root brought back in mid-trace. As after a finalizer's resurrection, that
    /// trace may still clear the soft and weak references to them, and finalize them.
    pub revived: HashSet<Id>,
}

impl Model {
    pub fn weak(&mut self, root: WeakRoot) -> &mut Option<Id> {
        self.weak_roots.entry(root).or_default()
    }

    /// All that the strong roots and `more` reach, through strong edges and the referents of the
    /// references that `follow` accepts.
    pub fn reach(&self, more: &[Id], follow: impl Fn(Id, Class) -> bool) -> HashSet<Id> {
        let roots = self
            .locals
            .iter()
            .chain(&self.handles)
            .chain(&self.unfinalized)
            .chain([&self.running_class])
            .flatten();
        let mut work: Vec<Id> = roots.chain(more).copied().collect();
        let mut reached = HashSet::new();
        while let Some(id) = work.pop() {
            if reached.insert(id) {
                let node = &self.nodes[id];
                work.extend(node.edges.iter().flatten().chain(&node.mirror));
                work.extend(node.referent.filter(|_| follow(id, node.class)));
            }
        }
        reached
    }
}
