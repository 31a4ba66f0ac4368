//! Carries an object across a merge as its fields, so that the allocations before it need not escape.
//!
//! The parameter becomes a new allocation, filled from one parameter for each field, which escape analysis then
//! removes along with the others. Nobody can tell the copy from the original if the original is private and is
//! not used again, or else if the copy only has its final fields read.

use hashbrown::HashMap;

use super::substitution::Substitution;
use crate::mir::{
    Access, Alias, Block, Cfg, ClassRef, Graph, Node, Op, Order, Precedent, SiteId, Terminator, Type, Value,
};

const MAX_FIELDS: usize = 6;

/// A private allocation, or a parameter that is always an instance of one class.
struct Member {
    class: ClassRef,
    /// Every use is a load of a final field, or a jump.
    is_only_read: bool,
    /// The parameters that it is passed to.
    targets: Vec<Value>,
    /// The position, in the block order, of its last use.
    last_use: usize,
}

type Members = HashMap<Value, Member>;

/// Returns whether any parameter was split.
pub fn split(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    let (mut members, fields) = find_members(graph, &cfg);
    let fields_of = |class| fields.iter().filter(move |field| field.0 == class).map(|field| field.1);
    members.retain(|_, member| fields_of(member.class).count() <= MAX_FIELDS);
    while drop_unfit(graph, &cfg, &mut members) {}

    let mut params: Vec<Value> =
        members.keys().copied().filter(|&value| graph[value].op == Op::Param).collect();
    params.sort_unstable();
    // Any allocation lends its site, since the new ones will not be compiled.
    let Some(site) = members.keys().find_map(|&value| graph[value].site) else { return false };
    let mut substitution = Substitution::default();
    for &param in &params {
        let class = members[&param].class;
        substitution.replace(param, rebuild(graph, &cfg, param, class, fields_of(class), site));
    }
    substitution.apply(graph);
    !params.is_empty()
}

/// The values that are used only through their fields, by states and by jumps; and those fields.
fn find_members(graph: &Graph, cfg: &Cfg) -> (Members, Vec<(ClassRef, Access)>) {
    let mut members = Members::new();
    for &block in &cfg.order {
        let params = if block == Graph::ENTRY { &[][..] } else { &graph[block].params };
        let allocations = graph[block].nodes.iter().filter(|&&value| matches!(graph[value].op, Op::New(_)));
        for &value in params.iter().chain(allocations) {
            let info = graph[value].info.reference();
            if let Some(class) = info.exact_class().filter(|class| info.non_null && !class.is_array()) {
                members.insert(value, Member { class, is_only_read: true, targets: Vec::new(), last_use: 0 });
            }
        }
    }
    let mut fields = Vec::new();
    if members.keys().all(|&value| graph[value].op != Op::Param) {
        return (Members::new(), fields);
    }
    for (position, &block) in cfg.order.iter().enumerate() {
        let data = &graph[block];
        let states = graph.uses_in(block).filter_map(|(_, state)| state);
        for value in states.flat_map(|state| graph.state_values(state)) {
            if let Some(member) = members.get_mut(&value) {
                (member.is_only_read, member.last_use) = (false, position);
            }
        }
        for node in data.nodes.iter().map(|&value| &graph[value]) {
            for (index, arg) in node.args.iter().enumerate() {
                let Some((member, (access, is_final))) =
                    members.get_mut(arg).zip(field_of(node).filter(|_| index == 0))
                else {
                    members.remove(arg);
                    continue;
                };
                member.is_only_read &= is_final && node.ty != Type::Void;
                member.last_use = position;
                if !fields.contains(&(member.class, access)) {
                    fields.push((member.class, access));
                }
            }
        }
        for (index, arg) in data.end.args().iter().enumerate() {
            match (members.get_mut(arg), &data.end) {
                (Some(member), Terminator::Jump(target, _)) => {
                    member.targets.push(graph[*target].params[index]);
                    member.last_use = position;
                }
                _ => _ = members.remove(arg),
            }
        }
    }
    (members, fields)
}

/// The plain field that a node loads or stores, and whether it is final.
pub fn field_of(node: &Node) -> Option<(Access, bool)> {
    let access = node.op.access()?;
    let (Alias::Field(field) | Alias::TrustedField(field)) = access.alias else { return None };
    (access.order == Order::Plain && !access.is_weak).then(|| (access, field.flags.is_final()))
}

/// Returns whether any member had to go.
fn drop_unfit(graph: &Graph, cfg: &Cfg, members: &mut Members) -> bool {
    let is_fit = |value: Value, member: &Member| {
        let node = &graph[value];
        let stays_private = member.targets.iter().all(|target| members.contains_key(target));
        let Some(position) = graph[node.block].params.iter().position(|&param| param == value) else {
            return stays_private;
        };
        let mut edges = cfg.predecessors(node.block).iter().map(|&from| graph[from].end.args());
        let is_moved = |args: &[Value]| {
            let object = args[position];
            args.iter().filter(|&&arg| arg == object).count() == 1
                && members
                    .get(&object)
                    .is_some_and(|source| dies_before(graph, cfg, object, source, node.block))
        };
        let saves =
            edges.clone().any(|args| args[position] != value && members.contains_key(&args[position]));
        stays_private && saves && (edges.all(is_moved) || is_only_read(members, value))
    };
    let unfit: Vec<Value> =
        members.iter().filter(|(value, member)| !is_fit(**value, member)).map(|entry| *entry.0).collect();
    unfit.iter().for_each(|value| _ = members.remove(value));
    !unfit.is_empty()
}

/// Whether that holds of a parameter and of every one that it flows into.
fn is_only_read(members: &Members, param: Value) -> bool {
    let mut reached = vec![param];
    let mut next = 0;
    while let Some(value) = reached.get(next) {
        let Some(member) = members.get(value).filter(|member| member.is_only_read) else { return false };
        for &target in &member.targets {
            if !reached.contains(&target) {
                reached.push(target);
            }
        }
        next += 1;
    }
    true
}

/// Whether an object has no use once `target` has been reached, until its node runs again.
fn dies_before(graph: &Graph, cfg: &Cfg, object: Value, member: &Member, target: Block) -> bool {
    let home = graph[object].block;
    let mut around = cfg.loops_around(target).filter(|&index| cfg.loops[index].header != target);
    home == target
        || !cfg.dominators.dominates(home, target)
        || cfg.is_back_edge(target, cfg.order[member.last_use])
            && cfg.order[member.last_use] != target
            && around.all(|index| cfg.is_in_loop(home, index))
}

/// Passes the fields of a parameter, and returns an object that is made from them.
fn rebuild(
    graph: &mut Graph,
    cfg: &Cfg,
    param: Value,
    class: ClassRef,
    fields: impl Iterator<Item = Access>,
    site: SiteId,
) -> Value {
    let Node { block, info, .. } = graph[param];
    let position = graph[block].params.iter().position(|&other| other == param).expect("it is a parameter");
    let rest = std::mem::take(&mut graph[block].nodes);
    let object =
        graph.append(block, Node { site: Some(site), info, ..Node::new(Op::New(class), Type::Ref, &[]) });
    graph[block].nodes.extend(&rest);
    for access in fields {
        let ty = access.kind.value_type();
        let field = graph.add_param(block, ty);
        let store =
            Node::new(Op::Store { access, precedent: Precedent::Unknown }, Type::Void, &[object, field]);
        let store = graph.add_node(Node { block, ..store });
        graph[block].nodes.insert(1, store);
        for &from in cfg.predecessors(block) {
            let load = Node::new(Op::Load(access), ty, &[graph[from].end.args()[position]]);
            let load = graph.append_before_loop(from, load);
            if let Terminator::Jump(_, args) = &mut graph[from].end {
                args.push(load);
            }
        }
    }
    object
}
