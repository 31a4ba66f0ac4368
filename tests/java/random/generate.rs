//! Grows a method from the [grammar](super::grammar).

use std::collections::HashMap;

use super::grammar;
use super::program::Subject;
use super::tree::{Part, Tree};

const MAX_EXPRESSION_DEPTH: u32 = 2;
const MAX_STATEMENT_DEPTH: u32 = 2;

#[derive(Default)]
struct Generator {
    rng: fastrand::Rng,
    /// The templates that this method has drawn, by sort and by whether they are leaves.
    drawn: HashMap<(char, bool), Vec<&'static str>>,
    /// The stores so far whose places could be named anywhere in the method.
    stores: Vec<Tree>,
    names: u32,
    loops: usize,
    is_in_helper: bool,
    expression_depth: u32,
    statement_depth: u32,
}

pub fn subject(seed: u64) -> Subject {
    let mut generator = Generator { rng: fastrand::Rng::with_seed(seed), ..Generator::default() };
    let run = generator.fill('M');
    generator.is_in_helper = true;
    Subject { seed, run, helper: generator.fill('S') }
}

impl Generator {
    fn fill(&mut self, hole: char) -> Tree {
        if hole == 'T' && !self.stores.is_empty() {
            return self.store_again();
        }
        let sort = self.sort_for(hole);
        let rule = grammar::rule(sort);
        let (loops, depths) = (self.loops, (self.expression_depth, self.statement_depth));
        let is_leaf = rule.branches.is_empty() || self.descend(sort);
        let templates = if is_leaf { rule.leaves } else { rule.branches };
        let draw = || (0..rule.variety).map(|_| templates[self.rng.usize(..templates.len())]).collect();
        let drawn = self.drawn.entry((sort, is_leaf)).or_insert_with(draw);
        let template = drawn[self.rng.usize(..drawn.len())];

        self.loops += usize::from(matches!(sort, 'w' | 'q' | 'X'));
        let parts = self.expand(template);
        (self.loops, (self.expression_depth, self.statement_depth)) = (loops, depths);
        let tree = Tree { sort, loops, parts };
        if sort == 't' && matches!(&tree.parts[1], Part::Hole(place) if !place.needs_a_loop()) {
            self.stores.push(tree.clone());
        }
        tree
    }

    /// An earlier store, with another value. It begins with an empty text and its place.
    fn store_again(&mut self) -> Tree {
        let mut parts = self.stores[self.rng.usize(..self.stores.len())].parts.clone();
        for part in &mut parts[2..] {
            if let Part::Hole(value) = part {
                *value = self.fill(value.sort);
            }
        }
        Tree { sort: 't', loops: self.loops, parts }
    }

    /// What stands in for a hole where its own sort would be invalid, or too slow.
    fn sort_for(&self, hole: char) -> char {
        let may_repeat = self.loops > 0 || self.is_in_helper;
        match hole {
            'T' => 't',
            'n' if self.loops == 0 => 'v',
            'x' if self.loops > 0 => 'y',
            'b' if self.loops == 0 => 't',
            'w' if self.loops + usize::from(self.is_in_helper) >= 2 => 't',
            'w' if may_repeat => 'q',
            'o' if may_repeat => 't',
            'm' if self.is_in_helper || self.loops > 1 => 'p',
            _ => hole,
        }
    }

    /// Goes one level deeper, and says whether that is the last.
    fn descend(&mut self, sort: char) -> bool {
        let (depth, limit) = match sort {
            's' => (&mut self.statement_depth, MAX_STATEMENT_DEPTH),
            _ => (&mut self.expression_depth, MAX_EXPRESSION_DEPTH),
        };
        *depth += 1;
        self.rng.u32(..=limit) < *depth || self.rng.u32(..4) == 0
    }

    fn expand(&mut self, template: &str) -> Vec<Part> {
        self.names += 1;
        let unique = self.names;
        let mut pieces = template.split('$');
        let mut parts = Vec::from_iter(pieces.next().map(|text| Part::Text(text.into())));
        for piece in pieces {
            let mut rest = piece.chars();
            parts.push(match rest.next().expect("a letter follows each $") {
                'u' => Part::Text(format!("_{unique}")),
                'j' => Part::Text(format!("j{}", self.loops)),
                hole => Part::Hole(self.fill(hole)),
            });
            parts.push(Part::Text(rest.collect()));
        }
        parts
    }
}
