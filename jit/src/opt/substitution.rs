//! Replacing values throughout a graph. There are no use lists, so a pass collects its replacements and
//! applies them in one sweep.

use crate::mir::{Graph, Value};

#[derive(Default)]
pub struct Substitution {
    replacements: Vec<Option<Value>>,
}

impl Substitution {
    pub fn replace(&mut self, old: Value, new: Value) {
        if self.replacements.len() <= old.index() {
            self.replacements.resize(old.index() + 1, None);
        }
        self.replacements[old.index()] = Some(new).filter(|&new| new != old);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Some(next)) = self.replacements.get(value.index()) {
            value = next;
        }
        value
    }

    pub fn update<'a>(&self, values: impl IntoIterator<Item = &'a mut Value>) {
        values.into_iter().for_each(|value| *value = self.resolve(*value));
    }

    pub fn apply(&self, graph: &mut Graph) {
        if self.replacements.is_empty() {
            return;
        }
        graph.nodes.iter_mut().for_each(|node| self.update(&mut node.args));
        graph.blocks.iter_mut().for_each(|block| self.update(block.end.args_mut()));
        graph.states.iter_mut().for_each(|state| self.update(state.values_mut()));
    }
}
