//! `why`: a breadth-first search from the roots.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use hashbrown::HashMap;
use molt_dump::Shape;

use super::report::{Report, hex, row};
use crate::dump::Dump;
use crate::graph::{Edge, Graph, Held};
use crate::objects::Object;

/// The searches to try, each with the references that it passes through, and what a path then means.
const STRENGTHS: [(&[Shape], &str); 3] = [
    (&[], "It is strongly reachable."),
    (&[Shape::SoftReference], "It has no strong path, and goes when soft references are cleared."),
    (&[Shape::SoftReference, Shape::FinalReference], "It has no strong path, and waits for a finalizer."),
];

pub fn explain(dump: &Dump, target: &str) -> Result<Report> {
    let (graph, target) = (Graph::new(dump), dump.object(dump.current(resolve(dump, target)?))?.address);
    let found = STRENGTHS
        .iter()
        .find_map(|(through, meaning)| Some((search(dump, &graph, target, through)?, meaning)));
    let Some((path, meaning)) = found else {
        return Ok(Report::default()
            .table("path", ["through", "address", "object"], [])
            .note("No root reaches it: it is garbage."));
    };
    let holders = [None].into_iter().chain(path.iter().map(|&holder| dump.object(holder).ok()));
    let rows = holders.zip(&path).map(|(holder, &address)| {
        let mut edges = Vec::new();
        let mut note = |edge, target| edges.extend((target == address).then_some(edge));
        match holder {
            Some(holder) => graph.each_edge(holder, &mut note),
            None => graph.each_root(&mut note),
        }
        let strongest = edges.into_iter().min_by_key(|edge| matches!(edge, Edge::Referent(_)));
        row![strongest.map(|edge| dump.edge_name(holder, edge)), hex(address), dump.describe(address)]
    });
    Ok(Report::default().table("path", ["through", "address", "object"], rows).note(*meaning))
}

fn resolve(dump: &Dump, target: &str) -> Result<u64> {
    if target.to_ascii_lowercase().starts_with("0x") {
        return super::address(target);
    }
    dump.require_snapshot("loaders")?;
    let loaders = &dump.snapshot.loaders;
    let by_name =
        || loaders.iter().find(|loader| dump.name_of(loader.object).is_some_and(|name| name == target));
    let loader = target.parse().ok().and_then(|id: usize| loaders.get(id)).or_else(by_name);
    let loader = loader
        .with_context(|| format!("no loader has the id or name '{target}', and an address starts with 0x"))?;
    Some(loader.object)
        .filter(|&object| object != 0)
        .context("that loader has no object: it is the boot loader, or dead")
}

/// The objects from a root to `target`.
fn search<'a>(dump: &'a Dump, graph: &Graph<'a>, target: u64, through: &[Shape]) -> Option<Vec<u64>> {
    let (mut holders, mut queue) = (HashMap::<u64, u64>::new(), VecDeque::new());
    graph.each_root(&mut |_, root| queue.extend(holders.insert(root, 0).is_none().then_some(root)));
    while !holders.contains_key(&target) {
        let holder = queue.pop_front()?;
        let Some(object) = dump.salvage(dump.object(holder)) else { continue };
        graph.each_edge(object, &mut |edge, held| {
            if !matches!(edge, Edge::Referent(shape) if !through.contains(&shape))
                && holders.try_insert(held, holder).is_ok()
            {
                queue.push_back(held);
            }
        });
    }
    let mut path: Vec<_> =
        std::iter::successors(Some(target), |held| Some(holders[held]).filter(|&holder| holder != 0))
            .collect();
    path.reverse();
    Some(path)
}

impl Dump {
    pub(super) fn edge_name(&self, holder: Option<Object<'_>>, edge: Edge<'_>) -> String {
        match edge {
            Edge::Slot(offset) => holder.map(|holder| self.slot_name(holder, offset)).unwrap_or_default(),
            Edge::Referent(shape) => format!("the referent of a {shape:?}"),
            Edge::Class => "the class of that instance".into(),
            Edge::Pool(pool) => format!("the {}", pool.name),
            Edge::Thread => "a live thread".into(),
            Edge::Stack(stack, frame, held) => {
                let what = match held {
                    Held::Reference if frame.is_some() => "a variable of",
                    Held::Reference => "a handle, monitor or variable of",
                    Held::RunningClass => "the class of a method of",
                    Held::CodeConstant => "a constant in the compiled code of",
                };
                let frame = frame.map(|frame| format!("frame {} in ", self.frame_name(frame)));
                format!("{what} {}{}", frame.unwrap_or_default(), self.stack_name(stack))
            }
        }
    }
}
