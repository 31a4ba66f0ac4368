//! Removes parameters that always receive the same value, and whatever nothing needs.

use super::substitution::Substitution;
use crate::mir::{Cfg, Graph, Op, StateId, Terminator, Value};

pub fn remove(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    bypass_redundant_params(graph, &cfg);
    let live = find_live(graph, &cfg);
    for &block in &cfg.order {
        graph[block].nodes.retain(|value| live[value.index()]);
        if block == Graph::ENTRY || graph[block].params.iter().all(|param| live[param.index()]) {
            continue;
        }
        let mut params = std::mem::take(&mut graph[block].params);
        for &from in cfg.predecessors(block) {
            if let Terminator::Jump(_, args) = &mut graph[from].end {
                let mut receivers = params.iter();
                args.retain(|_| receivers.next().is_some_and(|param| live[param.index()]));
            }
        }
        params.retain(|param| live[param.index()]);
        graph[block].params = params;
    }
}

fn bypass_redundant_params(graph: &mut Graph, cfg: &Cfg) {
    let mut substitution = Substitution::default();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order[1..] {
            for (position, &param) in graph[block].params.iter().enumerate() {
                let incoming = cfg.predecessors(block).iter().map(|&from| graph[from].end.args()[position]);
                let mut others =
                    incoming.map(|value| substitution.resolve(value)).filter(|&value| value != param);
                if substitution.resolve(param) == param
                    && let Some(first) = others.next()
                    && others.all(|value| value == first)
                {
                    substitution.replace(param, first);
                    // Only a back edge can carry the news to a block that has had its turn.
                    changed = !cfg.loops.is_empty();
                }
            }
        }
    }
    substitution.apply(graph);
}

fn find_live(graph: &Graph, cfg: &Cfg) -> Vec<bool> {
    let mut pending: Vec<Value> = Vec::new();
    let mut seen_states = vec![false; graph.states.len()];
    let mut use_state = |mut next: Option<StateId>, pending: &mut Vec<Value>| {
        while let Some(state) = next.filter(|state| !std::mem::replace(&mut seen_states[state.index()], true))
        {
            pending.extend(graph[state].values());
            next = graph[state].caller;
        }
    };
    for &block in &cfg.order {
        let data = &graph[block];
        pending.extend(data.nodes.iter().filter(|&&value| !graph[value].op.is_removable()));
        if !matches!(data.end, Terminator::Jump(..)) {
            pending.extend(data.end.args());
        }
        use_state(data.end.state(), &mut pending);
    }
    let mut live = vec![false; graph.nodes.len()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        let node = &graph[value];
        pending.extend(&node.args);
        use_state(node.state, &mut pending);
        if node.op == Op::Param {
            let position = graph[node.block].params.iter().position(|&param| param == value);
            let position = position.expect("a parameter in use is in its block");
            pending.extend(cfg.predecessors(node.block).iter().map(|&from| graph[from].end.args()[position]));
        }
    }
    live
}
