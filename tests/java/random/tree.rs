//! A piece of Java as a tree, and the smaller trees that are still valid Java.

use std::fmt;

use super::grammar;

#[derive(Clone)]
pub enum Part {
    Text(String),
    Hole(Tree),
}

#[derive(Clone)]
pub struct Tree {
    /// The letter of the hole that this fills.
    pub sort: char,
    /// How many loops are around it.
    pub loops: usize,
    pub parts: Vec<Part>,
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.parts.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(text),
            Part::Hole(tree) => tree.fmt(f),
        })
    }
}

impl Tree {
    /// Each tree that has one subtree replaced by the simplest of its sort, or by a part of itself.
    pub fn reductions(&self) -> Vec<Tree> {
        let simplest = grammar::rule(self.sort).simplest;
        let simplest = simplest.map(|text| Tree { parts: vec![Part::Text(text.into())], ..*self });
        let mut trees: Vec<_> = simplest.into_iter().chain(self.stand_ins(self)).collect();
        for (index, part) in self.parts.iter().enumerate() {
            let Part::Hole(child) = part else { continue };
            trees.extend(child.reductions().into_iter().map(|reduced| {
                let mut tree = self.clone();
                tree.parts[index] = Part::Hole(reduced);
                tree
            }));
        }
        trees
    }

    /// The outermost subtrees that could take the place of `whole`.
    fn stand_ins(&self, whole: &Tree) -> Vec<Tree> {
        let mut trees = Vec::new();
        for part in &self.parts {
            let Part::Hole(child) = part else { continue };
            let fits = child.sort == whole.sort && (child.loops == whole.loops || !child.needs_a_loop());
            trees.extend(if fits { vec![child.clone()] } else { child.stand_ins(whole) });
        }
        trees
    }

    pub fn needs_a_loop(&self) -> bool {
        let text = self.to_string();
        ["j1", "j2", "break", "continue"].iter().any(|word| text.contains(word))
    }
}
