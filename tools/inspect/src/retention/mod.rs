//! Who keeps each object alive. The heap is read once, in address order, into arrays that grow linearly with it.

mod dominators;

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use molt_dump::{Class, Shape};

use crate::dump::Dump;
use crate::graph::{Edge, Graph, Held};
pub use dominators::Dominators;

/// An object's place in the order of addresses.
pub type Node = u32;
/// Stands for all the roots together.
pub const ROOT: Node = Node::MAX;
const NODE_BITS: u32 = 30;

/// How lasting a hold is, from most to least. A path is as lasting as its weakest step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grip {
    /// A field, a handle, a live thread or a running class: what a person would mend.
    Lasting,
    Frame,
    Code,
    Soft,
    Finalizer,
    None,
}

/// What an edge between objects can be, by its two highest bits.
const EDGE_GRIPS: [Grip; 4] = [Grip::Lasting, Grip::Code, Grip::Soft, Grip::Finalizer];

impl Grip {
    pub fn of(edge: Edge<'_>) -> Self {
        match edge {
            Edge::Referent(Shape::SoftReference) => Self::Soft,
            Edge::Referent(Shape::FinalReference) => Self::Finalizer,
            Edge::Referent(_) => Self::None,
            Edge::Stack(_, _, Held::CodeConstant) => Self::Code,
            Edge::Stack(stack, _, Held::Reference) if stack.owner == 0 => Self::Frame,
            _ => Self::Lasting,
        }
    }
}

pub struct Links<'a> {
    pub dump: &'a Dump,
    pub graph: Graph<'a>,
    pub addresses: &'a [u64],
    /// The arrays of static references.
    pub statics: HashMap<Node, &'a Class>,
    words: Vec<u32>,
    /// Where each node's edges start, and then where the last one's end.
    first_edges: Vec<u32>,
    edges: Vec<u32>,
    roots: Vec<(Grip, Node)>,
}

/// For each object, the shortest of its most lasting paths.
pub struct Paths {
    pub grips: Vec<Grip>,
    pub holders: Vec<Node>,
    /// The live objects, each after its holder.
    pub order: Vec<Node>,
}

impl<'a> Links<'a> {
    pub fn read(dump: &'a Dump) -> Result<Self> {
        let (graph, starts) = (Graph::new(dump), dump.starts());
        ensure!(starts.addresses.len() < 1 << NODE_BITS, "it has over 2^{NODE_BITS} objects");
        let node = |address| Some(starts.number(address)? as Node);
        let (mut words, mut first_edges, mut edges) = (Vec::new(), vec![0], Vec::new());
        for &address in &starts.addresses {
            let object = dump.object(address)?;
            graph.each_edge(object, &mut |edge, target| {
                let code = EDGE_GRIPS.iter().position(|&grip| grip == Grip::of(edge));
                edges.extend(code.zip(node(target)).map(|(code, node)| (code as u32) << NODE_BITS | node));
            });
            ensure!(edges.len() < u32::MAX as usize, "it has over 2^32 references");
            words.push((object.size / 8) as u32);
            first_edges.push(edges.len() as u32);
        }
        let mut roots = Vec::new();
        graph.each_root(&mut |edge, root| roots.extend(node(root).map(|node| (Grip::of(edge), node))));
        let classes = dump.snapshot.classes.iter();
        let statics = classes.filter_map(|class| Some((node(dump.current(class.statics))?, class))).collect();
        Ok(Self { dump, graph, addresses: &starts.addresses, statics, words, first_edges, edges, roots })
    }

    pub fn address(&self, node: Node) -> u64 {
        self.addresses[node as usize]
    }

    pub fn bytes(&self, node: Node) -> u64 {
        8 * u64::from(self.words[node as usize])
    }

    /// The `index`th thing that `holder` holds.
    #[inline]
    fn edge(&self, holder: Node, index: u32) -> Option<(Grip, Node)> {
        if holder == ROOT {
            return self.roots.get(index as usize).copied();
        }
        let place = self.first_edges[holder as usize] + index;
        let edge = (place < self.first_edges[holder as usize + 1]).then(|| self.edges[place as usize])?;
        Some((EDGE_GRIPS[(edge >> NODE_BITS) as usize], edge % (1 << NODE_BITS)))
    }

    pub fn held_by(&self, holder: Node) -> impl Iterator<Item = (Grip, Node)> {
        (0..).map_while(move |index| self.edge(holder, index))
    }

    /// A breadth-first search for each grip in turn, as if the `cut` pairs of holder and held were not there.
    pub fn paths(&self, cut: &[(Node, Node)]) -> Paths {
        let count = self.addresses.len();
        let (mut grips, mut holders, mut order) = (vec![Grip::None; count], vec![ROOT; count], Vec::new());
        let mut later: [Vec<(Node, Node)>; Grip::None as usize] = Default::default();
        self.held_by(ROOT).for_each(|(grip, root)| later[grip as usize].push((ROOT, root)));
        for grip in [Grip::Lasting, Grip::Frame, Grip::Code, Grip::Soft, Grip::Finalizer] {
            let mut next = order.len();
            let mut reach = |order: &mut Vec<Node>, holder: Node, held: Node| {
                if grips[held as usize] == Grip::None && !cut.contains(&(holder, held)) {
                    (grips[held as usize], holders[held as usize]) = (grip, holder);
                    order.push(held);
                }
            };
            later[grip as usize].drain(..).for_each(|(holder, held)| reach(&mut order, holder, held));
            while let Some(&holder) = order.get(next) {
                for (own, held) in self.held_by(holder) {
                    if own <= grip {
                        reach(&mut order, holder, held)
                    } else {
                        later[own as usize].push((holder, held))
                    }
                }
                next += 1;
            }
        }
        Paths { grips, holders, order }
    }

    /// Only an object's most lasting holders count. A frame that is walking a map would otherwise share it
    /// with the field that holds it, and neither would retain it.
    pub fn dominators(&self, paths: &Paths) -> Dominators {
        Dominators::of(self.addresses.len(), |holder, index| {
            let (own, held) = self.edge(holder, index)?;
            let grip = paths.grips.get(holder as usize).map_or(own, |&before| own.max(before));
            Some((grip == paths.grips[held as usize]).then_some(held))
        })
    }
}

impl Paths {
    pub fn is_live(&self, node: Node) -> bool {
        self.grips[node as usize] != Grip::None
    }

    /// The steps from a root to a live object, as holder and held.
    pub fn to(&self, target: Node) -> Vec<(Node, Node)> {
        let step = |held: Node| (held != ROOT).then(|| (self.holders[held as usize], held));
        let mut steps: Vec<_> = std::iter::successors(step(target), |&(holder, _)| step(holder)).collect();
        steps.reverse();
        steps
    }
}
