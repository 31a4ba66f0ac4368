//! Runs a graph through the [`Assembler`] again. It now sees whole loops, so it knows what they write and
//! which way their counters move, and it profits from what other passes have exposed.

use hashbrown::HashMap;

use super::Assembler;
use super::counted::step_of;
use super::substitution::Substitution;
use crate::mir::{Block, Cfg, Graph, Info, Op, Range, Terminator, Type, Value};

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut pass = Simplifier {
        live_predecessors: vec![Vec::new(); graph.blocks.len()],
        asm: Assembler::new(std::mem::take(graph)),
        substitution: Substitution::default(),
        cfg: &cfg,
    };
    cfg.order.iter().for_each(|&block| pass.visit(block));
    *graph = pass.asm.graph;
    pass.substitution.apply(graph);
}

/// Finds what holds of parameters that are references. It assumes the best of those that feed each other in loops.
pub fn infer_classes(graph: &mut Graph) {
    let (cfg, mut found, mut changed) = (Cfg::new(graph), HashMap::<Value, Info>::new(), true);
    while std::mem::take(&mut changed) {
        for &block in &cfg.order[1..] {
            for (position, &param) in
                graph[block].params.iter().enumerate().filter(|it| graph[*it.1].ty == Type::Ref)
            {
                let incoming = cfg.predecessors(block).iter().map(|&from| graph[from].end.args()[position]);
                let infos = incoming.chain([param]).filter_map(|value| match graph[value].op {
                    Op::Param if graph[value].block != Graph::ENTRY => found.get(&value).copied(),
                    _ => Some(graph[value].info),
                });
                let info = infos.reduce(Info::or).expect("a predecessor comes earlier");
                changed |= found.insert(param, info) != Some(info);
            }
        }
    }
    found.into_iter().for_each(|(param, info)| graph[param].info = graph[param].info.and(info));
}

struct Simplifier<'a> {
    asm: Assembler,
    cfg: &'a Cfg,
    substitution: Substitution,
    live_predecessors: Vec<Vec<Block>>,
}

impl Simplifier<'_> {
    fn visit(&mut self, block: Block) {
        let predecessors = std::mem::take(&mut self.live_predecessors[block.index()]);
        if predecessors.is_empty() && block != Graph::ENTRY {
            return;
        }
        self.asm.enter(block, &predecessors);
        match self.cfg.loop_headed_by(block) {
            Some(index) => self.enter_loop(index, &predecessors),
            None if block != Graph::ENTRY => self.merge_params(block, &predecessors),
            None => {}
        }
        let end = self.visit_nodes(block).unwrap_or_else(|| self.simplify_end(block));
        for successor in end.successors() {
            self.live_predecessors[successor.index()].push(block);
        }
        self.asm.close(end);
    }

    fn incoming(&self, predecessors: &[Block], position: usize) -> impl Iterator<Item = (Block, Value)> {
        predecessors.iter().map(move |&from| (from, self.asm.graph[from].end.args()[position]))
    }

    fn merge_params(&mut self, block: Block, predecessors: &[Block]) {
        for position in 0..self.asm.graph[block].params.len() {
            let param = self.asm.graph[block].params[position];
            let first = self.asm.graph[predecessors[0]].end.args()[position];
            if self.incoming(predecessors, position).all(|(_, value)| value == first) {
                self.substitution.replace(param, first);
            } else {
                let info = self.asm.merged_info(self.incoming(predecessors, position));
                self.asm.graph[param].info = self.asm.graph[param].info.and(info);
            }
        }
    }

    fn enter_loop(&mut self, index: usize, entries: &[Block]) {
        let this = &self.cfg.loops[index];
        for &value in this.blocks.iter().flat_map(|&block| &self.asm.graph[block].nodes) {
            self.asm.memory.forget_writes_of(&self.asm.graph[value]);
        }
        let latches: Vec<Block> = self.cfg.latches(this.header).collect();
        for position in 0..self.asm.graph[this.header].params.len() {
            let graph = &self.asm.graph;
            let param = graph[this.header].params[position];
            let start = self.asm.merged_info(self.incoming(entries, position));
            let info = self.incoming(&latches, position).fold(start, |info, (_, next)| {
                let mut again = graph[next].info;
                if let (Info::Int(range), Some(step)) = (&mut again, step_of(graph, param, next)) {
                    // An addition whose range is not the whole type cannot wrap, so the counter never turns back.
                    match *range != Range::of(graph[next].ty) {
                        true if step > 0 => range.min = start.range().min,
                        true => range.max = start.range().max,
                        false => {}
                    }
                }
                if next == param { info } else { info.or(again) }
            });
            let starts = self.incoming(entries, position).map(|(_, start)| self.asm.trailing_zeros(start));
            let steps = self.incoming(&latches, position).map(|(_, next)| step_of(graph, param, next));
            let zeros = steps.map(|step| step.map_or(0, i64::trailing_zeros)).chain(starts).min();
            self.asm.counter_zeros.extend(zeros.filter(|&zeros| zeros > 0).map(|zeros| (param, zeros)));
            self.asm.graph[param].info = self.asm.graph[param].info.and(info);
        }
    }

    /// Returns the block's new end if one of its guards always fails.
    fn visit_nodes(&mut self, block: Block) -> Option<Terminator> {
        for value in std::mem::take(&mut self.asm.graph[block].nodes) {
            let mut node = self.asm.graph[value].clone();
            self.substitution.update(&mut node.args);
            if let Op::Guard { expect, .. } = node.op
                && self.asm.decide(self.asm.test(node.args[0])) == Some(!expect)
            {
                return node.trap().map(Terminator::Deoptimize);
            }
            let result = self.asm.emit_as(node, Some(value));
            if result != value {
                self.substitution.replace(value, result);
            }
        }
        None
    }

    fn simplify_end(&mut self, block: Block) -> Terminator {
        let mut end = std::mem::take(&mut self.asm.graph[block].end);
        self.substitution.update(end.args_mut());
        let target = match end {
            Terminator::Branch { condition, if_true, if_false } => {
                let test = self.asm.test(condition);
                match self.asm.decide(test) {
                    Some(true) => if_true,
                    Some(false) => if_false,
                    None => {
                        let (if_true, if_false) =
                            if test.expect { (if_true, if_false) } else { (if_false, if_true) };
                        return Terminator::Branch { condition: test.value, if_true, if_false };
                    }
                }
            }
            Terminator::Switch { key, ref cases, default } => match self.asm.range(key).single() {
                Some(key) => {
                    cases.iter().find(|case| i64::from(case.0) == key).map_or(default, |case| case.1)
                }
                None => return end,
            },
            _ => return end,
        };
        Terminator::Jump(target, Vec::new())
    }
}
