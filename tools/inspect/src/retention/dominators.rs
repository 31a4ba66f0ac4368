//! The dominator tree, by Lengauer and Tarjan's algorithm with path compression. Nothing recurses, since a
//! list can be as deep as the heap is large.

use super::{Node, ROOT};

const NONE: u32 = u32::MAX;

/// Both are by depth-first number, in which a dominator comes before all that it dominates. Zero is [`ROOT`].
pub struct Dominators {
    pub nodes: Vec<Node>,
    pub immediate: Vec<u32>,
}

/// Many lists of numbers, linked through one array.
struct Lists {
    heads: Vec<u32>,
    cells: Vec<(u32, u32)>,
}

impl Lists {
    fn new(count: usize) -> Self {
        Self { heads: vec![NONE; count], cells: Vec::new() }
    }

    fn push(&mut self, list: u32, item: u32) {
        let next = std::mem::replace(&mut self.heads[list as usize], self.cells.len() as u32);
        self.cells.push((item, next));
    }

    fn pop(&mut self, list: usize) -> Option<usize> {
        let (item, next) = *self.cells.get(self.heads[list] as usize)?;
        self.heads[list] = next;
        Some(item as usize)
    }
}

struct Forest {
    ancestors: Vec<u32>,
    /// The vertex with the least semidominator on the way to the ancestor.
    labels: Vec<u32>,
    semis: Vec<u32>,
    trail: Vec<usize>,
}

impl Forest {
    /// The vertex with the least semidominator among `vertex` and its ancestors from `linked` on.
    fn least(&mut self, vertex: usize, linked: usize) -> usize {
        let mut above = vertex;
        while self.ancestors[above] as usize >= linked {
            self.trail.push(above);
            above = self.ancestors[above] as usize;
        }
        while let Some(below) = self.trail.pop() {
            if self.semis[self.labels[above] as usize] < self.semis[self.labels[below] as usize] {
                self.labels[below] = self.labels[above];
            }
            self.ancestors[below] = self.ancestors[above];
            above = below;
        }
        self.labels[vertex] as usize
    }
}

impl Dominators {
    /// `edge` gives a holder's edges by index: `None` past the last, and `Some(None)` for one that does not count.
    pub fn of(count: usize, edge: impl Fn(Node, u32) -> Option<Option<Node>>) -> Self {
        let (nodes, parents, mut other_holders) = number(count, edge);
        let (mut immediate, mut waiting) = (parents.clone(), Lists::new(nodes.len()));
        let labels = (0..nodes.len() as u32).collect();
        let mut forest = Forest { ancestors: parents.clone(), labels, semis: parents, trail: Vec::new() };
        for vertex in (1..nodes.len()).rev() {
            let parent = immediate[vertex];
            while let Some(holder) = other_holders.pop(vertex) {
                let least = (holder > vertex).then(|| forest.least(holder, vertex + 1));
                let semi = least.map_or(holder as u32, |least| forest.semis[least]);
                forest.semis[vertex] = forest.semis[vertex].min(semi);
            }
            if forest.semis[vertex] != parent {
                waiting.push(forest.semis[vertex], vertex as u32);
            }
            while let Some(below) = waiting.pop(parent as usize) {
                let least = forest.least(below, vertex);
                immediate[below] = if forest.semis[least] < parent { least as u32 } else { parent };
            }
        }
        for vertex in 1..nodes.len() {
            if immediate[vertex] != forest.semis[vertex] {
                immediate[vertex] = immediate[immediate[vertex] as usize];
            }
        }
        Self { nodes, immediate }
    }
}

/// A depth-first search. Returns, by number, the nodes, their parents and their other holders.
fn number(count: usize, edge: impl Fn(Node, u32) -> Option<Option<Node>>) -> (Vec<Node>, Vec<u32>, Lists) {
    let (mut nodes, mut parents, mut others) = (vec![ROOT], vec![0], Lists::new(count + 1));
    let (mut numbers, mut stack) = (vec![0; count], vec![(0, 0)]);
    while let Some((holder, index)) = stack.last_mut() {
        let (holder, next) = (*holder, edge(nodes[*holder as usize], *index));
        *index += 1;
        match next.map(|held| held.map(|held| (held, &mut numbers[held as usize]))) {
            None => _ = stack.pop(),
            Some(None) => {}
            Some(Some((held, number @ 0))) => {
                *number = nodes.len() as u32;
                nodes.push(held);
                parents.push(holder);
                stack.push((*number, 0));
            }
            Some(Some((_, number))) => others.push(*number, holder),
        }
    }
    (nodes, parents, others)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The last list of edges is the root's.
    fn dominators(edges: &[Vec<Node>]) -> Dominators {
        let of = |holder: Node| edges.get(holder as usize).unwrap_or(&edges[edges.len() - 1]);
        Dominators::of(edges.len() - 1, |holder, index| of(holder).get(index as usize).copied().map(Some))
    }

    fn reached_without(edges: &[Vec<Node>], gone: Node) -> BTreeSet<Node> {
        let (mut reached, mut work) = (BTreeSet::new(), edges[edges.len() - 1].clone());
        while let Some(node) = work.pop() {
            if node != gone && reached.insert(node) {
                work.extend(&edges[node as usize]);
            }
        }
        reached
    }

    #[test]
    fn a_node_dominates_what_is_lost_with_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let count = random.u32(1..25);
            let mut some_nodes = |_| (0..random.u32(..4)).map(|_| random.u32(..count)).collect();
            let edges: Vec<Vec<_>> = (0..=count).map(&mut some_nodes).collect();
            let (tree, all) = (dominators(&edges), reached_without(&edges, ROOT));
            for &node in &all {
                let is_below = |&number: &usize| {
                    let above = |&number: &usize| (number != 0).then(|| tree.immediate[number] as usize);
                    std::iter::successors(Some(number), above).any(|number| tree.nodes[number] == node)
                };
                let below: BTreeSet<_> =
                    (0..tree.nodes.len()).filter(is_below).map(|it| tree.nodes[it]).collect();
                assert_eq!(below, &all - &reached_without(&edges, node), "{node} in {edges:?}");
            }
        }
    }

    /// Walking up the tree from each value would take a number of steps that is quadratic in the length.
    #[test]
    fn a_long_list_whose_values_are_shared() {
        const LENGTH: u32 = 200_000;
        let cells = (0..LENGTH).map(|cell| vec![(cell + 1).min(LENGTH - 1), LENGTH + cell]);
        let root = [0].into_iter().chain(LENGTH..2 * LENGTH).collect();
        let tree = dominators(&cells.chain((0..LENGTH).map(|_| vec![])).chain([root]).collect::<Vec<_>>());
        assert_eq!(tree.immediate[1..].iter().filter(|&&above| above == 0).count(), LENGTH as usize + 1);
    }
}
