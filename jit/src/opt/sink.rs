//! Puts off an allocation until its object is needed: until a rare path lets it escape, or else until its
//! constructor's arguments are ready, so that nothing comes between it and its first stores.
//!
//! The later uses get a copy, made at that point. Escape analysis then removes the original.

use hashbrown::HashMap;

use super::copy::Copier;
use super::memory::may_miss_invalidation;
use super::merges::field_of;
use crate::mir::{Block, Cfg, Graph, Node, Op, StateId, Terminator, Type, Value};

/// An escape that happens for fewer of the objects than this is rare.
const RARE: f32 = 0.3;
const MAX_COPIED_FIELDS: usize = 8;

/// In front of a block's node, or of its terminator.
#[derive(Clone, Copy, PartialEq)]
struct Point {
    block: Block,
    index: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Need {
    State,
    Field,
    Identity,
}

#[derive(Clone, Copy)]
struct Use {
    at: Point,
    /// `None` for the terminator.
    user: Option<Value>,
    need: Need,
}

/// Returns whether any allocation was put off.
pub fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    let unchecked = unchecked_at_entry(graph, &cfg);
    let mut moves = Vec::new();
    for (object, (start, uses)) in find_uses(graph, &cfg) {
        let planner = Planner { graph, cfg: &cfg, unchecked: &unchecked, start, uses: &uses };
        if let Some(point) = planner.choose() {
            let anchor = graph[point.block].nodes.get(point.index).copied();
            let (later, earlier): (Vec<Use>, _) = uses.iter().partition(|it| planner.dominates(point, it.at));
            moves.push((object, point.block, anchor, earlier, later));
        }
    }
    moves.sort_by_key(|entry| std::cmp::Reverse(entry.0));
    for (object, block, anchor, earlier, later) in &moves {
        let copy = insert_copy(graph, *object, *block, *anchor, earlier);
        redirect(graph, *object, copy, later);
    }
    !moves.is_empty()
}

fn find_uses(graph: &Graph, cfg: &Cfg) -> HashMap<Value, (Point, Vec<Use>)> {
    let mut objects: HashMap<Value, (Point, Vec<Use>)> = HashMap::new();
    for &block in &cfg.order {
        let data = &graph[block];
        for (index, user) in data.nodes.iter().copied().map(Some).chain([None]).enumerate() {
            let (at, node) = (Point { block, index }, user.map(|user| &graph[user]));
            if !objects.is_empty() {
                let (args, state) =
                    node.map_or((data.end.args(), data.end.state()), |node| (&node.args, node.state));
                let is_access = node.and_then(field_of).is_some();
                let need = |position| if position == 0 && is_access { Need::Field } else { Need::Identity };
                let in_state = state.into_iter().flat_map(|state| graph.state_values(state));
                let direct = args.iter().enumerate().map(|(position, &arg)| (arg, need(position)));
                for (value, need) in direct.chain(in_state.map(|value| (value, Need::State))) {
                    if let (Op::New(_), Some((_, uses))) = (graph[value].op, objects.get_mut(&value)) {
                        uses.push(Use { at, user, need });
                    }
                }
            }
            if let Some(user) = user.filter(|&user| matches!(graph[user].op, Op::New(_))) {
                objects.insert(user, (at, Vec::new()));
            }
        }
    }
    objects
}

/// For each block, whether the code is sure to check its assumptions again before it relies on them.
fn unchecked_at_entry(graph: &Graph, cfg: &Cfg) -> Vec<bool> {
    let mut unchecked = vec![false; graph.blocks.len()];
    for &block in &cfg.order {
        let at_exit = is_unchecked_after(graph, unchecked[block.index()], &graph[block].nodes);
        for next in graph[block].end.successors().into_iter().filter(|&next| !cfg.is_back_edge(block, next)) {
            unchecked[next.index()] |= at_exit;
        }
    }
    unchecked
}

fn is_unchecked_after(graph: &Graph, before: bool, nodes: &[Value]) -> bool {
    let step =
        |unchecked, node: &Node| unchecked && node.op != Op::CheckAssumptions || may_miss_invalidation(node);
    nodes.iter().map(|&value| &graph[value]).fold(before, step)
}

struct Planner<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    unchecked: &'a [bool],
    /// Where the allocation is.
    start: Point,
    uses: &'a [Use],
}

impl Planner<'_> {
    fn choose(&self) -> Option<Point> {
        let frequency = |point: Point| self.graph[point.block].frequency;
        let escape =
            self.in_front_of(Need::Identity).filter(|&point| frequency(point) < RARE * frequency(self.start));
        let first_use = || {
            let point = self.in_front_of(Need::Field)?;
            self.passed(point).any(|node| node.op.may_safepoint()).then_some(point)
        };
        escape
            .filter(|&point| self.is_safe(point))
            .or_else(|| first_use().filter(|&point| self.is_safe(point)))
    }

    fn dominates(&self, point: Point, other: Point) -> bool {
        if point.block == other.block {
            point.index <= other.index
        } else {
            self.cfg.dominators.dominates(point.block, other.block)
        }
    }

    /// The first of the uses that need this much, if it comes before the others on every path.
    fn in_front_of(&self, need: Need) -> Option<Point> {
        let mut points = self.uses.iter().filter(|it| it.need >= need).map(|it| it.at);
        let first = points.next()?;
        // A loop's entry stays last in its block.
        let previous =
            first.index.checked_sub(1).map(|index| self.graph[self.graph[first.block].nodes[index]].op);
        let fits = !matches!(previous, Some(Op::LoopEntry { .. }));
        (fits && points.all(|other| self.dominates(first, other))).then_some(first)
    }

    /// The blocks from the allocation's to a point's, with any that lie beside the way.
    fn blocks_up_to(&self, point: Point) -> impl Iterator<Item = Block> {
        let from_start = self.cfg.order.iter().copied().skip_while(|&block| block != self.start.block);
        from_start.take_while(move |&block| block != point.block)
    }

    /// The nodes that the allocation could move past.
    fn passed(&self, point: Point) -> impl Iterator<Item = &Node> {
        let whole = self.blocks_up_to(point).flat_map(|block| &self.graph[block].nodes);
        let nodes = whole.chain(&self.graph[point.block].nodes[..point.index]);
        nodes.skip(self.start.index + 1).map(|&value| &self.graph[value])
    }

    fn is_safe(&self, point: Point) -> bool {
        let (graph, cfg) = (self.graph, self.cfg);
        let runs_once = cfg.loops_around(point.block).next() == cfg.loops_around(self.start.block).next();
        // Running out of memory must still go straight to the caller.
        let has_handler =
            self.blocks_up_to(point).any(|block| matches!(graph[block].end, Terminator::Catch { .. }))
                || self.passed(point).any(|node| node.op == Op::MonitorEnter);
        // The allocation is a safepoint, at which the code could be invalidated.
        let before = &graph[point.block].nodes[..point.index];
        let notices = graph.assumptions.is_empty()
            || is_unchecked_after(graph, self.unchecked[point.block.index()], before);
        let earlier = || self.uses.iter().filter(|it| !self.dominates(point, it.at));
        runs_once
            && !has_handler
            && notices
            && earlier().filter(|it| it.need == Need::Field).count() <= MAX_COPIED_FIELDS
            && {
                let after = self.reachable_from(point.block);
                earlier().all(|it| !after[it.at.block.index()])
            }
    }

    /// The blocks that can follow one, before the allocation runs again.
    fn reachable_from(&self, start: Block) -> Vec<bool> {
        let mut reached = vec![false; self.graph.blocks.len()];
        let mut pending = vec![start];
        while let Some(block) = pending.pop() {
            let forward = self.graph[block]
                .end
                .successors()
                .into_iter()
                .filter(|&next| !self.cfg.is_back_edge(block, next));
            pending.extend(forward.filter(|next| !std::mem::replace(&mut reached[next.index()], true)));
        }
        reached
    }
}

/// Allocates in front of `anchor`, and copies the fields that the `earlier` uses store.
fn insert_copy(
    graph: &mut Graph,
    object: Value,
    block: Block,
    anchor: Option<Value>,
    earlier: &[Use],
) -> Value {
    let position = graph[block].nodes.iter().position(|&value| Some(value) == anchor);
    let rest = position.map(|position| graph[block].nodes.split_off(position));
    let copy = graph.append(block, graph[object].clone());
    let mut copied = Vec::new();
    for user in earlier.iter().filter_map(|it| it.user) {
        if let op @ Op::Store { access, .. } = graph[user].op
            && !copied.contains(&access)
        {
            let value = graph.append(block, Node::new(Op::Load(access), access.kind.value_type(), &[object]));
            graph.append(block, Node::new(op, Type::Void, &[copy, value]));
            copied.push(access);
        }
    }
    graph[block].nodes.extend(rest.into_iter().flatten());
    copy
}

fn redirect(graph: &mut Graph, object: Value, copy: Value, uses: &[Use]) {
    let mut copier = Copier::new(graph);
    copier.bind(object, copy);
    let replace =
        |args: &mut [Value]| args.iter_mut().filter(|arg| **arg == object).for_each(|arg| *arg = copy);
    for it in uses {
        let graph = &mut *copier.graph;
        replace(match it.user {
            Some(user) => &mut graph[user].args,
            None => graph[it.at.block].end.args_mut(),
        });
        let Some(&mut state) = state_of(graph, it) else { continue };
        if graph.state_values(state).any(|value| value == object) {
            let state = copier.copy_state(state);
            state_of(copier.graph, it).into_iter().for_each(|slot| *slot = state);
        }
    }
}

fn state_of<'a>(graph: &'a mut Graph, it: &Use) -> Option<&'a mut StateId> {
    match it.user {
        Some(user) => graph[user].state.as_mut(),
        None => match &mut graph[it.at.block].end {
            Terminator::Deoptimize(trap) => Some(&mut trap.state),
            _ => None,
        },
    }
}
