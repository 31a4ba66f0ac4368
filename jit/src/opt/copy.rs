//! Copying nodes, with their states, into other blocks.

use hashbrown::HashMap;

use crate::mir::{Block, Graph, StateId, Value};

/// Makes copies that use the copies made before them.
pub struct Copier<'a> {
    pub graph: &'a mut Graph,
    values: HashMap<Value, Value>,
    states: HashMap<StateId, StateId>,
}

impl<'a> Copier<'a> {
    pub fn new(graph: &'a mut Graph) -> Self {
        Copier { graph, values: HashMap::new(), states: HashMap::new() }
    }

    pub fn bind(&mut self, original: Value, copy: Value) {
        self.values.insert(original, copy);
    }

    pub fn bind_params(&mut self, block: Block, copies: &[Value]) {
        self.values.extend(self.graph[block].params.iter().copied().zip(copies.iter().copied()));
    }

    pub fn translate<'v>(&self, values: impl IntoIterator<Item = &'v mut Value>) {
        values.into_iter().for_each(|value| *value = self.values.get(value).copied().unwrap_or(*value));
    }

    pub fn copy_node(&mut self, value: Value, into: Block) {
        let mut node = self.graph[value].clone();
        self.translate(&mut node.args);
        node.state = node.state.map(|state| self.copy_state(state));
        self.values.insert(value, self.graph.append(into, node));
    }

    pub fn copy_state(&mut self, state: StateId) -> StateId {
        if let Some(&copy) = self.states.get(&state) {
            return copy;
        }
        let mut frame = self.graph[state].clone();
        frame.caller = frame.caller.map(|caller| self.copy_state(caller));
        self.translate(frame.values_mut());
        let copy = self.graph.add_state(frame);
        self.states.insert(state, copy);
        copy
    }
}
