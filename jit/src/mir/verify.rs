//! Checks the rules of MIR, so that a faulty pass is caught before it makes faulty code.

use super::{Block, Cfg, Graph, Node, Op, StateId, Terminator, Type, Value};

type Verdict = Result<(), String>;

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

impl Graph {
    /// Says which rule is broken, and where.
    pub fn verify(&self) -> Verdict {
        let mut verifier =
            Verifier { graph: self, cfg: Cfg::new(self), defined: vec![false; self.nodes.len()] };
        for block in verifier.cfg.order.clone() {
            for value in self[block].values() {
                verifier.node(block, value).map_err(|rule| format!("{value:?} in {block:?}: {rule}"))?;
            }
            verifier.terminator(block).map_err(|rule| format!("the end of {block:?}: {rule}"))?;
        }
        Ok(())
    }
}

struct Verifier<'a> {
    graph: &'a Graph,
    cfg: Cfg,
    defined: Vec<bool>,
}

impl Verifier<'_> {
    fn node(&mut self, block: Block, value: Value) -> Verdict {
        let node = &self.graph[value];
        require(node.block == block && !node.op.is_floating(), "it does not belong to this block")?;
        self.uses(block, &node.args, node.state)?;
        require(self.has_right_types(node), "its types do not fit its operation")?;
        require(node.site.is_some() || !node.op.may_safepoint(), "a safepoint needs a site")?;
        let deoptimizes = matches!(node.op, Op::Guard { .. } | Op::CheckAssumptions);
        require(node.trap().is_some() || !deoptimizes, "a guard needs a site and a state")?;
        require(!std::mem::replace(&mut self.defined[value.index()], true), "it is defined twice")
    }

    fn has_right_types(&self, node: &Node) -> bool {
        let types: Vec<Type> = node.args.iter().map(|&arg| self.graph[arg].ty).collect();
        match node.op {
            Op::Binary(op) if op.is_shift() => types == [node.ty, Type::I32],
            Op::Binary(_) => types == [node.ty; 2],
            Op::Compare(_) => node.ty == Type::I32 && types == [types[0]; 2],
            Op::Select => types == [Type::I32, node.ty, node.ty],
            Op::Load(access) | Op::Atomic(_, access) => node.ty == access.kind.value_type(),
            Op::Store { access, .. } => types.last() == Some(&access.kind.value_type()),
            Op::Guard { .. } => types == [Type::I32],
            Op::NewArray(_) => types == [Type::I64, Type::I32],
            Op::IsSubtype => types == [Type::I64; 2],
            Op::ArrayLength | Op::ClassOf | Op::InstanceOf(_) => types == [Type::Ref],
            Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive => types == [Type::Ref],
            _ => !types.contains(&Type::Void),
        }
    }

    fn uses(&self, block: Block, args: &[Value], state: Option<StateId>) -> Verdict {
        let graph = self.graph;
        require(args.iter().all(|&arg| graph[arg].op != Op::Virtual), "it uses a virtual object")?;
        let in_state = state.into_iter().flat_map(|state| graph.state_values(state));
        for value in args.iter().copied().chain(in_state) {
            let node = &graph[value];
            let is_available = match node.op {
                Op::Virtual => state.is_some_and(|state| graph[state].objects.iter().any(|o| o.id == value)),
                op if op.is_floating() => true,
                _ => self.defined[value.index()] && self.cfg.dominators.dominates(node.block, block),
            };
            if !is_available {
                return Err(format!("{value:?} is not available here"));
            }
        }
        Ok(())
    }

    fn terminator(&self, block: Block) -> Verdict {
        let graph = self.graph;
        let end = &graph[block].end;
        self.uses(block, end.args(), end.state())?;
        match end {
            Terminator::Open => return Err("it is missing".into()),
            Terminator::Jump(target, args) => {
                let is_reducible =
                    !self.cfg.is_back_edge(block, *target) || self.cfg.dominators.dominates(*target, block);
                require(is_reducible, "it closes a loop with two entries")?;
                let type_of = |value: &Value| graph[*value].ty;
                let fits = args.iter().map(type_of).eq(graph[*target].params.iter().map(type_of));
                return require(fits, "its arguments do not fit its target");
            }
            Terminator::Catch { .. } => {
                let throws = graph[block].nodes.last().is_some_and(|&last| graph[last].op.may_throw());
                require(throws, "there is nothing to catch")?;
            }
            _ => {}
        }
        let is_private =
            |&next: &Block| graph[next].params.is_empty() && self.cfg.predecessors(next) == [block];
        require(end.successors().iter().all(is_private), "it shares a successor or one has parameters")
    }
}
